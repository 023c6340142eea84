//! The shapes of instruction that every analysis treats alike.

use quillon_arith::{IntBinary, IntFlags, Operation};
use quillon_ir::{
    AttrKind, AttrPlace, BinaryOp, Block, Const, ConstData, Inst, Intrinsic, LaneOp, Meaning, Op, Value,
};

use crate::{MAX_INCOMING, Values};

/// The most phis that are searched as one.
const MAX_WEB: usize = 6;

/// Arithmetic whose operands have the shape of its result.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic<'a> {
    pub operation: Operation,
    pub flags: IntFlags,
    pub operands: &'a [Value],
}

/// A phi that starts at one value and then takes `phi op step` each time round.
pub(crate) struct Recurrence {
    pub start: Value,
    pub entry: Block,
    pub op: IntBinary,
    pub flags: IntFlags,
    pub step: Value,
}

/// One of the values that an instruction passes on unchanged.
pub(crate) struct Source<'a> {
    pub value: Value,
    /// The analysis to look at it with.
    pub values: Values<'a>,
    /// A condition, and the truth that it has whenever this source is chosen.
    pub guard: Option<(Value, bool)>,
}

impl<'a> Values<'a> {
    /// Lanewise arithmetic, also when it is one field of an intrinsic that gives two.
    #[inline]
    pub(crate) fn arithmetic(self, inst: Inst) -> Option<Arithmetic<'a>> {
        let (function, cx) = (self.function, self.cx());
        let (LaneOp { operation, flags, .. }, source) = match function.op(inst) {
            Op::ExtractValue => {
                let pair = function.operand(inst, 0).as_inst()?;
                let Meaning::Pair(fields) = function.meaning(cx, pair)? else { return None };
                (*fields.get(cx.as_u64(function.operand(inst, 1).as_const()?)? as usize)?, pair)
            }
            _ => match function.meaning(cx, inst)? {
                Meaning::Lanewise(op) => (op, inst),
                _ => return None,
            },
        };
        Some(Arithmetic { operation, flags, operands: &function.operands(source)[..operation.arity()] })
    }

    /// An integer operation on two operands.
    #[inline]
    pub(crate) fn binary(self, value: Value) -> Option<(IntBinary, IntFlags, Value, Value)> {
        match self.arithmetic(value.as_inst()?)? {
            Arithmetic { operation: Operation::IntBinary(op), flags, operands: &[a, b] } => {
                Some((op, flags, a, b))
            }
            _ => None,
        }
    }

    /// The other operand, if `value` is `op` of `operand`.
    pub(crate) fn other_operand(self, value: Value, op: IntBinary, operand: Value) -> Option<Value> {
        match self.binary(value).filter(|parts| parts.0 == op)? {
            (_, _, a, b) if a == operand => Some(b),
            (_, _, a, b) => (b == operand && op.is_commutative()).then_some(a),
        }
    }

    /// `x`, if `value` is `xor x, -1`.
    pub(crate) fn complement_of(self, value: Value) -> Option<Value> {
        let inst = value.as_inst().filter(|&inst| self.function.op(inst) == Op::Binary(BinaryOp::Xor))?;
        self.int(self.function.operand(inst, 1))?.is_all_ones().then(|| self.function.operand(inst, 0))
    }

    /// Two conditions that both have the truth `holds` whenever `condition` does: the operands of an `and`
    /// that holds or an `or` that fails, also written as a `select`.
    pub(crate) fn conjuncts(self, condition: Value, holds: bool) -> Option<[Value; 2]> {
        let inst = condition.as_inst()?;
        let is = |value, truth: bool| self.int(value).is_some_and(|value| value.is_one() == truth);
        match (self.function.op(inst), self.function.operands(inst), holds) {
            _ if self.function.ty(inst).int_bits() != Some(1) => None,
            (Op::Binary(BinaryOp::And), &[a, b], true) | (Op::Binary(BinaryOp::Or), &[a, b], false) => {
                Some([a, b])
            }
            (Op::Select, &[a, _, _], _) if self.type_of(a) != self.function.ty(inst) => None,
            (Op::Select, &[a, b, otherwise], true) if is(otherwise, false) => Some([a, b]),
            (Op::Select, &[a, then, b], false) if is(then, true) => Some([a, b]),
            _ => None,
        }
    }

    pub(crate) fn recurrence(self, phi: Inst) -> Option<Recurrence> {
        let (Op::Phi, &[a, from_a, b, from_b]) = (self.function.op(phi), self.function.operands(phi)) else {
            return None;
        };
        [(a, from_a, b), (b, from_b, a)].into_iter().find_map(|(start, entry, next)| {
            let (op, flags, ..) = self.binary(next)?;
            let step = self.other_operand(next, op, phi.into())?;
            Some(Recurrence { start, entry: entry.as_block()?, op, flags, step })
        })
    }

    /// The analysis for a value as it leaves `block`.
    pub(crate) fn leaving(self, block: Block) -> Self {
        Self { at: self.at.and(self.function.last_inst(block)), ..self }
    }

    /// Calls `visit` on each value that the lanes of `inst` may be copies of, until it returns `false`.
    /// Returns whether `inst` is such an instruction and every visit returned `true`.
    pub(crate) fn all_sources(self, inst: Inst, mut visit: impl FnMut(Source<'a>) -> bool) -> bool {
        let (function, cx) = (self.function, self.cx());
        let operands = function.operands(inst);
        let plain = |value| Source { value, values: self, guard: None };
        match function.op(inst) {
            Op::Select => [true, false]
                .into_iter()
                .zip(&operands[1..])
                .all(|(truth, &value)| visit(Source { guard: Some((operands[0], truth)), ..plain(value) })),
            Op::Phi if operands.len() <= 2 * MAX_INCOMING => self.all_entries(inst, visit),
            Op::ExtractElement => visit(plain(operands[0])),
            Op::InsertElement => visit(plain(operands[1])) && visit(plain(operands[0])),
            Op::ShuffleVector => operands[2].as_const().is_some_and(|mask| {
                let first = self.type_of(operands[0]).lanes();
                let uses = |second| cx.shuffle_mask(mask).flatten().any(|lane| (lane >= first) == second);
                [false, true]
                    .into_iter()
                    .all(|second| !uses(second) || visit(plain(operands[usize::from(second)])))
            }),
            Op::Freeze => self.is_well_defined(operands[0]) && visit(plain(operands[0])),
            Op::Intrinsic(
                Intrinsic::Expect
                | Intrinsic::VectorReverse
                | Intrinsic::LaunderInvariantGroup
                | Intrinsic::StripInvariantGroup
                | Intrinsic::ReduceSMax
                | Intrinsic::ReduceSMin
                | Intrinsic::ReduceUMax
                | Intrinsic::ReduceUMin,
                _,
            ) => visit(plain(operands[0])),
            Op::Call(_) | Op::Invoke(_) => {
                let is_returned = |index| {
                    function.call_attrs(self.module, inst, AttrPlace::Param(index)).has(AttrKind::Returned)
                };
                let first = function.call_args(cx, inst).first().filter(|_| is_returned(0));
                first.is_some_and(|&value| self.type_of(value) == function.ty(inst) && visit(plain(value)))
            }
            _ => false,
        }
    }

    /// The sources of a phi. Those that are phis too are opened at no cost in depth, as joins often come in rows.
    fn all_entries(self, root: Inst, mut visit: impl FnMut(Source<'a>) -> bool) -> bool {
        let (function, mut web, mut len) = (self.function, [root; MAX_WEB], 1);
        (0..MAX_WEB).all(|index| {
            let phi = web[index];
            index >= len
                || function.incoming(phi).all(|(value, from)| {
                    let op = value.as_inst().map(|inst| (inst, function.op(inst)));
                    if let Some((inner, Op::Phi)) = op {
                        if web[..len].contains(&inner) {
                            return true;
                        } else if len < MAX_WEB
                            && function.operands(inner).len() <= 2 * MAX_INCOMING
                            && function.flags(inner).is_empty()
                            && self.depth + 1 < self.max_depth
                        {
                            (web[len], len) = (inner, len + 1);
                            return true;
                        }
                    }
                    // A field that is placed in a word is an extension and a shift.
                    let levels = if matches!(op, Some((_, Op::Binary(BinaryOp::Shl)))) { 2 } else { 1 };
                    let guard = function.block_of(phi).and_then(|to| self.edge_condition(from, to));
                    visit(Source { value, values: self.limited(levels).leaving(from), guard })
                })
        })
    }

    /// The branch condition, and its truth, on the edge between two blocks.
    pub(crate) fn edge_condition(self, from: Block, to: Block) -> Option<(Value, bool)> {
        let branch = self.function.last_inst(from).filter(|&last| self.function.op(last) == Op::Branch)?;
        let &[condition, then, otherwise] = self.function.operands(branch) else { return None };
        (then != otherwise).then_some((condition, then == to.into()))
    }

    /// The lanes of a constant that are not poison; a scalar or an expression itself.
    pub(crate) fn lanes(self, constant: Const) -> impl Iterator<Item = Const> + 'a {
        let cx = self.cx();
        let (listed, single) = match cx.pooled_data(constant) {
            Some(ConstData::Aggregate(ty, lanes)) if ty.is_vector() => (&**lanes, None),
            _ => (&[][..], Some(cx.splat_lane(constant).unwrap_or(constant))),
        };
        listed.iter().copied().chain(single).filter(move |&lane| !cx.is_poison(lane))
    }
}
