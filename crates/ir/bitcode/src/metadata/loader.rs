//! Turning metadata numbers into handles. A node is reserved when it is first named and defined from
//! a work list, so cycles and long chains need no recursion.

use quillon_ir::{Context, Location, MdRef, Metadata, Value};
use smallvec::SmallVec;

use super::State;
use super::table::{Item, Table};
use crate::bitstream::Record;
use crate::codes::metadata as code;
use crate::error::{Error, Result, ensure, lookup};
use crate::source::Source;
use crate::values::{Slot, Values};

/// How far the decoding of one table has come.
#[derive(Default)]
pub(super) struct Work {
    states: Vec<State>,
    /// Nodes that are reserved and not yet defined, with the positions of their records.
    pending: Vec<(MdRef, usize)>,
    /// For a node, and for the constants that it names.
    pub(super) record: Record,
    leaf: Record,
}

impl Work {
    pub(super) fn reset(&mut self, len: usize) {
        self.states.clear();
        self.states.resize(len, State::UNREAD);
        self.pending.clear();
    }
}

pub(crate) struct Loader<'l, 'a> {
    pub(super) cx: &'l Context,
    pub(super) source: &'l Source<'a>,
    pub(super) values: &'l Values<'l>,
    /// The number of the table's first item. Lower numbers are the module's.
    pub(super) first: u64,
    pub(super) table: &'l Table<'a>,
    pub(super) work: &'l mut Work,
}

impl Loader<'_, '_> {
    /// The metadata with this number, fully defined; `None` if it is left out.
    #[inline]
    pub(crate) fn get(&mut self, id: u64) -> Result<Option<MdRef>> {
        let handle = self.handle(id)?;
        if !self.work.pending.is_empty() {
            self.define_pending()?;
        }
        Ok(handle)
    }

    /// As [`Loader::get`], for a number that counts from 1 and uses 0 for nothing.
    #[inline]
    pub(crate) fn optional(&mut self, id: u64) -> Result<Option<MdRef>> {
        id.checked_sub(1).map_or(Ok(None), |id| self.get(id))
    }

    /// Metadata that cannot be left out.
    pub(crate) fn required(&mut self, id: u64) -> Result<MdRef> {
        self.get(id)?
            .ok_or_else(|| Error::unsupported("debug information as an operand, when it is left out"))
    }

    /// The fields of a `DILocation`. Only one that is distinct needs a node.
    pub(crate) fn location(&mut self, id: u64) -> Result<Location> {
        let mut record = std::mem::take(&mut self.work.record);
        let code = self.read_if(id, &mut record, |code| code == code::LOCATION)?;
        ensure(code == Some(code::LOCATION), "a debug record has no location")?;
        let (mut location, distinct) = self.decode_location(record.fields())?;
        self.work.record = record;
        if distinct {
            location.distinct = self.handle(id)?.into();
        }
        self.define_pending()?;
        Ok(location)
    }

    /// The values that a debug record's operand wraps, and whether they are a `DIArgList`.
    pub(crate) fn wrapped_values(&mut self, id: u64) -> Result<(SmallVec<[Value; 2]>, bool)> {
        let mut record = std::mem::take(&mut self.work.record);
        let is_list = self.read_if(id, &mut record, |code| code == code::ARG_LIST)? == Some(code::ARG_LIST);
        let mut values = SmallVec::new();
        for &member in if is_list { record.fields().0 } else { std::slice::from_ref(&id) } {
            let value = self.wrapped_value(member)?;
            ensure(value.is_some() || !is_list, "a `DIArgList` holds something that is not a value")?;
            values.extend(value);
        }
        self.work.record = record;
        Ok((values, is_list))
    }

    /// The value that metadata wraps, if it wraps one.
    pub(crate) fn wrapped_value(&mut self, id: u64) -> Result<Option<Value>> {
        let mut leaf = std::mem::take(&mut self.work.leaf);
        let code = self.read_if(id, &mut leaf, |code| code == code::VALUE)?;
        self.work.leaf = leaf;
        (code == Some(code::VALUE)).then(|| Ok(self.leaf_value()?.value)).transpose()
    }

    /// The value that the record in `leaf` wraps.
    fn leaf_value(&self) -> Result<Slot> {
        let [_ty, value] = self.work.leaf.fields().array()?;
        self.values.get(value)
    }

    /// As [`Table::read_if`], by number, in either table; `None` for a string.
    fn read_if(&self, id: u64, record: &mut Record, wanted: impl FnOnce(u64) -> bool) -> Result<Option<u64>> {
        let (table, index) = match id.checked_sub(self.first) {
            Some(index) => (self.table, index),
            None => (&self.source.metadata.table, id),
        };
        match *lookup(&table.items, index, "metadata")? {
            Item::String(_) => Ok(None),
            Item::Record(position) => table.read_if(position, record, wanted).map(Some),
        }
    }

    /// The handle for a number. Strings and constants are defined at once; a node may be only reserved.
    #[inline]
    pub(super) fn handle(&mut self, id: u64) -> Result<Option<MdRef>> {
        let Some(index) = id.checked_sub(self.first) else { return self.source.shared_metadata(self.cx, id) };
        match *lookup(&self.work.states, index, "metadata")? {
            State::UNREAD => self.first_handle(index as usize),
            state => Ok(state.handle()),
        }
    }

    #[inline(never)]
    fn first_handle(&mut self, index: usize) -> Result<Option<MdRef>> {
        let handle = match self.table.items[index] {
            Item::String(text) => Some(self.cx.add_metadata(Metadata::String(text.into()))),
            Item::Record(position) => {
                match self.table.read_if(position, &mut self.work.leaf, |code| code == code::VALUE)? {
                    code::VALUE => {
                        let slot = self.leaf_value()?;
                        if slot.value.as_const().is_none() {
                            return Err(Error::unsupported(
                                "a local value as metadata, outside a debug record",
                            ));
                        }
                        Some(self.cx.add_metadata(Metadata::Const(slot.static_constant()?)))
                    }
                    code if self.source.options.debug_info
                        || matches!(code, code::NODE | code::DISTINCT_NODE) =>
                    {
                        let handle = self.cx.reserve_metadata();
                        self.work.pending.push((handle, position));
                        Some(handle)
                    }
                    _ => None,
                }
            }
        };
        self.work.states[index] = State::new(handle);
        Ok(handle)
    }

    #[inline(never)]
    fn define_pending(&mut self) -> Result<()> {
        let mut record = std::mem::take(&mut self.work.record);
        while let Some((handle, position)) = self.work.pending.pop() {
            let code = self.table.read(position, &mut record)?;
            let node = self.decode_node(code, record.fields())?;
            self.cx.define_metadata(handle, node);
        }
        self.work.record = record;
        Ok(())
    }
}
