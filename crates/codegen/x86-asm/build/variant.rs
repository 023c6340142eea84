//! The source text of the facts and the encoding of one row in one form.

use crate::Names;
use crate::operand::{Operand, Place};
use crate::row::{Form, Row};

fn hex(text: &str) -> u8 {
    u8::from_str_radix(text, 16).unwrap_or_else(|_| panic!("`{text}` is not a byte"))
}

/// The union of those flags of `set` whose condition holds.
fn flags(set: &str, members: &[(bool, &str)]) -> String {
    let present = members.iter().filter(|(holds, _)| *holds);
    present.fold(format!("{set}::empty()"), |all, (_, name)| format!("{all}.union({set}::{name})"))
}

fn features(row: &Row, form: Form) -> String {
    let constant = |key| row.get(key).unwrap_or("").to_uppercase().replace('.', "_");
    let (base, wide) = (constant("needs"), constant("wide"));
    let replaced_by_avx =
        (form.is_vex() || form.is_evex()) && base.starts_with("SS") || form.is_evex() && row.has("latevex");
    let usual = if matches!(row.lane_bits(), Some(8 | 16)) { "bw" } else { "f" };
    let evex = format!("AVX512{}", row.get("evex").unwrap_or(usual).to_uppercase());
    let members = [
        (!base.is_empty() && !replaced_by_avx, base.as_str()),
        (form.is_vex(), "AVX"),
        ((form.letter == 'y' || form.is_evex()) && !wide.is_empty(), wide.as_str()),
        (form.is_evex(), "AVX512F"),
        (form.is_evex(), evex.as_str()),
        (matches!(form.letter, 'X' | 'Y') && row.forms.contains('Z'), "AVX512VL"),
    ];
    flags("Features", &members)
}

fn implicit_registers(row: &Row, form: Form, key: &str) -> u16 {
    let number = |letter| "acdbpfSD...x".find(letter).expect("a register letter");
    // A byte multiplication or division keeps both halves in ax.
    let halves_in_ax = form.letter == 'b' && row.encoding.starts_with("F7");
    let letters = row.get(key).unwrap_or("").chars().filter(|&letter| letter != 'd' || !halves_in_ax);
    letters.fold(0, |mask, letter| mask | 1 << number(letter))
}

pub fn facts_source(
    row: &Row,
    index: usize,
    form: Form,
    operands: &[Operand],
    shape: usize,
    names: &mut Names,
) -> String {
    let v = if (form.is_vex() || form.is_evex()) && row.forms.contains('s') { "v" } else { "" };
    let renamed = row.get("as").filter(|_| form.is_evex());
    let [intel, att] = [row.mnemonic(), row.get("att").unwrap_or(row.mnemonic())]
        .map(|name| names.intern(&renamed.map_or(format!("{v}{name}"), str::to_owned)));
    let suffix = names.intern(match (row.get("suffix"), form.letter) {
        (Some("xy" | "xyz"), 'x' | 'X') => "x",
        (Some("xy" | "xyz"), 'y' | 'Y') => "y",
        (Some("xyz"), _) => "z",
        (Some("xy"), _) => "",
        (suffix, _) => suffix.unwrap_or(form.suffix),
    });
    let bytes = operands.iter().find_map(|operand| operand.memory_bytes).unwrap_or(0);
    let legacy_vector = form.letter == 's' && bytes == 16 && !row.has("unaligned");
    let alignment = match bytes {
        _ if !legacy_vector && !row.has("aligned") => 1,
        32 | 64 => bytes,
        _ => 16,
    };
    let tied = form.letter == 's' && operands.iter().any(|operand| operand.place == Place::Vvvv);
    let is_widest = form.letter == 'Z' || form.is_evex() && !row.forms.contains('Z');
    let lane_bytes = row.lane_bits().filter(|_| form.is_evex()).unwrap_or(0) / 8;
    let broadcast_bytes = match row.get("bcst").filter(|_| form.is_evex()) {
        Some("") if lane_bytes >= 4 => lane_bytes,
        bits => bits.and_then(|bits| bits.parse::<u8>().ok()).unwrap_or(0) / 8,
    };
    let traits = [
        (is_widest && row.has("er"), "ROUNDS"),
        (is_widest && row.has("sae"), "SUPPRESSES"),
        (row.has("blends"), "BLENDS"),
        (row.has("packs"), "PACKS"),
        (row.has("latevex") && form.is_vex(), "LATE_VEX"),
        (row.has("fr"), "READS_FLAGS"),
        (row.has("fw"), "WRITES_FLAGS"),
        (row.has("comm"), "COMMUTATIVE"),
        (row.has("lock"), "LOCKABLE"),
        (row.has("cc"), "CONDITIONAL"),
        (row.has("indirect"), "INDIRECT"),
        (tied, "TIED"),
    ];
    format!(
        "Facts {{ opcode: Opcode({index}), form: Form::{}, shape: {shape}, operand_count: {}, traits: {}, \
         alignment: {alignment}, features: {}, implicit_reads: {}, implicit_writes: {}, intel: {intel}, \
         att: {att}, suffix: {suffix}, lane_bytes: {lane_bytes}, broadcast_bytes: {broadcast_bytes} }}",
        form.variant,
        operands.len(),
        flags("Traits", &traits),
        features(row, form),
        implicit_registers(row, form, "uses"),
        implicit_registers(row, form, "defs"),
    )
}

/// An encoding as the table spells it; the prefix and the map are numbered as VEX does.
struct Bytes<'a> {
    prefix: usize,
    map: usize,
    opcode: &'a str,
    fixed_modrm: Option<u8>,
    digit: u8,
}

impl Bytes<'_> {
    fn parse(text: &str) -> Bytes<'_> {
        let (text, digit) = text.split_once('/').map_or((text, 0), |(text, digit)| (text, hex(digit)));
        let mut parts = text.split('.').peekable();
        let mut choice = |among: [&str; 3]| {
            let part = parts.next_if(|part| among.contains(part));
            among.iter().position(|&known| Some(known) == part).map_or(0, |position| position + 1)
        };
        let (prefix, map) = (choice(["66", "F3", "F2"]), choice(["0F", "0F38", "0F3A"]));
        let opcode = parts.next().expect("an opcode byte");
        Bytes { prefix, map, opcode, fixed_modrm: parts.next().map(hex), digit }
    }
}

fn shortcut(row: &Row, form: Form, sized: impl Fn(&str) -> u8) -> String {
    let imm8 = row.get("imm8").filter(|_| form.letter != 'b').map(hex);
    let swap = |other: Bytes| format!("Swap {{ prefix: {}, opcode: {} }}", other.prefix, hex(other.opcode));
    match (imm8, row.get("acc").map(&sized)) {
        (Some(imm8), Some(acc)) => format!("Imm8OrAccumulator({imm8}, {acc})"),
        (Some(imm8), None) => format!("Imm8({imm8})"),
        (None, Some(acc)) => format!("Accumulator({acc})"),
        _ if row.has("movimm") => "MoveImmediate".into(),
        _ if row.has("xchg") && form.letter != 'b' => "Exchange".into(),
        _ => (row.get("one").map(|opcode| format!("ByOne({})", sized(opcode))))
            .or(row.get("reg").map(|opcode| format!("InOpcode({})", hex(opcode))))
            .or(row.get("swap").filter(|_| form.is_vex()).map(Bytes::parse).map(swap))
            .unwrap_or("None".into()),
    }
}

pub fn encoding_source(row: &Row, form: Form, operands: &[Operand]) -> String {
    let text = row.get("vexop").filter(|_| form.is_vex()).unwrap_or(&row.encoding);
    let Bytes { prefix, map, opcode, fixed_modrm, digit } = Bytes::parse(text);
    let narrow = form.letter == 'b' && row.forms.len() > 1;
    let sized = |opcode: &str| hex(opcode) & !u8::from(narrow);
    let opcode = sized(opcode);

    let position = |place| operands.iter().position(|operand| operand.place == place);
    let slot = |at: Option<usize>| {
        let is_byte = at.is_some_and(|at| operands[at].register == Some(("Gpr", 1)));
        let (operand, mask) = at.map_or((0, 0), |at| (at, 31));
        format!("Slot {{ operand: {operand}, mask: {mask}, rex_row: {} }}", if is_byte { 32 } else { 0 })
    };
    let layout = match position(Place::Opcode) {
        Some(_) => "InOpcode",
        None if fixed_modrm.is_some() || position(Place::Rm).is_some() => "ModRm",
        None => "Bare",
    };
    let is_vex = form.is_vex() || form.is_evex() || row.has("vex");
    let vex = if is_vex {
        let last = usize::from(form.letter == 'y') << 2 | prefix;
        let (vvvv, is4) = (slot(position(Place::Vvvv)), position(Place::Is4));
        format!("Some(Vex {{ map: {map}, length_and_prefix: {last}, vvvv: {vvvv}, is4: {is4:?} }})")
    } else {
        "None".into()
    };
    let wide = match row.get("evexw").filter(|_| form.is_evex()) {
        Some(bit) => bit == "1",
        None if form.is_evex() && row.lane_bits() == Some(64) => true,
        None => row.has("w1") || (is_vex && row.has("vexw1")) || (form.letter == 'q' && !row.has("d64")),
    };
    let core = format!(
        "Core {{ opcode: {opcode}, layout: Layout::{layout}, imm_bytes: {}, rex: {} }}",
        operands.iter().find_map(|operand| operand.immediate).map_or(0, |(_, bytes)| bytes),
        if wide { 0x48 } else { 0 },
    );
    format!(
        "Encoding {{ core: {core}, prefixes: {}, escape: {}, vex: {vex}, modrm: {}, condition_mask: {}, \
         reg: {}, rm: {}, shortcut: Shortcut::{} }}",
        fixed([if form.letter == 'w' { 0x66 } else { 0 }, [0, 0x66, 0xF3, 0xF2][prefix]]),
        fixed([[0, 0], [0x0F, 0], [0x0F, 0x38], [0x0F, 0x3A]][map]),
        fixed_modrm.unwrap_or(digit << 3),
        if row.has("cc") { 15 } else { 0 },
        slot(position(Place::Reg)),
        slot(position(Place::Rm).or(position(Place::Opcode))),
        shortcut(row, form, sized),
    )
}

/// The source text of a `Fixed` with those of `bytes` that are not zero.
fn fixed(mut bytes: [u8; 2]) -> String {
    bytes.sort_by_key(|&byte| byte == 0);
    format!("Fixed({bytes:?}, {})", bytes.iter().filter(|&&byte| byte != 0).count())
}
