//! Function bodies: one walk over the instructions.
//!
//! A use is settled on the spot if its definition is an argument, is earlier in the same block, or is
//! in the entry block. Only the rest need dominators, so unoptimised code seldom pays for them.

use cranelift_entity::EntityRef;

use super::calls::Call;
use super::flow::Placed;
use super::operations::Operation;
use super::{Check, Fault, Verifier, fault, is_value_type};
use crate::{Attachments, Block, Const, Context, Function, Inst, MdKind, Op, Type, TypeKind, Use, Value};

/// Where a definition is known to be available: in the block of this number, from 1, or everywhere.
/// Numbers rise along the walk, so a use is settled if its own is no greater.
type Reach = u32;
const NOWHERE: Reach = 0;
const EVERYWHERE: Reach = Reach::MAX;

#[derive(Default)]
pub(super) struct Walk {
    definitions: Vec<(Reach, Type)>,
    /// The types of the operands at hand.
    types: Vec<Type>,
    exception_type: Option<Type>,
    cases: Vec<u32>,
}

/// An instruction, and what the walk has found before it.
#[derive(Clone, Copy)]
struct Site<'a> {
    function: &'a Function,
    inst: Inst,
    block: Reach,
    definitions: &'a [(Reach, Type)],
}

impl Verifier<'_> {
    pub(super) fn check_body(&mut self, function: &Function) -> Placed {
        let Some(entry) = function.blocks().next() else {
            return Err((None, fault(format_args!("a body needs a block"))));
        };
        if function.is_address_taken(entry) {
            return Err((None, fault(format_args!("the address of the entry block cannot be taken"))));
        }
        self.flow.start();
        self.walk.exception_type = None;
        let (mut definitions, mut types) =
            (std::mem::take(&mut self.walk.definitions), std::mem::take(&mut self.walk.types));
        definitions.clear();
        definitions.extend(function.args().map(|arg| (EVERYWHERE, function.ty(arg))));
        definitions.resize(function.inst_capacity(), (NOWHERE, Type::VOID));
        for (number, block) in (1..).zip(function.blocks()) {
            let last = function.last_inst(block);
            let Some(last) = last.filter(|&last| function.op(last).is_terminator()) else {
                return Err((last, fault(format_args!("block {number} does not end with a terminator"))));
            };
            let reach = if block == entry { EVERYWHERE } else { number };
            for inst in function.insts(block) {
                self.instruction(
                    Site { function, inst, block: number, definitions: &definitions },
                    &mut types,
                )
                .map_err(|fault| (Some(inst), fault))?;
                definitions[inst.index()] = (reach, function.ty(inst));
            }
            // The result of an invoke is not there on every edge.
            definitions[last.index()].0 = NOWHERE;
        }
        (self.walk.definitions, self.walk.types) = (definitions, types);
        self.flow.finish(function)
    }

    /// Each common shape of instruction gets a copy of the checks that is compiled for it alone.
    #[inline(always)]
    fn instruction(&mut self, site: Site, types: &mut Vec<Type>) -> Check {
        let operands = site.function.operands(site.inst);
        match (site.function.op(site.inst), operands.len()) {
            (op @ Op::Load(_), 1) => self.check(site, op, operands, &mut [Type::VOID; 1]),
            (op @ Op::Store(_), 2) => self.check(site, op, operands, &mut [Type::VOID; 2]),
            (op @ Op::Gep(_), 2) => self.check(site, op, operands, &mut [Type::VOID; 2]),
            (op @ Op::Gep(_), 3) => self.check(site, op, operands, &mut [Type::VOID; 3]),
            (op @ Op::Binary(_), 2) => self.check(site, op, operands, &mut [Type::VOID; 2]),
            (op @ Op::ICmp(_), 2) => self.check(site, op, operands, &mut [Type::VOID; 2]),
            (op @ Op::Cast(_), 1) => self.check(site, op, operands, &mut [Type::VOID; 1]),
            (op @ Op::Alloca { .. }, 1) => self.check(site, op, operands, &mut [Type::VOID; 1]),
            (Op::Jump, 1) => self.check(site, Op::Jump, operands, &mut [Type::VOID; 1]),
            (Op::Branch, 3) => self.check(site, Op::Branch, operands, &mut [Type::VOID; 3]),
            _ => self.any_instruction(site.function, site.inst, site.block, site.definitions, types),
        }
    }

    /// It takes no [`Site`], which would then be kept in memory for all the others too.
    #[inline(never)]
    fn any_instruction(
        &mut self,
        function: &Function,
        inst: Inst,
        block: Reach,
        definitions: &[(Reach, Type)],
        types: &mut Vec<Type>,
    ) -> Check {
        let (site, operands) = (Site { function, inst, block, definitions }, function.operands(inst));
        if types.len() < operands.len() {
            types.resize(operands.len(), Type::VOID);
        }
        self.check(site, function.op(inst), operands, &mut types[..operands.len()])
    }

    /// `types` is room for those of the operands.
    #[inline(always)]
    fn check(&mut self, site: Site, op: Op, operands: &[Value], types: &mut [Type]) -> Check {
        let Site { function, inst, block, definitions } = site;
        let (ty, flags, attachments) = (function.ty(inst), function.flags(inst), function.attachments(inst));
        let needed = if let Op::Phi = op { EVERYWHERE } else { block };
        for (index, (&operand, ty)) in operands.iter().zip(&mut *types).enumerate() {
            let place = Use { user: inst, index };
            *ty = if let Some(def) = operand.as_inst() {
                match definitions[def.index()] {
                    (reach, ty) if reach >= needed => ty,
                    _ => self.distant_use(function, def, place)?,
                }
            } else if let Some(constant) = operand.as_const() {
                match self.constants.check(self.module, constant) {
                    Ok(ty) => ty,
                    Err(fault) => self.callee_or(fault, function, constant, place)?,
                }
            } else {
                self.block_use(function, op, operand.as_block().expect("nothing else is left"), place)?
            };
        }

        let operation = Operation { cx: &self.module.cx, op, ty, operands, types };
        match op {
            Op::Load(_)
            | Op::Store(_)
            | Op::Gep(_)
            | Op::Binary(_)
            | Op::Cast(_)
            | Op::ICmp(_)
            | Op::Alloca { .. } => {
                operation.check()?;
            }
            Op::Jump | Op::Branch => check_branch(function, inst, &operation)?,
            _ => self.other_instruction(&Call {
                module: self.module,
                function,
                inst,
                operation: &{ operation },
            })?,
        }
        if !flags.is_empty() {
            operation.check_flags(flags)?;
        }
        if attachments != Attachments::EMPTY {
            check_attachments(&self.module.cx, ty, attachments)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn distant_use(&mut self, function: &Function, def: Inst, place: Use) -> Result<Type, Fault> {
        let Some(home) = function.block_of(def) else {
            return Err(fault(format_args!("operand {} is in no block", place.index + 1)));
        };
        let is_at_source = matches!(function.op(place.user), Op::Phi)
            && function.operands(place.user).get(place.index + 1) == Some(&home.into())
            && function.next_inst(def).is_some();
        if !is_at_source {
            self.flow.unsettled.push(place);
        }
        Ok(function.ty(def))
    }

    /// Assembly and intrinsics are no values, but they are callees.
    #[inline(never)]
    fn callee_or(
        &self,
        fault: Fault,
        function: &Function,
        constant: Const,
        place: Use,
    ) -> Result<Type, Fault> {
        let is_code = constant.as_global().is_some_and(|id| !self.module.is_removed(id))
            || self.module.cx.as_inline_asm(constant).is_some();
        if is_code && function.callee_index(place.user) == Some(place.index) {
            Ok(Type::PTR)
        } else {
            Err(fault)
        }
    }

    #[inline(always)]
    fn block_use(&mut self, function: &Function, op: Op, target: Block, place: Use) -> Result<Type, Fault> {
        require!(
            target.index() < function.block_capacity() && function.is_placed(target),
            "operand {} is a block that is not in the function",
            place.index + 1
        );
        if let Some(source) = function.block_of(place.user).filter(|_| !matches!(op, Op::Phi)) {
            require!(target != function.entry(), "the entry block cannot be a target");
            self.flow.edges.push((target, source));
        }
        Ok(Type::LABEL)
    }

    #[inline]
    fn other_instruction(&mut self, call: &Call<'_>) -> Check {
        match call.operation.op {
            Op::Call(info) => call.check(info, &self.constants, &mut self.calls),
            Op::Intrinsic(intrinsic, info) => call.check_intrinsic(intrinsic, info.attrs, &mut self.calls),
            Op::Phi => self.phi(call.function, call.inst, call.operation),
            op if op.is_terminator() || op.is_pad() => self.control(call),
            _ => call.operation.check(),
        }
    }

    fn phi(&mut self, function: &Function, phi: Inst, operation: &Operation<'_>) -> Check {
        let ty = operation.ty;
        require!(follows_only_phis(function, phi), "phis must come first in their block");
        require!(is_value_type(operation.cx, ty) && ty != Type::TOKEN, "a phi cannot be {ty:?}");
        for entry in operation.types.chunks(2) {
            let found = entry[0];
            require!(matches!(entry, [_, Type::LABEL]), "expected pairs of value and block");
            require!(found == ty, "an entry must be {ty:?}, not {found:?}");
        }
        self.flow.phis.push(phi);
        Ok(())
    }

    /// Checks a pad, or a terminator other than `br`.
    fn control(&mut self, call: &Call<'_>) -> Check {
        let Call { module, function, inst, operation } = *call;
        let (op, operands) = (operation.op, operation.operands);
        if op.is_terminator() {
            require_last(function, inst)?;
        }
        match op {
            Op::Ret => {
                let expected = module.cx.signature(module.global(function.id()).value_type).result;
                let found = operation.types.first().copied().unwrap_or(Type::VOID);
                require!(found == expected, "the function returns {expected:?}, not {found:?}");
                require!(operands.len() == usize::from(expected != Type::VOID), "too many operands");
            }
            Op::Switch => self.switch(operation)?,
            Op::IndirectBr => require!(
                operation.types.first().is_some_and(|address| address.is_ptr()) && all_blocks(&operands[1..]),
                "expected a pointer and the possible targets"
            ),
            Op::Unreachable => operation.types::<0>().map(drop)?,
            Op::CallBr(info) => return call.check(info, &self.constants, &mut self.calls),
            Op::Invoke(info) => {
                self.flow.has_exception_edges = true;
                return call.check(info, &self.constants, &mut self.calls);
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
        let ty = operation.types[0];
        require!(ty.is_int(), "the value must be an integer, not {ty:?}");
        let cases = &mut self.walk.cases;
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
            *self.walk.exception_type.get_or_insert(exception) == exception,
            "all landing pads and resumes of a function must have one type"
        );
        Ok(())
    }
}

#[inline(always)]
fn all_blocks(operands: &[Value]) -> bool {
    operands.iter().all(|operand| operand.as_block().is_some())
}

#[inline(always)]
fn require_last(function: &Function, terminator: Inst) -> Check {
    require!(function.next_inst(terminator).is_none(), "a terminator must end its block");
    Ok(())
}

/// Checks either form of `br`.
#[inline(always)]
fn check_branch(function: &Function, inst: Inst, operation: &Operation<'_>) -> Check {
    require_last(function, inst)?;
    if let Op::Jump = operation.op {
        require!(operation.operands.len() == 1 && all_blocks(operation.operands), "expected a target");
    } else {
        let [condition, ..] = operation.types::<3>()?;
        require!(condition == Type::I1, "the condition must be i1, not {condition:?}");
        require!(all_blocks(&operation.operands[1..]), "expected two targets");
    }
    operation.gives(Type::VOID)
}

fn follows_only_phis(function: &Function, inst: Inst) -> bool {
    function.prev_inst(inst).is_none_or(|prev| matches!(function.op(prev), Op::Phi))
}

/// The operands of the pads and returns of Windows exception handling.
fn check_funclet(operation: &Operation<'_>) -> Check {
    require!(operation.types.first() == Some(&Type::TOKEN), "the first operand must be a token");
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

fn check_attachments(cx: &Context, ty: Type, attachments: Attachments) -> Check {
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
