//! Random DAGs on made-up targets, for showing that a rewrite keeps their meaning.

mod generate;
mod machines;

use std::ops::Range;

use fastrand::Rng;
use quillon_arith::ApFloat;

pub use generate::*;
pub use machines::*;

use super::{Evaluator, Lanes, Poison, Stop};
use crate::Dag;

/// How many inputs each DAG is run on.
pub const RUNS: usize = 3;

/// The seeds that a test tries: `SEEDS=a..b` from the environment, or else the usual ones.
pub fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else { return 0..200 };
    let (start, end) = range.split_once("..").expect("SEEDS=a..b");
    start.parse().expect("a seed")..end.parse().expect("a seed")
}

/// What the objects hold after a run.
fn outcome(dag: &Dag, poison: Poison, objects: &[Object], inputs: &[Lanes]) -> Result<Vec<Lanes>, Stop> {
    let mut evaluator = Evaluator::new(dag, poison);
    let mut addresses = Vec::new();
    for (object, input) in objects.iter().zip(inputs) {
        let address = evaluator.allocate(object.ty.bits().div_ceil(8).into(), object.align);
        evaluator.store(object.ty, input, &address[0], object.align)?;
        addresses.push(address);
    }
    addresses.resize(MAX_OBJECTS, vec![None]);
    evaluator.run(&addresses)?;
    objects
        .iter()
        .zip(&addresses)
        .map(|(object, address)| evaluator.load(object.ty, &address[0], object.align))
        .collect()
}

/// Panics unless the DAG that `generate` makes from `seed` means the same after `rewrite`.
/// Gives how many of its [`RUNS`] were defined.
pub fn check_rewrite(
    machine: &Machine,
    seed: u64,
    generate: impl Fn(&mut Dag, u64) -> Vec<Object>,
    rewrite: impl FnOnce(&mut Dag),
) -> usize {
    let module = machine.module();
    let (mut before, mut after) = (Dag::new(&module), Dag::new(&module));
    let objects = generate(&mut before, seed);
    generate(&mut after, seed);
    let context = format!("seed {seed}, strict: {}\n{before}", before.strict_float);
    let rewritten = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| rewrite(&mut after)));
    assert!(rewritten.is_ok(), "the rewrite failed on {context}");

    let (mut rng, mut defined) = (Rng::with_seed(seed), 0);
    for _ in 0..RUNS {
        let input = |object: &Object| {
            (0..object.ty.lanes()).map(|_| Some(random_lane(&mut rng, object.ty, object.bound))).collect()
        };
        let inputs: Vec<Lanes> = objects.iter().map(input).collect();
        let expected = match outcome(&before, Poison::Tracked, &objects, &inputs) {
            Err(Stop::Undefined(_)) => continue,
            other => other.unwrap_or_else(|stop| panic!("{stop:?} in {context}")),
        };
        let actual = outcome(&after, Poison::Arbitrary, &objects, &inputs)
            .unwrap_or_else(|stop| panic!("{stop:?} after {context}\nbecame\n{after}"));
        for (index, object) in objects.iter().enumerate() {
            let is_nan = |bits| {
                object.ty.float_format().is_some_and(|format| ApFloat::from_int_bits(format, bits).is_nan())
            };
            let agree = expected[index].iter().zip(&actual[index]).all(|lanes| match lanes {
                (Some(expected), Some(actual)) => expected == actual || is_nan(expected) && is_nan(actual),
                (expected, _) => expected.is_none(),
            });
            assert!(
                agree,
                "object {index} is {:?}, not {:?}, from {inputs:?} in {context}\nbecame\n{after}",
                actual[index], expected[index]
            );
        }
        defined += 1;
    }
    defined
}
