//! Reads an instruction's operands in either syntax.

use super::cursor::Cursor;
use super::expr::{Binary, Expr, Parser, Step};
use super::source::Location;
use super::{Assembler, Result, Syntax};
use crate::reg::{self, Register};
use crate::{Base, Embedded, Mem, RegClass, Segment};

/// What a register name can stand for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Name {
    Register(Register),
    Ip { bytes: u8 },
}

/// Takes a register name, with or without its `%`.
pub(super) fn register(cursor: &mut Cursor) -> Option<Name> {
    let mut ahead = *cursor;
    ahead.eat("%");
    let mut name = ahead.keyword(|word| match word {
        "rip" => Some(Name::Ip { bytes: 8 }),
        "eip" => Some(Name::Ip { bytes: 4 }),
        _ => Register::from_name(word).map(Name::Register),
    })?;
    if let Name::Register(Register { class: RegClass::X87, number, .. }) = &mut name
        && ahead.eat("(")
    {
        *number = ahead.word().parse().ok().filter(|&number| number < 8 && ahead.eat(")"))?;
    }
    *cursor = ahead;
    Some(name)
}

#[derive(Clone)]
pub(super) struct Address {
    /// Its displacement is zero; `disp` holds it.
    pub mem: Mem,
    pub disp: Expr,
    /// The size that `ptr` gives.
    pub bytes: Option<u16>,
    /// The width of a vector index; otherwise 0.
    pub index_bytes: u8,
    pub is_32_bit: bool,
    /// Whether this is an expression alone, which a branch takes as its target.
    pub is_bare: bool,
}

#[derive(Clone)]
pub(super) enum Argument {
    Register(Register),
    Immediate(Expr),
    Memory(Address),
}

/// What stands in braces among the operands of an EVEX form.
#[derive(Clone, Copy, Default)]
pub(super) struct Additions {
    pub mask: u8,
    pub zeroing: bool,
    pub embedded: Embedded,
    /// The `16` of `{1to16}`.
    pub copies: Option<u16>,
}

impl Additions {
    /// Takes all the groups in braces that come next, and says whether one was a mask or `{z}`.
    fn take(&mut self, cursor: &mut Cursor) -> Result<bool> {
        let mut masks = false;
        while cursor.eat("{") {
            let at = cursor.at();
            let text = cursor.take_while(|byte| byte != b'}').trim_end().to_ascii_lowercase();
            cursor.expect("}")?;
            let mask =
                Register::from_name(text.trim_start_matches('%')).filter(|it| it.class == RegClass::Mask);
            let rounding = Embedded::ALL.into_iter().find(|mode| mode.name() == Some(&text));
            let copies = text.strip_prefix("1to").and_then(|count| count.parse().ok());
            let is_plain = self.embedded == Embedded::None;
            match (mask, rounding, copies) {
                (Some(mask), ..) if mask.number != 0 && self.mask == 0 => {
                    (self.mask, masks) = (mask.number, true)
                }
                (_, Some(mode), _) if is_plain => self.embedded = mode,
                (.., Some(_)) if self.copies.is_none() && self.embedded.name().is_none() => {
                    (self.embedded, self.copies) = (Embedded::Broadcast, copies)
                }
                _ if text == "z" && !self.zeroing => (self.zeroing, masks) = (true, true),
                _ => return Err(at.error(format!("`{{{text}}}` is not allowed here"))),
            }
        }
        Ok(masks)
    }
}

pub(super) const fn general(number: u8, bytes: u8) -> Argument {
    Argument::Register(Register { class: RegClass::Gpr, bytes, number })
}

impl Address {
    fn new(
        disp: Expr,
        base: Option<Name>,
        index: Option<(Name, i64)>,
        segment: Option<Segment>,
    ) -> Result<Address> {
        let invalid = || disp.at.error("invalid base, index or scale");
        let mut mem = Mem { segment, ..Mem::absolute(0) };
        let mut width = None;
        match base {
            None => {}
            Some(Name::Ip { bytes }) => (mem.base, width) = (Base::Rip, Some(bytes)),
            Some(Name::Register(Register { class: RegClass::Gpr, bytes: bytes @ (4 | 8), number })) => {
                (mem.base, width) = (Base::Reg(number), Some(bytes));
            }
            Some(_) => return Err(invalid()),
        }
        let mut index_bytes = 0;
        if let Some((name, scale)) = index {
            let (Name::Register(index), 1 | 2 | 4 | 8) = (name, scale) else { return Err(invalid()) };
            match (index.class, index.bytes) {
                (RegClass::Vector, bytes) => index_bytes = bytes,
                (RegClass::Gpr, bytes @ (4 | 8)) if width.is_none_or(|width| width == bytes) => {
                    width = Some(bytes)
                }
                _ => return Err(invalid()),
            }
            mem = mem.with_index(index.number, scale as u8);
        }
        let is_bare = mem == Mem::absolute(0);
        Ok(Address { mem, disp, bytes: None, index_bytes, is_32_bit: width == Some(4), is_bare })
    }
}

/// Takes `fs:` or the like.
fn segment_override(cursor: &mut Cursor) -> Option<Segment> {
    let mut ahead = *cursor;
    let Name::Register(Register { class: RegClass::Segment, number, .. }) = register(&mut ahead)? else {
        return None;
    };
    ahead.eat(":").then(|| {
        *cursor = ahead;
        Segment::ALL[usize::from(number)]
    })
}

/// Whether a parenthesis comes next that holds an address's registers, not an expression.
pub(super) fn starts_att_registers(mut cursor: Cursor) -> bool {
    cursor.eat("(") && matches!(cursor.peek(), Some(b'%' | b','))
}

fn att_register(cursor: &mut Cursor) -> Result<Option<Name>> {
    let named = cursor.peek() == Some(b'%');
    named.then(|| register(cursor).ok_or_else(|| cursor.expected("a register"))).transpose()
}

fn pointer_size(word: &str) -> Option<u16> {
    Some(match word {
        "byte" => 1,
        "word" => 2,
        "dword" => 4,
        "qword" => 8,
        "tbyte" | "xword" => 10,
        "xmmword" | "oword" => 16,
        "ymmword" => 32,
        "zmmword" => 64,
        _ => return None,
    })
}

/// Replaces the registers in an Intel address by zeros and returns them, each with its scale if one is written.
fn extract_registers(expr: &mut Expr) -> Option<Vec<(Name, Option<i64>)>> {
    let mut registers: Vec<(Name, Option<i64>)> = Vec::new();
    // For each pending value: its number if it is one, and where its registers start.
    let mut stack: Vec<(Option<i64>, usize)> = Vec::new();
    for step in &mut expr.steps {
        let first = registers.len();
        let value = match *step {
            Step::Number(number) => (Some(number), first),
            Step::Symbol(..) => (None, first),
            Step::Register(name) if first < 2 => {
                registers.push((name, None));
                *step = Step::Number(0);
                (None, first)
            }
            Step::Register(_) => return None,
            Step::Binary(operator) => {
                let ((right, middle), (left, start)) = (stack.pop()?, stack.pop()?);
                match operator {
                    Binary::Add => {}
                    Binary::Subtract if middle == first => {}
                    Binary::Multiply => {
                        for (_, scale) in &mut registers[start..] {
                            *scale = Some(scale.unwrap_or(1).checked_mul(left.or(right)?)?);
                        }
                    }
                    _ if start == first => {}
                    _ => return None,
                }
                (left.zip(right).and_then(|(left, right)| operator.apply(left, right)), start)
            }
        };
        stack.push(value);
    }
    Some(registers)
}

fn intel_address(mut disp: Expr, segment: Option<Segment>) -> Result<Address> {
    let at = disp.at;
    let invalid = || at.error("an address is at most base + index * scale + displacement");
    let must_be_base = |name| match name {
        Name::Register(register) => (register.class, register.number) == (RegClass::Gpr, reg::RSP),
        Name::Ip { .. } => true,
    };
    let is_vector = |name| matches!(name, Name::Register(Register { class: RegClass::Vector, .. }));
    let (base, index) = match *extract_registers(&mut disp).ok_or_else(invalid)? {
        [] => (None, None),
        [(base, None)] if !is_vector(base) => (Some(base), None),
        [(index, scale)] => (None, Some((index, scale))),
        [(index, scale), (base, None)] if scale.is_some() || is_vector(index) || must_be_base(base) => {
            (Some(base), Some((index, scale)))
        }
        [(base, None | Some(1)), index] => (Some(base), Some(index)),
        _ => return Err(invalid()),
    };
    Address::new(disp, base, index.map(|(name, scale)| (name, scale.unwrap_or(1))), segment)
}

fn lone_register(name: Name, at: Location) -> Result<Argument> {
    match name {
        Name::Register(register) => Ok(Argument::Register(register)),
        Name::Ip { .. } => Err(at.error("the instruction pointer can only be the base of an address")),
    }
}

impl Assembler {
    /// Reads all operands and returns them destination first.
    pub(super) fn arguments(&mut self, cursor: &mut Cursor) -> Result<(Vec<Argument>, Additions)> {
        let (mut arguments, mut additions) = (Vec::new(), Additions::default());
        cursor.list(|cursor| {
            let (at, is_alone) = (cursor.at(), cursor.peek() == Some(b'{'));
            if !is_alone {
                arguments.push(match self.syntax {
                    Syntax::Att => self.att_argument(cursor)?,
                    Syntax::Intel => self.intel_argument(cursor, &mut additions)?,
                });
            }
            let masks = additions.take(cursor)?;
            let is_destination =
                if self.syntax == Syntax::Att { cursor.is_empty() } else { arguments.len() == 1 };
            if masks && (is_alone || !is_destination) {
                return Err(at.error("only the destination takes a mask"));
            }
            Ok(())
        })?;
        if self.syntax == Syntax::Att {
            arguments.reverse();
        }
        Ok((arguments, additions))
    }

    fn att_argument(&mut self, cursor: &mut Cursor) -> Result<Argument> {
        if cursor.eat("$") {
            return self.expr(cursor).map(Argument::Immediate);
        }
        let indirect = cursor.eat("*");
        let at = cursor.at();
        let segment = if cursor.peek() == Some(b'%') { segment_override(cursor) } else { None };
        if segment.is_none()
            && let Some(name) = att_register(cursor)?
        {
            return lone_register(name, at);
        }
        let has_disp = !starts_att_registers(*cursor);
        let disp = if has_disp { self.expr(cursor)? } else { Expr::number(0, at) };
        let (mut base, mut index) = (None, None);
        if cursor.eat("(") {
            base = att_register(cursor)?;
            if cursor.eat(",") {
                let name = att_register(cursor)?.ok_or_else(|| cursor.expected("an index register"))?;
                let scaled = cursor.eat(",") && cursor.peek() != Some(b')');
                index = Some((name, if scaled { self.constant(cursor)? } else { 1 }));
            }
            cursor.expect(")")?;
        }
        if let (
            Some(Name::Register(Register { class: RegClass::Gpr, bytes: 2, number: reg::RDX })),
            None,
            false,
        ) = (base, index, has_disp)
        {
            // A port may be written `(%dx)`.
            return Ok(general(reg::RDX, 2));
        }
        let address = Address::new(disp, base, index, segment)?;
        Ok(Argument::Memory(Address { is_bare: address.is_bare && !indirect, ..address }))
    }

    fn intel_argument(&mut self, cursor: &mut Cursor, additions: &mut Additions) -> Result<Argument> {
        let at = cursor.at();
        if cursor.eat_word("offset") {
            if cursor.eat_word("flat") {
                cursor.expect(":")?;
            }
            return Parser::new(self, cursor, true).parse().map(Argument::Immediate);
        }
        cursor.eat_word("short");
        let mut segment = segment_override(cursor);
        let mut ahead = *cursor;
        let size = ahead.keyword(pointer_size);
        let broadcasts = size.is_some() && additions.embedded == Embedded::None && ahead.eat_word("bcst");
        let bytes = size.filter(|_| broadcasts || ahead.eat_word("ptr"));
        if broadcasts {
            additions.embedded = Embedded::Broadcast;
        }
        if bytes.is_some() {
            *cursor = ahead;
        }
        segment = segment.or_else(|| segment_override(cursor));
        let mut ahead = *cursor;
        let inner_segment =
            if ahead.eat("[") && segment.is_none() { segment_override(&mut ahead) } else { None };
        if inner_segment.is_some() {
            (*cursor, segment) = (ahead, inner_segment);
        }
        let mut parser = Parser::new(self, cursor, true);
        let expr = parser.parse()?;
        let explicit = parser.saw_brackets || segment.is_some() || bytes.is_some();
        if inner_segment.is_some() {
            cursor.expect("]")?;
        }
        if !explicit {
            if let [Step::Register(name)] = *expr.steps {
                return lone_register(name, at);
            }
            // A symbol alone is memory or a branch target; a number or a distance is an immediate.
            if !self.evaluate(&expr).is_ok_and(|value| value.plus.is_some() && value.minus.is_none()) {
                return Ok(Argument::Immediate(expr));
            }
        }
        Ok(Argument::Memory(Address { bytes, is_bare: !explicit, ..intel_address(expr, segment)? }))
    }
}
