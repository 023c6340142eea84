//! Masked loads, stores and gathers, and stores of one lane.

use quillon_ir::{Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::Opcode;

use super::Vectors;
use super::build::by_precision;
use crate::lower::row_node;

impl Vectors<'_, '_> {
    pub(super) fn masked_read(&mut self, intrinsic: Intrinsic, node: Node) -> Value {
        let (ty, [address, mask, others]) = (self.dag.ty(node), self.defined_args(node));
        let top_bits = self.top_bits_of(mask);
        if intrinsic == Intrinsic::MaskedGather {
            let row = (
                by_precision(ty, Opcode::VPGATHERQD, Opcode::VPGATHERQQ),
                self.form(self.dag.type_of(address)),
            );
            return row_node(self.dag, row, 1, ty, &[others, self.dag.zero(Type::I64), address, top_bits]);
        }
        let row = by_precision(ty, Opcode::VMASKMOVPS_LOAD, Opcode::VMASKMOVPD_LOAD);
        let loaded = self.row(row, ty, &[top_bits, address]);
        if self.is_all_zeros(others) { loaded } else { self.choose(ty, mask, loaded, others) }
    }

    /// Makes the store of a first lane that is an integer go straight from the vector register.
    #[inline]
    pub(super) fn store_from_vector(&mut self, store: Node) {
        let value = self.dag.operand(store, 0);
        if let Some([vector, index]) = self.operands_if(value, DagOp::ExtractElement)
            && let ty @ (Type::I32 | Type::I64) = self.dag.type_of(value)
            && self.dag.is_zero(index)
            && self.has_one_use(value)
            && matches!(self.dag.opcode(store), DagOp::Store(memory) if memory.access.is_plain())
            && self.trace_lane(vector, 0).is_err()
        {
            self.dag.position_before(store);
            let floats = self.as_type(
                vector,
                self.dag.type_of(vector).with_scalar(by_precision(ty, Type::F32, Type::F64)),
            );
            let float = self.dag.extract_lane(floats, 0);
            self.dag.set_operand(store, 0, float);
        }
    }

    pub(super) fn masked_store(&mut self, node: Node) {
        let [value, address, mask] = self.defined_args(node);
        let ty = self.dag.type_of(value);
        let row = (by_precision(ty, Opcode::VMASKMOVPS_STORE, Opcode::VMASKMOVPD_STORE), self.form(ty));
        self.row_in(row, Type::VOID, &[address, self.top_bits_of(mask), value], 0);
        self.dag.erase(node);
    }
}
