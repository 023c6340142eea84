//! Float arithmetic on vectors, and the scalar operations that are best done with vector logic.

use quillon_ir::{BinaryOp, Flags, FloatPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::Opcode;

use super::Vectors;
use super::build::{as_ints, by_precision, sign_bit};
use super::compare::UNORDERED;
use crate::select::rounding_mode;

/// The rows that give their first operand if it is the lesser or the greater, and otherwise their second.
fn extreme_row(greatest: bool, ty: Type) -> Opcode {
    match (greatest, ty.is_vector()) {
        (false, false) => by_precision(ty, Opcode::MINSS, Opcode::MINSD),
        (false, true) => by_precision(ty, Opcode::MINPS, Opcode::MINPD),
        (true, false) => by_precision(ty, Opcode::MAXSS, Opcode::MAXSD),
        (true, true) => by_precision(ty, Opcode::MAXPS, Opcode::MAXPD),
    }
}

/// Whether an intrinsic is done here for scalars too, with the logic of vectors.
pub(in crate::lower) fn uses_vector_logic(intrinsic: Intrinsic, strict: bool) -> bool {
    use Intrinsic::*;
    intrinsic == CopySign
        || !strict && matches!(intrinsic, MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum)
}

fn is_sse(ty: Type) -> bool {
    matches!(ty.scalar(), Type::F32 | Type::F64)
}

impl Vectors<'_, '_> {
    pub(super) fn float_binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        let row = match op {
            BinaryOp::FAdd => by_precision(ty, Opcode::ADDPS, Opcode::ADDPD),
            BinaryOp::FSub => by_precision(ty, Opcode::SUBPS, Opcode::SUBPD),
            BinaryOp::FMul => by_precision(ty, Opcode::MULPS, Opcode::MULPD),
            _ => by_precision(ty, Opcode::DIVPS, Opcode::DIVPD),
        };
        self.row(row, ty, &[a, b])
    }

    /// A float constant that is exact in both precisions.
    pub(super) fn float_constant(&self, ty: Type, number: f64) -> Value {
        self.dag.float(ty, by_precision(ty, (number as f32).to_bits().into(), number.to_bits().into()))
    }

    pub(super) fn negate(&mut self, ty: Type, a: Value) -> Value {
        self.row(Opcode::XORPS, ty, &[a, self.float_constant(ty, -0.0)])
    }

    fn magnitude(&mut self, ty: Type, a: Value) -> Value {
        self.binary_imm(BinaryOp::And, ty, a, !sign_bit(ty))
    }

    fn copy_sign(&mut self, ty: Type, a: Value, sign: Value) -> Value {
        let (magnitude, sign) =
            (self.magnitude(ty, a), self.binary_imm(BinaryOp::And, ty, sign, sign_bit(ty)));
        self.row(Opcode::ORPS, ty, &[sign, magnitude])
    }

    /// `a < b ? a : b` and its kin, which is exactly what `minps` does.
    pub(super) fn select_as_extreme(&mut self, ty: Type, mask: Value, a: Value, b: Value) -> Option<Value> {
        let compare = mask.as_node().filter(|_| is_sse(ty) && !self.dag.strict_float)?;
        let DagOp::FCmp(predicate) = self.dag.opcode(compare) else { return None };
        let predicate = match self.dag.args(compare) {
            operands if operands == [a, b] => predicate,
            operands if operands == [b, a] => predicate.swapped(),
            _ => return None,
        };
        let (greatest, operands) = match predicate {
            FloatPredicate::Olt => (false, [a, b]),
            FloatPredicate::Ogt => (true, [a, b]),
            FloatPredicate::Ule => (false, [b, a]),
            FloatPredicate::Uge => (true, [b, a]),
            _ => return None,
        };
        Some(self.row(extreme_row(greatest, ty), ty, &operands))
    }

    pub(super) fn float_intrinsic(&mut self, intrinsic: Intrinsic, node: Node) -> Option<Value> {
        use Intrinsic::*;
        let ty = self.dag.ty(node);
        if is_sse(ty) && uses_vector_logic(intrinsic, self.dag.strict_float) {
            return Some(self.on_whole_registers(intrinsic, node));
        } else if !ty.is_vector() {
            return None;
        }
        let ([a], round) = (self.defined_args(node), by_precision(ty, Opcode::ROUNDPS, Opcode::ROUNDPD));
        Some(match intrinsic {
            FAbs => self.magnitude(ty, a),
            Sqrt => self.row(by_precision(ty, Opcode::SQRTPS, Opcode::SQRTPD), ty, &[a]),
            Fma | FMulAdd => self.fused(ty, self.defined_args(node)),
            Round => {
                let almost_half = by_precision(ty, 0.5f32.next_down().into(), 0.5f64.next_down());
                let nudge = self.copy_sign(ty, self.float_constant(ty, almost_half), a);
                let nudged = self.binary(BinaryOp::FAdd, ty, a, nudge);
                self.row_imm(round, ty, &[nudged], rounding_mode(Trunc)?)
            }
            _ => self.row_imm(round, ty, &[a], rounding_mode(intrinsic)?),
        })
    }

    fn fused(&mut self, ty: Type, operands: [Value; 3]) -> Value {
        let [(a, minus_a), (b, minus_b), (addend, subtracts)] = operands.map(|value| {
            self.operands_if(value, DagOp::FNeg).map_or((value, false), |[inner]| (inner, true))
        });
        let row = match (minus_a != minus_b, subtracts) {
            (false, false) => by_precision(ty, Opcode::VFMADD231PS, Opcode::VFMADD231PD),
            (false, true) => by_precision(ty, Opcode::VFMSUB231PS, Opcode::VFMSUB231PD),
            (true, false) => by_precision(ty, Opcode::VFNMADD231PS, Opcode::VFNMADD231PD),
            (true, true) => by_precision(ty, Opcode::VFNMSUB231PS, Opcode::VFNMSUB231PD),
        };
        // Only the last operand can be memory.
        let is_load =
            |value| matches!(self.dag.opcode_of(value), Some(DagOp::Load(_))) && self.has_one_use(value);
        let (a, b) = if is_load(a) && !is_load(b) { (b, a) } else { (a, b) };
        self.row(row, ty, &[addend, a, b])
    }

    /// `copysign` or a minimum or maximum. A scalar is taken as the first lane of a vector.
    fn on_whole_registers(&mut self, intrinsic: Intrinsic, node: Node) -> Value {
        let (ty, operands) = (self.dag.ty(node), self.defined_args(node));
        let whole = if ty.is_vector() { ty } else { Type::vector(ty, 128 / ty.bits()) };
        let [a, b] =
            operands.map(|value| if ty.is_vector() { value } else { self.scalar_to_vector(whole, value) });
        let result = match intrinsic {
            Intrinsic::CopySign => self.copy_sign(whole, a, b),
            _ => self.float_extreme(intrinsic, self.dag.flags(node), ty, a, b),
        };
        let result = self.as_type(result, whole);
        if ty.is_vector() { result } else { self.dag.extract_lane(result, 0) }
    }

    /// Whether a value is a constant of which no lane is a zero or a NaN.
    fn is_ordinary_constant(&self, value: Value) -> bool {
        let ty = self.dag.type_of(value);
        let number = |bits: u64| by_precision(ty, f32::from_bits(bits as u32).into(), f64::from_bits(bits));
        self.constant_lanes(value, ty.scalar_bits())
            .is_some_and(|lanes| lanes.iter().all(|&lane| number(lane).abs() > 0.0))
    }

    fn float_extreme(&mut self, intrinsic: Intrinsic, flags: Flags, ty: Type, a: Value, b: Value) -> Value {
        use Intrinsic::*;
        let (whole, greatest) = (self.dag.type_of(a), matches!(intrinsic, MaxNum | Maximum | MaximumNum));
        let (row, keeps_nan) = (extreme_row(greatest, ty), matches!(intrinsic, Minimum | Maximum));
        // For a NaN or for two zeros the row gives its second operand.
        if self.is_ordinary_constant(b) {
            return self.row(row, whole, &if keeps_nan { [b, a] } else { [a, b] });
        }
        let [first, second] = if flags.contains(Flags::NSZ) || matches!(intrinsic, MinNum | MaxNum) {
            [b, a]
        } else {
            let (negative, (x, y)) = (self.is_negative(whole, a), if greatest { (a, b) } else { (b, a) });
            [self.choose(whole, negative, x, y), self.choose(whole, negative, y, x)]
        };
        let extreme = self.row(row, whole, &[first, second]);
        if flags.contains(Flags::NNAN) {
            return extreme;
        }
        let tested = [if keeps_nan { first } else { second }; 2];
        let is_nan = match ty.is_vector() {
            true => self.dag.node(DagOp::FCmp(FloatPredicate::Uno), as_ints(whole), &tested),
            false => self.row_imm(
                by_precision(ty, Opcode::CMPSS, Opcode::CMPSD),
                as_ints(whole),
                &tested,
                UNORDERED,
            ),
        };
        self.choose(whole, is_nan, first, extreme)
    }
}
