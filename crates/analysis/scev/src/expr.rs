//! Expressions, interned so that equal handles mean equal structure.

use std::hash::BuildHasher;

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::{DefaultHashBuilder, HashTable};
use quillon_arith::{ApInt, IntBinary, Signedness};
use quillon_ir::{Const, Intrinsic, Type, Value};
use quillon_loops::Loop;
use smallvec::SmallVec;

use crate::{Cache, Evolution};

/// The most nodes, counted as a tree, in the expression of a value or a count.
pub(crate) const MAX_SIZE: u32 = 96;
/// The widest integer that is analysed.
pub(crate) const MAX_WIDTH: u32 = 128;

/// An expression in one [`Cache`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(u32);
entity_impl!(Expr, "expr");

/// The operands of an expression.
pub type Operands = SmallVec<[Expr; 4]>;

/// A minimum or a maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extremum {
    /// How the operands are ordered.
    pub signedness: Signedness,
    /// Whether the greatest is taken.
    pub is_max: bool,
}

impl Extremum {
    /// The least, as unsigned numbers.
    pub const UMIN: Self = Self { signedness: Signedness::Unsigned, is_max: false };
    /// The greatest, as unsigned numbers.
    pub const UMAX: Self = Self { signedness: Signedness::Unsigned, is_max: true };
    /// The least, as signed numbers.
    pub const SMIN: Self = Self { signedness: Signedness::Signed, is_max: false };
    /// The greatest, as signed numbers.
    pub const SMAX: Self = Self { signedness: Signedness::Signed, is_max: true };
    pub(crate) const ALL: [Self; 4] = [Self::UMIN, Self::UMAX, Self::SMIN, Self::SMAX];

    fn row(self) -> (Intrinsic, IntBinary, &'static str) {
        match self {
            Self::UMIN => (Intrinsic::UMin, IntBinary::UMin, "umin"),
            Self::UMAX => (Intrinsic::UMax, IntBinary::UMax, "umax"),
            Self::SMIN => (Intrinsic::SMin, IntBinary::SMin, "smin"),
            Self::SMAX => (Intrinsic::SMax, IntBinary::SMax, "smax"),
        }
    }

    /// The intrinsic that computes it.
    pub fn intrinsic(self) -> Intrinsic {
        self.row().0
    }

    /// The arithmetic that it stands for.
    pub fn operation(self) -> IntBinary {
        self.row().1
    }

    pub(crate) fn name(self) -> &'static str {
        self.row().2
    }
}

/// What an expression does with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// An integer.
    Constant(Const),
    /// A value that is not looked into.
    Unknown(Value),
    /// The low bits of its operand.
    Truncate,
    /// Its operand, made wider.
    Extend(Signedness),
    /// The address in an unknown pointer.
    PtrToInt,
    /// A sum, with any constant first. At most one term is a pointer, and the sum is then one too.
    Add,
    /// A product, with any constant first.
    Mul,
    /// An unsigned quotient.
    UDiv,
    /// The least or greatest operand.
    Extremum(Extremum),
    /// The unsigned minimum, except that operands after a zero cannot make it poison.
    SequentialMin,
    /// `{a,+,b,+,c}`: starts at `a`, and grows by `{b,+,c}` in each iteration. Its operands are invariant.
    Recurrence(Loop),
}

/// A recurrence with an invariant step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    /// Its loop.
    pub of: Loop,
    /// Its value in the first iteration.
    pub start: Expr,
    /// What each iteration adds.
    pub step: Expr,
}

pub(crate) struct Node {
    kind: Kind,
    ty: Type,
    operands: Operands,
    /// The rank of the latest block that it depends on; zero if there is none.
    pub rank: u32,
    size: u32,
    has_recurrence: bool,
}

#[derive(Default)]
pub(crate) struct Nodes {
    list: PrimaryMap<Expr, Node>,
    table: HashTable<Expr>,
    hasher: DefaultHashBuilder,
}

impl Nodes {
    pub(crate) fn clear(&mut self) {
        self.list.clear();
        quillon_ir::clear_table!(self.table);
    }
}

/// Looking at expressions.
impl Cache {
    /// What an expression does.
    pub fn kind(&self, expr: Expr) -> Kind {
        self.nodes.list[expr].kind
    }

    /// An expression's type: an integer or a pointer.
    pub fn ty(&self, expr: Expr) -> Type {
        self.nodes.list[expr].ty
    }

    /// An expression's operands.
    pub fn operands(&self, expr: Expr) -> &[Expr] {
        &self.nodes.list[expr].operands
    }

    /// How many nodes an expression has, counted as a tree.
    pub fn size(&self, expr: Expr) -> u32 {
        self.nodes.list[expr].size
    }

    /// Whether a recurrence of any loop is part of an expression.
    pub fn has_recurrence(&self, expr: Expr) -> bool {
        self.nodes.list[expr].has_recurrence
    }

    /// The parts of a recurrence with an invariant step.
    pub fn as_affine(&self, expr: Expr) -> Option<Affine> {
        match (self.kind(expr), self.operands(expr)) {
            (Kind::Recurrence(of), &[start, step]) => Some(Affine { of, start, step }),
            _ => None,
        }
    }

    pub(crate) fn rank(&self, expr: Expr) -> u32 {
        self.nodes.list[expr].rank
    }
}

impl std::ops::Deref for Evolution<'_> {
    type Target = Cache;

    fn deref(&self) -> &Cache {
        self.cache
    }
}

/// Leaves.
impl Evolution<'_> {
    /// The node with exactly these parts.
    pub(crate) fn intern(&mut self, kind: Kind, ty: Type, operands: &[Expr]) -> Expr {
        let Nodes { list, table, hasher } = &mut self.cache.nodes;
        let hash_of = |kind: Kind, operands: &[Expr]| match kind {
            Kind::Constant(constant) => hasher.hash_one(Value::from(constant).bits()),
            Kind::Unknown(value) => hasher.hash_one(value.bits()),
            _ => {
                let start = if let Kind::Recurrence(of) = kind { u64::from(of.as_u32()) << 32 } else { 1 };
                let fold =
                    |state: u64, operand: &Expr| (state ^ u64::from(operand.0)).wrapping_mul(0x1_0000_01b3);
                hasher.hash_one((std::mem::discriminant(&kind), operands.iter().fold(start, fold)))
            }
        };
        let hash = hash_of(kind, operands);
        let is_same = |node: &Node| node.kind == kind && node.ty == ty && node.operands.iter().eq(operands);
        if let Some(&known) = table.find(hash, |&other| is_same(&list[other])) {
            return known;
        }
        table.insert_unique(hash, list.next_key(), |&other| hash_of(list[other].kind, &list[other].operands));
        let home = match kind {
            Kind::Unknown(value) => value.as_inst().and_then(|inst| self.function.block_of(inst)),
            Kind::Recurrence(of) => Some(self.loops.header(of)),
            _ => None,
        };
        let (rank, list) = (home.map_or(0, |block| self.rank_of(block)), &mut self.cache.nodes.list);
        let has_recurrence = matches!(kind, Kind::Recurrence(_));
        let mut node =
            Node { kind, ty, operands: Operands::from_slice(operands), rank, size: 1, has_recurrence };
        for &operand in operands {
            node.rank = node.rank.max(list[operand].rank);
            node.size = node.size.saturating_add(list[operand].size);
            node.has_recurrence |= list[operand].has_recurrence;
        }
        list.push(node)
    }

    /// Whether values of a type are analysed: integers of up to 128 bits, and plain pointers.
    pub fn is_analysed(&self, ty: Type) -> bool {
        let layout = &self.module.cx.layout;
        ty.is_int() && ty.bits() <= MAX_WIDTH
            || ty == Type::PTR && layout.pointer_bits(0) == layout.index_bits(0)
    }

    /// The bits of an expression.
    pub fn width(&self, expr: Expr) -> u32 {
        self.module.cx.bits_of(self.ty(expr))
    }

    /// An integer.
    pub fn constant(&mut self, value: &ApInt) -> Expr {
        let ty = Type::int(value.width());
        self.intern(Kind::Constant(self.module.cx.ap_int(ty, value)), ty, &[])
    }

    /// A small integer with the width of another expression.
    pub fn int_like(&mut self, like: Expr, value: i64) -> Expr {
        self.constant(&ApInt::from_i64(self.width(like), value))
    }

    /// A value as a leaf.
    pub fn unknown(&mut self, value: Value) -> Expr {
        self.intern(Kind::Unknown(value), self.function.type_of(&self.module.cx, value), &[])
    }

    /// The value of a constant.
    pub fn as_constant(&self, expr: Expr) -> Option<ApInt> {
        let Kind::Constant(constant) = self.kind(expr) else { return None };
        self.module.cx.as_int(constant)
    }

    /// The signed value of a constant, if that fits.
    pub fn as_i64(&self, expr: Expr) -> Option<i64> {
        let Kind::Constant(constant) = self.kind(expr) else { return None };
        self.module.cx.as_i64(constant)
    }

    /// Whether an expression that is available in or after a loop can be computed before it.
    pub fn is_invariant(&self, expr: Expr, of: Loop) -> bool {
        self.rank(expr) < self.rank_of(self.loops.header(of))
    }

    /// The unknown pointer that a pointer expression is an offset from.
    pub fn pointer_base(&self, mut expr: Expr) -> Expr {
        while let Some(&pointer) = self.operands(expr).iter().find(|&&operand| self.ty(operand).is_ptr()) {
            expr = pointer;
        }
        expr
    }
}
