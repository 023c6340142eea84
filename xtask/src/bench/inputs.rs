//! A benchmark program's files in the cache: its IR, how to link it and what it must print.

use std::ffi::OsString;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::programs::{ClangSource, Program, Source};
use super::rust;
use crate::cache::{self, Artifact, Cache};
use crate::link::Linker;
use crate::llvm::{self, Encoding};
use crate::process::{Cmd, Usage, cmd};
use crate::sources;
use crate::trial::Trial;

/// CPU time after which a workload counts as hung.
const RUN_LIMIT: Duration = Duration::from_secs(60);

/// How far the front end and LLVM have taken a program.
#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Form {
    /// As emitted for an unoptimised build
    #[value(name = "O0")]
    O0,
    /// As emitted for an optimised build, before any pass
    Raw,
    /// The raw form after LLVM's -O2
    Opt,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::O0 => "O0",
            Self::Raw => "raw",
            Self::Opt => "opt",
        })
    }
}

/// How long a workload runs.
#[derive(Clone, Copy)]
pub enum Length {
    /// One round, which is enough to tell whether the code is right.
    Short,
    /// About half a second at -O2.
    Timed,
}

/// The files of one program, each made when first asked for.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub cache: &'a Cache,
    pub program: &'static Program,
    /// Whether the IR has debug information.
    pub debug: bool,
}

impl Inputs<'_> {
    /// The name in the cache of one of this program's files.
    pub fn name(&self, file: &str) -> String {
        format!("bench/{}/{file}", self.program.name)
    }

    /// Sets a file name apart if the file has debug information.
    pub fn stem(&self, stem: impl fmt::Display) -> String {
        format!("{stem}{}", if self.debug { "-g" } else { "" })
    }

    /// The whole program as one module.
    pub fn module(&self, form: Form, encoding: Encoding) -> Result<Artifact> {
        let stem = self.stem(form);
        let bitcode = self.bitcode(form, &self.name(&format!("{stem}.bc")))?;
        match encoding {
            Encoding::Bc => Ok(bitcode),
            Encoding::Ll => self.cache.ensure(&self.name(&format!("{stem}.ll")), bitcode.key, |out| {
                cmd!(llvm::DIS, bitcode.path, "-o", out).run().map(drop)
            }),
        }
    }

    fn bitcode(&self, form: Form, name: &str) -> Result<Artifact> {
        if form == Form::Opt {
            let raw = self.module(Form::Raw, Encoding::Bc)?;
            return self.cache.ensure(name, raw.key, |out| {
                eprintln!("making {name}");
                cmd!(llvm::OPT, "-O2", raw.path, "-o", out).run().map(drop)
            });
        }
        let sources = match &self.program.source {
            Source::Clang(source) => self.clang_recipe(source)?,
            Source::Rust => rust::recipe(self.program.name)?,
        };
        self.cache.ensure(name, (llvm::version()?, sources), |out| {
            eprintln!("making {name}");
            let scratch = self.cache.scratch()?;
            let parts = match &self.program.source {
                Source::Clang(source) => self.clang_parts(source, form, scratch.path())?,
                Source::Rust => rust::parts(self.program.name, form, self.debug, scratch.path())?,
            };
            cmd!(llvm::LINK, "-o", out).args(parts).run().map(drop)
        })
    }

    fn workload(&self, source: &ClangSource) -> PathBuf {
        folder().join(self.program.name).with_extension(source.extension)
    }

    fn clang_recipe(&self, source: &ClangSource) -> Result<u64> {
        let files = [self.workload(source), folder().join("workload.h"), folder().join("sources/Cargo.lock")];
        Ok(cache::hash((source, cache::hash_files(&files)?)))
    }

    /// The flags and files that every build of the program from its sources has.
    pub fn clang_arguments(&self, source: &ClangSource) -> Result<Vec<OsString>> {
        let crates = sources::crates(self.cache, "bench/crates", &folder().join("sources"))?;
        let flags = ["-fPIE", "-DNDEBUG", "-w"].iter().chain(self.debug.then_some(&"-g")).chain(source.flags);
        let mut arguments: Vec<_> = flags.map(OsString::from).chain([self.workload(source).into()]).collect();
        for include in source.folders.iter().chain(source.includes) {
            arguments.extend(["-I".into(), crates.join(include).into()]);
        }
        for folder in source.folders {
            let mut files = cache::list_with_extension(&crates.join(folder), source.extension)?;
            files.retain(|file| !source.skip.iter().any(|name| file.ends_with(name)));
            arguments.extend(files.into_iter().map(OsString::from));
        }
        Ok(arguments)
    }

    /// Compiles each source file to bitcode in `scratch`.
    fn clang_parts(&self, source: &ClangSource, form: Form, scratch: &Path) -> Result<Vec<PathBuf>> {
        cmd!(llvm::CLANG, "-emit-llvm", "-c")
            .args(if form == Form::O0 { &["-O0"] } else { llvm::RAW_FLAGS })
            .args(self.clang_arguments(source)?)
            .dir(scratch)
            .run()?;
        cache::list_with_extension(scratch, "bc")
    }

    /// A response file with what `cc` needs, after the program's one object, to link it.
    pub fn link_args(&self) -> Result<PathBuf> {
        let args = match &self.program.source {
            Source::Clang(ClangSource { extension: "c", .. }) => "-lm\n".into(),
            Source::Clang(_) => "-lstdc++\n-lm\n".into(),
            Source::Rust => rust::link_args()?,
        };
        Ok(self.cache.ensure(&self.name("link.args"), &args, |out| Ok(fs::write(out, &args)?))?.path)
    }

    /// The command that links the program's one object.
    pub fn link(&self, linker: Linker, object: &Path, executable: &Path) -> Result<Cmd> {
        Ok(linker.cc().arg(object).arg(format!("@{}", self.link_args()?.display())).arg("-o").arg(executable))
    }

    fn rounds(&self, length: Length) -> u32 {
        match length {
            Length::Short => 1,
            Length::Timed => self.program.timed_rounds,
        }
    }

    fn workload_command(&self, executable: &Path, length: Length) -> Cmd {
        cmd!(executable, self.rounds(length).to_string()).cpu_limit(RUN_LIMIT)
    }

    /// The file that holds what LLVM's unoptimised build prints.
    pub fn expected(&self, length: Length) -> Result<PathBuf> {
        let module = Self { debug: false, ..*self }.module(Form::O0, Encoding::Bc)?;
        let executable = self.cache.ensure(&self.name("reference.exe"), module.key, |out| {
            let object = out.with_extension("o");
            llvm::llc("-O0", &module.path, &object).run()?;
            self.link(Linker::Lld, &object, out)?.run().map(drop)
        })?;
        let name = self.name(match length {
            Length::Short => "expected.txt",
            Length::Timed => "expected-timed.txt",
        });
        let expected = self.cache.ensure(&name, (executable.key, self.rounds(length)), |out| {
            Ok(fs::write(out, self.workload_command(&executable.path, length).run()?.stdout)?)
        })?;
        Ok(expected.path)
    }

    /// Runs a build of the program and requires the expected output.
    pub fn run(&self, trial: &mut Trial, executable: &Path, length: Length) -> Result<Usage> {
        trial
            .expect_output(&self.workload_command(executable, length), &cache::read(&self.expected(length)?)?)
    }

    /// The same for a command that compiles the program and runs it with any further arguments.
    pub fn run_with(&self, trial: &mut Trial, command: Cmd, length: Length) -> Result<Usage> {
        trial.expect_output(
            &command.arg(self.rounds(length).to_string()),
            &cache::read(&self.expected(length)?)?,
        )
    }

    /// The number of IR instructions in a form.
    pub fn instruction_count(&self, form: Form) -> Result<usize> {
        let text = self.module(form, Encoding::Ll)?.path;
        count_instructions(BufReader::new(File::open(&text)?))
            .with_context(|| format!("reading {}", text.display()))
    }
}

/// The folder of workloads.
pub fn folder() -> PathBuf {
    crate::root().join("tests/bench")
}

/// LLVM prints the first line of an instruction, and nothing else but a switch's closing bracket,
/// indented by exactly two spaces.
pub fn count_instructions(text: impl BufRead) -> io::Result<usize> {
    text.split(b'\n').try_fold(0, |count, line| {
        let starts_instruction = matches!(line?[..], [b' ', b' ', b'%' | b'a'..=b'z', ..]);
        Ok(count + usize::from(starts_instruction))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn continuation_lines_and_debug_records_are_not_instructions() {
        let text = "define void @f(i8 %x) {\n  %y = invoke i8 @g()\n          to label %a unwind label %b\na:\n    \
                    #dbg_value(i8 %x)\n  switch i8 %x, label %a [\n    i8 0, label %b\n  ]\nb:\n  ret void\n}\n";
        assert_eq!(super::count_instructions(text.as_bytes()).unwrap(), 3);
    }
}
