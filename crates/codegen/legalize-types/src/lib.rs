//! Rewrites a selection DAG until it has only the types and operations that a target says it has.
//!
//! ```
//! use quillon_ir::{BinaryOp, CallConv, Module, Type};
//! use quillon_legalize_types::Legalizer;
//! use quillon_selectiondag::*;
//!
//! struct Tiny;
//! impl TargetDescription for Tiny {
//!     fn legal_types(&self) -> &[Type] { &[Type::I1, Type::I64] }
//!     fn action(&self, _: &Dag, _: Node) -> Action { Action::Legal }
//!     fn lower(&self, _: &mut Dag, _: Node) -> Result<bool> { Ok(false) }
//!     fn returns_in_registers(&self, _: CallConv, _: &[Type]) -> bool { true }
//!     fn is_sibling_call(&self, _: &Dag, _: &CallData, _: &[Value]) -> bool { false }
//!     fn widest_access(&self) -> Type { Type::I64 }
//!     fn va_list_size(&self) -> u64 { 8 }
//! }
//!
//! let module = Module::new();
//! let mut dag = Dag::new(&module);
//! let (block, own) = (dag.add_block(), dag.add_call(CallData::new(Callee::Operand)));
//! let x = dag.node(Opcode::Entry(own), Type::I128, &[]);
//! let doubled = dag.binary(BinaryOp::Add, x, x);
//! dag.push(Opcode::Return, Type::VOID, &[doubled]);
//!
//! Legalizer::default().run(&mut dag, &Tiny).unwrap();
//! assert_eq!(dag.nodes_of(block).filter(|&node| dag.opcode(node) == Opcode::AddCarry).count(), 2);
//! ```
//!
//! There is one walk, which reaches a block only after its dominators. A node that is not legal is
//! replaced by new ones just before it, of any types, and the walk goes back to the first of them.
//!
//! Invariants:
//! - All that the walk has passed is legal. A passed value of an illegal type has been replaced by an
//!   [`Opcode::Parts`] node, so the operands of the current node can always be taken apart.
//!   A node that the current rewrite has just made cannot.
//! - Every rewrite moves towards legal types or simpler operations, so that the walk ends.

mod calls;
mod edges;
mod emit;
mod operations;
mod parts;
mod types;

use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_ir::Type;
use quillon_selectiondag::{
    Action, Block, CodegenError, Dag, LegalTypes, Node, Opcode, Result, TargetDescription, Value,
};
use smallvec::SmallVec;

/// The most nodes that legalising one function may add, besides a share for each that it has.
pub const MAX_NEW_NODES: usize = 1 << 22;
const NEW_NODES_PER_NODE: usize = 8;

type Values = SmallVec<[Value; 8]>;
type Types = SmallVec<[Type; 4]>;

/// Legalises DAGs, keeping its buffers from one function to the next.
#[derive(Default)]
pub struct Legalizer {
    pending: Vec<Block>,
    blocks: SecondaryMap<Block, edges::BlockState>,
    /// For the blocks whose parameters were split, the type that holds each old one.
    holders: Vec<Type>,
    parts: Vec<Node>,
    /// The vectors that the current block has put in the frame, and where.
    spills: Vec<(Value, Value)>,
}

/// The state of legalising one function.
struct Rewriter<'a, 'm> {
    buffers: &'a mut Legalizer,
    dag: &'a mut Dag<'m>,
    target: &'a dyn TargetDescription,
    legal: LegalTypes<'a>,
    /// The widest legal integer.
    word: Type,
    /// Bit `n` says whether the integer of `n + 1` bits is legal.
    legal_widths: u64,
    /// The nodes numbered below this have only legal types.
    known_legal: usize,
    node_limit: usize,
}

impl Legalizer {
    /// Leaves only legal types and [`Action::Legal`] operations in the reachable blocks, with every node
    /// refreshed and the order of the blocks up to date.
    #[inline]
    pub fn run(&mut self, dag: &mut Dag, target: &dyn TargetDescription) -> Result<()> {
        if !dag.is_trivially_legal(target) {
            self.walk(dag, target)?;
        }
        dag.refresh_all();
        dag.update_order();
        Ok(())
    }

    fn walk(&mut self, dag: &mut Dag, target: &dyn TargetDescription) -> Result<()> {
        self.pending.clear();
        self.blocks.clear();
        self.blocks.resize(dag.block_capacity());
        self.holders.clear();
        self.parts.clear();
        self.pending.push(dag.entry());
        let legal = LegalTypes(target.legal_types());
        let widths = legal.0.iter().filter(|ty| ty.is_int() && ty.bits() <= 64);
        let mut rewriter = Rewriter {
            buffers: self,
            node_limit: (1 + NEW_NODES_PER_NODE) * dag.node_capacity() + MAX_NEW_NODES,
            known_legal: if dag.has_only_legal_types(target) { dag.node_capacity() } else { 0 },
            dag,
            target,
            legal,
            word: legal.word(),
            legal_widths: widths.fold(0, |set, ty| set | 1 << (ty.bits() - 1)),
        };
        while let Some(block) = rewriter.buffers.pending.pop() {
            rewriter.block(block)?;
        }
        self.parts.iter().for_each(|&parts| dag.release_parts(parts));
        Ok(())
    }
}

impl Rewriter<'_, '_> {
    fn block(&mut self, block: Block) -> Result<()> {
        self.buffers.spills.clear();
        let (mut passed, mut at) = (None, self.dag.first_node(block));
        while let Some(node) = at {
            self.dag.refresh(node);
            let has_legal_types = node.index() < self.known_legal || self.has_legal_types(node);
            let action = if has_legal_types { self.action(node) } else { Action::Expand };
            if action != Action::Legal {
                self.rewrite(node, has_legal_types.then_some(action))?;
            } else if self.dag.next_node(node).is_some() || self.leave(block, node) {
                passed = at;
            }
            at = passed.map_or(self.dag.first_node(block), |passed| self.dag.next_node(passed));
        }
        Ok(())
    }

    #[inline(always)]
    fn is_legal(&self, ty: Type) -> bool {
        match ty.is_int().then(|| ty.bits()) {
            Some(bits @ ..=64) => self.legal_widths >> (bits - 1) & 1 != 0,
            _ => ty == Type::VOID || self.legal.contains(ty),
        }
    }

    #[inline(always)]
    fn has_legal_types(&self, node: Node) -> bool {
        let dag = &*self.dag;
        let is_immediate =
            |index| matches!(dag.opcode(node), Opcode::Intrinsic(intrinsic) if intrinsic.is_immediate(index));
        for (index, &operand) in dag.operands(node).iter().enumerate() {
            if !self.is_legal(dag.type_of(operand)) && !is_immediate(index) {
                return false;
            }
        }
        self.is_legal(dag.ty(node))
            && (!dag.has_later_results(node) || dag.results(node).all(|result| self.is_legal(dag.ty(result))))
    }

    /// What to do with a node whose types are legal. The target is not asked about what all targets have.
    #[inline(always)]
    fn action(&self, node: Node) -> Action {
        let opcode = self.dag.opcode(node);
        let ty = match opcode {
            Opcode::ICmp(_) | Opcode::Store(_) => self.dag.type_of(self.dag.operand(node, 0)),
            Opcode::Entry(_) | Opcode::Call(_) | Opcode::Invoke(_) => Type::VOID,
            _ => self.dag.ty(node),
        };
        if opcode.is_basic() && !ty.is_vector() && ty != Type::I1 {
            Action::Legal
        } else {
            self.target.action(self.dag, node)
        }
    }

    /// Replaces a node. It has no action if one of its types is illegal.
    #[inline(never)]
    fn rewrite(&mut self, node: Node, action: Option<Action>) -> Result<()> {
        if !self.dag.has_effect(node) && self.dag.results(node).all(|result| self.dag.use_count(result) == 0)
        {
            self.dag.erase(node);
            return Ok(());
        }
        if self.dag.node_capacity() > self.node_limit {
            return Err(CodegenError::unsupported(format_args!(
                "a function whose wide types need more than {MAX_NEW_NODES} operations"
            )));
        }
        self.dag.position_before(node);
        self.settle_operands(node);
        match action {
            None => self.legalize_types(node),
            Some(Action::Promote(wide)) => self.promote(node, wide),
            Some(Action::LibCall) => self.call_library(node),
            Some(Action::Custom) if self.target.lower(self.dag, node)? => Ok(()),
            Some(_) => self.expand(node),
        }
    }

    /// Splitting a vector can bring undef lanes to arithmetic, whose expansion must see one value for each.
    fn settle_operands(&mut self, node: Node) {
        match self.dag.opcode(node) {
            Opcode::Binary(_) | Opcode::ICmp(_) | Opcode::Cast(_) => {}
            Opcode::Intrinsic(intrinsic) if intrinsic.is_speculatable() => {}
            _ => return,
        }
        for index in 0..self.dag.operands(node).len() {
            let operand = self.dag.operand(node, index);
            if operand.as_const().is_some_and(|constant| self.dag.cx().is_undef(constant)) {
                let zero = self.dag.zero(self.dag.type_of(operand));
                self.dag.set_operand(node, index, zero);
            }
        }
    }

    #[cold]
    fn unsupported(&self, node: Node) -> Box<CodegenError> {
        CodegenError::unsupported(format_args!("the operation `{}`", self.dag.describe_node(node)))
    }
}
