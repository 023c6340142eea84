//! Where each value is live, and what each instruction asks of the registers.
//!
//! A position is a *gap*: there is one before each instruction and one after each block's last. A value takes
//! up the gaps from just after its def to just before its last read, and one more for an early def or a late read.
//! A value that leaves its block or crosses a call is *planned*, and has a [`Span`] in each block where it is
//! live. The others only count towards the load of their gaps. A constant that a loop reads often is live
//! throughout that loop.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_ir::graph::NodeLists;
use quillon_machine::{
    Constraint, MBlock, MInst, MachineFunction, Operand, PReg, RegClass, RegSet, Role, VReg,
};

use super::flow::{Flow, block_weight};
use super::{Budget, Stop};
use crate::AllocError;

/// A gap, or one of the two values below as a next read.
pub(super) type Position = u32;
/// The value is not read again in this block, but is live after it.
pub(super) const LATER: Position = u32::MAX - 1;
pub(super) const NEVER: Position = u32::MAX;

/// The share of a loop's iterations that must read a constant for it to be worth a register.
const HOT_CONSTANT: f32 = 0.2;
/// How far back from a fixed read its register is left to the value that is headed there.
const WISH_GAPS: u32 = 12;

/// The gap before an instruction.
#[inline]
pub(super) fn gap_before(block: MBlock, inst: MInst) -> Position {
    inst.as_u32() + block.as_u32()
}

/// A block's first and last gap.
#[inline]
pub(super) fn bounds(function: &MachineFunction, block: MBlock) -> (Position, Position) {
    (gap_before(block, function.first_inst(block)), gap_before(block, function.terminator(block)) + 1)
}

/// Where a value would best be, to save a copy.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Goal {
    #[default]
    None,
    Register(PReg),
    /// Wherever this planned value is.
    Value(VReg),
}

/// A copy in `block` that goes away if `vreg` meets its goal.
#[derive(Clone, Copy)]
pub(super) struct Affinity {
    pub(super) vreg: VReg,
    pub(super) goal: Goal,
    pub(super) block: MBlock,
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub(super) block: PackedOption<MBlock>,
    /// Its def; none for a parameter or a constant.
    pub(super) def: PackedOption<MInst>,
    /// Its last gap in the block that was scanned last.
    pub(super) end: Position,
    pub(super) goal: Goal,
    is_global: bool,
    /// The head of its list in `Liveness::exposed`.
    exposed: u32,
    next: Position,
    reads: f32,
    touches: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    LiveIn,
    Param,
    Def,
}

/// The life of a planned value in one block.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) vreg: VReg,
    pub(super) block: MBlock,
    pub(super) from: Position,
    pub(super) to: Position,
    pub(super) first_read: Position,
    /// How many loads it would cost to be in a slot.
    pub(super) reads: f32,
    /// The gaps, counted from `from`, in which it needs a register whatever the plan. Only the block's first 64 count.
    pub(super) touches: u64,
    pub(super) origin: Origin,
}

impl Span {
    /// Whether the block only passes the value on.
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.origin == Origin::LiveIn && self.first_read == LATER
    }
}

/// What is asked of the registers in one gap, or anywhere in one block.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    /// What the next instruction clobbers or has a fixed use for.
    pub(super) destroyed: RegSet,
    /// What unplanned values are headed for.
    pub(super) wished: RegSet,
    /// How many registers of each class are needed whatever the plan.
    pub(super) load: [i32; RegClass::ALL.len()],
}

#[derive(Default)]
pub(super) struct Liveness {
    pub(super) values: Vec<Value>,
    /// By block.
    pub(super) spans: Vec<Span>,
    span_starts: Vec<u32>,
    first_arriving: Vec<u32>,
    /// For each operand, where its value is next read after the instruction.
    pub(super) next_reads: Vec<Position>,
    pub(super) gaps: Vec<Demand>,
    pub(super) blocks: SecondaryMap<MBlock, Demand>,
    pub(super) affinities: Vec<Affinity>,
    pub(super) call_count: u32,
    /// Linked lists of the blocks that read a value from elsewhere.
    exposed: Vec<(MBlock, u32)>,
    globals: Vec<VReg>,
    live_pairs: Vec<(MBlock, VReg)>,
    live_out: NodeLists<MBlock, VReg>,
    /// The last values found live into and out of each block.
    marks: SecondaryMap<MBlock, [PackedOption<VReg>; 2]>,
    stack: Vec<MBlock>,
    /// The values of the block being scanned that may be live at its start.
    open: Vec<VReg>,
}

/// The block being scanned.
#[derive(Clone, Copy)]
struct Scan {
    block: MBlock,
    first: Position,
    last: Position,
    /// The gap before the nearest call after the current point.
    next_call: Position,
}

impl Scan {
    fn bit(&self, gap: Position) -> u64 {
        1u64.checked_shl(gap - self.first).unwrap_or(0)
    }
}

impl Liveness {
    /// The numbers of the spans that are live at a block's start, which are its last.
    #[inline]
    pub(super) fn arriving(&self, block: MBlock) -> Range<usize> {
        self.first_arriving[block.index()] as usize..self.span_starts[block.index() + 1] as usize
    }

    /// The numbers of a block's spans.
    #[inline]
    pub(super) fn spans_of(&self, block: MBlock) -> Range<usize> {
        self.span_starts[block.index()] as usize..self.span_starts[block.index() + 1] as usize
    }

    pub(super) fn compute(
        &mut self,
        function: &MachineFunction,
        flow: &Flow,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        self.find_globals(function, flow)?;
        self.propagate(function, flow, budget)?;
        self.spans.clear();
        self.span_starts.clear();
        self.first_arriving.clear();
        self.affinities.clear();
        self.call_count = 0;
        self.next_reads.resize(function.operand_count(), NEVER);
        self.gaps.clear();
        self.gaps.resize(function.inst_count() + function.blocks().len() + 1, Demand::default());
        for block in function.blocks() {
            self.span_starts.push(self.spans.len() as u32);
            self.scan(function, block);
        }
        self.span_starts.push(self.spans.len() as u32);
        let busy = self.spans.iter().filter(|span| !span.is_idle());
        budget.spend(busy.map(|span| (span.to - span.from) as usize).sum::<usize>() / 4).ok_or(Stop::TooLarge)
    }

    #[inline]
    fn make_global(&mut self, vreg: VReg) {
        if !std::mem::replace(&mut self.values[vreg.index()].is_global, true) {
            self.globals.push(vreg);
        }
    }

    #[inline]
    fn expose(&mut self, vreg: VReg, block: MBlock) {
        self.make_global(vreg);
        let head = &mut self.values[vreg.index()].exposed;
        if self.exposed.get(*head as usize).is_none_or(|entry| entry.0 != block) {
            let next = std::mem::replace(head, self.exposed.len() as u32);
            self.exposed.push((block, next));
        }
    }

    fn find_globals(&mut self, function: &MachineFunction, flow: &Flow) -> Result<(), AllocError> {
        self.values.clear();
        let unseen = Value {
            block: None.into(),
            def: None.into(),
            end: 0,
            goal: Goal::None,
            is_global: false,
            exposed: u32::MAX,
            next: NEVER,
            reads: 0.0,
            touches: 0,
        };
        self.values.resize(function.vreg_count(), unseen);
        self.exposed.clear();
        self.globals.clear();
        for block in function.blocks() {
            let header = flow.loops().and_then(|loops| Some(loops.header(loops.loop_of(block)?)));
            let hot_in = header.filter(|&header| {
                block_weight(function, block) >= HOT_CONSTANT * block_weight(function, header)
            });
            for &param in function.params(block) {
                self.values[param.index()].block = block.into();
                self.make_global(param);
            }
            for inst in function.block_insts(block) {
                for operand in function.operands(inst) {
                    let value = &mut self.values[operand.vreg.index()];
                    if operand.is_def() {
                        (value.block, value.def) = (block.into(), inst.into());
                    } else if value.block.is_some() {
                        if value.block != block.into() {
                            self.expose(operand.vreg, block);
                        }
                    } else if function.vreg(operand.vreg).recipe.is_none() {
                        return Err(AllocError::Undefined(operand.vreg));
                    } else if let Some(header) =
                        hot_in.filter(|_| !matches!(operand.constraint, Constraint::Fixed(_)))
                    {
                        self.expose(operand.vreg, header);
                    }
                }
            }
            for &arg in function.edges(block).flat_map(|edge| function.args(edge)) {
                match self.values[arg.index()].block.expand() {
                    Some(home) if home == block => self.make_global(arg),
                    Some(_) => self.expose(arg, block),
                    None if function.vreg(arg).recipe.is_none() => return Err(AllocError::Undefined(arg)),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// Walks back from each read to the def. A constant's entries are the headers of loops.
    fn propagate(
        &mut self,
        function: &MachineFunction,
        flow: &Flow,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        const IN: usize = 0;
        const OUT: usize = 1;
        let Self { values, exposed, globals, live_pairs, marks, stack, .. } = self;
        live_pairs.clear();
        marks.clear();
        marks.resize(function.blocks().len());
        for &vreg in &*globals {
            let value = &values[vreg.index()];
            let mut mark = |block: MBlock, side: usize| {
                std::mem::replace(&mut marks[block][side], vreg.into()) != vreg.into()
            };
            let reads = std::iter::successors(exposed.get(value.exposed as usize), |entry| {
                exposed.get(entry.1 as usize)
            });
            stack.clear();
            stack.extend(reads.map(|entry| entry.0).filter(|&block| mark(block, IN)));
            while let Some(block) = stack.pop() {
                if let Some(loops) = flow.loops().filter(|_| value.block.is_none()) {
                    let blocks = loops.headed_by(block).map_or(&[][..], |found| loops.blocks(found));
                    live_pairs
                        .extend(blocks.iter().filter(|&&block| mark(block, OUT)).map(|&block| (block, vreg)));
                    budget.spend(blocks.len()).ok_or(Stop::TooLarge)?;
                    continue;
                } else if block == function.entry() {
                    return Err(AllocError::Undefined(vreg).into());
                }
                budget.spend(4 * flow.incoming(block).len()).ok_or(Stop::TooLarge)?;
                for &(source, _) in flow.incoming(block) {
                    if mark(source, OUT) {
                        live_pairs.push((source, vreg));
                        if value.block != source.into() && mark(source, IN) {
                            stack.push(source);
                        }
                    }
                }
            }
        }
        self.live_out.fill(function.blocks().len(), self.live_pairs.iter().copied());
        Ok(())
    }

    fn scan(&mut self, function: &MachineFunction, block: MBlock) {
        let (first, last) = bounds(function, block);
        let mut scan = Scan { block, first, last, next_call: NEVER };
        let args = function.edges(block).flat_map(|edge| function.args(edge));
        for &vreg in
            self.live_out.get(block).iter().chain(args.filter(|&&arg| function.vreg(arg).recipe.is_none()))
        {
            let value = &mut self.values[vreg.index()];
            if value.next == NEVER {
                (value.next, value.end, value.reads, value.touches) = (LATER, last, 0.0, 0);
                self.open.push(vreg);
            }
        }
        let leaving = self.open.len();
        for inst in function.block_insts(block).rev() {
            let (gap, operands) = (gap_before(block, inst), function.operands(inst));
            let mut destroyed = function.clobbers(inst);
            for (operand, next) in operands.iter().zip(&mut self.next_reads[function.operand_range(inst)]) {
                *next = self.values[operand.vreg.index()].next;
                if let Constraint::Fixed(register) = operand.constraint {
                    destroyed = destroyed.with(register);
                }
            }
            self.gaps[gap as usize].destroyed = destroyed;
            for &operand in operands.iter().filter(|operand| !operand.is_def()) {
                self.read(function, &scan, gap, operand);
            }
            for &operand in operands.iter().filter(|operand| operand.is_def()) {
                self.define(function, &scan, inst, operand);
            }
            if crate::is_call(function.clobbers(inst)) {
                scan.next_call = gap;
                self.call_count += 1;
            }
        }
        self.first_arriving.push(self.spans.len() as u32);
        while let Some(vreg) = self.open.pop() {
            let value = &self.values[vreg.index()];
            if value.next != NEVER {
                let origin = if value.block == block.into() { Origin::Param } else { Origin::LiveIn };
                let is_planned = value.block.is_some() || self.open.len() < leaving;
                self.close(function, &scan, vreg, first, is_planned.then_some(origin));
            }
        }

        // The loads were noted as differences.
        let (mut load, mut whole) = ([0; RegClass::ALL.len()], Demand::default());
        for gap in &mut self.gaps[first as usize..=last as usize] {
            load = std::array::from_fn(|class| load[class] + gap.load[class]);
            gap.load = load;
            whole.load = std::array::from_fn(|class| whole.load[class].max(load[class]));
            whole.destroyed |= gap.destroyed;
            whole.wished |= gap.wished;
        }
        self.gaps[last as usize + 1].load = Default::default();
        self.blocks[block] = whole;
    }

    #[inline]
    fn read(&mut self, function: &MachineFunction, scan: &Scan, gap: Position, operand: Operand) {
        let Operand { vreg, role, constraint } = operand;
        let value = &mut self.values[vreg.index()];
        let is_constant = value.block.is_none();
        if let Constraint::Fixed(register) = constraint {
            if is_constant {
                return;
            } else if value.is_global {
                self.affinities.push(Affinity { vreg, goal: Goal::Register(register), block: scan.block });
            } else if value.next == NEVER || value.next <= gap {
                value.goal = Goal::Register(register);
            }
        }
        if value.next == NEVER {
            (value.end, value.reads, value.touches) = (gap, 0.0, 0);
            if value.is_global || is_constant {
                self.open.push(vreg);
            }
        }
        let foldable = constraint == Constraint::RegisterOrSlot && function.vreg(vreg).recipe.is_none();
        // A value that was just loaded is likely to be still there.
        let repeated = value.next < scan.next_call.min(LATER);
        value.reads += if foldable {
            0.7
        } else if repeated {
            0.3
        } else {
            1.0
        };
        value.next = gap;
        // A fixed register is already marked as destroyed here.
        let is_late = role == Role::LateRead && !matches!(constraint, Constraint::Fixed(_));
        value.end = value.end.max(gap + u32::from(is_late));
        value.touches |= if foldable { 0 } else { scan.bit(gap) };
    }

    #[inline]
    fn define(&mut self, function: &MachineFunction, scan: &Scan, inst: MInst, operand: Operand) {
        let Operand { vreg, role, constraint } = operand;
        let (gap, block) = (gap_before(scan.block, inst), scan.block);
        let value = &mut self.values[vreg.index()];
        if value.next == NEVER {
            value.end = gap + 1;
        }
        value.touches |= scan.bit(gap + 1);
        let is_planned = value.is_global || value.end > scan.next_call;
        let (mut goal, end) = (value.goal, value.end);
        if is_planned {
            if goal != Goal::None {
                self.affinities.push(Affinity { vreg, goal, block });
            }
            goal = Goal::Value(vreg);
        }
        let sources = match constraint {
            Constraint::Prefer(read) => [Some(read), None],
            Constraint::PreferEither(first, second) => [Some(first), Some(second)],
            _ => [None; 2],
        };
        let (operands, first_operand) = (function.operands(inst), function.operand_range(inst).start);
        for index in sources.into_iter().flatten().map(usize::from) {
            let source = &mut self.values[operands[index].vreg.index()];
            if self.next_reads[first_operand + index] == NEVER && source.block.is_some() && goal != Goal::None
            {
                if source.is_global {
                    self.affinities.push(Affinity { vreg: operands[index].vreg, goal, block });
                } else {
                    source.goal = goal;
                    break;
                }
            }
        }
        let wish = match (constraint, goal) {
            (Constraint::Fixed(register), _) if is_planned => {
                self.affinities.push(Affinity { vreg, goal: Goal::Register(register), block });
                None
            }
            (Constraint::Fixed(register), _) | (_, Goal::Register(register)) => Some(register),
            _ => None,
        };
        if let Some(register) = wish {
            let gaps = &mut self.gaps[(gap + 1).max(end.saturating_sub(WISH_GAPS)) as usize..=end as usize];
            gaps.iter_mut().for_each(|gap| gap.wished = gap.wished.with(register));
        }
        self.close(
            function,
            scan,
            vreg,
            gap + u32::from(role == Role::Def),
            is_planned.then_some(Origin::Def),
        );
    }

    /// Ends the scan of a value, which is planned if it has an origin.
    #[inline]
    fn close(
        &mut self,
        function: &MachineFunction,
        scan: &Scan,
        vreg: VReg,
        from: Position,
        origin: Option<Origin>,
    ) {
        let (value, class) = (&mut self.values[vreg.index()], function.vreg(vreg).class as usize);
        let Value { end: to, next: first_read, reads, touches, .. } = *value;
        value.next = NEVER;
        let mut load = |from: Position, to: Position| {
            self.gaps[from as usize].load[class] += 1;
            self.gaps[to as usize + 1].load[class] -= 1;
        };
        if origin.is_none() && value.block.is_some() {
            return load(from, to);
        }
        let mut rest = touches;
        while rest != 0 {
            load(scan.first + rest.trailing_zeros(), scan.first + rest.trailing_zeros());
            rest &= rest - 1;
        }
        if let Some(origin) = origin {
            debug_assert!(to <= scan.last);
            let touches = touches.checked_shr(from - scan.first).unwrap_or(0);
            self.spans.push(Span { vreg, block: scan.block, from, to, first_read, reads, touches, origin });
        }
    }
}
