//! Reading bytes from where they came from, rather than from a copy.

use quillon_alias::{Extent, Location, Walk, pointer_use};
use quillon_constfold::{constant_bytes, constant_initializer};
use quillon_ir::{Align, AttrKind, AttrPlace, Builder, Inst, Intrinsic, ModRef, Op, Type, Use, Value};

use super::{Copies, STEPS};
use crate::memory::{Aligned, Bulk, Contents, length};

/// How many copies of a copy one is forwarded through.
const MAX_FORWARDS: usize = 4;
/// A longer constant is not searched for being all one byte.
const MAX_SCANNED_BYTES: u64 = 4096;

impl Copies<'_, '_> {
    /// Makes a `memmove` of the store of an aggregate that was loaded for it.
    pub(super) fn store_to_copy(&mut self, store: Inst) -> Option<()> {
        let (mut aliases, ssa) = self.editor.analyses();
        let function = aliases.function;
        let load = function.operand(store, 0).as_inst().filter(|&load| function.use_count(load) == 1)?;
        let (Op::Load(read), Op::Store(written)) = (function.op(load), function.op(store)) else {
            return None;
        };
        let source = aliases.location(load).filter(|_| read.is_plain() && written.is_plain())?;
        ssa.is_unchanged(&mut aliases, &source.with_tags(Default::default()), load, store, STEPS)
            .then_some(())?;
        let bulk = Bulk {
            intrinsic: Intrinsic::Memmove,
            to: Aligned { pointer: function.operand(store, 1), align: written.align },
            from: Aligned { pointer: source.pointer, align: read.align },
            length: length(&aliases.module.cx, source.extent.exact()?),
        };
        self.rewrite(store, bulk);
        self.editor.erase(load);
        Some(())
    }

    /// Improves a copy by what its source holds. Gives it back if it is still a `memcpy`.
    pub(super) fn simplify_copy(&mut self, inst: Inst) -> Option<Bulk> {
        let module = self.editor.module;
        for round in 0.. {
            let mut copy = Bulk::of(module, self.editor.function, inst)?;
            let mut aliases = self.editor.aliases();
            let [to, from] = [aliases.destination(inst)?, aliases.source(inst)?]
                .map(|at| at.with_tags(Default::default()));
            if copy.size(&module.cx) == Some(0) || aliases.distance(&to, &from) == Some(0) {
                self.counts.erased += 1;
                self.editor.erase(inst);
                return None;
            }
            if copy.intrinsic == Intrinsic::Memmove && !aliases.may_write(inst, &from) {
                copy.intrinsic = Intrinsic::Memcpy;
                let op =
                    Op::intrinsic(copy.intrinsic).with_call_attrs(aliases.function.op(inst).call_attrs()?);
                self.editor.function.set_op(inst, op);
                self.counts.from_moves += 1;
            }
            match self
                .constant_byte(copy)
                .map(Contents::Repeated)
                .or_else(|| self.contents_before(inst, &from))
            {
                Some(Contents::Undefined) => {
                    // Erasing the copy could leave poison in place of undef. The fill costs no code.
                    self.counts.filled += 1;
                    self.rewrite(inst, Bulk::fill(copy.to, module.cx.undef(Type::I8).into(), copy.length));
                    return None;
                }
                Some(Contents::Repeated(byte)) => {
                    self.counts.filled += 1;
                    self.rewrite(inst, Bulk::fill(copy.to, byte, copy.length));
                    return None;
                }
                Some(Contents::Copied(first, origin)) if round < MAX_FORWARDS => {
                    if let Some(earlier) = self.intact_origin(first, &origin, inst) {
                        // The same source may overlap this destination, even where the two copies' did not.
                        let overlaps = self.editor.aliases().may_write(inst, &origin);
                        let intrinsic = if overlaps { Intrinsic::Memmove } else { Intrinsic::Memcpy };
                        let from = earlier.advanced(
                            &mut Builder::before(module, self.editor.function, inst),
                            origin.offset as u64,
                        );
                        self.rewrite(inst, Bulk { intrinsic, from, ..copy });
                        self.counts.forwarded += 1;
                        continue;
                    }
                }
                _ => {}
            }
            return (copy.intrinsic == Intrinsic::Memcpy).then_some(copy);
        }
        None
    }

    /// The byte that a copy's source consists of, if that is a constant.
    fn constant_byte(&self, copy: Bulk) -> Option<Value> {
        let (module, cx) = (self.editor.module, &self.editor.module.cx);
        let global = self.editor.values().base_and_offset(copy.from.pointer).0.as_global()?;
        let byte = if cx.is_zero(constant_initializer(module, global)?) {
            0
        } else {
            let size = copy.size(cx).filter(|&size| size <= MAX_SCANNED_BYTES)?;
            let (first, rest) =
                constant_bytes(module, copy.from.pointer.as_const()?)?.get(..size as usize)?.split_first()?;
            rest.iter().all(|byte| byte == first).then_some(*first)?
        };
        Some(cx.int(Type::I8, byte.into()).into())
    }

    pub(super) fn contents_before(&mut self, inst: Inst, location: &Location) -> Option<Contents> {
        let start = self.editor.before(inst);
        let clobber = self.editor.clobber(start, location, &mut Walk { steps: STEPS, floor: None });
        self.editor.contents(clobber, location)
    }

    /// The source of the copy `first`, if its part `origin` is still the same at `reader`.
    fn intact_origin(&mut self, first: Inst, origin: &Location, reader: Inst) -> Option<Aligned> {
        let copy = Bulk::of(self.editor.module, self.editor.function, first)?;
        let (mut aliases, ssa) = self.editor.analyses();
        let is_intact = copy.intrinsic == Intrinsic::Memcpy
            && aliases.distance(&aliases.destination(first)?, &aliases.source(first)?) != Some(0)
            && ssa.is_unchanged(&mut aliases, origin, first, reader, STEPS);
        is_intact.then_some(copy.from)
    }

    pub(super) fn forward_arguments(&mut self, call: Inst) {
        for index in 0..self.editor.function.call_args(&self.editor.module.cx, call).len() {
            self.counts.arguments += usize::from(self.forward_argument(call, index).is_some());
        }
    }

    /// Passes the original instead of a copy that the callee copies again, or only reads.
    fn forward_argument(&mut self, call: Inst, index: usize) -> Option<()> {
        let (module, function) = (self.editor.module, &*self.editor.function);
        let pointer = function.operand(call, index);
        let (_, room, room_align) = self.stack_object(pointer)?;
        let attrs = function.call_attrs(module, call, AttrPlace::Param(index));
        let copied = attrs.holding(AttrKind::ByVal).ty(AttrKind::ByVal);
        let (size, align) = match copied {
            Some(ty) => (
                module.cx.size_of(ty),
                attrs.holding(AttrKind::Align).align().unwrap_or(Align::ONE).max(module.cx.align_of(ty)),
            ),
            None => {
                let effect = pointer_use(module, function, Use { user: call, index });
                let spoils = [AttrKind::DeadOnReturn, AttrKind::DeadOnUnwind, AttrKind::Writable]
                    .into_iter()
                    .any(|kind| attrs.has(kind));
                (effect.captures.is_empty() && effect.access == ModRef::READ && !spoils)
                    .then_some((room, room_align))?
            }
        };
        let location = Location::new(pointer, Extent::Exactly(size));
        let Contents::Copied(first, origin) = self.contents_before(call, &location)? else { return None };
        let source = self.intact_origin(first, &origin, call)?;
        let mut aliases = self.editor.aliases();
        (copied.is_some() || !aliases.may_write(call, &origin) && !aliases.may_write(call, &location))
            .then_some(())?;
        (self.editor.function.type_of(&module.cx, source.pointer)
            == self.editor.function.type_of(&module.cx, pointer))
        .then_some(())?;
        if source.align.at_offset(origin.offset as u64) < align {
            let (base, offset) = self.editor.values().base_and_offset(source.pointer);
            self.can_align(base, offset.wrapping_add(origin.offset), align)
                .then(|| self.raise_alignment(base, align))?;
        }
        let original =
            source.advanced(&mut Builder::before(module, self.editor.function, call), origin.offset as u64);
        self.editor.function.set_operand(call, index, original.pointer);
        self.drop_alias_tags(call);
        Some(())
    }
}
