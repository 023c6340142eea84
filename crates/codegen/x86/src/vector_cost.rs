//! What vector work costs, in about the number of simple instructions that its lowering takes.

use quillon_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Op, Type};
use quillon_target::{Cost, PartialSum, Spread, Summand, VectorOp};
use quillon_x86_asm::Features;

/// Prices vectors of one shape.
pub(crate) struct VectorCosts {
    pub features: Features,
    pub register_bits: u32,
    pub lanes: u32,
}

/// The width of a lane that vector registers can hold.
fn lane_bits(lane: Type) -> Option<u32> {
    match lane {
        Type::PTR => Some(64),
        Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64 => Some(lane.bits()),
        _ => None,
    }
}

impl VectorCosts {
    fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// The first price with a feature, and the second without.
    fn with(&self, feature: Features, cost: u32, otherwise: u32) -> u32 {
        if self.has(feature) { cost } else { otherwise }
    }

    /// How many registers the lanes take at a width. Only AVX2 has 256-bit integer arithmetic.
    fn registers(&self, bits: u32, is_float: bool) -> u32 {
        let is_wide = is_float || self.has(Features::AVX2);
        (self.lanes * bits).div_ceil(if is_wide { self.register_bits.max(128) } else { 128 })
    }

    pub(crate) fn of(&self, work: VectorOp, lane: Type) -> Option<Cost> {
        let bits = lane_bits(lane).filter(|_| self.has(Features::SSE2))?;
        let registers = self.registers(bits, lane.is_float());
        // Shuffles work within halves of 128 bits.
        let crossing = u32::from(self.lanes * bits / registers > 128);
        let permute = match bits {
            8 => self.with(Features::SSSE3, 1 + crossing, 9),
            16 => self.with(Features::SSSE3, 1 + crossing, 3),
            _ => 1,
        };
        let has_masks = self.has(Features::AVX512VL | Features::AVX512BW);
        let can_mask = (has_masks || self.has(Features::AVX) && bits >= 32) && self.lanes * bits >= 128;
        Some(Cost(match work {
            VectorOp::Lanewise { op: Op::Cast(op), operand, .. } => self.cast(op, operand, lane)?,
            VectorOp::Lanewise { op, operand, last } => {
                let bits = lane_bits(operand)?;
                self.registers(bits, operand.is_float()) * self.lanewise(op, bits, last)?
            }
            VectorOp::Access => registers + u32::from(self.lanes * bits < 32),
            VectorOp::MaskedLoad => can_mask.then_some(2 * registers)?,
            VectorOp::MaskedStore if can_mask => registers * if has_masks { 2 } else { 8 },
            VectorOp::MaskedStore => 4 * self.lanes + registers,
            VectorOp::Broadcast => u32::from(!lane.is_float()) + self.with(Features::AVX2, 1, 1 + 16 / bits),
            VectorOp::Build if lane.is_float() => self.lanes - registers,
            VectorOp::Build if bits == 8 => self.lanes * self.with(Features::SSE4_1, 2, 3),
            VectorOp::Build => 2 * self.lanes - registers,
            VectorOp::Extract => 1 + u32::from(!lane.is_float()),
            VectorOp::Blend => registers * self.with(Features::SSE4_1, 1, if bits == 64 { 1 } else { 3 }),
            VectorOp::Permute => registers * permute,
            VectorOp::Deinterleave(ways) | VectorOp::Interleave(ways) => {
                let is_merge = matches!(work, VectorOp::Interleave(_));
                let each = match (ways.is_power_of_two(), is_merge) {
                    // Each shuffle takes any lanes of two registers.
                    _ if has_masks && bits >= 16 => ways - 1,
                    (true, true) => ways.ilog2() + crossing,
                    (true, false) if bits >= 32 => ways - 1 + crossing,
                    (true, false) => 2 * ways - 1 + crossing,
                    (false, _) if bits >= 32 => ways + crossing,
                    (false, _) => {
                        ways * (self.with(Features::SSSE3, 1, permute) + 1) - 1 + 4 * ways * crossing
                    }
                };
                registers * each * if is_merge { ways } else { 1 }
            }
            VectorOp::Reduce(reduction) => {
                let step = match reduction {
                    Intrinsic::ReduceMul => {
                        self.lanewise(Op::Binary(BinaryOp::Mul), bits, Spread::Varying)?
                    }
                    Intrinsic::ReduceSMax
                    | Intrinsic::ReduceSMin
                    | Intrinsic::ReduceUMax
                    | Intrinsic::ReduceUMin => self.extremum(Intrinsic::SMax, bits),
                    _ => 1,
                };
                (registers - 1) * step
                    + (self.lanes / registers).ilog2() * (1 + step)
                    + u32::from(!lane.is_float())
            }
        }))
    }

    fn compare(&self, bits: u32) -> u32 {
        if bits == 64 { self.with(Features::SSE4_2, 1, 7) } else { 1 }
    }

    fn select(&self) -> u32 {
        self.with(Features::SSE4_1, 1, 3)
    }

    fn extremum(&self, which: Intrinsic, bits: u32) -> u32 {
        let is_signed = matches!(which, Intrinsic::SMax | Intrinsic::SMin);
        match (bits, is_signed) {
            (8, false) | (16, true) => 1,
            (..=32, _) if self.has(Features::SSE4_1) => 1,
            (64, _) if self.has(Features::AVX512VL) => 1,
            (16, false) => 2,
            _ => self.compare(bits) + self.select() + if is_signed { 0 } else { 2 },
        }
    }

    fn shift(&self, op: BinaryOp, bits: u32, amount: Spread) -> u32 {
        let is_uniform = matches!(amount, Spread::Constant | Spread::Uniform);
        let is_signed = op == BinaryOp::AShr;
        match bits {
            8 if is_uniform => 2 + 2 * u32::from(is_signed),
            64 if is_uniform || self.has(Features::AVX2) => 1 + 3 * u32::from(is_signed),
            _ if is_uniform => 1,
            16 if op == BinaryOp::Shl && amount == Spread::Constants => 1,
            8 => 18,
            16 => self.with(Features::AVX2, 8, 20),
            32 => self.with(Features::AVX2, 1, 12),
            _ => 5 + 5 * u32::from(is_signed),
        }
    }

    /// The price for one register of operands.
    fn lanewise(&self, op: Op, bits: u32, last: Spread) -> Option<u32> {
        use BinaryOp::*;
        use Intrinsic::*;
        Some(match op {
            Op::Binary(Add | Sub | And | Or | Xor | FAdd | FSub | FMul) | Op::FNeg | Op::FCmp(_) => 1,
            Op::Binary(Mul) => match bits {
                8 => 6,
                16 => 1,
                32 => self.with(Features::SSE4_1, 2, 6),
                _ => self.with(Features::AVX512VL | Features::AVX512DQ, 2, 7),
            },
            Op::Binary(op @ (Shl | LShr | AShr)) => self.shift(op, bits, last),
            Op::Binary(op @ (UDiv | SDiv | URem | SRem)) if last == Spread::Constant && bits <= 32 => {
                let quotient = match (bits, op) {
                    (16, _) => 3,
                    (32, SDiv | SRem) => self.with(Features::SSE4_1, 8, 13),
                    _ => 8,
                };
                quotient
                    + if matches!(op, URem | SRem) { self.lanewise(Op::Binary(Mul), bits, last)? } else { 0 }
            }
            Op::Binary(FDiv) | Op::Intrinsic(Sqrt, _) => 5,
            Op::Freeze => 0,
            Op::Gep(_) => 2,
            Op::Select => self.select(),
            Op::ICmp(IntPredicate::Eq | IntPredicate::Ne) if bits == 64 => self.with(Features::SSE4_1, 1, 3),
            Op::ICmp(predicate) => self.compare(bits) + u32::from(predicate.is_unsigned()),
            Op::Intrinsic(intrinsic, _) => match intrinsic {
                SMax | SMin | UMax | UMin => self.extremum(intrinsic, bits),
                Abs if bits == 64 => 4,
                Abs => self.with(Features::SSSE3, 1, 3),
                SAddSat | UAddSat | SSubSat | USubSat if bits <= 16 => 1,
                UAddSat | USubSat => 2 + self.extremum(UMin, bits),
                SAddSat | SSubSat => 5 + 2 * self.compare(bits) + self.select(),
                Bswap => self.with(Features::SSSE3, 1, 7),
                BitReverse if self.has(Features::SSSE3) => 7,
                Ctpop => self.with(Features::SSSE3, 6, 10) + bits.ilog2() - 3,
                Ctlz | Cttz => self.with(Features::SSSE3, 6, 14) + 4 * (bits.ilog2() - 3),
                Fshl | Fshr => {
                    2 * self.shift(LShr, bits, last) + if last == Spread::Constant { 1 } else { 3 }
                }
                FAbs => 1,
                CopySign => 3,
                FMulAdd => self.with(Features::FMA, 1, 2),
                Fma if self.has(Features::FMA) => 1,
                MinNum | MaxNum => 2 + self.select(),
                Minimum | Maximum | MinimumNum | MaximumNum => 4 + 2 * self.select(),
                Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven if self.has(Features::SSE4_1) => 1,
                Round if self.has(Features::SSE4_1) => 4,
                _ => return None,
            },
            _ => return None,
        })
    }

    /// Changes the width of integer lanes.
    fn resize(&self, op: CastOp, from: u32, to: u32) -> u32 {
        let widths = (from.min(to).ilog2()..from.max(to).ilog2()).map(|log| 1 << log);
        if from > to && op == CastOp::SExt && self.register_bits == 512 {
            // A mask has no width of lanes, but those of several registers are joined in general ones.
            4 * (self.registers(from, false) - self.registers(to, false))
        } else if from > to {
            // The lanes are masked, then packed in steps. Those of 64 bits are just picked.
            let masks = if from == 64 && to == 32 { 0 } else { self.registers(from.min(32), false) };
            let crossing = u32::from(self.has(Features::AVX2) && self.lanes * from > 128);
            let packs: u32 = widths.map(|bits| self.registers(bits, false)).sum();
            masks * if (from, to) == (32, 16) { self.with(Features::SSE4_1, 1, 2) } else { 1 }
                + packs
                + crossing
        } else if self.has(Features::SSE4_1) && from < to {
            2 * self.registers(to, false) - self.registers(from, false)
        } else {
            let unpacks: u32 = widths.map(|bits| self.registers(2 * bits, false)).sum();
            unpacks + if op == CastOp::SExt && from < to { self.registers(to, false) } else { 0 }
        }
    }

    fn cast(&self, op: CastOp, from: Type, to: Type) -> Option<u32> {
        let (narrow, wide) = (lane_bits(from)?, lane_bits(to)?);
        let converts = self.registers(narrow.max(wide).max(32), true);
        let moves = converts - self.registers(narrow.min(wide).max(32), true);
        Some(match op {
            CastOp::Bitcast => 0,
            CastOp::Trunc | CastOp::ZExt | CastOp::SExt | CastOp::PtrToInt | CastOp::IntToPtr => {
                self.resize(op, narrow, wide)
            }
            CastOp::FpExt | CastOp::FpTrunc => converts + moves,
            CastOp::SiToFp | CastOp::UiToFp if narrow < 32 => {
                self.resize(CastOp::SExt, narrow, 32) + converts + moves
            }
            CastOp::SiToFp if narrow == 32 => converts + moves,
            CastOp::UiToFp if narrow == 32 => 6 * converts,
            CastOp::SiToFp | CastOp::UiToFp if to == Type::F64 => 8 * converts,
            CastOp::FpToSi | CastOp::FpToUi if wide < 32 => converts + moves + self.resize(op, 32, wide),
            CastOp::FpToSi if wide == 32 => converts + moves,
            CastOp::FpToUi if wide == 32 => 6 * converts,
            _ => return None,
        })
    }

    pub(crate) fn partial_sum(&self, summand: Summand) -> Option<PartialSum> {
        let (name, lane, lanes, feature) = match (summand, self.lanes) {
            (Summand::ByteDistance, 16) => ("llvm.x86.sse2.psad.bw", Type::I64, 2, Features::SSE2),
            (Summand::ByteDistance, 32) => ("llvm.x86.avx2.psad.bw", Type::I64, 4, Features::AVX2),
            (Summand::WordProduct, 8) => ("llvm.x86.sse2.pmadd.wd", Type::I32, 4, Features::SSE2),
            (Summand::WordProduct, 16) => ("llvm.x86.avx2.pmadd.wd", Type::I32, 8, Features::AVX2),
            _ if self.register_bits < 512 => return None,
            (Summand::ByteDistance, 64) => ("llvm.x86.avx512.psad.bw.512", Type::I64, 8, Features::AVX512BW),
            (Summand::WordProduct, 32) => ("llvm.x86.avx512.pmaddw.d.512", Type::I32, 16, Features::AVX512BW),
            _ => return None,
        };
        self.has(feature).then_some(PartialSum { name, result: Type::vector(lane, lanes) })
    }
}
