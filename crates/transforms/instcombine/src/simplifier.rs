//! Finds a constant or an existing value for one operation, without changing anything.

use quillon_arith::{IntRange, KnownBits};
use quillon_constfold::{fold, fold_inst};
use quillon_ir::graph::DominatorTree;
use quillon_ir::{
    BinaryOp, Block, CastOp, Const, Flags, Function, Inst, IntPredicate, Intrinsic, Module, Op, Type, Value,
};
use quillon_values::{Comparison, Values};
use smallvec::SmallVec;

use crate::RULES;
use crate::code::Code;
use crate::graph::{self, Host, IrGraph};

/// How deep analyses look. Operands are simplified first and carry what was learnt as flags, so little is lost.
const ANALYSIS_DEPTH: u8 = 3;
/// How many entries a phi may have for a comparison of it to be decided from them.
const MAX_BOUNDED_ENTRIES: usize = 4;

/// Simplifies instructions of one function. Making one costs nothing, so make another after each edit.
///
/// A result refines the operation, and is available wherever the operation's operands are.
#[derive(Clone, Copy)]
pub struct Simplifier<'a> {
    module: &'a Module,
    function: &'a Function,
    dominators: Option<&'a DominatorTree<Block>>,
    at: Option<Inst>,
}

impl<'a> Code<'a> for Simplifier<'a> {
    #[inline]
    fn module(&self) -> &'a Module {
        self.module
    }

    #[inline]
    fn function(&self) -> &Function {
        self.function
    }

    #[inline]
    fn values(&self) -> Values<'_> {
        self.facts()
    }

    #[inline]
    fn values_here(&self) -> Values<'_> {
        self.facts_here()
    }
}

impl<'a> Host<'a> for Simplifier<'a> {
    fn build(&mut self, _: Op, _: Flags, _: Type, _: &[Value]) -> Value {
        unreachable!("simplifying rules build nothing")
    }

    fn rebuild(&mut self, _: Op, _: Flags, _: &[Value]) -> Value {
        unreachable!("simplifying rules build nothing")
    }
}

impl<'a> Simplifier<'a> {
    /// A simplifier that knows nothing of where an operation is.
    #[inline]
    pub fn new(module: &'a Module, function: &'a Function) -> Self {
        Self { module, function, dominators: None, at: None }
    }

    /// Lets it see all dominating branches, and simplify phis that have undefined entries.
    #[inline]
    pub fn with_dominators(self, dominators: &'a DominatorTree<Block>) -> Self {
        Self { dominators: Some(dominators), ..self }
    }

    /// Lets it use the branches and assumptions that lead to `inst`. Results then hold only from there on.
    #[inline]
    pub fn at(self, inst: Inst) -> Self {
        Self { at: Some(inst), ..self }
    }

    #[inline]
    pub(crate) fn facts(self) -> Values<'a> {
        Values::new(self.module, self.function).shallow(ANALYSIS_DEPTH)
    }

    #[inline]
    pub(crate) fn facts_here(self) -> Values<'a> {
        let values = self.at.map_or(self.facts(), |at| self.facts().at(at));
        self.dominators.map_or(values, |tree| values.with_dominators(tree))
    }

    /// What can replace an instruction that is in a reachable block.
    pub fn inst(self, inst: Inst) -> Option<Value> {
        let function = self.function;
        let (op, operands) = (function.op(inst), function.operands(inst));
        let result = if op == Op::Phi {
            self.phi(inst)
        } else if !is_computation(op) {
            None
        } else if operands.iter().all(|operand| operand.as_const().is_some()) {
            fold_inst(self.module, function, inst).map(Value::from)
        } else {
            self.at(inst).operation(op, function.flags(inst), function.ty(inst), operands)
        };
        result.filter(|&value| value != inst.into())
    }

    /// What an operation other than a phi would simplify to, with operands as [`Op`] lists them.
    pub fn operation(mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Option<Value> {
        is_computation(op).then_some(())?;
        if let Some(constants) =
            operands.iter().map(|operand| operand.as_const()).collect::<Option<SmallVec<[Const; 4]>>>()
        {
            return self.fold(op, flags, ty, &constants);
        }
        self.by_shape(op, ty, operands)
            .or_else(|| {
                let root = graph::root(&self, op, flags, ty, operands)?;
                RULES.simplify(&mut IrGraph(&mut self), &root).map(|rewrite| rewrite.value)
            })
            .or_else(|| self.by_facts(op, ty, operands))
    }

    /// Folds constants, unless the function's treatment of subnormals could change the answer.
    pub(crate) fn fold(self, op: Op, flags: Flags, ty: Type, operands: &[Const]) -> Option<Value> {
        let cx = self.cx();
        let may_flush = || {
            self.module.attrs_of(self.function.id(), quillon_ir::AttrPlace::Function).may_flush_subnormals(cx)
        };
        if operands.first().is_some_and(|&first| cx.const_type(first).scalar().is_float())
            && op != Op::FNeg
            && may_flush()
        {
            return None;
        }
        fold(self.module, op, flags, ty, operands).map(Value::from)
    }

    /// What needs no rule and no analysis.
    #[inline]
    pub(crate) fn by_shape(self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        match (op, operands) {
            (Op::Binary(op), &[a, b]) if self.is_undef_or_poison(a) || self.is_undef_or_poison(b) => {
                self.with_undefined_operand(op, ty, a, b)
            }
            (Op::Binary(op), &[_, b]) if op.is_division() && self.is_zero(b) => Some(self.poison(ty)),
            (Op::ICmp(_) | Op::FCmp(_), &[a, b]) if self.is_poison(a) || self.is_poison(b) => {
                Some(self.poison(ty))
            }
            (Op::ICmp(predicate), &[a, b]) if self.is_undef_or_poison(a) || self.is_undef_or_poison(b) => {
                Some(self.truth(ty, predicate.is_true_when_equal()))
            }
            (Op::Select, &[condition, yes, no]) => self.select(condition, yes, no),
            (Op::Cast(op), &[value]) => self.cast(op, ty, value),
            (Op::Gep(_), &[base, ref indices @ ..]) if self.ty(base) == ty => {
                if operands.iter().any(|&operand| self.is_poison(operand)) {
                    return Some(self.poison(ty));
                }
                indices.iter().all(|&index| self.is_zero(index)).then_some(base)
            }
            (Op::ExtractValue, &[whole, ref path @ ..]) => self.inserted_member(whole, path),
            (Op::InsertValue, &[whole, member, ref path @ ..]) => {
                self.redundant_insertion(whole, member, path)
            }
            (Op::ExtractElement, &[vector, index]) => self.lane_of(vector, self.unsigned(index)?),
            (Op::InsertElement, &[vector, lane, index]) => (self.is_poison(lane)
                || self.parts(lane, Op::ExtractElement) == Some([vector, index]))
            .then_some(vector),
            _ => None,
        }
    }

    /// Picks, for an undef operand, the value that makes the result simplest.
    fn with_undefined_operand(self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Option<Value> {
        use BinaryOp::*;
        let poisoned = self.is_poison(a) || self.is_poison(b);
        Some(match op {
            _ if poisoned || (op.is_division() || op.is_shift()) && self.is_undef_or_poison(b) => {
                self.poison(ty)
            }
            Add | Sub | Xor => self.cx().undef(ty).into(),
            Or => self.number(ty, -1),
            _ if op.is_float() => return None,
            _ => self.number(ty, 0),
        })
    }

    fn select(self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        if let Some(truth) = self.int(condition) {
            return Some(if truth.is_zero() { no } else { yes });
        }
        if self.is_undef_or_poison(condition) {
            return Some(if no.as_const().is_some() { no } else { yes });
        }
        let can_stand_for = |value: Value, other: Value| {
            self.is_poison(other)
                || self.is_undef_or_poison(other)
                    && (self.values().is_never_poison(value)
                        || self.values().implies_poison(value, condition))
        };
        if yes == no || can_stand_for(yes, no) { Some(yes) } else { can_stand_for(no, yes).then_some(no) }
    }

    fn cast(self, op: CastOp, ty: Type, value: Value) -> Option<Value> {
        let undone = match op {
            CastOp::Bitcast if self.ty(value) == ty => return Some(value),
            CastOp::Bitcast => CastOp::Bitcast,
            CastOp::FpTrunc => CastOp::FpExt,
            // The opposite round trip would change which object the pointer may access.
            CastOp::PtrToInt if ty.bits() <= self.cx().bits_of(self.ty(value)) => CastOp::IntToPtr,
            _ => return None,
        };
        self.as_cast(value, undone).filter(|&source| self.ty(source) == ty)
    }

    /// What takes an analysis to see.
    #[inline]
    pub(crate) fn by_facts(self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        match (op, operands) {
            (Op::ICmp(predicate), &[a, b]) => Some(self.truth(ty, self.decide(predicate, a, b)?)),
            (Op::FCmp(predicate), &[a, b]) => {
                Some(self.truth(ty, self.values().compare_floats(predicate, a, b)?))
            }
            (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[a, b]) if ty.int_bits() == Some(1) => {
                let is_and = op == BinaryOp::And;
                self.by_implication(is_and, a, b).or_else(|| self.by_implication(is_and, b, a))
            }
            (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::LShr | BinaryOp::Shl)), &[a, b]) => {
                self.by_known_bits(op, ty, a, b)
            }
            (Op::Select, &[condition, yes, no]) => {
                if self.at.is_some()
                    && !self.has_one_use(condition)
                    && ty.is_scalar()
                    && let Some(truth) = self.values_here().known_condition(condition)
                {
                    return Some(if truth { yes } else { no });
                }
                let (is_and, other) = self.as_logical_select(ty, condition, yes, no)?;
                self.by_implication(is_and, condition, other)
            }
            (Op::Freeze, &[value]) => self.values().is_well_defined(value).then_some(value),
            _ => None,
        }
    }

    /// The outcome of a comparison. Most cannot be decided, so each search is made only where it has a chance.
    fn decide(self, predicate: IntPredicate, a: Value, b: Value) -> Option<bool> {
        let values = self.values();
        let is_made_from = |value: Value, part: Value| {
            matches!(self.op(value), Op::Binary(_))
                && value.as_inst().is_some_and(|inst| self.function.operands(inst).contains(&part))
        };
        let anywhere = if self.ty(a).is_ptr() {
            match self.op(a) {
                _ if self.is_zero(b) => (predicate.is_equality() && values.is_non_zero(a))
                    .then_some(predicate == IntPredicate::Ne),
                Op::Alloca { .. } | Op::Vacant => values.compare(predicate, a, b),
                _ => None,
            }
        } else if let Some(phi) =
            a.as_inst().filter(|&phi| matches!(self.op(phi), Op::Phi) && b.as_const().is_some())
        {
            let is_bounded = |(entry, _)| entry == a || self.may_be_bounded(entry);
            let mut entries = self.function.incoming(phi);
            (entries.len() <= MAX_BOUNDED_ENTRIES && entries.all(is_bounded))
                .then(|| values.compare(predicate, a, b))
                .flatten()
        } else if let (Op::Load(_), Some(load), Some(constant)) = (self.op(a), a.as_inst(), self.int(b)) {
            let range = self
                .function
                .promises(self.module, load)
                .and_then(|promises| promises.range(constant.width()));
            range.and_then(|range| range.compare(predicate, &IntRange::constant(constant)))
        } else if !(self.may_be_bounded(a) && self.may_be_bounded(b)
            || is_made_from(a, b)
            || is_made_from(b, a))
        {
            None
        } else if b.as_const().is_some()
            && matches!(
                self.op(a),
                Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Shl | BinaryOp::LShr)
                    | Op::Cast(CastOp::ZExt)
            )
        {
            values.known_bits(a).compare(predicate, values.known_bits(b))
        } else {
            values.shallow(2).compare(predicate, a, b)
        };
        anywhere.or_else(|| {
            self.at.and_then(|_| self.values_here().decided_by_context(Comparison::new(predicate, a, b)))
        })
    }

    /// For a `select` that is `condition && other` or `condition || other`: whether the former, and `other`.
    pub(crate) fn as_logical_select(
        self,
        ty: Type,
        condition: Value,
        yes: Value,
        no: Value,
    ) -> Option<(bool, Value)> {
        (ty.int_bits() == Some(1) && self.ty(condition) == ty).then_some(())?;
        if self.is_zero(no) { Some((true, yes)) } else { self.is_all_ones(yes).then_some((false, no)) }
    }

    /// `first && second` or `first || second`, where `second` is settled whenever it matters.
    fn by_implication(self, is_and: bool, first: Value, second: Value) -> Option<Value> {
        let settled = self.values().implies(first, is_and, second)?;
        Some(if settled == is_and { first } else { self.truth(self.ty(first), settled) })
    }

    fn by_known_bits(self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Option<Value> {
        let constant = self
            .int(b)
            .filter(|constant| constant.width() <= KnownBits::MAX_WIDTH && self.may_be_bounded(a))?;
        let known = Some(self.values().known_bits(a)).filter(|known| !known.is_unknown())?;
        let (bits, all) = (constant.to_u128()?, known.mask());
        let (may_be_set, unknown) = (all & !known.zeros(), all & !(known.zeros() | known.ones()));
        let result = match op {
            BinaryOp::And if may_be_set & !bits == 0 => return Some(a),
            BinaryOp::Or if bits & !known.ones() == 0 => return Some(a),
            BinaryOp::And if unknown & bits == 0 => known.ones() & bits,
            BinaryOp::Or if unknown & !bits == 0 => known.ones() | bits,
            BinaryOp::LShr if bits < 128 && unknown >> bits == 0 => known.ones() >> bits,
            BinaryOp::Shl if bits < 128 && unknown << bits & all == 0 => known.ones() << bits & all,
            _ => return None,
        };
        Some(self.constant(ty, &quillon_arith::ApInt::new(constant.width(), result)))
    }

    /// The one value that all entries give, apart from the phi itself and undefined ones.
    pub(crate) fn phi(self, phi: Inst) -> Option<Value> {
        let (mut common, mut undef, mut poison) = (None, None, false);
        for (value, _) in self.function.incoming(phi) {
            if self.is_poison(value) {
                poison = true;
            } else if self.is_undef_or_poison(value) {
                undef = Some(value);
            } else if value != phi.into() && *common.get_or_insert(value) != value {
                return None;
            }
        }
        let Some(common) = common else { return undef.or(Some(self.poison(self.ty(phi)))) };
        let block = self.function.block_of(phi)?;
        let is_available =
            match (common.as_inst().and_then(|inst| self.function.block_of(inst)), self.dominators) {
                (None, _) => true,
                (Some(_), Some(tree)) if poison || undef.is_some() => {
                    tree.available_at(self.function, common, self.function.first_inst(block)?)
                }
                // In a cycle that has become unreachable, the value may depend on the phi.
                (Some(home), Some(tree)) => tree.search().position(home) < tree.search().position(block),
                (Some(home), None) => home != block && !poison && undef.is_none(),
            };
        (is_available && (undef.is_none() || self.values().is_never_poison(common))).then_some(common)
    }
}

/// Whether an operation's result depends only on its operands, or on constant memory.
#[inline]
pub(crate) fn is_computation(op: Op) -> bool {
    use Op::*;
    match op {
        Load(_) => true,
        Phi => false,
        Intrinsic(self::Intrinsic::Assume | self::Intrinsic::NoAliasScopeDecl, _) => false,
        Intrinsic(intrinsic, _) => intrinsic.memory_effects() == quillon_ir::MemoryEffects::NONE,
        _ => op.is_function_of_operands(),
    }
}
