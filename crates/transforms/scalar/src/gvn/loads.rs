//! Finding the value of a load in what dominates it.

use quillon_alias::{Extent, Location, Memory, ObjectKind, Walk};
use quillon_constfold::{constant_initializer, read_constant};
use quillon_editing::{Survivor, combine_into, drop_poison_promises};
use quillon_ir::{Block, Builder, Inst, MdKind, Op, Type, Value};

use super::Numbering;
use super::accesses::Sighting;
use crate::memory::{Contents, Source, is_bytes};

/// How many copies of a copy are followed.
const MAX_COPIES: usize = 4;

/// What a search has learnt of a location.
#[derive(Clone, Copy)]
pub(super) enum Found {
    /// Its value, with the load that read it, whose promises must then suit the new users.
    Value(Source, Option<Inst>),
    /// Only that it has not changed since this state.
    Since(Memory),
}

/// A question about the value of a location.
#[derive(Clone, Copy)]
pub(super) struct Query {
    pub(super) location: Location,
    pub(super) ty: Type,
    pub(super) state: Memory,
    /// The nearest dominating access of the address.
    pub(super) sighting: Option<Sighting>,
}

impl Numbering<'_, '_> {
    pub(super) fn visit_store(&mut self, store: Inst, block: Block) {
        let operands = self.editor.function.operands(store);
        let sighting = Sighting { at: store, block, value: operands[0], is_loaded: false };
        self.tables.accesses.add(&self.editor, self.editor.values().base_and_offset(operands[1]), sighting);
    }

    pub(super) fn visit_load(&mut self, load: Inst, block: Block) {
        let (module, ty) = (self.editor.module, self.editor.function.ty(load));
        let Some(location) = self.editor.aliases().location(load).filter(|at| at.extent.exact().is_some())
        else {
            return;
        };
        let address = self.editor.values().base_and_offset(location.pointer);
        let added = self.tables.accesses.add(
            &self.editor,
            address,
            Sighting { at: load, block, value: load.into(), is_loaded: true },
        );
        let is_stack = self.editor.aliases().object(location.pointer).kind == ObjectKind::Stack;
        let mut steps =
            if added.dominating.is_some() || is_stack { self.effort.steps } else { self.effort.blind_steps };
        let query = Query { location, ty, state: self.editor.before(load), sighting: added.dominating };
        let found = self.read_constant(address, ty).unwrap_or_else(|| self.search(query, &mut steps));
        let value = match found {
            Found::Value(source, origin) => {
                match (source, origin) {
                    (Source::Ready(_), Some(origin)) => {
                        combine_into(module, self.editor.function, origin, load, Survivor::Stays)
                    }
                    (_, origin) => {
                        origin.into_iter().for_each(|origin| self.drop_unenforced_promises(origin))
                    }
                }
                self.counts.loads += 1;
                source.build(&mut Builder::before(module, self.editor.function, load), ty)
            }
            Found::Since(state) if self.effort.joins_paths => {
                let Some(value) = self.join_paths(load, address, state, added.has_others) else { return };
                value
            }
            Found::Since(_) => return,
        };
        match self.editor.function.prev_inst(load) {
            Some(previous) => {
                self.tables.accesses.replace(added.entry, previous, value);
                self.replace(load, value);
            }
            None => {
                self.tables.accesses.replace(added.entry, load, value);
                self.editor.function.replace_all_uses(load, value);
                self.editor.release(load.into());
            }
        }
    }

    /// Readies a load to give its value to users that relied on none of its promises.
    pub(super) fn drop_unenforced_promises(&mut self, load: Inst) {
        if !self.is_never_poison(load) {
            drop_poison_promises(self.editor.module, self.editor.function, load);
        }
    }

    fn is_never_poison(&self, load: Inst) -> bool {
        self.editor.module.cx.attachment(self.editor.function.attachments(load), MdKind::NOUNDEF).is_some()
    }

    fn read_constant(&self, (base, offset): (Value, i64), ty: Type) -> Option<Found> {
        let initializer = constant_initializer(self.editor.module, base.as_global()?)?;
        let value = read_constant(self.editor.module, initializer, offset.try_into().ok()?, ty)?;
        Some(Found::Value(Source::Ready(value.into()), None))
    }

    pub(super) fn search(&mut self, mut query: Query, steps: &mut u32) -> Found {
        let mut first_clobber = None;
        for _ in 0..=MAX_COPIES {
            let seen =
                query.sighting.and_then(|sighting| Some((sighting.at, self.reuse(sighting, query.ty)?)));
            let mut walk = Walk { steps: *steps, floor: seen.map(|seen| seen.0) };
            let clobber = self.editor.clobber(query.state, &query.location, &mut walk);
            *steps = walk.steps;
            if let Some((_, found)) =
                seen.filter(|seen| clobber.dominates(self.editor.function, self.editor.dominators, seen.0))
            {
                return found;
            }
            first_clobber.get_or_insert(clobber);
            match self.editor.contents(clobber, &query.location) {
                Some(Contents::Copied(copy, source)) => {
                    let (base, offset) = self.editor.values().base_and_offset(source.pointer);
                    let address = (base, offset.wrapping_add(source.offset));
                    if let Some(found) = self.read_constant(address, query.ty) {
                        return found;
                    }
                    let sighting = self.tables.accesses.before(&self.editor, address, copy);
                    query = Query { location: source, state: self.editor.before(copy), sighting, ..query };
                }
                contents => {
                    match contents.and_then(|contents| Source::of(&self.editor, contents, query.ty)) {
                        Some(source) => return Found::Value(source, None),
                        None => break,
                    }
                }
            }
        }
        Found::Since(first_clobber.unwrap_or(query.state))
    }

    /// The value of type `ty` that an access of the same address shows to be there.
    fn reuse(&self, sighting: Sighting, ty: Type) -> Option<Found> {
        let (function, cx) = (&*self.editor.function, &self.editor.module.cx);
        let from = function.type_of(cx, sighting.value);
        let origin = sighting
            .value
            .as_inst()
            .filter(|&inst| sighting.is_loaded && matches!(function.op(inst), Op::Load(_)));
        if from == ty {
            return Some(Found::Value(Source::Ready(sighting.value), origin));
        }
        let (size, room) = (cx.store_size_of(ty), cx.store_size_of(from));
        // Loading spreads the poison of any byte over its lane, skips padding, and gives an integer no provenance.
        let is_faithful = !sighting.is_loaded
            || !ty.is_ptr()
                && is_bytes(self.editor.module, from)
                && (size == room && !ty.is_vector() || origin.is_some_and(|load| self.is_never_poison(load)));
        (size <= room && is_faithful).then_some(())?;
        Some(Found::Value(Source::of(&self.editor, Contents::Stored(sighting.value, 0), ty)?, origin))
    }

    /// The location that a load would read if it had another address.
    pub(super) fn relocated(&self, load: Inst, (base, offset): (Value, i64)) -> Location {
        let size = self.editor.module.cx.store_size_of(self.editor.function.ty(load));
        Location::new(base, Extent::Onwards)
            .part(offset, size)
            .with_tags(self.editor.function.attachments(load))
    }
}
