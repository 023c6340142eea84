//! Masked loads, stores and gathers.

use quillon_ir::{Intrinsic, Type};
use quillon_selectiondag::{Node, Value};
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

    pub(super) fn masked_store(&mut self, node: Node) {
        let [value, address, mask] = self.defined_args(node);
        let ty = self.dag.type_of(value);
        let row = (by_precision(ty, Opcode::VMASKMOVPS_STORE, Opcode::VMASKMOVPD_STORE), self.form(ty));
        self.row_in(row, Type::VOID, &[address, self.top_bits_of(mask), value], 0);
        self.dag.erase(node);
    }
}
