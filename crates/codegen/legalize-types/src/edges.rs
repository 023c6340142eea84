//! Block parameters and the arguments for them. A block's parameters are split when the walk finds the
//! first edge to it, whose arguments choose the width of any masks.

use quillon_selectiondag::{Block, Edge, Node, Representation};

use crate::{Rewriter, Values};

/// How far the walk is with a block.
#[derive(Clone, Copy, Default)]
pub(crate) enum BlockState {
    #[default]
    Unseen,
    /// Its parameters were legal.
    Legal,
    /// Its parameters were split, and their holders start here.
    Split(u32),
}

impl Rewriter<'_, '_> {
    /// Legalises the edges out of a block, unless that first needs new nodes before its terminator.
    #[inline]
    pub(crate) fn leave(&mut self, block: Block, terminator: Node) -> bool {
        let mut any_split = false;
        for edge in self.dag.edges(block) {
            let target = self.dag.target(edge);
            if matches!(self.buffers.blocks[target], BlockState::Unseen) {
                self.buffers.pending.push(target);
                let is_legal = self.dag.params(target).iter().all(|&param| self.is_legal(self.dag.ty(param)));
                self.buffers.blocks[target] =
                    if is_legal { BlockState::Legal } else { self.split_params(edge) };
            }
            any_split |= matches!(self.buffers.blocks[target], BlockState::Split(_));
        }
        !any_split || self.split_arguments(block, terminator)
    }

    fn split_params(&mut self, edge: Edge) -> BlockState {
        let (block, start) = (self.dag.target(edge), self.buffers.holders.len() as u32);
        let mut new = Vec::new();
        for (index, param) in self.dag.params(block).to_vec().into_iter().enumerate() {
            let ty = self.dag.ty(param);
            let holder = match self.representation(ty) {
                Representation::Mask(_) => {
                    self.ty(self.part(self.dag.resolve(self.dag.edge_args(edge)[index]), 0))
                }
                _ => ty,
            };
            self.buffers.holders.push(holder);
            if self.is_legal(ty) {
                new.push(param);
                continue;
            }
            let leaves: Values =
                self.leaf_types(holder).map(|leaf| self.dag.add_param(block, leaf)).collect();
            new.extend(leaves.iter().filter_map(|leaf| leaf.as_node()));
            let held = self.unflatten(holder, &mut leaves.into_iter());
            let value = if holder == ty { held } else { self.assemble(ty, &[held]) };
            self.dag.replace(param, value);
        }
        self.dag.set_params(block, &new);
        BlockState::Split(start)
    }

    fn split_arguments(&mut self, block: Block, terminator: Node) -> bool {
        self.dag.position_before(terminator);
        self.dag.refresh(terminator);
        let last = self.dag.prev_node(terminator);
        for edge in self.dag.edges(block) {
            let BlockState::Split(start) = self.buffers.blocks[self.dag.target(edge)] else { continue };
            for index in 0..self.dag.edge_args(edge).len() {
                let (arg, holder) =
                    (self.dag.edge_args(edge)[index], self.buffers.holders[start as usize + index]);
                if self.ty(arg) != holder {
                    let mask = self.held_as(arg, holder);
                    self.dag.set_edge_arg(edge, index, mask);
                }
            }
        }
        if self.dag.prev_node(terminator) != last {
            return false;
        }
        for edge in self.dag.edges(block) {
            let mut leaves = Values::new();
            self.dag.edge_args(edge).iter().for_each(|&arg| self.flatten(arg, &mut leaves));
            self.dag.set_edge_args(edge, &leaves);
        }
        true
    }
}
