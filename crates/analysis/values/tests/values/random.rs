use std::collections::HashMap;

use quillon_arith::{ApFloat, ApInt, Overflow, OverflowOp, Signedness};
use quillon_interp::{Freedom, Interpreter, Shape, Val, random_inputs, random_module};
use quillon_ir::graph::DominatorTree;
use quillon_ir::{Block, Function, Inst, IntPredicate, Module, Op, Type, Value};
use quillon_values::{Cache, Values};

/// The first claim about one value that is false.
fn false_claim(values: Values, value: Value, ty: Type, actual: &Val) -> Option<&'static str> {
    let lanes = || actual.lanes().iter().filter_map(Val::as_int);
    let all = |test: &dyn Fn(&ApInt) -> bool| lanes().all(test);
    let mut claims = vec![
        ("well defined", !values.is_well_defined(value) || actual.is_well_defined()),
        ("never poison", !values.is_never_poison(value) || !actual.lanes().contains(&Val::Poison)),
    ];
    if let Some(format) = ty.float_format() {
        let classes = values.float_classes(value);
        claims.push(("classes", all(&|bits| classes.contains(ApFloat::from_int_bits(format, bits).class()))));
    } else if ty.scalar().is_scalar() {
        let (known, range) = (values.known_bits(value), values.range(value, Signedness::Signed));
        claims.extend([
            ("known bits", all(&|x| known.admits(x))),
            ("range", all(&|x| range.contains(x))),
            ("sign bits", all(&|x| x.sign_bits() >= values.sign_bits(value))),
            ("non-zero", !values.is_non_zero(value) || all(&|x| !x.is_zero())),
            ("power of two", !values.is_power_of_two(value, false) || all(&ApInt::is_power_of_two)),
            ("power of two or zero", !values.is_power_of_two(value, true) || all(&|x| x.count_ones() <= 1)),
        ]);
    }
    claims.into_iter().find(|claim| !claim.1).map(|claim| claim.0)
}

/// The first claim about two values of one integer type that is false.
fn false_relation(
    values: Values,
    (a, x): (Value, &Val),
    (b, y): (Value, &Val),
    salt: usize,
) -> Option<&'static str> {
    let pairs = || x.lanes().iter().zip(y.lanes());
    let all = |test: &dyn Fn(&ApInt, &ApInt) -> bool| {
        pairs().filter_map(|(x, y)| x.as_int().zip(y.as_int())).all(|(x, y)| test(x, y))
    };
    let (predicate, op) = (IntPredicate::ALL[salt % 10], OverflowOp::ALL[salt % 6]);
    let overflow = values.overflow(op, a, b);
    let follows = |x: &ApInt, y: &ApInt| {
        x.width() > 1 || values.implies(a, x.is_one(), b).is_none_or(|truth| truth == y.is_one())
    };
    let claims = [
        (
            "comparison",
            values.compare(predicate, a, b).is_none_or(|truth| all(&|x, y| x.compare(predicate, y) == truth)),
        ),
        (
            "overflow",
            overflow == Overflow::Maybe || all(&|x, y| op.eval(x, y).1 != (overflow == Overflow::Never)),
        ),
        ("no common bits", !values.have_no_common_bits(a, b) || all(&|x, y| !x.intersects(y))),
        ("implication", all(&follows)),
        (
            "implied poison",
            !values.implies_poison(a, b) || pairs().all(|(x, y)| *x != Val::Poison || *y == Val::Poison),
        ),
    ];
    claims.into_iter().find(|claim| !claim.1).map(|claim| claim.0)
}

/// Checks what is claimed at each instruction of one run, and returns how many instructions that was.
fn check_run(module: &Module, function: &Function, tree: &DominatorTree<Block>, seed: u64) -> usize {
    let mut cache = Cache::default();
    let values = Values::new(module, function).with_cache(&mut cache);
    let values = if seed.is_multiple_of(2) { values.with_dominators(tree) } else { values };
    let (mut latest, mut checked) = (HashMap::<Inst, Val>::new(), 0);
    let mut observer = |_, inst: Inst, actual: &Val| {
        let ty = function.ty(inst);
        assert_eq!(false_claim(values, inst.into(), ty, actual), None, "seed {seed}: {inst} is {actual:?}");
        if !matches!(function.op(inst), Op::Arg | Op::Phi) {
            let mut available: Vec<_> =
                latest.iter().filter(|entry| tree.available_at(function, (*entry.0).into(), inst)).collect();
            available.sort_by_key(|entry| std::cmp::Reverse(*entry.0));
            let is_near = |index: usize, other: Inst| {
                index % 7 == checked % 7 || function.operands(inst).contains(&other.into())
            };
            for (_, &(&other, seen)) in
                available.iter().enumerate().filter(|(index, entry)| is_near(*index, *entry.0))
            {
                let (here, claim) = (values.at(inst), format!("seed {seed}: {other} at {inst}"));
                assert_eq!(false_claim(here, other.into(), function.ty(other), seen), None, "{claim}");
                if function.ty(other) == ty && ty.int_bits().is_some() {
                    let (a, b) = ((other.into(), seen), (inst.into(), actual));
                    assert_eq!(
                        false_relation(here, a, b, checked).or(false_relation(here, b, a, checked)),
                        None,
                        "{claim}"
                    );
                }
            }
            if let (Some(comparison), Some(truth)) = (values.comparison(inst.into(), true), actual.as_int()) {
                let claim = values.at(inst).compare(comparison.predicate, comparison.lhs, comparison.rhs);
                assert_ne!(claim, Some(truth.is_zero()), "seed {seed}: {inst}");
            }
        }
        latest.insert(inst, actual.clone());
        checked += 1;
    };
    let mut interpreter = Interpreter::new(module, Freedom::Sample, seed).unwrap();
    interpreter.observer = Some(&mut observer);
    interpreter.outcome(function.id(), &random_inputs(module, function.id(), seed));
    checked
}

#[test]
fn every_claim_is_true_at_run_time() {
    let mut checked = 0;
    for seed in 0..300 {
        let widths = if seed % 3 == 0 { Shape::default().widths } else { vec![1, 3, 5, 8] };
        let mut module =
            random_module(seed, &Shape { widths, calls: false, memory: seed % 4 == 0, ..Shape::default() });
        let id = module.find_global(b"f").unwrap();
        let mut function = module.take_body(id).unwrap();
        function.index_users();
        module.set_body(function.clone());
        let tree = DominatorTree::of(&function);
        checked += (0..3).map(|run| check_run(&module, &function, &tree, 3 * seed + run)).sum::<usize>();
    }
    assert!(checked > 30_000, "{checked}");
}
