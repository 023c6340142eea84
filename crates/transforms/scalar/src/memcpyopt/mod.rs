//! Copies of memory: making them unnecessary, or cheaper.

mod fills;
mod forwarding;
mod in_place;
mod merging;

use quillon_editing::{Changed, PassContext};
use quillon_ir::{Align, Builder, Flags, Function, Inst, Intrinsic, MdKind, Op, Position, Value};

use crate::memory::{Bulk, Liveness, MemoryEditor, edit_memory};

/// The writes that may be passed in search of what a copy reads.
const STEPS: u32 = 100;

/// Joins stores into `memset`, makes copies read from where their bytes came from, and removes copies by
/// building values where they are wanted. The writes that this leaves dead are for [`dse`](crate::dse).
pub fn memcpyopt(function: &mut Function, cx: &mut PassContext) -> Changed {
    let (fills, has_copies) = cx.with_scratch(|cx, run| fills::form_fills(cx.module, function, run));
    cx.count("fills formed", fills);
    let changed = Changed::Instructions.when(fills > 0);
    if !has_copies {
        return changed;
    }
    cx.invalidate(changed);
    let counts = edit_memory(function, cx, |editor, (buffers, insts): &mut (Buffers, Vec<Inst>)| {
        let blocks = editor.dominators.reverse_post_order();
        let is_of_interest = |&inst: &Inst| {
            is_copy(editor.function, inst) || matches!(editor.function.op(inst), Op::Call(_) | Op::Invoke(_))
        };
        insts.extend(blocks.iter().flat_map(|&block| editor.function.insts(block)).filter(is_of_interest));
        buffers.liveness.start_function();
        buffers.merging.start_function(blocks.len());
        let mut copies = Copies { editor, buffers, counts: Counts::default() };
        insts.drain(..).for_each(|inst| copies.visit(inst));
        copies.counts
    });
    let events = [
        ("copies that change nothing removed", counts.erased),
        ("aggregate stores made copies", counts.from_stores),
        ("moves made copies", counts.from_moves),
        ("copies made fills", counts.filled),
        ("copies forwarded", counts.forwarded),
        ("arguments forwarded", counts.arguments),
        ("values built in place", counts.in_place),
        ("allocas merged", counts.merged),
    ];
    events.into_iter().for_each(|(event, count)| cx.count(event, count));
    changed | Changed::Instructions.when(events.iter().any(|event| event.1 > 0))
}

#[inline]
fn is_copy(function: &Function, inst: Inst) -> bool {
    match function.op(inst) {
        Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::Memmove, _) => true,
        Op::Store(_) => {
            function.operand(inst, 0).as_inst().is_some_and(|value| function.ty(value).is_aggregate())
        }
        _ => false,
    }
}

#[derive(Default)]
struct Buffers {
    liveness: Liveness,
    merging: merging::Merging,
}

#[derive(Default)]
struct Counts {
    erased: usize,
    from_stores: usize,
    from_moves: usize,
    filled: usize,
    forwarded: usize,
    arguments: usize,
    in_place: usize,
    merged: usize,
}

struct Copies<'a, 'b> {
    editor: MemoryEditor<'a>,
    buffers: &'b mut Buffers,
    counts: Counts,
}

impl Copies<'_, '_> {
    fn visit(&mut self, inst: Inst) {
        match self.editor.function.op(inst) {
            Op::Call(_) | Op::Invoke(_) => return self.forward_arguments(inst),
            Op::Store(_) => self.counts.from_stores += usize::from(self.store_to_copy(inst).is_some()),
            _ => {}
        }
        // After a second return, a stack object may be read where it seems dead.
        let Some(copy) = self.simplify_copy(inst).filter(|_| !self.editor.ssa.has_returns_twice()) else {
            return;
        };
        if self.build_in_place(inst, copy).is_some() {
            self.counts.in_place += 1;
        } else if self.merge_allocas(inst, copy).is_some() {
            self.counts.merged += 1;
        }
    }

    fn rewrite(&mut self, inst: Inst, bulk: Bulk) {
        self.editor.release_operands(inst);
        bulk.overwrite(&self.editor.module.cx, self.editor.function, inst);
        self.editor.ssa.note_changed_write(inst);
    }

    /// The static `alloca` that a value is, with its size and alignment.
    fn stack_object(&self, value: Value) -> Option<(Inst, u64, Align)> {
        let (function, cx) = (&*self.editor.function, &self.editor.module.cx);
        let alloca = value.as_inst().filter(|&inst| function.is_static_alloca(cx, inst))?;
        let Op::Alloca { align, kind: quillon_ir::AllocaKind::Plain, .. } = function.op(alloca) else {
            return None;
        };
        Some((alloca, function.alloca_size(cx, alloca)?, align))
    }

    /// Whether [`Copies::raise_alignment`] can give this alignment to the pointer `offset` bytes from `base`.
    fn can_align(&self, base: Value, offset: i64, align: Align) -> bool {
        align.at_offset(offset as u64) == align
            && (self.stack_object(base).is_some() || self.editor.values().alignment(base) >= align)
    }

    fn raise_alignment(&mut self, base: Value, wanted: Align) {
        if let Some(alloca) = base.as_inst()
            && let Op::Alloca { align, kind, allocated } = self.editor.function.op(alloca)
        {
            self.editor.function.set_op(alloca, Op::Alloca { align: align.max(wanted), kind, allocated });
        }
    }

    /// Drops the metadata that an access earned by using other memory than it now does.
    fn drop_alias_tags(&mut self, inst: Inst) {
        let kinds = [
            MdKind::TBAA,
            MdKind::TBAA_STRUCT,
            MdKind::ALIAS_SCOPE,
            MdKind::NOALIAS,
            MdKind::INVARIANT_LOAD,
            MdKind::INVARIANT_GROUP,
        ];
        let function = &mut *self.editor.function;
        let kept = self
            .editor
            .module
            .cx
            .filter_attachments(function.attachments(inst), |kind, _| !kinds.contains(&kind));
        function.set_attachments(inst, kept);
    }

    fn erase_lifetime_markers(&mut self, alloca: Inst) {
        let function = &*self.editor.function;
        let markers: smallvec::SmallVec<[Inst; 8]> =
            function.users(alloca).filter(|&user| is_lifetime_marker(function, user)).collect();
        markers.into_iter().for_each(|marker| self.editor.function.erase(marker));
    }

    /// Puts a static `alloca` inside another, or inside what an argument points to.
    fn house(&mut self, alloca: Inst, align: Align, base: Value, offset: i64) {
        self.erase_lifetime_markers(alloca);
        self.raise_alignment(base, align);
        let function = &mut *self.editor.function;
        if let Some(host) =
            base.as_inst().filter(|&host| function.op(host) != Op::Arg && function.comes_before(alloca, host))
        {
            function.place(host, Position::Before(alloca));
        }
        let pointer =
            Builder::before(self.editor.module, function, alloca).offset(Flags::INBOUNDS, base, offset);
        function.replace_and_erase(alloca, pointer);
        self.editor.release(pointer);
        self.editor.cache.forget_pointers();
    }
}

fn is_lifetime_marker(function: &Function, inst: Inst) -> bool {
    matches!(function.op(inst), Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _))
}
