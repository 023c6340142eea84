//! Terminators, and the edges and phis between blocks.

use quillon_ir::Type;
use quillon_machine::{RelocKind, Symbol, VReg};
use quillon_selectiondag::{Block, Edge, Node, Opcode as DagOp};
use quillon_x86_asm::{Form, Opcode};
use smallvec::SmallVec;

use super::Selection;
use super::address::Address;
use super::values::storage;
use crate::code::{Anchor, Constant, Kind, NO_TEMPLATE};

impl Selection<'_, '_> {
    #[inline(always)]
    pub(super) fn jump_or_branch(&mut self, node: Node) {
        self.demand_edge_arguments();
        let kind = match self.dag.operands(node) {
            &[condition] => Kind::Branch(self.test(condition)),
            _ => Kind::Jump,
        };
        self.push_inline(kind, NO_TEMPLATE, Anchor::None, &[]);
        self.add_edges();
    }

    /// Any other that is no call or return.
    pub(super) fn terminator(&mut self, node: Node) {
        self.demand_edge_arguments();
        match self.dag.opcode(node) {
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
        self.add_edges();
    }

    /// The phis of a block that something uses.
    fn used_params(&self, block: Block) -> impl Iterator<Item = Node> {
        self.dag.params(block).iter().copied().filter(|&param| self.dag.use_count(param) != 0)
    }

    /// Demands what the current block's edges pass. Call it before making the terminator's instructions.
    #[inline(always)]
    pub(super) fn demand_edge_arguments(&mut self) {
        self.buffers.edge_args.clear();
        for edge in self.dag.edges(self.block) {
            if self.dag.has_args(edge) {
                self.demand_arguments_of(edge);
            }
        }
    }

    #[inline(never)]
    fn demand_arguments_of(&mut self, edge: Edge) {
        let dag = self.dag;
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
            self.buffers.edge_args.push(vreg);
        }
    }

    /// Adds the current block's edges, with the arguments that were demanded for them.
    #[inline(always)]
    pub(super) fn add_edges(&mut self) {
        let (dag, mut args, mut total) = (self.dag, &self.buffers.edge_args[..], 0.0);
        let edges = dag.edges(self.block);
        edges.clone().for_each(|edge| total += dag.weight(edge));
        for edge in edges.clone() {
            let (target, mut own) = (dag.target(edge), &[][..]);
            if dag.has_args(edge) {
                (own, args) = args.split_at(self.used_params(target).count());
            }
            let probability = if total > 0.0 { dag.weight(edge) / total } else { 1.0 / edges.len() as f32 };
            let target = self.buffers.numbers[target].expect("a successor is reachable");
            self.out.function.push_edge(target, own, probability);
        }
    }

    #[inline]
    pub(super) fn bind_params(&mut self, block: Block) {
        if !self.dag.params(block).is_empty() {
            let params: SmallVec<[Node; 8]> = self.used_params(block).collect();
            let params: SmallVec<[VReg; 8]> = params.into_iter().map(|param| self.def(param)).collect();
            self.out.function.set_params(&params);
        }
    }
}
