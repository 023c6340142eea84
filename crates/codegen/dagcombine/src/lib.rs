//! The DAG combiner: simplifies a selection DAG, before legalisation and again after it.
//!
//! One sweep visits the nodes in order, so operands are final when their user is seen. What a combine
//! builds goes just before the node that it replaces and is visited next, and what it leaves unused is
//! erased at once, so that use counts stay exact. Algebraic combines are the proved rules that InstCombine
//! shares; searches over memory, control flow and vectors are the modules here.
//!
//! ```
//! use quillon_dagcombine::{Combiner, Stage};
//! use quillon_ir::{BinaryOp, Module, Type};
//! use quillon_selectiondag::{Dag, Opcode, TargetDescription};
//!
//! fn divides(target: &dyn TargetDescription) -> bool {
//!     let module = Module::new();
//!     let mut dag = Dag::new(&module);
//!     let block = dag.add_block();
//!     let x = dag.add_param(block, Type::I32);
//!     let tenth = dag.binary_imm(BinaryOp::UDiv, x, 10);
//!     dag.push(Opcode::Return, Type::VOID, &[tenth]);
//!     Combiner::default().run(&mut dag, target, Stage::BeforeLegalisation);
//!     dag.nodes_of(block).any(|node| dag.opcode(node) == Opcode::Binary(BinaryOp::UDiv))
//! }
//! ```

mod bits;
mod building;
mod bytes;
mod carries;
mod control;
mod conversions;
mod divide;
mod estimates;
mod floats;
mod lanes;
mod library;
mod loads;
mod masked;
mod memory;
mod narrowing;
mod promotion;
mod reductions;
mod rules;
mod selects;
mod stores;
mod vectors;

use std::hash::BuildHasher;

use cranelift_entity::EntitySet;
use hashbrown::{DefaultHashBuilder, HashTable};
use quillon_ir::{BinaryOp, CastOp, Const, Intrinsic, Type};
use quillon_selectiondag::{Block, Dag, Hint, Node, Opcode, TargetDescription, Value};
use smallvec::SmallVec;

/// When the combiner runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Any type and operation may be built.
    BeforeLegalisation,
    /// Only legal types are built. Operations may still need the legaliser's help.
    AfterLegalisation,
}

/// How many replacements may be made for each node of the input, which ends any cycle of combines.
const FUEL_PER_NODE: usize = 8;

/// How far ahead the one user of a node is looked for.
const USER_DISTANCE: usize = 8;
/// The most nodes that may follow the place where a block is split, which takes time for each.
const MAX_SPLIT_NODES: usize = 256;

/// Combines DAGs, keeping its buffers from one function to the next.
#[derive(Default)]
pub struct Combiner {
    /// The pure nodes of the current block, with hashes of their operations and operands.
    available: HashTable<(Node, u32)>,
    hasher: DefaultHashBuilder,
    dying: Vec<Value>,
    blocks: Vec<Block>,
    /// The widening casts of the current block, which are split once their users have had a look at them.
    widenings: Vec<Node>,
}

/// The state of one run.
struct Combine<'a, 'm> {
    buffers: &'a mut Combiner,
    dag: &'a mut Dag<'m>,
    target: &'a dyn TargetDescription,
    stage: Stage,
    fuel: usize,
    changed: bool,
    /// Whether the searches over lanes can find anything.
    has_vectors: bool,
}

impl Combiner {
    /// Simplifies a DAG, and says whether it built or replaced anything.
    pub fn run(&mut self, dag: &mut Dag, target: &dyn TargetDescription, stage: Stage) -> bool {
        dag.update_order();
        self.blocks.clear();
        self.blocks.extend(dag.order().iter().rev());
        self.run_on_blocks(dag, target, stage)
    }

    /// The same, in only those blocks that have gained a node since the DAG had `old_capacity`.
    pub fn run_on_new(
        &mut self,
        dag: &mut Dag,
        target: &dyn TargetDescription,
        stage: Stage,
        old_capacity: usize,
    ) -> bool {
        let new = (old_capacity..dag.node_capacity()).map(|index| Node::from_u32(index as u32));
        let mut changed = EntitySet::new();
        changed.extend(new.filter_map(|node| dag.block_of(node)));
        dag.update_order();
        self.blocks.clear();
        self.blocks.extend(dag.order().iter().rev().filter(|&&block| changed.contains(block)));
        self.run_on_blocks(dag, target, stage)
    }

    fn run_on_blocks(&mut self, dag: &mut Dag, target: &dyn TargetDescription, stage: Stage) -> bool {
        let fuel = FUEL_PER_NODE * dag.node_capacity();
        let has_vectors = stage == Stage::BeforeLegalisation && !dag.is_trivially_legal(target);
        let mut combine = Combine { buffers: self, dag, target, stage, fuel, changed: false, has_vectors };
        combine.erase_unused();
        while let Some(block) = combine.buffers.blocks.pop() {
            combine.sweep(block);
            combine.split_widenings();
            combine.sink_increments(block);
        }
        combine.dag.refresh_all();
        combine.dag.update_order();
        combine.changed
    }
}

impl Combine<'_, '_> {
    fn erase_unused(&mut self) {
        for index in 0..self.buffers.blocks.len() {
            let mut at = self.dag.last_node(self.buffers.blocks[index]);
            while let Some(node) = at {
                at = self.dag.prev_node(node);
                if self.is_dead(node) {
                    self.dag.erase(node);
                }
            }
        }
    }

    #[inline]
    fn is_dead(&self, node: Node) -> bool {
        self.dag.use_count(node) == 0
            && !self.dag.has_effect(node)
            && self.dag.results(node).all(|result| self.dag.use_count(result) == 0)
    }

    fn sweep(&mut self, block: Block) {
        quillon_ir::clear_table!(self.buffers.available);
        let mut at = self.dag.first_node(block);
        while let Some(node) = at {
            let (next, first_new) = (self.dag.next_node(node), self.dag.node_capacity());
            self.dag.refresh(node);
            self.dag.position_before(node);
            if self.fuel == 0 || !self.visit(node) {
                at = self.dag.next_node(node);
                continue;
            }
            (self.fuel, self.changed) = (self.fuel - 1, true);
            // What follows a split belongs to a block that is still to be swept.
            let next = next.filter(|&next| self.dag.block_of(next) == Some(block));
            let last = next.map_or(self.dag.last_node(block), |next| self.dag.prev_node(next));
            let is_fresh = |&candidate: &Node| candidate == node || candidate.as_u32() as usize >= first_new;
            at = std::iter::successors(last, |&node| self.dag.prev_node(node))
                .take_while(is_fresh)
                .last()
                .or(next);
        }
    }

    /// Returns whether the node was replaced or changed.
    fn visit(&mut self, node: Node) -> bool {
        let opcode = self.dag.opcode(node);
        let replacement = match opcode {
            Opcode::Store(memory) => {
                return memory.access.is_plain()
                    && (self.has_vectors && self.store_one_lane(node).is_some()
                        || self.combine_store(node, memory));
            }
            Opcode::Masked(op, align) => return self.combine_masked(node, op, align).is_some(),
            Opcode::Branch => return self.combine_branch(node),
            Opcode::Call(call) => {
                return self.inline_square_root(node, call) || self.inline_memory_order(node, call).is_some();
            }
            Opcode::Intrinsic(Intrinsic::LifetimeEnd) | Opcode::Return => {
                return self.drop_dying_stores(node);
            }
            Opcode::Select if self.branch_for_select(node).is_some() => return true,
            _ if self.dag.has_effect(node) => return false,
            Opcode::Load(_) => self.forward_to_load(node),
            _ if self.dag.has_later_results(node) => return self.combine_overflow(node),
            _ => self
                .fold(node)
                .or_else(|| self.settle_undef(node))
                .or_else(|| self.has_vectors.then(|| self.search_lanes(node, opcode))?)
                .or_else(|| self.apply_rules(node))
                .or_else(|| self.search(node, opcode))
                .or_else(|| self.number(node)),
        };
        replacement.inspect(|&value| self.replace(node, value)).is_some()
    }

    /// The combines that no rule can express.
    fn search(&mut self, node: Node, opcode: Opcode) -> Option<Value> {
        let is_scalar = self.dag.ty(node).is_int();
        match opcode {
            Opcode::Binary(op) if op.is_division() => self.combine_division(node, op),
            Opcode::Binary(op) if op.is_float() => self.combine_float(node, op),
            Opcode::Binary(BinaryOp::Or) if is_scalar => self
                .join_bytes(node)
                .or_else(|| self.join_carries(node))
                .or_else(|| self.merge_under_mask(node)),
            Opcode::Binary(BinaryOp::And | BinaryOp::LShr | BinaryOp::AShr) | Opcode::Cast(CastOp::Trunc)
                if is_scalar =>
            {
                self.narrow_load(node)
                    .or_else(|| self.drop_undemanded(node))
                    .or_else(|| self.mask_loads(node))
            }
            Opcode::Binary(BinaryOp::Shl) if is_scalar => self.drop_undemanded(node),
            Opcode::Binary(BinaryOp::Sub) if is_scalar => self.scalar_distance(node),
            Opcode::ICmp(predicate) if is_scalar => self
                .inline_memory_compare(node, predicate)
                .or_else(|| self.form_carry(node, predicate))
                .or_else(|| self.test_one_bit(node, predicate))
                .or_else(|| self.test_divisibility(node, predicate))
                .or_else(|| self.compare_ordering(node, predicate)),
            Opcode::Cast(op @ (CastOp::ZExt | CastOp::SExt)) if is_scalar => self.promote(node, op),
            Opcode::Cast(CastOp::Bitcast) => {
                self.combine_bitcast(node).or_else(|| self.change_sign_bit(node))
            }
            Opcode::Cast(op) if let Some(value) = self.combine_conversion(node, op) => Some(value),
            Opcode::FNeg => self.negate_fused(node),
            Opcode::Select => self.select_address(node).or_else(|| self.vector_distance(node)),
            Opcode::Intrinsic(Intrinsic::Ctlz | Intrinsic::Cttz) => self.count_nonzero(node),
            Opcode::Intrinsic(intrinsic) if self.dag.ty(node).scalar().is_float() => {
                self.combine_float_intrinsic(node, intrinsic)
            }
            Opcode::Freeze if self.is_defined(self.dag.operand(node, 0)) => Some(self.dag.operand(node, 0)),
            Opcode::Freeze => self.freeze_compared_lanes(node),
            _ => self.combine_vector(node, opcode),
        }
    }

    fn fold(&mut self, node: Node) -> Option<Value> {
        let (cx, ty) = (self.dag.cx(), self.dag.ty(node));
        let number = |value: &Value| value.as_const().filter(|&constant| !cx.const_type(constant).is_ptr());
        self.dag.operands(node).first().and_then(number)?;
        let operands: SmallVec<[Const; 4]> =
            self.dag.operands(node).iter().map(number).collect::<Option<_>>()?;
        let op = self.dag.opcode(node).as_ir().filter(|_| self.has_ir_meaning(node))?;
        // The legaliser relies on a bitcast keeping the defined bits of a partly undefined vector.
        let has_holes =
            |&constant: &Const| cx.const_operands(constant).iter().any(|&lane| cx.is_undef_or_poison(lane));
        if op == quillon_ir::Op::Cast(CastOp::Bitcast) && operands.iter().any(has_holes) {
            return None;
        }
        let folded = quillon_constfold::fold(self.dag.module, op, self.dag.flags(node), ty, &operands)?;
        let is_plain = |constant: Const| cx.as_expr(constant).is_none();
        (is_plain(folded) && cx.const_operands(folded).iter().copied().all(is_plain)).then(|| folded.into())
    }

    /// Gives `undef` one value where arithmetic reads it, so that every node has the same bits at each use.
    fn settle_undef(&mut self, node: Node) -> Option<Value> {
        let (opcode @ (Opcode::Binary(_) | Opcode::ICmp(_)), ty) = (self.dag.opcode(node), self.dag.ty(node))
        else {
            return None;
        };
        let operands = self.dag.args::<2>(node);
        let is_undef =
            |value| self.dag.is_undefined(value) && value != self.dag.poison(self.dag.type_of(value));
        (ty.is_int() && operands.into_iter().any(is_undef)).then_some(())?;
        let operands = operands
            .map(|value| if is_undef(value) { self.dag.zero(self.dag.type_of(value)) } else { value });
        Some(self.dag.node(opcode, ty, &operands))
    }

    /// Whether a node means what the IR's operation of the same name does. Legal vector compares and
    /// selects do not: they work on masks.
    #[inline]
    fn has_ir_meaning(&self, node: Node) -> bool {
        let is_mask_operation =
            matches!(self.dag.opcode(node), Opcode::ICmp(_) | Opcode::FCmp(_) | Opcode::Select);
        !(self.stage == Stage::AfterLegalisation && is_mask_operation && self.dag.ty(node).is_vector())
    }

    /// An earlier node of the block that computes the same, in either order if it commutes.
    fn number(&mut self, node: Node) -> Option<Value> {
        let (dag, Combiner { available, hasher, .. }) = (&*self.dag, &mut *self.buffers);
        let commutes = matches!(dag.opcode(node), Opcode::Binary(op) if op.is_commutative());
        let ours = dag.operands(node);
        let hashes = ours.iter().map(|value| hasher.hash_one(value));
        let entry = (node, hashes.fold(hasher.hash_one(dag.opcode(node)), u64::wrapping_add) as u32);
        // The table looks at both ends of a hash.
        let spread = |&(_, hash): &(Node, u32)| u64::from(hash) << 32 | u64::from(hash);
        let is_same = |&(other, hash): &(Node, u32)| {
            hash == entry.1
                && (dag.opcode(other), dag.ty(other)) == (dag.opcode(node), dag.ty(node))
                && (ours == dag.operands(other)
                    || commutes && ours.iter().eq(dag.operands(other).iter().rev()))
        };
        let earlier = available.entry(spread(&entry), is_same, spread).or_insert(entry).get().0;
        (earlier != node).then(|| {
            self.dag.set_flags(earlier, self.dag.flags(earlier) & self.dag.flags(node));
            self.weaken_hint(earlier, node);
            earlier.into()
        })
    }

    /// Keeps only what two nodes both promise, since `kept` is to stand for the other.
    fn weaken_hint(&mut self, kept: Node, other: Node) {
        if self.dag.hint(kept) != self.dag.hint(other) {
            self.dag.set_hint(kept, Hint::None);
        }
    }

    fn replace(&mut self, node: Node, value: Value) {
        self.replace_results(node, &[value]);
    }

    /// Replaces a node, and erases all that only it used.
    fn replace_results(&mut self, node: Node, values: &[Value]) {
        self.buffers.dying.extend_from_slice(self.dag.operands(node));
        self.dag.replace_results(node, values);
        self.erase_dying();
    }

    fn erase_dying(&mut self) {
        while let Some(value) = self.buffers.dying.pop() {
            let Some((node, _)) = self.dag.resolve(value).as_node().map(|result| self.dag.producer(result))
            else {
                continue;
            };
            if self.dag.block_of(node).is_some()
                && self.dag.opcode(node) != Opcode::Param
                && self.is_dead(node)
            {
                self.buffers.dying.extend_from_slice(self.dag.operands(node));
                self.dag.erase(node);
            }
        }
    }

    /// Runs `build` with new nodes going just before `node`.
    fn before<R>(&mut self, node: Node, build: impl FnOnce(&mut Dag) -> R) -> R {
        let (position, loc) = (self.dag.position(), self.dag.loc);
        self.dag.position_before(node);
        let built = build(self.dag);
        self.dag.set_position(position);
        self.dag.loc = loc;
        built
    }

    /// A node's operands as they are now, whatever has replaced them since it was visited.
    #[inline]
    fn args<const N: usize>(&self, node: Node) -> [Value; N] {
        self.dag.args(node).map(|value| self.dag.resolve(value))
    }

    /// The operands of a value that is this operation.
    #[inline]
    fn matches<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        value.as_node().filter(|&node| self.dag.opcode(node) == opcode).map(|node| self.args(node))
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        value.as_node().is_some_and(|node| self.dag.use_count(node) == 1)
    }

    /// Whether a value is made in the current block for one user, so that it may be made again just here.
    #[inline]
    fn is_local_temporary(&self, value: Value) -> bool {
        self.has_one_use(value)
            && value.as_node().and_then(|node| self.dag.block_of(node)) == Some(self.dag.current_block())
    }

    /// The only user of a node, if it comes soon after.
    fn sole_user(&self, node: Node) -> Option<Node> {
        let reads = |&user: &Node| {
            self.dag.operands(user).iter().any(|&operand| self.dag.resolve(operand) == node.into())
        };
        self.nodes_after(node).take(USER_DISTANCE).find(reads).filter(|_| self.has_one_use(node.into()))
    }

    fn nodes_after(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(self.dag.next_node(node), |&node| self.dag.next_node(node))
    }

    /// Moves what follows a node to a new block, which is swept next. The old one is left without its end.
    fn split_after(&mut self, node: Node) -> Option<Block> {
        let next =
            self.dag.next_node(node).filter(|_| self.nodes_after(node).nth(MAX_SPLIT_NODES).is_none())?;
        let rest = self.dag.split_block_before(next);
        self.buffers.blocks.push(rest);
        Some(rest)
    }

    /// The same as [`Combine::matches`], for a value that nothing else uses.
    #[inline]
    fn matches_once<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        self.matches(value, opcode).filter(|_| self.has_one_use(value))
    }

    fn is_legal(&self, ty: Type) -> bool {
        self.target.legal_types().contains(&ty)
    }

    fn may_build(&self, ty: Type) -> bool {
        self.stage == Stage::BeforeLegalisation || self.is_legal(ty)
    }
}
