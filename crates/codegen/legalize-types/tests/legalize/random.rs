//! Random DAGs mean the same before and after. `SEEDS=a..b` tries other seeds than the usual ones.

use quillon_legalize_types::Legalizer;
use quillon_selectiondag::eval::random::{Generator, Machine, RUNS, Repertoire, check_rewrite, seeds};

fn check(machine: &Machine, seed: u64, legalizer: &mut Legalizer) -> usize {
    check_rewrite(
        machine,
        seed,
        |dag, seed| Generator::generate(dag, seed),
        |dag| {
            legalizer.run(dag, machine).unwrap();
            machine.assert_legal(dag);
        },
    )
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
