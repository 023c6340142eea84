//! Each pass on the interpreter's random functions.

use quillon_editing::FunctionPass;
use quillon_interp::{Shape, random_module};
use quillon_scalar::*;

use crate::{check, seeds};

fn refines(passes: &[FunctionPass]) {
    let mut defined = 0;
    for seed in seeds(40) {
        let shape = Shape { undef: seed % 4 == 0, ..Shape::default() };
        defined += check(|| random_module(seed, &shape), passes, "", seed).1;
    }
    assert!(defined > 160, "only {defined} runs were defined");
}

#[test]
fn mem2reg_refines() {
    refines(&[mem2reg]);
}

#[test]
fn control_flow_passes_refine() {
    refines(&[sroa, simplifycfg, jump_threading, simplifycfg]);
}

#[test]
fn propagation_and_dead_code_removal_refine() {
    refines(&[sroa, sccp, correlated_propagation, dce, adce, tail_call_elimination]);
}
