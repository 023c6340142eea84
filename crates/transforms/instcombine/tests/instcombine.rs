//! The pass and the simplifier against the interpreter, and the guard against cycles.

use std::cell::Cell;

use quillon_editing::PassContext;
use quillon_instcombine::{combine_with, instcombine, simplify};
use quillon_interp::{Shape, check_refinement, random_module};
use quillon_ir::verify::verify_module;
use quillon_ir::{Function, Module, Value};
use quillon_rules::{Source, Stage, Tables};
use quillon_text::{parse, print};

/// Edits each body, and returns how many instructions went.
fn transform(module: &mut Module, edit: impl Fn(&Module, &mut Function)) -> isize {
    let mut removed = 0;
    for id in module.definitions().collect::<Vec<_>>() {
        let mut body = module.take_body(id).unwrap();
        removed += body.all_insts().count() as isize;
        edit(module, &mut body);
        removed -= body.all_insts().count() as isize;
        module.set_body(body);
    }
    module.merge_late_changes();
    removed
}

fn run_pass(module: &Module, body: &mut Function) {
    let _ = PassContext::standalone(module, body).run("instcombine", instcombine, body);
}

type Edit = fn(&Module, &mut Function);

/// How many instructions the edit removed and how many runs were defined, or how it broke the module.
fn try_edit(make: impl Fn() -> Module, edit: Edit, seed: u64) -> Result<(isize, u32), String> {
    let (before, mut after) = (make(), make());
    let removed = transform(&mut after, edit);
    let verified = verify_module(&after).map_err(|error| error.to_string());
    let defined = verified
        .and_then(|_| check_refinement(&before, &after, b"f", seed).map_err(|error| error.to_string()));
    defined.map(|defined| (removed, defined)).map_err(|error| format!("{error}\n{}", print(&after)))
}

/// Drops every instruction that a failure does not need, and describes what is left.
fn shrink(mut text: String, edit: Edit, seed: u64) -> String {
    let failure = |text: &str| try_edit(|| parse(text).unwrap(), edit, seed).err();
    for index in (0..text.lines().count()).rev() {
        let mut module = parse(&text).unwrap();
        let position = Cell::new(0);
        transform(&mut module, |module, body| {
            body.index_users();
            for inst in body.all_insts().collect::<Vec<_>>() {
                if position.replace(position.get() + 1) == index && !body.op(inst).is_terminator() {
                    if body.use_count(inst) > 0 {
                        let is_like = |&value: &Value| body.type_of(&module.cx, value) == body.ty(inst);
                        let argument = body.args().map(Value::from).find(is_like);
                        body.replace_all_uses(inst, argument.unwrap_or(module.cx.zero(body.ty(inst)).into()));
                    }
                    body.erase(inst);
                }
            }
        });
        let smaller = print(&module);
        if verify_module(&module).is_ok() && failure(&smaller).is_some() {
            text = smaller;
        }
    }
    format!("{text}\n{}", failure(&text).unwrap_or_default())
}

/// Like [`try_edit`] on a random function, but a failure is shrunk and panics.
fn check_seed(seed: u64, edit: Edit) -> (isize, u32) {
    let shape = if seed.is_multiple_of(3) { Shape::default() } else { Shape::straight_line() };
    let shape = Shape { undef: seed.is_multiple_of(4), ..shape };
    let make = || random_module(seed, &shape);
    try_edit(make, edit, seed)
        .unwrap_or_else(|_| panic!("seed {seed}:\n{}", shrink(print(&make()), edit, seed)))
}

/// `QUILLON_SEEDS=1000..20000` asks for other seeds.
fn check_random(default_seeds: &str, edit: Edit) {
    let seeds = std::env::var("QUILLON_SEEDS").unwrap_or(default_seeds.to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let (count, mut removed, mut defined) = (seeds.clone().count(), 0, 0);
    for seed in seeds {
        let (fewer, runs) = check_seed(seed, edit);
        (removed, defined) = (removed + fewer, defined + runs as usize);
    }
    assert!(
        removed > count as isize && defined > count,
        "{removed} instructions removed, {defined} defined runs"
    );
}

/// Snapshots what the pass makes of a file. Each function named `@run...` is also interpreted, before and after.
fn check_file(name: &str, text: &str) {
    let [before, mut after] = [(); 2].map(|()| parse(text).unwrap_or_else(|error| panic!("{error:?}")));
    verify_module(&before).unwrap();
    transform(&mut after, run_pass);
    verify_module(&after).unwrap();
    for function in before.definitions().map(|id| before.global(id)).filter(|f| f.name().starts_with(b"run"))
    {
        let verdicts = (0..4).map(|seed| check_refinement(&before, &after, function.name(), seed));
        let defined: u32 = verdicts
            .map(|runs| runs.unwrap_or_else(|error| panic!("{}: {error}", function.display_name())))
            .sum();
        assert!(defined > 0, "{} never ran", function.display_name());
    }
    insta::assert_snapshot!(name, print(&after));
}

macro_rules! files {
    ($($name:ident),*) => {
        $(#[test]
        fn $name() {
            check_file(stringify!($name), include_str!(concat!("cases/", stringify!($name), ".ll")));
        })*
    };
}

files!(arithmetic, vectors, memory, control, calls, landing_pads);

#[test]
fn the_pass_refines_random_functions() {
    check_random("0..300", run_pass);
}

#[test]
fn a_small_copy_does_not_spread_poison() {
    let (_, defined) = check_seed(5730, run_pass);
    assert!(defined > 0);
}

#[test]
fn the_simplifier_refines_random_functions() {
    check_random("0..100", |module, body| {
        body.index_users();
        for inst in body.all_insts().collect::<Vec<_>>() {
            if let Some(value) = simplify(module, body, inst) {
                body.replace_and_erase(inst, value);
            }
        }
    });
}

#[test]
fn a_cycle_stops_and_names_its_rules() {
    let text = "add %x, 0 => %x\nmul %x, 4 => shl %x, 2\nshl %x, 2 => mul %x, 4\n";
    let tables = Tables::compile(&[Source { name: "cycle.rules", text }], Stage::Ir).unwrap();
    let source = "define i8 @f(i8 %x) {\n %a = add i8 %x, 0\n %b = mul i8 %a, 4\n ret i8 %b\n}";
    let [before, mut after] = [(); 2].map(|()| parse(source).unwrap());
    transform(&mut after, |module, body| {
        let mut cx = PassContext::standalone(module, body);
        insta::assert_snapshot!(combine_with(&tables.matcher(), body, &mut cx).unwrap_err(), @r"
        these rewrites undo each other:
        cycle.rules:2: mul %x, 4 => shl %x, 2
        cycle.rules:3: shl %x, 2 => mul %x, 4
        ");
    });
    check_refinement(&before, &after, b"f", 0).unwrap();
}
