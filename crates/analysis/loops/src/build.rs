//! Finding the loops, in near linear time.
//!
//! Headers are taken in post-order, so inner loops come first, and each loop is found by walking back
//! from its latches. A finished loop is merged into its header, union-find fashion, so no walk enters it
//! again. Then each loop gets a stretch of the order at the place of its header; as only the header has
//! predecessors outside, the result is still a reverse post-order.

use cranelift_entity::EntityRef;
use quillon_cfg::DominatorTree;

use crate::{Loop, LoopData, LoopForest, NodeData};

#[derive(Clone, Copy, Debug)]
struct Found<N> {
    /// The header of the innermost other loop that holds the node.
    header: Option<N>,
    /// The same or a header further out.
    merged_into: Option<N>,
    /// For a header, the nodes and the loops that it stands for, itself included.
    blocks: u32,
    loops: u32,
}

/// The next free place in the order, and the next free number of a loop.
#[derive(Clone, Copy, Debug, Default)]
struct Cursor {
    block: u32,
    number: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Scratch<N> {
    found: Vec<Found<N>>,
    stack: Vec<N>,
    cursors: Vec<Cursor>,
    header_edges: Vec<(Loop, N)>,
}

impl<N> Default for Scratch<N> {
    fn default() -> Self {
        Self { found: Vec::new(), stack: Vec::new(), cursors: Vec::new(), header_edges: Vec::new() }
    }
}

/// The header of the outermost finished loop that holds a node, or the node itself.
fn representative<N: EntityRef>(found: &mut [Found<N>], mut node: N) -> N {
    while let Some(next) = found[node.index()].merged_into {
        let further = found[next.index()].merged_into.unwrap_or(next);
        found[node.index()].merged_into = Some(further);
        node = further;
    }
    node
}

impl<N: EntityRef> LoopForest<N> {
    /// Makes this the forest of the graph that a dominator tree was made from.
    pub fn compute(&mut self, tree: &DominatorTree<N>) {
        let count = self.find_loops(tree);
        self.arrange(tree, count);
        self.list_header_edges(tree);
        self.mark_irreducible_regions(tree);
    }

    fn find_loops(&mut self, tree: &DominatorTree<N>) -> usize {
        let Scratch { found, stack, .. } = &mut self.scratch;
        found.clear();
        found.resize(
            tree.search().node_capacity(),
            Found { header: None, merged_into: None, blocks: 1, loops: 0 },
        );
        let mut count = 0;
        for &header in tree.reverse_post_order().iter().rev() {
            stack.extend(tree.predecessors(header).iter().filter(|&&from| tree.dominates(header, from)));
            if stack.is_empty() {
                continue;
            }
            count += 1;
            found[header.index()].loops = 1;
            while let Some(node) = stack.pop() {
                let node = representative(found, node);
                if node != header {
                    let member = &mut found[node.index()];
                    (member.header, member.merged_into) = (Some(header), Some(header));
                    let Found { blocks, loops, .. } = *member;
                    found[header.index()].blocks += blocks;
                    found[header.index()].loops += loops;
                    stack.extend_from_slice(tree.predecessors(node));
                }
            }
        }
        count
    }

    fn arrange(&mut self, tree: &DominatorTree<N>, count: usize) {
        let Self { loops, nodes, order, scratch: Scratch { found, cursors, .. }, .. } = self;
        nodes.clear();
        nodes.resize(
            found.len(),
            NodeData { innermost: None.into(), position: u32::MAX, is_irreducible: false },
        );
        order.clear();
        order.extend_from_slice(tree.reverse_post_order());
        loops.clear();
        let blank = LoopData {
            parent: None.into(),
            depth: 0,
            blocks: 0..0,
            loops_end: 0,
            has_irreducible_region: false,
        };
        (0..count).for_each(|_| _ = loops.push(blank.clone()));
        // The last cursor is for what is in no loop.
        cursors.clear();
        cursors.resize(count + 1, Cursor::default());
        for &node in tree.reverse_post_order() {
            let found = found[node.index()];
            let around = found.header.and_then(|header| nodes[header.index()].innermost.expand());
            let cursor = &mut cursors[around.map_or(count, Loop::index)];
            let Cursor { block, number } = *cursor;
            *cursor = Cursor { block: block + found.blocks, number: number + found.loops };
            let own = (found.loops > 0).then_some(Loop(number));
            if let Some(own) = own {
                cursors[own.index()] = Cursor { block: block + 1, number: number + 1 };
                loops[own] = LoopData {
                    parent: around.into(),
                    depth: around.map_or(1, |around| loops[around].depth + 1),
                    blocks: block..block + found.blocks,
                    loops_end: number + found.loops,
                    has_irreducible_region: false,
                };
            }
            nodes[node.index()] =
                NodeData { innermost: own.or(around).into(), position: block, is_irreducible: false };
            order[block as usize] = node;
        }
    }

    fn list_header_edges(&mut self, tree: &DominatorTree<N>) {
        let mut edges = std::mem::take(&mut self.scratch.header_edges);
        edges.clear();
        edges.extend(
            self.loops()
                .flat_map(|of| tree.predecessors(self.header(of)).iter().map(move |&from| (of, from))),
        );
        // The edges from one node are next to each other.
        edges.dedup();
        let is_inside =
            |&(of, from): &(Loop, N)| self.loops[of].blocks.contains(&self.nodes[from.index()].position);
        self.latches.fill(self.loops.len(), edges.iter().copied().filter(is_inside));
        self.entries.fill(self.loops.len(), edges.iter().copied().filter(|edge| !is_inside(edge)));
        self.scratch.header_edges = edges;
    }

    /// The regions are the strongly connected components that are left without the edges of latches.
    fn mark_irreducible_regions(&mut self, tree: &DominatorTree<N>) {
        self.is_reducible = true;
        for &(from, to) in tree.search().edges() {
            if tree.search().is_retreating(from, to) && !tree.dominates(to, from) {
                self.is_reducible = false;
                // No such edge enters a loop, so it is inside the loop around its target, or the next one out.
                if let Some(of) = self.common_loop(to, from) {
                    self.loops[of].has_irreducible_region = true;
                }
            }
        }
        if self.is_reducible {
            return;
        }
        for of in self.loops().rev() {
            if let Some(parent) = self.parent(of).filter(|_| self.has_irreducible_region(of)) {
                self.loops[parent].has_irreducible_region = true;
            }
        }
        // In reverse post-order, whatever later node leads to a root is in that root's component.
        let stack = &mut self.scratch.stack;
        for &root in tree.reverse_post_order() {
            stack.extend((!self.nodes[root.index()].is_irreducible).then_some(root));
            while let Some(node) = stack.pop() {
                for &from in tree.predecessors(node) {
                    if tree.search().is_retreating(from, root)
                        && !tree.dominates(node, from)
                        && !std::mem::replace(&mut self.nodes[from.index()].is_irreducible, true)
                    {
                        stack.push(from);
                    }
                }
            }
        }
    }
}
