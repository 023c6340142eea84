//! Branches: on constants, on negations, and on two conditions at once.

use quillon_ir::{BinaryOp, Const, Intrinsic};
use quillon_selectiondag::{Block, Edge, Node, Opcode, Position, Value};
use smallvec::SmallVec;

use crate::{Combine, Stage};

/// An edge, apart from the block that it left.
struct Way {
    target: Block,
    args: SmallVec<[Value; 4]>,
    weight: f32,
}

impl Way {
    fn side(&self) -> (Block, &[Value]) {
        (self.target, &self.args)
    }
}

/// A condition that needs both, or either, of two others. The first may count by being false.
struct Connective {
    both: bool,
    negates_first: bool,
    first: Value,
    second: Value,
}

impl Combine<'_, '_> {
    fn way(&self, edge: Edge) -> Way {
        Way {
            target: self.dag.target(edge),
            args: self.dag.edge_args(edge).into(),
            weight: self.dag.weight(edge),
        }
    }

    /// Removes a branch with its edges, and leaves the position at its block's end.
    fn take_branch(&mut self, node: Node) -> [Way; 2] {
        let block = self.dag.current_block();
        let ways = [0, 1].map(|index| self.way(self.dag.edge(block, index)));
        self.buffers.dying.push(self.dag.operand(node, 0));
        self.dag.clear_edges(block);
        self.dag.erase(node);
        self.dag.set_position(Position::End(block));
        ways
    }

    pub(crate) fn combine_branch(&mut self, node: Node) -> bool {
        let ([condition], block) = (self.args(node), self.dag.current_block());
        let likelihood = |[first, second]: [&Way; 2]| {
            if first.weight + second.weight > 0.0 {
                first.weight / (first.weight + second.weight)
            } else {
                0.5
            }
        };
        if let Some(constant) = self.dag.as_i64(condition) {
            let taken = &self.take_branch(node)[usize::from(constant == 0)];
            self.dag.jump(taken.target, &taken.args);
        } else if let Some([inner, _]) = self
            .matches_once(condition, Opcode::Binary(BinaryOp::Xor))
            .filter(|[_, flip]| *flip == Const::TRUE.into())
        {
            let [if_true, if_false] = self.take_branch(node);
            self.dag.branch(inner, likelihood([&if_false, &if_true]), if_false.side(), if_true.side());
        } else if let Some(Connective { both, negates_first, first, second }) =
            self.separable(condition).filter(|_| self.stage == Stage::BeforeLegalisation)
        {
            let [if_true, if_false] = self.take_branch(node);
            // Each of the two tests takes half of what leaves early.
            let (middle, p) = (self.dag.add_block(), likelihood([&if_true, &if_false]));
            let (early, late) =
                if both { ((1.0 + p) / 2.0, 2.0 * p / (1.0 + p)) } else { (p / 2.0, p / (2.0 - p)) };
            let onward = (middle, &[][..]);
            let (taken, other) = if both { (onward, if_false.side()) } else { (if_true.side(), onward) };
            let (early, taken, other) =
                if negates_first { (1.0 - early, other, taken) } else { (early, taken, other) };
            self.dag.branch(first, early, taken, other);
            self.dag.set_position(Position::End(middle));
            self.dag.branch(second, late, if_true.side(), if_false.side());
            self.erase_dying();
            self.sink(second, block, middle);
            self.buffers.blocks.push(middle);
        } else {
            return false;
        }
        self.erase_dying();
        true
    }

    /// Whether a condition is both, or either, of two that cost less as two branches than as values.
    fn separable(&self, condition: Value) -> Option<Connective> {
        let node = condition.as_node().filter(|&node| {
            self.dag.use_count(node) == 1 && self.dag.block_of(node) == Some(self.dag.current_block())
        })?;
        let is_truth = |arm: Value| arm == Const::TRUE.into() || arm == Const::FALSE.into();
        let (both, negates_first, first, second) = match (self.dag.opcode(node), self.dag.operands(node)) {
            (Opcode::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[first, second]) => {
                (op == BinaryOp::And, false, first, second)
            }
            (Opcode::Select, &[first, second, otherwise]) if is_truth(otherwise) => {
                let both = otherwise == Const::FALSE.into();
                (both, !both, first, second)
            }
            (Opcode::Select, &[first, then, second]) if is_truth(then) => {
                let both = then == Const::FALSE.into();
                (both, both, first, second)
            }
            _ => return None,
        };
        Some(Connective {
            both,
            negates_first,
            first: self.dag.resolve(first),
            second: self.dag.resolve(second),
        })
    }

    /// Moves each increment that a block passes on below the other reads of the old value, so that the two
    /// can share a register.
    pub(crate) fn sink_increments(&mut self, block: Block) {
        const MAX_DISTANCE: usize = 64;
        for edge in self.dag.edges(block).take(2) {
            for index in 0..self.dag.edge_args(edge).len() {
                let new = self.dag.resolve(self.dag.edge_args(edge)[index]);
                let step = self
                    .matches(new, Opcode::Binary(BinaryOp::Add))
                    .filter(|[old, step]| step.as_const().is_some() && !self.has_one_use(*old));
                let Some((node, [old, _])) =
                    new.as_node().filter(|&node| self.dag.block_of(node) == Some(block)).zip(step)
                else {
                    continue;
                };
                let reads = |other: Node, value| {
                    self.dag.operands(other).iter().any(|&operand| self.dag.resolve(operand) == value)
                };
                let later = self.nodes_after(node).take(MAX_DISTANCE);
                // An address may be folded into a later access, so the move goes as far as it can.
                let (mut passes_a_read, mut stop) = (false, None);
                for other in later {
                    stop = Some(other);
                    if reads(other, new) {
                        break;
                    }
                    passes_a_read |= reads(other, old);
                }
                if let Some(stop) = stop.filter(|_| passes_a_read) {
                    self.dag.move_node(node, Position::Before(stop));
                }
            }
        }
    }

    /// Moves the operations that only `value` needs from `from` to its successor `to`, where they may not have to run.
    pub(crate) fn sink(&mut self, value: Value, from: Block, to: Block) {
        const MAX_SUNK: usize = 8;
        let mut pending = SmallVec::<[Value; 8]>::from_elem(value, 1);
        for _ in 0..MAX_SUNK {
            let Some(value) = pending.pop() else { break };
            let Some(node) = self.dag.resolve(value).as_node().filter(|&node| self.dag.use_count(node) == 1)
            else {
                continue;
            };
            let is_movable = matches!(
                self.dag.opcode(node),
                Opcode::ICmp(_)
                    | Opcode::Cast(_)
                    | Opcode::Select
                    | Opcode::Binary(_)
                    | Opcode::Intrinsic(Intrinsic::Sqrt)
            );
            if is_movable && self.dag.block_of(node) == Some(from) && !self.dag.has_effect(node) {
                pending.extend_from_slice(self.dag.operands(node));
                self.dag.move_node(node, self.dag.first_node(to).map_or(Position::End(to), Position::Before));
            }
        }
    }
}
