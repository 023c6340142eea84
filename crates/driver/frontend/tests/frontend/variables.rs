//! Variables against a model: random graphs are built in a random order, and then interpreted.

use quillon_frontend::{BinaryOp, Block, FunctionBuilder, IntPredicate, ModuleBuilder, Type, Variable, ir};
use quillon_interp::{Freedom, Interpreter, Val};

const VARIABLES: usize = 5;
const FUEL: i64 = 40;

/// `to = from * 3 + other + number`, or a plain copy if the number is zero.
struct Assignment {
    to: usize,
    from: usize,
    other: usize,
    number: i64,
}

/// A block, which leaves by the low bits of a variable.
struct Node {
    assignments: Vec<Assignment>,
    selector: usize,
    targets: [usize; 3],
}

fn random_graph(random: &mut fastrand::Rng) -> Vec<Node> {
    let count = random.usize(1..30);
    let mut node = |index: usize| {
        let len = random.usize(..4) * random.usize(..2);
        let mut assignment = |_| {
            let [to, from, other] = [(); 3].map(|()| random.usize(..VARIABLES));
            Assignment { to, from, other, number: random.i64(0..3) }
        };
        let assignments = (0..len).map(&mut assignment).collect();
        // Mostly straight on, so that dominator trees are deep and a definition may be far above its use.
        let straight = (random.usize(..8) < 7).then_some((index + 1) % count);
        Node {
            assignments,
            selector: random.usize(..VARIABLES),
            targets: [(); 3].map(|()| straight.unwrap_or_else(|| random.usize(..count))),
        }
    };
    (0..count).map(&mut node).collect()
}

fn model(graph: &[Node]) -> i64 {
    let (mut values, mut at): ([i64; VARIABLES], _) = (std::array::from_fn(|index| index as i64), 0);
    for _ in 0..FUEL {
        for &Assignment { to, from, other, number } in &graph[at].assignments {
            let sum = values[from].wrapping_mul(3).wrapping_add(values[other]).wrapping_add(number);
            values[to] = if number == 0 { values[from] } else { sum };
        }
        at = graph[at].targets[(values[graph[at].selector] & 3).min(2) as usize];
    }
    values.iter().fold(0, |all, value| all ^ value)
}

fn assign(b: &mut FunctionBuilder<'_>, variables: &[Variable], assignment: &Assignment) {
    let mut value = b.get(variables[assignment.from]);
    if assignment.number != 0 {
        value = b.binary(BinaryOp::Mul, value, b.int(Type::I64, 3));
        let other = b.get(variables[assignment.other]);
        value = b.binary(BinaryOp::Add, value, other);
        value = b.binary(BinaryOp::Add, value, b.int(Type::I64, assignment.number));
    }
    b.set(variables[assignment.to], value);
}

fn build(graph: &[Node], random: &mut fastrand::Rng) -> ir::Module {
    let mut module = ModuleBuilder::new();
    let id = module.declare("f", Type::I64, &[]).unwrap();
    let mut b = module.define(id).unwrap();
    let variables: Vec<_> = (0..=VARIABLES).map(|_| b.variable("v", Type::I64)).collect();
    let (blocks, exit, fuel): (Vec<Block>, _, _) =
        (graph.iter().map(|_| b.block("node")).collect(), b.block("exit"), variables[VARIABLES]);
    for (index, &variable) in (0..).zip(&variables) {
        b.set(variable, b.int(Type::I64, if variable == fuel { FUEL } else { index }));
    }
    b.jump(blocks[0]);

    // One step at a time in any block, so that blocks are left and taken up again.
    let mut open: Vec<_> = (0..graph.len()).map(|index| (index, 0)).collect();
    while !open.is_empty() {
        let (index, step) = open.swap_remove(random.usize(..open.len()));
        let node = &graph[index];
        b.switch_to(blocks[index]);
        if let Some(assignment) = node.assignments.get(step) {
            assign(&mut b, &variables, assignment);
            open.push((index, step + 1));
            continue;
        }
        let (before, onward) = (b.get(fuel), b.block("onward"));
        let left = b.binary(BinaryOp::Sub, before, b.int(Type::I64, 1));
        b.set(fuel, left);
        let is_empty = b.icmp(IntPredicate::Eq, left, b.zero(Type::I64));
        b.branch(is_empty, exit, onward);
        b.switch_to(onward);
        let selector = b.get(variables[node.selector]);
        let low = b.binary(BinaryOp::And, selector, b.int(Type::I64, 3));
        let [zero, one, other] = node.targets.map(|target| blocks[target]);
        b.switch(low, other, &[(0, zero), (1, one)]);
    }

    b.switch_to(exit);
    let all = variables[..VARIABLES].iter().fold(b.zero(Type::I64), |all, &variable| {
        let value = b.get(variable);
        b.binary(BinaryOp::Xor, all, value)
    });
    b.ret(Some(all));
    b.finish().unwrap();
    module.finish().unwrap()
}

fn run(module: &ir::Module, args: &[Val]) -> Val {
    let mut interpreter = Interpreter::new(module, Freedom::Sample, 0).unwrap();
    interpreter.call(module.find_global(b"f").unwrap(), args).unwrap()
}

#[test]
fn random_graphs_compute_what_the_model_does() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let graph = random_graph(&mut random);
        let module = build(&graph, &mut random);
        assert_eq!(run(&module, &[]), Val::int(64, model(&graph)), "seed {seed}");
    }
}

#[test]
fn a_variable_is_zero_along_a_path_that_does_not_set_it() {
    let mut module = ModuleBuilder::new();
    let id = module.declare("f", Type::I64, &[Type::I1]).unwrap();
    let mut b = module.define(id).unwrap();
    let (x, set, join) = (b.variable("x", Type::I64), b.block("set"), b.block("join"));
    b.branch(b.param(0), set, join);
    b.switch_to(set);
    b.set(x, b.int(Type::I64, 7));
    b.jump(join);
    b.switch_to(join);
    let value = b.get(x);
    b.ret(Some(value));
    b.finish().unwrap();
    let module = module.finish().unwrap();
    assert_eq!([0, 1].map(|flag| run(&module, &[Val::int(1, flag)])), [Val::int(64, 0), Val::int(64, 7)]);
}

#[test]
fn a_long_chain_of_copies_needs_no_stack_and_no_phi() {
    let mut module = ModuleBuilder::new();
    let id = module.declare("f", Type::I64, &[Type::I64]).unwrap();
    let mut b = module.define(id).unwrap();
    let mut value = b.param(0);
    for _ in 0..30_000 {
        let (variable, next) = (b.variable("", Type::I64), b.block(""));
        b.set(variable, value);
        b.jump(next);
        b.switch_to(next);
        value = b.get(variable);
    }
    b.ret(Some(value));
    b.finish().unwrap();
    let module = module.finish().unwrap();
    let body = module.body(id).unwrap();
    assert_eq!(body.all_insts().last().map(|ret| body.operands(ret)), Some(&[body.arg(0)][..]));
}
