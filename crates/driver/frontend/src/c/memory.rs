//! Reading and writing C objects and their fields.

use quillon_ir::{Align, BinaryOp, CastOp, Type};

use super::classes::Piece;
use super::signature::bytes_of;
use super::types::{CType, PlacedField, Shape};
use crate::{FunctionBuilder, Value};

/// How an integer of this type is widened.
pub(super) fn extension(ty: &CType) -> CastOp {
    if matches!(ty.0, Shape::Int { is_signed: true, .. }) { CastOp::SExt } else { CastOp::ZExt }
}

fn int_of_bytes(bytes: u64) -> Type {
    Type::int(bytes as u32 * 8)
}

/// C objects. No address needs to be aligned.
impl FunctionBuilder<'_> {
    /// A [stack slot](FunctionBuilder::stack_slot) for a C object.
    #[track_caller]
    pub fn c_slot(&mut self, ty: &CType) -> Value {
        self.aligned_stack_slot(bytes_of(self.cx(), ty), ty.align())
    }

    /// The value of the C object at an address: for an aggregate, that address.
    #[track_caller]
    pub fn load_c(&mut self, ty: &CType, address: Value) -> Value {
        match ty.0 {
            Shape::Int { bits, .. } => {
                let stored = self.load_aligned(int_of_bytes(ty.size()), address, Align::ONE);
                self.resize(CastOp::ZExt, stored, Type::int(bits))
            }
            Shape::Plain(value) => self.load_aligned(value, address, Align::ONE),
            Shape::Aggregate(_) => address,
        }
    }

    /// Assigns to the C object at an address.
    #[track_caller]
    pub fn store_c(&mut self, ty: &CType, value: Value, address: Value) {
        self.expect_c("store", format_args!("the value"), ty, value);
        match ty.0 {
            Shape::Int { .. } => {
                let stored = self.resize(extension(ty), value, int_of_bytes(ty.size()));
                self.store_aligned(stored, address, Align::ONE);
            }
            Shape::Plain(_) => self.store_aligned(value, address, Align::ONE),
            Shape::Aggregate(_) => self.copy(address, value, self.size(ty.size())),
        }
    }

    /// The address of a field of the record at `base`.
    #[track_caller]
    pub fn c_field(&mut self, record: &CType, base: Value, index: usize) -> Value {
        match self.locate("c_field", record, base, index) {
            Some((PlacedField { bits: None, .. }, address)) => address,
            _ => self.refuse("c_field", format_args!("field {index} is a bit-field, which has no address")),
        }
    }

    /// The value of a field, or a bit-field, of the record at `base`.
    #[track_caller]
    pub fn load_field(&mut self, record: &CType, base: Value, index: usize) -> Value {
        let Some((field, address)) = self.locate("load_field", record, base, index) else { return base };
        let (Some(bits), Some(ty)) = (field.bits, field.ty.value_type()) else {
            return self.load_c(&field.ty, address);
        };
        let (unit, skipped) = field.storage(bits);
        let stored = self.load_aligned(unit, address, Align::ONE);
        let shifted = self.binary(BinaryOp::LShr, stored, self.int(unit, skipped));
        let value = self.resize(CastOp::ZExt, shifted, Type::int(bits));
        self.resize(extension(&field.ty), value, ty)
    }

    /// Assigns to a field, or a bit-field, of the record at `base`.
    #[track_caller]
    pub fn store_field(&mut self, record: &CType, base: Value, index: usize, value: Value) {
        let Some((field, address)) = self.locate("store_field", record, base, index) else { return };
        let Some(bits) = field.bits else { return self.store_c(&field.ty, value, address) };
        self.expect_c("store_field", format_args!("the value"), &field.ty, value);
        let (unit, skipped) = field.storage(bits);
        let [value, mask] = [value, self.int(Type::int(bits), -1)].map(|value| {
            let narrow = self.resize(CastOp::ZExt, value, Type::int(bits));
            let wide = self.resize(CastOp::ZExt, narrow, unit);
            self.binary(BinaryOp::Shl, wide, self.int(unit, skipped))
        });
        let (old, others) = (self.load_aligned(unit, address, Align::ONE), self.not(mask));
        let kept = self.binary(BinaryOp::And, old, others);
        let new = self.binary(BinaryOp::Or, kept, value);
        self.store_aligned(new, address, Align::ONE);
    }

    #[track_caller]
    fn locate<'t>(
        &mut self,
        operation: &str,
        record: &'t CType,
        base: Value,
        index: usize,
    ) -> Option<(&'t PlacedField, Value)> {
        let field = record.field(index).filter(|field| field.bits != Some(0));
        if field.is_none() {
            self.fail(operation, format_args!("the type has no field {index} that holds a value"));
        }
        Some((field?, self.past(base, field?.bit_offset / 8)))
    }

    #[track_caller]
    pub(super) fn expect_c(&self, operation: &str, role: std::fmt::Arguments<'_>, ty: &CType, value: Value) {
        let found = self.type_of(value);
        match ty.value_type() {
            Some(expected) if found != expected => {
                self.fail(operation, format_args!("{role} must be {expected:?}, not {found:?}"));
            }
            None if found != Type::PTR => {
                self.fail(
                    operation,
                    format_args!("{role} must be the address of an aggregate, not {found:?}"),
                );
            }
            _ => {}
        }
    }

    pub(super) fn size(&self, bytes: u64) -> Value {
        self.int(Type::I64, bytes as i64)
    }

    #[track_caller]
    pub(super) fn past(&mut self, base: Value, bytes: u64) -> Value {
        if bytes == 0 { base } else { self.offset(base, self.size(bytes)) }
    }

    /// Reads no byte past the data, which may end the object.
    #[track_caller]
    pub(super) fn load_piece(&mut self, piece: Piece, object: Value) -> Value {
        let address = self.past(object, piece.offset);
        if u64::from(piece.ty.bits()) == piece.bytes * 8 {
            return self.load_aligned(piece.ty, address, Align::ONE);
        }
        let data = self.load_aligned(int_of_bytes(piece.bytes), address, Align::ONE);
        let wide = self.cast(CastOp::ZExt, data, Type::int(piece.ty.bits()));
        if piece.ty.is_int() { wide } else { self.cast(CastOp::Bitcast, wide, piece.ty) }
    }

    #[track_caller]
    pub(super) fn store_piece(&mut self, piece: Piece, mut value: Value, object: Value) {
        if u64::from(piece.ty.bits()) != piece.bytes * 8 {
            if !piece.ty.is_int() {
                value = self.cast(CastOp::Bitcast, value, Type::int(piece.ty.bits()));
            }
            value = self.cast(CastOp::Trunc, value, int_of_bytes(piece.bytes));
        }
        let address = self.past(object, piece.offset);
        self.store_aligned(value, address, Align::ONE);
    }
}

impl PlacedField {
    /// The integer that covers the bytes of a bit-field, and how many of its bits come before.
    fn storage(&self, bits: u32) -> (Type, i64) {
        let skipped = self.bit_offset % 8;
        (int_of_bytes((skipped + u64::from(bits)).div_ceil(8)), skipped as i64)
    }
}
