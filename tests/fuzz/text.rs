//! Mutations of IR as text. Most keep it readable, by exchanging a word for another of its class.

use std::ops::Range;

use fastrand::Rng;

const TYPES: &str = "i1 i2 i7 i8 i16 i24 i32 i33 i64 i65 i127 i128 i129 i256 i1000 half bfloat float double x86_fp80 \
    fp128 ptr ptr~addrspace(1) ptr~addrspace(256) ptr~addrspace(270) <1~x~i1> <8~x~i1> <3~x~i7> <16~x~i8> <4~x~i32> \
    <5~x~i64> <2~x~i128> <64~x~i16> <1~x~double> <3~x~float> <8~x~half> <2~x~x86_fp80> <2~x~ptr> {} [0~x~i8] \
    [3~x~i16] {i64,~double} <{i8,~i32}> {{},~[2~x~{i1,~ptr}]} [4294967296~x~{}] [1152921504606846976~x~i64] void token \
    label metadata <vscale~x~2~x~i32>";
const CONSTANTS: &str = "poison undef zeroinitializer zeroinitializer null true 1 -1 splat~(i32~1)";
pub const NUMBERS: &str = "0 1 2 3 7 8 15 16 31 32 33 63 64 65 127 128 255 256 4096 65535 65536 -1 -2 -128 2147483647 \
    2147483648 -2147483648 4294967295 4294967296 9223372036854775807 -9223372036854775808 18446744073709551615";
const PARAMETER_ATTRIBUTES: &str = "zeroext signext inreg noundef nonnull noalias nest returned readonly writeonly \
    byval(i8) byval({}) byval([100~x~i64]) sret(i64) byref(i32) align~1 align~4294967296 dereferenceable(8) \
    captures(none) range(i32~1,~0) nofpclass(nan) immarg dead_on_unwind writable initializes((0,~4))";
const FUNCTION_ATTRIBUTES: &str = "alwaysinline noinline naked noreturn nounwind returns_twice optsize minsize cold \
    noinline~optnone willreturn speculatable memory(none) memory(argmem:~read) sspreq sspstrong uwtable noredzone \
    null_pointer_is_valid alignstack(64) allocsize(0) allockind(\"alloc\") strictfp convergent noduplicate nobuiltin \
    presplitcoroutine \"frame-pointer\"=\"all\" \"probe-stack\"=\"inline-asm\" \"stackrealign\" \
    \"target-features\"=\"-sse\" \"target-features\"=\"-sse2,-x87\" \"target-features\"=\"+avx512f\"";
/// How many of the classes are those of arithmetic.
const OPERATOR_CLASSES: usize = 6;
/// Words that can stand for each other, with `~` for a space.
pub const CLASSES: &[&str] = &[
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor",
    "fadd fsub fmul fdiv frem",
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast addrspacecast",
    "eq ne ugt uge ult ule sgt sge slt sle",
    "oeq ogt oge olt ole one ord ueq une uno",
    "nuw nsw exact disjoint nneg inbounds nusw samesign fast nnan reassoc",
    "unordered monotonic acquire release acq_rel seq_cst",
    "xchg nand max min umax umin fmax fmin fmaximum uinc_wrap udec_wrap usub_cond usub_sat",
    "private internal available_externally linkonce_odr weak weak_odr common appending extern_weak external hidden",
    "global constant thread_local~global thread_local(localexec)~global addrspace(256)~global",
    "call tail~call musttail~call notail~call call~fastcc call~tailcc call~preserve_mostcc call~preserve_nonecc",
    "define define~internal define~fastcc define~tailcc define~preserve_allcc define~linkonce_odr define~weak",
    "load load~volatile",
    "store store~volatile",
    PARAMETER_ATTRIBUTES,
    FUNCTION_ATTRIBUTES,
];

pub fn pick<'a, T>(rng: &mut Rng, options: &'a [T]) -> &'a T {
    &options[rng.usize(..options.len())]
}

pub fn word_of(rng: &mut Rng, class: &str) -> String {
    pick(rng, &class.split(' ').collect::<Vec<_>>()).replace('~', " ")
}

/// Where the names, numbers and keywords are.
pub fn words(text: &str) -> Vec<Range<usize>> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "%@!#$._-".contains(c);
    let place = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
    text.split(|c| !is_part(c))
        .filter(|word| !word.is_empty())
        .map(|word| place(word)..place(word) + word.len())
        .collect()
}

/// Replaces a word wherever it stands whole.
pub fn replace_word(text: &str, old: &str, new: &str) -> String {
    let (mut result, mut end) = (String::new(), 0);
    for word in words(text).into_iter().filter(|word| text[word.clone()] == *old) {
        result.extend([&text[end..word.start], new]);
        end = word.end;
    }
    result + &text[end..]
}

pub fn any_text(rng: &mut Rng, corpus: &[Vec<u8>]) -> String {
    String::from_utf8_lossy(pick(rng, corpus).as_slice()).into_owned()
}

fn any_line(rng: &mut Rng, text: &str) -> Range<usize> {
    let at = text.floor_char_boundary(rng.usize(..=text.len()));
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
        ..text[at..].find('\n').map_or(text.len(), |end| at + end + 1)
}

/// Deletes, moves or repeats a line, or brings one in from another text.
pub fn edit_lines(rng: &mut Rng, text: &mut String, other: &str) {
    let line = any_line(rng, text);
    let inserted: String = match rng.u8(..4) {
        0 => return text.replace_range(line, ""),
        1 => text.drain(line).collect(),
        2 => text[line].into(),
        _ => other[any_line(rng, other)].into(),
    };
    text.insert_str(any_line(rng, text).start, &inserted);
}

fn is_type(word: &str) -> bool {
    word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
        || TYPES.split(' ').any(|ty| ty == word)
}

fn edit_word(rng: &mut Rng, text: &mut String, other: &str) -> Option<()> {
    let all = words(text);
    let index = rng.choice(0..all.len())?;
    let (place, word) = (all[index].clone(), text[all[index].clone()].to_owned());
    let (first, next) = (word.chars().next()?, text[place.end..].chars().next()?);
    let nearby = &all[index.saturating_sub(60)..all.len().min(index + 20)];
    let similar = |rng: &mut Rng, text: &str, among: &[Range<usize>], start: &str| {
        rng.choice(
            among
                .iter()
                .map(|word| &text[word.clone()])
                .filter(|word| word.starts_with(start))
                .collect::<Vec<_>>(),
        )
        .map(String::from)
    };
    let new = if is_type(&word) {
        let new = word_of(rng, TYPES);
        let function = text[..place.start].rfind("\nde").unwrap_or(0)
            ..text[place.end..].find("\n}").map_or(text.len(), |end| place.end + end);
        match rng.u8(..6) {
            0 => new,
            1 => format!("{word} {}", word_of(rng, PARAMETER_ATTRIBUTES)),
            kind => {
                let scope = if kind < 4 { function } else { 0..text.len() };
                let replaced = replace_word(&text[scope.clone()], &word, &new);
                text.replace_range(scope, &replaced);
                return Some(());
            }
        }
    } else if text[place.end..].starts_with(" x ") && rng.bool() {
        *text = text
            .replace(&format!("<{word} x "), &format!("<{} x ", word_of(rng, "1 2 3 4 5 8 16 17 32 64 100")));
        return Some(());
    } else if word.parse::<i128>().is_ok() {
        match rng.u8(..8) {
            0 => word_of(rng, CONSTANTS),
            1 => similar(rng, text, nearby, "%")?,
            _ => word_of(rng, NUMBERS),
        }
    } else if word.starts_with("@llvm.") {
        let new = format!("@llvm.{}", pick(rng, quillon::ir::Intrinsic::ALL).name());
        *text = replace_word(text, &word, &new);
        return Some(());
    } else if "%@!#".contains(first) && !text[place.end..].starts_with(" = ") {
        match rng.u8(..6) {
            0 | 1 => {
                word_of(rng, if first == '!' { "null !{} !\"\" !DIExpression() i32~0" } else { CONSTANTS })
            }
            2 => similar(rng, text, &all, if first == '%' { "@" } else { &word[..1] })?,
            3 if first == '@' => {
                let new = similar(rng, other, &words(other), "@")?;
                *text = replace_word(text, &word, &new);
                return Some(());
            }
            _ => similar(rng, text, if first == '%' { nearby } else { &all }, &word[..1])?,
        }
    } else if word.starts_with("DW_") || word.starts_with("DIF") {
        similar(rng, other, &words(other), word.get(..5)?)
            .or_else(|| similar(rng, text, &all, word.get(..5)?))?
    } else if next == ':' && text[place.end..].starts_with(": ") {
        // A field of a metadata node, with its value.
        let end = place.end + text[place.end..].find(", ")? + 2;
        text.replace_range(place.start..end, "");
        return Some(());
    } else if word == "define" && rng.bool() {
        let end = place.end + text[place.end..].find(" {\n")?;
        text.insert_str(end, &format!(" {}", word_of(rng, FUNCTION_ATTRIBUTES)));
        return Some(());
    } else {
        word_of(rng, CLASSES.iter().find(|class| class.split(' ').any(|member| member == word))?)
    };
    text.replace_range(place, &new);
    Some(())
}

/// Leaves only one of a module's functions with its body, which makes it quicker and likelier to stay valid.
fn keep_one_body(rng: &mut Rng, text: &str) -> Option<String> {
    let starts: Vec<_> = text.match_indices("\ndefine ").map(|(start, _)| start).collect();
    let (kept, mut result) = (*rng.choice(&starts)?, text.to_owned());
    for &start in starts.iter().rev().filter(|&&start| start != kept) {
        let (header, end) = (start + result[start..].find('(')?, start + result[start..].find("\n}")? + 2);
        let name = &result[start + result[start..header].rfind('@')?..header];
        if result.matches(name).count() == 1 {
            result.replace_range(start..end, "");
        }
    }
    Some(result)
}

/// A module of the corpus with a few changes, which can often still be read.
pub fn mutate(rng: &mut Rng, corpus: &[Vec<u8>]) -> Vec<u8> {
    let (mut text, other) = (any_text(rng, corpus), any_text(rng, corpus));
    if rng.u8(..4) > 0 {
        text = keep_one_body(rng, &text).unwrap_or(text);
    }
    for _ in 0..*pick(rng, &[1, 1, 1, 2, 2, 3]) {
        if rng.u8(..6) == 0 {
            edit_lines(rng, &mut text, &other);
        } else {
            (0..20).find_map(|_| edit_word(rng, &mut text, &other));
        }
    }
    text.into_bytes()
}

/// Changes an operation, a constant or an operand in a line of pure arithmetic, or feeds its result to a copy of it.
fn edit_arithmetic(rng: &mut Rng, text: &mut String) -> Option<()> {
    let line = any_line(rng, text);
    let (result, rest) = text[line.clone()].strip_prefix("  ")?.split_once(" = ")?;
    let has_promises = ["ptr", "alloca", "invoke", "landingpad", "@helper", "@second", "@f("]
        .iter()
        .any(|word| rest.contains(word));
    (!has_promises).then_some(())?;
    let place = rng
        .choice(words(rest))
        .map(|word| line.end - rest.len() + word.start..line.end - rest.len() + word.end)?;
    let (word, earlier) =
        (&text[place.clone()], &text[text.floor_char_boundary(line.start.saturating_sub(400))..line.start]);
    let nearby = |rng: &mut Rng, wanted: fn(&str) -> bool| {
        let all: Vec<_> =
            words(earlier).into_iter().map(|word| &earlier[word]).filter(|word| wanted(word)).collect();
        rng.choice(all).map(String::from)
    };
    let new = match (word.parse::<i128>(), rng.u8(..4)) {
        (Ok(_), 0) => word_of(rng, NUMBERS),
        (Ok(number), 1) => {
            pick(rng, &[number.wrapping_add(1), number.wrapping_sub(1), !number, number / 2]).to_string()
        }
        (Ok(_), 2) => nearby(rng, |word| word.parse::<i128>().is_ok())?,
        (_, 0) if word.starts_with('%') => word_of(rng, NUMBERS),
        (_, 1) if word.starts_with('%') && !rest.starts_with("phi") => {
            let name = format!("%copy{}", rng.u32(..));
            let copy = text[line.clone()].replacen(result, &name, 1);
            text.replace_range(place, &name);
            text.insert_str(line.start, &copy);
            return Some(());
        }
        (number, _) if number.is_ok() || word.starts_with('%') => nearby(rng, |word| word.starts_with('%'))?,
        _ => word_of(
            rng,
            CLASSES
                .iter()
                .take(OPERATOR_CLASSES)
                .find(|class| class.split(' ').any(|member| member == word))?,
        ),
    };
    text.replace_range(place, &new);
    Some(())
}

/// A generated program with other arithmetic. The interpreter can still tell whether a run of it is defined.
pub fn vary(rng: &mut Rng, corpus: &[Vec<u8>]) -> Vec<u8> {
    let mut text = any_text(rng, corpus);
    for _ in 0..rng.u8(1..6) {
        let mut changed = text.clone();
        (0..200).find_map(|_| edit_arithmetic(rng, &mut changed));
        if quillon::text::parse(&changed).is_ok() {
            text = changed;
        }
    }
    text.into_bytes()
}

/// Changes, cuts, repeats or borrows a few bytes.
pub fn edit_bytes(rng: &mut Rng, bytes: &mut Vec<u8>, other: &[u8]) {
    let stretch = |rng: &mut Rng, len: usize| {
        let (start, most) = (rng.usize(..=len), *pick(rng, &[1, 4, 16, 64]));
        start..len.min(start + rng.usize(..=most))
    };
    let place = stretch(rng, bytes.len());
    let new = match rng.u8(..12) {
        0 => return bytes.truncate(place.start),
        1 | 2 => vec![],
        3 | 4 => vec![rng.u8(..)],
        5 | 6 => vec![*pick(rng, b"\"\\(){}[]<>,=*:;!%@#$-+.0x\n\r\0")],
        7 => bytes[place.clone()].repeat(*pick(rng, &[2, 3, 300, 5000])),
        _ => other[stretch(rng, other.len())].to_vec(),
    };
    bytes.splice(place, new);
}

/// A module of the corpus with changes that pay no heed to its syntax.
pub fn damage(rng: &mut Rng, corpus: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = if rng.bool() { mutate(rng, corpus) } else { pick(rng, corpus).clone() };
    for _ in 0..rng.u8(1..3) {
        let other = pick(rng, corpus);
        edit_bytes(rng, &mut bytes, other);
    }
    bytes
}
