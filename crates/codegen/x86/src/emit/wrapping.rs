//! Shrink-wrapping: paths that return without touching the frame or a saved register never set it up.
//!
//! A block has the frame if it needs it or if any predecessor has it. The prologue runs on each edge from a
//! block without it to one with it; but if that edge leads to a short return, the return is copied instead.

use cranelift_entity::EntityRef;
use quillon_machine::{Edge, Edit, MBlock, Place};

use super::Emission;
use crate::code::{Anchor, Constant, Kind};

/// The most copies of the prologue.
const MAX_PROLOGUES: usize = 3;
/// The most instructions and edits of a return that is copied to do without the frame.
const MAX_COPIED_RETURN: usize = 5;
/// The least share of calls that must get away without the frame.
const MIN_SHARE: f32 = 0.1;

/// What an edge does about the frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Crossing {
    #[default]
    None,
    Prologue,
    /// It goes to a copy of its target.
    EarlyReturn,
}

/// Where the frame is. If it is everywhere, the tables are empty.
#[derive(Default)]
pub(super) struct Wrapping {
    frameless: Vec<bool>,
    crossings: Vec<Crossing>,
}

impl Wrapping {
    #[inline]
    pub(super) fn has_frame(&self, block: MBlock) -> bool {
        self.frameless.get(block.index()).is_none_or(|&frameless| !frameless)
    }

    #[inline]
    pub(super) fn crossing(&self, edge: Edge) -> Crossing {
        self.crossings.get(edge.index()).copied().unwrap_or_default()
    }

    pub(super) fn clear(&mut self) {
        self.frameless.clear();
        self.crossings.clear();
    }
}

fn is_in_frame(anchor: Anchor) -> bool {
    !matches!(anchor, Anchor::None | Anchor::Symbol(..))
}

impl Emission<'_> {
    fn place_needs_frame(&self, place: Place) -> bool {
        place.register().is_none_or(|register| self.frame.pushed.contains(register))
    }

    fn edit_needs_frame(&self, edit: &Edit) -> bool {
        match *edit {
            Edit::Move { from, to, .. } => self.place_needs_frame(from) || self.place_needs_frame(to),
            Edit::Materialize { vreg, to } => {
                let recipe = self.code.function.vreg(vreg).recipe.map(|recipe| self.code.recipes[recipe]);
                self.place_needs_frame(to.into())
                    || matches!(recipe, Some(Constant::Address(anchor, _)) if is_in_frame(anchor))
            }
        }
    }

    fn needs_frame(&self, block: MBlock) -> bool {
        let function = &self.code.function;
        let inst_needs_frame = |inst| {
            let instr = self.code.instr(inst);
            let is_independent = match instr.kind {
                Kind::TailCall(site) => self.code.calls[site as usize].stack_bytes == 0,
                Kind::Call(_) | Kind::TlsCall | Kind::Assembly(_) | Kind::LongJump => false,
                _ => function.clobbers(inst).is_empty(),
            };
            !is_independent
                || is_in_frame(instr.anchor)
                || self
                    .allocation
                    .places_of(function, inst)
                    .iter()
                    .any(|&place| self.place_needs_frame(place))
        };
        function.block_insts(block).any(inst_needs_frame)
            || self.block_edits(block).iter().any(|(_, edit)| self.edit_needs_frame(edit))
    }

    fn edge_needs_frame(&self, edge: Edge) -> bool {
        self.allocation.edits_on(edge).iter().any(|edit| self.edit_needs_frame(edit))
    }

    /// Decides where the frame is.
    pub(super) fn wrap(&mut self) {
        let (function, frame) = (&self.code.function, self.frame);
        // A probe loop needs a free register, which only the entry is sure to have.
        let is_simple = frame.shape.realign.is_none()
            && !self.code.needs.is_dynamic
            && frame.saved_vectors.is_empty()
            && !function.returns_twice;
        let is_probed = self.settings.probe_interval.is_some_and(|page| frame.allocated > page);
        // A leaf that is told to keep a frame pointer would otherwise never set it.
        let is_framed_leaf = frame.shape.has_frame_pointer && !self.code.needs.makes_calls;
        if !is_simple
            || is_probed
            || is_framed_leaf
            || frame.pushed_bytes() + frame.allocated == 8
            || self.needs_frame(function.entry())
        {
            return;
        }
        let Wrapping { mut frameless, mut crossings } = std::mem::take(&mut self.flow.wrapping);
        frameless.resize(function.blocks().len(), true);
        let mut pending = Vec::new();
        for block in function.blocks() {
            if frameless[block.index()] {
                pending.extend(self.needs_frame(block).then_some(block));
                pending.extend(
                    function
                        .edges(block)
                        .filter(|&edge| self.edge_needs_frame(edge))
                        .map(|edge| function.target(edge)),
                );
            }
            while let Some(framed) = pending.pop() {
                if std::mem::take(&mut frameless[framed.index()]) {
                    pending.extend(function.edges(framed).map(|edge| function.target(edge)));
                }
            }
        }
        crossings.resize(function.edge_count(), Crossing::None);
        let (mut prologues, mut copies, mut framed_share) = (0, 0, 0.0);
        for block in function.blocks().filter(|block| frameless[block.index()]) {
            for edge in function.edges(block).filter(|&edge| !frameless[function.target(edge).index()]) {
                let target = function.target(edge);
                let is_short_return =
                    matches!(self.code.instr(function.terminator(target)).kind, Kind::Return { .. })
                        && function.block_insts(target).len() + self.block_edits(target).len()
                            <= MAX_COPIED_RETURN;
                if is_short_return && !self.needs_frame(target) && !self.edge_needs_frame(edge) {
                    (crossings[edge.index()], copies) = (Crossing::EarlyReturn, copies + 1);
                } else {
                    (crossings[edge.index()], prologues) = (Crossing::Prologue, prologues + 1);
                    framed_share += function.frequency(block) * function.probability(edge);
                }
            }
        }
        self.flow.wrapping = Wrapping { frameless, crossings };
        if prologues > MAX_PROLOGUES || copies > 2 * MAX_PROLOGUES || framed_share > 1.0 - MIN_SHARE {
            self.flow.wrapping.clear();
        }
    }
}
