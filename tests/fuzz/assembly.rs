//! Mutated assembly, as that of a module and inline with random operands.

use fastrand::Rng;
use quillon::{FileKind, OptLevel};

use crate::checks::{Depth, Verdict, compile};
use crate::text::{NUMBERS, any_text, edit_bytes, edit_lines, pick, word_of, words};

const MAX_LINES: usize = 24;
const OPERATORS: &str = "+ - * / % << >> & | ^ ! == < && @PLT+ @GOTPCREL+ @TPOFF- -.+";
const OPERANDS: &str = "$0 $1 $2 ${0:b} ${1:h} ${0:w} ${1:k} ${0:q} ${1:x} ${0:t} ${0:g} ${1:c} ${1:n} ${1:a} ${1:P} \
    ${0:H} ${1:V} ${0:l} ${:uid} $(a$|b$) $9";
const CONSTRAINTS: &str = "r r q Q R a b c d S D A x v Yz f t u rm m o i n I K N e Z X g p imr r|m {ax} {r8} {xmm3} \
    {st} {st(1)} {rsp} {rbp} {flags} {@ccz} 0 1 &r *m k";
const VALUES: &str = "i1~true i8~3 i16~%h i32~-1 i32~%w i64~%x i64~4294967296 i128~1 i7~1 ptr~@g ptr~%p ptr~null \
    ptr~elementtype(i32)~%p ptr~elementtype(i64)~@g float~1.0 double~%d half~1.0 x86_fp80~zeroinitializer \
    <4~x~i32>~zeroinitializer <8~x~float>~undef <3~x~i8>~poison <8~x~i64>~undef {i8,i8}~undef";

pub fn mutate(rng: &mut Rng, corpus: &[Vec<u8>]) -> Vec<u8> {
    let (whole, other) = (any_text(rng, corpus), any_text(rng, corpus));
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let start = if lines.len() > MAX_LINES { rng.usize(..lines.len()) } else { 0 };
    let mut text: String = lines.into_iter().skip(start).take(rng.usize(1..=MAX_LINES)).collect();
    if start > 0 && whole.contains(".intel_syntax") && rng.bool() {
        text.insert_str(0, ".intel_syntax noprefix\n");
    }
    for _ in 0..rng.u8(1..4) {
        let (own, others) = (words(&text), words(&other));
        let (Some(place), Some(donor)) = (rng.choice(&own).cloned(), rng.choice(others)) else { break };
        let new = match rng.u8(..8) {
            0 | 1 => {
                edit_lines(rng, &mut text, &other);
                continue;
            }
            2 | 3 => word_of(rng, NUMBERS),
            4 => format!("{}{}{}", &text[place.clone()], word_of(rng, OPERATORS), word_of(rng, NUMBERS)),
            5 => text[pick(rng, &own).clone()].into(),
            _ => other[donor].into(),
        };
        text.replace_range(place, &new);
    }
    let mut bytes = text.into_bytes();
    if rng.u8(..5) == 0 {
        edit_bytes(rng, &mut bytes, other.as_bytes());
    }
    bytes
}

fn quoted(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    bytes.iter().map(spell).collect()
}

/// A function that has the text inline, with operands in place of some of its registers.
fn inline(rng: &mut Rng, text: &str) -> String {
    let mut text = text.replace('$', "$$");
    for place in words(&text).into_iter().rev() {
        if text[place.clone()].starts_with('%') && rng.u8(..6) == 0 {
            text.replace_range(place, &word_of(rng, OPERANDS));
        }
    }
    let (mut constraints, mut results, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..rng.u8(..3) {
        constraints.push(format!("={}", word_of(rng, CONSTRAINTS)));
        results.push(word_of(
            rng,
            "i8 i16 i32 i64 i64 i128 i1 ptr float double x86_fp80 <4~x~i32> <4~x~double>",
        ));
    }
    for _ in 0..*pick(rng, &[0, 1, 1, 2, 2, 3, 15]) {
        let value = word_of(rng, VALUES);
        constraints.push(if value.contains("elementtype") { "*m".into() } else { word_of(rng, CONSTRAINTS) });
        arguments.push(value);
    }
    constraints.extend(
        (0..rng.u8(..3)).map(|_| format!("~{{{}}}", word_of(rng, "memory ax rbx rbp rsp st xmm0 cc"))),
    );
    let result = match &results[..] {
        [] => "void".into(),
        [only] => only.clone(),
        _ => format!("{{{}}}", results.join(", ")),
    };
    let (name, returned) = if results.is_empty() { ("", "") } else { ("%r = ", "%r") };
    format!(
        "@g = global i64 0\ndefine {result} @f(i16 %h, i32 %w, i64 %x, ptr %p, double %d) {{\n\
         {name}call {result} asm {} \"{}\", \"{}\"({})\nret {result} {returned}\n}}\n",
        word_of(rng, "sideeffect sideeffect alignstack inteldialect"),
        quoted(text.as_bytes()),
        constraints.join(","),
        arguments.join(", ")
    )
}

pub fn check(seed: u64, text: &[u8]) -> Verdict {
    let rng = &mut Rng::with_seed(seed);
    let modules = [format!("module asm \"{}\"\n", quoted(text)), inline(rng, &String::from_utf8_lossy(text))];
    let (level, mut depth) = (*pick(rng, &[OptLevel::O0, OptLevel::O2]), Depth::Refused);
    let output = if rng.u8(..8) == 0 { FileKind::Assembly } else { FileKind::Object };
    for module in modules {
        let verdict = compile(module.as_bytes(), "x86-64-v3", level, output);
        match verdict.map_err(|fault| crate::checks::Fault {
            message: format!("{}\n{module}", fault.message),
            ..fault
        })? {
            Depth::Accepted => depth = Depth::Accepted,
            Depth::Refused => {}
        }
    }
    Ok(depth)
}
