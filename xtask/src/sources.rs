//! Other projects' sources, fetched into the cache by cargo and apt.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cache::{self, Cache};
use crate::process::cmd;

/// The folder `name` of the cache, with a folder for each crate in the lock file of `package`.
pub fn crates(cache: &Cache, name: &str, package: &Path) -> Result<PathBuf> {
    let crates = cache.ensure(name, cache::read(&package.join("Cargo.lock"))?, |out| {
        let vendor = crate::cargo().args(["vendor", "--locked", "--respect-source-config"]);
        vendor.arg(out).dir(package).run().map(drop)
    })?;
    Ok(crates.path)
}

/// The upstream source of a Debian package, from the system's own mirror. Apt's state stays as it is.
pub fn debian(cache: &Cache, package: &str) -> Result<PathBuf> {
    let source = cache.ensure(&format!("builds/debian/{package}"), (), |out| {
        let scratch = out.parent().context("a scratch folder is around it")?;
        let targets = cmd!(
            "apt-get",
            "indextargets",
            "--format=$(REPO_URI) $(RELEASE) main",
            "Label: Debian",
            "Component: main"
        )
        .read()?;
        let main = targets
            .lines()
            .min_by_key(|line| line.len())
            .context("apt knows no Debian mirror; run `apt-get update`")?;
        let list = scratch.join("sources.list");
        fs::write(
            &list,
            format!("deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {main}\n"),
        )?;
        fs::create_dir_all(scratch.join("lists/partial"))?;
        let setting = |name: &str, path: &Path| format!("-oDir::{name}={}", path.display());
        let apt = cmd!("apt-get", setting("Etc::SourceList", &list), "-oDir::Etc::SourceParts=-")
            .args([setting("State::Lists", &scratch.join("lists")), setting("Cache", scratch)])
            .dir(scratch);
        apt.clone().arg("update").run()?;
        apt.args(["source", "--download-only", package]).run()?;
        let mut archives = cache::list(scratch)?;
        archives.retain(|path| {
            path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(".orig.tar"))
        });
        ensure!(archives.len() == 1, "{package} does not have one upstream archive");
        fs::create_dir(out)?;
        cmd!("tar", "-xf", archives[0], "--strip-components=1", "--no-same-owner", "-C", out).run().map(drop)
    })?;
    Ok(source.path)
}
