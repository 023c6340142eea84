//! Division by constants as multiplication, and one division for a quotient and its remainder.

use quillon_arith::{SignedMagic, UnsignedMagic};
use quillon_ir::{ApInt, BinaryOp, CastOp, Flags, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Combine;

/// The widest division that becomes a multiplication.
const MAX_BITS: u32 = 128;
/// How far back the other half of a division is looked for.
const PARTNER_DISTANCE: usize = 24;

impl Combine<'_, '_> {
    pub(crate) fn combine_division(&mut self, node: Node, op: BinaryOp) -> Option<Value> {
        let ([a, b], ty) = (self.args(node), self.dag.ty(node));
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let (divide, remain) =
            if signed { (BinaryOp::SDiv, BinaryOp::SRem) } else { (BinaryOp::UDiv, BinaryOp::URem) };
        let Some(divisor) = self.dag.as_splat_int(b) else {
            return self.share_division(node, op, divide, remain);
        };
        let bits = ty.scalar_bits();
        // The high half of a product needs either a wider type or an operation of its own.
        let can_multiply = if bits <= 32 {
            self.may_build(ty.with_scalar(product_type(ty)))
        } else {
            bits <= MAX_BITS && !ty.is_vector()
        };
        let by_shifts = signed && divisor.abs().is_power_of_two() && self.may_build(ty);
        if bits < 2 || divisor.abs().active_bits() < 2 || !(by_shifts || can_multiply) {
            return None;
        }
        if op == divide && self.dag.flags(node).contains(Flags::EXACT) {
            return self.exact_quotient(a, &divisor, signed);
        }
        let a = self.stable(a);
        let quotient =
            if signed { self.signed_quotient(a, &divisor)? } else { self.unsigned_quotient(a, &divisor)? };
        Some(if op == divide { quotient } else { self.remainder(a, b, quotient) })
    }

    /// The same value at every use, as a dividend that is read several times must be.
    fn stable(&mut self, value: Value) -> Value {
        if self.is_defined(value) {
            value
        } else {
            self.dag.node(Opcode::Freeze, self.dag.type_of(value), &[value])
        }
    }

    fn remainder(&mut self, a: Value, b: Value, quotient: Value) -> Value {
        let product = self.dag.binary(BinaryOp::Mul, quotient, b);
        self.dag.binary(BinaryOp::Sub, a, product)
    }

    fn share_division(
        &mut self,
        node: Node,
        op: BinaryOp,
        divide: BinaryOp,
        remain: BinaryOp,
    ) -> Option<Value> {
        let (operands @ [a, b], wanted) =
            (self.args(node), Opcode::Binary(if op == divide { remain } else { divide }));
        let mut earlier = std::iter::successors(self.dag.prev_node(node), |&node| self.dag.prev_node(node))
            .take(PARTNER_DISTANCE);
        let partner = earlier.find(|&other| self.matches(other.into(), wanted) == Some(operands))?;
        if op == remain {
            self.dag.set_flags(partner, Flags::empty());
            return Some(self.remainder(a, b, partner.into()));
        }
        // The remainder traps wherever the quotient would, so the quotient may move up to it.
        let (quotient, remainder) = self.before(partner, |dag| {
            let quotient = dag.binary(divide, a, b);
            let product = dag.binary(BinaryOp::Mul, quotient, b);
            (quotient, dag.binary(BinaryOp::Sub, a, product))
        });
        self.replace(partner, remainder);
        Some(quotient)
    }

    fn shift(&mut self, op: BinaryOp, value: Value, amount: u32) -> Value {
        if amount == 0 { value } else { self.dag.binary_imm(op, value, amount.into()) }
    }

    /// With no remainder, dividing by an odd number is multiplying by its inverse.
    fn exact_quotient(&mut self, a: Value, divisor: &ApInt, signed: bool) -> Option<Value> {
        let twos = divisor.trailing_zeros();
        let inverse =
            if signed { divisor.ashr(twos) } else { divisor.lshr(twos) }.multiplicative_inverse()?;
        let shifted = self.shift(if signed { BinaryOp::AShr } else { BinaryOp::LShr }, a, twos);
        Some(self.dag.binary(BinaryOp::Mul, shifted, self.dag.ap_int(self.dag.type_of(a), &inverse)))
    }

    /// The high half of a product, shifted right by `further`.
    fn high_product(&mut self, a: Value, factor: &ApInt, signed: bool, further: u32) -> Value {
        let ty = self.dag.type_of(a);
        let (extension, shift) =
            if signed { (CastOp::SExt, BinaryOp::AShr) } else { (CastOp::ZExt, BinaryOp::LShr) };
        if ty.scalar_bits() > 32 || ty.is_vector() {
            let opcode = if signed { Opcode::SMulWide } else { Opcode::UMulWide };
            let (_, high) = self.dag.node_pair(opcode, [ty, ty], &[a, self.dag.ap_int(ty, factor)]);
            return self.shift(shift, high, further);
        }
        let wide = ty.with_scalar(product_type(ty));
        let factor = if signed { factor.sext(wide.scalar_bits()) } else { factor.zext(wide.scalar_bits()) };
        let a = self.dag.cast(extension, a, wide);
        let product = self.dag.binary(BinaryOp::Mul, a, self.dag.ap_int(wide, &factor));
        let high = self.shift(shift, product, ty.scalar_bits() + further);
        self.dag.cast(CastOp::Trunc, high, ty)
    }

    fn unsigned_quotient(&mut self, a: Value, divisor: &ApInt) -> Option<Value> {
        let magic = UnsignedMagic::new(divisor, 0)?;
        let shifted = self.shift(BinaryOp::LShr, a, magic.pre_shift);
        if !magic.add {
            return Some(self.high_product(shifted, &magic.multiplier, false, magic.post_shift));
        }
        let high = self.high_product(shifted, &magic.multiplier, false, 0);
        let rest = self.dag.binary(BinaryOp::Sub, a, high);
        let half = self.shift(BinaryOp::LShr, rest, 1);
        let sum = self.dag.binary(BinaryOp::Add, half, high);
        Some(self.shift(BinaryOp::LShr, sum, magic.post_shift))
    }

    fn signed_quotient(&mut self, a: Value, divisor: &ApInt) -> Option<Value> {
        let (ty, bits) = (self.dag.type_of(a), divisor.width());
        let quotient = if let Some(log) = divisor.abs().exact_log2() {
            // A negative dividend is first moved up by one less than the divisor, to round towards zero.
            let sign = self.shift(BinaryOp::AShr, a, log - 1);
            let bias = self.shift(BinaryOp::LShr, sign, bits - log);
            let biased = self.dag.binary(BinaryOp::Add, a, bias);
            self.shift(BinaryOp::AShr, biased, log)
        } else {
            let magic = SignedMagic::new(divisor)?;
            let mut floor =
                self.high_product(a, &magic.multiplier, true, if magic.add { 0 } else { magic.shift });
            if magic.add {
                let sum = self.dag.binary(BinaryOp::Add, floor, a);
                floor = self.shift(BinaryOp::AShr, sum, magic.shift);
            }
            let is_negative = self.shift(BinaryOp::LShr, a, bits - 1);
            self.dag.binary(BinaryOp::Add, floor, is_negative)
        };
        Some(if divisor.is_negative() {
            self.dag.binary(BinaryOp::Sub, self.dag.zero(ty), quotient)
        } else {
            quotient
        })
    }
}

/// The lane that holds a whole product: exactly twice as wide in a vector, at least a word otherwise.
fn product_type(ty: Type) -> Type {
    Type::int((2 * ty.scalar_bits()).next_power_of_two().max(if ty.is_vector() { 16 } else { 32 }))
}
