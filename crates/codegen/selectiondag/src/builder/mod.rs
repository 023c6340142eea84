//! From a verified IR function to its DAG, in one walk over the reachable blocks in reverse post-order.
//!
//! An IR value of scalar or vector type maps to one DAG value. An aggregate maps to the list of its
//! *leaves*, the scalars and vectors in it, in memory order.

mod calls;
mod control;
mod hints;
mod intrinsics;
mod lanes;
mod lifetimes;
mod memory;
mod operations;
mod protector;
mod switch;
mod values;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_frequency::{Frequencies, Probabilities};
use quillon_ir::graph::DepthFirst;
use quillon_ir::{self as ir, AttrKind, AttrPlace, Const, Context, Function, Inst, Op};

pub use values::MAX_LEAVES;

use crate::{Block, CodegenError, Dag, Position, Result, TargetDescription, Value};

/// What the builder may do, and what it knows beyond the function itself.
#[derive(Clone, Copy, Default)]
pub struct BuildOptions<'a> {
    /// Turn calls in tail position into jumps even where nothing demands it, and recognise library calls.
    pub optimise_calls: bool,
    /// Let stack objects whose lifetimes never meet share their room.
    pub share_objects: bool,
    /// Keep what only the combiner reads: promises about values, and the ends of lifetimes.
    pub hints: bool,
    /// Copy small objects a word at a time. In unoptimised code their fields have just been stored one by one,
    /// and a load that spans several stores waits for them all to reach the cache.
    pub copies_words: bool,
    /// Make the code small before it is fast.
    pub prefers_size: bool,
    /// How often each part of the function runs.
    pub profile: Option<Profile<'a>>,
}

/// Estimates for the IR's blocks and edges.
#[derive(Clone, Copy)]
pub struct Profile<'a> {
    /// How likely each edge is.
    pub probabilities: &'a Probabilities,
    /// How often each block runs.
    pub frequencies: &'a Frequencies,
}

/// Builds DAGs, keeping its buffers from one function to the next.
#[derive(Default)]
pub struct DagBuilder {
    walk: DepthFirst<ir::Block>,
    /// By instruction. For an aggregate, a stand-in node whose index is that of its first leaf in `leaves`.
    values: Vec<Value>,
    leaves: Vec<Value>,
    blocks: SecondaryMap<ir::Block, PackedOption<Block>>,
    phi_edges: Vec<control::PhiEdge>,
    incoming: SecondaryMap<ir::Block, Option<ir::Value>>,
}

/// The state of building one function.
struct Lowering<'a, 'm> {
    buffers: &'a mut DagBuilder,
    dag: &'a mut Dag<'m>,
    cx: &'m Context,
    function: &'a Function,
    target: &'a dyn TargetDescription,
    options: BuildOptions<'a>,
    /// The IR block being lowered.
    block: ir::Block,
    /// Where the caller wants the result, and whether it is this builder that stores it there.
    result_address: Option<(Value, bool)>,
    /// The stack protector's slot.
    guard: Option<Value>,
    has_indirect_jump: bool,
    /// Whether some edge of the IR has none in the DAG, which may leave a block unreachable.
    dropped_edges: bool,
    /// How many more operations constant expressions may turn into.
    expression_budget: usize,
    /// How many more members of large aggregate values may be listed.
    leaf_budget: std::cell::Cell<usize>,
}

impl DagBuilder {
    /// Replaces the contents of `dag` with `function`, which must have been verified.
    pub fn build(
        &mut self,
        function: &Function,
        target: &dyn TargetDescription,
        options: BuildOptions,
        dag: &mut Dag,
    ) -> Result<()> {
        dag.clear();
        dag.strict_float = dag.module.attrs_of(function.id(), AttrPlace::Function).has(AttrKind::StrictFp);
        dag.prefers_size = options.prefers_size;
        self.values.clear();
        self.values.resize(function.inst_capacity(), Const::FALSE.into());
        self.leaves.clear();
        self.blocks.clear();
        self.blocks.resize(function.block_capacity());
        self.phi_edges.clear();
        let mut walk = std::mem::take(&mut self.walk);
        walk.compute(function);
        let mut lowering = Lowering {
            buffers: self,
            cx: dag.cx(),
            dag,
            function,
            target,
            options,
            block: function.entry(),
            result_address: None,
            guard: None,
            has_indirect_jump: false,
            dropped_edges: false,
            leaf_budget: (values::MAX_LISTED_LEAVES + 256 * function.inst_capacity()).into(),
            expression_budget: 100_000 + 64 * function.inst_capacity(),
        };
        let result = lowering.run(walk.reverse_post_order());
        self.walk = walk;
        result
    }

    /// What stood for an instruction of the latest function when its DAG was new, unless it is an aggregate.
    pub fn value_of(&self, function: &Function, inst: Inst) -> Option<Value> {
        let value = self.values[inst.index()];
        (value != Const::FALSE.into() && !function.ty(inst).is_aggregate()).then_some(value)
    }
}

impl Lowering<'_, '_> {
    fn run(&mut self, order: &[ir::Block]) -> Result<()> {
        for &block in order {
            self.declare_block(block)?;
        }
        for &(label, block) in self.function.labels() {
            if let Some(block) = self.buffers.blocks[block].expand() {
                self.dag.add_label(label, block);
            }
        }
        self.dag.set_position(Position::End(self.dag.entry()));
        self.receive_arguments()?;
        self.install_protector();
        if self.options.share_objects {
            self.share_objects(order);
        }
        for &block in order {
            self.lower_block(block)?;
        }
        self.pass_phi_arguments()?;
        if self.dag.block_capacity() == order.len() && !self.dropped_edges {
            self.dag.keep_creation_order();
        }
        self.dag.update_order();
        Ok(())
    }

    fn lower_block(&mut self, block: ir::Block) -> Result<()> {
        if block != self.block {
            self.block = block;
            self.dag.set_position(Position::End(self.block_for(block)));
        }
        for inst in self.function.insts(block) {
            self.dag.loc = inst.into();
            match self.lower_inst(inst) {
                Ok(Flow::Continues) if self.options.hints => self.add_hint(inst),
                Ok(Flow::Continues) => {}
                Ok(Flow::Left) => break,
                Err(error) => return Err(at(error, inst)),
            }
        }
        Ok(())
    }

    /// The commonest instructions are lowered in the loop over a block, each by code that is compiled for it alone.
    #[inline(always)]
    fn lower_inst(&mut self, inst: Inst) -> Result<Flow> {
        let operands = self.function.operands(inst);
        match self.function.op(inst) {
            Op::Load(access) => self.load(inst, operands[0], access)?,
            Op::Store(access) => self.store(operands[0], operands[1], access)?,
            Op::Call(info) => return self.call(inst, info),
            Op::Alloca { align, kind, allocated } => self.alloca(inst, align, kind, allocated)?,
            op @ Op::Gep(_) => self.computation(inst, op, operands)?,
            op @ Op::Binary(_) => self.computation(inst, op, operands)?,
            op @ Op::ICmp(_) => self.computation(inst, op, operands)?,
            op @ Op::Cast(_) => self.computation(inst, op, operands)?,
            Op::Jump => self.jump(inst),
            Op::Branch => self.branch(inst)?,
            _ => self.lower_rarer_inst(inst)?,
        }
        Ok(Flow::Continues)
    }

    #[inline(never)]
    fn lower_rarer_inst(&mut self, inst: Inst) -> Result<()> {
        match self.function.op(inst) {
            Op::Intrinsic(intrinsic, _) => self.intrinsic(inst, intrinsic)?,
            Op::Phi | Op::LandingPad { .. } => {}
            Op::Fence(..) | Op::CmpXchg { .. } | Op::AtomicRmw(..) | Op::VaArg => {
                self.atomic_or_va_arg(inst)?
            }
            Op::ExtractValue | Op::InsertValue => self.member(inst)?,
            Op::Select | Op::Freeze if self.function.ty(inst).is_aggregate() => self.per_leaf(inst)?,
            Op::CleanupPad | Op::CatchPad | Op::CleanupRet | Op::CatchRet | Op::CatchSwitch { .. } => {
                let name = self.function.op(inst).name();
                return Err(CodegenError::unsupported(format_args!("Windows exception handling (`{name}`)")));
            }
            op if op.is_terminator() => self.terminator(inst)?,
            op => self.computation(inst, op, self.function.operands(inst))?,
        }
        Ok(())
    }

    #[inline(always)]
    fn computation(&mut self, inst: Inst, op: Op, operands: &[ir::Value]) -> Result<()> {
        let value = self.operation_inline(op, self.function.flags(inst), self.function.ty(inst), operands)?;
        self.define(inst, value);
        Ok(())
    }

    #[inline]
    fn define(&mut self, inst: Inst, value: Value) {
        self.buffers.values[inst.index()] = value;
    }

    #[inline]
    fn block_for(&self, block: ir::Block) -> Block {
        self.buffers.blocks[block].expect("a reachable block was declared")
    }
}

/// Whether the rest of a block is still to be lowered after an instruction.
enum Flow {
    Continues,
    /// It became a tail call.
    Left,
}

#[cold]
fn at(mut error: Box<CodegenError>, inst: Inst) -> Box<CodegenError> {
    error.inst.get_or_insert(inst);
    error
}
