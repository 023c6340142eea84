//! Fields whose value is not known when they are read: each is filled in or becomes a relocation.

use super::expr::{Expr, Value};
use super::section::Position;
use super::{Assembler, Relocation, RelocationKind, Result, Section};
use crate::{Encoded, Field, Imm, ImmKind};

/// What follows `@` after a symbol.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Modifier {
    Plt,
    Got,
    GotOff,
    GotPcRel,
    GotTpOff,
    TpOff,
    DtpOff,
    TlsGd,
    TlsLd,
    Size,
}

impl Modifier {
    pub(super) fn from_name(name: &str) -> Option<Modifier> {
        Some(match name {
            "plt" => Modifier::Plt,
            "got" => Modifier::Got,
            "gotoff" => Modifier::GotOff,
            "gotpcrel" => Modifier::GotPcRel,
            "gottpoff" => Modifier::GotTpOff,
            "tpoff" => Modifier::TpOff,
            "dtpoff" => Modifier::DtpOff,
            "tlsgd" => Modifier::TlsGd,
            "tlsld" => Modifier::TlsLd,
            "size" => Modifier::Size,
            _ => return None,
        })
    }
}

/// How the processor uses a field.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Exact,
    SignExtended,
    Branch,
    /// A displacement from `rip`, with the relocation that `@GOTPCREL` gets in this instruction.
    RipRelative(RelocationKind),
}

pub(super) struct Fixup {
    /// Where the instruction or datum starts.
    pub start: Position,
    pub field: Field,
    /// The length of the instruction or datum.
    pub len: u8,
    pub usage: Use,
    pub expr: Expr,
}

impl Fixup {
    pub(super) fn in_instruction(
        start: Position,
        encoded: Encoded,
        field: Field,
        usage: Use,
        expr: Expr,
    ) -> Fixup {
        Fixup { start, field, len: encoded.len, usage, expr }
    }
}

impl RelocationKind {
    pub(super) fn is_thread_local(self) -> bool {
        use RelocationKind::*;
        matches!(self, DtpOff32 | DtpOff64 | TpOff32 | TpOff64 | GotTpOff | TlsGd | TlsLd)
    }

    fn choose(modifier: Option<Modifier>, relative: bool, bytes: u8, usage: Use) -> Option<RelocationKind> {
        use RelocationKind::*;
        Some(match (modifier, relative, bytes) {
            (None, false, 1) => Absolute8,
            (None, false, 2) => Absolute16,
            (None, false, 4) if usage == Use::SignExtended => Absolute32Signed,
            (None, false, 4) => Absolute32,
            (None, false, 8) => Absolute64,
            (None, true, 1) => Pc8,
            (None, true, 2) => Pc16,
            (None, true, 4) if usage != Use::Branch => Pc32,
            (None, true, 8) => Pc64,
            (None | Some(Modifier::Plt), _, 4) => Plt32,
            (Some(Modifier::GotPcRel), _, 4) => GotPcRel,
            (Some(Modifier::GotTpOff), true, 4) => GotTpOff,
            (Some(Modifier::TlsGd), true, 4) => TlsGd,
            (Some(Modifier::TlsLd), true, 4) => TlsLd,
            (Some(Modifier::Got), false, 4) => Got32,
            (Some(Modifier::Got), false, 8) => Got64,
            (Some(Modifier::GotOff), false, 8) => GotOff64,
            (Some(Modifier::TpOff), false, 4) => TpOff32,
            (Some(Modifier::TpOff), false, 8) => TpOff64,
            (Some(Modifier::DtpOff), false, 4) => DtpOff32,
            (Some(Modifier::DtpOff), false, 8) => DtpOff64,
            (Some(Modifier::Size), false, 4) => Size32,
            (Some(Modifier::Size), false, 8) => Size64,
            _ => return None,
        })
    }
}

/// The little-endian bytes of `value` in a field of that width.
pub(super) fn field_bytes(
    value: i64,
    bytes: u8,
    usage: Use,
    expr: &Expr,
) -> Result<impl Iterator<Item = u8> + use<>> {
    let kind = if usage == Use::Exact { ImmKind::Exact } else { ImmKind::SignExtended };
    if !(Imm { kind, bytes }).fits(value) {
        return Err(expr.at.error(format!("{value} does not fit in {} bits", 8 * bytes)));
    }
    Ok(value.to_le_bytes().into_iter().take(bytes.into()))
}

impl Assembler {
    /// How far `value` lies after `from`, if it is a place in the same section that no linker will move.
    pub(super) fn local_distance(&self, value: Value, from: Position) -> Option<i64> {
        let (symbol, None | Some(Modifier::Plt)) = value.plus? else { return None };
        let named = value.alias.map_or(symbol, |(alias, _)| alias);
        let distance = self.sections.distance(from, self.symbols.position(symbol)?)?;
        (value.minus.is_none() && self.symbols.is_local(named)).then(|| distance.wrapping_add(value.constant))
    }

    pub(super) fn apply(&self, fixup: &Fixup, section: &mut Section) -> Result {
        let value = self.evaluate(&fixup.expr)?;
        let offset = self.sections.offset(fixup.start) + u64::from(fixup.field.offset);
        let from_end = || Some(self.local_distance(value, fixup.start)?.wrapping_sub(fixup.len.into()));
        let known = match fixup.usage {
            Use::Branch => from_end(),
            Use::RipRelative(_) => value.as_number().or_else(from_end),
            Use::Exact | Use::SignExtended => value.as_number(),
        };
        match known {
            Some(number) => {
                let bytes = field_bytes(number, fixup.field.bytes, fixup.usage, &fixup.expr)?;
                section.bytes[offset as usize..].iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
            }
            None => section.relocations.push(self.relocation(fixup, value, offset)?),
        }
        Ok(())
    }

    fn relocation(&self, fixup: &Fixup, value: Value, offset: u64) -> Result<Relocation> {
        let unfit = || fixup.expr.at.error("no relocation can express this value here");
        let (target, modifier) = value.plus.ok_or_else(unfit)?;
        let (symbol, included) = value.alias.unwrap_or((target, 0));
        let constant = value.constant.wrapping_sub(included);
        let from_end = matches!(fixup.usage, Use::Branch | Use::RipRelative(_));
        // How far the field lies after the place that the value is measured from.
        let origin = match value.minus {
            None if from_end => Some(-i64::from(fixup.len)),
            None => None,
            Some(minus) => {
                let from = self.symbols.position(minus).filter(|_| !from_end);
                Some(from.and_then(|from| self.sections.distance(from, fixup.start)).ok_or_else(unfit)?)
            }
        };
        let addend = constant.wrapping_add(origin.map_or(0, |start| start + i64::from(fixup.field.offset)));
        let kind = RelocationKind::choose(modifier, origin.is_some(), fixup.field.bytes, fixup.usage);
        let is_table = self.symbols[symbol].symbol.name == "_GLOBAL_OFFSET_TABLE_";
        let kind = match (kind.ok_or_else(unfit)?, fixup.usage) {
            (RelocationKind::GotPcRel, Use::RipRelative(relaxable)) if constant == 0 => relaxable,
            (RelocationKind::Pc32, _) if is_table => RelocationKind::GotPc32,
            (RelocationKind::Pc64, _) if is_table => RelocationKind::GotPc64,
            _ if is_table => return Err(unfit()),
            (kind, _) => kind,
        };
        Ok(Relocation { offset, kind, symbol, addend })
    }
}
