//! Terminators, and the edges and phis between blocks.

use quillon_ir::Type;
use quillon_machine::{RelocKind, Symbol, VReg};
use quillon_selectiondag::{Block, Node, Opcode as DagOp};
use quillon_x86_asm::{Form, Opcode};
use smallvec::SmallVec;

use super::Selection;
use super::address::Address;
use super::values::storage;
use crate::code::{Anchor, Constant, Kind};

/// The arguments of all the edges out of a block, one edge after another.
pub(super) type EdgeArguments = SmallVec<[VReg; 8]>;

impl Selection<'_, '_> {
    pub(super) fn terminator(&mut self, node: Node) {
        let args = self.edge_arguments();
        match self.dag.opcode(node) {
            DagOp::Jump => _ = self.pseudo(Kind::Jump, &[]),
            DagOp::Branch => {
                let test = self.test(self.dag.operand(node, 0));
                self.pseudo(Kind::Branch(test), &[]);
            }
            DagOp::JumpTable(table) => {
                let number = self.out.jump_tables.len() as u32;
                self.out.jump_tables.push(self.dag.table(table).to_vec());
                let start =
                    Constant::Address(Anchor::Symbol(RelocKind::Relative32, Symbol::JumpTable(number)), 0);
                let (start, index) = (self.constant(start, Type::I64), self.reg(self.dag.operand(node, 0)));
                let (distance, target) = (self.temp(Type::I64), self.temp(Type::I64));
                self.load_row(
                    Opcode::MOVSX_R_RM32,
                    Form::B64,
                    distance,
                    &Address { index: Some((index, 4)), ..Address::of(start) },
                );
                self.row(Opcode::ADD_R_RM, Form::B64, Some(target), &[distance.into(), start.into()]);
                self.row(Opcode::JMP_RM, Form::B64, None, &[target.into()]);
                self.last_instr().kind = Kind::Dispatch(Some(number));
            }
            DagOp::IndirectJump => {
                let target = self.reg_or_mem(self.dag.operand(node, 0));
                self.row(Opcode::JMP_RM, Form::B64, None, &[target]);
                self.last_instr().kind = Kind::Dispatch(None);
            }
            _ => _ = self.pseudo(Kind::Unreachable, &[]),
        }
        self.add_edges(&args);
    }

    fn current_block(&self) -> Block {
        self.dag.block_of(self.current).expect("the node is in a block")
    }

    /// The phis of a block that something uses.
    fn used_params(&self, block: Block) -> impl Iterator<Item = Node> {
        self.dag.params(block).iter().copied().filter(|&param| self.dag.use_count(param) != 0)
    }

    /// Demands what the current block's edges pass. Call it before making the terminator's instructions.
    #[inline]
    pub(super) fn edge_arguments(&mut self) -> EdgeArguments {
        let (dag, mut args) = (self.dag, EdgeArguments::new());
        for edge in dag.edges(self.current_block()) {
            for (&param, &arg) in dag.params(dag.target(edge)).iter().zip(dag.edge_args(edge)) {
                if dag.use_count(param) == 0 {
                    continue;
                }
                let mut vreg = self.reg(arg);
                // A lane or a half of a vector shares the whole's register, but not its size.
                if self.out.function.vreg(vreg).slot_bytes() != storage(dag.ty(param)).1 {
                    let source = std::mem::replace(&mut vreg, self.temp(dag.ty(param)));
                    self.copy(vreg, source);
                }
                args.push(vreg);
            }
        }
        args
    }

    #[inline]
    pub(super) fn add_edges(&mut self, mut args: &[VReg]) {
        let edges = self.dag.edges(self.current_block());
        let total: f32 = edges.clone().map(|edge| self.dag.weight(edge)).sum();
        for edge in edges.clone() {
            let target = self.dag.target(edge);
            let own;
            (own, args) = args.split_at(self.used_params(target).count());
            let probability =
                if total > 0.0 { self.dag.weight(edge) / total } else { 1.0 / edges.len() as f32 };
            self.out.function.push_edge(
                self.buffers.numbers[target].expect("a successor is reachable"),
                own,
                probability,
            );
        }
    }

    #[inline]
    pub(super) fn bind_params(&mut self, block: Block) {
        if !self.dag.params(block).is_empty() {
            let params: SmallVec<[Node; 8]> = self.used_params(block).collect();
            let params: EdgeArguments = params.into_iter().map(|param| self.def(param)).collect();
            self.out.function.set_params(&params);
        }
    }
}
