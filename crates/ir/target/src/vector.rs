//! The vector work that a target is asked to price.

use quillon_ir::{Intrinsic, Op, Type};

/// How much is known about the lanes of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// One constant is in all.
    Constant,
    /// One value is in all.
    Uniform,
    /// Each holds a constant.
    Constants,
    /// Nothing.
    Varying,
}

/// Something to do with a vector, whose type is given beside it. That may span several registers.
///
/// A vector of conditions is given as the integers that it takes in a register: those that were compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorOp {
    /// An operation on each lane, which gives the vector.
    Lanewise {
        /// The operation.
        op: Op,
        /// The type of a lane of its first operand; for a `select`, of the result.
        operand: Type,
        /// What is known of its last operand.
        last: Spread,
    },
    /// Loading or storing it.
    Access,
    /// Loading some lanes.
    MaskedLoad,
    /// Storing some lanes.
    MaskedStore,
    /// Putting a scalar in all lanes.
    Broadcast,
    /// Putting a scalar in each lane.
    Build,
    /// Taking one lane out.
    Extract,
    /// Taking each lane from the same lane of one of two vectors.
    Blend,
    /// Putting its lanes in any other order.
    Permute,
    /// Taking it from every so many lanes of a vector that is so many times as long.
    Deinterleave(u32),
    /// Merging so many like it, lane by lane.
    Interleave(u32),
    /// Combining its lanes by a `vector.reduce` intrinsic.
    Reduce(Intrinsic),
}

/// A term of a sum that a machine may compute for many lanes and partly add up in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summand {
    /// The distance between two unsigned bytes.
    ByteDistance,
    /// The product of two signed 16-bit integers, modulo 2^32.
    WordProduct,
}

/// A pure function of two vectors. The lanes of its result add up to the sum of a [`Summand`] over theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartialSum {
    /// The name of the target's intrinsic.
    pub name: &'static str,
    /// The type of its result.
    pub result: Type,
}
