//! Standing in for rustc and rustdoc, to make them hand over unoptimised bitcode.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::native::Compiler;
use super::{link, take_values};
use crate::failure::{Failure, Result};
use crate::files;
use crate::tool::{Tool, joined};
use crate::version::Version;

/// The variable that names the rustdoc which the user had chosen.
pub const REAL_RUSTDOC: &str = "QUILLON_RUSTDOC";

/// These follow the user's flags, and so overrule them.
const BITCODE_FLAGS: [&str; 5] = [
    "-Clinker-plugin-lto",
    "-Cno-prepopulate-passes",
    "-Cpasses=name-anon-globals",
    "-Clto=off",
    "-Csplit-debuginfo=off",
];

/// The `-C` and `-Z` options that need something of LLVM's, each with a value that asks for nothing.
const REFUSED: [(&str, &str); 9] = [
    ("instrument-coverage", "no"),
    ("profile-generate", "no"),
    ("profile-use", "no"),
    ("passes", "no"),
    ("llvm-args", "no"),
    ("code-model", "small"),
    ("sanitizer", "no"),
    ("cf-protection", "none"),
    ("codegen-backend", "llvm"),
];

/// The arguments of one run of rustc or rustdoc.
struct Invocation(Vec<OsString>);

impl Invocation {
    /// Reads any `@FILE`, which has an argument on each line.
    fn new(arguments: &[OsString]) -> Result<Self> {
        let mut words = Vec::new();
        for word in arguments {
            match word.as_bytes().strip_prefix(b"@") {
                Some(path) => {
                    let text = files::read(OsStr::from_bytes(path).as_ref())?;
                    words.extend(String::from_utf8_lossy(&text).lines().map(OsString::from));
                }
                None => words.push(word.clone()),
            }
        }
        Ok(Self(words))
    }

    /// The values of a long option.
    fn values(&self, name: &str) -> Vec<OsString> {
        take_values(&mut self.0.clone(), name)
    }

    /// Whether a long option that takes lists has this item in one.
    fn lists(&self, name: &str, item: &str) -> bool {
        self.values(name)
            .iter()
            .any(|list| list.to_string_lossy().split([',', '=']).any(|found| found == item))
    }

    /// The last value of a `-C` or `-Z` option.
    fn setting(&self, name: &str) -> Option<&str> {
        let words = self.0.iter().map(|word| word.to_str().unwrap_or_default());
        let settings = std::iter::once("").chain(words.clone()).zip(words).filter_map(|pair| match pair {
            ("-C" | "-Z" | "--codegen", word) => Some(word),
            (_, "-O") => Some("opt-level=3"),
            (_, word) => ["-C", "-Z", "--codegen="].iter().find_map(|start| word.strip_prefix(start)),
        });
        let pairs = settings.map(|setting| setting.split_once('=').unwrap_or((setting, "yes")));
        pairs.filter(|(key, _)| key.replace('_', "-") == name).last().map(|(_, value)| value)
    }

    fn level(&self) -> &str {
        self.setting("opt-level").unwrap_or("0")
    }

    fn is_for_target(&self) -> bool {
        self.values("--target")
            .last()
            .and_then(|target| target.to_str())
            .is_some_and(quillon::is_supported_target)
    }

    /// Makes the command produce bitcode, and link through `linker`.
    fn redirect(&self, tool: &mut Tool, linker: &Path) -> Result {
        for (name, harmless) in REFUSED {
            if self.setting(name).is_some_and(|value| ![harmless, "n", "off", "false", ""].contains(&value)) {
                return Err(Failure::input(format_args!(
                    "rustc's option `{name}` is not supported: it needs LLVM's back end"
                )));
            }
        }
        tool.command.args(BITCODE_FLAGS).arg(joined("-Clinker=", linker));
        // Nothing joins the units of a crate again, so no call between them could be inlined.
        tool.command.args((self.level() != "0").then_some("-Ccodegen-units=1"));
        tool.command.envs(self.setting("linker").map(|real| (link::REAL_LINKER, real)));
        Ok(())
    }
}

/// Runs as cargo's rustc wrapper, whose first argument is rustc.
pub fn wrap(linker: &Path, arguments: &[OsString]) -> Result {
    let (rustc, arguments) = arguments.split_first().ok_or_else(|| Failure::usage("only cargo runs this"))?;
    let (mut tool, invocation) = (Tool::new(rustc, arguments), Invocation::new(arguments)?);
    if arguments.last().is_some_and(|word| word == "-vV") {
        // Cargo builds everything again when this text changes.
        let mut text = tool.read()?;
        text.extend(format!("back end: {}\n", Version::of_this_build()?).bytes());
        return files::write_bytes(Path::new("-"), &text);
    }
    let (Some(name), Some(folder)) =
        (invocation.values("--crate-name").pop(), invocation.values("--out-dir").pop())
    else {
        return tool.take_over();
    };
    if !invocation.is_for_target() || !invocation.lists("--emit", "link") {
        return tool.take_over();
    }
    invocation.redirect(&mut tool, linker)?;
    tool.run()?;
    // Cargo takes a crate for built only once this process succeeds, so an interruption leaves no bitcode in use.
    let stem = format!("lib{}{}", name.display(), invocation.setting("extra-filename").unwrap_or_default());
    for (types, extension) in [(&["lib", "rlib"][..], "rlib"), (&["staticlib"], "a")] {
        if types.iter().any(|name| invocation.lists("--crate-type", name)) {
            let path = Path::new(&folder).join(format!("{stem}.{extension}"));
            let library = Compiler::new(invocation.level())?.convert(std::slice::from_ref(&path))?;
            library.iter().flatten().try_for_each(|bytes| files::write_bytes(&path, bytes))?;
        }
    }
    Ok(())
}

/// Runs as cargo's rustdoc, so that documentation tests go through Quillon too.
pub fn document(linker: &Path, arguments: &[OsString]) -> Result {
    let mut tool = Tool::new(std::env::var_os(REAL_RUSTDOC).unwrap_or("rustdoc".into()), arguments);
    let invocation = Invocation::new(arguments)?;
    if invocation.is_for_target() {
        invocation.redirect(&mut tool, linker)?;
    }
    tool.take_over()
}

#[test]
fn the_last_setting_counts_however_it_is_spelled() {
    let words = crate::response::split(
        b"-C opt-level=1 --emit=dep-info,link -Copt_level=s --codegen lto -Zsanitizer=a",
    );
    let invocation = Invocation::new(&words).unwrap();
    assert_eq!(
        ["opt-level", "lto", "sanitizer"].map(|name| invocation.setting(name).unwrap()),
        ["s", "yes", "a"]
    );
    assert!(invocation.lists("--emit", "link") && !invocation.lists("--emit", "metadata"));
}
