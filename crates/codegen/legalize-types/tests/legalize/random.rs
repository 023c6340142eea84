//! Random DAGs mean the same before and after. `SEEDS=a..b` tries other seeds than the usual ones.

use std::ops::Range;

use fastrand::Rng;
use quillon_arith::ApFloat;
use quillon_legalize_types::Legalizer;
use quillon_selectiondag::Dag;
use quillon_selectiondag::eval::{Evaluator, Lanes, Poison, Stop};

use crate::generate::{Generator, MAX_OBJECTS, Object, random_lane};
use crate::machines::{Machine, Repertoire};

const RUNS: usize = 3;

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else { return 0..200 };
    let (start, end) = range.split_once("..").expect("SEEDS=a..b");
    start.parse().unwrap()..end.parse().unwrap()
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

/// Gives how many runs were defined.
fn check(machine: &Machine, seed: u64, legalizer: &mut Legalizer) -> usize {
    let module = machine.module();
    let (mut before, mut after) = (Dag::new(&module), Dag::new(&module));
    let objects = Generator::generate(&mut before, seed);
    Generator::generate(&mut after, seed);
    let context = format!("seed {seed}, strict: {}\n{before}", before.strict_float);
    let guard = OnPanic(&context);
    legalizer.run(&mut after, machine).unwrap();
    machine.assert_legal(&after);

    let (mut rng, mut defined) = (Rng::with_seed(seed), 0);
    for _ in 0..RUNS {
        let input = |object: &Object| {
            (0..object.ty.lanes()).map(|_| Some(random_lane(&mut rng, object.ty, object.bound))).collect()
        };
        let inputs: Vec<Lanes> = objects.iter().map(input).collect();
        let expected = match outcome(&before, Poison::Tracked, &objects, &inputs) {
            Err(Stop::Undefined(_)) => continue,
            other => other.unwrap(),
        };
        let actual = outcome(&after, Poison::Arbitrary, &objects, &inputs).unwrap();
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
                "object {index} is {:?}, not {:?}, from {inputs:?}",
                actual[index], expected[index]
            );
        }
        defined += 1;
    }
    drop(guard);
    defined
}

/// Says which DAG it was, wherever the failure is found.
struct OnPanic<'a>(&'a str);

impl Drop for OnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

fn check_all(salt: u64, machine: impl Fn(Repertoire) -> Machine) {
    let mut legalizer = Legalizer::default();
    let repertoire = |seed: u64| {
        [Repertoire::Everything, Repertoire::Nothing, Repertoire::Some(seed), Repertoire::Some(seed)]
            [seed as usize % 4]
    };
    let defined: usize =
        seeds().map(|seed| check(&machine(repertoire(seed)), seed + (salt << 32), &mut legalizer)).sum();
    assert!(10 * defined > 8 * RUNS * seeds().count(), "only {defined} runs were defined");
}

#[test]
fn with_the_types_of_sse() {
    check_all(0, |repertoire| Machine::wide(&[128], repertoire));
}

#[test]
fn with_the_types_of_avx() {
    check_all(1, |repertoire| Machine::wide(&[128, 256], repertoire));
}

#[test]
fn big_endian_with_one_integer_type() {
    check_all(2, |repertoire| Machine::narrow(false, repertoire));
}

#[test]
fn big_endian_with_vectors_of_illegal_lanes() {
    check_all(3, |repertoire| Machine::narrow(true, repertoire));
}
