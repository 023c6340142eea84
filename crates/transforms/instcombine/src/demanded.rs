//! Simplifies operands of which only some bits matter, and recognises byte swaps by where bytes go.

use quillon_arith::{ApInt, KnownBits};
use quillon_ir::{BinaryOp, CastOp, Flags, Inst, Intrinsic, Op, Value};
use quillon_rules::bits::{self, low_bits};

use crate::code::Code;
use crate::combiner::Combiner;
use crate::graph::IrGraph;

const MAX_DEPTH: u32 = 4;

impl Combiner<'_> {
    fn bits(&self, value: Value) -> Option<u128> {
        self.int(value)?.to_u128()
    }

    fn width(&self, value: impl Into<Value>) -> u32 {
        self.ty(value).scalar_bits()
    }

    #[inline]
    pub(crate) fn simplify_demanded_bits(&mut self, inst: Inst) -> Option<Value> {
        let first = self.function.operand(inst, 0);
        let discards = matches!(
            self.op(inst),
            Op::Cast(CastOp::Trunc)
                | Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)
        );
        // A flag is a claim about the discarded bits.
        (discards && self.flags(inst).is_empty() && matches!(self.op(first), Op::Binary(_) | Op::Cast(_)))
            .then_some(())?;
        let (width, all) = (self.width(first), self.width(inst));
        (width <= KnownBits::MAX_WIDTH).then_some(())?;
        let demanded =
            self.demanded_of(inst, 0, low_bits(all)).filter(|&demanded| demanded != low_bits(width))?;
        self.narrow_operand(inst, 0, demanded, MAX_DEPTH).then_some(inst.into())
    }

    fn demanded_of(&mut self, inst: Inst, index: usize, demanded: u128) -> Option<u128> {
        bits::demanded_of_operand(&IrGraph(self), inst.into(), index, demanded)
    }

    /// Changes an operand, or what only it uses, in bits other than `demanded`. Returns whether it did.
    fn narrow_operand(&mut self, user: Inst, index: usize, demanded: u128, depth: u32) -> bool {
        let Some(inst) = self.function.operand(user, index).as_inst() else { return false };
        if !matches!(self.op(inst), Op::Binary(_) | Op::Cast(_)) {
            return false;
        }
        if let Some(simpler) = bits::equivalent_in_bits(&mut IrGraph(self), inst.into(), demanded) {
            self.before_changing(user);
            self.set_operand(user, index, simpler);
            return true;
        }
        if depth == 0 || !self.has_one_use(inst) {
            return false;
        }
        let changed = self.weaken(inst, demanded)
            || (0..self.function.operands(inst).len()).any(|index| {
                let demanded = self.demanded_of(inst, index, demanded);
                demanded.is_some_and(|demanded| self.narrow_operand(inst, index, demanded, depth - 1))
            });
        if changed {
            self.function.set_flags(inst, Flags::empty());
            self.queue(inst);
        }
        changed
    }

    /// Frees the debug records from an instruction, and from the sole users whose values change with it.
    fn before_changing(&mut self, inst: Inst) {
        if self.function.has_records() {
            let chain = std::iter::successors(Some(inst), |&inst| self.function.users(inst).next());
            let changing: Vec<_> =
                chain.take(MAX_DEPTH as usize).take_while(|&inst| inst != self.current).collect();
            for inst in changing.into_iter().rev() {
                quillon_editing::release_records(self.module, self.function, inst);
            }
        }
    }

    /// Makes an operation cheaper or its constant smaller, where that changes no `demanded` bit.
    fn weaken(&mut self, inst: Inst, demanded: u128) -> bool {
        if let Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) = self.op(inst) {
            // A complement stays one.
            let (all, constant) = (low_bits(self.width(inst)), self.bits(self.function.operand(inst, 1)));
            let Some(bits) = constant.filter(|&bits| bits & !demanded != 0 && bits != all) else {
                return false;
            };
            let smaller = self.constant(self.ty(inst), &ApInt::new(self.width(inst), bits & demanded));
            self.before_changing(inst);
            return self.set_operand(inst, 1, smaller).is_some();
        }
        let weaker = bits::weaker_operation(&IrGraph(self), inst.into(), demanded).and_then(|op| op.to_ir());
        let Some(weaker) = weaker else { return false };
        self.before_changing(inst);
        self.function.set_op(inst, weaker);
        true
    }

    /// An `or` of shifted and masked parts that puts the bytes of one value in reverse.
    pub(crate) fn recognise_byte_swap(&mut self, inst: Inst) -> Option<Value> {
        let ty = self.ty(inst);
        let count = matches!(ty.scalar_bits(), 16 | 32 | 64).then(|| ty.scalar_bits() as usize / 8)?;
        let may_move_bytes =
            |value| matches!(self.op(value), Op::Binary(_) | Op::Cast(_) | Op::Intrinsic(..));
        (self.op(inst) == Op::Binary(BinaryOp::Or)
            && self.operands::<2>(inst).into_iter().all(may_move_bytes))
        .then_some(())?;
        let bytes = bits::moved_bytes(&IrGraph(self), inst.into())?;
        let source =
            Some(bits::reversed_run(&bytes[..count])?.source).filter(|&source| self.ty(source) == ty)?;
        Some(self.make(Op::intrinsic(Intrinsic::Bswap), Flags::empty(), ty, &[source]))
    }
}
