//! Building a value where it is copied to, instead of in a temporary: the call-slot optimisation, for any
//! number of calls and stores.
//!
//! All the temporary's accesses must lie on the one path that leads to the copy. The destination is then
//! written early, which must not show: nothing on that path may access it, and it must be dead wherever
//! control can leave the path.

use quillon_alias::{Extent, Location, for_each_pointer_use};
use quillon_editing::Residents;
use quillon_ir::{Builder, Captures, Inst, Intrinsic, ModRef, Op, Type};
use smallvec::SmallVec;

use super::{Copies, is_lifetime_marker};
use crate::memory::{Bulk, Contents, Start};

/// The most uses of the temporary, instructions on the path, and edges that leave it.
const MAX_USES: usize = 96;
const MAX_PATH: usize = 256;
const MAX_EXITS: usize = 8;

type Accesses = SmallVec<[Inst; 8]>;

impl Copies<'_, '_> {
    pub(super) fn build_in_place(&mut self, inst: Inst, copy: Bulk) -> Option<()> {
        let (module, cx) = (self.editor.module, &self.editor.module.cx);
        let (temporary, size, align) = self.stack_object(copy.from.pointer)?;
        let (base, offset) = self.editor.values().base_and_offset(copy.to.pointer);
        let (object, host) = (self.editor.aliases().object(base), base.as_inst()?);
        let is_suitable = copy.size(cx) == Some(size)
            && host != temporary
            && (self.editor.function.op(host) == Op::Arg || self.stack_object(base).is_some())
            && self.editor.function.ty(host) == self.editor.function.ty(temporary)
            && self.editor.aliases().is_writable(object)
            && self.editor.values().dereferenceable_bytes(base)
                >= size.checked_add(offset.try_into().ok()?)?
            && self.can_align(base, offset, align);
        is_suitable.then_some(())?;

        let accesses = self.accesses_of(temporary, inst)?;
        let (first, marker) =
            self.check_path(inst, &accesses, Location::new(base, Extent::Onwards).part(offset, size))?;
        let whole = Location::new(temporary.into(), Extent::Exactly(size));
        let is_fresh = matches!(self.contents_before(first, &whole), Some(Contents::Undefined));
        (is_fresh && self.editor.ssa.access(first).contains(ModRef::WRITE)).then_some(())?;

        if let Some(marker) = marker {
            self.editor.erase(marker);
            let early = Builder::before(module, self.editor.function, first).intrinsic(
                Intrinsic::LifetimeStart,
                Type::VOID,
                &[base],
            );
            self.editor.ssa.add_write_before(early, first);
        }
        accesses.into_iter().for_each(|access| self.drop_alias_tags(access));
        if self.editor.function.has_records() {
            let function = &mut *self.editor.function;
            let [built, copied] = [temporary, host].map(|object| Residents::sharing(cx, function, object));
            copied.absent_before(cx, function, first);
            copied.present_after(function, inst);
            built.absent_before(cx, function, inst);
        }
        self.editor.erase(inst);
        self.house(temporary, align, base, offset);
        Some(())
    }

    /// All that accesses a temporary or looks at its address, other than `copy`, if no pointer to it is kept.
    fn accesses_of(&self, temporary: Inst, copy: Inst) -> Option<Accesses> {
        let (function, mut accesses) = (&*self.editor.function, Accesses::new());
        for_each_pointer_use(self.editor.module, function, temporary, MAX_USES, |operand, effect| {
            let user = operand.user;
            if !effect.derives
                && user != copy
                && !is_lifetime_marker(function, user)
                && !accesses.contains(&user)
            {
                accesses.push(user);
            }
            let is_followed = !effect.derives || matches!(function.op(user), Op::Gep(_));
            // A callee may see the address, but has no pointer to the destination to compare it with.
            let is_hidden = effect.captures.is_empty() || function.op(user).call_info().is_some();
            (is_followed && is_hidden && !effect.captures.intersects(Captures::PROVENANCE)).then_some(())
        })?;
        (!accesses.is_empty()).then_some(accesses)
    }

    /// Goes back from the copy to the first of `accesses`. Gives that one, and any start of the
    /// destination's lifetime that must move before it.
    fn check_path(
        &mut self,
        copy: Inst,
        accesses: &[Inst],
        mut destination: Location,
    ) -> Option<(Inst, Option<Inst>)> {
        let (mut aliases, ssa) = self.editor.analyses();
        let (module, function) = (aliases.module, aliases.function);
        let object = aliases.object(destination.pointer);
        let (mut inst, mut left, mut marker) = (copy, accesses.len(), None);
        let mut exits = SmallVec::<[_; MAX_EXITS]>::new();
        for _ in 0..MAX_PATH {
            inst = match function.prev_inst(inst) {
                Some(previous) => previous,
                None => {
                    let block = function.block_of(inst)?;
                    let from = function.single_predecessor(block)?;
                    for to in function.successors(from).filter(|&to| to != block) {
                        (exits.len() < MAX_EXITS)
                            .then(|| exits.push((Start::Edge(from, to), destination)))?;
                    }
                    function.terminator(from)
                }
            };
            let starts_it = function.op(inst).as_intrinsic() == Some(Intrinsic::LifetimeStart)
                && function.operand(inst, 0) == object.value;
            if starts_it && marker.is_none() {
                marker = Some(inst);
                destination = Location::new(object.value, Extent::Exactly(aliases.object_size(object)?));
            } else if !ssa.access(inst).is_empty() && !aliases.mod_ref(inst, &destination).is_empty()
                || !function.always_continues(module, inst) && !aliases.is_dead_on_unwind(object)
            {
                return None;
            }
            left -= usize::from(accesses.contains(&inst));
            if left == 0 {
                let mut is_dead =
                    |(edge, location)| self.buffers.liveness.is_dead(&mut self.editor, location, edge);
                return exits.into_iter().all(&mut is_dead).then_some((inst, marker));
            }
        }
        None
    }
}
