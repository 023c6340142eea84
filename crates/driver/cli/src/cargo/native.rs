//! Turning the bitcode in objects and archives into machine code.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{ReadCache, ReadRef};
use quillon::Workers;

use super::archive::{self, Member};
use super::cache::Cache;
use crate::arguments::Translate;
use crate::failure::{Failure, Result};
use crate::files;
use crate::translate::{Memory, Translation};
use crate::version::Version;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";
/// Roughly how many bytes of bitcode one instruction takes.
const BYTES_PER_INSTRUCTION: usize = 6;

/// Compiles rustc's bitcode at one level, through the cache.
pub struct Compiler {
    shared: Translate,
    /// The same on one thread.
    alone: Translate,
    cache: Option<Cache>,
}

/// A module among the inputs, which its object replaces.
struct Module<'a, 'b> {
    name: String,
    bytes: &'a mut Cow<'b, [u8]>,
}

impl Compiler {
    pub fn new(level: &str) -> Result<Self> {
        // These are rustc's own defaults.
        let flags = ["-O", level, "--function-sections", "--data-sections", "--no-verify"];
        let shared = Translate::for_front_end(&flags)?;
        let alone = Translate::for_front_end(&[&flags[..], &["-j1"]].concat())?;
        let recipe = format!("{} {flags:?}", Version::of_this_build()?);
        Ok(Self { shared, alone, cache: Cache::open(&recipe) })
    }

    /// The new contents of each object or archive, or `None` where it has no bitcode.
    pub fn convert(&self, paths: &[PathBuf]) -> Result<Vec<Option<Vec<u8>>>> {
        let read = |path: &PathBuf| has_bitcode(path)?.then(|| files::read(path)).transpose();
        let contents = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
        let (mut inputs, mut modules) = (Vec::new(), Vec::new());
        for (path, bytes) in paths.iter().zip(&contents) {
            inputs.push(match bytes {
                None => Vec::new(),
                Some(bytes) if bytes.starts_with(BITCODE_MAGIC) => {
                    vec![Member { name: None, bytes: bytes.into() }]
                }
                Some(bytes) => archive::read(bytes).map_err(damaged(path))?,
            });
        }
        for (path, members) in paths.iter().zip(&mut inputs) {
            for Member { name, bytes } in
                members.iter_mut().filter(|member| member.bytes.starts_with(BITCODE_MAGIC))
            {
                let member =
                    name.map(|name| format!("({})", String::from_utf8_lossy(name))).unwrap_or_default();
                modules.push(Module { name: format!("{}{member}", path.display()), bytes });
            }
        }
        self.compile_all(modules)?;
        let pack = |(path, mut members): (&PathBuf, Vec<Member>)| match members.first() {
            Some(Member { name: Some(_), .. }) => archive::write(&members).map(Some).map_err(damaged(path)),
            _ => Ok(members.pop().map(|object| object.bytes.into_owned())),
        };
        paths.iter().zip(inputs).map(pack).collect()
    }

    /// An optimised crate is one module, whose functions share the threads. Otherwise the many modules share them.
    fn compile_all(&self, mut modules: Vec<Module>) -> Result {
        let total: usize = modules.iter().map(|module| module.bytes.len()).sum();
        let largest = modules.extract_if(.., |module| module.bytes.len() > total / 2).next();
        let options = self.shared.options();
        let outcomes = Workers::new(options.threads).sharing(options.jobserver).map(
            modules,
            |module| module.bytes.len() / BYTES_PER_INSTRUCTION,
            || (),
            |(), module| self.compile(module, &self.alone, Memory::Free),
        );
        outcomes.into_iter().collect::<Result>()?;
        largest.map_or(Ok(()), |module| self.compile(module, &self.shared, Memory::Leave))
    }

    fn compile(&self, Module { name, bytes }: Module, command: &Translate, memory: Memory) -> Result {
        let make = || Translation { command, name: &name, source: bytes, memory }.into_bytes();
        *bytes = self.cache.as_ref().map_or_else(make, |cache| cache.get_or_make(bytes, make))?.into();
        Ok(())
    }
}

fn damaged<E: std::fmt::Display>(path: &Path) -> impl FnOnce(E) -> Failure {
    move |error| Failure::input(format_args!("cannot convert the archive {}: {error}", path.display()))
}

/// Looks only at the start of a file and of its members, since most archives are large and hold machine code.
fn has_bitcode(path: &Path) -> Result<bool> {
    let file = &ReadCache::new(File::open(path).map_err(Failure::file("read", path))?);
    let is_at = |offset| file.read_bytes_at(offset, BITCODE_MAGIC.len() as u64) == Ok(BITCODE_MAGIC);
    let in_archive =
        |archive: ArchiveFile<_>| archive.members().flatten().any(|member| is_at(member.file_range().0));
    Ok(is_at(0) || ArchiveFile::parse(file).is_ok_and(in_archive))
}
