//! What rewrites are written in: integer arithmetic that folds the obvious, loops, and temporaries.

use quillon_arith::{ApFloat, ApInt, IntFlags};
use quillon_ir::{Align, BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Action, Block, Dag, Memory, Node, Opcode, Position, Result, Value};

use crate::{Rewriter, Types, Values};

/// Temporaries are aligned no further than a stack is, so that no frame is realigned for them.
const MAX_TEMPORARY_ALIGN: u64 = 16;
/// How many nodes one split of a block may have to move.
const MAX_MOVED_NODES: usize = 512;

/// A value, or a constant that takes the type of the other operand.
pub(crate) trait Operand {
    fn of_type(self, dag: &Dag, ty: Type) -> Value;
}

impl Operand for Value {
    fn of_type(self, _: &Dag, _: Type) -> Value {
        self
    }
}

impl Operand for i32 {
    fn of_type(self, dag: &Dag, ty: Type) -> Value {
        dag.int(ty, self.into())
    }
}

impl Operand for u32 {
    fn of_type(self, dag: &Dag, ty: Type) -> Value {
        dag.int(ty, self.into())
    }
}

impl Operand for ApInt {
    fn of_type(self, dag: &Dag, ty: Type) -> Value {
        dag.ap_int(ty, &self)
    }
}

impl Operand for ApFloat {
    fn of_type(self, dag: &Dag, ty: Type) -> Value {
        dag.float(ty, self.to_bits())
    }
}

pub(crate) fn extension(signed: bool) -> CastOp {
    if signed { CastOp::SExt } else { CastOp::ZExt }
}

/// The integer type with the shape and lane width of `ty`.
pub(crate) fn bits_type(ty: Type) -> Type {
    with_width(ty, ty.scalar_bits())
}

/// The integer type with the shape of `ty` and lanes of this width.
pub(crate) fn with_width(ty: Type, bits: u32) -> Type {
    ty.with_scalar(Type::int(bits))
}

macro_rules! binary_shorthands {
    ($($name:ident = $op:ident),*) => {$(
        pub(crate) fn $name(&mut self, a: Value, b: impl Operand) -> Value {
            self.binary(BinaryOp::$op, a, b.of_type(self.dag, self.ty(a)))
        }
    )*};
}

/// Looking at nodes.
impl Rewriter<'_, '_> {
    pub(crate) fn ty(&self, value: Value) -> Type {
        self.dag.type_of(value)
    }

    /// The width of a scalar or of a lane.
    pub(crate) fn width(&self, value: Value) -> u32 {
        self.ty(value).scalar_bits()
    }

    pub(crate) fn operands(&self, node: Node) -> Values {
        Values::from_slice(self.dag.operands(node))
    }

    pub(crate) fn result_types(&self, node: Node) -> Types {
        self.dag.results(node).map(|result| self.dag.ty(result)).collect()
    }

    /// The types of a node's results and then of its operands.
    pub(crate) fn all_types(&self, node: Node) -> impl Iterator<Item = Type> {
        let results = self.dag.results(node).map(|result| self.dag.ty(result));
        results.chain(self.dag.operands(node).iter().map(|&operand| self.ty(operand)))
    }

    pub(crate) fn is_big_endian(&self) -> bool {
        self.dag.cx().layout.is_big_endian()
    }

    /// Whether the target does an operation on legal types by its own means.
    pub(crate) fn supports(&mut self, opcode: Opcode, results: &[Type], operands: &[Value]) -> bool {
        let probe = self.dag.push_multi(opcode, results, operands);
        let supported =
            self.has_legal_types(probe) && !matches!(self.action(probe), Action::Expand | Action::LibCall);
        self.dag.erase(probe);
        supported
    }

    /// The same, for an operation from two values of a type to a third.
    pub(crate) fn supports_binary(&mut self, opcode: Opcode, ty: Type) -> bool {
        self.supports(opcode, &[ty], &[self.dag.poison(ty); 2])
    }
}

/// Making nodes.
impl Rewriter<'_, '_> {
    /// Ends a rewrite.
    pub(crate) fn replace(&mut self, node: Node, results: &[Value]) -> Result<()> {
        self.dag.replace_results(node, results);
        Ok(())
    }

    /// A node with any number of results.
    pub(crate) fn emit(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        results: &[Type],
        operands: &[Value],
    ) -> Values {
        let node = self.dag.push_multi(opcode, results, operands);
        self.dag.set_flags(node, flags);
        self.dag.results(node).map(Value::from).collect()
    }

    /// The operation of `node`, with its flags, on other types.
    pub(crate) fn emit_like(&mut self, node: Node, results: &[Type], operands: &[Value]) -> Values {
        self.emit(self.dag.opcode(node), self.dag.flags(node), results, operands)
    }

    /// An integer operation. Constant limbs are common, so this folds what they make trivial.
    pub(crate) fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let meaning = op.int_op().expect("an integer operation");
        match (self.dag.as_splat_int(a), self.dag.as_splat_int(b)) {
            (Some(x), Some(y)) if let Ok(folded) = meaning.eval(&x, &y, IntFlags::empty()) => {
                self.dag.ap_int(self.ty(a), &folded)
            }
            (Some(_), None) if op.is_commutative() => self.binary(op, b, a),
            (Some(x), _) if op.is_shift() && x.is_zero() => a,
            (_, Some(y)) if meaning.identity(y.width()).as_ref() == Some(&y) => a,
            (_, Some(y)) if meaning.absorbing(y.width()).as_ref() == Some(&y) => b,
            _ => self.dag.binary(op, a, b),
        }
    }

    binary_shorthands!(add = Add, sub = Sub, mul = Mul, and = And, or = Or, xor = Xor);
    binary_shorthands!(shl = Shl, lshr = LShr, ashr = AShr);

    pub(crate) fn not(&mut self, a: Value) -> Value {
        self.xor(a, -1)
    }

    /// All ones where `a` is negative, otherwise zero.
    pub(crate) fn sign(&mut self, a: Value) -> Value {
        self.ashr(a, self.width(a) - 1)
    }

    /// `-a` where `sign` is all ones, and `a` where it is zero.
    pub(crate) fn negate_if(&mut self, a: Value, sign: Value) -> Value {
        let flipped = self.xor(a, sign);
        self.sub(flipped, sign)
    }

    pub(crate) fn icmp(&mut self, predicate: IntPredicate, a: Value, b: impl Operand) -> Value {
        self.dag.icmp(predicate, a, b.of_type(self.dag, self.ty(a)))
    }

    pub(crate) fn is_negative(&mut self, a: Value) -> Value {
        self.icmp(IntPredicate::Slt, a, 0)
    }

    /// `otherwise`, except where the condition holds.
    pub(crate) fn select(&mut self, condition: Value, if_true: impl Operand, otherwise: Value) -> Value {
        let if_true = if_true.of_type(self.dag, self.ty(otherwise));
        if if_true == otherwise { if_true } else { self.dag.select(condition, if_true, otherwise) }
    }

    /// An intrinsic from two values of a type to a third.
    pub(crate) fn intrinsic(&mut self, intrinsic: Intrinsic, a: Value, b: impl Operand) -> Value {
        self.dag.intrinsic(intrinsic, &[a, b.of_type(self.dag, self.ty(a))])
    }

    /// One of the `with.overflow` intrinsics.
    pub(crate) fn checked(&mut self, intrinsic: Intrinsic, a: Value, b: Value) -> (Value, Value) {
        let ty = self.ty(a);
        self.dag.node_pair(Opcode::Intrinsic(intrinsic), [ty, ty.with_scalar(Type::I1)], &[a, b])
    }

    /// `ctlz` or `cttz`, defined for zero.
    pub(crate) fn count_zeros(&mut self, intrinsic: Intrinsic, a: Value) -> Value {
        self.dag.intrinsic(intrinsic, &[a, self.dag.zero(Type::I1)])
    }

    /// Truncates or zero-extends.
    pub(crate) fn resize(&mut self, a: Value, to: Type) -> Value {
        self.extend(false, a, to)
    }

    /// Truncates or extends.
    pub(crate) fn extend(&mut self, signed: bool, a: Value, to: Type) -> Value {
        match self.dag.as_splat_int(a) {
            Some(value) if signed => self.dag.ap_int(to, &value.sext(to.scalar_bits())),
            Some(value) => self.dag.ap_int(to, &value.zext(to.scalar_bits())),
            None => self.dag.resize(extension(signed), a, to),
        }
    }

    /// The bits of a float, or of each lane, as an integer.
    pub(crate) fn bits_of(&mut self, value: Value) -> Value {
        let ty = bits_type(self.ty(value));
        let lane = value.as_const().and_then(|constant| self.dag.cx().splat_lane(constant));
        match lane.and_then(|lane| self.dag.cx().as_float(lane)) {
            Some(float) => self.dag.ap_int(ty, &float.to_int_bits()),
            None => self.dag.bitcast(value, ty),
        }
    }

    pub(crate) fn freeze(&mut self, value: Value) -> Value {
        self.dag.node(Opcode::Freeze, self.ty(value), &[value])
    }

    /// A new place in the frame, and how to access it.
    pub(crate) fn temporary(&mut self, bits: u32) -> (Value, Memory) {
        let memory = temporary_access(bits);
        (self.dag.temporary(bits.div_ceil(8).into(), memory.access.align), memory)
    }

    /// A new place in the frame that holds `value`.
    pub(crate) fn spill(&mut self, value: Value) -> (Value, Memory) {
        let (address, memory) = self.temporary(self.ty(value).bits());
        self.dag.store(value, address, memory);
        (address, memory)
    }

    pub(crate) fn load_at(&mut self, ty: Type, (base, memory): (Value, Memory), offset: u32) -> Value {
        let address = self.dag.offset(base, offset.into());
        self.dag.load(ty, address, memory.at_offset(offset.into()))
    }

    pub(crate) fn store_at(&mut self, value: Value, (base, memory): (Value, Memory), offset: u32) {
        let address = self.dag.offset(base, offset.into());
        self.dag.store(value, address, memory.at_offset(offset.into()));
    }
}

pub(crate) fn temporary_access(bits: u32) -> Memory {
    Memory::plain(Align::covering(MAX_TEMPORARY_ALIGN.min(bits.div_ceil(8).into())))
}

/// Control flow.
impl Rewriter<'_, '_> {
    /// Ends the current block at the position. Gives the block that has the rest, and its first node.
    pub(crate) fn split(&mut self) -> (Block, Node) {
        let Position::Before(first) = self.dag.position() else {
            unreachable!("a rewrite precedes its node")
        };
        let later = |dag: &Dag| -> Vec<Node> {
            std::iter::successors(Some(first), |&node| dag.next_node(node)).collect()
        };
        // Cutting a long block up once, from its end, keeps many splits of it linear.
        if std::iter::successors(Some(first), |&node| self.dag.next_node(node)).nth(MAX_MOVED_NODES).is_some()
        {
            for &start in later(self.dag).iter().step_by(MAX_MOVED_NODES / 2).skip(1).rev() {
                let rest = self.dag.split_block_before(start);
                self.dag.jump(rest, &[]);
            }
        }
        (self.dag.split_block_before(first), first)
    }

    /// A loop that runs at least once. `body` gives the next state and whether to go round again.
    pub(crate) fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let ((rest, resume), header) = (self.split(), self.dag.add_block());
        self.dag.jump(header, &initial);
        let state = initial.map(|value| self.dag.add_param(header, self.dag.type_of(value)));
        self.dag.set_position(Position::End(header));
        let (next, again) = body(self, state);
        self.dag.branch(again, 0.5, (header, &next), (rest, &[]));
        self.dag.set_position(Position::Before(resume));
        next
    }

    /// A loop that runs `count` times, which is not zero.
    pub(crate) fn repeat_times(
        &mut self,
        count: Value,
        [a, b, c]: [Value; 3],
        body: impl FnOnce(&mut Self, [Value; 3]) -> [Value; 3],
    ) -> [Value; 3] {
        let [_, state @ ..] = self.repeat([count, a, b, c], |this, [left, state @ ..]| {
            let ([a, b, c], left) = (body(this, state), this.sub(left, 1));
            ([left, a, b, c], this.icmp(IntPredicate::Ne, left, 0))
        });
        state
    }
}
