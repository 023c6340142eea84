//! `cargo xtask builds`: `quillon-cc` and `quillon cargo` in real builds. Each check is a script in `tests/builds/`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::cache::{self, Cache};
use crate::process::cmd;
use crate::quillon::{self, Quillon};
use crate::sources;
use crate::trial::{Tally, Trial};

#[derive(clap::Args)]
pub struct Options {
    /// Checks, such as `bzip2`, or their groups: `driver`, `projects` and `crates` [default: all]
    #[arg(value_name = "CHECK")]
    names: Vec<String>,
    #[command(flatten)]
    quillon: quillon::Choice,
    /// Leave out --verify-each and --check-allocation
    #[arg(long)]
    unchecked: bool,
}

/// What a script finds in its folder.
enum Source {
    Nothing,
    Debian(String),
    Crate,
}

struct Check {
    group: &'static str,
    name: String,
    script: PathBuf,
    source: Source,
}

pub fn run(options: &Options) -> Result<()> {
    let mut checks = list()?;
    let covers = |name: &String, check: &Check| *name == check.name || name == check.group;
    for name in &options.names {
        let known: Vec<_> = checks.iter().map(|check| &*check.name).collect();
        ensure!(
            checks.iter().any(|check| covers(name, check)),
            "there is no check `{name}`; choose from {}",
            known.join(", ")
        );
    }
    checks.retain(|check| options.names.is_empty() || options.names.iter().any(|name| covers(name, check)));
    let (quillon, cache, mut tally) = (options.quillon.find()?, Cache::open()?, Tally::default());
    for check in checks {
        let flags = if options.unchecked { "" } else { "--verify-each --check-allocation" };
        let outcome = Trial::attempt(|trial| check.run(trial, &quillon, &cache, flags));
        tally.record(format!("{}/{}", check.group, check.name), outcome);
    }
    tally.finish()
}

fn folder() -> PathBuf {
    crate::root().join("tests/builds")
}

fn list() -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for group in ["driver", "projects"] {
        for script in cache::list_with_extension(&folder().join(group), "sh")? {
            let text = fs::read_to_string(&script)?;
            let package = text.lines().find_map(|line| line.strip_prefix("# SOURCE: debian "));
            let source = package.map_or(Source::Nothing, |package| Source::Debian(package.into()));
            let name = script.file_stem().context("a script has a name")?.to_string_lossy().into();
            checks.push(Check { group, name, script, source });
        }
    }
    let manifest = fs::read_to_string(folder().join("crates/Cargo.toml"))?;
    for (name, _) in
        manifest.lines().filter(|line| line.contains("\"=")).filter_map(|line| line.split_once(' '))
    {
        let script = folder().join("crates/test.sh");
        checks.push(Check { group: "crates", name: name.into(), script, source: Source::Crate });
    }
    Ok(checks)
}

impl Check {
    fn run(&self, trial: &mut Trial, quillon: &Quillon, cache: &Cache, flags: &str) -> Result<()> {
        let source = match &self.source {
            Source::Nothing => None,
            Source::Debian(package) => Some(sources::debian(cache, package)?),
            Source::Crate => {
                Some(sources::crates(cache, "builds/crates", &folder().join("crates"))?.join(&self.name))
            }
        };
        if let Some(source) = source {
            trial.run(&cmd!("cp", "-R", "--preserve=mode,timestamps", source.join("."), "."))?;
        }
        let tests = crate::root().join("tests");
        // The end of the output is what tells why a build failed.
        let run = r#"(PATH=${0%/*}:$PATH; . "$1"; . "$2") > output.log 2>&1; code=$?; tail -n 20 output.log >&2; exit $code"#;
        let script = cmd!("bash", "-c", run, quillon.path(), tests.join("prelude.sh"), self.script);
        trial.run(&script.env("QUILLON_FLAGS", flags)).map(drop)
    }
}
