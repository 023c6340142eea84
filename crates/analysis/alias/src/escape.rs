//! Where local objects escape: from where on other code may read or write them.

use cranelift_entity::EntityRef;
use quillon_ir::{Block, Captures, Inst, ModRef, Op};

use crate::tables::{InstMap, Span};
use crate::{Aliases, for_each_pointer_use};

/// An object with more uses, or more captures, is taken to have escaped from the start.
const MAX_USES: usize = 1000;
const MAX_CAPTURES: usize = 24;
/// How many times over all searches from captures together may visit the blocks of a function.
const SEARCHES_PER_FUNCTION: usize = 32;

#[derive(Clone, Copy)]
struct Capture {
    inst: Inst,
    block: Block,
    /// What the holder of the pointer may do.
    grants: ModRef,
}

#[derive(Clone, Copy)]
struct Escape {
    /// `None` if there are too many to list.
    captures: Option<Span>,
    /// What all of them grant together.
    grants: ModRef,
    is_returned: bool,
    /// Where in [`Escapes::reached`] its set of blocks starts, once that is needed.
    reached: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Escapes {
    known: InstMap<Escape>,
    captures: Vec<Capture>,
    /// Sets of blocks that control can enter after a capture.
    reached: Vec<u64>,
    pending: Vec<Block>,
    blocks_visited: usize,
}

impl Escapes {
    pub(crate) fn clear(&mut self) {
        self.known.clear();
        self.captures.clear();
        self.reached.clear();
    }

    pub(crate) fn start_function(&mut self) {
        self.blocks_visited = 0;
    }
}

impl Aliases<'_> {
    /// Whether a pointer that can access a local object is ever kept. `returns` says whether `ret` counts.
    pub fn may_escape(&mut self, object: Inst, returns: bool) -> bool {
        let escape = self.escape(object);
        !escape.grants.is_empty() || returns && escape.is_returned
    }

    /// What other code may do to a local object through pointers that escaped before or at `at`.
    pub fn escaped_access(&mut self, object: Inst, at: Inst) -> ModRef {
        let escape = self.escape(object);
        let (Some(captures), Some(block)) = (escape.captures, self.function.block_of(at)) else {
            return escape.grants;
        };
        if captures.is_empty() {
            return ModRef::empty();
        }
        let is_passed = |capture: &Capture| match capture.block == block {
            true => {
                self.function.block_of(capture.inst) != Some(block)
                    || !self.function.comes_before(at, capture.inst)
            }
            false => self.dominators.dominates(capture.block, block),
        };
        if self.cache.escapes.captures[captures.range()].iter().any(is_passed) {
            return escape.grants;
        }
        let Some(start) = escape.reached.or_else(|| self.search_from(captures)) else { return escape.grants };
        let escapes = &mut self.cache.escapes;
        escapes.known.insert(object, Escape { reached: Some(start), ..escape });
        let is_reached =
            escapes.reached[start as usize + block.index() / 64] >> (block.index() % 64) & 1 != 0;
        if is_reached { escape.grants } else { ModRef::empty() }
    }

    fn search_from(&mut self, captures: Span) -> Option<u32> {
        let escapes = &mut self.cache.escapes;
        let blocks = self.dominators.reverse_post_order().len();
        (escapes.blocks_visited < SEARCHES_PER_FUNCTION * (blocks + 64)).then_some(())?;
        escapes.blocks_visited += blocks / 64;
        let start = escapes.reached.len();
        escapes.reached.resize(start + self.function.block_capacity().div_ceil(64), 0);
        escapes.pending.extend(escapes.captures[captures.range()].iter().map(|capture| capture.block));
        while let Some(block) = escapes.pending.pop() {
            escapes.blocks_visited += 1;
            for next in self.function.successors(block) {
                let (word, bit) = (&mut escapes.reached[start + next.index() / 64], 1 << (next.index() % 64));
                if *word & bit == 0 {
                    *word |= bit;
                    escapes.pending.push(next);
                }
            }
        }
        Some(start as u32)
    }

    #[inline]
    fn escape(&mut self, object: Inst) -> Escape {
        self.cache.escapes.known.get(object).unwrap_or_else(|| self.find_captures(object))
    }

    fn find_captures(&mut self, object: Inst) -> Escape {
        let (function, list) = (self.function, &mut self.cache.escapes.captures);
        let (start, mut is_returned) = (list.len(), false);
        let is_complete = for_each_pointer_use(self.module, function, object, MAX_USES, |operand, effect| {
            let (inst, Some(block)) = (operand.user, function.block_of(operand.user)) else {
                return Some(());
            };
            if function.op(inst) == Op::Ret {
                is_returned = true;
            } else if effect.captures.intersects(Captures::PROVENANCE) {
                let grants =
                    if effect.captures.contains(Captures::PROVENANCE) { ModRef::all() } else { ModRef::READ };
                list.push(Capture { inst, block, grants });
            }
            (list.len() - start <= MAX_CAPTURES).then_some(())
        });
        let captures = is_complete.map(|()| Span::since(start, list));
        let grants =
            captures.map_or(ModRef::all(), |_| list[start..].iter().map(|capture| capture.grants).collect());
        self.cache.escapes.known.insert(object, Escape { captures, grants, is_returned, reached: None })
    }
}
