//! The `.cfi_*` directives, which are handed to the caller as they are.

use super::cursor::Cursor;
use super::operand::{Name, register};
use super::{Assembler, Result, SymbolId};
use crate::RegClass;

/// A call-frame directive. Registers have DWARF's numbers; offsets are in bytes, as written.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Cfi {
    /// `.cfi_startproc`.
    StartProc {
        /// Whether the usual initial rules are left out.
        simple: bool,
    },
    /// `.cfi_endproc`.
    EndProc,
    /// `.cfi_def_cfa register, offset`.
    DefCfa(u16, i64),
    /// `.cfi_def_cfa_register register`.
    DefCfaRegister(u16),
    /// `.cfi_def_cfa_offset offset`.
    DefCfaOffset(i64),
    /// `.cfi_adjust_cfa_offset change`.
    AdjustCfaOffset(i64),
    /// `.cfi_offset register, offset`: saved at that offset from the frame address.
    Offset(u16, i64),
    /// `.cfi_rel_offset register, offset`: saved at that offset from the frame address's register.
    RelOffset(u16, i64),
    /// `.cfi_val_offset register, offset`.
    ValOffset(u16, i64),
    /// `.cfi_register saved, holder`.
    Register(u16, u16),
    /// `.cfi_restore register`.
    Restore(u16),
    /// `.cfi_undefined register`.
    Undefined(u16),
    /// `.cfi_same_value register`.
    SameValue(u16),
    /// `.cfi_return_column register`.
    ReturnColumn(u16),
    /// `.cfi_remember_state`.
    RememberState,
    /// `.cfi_restore_state`.
    RestoreState,
    /// `.cfi_signal_frame`.
    SignalFrame,
    /// `.cfi_escape bytes`.
    Escape(Vec<u8>),
    /// `.cfi_personality encoding, symbol`; encoding 255 has no symbol.
    Personality(u8, Option<SymbolId>),
    /// `.cfi_lsda encoding, symbol`; encoding 255 has no symbol.
    Lsda(u8, Option<SymbolId>),
}

impl Assembler {
    /// Runs `directive` if it is a call-frame directive.
    pub(super) fn cfi_directive(&mut self, directive: &str, cursor: &mut Cursor) -> Option<Result> {
        let position = self.sections.position();
        Some(
            self.cfi(directive, cursor)
                .transpose()?
                .map(|cfi| self.sections.current().cfi.push((position, cfi))),
        )
    }

    fn cfi(&mut self, directive: &str, cursor: &mut Cursor) -> Result<Option<Cfi>> {
        let cfi = match directive.strip_prefix(".cfi_").unwrap_or("") {
            "startproc" => Cfi::StartProc { simple: cursor.eat_word("simple") },
            "endproc" => Cfi::EndProc,
            "def_cfa" => Cfi::DefCfa(self.first_register(cursor)?, self.constant(cursor)?),
            "def_cfa_register" => Cfi::DefCfaRegister(self.dwarf_register(cursor)?),
            "def_cfa_offset" => Cfi::DefCfaOffset(self.constant(cursor)?),
            "adjust_cfa_offset" => Cfi::AdjustCfaOffset(self.constant(cursor)?),
            "offset" => Cfi::Offset(self.first_register(cursor)?, self.constant(cursor)?),
            "rel_offset" => Cfi::RelOffset(self.first_register(cursor)?, self.constant(cursor)?),
            "val_offset" => Cfi::ValOffset(self.first_register(cursor)?, self.constant(cursor)?),
            "register" => Cfi::Register(self.first_register(cursor)?, self.dwarf_register(cursor)?),
            "restore" => Cfi::Restore(self.dwarf_register(cursor)?),
            "undefined" => Cfi::Undefined(self.dwarf_register(cursor)?),
            "same_value" => Cfi::SameValue(self.dwarf_register(cursor)?),
            "return_column" => Cfi::ReturnColumn(self.dwarf_register(cursor)?),
            "remember_state" => Cfi::RememberState,
            "restore_state" => Cfi::RestoreState,
            "signal_frame" => Cfi::SignalFrame,
            "personality" => Cfi::Personality(self.constant(cursor)? as u8, self.optional_symbol(cursor)?),
            "lsda" => Cfi::Lsda(self.constant(cursor)? as u8, self.optional_symbol(cursor)?),
            "escape" => {
                let mut bytes = Vec::new();
                cursor.list(|cursor| self.constant(cursor).map(|byte| bytes.push(byte as u8)))?;
                Cfi::Escape(bytes)
            }
            _ => return Ok(None),
        };
        Ok(Some(cfi))
    }

    fn optional_symbol(&mut self, cursor: &mut Cursor) -> Result<Option<SymbolId>> {
        cursor.eat(",").then(|| self.symbol(cursor)).transpose()
    }

    fn first_register(&mut self, cursor: &mut Cursor) -> Result<u16> {
        let register = self.dwarf_register(cursor)?;
        cursor.expect(",")?;
        Ok(register)
    }

    fn dwarf_register(&mut self, cursor: &mut Cursor) -> Result<u16> {
        const GENERAL: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
        let start = *cursor;
        let number = match register(cursor) {
            None => u16::try_from(self.constant(cursor)?).ok(),
            Some(Name::Ip { .. }) => Some(16),
            Some(Name::Register(register)) => match (register.class, u16::from(register.number)) {
                (RegClass::Gpr, number) => GENERAL.get(usize::from(number)).copied(),
                (RegClass::Vector, number @ 16..) => Some(51 + number),
                (RegClass::Vector, number) => Some(17 + number),
                (RegClass::X87, number) => Some(33 + number),
                (RegClass::Segment, number) => Some(50 + number),
                (RegClass::Mask, number) => Some(118 + number),
            },
        };
        number.ok_or_else(|| start.expected("a register"))
    }
}
