//! Small questions about blocks and terminators, and edits of them, that several passes need.

use cranelift_entity::EntitySet;
use quillon_cfg::DepthFirst;
use quillon_editing::{distinct_successors, erase_dead_recursively, for_each_phi, retain_incoming};
use quillon_frequency::{branch_weights, set_branch_weights};
use quillon_ir::{Block, Builder, Const, Context, Function, Inst, MdKind, Module, Op, Type, Value};
use quillon_values::Values;
use smallvec::SmallVec;

pub(crate) type Blocks = SmallVec<[Block; 8]>;
pub(crate) type Insts = SmallVec<[Inst; 8]>;
pub(crate) type Operands = SmallVec<[Value; 8]>;

/// How many `insertvalue` instructions are searched for a member.
const MAX_INSERTIONS: usize = 128;

/// The instructions of a block other than its phis and its terminator.
pub(crate) fn body(function: &Function, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
    let end = function.terminator(block);
    function
        .insts(block)
        .skip_while(|&inst| matches!(function.op(inst), Op::Phi))
        .take_while(move |&inst| inst != end)
}

pub(crate) fn has_phis(function: &Function, block: Block) -> bool {
    function.phis(block).next().is_some()
}

/// Where a block goes, if it ends in a jump.
pub(crate) fn jump_target(function: &Function, block: Block) -> Option<Block> {
    let end = function.terminator(block);
    matches!(function.op(end), Op::Jump).then(|| function.block_operand(end, 0))
}

/// The condition and the two targets of a block that ends in a conditional branch.
pub(crate) fn branch_of(function: &Function, block: Block) -> Option<(Value, [Block; 2])> {
    let end = function.terminator(block);
    matches!(function.op(end), Op::Branch)
        .then(|| (function.operand(end, 0), [1, 2].map(|index| function.block_operand(end, index))))
}

/// The one block that all the edges into a block come from.
pub(crate) fn unique_predecessor(function: &Function, block: Block) -> Option<Block> {
    let mut sources = function.predecessors(block);
    sources.next().filter(|&first| sources.all(|source| source == first))
}

/// The predecessors of a block, each once.
pub(crate) fn distinct_predecessors(function: &Function, block: Block) -> Blocks {
    let mut sources: Blocks = function.predecessors(block).collect();
    sources.sort_unstable();
    sources.dedup();
    sources
}

/// Whether a block holds nothing but `unreachable`.
pub(crate) fn is_dead_end(function: &Function, block: Block) -> bool {
    function.first_inst(block).is_some_and(|first| matches!(function.op(first), Op::Unreachable))
}

/// Whether each phi of `block` takes the same value from two predecessors.
pub(crate) fn phis_agree(function: &Function, block: Block, a: Block, b: Block) -> bool {
    function.phis(block).all(|phi| function.incoming_from(phi, a) == function.incoming_from(phi, b))
}

/// Makes `headers` the targets of the edges that close cycles.
pub(crate) fn find_loop_headers(search: &DepthFirst<Block>, headers: &mut EntitySet<Block>) {
    headers.clear();
    headers.extend(
        search.edges().iter().filter(|&&(from, to)| search.is_retreating(from, to)).map(|edge| edge.1),
    );
}

/// The member that a chain of `insertvalue` puts at an index.
pub(crate) fn inserted_member(function: &Function, mut aggregate: Value, index: Value) -> Option<Value> {
    for _ in 0..MAX_INSERTIONS {
        let inst = aggregate.as_inst().filter(|&inst| function.op(inst) == Op::InsertValue)?;
        match *function.operands(inst) {
            [_, member, at] if at == index => return Some(member),
            [rest, _, at, ..] if at != index => aggregate = rest,
            _ => break,
        }
    }
    None
}

/// Gives an instruction these weights, scaled down to fit.
pub(crate) fn set_weights(cx: &Context, function: &mut Function, inst: Inst, weights: &[u64]) {
    let excess = u32::BITS.saturating_sub(weights.iter().max().map_or(0, |most| most.leading_zeros()));
    let scaled: SmallVec<[u32; 8]> = weights.iter().map(|weight| (weight >> excess) as u32).collect();
    set_branch_weights(cx, function, inst, &scaled);
}

/// Changes a block's terminator to one whose successors are among the old ones, with any number of edges each.
pub(crate) fn replace_terminator(
    module: &Module,
    function: &mut Function,
    block: Block,
    op: Op,
    operands: &[Value],
) {
    for successor in distinct_successors(function, block) {
        if has_phis(function, successor) {
            let edges = operands.iter().filter(|&&operand| operand == successor.into()).count();
            for_each_phi(function, successor, |function, phi| {
                let value = function.incoming_from(phi, block).expect("a phi has an entry for each edge");
                retain_incoming(function, phi, |source| source != block);
                (0..edges).for_each(|_| function.add_incoming(phi, value, block));
            });
        }
    }
    let end = function.terminator(block);
    let (condition, attachments) = (function.operand(end, 0), function.attachments(end));
    function.redefine(end, op, Type::VOID, operands);
    function.set_attachments(end, module.cx.filter_attachments(attachments, |kind, _| kind != MdKind::PROF));
    erase_dead_recursively(module, function, [condition]);
}

/// Makes a block's terminator a branch on the condition of a select, with its weights. The caller mends the phis.
pub(crate) fn branch_like_select(
    module: &Module,
    function: &mut Function,
    block: Block,
    select: Inst,
    targets: [Block; 2],
) {
    let (end, mut condition) = (function.terminator(block), function.operand(select, 0));
    // A select may be given undef or poison; a branch may not.
    if !Values::new(module, function).is_well_defined(condition) {
        condition = Builder::before(module, function, end).freeze(condition);
    }
    function.redefine(end, Op::Branch, Type::VOID, &[condition, targets[0].into(), targets[1].into()]);
    let weights = module.cx.filter_attachments(function.attachments(select), |kind, _| kind == MdKind::PROF);
    function.set_attachments(end, weights);
}

/// One way out of a [`Switch`].
#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) value: Const,
    pub(crate) target: Block,
    pub(crate) weight: u64,
}

/// A copy of a `switch` to edit, with its weights.
pub(crate) struct Switch {
    pub(crate) value: Value,
    pub(crate) default: Block,
    /// `None` if the instruction has no weights.
    pub(crate) default_weight: Option<u64>,
    pub(crate) cases: Vec<Case>,
}

impl Switch {
    pub(crate) fn read(cx: &Context, function: &Function, inst: Inst) -> Self {
        let weights = branch_weights(cx, function, inst).unwrap_or_default();
        let weight = |edge: usize| weights.get(edge).map(|&weight| u64::from(weight));
        let cases = function.cases(inst).zip(1..);
        Self {
            value: function.operand(inst, 0),
            default: function.block_operand(inst, 1),
            default_weight: weight(0),
            cases: cases
                .map(|((value, target), edge)| Case { value, target, weight: weight(edge).unwrap_or(0) })
                .collect(),
        }
    }

    /// Makes this the terminator of a block that has all its targets as successors already.
    pub(crate) fn write(&self, module: &Module, function: &mut Function, block: Block) {
        let cases = self.cases.iter().flat_map(|case| [case.value.into(), case.target.into()]);
        let operands: Operands = [self.value, self.default.into()].into_iter().chain(cases).collect();
        replace_terminator(module, function, block, Op::Switch, &operands);
        if let Some(first) = self.default_weight {
            let weights: Vec<_> =
                std::iter::once(first).chain(self.cases.iter().map(|case| case.weight)).collect();
            set_weights(&module.cx, function, function.terminator(block), &weights);
        }
    }
}
