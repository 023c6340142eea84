//! Which targets' modules are accepted.

use quillon_ir::Module;
use target_lexicon::{Architecture, BinaryFormat, Environment, OperatingSystem, Triple};

use crate::{Error, ErrorKind, Place};

/// Whether code for the target with this triple can be generated.
pub fn is_supported_target(text: &str) -> bool {
    let parts = text.split('-').map(|part| if part.is_empty() { "unknown" } else { part });
    parts.collect::<Vec<_>>().join("-").parse().is_ok_and(|triple: Triple| {
        let is_bare = matches!(triple.operating_system, OperatingSystem::Unknown | OperatingSystem::None_);
        triple.architecture == Architecture::X86_64
            && triple.environment != Environment::Gnux32
            && match triple.binary_format {
                BinaryFormat::Elf => triple.operating_system != OperatingSystem::Windows,
                format => is_bare && format == BinaryFormat::Unknown,
            }
    })
}

/// Refuses a module that was made for another target. `text` is its source, unless that is bitcode.
pub(crate) fn check_target(module: &Module, text: Option<&[u8]>) -> Result<(), Error> {
    let layout = &module.cx.layout;
    let (stated, message) = if !module.triple.is_empty() && !is_supported_target(&module.triple) {
        (&*module.triple, format!("the target `{}` is not supported: only x86-64 with ELF is", module.triple))
    } else if layout.is_big_endian() || layout.pointer_bits(0) != 64 {
        (
            layout.text(),
            "the data layout is not that of x86-64, which is little-endian with 64-bit pointers".into(),
        )
    } else {
        return Ok(());
    };
    let quoted = format!("\"{stated}\"");
    let start = text.and_then(|text| memchr::memmem::find(text, quoted.as_bytes()));
    let place = start.map_or(Place::Unknown, |start| Place::Span(start..start + quoted.len()));
    Err(Error { kind: ErrorKind::Input, message, place })
}

#[test]
fn only_64_bit_x86_with_elf_is_supported_target() {
    for good in [
        "x86_64",
        "x86_64--",
        "x86_64-linux-gnu",
        "x86_64-pc-linux-gnu",
        "x86_64-redhat-linux",
        "x86_64-alpine-linux-musl",
    ] {
        assert!(is_supported_target(good), "{good}");
    }
    for bad in [
        "i686-pc-linux-gnu",
        "x86_64-pc-windows-msvc",
        "x86_64-apple-macosx14.0.0",
        "x86_64-linux-gnux32",
        "?",
    ] {
        assert!(!is_supported_target(bad), "{bad}");
    }
}
