//! The compiled form of rules: plain data that a build script writes out and [`Matcher`] runs.
//!
//! A rule is one array of [`Term`]s. The pattern comes first, parents before children, with the root at
//! index 0, so matching is one forward loop. Every other term refers only to earlier ones.

use quillon_arith::IntPredicate;

use crate::{Flags, Op};

/// The most terms that a pattern may have.
pub const MAX_PATTERN_TERMS: usize = 16;

/// A term's index in its rule.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct TermId(pub u8);

impl TermId {
    /// The root of the pattern.
    pub const ROOT: Self = Self(0);

    /// The position in the rule's terms.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where a term's type comes from. All values of one match have the same number of lanes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeRef {
    /// The type of a term of the pattern.
    Of(TermId),
    /// The integer of this many bits.
    Bits(u8),
}

/// Something that an analysis may know. It may always answer "no", so a rule cannot negate one.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Fact {
    /// The value has one use.
    OneUse,
    /// The value's bits under a mask are all zero.
    ZeroBits,
    /// The value's bits under a mask are all one.
    OneBits,
    /// The value is not zero.
    NonZero,
    /// The value has exactly one bit set.
    PowerOfTwo,
    /// Two values have no set bit in common.
    NoCommonBits,
    /// At least so many of the value's top bits equal its sign bit.
    SignBits,
    /// The value compares so with a constant.
    Compares(IntPredicate),
    /// The value is neither undef nor poison.
    Defined,
    /// The value is the same at each use: it may be poison, but not undef.
    NotUndef,
    /// Computing in the second value's type instead of the first's is no worse.
    Desirable,
}

/// What a term is.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    /// In the pattern: any value.
    Input,
    /// In the pattern: any constant, or splat of one.
    Constant,
    /// In the pattern: the value that the first operand matched.
    Same,
    /// In the pattern: an operation that has at least these flags.
    Node(Op, Flags),
    /// A number, which must fit the type as either signed or unsigned.
    Literal(i64),
    /// A floating-point number.
    Real(f64),
    /// The width of the first operand's type, which must fit as unsigned.
    Width,
    /// The lowest signed number.
    SignedMin,
    /// The highest signed number.
    SignedMax,
    /// An operation on constants. Casts resize in either direction.
    Compute(Op),
    /// Both conditions hold. One that has no value does not hold.
    Both,
    /// At least one of two conditions holds.
    Either,
    /// A question for the graph's analyses.
    Ask(Fact),
    /// In the result: poison.
    Poison,
    /// In the result: a new operation. A cast between equal widths is its operand.
    Build(Op),
}

/// One node of a pattern, a condition or a result.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Term {
    /// What the term is.
    pub kind: Kind,
    /// Its operands; those past its arity are meaningless.
    pub operands: [TermId; 3],
    /// Its type.
    pub ty: TypeRef,
}

/// A demand on types that the pattern's shape alone does not guarantee.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Guard {
    /// Two types are equal.
    SameType(TypeRef, TypeRef),
    /// The type is an integer, not a pointer or a float.
    IsInteger(TypeRef),
    /// The first type is no wider than the second.
    NoWider(TypeRef, TypeRef),
    /// The type has an even number of bytes.
    EvenBytes(TypeRef),
}

/// Flags that a new operation gets.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Grant {
    /// The new operation.
    pub to: TermId,
    /// The flags.
    pub flags: Flags,
    /// A bit for each pattern term that must itself have a flag for that flag to survive.
    pub sources: u16,
    /// A further condition.
    pub condition: Option<TermId>,
}

/// A stretch of one of the [`Matcher`]'s arrays.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Span(pub u32, pub u32);

impl Span {
    #[inline]
    pub(crate) fn of<T>(self, items: &[T]) -> &[T] {
        &items[self.0 as usize..self.1 as usize]
    }
}

/// Names a rule of one [`Matcher`]. The members of a family share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct RuleId(pub u16);

/// One rule, or one member of a family.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Entry {
    /// The rule that it came from.
    pub id: RuleId,
    /// Its terms.
    pub terms: Span,
    /// Its demands on types.
    pub guards: Span,
    /// The flags of its new operations.
    pub grants: Span,
    /// How many of the terms are the pattern.
    pub pattern_len: u8,
    /// What must hold for it to apply.
    pub condition: Option<TermId>,
    /// What replaces the root.
    pub result: TermId,
}

/// One way to match an entry: its index, and a bit for each term whose operands are exchanged.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Alternative(pub u16, pub u16);

/// The matcher for one root operation.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Dispatch {
    /// The alternatives, in the order to try them.
    pub alternatives: Span,
    /// How many of them, at the front, build no operation.
    pub simplifying: u32,
    /// Where its filters start. For each 64 alternatives there is a word for each `Outline`, then for each
    /// operand a word for each `Column`. A word says which alternatives accept such a root.
    pub filters: u32,
}

/// What a filter knows of an operand: its operation and, for an integer of three bits or more, a little more.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Column {
    Op(Op),
    Zero,
    One,
    AllOnes,
    /// The lowest or highest signed number.
    Extreme,
    OtherInteger,
}

impl Column {
    pub(crate) const COUNT: usize = Op::COUNT + 5;

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Op::ALL.iter().map(|&op| Self::Op(op)).chain([
            Self::Zero,
            Self::One,
            Self::AllOnes,
            Self::Extreme,
            Self::OtherInteger,
        ])
    }

    #[inline]
    pub(crate) fn of_integer(value: i64) -> Self {
        match value {
            0 => Self::Zero,
            1 => Self::One,
            -1 => Self::AllOnes,
            _ => Self::OtherInteger,
        }
    }

    /// The column of a sign-extended constant that is `width` bits wide.
    #[inline]
    pub(crate) fn of_constant(value: i64, width: u32) -> Self {
        let is_extreme = width <= 64 && value ^ value >> 63 == i64::MAX >> (64 - width);
        if is_extreme { Self::Extreme } else { Self::of_integer(value) }
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Op(op) => op as usize,
            Self::Zero => Op::COUNT,
            Self::One => Op::COUNT + 1,
            Self::AllOnes => Op::COUNT + 2,
            Self::Extreme => Op::COUNT + 3,
            Self::OtherInteger => Op::COUNT + 4,
        }
    }
}

/// What a filter knows of a root as a whole.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    /// Its first two operands are one value.
    pub repeats: bool,
    /// Its last operand is a boolean.
    pub on_booleans: bool,
}

impl Outline {
    pub(crate) const COUNT: usize = 4;

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(|index| Self { repeats: index & 1 != 0, on_booleans: index & 2 != 0 })
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        usize::from(self.repeats) | usize::from(self.on_booleans) << 1
    }
}

/// All rules of one stage, ready to run on any [`Graph`](crate::Graph).
#[derive(Clone, Copy, Debug)]
pub struct Matcher<'a> {
    /// One matcher for each [`Op`].
    pub dispatch: &'a [Dispatch],
    /// See [`Dispatch::filters`].
    pub filters: &'a [u64],
    /// See [`Dispatch::alternatives`].
    pub alternatives: &'a [Alternative],
    /// The rules, with families written out.
    pub entries: &'a [Entry],
    /// See [`Entry::terms`].
    pub terms: &'a [Term],
    /// See [`Entry::guards`].
    pub guards: &'a [Guard],
    /// See [`Entry::grants`].
    pub grants: &'a [Grant],
    /// Each rule's file, line and text, one to a line.
    pub names: &'a str,
}
