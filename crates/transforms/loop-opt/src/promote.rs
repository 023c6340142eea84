//! Scalar promotion: memory at an invariant address lives in a register while a loop runs.
//!
//! The loads go if nothing else in the loop writes the memory. The stores go too, to the exits, if nothing
//! else reads it and a store there can be seen by no other thread and no exception handler.

use quillon_alias::{Aliases, Location};
use quillon_editing::{Survivor, combine_into};
use quillon_ir::{Align, Attachments, Block, Builder, Function, Inst, MdKind, Op, Type, Value};
use quillon_values::Values;
use smallvec::SmallVec;

use crate::licm::{Motion, Site};

/// The most locations of one loop that are tried, and the most accesses that one may have.
const MAX_LOCATIONS: usize = 24;
const MAX_ACCESSES: usize = 128;

/// The loads and stores of one type at one address.
struct Group {
    pointer: Value,
    ty: Type,
    accesses: SmallVec<[Inst; 8]>,
}

/// What may be done with a group.
struct Promotion {
    align: Align,
    sinks_stores: bool,
}

/// The address and type of a plain load or store, and its alignment.
fn plain_access(function: &Function, site: Site, inst: Inst) -> Option<(Value, Type, Align)> {
    let (access, pointer, value) = match (function.op(inst), function.operands(inst)) {
        (Op::Load(access), &[pointer]) => (access, pointer, inst.into()),
        (Op::Store(access), &[value, pointer]) => (access, pointer, value),
        _ => return None,
    };
    (access.is_plain() && site.nest.loops.is_invariant(function, site.of, pointer))
        .then(|| (pointer, function.type_of(&site.module.cx, value), access.align))
}

fn is_store(function: &Function, inst: Inst) -> bool {
    matches!(function.op(inst), Op::Store(_))
}

impl Motion {
    /// Promotes what it can, and returns how many locations that was.
    pub(crate) fn promote(
        &mut self,
        function: &mut Function,
        site: Site,
        is_hot: impl Fn(Block) -> bool,
    ) -> usize {
        self.readers.retain(|&inst| site.nest.holds(function, site.of, inst));
        let mut count = 0;
        for mut group in self.groups(function, site, is_hot) {
            // An earlier promotion may have replaced the load that gave the address.
            let Some((pointer, ..)) = plain_access(function, site, group.accesses[0]) else { continue };
            group.pointer = pointer;
            if let Some(promotion) = self.judge(function, site, &group) {
                self.rewrite(function, site, &group, &promotion);
                self.readers.retain(|&inst| !function.is_erased(inst));
                self.writers.retain(|&inst| !function.is_erased(inst));
                self.aliases.clear();
                count += 1;
            }
        }
        count
    }

    fn groups(&self, function: &Function, site: Site, is_hot: impl Fn(Block) -> bool) -> Vec<Group> {
        let values = Values::new(site.module, function);
        let (mut groups, mut keys) = (Vec::<Group>::new(), SmallVec::<[_; 8]>::new());
        for &inst in self.writers.iter().chain(&self.readers) {
            let Some((pointer, ty, _)) = plain_access(function, site, inst) else { continue };
            let key = (values.base_and_offset(pointer), ty);
            if let Some(position) = keys.iter().position(|&other| other == key) {
                groups[position].accesses.push(inst);
            } else if is_store(function, inst) && !ty.is_aggregate() && groups.len() < MAX_LOCATIONS {
                keys.push(key);
                groups.push(Group { pointer, ty, accesses: SmallVec::from_slice(&[inst]) });
            }
        }
        groups.retain(|group| group.accesses.len() <= MAX_ACCESSES);
        groups.retain(|group| group.accesses.iter().filter_map(|&inst| function.block_of(inst)).any(&is_hot));
        groups
    }

    fn judge(&mut self, function: &Function, site: Site, group: &Group) -> Option<Promotion> {
        let Site { module, nest, of, .. } = site;
        let mut aliases = Aliases::new(module, function, &nest.dominators, &mut self.aliases);
        let mut location: Location = aliases.location(group.accesses[0])?;
        if group.accesses.iter().any(|&inst| function.attachments(inst) != location.tags) {
            location.tags = type_tag(function, site, group);
        }
        let location = aliases.across(location, site.header);
        let mut is_read = false;
        for &other in self.writers.iter().chain(&self.readers) {
            self.queries_left = self.queries_left.checked_sub(1)?;
            if !group.accesses.contains(&other) {
                let access = aliases.mod_ref(other, &location);
                if access.contains(quillon_ir::ModRef::WRITE) {
                    return None;
                }
                is_read |= !access.is_empty();
            }
        }

        let align_of = |&inst: &Inst| plain_access(function, site, inst).map(|access| access.2);
        let certain = || group.accesses.iter().filter(|inst| self.certain.contains(inst));
        let align = certain().filter_map(align_of).max().or_else(|| {
            let values = Values::new(module, function).with_dominators(&nest.dominators);
            let values = values.at(function.terminator(site.preheader));
            let size = module.cx.store_size_of(group.ty);
            values
                .is_dereferenceable(group.pointer, size, Align::ONE)
                .then(|| values.alignment(group.pointer))
        })?;

        let object = aliases.object(group.pointer);
        let precedes_exits = |&inst: &Inst| {
            let home = function.block_of(inst).filter(|_| is_store(function, inst));
            home.is_some_and(|home| {
                nest.loops.exiting_blocks(function, of).all(|block| nest.dominators.dominates(home, block))
            })
        };
        let sinks_stores = !is_read
            && (!self.may_unwind || aliases.is_dead_on_unwind(object))
            && (certain().any(|&inst| is_store(function, inst))
                || group.accesses.iter().any(precedes_exits)
                // If no store ran, this one must put back just what was there.
                || module.cx.fills_its_bytes(group.ty)
                    && aliases.is_writable(object)
                    && object.value.as_inst().is_some_and(|object| !aliases.may_escape(object, false)))
            && nest.loops.exit_edges(function, of).next().is_some()
            && nest.has_plain_exits(function, of);
        if sinks_stores && !nest.exits(function, of).iter().all(|&exit| nest.is_dedicated(function, of, exit))
        {
            self.need_exits.extend(Some(of).filter(|of| self.need_exits.last() != Some(of)));
            return None;
        }
        let has_loads = group.accesses.iter().any(|&inst| !is_store(function, inst));
        (sinks_stores || has_loads).then_some(Promotion { align, sinks_stores })
    }

    fn rewrite(&mut self, function: &mut Function, site: Site, group: &Group, promotion: &Promotion) {
        let Site { module, nest, .. } = site;
        let tag = type_tag(function, site, group);
        let mut accesses = group.accesses.clone();
        accesses.sort_by(|&a, &b| {
            let position = |inst| function.block_of(inst).and_then(|block| nest.loops.position(block));
            let within = || function.comes_before(b, a).cmp(&function.comes_before(a, b));
            position(a).cmp(&position(b)).then_with(within)
        });
        let end = quillon_ir::Position::Before(function.terminator(site.preheader));
        let first = Builder::at(module, function, end).load(group.ty, group.pointer, promotion.align);
        if accesses.iter().any(|inst| self.certain.contains(inst)) {
            function.set_attachments(first, tag);
        }
        self.ssa.start(group.ty);
        self.ssa.define(site.preheader, first.into());
        let home = |function: &Function, inst| function.block_of(inst).expect("the access is in the loop");
        for &store in accesses.iter().filter(|&&inst| is_store(function, inst)) {
            self.ssa.define(home(function, store), function.operand(store, 0));
        }
        // All values are found before any load goes, since a stored value may be one of the loads.
        let (mut loads, mut latest) = (SmallVec::<[(Inst, Value); 8]>::new(), None);
        for &inst in &accesses {
            let block = home(function, inst);
            match latest {
                _ if is_store(function, inst) => latest = Some((block, function.operand(inst, 0))),
                Some((at, value)) if at == block => loads.push((inst, value)),
                _ => loads.push((inst, self.ssa.value_at_start(module, function, block))),
            }
        }
        if promotion.sinks_stores {
            accesses.retain(|&mut inst| is_store(function, inst));
            for &store in &accesses[1..] {
                combine_into(module, function, accesses[0], store, Survivor::Moves);
            }
            for exit in nest.exits(function, site.of) {
                let value = self.ssa.value_at_start(module, function, exit);
                let at = function.start_of(exit);
                let store = Builder::at(module, function, at).store(value, group.pointer, promotion.align);
                function.set_attachments(store, tag);
                function.set_loc(store, function.loc(accesses[0]));
                quillon_editing::drop_line(function, store);
            }
            for &store in &accesses {
                quillon_editing::note_lost_write(module, function, store);
                function.erase(store);
            }
        }
        // A load takes its value from one that comes earlier, so the later ones go first.
        loads.into_iter().rev().for_each(|(load, value)| function.replace_and_erase(load, value));
        if function.use_count(first) == 0 {
            function.erase(first);
        }
    }
}

/// The `!tbaa` that all the accesses of a group share.
fn type_tag(function: &Function, site: Site, group: &Group) -> Attachments {
    let cx = &site.module.cx;
    let tag = |inst| cx.attachment(function.attachments(inst), MdKind::TBAA);
    let first =
        tag(group.accesses[0]).filter(|&first| group.accesses.iter().all(|&inst| tag(inst) == Some(first)));
    cx.with_attachment(Attachments::EMPTY, MdKind::TBAA, first)
}
