//! Checks the crate against the hardware, and its facts against enumeration.

mod facts;
mod floats;
mod ints;

use fastrand::Rng;
use quillon_arith::{ApInt, IntBinary, IntFlags, Signedness};

const SIGNS: [Signedness; 2] = [Signedness::Unsigned, Signedness::Signed];

fn all_ints(width: u32) -> impl Iterator<Item = ApInt> + Clone {
    (0..1 << width).map(move |value| ApInt::new(width, value))
}

/// Leans towards the values at which operations change behaviour.
fn random_int(rng: &mut Rng, width: u32) -> ApInt {
    let noise = ApInt::from_words(width, &[(); 4].map(|()| rng.u64(..)));
    match rng.u8(..5) {
        0 => ApInt::from_i64(width, rng.i64(-3..70)),
        1 => ApInt::single_bit(width, rng.u32(..width)).plus(rng.i64(-1..2)),
        2 => ApInt::signed_min(width).plus(rng.i64(-2..2)),
        3 => noise.ashr(rng.u32(..width)),
        _ => noise,
    }
}

/// Every binary operation, with every combination of the flags that concern it.
fn flagged_operations() -> impl Iterator<Item = (IntBinary, IntFlags)> {
    use IntBinary::*;
    IntBinary::ALL.into_iter().flat_map(|op| {
        let flags = match op {
            Add | Sub | Mul | Shl => vec![IntFlags::NUW, IntFlags::NSW, IntFlags::NUW.union(IntFlags::NSW)],
            UDiv | SDiv | LShr | AShr => vec![IntFlags::EXACT],
            Or => vec![IntFlags::DISJOINT],
            _ => vec![],
        };
        flags.into_iter().chain([IntFlags::empty()]).map(move |flags| (op, flags))
    })
}
