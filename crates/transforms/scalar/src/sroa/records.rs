//! Following source variables from an object into its pieces, and from those into values.

use quillon_editing::expression_operations;
use quillon_ir::{Context, DebugRecord, DiField, Function, Inst, Metadata, Position, RecordKind, Value};
use smallvec::smallvec;

const DEREF: u64 = 0x06;
const FRAGMENT: u64 = 0x1000;
/// How many type names and qualifiers may hide a variable's size.
const MAX_TYPE_CHAIN: usize = 32;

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
                let is_simple = |operation: &[u64]| matches!(operation[0], DEREF | FRAGMENT);
                if expression_operations(words(cx, &record)).all(is_simple) && !records.contains(&record) {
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
            if let Some(record) = narrowed(cx, declaration, 0, bytes) {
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

fn words<'a>(cx: &'a Context, record: &DebugRecord) -> &'a [u64] {
    record.expression.and_then(|expression| cx.di_expression(expression)).unwrap_or_default()
}

fn variable_bits(cx: &Context, record: &DebugRecord) -> Option<u64> {
    let ty = cx.di_node(cx.di_node(record.variable)?.node(DiField::Type)?);
    let chain = std::iter::successors(ty, |ty| cx.di_node(ty.node(DiField::BaseType)?));
    chain.take(MAX_TYPE_CHAIN).map(|ty| ty.int(DiField::Size)).find(|&bits| bits > 0)
}

/// The declaration of what lies in some bytes of the object, unless that is only padding.
fn narrowed(cx: &Context, record: &DebugRecord, start: u64, bytes: u64) -> Option<DebugRecord> {
    let (offset, bits) = match (words(cx, record), variable_bits(cx, record)) {
        (&[FRAGMENT, offset, bits], _) => (offset, bits),
        ([], Some(bits)) => (0, bits),
        _ => return (start == 0).then(|| record.clone()),
    };
    let kept = bits.saturating_sub(start * 8).min(bytes * 8);
    if kept == bits {
        return Some(record.clone());
    }
    let fragment = (kept > 0).then(|| Metadata::Expression([FRAGMENT, offset + start * 8, kept].into()))?;
    Some(DebugRecord { expression: Some(cx.add_metadata(fragment)), ..record.clone() })
}
