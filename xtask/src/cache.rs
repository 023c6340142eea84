//! Files that are slow to make, kept under plain names and remade when what they depend on changes.
//!
//! Beside each file, `.NAME.key` holds a hash of everything it was made from. Makers hold a lock on that
//! stamp and rename finished work into place, so any number of processes may share one cache.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// A file or folder in the cache.
#[derive(Clone)]
pub struct Artifact {
    pub path: PathBuf,
    /// Stands for the contents in the recipes of files made from this one.
    pub key: u64,
}

/// The cache folder.
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// Opens `$QUILLON_CACHE`, or else `target/xtask-cache`.
    pub fn open() -> Result<Self> {
        let default = || crate::target().join("xtask-cache");
        Self::at(&std::env::var_os("QUILLON_CACHE").map_or_else(default, PathBuf::from))
    }

    fn at(root: &Path) -> Result<Self> {
        fs::create_dir_all(root.join("scratch"))
            .with_context(|| format!("cannot create {}", root.display()))?;
        Ok(Self { root: root.canonicalize()? })
    }

    /// A folder for temporary files, from which they can be renamed into the cache.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(self.root.join("scratch"))?)
    }

    /// Returns `name`, first making it unless it was last made from the same `recipe`.
    /// `make` is given the path to create, inside an empty scratch folder.
    pub fn ensure(
        &self,
        name: &str,
        recipe: impl Hash,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Artifact> {
        let key = hash((name, recipe));
        let (path, mut stamp) = self.lock(name)?;
        let mut stamped = String::new();
        stamp.read_to_string(&mut stamped)?;
        if stamped != key.to_string() || !path.exists() {
            self.replace(&path, &mut stamp, key, make).with_context(|| format!("cannot make {name}"))?;
        }
        Ok(Artifact { path, key })
    }

    /// Makes `name` again, whether or not it is up to date.
    pub fn store(&self, name: &str, recipe: impl Hash, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let (path, mut stamp) = self.lock(name)?;
        self.replace(&path, &mut stamp, hash((name, recipe)), make)
    }

    fn lock(&self, name: &str) -> Result<(PathBuf, File)> {
        let (folder, file) = name.rsplit_once('/').unwrap_or((".", name));
        let folder = self.root.join(folder);
        fs::create_dir_all(&folder)?;
        let stamp = folder.join(format!(".{file}.key"));
        let stamp = File::options().read(true).write(true).create(true).truncate(false).open(stamp)?;
        stamp.lock()?;
        Ok((self.root.join(name), stamp))
    }

    fn replace(
        &self,
        path: &Path,
        stamp: &mut File,
        key: u64,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let scratch = self.scratch()?;
        let made = scratch.path().join(path.file_name().context("empty name")?);
        make(&made)?;
        stamp.set_len(0)?;
        if path.is_dir() {
            fs::remove_dir_all(path)?;
        }
        fs::rename(made, path)?;
        stamp.rewind()?;
        Ok(write!(stamp, "{key}")?)
    }
}

/// Condenses part of a recipe.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Condenses the contents of some files.
pub fn hash_files(paths: &[PathBuf]) -> Result<u64> {
    Ok(hash(paths.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?))
}

/// Reads a file, naming it on failure.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The paths in a folder, sorted.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// The files in a folder that have the given extension, sorted.
pub fn list_with_extension(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = list(folder)?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn a_file_is_remade_only_when_its_recipe_changes() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::at(root.path()).unwrap();
        let get = |recipe: u32, text: &str| {
            let file = cache.ensure("a/b", recipe, |out| Ok(fs::write(out, text)?)).unwrap();
            fs::read_to_string(file.path).unwrap()
        };
        assert_eq!(get(1, "first"), "first");
        assert_eq!(get(1, "second"), "first");
        assert_eq!(get(2, "third"), "third");
        assert!(cache.ensure("a/b", 3, |_| anyhow::bail!("failed")).is_err());
        assert_eq!(get(2, "fourth"), "third");
    }

    #[test]
    fn concurrent_users_make_a_file_once() {
        let root = tempfile::tempdir().unwrap();
        let made = AtomicU32::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let make =
                        |out: &Path| Ok(fs::write(out, made.fetch_add(1, Ordering::Relaxed).to_string())?);
                    Cache::at(root.path()).unwrap().ensure("file", (), make).unwrap();
                });
            }
        });
        assert_eq!(made.into_inner(), 1);
    }
}
