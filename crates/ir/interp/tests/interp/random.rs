use quillon_interp::{Shape, check_refinement, random_module};
use quillon_ir::verify::verify_module;
use quillon_ir::{BinaryOp, Flags, FloatFormat, Function, Inst, Op};

#[test]
fn random_functions_are_valid_mostly_defined_and_refine_themselves() {
    let exotic = Shape {
        undef: true,
        widths: vec![1, 2, 7, 65, 256],
        formats: FloatFormat::ALL[..6].to_vec(),
        ..Shape::default()
    };
    let wild =
        Shape { arrays: true, tangles: true, exceptions: true, rare: true, size: 12, ..Shape::default() };
    for (shape, least_percent) in
        [(wild, 50), (Shape::straight_line(), 90), (Shape::default(), 60), (exotic, 30)]
    {
        let mut conclusive = 0;
        for seed in 0..100 {
            let module = random_module(seed, &shape);
            verify_module(&module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            conclusive += check_refinement(&module, &module, b"f", seed)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        }
        assert!(conclusive / 16 >= least_percent, "only {conclusive} runs were conclusive");
    }
}

/// On how many of 60 random functions the check objects to an edit of every instruction.
fn objections(edit: fn(&mut Function, Inst)) -> usize {
    let objects = |&seed: &u64| {
        let [before, mut after] = [(); 2].map(|()| random_module(seed, &Shape::default()));
        let mut body = after.take_body(after.find_global(b"f").unwrap()).unwrap();
        body.all_insts().collect::<Vec<_>>().into_iter().for_each(|inst| edit(&mut body, inst));
        after.set_body(body);
        check_refinement(&before, &after, b"f", seed).is_err()
    };
    (0..60).filter(objects).count()
}

#[test]
fn dropping_flags_refines() {
    assert_eq!(objections(|body, inst| body.set_flags(inst, Flags::empty())), 0);
}

#[test]
fn wrong_edits_are_caught() {
    let adds_flags = objections(|body, inst| {
        if matches!(body.op(inst), Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)) {
            body.set_flags(inst, Flags::NSW | Flags::NUW);
        }
    });
    let ignores_signs = objections(|body, inst| {
        if let Op::ICmp(predicate) = body.op(inst) {
            body.set_op(inst, Op::ICmp(predicate.unsigned()));
        }
    });
    assert!(adds_flags >= 20 && ignores_signs >= 20, "{adds_flags}, {ignores_signs}");
}
