//! Dead-store elimination: writes that nothing reads, wholly or at either end, and writes of what is there.

use quillon_alias::{Location, Walk};
use quillon_editing::{Changed, PassContext, erase_dead_recursively, note_lost_write};
use quillon_ir::{Builder, Function, Inst, MdKind, ModRef, Op, Value};
use smallvec::SmallVec;

use crate::memory::{Bulk, Contents, Liveness, MemoryEditor, Source, Start, edit_memory, length};

/// The writes that may be passed in search of what a location already holds.
const STEPS_FROM_LOAD: u32 = 32;
const STEPS_FOR_CONSTANT: u32 = 8;
/// A shortened write keeps whole words, since odd ends take more instructions than they save.
const WORD_BYTES: u64 = 8;

/// Removes writes that make no difference, and shortens those whose ends make none.
pub fn dse(function: &mut Function, cx: &mut PassContext) -> Changed {
    if !function.all_insts().any(|inst| is_candidate(function, inst)) {
        return Changed::Nothing;
    }
    let (mut dead, mut repeated, mut shortened) = (0, 0, 0);
    edit_memory(function, cx, |mut editor, (liveness, writes): &mut (Liveness, Vec<Inst>)| {
        // A second return can reach any read from any later call.
        if editor.ssa.has_returns_twice() {
            return;
        }
        let insts =
            editor.dominators.reverse_post_order().iter().flat_map(|&block| editor.function.insts(block));
        writes.extend(insts.filter(|&inst| {
            editor.ssa.access(inst).contains(ModRef::WRITE) && is_candidate(editor.function, inst)
        }));
        liveness.start_function();
        // Last first: a dead copy leaves the writes of its source dead.
        while let Some(write) = writes.pop() {
            let Some(location) = editor.aliases().destination(write) else { continue };
            let bulk = Bulk::of(editor.module, editor.function, write);
            match liveness.live_bytes(&mut editor, location, Start::After(write), bulk.is_some()) {
                Some(live) if live.is_empty() => {
                    note_lost_write(editor.module, editor.function, write);
                    dead += erase(&mut editor, write);
                }
                _ if is_already_there(&mut editor, write, location) => repeated += erase(&mut editor, write),
                Some(live) => {
                    shortened +=
                        usize::from(bulk.and_then(|bulk| shorten(&mut editor, write, bulk, live)).is_some())
                }
                None => {}
            }
        }
    });
    cx.count("dead writes removed", dead);
    cx.count("writes of the same contents removed", repeated);
    cx.count("writes shortened", shortened);
    Changed::Instructions.when(dead + repeated + shortened > 0)
}

#[inline]
fn is_candidate(function: &Function, inst: Inst) -> bool {
    use quillon_ir::Intrinsic::*;
    match function.op(inst) {
        Op::Store(access) => access.is_plain(),
        Op::Intrinsic(Memset | MemsetInline | Memcpy | MemcpyInline | Memmove, _) => {
            !function.is_volatile(inst)
        }
        _ => false,
    }
}

/// Erases a write at once with the loads that only it used, which would keep earlier writes alive.
fn erase(editor: &mut MemoryEditor, write: Inst) -> usize {
    let operands = SmallVec::<[Value; 4]>::from_slice(editor.function.operands(write));
    editor.function.erase(write);
    erase_dead_recursively(editor.module, editor.function, operands);
    1
}

fn is_already_there(editor: &mut MemoryEditor, write: Inst, location: Location) -> bool {
    // A write may change the type of memory, so types say nothing about the writes between.
    let location = location.with_tags(Default::default());
    let (function, cx) = (&*editor.function, &editor.module.cx);
    let (value, is_store) = match function.op(write) {
        Op::Store(_) => (function.operand(write, 0), true),
        _ => (function.operand(write, 1), false),
    };
    let ty = function.type_of(cx, value);
    match value.as_inst() {
        Some(load) if is_store && matches!(function.op(load), Op::Load(access) if access.is_plain()) => {
            let (mut aliases, ssa) = editor.analyses();
            aliases.location(load).is_some_and(|loaded| aliases.distance(&loaded, &location) == Some(0))
                && ssa.is_unchanged(&mut aliases, &location, load, write, STEPS_FROM_LOAD)
        }
        None if is_store || !ty.is_ptr() => {
            let start = editor.before(write);
            let clobber =
                editor.clobber(start, &location, &mut Walk { steps: STEPS_FOR_CONSTANT, floor: None });
            match editor.contents(clobber, &location) {
                Some(Contents::Repeated(byte)) if !is_store => byte == value,
                // A load may take padding and undef for zeros, but the store did not write those.
                Some(Contents::Stored(held, _)) if held != value && !editor.fills_its_bytes(held) => false,
                Some(contents) if is_store => {
                    matches!(Source::of(editor, contents, ty), Some(Source::Ready(held)) if held == value)
                }
                _ => false,
            }
        }
        _ => false,
    }
}

fn shorten(editor: &mut MemoryEditor, write: Inst, mut bulk: Bulk, live: std::ops::Range<u64>) -> Option<()> {
    let (module, cx) = (editor.module, &editor.module.cx);
    let (size, unit) = (bulk.size(cx)?, bulk.to.align.bytes().clamp(WORD_BYTES, 2 * WORD_BYTES));
    let (start, end) = (live.start / unit * unit, live.end.next_multiple_of(unit).min(size));
    (end - start < size).then_some(())?;
    note_lost_write(module, editor.function, write);
    let tags =
        cx.filter_attachments(editor.function.attachments(write), |kind, _| kind != MdKind::TBAA_STRUCT);
    let builder = &mut Builder::before(module, editor.function, write);
    bulk.to = bulk.to.advanced(builder, start);
    if !bulk.is_fill() {
        bulk.from = bulk.from.advanced(builder, start);
    }
    Bulk { length: length(cx, end - start), ..bulk }.overwrite(cx, editor.function, write);
    editor.function.set_attachments(write, tags);
    Some(())
}
