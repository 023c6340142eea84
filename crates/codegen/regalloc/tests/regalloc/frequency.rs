//! The global allocator puts its edits where they run least.

use quillon_machine::*;

use crate::global;
use crate::quality::{call, define, start};

fn block(index: u32) -> MBlock {
    MBlock::from_u32(index)
}

fn has_edits(function: &MachineFunction, allocation: &Allocation, block: MBlock) -> bool {
    allocation.edits.iter().any(|edit| function.block_of(edit.0) == block)
}

/// Adds a hot block that reads `values` and leads to itself and to the next block. Returns it and its back edge.
fn hot_loop(f: &mut MachineFunction, values: &[VReg]) -> (MBlock, Edge) {
    f.push_edge(block(f.blocks().len() as u32), &[], 1.0);
    let body = f.start_block(&[]);
    f.set_frequency(100.0);
    values.iter().for_each(|&value| _ = f.push_inst(&[Operand::read(value)]));
    let back = f.push_edge(body, &[], 0.99);
    f.push_edge(block(body.as_u32() + 1), &[], 0.01);
    f.start_block(&[]);
    f.push_inst(&[]);
    (body, back)
}

#[test]
fn each_loop_has_the_registers_for_its_own_values_and_constants() {
    let mut f = start();
    let mut values: Vec<VReg> = (0..11).map(|_| define(&mut f, RegClass::Int)).collect();
    values.push(f.new_constant(RegClass::Int, 8, Recipe::from_u32(0)));
    let first = hot_loop(&mut f, &values[..6]);
    call(&mut f, &[]);
    let second = hot_loop(&mut f, &values[6..]);
    values.iter().for_each(|&value| _ = f.push_inst(&[Operand::read(value)]));
    let allocation = global(&f).unwrap();
    for (body, back) in [first, second] {
        assert!(!has_edits(&f, &allocation, body) && allocation.edits_on(back).is_empty(), "{allocation:?}");
    }
}

#[test]
fn an_interpreter_pays_for_a_call_only_in_the_handler_that_makes_it() {
    const HANDLERS: u32 = 200;
    let mut f = start();
    let firsts: Vec<VReg> = (0..6).map(|_| define(&mut f, RegClass::Int)).collect();
    let state: Vec<VReg> = firsts.iter().map(|_| f.new_vreg(RegClass::Int, 8)).collect();
    f.push_edge(block(1), &firsts, 1.0);
    let dispatch = f.start_block(&state);
    f.set_frequency(1000.0);
    f.push_inst(&[Operand::read(state[0])]);
    (0..HANDLERS).for_each(|index| _ = f.push_edge(block(2 + index), &[], 1.0 / HANDLERS as f32));
    let mut quiet = vec![dispatch];
    for index in 0..HANDLERS as usize {
        let handler = f.start_block(&[]);
        f.set_frequency(1000.0 / HANDLERS as f32);
        if index % 50 == 0 {
            call(&mut f, &[]);
        } else {
            quiet.push(handler);
        }
        let (mut next, changed) = (state.clone(), index % state.len());
        next[changed] = f.new_vreg(RegClass::Int, 8);
        f.push_inst(&[
            Operand::def(next[changed]).with(Constraint::Prefer(1)),
            Operand::read(state[changed]),
        ]);
        f.push_inst(&[]);
        f.push_edge(dispatch, &next, 1.0);
    }
    let allocation = global(&f).unwrap();
    for block in quiet {
        assert!(!has_edits(&f, &allocation, block), "{block}");
        assert!(f.edges(block).all(|edge| allocation.edits_on(edge).is_empty()), "{block}");
    }
}

#[test]
fn a_cold_call_costs_no_callee_saved_register() {
    let mut f = start();
    let value = define(&mut f, RegClass::Int);
    f.push_edge(block(1), &[], 0.01);
    f.push_edge(block(2), &[], 0.99);
    f.start_block(&[]);
    f.set_frequency(0.01);
    call(&mut f, &[]);
    f.push_edge(block(2), &[], 1.0);
    f.start_block(&[]);
    f.push_inst(&[Operand::read(value)]);
    let allocation = global(&f).unwrap();
    assert!((allocation.written & crate::FILE.callee_saved).is_empty());
    assert!(!has_edits(&f, &allocation, block(0)) && !has_edits(&f, &allocation, block(2)));
}
