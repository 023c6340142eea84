//! Random edits keep random functions valid, and keep what they compute.

use quillon_cfg::DepthFirst;
use quillon_editing::*;
use quillon_interp::{Shape, check_refinement, random_module};
use quillon_ir::verify::verify_module;
use quillon_ir::{Block, Function, Inst, Module, Op};

/// Gives one predecessor its own copy of a block, which takes cloning and SSA repair together.
fn duplicate(module: &Module, function: &mut Function, from: Block, block: Block) -> Option<()> {
    let allocates = function.insts(block).any(|inst| matches!(function.op(inst), Op::Alloca { .. }));
    (!allocates && function.successors(block).all(|next| next != block)).then_some(())?;
    let edge = split_edge(function, from, block)?;
    let mut cloner = Cloner::default();
    function.phis(block).for_each(|phi| cloner.map(phi, function.incoming_from(phi, edge).unwrap()));
    cloner.clone_blocks(module, function, &[block], edge);
    let copy = cloner.block(block)?;
    remove_phi_entries(function, edge, block);
    replace_operand(function, function.terminator(edge), block.into(), copy.into());
    for next in function.successors(copy).collect::<Vec<_>>() {
        copy_phi_entries(function, next, block, copy);
    }
    let mut updater = SsaUpdater::default();
    for inst in function.insts(block).collect::<Vec<_>>() {
        updater.repair(module, function, inst, &[(copy, cloner.value(inst.into()))]);
    }
    Some(())
}

fn edit(module: &Module, function: &mut Function, random: &mut fastrand::Rng) -> Option<()> {
    let block = random.choice(function.blocks().collect::<Vec<_>>())?;
    let sources: Vec<_> = function.predecessors(block).filter(|_| random.bool()).collect();
    match random.u8(..6) {
        0 => _ = split_block(function, function.terminator(block)),
        1 => _ = split_predecessors(function, block, &sources)?,
        2 => _ = merge_into_predecessor(module, function, block)?,
        3 => _ = fold_terminator(module, function, block),
        4 => {
            _ = erase_dead_recursively(
                module,
                function,
                function.insts(block).map(Into::into).collect::<Vec<_>>(),
            )
        }
        // A phi that takes another value of its own block would be renamed twice by this simple test.
        _ if Dominators::of(function).dominates(block, *sources.first()?) => {}
        _ => duplicate(module, function, sources[0], block)?,
    }
    let mut search = DepthFirst::default();
    search.compute(function);
    remove_unreachable_blocks(module, function, &search);
    Some(())
}

#[test]
fn random_edits_refine() {
    let (mut edits, mut conclusive) = (0, 0);
    for seed in 0..150 {
        let [before, mut after] = [(); 2].map(|()| random_module(seed, &Shape::default()));
        let mut body = after.take_body(after.find_global(b"f").unwrap()).unwrap();
        body.index_users();
        let mut random = fastrand::Rng::with_seed(seed);
        edits += (0..40).filter_map(|_| edit(&after, &mut body, &mut random)).count();
        after.set_body(body);
        verify_module(&after).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        conclusive += check_refinement(&before, &after, b"f", seed)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
    assert!(edits > 2000 && conclusive > 500, "{edits} edits, {conclusive} conclusive runs");
}

/// The text of `@f` after an edit, which is given a way to find instructions by name.
fn edited(text: &str, edit: impl FnOnce(&Module, &mut Function, &dyn Fn(&str) -> Inst)) -> String {
    let mut module = quillon_text::parse(text).unwrap();
    let id = module.find_global(b"f").unwrap();
    let original = module.take_body(id).unwrap();
    let mut body = original.clone();
    body.index_users();
    edit(&module, &mut body, &|name| {
        original.all_insts().find(|&i| original.name(i.into()) == name.as_bytes()).unwrap()
    });
    module.set_body(body);
    verify_module(&module).unwrap();
    quillon_text::function_to_string(&module, module.body(id).unwrap())
}

#[test]
fn splitting_an_unwind_edge_copies_the_pad() {
    let text = "define void @f(ptr %g) personality ptr null {
        entry: %a = invoke i8 %g() to label %next unwind label %pad
        next: %b = invoke i8 %g() to label %next unwind label %pad
        pad: %which = phi i8 [0, %entry], [%a, %next]  %e = landingpad i8 cleanup  resume i8 %e
    }";
    let after = edited(text, |_, function, named| {
        split_edge(function, function.entry(), function.block_of(named("e")).unwrap()).unwrap();
    });
    assert_eq!((after.matches("landingpad").count(), after.matches("phi").count()), (2, 2), "{after}");
}

#[test]
fn a_merged_instruction_promises_only_what_both_did() {
    let text = "define void @f(ptr %p, i8 %x) {
        %a = add nuw nsw i8 %x, 1  %b = add nsw i8 %x, 1
        %c = load ptr, ptr %p, align 16, !nonnull !0, !noundef !0
        %d = load ptr, ptr %p, align 8
        %e = call nonnull align 8 ptr %p()  %g = call nonnull ptr %p()
        ret void
    }
    !0 = !{}";
    let merge = |survivor| {
        edited(text, |module, function, named| {
            for (kept, removed) in [("a", "b"), ("c", "d"), ("e", "g")] {
                combine_into(module, function, named(kept), named(removed), survivor);
            }
        })
    };
    let (stays, moves) = (merge(Survivor::Stays), merge(Survivor::Moves));
    assert!(stays.contains("%a = add nsw i8") && stays.contains("%e = call nonnull ptr"), "{stays}");
    assert!(stays.contains("align 16, !nonnull"), "{stays}");
    assert!(moves.contains("%c = load ptr, ptr %p, align 8\n"), "{moves}");
}
