use quillon_constfold::fold_inst;
use quillon_interp::{Input, Shape, Val, check_refinement_on, random_inputs, random_module};
use quillon_ir::verify::verify_module;
use quillon_ir::{Const, Context, Type};

fn constant(cx: &Context, ty: Type, value: &Val) -> Const {
    match value.as_int() {
        _ if ty.is_vector() => cx.aggregate(
            ty,
            &value.lanes().iter().map(|lane| constant(cx, ty.scalar(), lane)).collect::<Vec<_>>(),
        ),
        Some(bits) => cx.number(&quillon_arith::Number::from_bits(ty.number_type().unwrap(), bits)),
        None => cx.poison(ty),
    }
}

#[test]
fn folding_with_known_arguments_refines() {
    let (mut folded, mut conclusive) = (0, 0);
    for seed in 0..1500 {
        let shape = Shape { undef: seed % 2 == 0, loops: false, ..Shape::default() };
        let [before, mut after] = [(); 2].map(|()| random_module(seed, &shape));
        let id = after.find_global(b"f").unwrap();
        let inputs = random_inputs(&before, id, seed);
        let mut body = after.take_body(id).unwrap();
        body.index_users();
        for (arg, input) in body.args().zip(&inputs) {
            if let Input::Value(value) = input {
                body.replace_all_uses(arg, constant(&after.cx, body.ty(arg), value));
            }
        }
        for inst in body.all_insts().collect::<Vec<_>>() {
            if let Some(result) = fold_inst(&after, &body, inst) {
                body.replace_and_erase(inst, result);
                folded += 1;
            }
        }
        after.set_body(body);
        verify_module(&after).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let verdict = check_refinement_on(&before, &after, b"f", &inputs, seed);
        conclusive += u32::from(verdict.unwrap_or_else(|error| panic!("seed {seed}: {error}")));
    }
    assert!(folded > 30_000 && conclusive > 750, "{folded} folds, {conclusive} conclusive runs");
}
