//! Float rewrites that compute with constants, change precision, or need `reassoc` or `arcp`.

use quillon_arith::{ApFloat, FloatClasses, FloatFormat};
use quillon_ir::{AttrPlace, BinaryOp, CastOp, Flags, Inst, Intrinsic, Op, Type, Value};

use crate::code::Code;
use crate::combiner::Combiner;

/// What regrouping needs: it changes rounding, and can change the sign of a zero.
const REGROUP: Flags = Flags::REASSOC.union(Flags::NSZ);

impl Combiner<'_> {
    pub(crate) fn real(&self, ty: Type, value: ApFloat) -> Value {
        self.cx().float(ty, value.to_bits()).into()
    }

    /// `a op b` for constants, unless that loses their magnitude.
    fn normal_result(&self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let result = self.simplifier().fold(
            Op::Binary(op),
            Flags::empty(),
            self.ty(a),
            &[a.as_const()?, b.as_const()?],
        )?;
        let class = self.float(result)?.class();
        (FloatClasses::NORMAL.contains(class) || op == BinaryOp::FAdd && FloatClasses::ZERO.contains(class))
            .then_some(result)
    }

    pub(crate) fn combine_float_constants(&mut self, inst: Inst) -> Option<Value> {
        use BinaryOp::{FAdd, FDiv, FMul, FSub};
        let (Op::Binary(op), [a, b]) = (self.op(inst), self.operands(inst)) else { return None };
        let (ty, flags) = (self.ty(inst), self.flags(inst));
        if let Some(divisor) = self.float(b).filter(|_| op == FDiv) {
            let approximate = || self.normal_result(FDiv, self.real(ty, ApFloat::one(divisor.format())), b);
            let exact = divisor.exact_inverse().map(|inverse| self.real(ty, inverse));
            let inverse = exact.or_else(|| approximate().filter(|_| flags.contains(Flags::ARCP)))?;
            return Some(self.binary(FMul, flags, a, inverse));
        }
        let shared = Some(flags & self.flags(a)).filter(|shared| shared.contains(REGROUP))?;
        if a == b
            && op == FMul
            && flags.contains(Flags::NNAN)
            && self.op(a).as_intrinsic() == Some(Intrinsic::Sqrt)
        {
            return Some(self.function.operand(a.as_inst()?, 0));
        }
        let Op::Binary(inner) = self.op(a) else { return None };
        let [x, y] = self.as_binary(a, inner)?;
        // Regrouped operands may overflow where the written ones did not.
        let regrouped = shared - Flags::NINF - Flags::NNAN;
        match (inner, op) {
            (FAdd, FSub) if x == b || y == b => Some(if x == b { y } else { x }),
            (FSub, FAdd) if y == b => Some(x),
            (FMul, FDiv) | (FDiv, FMul) if y == b && flags.contains(Flags::NNAN) => Some(x),
            (FAdd, FAdd) | (FMul, FMul) if b.as_const().is_some() => {
                let constant = self.normal_result(op, y, b)?;
                Some(self.binary(op, regrouped, x, constant))
            }
            (FMul, FAdd | FSub) => {
                let [z, w] = self.as_binary(b, FMul).filter(|_| self.flags(b).contains(REGROUP))?;
                let pairs = [(x, y, z, w), (x, y, w, z), (y, x, z, w), (y, x, w, z)];
                let (factor, left, _, right) = pairs.into_iter().find(|pair| pair.0 == pair.2)?;
                (self.has_one_use(a) && self.has_one_use(b)).then_some(())?;
                let sum = self.binary(op, regrouped, left, right);
                Some(self.binary(FMul, regrouped, sum, factor))
            }
            _ => None,
        }
    }

    /// A value in a narrower type that extends to exactly `value`.
    fn before_extension(&self, value: Value, narrow: Type) -> Option<Value> {
        let constant = || Some(self.real(narrow, self.float(value)?.convert_exact(narrow.float_format()?)?));
        let may_flush =
            self.module.attrs_of(self.function.id(), AttrPlace::Function).may_flush_subnormals(self.cx());
        self.as_cast(value, CastOp::FpExt)
            .filter(|&source| self.ty(source) == narrow)
            .or_else(constant)
            .filter(|_| !may_flush)
    }

    pub(crate) fn compare_before_extension(&mut self, inst: Inst) -> Option<Value> {
        let [a, b] = self.operands(inst);
        let narrow = self.ty(self.as_cast(a, CastOp::FpExt)?);
        let operands = [self.before_extension(a, narrow)?, self.before_extension(b, narrow)?];
        self.redefine(inst, self.op(inst), self.flags(inst), &operands)
    }

    /// Computes in the narrow type what was computed wide from narrow operands and then truncated.
    ///
    /// For these operations, rounding twice equals rounding once if the wide type has more than twice the digits.
    pub(crate) fn narrow_float_operation(&mut self, wide: Value, narrow: Type) -> Option<Value> {
        use Intrinsic::{Ceil, FAbs, Floor, Round, RoundEven, Sqrt, Trunc};
        let inst = wide.as_inst().filter(|&inst| self.has_one_use(inst))?;
        let (from, to) = (self.ty(wide).float_format()?, narrow.float_format()?);
        let has_room =
            from.precision() >= 2 * to.precision() + 2 && from.max_exponent() > 2 * to.max_exponent();
        (has_room && from != FloatFormat::PpcDouble).then_some(())?;
        let (op, arity) = match self.op(inst) {
            op @ Op::Binary(_) => (op, 2),
            Op::FNeg => (Op::FNeg, 1),
            Op::Intrinsic(intrinsic @ (Sqrt | FAbs | Floor | Ceil | Trunc | Round | RoundEven), _) => {
                (Op::intrinsic(intrinsic), 1)
            }
            _ => return None,
        };
        let operand =
            |index: usize| self.before_extension(self.function.operand(inst, index.min(arity - 1)), narrow);
        let operands = [operand(0)?, operand(1)?];
        Some(self.make(op, self.flags(inst) - Flags::NINF, narrow, &operands[..arity]))
    }
}
