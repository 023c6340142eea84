use quillon_cfg::{DepthFirst, ListGraph};

use super::*;

type Edge = (Block, Block);

fn reaches(edges: impl Iterator<Item = Edge>, from: Block, to: Block) -> bool {
    let mut search = DepthFirst::default();
    search.compute(&ListGraph::new(16, from, &edges.collect::<Vec<_>>()));
    search.is_reachable(to)
}

#[test]
fn random_forests_match_the_definitions() {
    let (mut random, mut forest) = (fastrand::Rng::with_seed(2), Loops::default());
    let (mut nested, mut irreducible) = (0, 0);
    for _ in 0..500 {
        let count = random.usize(2..14);
        let mut edges: Vec<_> = (1..count).map(|to| (Block::new(to - 1), Block::new(to))).collect();
        edges.extend(
            (0..random.usize(..8))
                .map(|_| (Block::new(random.usize(..count)), Block::new(random.usize(..count)))),
        );
        random.shuffle(&mut edges);
        let tree = Dominators::of(&ListGraph::new(count, Block::new(0), &edges));
        forest.compute(&tree);
        let all = || edges.iter().copied();
        let forward = || all().filter(|&(from, to)| !tree.dominates(to, from));
        for header in (0..count).map(Block::new) {
            let latches: Vec<_> =
                all().filter(|&(from, to)| to == header && tree.dominates(to, from)).collect();
            let on_cycle = forward().any(|(from, to)| from == header && reaches(forward(), to, header));
            assert_eq!(forest.is_in_irreducible_region(header), on_cycle, "{edges:?} {header}");
            assert_eq!(forest.headed_by(header).is_some(), !latches.is_empty());
            let Some(of) = forest.headed_by(header) else { continue };
            assert!(latches.iter().all(|edge| forest.latches(of).contains(&edge.0)));
            for node in (0..count).map(Block::new) {
                let inside =
                    latches.iter().any(|latch| reaches(all().filter(|edge| edge.1 != header), node, latch.0));
                assert_eq!(forest.contains(of, node), inside || node == header, "{edges:?} {header} {node}");
                assert_eq!(
                    forest.loop_of(node).is_some_and(|inner| forest.contains_loop(of, inner)),
                    forest.contains(of, node)
                );
            }
            let within =
                || forward().filter(|&(from, to)| forest.contains(of, from) && forest.contains(of, to));
            assert_eq!(
                forest.has_irreducible_region(of),
                within().any(|(from, to)| reaches(within(), to, from)),
                "{edges:?}"
            );
            assert!(forest.children(of).eq(forest.loops().filter(|&inner| forest.parent(inner) == Some(of))));
            nested += usize::from(forest.depth(of) > 2);
        }
        assert_eq!(
            forest.is_reducible(),
            forward().all(|(from, to)| forest.position(from) < forest.position(to))
        );
        irreducible += usize::from(!forest.is_reducible());
    }
    assert!(nested > 20 && irreducible > 20);
}

#[test]
fn a_very_deep_nest_needs_no_deep_stack() {
    let depth = 50_000;
    let edges = (0..2 * depth).map(|at| (at, at + 1)).chain((1..=depth).map(|at| (2 * depth + 1 - at, at)));
    let edges: Vec<_> = edges.map(|(from, to)| (Block::new(from), Block::new(to))).collect();
    let forest = Loops::of(&Dominators::of(&ListGraph::new(2 * depth + 1, Block::new(0), &edges)));
    assert_eq!(forest.node_depth(Block::new(depth)), depth as u32);
}
