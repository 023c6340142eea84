//! What the allocators promise beyond being right.

use quillon_machine::*;
use quillon_regalloc::AllocError;

use crate::{ALLOCATORS, CALL, p};

pub fn start() -> MachineFunction {
    let mut function = MachineFunction::default();
    function.start_block(&[]);
    function.push_inst(&[]);
    function
}

pub fn define(function: &mut MachineFunction, class: RegClass) -> VReg {
    let vreg = function.new_vreg(class, 8);
    function.push_inst(&[Operand::def(vreg)]);
    vreg
}

pub fn call(function: &mut MachineFunction, operands: &[Operand]) {
    let inst = function.push_inst(operands);
    function.set_clobbers(inst, CALL);
}

#[test]
fn arguments_are_computed_where_the_call_wants_them() {
    let mut f = start();
    let (loaded, kept) = (define(&mut f, RegClass::Int), define(&mut f, RegClass::Int));
    let (sum, constant) =
        (f.new_vreg(RegClass::Int, 8), f.new_constant(RegClass::Int, 8, Recipe::from_u32(0)));
    f.push_inst(&[Operand::def(sum).with(Constraint::Prefer(1)), Operand::read(loaded)]);
    call(&mut f, &[Operand::read(sum).fixed(p(3)), Operand::read(constant).fixed(p(2))]);
    f.push_inst(&[Operand::read(kept)]);
    for allocate in ALLOCATORS {
        let allocation = allocate(&f).unwrap();
        assert_eq!(allocation.edits, [(MInst::from_u32(4), Edit::Materialize { vreg: constant, to: p(2) })]);
        assert_eq!(allocation.places[0], p(3).into());
    }
}

#[test]
fn slots_are_folded_and_reused_unless_the_function_returns_twice() {
    let mut f = start();
    for _ in 0..5 {
        let value = define(&mut f, RegClass::Vector);
        call(&mut f, &[]);
        f.push_inst(&[Operand::read(value).or_slot()]);
    }
    for allocate in ALLOCATORS {
        for (returns_twice, slots) in [(false, 1), (true, 5)] {
            f.returns_twice = returns_twice;
            let allocation = allocate(&f).unwrap();
            assert_eq!((allocation.slots.len(), allocation.edits.len()), (slots, 5));
        }
    }
}

#[test]
fn a_simple_loop_needs_no_edits() {
    let mut f = start();
    let (first, limit) = (define(&mut f, RegClass::Int), define(&mut f, RegClass::Int));
    let [counter, next] = [(); 2].map(|()| f.new_vreg(RegClass::Int, 8));
    f.push_edge(MBlock::from_u32(1), &[first], 1.0);
    let header = f.start_block(&[counter]);
    f.push_inst(&[Operand::def(next).with(Constraint::Prefer(1)), Operand::read(counter)]);
    f.push_inst(&[Operand::read(next), Operand::read(limit)]);
    f.push_edge(header, &[next], 0.9);
    f.push_edge(MBlock::from_u32(2), &[], 0.1);
    f.start_block(&[]);
    f.push_inst(&[Operand::read(next)]);
    for allocate in ALLOCATORS {
        let allocation = allocate(&f).unwrap();
        assert_eq!((allocation.edits.len(), allocation.edge_edits.len()), (0, 0));
    }
}

#[test]
fn impossible_constraints_are_errors() {
    let attempt = |operands: &dyn Fn(&[VReg]) -> Vec<Operand>| {
        let mut f = start();
        let values: Vec<VReg> = (0..9).map(|_| define(&mut f, RegClass::Int)).collect();
        call(&mut f, &operands(&values));
        ALLOCATORS.map(|allocate| allocate(&f).unwrap_err())
    };
    let inst = MInst::from_u32(10);
    let all = |error| ALLOCATORS.map(|_| error);
    assert_eq!(
        attempt(&|v| v.iter().map(|&v| Operand::read(v)).collect()),
        all(AllocError::OutOfRegisters(inst))
    );
    let twice = |v: &[VReg]| vec![Operand::read(v[0]).fixed(p(1)), Operand::read(v[1]).fixed(p(1))];
    assert_eq!(attempt(&twice), all(AllocError::Conflict(inst, p(1))));
    assert_eq!(
        attempt(&|v| vec![Operand::late_read(v[0]).fixed(p(1))]),
        all(AllocError::Conflict(inst, p(1)))
    );
    assert_eq!(attempt(&|v| vec![Operand::read(v[0]).fixed(p(8))]), all(AllocError::Unavailable(inst, p(8))));
}

#[test]
fn many_values_rotate_through_a_loop() {
    let mut f = start();
    let firsts: Vec<VReg> = (0..20_000).map(|_| define(&mut f, RegClass::Int)).collect();
    let mut params: Vec<VReg> = firsts.iter().map(|_| f.new_vreg(RegClass::Int, 8)).collect();
    f.push_edge(MBlock::from_u32(1), &firsts, 1.0);
    let header = f.start_block(&params);
    params.iter().for_each(|&param| _ = f.push_inst(&[Operand::read(param)]));
    params.rotate_left(1);
    f.push_edge(header, &params, 1.0);
    for allocate in ALLOCATORS {
        assert!(allocate(&f).unwrap().edge_edits.len() <= 4 * params.len() + 16);
    }
}

#[test]
fn many_values_live_through_many_blocks() {
    let mut f = start();
    let values: Vec<VReg> = (0..400).map(|_| define(&mut f, RegClass::Int)).collect();
    for (index, &value) in values.iter().chain(&values).enumerate() {
        f.push_edge(MBlock::from_u32(index as u32 + 1), &[], 1.0);
        f.start_block(&[]);
        f.push_inst(&[Operand::read(value)]);
    }
    for allocate in ALLOCATORS {
        assert!(allocate(&f).unwrap().edits.len() <= 3 * values.len());
    }
}
