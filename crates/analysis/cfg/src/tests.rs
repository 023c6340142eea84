use cranelift_entity::EntityRef;
use petgraph::graph::{DiGraph, NodeIndex};
use quillon_ir::{Block, Builder, Function, Global, Module, Type};

use crate::*;

/// Seeded graphs of up to 24 nodes, with repeated edges, irreducible cycles and unreachable nodes.
fn random_graphs() -> impl Iterator<Item = (Vec<Block>, Vec<(Block, Block)>, ListGraph<Block>)> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..400).map(move |_| {
        let count = random.usize(1..25);
        let edges: Vec<_> = (0..random.usize(..count * 3))
            .map(|_| {
                let from = random.usize(..count);
                let to = if random.bool() { (from + 1) % count } else { random.usize(..count) };
                (Block::new(from), Block::new(to))
            })
            .collect();
        let graph = ListGraph::new(count, Block::new(0), &edges);
        ((0..count).map(Block::new).collect(), edges, graph)
    })
}

/// Whether a path leads from `start` to a node that `is_goal` accepts, by edges that `is_open` accepts.
fn reaches(
    edges: &[(Block, Block)],
    start: Block,
    is_open: impl Fn(usize) -> bool,
    is_goal: impl Fn(Block) -> bool,
) -> bool {
    let open: Vec<_> = (0..edges.len()).filter(|&index| is_open(index)).map(|index| edges[index]).collect();
    let mut search = DepthFirst::default();
    search.compute(&ListGraph::new(25, start, &open));
    search.reverse_post_order().iter().copied().any(is_goal)
}

#[test]
fn dominators_agree_with_petgraph() {
    let mut tree = Dominators::default();
    for (nodes, edges, graph) in random_graphs() {
        tree.compute(&graph);
        let index = |block: Block| NodeIndex::new(block.index());
        let mut oracle = DiGraph::<(), ()>::new();
        nodes.iter().for_each(|_| _ = oracle.add_node(()));
        oracle.extend_with_edges(edges.iter().map(|&(from, to)| (index(from), index(to))));
        let oracle = petgraph::algo::dominators::simple_fast(&oracle, NodeIndex::new(0));
        for &b in &nodes {
            assert_eq!(tree.idom(b).map(index), oracle.immediate_dominator(index(b)), "{edges:?}");
            let chain: Option<Vec<_>> = oracle.dominators(index(b)).map(Iterator::collect);
            assert_eq!(tree.is_reachable(b), chain.is_some());
            assert!(
                tree.children(b).eq(tree
                    .reverse_post_order()
                    .iter()
                    .copied()
                    .filter(|&c| tree.idom(c) == Some(b)))
            );
            for &a in &nodes {
                assert_eq!(
                    tree.dominates(a, b),
                    chain.as_ref().is_none_or(|chain| chain.contains(&index(a)))
                );
                if let Some(chain) = chain.as_ref().filter(|_| tree.is_reachable(a)) {
                    let common = oracle.dominators(index(a)).unwrap().find(|node| chain.contains(node));
                    assert_eq!(Some(index(tree.common_dominator(a, b))), common);
                }
            }
        }
    }
}

#[test]
fn an_edge_dominates_what_is_unreachable_without_it() {
    for (nodes, edges, graph) in random_graphs().take(100) {
        let tree = Dominators::of(&graph);
        for (cut, &(from, to)) in edges.iter().enumerate() {
            for &node in &nodes {
                let avoidable = reaches(&edges, nodes[0], |edge| edge != cut, |other| other == node);
                assert_eq!(tree.edge_dominates(from, to, node), !avoidable, "{edges:?} {cut} {node}");
            }
        }
    }
}

#[test]
fn post_dominators_cut_every_path_to_an_exit() {
    for (_, edges, graph) in random_graphs().take(150) {
        let (forward, tree) = (Dominators::of(&graph), PostDominators::of(&graph));
        for &a in forward.reverse_post_order() {
            assert!(tree.reversed().1.is_reachable(a));
            for &b in forward.reverse_post_order().iter().filter(|&&b| b != a) {
                let escapes =
                    reaches(&edges, b, |edge| edges[edge].1 != a, |node| tree.exits().contains(&node));
                assert_eq!(tree.post_dominates(a, b), !escapes);
            }
        }
    }
}

#[test]
fn frontiers_match_their_definition() {
    let (mut frontiers, mut iterated) = (DominanceFrontiers::default(), IteratedFrontier::default());
    for (nodes, _, graph) in random_graphs() {
        let tree = Dominators::of(&graph);
        frontiers.compute(&tree);
        for &a in tree.reverse_post_order() {
            let in_frontier = |&&b: &&Block| {
                !tree.strictly_dominates(a, b) && tree.predecessors(b).iter().any(|&p| tree.dominates(a, p))
            };
            assert!(frontiers.get(a).iter().eq(tree.reverse_post_order().iter().filter(in_frontier)));
        }
        let definitions = || nodes.iter().copied().skip(1).step_by(5);
        let (mut pending, mut expected): (Vec<_>, Vec<_>) = (definitions().collect(), Vec::new());
        while let Some(node) = pending.pop() {
            let new: Vec<_> = frontiers.get(node).iter().copied().filter(|b| !expected.contains(b)).collect();
            pending.extend(&new);
            expected.extend(new);
        }
        expected.sort_by_key(|&node| tree.subtree_range(node).start);
        assert_eq!(iterated.compute(&graph, &tree, definitions(), |_| true), expected);
    }
}

#[test]
fn a_very_deep_graph_needs_no_deep_stack() {
    let last = 100_000;
    let edges = (0..last).flat_map(|index| [(index, last), (index, index + 1), (index + 1, 1)]);
    let edges: Vec<_> = edges.map(|(from, to)| (Block::new(from), Block::new(to))).collect();
    let tree = Dominators::of(&ListGraph::new(last + 1, Block::new(0), &edges));
    assert_eq!(tree.depth(Block::new(last - 1)), last as u32 - 1);
    assert_eq!(tree.idom(Block::new(last)), Some(Block::new(0)));
}

#[test]
fn components_come_after_their_callees() {
    let mut module = Module::new();
    let signature = module.cx.function_type(Type::VOID, &[], false);
    let [main, even, odd, leaf] = ["main", "even", "odd", "leaf"]
        .map(|name| module.add_global(Global::function(name.as_bytes(), signature)).unwrap());
    module.add_global(Global::variable(b"table", Type::PTR, Some(module.address_of(odd)))).unwrap();
    for (id, callees) in [(main, &[even, leaf, leaf][..]), (even, &[odd]), (odd, &[even, leaf]), (leaf, &[])]
    {
        let mut body = Function::new(&module, id);
        let entry = body.append_block();
        let mut builder = Builder::at_end(&module, &mut body, entry);
        callees.iter().for_each(|&callee| _ = builder.call(callee, &[]));
        builder.ret(None);
        module.set_body(body);
    }
    let graph = CallGraph::new(&module);
    let components: Vec<_> = graph.components().map(|c| (graph.members(c), graph.is_recursive(c))).collect();
    assert_eq!(components, [(&[leaf][..], false), (&[even, odd], true), (&[main], false)]);
    assert_eq!((graph.call_count(leaf), graph.callers(leaf).count()), (3, 2));
    assert_eq!((graph.is_address_taken(odd), graph.is_address_taken(even)), (true, false));
    assert_eq!(graph.callee_components(graph.component_of(main).unwrap()).len(), 2);
}
