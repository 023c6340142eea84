//! Blocks, phis and terminators.
//!
//! A block's parameters are the leaves of its used phis and then, for a landing pad, the exception and
//! its selector. An edge is made with placeholders for them, since a value on a back edge is not known yet.

use quillon_ir::{self as ir, ConstData, Flags, Inst, IntPredicate, Op, Type};

use super::values::Values;
use super::{Lowering, at};
use crate::{Block, CodegenError, Edge, Opcode, Position, Result};

/// An edge whose arguments are still to be filled in.
#[derive(Clone, Copy)]
pub(super) struct PhiEdge {
    to: ir::Block,
    from: ir::Block,
    source: Block,
    edge: Edge,
}

impl Lowering<'_, '_> {
    pub(super) fn declare_block(&mut self, block: ir::Block) -> Result<()> {
        let new = self.dag.add_block();
        self.buffers.blocks[block] = new.into();
        if let Some(profile) = self.options.profile {
            self.dag.set_frequency(new, profile.frequencies.get(block) as f32);
        }
        for inst in self.function.insts(block) {
            let ty = self.function.ty(inst);
            let types = match self.function.op(inst) {
                Op::Phi if self.function.use_count(inst) == 0 => continue,
                Op::Phi => self.leaf_types(ty).map_err(|error| at(error, inst))?,
                Op::LandingPad { .. } => {
                    let types = self.leaf_types(ty).map_err(|error| at(error, inst))?;
                    if types[..] != [self.dag.pointer_type(), Type::I32] {
                        return Err(at(
                            CodegenError::unsupported("a `landingpad` whose type is not `{ ptr, i32 }`"),
                            inst,
                        ));
                    }
                    types
                }
                _ => break,
            };
            let params: Values = types.iter().map(|&ty| self.dag.add_param(new, ty)).collect();
            self.define_leaves(inst, &params);
        }
        Ok(())
    }

    /// Adds an edge from the DAG's current block, for one that leaves the IR's current block.
    #[inline(always)]
    pub(super) fn edge_to(&mut self, to: ir::Block, weight: f32) -> Edge {
        let (source, target) = (self.dag.current_block(), self.block_for(to));
        if self.dag.params(target).is_empty() {
            return self.dag.add_edge(source, target, &[], weight);
        }
        self.phi_edge_to(to, weight)
    }

    #[inline(never)]
    fn phi_edge_to(&mut self, to: ir::Block, weight: f32) -> Edge {
        let (source, target) = (self.dag.current_block(), self.block_for(to));
        let placeholders = Values::from_elem(ir::Const::FALSE.into(), self.dag.params(target).len());
        let edge = self.dag.add_edge(source, target, &placeholders, weight);
        self.buffers.phi_edges.push(PhiEdge { to, from: self.block, source, edge });
        edge
    }

    /// The probability of one of the `count` edges out of the current block.
    #[inline]
    pub(super) fn probability(&self, index: usize, count: usize) -> f32 {
        self.options.profile.map_or(1.0 / count as f32, |profile| profile.probabilities.of(self.block)[index])
    }

    pub(super) fn pass_phi_arguments(&mut self) -> Result<()> {
        if self.buffers.phi_edges.is_empty() {
            return Ok(());
        }
        let mut edges = std::mem::take(&mut self.buffers.phi_edges);
        edges.sort_by_key(|edge| edge.to);
        let (function, mut leaves) = (self.function, Values::new());
        for edges in edges.chunk_by(|a, b| a.to == b.to) {
            let mut first_param = 0;
            for phi in function.phis(edges[0].to).filter(|&phi| function.use_count(phi) != 0) {
                for (value, from) in function.incoming(phi) {
                    self.buffers.incoming[from] = Some(value);
                }
                for edge in edges {
                    self.dag.position_before(self.dag.terminator(edge.source));
                    leaves.clear();
                    let value = self.buffers.incoming[edge.from].expect("a verified phi");
                    self.push_leaves(value, &mut leaves).map_err(|error| at(error, phi))?;
                    (first_param..)
                        .zip(&leaves)
                        .for_each(|(index, &leaf)| self.dag.set_edge_arg(edge.edge, index, leaf));
                }
                first_param += leaves.len();
            }
        }
        self.buffers.phi_edges = edges;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn jump(&mut self, inst: Inst) {
        self.dag.push_inline(Opcode::Jump, Flags::empty(), Type::VOID, &[]);
        self.edge_to(self.function.block_operand(inst, 0), 1.0);
    }

    #[inline(always)]
    pub(super) fn branch(&mut self, inst: Inst) -> Result<()> {
        let condition = self.value(self.function.operand(inst, 0))?;
        self.dag.push_inline(Opcode::Branch, Flags::empty(), Type::VOID, &[condition]);
        for index in 0..2 {
            self.edge_to(self.function.block_operand(inst, index + 1), self.probability(index, 2));
        }
        Ok(())
    }

    /// Any but `br`.
    pub(super) fn terminator(&mut self, inst: Inst) -> Result<()> {
        let operands = self.function.operands(inst);
        match self.function.op(inst) {
            Op::Unreachable => {}
            Op::Ret => return self.ret(operands.first().copied()),
            Op::Switch => return self.switch(inst),
            Op::IndirectBr => return self.indirect_branch(inst),
            Op::Invoke(info) | Op::CallBr(info) => return self.invoke(inst, info),
            Op::Resume => {
                let leaves = self.leaf_values(operands[0])?;
                let exception =
                    leaves.get(..1).ok_or_else(|| CodegenError::unsupported("an empty `resume`"))?;
                self.dag.library_call("_Unwind_Resume", &[], exception);
            }
            op => unreachable!("`{}` is lowered elsewhere", op.name()),
        }
        self.dag.push(Opcode::Unreachable, Type::VOID, &[]);
        Ok(())
    }

    /// A block's address stands for the copies on one edge to it, so only one jump can use addresses as
    /// they are. Any other, which front ends do not emit, compares the address with each of its targets'.
    fn indirect_branch(&mut self, inst: Inst) -> Result<()> {
        let address = self.value(self.function.operand(inst, 0))?;
        let mut targets: Vec<ir::Block> = self.function.successors(self.block).collect();
        targets.sort();
        targets.dedup();
        let share = 1.0 / targets.len() as f32;
        if !targets.is_empty() && !std::mem::replace(&mut self.has_indirect_jump, true) {
            self.dag.push(Opcode::IndirectJump, Type::VOID, &[address]);
            targets.iter().for_each(|&target| _ = self.edge_to(target, share));
            return Ok(());
        }
        self.dropped_edges = true;
        for &(label, target) in
            self.function.labels().iter().filter(|entry| targets.binary_search(&entry.1).is_ok())
        {
            let candidate = self.cx.constant(ConstData::BlockAddress(self.function.id(), label));
            let same = self.dag.icmp(IntPredicate::Eq, address, candidate.into());
            let (source, next) = (self.dag.current_block(), self.dag.add_block());
            self.dag.push(Opcode::Branch, Type::VOID, &[same]);
            self.edge_to(target, share);
            self.dag.add_edge(source, next, &[], 1.0 - share);
            self.dag.set_position(Position::End(next));
        }
        self.dag.push(Opcode::Unreachable, Type::VOID, &[]);
        Ok(())
    }
}
