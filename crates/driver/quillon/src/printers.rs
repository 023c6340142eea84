//! Passes that only write an analysis to the log.

use std::fmt::Write;

use cranelift_entity::SecondaryMap;
use quillon_cfg::{Changed, Dominators, PostDominators};
use quillon_editing::PassContext;
use quillon_ir::{Block, Function, Type};

/// How text refers to each block: by its name, or by its place among the values without one.
pub(crate) fn block_labels(function: &Function) -> SecondaryMap<Block, String> {
    let mut labels = SecondaryMap::new();
    let mut number = function.args().filter(|&arg| function.name(arg.into()).is_empty()).count();
    for block in function.blocks() {
        labels[block] = match function.name(block.into()) {
            [] => {
                number += 1;
                format!("%{}", number - 1)
            }
            name => format!("%{}", String::from_utf8_lossy(name)),
        };
        let is_numbered =
            |&inst: &_| function.ty(inst) != Type::VOID && function.name(inst.into()).is_empty();
        number += function.insts(block).filter(is_numbered).count();
    }
    labels
}

fn print_tree(function: &Function, cx: &mut PassContext<'_>, title: &str, tree: &Dominators) -> Changed {
    let labels = block_labels(function);
    _ = writeln!(cx.output, "{title} for function: {}", cx.module.global(function.id()).display_name());
    for &block in tree.pre_order() {
        let label = labels.get(block).map_or("<<exit node>>", String::as_str);
        let depth = tree.depth(block) as usize + 1;
        // The indentation stops growing, or the text would be quadratic in the depth.
        _ = writeln!(cx.output, "{:indent$}[{depth}] {label}", "", indent = depth.min(40) * 2);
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
