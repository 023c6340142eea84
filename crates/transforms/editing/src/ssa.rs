//! SSA repair: given the blocks that define a variable, finds its value anywhere, adding phis as needed.
//!
//! A query searches backwards until it meets definitions or earlier answers, and supposes a phi in each
//! block that it passes. A supposed phi whose entries, itself aside, are all one value is that value; this
//! is repeated until nothing changes. Only the phis that are left are made. No dominators are needed,
//! so it works in the middle of an edit of the control flow.

use cranelift_entity::SecondaryMap;
use quillon_ir::{Block, Function, Inst, Module, Op, Position, Type, Use, Value};

#[derive(Clone, Copy, Debug, Default)]
struct State {
    /// What the block defines.
    at_end: Option<Value>,
    /// During a query, a block stands for the phi that is supposed in it.
    at_start: Option<Value>,
}

/// Rebuilds SSA form for one variable at a time. Add all its definitions before the first query.
#[derive(Debug, Default)]
pub struct SsaUpdater {
    ty: Option<Type>,
    states: SecondaryMap<Block, State>,
    touched: Vec<Block>,
    region: Vec<Block>,
    stack: Vec<(Block, bool)>,
    blocks: Vec<Block>,
    uses: Vec<Use>,
    new_phis: Vec<Inst>,
}

impl SsaUpdater {
    /// Forgets the variable before, and starts one of this type.
    pub fn start(&mut self, ty: Type) {
        self.ty = Some(ty);
        self.touched.drain(..).for_each(|block| self.states[block] = State::default());
        self.new_phis.clear();
    }

    /// Says that the variable holds `value` at the end of `block`.
    pub fn define(&mut self, block: Block, value: Value) {
        self.states[block].at_end = Some(value);
        self.touched.push(block);
    }

    /// The phis that were made for this variable.
    pub fn new_phis(&self) -> &[Inst] {
        &self.new_phis
    }

    /// The variable's value at the end of a block.
    pub fn value_at_end(&mut self, module: &Module, function: &mut Function, block: Block) -> Value {
        self.states[block].at_end.unwrap_or_else(|| self.value_at_start(module, function, block))
    }

    /// The variable's value on entering a block; poison along paths that define nothing.
    pub fn value_at_start(&mut self, module: &Module, function: &mut Function, block: Block) -> Value {
        let ty = self.ty.expect("`start` was called");
        self.suppose_phis(function, block);
        let region = std::mem::take(&mut self.region);
        while region
            .iter()
            .fold(false, |changed, &block| changed | self.drop_if_trivial(module, function, block, ty))
        {
        }

        let first_new = self.new_phis.len();
        for &block in &region {
            if self.states[block].at_start == Some(block.into()) {
                let phi = function.create(Op::Phi, ty, &[]);
                function
                    .place(phi, function.first_inst(block).map_or(Position::End(block), Position::Before));
                self.states[block].at_start = Some(phi.into());
                self.new_phis.push(phi);
            }
        }
        for index in first_new..self.new_phis.len() {
            let phi = self.new_phis[index];
            self.blocks.clear();
            self.blocks
                .extend(function.block_of(phi).into_iter().flat_map(|block| function.predecessors(block)));
            for index in 0..self.blocks.len() {
                let source = self.blocks[index];
                function.add_incoming(phi, self.leaving(source), source);
            }
        }
        self.region = region;
        self.entering(block)
    }

    /// Lists the blocks without an answer that lead to `block`, each after its predecessors but for cycles.
    fn suppose_phis(&mut self, function: &Function, block: Block) {
        self.region.clear();
        self.stack.push((block, false));
        while let Some((block, is_finished)) = self.stack.pop() {
            if is_finished {
                self.region.push(block);
            } else if self.states[block].at_start.is_none() {
                self.states[block].at_start = Some(block.into());
                self.touched.push(block);
                self.stack.push((block, true));
                let open =
                    function.predecessors(block).filter(|&source| self.states[source].at_end.is_none());
                self.stack.extend(open.map(|source| (source, false)));
            }
        }
    }

    fn drop_if_trivial(&mut self, module: &Module, function: &Function, block: Block, ty: Type) -> bool {
        let own = Value::from(block);
        if self.states[block].at_start != Some(own) {
            return false;
        }
        let mut values =
            function.predecessors(block).map(|source| self.leaving(source)).filter(|&v| v != own);
        let first = values.next();
        if !values.all(|value| Some(value) == first) {
            return false;
        }
        drop(values);
        self.states[block].at_start = Some(first.unwrap_or_else(|| module.cx.poison(ty).into()));
        true
    }

    fn leaving(&mut self, block: Block) -> Value {
        self.states[block].at_end.unwrap_or_else(|| self.entering(block))
    }

    /// Follows dropped phis to what stands for them, and shortens the way for the next time.
    fn entering(&mut self, block: Block) -> Value {
        let next = |this: &Self, block: Block| this.states[block].at_start.expect("the block was searched");
        let mut value = Value::from(block);
        while let Some(further) = value.as_block().map(|block| next(self, block)).filter(|&v| v != value) {
            value = further;
        }
        let mut at = Some(block);
        while let Some(block) = at.filter(|&block| value != block.into()) {
            at = self.states[block].at_start.replace(value).and_then(Value::as_block);
        }
        value
    }

    /// Gives an operand the variable's value. Any definition in the user's own block must come after it.
    pub fn rewrite_use(&mut self, module: &Module, function: &mut Function, operand: Use) {
        let value = if function.op(operand.user) == Op::Phi {
            self.value_at_end(module, function, function.block_operand(operand.user, operand.index + 1))
        } else {
            let block = function.block_of(operand.user).expect("the user is in a block");
            self.value_at_start(module, function, block)
        };
        function.set_operand(operand.user, operand.index, value);
    }

    /// Mends the uses of `original` outside its block, now that each of `copies` gives its value in
    /// another block. Uses inside those blocks must already be the copies'.
    pub fn repair(
        &mut self,
        module: &Module,
        function: &mut Function,
        original: Inst,
        copies: &[(Block, Value)],
    ) {
        let home = function.block_of(original).expect("the instruction is in a block");
        self.start(function.ty(original));
        self.define(home, original.into());
        copies.iter().for_each(|&(block, value)| self.define(block, value));
        let mut uses = std::mem::take(&mut self.uses);
        uses.extend(function.uses(original).filter(|operand| {
            function.op(operand.user) == Op::Phi || function.block_of(operand.user) != Some(home)
        }));
        uses.drain(..).for_each(|operand| self.rewrite_use(module, function, operand));
        self.uses = uses;
        if function.records_of(original).next().is_some() {
            self.confine_records(module, function, original, home);
        }
    }

    /// Records must not cause phis, so those outside the instruction's block lose their value.
    fn confine_records(&self, module: &Module, function: &mut Function, original: Inst, home: Block) {
        let mut inside: Vec<_> = function
            .insts(home)
            .flat_map(|inst| function.records_before(inst))
            .map(|(id, _)| id.as_u32())
            .collect();
        inside.sort_unstable();
        let outside =
            function.records_of(original).filter(|(id, _)| inside.binary_search(&id.as_u32()).is_err());
        let poison = module.cx.poison(function.ty(original)).into();
        for (id, mut record) in outside.map(|(id, record)| (id, record.clone())).collect::<Vec<_>>() {
            record.values_mut().filter(|value| **value == original.into()).for_each(|value| *value = poison);
            function.set_record(id, record);
        }
    }
}
