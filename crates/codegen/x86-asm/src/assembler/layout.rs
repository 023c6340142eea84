//! Gives each gap its size, then produces the finished sections.
//!
//! Jumps start short and only ever grow, and LEB128 numbers never shrink, so the passes converge unless a
//! fill's size depends on itself. A chain of jumps that each push the next out of range would take a pass
//! per jump; after `PATIENT_PASSES` all remaining jumps are made near instead.

use super::expr::Expr;
use super::relocate::{Fixup, Use};
use super::section::{Draft, Position};
use super::source::Location;
use super::{Assembler, Assembly, Result, Section, SectionFlags, SectionId, SectionKind, SymbolKind};
use crate::{Cond, Inst, encode, pad_with_nops};

const PATIENT_PASSES: usize = 32;
const MAX_PASSES: usize = 48;
/// The most bytes that a text may produce, not counting sections without contents.
const MAX_OUTPUT: u64 = 1 << 28;
const MAX_SECTION: u64 = 1 << 46;

pub(super) enum GapKind {
    /// Without a `fill` byte, code is padded with no-operation instructions.
    Align {
        alignment: u64,
        fill: Option<u8>,
        most: u64,
    },
    Jump {
        cond: Option<Cond>,
        target: Expr,
    },
    /// `count` copies of the pattern, or `count` bytes of no-operation instructions.
    Fill {
        count: Expr,
        pattern: Option<Vec<u8>>,
    },
    Leb128 {
        value: Expr,
        signed: bool,
    },
}

/// Bytes whose number depends on the layout.
pub(super) struct Gap {
    pub kind: GapKind,
    pub position: Position,
    pub at: Location,
    pub size: u64,
    /// The size of this gap and all before it in the section.
    pub total: u64,
}

const SHORT_JUMP: u64 = 2;

/// The LEB128 encoding of `value`, padded to at least `at_least` bytes.
pub(super) fn leb128(value: i64, signed: bool, at_least: u64) -> Vec<u8> {
    let mut rest = if signed { i128::from(value) } else { i128::from(value as u64) };
    let mut bytes = Vec::new();
    loop {
        let complete = if signed { (-64..64).contains(&rest) } else { rest < 128 };
        let last = complete && bytes.len() as u64 + 1 >= at_least;
        bytes.push(rest as u8 & 0x7F | if last { 0 } else { 0x80 });
        if last {
            return bytes;
        }
        rest >>= 7;
    }
}

impl Draft {
    /// Sizes the alignment gaps and sums up. Returns the section's size.
    fn settle(&mut self) -> Result<u64> {
        let mut total = 0;
        for gap in &mut self.gaps {
            if let GapKind::Align { alignment, most, .. } = gap.kind {
                let padding = (gap.position.bytes as u64 + total).wrapping_neg() % alignment;
                gap.size = if padding <= most { padding } else { 0 };
            }
            total = total.saturating_add(gap.size);
            if total > MAX_SECTION {
                return Err(gap.at.error("the section is larger than 64 TiB"));
            }
            gap.total = total;
        }
        Ok(self.header.bytes.len() as u64 + total)
    }

    fn declared(&self) -> Location {
        self.declared.unwrap_or(Location::START)
    }
}

impl Assembler {
    pub(super) fn finish(mut self) -> Result<Assembly> {
        self.symbols.check_forward_labels()?;
        self.lay_out()?;
        let mut symbols = self.finished_symbols()?;
        let mut room = MAX_OUTPUT;
        let ids = (0..self.sections.drafts.len()).map(SectionId);
        let sections: Vec<_> = ids.map(|id| self.finished_section(id, &mut room)).collect::<Result<_>>()?;
        for relocation in sections.iter().flat_map(|section| &section.relocations) {
            if relocation.kind.is_thread_local() {
                symbols[relocation.symbol.0].kind = SymbolKind::Tls;
            }
        }
        Ok(Assembly { sections, symbols, versions: self.versions, prelude: self.prelude })
    }

    fn lay_out(&mut self) -> Result {
        self.sections.laid_out = true;
        for gap in self.sections.drafts.iter_mut().flat_map(|draft| &mut draft.gaps) {
            gap.size = if matches!(gap.kind, GapKind::Jump { .. }) { SHORT_JUMP } else { 0 };
        }
        let mut last_change = Location::START;
        for pass in 0..MAX_PASSES {
            for draft in &mut self.sections.drafts {
                draft.header.size = draft.settle()?;
            }
            let mut changes = Vec::new();
            for gap in self.sections.drafts.iter().flat_map(|draft| &draft.gaps) {
                let size = self.wanted_size(gap, pass < PATIENT_PASSES)?;
                if size != gap.size {
                    changes.push((gap.position, size));
                    last_change = gap.at;
                }
            }
            if changes.is_empty() {
                return Ok(());
            }
            for (position, size) in changes {
                self.sections.drafts[position.section.0].gaps[position.gaps].size = size;
            }
        }
        Err(last_change.error("the size of this statement never settles"))
    }

    fn wanted_size(&self, gap: &Gap, patient: bool) -> Result<u64> {
        Ok(match &gap.kind {
            GapKind::Jump { cond, target } if gap.size == SHORT_JUMP => {
                let distance = self.local_distance(self.evaluate(target)?, gap.position);
                let fits = |distance: i64| i8::try_from(distance.wrapping_sub(SHORT_JUMP as i64)).is_ok();
                if patient && distance.is_some_and(fits) { SHORT_JUMP } else { 5 + u64::from(cond.is_some()) }
            }
            GapKind::Align { .. } | GapKind::Jump { .. } => gap.size,
            // A count may be negative in a provisional layout; the final one is checked when it is written.
            GapKind::Fill { count, pattern } => (self.number(count)?.max(0) as u64)
                .saturating_mul(pattern.as_ref().map_or(1, |pattern| pattern.len() as u64)),
            GapKind::Leb128 { value, signed } => leb128(self.number(value)?, *signed, gap.size).len() as u64,
        })
    }

    fn finished_section(&self, id: SectionId, room: &mut u64) -> Result<Section> {
        let draft = &self.sections.drafts[id.0];
        let mut section = draft.header.clone();
        section.cfi = draft.cfi.iter().map(|(at, cfi)| (self.sections.offset(*at), cfi.clone())).collect();
        let fixed = std::mem::take(&mut section.bytes);
        if section.kind == SectionKind::NoBits {
            let zeros = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
            let blank = |gap: &Gap| match &gap.kind {
                GapKind::Align { fill, .. } => zeros(fill.as_slice()),
                GapKind::Fill { pattern, .. } => pattern.as_deref().is_some_and(zeros),
                _ => false,
            };
            if !zeros(&fixed) || !draft.fixups.is_empty() || !draft.gaps.iter().all(blank) {
                return Err(draft
                    .declared()
                    .error(format!("section `{}` can hold only zeros", section.name)));
            }
            return Ok(section);
        }
        *room = room.checked_sub(section.size).ok_or_else(|| {
            let largest = draft.gaps.iter().max_by_key(|gap| gap.size);
            largest.map_or(draft.declared(), |gap| gap.at).error("the output is larger than 256 MiB")
        })?;
        let mut copied = 0;
        for gap in &draft.gaps {
            section.bytes.extend_from_slice(&fixed[copied..gap.position.bytes]);
            copied = gap.position.bytes;
            self.write_gap(gap, &mut section)?;
        }
        section.bytes.extend_from_slice(&fixed[copied..]);
        for fixup in &draft.fixups {
            self.apply(fixup, &mut section)?;
        }
        section.relocations.sort_by_key(|relocation| relocation.offset);
        Ok(section)
    }

    fn write_gap(&self, gap: &Gap, section: &mut Section) -> Result {
        let (out, size) = (&mut section.bytes, gap.size as usize);
        match &gap.kind {
            GapKind::Align { fill: None | Some(0x90), .. }
                if section.flags.contains(SectionFlags::EXECUTE) =>
            {
                pad_with_nops(out, size);
            }
            GapKind::Align { fill, .. } => out.resize(out.len() + size, fill.unwrap_or(0)),
            GapKind::Fill { count, pattern } => match (self.count(count)?, pattern) {
                (count, Some(pattern)) => out.extend(pattern.repeat(count as usize)),
                (_, None) => pad_with_nops(out, size),
            },
            GapKind::Leb128 { value, signed } => out.extend(leb128(self.number(value)?, *signed, gap.size)),
            GapKind::Jump { cond, target } => {
                let encoded = encode(&Inst::jump(*cond, gap.size == SHORT_JUMP, 0), out);
                let fixup =
                    Fixup::in_instruction(gap.position, encoded, encoded.imm, Use::Branch, target.clone());
                self.apply(&fixup, section)?;
            }
        }
        Ok(())
    }
}
