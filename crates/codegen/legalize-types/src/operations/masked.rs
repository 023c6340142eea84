//! Masked loads and stores, gathers and scatters, which may not touch the lanes that are off.

use quillon_arith::ApInt;
use quillon_ir::{Align, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Memory, Node, Opcode, Position, Result, Value};

use crate::emit::bits_type;
use crate::{Rewriter, Types, Values};

/// The positions of the address, the mask, and the vector to store or to take unloaded lanes from.
fn roles(op: Intrinsic) -> [usize; 3] {
    use Intrinsic::*;
    if matches!(op, MaskedLoad | MaskedGather | MaskedExpandLoad) { [0, 1, 2] } else { [1, 2, 0] }
}

impl Rewriter<'_, '_> {
    /// Gives the target the operation on each chunk, with a mask of that chunk's shape, if it has that.
    pub(crate) fn masked_of_illegal_type(&mut self, node: Node, op: Intrinsic) -> Result<()> {
        let (Opcode::Masked(_, align), mut operands) = (self.dag.opcode(node), self.operands(node)) else {
            unreachable!("{node} is a masked access")
        };
        let [address_at, mask_at, data_at] = roles(op);
        let [address, mask, data] = roles(op).map(|at| operands[at]);
        let (ty, (chunk, count)) = (self.ty(data), self.step(self.ty(data)));
        let results = Types::from_iter((self.dag.ty(node) != Type::VOID).then_some(chunk));
        let is_contiguous = matches!(op, Intrinsic::MaskedLoad | Intrinsic::MaskedStore);
        let padded =
            Type::try_vector(Type::int(ty.scalar_bits()), count * chunk.lanes(), false).filter(|_| {
                self.is_mask(self.ty(mask)) && self.has_mask_form(ty) && (is_contiguous || ty == chunk)
            });
        (operands[mask_at], operands[data_at]) = (self.dag.poison(bits_type(chunk)), self.dag.poison(chunk));
        let Some(padded) = padded.filter(|_| self.supports(self.dag.opcode(node), &results, &operands))
        else {
            return self.masked_by_branches(node, op, align);
        };
        let mut mask = self.held_as(mask, bits_type(ty));
        if padded != bits_type(ty) {
            mask = self.dag.node(Opcode::InsertSubvector(0), padded, &[self.dag.zero(padded), mask]);
        }
        let mut loaded = Values::new();
        for index in 0..count {
            let offset = index * chunk.bits() / 8;
            operands[address_at] = self.dag.offset(address, offset.into());
            operands[data_at] = self.part(data, index);
            operands[mask_at] = match count {
                1 => mask,
                _ => {
                    self.dag.node(Opcode::ExtractSubvector(index * chunk.lanes()), bits_type(chunk), &[mask])
                }
            };
            let opcode = Opcode::Masked(op, align.at_offset(offset.into()));
            loaded.extend(self.emit(opcode, self.dag.flags(node), &results, &operands));
        }
        if loaded.is_empty() { self.replace(node, &[]) } else { self.define(node, &loaded) }
    }

    pub(super) fn masked_by_branches(&mut self, node: Node, op: Intrinsic, align: Align) -> Result<()> {
        let [mut address, mask, data] = roles(op).map(|at| self.dag.operand(node, at));
        let (ty, loads) = (self.ty(data), self.dag.ty(node) != Type::VOID);
        let (stride, memory) = (ty.scalar_bits().div_ceil(8), Memory::plain(align));
        let is_packing = matches!(op, Intrinsic::MaskedExpandLoad | Intrinsic::MaskedCompressStore);
        let mask = if self.width(mask) == 1 { mask } else { self.is_negative(mask) };
        let tests_bits =
            self.is_mask(self.ty(mask)) && mask.as_node().is_some() && ty.lanes() <= self.word.bits();
        let bits = tests_bits.then(|| self.dag.bitcast(mask, Type::int(ty.lanes())));
        let mut lanes = Values::new();
        for lane in 0..ty.lanes() {
            let is_on = match bits {
                Some(bits) => {
                    let position = if self.is_big_endian() { ty.lanes() - 1 - lane } else { lane };
                    let bit = self.and(bits, ApInt::single_bit(ty.lanes(), position));
                    self.icmp(IntPredicate::Ne, bit, 0)
                }
                None => self.dag.extract_lane(mask, lane),
            };
            let mut skipped = Values::from_iter(loads.then(|| self.dag.extract_lane(data, lane)));
            skipped.extend(is_packing.then_some(address));
            let mut merged = self.when(is_on, skipped, |this| {
                let (place, offset) = match () {
                    () if this.ty(address).is_vector() => {
                        let own = this.dag.extract_lane(address, lane);
                        ((this.resize(own, this.dag.pointer_type()), memory), 0)
                    }
                    () if is_packing => ((address, memory.at_offset(stride.into())), 0),
                    () => ((address, memory), lane * stride),
                };
                let mut results = Values::from_iter(loads.then(|| this.load_at(ty.scalar(), place, offset)));
                if !loads {
                    let value = this.dag.extract_lane(data, lane);
                    this.store_at(value, place, offset);
                }
                results.extend(is_packing.then(|| this.add(address, stride)));
                results
            });
            if is_packing {
                address = merged.pop().expect("the address is merged last");
            }
            lanes.extend(merged);
        }
        let results = Values::from_iter(loads.then(|| self.build_vector(ty, &lanes)));
        self.replace(node, &results)
    }

    /// Runs `body` only if the condition holds, and gives its values or else `skipped`.
    fn when(&mut self, condition: Value, skipped: Values, body: impl FnOnce(&mut Self) -> Values) -> Values {
        if condition.as_const().is_some() {
            return if self.dag.as_u64(condition) == Some(1) { body(self) } else { skipped };
        }
        let ((rest, resume), taken) = (self.split(), self.dag.add_block());
        self.dag.branch(condition, 0.5, (taken, &[]), (rest, &skipped));
        self.dag.set_position(Position::End(taken));
        let values = body(self);
        self.dag.jump(rest, &values);
        self.dag.set_position(Position::Before(resume));
        skipped.iter().map(|&value| self.dag.add_param(rest, self.dag.type_of(value))).collect()
    }
}
