//! Masked loads, stores and gathers, and stores of one lane.

use quillon_ir::{Intrinsic, Type};
use quillon_selectiondag::{Dag, Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Form, Opcode};

use super::Vectors;
use super::build::{by_precision, by_width};
use super::masks::masked_move;
use crate::Subtarget;
use crate::lower::{Masking, Row};

impl Subtarget {
    /// The row of AVX-512 for a masked access.
    pub(super) fn masked_row(&self, intrinsic: Intrinsic, dag: &Dag, node: Node) -> Option<(Opcode, Form)> {
        let [first, second, third] = dag.args(node).map(|operand| dag.type_of(operand));
        let (address, data) = if dag.ty(node) == Type::VOID { (second, first) } else { (first, third) };
        let opcode = match intrinsic {
            Intrinsic::MaskedLoad => masked_move(data),
            Intrinsic::MaskedStore => by_width(
                data,
                [
                    Opcode::VMOVDQU8_STORE,
                    Opcode::VMOVDQU16_STORE,
                    Opcode::VMOVDQU32_STORE,
                    Opcode::MOVDQU_STORE,
                ],
            ),
            Intrinsic::MaskedExpandLoad => {
                by_width(data, [Opcode::VPEXPANDB, Opcode::VPEXPANDW, Opcode::VPEXPANDD, Opcode::VPEXPANDQ])
            }
            Intrinsic::MaskedCompressStore => by_width(
                data,
                [Opcode::VPCOMPRESSB, Opcode::VPCOMPRESSW, Opcode::VPCOMPRESSD, Opcode::VPCOMPRESSQ],
            ),
            _ if data.scalar_bits() < 32 || address.scalar() != Type::I64 => return None,
            Intrinsic::MaskedGather => by_precision(data, Opcode::VPGATHERQD_K, Opcode::VPGATHERQQ_K),
            _ => by_precision(data, Opcode::VPSCATTERQD, Opcode::VPSCATTERQQ),
        };
        let form = Form::evex(address.bits().max(data.bits()) / 8);
        self.available(opcode, form)
            .filter(|_| self.has_masks(data) || address.is_vector())
            .map(|_| (opcode, form))
    }
}

impl Vectors<'_, '_> {
    pub(super) fn masked_read(&mut self, intrinsic: Intrinsic, node: Node) -> Value {
        let (ty, [address, mask, others]) = (self.dag.ty(node), self.defined_args(node));
        if let Some(row) = self.subtarget.masked_row(intrinsic, self.dag, node) {
            let (bits, load) = (self.mask_bits(mask), Row { has_effect: true, ..Row::new(row, 0, ty) });
            return match intrinsic {
                Intrinsic::MaskedGather => self.scattered(row, ty, [others, address, bits]),
                _ if self.is_all_zeros(others) => self.masked(load, Masking::Zero, ty, &[address, bits]),
                _ => self.masked(load, Masking::Keep, ty, &[others, address, bits]),
            };
        }
        let top_bits = self.top_bits_of(mask);
        if intrinsic == Intrinsic::MaskedGather {
            let row = self
                .sized(by_precision(ty, Opcode::VPGATHERQD, Opcode::VPGATHERQQ), self.dag.type_of(address));
            return self.scattered(row, ty, [others, address, top_bits]);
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

    pub(super) fn masked_write(&mut self, intrinsic: Intrinsic, node: Node) {
        let [value, address, mask] = self.defined_args(node);
        let ty = self.dag.type_of(value);
        if let Some(row) = self.subtarget.masked_row(intrinsic, self.dag, node) {
            let bits = self.mask_bits(mask);
            if intrinsic == Intrinsic::MaskedScatter {
                self.scattered(row, Type::VOID, [value, address, bits]);
            } else {
                self.masked(Row::new(row, 0, Type::VOID), Masking::Keep, Type::VOID, &[address, value, bits]);
            }
        } else {
            let row = self.sized(by_precision(ty, Opcode::VMASKMOVPS_STORE, Opcode::VMASKMOVPD_STORE), ty);
            self.row_in(row, Type::VOID, &[address, self.top_bits_of(mask), value], 0);
        }
        self.dag.erase(node);
    }

    fn scattered(&mut self, row: (Opcode, Form), ty: Type, [data, addresses, mask]: [Value; 3]) -> Value {
        let masking = if row.1.is_evex() { Masking::Keep } else { Masking::None };
        let row = Row { masking, ..Row::new(row, 1, ty) };
        self.dag.node(row.into(), ty, &[data, self.dag.zero(Type::I64), addresses, mask])
    }
}
