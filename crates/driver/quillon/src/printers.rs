//! Passes that only write an analysis to the log.

use std::fmt::Write;

use cranelift_entity::SecondaryMap;
use quillon_cfg::{Changed, Dominators, PostDominators};
use quillon_editing::PassContext;
use quillon_frequency::{Frequencies, Probabilities};
use quillon_ir::{Block, Function, Inst, Type, Value, ValueKind};
use quillon_loops::Loops;
use quillon_scev::{Cache, Evolution};

/// The depth at which indentation stops growing, so that it is not quadratic.
const MAX_INDENT: usize = 40;

/// How text refers to each block and value: by its name, or by its place among those without one.
fn labels(function: &Function) -> (SecondaryMap<Block, String>, SecondaryMap<Inst, String>) {
    let (mut blocks, mut insts, mut number) = (SecondaryMap::new(), SecondaryMap::new(), 0);
    let mut label = |value: Value| match function.name(value) {
        [] => {
            number += 1;
            format!("%{}", number - 1)
        }
        name => format!("%{}", String::from_utf8_lossy(name)),
    };
    function.args().for_each(|arg| insts[arg] = label(arg.into()));
    for block in function.blocks() {
        blocks[block] = label(block.into());
        let values = function.insts(block).filter(|&inst| function.ty(inst) != Type::VOID);
        values.for_each(|inst| insts[inst] = label(inst.into()));
    }
    (blocks, insts)
}

pub(crate) fn block_labels(function: &Function) -> SecondaryMap<Block, String> {
    labels(function).0
}

fn print_tree(function: &Function, cx: &mut PassContext<'_>, title: &str, tree: &Dominators) -> Changed {
    let labels = block_labels(function);
    _ = writeln!(cx.output, "{title} for function: {}", cx.module.global(function.id()).display_name());
    for &block in tree.pre_order() {
        let label = labels.get(block).map_or("<<exit node>>", String::as_str);
        let depth = tree.depth(block) as usize + 1;
        _ = writeln!(cx.output, "{:indent$}[{depth}] {label}", "", indent = depth.min(MAX_INDENT) * 2);
    }
    Changed::Nothing
}

pub(crate) fn print_dominators(function: &mut Function, cx: &mut PassContext<'_>) -> Changed {
    let tree = cx.analysis::<Dominators>(function);
    print_tree(function, cx, "DominatorTree", &tree)
}

pub(crate) fn print_post_dominators(function: &mut Function, cx: &mut PassContext<'_>) -> Changed {
    let tree = cx.analysis::<PostDominators>(function);
    print_tree(function, cx, "PostDominatorTree", tree.reversed().1)
}

pub(crate) fn print_loops(function: &mut Function, cx: &mut PassContext<'_>) -> Changed {
    let (forest, labels) = (cx.analysis::<Loops>(function), block_labels(function));
    _ = writeln!(cx.output, "Loop info for function '{}':", cx.module.global(function.id()).display_name());
    for of in forest.loops() {
        let describe = |&block: &Block| {
            let roles = [
                (block == forest.header(of), "<header>"),
                (function.successors(block).any(|next| next == forest.header(of)), "<latch>"),
                (function.successors(block).any(|next| !forest.contains(of, next)), "<exiting>"),
            ];
            roles.into_iter().filter(|role| role.0).fold(labels[block].clone(), |text, role| text + role.1)
        };
        let (depth, blocks) =
            (forest.depth(of) as usize, forest.blocks(of).iter().map(describe).collect::<Vec<_>>());
        let indent = (depth - 1).min(MAX_INDENT) * 4;
        _ = writeln!(cx.output, "{:indent$}Loop at depth {depth} containing: {}", "", blocks.join(","));
    }
    Changed::Nothing
}

pub(crate) fn print_frequencies(function: &mut Function, cx: &mut PassContext<'_>) -> Changed {
    let (frequencies, labels) = (cx.analysis::<Frequencies>(function), block_labels(function));
    let probabilities = cx.analysis::<Probabilities>(function);
    _ = writeln!(cx.output, "block-frequency-info: {}", cx.module.global(function.id()).display_name());
    for block in function.blocks() {
        _ = write!(cx.output, " - {}: {:.4}", labels[block], frequencies.get(block));
        for (target, probability) in function.successors(block).zip(probabilities.of(block)) {
            _ = write!(cx.output, ", {:.2}% to {}", probability * 100.0, labels[target]);
        }
        cx.output.push('\n');
    }
    Changed::Nothing
}

pub(crate) fn print_scalar_evolution(function: &mut Function, cx: &mut PassContext<'_>) -> Changed {
    let (dominators, loops) = (cx.analysis::<Dominators>(function), cx.analysis::<Loops>(function));
    let (module, (blocks, insts), mut cache) = (cx.module, labels(function), Cache::default());
    let name = |value: Value| match value.kind() {
        ValueKind::Block(block) => blocks[block].clone(),
        ValueKind::Inst(inst) => insts[inst].clone(),
        ValueKind::Const(constant) => {
            let typed = quillon_text::constant_to_string(module, constant);
            typed.split_once(' ').map_or(&*typed, |parts| parts.1).into()
        }
    };
    let title = format!("@{}", module.global(function.id()).display_name());
    cx.output += &Evolution::new(module, function, &dominators, &loops, &mut cache).report(&title, &name);
    Changed::Nothing
}
