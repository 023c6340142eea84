//! Shifts by a constant, by one amount, and by an amount for each lane.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Opcode};
use smallvec::SmallVec;

use super::Vectors;
use super::build::{by_width, sign_bit, with_lanes};
use super::shuffle::Pick;
use crate::Subtarget;

/// How many nodes deep amounts are searched for being all the same.
const SPLAT_DEPTH: u32 = 4;

/// The rows that shift all lanes by an immediate and by the low 64 bits of a register.
fn uniform_rows(op: BinaryOp, ty: Type) -> Option<[Opcode; 2]> {
    Some(match (op, ty.scalar_bits()) {
        (BinaryOp::Shl, 16) => [Opcode::PSLLW_I, Opcode::PSLLW],
        (BinaryOp::Shl, 32) => [Opcode::PSLLD_I, Opcode::PSLLD],
        (BinaryOp::Shl, 64) => [Opcode::PSLLQ_I, Opcode::PSLLQ],
        (BinaryOp::LShr, 16) => [Opcode::PSRLW_I, Opcode::PSRLW],
        (BinaryOp::LShr, 32) => [Opcode::PSRLD_I, Opcode::PSRLD],
        (BinaryOp::LShr, 64) => [Opcode::PSRLQ_I, Opcode::PSRLQ],
        (BinaryOp::AShr, 16) => [Opcode::PSRAW_I, Opcode::PSRAW],
        (BinaryOp::AShr, 32) => [Opcode::PSRAD_I, Opcode::PSRAD],
        (BinaryOp::AShr, 64) => [Opcode::VPSRAQ_I, Opcode::VPSRAQ],
        _ => return None,
    })
}

/// The row that shifts each lane by an amount of its own.
fn lanewise_shift(op: BinaryOp, ty: Type) -> Option<Opcode> {
    let rows = match op {
        BinaryOp::Shl => [Opcode::VPSLLVW, Opcode::VPSLLVD, Opcode::VPSLLVQ],
        BinaryOp::LShr => [Opcode::VPSRLVW, Opcode::VPSRLVD, Opcode::VPSRLVQ],
        _ => [Opcode::VPSRAVW, Opcode::VPSRAVD, Opcode::VPSRAVQ],
    };
    by_width(ty, [None, Some(0), Some(1), Some(2)]).map(|at| rows[at])
}

impl Subtarget {
    /// The rows for a funnel shift by an immediate and by a vector, and whether they are rotations.
    pub(super) fn funnel_rows(
        &self,
        intrinsic: Intrinsic,
        ty: Type,
        rotates: bool,
    ) -> Option<([Opcode; 2], bool)> {
        let rotates = rotates && ty.scalar_bits() >= 32;
        let rows = match (intrinsic == Intrinsic::Fshl, rotates, ty.scalar_bits()) {
            (true, true, 32) => [Opcode::VPROLD, Opcode::VPROLVD],
            (true, true, 64) => [Opcode::VPROLQ, Opcode::VPROLVQ],
            (false, true, 32) => [Opcode::VPRORD, Opcode::VPRORVD],
            (false, true, 64) => [Opcode::VPRORQ, Opcode::VPRORVQ],
            (true, _, 16) => [Opcode::VPSHLDW, Opcode::VPSHLDVW],
            (true, _, 32) => [Opcode::VPSHLDD, Opcode::VPSHLDVD],
            (true, _, 64) => [Opcode::VPSHLDQ, Opcode::VPSHLDVQ],
            (false, _, 16) => [Opcode::VPSHRDW, Opcode::VPSHRDVW],
            (false, _, 32) => [Opcode::VPSHRDD, Opcode::VPSHRDVD],
            (false, _, 64) => [Opcode::VPSHRDQ, Opcode::VPSHRDVQ],
            _ => return None,
        };
        self.form_of(rows[0], ty).map(|_| (rows, rotates))
    }
}

impl Vectors<'_, '_> {
    pub(super) fn funnel_shift(&mut self, intrinsic: Intrinsic, node: Node) -> Option<Value> {
        let (ty, [high, low, amounts]) = (self.dag.ty(node), self.defined_args(node));
        let ([by_constant, by_vector], rotates) = self.subtarget.funnel_rows(intrinsic, ty, high == low)?;
        let mut operands =
            SmallVec::from_buf(if intrinsic == Intrinsic::Fshl { [high, low] } else { [low, high] });
        operands.truncate(if rotates { 1 } else { 2 });
        Some(match self.uniform_constant(amounts, ty.scalar_bits()) {
            Some(amount) => self.row_imm(by_constant, ty, &operands, amount as u8),
            None => {
                operands.push(amounts);
                self.row(by_vector, ty, &operands)
            }
        })
    }

    fn uniform_rows(&self, op: BinaryOp, ty: Type) -> Option<[Opcode; 2]> {
        uniform_rows(op, ty).filter(|rows| rows[0] != Opcode::VPSRAQ_I || self.supports(rows[0], ty))
    }

    pub(super) fn shift(&mut self, op: BinaryOp, ty: Type, a: Value, amounts: Value) -> Value {
        let bits = ty.scalar_bits();
        if let Some(amount) = self.uniform_constant(amounts, bits) {
            return self.shift_by_constant(op, ty, a, amount.min(bits.into()) as u32);
        } else if op == BinaryOp::AShr && self.uniform_rows(op, ty).is_none() {
            return self.shift_in_sign(ty, a, amounts);
        }
        let Some(amount) = self.splat_scalar(amounts, SPLAT_DEPTH) else {
            return self.shift_each(op, ty, a, amounts);
        };
        let count = self.shift_count(amount);
        if let Some([_, row]) = uniform_rows(op, ty) {
            return self.row(row, ty, &[a, count]);
        }
        let row = if op == BinaryOp::Shl { Opcode::PSLLW } else { Opcode::PSRLW };
        let (shifted, kept) =
            (self.row(row, ty, &[a, count]), self.dag.binary(op, self.dag.int(Type::I8, -1), amount));
        let kept = self.dag.splat(ty, kept);
        self.bitwise(BinaryOp::And, shifted, kept)
    }

    pub(super) fn shift_by_constant(&mut self, op: BinaryOp, ty: Type, a: Value, amount: u32) -> Value {
        let bits = ty.scalar_bits();
        if amount == 0 || amount >= bits {
            return a;
        } else if op == BinaryOp::AShr
            && let Some(extended) = self.as_sign_extension(ty, a, amount)
        {
            return extended;
        } else if let Some(lanes) = self.constant_lanes(a, bits).filter(|_| op != BinaryOp::AShr) {
            return self.constant(ty, |lane| {
                if op == BinaryOp::Shl { lanes[lane] << amount } else { lanes[lane] >> amount }
            });
        }
        match (op, self.uniform_rows(op, ty)) {
            (BinaryOp::Shl, _) if amount == 1 => self.binary(BinaryOp::Add, ty, a, a),
            (_, Some([row, _])) => self.row_imm(row, ty, &[a], amount as u8),
            (BinaryOp::AShr, None) if amount == bits - 1 => self.is_negative(ty, a),
            (BinaryOp::AShr, None) if amount >= 32 => {
                let dwords = with_lanes(ty, 32);
                let [low, high] =
                    [amount - 32, 31].map(|amount| self.binary_imm(op, dwords, a, amount.into()));
                self.pick(
                    dwords,
                    low,
                    high,
                    |lane| if lane % 2 == 0 { Pick::A(lane + 1) } else { Pick::B(lane) },
                )
            }
            (BinaryOp::AShr, None) => self.shift_in_sign(ty, a, self.dag.int(ty, amount.into())),
            (_, None) => {
                let shifted = self.shift_by_constant(op, with_lanes(ty, 16), a, amount);
                let kept = if op == BinaryOp::Shl { 0xff << amount } else { 0xff >> amount };
                self.binary_imm(BinaryOp::And, ty, shifted, kept)
            }
        }
    }

    /// An arithmetic shift as a logical one, whose result is then extended from where the sign has gone.
    fn shift_in_sign(&mut self, ty: Type, a: Value, amounts: Value) -> Value {
        let [shifted, sign] =
            [a, self.dag.int(ty, sign_bit(ty))].map(|value| self.binary(BinaryOp::LShr, ty, value, amounts));
        let flipped = self.bitwise(BinaryOp::Xor, shifted, sign);
        self.binary(BinaryOp::Sub, ty, flipped, sign)
    }

    fn shift_each(&mut self, op: BinaryOp, ty: Type, a: Value, amounts: Value) -> Value {
        let bits = ty.scalar_bits();
        if let Some(row) = lanewise_shift(op, ty).filter(|&row| self.supports(row, ty)) {
            return self.row(row, ty, &[a, amounts]);
        }
        match (op, bits, self.constant_lanes(amounts, bits)) {
            (BinaryOp::Shl, 8 | 16 | 32, Some(lanes)) => {
                self.binary(BinaryOp::Mul, ty, a, self.constant(ty, |lane| 1 << (lanes[lane] % 32)))
            }
            (BinaryOp::LShr, 16, Some(lanes)) => {
                let factors = self.constant(ty, |lane| 0x1_0000 >> (lanes[lane] % 16));
                let shifted = self.row(Opcode::PMULHUW, ty, &[a, factors]);
                self.pick(
                    ty,
                    shifted,
                    a,
                    |at| if lanes[usize::from(at)] == 0 { Pick::B(at) } else { Pick::A(at) },
                )
            }
            (BinaryOp::Shl, 32, None) if !self.dag.strict_float => {
                // The amount becomes the exponent of a float. 2^31 overflows to the very bits that are wanted.
                let exponents = self.binary_imm(BinaryOp::Shl, ty, amounts, 23);
                let powers = self.binary_imm(BinaryOp::Add, ty, exponents, 1f32.to_bits().into());
                let factors = self.row(Opcode::CVTTPS2DQ, ty, &[powers]);
                self.binary(BinaryOp::Mul, ty, a, factors)
            }
            (_, 32 | 64, _) => self.shift_once_per_lane(op, ty, a, amounts),
            (_, 16, _) if self.has(Features::AVX2) => self.shift_words_as_dwords(op, ty, a, amounts),
            _ => (0..bits.ilog2()).fold(a, |value, step| {
                let at_top = self.binary_imm(BinaryOp::Shl, ty, amounts, (bits - 1 - step).into());
                let (wanted, shifted) =
                    (self.is_negative(ty, at_top), self.binary_imm(op, ty, value, 1 << step));
                self.choose(ty, wanted, shifted, value)
            }),
        }
    }

    /// Shifts the whole of a 128-bit vector by each of its two or four amounts, and takes a lane of each.
    fn shift_once_per_lane(&mut self, op: BinaryOp, ty: Type, a: Value, amounts: Value) -> Value {
        let (known, lanes) = (self.constant_lanes(amounts, ty.scalar_bits()), ty.lanes() as u8);
        let shifted = |this: &mut Self, lane: u8| {
            if let Some(known) = &known {
                return this.binary_imm(op, ty, a, known[usize::from(lane)] as i64);
            }
            let count = this.permute(ty, amounts, |at| match at {
                0 => Pick::A(lane),
                1 if lanes == 4 => Pick::Zero,
                _ => Pick::Any,
            });
            this.row(uniform_rows(op, ty).expect("a shift of 32 or 64 bits")[1], ty, &[a, count])
        };
        let [first, second] = [0, 1].map(|lane| shifted(self, lane));
        if lanes == 2 {
            return self.pick_lanes(ty, first, second, &[Pick::A(0), Pick::B(1)]);
        }
        let [third, fourth] = [2, 3].map(|lane| shifted(self, lane));
        let low = self.pick_lanes(ty, first, second, &[Pick::A(0), Pick::Any, Pick::B(1), Pick::Any]);
        let high = self.pick_lanes(ty, third, fourth, &[Pick::A(2), Pick::Any, Pick::B(3), Pick::Any]);
        self.pick_lanes(ty, low, high, &[Pick::A(0), Pick::A(2), Pick::B(0), Pick::B(2)])
    }

    /// Shifts the even words and the odd ones at the top of a doubleword each.
    fn shift_words_as_dwords(&mut self, op: BinaryOp, ty: Type, a: Value, amounts: Value) -> Value {
        let dwords = with_lanes(ty, 32);
        let parts =
            [(BinaryOp::Shl, 16, BinaryOp::And, 0xffff), (BinaryOp::And, 0xffff_0000, BinaryOp::LShr, 16)];
        let [even, odd] = parts.map(|(raise, raise_imm, isolate, isolate_imm)| {
            let (value, amounts) = (
                self.binary_imm(raise, dwords, a, raise_imm),
                self.binary_imm(isolate, dwords, amounts, isolate_imm),
            );
            self.binary(op, dwords, value, amounts)
        });
        self.pick(ty, even, odd, |lane| if lane % 2 == 0 { Pick::A(lane + 1) } else { Pick::B(lane) })
    }

    /// The scalar that fills every lane of a value.
    fn splat_scalar(&mut self, value: Value, depth: u32) -> Option<Value> {
        let ty = self.dag.type_of(value);
        let Some(node) = value.as_node() else {
            return self
                .uniform_constant(value, ty.scalar_bits())
                .map(|lane| self.dag.int(ty.scalar(), lane as i64));
        };
        match self.dag.opcode(node) {
            _ if depth == 0 => None,
            DagOp::Binary(op @ (BinaryOp::And | BinaryOp::Xor | BinaryOp::Add | BinaryOp::Sub)) => {
                let [a, b] = self.dag.args(node);
                let (a, b) = (self.splat_scalar(a, depth - 1)?, self.splat_scalar(b, depth - 1)?);
                Some(self.dag.binary(op, a, b))
            }
            DagOp::Splat => Some(self.dag.operand(node, 0)),
            DagOp::ExtractSubvector(_) | DagOp::Cast(CastOp::ZExt) => {
                let source = self.dag.operand(node, 0);
                let scalar = self.splat_scalar(source, depth - 1)?;
                Some(self.dag.resize(CastOp::ZExt, scalar, ty.scalar()))
            }
            DagOp::Shuffle(_) => {
                let mut picked = self.dag.mask(node).iter().flatten();
                let lane = *picked.next()?;
                picked.all(|&other| other == lane).then_some(())?;
                let source = self.dag.operand(node, usize::from(u32::from(lane) >= ty.lanes()));
                Some(self.dag.extract_lane(source, u32::from(lane) % ty.lanes()))
            }
            _ => None,
        }
    }
}
