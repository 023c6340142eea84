//! Values that are known to be equal in part of the dominator tree, from branches, switches and assumptions.

use cranelift_entity::SecondaryMap;
use quillon_ir::{BinaryOp, Block, Const, FloatPredicate, Inst, IntPredicate, Op, Type, Value};
use smallvec::SmallVec;

use super::Numbering;

/// How many facts one condition may give.
const MAX_FACTS: usize = 16;

#[derive(Default)]
pub(super) struct Equalities {
    /// A value to use instead, in all that a block dominates.
    known: SecondaryMap<Inst, Option<(Value, Block)>>,
}

impl Equalities {
    pub(super) fn clear(&mut self) {
        self.known.clear();
    }
}

impl Numbering<'_, '_> {
    /// The simplest value that is known to equal this one in a block.
    #[inline]
    pub(super) fn equal_in(&self, value: Value, block: Block) -> Value {
        match value.as_inst().and_then(|inst| self.tables.equalities.known[inst]) {
            Some((equal, scope)) if self.editor.dominators.dominates(scope, block) => equal,
            _ => value,
        }
    }

    #[inline]
    pub(super) fn substitute_operands(&mut self, inst: Inst, block: Block) {
        let is_phi = matches!(self.editor.function.op(inst), Op::Phi);
        for index in 0..self.editor.function.operands(inst).len() {
            let old = self.editor.function.operand(inst, index);
            if old.as_inst().is_none() {
                continue;
            }
            let new = if is_phi {
                self.equal_on_edge(old, self.editor.function.block_operand(inst, index + 1), block)
            } else {
                self.equal_in(old, block)
            };
            if new != old {
                self.editor.function.set_operand(inst, index, new);
                self.editor.release(old);
                self.counts.substituted += 1;
            }
        }
    }

    fn equal_on_edge(&self, value: Value, from: Block, to: Block) -> Value {
        let function = &*self.editor.function;
        let branch = function.terminator(from);
        match (function.op(branch), function.operands(branch)) {
            _ if !self.editor.dominators.is_reachable(from) => value,
            (Op::Branch, &[condition, yes, no]) if condition == value && yes != no => {
                Const::bool(yes == to.into()).into()
            }
            _ => self.equal_in(value, from),
        }
    }

    /// The result of a comparison whose opposite is known.
    pub(super) fn known_by_inverse(&self, inst: Inst, block: Block) -> Option<Value> {
        let inverse = self.tables.expressions.inverse(self.editor.function, inst)?;
        let known = self.equal_in(inverse.into(), block).as_const()?;
        self.editor.module.cx.as_u64(known).map(|bit| Const::bool(bit == 0).into())
    }

    /// Learns what holds because the only edge into a block was taken.
    pub(super) fn learn_from_edge(&mut self, block: Block) {
        let (function, dominators) = (&*self.editor.function, self.editor.dominators);
        let Some(from) = dominators.idom(block) else { return };
        let terminator = function.terminator(from);
        if !matches!(function.op(terminator), Op::Branch | Op::Switch)
            || !dominators.edge_dominates(from, block, block)
        {
            return;
        }
        let operands = function.operands(terminator);
        let value = match function.op(terminator) {
            Op::Branch => Some(Const::bool(operands[1] == block.into()).into()),
            _ => function
                .uses(block)
                .find(|edge| edge.user == terminator && edge.index > 1)
                .map(|edge| operands[edge.index - 1]),
        };
        if let Some(value) = value {
            self.learn(operands[0], value, block);
        }
    }

    pub(super) fn learn_from_assume(&mut self, assume: Inst, block: Block) {
        self.learn(self.editor.function.operand(assume, 0), Const::TRUE.into(), block);
    }

    fn learn(&mut self, a: Value, b: Value, scope: Block) {
        let (function, cx) = (&*self.editor.function, &self.editor.module.cx);
        let (yes, no) = (Value::from(Const::TRUE), Value::from(Const::FALSE));
        let mut pending = SmallVec::<[(Value, Value); 8]>::from_slice(&[(a, b)]);
        for _ in 0..MAX_FACTS {
            let Some((a, b)) = pending.pop() else { break };
            let Some((old, new)) = self.orient(self.equal_in(a, scope), self.equal_in(b, scope)) else {
                continue;
            };
            self.tables.equalities.known[old] = Some((new, scope));
            if function.ty(old) != Type::I1 || new != yes && new != no {
                continue;
            }
            match (function.op(old), function.operands(old), new == yes) {
                (Op::Binary(BinaryOp::And), &[a, b], true) | (Op::Binary(BinaryOp::Or), &[a, b], false) => {
                    pending.extend([(a, new), (b, new)]);
                }
                (Op::Select, &[a, b, c], true) if c == no => pending.extend([(a, new), (b, new)]),
                (Op::Select, &[a, b, c], false) if b == yes => pending.extend([(a, new), (c, new)]),
                (Op::Binary(BinaryOp::Xor), &[a, b], holds) if b == yes => {
                    pending.push((a, Const::bool(!holds).into()))
                }
                (Op::ICmp(IntPredicate::Eq), &[a, b], true)
                | (Op::ICmp(IntPredicate::Ne), &[a, b], false) => {
                    pending.push((a, b));
                }
                // Zeros of either sign are equal, and subnormals may be too.
                (Op::FCmp(FloatPredicate::Oeq), &[a, b], true)
                | (Op::FCmp(FloatPredicate::Une), &[a, b], false) => {
                    let is_normal = |float: quillon_arith::ApFloat| {
                        quillon_arith::FloatClasses::NORMAL.contains(float.class())
                    };
                    pending.extend(
                        b.as_const().and_then(|b| cx.as_float(b)).is_some_and(is_normal).then_some((a, b)),
                    );
                }
                _ => {}
            }
        }
    }

    /// Which of two equal values, both at hand, should give way to the other: the later one.
    fn orient(&self, a: Value, b: Value) -> Option<(Inst, Value)> {
        let (function, cx) = (&*self.editor.function, &self.editor.module.cx);
        let (old, new) = match (a.as_inst(), b.as_inst()) {
            (Some(x), Some(y)) if x != y => {
                let is_later = match (function.block_of(x), function.block_of(y)) {
                    (None, None) => x > y,
                    (home, _) => home.is_some() && self.editor.dominators.available_at(function, b, x),
                };
                if is_later { (x, b) } else { (y, a) }
            }
            (Some(x), None) => (x, b),
            (None, Some(y)) => (y, a),
            _ => return None,
        };
        // Equal addresses may still be pointers to different objects.
        let keeps_meaning = !function.ty(old).is_ptr()
            || new == Const::NULL.into() && !matches!(function.op(old), Op::Alloca { .. });
        (keeps_meaning && !new.as_const().is_some_and(|new| cx.is_undef_or_poison(new))).then_some((old, new))
    }
}
