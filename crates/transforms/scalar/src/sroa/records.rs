//! Following source variables from an object into its pieces, and from those into values.

use quillon_editing::operation::DEREF;
use quillon_editing::{join_fragment, split_fragment, variable_bits};
use quillon_ir::{Context, DebugRecord, Function, Inst, Position, RecordKind, Value};
use smallvec::smallvec;

/// The `#dbg_declare` records that one object had.
pub(super) struct Declarations(Vec<DebugRecord>);

impl Declarations {
    /// Removes an object's declarations, and keeps those that say it holds a variable or its address.
    pub(super) fn take(cx: &Context, function: &mut Function, object: Inst) -> Self {
        let mut records = Vec::new();
        if function.has_records() {
            let declared =
                function.records_of(object).filter(|(_, record)| record.kind == RecordKind::Declare);
            for (id, record) in declared.map(|(id, record)| (id, record.clone())).collect::<Vec<_>>() {
                function.remove_record(id);
                if matches!(split_fragment(cx, &record).0, [] | [DEREF, ..]) && !records.contains(&record) {
                    records.push(record);
                }
            }
        }
        Self(records)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says that from `at` on, the object starts with `value`.
    pub(super) fn describe(&self, cx: &Context, function: &mut Function, value: Value, at: Position) {
        for declaration in &self.0 {
            let bytes = cx.size_of(function.type_of(cx, value));
            if let Some(mut record) = narrowed(cx, declaration, 0, bytes) {
                // The first load is the value itself, and the variable is at the address that the rest give.
                if let ([DEREF, rest @ ..], fragment) = split_fragment(cx, &record) {
                    record.expression = Some(join_fragment(cx, &[rest, &[DEREF]].concat(), fragment));
                }
                function.add_record(
                    at,
                    DebugRecord { kind: RecordKind::Value, values: smallvec![value], ..record },
                );
            }
        }
    }

    /// Says that `piece` holds `bytes` of the object from `start` on.
    pub(super) fn declare(&self, cx: &Context, function: &mut Function, piece: Inst, start: u64, bytes: u64) {
        for record in self.0.iter().filter_map(|declaration| narrowed(cx, declaration, start, bytes)) {
            function
                .add_record(function.after(piece), DebugRecord { values: smallvec![piece.into()], ..record });
        }
    }
}

/// The declaration of what lies in some bytes of the object, unless that is only padding.
fn narrowed(cx: &Context, record: &DebugRecord, start: u64, bytes: u64) -> Option<DebugRecord> {
    let (words, fragment) = split_fragment(cx, record);
    let held = fragment.or_else(|| Some((0, variable_bits(cx, record.variable)?)));
    let Some((offset, bits)) = held.filter(|_| words.is_empty()) else {
        return (start == 0).then(|| record.clone());
    };
    let kept = bits.saturating_sub(start * 8).min(bytes * 8);
    if kept == bits {
        return Some(record.clone());
    }
    let expression = (kept > 0).then(|| join_fragment(cx, &[], Some((offset + start * 8, kept))))?;
    Some(DebugRecord { expression: Some(expression), ..record.clone() })
}
