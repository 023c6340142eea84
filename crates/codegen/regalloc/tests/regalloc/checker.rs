//! The checker rejects each kind of wrong allocation.

use quillon_machine::*;
use quillon_regalloc::{Fault, check};

use crate::{CALL, FILE, fast, p, random};

/// A vector lives across a call in a slot, and an integer goes round a loop.
fn fixture() -> (MachineFunction, Allocation) {
    let mut f = MachineFunction::default();
    let vector = f.new_vreg(RegClass::Vector, 16);
    let [first, counter, next] = [(); 3].map(|()| f.new_vreg(RegClass::Int, 8));
    f.start_block(&[]);
    f.push_inst(&[Operand::def(vector).fixed(p(8)), Operand::def(first)]);
    let call = f.push_inst(&[]);
    f.set_clobbers(call, CALL);
    f.push_edge(MBlock::from_u32(1), &[first], 1.0);
    let header = f.start_block(&[counter]);
    f.push_inst(&[Operand::read(vector), Operand::read(counter), Operand::early_def(next)]);
    let back = f.push_edge(header, &[next], 1.0);

    let mut a = Allocation { written: RegSet(0xfff), ..Allocation::default() };
    let slot = a.slots.push(16).into();
    a.places = [8, 5, 9, 5, 0].map(|index| p(index).into()).into();
    a.edits.push((call, Edit::Move { from: p(8).into(), to: slot, bytes: 16 }));
    a.edits.push((f.first_inst(header), Edit::Move { from: slot, to: p(9).into(), bytes: 16 }));
    a.edge_edits.push(Edit::Move { from: p(0).into(), to: p(5).into(), bytes: 8 });
    a.edge_ranges[back] = 0..1;
    check(&f, &FILE, &a).unwrap();
    (f, a)
}

fn fault(corrupt: impl FnOnce(&mut Allocation)) -> Fault {
    let (function, mut allocation) = fixture();
    corrupt(&mut allocation);
    check(&function, &FILE, &allocation).unwrap_err().fault
}

#[test]
fn lost_values_are_found() {
    assert!(matches!(fault(|a| _ = a.edits.remove(0)), Fault::Value(..)));
    assert!(matches!(fault(|a| a.edge_ranges.clear()), Fault::Value(..)));
    let clobbered = |a: &mut Allocation| {
        (a.places[1], a.places[3]) = (p(1).into(), p(1).into());
        a.edge_edits[0] = Edit::Move { from: p(0).into(), to: p(1).into(), bytes: 8 };
    };
    assert!(matches!(fault(clobbered), Fault::Value(..)));
}

#[test]
fn broken_constraints_are_found() {
    let slot = Place::from(SpillSlot::from_u32(0));
    assert!(matches!(fault(|a| a.places[0] = p(9).into()), Fault::Constraint(..)));
    assert!(matches!(fault(|a| a.places[2] = slot), Fault::Constraint(..)));
    assert!(matches!(fault(|a| a.places[4] = p(10).into()), Fault::Constraint(..)));
    assert_eq!(fault(|a| a.places[4] = p(5).into()), Fault::Overlap(p(5)));
    assert_eq!(fault(|a| a.written = a.written.without(p(9))), Fault::Unrecorded(p(9)));
    assert_eq!(fault(|a| a.edits.reverse()), Fault::Shape);
}

#[test]
fn bad_moves_are_found() {
    let slot = Place::from(SpillSlot::from_u32(0));
    let store =
        |from: Place, bytes| move |a: &mut Allocation| a.edits[0].1 = Edit::Move { from, to: slot, bytes };
    assert!(matches!(fault(store(p(8).into(), 8)), Fault::Truncated(_)));
    assert!(matches!(fault(store(p(8).into(), 32)), Fault::Edit(_)));
    assert!(matches!(fault(store(slot, 16)), Fault::Edit(_)));
}

#[test]
fn moving_any_read_to_a_register_that_nothing_writes_is_found() {
    let unused = p(20);
    let file = RegisterFile { allocatable: FILE.allocatable.map(|set| set.with(unused)), ..FILE };
    for seed in 0..40 {
        let function = random::function(seed);
        let allocation = fast(&function).unwrap();
        for inst in function.blocks().map(|block| function.terminator(block)) {
            for index in function.operand_range(inst) {
                let mut wrong = allocation.clone();
                wrong.places[index] = unused.into();
                assert!(check(&function, &file, &wrong).is_err(), "seed {seed}, {inst}");
            }
        }
    }
}
