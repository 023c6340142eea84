//! Neighbouring stores of one byte, joined into a `memset`.

use quillon_editing::erase_dead_recursively;
use quillon_ir::{Function, Inst, MdKind, MemoryEffects, Module, Op, Type, Value};
use quillon_values::Values;

use super::is_copy;
use crate::memory::{Aligned, Bulk, length, repeated_byte};

#[derive(Clone, Copy)]
pub(super) struct Fill {
    inst: Inst,
    to: Aligned,
    base: Value,
    start: i64,
    end: i64,
    byte: u8,
}

impl Fill {
    #[inline]
    fn of(module: &Module, function: &Function, inst: Inst) -> Option<Self> {
        let cx = &module.cx;
        let (to, value, size) = match function.op(inst) {
            Op::Store(access) if access.is_plain() => {
                let value = function.operand(inst, 0).as_const()?;
                cx.attachment(function.attachments(inst), MdKind::NONTEMPORAL).is_none().then_some(())?;
                (
                    Aligned { pointer: function.operand(inst, 1), align: access.align },
                    value,
                    cx.store_size_of(cx.const_type(value)),
                )
            }
            _ => {
                let bulk = Bulk::of(module, function, inst).filter(|bulk| bulk.is_fill())?;
                (bulk.to, bulk.from.pointer.as_const()?, bulk.size(cx)?)
            }
        };
        let byte = repeated_byte(module, value).filter(|_| size > 0)?;
        let (base, start) = Values::new(module, function).base_and_offset(to.pointer);
        Some(Self { inst, to, base, start, end: start.checked_add_unsigned(size)?, byte })
    }
}

/// Gives the number of fills that it formed, and whether the function has any copy.
pub(super) fn form_fills(module: &Module, function: &mut Function, run: &mut Vec<Fill>) -> (usize, bool) {
    let (mut formed, mut has_copies) = (0, false);
    let mut block = Some(function.entry());
    while let Some(current) = block {
        let mut next = function.first_inst(current);
        while let Some(inst) = next {
            has_copies |= is_copy(function, inst);
            let fill = Fill::of(module, function, inst);
            // A run holds all the accesses of its stretch, and they write one byte, so their order is free.
            let ends_run = |first: &Fill| match fill {
                Some(fill) => (fill.base, fill.byte) != (first.base, first.byte),
                None => {
                    function.op(inst).is_terminator()
                        || function.memory_effects(module, inst) != MemoryEffects::NONE
                        || !function.always_continues(module, inst)
                }
            };
            if run.first().is_some_and(ends_run) {
                formed += join(module, function, run);
                run.clear();
            }
            run.extend(fill);
            next = function.next_inst(inst);
        }
        block = function.next_block(current);
    }
    (formed, has_copies)
}

fn join(module: &Module, function: &mut Function, run: &mut [Fill]) -> usize {
    run.sort_by_key(|fill| fill.start);
    let (mut rest, mut formed) = (&*run, 0);
    while let [first, _, ..] = rest {
        let (mut count, mut end) = (1, first.end);
        while let Some(next) = rest.get(count).filter(|next| next.start <= end) {
            (count, end) = (count + 1, end.max(next.end));
        }
        let (group, size) = (&rest[..count], end.abs_diff(first.start));
        rest = &rest[count..];
        // Code generation splits a short fill into stores again, so it must take fewer than there are.
        let has_fill = group.iter().any(|fill| !matches!(function.op(fill.inst), Op::Store(_)));
        if count == 1
            || !has_fill
                && size < 16
                && count as u64 <= (size / 8 + u64::from((size % 8).count_ones())).max(2)
        {
            continue;
        }
        let later = |a, b| if function.comes_before(a, b) { b } else { a };
        let last = group.iter().map(|fill| fill.inst).fold(first.inst, later);
        let byte = module.cx.int(Type::I8, first.byte.into()).into();
        Bulk::fill(first.to, byte, length(&module.cx, size)).overwrite(&module.cx, function, last);
        for fill in group.iter().filter(|fill| fill.inst != last) {
            quillon_editing::note_lost_write(module, function, fill.inst);
            function.erase(fill.inst);
        }
        erase_dead_recursively(module, function, group.iter().map(|fill| fill.to.pointer));
        formed += 1;
    }
    formed
}
