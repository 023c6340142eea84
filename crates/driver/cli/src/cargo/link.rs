//! Standing in for rustc's linker: compiling the bitcode among the inputs, and handing all to the real linker.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::native::Compiler;
use crate::failure::Result;
use crate::files;
use crate::tool::{self, Tool};

/// The variable that names the program which links the machine code.
pub const REAL_LINKER: &str = "QUILLON_LINKER";

/// The level in the flag that `-Clinker-plugin-lto` makes rustc add.
fn plugin_level(word: &OsStr) -> Option<&str> {
    let (level, rest) = word.to_str()?.strip_prefix("-Wl,-plugin-opt=O")?.split_once(',')?;
    rest.starts_with("-plugin-opt=mcpu=").then_some(level)
}

pub fn is_from_rustc(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| plugin_level(word).is_some())
}

pub fn run(mut arguments: Vec<OsString>) -> Result {
    let compiler = Compiler::new(arguments.iter().find_map(|word| plugin_level(word)).unwrap_or("0"))?;
    arguments.retain(|word| plugin_level(word).is_none());
    let output = arguments.iter().rposition(|word| word == "-o").map(|flag| flag + 1);
    let is_input = |&index: &usize| {
        let path = Path::new(&arguments[index]);
        Some(index) != output
            && path.extension().is_some_and(|end| end == "o" || end == "rlib")
            && path.is_file()
    };
    let places: Vec<_> = (0..arguments.len()).filter(is_input).collect();
    let paths: Vec<PathBuf> = places.iter().map(|&index| (&arguments[index]).into()).collect();
    // The inputs stay as they are: an object may be a hard link into rustc's incremental cache.
    let folder = tool::temporary_folder()?;
    for ((index, path), converted) in places.into_iter().zip(&paths).zip(compiler.convert(&paths)?) {
        let Some(bytes) = converted else { continue };
        let file =
            folder.path().join(tool::joined(&format!("{index}-"), path.file_name().unwrap_or_default()));
        files::write_bytes(&file, &bytes)?;
        arguments[index] = file.into();
    }
    let linker = Tool::compiler(std::env::var_os(REAL_LINKER).unwrap_or("cc".into()), &arguments)?;
    linker.make(output.and_then(|index| arguments.get(index)).map_or(Path::new("a.out"), Path::new))
}
