//! Emission: selected instructions, with their allocation and their frame, as a finished function.

mod assembly;
mod avx512;
mod control;
mod prologue;
mod tails;
mod trace;
mod wrapping;
mod writer;

use cranelift_entity::EntityRef;
use quillon_ir::{Align, Function, Module};
use quillon_machine::{
    Allocation, CompiledFunction, Edit, Event, MBlock, MInst, PReg, Place, RegClass, RelocKind, Symbol,
    Trace, VReg,
};
use quillon_selectiondag::{CodegenError, Result};
use quillon_x86_asm::assembler::Prelude;
use quillon_x86_asm::{Base, Form, Inst, Mem, Opcode, reg};

use crate::code::{Anchor, Constant, Instr, Kind, NO_OPERAND, Selected, Test, step_by_one};
use crate::frame::Frame;
use crate::regs::{class, number};
use crate::{FunctionSettings, ModuleAssembly};
use writer::{Writer, is_relative};

/// What to emit.
#[derive(Clone, Copy, Debug)]
pub struct EmitOptions<'a> {
    /// The module's own assembly, whose macros inline assembly may use.
    pub assembly: &'a ModuleAssembly,
    /// A listing, in place of machine code.
    pub listing: bool,
    /// Keep an [`Emitter::trace`].
    pub traces: bool,
    /// The blocks in the order to write them, each with its alignment. By default, as they are numbered,
    /// with those for failures last.
    pub layout: Option<&'a [(MBlock, Align)]>,
}

/// Emits functions, keeping its buffers from one to the next.
#[derive(Default)]
pub struct Emitter {
    writer: Writer,
    pub(crate) frame: Frame,
    flow: control::Flow,
    /// What was done for the latest function that asked for it.
    pub trace: Trace,
}

/// The state of emitting one function.
struct Emission<'a> {
    writer: &'a mut Writer,
    flow: &'a mut control::Flow,
    frame: &'a Frame,
    code: &'a Selected,
    allocation: &'a Allocation,
    settings: &'a FunctionSettings,
    module: &'a Module,
    function: &'a Function,
    prelude: &'a Prelude,
    failure: Option<Box<CodegenError>>,
    trace: Option<&'a mut Trace>,
    /// Whether the frame is set up where the next instruction goes.
    has_frame: bool,
    /// The register that frame objects are reached from.
    base: u8,
    out: CompiledFunction,
}

impl Emitter {
    /// Emits code that was selected for `function`. Its tables are moved out of `code`.
    pub fn emit(
        &mut self,
        module: &Module,
        function: &Function,
        settings: &FunctionSettings,
        code: &mut Selected,
        allocation: &Allocation,
        options: EmitOptions,
    ) -> Result<CompiledFunction> {
        self.frame.lay_out(code, settings, allocation)?;
        self.writer.listing = options.listing;
        self.writer.starts.clear();
        self.trace.events.clear();
        self.trace.shared.clear();
        let mut out = CompiledFunction {
            align: Align::covering(16),
            constants: std::mem::take(&mut code.pool),
            ..Default::default()
        };
        if !code.exceptions.actions.is_empty() {
            out.exceptions = Some(Box::new(std::mem::take(&mut code.exceptions)));
        }
        let mut emission = Emission {
            writer: &mut self.writer,
            flow: &mut self.flow,
            frame: &self.frame,
            code,
            allocation,
            settings,
            module,
            function,
            prelude: &options.assembly.prelude,
            failure: None,
            trace: options.traces.then_some(&mut self.trace),
            has_frame: false,
            base: number(self.frame.base()),
            out,
        };
        emission.blocks(options.layout);
        if let Some(failure) = emission.failure {
            return Err(failure);
        }
        let mut out = emission.out;
        self.writer.buffer.finish(&mut out, options.listing);
        self.writer.buffer.finish_trace(&mut self.trace);
        Ok(out)
    }
}

#[inline]
fn register(place: Place) -> PReg {
    place.register().expect("the operand is in a register")
}

/// A template's address, with real registers.
#[inline(always)]
fn with_registers(mut mem: Mem, places: &[Place]) -> Mem {
    if let Base::Reg(base) = &mut mem.base {
        *base = number(register(places[usize::from(*base)]));
    }
    if let Some(index) = &mut mem.index {
        *index = number(register(places[usize::from(*index)]));
    }
    mem
}

impl Emission<'_> {
    /// Emits the instructions of a block with their edits, up to where its last one starts.
    #[inline(never)]
    fn straight_line(&mut self, block: MBlock) {
        let (mut edits, last) = (self.block_edits(block), self.code.function.terminator(block));
        self.note(Event::Enter(block));
        for inst in self.code.function.block_insts(block) {
            let instr = self.code.instr(inst);
            self.note(Event::Start(inst));
            while let [(before, edit), rest @ ..] = edits
                && *before == inst
            {
                self.edit(*edit, Some(inst));
                edits = rest;
            }
            if inst != last {
                let start = self.writer.buffer.offset();
                match instr.kind {
                    Kind::Plain => {
                        let places = self.allocation.places_of(&self.code.function, inst);
                        self.fill_inline(&instr.template, &instr.anchor, places)
                    }
                    _ => self.instr(inst, instr),
                }
                self.note_written(inst, start);
            }
        }
    }

    /// Whether the flags may be read at or after an instruction before they are written again.
    fn flags_are_live(&self, inst: MInst) -> bool {
        for inst in (inst.index()..).take(6).map(MInst::new) {
            let instr = self.code.instr(inst);
            match instr.kind {
                Kind::Branch(_) | Kind::Choose(_) => return true,
                Kind::Plain | Kind::Verbatim | Kind::Tied | Kind::Commuting | Kind::Merging | Kind::Copy => {
                    let facts = instr.template.facts();
                    if facts.reads_flags() || facts.writes_flags() {
                        return facts.reads_flags();
                    }
                }
                _ => return false,
            }
        }
        true
    }

    /// Any instruction that is not [`Kind::Plain`] and does not end its block.
    #[inline(never)]
    fn instr(&mut self, inst: MInst, instr: &Instr) {
        let places = self.allocation.places_of(&self.code.function, inst);
        let vreg = |index: usize| self.code.function.operands(inst)[index].vreg;
        match instr.kind {
            Kind::Verbatim => self.writer.inst(&instr.template),
            Kind::Tied | Kind::Commuting | Kind::Add => self.two_address(inst, instr, places),
            Kind::Merging => {
                if !places[1..].contains(&places[0]) {
                    self.clear_vector(number(register(places[0])));
                }
                self.fill(&instr.template, &instr.anchor, places);
            }
            Kind::Copy => self.copy(places[1], places[0], self.common_bytes(vreg(0), vreg(1))),
            Kind::Marker => {}
            Kind::SetJump => self.set_jump(),
            Kind::LongJump => self.long_jump(),
            Kind::Choose(test) => {
                let (test, kept, other) =
                    if places[0] == places[2] { (test.negated(), 2, 1) } else { (test, 1, 2) };
                self.copy(places[kept], places[0], self.common_bytes(vreg(0), vreg(kept)));
                let done = self.writer.buffer.new_label();
                self.jump_if(test, done);
                self.copy(places[other], places[0], self.common_bytes(vreg(0), vreg(other)));
                self.writer.buffer.bind(done);
            }
            Kind::DynamicAlloca(align) => {
                self.dynamic_alloca(number(register(places[0])), number(register(places[1])), align)
            }
            Kind::SetStackPointer => {
                self.writer.reg_reg(Opcode::MOV_RM_R, reg::RSP, number(register(places[0])))
            }
            Kind::Assembly(index) => self.assembly(inst, &self.code.assembly[index as usize], &[]),
            Kind::TlsCall => self.tls_call(instr.anchor),
            Kind::Call(site) => _ = self.call(instr, places, &self.code.calls[site as usize]),
            _ => unreachable!("{:?} is emitted elsewhere", instr.kind),
        }
    }

    fn common_bytes(&self, a: VReg, b: VReg) -> u8 {
        self.code.function.vreg(a).bytes.min(self.code.function.vreg(b).bytes)
    }

    /// Writes a template, with real registers and addresses.
    #[inline(never)]
    fn fill(&mut self, template: &Inst, anchor: &Anchor, places: &[Place]) {
        self.fill_inline(template, anchor, places);
    }

    #[inline(always)]
    fn fill_inline(&mut self, template: &Inst, anchor: &Anchor, places: &[Place]) {
        if self.fill_plain(template, anchor, places).is_none() {
            self.fill_any(template, anchor, places);
        }
    }

    /// The usual case: machine code for a plain row with at most two registers, none spilled, and no symbol.
    #[inline(always)]
    fn fill_plain(&mut self, template: &Inst, anchor: &Anchor, places: &[Place]) -> Option<()> {
        let ([first, second, NO_OPERAND, NO_OPERAND], false) =
            (template.regs, matches!(anchor, Anchor::Symbol(..)))
        else {
            return None;
        };
        let placed = |position| match position {
            NO_OPERAND => Some(0),
            _ => places.get(usize::from(position))?.register().map(number),
        };
        let regs = [placed(first)?, placed(second)?, 0, 0];
        let Some(mem) = template.mem else {
            return self.writer.plain(&Inst { regs, mem: None, ..*template });
        };
        let inst = Inst { regs, mem: Some(with_registers(mem, places)), ..*template };
        self.writer.plain(&self.in_frame(inst, *anchor))
    }

    #[inline(never)]
    fn fill_any(&mut self, template: &Inst, anchor: &Anchor, places: &[Place]) {
        self.anchored(self.with_places(*template, places), *anchor);
    }

    #[inline]
    fn with_places(&self, mut inst: Inst, places: &[Place]) -> Inst {
        inst.mem = inst.mem.map(|mem| with_registers(mem, places));
        for slot in &mut inst.regs {
            let place = places.get(usize::from(*slot)).filter(|_| *slot != NO_OPERAND);
            *slot = match place.map(|place| place.register().ok_or(place)) {
                None => 0,
                Some(Ok(register)) => number(register),
                Some(Err(&spilled)) => {
                    inst.mem = Some(self.slot_address(spilled));
                    0
                }
            };
        }
        if inst.mask != 0 {
            inst.mask = number(register(places[usize::from(inst.mask)]));
        }
        self.reaching(inst)
    }

    #[inline]
    fn anchored(&mut self, mut inst: Inst, anchor: Anchor) {
        let Anchor::Symbol(kind, symbol) = anchor else {
            return self.writer.inst(&self.in_frame(inst, anchor));
        };
        if let Some(mem) = inst.mem.as_mut().filter(|_| is_relative(kind)) {
            mem.base = Base::Rip;
        }
        self.writer.symbolic(inst, kind, symbol);
    }

    /// The instruction with its address completed, if the anchor is in the frame.
    #[inline(always)]
    fn in_frame(&self, mut inst: Inst, anchor: Anchor) -> Inst {
        let (base, offset) = match anchor {
            Anchor::None | Anchor::Symbol(..) => return inst,
            Anchor::Frame(slot) => (self.base, self.frame.object(slot)),
            Anchor::Incoming => (number(self.frame.top().0), self.frame.top().1),
            Anchor::Outgoing => (reg::RSP, 0),
        };
        if let Some(mem) = &mut inst.mem {
            (mem.base, mem.disp) = (Base::Reg(base), mem.disp.wrapping_add(offset));
        }
        inst
    }

    #[inline]
    fn slot_address(&self, place: Place) -> Mem {
        Mem::base(self.base, self.frame.spill(place.slot().expect("the operand is in a slot")))
    }

    fn two_address(&mut self, inst: MInst, instr: &Instr, places: &[Place]) {
        let (mut template, mut source) = (instr.template, 1);
        let commutes = instr.kind == Kind::Commuting || instr.kind == Kind::Add && places.len() == 3;
        // Start from the operand that is in place already, or else from the one in memory.
        if commutes && places[0] != places[1] && (places[0] == places[2] || places[2].slot().is_some()) {
            source = 2;
            template.regs.iter_mut().filter(|slot| **slot == 2).for_each(|slot| *slot = 1);
            if template.opcode == Opcode::CMOV_R_RM {
                template.cond = template.cond.negated();
            }
        }
        if places[source] != places[0] {
            if instr.kind == Kind::Add && places.iter().all(|place| place.register().is_some()) {
                let [dst, base] = [0, 1].map(|index| number(register(places[index])));
                let sum = Mem {
                    index: places.get(2).map(|&index| number(register(index))),
                    ..Mem::base(base, template.imm as i32)
                };
                return self.writer.reg_mem(Opcode::LEA_R_M, template.form, dst, sum);
            }
            let bytes = match template.form {
                Form::B8 | Form::B16 | Form::B32 => 4,
                _ => self
                    .code
                    .function
                    .vreg(self.code.function.operands(inst)[source].vreg)
                    .bytes
                    .min(template.form.bytes()),
            };
            self.copy(places[source], places[0], bytes);
        }
        if instr.kind == Kind::Add && places.len() == 2 {
            template = step_by_one(template);
        }
        self.fill(&template, &instr.anchor, places);
    }

    /// An edit before an instruction, or on an edge, where no flags are live.
    #[inline(never)]
    fn edit(&mut self, edit: Edit, before: Option<MInst>) {
        match edit {
            Edit::Move { from, to, bytes } => self.copy(from, to, bytes),
            Edit::Materialize { vreg, to } => {
                let recipe = self.code.function.vreg(vreg).recipe.expect("only a constant is materialised");
                self.materialize(self.code.recipes[recipe], number(to), before);
            }
        }
        self.note(Event::Edit(edit));
    }

    /// Copies between places of which at least one is a register.
    fn copy(&mut self, from: Place, to: Place, bytes: u8) {
        if from == to {
            return;
        }
        let (in_register, storing) = (to.register().unwrap_or_else(|| register(from)), to.slot().is_some());
        let (form, [load, store]) = match bytes {
            _ if class(in_register) == RegClass::Int => {
                // A slot holds the whole register, so that a narrow value can be read as its zero extension.
                (
                    if bytes == 4 && !storing { Form::B32 } else { Form::B64 },
                    [Opcode::MOV_R_RM, Opcode::MOV_RM_R],
                )
            }
            _ if class(in_register) == RegClass::Mask => (Form::Vex128, self.mask_moves()),
            ..=8 if from.slot().is_some() || storing => {
                (self.vector_form(bytes), [Opcode::MOVSD_LOAD, Opcode::MOVSD_STORE])
            }
            ..=16 => (self.vector_form(bytes), [Opcode::MOVAPS_LOAD, Opcode::MOVAPS_STORE]),
            _ => (self.vector_form(bytes), [Opcode::MOVUPS_LOAD, Opcode::MOVUPS_STORE]),
        };
        let with_slot = |opcode, slot| {
            Inst::new(opcode, form).with_regs([number(in_register); 2]).with_mem(self.slot_address(slot))
        };
        self.writer.inst(&self.reaching(match (from.register(), storing) {
            (_, true) => with_slot(store, to),
            (None, false) => with_slot(load, from),
            (Some(from), false) => Inst::new(load, form).with_regs([number(in_register), number(from)]),
        }));
    }

    fn vector_form(&self, bytes: u8) -> Form {
        self.settings.subtarget.vector_form(bytes.into())
    }

    fn clear_vector(&mut self, register: u8) {
        let opcode = if register < 16 { Opcode::XORPS } else { Opcode::PXOR };
        self.writer.inst(&self.reaching(Inst::new(opcode, self.vector_form(16)).with_regs([register; 3])));
    }

    fn materialize(&mut self, constant: Constant, to: u8, before: Option<MInst>) {
        let from_address = |opcode, form| Inst::new(opcode, form).with_regs([to]).with_mem(Mem::absolute(0));
        match constant {
            Constant::Undefined => {}
            Constant::Int(0) if !before.is_some_and(|inst| self.flags_are_live(inst)) => {
                self.writer.inst(&Inst::new(Opcode::XOR_RM_R, Form::B32).with_regs([to, to]))
            }
            Constant::Int(value) => {
                let inst = match (u32::try_from(value), i32::try_from(value)) {
                    (Ok(_), _) => Inst::new(Opcode::MOV_RM_I, Form::B32),
                    (_, Ok(_)) => Inst::new(Opcode::MOV_RM_I, Form::B64),
                    _ => Inst::new(Opcode::MOVABS_R_I, Form::B64),
                };
                self.writer.inst(&inst.with_regs([to]).with_imm(value));
            }
            Constant::VectorZero { .. } => self.clear_vector(to),
            Constant::VectorOnes { bytes } if bytes == 64 || to >= 16 => self.fill_with_ones(to, bytes),
            Constant::VectorOnes { bytes } => {
                self.writer.inst(&Inst::new(Opcode::PCMPEQD, self.vector_form(bytes)).with_regs([to; 3]))
            }
            Constant::Pooled { index, bytes } => {
                let opcode = match bytes {
                    4 => Opcode::MOVSS_LOAD,
                    8 => Opcode::MOVSD_LOAD,
                    _ => Opcode::MOVAPS_LOAD,
                };
                self.anchored(
                    self.reaching(from_address(opcode, self.vector_form(bytes))),
                    Anchor::Symbol(RelocKind::Relative32, Symbol::Constant(index)),
                );
            }
            Constant::Address(Anchor::Frame(slot), 0) if self.frame.object(slot) == 0 => {
                self.writer.reg_reg(Opcode::MOV_RM_R, to, self.base)
            }
            Constant::Address(anchor, offset) => {
                let opcode = if matches!(anchor, Anchor::Symbol(RelocKind::GotLoad, _)) {
                    Opcode::MOV_R_RM
                } else {
                    Opcode::LEA_R_M
                };
                self.anchored(from_address(opcode, Form::B64).with_mem(Mem::absolute(offset)), anchor);
            }
        }
    }

    /// Jumps if a test holds.
    fn jump_if(&mut self, test: Test, target: quillon_machine::Label) {
        match test {
            Test::Is(cond) => self.writer.jump(Some(cond), target),
            Test::Either(a, b) => [a, b].into_iter().for_each(|cond| self.writer.jump(Some(cond), target)),
            Test::Both(a, b) => {
                let skip = self.writer.buffer.new_label();
                self.writer.jump(Some(a.negated()), skip);
                self.writer.jump(Some(b), target);
                self.writer.buffer.bind(skip);
            }
        }
    }

    fn tls_call(&mut self, variable: Anchor) {
        // The padding makes room for whichever cheaper sequence the linker puts in this one's place.
        let general = matches!(variable, Anchor::Symbol(RelocKind::TlsGeneralDynamic, _));
        self.writer.raw(if general { &[0x66] } else { &[] });
        self.anchored(
            Inst::new(Opcode::LEA_R_M, Form::B64).with_regs([reg::RDI]).with_mem(Mem::absolute(0)),
            variable,
        );
        self.writer.raw(if general { &[0x66, 0x66, 0x48] } else { &[] });
        let helper = Symbol::Named(self.module.cx.intern_str(b"__tls_get_addr"));
        self.writer.symbolic(Inst::new(Opcode::CALL_REL, Form::Plain), RelocKind::Call, helper);
        self.writer.buffer.end_run();
    }
}
