//! Resolves a row's operands for one form: their sizes, and where each is encoded.

use crate::row::{Form, Row};

#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub enum Place {
    #[default]
    Implicit,
    Reg,
    Rm,
    Vvvv,
    Is4,
    Opcode,
}

#[derive(Default)]
pub struct Operand {
    access: &'static str,
    /// Register class and width in bytes.
    pub register: Option<(&'static str, u16)>,
    fixed: Option<u8>,
    pub memory_bytes: Option<u16>,
    pub index_bytes: u16,
    address_only: bool,
    /// Kind and width in bytes.
    pub immediate: Option<(&'static str, u16)>,
    pub place: Place,
}

fn bytes_of(bits: &str, form: Form) -> u16 {
    match bits {
        "" => form.bytes,
        "h" => form.bytes / 2,
        "q" => form.bytes / 4,
        "e" => form.bytes / 8,
        "dup" if form.bytes == 16 => 8,
        "dup" => form.bytes,
        _ => bits.parse::<u16>().unwrap_or_else(|_| panic!("unknown operand size `{bits}`")) / 8,
    }
}

fn half_register(form: Form) -> u16 {
    (form.bytes / 2).max(16)
}

impl Operand {
    fn parse(text: &str, form: Form) -> Operand {
        let (access, text) = match text.split_at(1) {
            ("=", rest) => ("Write", rest),
            ("+", rest) => ("ReadWrite", rest),
            _ => ("Read", text),
        };
        let (text, place) = match text.split_once('@') {
            None => (text, Place::Implicit),
            Some((text, "rm")) => (text, Place::Rm),
            Some((text, "vvvv")) => (text, Place::Vvvv),
            Some((text, "op")) => (text, Place::Opcode),
            Some((_, place)) => panic!("unknown place `{place}`"),
        };
        let mut operand = Operand { access, place, ..Operand::default() };
        let long = match text.split_at_checked(2) {
            Some(("rm", bits)) => format!("r{bits}/m{bits}"),
            Some(("vm", "")) => "v/m".into(),
            _ => text.into(),
        };
        long.split('/').for_each(|part| operand.allow(part, form));
        if operand.memory_bytes.is_some() {
            operand.place = Place::Rm;
        }
        operand
    }

    fn allow(&mut self, part: &str, form: Form) {
        match part {
            "v" => self.register = Some(("Vector", form.bytes)),
            "x" => self.register = Some(("Vector", 16)),
            "y" => self.register = Some(("Vector", 32)),
            "h" => self.register = Some(("Vector", half_register(form))),
            "k" => self.register = Some(("Mask", 8)),
            "M" => (self.memory_bytes, self.place) = (form.is_evex().then_some(form.bytes), Place::Rm),
            "st" => self.register = Some(("X87", 10)),
            "seg" => self.register = Some(("Segment", 2)),
            "st0" => (self.register, self.fixed) = (Some(("X87", 10)), Some(0)),
            "acc" => (self.register, self.fixed) = (Some(("Gpr", form.bytes)), Some(0)),
            "ax" => (self.register, self.fixed) = (Some(("Gpr", 2)), Some(0)),
            "cl" => (self.register, self.fixed) = (Some(("Gpr", 1)), Some(1)),
            "dx" => (self.register, self.fixed) = (Some(("Gpr", 2)), Some(2)),
            "addr" => (self.memory_bytes, self.address_only) = (Some(0), true),
            "iz" if form.bytes == 8 => self.immediate = Some(("SignExtended", 4)),
            "iz" => self.immediate = Some(("Exact", form.bytes)),
            "frame" => self.immediate = Some(("Frame", 3)),
            _ => self.allow_sized(part, form),
        }
    }

    fn allow_sized(&mut self, part: &str, form: Form) {
        let sized = |prefix| part.strip_prefix(prefix).map(|bits| bytes_of(bits, form));
        if let Some(bytes) = sized("rel") {
            self.immediate = Some(("Branch", bytes));
        } else if let Some(bytes) = sized("i") {
            self.immediate = Some(("Exact", bytes));
        } else if let Some(bytes) = sized("r") {
            self.register = Some(("Gpr", bytes));
        } else if let Some(bytes) = sized("mx") {
            (self.memory_bytes, self.index_bytes) = (Some(bytes), 16);
        } else if let Some(bytes) = sized("mhv") {
            (self.memory_bytes, self.index_bytes) = (Some(bytes), half_register(form));
        } else if let Some(bytes) = sized("mv") {
            (self.memory_bytes, self.index_bytes) = (Some(bytes), form.bytes);
        } else {
            self.memory_bytes = Some(sized("m").unwrap_or_else(|| panic!("unknown operand `{part}`")));
        }
    }

    fn source(&self) -> String {
        let Operand { access, fixed, index_bytes, address_only, place, .. } = self;
        let option = |text: Option<String>| text.map_or("None".into(), |text| format!("Some({text})"));
        let class = option(self.register.map(|(class, _)| format!("RegClass::{class}")));
        let reg_bytes = self.register.map_or(0, |(_, bytes)| bytes);
        let memory = option(self.memory_bytes.map(|bytes| {
            format!(
                "MemAccess {{ bytes: {bytes}, index_bytes: {index_bytes}, address_only: {address_only} }}"
            )
        }));
        let imm =
            option(self.immediate.map(|(kind, n)| format!("Imm {{ kind: ImmKind::{kind}, bytes: {n} }}")));
        format!(
            "Operand {{ access: Access::{access}, class: {class}, reg_bytes: {reg_bytes}, fixed: {fixed:?}, \
             memory: {memory}, imm: {imm}, place: Place::{place:?} }}"
        )
    }
}

pub fn resolve(row: &Row, form: Form) -> Vec<Operand> {
    let mut operands: Vec<_> = row.operands.iter().map(|text| Operand::parse(text, form)).collect();
    let mut free = vec![Place::Is4, Place::Vvvv, Place::Reg];
    free.retain(|&place| operands.iter().all(|operand| operand.place != place));
    free.retain(|&place| place != Place::Reg || !row.encoding.contains('/'));
    for operand in &mut operands {
        if operand.register.is_some() && operand.fixed.is_none() && operand.place == Place::Implicit {
            operand.place = free.pop().expect("a place for every register");
        }
        if operand.place == Place::Is4 && form.letter == 's' {
            (operand.place, operand.fixed) = (Place::Implicit, Some(0));
        }
    }
    operands
}

/// The source text of an `[Operand; 4]`.
pub fn shape_source(operands: &[Operand]) -> String {
    let mut items: Vec<_> = operands.iter().map(Operand::source).collect();
    items.resize(4, "Operand::ABSENT".into());
    format!("[{}]", items.join(", "))
}
