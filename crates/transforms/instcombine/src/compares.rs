//! Integer comparisons that rules cannot express: of addresses, of three-way results, and by ranges.

use std::cmp::Ordering;

use quillon_arith::{ApInt, IntRange, Signedness};
use quillon_ir::{AttrKind, AttrPlace, CastOp, Flags, Inst, IntPredicate, Intrinsic, Op, Value};

use crate::code::{Code, Indexed};
use crate::combiner::Combiner;

impl Combiner<'_> {
    #[inline]
    pub(crate) fn compare_addresses(&mut self, inst: Inst) -> Option<Value> {
        let (predicate, a, b) = self.as_icmp(inst.into())?;
        match self.op(a) {
            Op::Cast(cast @ (CastOp::PtrToInt | CastOp::IntToPtr)) => {
                let source = self.as_cast(a, cast)?;
                let ty = Some(self.ty(source))
                    .filter(|&ty| self.cx().bits_of(ty) == self.cx().bits_of(self.ty(a)))?;
                let other = if self.is_zero(b) { self.cx().zero(ty).into() } else { self.as_cast(b, cast)? };
                (self.ty(other) == ty).then(|| self.icmp(predicate, source, other))
            }
            _ if !self.ty(a).is_ptr() || predicate.is_signed() => None,
            _ if self.is_zero(b) => {
                let address = self.as_indexed(a).filter(|address| address.flags.contains(Flags::INBOUNDS))?;
                (predicate.is_equality() && !self.null_is_valid(a))
                    .then(|| self.icmp(predicate, address.base, b))
            }
            _ => self.compare_indices(predicate, a, b),
        }
    }

    pub(crate) fn null_is_valid(&self, pointer: Value) -> bool {
        self.ty(pointer).address_space() != Some(0)
            || self.module.attrs_of(self.function.id(), AttrPlace::Function).has(AttrKind::NullPointerIsValid)
    }

    /// Two addresses from one base, with one scale; a base is itself at index zero.
    pub(crate) fn common_base(&self, a: Value, b: Value) -> Option<[Indexed; 2]> {
        let itself = |of: Indexed| Indexed {
            index: self.number(self.ty(of.index), 0),
            flags: Flags::INBOUNDS | Flags::NUW,
            ..of
        };
        match (self.as_indexed(a), self.as_indexed(b)) {
            (Some(a), _) if a.base == b => Some([a, itself(a)]),
            (_, Some(b)) if b.base == a => Some([itself(b), b]),
            (Some(a), Some(b)) if (a.base, a.scale) == (b.base, b.scale) => Some([a, b]),
            _ => None,
        }
    }

    fn compare_indices(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Option<Value> {
        let [a, b] = self.common_base(a, b).filter(|[a, _]| a.scale != 0)?;
        let flags = a.flags & b.flags;
        let predicate = if flags.contains(Flags::NUW) || predicate.is_equality() && a.scale == 1 {
            predicate
        } else {
            flags.contains(Flags::NUSW).then(|| predicate.signed())?
        };
        Some(self.icmp(predicate, a.index, b.index))
    }

    /// A test of `scmp` or `ucmp` is a comparison of its operands.
    #[inline]
    pub(crate) fn compare_three_way(&mut self, inst: Inst) -> Option<Value> {
        use IntPredicate::*;
        let (predicate, order, bound) = self.as_icmp(inst.into())?;
        let Op::Intrinsic(intrinsic @ (Intrinsic::SCmp | Intrinsic::UCmp), _) = self.op(order) else {
            return None;
        };
        let (bound, [a, b]) = (self.int(bound)?, self.operands(order.as_inst()?));
        let holds =
            |ordering: Ordering| ApInt::from_i64(bound.width(), ordering as i64).compare(predicate, &bound);
        let agrees = |p: &IntPredicate| {
            [Ordering::Less, Ordering::Equal, Ordering::Greater].iter().all(|&o| p.holds_for(o) == holds(o))
        };
        let direct = [Eq, Ne, Ult, Ule, Ugt, Uge].into_iter().find(agrees)?;
        Some(self.icmp(if intrinsic == Intrinsic::SCmp { direct.signed() } else { direct }, a, b))
    }

    /// Drops the offset from a range test that does not need it, and the sign from a comparison that has none.
    #[inline]
    pub(crate) fn narrow_compared_range(&mut self, inst: Inst) -> Option<Value> {
        let (predicate, a, b) =
            self.as_icmp(inst.into()).filter(|(predicate, ..)| !predicate.is_equality())?;
        if let Some((value, range)) = self.tested_range(inst.into(), true)
            && value != a
            && range.to_comparison().2.is_zero()
        {
            return Some(self.test_range(value, &range));
        }
        (self.may_be_bounded(a) && self.may_be_bounded(b) && self.ty(a).scalar().is_int()).then_some(())?;
        let known = self.values().known_bits(a);
        if let Some(bound) = self.int(b).filter(|_| !known.is_unknown()) {
            let possible = IntRange::from_known_bits(known, predicate.signedness());
            for (tested, equality) in [(predicate, IntPredicate::Eq), (predicate.inverse(), IntPredicate::Ne)]
            {
                if let Some(only) =
                    possible.intersect(&IntRange::from_comparison(tested, &bound)).as_constant()
                {
                    return Some(self.icmp(equality, a, self.constant(self.ty(a), only)));
                }
            }
        }
        let is_unsigned = predicate.signedness() == Signedness::Signed
            && known.is_non_negative()
            && self.values().is_non_negative(b);
        is_unsigned
            .then(|| self.make(Op::ICmp(predicate.unsigned()), Flags::SAMESIGN, self.ty(inst), &[a, b]))
    }
}
