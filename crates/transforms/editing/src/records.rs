//! Keeping variables truthful. A variable keeps the value of its latest record, so an edit that drops a record,
//! changes a value in place or leaves a write out must say that the variable is unknown.

use quillon_ir::{
    Block, Context, DebugRecord, DiField, Function, Inst, Intrinsic, MdRef, Metadata, Module, Op, Position,
    RecordKind, Type, expression_operation_len,
};
use smallvec::{SmallVec, smallvec};

use crate::salvage_records;

/// The operations of a `DIExpression` that passes and code generation know.
#[expect(missing_docs)]
pub mod operation {
    pub const DEREF: u64 = 0x06;
    pub const CONSTU: u64 = 0x10;
    pub const CONSTS: u64 = 0x11;
    pub const AND: u64 = 0x1a;
    pub const MINUS: u64 = 0x1c;
    pub const MUL: u64 = 0x1e;
    pub const OR: u64 = 0x21;
    pub const PLUS: u64 = 0x22;
    pub const PLUS_UCONST: u64 = 0x23;
    pub const SHL: u64 = 0x24;
    pub const SHR: u64 = 0x25;
    pub const SHRA: u64 = 0x26;
    pub const XOR: u64 = 0x27;
    pub const DEREF_SIZE: u64 = 0x94;
    pub const STACK_VALUE: u64 = 0x9f;
    pub const FRAGMENT: u64 = 0x1000;
    pub const CONVERT: u64 = 0x1001;
    pub const ENTRY_VALUE: u64 = 0x1003;
    pub const ARG: u64 = 0x1005;
    /// The encodings that `CONVERT` takes.
    pub const ATE_SIGNED: u64 = 5;
    pub const ATE_UNSIGNED: u64 = 7;
}
use operation::{DEREF, FRAGMENT, STACK_VALUE};

/// How many type names and qualifiers may hide a variable's size.
const MAX_TYPE_CHAIN: usize = 32;
/// How many address computations are followed to an object.
const MAX_ADDRESS_CHAIN: usize = 16;
/// How many records at one place are searched for one that makes a new one needless.
const MAX_COMPARED: usize = 64;

/// Splits the words of a `DIExpression` into operations, each with its arguments.
pub fn expression_operations(mut words: &[u64]) -> impl Iterator<Item = &[u64]> + Clone {
    std::iter::from_fn(move || words.split_off(..expression_operation_len(*words.first()?).min(words.len())))
}

/// A record's expression up to its fragment, and that fragment's first bit and size.
pub fn split_fragment<'a>(cx: &'a Context, record: &DebugRecord) -> (&'a [u64], Option<(u64, u64)>) {
    let words = record.expression.and_then(|expression| cx.di_expression(expression)).unwrap_or_default();
    match expression_operations(words).last() {
        Some(&[FRAGMENT, start, bits]) => (&words[..words.len() - 3], Some((start, bits))),
        _ => (words, None),
    }
}

/// The expression of these operations, for a fragment or the whole.
pub fn join_fragment(cx: &Context, words: &[u64], fragment: Option<(u64, u64)>) -> MdRef {
    let fragment = fragment.into_iter().flat_map(|(start, bits)| [FRAGMENT, start, bits]);
    cx.add_metadata(Metadata::Expression(words.iter().copied().chain(fragment).collect()))
}

/// The size of a `DILocalVariable`, if its type states one.
pub fn variable_bits(cx: &Context, variable: MdRef) -> Option<u64> {
    let ty = cx.di_node(cx.di_node(variable)?.node(DiField::Type)?);
    let chain = std::iter::successors(ty, |ty| cx.di_node(ty.node(DiField::BaseType)?));
    chain.take(MAX_TYPE_CHAIN).map(|ty| ty.int(DiField::Size)).find(|&bits| bits > 0)
}

/// Where in memory a write goes, as far as address arithmetic shows.
pub struct Destination {
    /// What the address is computed from.
    pub object: Inst,
    /// The first byte and the size, if they are constants.
    pub bytes: Option<(u64, u64)>,
}

/// Where a store, a copy or a fill writes.
pub fn destination(cx: &Context, function: &Function, write: Inst) -> Option<Destination> {
    use Intrinsic::{Memcpy, MemcpyInline, Memmove, Memset, MemsetInline};
    let (pointer, size) = match (function.op(write), function.operands(write)) {
        (Op::Store(_), &[value, pointer]) => (pointer, Some(cx.store_size_of(function.type_of(cx, value)))),
        (
            Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, _),
            &[pointer, _, size, ..],
        ) => (pointer, size.as_const().and_then(|size| cx.as_u64(size))),
        _ => return None,
    };
    let (mut object, mut offset) = (pointer.as_inst()?, Some(0i64));
    for _ in 0..MAX_ADDRESS_CHAIN {
        let (Op::Gep(source), [base, indices @ ..]) = (function.op(object), function.operands(object)) else {
            break;
        };
        offset =
            offset.and_then(|offset| offset.checked_add(cx.gep_offset(source, indices.iter().copied())?));
        object = base.as_inst()?;
    }
    Some(Destination { object, bytes: offset.and_then(|offset| offset.try_into().ok()).zip(size) })
}

/// The record that makes a fragment of the variable of `like`, or all of it, unknown.
fn unknown(cx: &Context, like: &DebugRecord, fragment: Option<(u64, u64)>) -> DebugRecord {
    let is_same = split_fragment(cx, like) == (&[][..], fragment);
    DebugRecord {
        kind: RecordKind::Value,
        values: smallvec![cx.poison(Type::I1).into()],
        is_list: false,
        expression: if is_same { like.expression } else { Some(join_fragment(cx, &[], fragment)) },
        ..*like
    }
}

fn is_assignment(record: &DebugRecord) -> bool {
    !matches!(record.kind, RecordKind::Declare | RecordKind::Label)
}

/// Whether two records are about the same bits of the same instance of a variable.
fn is_same_subject(cx: &Context, function: &Function, a: &DebugRecord, b: &DebugRecord) -> bool {
    let instance = |record: &DebugRecord| function.location(record.loc).map(|location| location.inlined_at);
    a.variable == b.variable
        && instance(a) == instance(b)
        && split_fragment(cx, a).1 == split_fragment(cx, b).1
}

/// Records that were on a path which an edit cuts short.
#[derive(Default)]
pub struct Skipped(Vec<DebugRecord>);

impl Skipped {
    /// The records before some instructions.
    pub fn before(function: &Function, insts: impl IntoIterator<Item = Inst>) -> Self {
        if !function.has_records() {
            return Self::default();
        }
        let records = insts.into_iter().flat_map(|inst| function.records_before(inst));
        Self(records.filter(|(_, record)| is_assignment(record)).map(|(_, record)| record.clone()).collect())
    }

    /// The records of some blocks.
    pub fn within(function: &Function, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self::before(function, blocks.into_iter().flat_map(|block| function.insts(block)))
    }

    /// Makes their variables unknown from just before `inst` on.
    pub fn forget_before(&self, cx: &Context, function: &mut Function, inst: Inst) {
        self.forget_at(cx, function, Position::Before(inst));
    }

    /// Makes their variables unknown from a position on.
    pub fn forget_at(&self, cx: &Context, function: &mut Function, at: Position) {
        let mut forgotten = hashbrown::HashSet::new();
        for record in &self.0 {
            let fragment = split_fragment(cx, record).1;
            let instance = function.location(record.loc).map(|location| location.inlined_at);
            if forgotten.insert((record.variable, instance, fragment)) {
                function.add_record(at, unknown(cx, record, fragment));
            }
        }
    }

    /// Makes their variables unknown on entering a block, whose own first records then take effect.
    pub fn forget_entering(&self, cx: &Context, function: &mut Function, block: Block) {
        let Some(Position::Before(first)) = (!self.0.is_empty()).then(|| function.start_of(block)) else {
            return;
        };
        for record in &self.0 {
            let is_superseded = (function.records_before(first).take(MAX_COMPARED))
                .any(|(_, own)| is_assignment(own) && is_same_subject(cx, function, record, own));
            if !is_superseded {
                function.add_first_record(first, unknown(cx, record, split_fragment(cx, record).1));
            }
        }
    }

    /// Repeats the records, as they are, just before `inst`.
    pub fn repeat_before(&self, function: &mut Function, inst: Inst) {
        self.0.iter().for_each(|record| _ = function.add_record(Position::Before(inst), record.clone()));
    }
}

/// Frees the records from an instruction whose value is about to change.
#[inline]
pub fn release_records(module: &Module, function: &mut Function, inst: Inst) {
    if !function.has_records() {
        return;
    }
    salvage_records(module, function, inst);
    let left: SmallVec<[_; 2]> = function.records_of(inst).map(|(id, record)| (id, record.clone())).collect();
    for (id, mut record) in left {
        let poison = module.cx.poison(function.ty(inst)).into();
        record.values_mut().filter(|value| **value == inst.into()).for_each(|value| *value = poison);
        function.set_record(id, record);
    }
}

/// Whether a record says that its variable is in memory, at its one value or near it.
fn is_in_memory(cx: &Context, record: &DebugRecord) -> bool {
    match record.kind {
        RecordKind::Declare => true,
        RecordKind::Value if !record.is_list => {
            let operations = expression_operations(split_fragment(cx, record).0);
            operations.filter(|operation| *operation != [STACK_VALUE]).last() == Some(&[DEREF])
        }
        _ => false,
    }
}

/// Says that a write to a variable's memory, which is about to be erased or shortened, does not happen here.
#[inline]
pub fn note_lost_write(module: &Module, function: &mut Function, write: Inst) {
    let cx = &module.cx;
    let Some(Destination { object, bytes }) =
        function.has_records().then(|| destination(cx, function, write)).flatten()
    else {
        return;
    };
    let (residents, after) = (Residents::of(cx, function, object), function.after(write));
    for record in &residents.0 {
        let (words, whole) = split_fragment(cx, record);
        let held = whole.or_else(|| Some((0, variable_bits(cx, record.variable)?)));
        let part = bytes.zip(held).filter(|_| words.is_empty()).map(|((offset, size), (start, bits))| {
            let skipped = offset.saturating_mul(8).min(bits);
            (start.saturating_add(skipped), size.saturating_mul(8).min(bits - skipped))
        });
        let fragment = match part {
            Some((_, 0)) => continue,
            Some(part) if Some(part) != held => Some(part),
            _ => whole,
        };
        match after {
            Position::Before(next) => _ = function.add_first_record(next, unknown(cx, record, fragment)),
            end => _ = function.add_record(end, unknown(cx, record, fragment)),
        }
    }
}

/// The variables that live in one object.
pub struct Residents(SmallVec<[DebugRecord; 1]>);

impl Residents {
    fn of(cx: &Context, function: &Function, object: Inst) -> Self {
        let mut residents = SmallVec::<[DebugRecord; 1]>::new();
        for (_, record) in function.records_of(object).filter(|(_, record)| is_in_memory(cx, record)) {
            let mut known = residents.iter().rev().take(MAX_COMPARED);
            if !known.any(|other| is_same_subject(cx, function, record, other)) {
                residents.push(record.clone());
            }
        }
        Self(residents)
    }

    /// Prepares for an object to share its room: its variables are there only from where a record says so.
    pub fn sharing(cx: &Context, function: &mut Function, object: Inst) -> Self {
        let declared = function.records_of(object).filter(|(_, record)| record.kind == RecordKind::Declare);
        for (id, record) in declared.map(|(id, record)| (id, record.clone())).collect::<Vec<_>>() {
            let (words, fragment) = split_fragment(cx, &record);
            let expression = Some(join_fragment(cx, &[words, &[DEREF]].concat(), fragment));
            function.set_record(id, DebugRecord { kind: RecordKind::Value, expression, ..record });
        }
        Self::of(cx, function, object)
    }

    /// Says that the object holds them once `inst`, which ends no block, has run.
    pub fn present_after(&self, function: &mut Function, inst: Inst) {
        if let Some(next) = function.next_inst(inst) {
            self.0.iter().for_each(|record| _ = function.add_first_record(next, record.clone()));
        }
    }

    /// Says that the object no longer holds them from just before `inst` on.
    pub fn absent_before(&self, cx: &Context, function: &mut Function, inst: Inst) {
        for record in &self.0 {
            function.add_record(Position::Before(inst), unknown(cx, record, split_fragment(cx, record).1));
        }
    }
}
