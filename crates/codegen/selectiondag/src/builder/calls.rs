//! Calls, arguments and returns, as far as they are the same on every target: extending small integers,
//! taking aggregates apart, and returning through memory what does not fit in registers.

use quillon_ir::{
    self as ir, AttrKind, AttrList, AttrPlace, CallAttrs, CallConv, CallInfo, CallTraits, CastOp, Inst, Op,
    Tail, Type,
};
use quillon_target::LibFunc;
use smallvec::SmallVec;

use super::memory::Pointer;
use super::values::{Leaf, Leaves, Values};
use super::{Flow, Lowering};
use crate::{ArgRole, CallData, Callee, CodegenError, Node, Opcode, Result, Value};

type Types = SmallVec<[Type; 8]>;

/// The attribute lists of a call and of its callee. A function's own list is both.
#[derive(Clone, Copy)]
struct Lists {
    site: AttrList,
    callee: AttrList,
}

impl Lists {
    #[inline]
    fn has(self, traits: CallTraits) -> bool {
        (self.site.traits() | self.callee.traits()).contains(traits)
    }
}

/// A call whose operands are ready.
struct Prepared {
    data: CallData,
    operands: Values,
    lists: Lists,
    leaves: Leaves,
    /// The temporary that the results come back in, if not in registers.
    returned_in: Option<Pointer>,
}

impl Prepared {
    /// Room for [`Lowering::prepare`] to fill, since moving it afterwards would cost as much.
    #[inline(always)]
    fn empty() -> Self {
        Self {
            data: CallData::new(Callee::Operand),
            operands: Values::new(),
            lists: Lists { site: AttrList::EMPTY, callee: AttrList::EMPTY },
            leaves: Leaves::new(),
            returned_in: None,
        }
    }
}

impl<'m> Lowering<'_, 'm> {
    fn own_lists(&self) -> Lists {
        let list = self.dag.module.function_attrs(self.function.id());
        Lists { site: list, callee: list }
    }

    #[inline]
    fn attrs(&self, lists: Lists, place: AttrPlace) -> CallAttrs<'m> {
        let site = self.cx.attrs_at(lists.site, place);
        CallAttrs {
            site,
            callee: if lists.site == lists.callee { site } else { self.cx.attrs_at(lists.callee, place) },
        }
    }

    #[inline]
    fn role(&self, attrs: CallAttrs) -> Result<ArgRole> {
        use AttrKind::*;
        if !attrs.site.has_any(&[ByVal, Nest, InAlloca, Preallocated, SwiftError, SwiftSelf, SwiftAsync])
            && !attrs.callee.has_any(&[ByVal, Nest])
        {
            return Ok(ArgRole::Plain);
        }
        if let Some(kind) = [InAlloca, Preallocated, SwiftError, SwiftSelf, SwiftAsync]
            .into_iter()
            .find(|&kind| attrs.has(kind))
        {
            return Err(CodegenError::unsupported(format_args!("`{}`", kind.name())));
        }
        let Some(ty) = attrs.holding(ByVal).ty(ByVal) else { return Ok(ArgRole::Nest) };
        let size = self.cx.size_of(ty).try_into().ok().filter(|&size| size < 1 << 30);
        let size = size.ok_or_else(|| CodegenError::unsupported("a `byval` argument of 1 GiB or more"))?;
        let stated = attrs
            .holding(AlignStack)
            .int(AlignStack)
            .and_then(ir::Align::new)
            .or(attrs.holding(Align).align());
        Ok(ArgRole::ByVal { size, align: stated.unwrap_or(self.cx.align_of(ty)) })
    }

    /// A small integer, extended as its attributes promise to the other side.
    #[inline]
    fn extend(&mut self, value: Value, attrs: CallAttrs) -> Value {
        let extension = match () {
            () if attrs.has(AttrKind::ZeroExt) => CastOp::ZExt,
            () if attrs.has(AttrKind::SignExt) => CastOp::SExt,
            () => return value,
        };
        match self.dag.type_of(value) {
            ty if ty.is_int() && ty.bits() < 64 => {
                self.dag.resize(extension, value, Type::int(ty.bits().max(32).next_power_of_two()))
            }
            _ => value,
        }
    }

    /// The type in which a value arrives: only the low bit of an unextended `i1` means anything.
    #[inline]
    fn arriving_type(&self, ty: Type, lists: Lists, place: AttrPlace) -> Type {
        if ty == Type::I1 && !self.attrs(lists, place).has(AttrKind::ZeroExt) { Type::I8 } else { ty }
    }

    #[inline]
    fn arrived(&mut self, value: Node, ty: Type) -> Value {
        if self.dag.ty(value) == ty { value.into() } else { self.dag.cast(CastOp::Trunc, value.into(), ty) }
    }

    /// Gives an instruction the results from `first` on.
    #[inline(always)]
    fn define_arrived(&mut self, inst: Inst, first: Node, leaves: &[Leaf]) {
        if let [only] = leaves {
            let value = self.arrived(first, only.ty);
            return self.define_leaves(inst, &[value]);
        }
        let mut values = Values::new();
        for (index, leaf) in leaves.iter().enumerate() {
            values.push(self.arrived(self.dag.result(first, index), leaf.ty));
        }
        self.define_leaves(inst, &values);
    }

    #[inline]
    fn returns_in_registers(&self, conv: CallConv, leaves: &Leaves) -> bool {
        match leaves[..] {
            [] => true,
            [only] if only.ty.is_int() && only.ty.bits() <= self.dag.pointer_type().bits() => true,
            _ => {
                self.target.returns_in_registers(conv, &leaves.iter().map(|leaf| leaf.ty).collect::<Types>())
            }
        }
    }

    fn own_header(&self) -> (&'m ir::FunctionHeader, &'m ir::Signature) {
        let global = self.dag.module.global(self.function.id());
        (global.as_function().expect("a body belongs to a function"), self.cx.signature(global.value_type))
    }

    pub(super) fn receive_arguments(&mut self) -> Result<()> {
        let ((header, signature), lists) = (self.own_header(), self.own_lists());
        let mut data =
            CallData { conv: header.conv, variadic: signature.variadic, ..CallData::new(Callee::Operand) };
        if header.gc.is_some() {
            return Err(CodegenError::unsupported("a garbage collection strategy (`gc`)"));
        }
        let mut types = Types::new();
        let returns_in_memory = !self.returns_in_registers(header.conv, &self.leaves_of(signature.result)?);
        if returns_in_memory {
            types.push(self.dag.pointer_type());
        }
        let mut sret = None;
        for (index, &ty) in signature.params.iter().enumerate() {
            let attrs = self.attrs(lists, AttrPlace::Param(index));
            match self.role(attrs)? {
                ArgRole::Plain => {}
                role => data.set_role(types.len(), role),
            }
            if attrs.has(AttrKind::StructRet) {
                sret = Some(types.len());
            }
            let passed = if self.promised_extension(ty, attrs.site).is_some() { Type::I32 } else { ty };
            for leaf in &self.leaves_of(passed)? {
                types.push(self.arriving_type(leaf.ty, lists, AttrPlace::Param(index)));
            }
        }
        let id = self.dag.add_call(data);
        let entry = self.dag.push_multi(Opcode::Entry(id), &types, &[]);
        let result_address =
            if returns_in_memory { Some(0) } else { sret.filter(|_| signature.result == Type::VOID) };
        self.result_address =
            result_address.map(|index| (self.dag.result(entry, index).into(), returns_in_memory));

        let mut next = usize::from(returns_in_memory);
        for (index, arg) in self.function.args().enumerate() {
            let leaves = self.leaves_of(self.function.ty(arg))?;
            self.define_arrived(arg, self.dag.result(entry, next), &leaves);
            next += leaves.len();
            if self.options.hints {
                self.add_hint(arg);
                let attrs = self.attrs(lists, AttrPlace::Param(index)).site;
                let promise = self.promised_extension(self.function.ty(arg), attrs);
                if let Some((flags, truncation)) = promise
                    .and_then(|flags| Some((flags, self.buffers.values[arg.as_u32() as usize].as_node()?)))
                {
                    self.dag.set_flags(truncation, flags);
                }
            }
        }
        Ok(())
    }

    pub(super) fn ret(&mut self, value: Option<ir::Value>) -> Result<()> {
        let mut values = Values::new();
        if let Some(value) = value {
            self.push_leaves(value, &mut values)?;
            if let Some((address, true)) = self.result_address {
                let ty = self.ir_type(value);
                self.store_leaves(
                    &self.leaves_of(ty)?,
                    &values,
                    Pointer::plain(address, self.cx.align_of(ty)),
                );
            } else if let [only] = &mut values[..] {
                *only = self.extend(*only, self.attrs(self.own_lists(), AttrPlace::Result));
            }
        }
        if let Some((address, _)) = self.result_address {
            values = Values::from_elem(address, 1);
        }
        self.check_protector();
        self.dag.push(Opcode::Return, Type::VOID, &values);
        Ok(())
    }

    /// With `result_address`, results that need memory go there and not to a temporary.
    #[inline(always)]
    fn prepare(
        &mut self,
        inst: Inst,
        info: CallInfo,
        result_address: Option<Value>,
        call: &mut Prepared,
    ) -> Result<()> {
        let (module, ty) = (self.dag.module, self.function.ty(inst));
        let callee_index = self.function.callee_index(inst).expect("a call has a callee");
        let (args, callee) =
            (&self.function.operands(inst)[..callee_index], self.function.operand(inst, callee_index));
        let declared = self.function.direct_callee(module, inst).map(|id| module.function_attrs(id));
        let lists = Lists { site: info.attrs, callee: declared.unwrap_or_default() };
        if lists.site.traits().contains(CallTraits::HAS_BUNDLES) {
            let tag = String::from_utf8_lossy(self.cx.str(self.cx.attr_list(lists.site).bundles[0].tag));
            return Err(CodegenError::unsupported(format_args!("the operand bundle `{tag}`")));
        }
        let is_assembly = callee.as_const().is_some_and(|callee| self.cx.as_inline_asm(callee).is_some());
        (call.lists, call.leaves) = (lists, self.leaves_of(ty)?);
        let Prepared { data, operands, .. } = call;
        (data.conv, data.variadic) = (info.conv, self.cx.signature(info.signature).variadic);
        data.returns_twice = lists.has(CallTraits::RETURNS_TWICE);
        if self.options.optimise_calls {
            data.library = LibFunc::called_by(module, self.function, inst);
        }
        if is_assembly {
            data.callee = Callee::Assembly(inst);
        } else if !self.returns_in_registers(info.conv, &call.leaves) {
            let align = self.cx.align_of(ty);
            let address = result_address.unwrap_or_else(|| self.dag.temporary(self.cx.size_of(ty), align));
            call.returned_in = Some(Pointer::plain(address, align));
            operands.push(address);
        }
        for (index, &arg) in args.iter().enumerate() {
            let first = operands.len();
            self.push_leaves(arg, operands)?;
            if lists.has(CallTraits::AFFECTS_ABI) {
                let attrs = self.attrs(lists, AttrPlace::Param(index));
                match self.role(attrs)? {
                    ArgRole::Plain => {}
                    role => data.set_role(first, role),
                }
                if let [only] = &mut operands[first..] {
                    *only = self.extend(*only, attrs);
                }
            }
        }
        if !is_assembly {
            let address = self.value(callee)?;
            let is_narrow = self.ir_type(callee) != Type::PTR;
            operands.push(if is_narrow {
                self.dag.resize(CastOp::ZExt, address, self.dag.pointer_type())
            } else {
                address
            });
        }
        Ok(())
    }

    #[inline(always)]
    fn push_result_types(&self, call: &Prepared, types: &mut Types) {
        for leaf in call.leaves.iter().filter(|_| call.returned_in.is_none()) {
            types.push(self.arriving_type(leaf.ty, call.lists, AttrPlace::Result));
        }
    }

    #[inline(always)]
    fn take_results(&mut self, inst: Inst, node: Node, leaves: &Leaves, returned_in: Option<Pointer>) {
        let Some(temporary) = returned_in else { return self.define_arrived(inst, node, leaves) };
        let values = self.load_leaves(leaves, temporary);
        self.define_leaves(inst, &values);
    }

    #[inline]
    pub(super) fn reserved_callee(&self, inst: Inst) -> Option<ir::GlobalId> {
        self.function.callee(inst)?.as_global().filter(|&id| self.dag.module.global(id).is_reserved())
    }

    #[inline(never)]
    pub(super) fn call(&mut self, inst: Inst, info: CallInfo) -> Result<Flow> {
        if let Some(id) = self.reserved_callee(inst) {
            self.named_intrinsic(inst, id)?;
            return Ok(Flow::Continues);
        }
        let required = info.tail == Tail::MustTail
            || info.tail == Tail::Tail
                && info.conv == CallConv::TAIL
                && self.own_header().0.conv == CallConv::TAIL
                && self.is_in_tail_position(inst);
        let own_result = self.result_address.filter(|&(_, implicit)| required && implicit);
        let (mut call, mut types) = (Prepared::empty(), Types::new());
        self.prepare(inst, info, own_result.map(|(address, _)| address), &mut call)?;
        if matches!(call.data.callee, Callee::Operand)
            && (required || info.tail == Tail::Tail && self.is_sibling_call(inst, &call))
        {
            call.data.forwards_varargs = info.tail == Tail::MustTail && call.data.variadic;
            self.dropped_edges |= self.function.successors(self.block).next().is_some();
            self.check_protector();
            let id = self.dag.add_call(call.data);
            self.dag.push(Opcode::TailCall(id), Type::VOID, &call.operands);
            return Ok(Flow::Left);
        }
        self.push_result_types(&call, &mut types);
        let id = self.dag.add_call(call.data);
        let node = self.dag.push_multi(Opcode::Call(id), &types, &call.operands);
        self.take_results(inst, node, &call.leaves, call.returned_in);
        Ok(Flow::Continues)
    }

    /// Whether the function does nothing after a call but return its result, extended alike, or nothing.
    fn is_in_tail_position(&self, call: Inst) -> bool {
        let function = self.function;
        let next_step = |from: Option<Inst>| {
            let is_idle =
                |inst| matches!(function.op(inst), Op::Phi | Op::Intrinsic(ir::Intrinsic::LifetimeEnd, _));
            std::iter::successors(from, |&inst| function.next_inst(inst)).take(8).find(|&inst| !is_idle(inst))
        };
        // A block that only returns may be shared, and take the result through a phi.
        let step = next_step(function.next_inst(call));
        let shared =
            step.filter(|&step| function.op(step) == Op::Jump).map(|jump| function.block_operand(jump, 0));
        let Some(ret) = shared
            .map_or(step, |block| next_step(function.first_inst(block)))
            .filter(|&inst| function.op(inst) == Op::Ret)
        else {
            return false;
        };
        let is_result = |value: ir::Value| {
            let phi = value
                .as_inst()
                .filter(|&phi| function.op(phi) == Op::Phi && function.block_of(phi) == shared);
            phi.map_or(Some(value), |phi| function.incoming_from(phi, self.block)) == Some(call.into())
        };
        let (own, theirs) = (
            self.attrs(self.own_lists(), AttrPlace::Result),
            function.call_attrs(self.dag.module, call, AttrPlace::Result),
        );
        match function.operands(ret) {
            // An unused `long double` would stay on the x87 stack.
            [] => function.ty(call) == Type::VOID || function.ty(call).is_int() || function.ty(call).is_ptr(),
            returned => {
                is_result(returned[0])
                    && [AttrKind::ZeroExt, AttrKind::SignExt]
                        .into_iter()
                        .all(|kind| !own.has(kind) || theirs.has(kind))
            }
        }
    }

    fn is_sibling_call(&self, inst: Inst, call: &Prepared) -> bool {
        let attrs = self.dag.module.attrs_of(self.function.id(), AttrPlace::Function);
        self.options.optimise_calls
            && self.is_in_tail_position(inst)
            && self.result_address.is_none()
            && call.returned_in.is_none()
            && !call.data.returns_twice
            && attrs.string(self.cx, "disable-tail-calls") != Some(b"true")
            && self.target.is_sibling_call(self.dag, &call.data, &call.operands[..call.operands.len() - 1])
    }

    /// `invoke` and `callbr`.
    pub(super) fn invoke(&mut self, inst: Inst, info: CallInfo) -> Result<()> {
        let targets: SmallVec<[ir::Block; 2]> = self.function.successors(self.block).collect();
        if let Some(id) = self.reserved_callee(inst) {
            self.dropped_edges = true;
            self.named_intrinsic(inst, id)?;
            self.dag.push(Opcode::Jump, Type::VOID, &[]);
            self.edge_to(targets[0], 1.0);
            return Ok(());
        }
        let (mut call, mut types) = (Prepared::empty(), Types::new());
        self.prepare(inst, info, None, &mut call)?;
        self.push_result_types(&call, &mut types);
        let needs_block =
            call.returned_in.is_some() || call.leaves.iter().zip(&types).any(|(leaf, &ty)| leaf.ty != ty);
        let unwinds = matches!(self.function.op(inst), Op::Invoke(_));
        if unwinds {
            call.data.pad = self.function.insts(targets[1]).find(|&inst| self.function.op(inst) != Op::Phi);
            types.extend([self.dag.pointer_type(), Type::I32]);
        } else if needs_block || call.data.callee == Callee::Operand {
            return Err(CodegenError::unsupported("a `callbr` with an `i1` result or an ordinary callee"));
        }
        let id = self.dag.add_call(call.data);
        let node = self.dag.push_multi(Opcode::Invoke(id), &types, &call.operands);

        // Results that need more work get a block of their own on the way to the normal target.
        let (source, returned) = (self.dag.current_block(), needs_block.then(|| self.dag.add_block()));
        for (index, &target) in targets.iter().enumerate() {
            let weight = if unwinds { [1.0, 0.0][index] } else { self.probability(index, targets.len()) };
            let edge = match returned {
                Some(returned) if index == 0 => self.dag.add_edge(source, returned, &[], weight),
                _ => self.edge_to(target, weight),
            };
            if unwinds && index == 1 {
                let slots = (0..self.dag.edge_args(edge).len()).rev();
                slots
                    .zip(self.dag.results(node).rev())
                    .take(2)
                    .for_each(|(slot, result)| self.dag.set_edge_arg(edge, slot, result.into()));
            }
        }
        if let Some(returned) = returned {
            self.dag.set_position(crate::Position::End(returned));
        }
        self.take_results(inst, node, &call.leaves, call.returned_in);
        if returned.is_some() {
            self.dag.push(Opcode::Jump, Type::VOID, &[]);
            self.edge_to(targets[0], 1.0);
        }
        Ok(())
    }
}
