//! The expression of a value.
//!
//! While a phi is being worked out it stands for itself, as an unknown. That is true, so whatever is
//! derived from it meanwhile is at worst vague.

use quillon_arith::ApInt;
use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_ir::{BinaryOp, CastOp, Flags, GepStep, Inst, Intrinsic, Op, Type, Value};
use quillon_loops::Loop;

use crate::casts::promises;
use crate::expr::MAX_SIZE;
use crate::{Evolution, Expr, Extremum, Kind, Operands};

/// How many instructions may lie between a phi and its next value, and how many are looked at in all.
const MAX_CHAIN: u32 = 32;
/// The most entries of a phi that are compared.
const MAX_ENTRIES: usize = 4;

/// For each signedness, whether a phi is poison once adding its step, read as signed, has left that range.
#[derive(Clone, Copy, Default)]
struct NoWrap([bool; 2]);

#[derive(Clone, Copy, Default)]
pub(crate) struct Known {
    expr: Option<Expr>,
    no_wrap: NoWrap,
}

impl Evolution<'_> {
    /// The expression of a value. One of a type that is not analysed is an unknown.
    pub fn of(&mut self, value: Value) -> Expr {
        let Some(inst) = value.as_inst() else { return self.of_constant(value) };
        if let Some(known) = self.cache.values[inst].expr {
            return known;
        }
        let is_reachable =
            self.function.block_of(inst).is_some_and(|block| self.dominators.is_reachable(block));
        let is_open = is_reachable && self.is_analysed(self.function.ty(inst));
        let found = is_open.then(|| self.descend(|scev| scev.of_inst(inst))).flatten();
        let expr = found.filter(|&expr| self.size(expr) <= MAX_SIZE).unwrap_or_else(|| self.unknown(value));
        self.cache.values[inst].expr = Some(expr);
        expr
    }

    fn of_constant(&mut self, value: Value) -> Expr {
        let cx = &self.module.cx;
        let ty = self.function.type_of(cx, value);
        match value.as_const().filter(|_| self.is_analysed(ty)) {
            Some(constant) if cx.as_int(constant).is_some() => self.intern(Kind::Constant(constant), ty, &[]),
            _ => self.unknown(value),
        }
    }

    fn is_analysed_value(&self, value: Value) -> bool {
        self.is_analysed(self.function.type_of(&self.module.cx, value))
    }

    fn of_inst(&mut self, inst: Inst) -> Option<Expr> {
        let (function, ty) = (self.function, self.function.ty(inst));
        match (function.op(inst), function.operands(inst)) {
            (Op::Phi, _) => self.of_phi(inst),
            (Op::Binary(op), &[a, b]) => self.of_binary(op, function.flags(inst), a, b),
            (Op::Cast(op), &[a]) if self.is_analysed_value(a) => {
                self.of_cast(op, function.flags(inst), a, ty)
            }
            (Op::Gep(_), &[base, ..]) => {
                let (base, offset) = (self.of(base), self.offset_of(inst)?);
                Some(self.add(base, offset))
            }
            (Op::Select, &[condition, a, b]) if ty.is_int() => {
                let compare = condition.as_inst()?;
                let Op::ICmp(predicate) = function.op(compare) else { return None };
                let is_swapped = function.operands(compare) == [b, a];
                (!predicate.is_equality() && (is_swapped || function.operands(compare) == [a, b]))
                    .then_some(())?;
                let which = Extremum {
                    signedness: predicate.signedness(),
                    is_max: predicate.is_greater() != is_swapped,
                };
                let operands = [self.of(a), self.of(b)];
                Some(self.extremum(which, &operands))
            }
            (Op::Intrinsic(Intrinsic::USubSat, _), &[a, b]) => {
                let operands = [self.of(a), self.of(b)];
                let greater = self.extremum(Extremum::UMAX, &operands);
                Some(self.sub(greater, operands[1]))
            }
            (Op::Intrinsic(intrinsic, _), &[a, b]) => {
                let which = Extremum::ALL.into_iter().find(|which| which.intrinsic() == intrinsic)?;
                let operands = [self.of(a), self.of(b)];
                Some(self.extremum(which, &operands))
            }
            (Op::ExtractValue, _) => {
                let (op, a, b) = self.checked_arithmetic(inst)?;
                self.of_binary(op, Flags::empty(), a, b)
            }
            _ => None,
        }
    }

    /// The operation whose wrapped result an `extractvalue` takes from a `with.overflow` intrinsic.
    fn checked_arithmetic(&self, inst: Inst) -> Option<(BinaryOp, Value, Value)> {
        let &[pair, index] = self.function.operands(inst) else { return None };
        let call = pair.as_inst().filter(|_| index == self.module.cx.int(Type::I32, 0).into())?;
        let op = match self.function.op(call).as_intrinsic()? {
            Intrinsic::SAddOverflow | Intrinsic::UAddOverflow => BinaryOp::Add,
            Intrinsic::SSubOverflow | Intrinsic::USubOverflow => BinaryOp::Sub,
            Intrinsic::SMulOverflow | Intrinsic::UMulOverflow => BinaryOp::Mul,
            _ => return None,
        };
        Some((op, self.function.operand(call, 0), self.function.operand(call, 1)))
    }

    /// The bytes that a `getelementptr` adds.
    pub(crate) fn offset_of(&mut self, gep: Inst) -> Option<Expr> {
        let (Op::Gep(source), module, function) = (self.function.op(gep), self.module, self.function) else {
            return None;
        };
        let width = module.cx.layout.index_bits(0);
        let mut terms = Operands::new();
        for step in module.cx.gep_steps(source, function.operands(gep)[1..].iter().copied()) {
            terms.push(match step {
                GepStep::Field(offset) => self.constant(&ApInt::from_u64(width, offset)),
                GepStep::Scaled(index, size) => {
                    self.is_analysed_value(index).then_some(())?;
                    let index = self.of_cast(CastOp::SExt, Flags::empty(), index, Type::int(width))?;
                    self.scale(index, &ApInt::from_u64(width, size))
                }
            });
        }
        Some(if terms.is_empty() { self.constant(&ApInt::zero(width)) } else { self.sum(&terms) })
    }

    fn of_cast(&mut self, op: CastOp, flags: Flags, value: Value, ty: Type) -> Option<Expr> {
        let expr = self.of(value);
        Some(match op {
            CastOp::SExt if self.width(expr) < ty.bits() => self.extension_of(value, Signed, ty),
            CastOp::Trunc | CastOp::PtrToInt | CastOp::SExt => self.resize(expr, Unsigned, ty),
            CastOp::ZExt => {
                let wide = self.extension_of(value, Unsigned, ty);
                let is_stuck = self.as_affine(wide).is_none();
                let is_non_negative = |scev: &mut Self, affine: crate::Affine| {
                    flags.contains(Flags::NNEG)
                        || scev.is_non_negative_at(value, scev.loops.header(affine.of))
                };
                match self.as_affine(expr) {
                    Some(affine) if is_stuck && is_non_negative(self, affine) => {
                        self.extension_of(value, Signed, ty)
                    }
                    _ => wide,
                }
            }
            _ => return None,
        })
    }

    /// The amount of a shift, if it is a constant below the width.
    pub(crate) fn shift_amount(&self, amount: Value) -> Option<u32> {
        let amount = self.module.cx.as_int(amount.as_const()?)?;
        Some(amount.clamp_to_u32(amount.width())).filter(|&clamped| clamped < amount.width())
    }

    fn of_binary(&mut self, op: BinaryOp, flags: Flags, a: Value, b: Value) -> Option<Expr> {
        let constant = b.as_const().and_then(|constant| self.module.cx.as_int(constant));
        let ty = self.function.type_of(&self.module.cx, a);
        match op {
            BinaryOp::Or if !flags.contains(Flags::DISJOINT) => None,
            BinaryOp::Add
            | BinaryOp::Or
            | BinaryOp::Sub
            | BinaryOp::Mul
            | BinaryOp::UDiv
            | BinaryOp::URem => {
                let (a, b) = (self.of(a), self.of(b));
                Some(match op {
                    BinaryOp::Sub => self.sub(a, b),
                    BinaryOp::Mul => self.mul(a, b),
                    BinaryOp::UDiv => self.udiv(a, b),
                    BinaryOp::URem => {
                        let multiple = self.round_down(a, b);
                        self.sub(a, multiple)
                    }
                    _ => self.add(a, b),
                })
            }
            BinaryOp::Shl | BinaryOp::LShr => {
                let factor = ApInt::single_bit(ty.bits(), self.shift_amount(b)?);
                let (a, factor) = (self.of(a), self.constant(&factor));
                Some(if op == BinaryOp::Shl { self.mul(a, factor) } else { self.udiv(a, factor) })
            }
            BinaryOp::AShr => {
                let (amount, shift) = (self.shift_amount(b)?, a.as_inst()?);
                let is_extension = self.function.op(shift) == Op::Binary(BinaryOp::Shl)
                    && self.function.operand(shift, 1) == b;
                is_extension
                    .then(|| self.low_bits(self.function.operand(shift, 0), ty.bits() - amount, Signed))
            }
            BinaryOp::Xor => constant?.is_all_ones().then(|| {
                let a = self.of(a);
                let negated = self.negate(a);
                self.plus(negated, -1)
            }),
            BinaryOp::And => {
                let mask = constant.filter(ApInt::is_shifted_mask)?;
                let low = self.low_bits(a, mask.active_bits(), Unsigned);
                let unit = self.constant(&ApInt::single_bit(ty.bits(), mask.trailing_zeros()));
                Some(self.round_down(low, unit))
            }
            _ => None,
        }
    }

    fn round_down(&mut self, expr: Expr, unit: Expr) -> Expr {
        let quotient = self.udiv(expr, unit);
        self.mul(quotient, unit)
    }

    /// The low bits of a value, extended back to its width.
    fn low_bits(&mut self, value: Value, count: u32, signedness: Signedness) -> Expr {
        let whole = self.of(value);
        let low = self.resize(whole, signedness, Type::int(count));
        self.resize(low, signedness, self.ty(whole))
    }

    /// The loop that a phi heads, with the one value that it starts at and the one that it goes on with.
    pub fn phi_inputs(&self, phi: Inst) -> Option<(Loop, Value, Value)> {
        let of = self.loops.headed_by(self.function.block_of(phi)?)?;
        let mut inputs = [None; 2];
        for (value, block) in self.function.incoming(phi) {
            let input = inputs[usize::from(self.loops.contains(of, block))].get_or_insert(value);
            (*input == value).then_some(())?;
        }
        Some((of, inputs[0]?, inputs[1]?))
    }

    /// Whether an affine phi is poison once it has left the range of a signedness. Its step counts as signed.
    pub fn phi_promises(&mut self, phi: Inst, signedness: Signedness) -> bool {
        let expr = self.of(phi.into());
        self.as_affine(expr).is_some() && self.cache.values[phi].no_wrap.0[signedness as usize]
    }

    fn of_phi(&mut self, phi: Inst) -> Option<Expr> {
        let function = self.function;
        self.cache.values[phi].expr = Some(self.unknown(phi.into()));
        if self.loops.headed_by(function.block_of(phi)?).is_none() {
            let first = function.incoming(phi).next()?.0;
            let is_step = |value: Value| {
                value
                    .as_inst()
                    .is_some_and(|inst| matches!(function.op(inst), Op::Binary(BinaryOp::Add) | Op::Gep(_)))
            };
            let is_likely = function.incoming(phi).all(|entry| entry.0 == first)
                || function.incoming(phi).len() <= MAX_ENTRIES
                    && function.incoming(phi).all(|entry| is_step(entry.0));
            let expr = is_likely.then(|| self.of(first))?;
            return function.incoming(phi).all(|entry| self.of(entry.0) == expr).then_some(expr);
        }
        let (of, start, next) = self.phi_inputs(phi)?;
        if let Some((step, no_wrap)) = self.increment(next, phi, of, &mut { MAX_CHAIN }) {
            let start = self.of(start);
            let expr = self.growing_by(of, start, step)?;
            self.cache.values[phi].no_wrap =
                if self.is_invariant(step, of) { no_wrap } else { NoWrap::default() };
            return Some(expr);
        }
        // A phi may trail another recurrence by one iteration.
        let next = self.of(next);
        let leader = self.as_affine(next).filter(|leader| leader.of == of)?;
        let start = self.of(start);
        (self.add(start, leader.step) == leader.start).then(|| self.recurrence(of, &[start, leader.step]))
    }

    /// What was added to `phi` to give `value`.
    fn increment(&mut self, value: Value, phi: Inst, of: Loop, budget: &mut u32) -> Option<(Expr, NoWrap)> {
        let function = self.function;
        let inst = value.as_inst().filter(|_| !self.loops.is_invariant(function, of, value))?;
        if inst == phi {
            return Some((
                self.constant(&ApInt::zero(self.module.cx.bits_of(function.ty(phi)))),
                NoWrap([true; 2]),
            ));
        }
        *budget = budget.checked_sub(1)?;
        let (op, a, b) = match (function.op(inst), function.operands(inst)) {
            (Op::Phi, _) if self.loops.headed_by(function.block_of(inst)?).is_none() => {
                let mut steps = function.incoming(inst).map(|entry| self.increment(entry.0, phi, of, budget));
                let first = steps.next()??;
                return steps.try_fold(first, |(step, old), other| {
                    let new = other.filter(|other| other.0 == step)?.1;
                    Some((step, NoWrap([0, 1].map(|index| old.0[index] && new.0[index]))))
                });
            }
            (Op::Gep(_), &[base, ..]) => {
                let (earlier, offset) = (self.increment(base, phi, of, budget)?, self.offset_of(inst)?);
                let flags = function.flags(inst);
                let is_exact = flags.contains(Flags::NUSW)
                    || flags.contains(Flags::NUW) && self.range(offset, Signed).is_non_negative();
                return Some(self.chain(earlier, offset, |signedness| signedness == Unsigned && is_exact));
            }
            (Op::Binary(BinaryOp::Or), &[a, b]) if function.flags(inst).contains(Flags::DISJOINT) => {
                (BinaryOp::Add, a, b)
            }
            (Op::Binary(op), &[a, b]) => (op, a, b),
            (Op::ExtractValue, _) => self.checked_arithmetic(inst)?,
            _ => return None,
        };
        let (earlier, other) = match op {
            BinaryOp::Add => match self.increment(a, phi, of, budget) {
                Some(earlier) => (earlier, b),
                None => (self.increment(b, phi, of, budget)?, a),
            },
            BinaryOp::Sub => (self.increment(a, phi, of, budget)?, b),
            _ => return None,
        };
        let other = self.of(other);
        let is_affine = self.is_invariant(other, of);
        let is_non_negative = is_affine && self.range(other, Signed).is_non_negative();
        let step = if op == BinaryOp::Sub { self.negate(other) } else { other };
        Some(self.chain(earlier, step, |signedness| {
            promises(function, inst, signedness)
                && (is_non_negative || op == BinaryOp::Add && signedness == Signed)
        }))
    }

    fn chain(
        &mut self,
        earlier: (Expr, NoWrap),
        step: Expr,
        holds: impl Fn(Signedness) -> bool,
    ) -> (Expr, NoWrap) {
        let total = self.add(earlier.0, step);
        let is_exact = match [earlier.0, step, total].map(|expr| self.as_i64(expr)) {
            [Some(0), ..] => true,
            [Some(a), Some(b), Some(sum)] => a.checked_add(b) == Some(sum),
            _ => false,
        };
        let mut no_wrap = earlier.1;
        for signedness in [Unsigned, Signed] {
            no_wrap.0[signedness as usize] &= is_exact && holds(signedness);
        }
        (total, no_wrap)
    }
}
