//! Conversions of floats that cancel, and changes to a float's sign bit.

use quillon_ir::{ApInt, BinaryOp, CastOp, Flags, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::{Combine, Stage};

const BITCAST: Opcode = Opcode::Cast(CastOp::Bitcast);
const FABS: Opcode = Opcode::Intrinsic(Intrinsic::FAbs);
const COPYSIGN: Opcode = Opcode::Intrinsic(Intrinsic::CopySign);

pub(crate) fn is_rounding(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, Floor | Ceil | Trunc | Round | RoundEven | Rint | NearbyInt)
}

impl Combine<'_, '_> {
    pub(crate) fn combine_conversion(&mut self, node: Node, op: CastOp) -> Option<Value> {
        use CastOp::*;
        // The legaliser's own conversions are there because the target lacks the direct ones.
        (self.stage == Stage::BeforeLegalisation).then_some(())?;
        let ([source], ty) = (self.args(node), self.dag.ty(node));
        if op == UiToFp {
            let is_positive =
                self.dag.flags(node).contains(Flags::NNEG) || self.known_bits(source, 0).is_non_negative();
            return is_positive.then(|| self.dag.cast(SiToFp, source, ty));
        }
        let opcode @ Opcode::Cast(first) = self.dag.opcode_of(source)? else { return None };
        let [original] = self.matches(source, opcode)?;
        let from = self.dag.type_of(original);
        match (first, op) {
            (FpExt, FpTrunc) if from == ty => Some(original),
            (FpExt, FpExt | FpTrunc) if from.scalar_bits() < ty.scalar_bits() => {
                Some(self.dag.cast(FpExt, original, ty))
            }
            (FpExt, FpTrunc) if from.scalar_bits() > ty.scalar_bits() => {
                Some(self.dag.cast(FpTrunc, original, ty))
            }
            (SiToFp | UiToFp, FpToSi | FpToUi) => {
                let precision = self.dag.type_of(source).float_format()?.precision();
                let extension = if first == SiToFp { SExt } else { ZExt };
                (from.scalar_bits() <= precision).then(|| self.dag.resize(extension, original, ty))
            }
            _ => None,
        }
    }

    /// A whole number is its own rounding.
    pub(crate) fn skip_rounding(&self, node: Node) -> Option<Value> {
        let [value] = self.args(node);
        match self.dag.opcode_of(value)? {
            Opcode::Cast(CastOp::SiToFp | CastOp::UiToFp) => Some(value),
            Opcode::Intrinsic(inner) => is_rounding(inner).then_some(value),
            _ => None,
        }
    }

    /// `fabs` and `copysign`, of operands whose sign or whose size is beside the point.
    pub(crate) fn combine_sign(&mut self, node: Node) -> Option<Value> {
        let ([size], ty) = (self.args(node), self.dag.ty(node));
        let sign = self.dag.operands(node).get(1).copied();
        let unsigned =
            [Opcode::FNeg, FABS, COPYSIGN].into_iter().find_map(|opcode| self.matches(size, opcode));
        if let Some([inner]) = unsigned {
            let operands: smallvec::SmallVec<[Value; 2]> = [inner].into_iter().chain(sign).collect();
            return Some(self.dag.node(self.dag.opcode(node), ty, &operands));
        }
        let (sign, cx) = (sign?, self.dag.cx());
        if let Some([_, inner]) = self.matches(sign, COPYSIGN) {
            return Some(self.dag.node(COPYSIGN, ty, &[size, inner]));
        }
        let is_negative = match sign.as_const() {
            Some(constant) => cx.as_float(cx.splat_lane(constant)?)?.to_int_bits().is_negative(),
            None => self.matches::<1>(sign, FABS).map(|_| false)?,
        };
        let positive = self.dag.node(FABS, ty, &[size]);
        Some(if is_negative { self.dag.node(Opcode::FNeg, ty, &[positive]) } else { positive })
    }

    /// Changes a sign bit in the register file where the value comes from and goes back to.
    pub(crate) fn change_sign_bit(&mut self, node: Node) -> Option<Value> {
        let ([changed], ty) = (self.args(node), self.dag.ty(node));
        let (opcode, other) = (self.dag.opcode_of(changed)?, self.dag.type_of(changed));
        let is_native = |ty| matches!(ty, Type::F32 | Type::F64);
        (self.stage == Stage::BeforeLegalisation
            && (is_native(ty) && other.is_int() || ty.is_int() && is_native(other)))
        .then_some(())?;
        matches!(opcode, Opcode::Binary(_) | Opcode::FNeg | FABS).then_some(())?;
        let [original] = self.matches(self.matches_once::<1>(changed, opcode)?[0], BITCAST)?;
        (self.dag.type_of(original) == ty && !self.dag.strict_float).then_some(())?;
        let (sign, rest) = (ApInt::signed_min(ty.bits()), ApInt::signed_max(ty.bits()));
        Some(match (opcode, self.dag.operands(changed.as_node()?).get(1).copied()) {
            (Opcode::FNeg, _) => self.dag.binary(BinaryOp::Xor, original, self.dag.ap_int(ty, &sign)),
            (FABS, _) => self.dag.binary(BinaryOp::And, original, self.dag.ap_int(ty, &rest)),
            (Opcode::Binary(BinaryOp::Xor), Some(mask)) if mask == self.dag.ap_int(other, &sign) => {
                self.dag.node(Opcode::FNeg, ty, &[original])
            }
            (Opcode::Binary(BinaryOp::And), Some(mask)) if mask == self.dag.ap_int(other, &rest) => {
                self.dag.node(FABS, ty, &[original])
            }
            _ => return None,
        })
    }
}
