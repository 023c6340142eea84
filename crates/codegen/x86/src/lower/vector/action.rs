//! Which vector operations the processor does better than the generic expansion.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Ordering, Type};
use quillon_selectiondag::{Action, Dag, Node, Opcode as DagOp};
use quillon_x86_asm::Features;

use super::integer::lanewise_row;
use super::{moves_a_quarter, uses_vector_logic};
use crate::Subtarget;
use crate::select::rounding_mode;

impl Subtarget {
    pub(in crate::lower) fn vector_action(&self, dag: &Dag, node: Node) -> Action {
        let (ty, operands) = (dag.ty(node), dag.operands(node));
        let first = operands.first().map_or(ty, |&first| dag.type_of(first));
        let is_native = match dag.opcode(node) {
            DagOp::Binary(op) => op != BinaryOp::FRem && !op.is_division(),
            DagOp::VaArg | DagOp::Foreign(_) => return Action::Custom,
            DagOp::Load(memory) | DagOp::Store(memory) => memory.access.ordering == Ordering::NotAtomic,
            DagOp::FCmp(_) => !dag.strict_float,
            DagOp::UMulWide | DagOp::SMulWide => ty.scalar_bits() <= 32,
            DagOp::Cast(op) | DagOp::CastLow(op) => self.has_cast(op, first, ty, dag.strict_float),
            DagOp::Intrinsic(intrinsic @ (Intrinsic::Fshl | Intrinsic::Fshr)) => {
                self.funnel_rows(intrinsic, ty, operands[0] == operands[1]).is_some()
            }
            DagOp::Concat | DagOp::ExtractSubvector(_) | DagOp::InsertSubvector(_)
                if moves_a_quarter(dag, node) =>
            {
                return Action::Custom;
            }
            DagOp::Masked(intrinsic, _) if self.masked_row(intrinsic, dag, node).is_some() => true,
            DagOp::Masked(..) if ty.bits().max(first.bits()) == 512 => false,
            DagOp::Intrinsic(intrinsic) => {
                ty.is_vector() && self.has_intrinsic(intrinsic, first, ty, dag.strict_float)
            }
            DagOp::ExtractElement | DagOp::InsertElement => {
                dag.as_u64(operands[operands.len() - 1]).is_some_and(|lane| lane < first.lanes().into())
            }
            DagOp::Masked(Intrinsic::MaskedLoad, _) => self.has(Features::AVX) && ty.scalar_bits() >= 32,
            DagOp::Masked(Intrinsic::MaskedStore, _) => self.has(Features::AVX) && first.scalar_bits() >= 32,
            DagOp::Masked(Intrinsic::MaskedGather, _) => {
                self.has(Features::AVX2) && ty.scalar_bits() >= 32 && first.scalar() == Type::I64
            }
            DagOp::Masked(..)
            | DagOp::FCmpSignaling(_)
            | DagOp::AddCarry
            | DagOp::SubBorrow
            | DagOp::AtomicRmw(..)
            | DagOp::CmpXchg(_) => false,
            _ => true,
        };
        match () {
            () if !is_native => Action::Expand,
            // Splitting early lets the halves of one operation feed those of the next.
            () if self.needs_halves(dag, node) => Action::Custom,
            () => Action::Legal,
        }
    }

    /// Whether a node is 256-bit integer arithmetic without AVX2, or 512-bit arithmetic on bytes or words without BW.
    #[inline]
    pub(in crate::lower) fn needs_halves(&self, dag: &Dag, node: Node) -> bool {
        let ty = dag.ty(node);
        ty.is_vector()
            && match ty.bits() {
                256 => !self.has(Features::AVX2),
                512 => ty.scalar_bits() < 32 && !self.has(Features::AVX512BW),
                _ => false,
            }
            && match dag.opcode(node) {
                DagOp::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => false,
                DagOp::Binary(_) | DagOp::ICmp(_) | DagOp::UMulWide | DagOp::SMulWide => ty.scalar().is_int(),
                DagOp::Intrinsic(_) => dag.type_of(dag.operand(node, 0)).scalar().is_int(),
                DagOp::Select => ty.bits() == 512 && dag.type_of(dag.operand(node, 0)).is_vector(),
                _ => false,
            }
    }

    fn has_intrinsic(&self, intrinsic: Intrinsic, from: Type, to: Type, strict: bool) -> bool {
        use Intrinsic::*;
        match intrinsic {
            Abs | Ctpop | Bswap | SMin | SMax | UMin | UMax | FAbs | Sqrt | Ctlz | Cttz => true,
            BitReverse => self.has(Features::SSSE3),
            Fma | FMulAdd => self.has(Features::FMA),
            _ if uses_vector_logic(intrinsic, strict) => true,
            Round => self.has(Features::SSE4_1) && !strict,
            LRint | LLRint => to.scalar() == Type::I32,
            _ if rounding_mode(intrinsic).is_some() => self.has(Features::SSE4_1),
            _ => lanewise_row(intrinsic, from).is_some(),
        }
    }

    fn has_cast(&self, op: CastOp, from: Type, to: Type, strict: bool) -> bool {
        // These are the casts whose rows convert just the lanes that both sides have.
        let lines_up = from.lanes() == to.lanes()
            || from.bits() == 128 && to.bits() == 128 && from.lanes() + to.lanes() == 6;
        match op {
            CastOp::Bitcast | CastOp::ZExt | CastOp::SExt => true,
            _ if !lines_up => false,
            _ if self.conversion_row(op, from, to).is_some() => true,
            CastOp::SiToFp if from.scalar_bits() <= 32 => true,
            CastOp::SiToFp | CastOp::UiToFp => {
                !strict && (from.scalar_bits() <= 32 || to.scalar() == Type::F64)
            }
            CastOp::FpToSi => to.scalar_bits() <= 32,
            CastOp::FpToUi => to.scalar_bits() <= 32 && !strict,
            _ => true,
        }
    }
}
