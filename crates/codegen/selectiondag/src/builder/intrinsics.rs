//! Intrinsics. Most become a node of the same name; these are the others.

use quillon_ir::{
    self as ir, Align, AttrPlace, BinaryOp, CastOp, ConstData, FloatPredicate, Inst, Intrinsic, Type,
};

use super::Lowering;
use super::memory::Pointer;
use super::values::Values;
use crate::{CodegenError, Memory, Opcode, Result, SystemOp, Value};

impl Lowering<'_, '_> {
    /// The leaves of a call's arguments, without those that are metadata.
    fn arguments(&mut self, inst: Inst) -> Result<Values> {
        let mut values = Values::new();
        for &arg in self.function.call_args(self.cx, inst) {
            if self.ir_type(arg) != Type::METADATA {
                self.push_leaves(arg, &mut values)?;
            }
        }
        Ok(values)
    }

    pub(super) fn intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) -> Result<()> {
        use Intrinsic::*;
        match intrinsic {
            LifetimeEnd if self.options.hints => {
                self.end_lifetime(inst);
                return Ok(());
            }
            LifetimeStart | LifetimeEnd | InvariantEnd | Assume | NoAliasScopeDecl | SideEffect
            | DoNothing | VaEnd => {
                return Ok(());
            }
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                return self.memory_intrinsic(inst, intrinsic);
            }
            _ => {}
        }
        let mut args = self.arguments(inst)?;
        if intrinsic.is_speculatable() && !matches!(intrinsic, VectorInsert | VectorExtract) {
            args.iter_mut().for_each(|arg| *arg = self.settled(*arg));
        }
        let pointer = self.dag.pointer_type();
        let ty = self.leaves_of(self.function.ty(inst))?.first().map_or(Type::VOID, |leaf| leaf.ty);
        let value = match intrinsic {
            Expect
            | ExpectWithProbability
            | LaunderInvariantGroup
            | StripInvariantGroup
            | ThreadLocalAddress => args[0],
            ArithmeticFence => self.dag.node(Opcode::Freeze, ty, &args),
            InvariantStart => self.dag.poison(ty),
            // What is left of these two after the passes that answer them gets the answer "unknown".
            IsConstant => self.dag.int(ty, 0),
            ObjectSize => self.dag.int(ty, if self.dag.is_zero(args[1]) { -1 } else { 0 }),
            PtrMask => {
                let mask = self.dag.resize(CastOp::ZExt, args[1], ty);
                self.dag.binary(BinaryOp::And, args[0], mask)
            }
            LoadRelative => {
                let offset = self.dag.resize(CastOp::SExt, args[1], pointer);
                let entry = self.dag.binary(BinaryOp::Add, args[0], offset);
                let distance = self.dag.load(Type::I32, entry, Memory::plain(Align::ONE));
                let distance = self.dag.resize(CastOp::SExt, distance, pointer);
                self.dag.binary(BinaryOp::Add, args[0], distance)
            }
            VaCopy => {
                let size = self.dag.int(pointer, self.target.va_list_size() as i64);
                return self.copy(
                    Pointer::plain(args[0], Align::ONE),
                    Pointer::plain(args[1], Align::ONE),
                    size,
                    false,
                    8,
                );
            }
            VectorReverse => self.permute(args[0], |lane| ty.lanes() - 1 - lane),
            VectorExtract => self.subvector(Opcode::ExtractSubvector, ty, &args, ty),
            VectorInsert => self.subvector(Opcode::InsertSubvector, ty, &args, self.dag.type_of(args[1])),
            MaskedLoad | MaskedGather | MaskedExpandLoad | MaskedStore | MaskedScatter
            | MaskedCompressStore => {
                let attrs = self.function.op(inst).call_attrs().unwrap_or_default();
                let align = self.cx.attrs_at(attrs, AttrPlace::Param(usize::from(ty == Type::VOID))).align();
                return self.define_node(inst, Opcode::Masked(intrinsic, align.unwrap_or(Align::ONE)), &args);
            }
            _ => return self.define_node(inst, Opcode::Intrinsic(intrinsic), &args),
        };
        self.define(inst, value);
        Ok(())
    }

    fn subvector(&mut self, opcode: fn(u32) -> Opcode, ty: Type, args: &[Value], part: Type) -> Value {
        let (&index, vectors) = args.split_last().expect("a verified intrinsic");
        let room = self.dag.type_of(args[0]).lanes().checked_sub(part.lanes());
        match self.dag.as_u64(index).filter(|&index| room.is_some_and(|room| index <= room.into())) {
            Some(_) if part == self.dag.type_of(args[0]) => vectors[vectors.len() - 1],
            Some(index) => self.dag.node(opcode(index as u32), ty, vectors),
            None => self.dag.poison(ty),
        }
    }

    /// A call of an `llvm.*` declaration that has no operation of its own in the IR.
    pub(super) fn named_intrinsic(&mut self, inst: Inst, id: ir::GlobalId) -> Result<()> {
        let full_name = self.dag.module.global(id).display_name();
        let name = &full_name["llvm.".len()..];
        let is = |family: &str| {
            name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        if is("coro") {
            return Err(CodegenError::unsupported(format_args!(
                "a coroutine that has not been split (`{full_name}`)"
            )));
        }
        let (args, ty) = (self.function.call_args(self.cx, inst), self.function.ty(inst));
        let marks_only = [
            "donothing",
            "dbg",
            "var.annotation",
            "codeview.annotation",
            "fake.use",
            "pseudoprobe",
            "pcmarker",
        ];
        if ty == Type::VOID && marks_only.into_iter().any(is) {
            return Ok(());
        }
        let passes_through =
            ["annotation", "ptr.annotation", "ssa.copy", "callbr.landingpad", "preserve.static.offset"];
        if passes_through.into_iter().any(is) && args.first().is_some_and(|&arg| self.ir_type(arg) == ty) {
            let leaves = self.leaf_values(args[0])?;
            self.define_leaves(inst, &leaves);
            return Ok(());
        }
        if ty == Type::I1
            && ["allow.runtime.check", "allow.ubsan.check", "experimental.widenable.condition"]
                .into_iter()
                .any(is)
        {
            self.define(inst, ir::Const::TRUE.into());
            return Ok(());
        }
        let values = self.arguments(inst)?;
        if let Some(leaves) = self.lane_intrinsic(name, &self.leaf_types(ty)?, &values) {
            self.define_leaves(inst, &leaves);
            return Ok(());
        }
        let opcode = match name.strip_prefix("experimental.constrained.") {
            Some(operation) => {
                self.constrained(inst, operation.split('.').next().unwrap_or(operation), &values)
            }
            None if self.is_stack_pointer_read(inst, name) => {
                return self.define_node(inst, Opcode::Intrinsic(Intrinsic::StackSave), &[]);
            }
            None => self.built_in(inst, name).or(Some(Opcode::Foreign(id))),
        };
        self.define_node(
            inst,
            opcode.ok_or_else(|| CodegenError::unsupported(format_args!("this use of `{full_name}`")))?,
            &values,
        )
    }

    fn built_in(&self, inst: Inst, name: &str) -> Option<Opcode> {
        let (op, result, params): (_, _, &[Type]) = match name.trim_end_matches(".p0") {
            "eh.sjlj.setjmp" => (SystemOp::SetJump, Type::I32, &[Type::PTR]),
            "eh.sjlj.longjmp" => (SystemOp::LongJump, Type::VOID, &[Type::PTR]),
            "eh.dwarf.cfa" => (SystemOp::CallFrameAddress, Type::PTR, &[Type::I32]),
            "eh.unwind.init" => (SystemOp::SaveRegisters, Type::VOID, &[]),
            "get.rounding" | "flt.rounds" => (SystemOp::GetRounding, Type::I32, &[]),
            "set.rounding" => (SystemOp::SetRounding, Type::VOID, &[Type::I32]),
            "clear_cache" => (SystemOp::ClearCache, Type::VOID, &[Type::PTR, Type::PTR]),
            _ => return None,
        };
        let args = self.function.call_args(self.cx, inst).iter().map(|&arg| self.ir_type(arg));
        (self.function.ty(inst) == result && args.eq(params.iter().copied())).then_some(Opcode::System(op))
    }

    /// `__builtin_stack_address`, or a global register variable that is the stack pointer.
    fn is_stack_pointer_read(&self, inst: Inst, name: &str) -> bool {
        let register =
            || self.cx.md_string((*self.cx.md_operands(self.metadata_argument(inst, 0)?).first()?)?);
        self.lower_type(self.function.ty(inst)) == Ok(self.dag.pointer_type())
            && (name.starts_with("stackaddress")
                || name.starts_with("read_register") && matches!(register(), Some(b"rsp" | b"sp")))
    }

    fn metadata_argument(&self, inst: Inst, index: usize) -> Option<ir::MdRef> {
        match *self.cx.pooled_data(self.function.operands(inst).get(index)?.as_const()?)? {
            ConstData::Metadata(metadata) => Some(metadata),
            _ => None,
        }
    }

    /// The plain operation behind a constrained one, which [`Dag::strict_float`](crate::Dag) keeps exact and in place.
    fn constrained(&mut self, inst: Inst, operation: &str, values: &[Value]) -> Option<Opcode> {
        self.dag.strict_float = true;
        let ty = self.function.ty(inst);
        let types: Vec<Type> = values.iter().map(|&value| self.dag.type_of(value)).collect();
        if let Some(op) = BinaryOp::from_name(operation) {
            return (op.is_float() && ty.scalar().is_float() && types == [ty, ty])
                .then_some(Opcode::Binary(op));
        }
        if let (Some(op), &[from]) = (CastOp::from_name(operation), &types[..]) {
            let (source, result) = (from.scalar(), ty.scalar());
            let fits = match op {
                CastOp::FpToSi | CastOp::FpToUi => source.is_float() && result.is_int(),
                CastOp::SiToFp | CastOp::UiToFp => source.is_int() && result.is_float(),
                CastOp::FpExt => source.is_float() && result.is_float() && source.bits() < result.bits(),
                CastOp::FpTrunc => source.is_float() && result.is_float() && source.bits() > result.bits(),
                _ => false,
            };
            // `trunc` is the rounding function here, not the cast.
            if op != CastOp::Trunc {
                return (fits && from.with_scalar(result) == ty).then_some(Opcode::Cast(op));
            }
        }
        if let ("fcmp" | "fcmps", &[a, b]) = (operation, &types[..]) {
            let stated = self.cx.md_string(self.metadata_argument(inst, 2)?)?;
            let predicate =
                FloatPredicate::ALL.into_iter().find(|predicate| predicate.name().as_bytes() == stated)?;
            let compare = if operation == "fcmp" { Opcode::FCmp } else { Opcode::FCmpSignaling };
            return (a == b && a.scalar().is_float() && ty == a.with_scalar(Type::I1))
                .then(|| compare(predicate));
        }
        let intrinsic = Intrinsic::from_name(operation)
            .filter(|_| types.first().is_some_and(|ty| ty.scalar().is_float()))?;
        intrinsic.overloads(self.cx, ty, &types).map(|_| Opcode::Intrinsic(intrinsic))
    }
}
