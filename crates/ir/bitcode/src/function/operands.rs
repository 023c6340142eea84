//! The operands of instructions. Most are written as the distance back from the next value's number,
//! modulo 2^32, and are followed by their type only if they refer forwards and nothing else implies it.

use cranelift_entity::EntityRef;
use quillon_ir::{Block, ConstData, Function, Type, Value};

use super::FunctionReader;
use crate::bitstream::Fields;
use crate::error::{Result, ensure, no_such};
use crate::values::Slot;

impl FunctionReader<'_, '_> {
    #[inline(always)]
    pub(super) fn absolute(&self, distance: u64) -> usize {
        (self.values.len() as u32).wrapping_sub(distance as u32) as usize
    }

    /// An operand whose type nothing implies.
    #[inline(always)]
    pub(super) fn typed(&mut self, body: &mut Function, fields: &mut Fields) -> Result<Slot> {
        let id = self.absolute(fields.next()?);
        match self.values.find(id) {
            Some(&slot) => Ok(slot),
            None => {
                let ty = self.value_type(fields.next()?)?;
                Ok(Slot::new(self.forward(body, id, ty)?, ty))
            }
        }
    }

    /// An operand that must have the type `ty`.
    #[inline(always)]
    pub(super) fn value(&mut self, body: &mut Function, fields: &mut Fields, ty: Type) -> Result<Value> {
        self.numbered(body, self.absolute(fields.next()?), ty)
    }

    #[inline(always)]
    pub(super) fn numbered(&mut self, body: &mut Function, id: usize, ty: Type) -> Result<Value> {
        match self.values.find(id) {
            Some(slot) => ensure(slot.ty == ty, "an operand has the wrong type").map(|()| slot.value),
            None => self.forward(body, id, ty),
        }
    }

    #[cold]
    fn forward(&mut self, body: &mut Function, id: usize, ty: Type) -> Result<Value> {
        let index = id - self.values.shared.len();
        if index >= self.limit {
            return Err(no_such("value", id as u64));
        }
        if index >= self.reserved.len() {
            self.reserved.resize(index + 1, None.into());
        }
        let inst = self.reserved[index].expand().unwrap_or_else(|| {
            self.undefined += 1;
            body.reserve(ty)
        });
        self.reserved[index] = inst.into();
        ensure(body.ty(inst) == ty, "a value is used with two types").map(|()| inst.into())
    }

    /// Metadata that is passed to a call. Its number is written as though it were a value's.
    pub(super) fn metadata_operand(&mut self, distance: u64) -> Result<Value> {
        let id = self.absolute(distance) as u64;
        let node = self.metadata.loader(self.cx, self.source, &self.values)?.required(id)?;
        Ok(self.cx.constant(ConstData::Metadata(node)).into())
    }

    #[inline(always)]
    pub(super) fn block(&self, index: u64) -> Result<Block> {
        if index < self.block_count as u64 {
            Ok(Block::new(index as usize))
        } else {
            Err(no_such("block", index))
        }
    }

    #[inline(always)]
    pub(super) fn target(&self, fields: &mut Fields) -> Result<Value> {
        self.block(fields.next()?).map(Value::from)
    }

    pub(super) fn targets(&self, blocks: Fields, operands: &mut Vec<Value>) -> Result<()> {
        blocks.0.iter().try_for_each(|&index| self.block(index).map(|block| operands.push(block.into())))
    }

    /// A type that a result can have.
    #[inline(always)]
    pub(super) fn value_type(&self, id: u64) -> Result<Type> {
        let ty = self.source.ty(id)?;
        let has_values = ty.is_scalar() || ty.is_first_class() && ty != Type::LABEL && ty != Type::METADATA;
        ensure(has_values, "a value is given a type that has no values").map(|()| ty)
    }
}
