//! Removing, merging and bypassing whole blocks.

use quillon_editing::{
    Skipped, erase_blocks, fold_trivial_phis, for_each_phi, merge_into_predecessor, remove_phi_entries,
};
use quillon_ir::{Block, Builder, Function, Inst, MdKind, Op, Position, Value};

use super::{Fired, Simplifier};
use crate::shapes::{Blocks, body, has_phis, jump_target};

/// The most edges that are sent on to a block that may itself be bypassed.
const MAX_MOVED_TWICE: usize = 32;

impl Simplifier<'_, '_> {
    /// The rules about how a block is entered.
    pub(super) fn tidy_entry(&mut self, block: Block) -> Fired {
        let mut sources = self.function.predecessors(block);
        let (first, is_join) = (sources.next(), sources.next().is_some());
        drop(sources);
        match first {
            None if block == self.function.entry() => None,
            None => {
                self.before_cutting(block);
                erase_blocks(self.module, self.function, &[block], |other| other == block);
                Some(())
            }
            Some(source) if !is_join && jump_target(self.function, source).is_some() => {
                self.absorb_successor(source)?;
                self.revisit(source);
                Some(())
            }
            Some(_) if has_phis(self.function, block) => {
                let count = self.function.phis(block).count();
                fold_trivial_phis(self.module, self.function, block);
                if self.function.phis(block).count() < count {
                    return Some(());
                }
                self.cut_undefined_entry(block).or_else(|| self.sink_common(block))
            }
            Some(_) => is_join.then(|| self.sink_common(block))?,
        }
    }

    pub(super) fn absorb_successor(&mut self, block: Block) -> Fired {
        merge_into_predecessor(self.module, self.function, jump_target(self.function, block)?)?;
        self.cx.count("blocks merged", 1);
        Some(())
    }

    /// Sends the edges into a block that only has phis and a jump straight on to its successor.
    pub(super) fn bypass_empty(&mut self, block: Block) -> Fired {
        let (function, cx) = (&*self.function, &self.module.cx);
        let (jump, target) = (function.terminator(block), jump_target(function, block)?);
        let is_empty = |block| body(function, block).next().is_none();
        (is_empty(block)
            && block != target
            && block != function.entry()
            && !function.is_address_taken(block))
        .then_some(())?;
        // In a chain of empty blocks the last goes first, or the edges that have gathered would move at each link.
        if function.predecessors(block).nth(MAX_MOVED_TWICE).is_some()
            && jump_target(function, target).is_some()
            && is_empty(target)
        {
            return None;
        }
        let headers = &self.buffers.headers;
        let is_header = headers.contains(block);
        if self.options.keeps_loops && (is_header || headers.contains(target)) {
            function.single_predecessor(block)?;
        }
        let sources: Blocks = function.predecessors(block).collect();
        let hints = cx.attachment(function.attachments(jump), MdKind::LOOP);
        // `-g` gives every loop a node that holds only locations, which must not change the code.
        let has_options = |function: &Function, end: Inst| {
            cx.attachment(function.attachments(end), MdKind::LOOP).is_some_and(|node| {
                let mut operands = cx.md_operands(node).iter().flatten();
                operands.any(|&operand| operand != node && cx.di_location(operand).is_none())
            })
        };
        let can_redirect = |&source: &Block| {
            let end = function.terminator(source);

            let options_clash = has_options(function, jump) && has_options(function, end);
            !options_clash
                && !matches!(function.op(end), Op::IndirectBr | Op::CallBr(_))
                && (!has_phis(function, target)
                    || function.successors(source).all(|successor| successor != target)
                    || function.phis(target).all(|phi| {
                        function.incoming_from(phi, source) == through(function, phi, block, source)
                    }))
        };
        let only_passes_on = |phi: Inst| {
            function.uses(phi).all(|operand| {
                function.op(operand.user) == Op::Phi
                    && function.block_operand(operand.user, operand.index + 1) == block
            })
        };
        (function.phis(block).all(only_passes_on) && sources.iter().all(can_redirect)).then_some(())?;

        for_each_phi(self.function, target, |function, phi| {
            let value = function.incoming_from(phi, block).expect("a phi has an entry for each edge");
            let entries: Vec<Value> = match own_phi(function, value, block) {
                Some(inner) => function.operands(inner).to_vec(),
                None => sources.iter().flat_map(|&source| [value, source.into()]).collect(),
            };
            function.push_operands(phi, &entries);
        });
        remove_phi_entries(self.function, block, target);
        let skipped = Skipped::within(self.function, [block]);
        match sources[..] {
            [source] if jump_target(self.function, source).is_some() => {
                skipped.repeat_before(self.function, self.function.terminator(source))
            }
            _ => skipped.forget_entering(cx, self.function, target),
        }
        self.function.replace_all_uses(block, target);
        self.function.erase_block(block);
        for &source in sources.iter().filter(|_| hints.is_some()) {
            let end = self.function.terminator(source);
            if !has_options(self.function, end) {
                let attachments = cx.with_attachment(self.function.attachments(end), MdKind::LOOP, hints);
                self.function.set_attachments(end, attachments);
            }
        }
        if is_header {
            self.buffers.headers.insert(target);
        }
        self.buffers.worklist.extend(sources.into_iter().chain([target]));
        self.cx.count("empty blocks bypassed", 1);
        Some(())
    }

    /// Makes the blocks that do nothing but return share one `ret`.
    pub(super) fn merge_exits(&mut self) -> bool {
        let function = &mut *self.function;
        let is_exit = |&block: &Block| {
            function.op(function.terminator(block)) == Op::Ret && body(function, block).next().is_none()
        };
        let exits: Blocks = function.blocks().filter(is_exit).collect();
        let &[_, .., last] = &exits[..] else { return false };
        let shared = function.insert_block_after(last);
        let result =
            |function: &Function, exit| function.operands(function.terminator(exit)).first().copied();
        let entries: Option<Vec<_>> =
            exits.iter().map(|&exit| Some((result(function, exit)?, exit))).collect();
        let loc = exits.iter().map(|&exit| function.loc(function.terminator(exit))).collect::<Vec<_>>();
        let loc =
            loc.into_iter().reduce(|a, b| quillon_editing::merge_locations(&self.module.cx, function, a, b));
        let mut builder = Builder {
            loc: loc.unwrap_or_default(),
            ..Builder::at(self.module, function, Position::End(shared))
        };
        let value = entries.map(|entries| builder.phi(builder.type_of(entries[0].0), &entries).into());
        builder.ret(value);
        for exit in exits {
            function.redefine(function.terminator(exit), Op::Jump, quillon_ir::Type::VOID, &[shared.into()]);
        }
        self.buffers.worklist.push(shared);
        true
    }
}

fn own_phi(function: &Function, value: Value, block: Block) -> Option<Inst> {
    value.as_inst().filter(|&inst| function.block_of(inst) == Some(block))
}

/// What a phi takes when control comes from `source` by way of `block`, which has only phis.
fn through(function: &Function, phi: Inst, block: Block, source: Block) -> Option<Value> {
    let value = function.incoming_from(phi, block)?;
    own_phi(function, value, block).map_or(Some(value), |inner| function.incoming_from(inner, source))
}
