//! What the matcher needs from the graph that it rewrites.

use quillon_arith::{ApFloat, ApInt, IntPredicate, KnownBits};

use crate::{Flags, Op};

/// An operation to be rewritten. It need not exist yet, so a builder can ask before it makes a node.
#[derive(Clone, Copy, Debug)]
pub struct Root<Value, Type> {
    /// The operation. If it can be swapped and one operand is constant, that one is on the right.
    pub op: Op,
    /// Its flags.
    pub flags: Flags,
    /// The type of its result.
    pub ty: Type,
    /// Its operands; those past its arity are ignored.
    pub operands: [Value; 3],
}

/// A graph of values, such as an IR function or a selection DAG.
///
/// Every operand of an operation must have as many lanes as its result. So a `select` of vectors by one
/// boolean is [`Op::Opaque`], as is anything else that [`Op`] cannot express exactly.
///
/// What the analyses answer need only hold for values that are not poison.
pub trait Graph {
    /// A handle to a value.
    type Value: Copy + Eq;
    /// A scalar or vector type.
    type Type: Copy + Eq;

    /// The operation that computes a value. A number, null, or a splat of one is [`Op::Const`].
    fn op(&self, value: Self::Value) -> Op;
    /// An operand of a value that is an operation.
    fn operand(&self, value: Self::Value, index: usize) -> Self::Value;
    /// The flags of a value that is an operation.
    fn flags(&self, value: Self::Value) -> Flags;
    /// The type of a value.
    fn ty(&self, value: Self::Value) -> Self::Type;
    /// The integer in each lane of a constant. Null is zero.
    fn int(&self, value: Self::Value) -> Option<ApInt>;
    /// The same, sign-extended, if it fits. Matching asks this often, so it is worth making quick.
    fn small_int(&self, value: Self::Value) -> Option<i64> {
        self.int(value)?.to_i64()
    }
    /// The float in each lane of a constant.
    fn float(&self, value: Self::Value) -> Option<ApFloat>;
    /// Whether replacing one user makes the value dead.
    fn has_one_use(&self, value: Self::Value) -> bool;

    /// The bits in each lane of an integer, float or pointer type.
    fn width(&self, ty: Self::Type) -> u32;
    /// Whether the lanes are integers.
    fn is_integer(&self, ty: Self::Type) -> bool;
    /// The type with as many lanes as `ty`, each an integer of `bits`.
    fn with_width(&self, ty: Self::Type, bits: u32) -> Self::Type;

    /// The bits known in every lane of an integer.
    fn known_bits(&mut self, value: Self::Value) -> KnownBits;
    /// How many top bits are known to equal the sign bit, counting it.
    fn sign_bits(&mut self, value: Self::Value) -> u32 {
        self.known_bits(value).min_sign_bits()
    }
    /// Whether no lane is zero.
    fn is_non_zero(&mut self, value: Self::Value) -> bool {
        self.known_bits(value).is_non_zero()
    }
    /// Whether every lane has exactly one bit set.
    fn is_power_of_two(&mut self, value: Self::Value) -> bool {
        self.int(value).is_some_and(|constant| constant.is_power_of_two())
    }
    /// Whether every lane is known to compare so with the constant.
    fn compares(&mut self, value: Self::Value, predicate: IntPredicate, constant: &ApInt) -> bool {
        self.known_bits(value).compare(predicate, KnownBits::constant(constant)) == Some(true)
    }
    /// Whether the value is neither undef nor poison.
    fn is_defined(&mut self, value: Self::Value) -> bool;
    /// Whether all uses of the value see the same bits, unless it is poison.
    fn is_not_undef(&mut self, value: Self::Value) -> bool {
        self.is_defined(value)
    }

    /// Whether computing in `to` is no worse than computing in `from`.
    fn is_desirable(&self, _from: Self::Type, _to: Self::Type) -> bool {
        true
    }
    /// Whether a rule may build this operation now. `operand` is the type of its first operand.
    fn is_legal(&self, _op: Op, _result: Self::Type, _operand: Self::Type) -> bool {
        true
    }

    /// An integer constant in every lane; for a pointer type, null.
    fn int_constant(&mut self, ty: Self::Type, value: ApInt) -> Self::Value;
    /// A float constant in every lane.
    fn float_constant(&mut self, ty: Self::Type, value: f64) -> Self::Value;
    /// Poison.
    fn poison(&mut self, ty: Self::Type) -> Self::Value;
    /// Makes an operation, or finds something that refines it. Called only once a rule has won.
    fn build(&mut self, op: Op, flags: Flags, ty: Self::Type, operands: &[Self::Value]) -> Self::Value;
    /// Makes the operation that replaces the root, which a graph may do by changing the root in place.
    fn build_root(&mut self, op: Op, flags: Flags, ty: Self::Type, operands: &[Self::Value]) -> Self::Value {
        self.build(op, flags, ty, operands)
    }
}
