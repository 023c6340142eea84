//! Simplifies operands of which only some bits matter, and recognises byte swaps by where bytes go.

use quillon_arith::{ApInt, KnownBits};
use quillon_ir::{BinaryOp, CastOp, Flags, Inst, Intrinsic, Op, Value};

use crate::code::Code;
use crate::combiner::Combiner;

const MAX_DEPTH: u32 = 4;

fn low_bits(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// The bits that carries can bring into `demanded`.
fn and_below(demanded: u128) -> u128 {
    low_bits(128 - demanded.leading_zeros())
}

/// For each byte of a value, which byte of one source it is; `None` if it is zero.
type Bytes = [Option<u8>; 8];

impl Combiner<'_> {
    fn bits(&self, value: Value) -> Option<u128> {
        self.int(value)?.to_u128()
    }

    fn width(&self, value: impl Into<Value>) -> u32 {
        self.ty(value).scalar_bits()
    }

    #[inline]
    pub fn simplify_demanded_bits(&mut self, inst: Inst) -> Option<Value> {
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

    /// The bits of an operand that the `demanded` bits of the result depend on.
    fn demanded_of(&self, inst: Inst, index: usize, demanded: u128) -> Option<u128> {
        let width = self.width(self.function.operand(inst, 0));
        let all = low_bits(Some(width).filter(|&width| width <= KnownBits::MAX_WIDTH)?);
        let constant = || self.bits(self.function.operand(inst, 1)).filter(|_| index == 0);
        let amount = || constant().filter(|&amount| amount < width.into());
        let sign_if = |needed: bool| u128::from(needed) << (width - 1);
        Some(match self.op(inst) {
            Op::Cast(CastOp::Trunc | CastOp::ZExt) => demanded & all,
            Op::Cast(CastOp::SExt) => demanded & all | sign_if(demanded > all),
            Op::Binary(BinaryOp::And) => demanded & constant().unwrap_or(all),
            Op::Binary(BinaryOp::Or) => demanded & !constant().unwrap_or(0),
            Op::Binary(BinaryOp::Xor) => demanded,
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) => and_below(demanded),
            Op::Binary(BinaryOp::Shl) => demanded >> amount()?,
            Op::Binary(BinaryOp::LShr) => demanded << amount()? & all,
            Op::Binary(BinaryOp::AShr) => demanded << amount()? & all | sign_if(demanded > all >> amount()?),
            _ => return None,
        })
    }

    /// Changes an operand, or what only it uses, in bits other than `demanded`. Returns whether it did.
    fn narrow_operand(&mut self, user: Inst, index: usize, demanded: u128, depth: u32) -> bool {
        let Some(inst) = self.function.operand(user, index).as_inst() else { return false };
        if !matches!(self.op(inst), Op::Binary(_) | Op::Cast(_)) {
            return false;
        }
        if let Some(simpler) = self.equivalent_in(inst, demanded) {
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

    /// An operand of `inst` that equals it in the `demanded` bits.
    fn equivalent_in(&self, inst: Inst, demanded: u128) -> Option<Value> {
        let Op::Binary(op) = self.op(inst) else { return None };
        let [a, b] = self.operands(inst);
        let is_clear = |value: Value, mask: u128| {
            self.may_be_bounded(value) && mask & !self.values().known_bits(value).zeros() == 0
        };
        let mask = match op {
            BinaryOp::And => return self.bits(b).filter(|mask| demanded & !mask == 0).map(|_| a),
            BinaryOp::Sub => return is_clear(b, and_below(demanded)).then_some(a),
            BinaryOp::AShr | BinaryOp::LShr => {
                let (source, amount) = self.with_constant(a, BinaryOp::Shl)?;
                let kept = self.width(inst) - amount.clamp_to_u32(self.width(inst));
                return (self.int(b)? == amount && demanded <= low_bits(kept)).then_some(source);
            }
            BinaryOp::Or | BinaryOp::Xor => demanded,
            BinaryOp::Add => and_below(demanded),
            _ => return None,
        };
        if is_clear(b, mask) { Some(a) } else { (b.as_const().is_none() && is_clear(a, mask)).then_some(b) }
    }

    /// Makes an operation cheaper or its constant smaller, where that changes no `demanded` bit.
    fn weaken(&mut self, inst: Inst, demanded: u128) -> bool {
        let all = low_bits(self.width(inst));
        let constant = || self.bits(self.function.operand(inst, 1));
        let weaker = match self.op(inst) {
            Op::Cast(CastOp::SExt) if demanded <= low_bits(self.width(self.function.operand(inst, 0))) => {
                Op::Cast(CastOp::ZExt)
            }
            Op::Binary(BinaryOp::AShr)
                if constant().is_some_and(|amount| amount < 128 && demanded <= all >> amount) =>
            {
                Op::Binary(BinaryOp::LShr)
            }
            Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => {
                // A complement stays one.
                let Some(bits) = constant().filter(|&bits| bits & !demanded != 0 && bits != all) else {
                    return false;
                };
                let smaller = self.constant(self.ty(inst), &ApInt::new(self.width(inst), bits & demanded));
                return self.set_operand(inst, 1, smaller).is_some();
            }
            _ => return false,
        };
        self.function.set_op(inst, weaker);
        true
    }

    /// An `or` of shifted and masked parts that puts the bytes of one value in reverse.
    pub fn recognise_byte_swap(&mut self, inst: Inst) -> Option<Value> {
        let ty = self.ty(inst);
        let count = matches!(ty.scalar_bits(), 16 | 32 | 64).then(|| ty.scalar_bits() as u8 / 8)?;
        (self.op(inst) == Op::Binary(BinaryOp::Or)).then_some(())?;
        let mut source = None;
        let bytes = self.trace_bytes(inst.into(), &mut source, &mut 32)?;
        let source = source.filter(|&source| self.ty(source) == ty)?;
        (0..count).all(|byte| bytes[usize::from(byte)] == Some(count - 1 - byte)).then_some(())?;
        Some(self.make(Op::intrinsic(Intrinsic::Bswap), Flags::empty(), ty, &[source]))
    }

    fn trace_bytes(&self, value: Value, source: &mut Option<Value>, budget: &mut u32) -> Option<Bytes> {
        *budget = budget.checked_sub(1)?;
        let (inst, width) = (value.as_inst()?, self.width(value));
        let count = Some(width as usize / 8).filter(|&count| count <= 8 && width.is_multiple_of(8))?;
        let constant = self.function.operands(inst).get(1).and_then(|&operand| self.bits(operand));
        let shift = constant
            .filter(|&amount| amount.is_multiple_of(8) && amount < width.into())
            .map(|bits| bits as usize / 8);
        let mask =
            constant.map(u128::to_le_bytes).filter(|mask| mask.iter().all(|&byte| byte == 0 || byte == 0xff));
        let mut operand = |index| self.trace_bytes(self.function.operand(inst, index), source, budget);
        let pick = |byte_at: &dyn Fn(usize) -> Option<u8>| {
            Some(std::array::from_fn(|at| byte_at(at).filter(|_| at < count)))
        };
        match (self.op(inst), shift, mask) {
            (Op::Binary(BinaryOp::Or), ..) => {
                let (a, b) = (operand(0)?, operand(1)?);
                (0..count).all(|at| a[at].is_none() || b[at].is_none()).then_some(())?;
                pick(&|at| a[at].or(b[at]))
            }
            (Op::Binary(BinaryOp::And), _, Some(mask)) => {
                operand(0).and_then(|a| pick(&|at| a[at].filter(|_| mask[at] != 0)))
            }
            (Op::Binary(BinaryOp::Shl), Some(by), _) => {
                operand(0).and_then(|a| pick(&|at| a[at.checked_sub(by)?]))
            }
            (Op::Binary(BinaryOp::LShr), Some(by), _) => {
                operand(0).and_then(|a| pick(&|at| *a.get(at + by)?))
            }
            _ => (*source.get_or_insert(value) == value).then(|| pick(&|at| Some(at as u8)))?,
        }
    }
}
