//! Reads the files in `fixtures/`. Each `.bc` is made from the `.ll` beside it by `llvm-as-22`,
//! unless the source says otherwise.

use quillon_bitcode::{is_bitcode, parse, read};
use quillon_ir::verify::verify_module;
use quillon_ir::{BodySource, Function, MdKind, Module, ReadOptions};
use quillon_text::print;

const VALID: [&str; 4] = ["instructions", "globals", "debug", "llvm15"];
const NOTHING: ReadOptions = ReadOptions { names: false, debug_info: false, attachments: false };

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/{name}.bc", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn read_with(bytes: &[u8], options: ReadOptions) -> Result<Module, String> {
    let (mut module, bodies) = read(bytes, options).map_err(|error| error.message)?;
    module.read_bodies(&bodies).map_err(|error| error.message)?;
    Ok(module)
}

fn text(bytes: &[u8], options: ReadOptions) -> String {
    let module = read_with(bytes, options).unwrap();
    verify_module(&module).unwrap();
    print(&module)
}

fn refusal(bytes: &[u8]) -> String {
    parse(bytes).err().expect("the file is refused").message
}

#[test]
fn everything_is_read() {
    for name in VALID {
        insta::assert_snapshot!(name, text(&fixture(name), ReadOptions::EVERYTHING));
    }
}

#[test]
fn options_leave_things_out() {
    let debug = fixture("debug");
    insta::assert_snapshot!("attachments_only", text(&debug, ReadOptions { attachments: true, ..NOTHING }));
    assert!(!text(&fixture("llvm15"), NOTHING).contains("#dbg_"));
    let bare = text(&fixture("instructions"), NOTHING);
    assert!(!bare.contains("!range") && !bare.contains("%next") && bare.contains("function_entry_count"));

    let module = read_with(&debug, NOTHING).unwrap();
    assert_eq!(module.int_flag("Debug Info Version"), Some(3));
    let body = module.body(module.find_global(b"outer").unwrap()).unwrap();
    let location = body.location(body.loc(body.terminator(body.entry()))).unwrap();
    assert_eq!((location.line, location.column, location.scope.expand()), (13, 14, None));
}

#[test]
fn a_body_knows_its_subprogram_before_it_joins_the_module() {
    let bytes = fixture("debug");
    let (module, bodies) = read(&bytes, ReadOptions::EVERYTHING).unwrap();
    let mut body = Function::new(&module, module.find_global(b"outer").unwrap());
    bodies.reader(&module).read(&mut body).unwrap();
    assert!(module.cx.attachment(module.function_attachments(&body), MdKind::DBG).is_some());
}

#[test]
fn bodies_may_be_read_in_any_order_on_any_thread() {
    for bytes in VALID.map(fixture) {
        let (mut module, source) = read(&bytes, ReadOptions::EVERYTHING).unwrap();
        let read_body = |id| {
            let mut body = Function::new(&module, id);
            source.reader(&module).read(&mut body).map(|()| body).unwrap()
        };
        let ids: Vec<_> = module.definitions().collect();
        let bodies: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = ids.iter().rev().map(|&id| scope.spawn(move || read_body(id))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        bodies.into_iter().for_each(|body| module.set_body(body));
        assert_eq!(print(&module), text(&bytes, ReadOptions::EVERYTHING));
    }
}

#[test]
fn a_wrapper_and_padding_change_nothing() {
    let plain = fixture("globals");
    let header = [0x0b17_c0de, 0, 20, plain.len() as u32, 7].map(u32::to_le_bytes).concat();
    let wrapped = [&header, &plain[..], b"trailer"].concat();
    for bytes in [&wrapped, &[&plain[..], &[0; 9]].concat(), &[&plain[..], b"\x21\x0c junk junk"].concat()] {
        assert!(is_bitcode(bytes));
        assert_eq!(text(bytes, NOTHING), text(&plain, NOTHING));
    }
    assert!(refusal(&wrapped[..100]).contains("shorter than its wrapper says"));
    assert!(refusal(&[&plain, &plain[4..]].concat()).contains("several modules"));
    assert!(!is_bitcode(b"BC") && !is_bitcode(b"define void @f()"));
}

#[test]
fn what_cannot_be_held_is_refused_by_name() {
    let names = ["typed_pointers", "long_vector", "deep_type", "deep_constant", "wide_convention"];
    insta::assert_snapshot!("refusals", names.map(|name| refusal(&fixture(name))).join("\n"));
}

#[test]
fn every_truncation_is_refused() {
    for bytes in VALID.map(fixture) {
        for len in 0..bytes.len() {
            assert!(parse(&bytes[..len]).is_err(), "{len} bytes are accepted");
        }
        assert!(refusal(&bytes[..bytes.len() / 2]).contains("truncated"));
    }
}

#[test]
fn corrupt_files_are_refused_or_safe_to_verify() {
    let rounds = std::env::var("QUILLON_MUTATIONS").map_or(1500, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut messages = String::new();
    for original in VALID.map(fixture) {
        for round in 0..rounds {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..3) {
                let flipped = if random.bool() { 1 << random.u8(0..8) } else { random.u8(..) };
                bytes[random.usize(..original.len())] ^= flipped;
            }
            match read_with(&bytes, if round % 4 == 0 { NOTHING } else { ReadOptions::EVERYTHING }) {
                Ok(module) => _ = verify_module(&module).map(|()| print(&module)),
                Err(message) => messages += &message,
            }
        }
    }
    for expected in
        ["in function `@control`", "there is no type", "longer than its block", "does not fit its type"]
    {
        assert!(messages.contains(expected), "no error says: {expected}");
    }
}
