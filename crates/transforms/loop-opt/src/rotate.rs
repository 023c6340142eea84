//! Rotation: a loop that tests at its top gets a copy of that test before it, and then tests at its bottom.
//!
//! Outer loops go first. Rotating one changes neither the header nor the latches of a loop inside or
//! after it, so one loop forest serves the whole function.

use hashbrown::HashMap;
use quillon_editing::{
    Changed, PassContext, SsaUpdater, declared_scopes, erase_dead_recursively, for_each_phi, known_successor,
    merge_into_predecessor, remove_phi_entries, replace_with_jump,
};
use quillon_instcombine::simplify;
use quillon_ir::{Block, Function, Inst, MdKind, MdRef, Module, Op, Position, Use, Value};
use quillon_loops::Loop;
use quillon_target::CostKind;
use smallvec::SmallVec;

use crate::closed::insert_phi;
use crate::copy::Copier;
use crate::form::{Blocks, Form, Nest, can_copy, move_hints};

/// The most that a copied header may cost, for speed and for size.
const MAX_HEADER_COST: u32 = 16;
const MAX_SMALL_HEADER_COST: u32 = 3;

/// The one block that mentions each alias scope; `None` if several do.
type ScopeHomes = HashMap<MdRef, Option<Block>>;

struct Rotation {
    of: Loop,
    preheader: Block,
    header: Block,
    /// The header's successor in the loop, which becomes the header.
    body: Block,
}

/// The pass `loop-rotate`.
pub fn loop_rotate(function: &mut Function, cx: &mut PassContext) -> Changed {
    let mut changed = Changed::Nothing;
    let Some(nest) = Nest::current(function, cx) else { return changed };
    if !nest.inner_first.iter().any(|&of| body_after_test(function, &nest, of).is_some()) {
        return changed;
    }
    drop(nest);
    let Some(nest) = Nest::in_form(function, cx, Form::Preheader, &mut changed) else { return changed };
    let mut homes = None;
    let rotations: Vec<_> =
        nest.inner_first.iter().rev().filter_map(|&of| plan(function, cx, &nest, of, &mut homes)).collect();
    cx.with_scratch(|cx, copier: &mut Copier| {
        rotations.iter().for_each(|rotation| rotation.apply(cx.module, function, &nest, copier));
    });
    cx.count("loops rotated", rotations.len());
    changed | Changed::Cfg.when(!rotations.is_empty())
}

/// The one block in the loop that the header leads to, if the loop tests at its top and not at its bottom.
fn body_after_test(function: &Function, nest: &Nest, of: Loop) -> Option<Block> {
    let (loops, header) = (&nest.loops, nest.loops.header(of));
    let exits = |block| function.successors(block).filter(|&next| !loops.contains(of, next));
    let is_fatal = |exit| function.op(function.terminator(exit)) == Op::Unreachable;
    let only_checks = exits(header).all(is_fatal);
    let tests = |latch: Block| {
        let is_empty = function.first_inst(latch) == function.last_inst(latch);
        let last = function.single_predecessor(latch).filter(|_| is_empty).unwrap_or(latch);
        matches!(function.op(function.terminator(last)), Op::Branch | Op::Switch)
            && exits(last).any(|exit| only_checks || !is_fatal(exit))
    };
    exits(header).next()?;
    let mut inside = function.successors(header).filter(|&next| loops.contains(of, next));
    let body = inside.next().filter(|&body| body != header && inside.next().is_none())?;
    let is_plain = matches!(function.op(function.terminator(header)), Op::Branch | Op::Switch);
    (is_plain && !loops.latches(of).iter().all(|&latch| tests(latch))).then_some(body)
}

fn plan(
    function: &Function,
    cx: &PassContext,
    nest: &Nest,
    of: Loop,
    homes: &mut Option<ScopeHomes>,
) -> Option<Rotation> {
    let (module, header) = (cx.module, nest.loops.header(of));
    let (body, preheader) = (body_after_test(function, nest, of)?, nest.preheader(function, of)?);
    function.single_predecessor(body).filter(|_| !function.is_address_taken(header))?;
    let mut budget = if cx.prefers_size(function) { MAX_SMALL_HEADER_COST } else { MAX_HEADER_COST };
    for inst in function.insts(header).filter(|&inst| function.op(inst) != Op::Phi) {
        budget = budget.checked_sub(cx.cost(CostKind::Size, function, inst).0)?;
        if !can_copy(module, function, inst) || matches!(function.op(inst), Op::Alloca { .. }) {
            return None;
        }
        // A scope that reached past the header would join the end of one iteration to the rest of it.
        if let Some(list) = declared_scopes(&module.cx, function, inst) {
            let homes = homes.get_or_insert_with(|| scope_homes(module, function));
            let is_local = |scope| homes.get(scope).is_none_or(|&home| home == Some(header));
            module.cx.md_operands(list).iter().flatten().all(is_local).then_some(())?;
        }
    }
    Some(Rotation { of, preheader, header, body })
}

fn scope_homes(module: &Module, function: &Function) -> ScopeHomes {
    let mut homes = ScopeHomes::new();
    for inst in function.all_insts() {
        let (block, attachments) =
            (function.block_of(inst), module.cx.attachments(function.attachments(inst)));
        let lists =
            attachments.iter().filter(|entry| [MdKind::ALIAS_SCOPE, MdKind::NOALIAS].contains(&entry.0));
        for &scope in lists.flat_map(|entry| module.cx.md_operands(entry.1)).flatten() {
            homes.entry(scope).and_modify(|home| *home = home.filter(|_| *home == block)).or_insert(block);
        }
    }
    homes
}

impl Rotation {
    fn apply(&self, module: &Module, function: &mut Function, nest: &Nest, copier: &mut Copier) {
        let Self { preheader, header, body, .. } = *self;
        let originals: SmallVec<[Inst; 16]> = function.insts(header).collect();
        self.copy_header(module, function, &originals, copier);
        for successor in function.successors(header).collect::<Blocks>() {
            for_each_phi(function, successor, |function, phi| {
                let value = function.incoming_from(phi, header).expect("the phi has an entry for each edge");
                function.add_incoming(phi, copier.cloner.value(value), preheader);
            });
        }
        remove_phi_entries(function, preheader, header);
        for &inst in &originals {
            self.merge_copies(
                module,
                function,
                nest,
                inst,
                copier.cloner.value(inst.into()),
                &mut copier.ssa,
            );
        }
        let guard = function.terminator(preheader);
        if known_successor(module, function, guard, function.operand(guard, 0)) == Some(body) {
            replace_with_jump(module, function, preheader, body);
        }
        erase_dead_recursively(
            module,
            function,
            originals.iter().map(|&inst| copier.cloner.value(inst.into())),
        );
        move_hints(module, function, nest.loops.latches(self.of), header);
        if merge_into_predecessor(module, function, header).is_none() {
            let last = nest.loops.latches(self.of).last().copied().filter(|&latch| function.is_placed(latch));
            function.move_block_after(header, last.or(Some(body)));
        }
    }

    fn copy_header(&self, module: &Module, function: &mut Function, originals: &[Inst], copier: &mut Copier) {
        let jump = function.terminator(self.preheader);
        copier.cloner.clear();
        copier.scopes.start_region(&module.cx, function, originals.iter().copied());
        for phi in function.phis(self.header) {
            let start =
                function.incoming_from(phi, self.preheader).expect("the phi has an entry for each edge");
            copier.cloner.map(phi, start);
        }
        function.erase(jump);
        for &inst in originals {
            let image = copier.cloner.clone_inst(module, function, inst, Position::End(self.preheader));
            let Some(copy) = image.as_inst().filter(|_| function.op(inst) != Op::Phi) else { continue };
            copier.scopes.adapt(&module.cx, function, copy);
        }
        // The block is whole again, so its instructions can be looked at.
        for &inst in originals {
            let copy = copier.cloner.value(inst.into()).as_inst().filter(|_| function.op(inst) != Op::Phi);
            let Some(copy) = copy.filter(|&copy| function.is_removable(module, copy)) else { continue };
            if let Some(simpler) = simplify(module, function, copy) {
                function.replace_and_erase(copy, simpler);
                copier.cloner.map(inst, simpler);
            }
        }
    }

    /// Gives the users of an instruction of the header whichever of it and its copy ran last.
    fn merge_copies(
        &self,
        module: &Module,
        function: &mut Function,
        nest: &Nest,
        inst: Inst,
        copy: Value,
        ssa: &mut SsaUpdater,
    ) {
        let uses: SmallVec<[Use; 8]> =
            function.uses(inst).filter(|&operand| function.block_of_use(operand) != self.header).collect();
        let (ty, mut merged) = (function.ty(inst), None);
        if !uses.is_empty() {
            let entries = [copy, self.preheader.into(), inst.into(), self.header.into()];
            let phi = insert_phi(function, self.body, ty, &entries);
            let name = SmallVec::<[u8; 32]>::from_slice(function.name(inst.into()));
            function.set_name(phi.into(), &name);
            ssa.start(ty);
            for (block, value) in
                [(self.preheader, copy), (self.header, inst.into()), (self.body, phi.into())]
            {
                ssa.define(block, value);
            }
            for operand in uses {
                if nest.loops.contains(self.of, function.block_of_use(operand)) {
                    function.set_operand(operand.user, operand.index, phi.into());
                } else {
                    ssa.rewrite_use(module, function, operand);
                }
            }
            merged = Some(phi).filter(|&phi| function.use_count(phi) > 0);
            if merged.is_none() {
                function.erase(phi);
            }
        }
        if function.records_of(inst).next().is_some() {
            self.mend_records(module, function, inst, merged);
        }
    }

    /// Repeats the header's records at the top of the body, where only a phi can give their values.
    fn mend_records(&self, module: &Module, function: &mut Function, inst: Inst, merged: Option<Inst>) {
        let own: Vec<_> = function
            .insts(self.header)
            .flat_map(|at| function.records_before(at))
            .map(|(id, _)| id)
            .collect();
        let poison = Value::from(module.cx.poison(function.ty(inst)));
        let records: Vec<_> = function.records_of(inst).map(|(id, record)| (id, record.clone())).collect();
        for (id, mut record) in records {
            let is_own = own.contains(&id);
            let value = merged.filter(|_| is_own && record.values.len() == 1).map_or(poison, Value::from);
            record.values_mut().filter(|old| **old == inst.into()).for_each(|old| *old = value);
            if !is_own {
                function.set_record(id, record);
            } else if value != poison {
                function.add_record(function.start_of(self.body), record);
            }
        }
    }
}
