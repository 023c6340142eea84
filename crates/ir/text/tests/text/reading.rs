use quillon_ir::verify::verify_module;
use quillon_ir::{BodySource, Function, Module, ReadOptions};
use quillon_text::{parse, print, read};

use crate::{DEBUG, OLD, SYNTAX, reprint};

const BARE: ReadOptions = ReadOptions { names: false, debug_info: false, attachments: false };

fn read_with(text: &[u8], options: ReadOptions) -> Result<Module, quillon_ir::ReadError> {
    let (mut module, bodies) = read(text, options)?;
    module.read_bodies(&bodies)?;
    module.merge_late_changes();
    Ok(module)
}

#[test]
fn fixtures_print_as_recorded_and_then_stay_the_same() {
    for (name, text) in [("syntax", SYNTAX), ("debug", DEBUG), ("old", OLD)] {
        verify_module(&parse(text).unwrap()).unwrap();
        verify_module(&read_with(text.as_bytes(), BARE).unwrap()).unwrap();
        let printed = reprint(text);
        insta::assert_snapshot!(name, printed);
        assert_eq!(reprint(&printed), printed, "{name}");
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    for text in [SYNTAX, DEBUG, OLD] {
        let expected = reprint(text);
        assert_eq!(reprint(text.replace('\n', "\r\n")), expected);
        assert_eq!(reprint(format!("\u{feff}{text}")), expected);
        assert_eq!(reprint(text.trim_end()), expected);
    }
    assert_eq!(reprint(""), "");
}

#[test]
fn bodies_are_found_in_any_layout() {
    let plain = "define {i8} @a() {\n ret {i8} {i8 1}\n}\ndefine void @\"b}\"() {\n call void @\"b}\"()\n ret void\n}";
    let dense = "define{i8}@a(){ret{i8}{i8 1}}define void@\"b}\"(){call void@\"b}\"()ret void}";
    let commented = "define {i8} @a() { ; } \" blockaddress(\n ret {i8} /* } \" ; */ {i8 1\n}\n}\n\
        define void @\"b}\"() { call void @\"b}\"() ; /* {\n ret void } ; {";
    assert_eq!(reprint(dense), reprint(plain));
    assert_eq!(reprint(commented), reprint(plain));
}

#[test]
fn a_summary_is_skipped() {
    let summary = "^0 = module: (path: \"a)\", hash: (0, 0, 0, 0, 0))\n^1 = flags: 8\n";
    assert_eq!(reprint(format!("{OLD}{summary}")), reprint(OLD));
}

#[test]
fn options_leave_out_all_but_lines_and_columns() {
    let module = read_with(DEBUG.as_bytes(), BARE).unwrap();
    let body = module.body(module.find_global(b"f").unwrap()).unwrap();
    let places: Vec<_> = body
        .all_insts()
        .filter_map(|inst| body.location(body.loc(inst)))
        .map(|at| (at.line, at.column))
        .collect();
    assert_eq!(places, [(7, 3), (8, 4), (9, 0), (10, 1)]);
    assert!(!body.has_records());
    let text = print(&module);
    assert!(!text.contains("!DI") && !text.contains("!dbg") && !text.contains("%slot"), "{text}");

    let optimising = print(&read_with(DEBUG.as_bytes(), ReadOptions { attachments: true, ..BARE }).unwrap());
    assert!(optimising.contains("!llvm.loop") && !optimising.contains("!DI"), "{optimising}");
}

#[test]
fn the_order_in_which_bodies_are_read_does_not_show() {
    for text in [SYNTAX, OLD] {
        let (mut module, source) = read(text.as_bytes(), ReadOptions::EVERYTHING).unwrap();
        let ids: Vec<_> = module.definitions().collect();
        let read_one = |&id| {
            let mut body = Function::new(&module, id);
            source.reader(&module).read(&mut body).unwrap();
            body
        };
        let bodies: Vec<_> = ids.iter().rev().map(read_one).collect();
        bodies.into_iter().for_each(|body| module.set_body(body));
        module.merge_late_changes();
        assert_eq!(print(&module), reprint(text));
    }
}

#[test]
fn globals_and_instructions_are_located() {
    let (mut module, source) = read(SYNTAX.as_bytes(), BARE).unwrap();
    module.read_bodies(&source).unwrap();
    let id = module.find_global(b"control").unwrap();
    let text_of = |inst| &SYNTAX[source.locate(&module, id, inst).unwrap()];
    assert_eq!(text_of(None), "@control");
    assert_eq!(text_of(module.body(id).unwrap().all_insts().nth(3)), "%next = add i32 %i, 1");
}

#[test]
fn damaged_files_are_read_or_refused_in_place() {
    let mut rng = fastrand::Rng::with_seed(1);
    let rounds = std::env::var("QUILLON_MUTATIONS").map_or(1500, |rounds| rounds.parse().unwrap());
    let mut accepted = 0;
    for round in 0..rounds {
        let source = [SYNTAX, DEBUG, OLD][round % 3].as_bytes();
        let words: Vec<_> = source.split_inclusive(|byte| b" ,()".contains(byte)).collect();
        let mut text = words.clone();
        for _ in 0..rng.usize(1..3) {
            let (at, other) = (rng.usize(..text.len()), words[rng.usize(..words.len())]);
            match rng.u8(..12) {
                0 => text.truncate(at + 1),
                1..4 => text[at] = &[],
                4..6 => text.insert(at, other),
                _ => text[at] = other,
            }
        }
        let mut text = text.concat();
        if !text.is_empty() && rng.u8(..4) == 0 {
            let at = rng.usize(..text.len());
            text[at] = rng.u8(..);
        }
        match if rng.bool() { parse(&text) } else { read_with(&text, BARE) } {
            Ok(module) => {
                accepted += 1;
                let printed = print(&module);
                if verify_module(&module).is_ok() {
                    assert!(parse(&printed).is_ok(), "{printed}");
                }
            }
            Err(error) => assert!(text.get(error.span.unwrap()).is_some(), "{}", error.message),
        }
    }
    assert!(accepted > rounds / 50, "only {accepted} files got as far as the printer");
}
