//! Calls, invokes and tail calls.

use cranelift_entity::EntityRef;
use quillon_ir::{AttrKind, AttrPlace, Type};
use quillon_machine::{Operand, PReg, RegSet, RelocKind, Role, Symbol, VReg};
use quillon_selectiondag::{CallData, Callee, CodegenError, Node, Opcode as DagOp, Result, Value};
use quillon_x86_asm::{Features, Form, Inst, Opcode, Prefixes};

use super::Selection;
use super::address::Address;
use super::rows::{Operands, add_address};
use super::x87::pop_row;
use crate::abi::{Arguments, Convention, Location, Results};
use crate::code::{Anchor, CallSite, Kind, X87_RESULTS, template};
use crate::regs::{R11, RAX, RCX, RDI, RDX, RSI, is_vector, xmm};

/// The largest `byval` object that is copied without `rep movsb`.
const UNROLLED_COPY: u32 = 256;
/// The most bytes of arguments that a tail call moves, which it does word by word.
const MAX_MOVED_BYTES: u32 = 1 << 16;

impl Selection<'_, '_> {
    #[inline(never)]
    pub(super) fn call(&mut self, node: Node, call: &CallData) -> Result<()> {
        let (args, callee) = match (call.callee, self.dag.operands(node)) {
            (Callee::Assembly(call), _) => return self.assembly(node, call),
            (Callee::Operand, [args @ .., callee]) => (args, Some(*callee)),
            (_, args) => (args, None),
        };
        let convention = Convention::of(call.conv)?;
        let mut arguments = Arguments::default();
        arguments.fill(convention, call, args.iter().map(|&arg| self.dag.type_of(arg)))?;
        let mut site = CallSite {
            stack_bytes: arguments.stack_bytes,
            callee_pops: convention.callee_pops,
            ..CallSite::default()
        };
        let mut operands = Operands::new();
        let opcode = self.dag.opcode(node);
        let is_tail = matches!(opcode, DagOp::TailCall(_));
        if !is_tail {
            self.receive_results(node, call, &mut site, &mut operands)?;
        }
        let has_edges = matches!(opcode, DagOp::Invoke(_));
        if has_edges {
            self.demand_edge_arguments();
        }
        self.pass_arguments(args, &arguments, &mut site, &mut operands);
        if call.forwards_varargs {
            operands.extend(
                self.unnamed_registers()
                    .into_iter()
                    .map(|(register, vreg)| Operand::read(vreg).fixed(register)),
            );
        } else if call.variadic {
            operands.push(Operand::read(self.int_constant(arguments.vectors_used.into())).fixed(RAX));
        }
        let (inst, anchor) = self.call_target(call, callee, is_tail, &mut operands);

        let index = self.out.calls.len() as u32;
        self.out.calls.push(site);
        let needs = &mut self.out.needs;
        let moves_stack = !is_tail
            || arguments.locations.iter().any(|location| !matches!(location, Location::Register(_)))
            || convention.callee_pops && arguments.stack_bytes != needs.incoming_bytes;
        if moves_stack {
            needs.makes_calls = true;
            needs.outgoing_bytes = needs.outgoing_bytes.max(arguments.stack_bytes);
            needs.outgoing_align = needs.outgoing_align.max(arguments.stack_align);
        }
        if is_tail {
            // The arguments are put where a call would have them, and moved up once the frame is no longer needed.
            needs.needs_frame_pointer |= moves_stack;
            if !moves_stack {
                self.out.calls[index as usize].stack_bytes = 0;
            } else if arguments.stack_bytes > MAX_MOVED_BYTES {
                return Err(CodegenError::unsupported("a tail call with over 64 KiB of arguments"));
            }
            let in_saved = |operand: &Operand| matches!(operand.constraint, quillon_machine::Constraint::Fixed(register) if self.out.convention.callee_saved.contains(register));
            if operands.iter().any(in_saved) {
                return Err(CodegenError::unsupported(
                    "a `musttail` call from a function that preserves its argument registers",
                ));
            }
            self.push(Kind::TailCall(index), inst, anchor, &operands);
        } else {
            let inst = self.push_inline(Kind::Call(index), inst, anchor, &operands);
            // A callee does not preserve the registers of results, used or not. Whatever the convention,
            // the unwinder restores only the registers that C preserves.
            let unused = if has_edges { Convention::C.clobbers() } else { const { RegSet::of(&[RDX, RCX]) } };
            self.out.function.set_clobbers(inst, convention.clobbers() | unused);
            self.out.function.returns_twice |= call.returns_twice;
        }
        if has_edges {
            self.add_edges();
        }
        Ok(())
    }

    #[inline]
    fn receive_results(
        &mut self,
        node: Node,
        call: &CallData,
        site: &mut CallSite,
        operands: &mut Operands,
    ) -> Result<()> {
        let all = self.dag.results(node);
        let returned = all.len() - if call.pad.is_some() { 2 } else { 0 };
        let (mut places, mut x87_count) = (Results::default(), 0);
        for result in all.clone().take(returned) {
            let register = match places.place(self.dag.ty(result)).ok_or_else(|| self.cannot_select(node))? {
                Location::Register(register) => register,
                _ => {
                    site.x87_results[x87_count] = Some((pop_row(self.dag.ty(result)), self.x87_slot()));
                    x87_count += 1;
                    xmm(X87_RESULTS[x87_count - 1])
                }
            };
            // An invoke's own edges have not demanded their arguments yet.
            if self.is_demanded(result) || call.pad.is_some() && self.dag.use_count(result) != 0 {
                operands.push(Operand::def(self.def(result)).fixed(register));
            }
        }
        if let Some(pad) = call.pad {
            let actions = self.out.exceptions.actions_of(self.dag.cx(), self.function, pad);
            site.actions = Some(actions.ok_or_else(|| {
                CodegenError::unsupported("a landing pad clause that is neither a global nor null")
            })?);
            for (result, register) in all.skip(returned).zip([RAX, RDX]) {
                self.buffers.vregs[result.index()] = self.shared_def(register, operands).into();
            }
        }
        Ok(())
    }

    /// The def of a register, which holds a result on one edge and part of the exception on the other.
    fn shared_def(&mut self, register: PReg, operands: &mut Operands) -> VReg {
        let known = operands.iter().find(|operand| **operand == Operand::def(operand.vreg).fixed(register));
        known.map(|operand| operand.vreg).unwrap_or_else(|| {
            let vreg = self.temp(Type::I64);
            operands.push(Operand::def(vreg).fixed(register));
            vreg
        })
    }

    #[inline]
    fn pass_arguments(
        &mut self,
        args: &[Value],
        arguments: &Arguments,
        site: &mut CallSite,
        operands: &mut Operands,
    ) {
        for (&arg, &location) in args.iter().zip(&arguments.locations) {
            match location {
                Location::Register(register) => {
                    operands.push(Operand::read(self.reg(arg)).fixed(register));
                    site.wide |= is_vector(register) && self.dag.type_of(arg).bits() > 128;
                }
                Location::Stack(offset) => {
                    self.store_value(arg, &Address::at(Anchor::Outgoing, offset as i32))
                }
                Location::Copy { offset, size } => {
                    self.copy_object(arg, Address::at(Anchor::Outgoing, offset as i32), size)
                }
                Location::X87 => unreachable!("only results are on the x87 stack"),
            }
        }
    }

    /// Copies a `byval` object without a call, which would overwrite the arguments that are in place.
    #[inline(never)]
    fn copy_object(&mut self, object: Value, to: Address, size: u32) {
        if size > UNROLLED_COPY {
            let destination = self.constant(crate::code::Constant::Address(to.anchor, to.disp), Type::I64);
            let registers =
                [(destination, RDI), (self.reg(object), RSI), (self.int_constant(size.into()), RCX)];
            let operands = registers.map(|(vreg, register)| Operand::read(vreg).fixed(register));
            let copy = self.push(
                Kind::Plain,
                template(Opcode::MOVS, Form::B8).with_prefixes(Prefixes::REP),
                Anchor::None,
                &operands,
            );
            return self.out.function.set_clobbers(copy, RegSet::of(&[RDI, RSI, RCX]));
        }
        let (from, mut offset) = (self.address(object, Default::default()), 0);
        while offset < size {
            let ty = match 1 << (size - offset).ilog2() {
                16.. if self.has(Features::SSE) => Type::F128,
                bytes => Type::int(8 * u32::min(bytes, 8)),
            };
            let part = self.temp(ty);
            self.load_value(ty, part, &from.plus(offset as i32));
            self.store_register(ty, part, &to.plus(offset as i32));
            offset += ty.bits() / 8;
        }
    }

    #[inline]
    fn call_target(
        &mut self,
        call: &CallData,
        callee: Option<Value>,
        is_tail: bool,
        operands: &mut Operands,
    ) -> (Inst, Anchor) {
        let (direct, indirect) =
            if is_tail { (Opcode::JMP_REL, Opcode::JMP_RM) } else { (Opcode::CALL_REL, Opcode::CALL_RM) };
        let (module, mut inst) = (self.dag.module, template(indirect, Form::B64));
        let symbol = match (call.callee, callee.and_then(|callee| callee.as_const()?.as_global())) {
            (Callee::Library(name), _) => Symbol::Named(module.cx.intern_str(name.as_bytes())),
            (_, Some(id))
                if module.global(id).is_dso_local()
                    || !module.attrs_of(id, AttrPlace::Function).has(AttrKind::NonLazyBind) =>
            {
                Symbol::Global(id)
            }
            (_, Some(id)) => {
                let entry = Address::at(Anchor::Symbol(RelocKind::GotCall, Symbol::Global(id)), 0);
                let anchor = add_address(&mut inst, operands, &entry, Role::Read);
                return (inst, anchor);
            }
            _ => {
                // The epilogue of a tail call leaves `r11` alone, and no argument is in it.
                let target = Operand::read(self.reg(callee.expect("an indirect call has a callee")));
                inst.regs[0] = operands.len() as u8;
                operands.push(if is_tail { target.fixed(R11) } else { target.or_slot() });
                return (inst, Anchor::None);
            }
        };
        (template(direct, Form::Plain), Anchor::Symbol(RelocKind::Call, symbol))
    }
}
