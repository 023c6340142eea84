//! Instruction selection, from the last node of the last block to the first.
//!
//! Going backwards, every user of a node is seen before the node. A user either folds the node into its
//! own instruction or *demands* it in a register; a node that has no effect and was not demanded is
//! skipped. So matching needs no second pass, and dead code costs nothing.
//!
//! Invariants:
//! - [`Selection::reg`] never emits anything, so it may be called between a compare and its user.
//! - The bits of a register above a value's width are unspecified, except that an `i1` is a byte that
//!   is 0 or 1. [`Selection::is_zero_extended`] knows which instructions leave them zero.
//! - A load is folded only where no effect lies between it and the node being selected.

mod address;
mod assembly;
mod bits;
mod calls;
mod compare;
mod control;
mod entry;
mod float;
mod integer;
mod intrinsics;
mod memory;
mod rows;
mod system;
mod target;
mod upper;
mod values;
mod x87;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;
use quillon_ir::{Const, Function, Type};
use quillon_machine::{MBlock, MInst, VReg};
use quillon_selectiondag::{
    self as dag, Block, CodegenError, Dag, FrameObject, FrameSlot, Node, Opcode, Origin, Result,
};
use quillon_x86_asm::{Facts, Features};

use crate::abi::{Arguments, Convention};
use crate::code::{Constant, Selected};
use crate::frame::FrameShape;
use crate::{FunctionSettings, Subtarget};
pub(crate) use float::rounding_mode;

/// How hard selection tries.
#[derive(Clone, Copy, Debug, Default)]
pub struct SelectOptions {
    /// Give equal constants one virtual register, so that an allocator can keep them in a real one.
    pub share_constants: bool,
}

/// Selects instructions, keeping its buffers from one function to the next.
#[derive(Default)]
pub struct Selector {
    /// By node: its register, once it is demanded.
    vregs: Vec<PackedOption<VReg>>,
    numbers: SecondaryMap<Block, PackedOption<MBlock>>,
    /// The arguments of all the edges out of the current block, one edge after another.
    edge_args: Vec<VReg>,
    constants: HashMap<Constant, VReg>,
    pooled: HashMap<(Const, u8), u32>,
}

/// The state of selecting one function.
struct Selection<'a, 'm> {
    buffers: &'a mut Selector,
    out: &'a mut Selected,
    dag: &'a Dag<'m>,
    function: &'a Function,
    subtarget: &'a Subtarget,
    options: SelectOptions,
    /// The node being selected.
    current: Node,
    /// Its block and its origin.
    block: Block,
    loc: Origin,
    /// The function's own arguments.
    arguments: Arguments,
    /// An operation whose flags a branch reads, in place of comparing its result with zero.
    flags_wanted: Option<Node>,
    x87_scratch: Option<FrameSlot>,
    variadic: entry::Variadic,
    /// The first instruction that was selected although the processor lacks it.
    unavailable: Option<&'static Facts>,
}

impl Selector {
    /// The register of a node of the latest function, if it has one of its own.
    pub(crate) fn register_of(&self, node: Node) -> Option<VReg> {
        self.vregs[node.index()].expand()
    }

    /// Replaces the contents of `out` with code for a legal DAG that was built from `function`.
    pub fn select(
        &mut self,
        dag: &Dag,
        function: &Function,
        settings: &FunctionSettings,
        options: SelectOptions,
        out: &mut Selected,
    ) -> Result<()> {
        out.clear();
        self.vregs.clear();
        self.vregs.resize(dag.node_capacity(), None.into());
        self.numbers.clear();
        self.numbers.resize(dag.block_capacity());
        quillon_ir::clear_table!(self.constants);
        quillon_ir::clear_table!(self.pooled);
        for (number, &block) in dag.order().iter().enumerate() {
            self.numbers[block] = MBlock::new(number).into();
        }
        out.labels.extend(
            dag.labels().iter().filter_map(|&(label, block)| Some((label, self.numbers[block].expand()?))),
        );
        for &object in dag.frame.values() {
            out.objects.push(FrameObject { size: 0, ..object });
        }
        let (entry, own) = dag.own_entry();
        out.convention = Convention::of(own.conv)?;
        let mut arguments = Arguments::default();
        arguments.fill(out.convention, own, dag.results(entry).map(|arg| dag.ty(arg)))?;
        out.needs.incoming_bytes = arguments.stack_bytes;

        let mut selection = Selection {
            buffers: self,
            out,
            dag,
            function,
            subtarget: &settings.subtarget,
            options,
            current: entry,
            block: dag.entry(),
            loc: dag.loc_of(entry),
            arguments,
            flags_wanted: None,
            x87_scratch: None,
            variadic: entry::Variadic::default(),
            unavailable: None,
        };
        selection.name_byval_arguments(entry);
        dag.order().iter().rev().try_for_each(|&block| selection.block(block))?;
        if let Some(facts) = selection.unavailable {
            let missing: Vec<_> = Features::names(facts.features - settings.subtarget.features).collect();
            let (name, missing) = (facts.mnemonic(), missing.join(", "));
            return Err(CodegenError::new(format_args!(
                "`{name}` needs the target feature {missing}, which is off"
            )));
        }
        out.function.reverse();
        if dag.frequency(dag.entry()).is_some() {
            out.function.estimate_frequencies(|block| dag.frequency(dag.order()[block.index()]));
        }
        out.registers =
            FrameShape::of(out, settings).register_file(out.convention.callee_saved - out.needs.results);
        if settings.subtarget.has(Features::AVX512F) {
            upper::add_registers(out, &settings.subtarget);
        }
        Ok(())
    }
}

impl Selection<'_, '_> {
    fn block(&mut self, block: Block) -> Result<()> {
        self.block = block;
        self.out.function.start_block(&[]);
        let mut at = self.dag.last_node(block);
        while let Some(node) = at {
            at = self.dag.prev_node(node);
            (self.current, self.loc) = (node, self.dag.loc_of(node));
            let first = self.out.instrs.len();
            match self.dag.opcode(node) {
                Opcode::Load(memory) if self.is_demanded(node) || !memory.access.is_plain() => {
                    self.load(node, memory)
                }
                Opcode::Store(memory) => self.store(node, memory),
                Opcode::Jump | Opcode::Branch => self.jump_or_branch(node),
                Opcode::Load(_) => continue,
                Opcode::Binary(_) | Opcode::ICmp(_) | Opcode::Cast(_)
                    if !self.is_demanded(node) && !self.dag.strict_float =>
                {
                    continue;
                }
                Opcode::Call(id) => self.call(node, self.dag.call(id))?,
                _ if self.is_needed(node) => self.node(node)?,
                _ => continue,
            }
            if self.out.instrs.len() > first + 1 {
                self.out.instrs[first..].reverse();
                self.out.function.reverse_insts_from(MInst::new(first));
            }
        }
        self.bind_params(block);
        Ok(())
    }

    #[inline(always)]
    fn is_needed(&self, node: Node) -> bool {
        self.is_demanded(node)
            || self.dag.has_effect(node)
            || self.dag.has_later_results(node)
                && self.dag.results(node).any(|result| self.is_demanded(result))
    }

    #[inline]
    fn is_demanded(&self, node: Node) -> bool {
        self.buffers.vregs[node.index()].is_some()
    }

    /// Any node but those that [`Selection::block`] takes itself.
    #[inline(never)]
    fn node(&mut self, node: Node) -> Result<()> {
        let ty = self.dag.ty(node);
        match self.dag.opcode(node) {
            Opcode::Invoke(id) | Opcode::TailCall(id) => {
                return self.call(node, self.dag.call(id));
            }
            Opcode::Binary(op) if ty.is_int() => self.int_binary(node, op),
            Opcode::Binary(op) if ty.is_float() => self.float_binary(node, op),
            Opcode::FNeg if ty.is_float() => self.change_sign(node, false),
            Opcode::Cast(op) => return self.cast(node, op),
            Opcode::ICmp(_) | Opcode::FCmp(_) | Opcode::FCmpSignaling(_) if ty == Type::I1 => {
                self.compare_to_bool(node)
            }
            Opcode::Select if self.dag.type_of(self.dag.operand(node, 0)) == Type::I1 => self.select(node),
            Opcode::Intrinsic(intrinsic) => return self.intrinsic(node, intrinsic),
            Opcode::UMulWide | Opcode::SMulWide => self.wide_multiply(node),
            Opcode::AddCarry | Opcode::SubBorrow => self.carry_chain(node),
            Opcode::AtomicRmw(op, memory) => return self.atomic_rmw(node, op, memory),
            Opcode::CmpXchg(memory) => return self.compare_exchange(node, memory),
            Opcode::CmpXchgPair(memory) => self.compare_exchange_pair(node, memory),
            Opcode::Fence(ordering, scope) => self.fence(ordering, scope),
            Opcode::DynamicAlloca(align) => self.dynamic_alloca(node, align),
            Opcode::ThreadLocal(id) => self.thread_local(node, id),
            Opcode::System(op) => self.system(node, op),
            Opcode::StackGuard => self.stack_guard(node),
            Opcode::Target(op) => return self.target_node(node, op),
            Opcode::Entry(_) => self.entry(node),
            Opcode::Return => return self.ret(node),
            Opcode::JumpTable(_) | Opcode::IndirectJump | Opcode::Unreachable => self.terminator(node),
            Opcode::Freeze if self.alias_of(node).is_none() => self.keep_lowest_bit(node),
            // In a strict function these count as effects, but are still only other names for their operand.
            _ if self.alias_of(node).is_some() => {}
            _ => return Err(self.cannot_select(node)),
        }
        Ok(())
    }

    #[cold]
    fn cannot_select(&self, node: Node) -> Box<dag::CodegenError> {
        CodegenError::unsupported(format_args!("the operation `{}`", self.dag.describe_node(node)))
    }

    #[inline]
    fn has(&self, features: Features) -> bool {
        self.subtarget.has(features)
    }
}
