//! Casts: computing a whole expression in another integer type, and pairs of casts that rules cannot express.

use quillon_arith::ApInt;
use quillon_ir::{BinaryOp, CastOp, Flags, Inst, Op, Position, Type, Value};

use crate::code::Code;
use crate::combiner::Combiner;

const MAX_DEPTH: u32 = 6;

impl Combiner<'_> {
    /// Redoes the expression under a cast in the cast's type, when casts at its leaves then vanish.
    #[inline]
    pub(crate) fn compute_in_result_type(&mut self, cast: Inst) -> Option<Value> {
        let (source, ty) = (self.function.operand(cast, 0), self.ty(cast));
        matches!(self.op(source), Op::Binary(_) | Op::Select).then_some(())?;
        let narrow = self.ty(source).scalar_bits();
        let mut vanishing = 0;
        (self.is_desirable(self.ty(source), ty) && self.can_retype(source, ty, MAX_DEPTH, &mut vanishing))
            .then_some(())?;
        // After widening, the high bits take one instruction to clear or two to fill with the sign.
        match self.op(cast) {
            Op::Cast(CastOp::Trunc) => Some(self.retype(source, ty)),
            Op::Cast(CastOp::ZExt) if vanishing > 0 && narrow > 1 => {
                let wide = self.retype(source, ty);
                let mask = self.constant(ty, &ApInt::low_bits(ty.scalar_bits(), narrow));
                Some(self.binary(BinaryOp::And, Flags::empty(), wide, mask))
            }
            Op::Cast(CastOp::SExt) if vanishing > 1 && narrow > 1 => {
                let (wide, spare) =
                    (self.retype(source, ty), self.number(ty, (ty.scalar_bits() - narrow).into()));
                let high = self.binary(BinaryOp::Shl, Flags::empty(), wide, spare);
                Some(self.binary(BinaryOp::AShr, Flags::EXACT, high, spare))
            }
            _ => None,
        }
    }

    /// Whether the bits that `value`'s type and `ty` share can be computed in `ty` with no more instructions.
    fn can_retype(&self, value: Value, ty: Type, depth: u32, vanishing: &mut u32) -> bool {
        use BinaryOp::*;
        let Some(inst) = value.as_inst() else { return self.int(value).is_some() };
        let (from, to) = (self.ty(value).scalar_bits(), ty.scalar_bits());
        if let Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt) = self.op(inst) {
            let vanishes = self.ty(self.function.operand(inst, 0)) == ty;
            *vanishing += u32::from(vanishes && self.has_one_use(inst));
            return vanishes || self.has_one_use(inst);
        }
        if depth == 0 || !self.has_one_use(inst) {
            return false;
        }
        let operands = self.function.operands(inst);
        let mut all = |operands: &[Value]| {
            operands.iter().all(|&operand| self.can_retype(operand, ty, depth - 1, vanishing))
        };
        let shifts_within =
            || self.int(operands[1]).is_some_and(|amount| amount.clamp_to_u32(to) < to.min(from));
        let fits = |&operand: &Value| {
            to < from && self.values().known_bits(operand).min_leading_zeros() >= from - to
        };
        match self.op(inst) {
            Op::Binary(Add | Sub | Mul | And | Or | Xor) => all(operands),
            Op::Select => all(&operands[1..]),
            Op::Binary(Shl) => shifts_within() && all(operands),
            Op::Binary(LShr) => shifts_within() && all(operands) && fits(&operands[0]),
            Op::Binary(AShr) => {
                to < from
                    && shifts_within()
                    && all(operands)
                    && self.values().sign_bits(operands[0]) > from - to
            }
            Op::Binary(UDiv | URem) => all(operands) && operands.iter().all(fits),
            _ => false,
        }
    }

    fn retype(&mut self, value: Value, ty: Type) -> Value {
        let Some(inst) = value.as_inst() else { return self.resize(CastOp::ZExt, value, ty) };
        let (op, at) = (self.op(inst), Position::Before(inst));
        match op {
            Op::Cast(cast) => {
                let source = self.function.operand(inst, 0);
                let cast = match self.ty(source).scalar_bits().cmp(&ty.scalar_bits()) {
                    std::cmp::Ordering::Equal => return source,
                    std::cmp::Ordering::Greater => CastOp::Trunc,
                    std::cmp::Ordering::Less if cast == CastOp::SExt => cast,
                    std::cmp::Ordering::Less => CastOp::ZExt,
                };
                self.make_at(at, Op::Cast(cast), Flags::empty(), ty, &[source])
            }
            Op::Select => {
                let [condition, yes, no] = self.operands(inst);
                let operands = [condition, self.retype(yes, ty), self.retype(no, ty)];
                self.make_at(at, op, Flags::empty(), ty, &operands)
            }
            _ => {
                let operands = self.operands::<2>(inst).map(|operand| self.retype(operand, ty));
                self.make_at(at, op, Flags::empty(), ty, &operands)
            }
        }
    }

    /// Bitwise logic moves inside two like bitcasts, where it can meet the operations that made the vectors.
    #[inline]
    pub(crate) fn logic_before_bitcast(&mut self, inst: Inst) -> Option<Value> {
        let [a, b] = self.operands(inst);
        let (x, y) = (self.as_cast(a, CastOp::Bitcast)?, self.as_cast(b, CastOp::Bitcast)?);
        let ty = Some(self.ty(x)).filter(|&ty| ty == self.ty(y) && ty.scalar().is_int())?;
        // In wider lanes, poison would spread to bits that did not have it.
        (ty.scalar_bits() <= self.ty(inst).scalar_bits()
            && self.ty(inst).scalar_bits().is_multiple_of(ty.scalar_bits()))
        .then_some(())?;
        (self.has_one_use(a) || self.has_one_use(b)).then_some(())?;
        let inner = self.make(self.op(inst), self.flags(inst), ty, &[x, y]);
        Some(self.cast(CastOp::Bitcast, inner, self.ty(inst)))
    }

    /// A cast that involves floats, pointers or vectors, of another cast or an address.
    pub(crate) fn combine_casts(&mut self, inst: Inst) -> Option<Value> {
        use CastOp::*;
        let (Op::Cast(outer), ty) = (self.op(inst), self.ty(inst)) else { return None };
        let middle = self.function.operand(inst, 0);
        let inner = match self.op(middle) {
            Op::Cast(inner) => inner,
            Op::Gep(_) if outer == PtrToInt => return self.address_as_integer(middle, ty),
            _ if outer == FpTrunc => return self.narrow_float_operation(middle, ty),
            _ => return None,
        };
        let source = self.function.operand(middle.as_inst()?, 0);
        let (source_type, middle_type) = (self.ty(source), self.ty(middle));
        let converts_exactly = || {
            let precision = middle_type.float_format().map_or(0, |format| format.precision());
            source_type.scalar_bits() - u32::from(inner == SiToFp) <= precision
        };
        let single = match (inner, outer) {
            (Bitcast, Bitcast) | (FpExt, FpExt) | (FpExt, FpToSi | FpToUi) | (SExt, SiToFp) => outer,
            (ZExt, SiToFp | UiToFp) => UiToFp,
            (SiToFp | UiToFp, FpExt | FpTrunc) if converts_exactly() => inner,
            (SiToFp | UiToFp, FpToSi | FpToUi) if converts_exactly() => {
                return Some(self.resize(if inner == SiToFp { SExt } else { ZExt }, source, ty));
            }
            (IntToPtr, PtrToInt) if source_type.scalar_bits() <= self.cx().bits_of(middle_type.scalar()) => {
                return Some(self.resize(ZExt, source, ty));
            }
            _ => return None,
        };
        // The source of a conversion stays at a width that machines convert from.
        (!matches!(inner, SExt | ZExt) || self.is_desirable(middle_type, source_type)).then_some(())?;
        Some(self.cast(single, source, ty))
    }
}
