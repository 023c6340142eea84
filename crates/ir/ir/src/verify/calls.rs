//! Calls of functions, intrinsics and inline assembly.

use smallvec::SmallVec;

use super::constants::Constants;
use super::operations::{Operation, same_shape};
use super::{Check, Fault, attributes, fault, is_value_type};
use crate::{
    AttrKind, AttrList, AttrPlace, CallConv, CallInfo, CastOp, Function, InlineAsm, Inst, Intrinsic, Module,
    Op, Tail, Type, TypeKind, Value,
};

/// How many kinds of call are remembered.
const REMEMBERED: usize = 1024;

/// Calls whose types and attributes have passed. Most calls of a module are like an earlier one.
#[derive(Default)]
pub(super) struct Accepted {
    /// Attributes without bundles, and a signature whose arguments are all values.
    calls: Vec<Option<(AttrList, Type)>>,
    /// By intrinsic: the attributes, the result and the arguments of the latest call without bundles.
    intrinsics: Vec<Option<(AttrList, Type, Types)>>,
}

type Types = SmallVec<[Type; 4]>;

/// A call of any kind.
pub(super) struct Call<'a> {
    pub(super) module: &'a Module,
    pub(super) function: &'a Function,
    pub(super) inst: Inst,
    pub(super) operation: &'a Operation<'a>,
}

impl<'a> Call<'a> {
    /// The arguments among operands that end with those of the bundles.
    #[inline]
    fn without_bundles(&self, operands: &'a [Value], attrs: AttrList) -> Result<&'a [Value], Fault> {
        let bundles = &self.module.cx.attr_list(attrs).bundles;
        let bundled: usize = bundles.iter().map(|bundle| bundle.len as usize).sum();
        require!(bundled <= operands.len(), "the operand bundles lack operands");
        let (args, bundled) = operands.split_at(operands.len() - bundled);
        require!(bundled.iter().all(|operand| operand.as_block().is_none()), "a bundle cannot hold a block");
        Ok(args)
    }

    /// Checks a `call`, `invoke` or `callbr`.
    pub(super) fn check(&self, info: CallInfo, constants: &Constants, accepted: &mut Accepted) -> Check {
        let Self { module, function, inst, operation } = *self;
        let cx = &module.cx;
        let Some(callee_index) = function.callee_index(inst) else {
            return Err(fault(format_args!("expected a callee")));
        };
        let (callee, targets) =
            (operation.operands[callee_index], operation.operands.len() - callee_index - 1);
        require!(operation.types[callee_index].is_ptr(), "the callee must be a pointer");
        require!({ info.signature }.kind() == TypeKind::Function, "the call's type must be a function type");
        let signature = cx.signature(info.signature);
        let intrinsic = callee.as_global().filter(|&id| !constants.has_passed(id));
        let mut args = &operation.operands[..callee_index];

        if accepted.calls.is_empty() {
            accepted.calls.resize(REMEMBERED, None);
        }
        let hash = info.attrs.0.wrapping_mul(37) ^ { info.signature }.payload();
        let (slot, key) =
            (&mut accepted.calls[hash as usize % REMEMBERED], Some((info.attrs, info.signature)));
        if *slot != key || !signature.params.iter().eq(&operation.types[..callee_index]) {
            args = self.without_bundles(args, info.attrs)?;
            self.check_arguments(info, &operation.types[..args.len()], intrinsic.is_some())?;
            if intrinsic.is_none() && callee_index == signature.params.len() {
                *slot = key;
            }
        }
        operation.gives(signature.result)?;

        let asm = callee.as_const().and_then(|callee| cx.as_inline_asm(callee));
        match operation.op {
            Op::Invoke(_) => require!(targets == 2, "expected a normal and an unwind target"),
            Op::CallBr(_) => {
                require!(targets >= 1 && asm.is_some(), "expected inline assembly and its targets")
            }
            _ => require!(targets == 0, "a `call` has no targets"),
        }
        if let Some(asm) = asm {
            self.check_asm(asm, info, args, targets)?;
        }
        if let Some(id) = intrinsic {
            self.check_declared_intrinsic(id, info, args)?;
        }
        if info.tail == Tail::MustTail { self.check_must_tail(info) } else { Ok(()) }
    }

    fn check_arguments(&self, info: CallInfo, types: &[Type], is_intrinsic: bool) -> Check {
        let cx = &self.module.cx;
        let signature = cx.signature(info.signature);
        let (fixed, count, result) = (signature.params.len(), types.len(), signature.result);
        require!(
            count == fixed || signature.variadic && count > fixed,
            "expected {fixed} arguments, found {count}"
        );
        for (index, &found) in types.iter().enumerate() {
            let expected = signature.params.get(index).copied().unwrap_or(found);
            require!(found == expected, "argument {} must be {expected:?}, not {found:?}", index + 1);
            require!(
                is_value_type(cx, found) || found == Type::METADATA && is_intrinsic,
                "an argument cannot be {found:?}"
            );
        }
        require!(result == Type::VOID || is_value_type(cx, result), "a call cannot give {result:?}");
        attributes::check_list(cx, info.attrs, result, types.iter().copied())
    }

    /// An `llvm.*` function that has no operation of its own, or that is invoked.
    fn check_declared_intrinsic(&self, id: crate::GlobalId, info: CallInfo, args: &[Value]) -> Check {
        let (cx, global) = (&self.module.cx, self.module.global(id));
        let name = &*global.display_name();
        require!(global.value_type == { info.signature }, "the call does not have the type of `@{name}`");
        require!(
            matches!(
                global.as_function().and_then(|header| header.intrinsic),
                None | Some(Intrinsic::DoNothing)
            ),
            "`@{name}` cannot be invoked, nor called with this signature"
        );
        for (index, arg) in args.iter().enumerate() {
            let is_number = |constant| cx.as_int(constant).is_some() || cx.as_float_bits(constant).is_some();
            require!(
                !self.module.attrs_of(id, AttrPlace::Param(index)).has(AttrKind::ImmArg)
                    || arg.as_const().and_then(|constant| cx.splat_lane(constant)).is_some_and(is_number),
                "argument {} of `@{name}` must be a constant number",
                index + 1
            );
        }
        Ok(())
    }

    fn check_asm(&self, asm: &InlineAsm, info: CallInfo, args: &[Value], targets: usize) -> Check {
        let (cx, result) = (&self.module.cx, self.operation.ty);
        let (mut outputs, mut inputs, mut labels) = (0, 0, 0);
        for constraint in asm.constraints.split(|&byte| byte == b',').filter(|_| !asm.constraints.is_empty())
        {
            match constraint {
                [] => return Err(fault(format_args!("an assembly constraint is empty"))),
                [b'~', ..] => {}
                [b'!', ..] => labels += 1,
                [b'=', b'*', ..] | [b'*', ..] => {
                    require!(
                        cx.attrs_at(info.attrs, AttrPlace::Param(inputs)).has(AttrKind::ElementType),
                        "the operand of an indirect constraint needs `elementtype`"
                    );
                    inputs += 1;
                }
                [b'=', ..] => outputs += 1,
                _ => inputs += 1,
            }
        }
        require!(inputs == args.len(), "the constraints take {inputs} arguments, not {}", args.len());
        let fits = match outputs {
            0 => result == Type::VOID,
            1 => result != Type::VOID && result.kind() != TypeKind::Struct,
            _ => result.kind() == TypeKind::Struct && cx.element_count(result) == outputs,
        };
        require!(fits, "the constraints have {outputs} outputs, which {result:?} does not hold");
        let indirect = if let Op::CallBr(_) = self.operation.op { targets - 1 } else { 0 };
        require!(labels == indirect, "the constraints have {labels} labels for {indirect} indirect targets");
        Ok(())
    }

    fn check_must_tail(&self, info: CallInfo) -> Check {
        let Self { module, function, inst, .. } = *self;
        let (cx, caller) = (&module.cx, module.global(function.id()));
        let (mut result, mut next) = (inst, function.next_inst(inst));
        if let Some(cast) = next.filter(|&next| function.op(next) == Op::Cast(CastOp::Bitcast)) {
            require!(function.operands(cast) == [inst.into()], "a cast after a `musttail` call must use it");
            (result, next) = (cast, function.next_inst(cast));
        }
        let passes_on = |value: &Value| {
            *value == result.into() || value.as_const().is_some_and(|value| cx.is_undef_or_poison(value))
        };
        require!(
            next.is_some_and(
                |ret| function.op(ret) == Op::Ret && function.operands(ret).iter().all(passes_on)
            ),
            "a `musttail` call must be followed by the return of its result"
        );
        let conv = caller.as_function().map(|header| header.conv);
        require!(conv == Some(info.conv), "a `musttail` call must use its caller's convention");
        let (ours, theirs) = (cx.signature(caller.value_type), cx.signature(info.signature));
        // `tailcc` and `swifttailcc` let the callee resize the argument area.
        let any_params = matches!(info.conv, CallConv::TAIL | CallConv(20));
        require!(
            ours.result == theirs.result
                && ours.variadic == theirs.variadic
                && (any_params || ours.params == theirs.params),
            "a `musttail` call must have its caller's signature"
        );
        for place in (0..ours.params.len()).map(AttrPlace::Param).filter(|_| !any_params) {
            let (ours, theirs) = (module.attrs_of(function.id(), place), cx.attrs_at(info.attrs, place));
            for kind in [AttrKind::ByVal, AttrKind::StructRet, AttrKind::InReg] {
                require!(
                    ours.has(kind) == theirs.has(kind) && ours.ty(kind) == theirs.ty(kind),
                    "a `musttail` call must have `{}` where its caller has",
                    kind.name()
                );
            }
        }
        Ok(())
    }

    /// Checks a call of a known intrinsic.
    pub(super) fn check_intrinsic(
        &self,
        intrinsic: Intrinsic,
        attrs: AttrList,
        accepted: &mut Accepted,
    ) -> Check {
        let (cx, result) = (&self.module.cx, self.operation.ty);
        let (mut args, mut types) = (self.operation.operands, self.operation.types);
        if accepted.intrinsics.len() <= intrinsic as usize {
            accepted.intrinsics.resize(intrinsic as usize + 1, None);
        }
        let latest = &mut accepted.intrinsics[intrinsic as usize];
        if latest.as_ref().is_none_or(|latest| (latest.0, latest.1, &*latest.2) != (attrs, result, types)) {
            args = self.without_bundles(args, attrs)?;
            types = &types[..args.len()];
            require!(
                intrinsic.overloads(cx, result, types).is_some(),
                "the intrinsic cannot take {types:?} and give {result:?}"
            );
            attributes::check_list(cx, attrs, result, types.iter().copied())?;
            if args.len() == self.operation.operands.len() {
                *latest = Some((attrs, result, types.into()));
            }
        }
        for (index, arg) in args.iter().enumerate() {
            require!(
                !intrinsic.is_immediate(index) || arg.as_const().and_then(|arg| cx.as_u64(arg)).is_some(),
                "argument {} must be an integer constant",
                index + 1
            );
        }
        self.check_intrinsic_rules(intrinsic, args, types)
    }

    /// What an intrinsic's signature cannot say.
    fn check_intrinsic_rules(&self, intrinsic: Intrinsic, args: &[Value], types: &[Type]) -> Check {
        use Intrinsic::*;
        let (cx, result) = (&self.module.cx, self.operation.ty);
        let immediate = |index: usize| args[index].as_const().and_then(|arg| cx.as_u64(arg)).unwrap_or(0);
        let like_first = |other: Type| {
            require!(same_shape(types[0], other), "{:?} and {other:?} differ in length", types[0]);
            Ok(())
        };
        let fits_in = |part: Type, whole: Type, start: u64| {
            let end = start.saturating_add(part.lanes().into());
            require!(
                part.scalar() == whole.scalar()
                    && start.is_multiple_of(part.lanes().into())
                    && (part.kind() != whole.kind() || end <= whole.lanes().into()),
                "{whole:?} has no aligned {part:?} at lane {start}"
            );
            Ok(())
        };
        match intrinsic {
            LifetimeStart | LifetimeEnd => require!(
                args[0].as_inst().is_some_and(|inst| matches!(self.function.op(inst), Op::Alloca { .. }))
                    || args[0].as_const().is_some_and(|constant| cx.is_poison(constant)),
                "a lifetime marker needs an `alloca` or poison"
            ),
            SCmp | UCmp => {
                require!(result.scalar_bits() >= 2, "the result needs at least two bits");
                like_first(result)?;
            }
            LRint | LLRint | LRound | LLRound | FpToSiSat | FpToUiSat => like_first(result)?,
            Ldexp | MaskedScatter => like_first(types[1])?,
            MaskedGather => like_first(result)?,
            Frexp => like_first(cx.element_type(result, 1).unwrap_or(result))?,
            PowI => require!(types[1].is_int(), "the exponent must be a scalar"),
            PtrMask => {
                let bits = result.address_space().map(|space| cx.layout.index_bits(space));
                require!(types[1].int_bits() == bits, "the mask must have the pointer's index width");
                like_first(types[1])?;
            }
            Bswap => require!(result.scalar_bits().is_multiple_of(16), "it needs an even number of bytes"),
            SMulFix | SMulFixSat | SDivFix | SDivFixSat => {
                require!(immediate(2) < result.scalar_bits().into(), "the scale must be below the width");
            }
            UMulFix | UMulFixSat | UDivFix | UDivFixSat => {
                require!(immediate(2) <= result.scalar_bits().into(), "the scale must not exceed the width");
            }
            IsFpClass => require!(immediate(1) < 1 << 10, "the mask names classes that do not exist"),
            Prefetch => require!(
                immediate(1) < 2 && immediate(2) < 4 && immediate(3) < 2,
                "the access, locality and cache must be at most 1, 3 and 1"
            ),
            VectorExtract => fits_in(result, types[0], immediate(1))?,
            VectorInsert => fits_in(types[1], result, immediate(2))?,
            IsConstant => require!(is_value_type(cx, types[0]), "it does not work on {:?}", types[0]),
            ThreadLocalAddress => require!(
                (args[0].as_const().and_then(|address| cx.named_global(address))).is_some_and(|id| self
                    .module
                    .global(id)
                    .thread_local
                    .is_some()),
                "the argument must be a thread-local global"
            ),
            VaStart => require!(
                cx.signature(self.module.global(self.function.id()).value_type).variadic,
                "the function takes no variable arguments"
            ),
            _ => {}
        }
        Ok(())
    }
}
