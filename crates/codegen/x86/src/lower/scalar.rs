//! Which scalar operations x86-64 has, and how it gets the others.

use quillon_ir::{Align, BinaryOp, CastOp, IntPredicate, Intrinsic, Ordering, RmwOp, Type};
use quillon_selectiondag::{Action, Dag, Memory, Node, Opcode as DagOp, Result, Value};
use quillon_x86_asm::{Features, Form, Opcode};

use super::row_node;
use super::vector::uses_vector_logic;
use crate::Subtarget;
use crate::select::rounding_mode;

fn legal_if(condition: bool, otherwise: Action) -> Action {
    if condition { Action::Legal } else { otherwise }
}

/// Arithmetic that SSE and the x87 both have.
fn basic_float(ty: Type) -> Action {
    match ty {
        Type::F16 | Type::BF16 => Action::Promote(Type::F32),
        Type::F128 => Action::LibCall,
        _ => Action::Legal,
    }
}

/// What the C library has for `float` and wider.
fn library_float(ty: Type) -> Action {
    if ty.bits() == 16 { Action::Promote(Type::F32) } else { Action::LibCall }
}

fn is_sse(ty: Type) -> bool {
    ty == Type::F32 || ty == Type::F64
}

fn atomic(ty: Type, memory: Memory, native: bool) -> Action {
    let aligned = memory.access.align.bytes() * 8 >= ty.bits().into();
    if aligned && ty.bits() <= 64 { legal_if(native, Action::Expand) } else { Action::LibCall }
}

impl Subtarget {
    pub(super) fn scalar_action(&self, dag: &Dag, node: Node) -> Action {
        let ty = dag.ty(node);
        let first = || dag.type_of(dag.operand(node, 0));
        match dag.opcode(node) {
            DagOp::Binary(BinaryOp::FRem) => library_float(ty),
            DagOp::Binary(op) if op.is_float() => basic_float(ty),
            DagOp::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => Action::Legal,
            DagOp::Binary(op) => {
                legal_if(ty != Type::I1 && (ty.bits() >= 32 || !op.is_division()), Action::Promote(Type::I32))
            }
            DagOp::FCmp(_) | DagOp::FCmpSignaling(_) => basic_float(first()),
            DagOp::Cast(op) => self.cast_action(op, first(), ty),
            DagOp::Intrinsic(intrinsic) if dag.operands(node).is_empty() => {
                legal_if(intrinsic != Intrinsic::DoNothing, Action::Expand)
            }
            DagOp::Intrinsic(intrinsic) if is_sse(ty) && uses_vector_logic(intrinsic, dag.strict_float) => {
                Action::Legal
            }
            DagOp::Intrinsic(intrinsic) if first().is_float() => {
                self.float_intrinsic_action(intrinsic, first(), ty)
            }
            DagOp::Intrinsic(intrinsic) => self.int_intrinsic_action(intrinsic, dag, node),
            DagOp::UMulWide | DagOp::SMulWide => legal_if(ty.bits() >= 32, Action::Expand),
            DagOp::AddCarry | DagOp::SubBorrow => legal_if(ty != Type::I1, Action::Expand),
            DagOp::Load(memory) if memory.access.ordering != Ordering::NotAtomic => atomic(ty, memory, true),
            DagOp::Store(memory) if memory.access.ordering != Ordering::NotAtomic => {
                atomic(first(), memory, true)
            }
            DagOp::CmpXchg(memory) => atomic(ty, memory, true),
            DagOp::AtomicRmw(op, memory) => {
                let logic = matches!(op, RmwOp::And | RmwOp::Or | RmwOp::Xor) && dag.use_count(node) == 0;
                atomic(
                    ty,
                    memory,
                    ty.is_int() && (logic || matches!(op, RmwOp::Xchg | RmwOp::Add | RmwOp::Sub)),
                )
            }
            DagOp::Pair | DagOp::Half { .. } => Action::Expand,
            DagOp::VaArg | DagOp::Foreign(_) => Action::Custom,
            _ => Action::Legal,
        }
    }

    fn cast_action(&self, op: CastOp, from: Type, to: Type) -> Action {
        let is_native = |ty: Type| is_sse(ty) || ty == Type::F80;
        let (int, float) = if from.is_int() { (from, to) } else { (to, from) };
        match op {
            CastOp::FpExt | CastOp::FpTrunc if is_native(from) && is_native(to) => Action::Legal,
            CastOp::FpExt if (from, to) == (Type::F16, Type::F32) && self.has(Features::F16C) => {
                Action::Custom
            }
            CastOp::FpTrunc if (from, to) == (Type::F32, Type::F16) && self.has(Features::F16C) => {
                Action::Custom
            }
            CastOp::FpExt | CastOp::FpTrunc => Action::LibCall,
            CastOp::SiToFp | CastOp::UiToFp | CastOp::FpToSi | CastOp::FpToUi => {
                let signed = matches!(op, CastOp::SiToFp | CastOp::FpToSi);
                match () {
                    () if float.bits() == 16 => Action::Promote(Type::F32),
                    () if int.bits() < 32 || !signed && int == Type::I32 => Action::Custom,
                    () if float == Type::F128 => Action::LibCall,
                    () => legal_if(signed, Action::Expand),
                }
            }
            _ => Action::Legal,
        }
    }

    fn int_intrinsic_action(&self, intrinsic: Intrinsic, dag: &Dag, node: Node) -> Action {
        use Intrinsic::*;
        let (ty, promoted) = (dag.ty(node), Action::Promote(Type::I32));
        match intrinsic {
            Ctpop if !self.has(Features::POPCNT) => Action::Expand,
            Ctpop | Ctlz | Cttz => legal_if(ty.bits() >= 32, promoted),
            _ if ty == Type::I1 => Action::Expand,
            Abs => Action::Legal,
            SCmp | UCmp => legal_if(dag.type_of(dag.operand(node, 0)) != Type::I1, Action::Expand),
            Fshl | Fshr => {
                legal_if(ty.bits() >= 32 || dag.operand(node, 0) == dag.operand(node, 1), Action::Expand)
            }
            Bswap | SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow
            | UMulOverflow => Action::Legal,
            LifetimeEnd | UbsanTrap | Prefetch | VaStart | StackRestore | FrameAddress | ReturnAddress
            | EhTypeIdFor => Action::Legal,
            _ => Action::Expand,
        }
    }

    fn float_intrinsic_action(&self, intrinsic: Intrinsic, ty: Type, result: Type) -> Action {
        use Intrinsic::*;
        let has_fma = is_sse(ty) && self.has(Features::FMA);
        match intrinsic {
            FAbs => Action::Legal,
            Sqrt => basic_float(ty),
            Fma => {
                legal_if(has_fma, if ty.bits() == 16 { Action::Promote(Type::F64) } else { Action::LibCall })
            }
            FMulAdd => legal_if(has_fma, Action::Expand),
            LRint | LLRint => legal_if(is_sse(ty) && result.bits() >= 8, library_float(ty)),
            MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum | CopySign | Canonicalize
            | IsFpClass | FpToSiSat | FpToUiSat => Action::Expand,
            _ if rounding_mode(intrinsic).is_some() => {
                legal_if(is_sse(ty) && self.has(Features::SSE4_1), library_float(ty))
            }
            _ => library_float(ty),
        }
    }

    pub(super) fn lower_scalar(&self, dag: &mut Dag, node: Node) -> Result<bool> {
        let value = match dag.opcode(node) {
            DagOp::Cast(op) => lower_cast(dag, op, dag.operand(node, 0), dag.ty(node)),
            DagOp::VaArg => va_arg(dag, dag.operand(node, 0), dag.ty(node)),
            _ => return Ok(false),
        };
        dag.replace(node, value);
        Ok(true)
    }
}

fn lower_cast(dag: &mut Dag, op: CastOp, source: Value, to: Type) -> Value {
    const CURRENT_ROUNDING: u8 = 4;
    let from = dag.type_of(source);
    // A signed conversion at a greater width covers the whole range of a narrower integer of either kind.
    let wider = |int: Type| if int.bits() < 32 { Type::I32 } else { Type::I64 };
    match op {
        CastOp::SiToFp | CastOp::UiToFp => {
            let wide =
                dag.cast(if op == CastOp::SiToFp { CastOp::SExt } else { CastOp::ZExt }, source, wider(from));
            dag.cast(CastOp::SiToFp, wide, to)
        }
        CastOp::FpToSi | CastOp::FpToUi => {
            let wide = dag.cast(CastOp::FpToSi, source, wider(to));
            dag.cast(CastOp::Trunc, wide, to)
        }
        CastOp::FpTrunc => row_node(dag, (Opcode::VCVTPS2PH, Form::Vex128), CURRENT_ROUNDING, to, &[source]),
        _ => row_node(dag, (Opcode::VCVTPH2PS, Form::Vex128), 0, to, &[source]),
    }
}

/// Takes the next argument from the register save area or, when that is used up, from the stack.
fn va_arg(dag: &mut Dag, list: Value, ty: Type) -> Value {
    let memory = Memory::plain(Align::ONE);
    let size = i64::from(ty.bits().next_power_of_two().max(64) / 8);
    let overflow_field = dag.offset(list, 8);
    let old_overflow = dag.load(Type::I64, overflow_field, memory);
    let padded = dag.offset(old_overflow, size - 1);
    let mut address = dag.binary_imm(BinaryOp::And, padded, -size);
    let mut new_overflow = dag.offset(address, size);
    if ty != Type::F80 && size <= 16 {
        let (field, step, end) = if ty.is_int() { (0, 8, 48) } else { (4, 16, 176) };
        let (offset_field, area_field) = (dag.offset(list, field), dag.offset(list, 16));
        let (offset, area) =
            (dag.load(Type::I32, offset_field, memory), dag.load(Type::I64, area_field, memory));
        let in_register = dag.icmp_imm(IntPredicate::Ult, offset, end);
        let (next, wide_offset) = (dag.offset(offset, step), dag.cast(CastOp::ZExt, offset, Type::I64));
        let (saved, new_offset) =
            (dag.binary(BinaryOp::Add, area, wide_offset), dag.select(in_register, next, offset));
        dag.store(new_offset, offset_field, memory);
        address = dag.select(in_register, saved, address);
        new_overflow = dag.select(in_register, old_overflow, new_overflow);
    }
    dag.store(new_overflow, overflow_field, memory);
    dag.load(ty, address, memory)
}
