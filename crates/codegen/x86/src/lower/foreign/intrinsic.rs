//! An intrinsic's name, signature and row, as the tables spell them.
//!
//! A signature is `results:parameters`, with a character for each:
//!
//! | Character | Meaning |
//! |---|---|
//! | `b w d q f g` | A vector of `i8`, `i16`, `i32`, `i64`, `float` or `double`, of the entry's size: 128 bits unless it says otherwise |
//! | A capital; after `x`; after `h` | The same with 256 bits; with 128; with half the entry's size, but at least 128 |
//! | `1 2 4 8`, `u v`, `p` | An integer of that many bytes; `float` and `double`; a pointer |
//! | `#`, `%` | An immediate of type `i8` or `i32` |
//! | `m`, `z`, `k` | The mask, as an integer; the same, clearing the lanes that are off; the mask as a vector of `i1` |
//! | `~` | What the lanes that are off become |
//! | `R`, `r` | A rounding mode; one that only the entry of 512 bits has |
//!
//! In a name, `{n}` stands for the entry's size divided by `n`.

use std::sync::LazyLock;

use hashbrown::HashMap;
use quillon_ir::Type;
use quillon_selectiondag::{Dag, Node};
use quillon_x86_asm::{Facts, Features, Form, Opcode};

use super::{Shape, avx512, table};

const PREFIX: &str = "llvm.x86.";

/// An `llvm.x86.*` intrinsic that this target has.
#[derive(Debug)]
pub struct TargetIntrinsic {
    pub(super) name: &'static str,
    pub(super) signature: &'static str,
    /// The size of its vectors in bits, if it is one of AVX-512; or its lanes, if it has only masks.
    pub(super) size: Option<u16>,
    pub(super) opcode: Opcode,
    pub(super) shape: Shape,
}

macro_rules! entries {
    ($size:expr, { $($name:literal $signature:literal $row:ident $($shape:ident $(($detail:expr))?)?,)* }) => {
        &[$(TargetIntrinsic {
            name: $name,
            signature: $signature,
            size: $size,
            opcode: Opcode::$row,
            shape: [$($shape $(($detail))?,)? Shape::Direct][0],
        }),*]
    };
}
pub(super) use entries;

/// What a parameter of a [`TargetIntrinsic`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An operand.
    Value,
    /// A constant that is part of the instruction.
    Immediate,
    /// One of the `_MM_FROUND` constants.
    Rounding,
    /// Which lanes to compute.
    Mask,
    /// The same, where the other lanes become zero.
    ZeroingMask,
    /// What the other lanes become.
    Others,
}

/// A parameter of a [`TargetIntrinsic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its type in the IR.
    pub ty: Type,
    /// What it is for.
    pub role: Role,
}

/// The type that the legaliser gives an argument or a result.
pub(super) fn as_passed(ty: Type) -> Type {
    match ty.scalar() {
        Type::I1 => Type::int(ty.lanes().max(8)),
        Type::PTR => Type::I64,
        _ => ty,
    }
}

/// The characters of a signature, each with the one before it.
fn letters(text: &'static str) -> impl Iterator<Item = (u8, u8)> {
    [0].into_iter().chain(text.bytes()).zip(text.bytes()).filter(|(_, letter)| !b"hx:".contains(letter))
}

impl TargetIntrinsic {
    /// All of them.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        table::TABLE.iter().chain(avx512::TABLES.iter().copied().flatten())
    }

    /// The one with this full name.
    pub fn named(name: &str) -> Option<&'static Self> {
        static OLDER: LazyLock<HashMap<&str, &TargetIntrinsic>> =
            LazyLock::new(|| table::TABLE.iter().map(|intrinsic| (intrinsic.name, intrinsic)).collect());
        static ALL: LazyLock<HashMap<String, &TargetIntrinsic>> =
            LazyLock::new(|| TargetIntrinsic::all().map(|intrinsic| (intrinsic.name(), intrinsic)).collect());
        OLDER.get(name.strip_prefix(PREFIX)?).or_else(|| ALL.get(name)).copied()
    }

    /// Its full name.
    pub fn name(&self) -> String {
        let mut name = String::from(PREFIX);
        for (at, piece) in self.name.split(['{', '}']).enumerate() {
            match piece.parse::<u32>() {
                Ok(divisor) if at % 2 == 1 => name += &(self.bits() / divisor).to_string(),
                _ => name += piece,
            }
        }
        name
    }

    fn bits(&self) -> u32 {
        self.size.map_or(128, u32::from)
    }

    fn vector(&self, (before, letter): (u8, u8)) -> Option<Type> {
        let at = b"bwdqfg".iter().position(|&known| known == letter.to_ascii_lowercase())?;
        let lane = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64][at];
        let bits = match before {
            _ if letter.is_ascii_uppercase() => 256,
            b'x' => 128,
            b'h' => (self.bits() / 2).max(128),
            _ => self.bits(),
        };
        Some(Type::vector(lane, bits / lane.bits()))
    }

    fn parameter(&self, (before, letter): (u8, u8)) -> Parameter {
        let lanes =
            || letters(self.signature).filter_map(|letter| self.vector(letter)).map(Type::lanes).min();
        let mask = || Type::vector(Type::I1, lanes().unwrap_or(self.bits()));
        let (ty, role) = match letter {
            b'p' => (Type::PTR, Role::Value),
            b'u' => (Type::F32, Role::Value),
            b'v' => (Type::F64, Role::Value),
            b'1'..=b'8' => (Type::int(u32::from(letter - b'0') * 8), Role::Value),
            b'#' => (Type::I8, Role::Immediate),
            b'%' => (Type::I32, Role::Immediate),
            b'r' | b'R' => (Type::I32, Role::Rounding),
            b'k' => (mask(), if lanes().is_some() { Role::Mask } else { Role::Value }),
            b'm' => (as_passed(mask()), Role::Mask),
            b'z' => (as_passed(mask()), Role::ZeroingMask),
            b'~' => (self.results().next().expect("there is a result"), Role::Others),
            _ => (self.vector((before, letter)).expect("a known letter"), Role::Value),
        };
        Parameter { ty, role }
    }

    fn halves(&self) -> (&'static str, &'static str) {
        self.signature.split_once(':').expect("a signature has a colon")
    }

    /// The types of its results; a structure's fields if there are several.
    pub fn results(&self) -> impl Iterator<Item = Type> {
        letters(self.halves().0).map(|letter| self.parameter(letter).ty)
    }

    /// Its parameters.
    pub fn parameters(&self) -> impl Iterator<Item = Parameter> {
        let present = letters(self.halves().1).filter(|&(_, letter)| letter != b'r' || self.bits() == 512);
        present.map(|letter| self.parameter(letter))
    }

    /// Its row, for a processor that has just what it needs.
    pub fn facts(&self) -> &'static Facts {
        self.row(Features::empty())
    }

    /// Its row, in the form that suits a processor.
    pub(super) fn row(&self, features: Features) -> &'static Facts {
        let is_wide = self.signature.bytes().any(|letter| letter.is_ascii_uppercase());
        let preferred = match (self.size, self.shape) {
            (Some(128), Shape::DotProduct) if features.contains(Features::AVXVNNI) => Form::Vex128,
            (Some(256), Shape::DotProduct) if features.contains(Features::AVXVNNI) => Form::Vex256,
            (Some(bits), _) => Form::evex(u32::from(bits) / 8),
            _ if is_wide => Form::Vex256,
            _ if features.contains(Features::AVX) => Form::Vex128,
            _ => Form::Sse,
        };
        let sized =
            |ty: Option<Type>| ty.filter(|ty| ty.is_int()).and_then(|ty| Form::integer(ty.bits() / 8));
        let others = || {
            let last = self.parameters().last().map(|last| last.ty);
            let forms = [sized(last), sized(self.results().next()), self.opcode.forms().next()];
            forms.into_iter().find_map(|form| self.opcode.facts(form?))
        };
        self.opcode.facts(preferred).or_else(others).expect("a row has a form")
    }

    pub(super) fn fits(&self, dag: &Dag, node: Node) -> bool {
        let shape = |ty: Type| match self.shape {
            Shape::DotProduct if ty.is_vector() => Type::vector(Type::I8, ty.bits() / 8),
            _ => ty,
        };
        let found = dag.operands(node).iter().map(|&operand| shape(dag.type_of(operand)));
        dag.results(node).map(|result| dag.ty(result)).eq(self.results().map(as_passed))
            && found.eq(self.parameters().map(|parameter| shape(as_passed(parameter.ty))))
    }
}
