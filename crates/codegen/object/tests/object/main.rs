//! Objects and assembly, linked against C programs and run.

mod code;
mod data;

use std::path::Path;
use std::process::Command;

use quillon_ir::{GlobalId, Module};
use quillon_machine::{Assembled, CompiledFunction, Reloc, RelocKind, Symbol};
use quillon_object::{Options, write_assembly, write_object};

/// Hand-written code, in one of its two forms.
struct Code<'a> {
    module: &'a Module,
    is_listing: bool,
    function: CompiledFunction,
}

impl Code<'_> {
    fn here(&self) -> u32 {
        self.function.code.len() as u32
    }

    fn global(&self, name: &str) -> GlobalId {
        self.module.find_global(name.as_bytes()).unwrap()
    }

    fn op(&mut self, bytes: &[u8], text: &str) -> &mut Self {
        self.function.code.extend(if self.is_listing {
            format!("\t{text}\n").into_bytes()
        } else {
            bytes.into()
        });
        self
    }

    /// An instruction that ends in a relative field, which `text` has as `?`.
    fn refer(&mut self, bytes: &[u8], text: &str, kind: RelocKind, symbol: Symbol) -> &mut Self {
        let (before, after) = text.split_once('?').unwrap();
        self.function.code.extend(if self.is_listing {
            format!("\t{before}").into_bytes()
        } else {
            bytes.into()
        });
        self.function.relocs.push(Reloc {
            offset: self.here(),
            kind,
            symbol,
            addend: if self.is_listing { 0 } else { -4 },
        });
        self.function.code.extend(if self.is_listing {
            format!("{after}\n").into_bytes()
        } else {
            vec![0; 4]
        });
        self
    }

    fn give(&mut self, value: u8) -> &mut Self {
        self.op(&[0xb8, value, 0, 0, 0], &format!("movl ${value}, %eax")).op(&[0xc3], "ret")
    }

    fn jump(&mut self, name: &str) -> &mut Self {
        self.refer(&[0xe9], "jmp ?", RelocKind::Call, Symbol::Global(self.global(name)))
    }
}

/// Gives every definition the code that `body` writes for its name.
fn compile(
    module: &Module,
    is_listing: bool,
    body: &dyn Fn(&str, &mut Code<'_>),
) -> Vec<(GlobalId, CompiledFunction)> {
    let one = |id| {
        let mut code = Code { module, is_listing, function: CompiledFunction::default() };
        body(&module.global(id).display_name(), &mut code);
        (id, code.function)
    };
    module.definitions().map(one).filter(|(_, function)| !function.code.is_empty()).collect()
}

fn run(directory: &Path, command: &str) -> String {
    let output = Command::new("sh").args(["-c", command]).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{command}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

const PRELUDE: &str = "#include <assert.h>\n#include <stdint.h>\n#include <string.h>\n";

fn object(
    module: &Module,
    functions: &[(GlobalId, CompiledFunction)],
    assembled: Option<&Assembled>,
) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_object(module, functions, assembled, Options::default(), &mut bytes).unwrap();
    bytes
}

/// Runs `command` beside the object `m.o` and the C program `main.c`.
fn with_object(object: &[u8], main: &str, command: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("m.o"), object).unwrap();
    std::fs::write(directory.path().join("main.c"), [PRELUDE, main].concat()).unwrap();
    run(directory.path(), command)
}

/// Runs `main` against the module as an object in a program and in a library, and as assembly.
fn check(ir: &str, body: &dyn Fn(&str, &mut Code<'_>), main: &str) {
    let module = quillon_text::parse(ir).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(directory.path().join(name), bytes).unwrap();
    write("main.c", [PRELUDE, main].concat().as_bytes());
    run(directory.path(), "cc -fPIC -w -c main.c");
    for apart in [false, true] {
        let options = Options { function_sections: apart, data_sections: apart };
        let (mut object, mut text) = (Vec::new(), Vec::new());
        write_object(&module, &compile(&module, false, body), None, options, &mut object).unwrap();
        write_assembly(&module, &compile(&module, true, body), options, &mut text).unwrap();
        write("m.o", &object);
        write("m.s", &text);
        let strict = "-Wa,--fatal-warnings -Wl,--fatal-warnings,-z,text";
        for input in ["m.o", "m.s"] {
            let link = match apart {
                true => format!("cc {strict} -pie -Wl,--gc-sections main.o {input}"),
                false => format!("cc {strict} -shared {input} -o m.so && cc main.o ./m.so"),
            };
            run(directory.path(), &format!("{link} && ./a.out"));
        }
    }
}
