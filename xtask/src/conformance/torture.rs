//! The programs of GCC's `gcc.c-torture/execute`, read from Debian's source package.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cache::{self, Artifact, Cache};
use crate::process::cmd;

const ARCHIVE: &str = "/usr/src/gcc-12/gcc-12.2.0-dfsg.tar.xz";
const FOLDER: &str = "gcc-12.2.0/gcc/testsuite/gcc.c-torture/execute";
const IEEE: &str = "ieee-";

/// The options that change what a program means and that clang shares with GCC. Others only steer GCC's passes.
const HONOURED_OPTIONS: &[&str] = &[
    "-ffast-math",
    "-fgnu89-inline",
    "-finstrument-functions",
    "-fno-builtin",
    "-fno-common",
    "-fno-inline",
    "-fno-strict-",
    "-fwrapv",
    "-std=",
];

/// One folder of GCC's source, as `name` in the cache.
pub fn unpack(cache: &Cache, name: &str, folder: &str) -> Result<Artifact> {
    let archive =
        fs::metadata(ARCHIVE).with_context(|| format!("cannot find {ARCHIVE}; install gcc-12-source"))?;
    cache.ensure(name, archive.len(), |out| {
        fs::create_dir(out)?;
        let strip = format!("--strip-components={}", folder.split('/').count());
        cmd!("tar", "-xJf", ARCHIVE, strip, "-C", out, folder).run().map(drop)
    })
}

/// The unpacked suite.
pub struct Suite(Artifact);

impl Suite {
    pub fn unpack(cache: &Cache) -> Result<Self> {
        unpack(cache, "conformance/torture-sources", FOLDER).map(Self)
    }

    /// Stands for the suite's contents.
    pub fn key(&self) -> u64 {
        self.0.key
    }

    /// The names of all programs: the file stem, after `ieee-` for those in that folder.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (folder, prefix) in [("", ""), ("ieee", IEEE)] {
            let files = cache::list_with_extension(&self.0.path.join(folder), "c")?;
            names.extend(
                files.iter().filter_map(|file| Some(format!("{prefix}{}", file.file_stem()?.display()))),
            );
        }
        Ok(names)
    }

    pub fn source(&self, name: &str) -> PathBuf {
        self.0.path.join(format!("{}.c", name.replacen(IEEE, "ieee/", 1)))
    }
}

/// The flags with which clang compiles a program.
pub fn flags(source: &Path) -> Result<Vec<String>> {
    // Many of the programs predate prototypes, which clang makes an error unless told otherwise.
    let mut flags = vec!["-std=gnu17".into(), "-Wno-everything".into()];
    flags.extend(requested_options(&String::from_utf8_lossy(&cache::read(source)?)).map(String::from));
    Ok(flags)
}

/// The honoured options in `dg-options` and `dg-additional-options` directives for all targets.
fn requested_options(source: &str) -> impl Iterator<Item = &str> {
    source
        .lines()
        .filter(|line| line.contains("dg-options") || line.contains("dg-additional-options"))
        .filter(|line| !line.contains("{ target"))
        .filter_map(|line| line.split('"').nth(1))
        .flat_map(str::split_whitespace)
        .filter(|option| HONOURED_OPTIONS.iter().any(|prefix| option.starts_with(prefix)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_options_that_matter_here_are_taken() {
        let source = "/* { dg-options \"-ftree-pre -fwrapv\" } */\n\
                      /* { dg-additional-options \"-fno-common\" { target hppa*-*-* } } */\n\
                      /* { dg-additional-options { \"-std=c89\" } } */\nchar *s = \"-ffast-math\";";
        assert_eq!(super::requested_options(source).collect::<Vec<_>>(), ["-fwrapv", "-std=c89"]);
    }
}
