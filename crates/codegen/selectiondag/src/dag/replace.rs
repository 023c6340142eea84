//! Changing, erasing and replacing nodes.

use super::{Dag, Node, Span, Value};
use crate::Opcode;

impl Dag<'_> {
    /// Changes a node's operation to one with the same operands and results.
    pub fn set_opcode(&mut self, node: Node, opcode: Opcode) {
        self.has_basic_operations &= opcode.is_basic();
        self.nodes[node].opcode = opcode;
    }

    /// Replaces one operand.
    pub fn set_operand(&mut self, node: Node, index: usize, value: Value) {
        self.set_value(self.nodes[node].operands.start as usize + index, value);
    }

    /// Replaces all the operands.
    pub fn set_operands(&mut self, node: Node, operands: &[Value]) {
        let new = self.push_values(operands);
        let old = std::mem::replace(&mut self.nodes[node].operands, new);
        self.forget_values(old);
    }

    /// Takes a node out of its block and drops its operands. Any users that remain must go too.
    /// A terminator's edges belong to the block, and stay.
    pub fn erase(&mut self, node: Node) {
        self.unlink(node);
        let operands = std::mem::take(&mut self.nodes[node].operands);
        self.forget_values(operands);
        self.nodes[node].opcode = Opcode::Erased;
    }

    /// Erases a node that has one result, and makes its users use `new`.
    pub fn replace(&mut self, old: Node, new: Value) {
        self.erase(old);
        self.forward(old, new);
    }

    /// Erases a node, and makes the users of each result use the corresponding value.
    pub fn replace_results(&mut self, old: Node, new: &[Value]) {
        self.erase(old);
        for (index, &value) in new.iter().enumerate() {
            self.forward(self.result(old, index), value);
        }
    }

    /// Makes the users of a parameter, or of a result of an erased node, use `new`.
    pub fn forward(&mut self, old: Node, new: Value) {
        let new = self.resolve(new);
        debug_assert!(new != old.into() && self.type_of(new) == self.ty(old));
        let operands = Span { start: self.values.len() as u32, len: 1 };
        self.values.push(new);
        let data = &mut self.nodes[old];
        (data.opcode, data.operands, self.has_forwards) = (Opcode::Forward, operands, true);
        let uses = std::mem::take(&mut data.uses);
        if let Some(new) = new.as_node() {
            self.nodes[new].uses += uses;
        }
    }

    /// What a value stands for, after any replacements.
    #[inline(always)]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self.has_forwards
            && let Some(node) = value.as_node()
            && matches!(self.opcode(node), Opcode::Forward)
        {
            value = self.operand(node, 0);
        }
        value
    }

    /// What a value of any earlier stage stands for now.
    pub fn successor(&self, mut value: Value) -> Value {
        while let Some(node) = value.as_node().filter(|&node| self.opcode(node) == Opcode::Forward) {
            value = self.operand(node, 0);
        }
        value
    }

    fn refresh_span(&mut self, span: Span) {
        for slot in span.range() {
            let (mut stale, fresh) = (self.values[slot], self.resolve(self.values[slot]));
            self.values[slot] = fresh;
            // Shorten the path, so that a long series of replacements is walked once.
            while let Some(node) = stale.as_node().filter(|_| stale != fresh) {
                stale = std::mem::replace(&mut self.values[self.nodes[node].operands.start as usize], fresh);
            }
        }
    }

    /// Makes a node's operands, and a terminator's edge arguments, name what replaced them.
    #[inline]
    pub fn refresh(&mut self, node: Node) {
        if self.has_forwards {
            self.refresh_span(self.nodes[node].operands);
            if let Some(block) = self.block_of(node).filter(|_| self.opcode(node).is_terminator()) {
                self.edges(block).for_each(|edge| self.refresh_span(self.edge_span(edge)));
            }
        }
    }

    /// Refreshes every node. Values held outside the DAG may no longer be resolved afterwards.
    pub fn refresh_all(&mut self) {
        if self.has_forwards {
            for node in self.nodes.keys() {
                if self.nodes[node].block.is_some() {
                    self.refresh(node);
                }
            }
            self.has_forwards = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use quillon_ir::{BinaryOp, Module, Type};

    use super::*;

    #[test]
    fn uses_move_to_the_replacement() {
        let module = Module::new();
        let mut dag = Dag::new(&module);
        let block = dag.add_block();
        let x = dag.add_param(block, Type::I32);
        let sum = dag.binary(BinaryOp::Add, x, dag.int(Type::I32, 0));
        let square = dag.binary(BinaryOp::Mul, sum, sum).as_node().unwrap();
        dag.replace(sum.as_node().unwrap(), x);
        assert_eq!(dag.use_count(x.as_node().unwrap()), 2);
        dag.refresh_all();
        assert_eq!((dag.operands(square), dag.nodes_of(block).collect()), (&[x, x][..], vec![square]));
    }
}
