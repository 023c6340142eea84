//! Compiled objects, kept under a hash of the bitcode, the options and the compiler.
//!
//! An entry appears whole, by renaming, and ends with a checksum. So builds need no lock, and whatever a crash or
//! another build's trimming does, an entry is either right or missing. No failure here fails a build.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::failure::Result;
use crate::files;

const SETTING: &str = "QUILLON_OBJECT_CACHE";
/// Beyond this size, the entries that were used least recently go.
const MAX_BYTES: u64 = 1 << 30;
const TIME_BETWEEN_TRIMS: Duration = Duration::from_secs(300);
const EXTENSION: &str = "quillon-object";

pub struct Cache {
    folder: PathBuf,
    /// Has hashed all that an object depends on but its bitcode.
    recipe: Xxh3,
}

impl Cache {
    /// The user's cache, unless it is switched off or there is no place for it.
    pub fn open(recipe: &str) -> Option<Self> {
        let path = |name| std::env::var_os(name).map(PathBuf::from);
        let default = || {
            let base = path("XDG_CACHE_HOME").filter(|base| base.is_absolute());
            Some(base.or_else(|| Some(path("HOME")?.join(".cache")))?.join("quillon"))
        };
        path(SETTING)
            .or_else(default)
            .filter(|folder| folder != Path::new(""))
            .map(|folder| Self::at(folder, recipe))
    }

    fn at(folder: PathBuf, recipe: &str) -> Self {
        let mut hasher = Xxh3::new();
        hasher.update(&[recipe.as_bytes(), &[0]].concat());
        Self { folder, recipe: hasher }
    }

    /// The object for `bitcode`, which `make` compiles unless it is there.
    pub fn get_or_make(&self, bitcode: &[u8], make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let mut key = self.recipe.clone();
        key.update(bitcode);
        let path = self.folder.join(format!("{:032x}.{EXTENSION}", key.digest128()));
        if let Some(object) = load(&path) {
            return Ok(object);
        }
        let object = make()?;
        _ = fs::create_dir_all(&self.folder);
        _ = files::write_bytes(&path, &[&object[..], &xxh3_64(&object).to_le_bytes()].concat());
        let stamp = self.folder.join("last-trimmed");
        let age =
            fs::metadata(&stamp).and_then(|stamp| stamp.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age > TIME_BETWEEN_TRIMS) && fs::write(stamp, "\n").is_ok() {
            self.trim(MAX_BYTES);
        }
        Ok(object)
    }

    fn trim(&self, mut room: u64) {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let describe = |path: PathBuf| {
            let metadata = path.metadata().ok()?;
            path.extension().is_some_and(|end| end == EXTENSION).then_some((
                metadata.modified().ok()?,
                metadata.len(),
                path,
            ))
        };
        let mut entries: Vec<_> = paths.filter_map(describe).collect();
        entries.sort_unstable();
        for (_, size, path) in entries.into_iter().rev() {
            _ = (size > room).then(|| fs::remove_file(path));
            room = room.saturating_sub(size);
        }
    }
}

fn load(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = fs::read(path).ok()?;
    let checksum = bytes.split_off(bytes.len().checked_sub(size_of::<u64>())?);
    _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    (checksum == xxh3_64(&bytes).to_le_bytes()).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(folder: &Path, recipe: &str, bitcode: &str, fresh: &str) -> String {
        let object = Cache::at(folder.into(), recipe).get_or_make(bitcode.as_bytes(), || Ok(fresh.into()));
        String::from_utf8(object.unwrap()).unwrap()
    }

    #[test]
    fn an_entry_serves_only_its_bitcode_and_recipe_and_only_while_intact() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        assert_eq!(get(folder, "-O2", "a", "first"), "first");
        assert_eq!(get(folder, "-O2", "a", "second"), "first");
        assert_eq!(get(folder, "-O1", "a", "third"), "third");
        assert_eq!(get(folder, "-O2", "b", "fourth"), "fourth");
        for entry in fs::read_dir(folder).unwrap() {
            File::options().write(true).open(entry.unwrap().path()).unwrap().set_len(10).unwrap();
        }
        assert_eq!(get(folder, "-O2", "a", "fifth"), "fifth");
        assert_eq!(get(&folder.join("last-trimmed/no-folder"), "-O2", "a", "sixth"), "sixth");
    }

    #[test]
    fn trimming_keeps_what_was_used_last_and_what_is_not_ours() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        fs::write(folder.join("notes.txt"), [0; 100]).unwrap();
        ["a", "b"].iter().for_each(|name| _ = get(folder, "", name, "old"));
        for entry in fs::read_dir(folder).unwrap() {
            File::open(entry.unwrap().path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        get(folder, "", "a", "new");
        Cache::at(folder.into(), "").trim(15);
        assert_eq!(["a", "b"].map(|name| get(folder, "", name, "new")), ["old", "new"]);
        assert!(folder.join("notes.txt").exists());
    }
}
