//! Why a loop stays scalar.

use std::fmt;

pub(super) type Result<T> = std::result::Result<T, Refusal>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    NotInnermost,
    Disabled,
    NoRegisters,
    Size,
    Shape,
    TooLarge,
    Call,
    /// An instruction or intrinsic, by name.
    Instruction(&'static str),
    Ordered,
    LaneType,
    AlreadyVectors,
    UnknownCount,
    FewIterations,
    Address,
    MayTrap,
    Carried,
    FloatOrder,
    Dependence,
    TooManyChecks,
    /// Work that the target would do lane by lane.
    Unsupported(&'static str),
    Unprofitable,
    CostlySetup,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotInnermost => "it holds another loop",
            Self::Disabled => "a hint forbids it, or it is vectorised already",
            Self::NoRegisters => "the function may not use vector registers",
            Self::Size => "the function is cold, or optimised for size",
            Self::Shape => "its control flow is irregular",
            Self::TooLarge => "it is too large",
            Self::Call => "it calls a function",
            Self::Instruction(name) => return write!(f, "it uses `{name}`"),
            Self::Ordered => "an access is volatile or atomic",
            Self::LaneType => "a value has a type that vectors cannot hold",
            Self::AlreadyVectors => "it works on vectors already",
            Self::UnknownCount => "the number of iterations is not known when it starts",
            Self::FewIterations => "it has too few iterations",
            Self::Address => "an address does not move by a constant step",
            Self::MayTrap => "a conditional operation could trap",
            Self::Carried => "a value from the iteration before is neither a counter nor a reduction",
            Self::FloatOrder => "reordering its floating-point reduction needs fast-math flags",
            Self::Dependence => "an access depends on a nearby iteration",
            Self::TooManyChecks => "too many pointers may overlap",
            Self::Unsupported(what) => return write!(f, "the processor has no vector form of its {what}"),
            Self::Unprofitable => "vector code would be no faster",
            Self::CostlySetup => "its bounds cost too much to compute",
        })
    }
}
