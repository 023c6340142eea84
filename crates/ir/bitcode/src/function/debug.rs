//! Source locations and debug records.
//!
//! A location follows the instruction that it is for, and so does a debug record, though that stands
//! before it. Records may name values that come later, so they are made once the whole body is read.

use quillon_ir::upgrade::DebugIntrinsic;
use quillon_ir::{DebugRecord, Function, Loc, Position, RecordKind};
use smallvec::{SmallVec, smallvec};

use super::FunctionReader;
use crate::bitstream::Fields;
use crate::codes::function as code;
use crate::error::{Error, Result, ensure};
use crate::metadata::bare_location;

/// A debug record, as numbers of metadata.
pub(super) struct PendingRecord {
    /// It stands before the first instruction at or after this position in [`FunctionReader::insts`].
    before: usize,
    /// The record code.
    code: u64,
    place: Place,
    /// The variable, expression and value; then an assignment's id, address expression and address.
    operands: [u64; 6],
}

#[derive(Clone, Copy)]
enum Place {
    /// The number of a `DILocation`.
    Node(u64),
    /// The location of the call that the record was written as.
    OfCall(Loc),
}

impl FunctionReader<'_, '_> {
    #[inline(never)]
    pub(super) fn debug_loc(&mut self, body: &mut Function, mut fields: Fields) -> Result<()> {
        let [line, column, scope, inlined_at] = fields.array()?;
        let mut location = bare_location(line, column, fields);
        if self.source.options.debug_info {
            let mut loader = self.metadata.loader(self.cx, self.source, &self.values)?;
            location.scope = loader.optional(scope)?.into();
            location.inlined_at = loader.optional(inlined_at)?.into();
            ensure(location.scope.is_some(), "a location has no scope")?;
        }
        self.last_loc = body.add_location(location);
        self.locate_last(body)
    }

    /// Gives the last location to the last instruction.
    #[inline]
    pub(super) fn locate_last(&mut self, body: &mut Function) -> Result<()> {
        let last = self.insts.last().ok_or_else(|| Error::malformed("a location is for no instruction"))?;
        match (last.expand(), self.debug_records.last_mut()) {
            (Some(inst), _) => body.set_loc(inst, self.last_loc),
            (None, Some(record)) => record.place = Place::OfCall(self.last_loc),
            (None, None) => {}
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn debug_record(&mut self, code: u64, mut fields: Fields) -> Result<()> {
        if !self.source.options.debug_info {
            return Ok(());
        }
        ensure(!self.insts.is_empty(), "a debug record is for no instruction")?;
        let place = Place::Node(fields.next()?);
        let count = match code {
            code::DEBUG_RECORD_LABEL => 1,
            code::DEBUG_RECORD_ASSIGN => 6,
            _ => 3,
        };
        let mut operands = [0; 6];
        operands[..count].copy_from_slice(fields.take(count as u64)?.0);
        if code == code::DEBUG_RECORD_VALUE_SIMPLE {
            operands[2] = self.absolute(operands[2]) as u64;
        }
        self.debug_records.push(PendingRecord { before: self.insts.len() - 1, code, place, operands });
        Ok(())
    }

    /// Before LLVM 19, records were calls. Such a call still counts as an instruction for attachments.
    pub(super) fn debug_intrinsic(&mut self, intrinsic: DebugIntrinsic, arguments: Fields) -> Result<()> {
        // For each argument, its position among the operands of the record.
        let (code, positions): (_, &[usize]) = match intrinsic {
            DebugIntrinsic::Value => (code::DEBUG_RECORD_VALUE, &[2, 0, 1]),
            DebugIntrinsic::Declare => (code::DEBUG_RECORD_DECLARE, &[2, 0, 1]),
            DebugIntrinsic::Assign => (code::DEBUG_RECORD_ASSIGN, &[2, 0, 1, 3, 5, 4]),
            DebugIntrinsic::Label => (code::DEBUG_RECORD_LABEL, &[0]),
        };
        ensure(arguments.0.len() == positions.len(), "a debug intrinsic has the wrong number of arguments")?;
        ensure(self.bundles.is_empty(), "a debug intrinsic has an operand bundle")?;
        if self.source.options.debug_info {
            let mut operands = [0; 6];
            for (&position, &distance) in positions.iter().zip(arguments.0) {
                operands[position] = self.absolute(distance) as u64;
            }
            let place = Place::OfCall(Loc::NONE);
            self.debug_records.push(PendingRecord { before: self.insts.len(), code, place, operands });
        }
        self.insts.push(None.into());
        Ok(())
    }

    pub(super) fn add_debug_records(&mut self, body: &mut Function) -> Result<()> {
        if self.debug_records.is_empty() {
            return Ok(());
        }
        let mut loader = self.metadata.loader(self.cx, self.source, &self.values)?;
        let mut position = 0;
        for &PendingRecord { before, code, place, operands } in &self.debug_records {
            position = position.max(before);
            position += self.insts[position..].iter().take_while(|inst| inst.is_none()).count();
            let inst = self.insts.get(position).and_then(|inst| inst.expand());
            let inst = inst.ok_or_else(|| Error::malformed("a debug record is for no instruction"))?;

            let [variable, expression, value, id, address_expression, address] = operands;
            let kind = match code {
                code::DEBUG_RECORD_DECLARE => RecordKind::Declare,
                code::DEBUG_RECORD_DECLARE_VALUE => RecordKind::DeclareValue,
                code::DEBUG_RECORD_LABEL => RecordKind::Label,
                code::DEBUG_RECORD_ASSIGN => RecordKind::Assign {
                    id: loader.required(id)?,
                    address: loader.wrapped_value(address)?,
                    address_expression: loader.required(address_expression)?,
                },
                _ => RecordKind::Value,
            };
            let (values, is_list) = match code {
                code::DEBUG_RECORD_LABEL => (SmallVec::new(), false),
                code::DEBUG_RECORD_VALUE_SIMPLE => (smallvec![self.values.get(value)?.value], false),
                _ => loader.wrapped_values(value)?,
            };
            let loc = match place {
                Place::Node(id) => body.add_location(loader.location(id)?),
                Place::OfCall(loc) => loc,
            };
            let expression = (kind != RecordKind::Label).then(|| loader.required(expression)).transpose()?;
            let record =
                DebugRecord { kind, values, is_list, variable: loader.required(variable)?, expression, loc };
            body.add_record(Position::Before(inst), record);
        }
        Ok(())
    }
}
