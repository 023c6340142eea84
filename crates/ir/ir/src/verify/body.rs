//! Function bodies: one walk over the instructions, then whatever that walk could not settle.
//!
//! A use is settled on the spot if its definition is an argument, is earlier in the same block, or is
//! in the entry block. Only the rest need dominators, only phis need predecessors, and only pads and
//! invokes need a look at the edges, so unoptimised code seldom pays for any of them.

use cranelift_entity::EntityRef;

use super::calls::Call;
use super::operations::Operation;
use super::{Check, Fault, Verifier, fault, is_value_type};
use crate::graph::{DominatorTree, NodeLists};
use crate::{Attachments, Block, Const, Function, Inst, MdKind, Op, Type, TypeKind, Use, Value, ValueKind};

type Placed = Result<(), (Option<Inst>, Fault)>;

/// What the walk leaves for later, and buffers.
#[derive(Default)]
pub(super) struct Flow {
    unsettled: Vec<Use>,
    phis: Vec<Inst>,
    has_exception_edges: bool,
    exception_type: Option<Type>,
    dominators: DominatorTree<Block>,
    predecessors: NodeLists<Block>,
    /// For the phi at hand: the edges from each block that lack an entry, and the value that it gives.
    entries: Vec<(u32, Option<Value>)>,
    is_pad: Vec<bool>,
    cases: Vec<u32>,
}

impl Verifier<'_> {
    pub(super) fn check_body(&mut self, function: &Function) -> Placed {
        let flow = &mut self.flow;
        flow.unsettled.clear();
        flow.phis.clear();
        (flow.has_exception_edges, flow.exception_type) = (false, None);
        let Some(entry) = function.blocks().next() else {
            return Err((None, fault(format_args!("a body needs a block"))));
        };
        for (position, block) in function.blocks().enumerate() {
            let last = function.last_inst(block);
            if !last.is_some_and(|last| function.op(last).is_terminator()) {
                return Err((
                    last,
                    fault(format_args!("block {} does not end with a terminator", position + 1)),
                ));
            }
            for inst in function.insts(block) {
                self.instruction(function, entry, block, inst).map_err(|fault| (Some(inst), fault))?;
            }
        }
        if function.is_address_taken(entry) {
            return Err((None, fault(format_args!("the address of the entry block cannot be taken"))));
        }
        self.flow.check_phis(function)?;
        self.flow.check_exception_edges(function)?;
        self.flow.check_dominance(function)
    }

    #[inline(always)]
    fn instruction(&mut self, function: &Function, entry: Block, block: Block, inst: Inst) -> Check {
        let module = self.module;
        let (op, operands) = (function.op(inst), function.operands(inst));
        let is_phi = matches!(op, Op::Phi);
        for (index, &operand) in operands.iter().enumerate() {
            match operand.kind() {
                ValueKind::Inst(def) => {
                    let Some(home) = function.block_of(def) else {
                        require!(matches!(function.op(def), Op::Arg), "operand {} is in no block", index + 1);
                        continue;
                    };
                    let is_ordinary = || function.next_inst(def).is_some();
                    let settled = if is_phi {
                        (home == entry || operands.get(index + 1) == Some(&home.into())) && is_ordinary()
                    } else if home == block {
                        function.comes_before(def, inst)
                    } else {
                        home == entry && is_ordinary()
                    };
                    if !settled {
                        self.flow.unsettled.push(Use { user: inst, index });
                    }
                }
                ValueKind::Const(constant) => {
                    if let Err(fault) = self.constants.check(module, constant) {
                        // Assembly and intrinsics are no values, but they are callees.
                        let is_code = constant.as_global().is_some_and(|id| !module.is_removed(id))
                            || module.cx.as_inline_asm(constant).is_some();
                        if !is_code || function.callee_index(inst) != Some(index) {
                            return Err(fault);
                        }
                    }
                }
                ValueKind::Block(target) => {
                    require!(
                        target.index() < function.block_capacity() && function.is_placed(target),
                        "operand {} is a block that is not in the function",
                        index + 1
                    );
                    require!(is_phi || target != entry, "the entry block cannot be a target");
                }
            }
        }

        let operation =
            Operation { cx: &module.cx, function: Some(function), op, ty: function.ty(inst), operands };
        let call = Call { module, function, inst, operation: &operation };
        match op {
            Op::Call(info) => call.check(info)?,
            Op::Intrinsic(intrinsic, info) => call.check_intrinsic(intrinsic, info.attrs)?,
            Op::Phi => self.phi(function, inst, &operation)?,
            _ if op.is_terminator() || op.is_pad() => self.control(&call)?,
            _ => operation.check()?,
        }
        if !function.flags(inst).is_empty() {
            operation.check_flags(function.flags(inst))?;
        }
        if function.attachments(inst) != Attachments::EMPTY {
            check_attachments(&operation, function.attachments(inst))?;
        }
        Ok(())
    }

    fn phi(&mut self, function: &Function, phi: Inst, operation: &Operation<'_>) -> Check {
        let ty = operation.ty;
        require!(follows_only_phis(function, phi), "phis must come first in their block");
        require!(is_value_type(operation.cx, ty) && ty != Type::TOKEN, "a phi cannot be {ty:?}");
        for entry in operation.operands.chunks(2) {
            require!(
                matches!(entry, [_, block] if block.as_block().is_some()),
                "expected pairs of value and block"
            );
            let found = operation.type_of(entry[0]);
            require!(found == ty, "an entry must be {ty:?}, not {found:?}");
        }
        self.flow.phis.push(phi);
        Ok(())
    }

    /// Checks a terminator or a pad.
    fn control(&mut self, call: &Call<'_>) -> Check {
        let Call { module, function, inst, operation } = *call;
        let (op, operands) = (operation.op, operation.operands);
        require!(
            !op.is_terminator() || function.next_inst(inst).is_none(),
            "a terminator must end its block"
        );
        let all_blocks = |operands: &[Value]| operands.iter().all(|operand| operand.as_block().is_some());
        match op {
            Op::Jump => require!(operands.len() == 1 && all_blocks(operands), "expected a target"),
            Op::Branch => {
                let [condition, ..] = operation.types::<3>()?;
                require!(condition == Type::I1, "the condition must be i1, not {condition:?}");
                require!(all_blocks(&operands[1..]), "expected two targets");
            }
            Op::Ret => {
                let expected = module.cx.signature(module.global(function.id()).value_type).result;
                let found = operands.first().map_or(Type::VOID, |&value| operation.type_of(value));
                require!(found == expected, "the function returns {expected:?}, not {found:?}");
                require!(operands.len() == usize::from(expected != Type::VOID), "too many operands");
            }
            Op::Switch => self.switch(operation)?,
            Op::IndirectBr => require!(
                operands.first().is_some_and(|&address| operation.type_of(address).is_ptr())
                    && all_blocks(&operands[1..]),
                "expected a pointer and the possible targets"
            ),
            Op::Unreachable => operation.types::<0>().map(drop)?,
            Op::CallBr(info) => return call.check(info),
            Op::Invoke(info) => {
                self.flow.has_exception_edges = true;
                return call.check(info);
            }
            _ => return self.exception_handling(call),
        }
        operation.gives(Type::VOID)
    }

    fn switch(&mut self, operation: &Operation<'_>) -> Check {
        let (pairs, rest) = operation.operands.as_chunks::<2>();
        require!(
            !pairs.is_empty() && rest.is_empty() && pairs.iter().all(|pair| pair[1].as_block().is_some()),
            "expected a value, a default target and pairs of case and target"
        );
        let ty = operation.type_of(pairs[0][0]);
        require!(ty.is_int(), "the value must be an integer, not {ty:?}");
        let cases = &mut self.flow.cases;
        cases.clear();
        for &[case, _] in &pairs[1..] {
            let is_case =
                |&case: &Const| operation.cx.const_type(case) == ty && operation.cx.as_int(case).is_some();
            let case = case.as_const().filter(is_case);
            cases.push(
                case.ok_or_else(|| fault(format_args!("each case must be an {ty:?} constant")))?.bits(),
            );
        }
        cases.sort_unstable();
        require!(cases.windows(2).all(|pair| pair[0] != pair[1]), "two cases have the same value");
        Ok(())
    }

    fn exception_handling(&mut self, call: &Call<'_>) -> Check {
        let Call { module, function, inst, operation } = *call;
        let (cx, op, operands) = (&module.cx, operation.op, operation.operands);
        self.flow.has_exception_edges = true;
        require!(module.personality(function.id()).is_some(), "the function has no personality");
        require!(
            !op.is_pad()
                || follows_only_phis(function, inst) && function.block_of(inst) != Some(function.entry()),
            "a pad must come first after the phis of a block other than the entry"
        );
        let exception = match op {
            Op::LandingPad { cleanup } => {
                require!(cleanup || !operands.is_empty(), "a landing pad needs a clause or `cleanup`");
                let is_clause = |clause| {
                    let ty = cx.const_type(clause);
                    ty.is_ptr()
                        || cx.array_parts(ty).is_some_and(|(element, len)| len == 0 || element.is_ptr())
                };
                require!(
                    operands.iter().all(|clause| clause.as_const().is_some_and(is_clause)),
                    "a clause must be a constant pointer, or an array of them"
                );
                operation.ty
            }
            Op::Resume => {
                operation.gives(Type::VOID)?;
                operation.types::<1>()?[0]
            }
            _ => return check_funclet(operation),
        };
        require!(is_value_type(cx, exception), "an exception cannot be {exception:?}");
        require!(
            *self.flow.exception_type.get_or_insert(exception) == exception,
            "all landing pads and resumes of a function must have one type"
        );
        Ok(())
    }
}

fn follows_only_phis(function: &Function, inst: Inst) -> bool {
    function.prev_inst(inst).is_none_or(|prev| matches!(function.op(prev), Op::Phi))
}

/// The operands of the pads and returns of Windows exception handling.
fn check_funclet(operation: &Operation<'_>) -> Check {
    let is_token = |&value: &Value| operation.type_of(value) == Type::TOKEN;
    require!(operation.operands.first().is_some_and(is_token), "the first operand must be a token");
    let rest = &operation.operands[1..];
    let targets = rest.iter().filter(|operand| operand.as_block().is_some()).count();
    let (fits, result) = match operation.op {
        Op::CleanupRet => (targets == rest.len() && targets <= 1, Type::VOID),
        Op::CatchRet => (targets == rest.len() && targets == 1, Type::VOID),
        Op::CatchSwitch { has_unwind } => (targets == rest.len() && targets > has_unwind.into(), Type::TOKEN),
        _ => (targets == 0, Type::TOKEN),
    };
    require!(fits, "it cannot have {targets} targets");
    operation.gives(result)
}

fn check_attachments(operation: &Operation<'_>, attachments: Attachments) -> Check {
    let (cx, ty) = (operation.cx, operation.ty);
    for &(kind, node) in cx.attachments(attachments) {
        if kind == MdKind::RANGE {
            let bounds = cx.md_operands(node);
            let is_bound = |bound: &Option<_>| {
                let bound = bound.and_then(|bound| cx.as_int(cx.md_const(bound)?));
                bound.is_some_and(|bound| Some(bound.width()) == ty.int_bits())
            };
            require!(
                !bounds.is_empty() && bounds.len().is_multiple_of(2) && bounds.iter().all(is_bound),
                "`!range` must hold pairs of integers of the result's type"
            );
        } else if kind == MdKind::NONNULL {
            require!(ty.kind() == TypeKind::Ptr, "`!nonnull` applies only to pointers");
        }
    }
    Ok(())
}

impl Flow {
    fn check_phis(&mut self, function: &Function) -> Placed {
        if self.phis.is_empty() {
            return Ok(());
        }
        let edges = function.blocks().flat_map(|from| function.successors(from).map(move |to| (to, from)));
        self.predecessors.fill(function.block_capacity(), edges);
        self.entries.clear();
        self.entries.resize(function.block_capacity(), (0, None));
        for &phi in &self.phis {
            let predecessors = function.block_of(phi).map_or(&[][..], |block| self.predecessors.get(block));
            check_entries(function, phi, predecessors, &mut self.entries)
                .map_err(|fault| (Some(phi), fault))?;
        }
        Ok(())
    }

    fn check_exception_edges(&mut self, function: &Function) -> Placed {
        if !self.has_exception_edges {
            return Ok(());
        }
        self.is_pad.clear();
        self.is_pad.resize(function.block_capacity(), false);
        for block in function.blocks() {
            let first = function.insts(block).map(|inst| function.op(inst)).find(|op| !matches!(op, Op::Phi));
            self.is_pad[block.index()] = first.is_some_and(Op::is_pad);
        }
        for block in function.blocks() {
            let terminator = function.terminator(block);
            for (position, target) in function.successors(block).enumerate() {
                let unwinds = match function.op(terminator) {
                    Op::Invoke(_) => position == 1,
                    op => matches!(op, Op::CleanupRet | Op::CatchSwitch { .. }),
                };
                if unwinds != self.is_pad[target.index()] {
                    let rule = if unwinds {
                        "an unwind target must start with a pad"
                    } else {
                        "only unwinding leads to a pad"
                    };
                    return Err((Some(terminator), fault(format_args!("{rule}"))));
                }
            }
        }
        Ok(())
    }

    fn check_dominance(&mut self, function: &Function) -> Placed {
        if self.unsettled.is_empty() {
            return Ok(());
        }
        self.dominators.compute(function);
        for &operand in &self.unsettled {
            let value = function.operand(operand.user, operand.index);
            if !self.dominators.dominates_use(function, value, operand) {
                let name = match function.name(value) {
                    [] => format!("operand {}", operand.index + 1),
                    name => format!("`%{}`", String::from_utf8_lossy(name)),
                };
                return Err((
                    Some(operand.user),
                    fault(format_args!("the definition of {name} does not dominate this use")),
                ));
            }
        }
        Ok(())
    }
}

/// Matches a phi's entries with the edges into its block. On success every count is zero again.
fn check_entries(
    function: &Function,
    phi: Inst,
    sources: &[Block],
    entries: &mut [(u32, Option<Value>)],
) -> Check {
    let count = function.incoming(phi).len();
    require!(count == sources.len(), "the phi has {count} entries for {} incoming edges", sources.len());
    for source in sources {
        let entry = &mut entries[source.index()];
        *entry = (entry.0 + 1, None);
    }
    for (position, (value, source)) in function.incoming(phi).enumerate() {
        let (missing, given) = &mut entries[source.index()];
        require!(*missing > 0, "entry {} matches no incoming edge", position + 1);
        require!(*given.get_or_insert(value) == value, "two entries for one block have different values");
        *missing -= 1;
    }
    Ok(())
}
