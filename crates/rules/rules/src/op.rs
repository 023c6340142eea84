//! The operations and flags that rules speak of. Each graph maps its own opcodes onto these.

use std::ops::{BitAnd, BitOr};

use quillon_arith::{FloatPredicate, IntPredicate};

/// A set of poison-generating and fast-math flags.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Flags(pub u16);

macro_rules! flags {
    ($($name:ident $text:literal $bit:literal,)*) => {
        impl Flags {
            $(#[doc = concat!("`", $text, "`")] pub const $name: Self = Self(1 << $bit);)*
            /// Every single flag, with its spelling.
            pub const NAMED: &[(Self, &str)] = &[$((Self::$name, $text)),*];
        }
    };
}

flags! {
    NUW "nuw" 0, NSW "nsw" 1, EXACT "exact" 2, DISJOINT "disjoint" 3, NNEG "nneg" 4, SAMESIGN "samesign" 5,
    ZERO_POISON "zero_poison" 6, NNAN "nnan" 7, NINF "ninf" 8, NSZ "nsz" 9, ARCP "arcp" 10,
    CONTRACT "contract" 11, AFN "afn" 12, REASSOC "reassoc" 13,
}

impl Flags {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// `nuw` and `nsw`.
    pub const WRAP: Self = Self(Self::NUW.0 | Self::NSW.0);
    /// All seven fast-math flags.
    pub const FAST: Self = Self(0x7f * Self::NNAN.0);
    /// Every flag.
    pub const ALL: Self = Self(2 * Self::REASSOC.0 - 1);

    /// Whether every flag of `other` is in the set.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// The members of the set, with their spellings.
    pub fn iter(self) -> impl Iterator<Item = (Self, &'static str)> {
        Self::NAMED.iter().copied().filter(move |&(flag, _)| self.contains(flag))
    }
}

impl BitOr for Flags {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Flags {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// How the types of an operation's operands and result relate.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Signature {
    /// No operands.
    Leaf,
    /// Integers, all of one type.
    Integer,
    /// Two integers of one type give a boolean.
    Overflow,
    /// Two integers or pointers of one type give a boolean.
    Compare,
    /// A boolean chooses between two values of the result's type.
    Select,
    /// An integer gives a wider one.
    Extend,
    /// An integer gives a narrower one.
    Truncate,
    /// Floats, all of one type.
    Float,
    /// Two floats of one type give a boolean.
    FloatCompare,
}

macro_rules! ops {
    ($($signature:ident $arity:literal $flags:ident: $($op:ident $text:literal),*;)*) => {
        /// An operation. A comparison's predicate is part of it, so one look-up tells both.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        #[repr(u8)]
        pub enum Op {
            $($(#[doc = concat!("`", $text, "`")] $op,)*)*
        }

        impl Op {
            /// Every operation, in the order of declaration.
            pub const ALL: &[Self] = &[$($(Self::$op,)*)*];

            /// The spelling in rules.
            pub const fn name(self) -> &'static str {
                match self { $($(Self::$op => $text,)*)* }
            }

            /// How the operands and the result are typed.
            #[inline]
            pub const fn signature(self) -> Signature {
                match self { $($(Self::$op)|* => Signature::$signature,)* }
            }

            /// The number of operands.
            #[inline]
            pub const fn arity(self) -> usize {
                const ARITIES: &[u8] = &[$($({ let _ = Op::$op; $arity },)*)*];
                ARITIES[self as usize] as usize
            }

            /// The flags that the operation can carry.
            pub const fn allowed_flags(self) -> Flags {
                match self { $($(Self::$op)|* => Flags::$flags,)* }
            }
        }
    };
}

ops! {
    Leaf 0 NONE: Opaque "<opaque>", Const "<constant>";
    Integer 2 WRAP: Add "add", Sub "sub", Mul "mul", Shl "shl";
    Integer 2 EXACT: UDiv "udiv", SDiv "sdiv", LShr "lshr", AShr "ashr";
    Integer 2 DISJOINT: Or "or";
    Integer 2 NONE: And "and", Xor "xor", URem "urem", SRem "srem", UMin "umin", UMax "umax", SMin "smin",
        SMax "smax", UAddSat "uadd.sat", USubSat "usub.sat", SAddSat "sadd.sat", SSubSat "ssub.sat";
    Integer 1 NSW: Abs "abs";
    Integer 1 ZERO_POISON: Ctlz "ctlz", Cttz "cttz";
    Integer 1 NONE: Ctpop "ctpop", BSwap "bswap", BitReverse "bitreverse";
    Integer 3 NONE: FShl "fshl", FShr "fshr";
    Overflow 2 NONE: UAddO "uaddo", SAddO "saddo", USubO "usubo", SSubO "ssubo", UMulO "umulo", SMulO "smulo";
    Select 3 FAST: Select "select";
    Extend 1 NNEG: ZExt "zext";
    Extend 1 NONE: SExt "sext";
    Truncate 1 WRAP: Trunc "trunc";
    Compare 2 SAMESIGN: Eq "icmp eq", Ne "icmp ne", Ugt "icmp ugt", Uge "icmp uge", Ult "icmp ult",
        Ule "icmp ule", Sgt "icmp sgt", Sge "icmp sge", Slt "icmp slt", Sle "icmp sle";
    Float 2 FAST: FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv";
    Float 1 FAST: FNeg "fneg", FAbs "fabs";
    FloatCompare 2 FAST: FFalse "fcmp false", FOeq "fcmp oeq", FOgt "fcmp ogt", FOge "fcmp oge",
        FOlt "fcmp olt", FOle "fcmp ole", FOne "fcmp one", FOrd "fcmp ord", FUno "fcmp uno", FUeq "fcmp ueq",
        FUgt "fcmp ugt", FUge "fcmp uge", FUlt "fcmp ult", FUle "fcmp ule", FUne "fcmp une", FTrue "fcmp true";
}

impl Op {
    /// The number of operations.
    pub const COUNT: usize = Self::ALL.len();

    /// The operation with this spelling.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }

    /// The integer comparison with this predicate.
    #[inline]
    pub const fn icmp(predicate: IntPredicate) -> Self {
        Self::ALL[Self::Eq as usize + predicate as usize]
    }

    /// The float comparison with this predicate.
    #[inline]
    pub const fn fcmp(predicate: FloatPredicate) -> Self {
        Self::ALL[Self::FFalse as usize + predicate as usize]
    }

    /// The predicate of an integer comparison.
    #[inline]
    pub fn int_predicate(self) -> Option<IntPredicate> {
        IntPredicate::ALL.get((self as usize).wrapping_sub(Self::Eq as usize)).copied()
    }

    /// The predicate of a float comparison.
    #[inline]
    pub fn float_predicate(self) -> Option<FloatPredicate> {
        FloatPredicate::ALL.get((self as usize).wrapping_sub(Self::FFalse as usize)).copied()
    }

    /// The operation that gives the same result with its two operands exchanged, if there is one.
    #[inline]
    pub fn swapped(self) -> Option<Self> {
        use Op::*;
        match self {
            Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | UAddSat | SAddSat | UAddO | SAddO
            | UMulO | SMulO | FAdd | FMul => Some(self),
            _ => match self.int_predicate() {
                Some(predicate) => Some(Self::icmp(predicate.swapped())),
                None => self.float_predicate().map(|predicate| Self::fcmp(predicate.swapped())),
            },
        }
    }
}
