//! Source locations and variable records. Neither counts as a use, so neither can change the code.
//!
//! A record stands just before an instruction. When that goes away the record passes to the next
//! one, or waits at the end of the block for the next instruction to be appended. An instruction that is put
//! before another goes after that one's records, so that a replacement sees what the original saw.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use super::{Function, Position};
use crate::{Block, Inst, MdRef, Value};

/// A [`Location`] of one function, or [`Loc::NONE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Loc(u32);

impl Loc {
    /// No location.
    pub const NONE: Self = Self(0);
}

/// A place in the source program: the fields of a `DILocation`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// The line, from 1; 0 if unknown.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u16,
    /// `isImplicitCode`
    pub implicit: bool,
    /// `atomRank`
    pub atom_rank: u8,
    /// `atomGroup`
    pub atom_group: u64,
    /// The scope; absent only if debug information was not read.
    pub scope: PackedOption<MdRef>,
    /// The `DILocation` of the call that this was inlined into.
    pub inlined_at: PackedOption<MdRef>,
    /// The node itself, if it is `distinct`.
    pub distinct: PackedOption<MdRef>,
}

/// A debug record of one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordId(u32);
entity_impl!(RecordId, "record");

/// The kind of a [`DebugRecord`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// `#dbg_value`
    Value,
    /// `#dbg_declare`
    Declare,
    /// `#dbg_declare_value`
    DeclareValue,
    /// `#dbg_assign`
    Assign {
        /// The `DIAssignID`.
        id: MdRef,
        /// The address that is stored to; `None` for `!{}`.
        address: Option<Value>,
        /// The expression on that address.
        address_expression: MdRef,
    },
    /// `#dbg_label`
    Label,
}

/// What a source variable holds from here on, or where a source label is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugRecord {
    /// Its kind.
    pub kind: RecordKind,
    /// The values that the expression reads; none for `!{}`. An erased instruction means poison.
    pub values: SmallVec<[Value; 2]>,
    /// Whether the values are written as a `DIArgList`.
    pub is_list: bool,
    /// The `DILocalVariable` or `DILabel`.
    pub variable: MdRef,
    /// The `DIExpression`; a label has none.
    pub expression: Option<MdRef>,
    /// Its location.
    pub loc: Loc,
}

impl DebugRecord {
    /// Every value that the record mentions.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let address = match &mut self.kind {
            RecordKind::Assign { address, .. } => address.as_mut(),
            _ => None,
        };
        self.values.iter_mut().chain(address)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Chain {
    first: PackedOption<RecordId>,
    last: PackedOption<RecordId>,
}

#[derive(Clone, Debug)]
struct Entry {
    /// `None` once removed.
    record: Option<DebugRecord>,
    next: PackedOption<RecordId>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct DebugTables {
    pub(super) locations: Vec<Location>,
    records: PrimaryMap<RecordId, Entry>,
    before: SecondaryMap<Inst, Chain>,
    trailing: SecondaryMap<Block, Chain>,
    /// The records that mention each instruction, and perhaps some that no longer do.
    mentions: SecondaryMap<Inst, SmallVec<[RecordId; 2]>>,
}

impl DebugTables {
    pub(super) fn clear(&mut self) {
        self.locations.clear();
        self.records.clear();
        self.before.clear();
        self.trailing.clear();
        self.mentions.clear();
    }

    fn chain_at(&mut self, at: Position) -> &mut Chain {
        match at {
            Position::Before(inst) => &mut self.before[inst],
            Position::End(block) => &mut self.trailing[block],
        }
    }

    fn join(&mut self, front: Chain, back: Chain) -> Chain {
        let Some(last) = front.last.expand() else { return back };
        self.records[last].next = back.first;
        Chain { first: front.first, last: if back.last.is_some() { back.last } else { front.last } }
    }

    fn move_chain(&mut self, from: Position, to: Position) {
        let (front, back) = (std::mem::take(self.chain_at(from)), *self.chain_at(to));
        *self.chain_at(to) = self.join(front, back);
    }

    #[inline]
    pub(super) fn hand_over(&mut self, inst: Inst, heir: Position) {
        if self.before[inst].first.is_some() {
            self.move_chain(Position::Before(inst), heir);
        }
    }

    #[inline]
    pub(super) fn adopt_trailing(&mut self, block: Block, inst: Inst) {
        if !self.records.is_empty() && self.trailing[block].first.is_some() {
            self.move_chain(Position::End(block), Position::Before(inst));
        }
    }

    pub(super) fn drop_trailing(&mut self, block: Block) {
        let mut at = self.trailing[block].first;
        while let Some(id) = at.expand() {
            self.records[id].record = None;
            at = self.records[id].next;
        }
    }

    #[inline]
    pub(super) fn replace(&mut self, old: Inst, new: Value) {
        if self.mentions[old].is_empty() {
            return;
        }
        let ids = std::mem::take(&mut self.mentions[old]);
        for &id in &ids {
            let values = self.records[id].record.iter_mut().flat_map(DebugRecord::values_mut);
            values.filter(|value| **value == old.into()).for_each(|value| *value = new);
        }
        if let Some(new) = new.as_inst() {
            self.mentions[new].extend(ids);
        }
    }

    fn store(&mut self, id: RecordId, mut record: DebugRecord) {
        for inst in record.values_mut().filter_map(|value| value.as_inst()) {
            if self.mentions[inst].last() != Some(&id) {
                self.mentions[inst].push(id);
            }
        }
        self.records[id].record = Some(record);
    }
}

/// Debug information.
impl Function {
    /// An instruction's location.
    #[inline]
    pub fn loc(&self, inst: Inst) -> Loc {
        self.insts[inst].loc
    }

    /// Sets an instruction's location.
    #[inline]
    pub fn set_loc(&mut self, inst: Inst, loc: Loc) {
        self.insts[inst].loc = loc;
    }

    /// A handle for a location. Equal locations need not get equal handles.
    #[inline]
    pub fn add_location(&mut self, location: Location) -> Loc {
        if self.debug.locations.last() != Some(&location) {
            self.debug.locations.push(location);
        }
        Loc(self.debug.locations.len() as u32)
    }

    /// What a handle stands for.
    #[inline]
    pub fn location(&self, loc: Loc) -> Option<&Location> {
        self.debug.locations.get((loc.0 as usize).wrapping_sub(1))
    }

    /// Whether the function has ever had a debug record.
    #[inline]
    pub fn has_records(&self) -> bool {
        !self.debug.records.is_empty()
    }

    /// Adds a record after those already at a position.
    pub fn add_record(&mut self, at: Position, record: DebugRecord) -> RecordId {
        let id = self.debug.records.push(Entry { record: None, next: None.into() });
        self.debug.store(id, record);
        let front = *self.debug.chain_at(at);
        *self.debug.chain_at(at) = self.debug.join(front, Chain { first: id.into(), last: id.into() });
        id
    }

    /// Adds a record ahead of those already before an instruction.
    pub fn add_first_record(&mut self, inst: Inst, record: DebugRecord) -> RecordId {
        let later = std::mem::take(&mut self.debug.before[inst]);
        let id = self.add_record(Position::Before(inst), record);
        self.debug.before[inst] = self.debug.join(self.debug.before[inst], later);
        id
    }

    /// Moves the records before an instruction to after it.
    pub fn postpone_records(&mut self, inst: Inst) {
        self.debug.hand_over(inst, self.after(inst));
    }

    /// Replaces a record where it stands.
    pub fn set_record(&mut self, id: RecordId, record: DebugRecord) {
        self.debug.store(id, record);
    }

    /// Removes a record.
    pub fn remove_record(&mut self, id: RecordId) {
        self.debug.records[id].record = None;
    }

    /// A record, unless it was removed.
    pub fn record(&self, id: RecordId) -> Option<&DebugRecord> {
        self.debug.records[id].record.as_ref()
    }

    /// The records just before an instruction, in order.
    pub fn records_before(&self, inst: Inst) -> impl Iterator<Item = (RecordId, &DebugRecord)> {
        std::iter::successors(self.debug.before[inst].first.expand(), |&id| {
            self.debug.records[id].next.expand()
        })
        .filter_map(|id| Some((id, self.record(id)?)))
    }

    /// The records that mention an instruction.
    pub fn records_of(&self, inst: Inst) -> impl Iterator<Item = (RecordId, &DebugRecord)> {
        let value = Value::from(inst);
        self.debug.mentions[inst].iter().filter_map(|&id| Some((id, self.record(id)?))).filter(
            move |(_, record)| {
                record.values.contains(&value)
                    || matches!(record.kind, RecordKind::Assign { address, .. } if address == Some(value))
            },
        )
    }
}
