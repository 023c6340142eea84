//! Turning one object that is only loaded and stored into SSA values.
//!
//! The *sites* of a variable are the blocks that write it and their iterated dominance frontier. The value
//! anywhere is that of the nearest dominating site, which a binary search of the dominator tree's pre-order
//! finds. A phi is made only when a load needs it, so the form is pruned without computing liveness, and a
//! variable costs nothing in the blocks that it merely lives through.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use quillon_cfg::DominanceFrontiers;
use quillon_editing::{Dominators, PassContext};
use quillon_ir::{Block, Context, Function, Inst, Intrinsic, MdKind, Module, Op, Position, Type, Value};
use quillon_values::Values;

use super::Queue;
use super::records::Declarations;

/// What a phi costs the passes that follow, in visits of a site.
const STEPS_PER_PHI: usize = 32;

/// The one type that an object is loaded and stored with, if nothing else uses it; `void` if nothing does.
pub(super) fn promotable_type(cx: &Context, function: &Function, object: Inst) -> Option<Type> {
    let mut found = Type::VOID;
    for operand in function.uses(object) {
        let ty = match function.op(operand.user) {
            Op::Load(access) if !access.volatile => function.ty(operand.user),
            Op::Store(access) if !access.volatile && operand.index == 1 => {
                function.type_of(cx, function.operand(operand.user, 0))
            }
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _) => continue,
            _ => return None,
        };
        if found != ty && std::mem::replace(&mut found, ty) != Type::VOID {
            return None;
        }
    }
    Some(found)
}

#[derive(Clone, Copy)]
struct Site {
    block: Block,
    /// The block's place in the pre-order.
    position: u32,
    /// The block's last store or start of a lifetime.
    write: Option<Inst>,
    is_join: bool,
    phi: Option<Inst>,
    /// The nearest site that strictly dominates this one.
    outer: Option<u32>,
}

#[derive(Default)]
pub(super) struct Promoter {
    /// How many more sites may be visited.
    pub(super) budget: usize,
    dominators: Option<Rc<Dominators>>,
    frontiers: Option<Rc<DominanceFrontiers<Block>>>,
    /// The accesses, each with its block's place in the pre-order.
    accesses: Vec<(u32, Inst)>,
    /// The loads that no write in their own block precedes.
    exposed: Vec<Inst>,
    sites: Vec<Site>,
    site_of: SecondaryMap<Block, Option<u32>>,
    /// From each place in the pre-order on, the nearest dominating site.
    spans: Vec<(u32, Option<u32>)>,
    /// The sites that dominate the current one, each with the end of its subtree.
    open: Vec<(u32, u32)>,
    phis: Vec<Inst>,
    sources: Vec<Block>,
    entries: Vec<Value>,
}

impl Promoter {
    pub(super) fn forget_control_flow(&mut self) {
        (self.dominators, self.frontiers) = (None, None);
    }

    /// Replaces and erases an object of which [`promotable_type`] holds.
    pub(super) fn promote(
        &mut self,
        function: &mut Function,
        cx: &mut PassContext,
        object: Inst,
        ty: Type,
        queue: &mut Queue,
    ) {
        let module = cx.module;
        self.accesses.clear();
        self.phis.clear();
        self.accesses.extend(function.users(object).map(|user| (0, user)));
        let (mut stores, mut loads, mut store, mut load) = (0, 0, object, object);
        for &(_, inst) in &self.accesses {
            match function.op(inst) {
                Op::Store(_) => (stores, store) = (stores + 1, inst),
                Op::Load(_) => (loads, load) = (loads + 1, inst),
                _ => {}
            }
        }
        if (stores, loads) == (1, 1) {
            pass_promises_back(&module.cx, function, store, load);
        }
        if loads > 0 {
            self.replace_loads(function, cx, ty, (stores == 1).then_some(store));
        }
        let declarations = Declarations::take(&module.cx, function, object);
        for &phi in self.phis.iter().filter(|_| !declarations.is_empty()) {
            if let Some(block) = function.block_of(phi) {
                declarations.describe(&module.cx, function, phi.into(), function.start_of(block));
            }
        }
        for &(_, inst) in &self.accesses {
            if let Op::Store(_) = function.op(inst) {
                let value = function.operand(inst, 0);
                declarations.describe(&module.cx, function, value, Position::Before(inst));
                if ty.is_ptr() {
                    queue.push_bases(function, value);
                }
            }
            function.erase(inst);
        }
        function.erase(object);
    }

    fn replace_loads(
        &mut self,
        function: &mut Function,
        cx: &mut PassContext,
        ty: Type,
        only_store: Option<Inst>,
    ) {
        let module = cx.module;
        let block_of = |function: &Function, inst| function.block_of(inst).expect("a user is in a block");
        // Arguments and single assignments at the top of a function need no dominators.
        if let Some(store) = only_store.filter(|&store| block_of(function, store) == function.entry())
            && self.accesses.iter().all(|&(_, inst)| {
                !matches!(function.op(inst), Op::Load(_))
                    || block_of(function, inst) != function.entry()
                    || function.comes_before(store, inst)
            })
        {
            for &(_, inst) in &self.accesses {
                if let Op::Load(_) = function.op(inst) {
                    function.replace_and_erase(inst, function.operand(store, 0));
                }
            }
            return;
        }

        let tree = self.dominators.get_or_insert_with(|| cx.analysis(function)).clone();
        for (position, inst) in &mut self.accesses {
            let block = block_of(function, *inst);
            *position =
                if tree.is_reachable(block) { tree.subtree_range(block).start as u32 } else { u32::MAX };
        }
        self.accesses.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| match a.0 {
                u32::MAX => a.1.cmp(&b.1),
                _ => function.comes_before(b.1, a.1).cmp(&function.comes_before(a.1, b.1)),
            })
        });
        self.sites.clear();
        self.exposed.clear();
        for &(position, inst) in &self.accesses {
            let site = self.sites.last_mut().filter(|site| site.position == position);
            match (function.op(inst), site) {
                (Op::Load(_), _) if position == u32::MAX => {
                    function.replace_and_erase(inst, module.cx.poison(ty))
                }
                (Op::Load(_), Some(&mut Site { write: Some(write), .. })) => {
                    function.replace_and_erase(inst, written(module, function, write, ty));
                }
                (Op::Load(_), _) => match only_store {
                    Some(store)
                        if tree.strictly_dominates(block_of(function, store), block_of(function, inst)) =>
                    {
                        function.replace_and_erase(inst, function.operand(store, 0));
                    }
                    _ => self.exposed.push(inst),
                },
                (Op::Intrinsic(Intrinsic::LifetimeEnd, _), _) => {}
                _ if position == u32::MAX => {}
                (_, Some(site)) => site.write = Some(inst),
                (_, None) => {
                    let (block, write) = (block_of(function, inst), Some(inst));
                    self.sites.push(Site { block, position, write, is_join: false, phi: None, outer: None });
                }
            }
        }
        if self.exposed.is_empty() {
            return;
        }

        let frontiers = self.frontiers.get_or_insert_with(|| cx.analysis(function)).clone();
        self.add_joins(&tree, &frontiers);
        self.nest_sites(&tree);
        for index in 0..self.exposed.len() {
            let load = self.exposed[index];
            let value = self.value_in(module, function, &tree, block_of(function, load), ty, false);
            function.replace_and_erase(load, value);
        }
        self.fill_phis(module, function, &tree, ty);
        self.budget = self.budget.saturating_sub(self.sites.len() + STEPS_PER_PHI * self.phis.len());
        while self.phis.iter().fold(false, |any, &phi| any | drop_if_trivial(module, function, &tree, phi)) {}
    }

    fn add_joins(&mut self, tree: &Dominators, frontiers: &DominanceFrontiers<Block>) {
        for (index, site) in (0..).zip(&self.sites) {
            self.site_of[site.block] = Some(index);
        }
        let mut next = 0;
        while let Some(&Site { block, .. }) = self.sites.get(next) {
            next += 1;
            for &block in frontiers.get(block) {
                let index = *self.site_of[block].get_or_insert_with(|| {
                    let position = tree.subtree_range(block).start as u32;
                    self.sites.push(Site {
                        block,
                        position,
                        write: None,
                        is_join: true,
                        phi: None,
                        outer: None,
                    });
                    self.sites.len() as u32 - 1
                });
                self.sites[index as usize].is_join = true;
            }
        }
        self.sites.iter().for_each(|site| self.site_of[site.block] = None);
        self.sites.sort_unstable_by_key(|site| site.position);
    }

    fn nest_sites(&mut self, tree: &Dominators) {
        self.spans.clear();
        self.spans.push((0, None));
        for index in 0..=self.sites.len() {
            let position = self.sites.get(index).map_or(u32::MAX, |site| site.position);
            while let Some((_, end)) = self.open.pop_if(|&mut (_, end)| end <= position) {
                self.spans.push((end, self.open.last().map(|outer| outer.0)));
            }
            if let Some(site) = self.sites.get_mut(index) {
                site.outer = self.open.last().map(|outer| outer.0);
                self.open.push((index as u32, tree.subtree_range(site.block).end as u32));
                self.spans.push((position, Some(index as u32)));
            }
        }
    }

    /// The variable's value at the start or the end of a reachable block.
    fn value_in(
        &mut self,
        module: &Module,
        function: &mut Function,
        tree: &Dominators,
        block: Block,
        ty: Type,
        at_end: bool,
    ) -> Value {
        let position = tree.subtree_range(block).start as u32;
        let mut nearest = self.spans[self.spans.partition_point(|span| span.0 <= position) - 1].1;
        while let Some(index) = nearest {
            let site = &mut self.sites[index as usize];
            if let Some(write) = site.write.filter(|_| at_end || site.block != block) {
                return written(module, function, write, ty);
            }
            if site.is_join {
                let first = function.first_inst(site.block).expect("the block has a terminator");
                return Value::from(*site.phi.get_or_insert_with(|| {
                    let phi = function.create(Op::Phi, ty, &[]);
                    function.place(phi, Position::Before(first));
                    self.phis.push(phi);
                    phi
                }));
            }
            nearest = site.outer;
        }
        module.cx.undef(ty).into()
    }

    fn fill_phis(&mut self, module: &Module, function: &mut Function, tree: &Dominators, ty: Type) {
        let mut next = 0;
        while let Some(&phi) = self.phis.get(next) {
            next += 1;
            self.sources.clear();
            self.sources.extend(function.predecessors(function.block_of(phi).expect("the phi was placed")));
            self.entries.clear();
            for index in 0..self.sources.len() {
                let source = self.sources[index];
                let value = match tree.is_reachable(source) {
                    true => self.value_in(module, function, tree, source, ty, true),
                    false => module.cx.poison(ty).into(),
                };
                self.entries.extend([value, source.into()]);
            }
            function.push_operands(phi, &self.entries);
        }
    }
}

/// What a store, or the start of a lifetime, leaves in the variable.
fn written(module: &Module, function: &Function, write: Inst, ty: Type) -> Value {
    match function.op(write) {
        Op::Store(_) => function.operand(write, 0),
        _ => module.cx.undef(ty).into(),
    }
}

/// Replaces a phi that merges one value with nothing but itself and uninitialised memory.
fn drop_if_trivial(module: &Module, function: &mut Function, tree: &Dominators, phi: Inst) -> bool {
    let Some(block) = function.block_of(phi) else { return false };
    let (mut only, mut has_undef, mut has_gap) = (None, false, false);
    for (value, _) in function.incoming(phi).filter(|entry| entry.0 != phi.into()) {
        match value.as_const() {
            Some(constant) if module.cx.is_undef_or_poison(constant) => {
                has_gap = true;
                has_undef |= module.cx.is_undef(constant);
            }
            _ if *only.get_or_insert(value) == value => {}
            _ => return false,
        }
    }
    let value = only.unwrap_or_else(|| module.cx.undef(function.ty(phi)).into());
    let is_above = |inst| function.block_of(inst) != Some(block) && tree.available_at(function, value, phi);
    if has_gap && !value.as_inst().is_none_or(is_above)
        || has_undef && only.is_some() && !Values::new(module, function).is_never_poison(value)
    {
        return false;
    }
    function.replace_and_erase(phi, value);
    true
}

/// When a loaded value goes nowhere but through the variable to one load, it takes over that load's promises.
fn pass_promises_back(cx: &Context, function: &mut Function, store: Inst, load: Inst) {
    let Some(origin) = function.operand(store, 0).as_inst() else { return };
    if matches!(function.op(origin), Op::Load(_)) && function.use_count(origin) == 1 {
        for &(kind, node) in cx.attachments(function.attachments(load)) {
            let held = function.attachments(origin);
            // With `noundef`, a broken promise would be undefined behaviour even where the load never runs.
            if [MdKind::RANGE, MdKind::NONNULL, MdKind::ALIGN].contains(&kind)
                && [kind, MdKind::NOUNDEF].into_iter().all(|kind| cx.attachment(held, kind).is_none())
            {
                function.set_attachments(origin, cx.with_attachment(held, kind, Some(node)));
            }
        }
    }
}
