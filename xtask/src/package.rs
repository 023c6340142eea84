//! `cargo xtask package`: the crates work from outside the checkout, by git URL and as packaged.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::cache;
use crate::process::{Cmd, Usage, cmd};
use crate::trial::Tally;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BUILD_LIMIT: Duration = Duration::from_secs(3600);

/// Where a project gets the crates.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Route {
    /// The checkout's latest commit, by a `file://` URL
    Git,
    /// What `cargo package` makes of the working tree
    Crates,
}

#[derive(clap::Args)]
pub struct Options {
    /// The examples to build [default: all; with --install none]
    #[arg(value_parser = EXAMPLES.map(|example| example.name))]
    examples: Vec<String>,
    /// Where the crates come from
    #[arg(long, value_delimiter = ',', default_value = "git,crates")]
    routes: Vec<Route>,
    /// Install the programs with `cargo install`, into DIR/ROUTE/bin
    #[arg(long, value_name = "DIR")]
    install: Option<PathBuf>,
    /// Install unoptimised programs, which build faster
    #[arg(long, requires = "install")]
    debug: bool,
}

struct Example {
    name: &'static str,
    /// The package that holds it, and its folder under `crates/`.
    home: (&'static str, &'static str),
    dependencies: &'static [&'static str],
    /// It runs in its package's `examples` folder.
    args: &'static [&'static str],
    prints: &'static str,
}

const FACADE: (&str, &str) = ("quillon", "driver/quillon");
const EXAMPLES: [Example; 4] = [
    Example {
        name: "trip_counts",
        home: ("quillon-scev", "analysis/scev"),
        dependencies: &["quillon-text", "quillon-loops", "quillon-scev"],
        args: &["search.ll"],
        prints: "@search: %row at depth 1 repeats 9 times\n",
    },
    Example {
        name: "toy",
        home: FACADE,
        dependencies: &["quillon"],
        args: &["run", "toy/collatz.toy"],
        prints: "77031\n350\n",
    },
    Example {
        name: "expression",
        home: FACADE,
        dependencies: &["quillon"],
        args: &["sqrt(x * x + 9) / 2", "0", "4"],
        prints: "1.5\n2.5\n",
    },
    Example {
        name: "custom_pass",
        home: FACADE,
        dependencies: &["quillon"],
        args: &[],
        prints: "1000 has 6 ones; that took 10 calls\n",
    },
];

/// A folder outside the checkout, with one route to the crates.
struct Outside {
    route: Route,
    folder: PathBuf,
    /// Shared by all builds but the timed one.
    target: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let (scratch, mut tally) = (tempfile::tempdir()?, Tally::default());
    let wants_all = options.examples.is_empty() && options.install.is_none();
    for &route in &options.routes {
        let name = crate::value_name(&route);
        let outside =
            Outside { route, folder: scratch.path().join(&name), target: scratch.path().join("target") };
        fs::create_dir_all(outside.folder.join(".cargo"))?;
        if route == Route::Crates {
            outside.unpack_packages()?;
        }
        for example in
            EXAMPLES.iter().filter(|example| wants_all || options.examples.contains(&example.name.into()))
        {
            tally.record(format!("{} from {name}", example.name), outside.try_example(example));
        }
        if let Some(folder) = &options.install {
            let root = std::path::absolute(folder)?.join(&name);
            tally.record(format!("installed in {}", root.display()), outside.install(&root, options.debug));
        }
    }
    tally.finish()
}

/// A string in TOML, whose escapes include those that Rust prints for a path.
fn quoted(text: impl std::fmt::Display) -> String {
    format!("{:?}", text.to_string())
}

fn git_url() -> String {
    format!("file://{}", crate::root().display())
}

impl Outside {
    fn cargo(&self, verb: &str, folder: &Path) -> Cmd {
        crate::cargo()
            .args([verb, "--quiet"])
            .dir(folder)
            .env("CARGO_TARGET_DIR", &self.target)
            .cpu_limit(BUILD_LIMIT)
    }

    fn unpacked(&self, package: &str) -> PathBuf {
        self.folder.join(format!("{package}-{VERSION}"))
    }

    /// Packages the workspace, and makes the results stand in for the registry's crates of those names.
    fn unpack_packages(&self) -> Result<()> {
        let flags = ["--workspace", "--exclude", "xtask", "--no-verify", "--allow-dirty"];
        self.cargo("package", crate::root()).args(flags).run()?;
        let mut config = String::from("[patch.crates-io]\n");
        for archive in cache::list_with_extension(&self.target.join("package"), "crate")? {
            cmd!("tar", "-xzf", archive, "-C", self.folder).run()?;
            let stem = archive.file_stem().unwrap_or_default().to_string_lossy();
            let package = stem.trim_end_matches(&format!("-{VERSION}"));
            config += &format!("{package} = {{ path = {} }}\n", quoted(self.unpacked(package).display()));
        }
        Ok(fs::write(self.folder.join(".cargo/config.toml"), config)?)
    }

    /// Makes a project of an example, builds it and runs it.
    fn try_example(&self, example: &Example) -> Result<()> {
        let (name, project) = (example.name, self.folder.join(example.name));
        let (home, source) = match self.route {
            Route::Git => (
                crate::root().join("crates").join(example.home.1),
                format!("{{ git = {} }}", quoted(git_url())),
            ),
            Route::Crates => (self.unpacked(example.home.0), quoted(VERSION)),
        };
        let examples = home.join("examples");
        fs::create_dir_all(project.join("src"))?;
        if examples.join(name).is_dir() {
            cmd!("cp", "-R", examples.join(name).join("."), project.join("src")).run()?;
        } else {
            fs::copy(examples.join(name).with_extension("rs"), project.join("src/main.rs"))?;
        }
        let dependencies: String =
            example.dependencies.iter().map(|name| format!("{name} = {source}\n")).collect();
        let manifest =
            format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n\n[dependencies]\n{dependencies}");
        fs::write(project.join("Cargo.toml"), manifest)?;

        self.cargo("fetch", &project).run()?;
        let mut target = self.target.clone();
        if example.home == FACADE {
            self.cargo("build", &project).run()?;
        } else {
            target = project.join("target");
            let crates = self.require_only_analyses(&project)?;
            let Usage { wall, cpu, .. } =
                self.cargo("build", &project).arg("--target-dir").arg(&target).run()?.usage;
            println!("      {name}: {crates} crates, built from cold in {wall:.1?}, with {cpu:.1?} of CPU");
        }
        let printed = cmd!(target.join("debug").join(name)).args(example.args).dir(&examples).read()?;
        ensure!(printed.starts_with(example.prints), "it printed:\n{printed}");
        Ok(())
    }

    /// Returns how many crates a project depends on.
    fn require_only_analyses(&self, project: &Path) -> Result<usize> {
        let tree = self.cargo("tree", project).arg("--prefix=none").read()?;
        let used: std::collections::BTreeSet<_> =
            tree.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
        for group in ["transforms", "codegen"] {
            for folder in cache::list(&crate::root().join("crates").join(group))? {
                let package = format!("quillon-{}", folder.file_name().unwrap_or_default().display());
                ensure!(!used.contains(package.as_str()), "it depends on {package}");
            }
        }
        Ok(used.len())
    }

    /// Installs the programs, and has them build a program that runs.
    fn install(&self, root: &Path, debug: bool) -> Result<()> {
        let install = self.cargo("install", &self.folder).args(["--force", "--root"]).arg(root);
        match self.route {
            Route::Git => install.args(["--locked", "--git", &git_url(), "quillon-cli"]),
            Route::Crates => install.arg("--path").arg(self.unpacked("quillon-cli")),
        }
        .args(debug.then_some("--debug"))
        .run()?;
        let (sample, [object, program]) = (
            crate::root().join("tests/examples/primes.ll"),
            ["primes.o", "primes"].map(|name| self.folder.join(name)),
        );
        cmd!(root.join("bin/quillon"), "compile", sample, "-o", object).run()?;
        cmd!("cc", object, "-o", program).run()?;
        ensure!(
            cmd!(program).run()?.stdout == cache::read(&sample.with_extension("expected"))?,
            "wrong output"
        );
        Ok(())
    }
}
