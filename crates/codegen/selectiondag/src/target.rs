//! What a target says about itself: all that the builder, the legaliser and the combiner know of it.

use quillon_ir::{CallConv, Type};

use crate::{CallData, Dag, Node, Opcode, Result, Value};

/// What to do with an operation whose types are all legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The target selects it as it is.
    Legal,
    /// Do it in this wider type of the same family.
    Promote(Type),
    /// Rewrite it in terms of other operations.
    Expand,
    /// Call the C library or the compiler's run-time library.
    LibCall,
    /// Ask [`TargetDescription::lower`].
    Custom,
}

/// A function of floats for which a target may have a quick approximation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimate {
    /// `1 / x`
    Reciprocal,
    /// `1 / sqrt(x)`, for its own sake.
    InverseRoot,
    /// `1 / sqrt(x)`, on the way to `sqrt(x)`.
    Root,
}

/// A target, with the features of one function.
pub trait TargetDescription {
    /// The types that fit a register as they are. Scalar `i1` must be one of them.
    fn legal_types(&self) -> &[Type];

    /// Whether they include `i1` to `i64`, `float`, `double` and `<2 x i64>`, which most functions keep to.
    fn has_basic_types(&self) -> bool {
        crate::dag::BASIC_TYPES.iter().all(|ty| self.legal_types().contains(ty))
    }

    /// What to do with a node whose operands and results all have legal types.
    fn action(&self, dag: &Dag, node: Node) -> Action;

    /// Replaces a node whose action is [`Action::Custom`], or returns `false` to have it expanded.
    ///
    /// The DAG's position is just before the node. New nodes may have any types, and are legalised in
    /// their turn. No other node may be erased.
    fn lower(&self, dag: &mut Dag, node: Node) -> Result<bool>;

    /// Whether it selects [`Opcode::CmpXchgPair`](crate::Opcode) of its widest integers.
    fn exchanges_pairs(&self) -> bool {
        false
    }

    /// Whether it goes quickly between a mask of any legal type and an integer with a bit for each lane.
    fn has_mask_registers(&self) -> bool {
        false
    }

    /// Whether an operation that not every target has is one quick instruction for a result of this type.
    fn is_fast(&self, _opcode: Opcode, _ty: Type) -> bool {
        false
    }

    /// Whether an integer type is better extended before it is computed with than after.
    fn dislikes(&self, _ty: Type) -> bool {
        false
    }

    /// Builds an approximation where that is to be used, and says how many Newton steps should refine it.
    fn estimate(&self, _dag: &mut Dag, _of: Estimate, _x: Value) -> Option<(Value, u8)> {
        None
    }

    /// The target's own way to compute a node with vectors, before legalisation. It is built at the DAG's
    /// position, of nodes with any types. For a node without a result, any value says that it was done.
    fn vector_idiom(&self, _dag: &mut Dag, _node: Node) -> Option<Value> {
        None
    }

    /// Whether calls pass a vector of `i1` as a byte for each lane, even if a legal vector would hold it.
    fn passes_as_bytes(&self, _mask: Type) -> bool {
        false
    }

    /// Whether values of these types, legal or not, are returned in registers.
    /// If not, the caller passes the address of a place for them as a first argument.
    fn returns_in_registers(&self, conv: CallConv, types: &[Type]) -> bool;

    /// Whether a call in tail position can reuse the caller's frame at no cost.
    fn is_sibling_call(&self, dag: &Dag, call: &CallData, args: &[Value]) -> bool;

    /// The widest legal type that is quick to load and store at any alignment.
    fn widest_access(&self) -> Type;

    /// The size of a `va_list`, in bytes.
    fn va_list_size(&self) -> u64;
}
