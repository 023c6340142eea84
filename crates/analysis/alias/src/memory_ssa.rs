//! Memory SSA: all of memory as one variable, which every write defines anew.
//!
//! - The state that an access sees dominates it. So does the clobber that a walk finds.
//! - A block has a phi unless all its predecessors come earlier and end in one state. The phi's entries are
//!   not stored: they are the states at the ends of the predecessors.
//! - An erased write stands for the state that it saw, so erasing needs no update.

use cranelift_entity::SecondaryMap;
use quillon_cfg::{Analyses, Analysis, Changed, Dominators};
use quillon_ir::{AttrKind, AttrPlace, Block, CallTraits, Function, Inst, Intrinsic, ModRef, Module, Op};

use crate::tables::InstMap;
use crate::{Aliases, Location};

/// The writes and phis that [`MemorySsa::clobber_of`] may pass.
const DEFAULT_STEPS: u32 = 100;

/// A state of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Memory {
    /// As the function finds it.
    #[default]
    Entry,
    /// After an instruction that may write.
    Def(Inst),
    /// At the start of a block, by whichever edge.
    Phi(Block),
}

impl Memory {
    /// Whether every path to just after `inst` has made this state.
    #[inline]
    pub fn dominates(self, function: &Function, dominators: &Dominators, inst: Inst) -> bool {
        let Some(block) = function.block_of(inst) else { return false };
        match self {
            Self::Entry => true,
            Self::Phi(home) => dominators.dominates(home, block),
            Self::Def(def) => match function.block_of(def) {
                Some(home) if home == block => !function.comes_before(inst, def),
                home => home.is_some_and(|home| dominators.dominates(home, block)),
            },
        }
    }
}

/// The limits of a walk. One that stops for either reason gives a state that hides no clobber, as always.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    /// How many more writes and phi entries may be looked at. Walks can share a budget.
    pub steps: u32,
    /// Stop at the first state that dominates this instruction.
    pub floor: Option<Inst>,
}

#[derive(Clone, Copy, Debug, Default)]
struct AccessData {
    before: Memory,
    access: ModRef,
    visit: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockData {
    start: Memory,
    end: Memory,
    visit: u32,
}

/// The states of memory in the reachable blocks of one function.
#[derive(Default)]
pub struct MemorySsa {
    accesses: SecondaryMap<Inst, AccessData>,
    blocks: SecondaryMap<Block, BlockData>,
    clobbers: InstMap<Memory>,
    pending: Vec<Memory>,
    visit: u32,
    returns_twice: bool,
}

impl Analysis for MemorySsa {
    const INVALIDATED_BY: Changed = Changed::Instructions;

    fn update(&mut self, module: &Module, function: &Function, others: &mut impl Analyses) {
        self.compute(module, function, &others.get::<Dominators>(module, function));
    }
}

impl MemorySsa {
    /// Builds it for a function, in one pass over the instructions.
    pub fn compute(&mut self, module: &Module, function: &Function, dominators: &Dominators) {
        self.accesses.clear();
        self.accesses.resize(function.inst_capacity());
        self.blocks.clear();
        self.blocks.resize(function.block_capacity());
        self.clobbers.clear();
        (self.visit, self.returns_twice) = (1, false);
        for &block in dominators.reverse_post_order() {
            let incoming = |&source: &Block| match self.blocks[source] {
                BlockData { visit: 0, .. } => Memory::Phi(block),
                data => data.end,
            };
            let merge = |a, b| if a == b { a } else { Memory::Phi(block) };
            let start = dominators.predecessors(block).iter().map(incoming).reduce(merge).unwrap_or_default();
            let mut state = start;
            for inst in function.insts(block) {
                let access = self.classify(module, function, inst);
                self.accesses[inst] = AccessData { before: state, access, visit: 0 };
                if access.contains(ModRef::WRITE) {
                    state = Memory::Def(inst);
                }
            }
            self.blocks[block] = BlockData { start, end: state, visit: 1 };
        }
    }

    #[inline]
    fn classify(&mut self, module: &Module, function: &Function, inst: Inst) -> ModRef {
        use Intrinsic::*;
        match function.op(inst) {
            Op::Gep(_) | Op::Binary(_) | Op::Cast(_) | Op::ICmp(_) | Op::Phi | Op::Jump | Op::Branch => {
                ModRef::empty()
            }
            Op::Load(access) if access.is_plain() => ModRef::READ,
            Op::Store(access) if access.is_plain() => ModRef::WRITE,
            Op::Intrinsic(Assume | NoAliasScopeDecl | Prefetch | LaunderInvariantGroup, _) => ModRef::empty(),
            Op::Call(_) | Op::Invoke(_) => {
                if function.call_traits(module, inst).contains(CallTraits::RETURNS_TWICE) {
                    self.returns_twice = true;
                    return ModRef::all();
                }
                let access = function.memory_effects(module, inst).any();
                // Even a call without effects reads what it copies for its callee.
                let is_copied =
                    |index| function.call_attrs(module, inst, AttrPlace::Param(index)).has(AttrKind::ByVal);
                let copies =
                    !access.contains(ModRef::READ) && (0..function.operands(inst).len()).any(is_copied);
                if copies { access | ModRef::READ } else { access }
            }
            _ => function.memory_effects(module, inst).any(),
        }
    }

    /// Whether the function calls one that returns twice, so that control has edges that do not show.
    pub fn has_returns_twice(&self) -> bool {
        self.returns_twice
    }

    /// Whether an instruction reads a state, defines one, or both.
    #[inline]
    pub fn access(&self, inst: Inst) -> ModRef {
        self.accesses[inst].access
    }

    /// The state just before any instruction that was there when this was built, or that was added to it.
    #[inline]
    pub fn before(&mut self, function: &Function, inst: Inst) -> Memory {
        self.resolve(function, self.accesses[inst].before)
    }

    /// The state on entering a block.
    #[inline]
    pub fn at_start(&mut self, function: &Function, block: Block) -> Memory {
        self.resolve(function, self.blocks[block].start)
    }

    /// The state on leaving a block.
    #[inline]
    pub fn at_end(&mut self, function: &Function, block: Block) -> Memory {
        self.resolve(function, self.blocks[block].end)
    }

    /// Skips erased writes, and shortens the way for next time.
    #[inline]
    fn resolve(&mut self, function: &Function, mut state: Memory) -> Memory {
        let mut live = state;
        while let Memory::Def(def) = live
            && function.is_erased(def)
        {
            live = self.accesses[def].before;
        }
        while let (Memory::Def(def), true) = (state, state != live) {
            state = std::mem::replace(&mut self.accesses[def].before, live);
        }
        live
    }

    /// Notes a read that was made, or moved, where memory is in `state`.
    pub fn add_read(&mut self, inst: Inst, state: Memory) {
        self.accesses[inst] = AccessData { before: state, access: ModRef::READ, visit: 0 };
        self.clobbers.insert(inst, state);
    }

    /// Notes a write that was put before the write `next`, with no access between them.
    pub fn add_write_before(&mut self, inst: Inst, next: Inst) {
        debug_assert!(self.access(next).contains(ModRef::WRITE));
        let before = std::mem::replace(&mut self.accesses[next].before, Memory::Def(inst));
        self.accesses[inst] = AccessData { before, access: ModRef::all(), visit: 0 };
        self.clobbers.clear();
    }

    /// Notes that a write was changed in place, and may now read, or write other memory.
    pub fn note_changed_write(&mut self, inst: Inst) {
        self.accesses[inst].access = ModRef::all();
        self.clobbers.clear();
    }

    /// The latest state that may have changed what a load or a call reads, or what a store overwrites.
    /// The answer is remembered.
    pub fn clobber_of(&mut self, aliases: &mut Aliases, inst: Inst) -> Memory {
        if let Some(known) = self.clobbers.get(inst) {
            return self.resolve(aliases.function, known);
        }
        let (start, walk) =
            (self.before(aliases.function, inst), &mut Walk { steps: DEFAULT_STEPS, floor: None });
        let clobber = match aliases.location(inst) {
            Some(location) => self.clobber(aliases, start, &location, walk),
            None => self.call_clobber(aliases, inst, walk),
        };
        self.clobbers.insert(inst, clobber)
    }

    /// The latest state, from `start` up, that may have changed a location. It is a phi if some path into
    /// that block may change the location.
    pub fn clobber(
        &mut self,
        aliases: &mut Aliases,
        start: Memory,
        location: &Location,
        walk: &mut Walk,
    ) -> Memory {
        if start == Memory::Entry || aliases.is_constant(location) {
            return Memory::Entry;
        }
        self.walk(aliases, start, walk, |aliases, def, header| match header {
            None => aliases.writes(def, location),
            Some(header) => aliases.writes(def, &aliases.across(*location, header)),
        })
    }

    /// Like [`MemorySsa::clobber`], for all that a call reads.
    pub fn call_clobber(&mut self, aliases: &mut Aliases, call: Inst, walk: &mut Walk) -> Memory {
        let start = self.before(aliases.function, call);
        self.walk(aliases, start, walk, |aliases, def, header| {
            aliases.may_write_what_call_reads(def, call, header)
        })
    }

    /// Whether a location holds just before `to` what it held just after `from`, which dominates `to`.
    pub fn is_unchanged(
        &mut self,
        aliases: &mut Aliases,
        location: &Location,
        from: Inst,
        to: Inst,
        steps: u32,
    ) -> bool {
        let start = self.before(aliases.function, to);
        let clobber = self.clobber(aliases, start, location, &mut Walk { steps, floor: Some(from) });
        clobber.dominates(aliases.function, aliases.dominators, from)
    }

    fn walk(
        &mut self,
        aliases: &mut Aliases,
        mut state: Memory,
        walk: &mut Walk,
        mut clobbers: impl FnMut(&mut Aliases, Inst, Option<Block>) -> bool,
    ) -> Memory {
        let (function, dominators) = (aliases.function, aliases.dominators);
        while walk.steps > 0 && !walk.floor.is_some_and(|floor| state.dominates(function, dominators, floor))
        {
            walk.steps -= 1;
            state = match state {
                Memory::Def(def) if !clobbers(aliases, def, None) => self.before(function, def),
                Memory::Phi(block) => match self.skip_phi(aliases, block, &mut walk.steps, &mut clobbers) {
                    Some(above) => above,
                    None => break,
                },
                _ => break,
            };
        }
        state
    }

    /// The state at the end of a phi's immediate dominator, if no path from there holds a clobber.
    fn skip_phi(
        &mut self,
        aliases: &mut Aliases,
        phi: Block,
        steps: &mut u32,
        clobbers: &mut impl FnMut(&mut Aliases, Inst, Option<Block>) -> bool,
    ) -> Option<Memory> {
        let (function, dominators) = (aliases.function, aliases.dominators);
        let above = self.at_end(function, dominators.idom(phi)?);
        self.visit = self.visit.checked_add(1)?;
        self.pending.clear();
        self.pending.push(Memory::Phi(phi));
        while let Some(state) = self.pending.pop() {
            match self.resolve(function, state) {
                state if state == above => {}
                Memory::Entry => return None,
                Memory::Def(def) => {
                    if std::mem::replace(&mut self.accesses[def].visit, self.visit) != self.visit {
                        *steps = steps.checked_sub(1)?;
                        (!clobbers(aliases, def, Some(phi))).then_some(())?;
                        self.pending.push(self.accesses[def].before);
                    }
                }
                Memory::Phi(block) => {
                    if std::mem::replace(&mut self.blocks[block].visit, self.visit) != self.visit {
                        let sources = dominators.predecessors(block);
                        *steps = steps.checked_sub((sources.len() / 2) as u32)?;
                        self.pending.extend(sources.iter().map(|&source| self.blocks[source].end));
                    }
                }
            }
        }
        Some(above)
    }
}
