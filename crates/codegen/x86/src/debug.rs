//! What debug information needs to know of a function that has just been emitted.

use quillon_debuginfo::{Holder, Passed, Target};
use quillon_ir::{GlobalId, Inst};
use quillon_machine::{Constraint, DwarfReg, MInst, PReg, SpillSlot, Symbol};
use quillon_selectiondag::{Dag, Node, Opcode};

use crate::abi::{Arguments, Location};
use crate::code::{Anchor, Constant, Kind, Selected};
use crate::frame::Frame;
use crate::regs::dwarf;
use crate::{Emitter, Selector};

/// The answers of x86-64 to the questions of `quillon-debuginfo`.
pub struct Emitted<'a> {
    dag: &'a Dag<'a>,
    selector: &'a Selector,
    code: &'a Selected,
    frame: &'a Frame,
    entry: Node,
    arguments: Arguments,
    has_tail_calls: bool,
}

impl<'a> Emitted<'a> {
    /// The view of the latest function that went through all of these.
    pub fn new(dag: &'a Dag<'a>, selector: &'a Selector, code: &'a Selected, emitter: &'a Emitter) -> Self {
        let (entry, own) = dag.own_entry();
        let arguments = Arguments::assign(code.convention, own, dag.results(entry).map(|arg| dag.ty(arg)));
        let mut ends = code.function.blocks().map(|block| code.instr(code.function.terminator(block)));
        let has_tail_calls = ends.any(|end| matches!(end.kind, Kind::TailCall(_)));
        Self {
            dag,
            selector,
            code,
            frame: &emitter.frame,
            entry,
            arguments: arguments.unwrap_or_default(),
            has_tail_calls,
        }
    }

    /// An offset from the register that reaches the frame's objects, as one from the frame base.
    fn rebased(&self, offset: i32) -> i32 {
        if self.frame_base().is_some() { offset } else { offset - self.frame.top().1 }
    }
}

impl Target for Emitted<'_> {
    fn origin(&self, inst: MInst) -> Option<Inst> {
        self.code.instr(inst).loc.expand()
    }

    fn holder(&self, node: Node) -> Option<Holder> {
        if let Opcode::Frame(slot) = self.dag.opcode(node) {
            let has_room = self.code.objects[slot].size != 0;
            return has_room.then(|| Holder::FrameAddress(self.rebased(self.frame.object(slot))));
        }
        let (producer, index) = self.dag.producer(node);
        let vreg = self.selector.register_of(node).map(Holder::Value);
        match self.arguments.locations.get(index).filter(|_| producer == self.entry) {
            Some(&Location::Register(register)) => vreg.or(Some(Holder::UnreadArgument(register))),
            Some(&Location::Stack(offset)) => Some(Holder::StackArgument(offset as i32)),
            Some(&Location::Copy { offset, .. }) => Some(Holder::ArgumentAddress(offset as i32)),
            _ => vreg,
        }
    }

    fn has_tail_calls(&self) -> bool {
        self.has_tail_calls
    }

    fn for_each_argument(&self, inst: MInst, visit: &mut dyn FnMut(GlobalId, PReg, Passed)) {
        let (function, instr) = (&self.code.function, self.code.instr(inst));
        let (Kind::Call(site), Anchor::Symbol(_, Symbol::Global(callee))) = (instr.kind, instr.anchor) else {
            return;
        };
        let site = &self.code.calls[site as usize];
        if site.callee_pops || site.x87_results[0].is_some() {
            return;
        }
        for operand in function.operands(inst).iter().filter(|operand| !operand.is_def()) {
            let Constraint::Fixed(register) = operand.constraint else { continue };
            let passed = match function.vreg(operand.vreg).recipe.map(|recipe| self.code.recipes[recipe]) {
                None => Passed::Value(operand.vreg),
                Some(Constant::Int(number)) => Passed::Number(number),
                Some(Constant::Address(Anchor::Frame(slot), offset)) => {
                    Passed::FrameAddress(self.rebased(self.frame.object(slot)).wrapping_add(offset))
                }
                Some(_) => continue,
            };
            visit(callee, register, passed);
        }
    }

    fn frame_base(&self) -> Option<DwarfReg> {
        self.frame.shape.realign.map(|_| dwarf(self.frame.base()))
    }

    fn spill_offset(&self, slot: SpillSlot) -> i32 {
        self.rebased(self.frame.spill(slot))
    }

    fn register(&self, register: PReg) -> DwarfReg {
        dwarf(register)
    }
}
