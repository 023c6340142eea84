//! The directives that emit data or padding.

use super::cursor::Cursor;
use super::expr::{Binary, Expr, Step};
use super::layout::{GapKind, leb128};
use super::relocate::{Fixup, Use, field_bytes};
use super::section::Position;
use super::symbols::Meaning;
use super::{Assembler, Result};
use crate::{Field, pad_with_nops};

/// Fills up to this size are written at once, so that distances across them are known early.
const SMALL_FILL: u64 = 4096;
const MAX_ALIGNMENT_LOG2: i64 = 30;

impl Assembler {
    /// Runs `directive` if it is one of this file's.
    pub(super) fn data_directive(&mut self, directive: &str, cursor: &mut Cursor) -> Option<Result> {
        Some(match directive {
            ".byte" => cursor.list(|cursor| self.integer(1, cursor)),
            ".short" | ".word" | ".value" | ".hword" | ".2byte" => {
                cursor.list(|cursor| self.integer(2, cursor))
            }
            ".long" | ".int" | ".4byte" => cursor.list(|cursor| self.integer(4, cursor)),
            ".quad" | ".8byte" => cursor.list(|cursor| self.integer(8, cursor)),
            ".float" | ".single" => cursor.list(|cursor| self.float(cursor, f32::to_le_bytes)),
            ".double" => cursor.list(|cursor| self.float(cursor, f64::to_le_bytes)),
            ".uleb128" | ".sleb128" => cursor.list(|cursor| self.leb128(directive == ".sleb128", cursor)),
            ".ascii" => cursor.list(|cursor| self.strings(&[], cursor)),
            ".asciz" | ".string" => cursor.list(|cursor| self.strings(&[0], cursor)),
            ".zero" | ".skip" | ".space" | ".fill" | ".nops" | ".org" => self.space(directive, cursor),
            ".p2align" | ".align" | ".balign" => self.align(directive == ".p2align", cursor),
            _ => return None,
        })
    }

    pub(super) fn count(&self, expr: &Expr) -> Result<u64> {
        u64::try_from(self.number(expr)?).map_err(|_| expr.at.error("the size or count is negative"))
    }

    pub(super) fn constant_count(&mut self, cursor: &mut Cursor) -> Result<u64> {
        let expr = self.expr(cursor)?;
        self.count(&expr)
    }

    /// A constant after a comma, where both, or the constant alone, may be left out.
    pub(super) fn optional(&mut self, cursor: &mut Cursor) -> Result<Option<i64>> {
        let given = cursor.eat(",") && !matches!(cursor.peek(), None | Some(b','));
        given.then(|| self.constant(cursor)).transpose()
    }

    fn integer(&mut self, bytes: u8, cursor: &mut Cursor) -> Result {
        let expr = self.expr(cursor)?;
        let start = self.sections.position();
        let known = self.known(&expr);
        self.sections.bytes().extend(field_bytes(known.unwrap_or(0), bytes, Use::Exact, &expr)?);
        if known.is_none() {
            let field = Field { offset: 0, bytes };
            self.sections.current().fixups.push(Fixup { start, field, len: bytes, usage: Use::Exact, expr });
        }
        Ok(())
    }

    fn float<F: std::str::FromStr, const N: usize>(
        &mut self,
        cursor: &mut Cursor,
        bytes: fn(F) -> [u8; N],
    ) -> Result {
        let start = *cursor;
        let value = cursor.take_while(|byte| byte != b',').trim_end().parse();
        self.sections.bytes().extend(bytes(value.map_err(|_| start.expected("a floating-point number"))?));
        Ok(())
    }

    fn leb128(&mut self, signed: bool, cursor: &mut Cursor) -> Result {
        let value = self.expr(cursor)?;
        match self.known(&value) {
            Some(number) => self.sections.bytes().extend(leb128(number, signed, 0)),
            None => self.sections.add_gap(GapKind::Leb128 { value, signed }, cursor.statement_start()),
        }
        Ok(())
    }

    fn strings(&mut self, terminator: &[u8], cursor: &mut Cursor) -> Result {
        loop {
            self.sections.bytes().extend(cursor.string()?);
            if cursor.peek() != Some(b'"') {
                self.sections.bytes().extend(terminator);
                return Ok(());
            }
        }
    }

    fn space(&mut self, directive: &str, cursor: &mut Cursor) -> Result {
        let count = self.expr(cursor)?;
        let second = self.optional(cursor)?;
        let pattern = match directive {
            ".org" => return self.advance_to(count, second.unwrap_or(0) as u8),
            ".nops" => None,
            ".fill" => {
                // Only the low four bytes of the value count.
                let value = u64::from(self.optional(cursor)?.unwrap_or(0) as u32).to_le_bytes();
                let pattern = usize::try_from(second.unwrap_or(1)).ok().and_then(|size| value.get(..size));
                Some(pattern.ok_or_else(|| count.at.error("the size of a `.fill` is 0 to 8"))?.to_vec())
            }
            _ => Some(vec![second.unwrap_or(0) as u8]),
        };
        self.fill(count, pattern)
    }

    fn fill(&mut self, count: Expr, pattern: Option<Vec<u8>>) -> Result {
        let at = count.at;
        match self.known(&count).filter(|&count| count as u64 <= SMALL_FILL) {
            Some(count) => {
                let count = count as usize;
                self.spend(count * pattern.as_ref().map_or(1, Vec::len) / 8, at)?;
                match pattern {
                    Some(pattern) => self.sections.bytes().extend(pattern.repeat(count)),
                    None => pad_with_nops(self.sections.bytes(), count),
                }
            }
            None => self.sections.add_gap(GapKind::Fill { count, pattern }, at),
        }
        Ok(())
    }

    /// Pads up to `target`: a place in this section, or an offset from its start.
    pub(super) fn advance_to(&mut self, mut target: Expr, fill: u8) -> Result {
        if self.evaluate(&target)?.plus.is_none() {
            let start = Position { bytes: 0, gaps: 0, ..self.sections.position() };
            target.then(
                Binary::Add,
                Step::Symbol(self.symbols.temporary(Meaning::Label(start), target.at), None),
            );
        }
        target.then(Binary::Subtract, Step::Symbol(self.here(target.at), None));
        self.fill(target, Some(vec![fill]))
    }

    /// An alignment in bytes, written as such or as its logarithm.
    pub(super) fn alignment(&mut self, logarithm: bool, cursor: &mut Cursor) -> Result<u64> {
        let at = cursor.at();
        match self.constant(cursor)? {
            value @ 0..=MAX_ALIGNMENT_LOG2 if logarithm => Ok(1 << value),
            value @ 0.. if !logarithm && value.count_ones() <= 1 && value <= 1 << MAX_ALIGNMENT_LOG2 => {
                Ok(value.max(1) as u64)
            }
            _ => Err(at.error(format!("the alignment must be a power of two up to 2^{MAX_ALIGNMENT_LOG2}"))),
        }
    }

    fn align(&mut self, logarithm: bool, cursor: &mut Cursor) -> Result {
        let alignment = self.alignment(logarithm, cursor)?;
        let fill = self.optional(cursor)?.map(|fill| fill as u8);
        let most = self.optional(cursor)?.filter(|&most| most > 0).map_or(u64::MAX, |most| most as u64);
        let header = &mut self.sections.current().header;
        header.alignment = header.alignment.max(alignment);
        self.sections.add_gap(GapKind::Align { alignment, fill, most }, cursor.statement_start());
        Ok(())
    }
}
