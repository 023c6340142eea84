//! The entries of one unit, as they are stored and encoded.
//!
//! A C++ or Rust unit has hundreds of thousands of entries, so none owns an allocation, and one walk writes
//! them all. That is possible because every reference takes four bytes, which are filled in afterwards.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use gimli::constants::*;
use hashbrown::HashMap;

use super::output::{ADDRESS_SIZE, Address, OFFSET_SIZE, Output, Sections, Table};
use crate::lower::data::{push_signed, push_unsigned};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct EntryId(u32);
entity_impl!(EntryId);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RelocatedId(u32);
entity_impl!(RelocatedId);

/// The value of an attribute.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Flag,
    Small(u32),
    Entry(EntryId),
    Offset(Table, u32),
    /// Bytes in this form, which are at this position of [`Tree::encoded`], after their length.
    Encoded(DwForm, u32),
    /// Bytes in this form, with an address among them.
    Relocated(DwForm, RelocatedId),
}

impl Value {
    fn form(self) -> DwForm {
        match self {
            Self::Flag => DW_FORM_flag_present,
            Self::Small(_) => DW_FORM_udata,
            Self::Entry(_) => DW_FORM_ref4,
            Self::Offset(Table::Strings, _) => DW_FORM_strp,
            Self::Offset(..) => DW_FORM_sec_offset,
            Self::Encoded(form, _) | Self::Relocated(form, _) => form,
        }
    }
}

/// A location description.
#[derive(Clone, Copy)]
pub(super) enum Expression<'a> {
    Plain(&'a [u8]),
    /// Operations, then one whose operand is an address, then more.
    Addressed(&'a [u8], DwOp, Address, &'a [u8]),
}

impl<'a> Expression<'a> {
    /// Appends its length and its bytes up to the address, and gives what is left.
    pub(super) fn start(self, bytes: &mut Vec<u8>) -> Option<(Address, &'a [u8])> {
        match self {
            Self::Plain(all) => {
                push_unsigned(bytes, all.len() as u64);
                bytes.extend_from_slice(all);
                None
            }
            Self::Addressed(before, op, address, after) => {
                push_unsigned(bytes, (before.len() + 1 + usize::from(ADDRESS_SIZE) + after.len()) as u64);
                bytes.extend_from_slice(before);
                bytes.push(op.0);
                Some((address, after))
            }
        }
    }
}

struct Relocated {
    /// Positions in [`Tree::encoded`], of the bytes before and after the address.
    around: [u32; 2],
    address: Address,
}

struct Node {
    tag: DwTag,
    /// In [`Tree::attributes`].
    attributes: Range<u32>,
    first_child: PackedOption<EntryId>,
    last_child: PackedOption<EntryId>,
    next: PackedOption<EntryId>,
}

impl Node {
    fn new(tag: DwTag) -> Self {
        Self { tag, attributes: 0..0, first_child: None.into(), last_child: None.into(), next: None.into() }
    }
}

/// The code of each abbreviation, by its tag, whether it has children, and the name and form of each attribute.
#[derive(Default)]
pub(super) struct Abbreviations(HashMap<Vec<[u16; 2]>, u32>);

impl Abbreviations {
    fn code(&mut self, shape: &[[u16; 2]], table: &mut Output) -> u32 {
        let next = self.0.len() as u32 + 1;
        *self.0.entry_ref(shape).or_insert_with(|| {
            table.number(next);
            shape.as_flattened().iter().chain(&[0, 0]).for_each(|&number| table.number(number));
            next
        })
    }
}

pub(super) struct Tree {
    nodes: PrimaryMap<EntryId, Node>,
    attributes: Vec<(DwAt, Value)>,
    /// Stretches of bytes, each after its length in four bytes. The first is empty.
    encoded: Vec<u8>,
    relocated: PrimaryMap<RelocatedId, Relocated>,
}

impl Tree {
    pub(super) const ROOT: EntryId = EntryId(0);

    pub(super) fn new() -> Self {
        Self {
            nodes: [Node::new(DW_TAG_compile_unit)].into_iter().collect(),
            attributes: Vec::new(),
            encoded: 0u32.to_le_bytes().into(),
            relocated: PrimaryMap::new(),
        }
    }

    pub(super) fn is_only_root(&self) -> bool {
        self.nodes.len() == 1
    }

    pub(super) fn tag(&self, id: EntryId) -> DwTag {
        self.nodes[id].tag
    }

    /// Makes a last child.
    pub(super) fn add(&mut self, parent: EntryId, tag: DwTag) -> EntryId {
        let id = self.nodes.push(Node::new(tag));
        match std::mem::replace(&mut self.nodes[parent].last_child, id.into()).expand() {
            Some(elder) => self.nodes[elder].next = id.into(),
            None => self.nodes[parent].first_child = id.into(),
        }
        id
    }

    /// Adds attributes to an entry, each in place of any that has its name.
    pub(super) fn set(&mut self, id: EntryId, attributes: impl Iterator<Item = (DwAt, Value)>) {
        let own = &mut self.nodes[id].attributes;
        for (name, value) in attributes {
            let present = own.start as usize..own.end as usize;
            if let Some(old) = self.attributes[present.clone()].iter_mut().find(|old| old.0 == name) {
                old.1 = value;
                continue;
            }
            if present.end != self.attributes.len() {
                own.start = self.attributes.len() as u32;
                self.attributes.extend_from_within(present);
            }
            self.attributes.push((name, value));
            own.end = self.attributes.len() as u32;
        }
    }

    fn store<T>(&mut self, encode: impl FnOnce(&mut Vec<u8>) -> T) -> (u32, T) {
        let start = self.encoded.len();
        self.encoded.extend(0u32.to_le_bytes());
        let result = encode(&mut self.encoded);
        let (length, bytes) = self.encoded[start..].split_first_chunk_mut().expect("it was just added");
        *length = (bytes.len() as u32).to_le_bytes();
        (start as u32, result)
    }

    fn stored(&self, position: u32) -> &[u8] {
        let (length, rest) = self.encoded[position as usize..].split_first_chunk().expect("it was stored");
        &rest[..u32::from_le_bytes(*length) as usize]
    }

    fn encode(&mut self, form: DwForm, encode: impl FnOnce(&mut Vec<u8>)) -> Value {
        Value::Encoded(form, self.store(encode).0)
    }

    #[inline]
    pub(super) fn unsigned(&mut self, value: u64) -> Value {
        u32::try_from(value)
            .map_or_else(|_| self.encode(DW_FORM_udata, |bytes| push_unsigned(bytes, value)), Value::Small)
    }

    pub(super) fn signed(&mut self, value: i64) -> Value {
        self.encode(DW_FORM_sdata, |bytes| push_signed(bytes, value))
    }

    /// A string that is written in its entry. It holds no zero.
    pub(super) fn string(&mut self, text: &[u8]) -> Value {
        self.encode(DW_FORM_string, |bytes| bytes.extend(text.iter().chain(&[0])))
    }

    pub(super) fn block(&mut self, block: &[u8]) -> Value {
        self.encode(DW_FORM_block, |bytes| _ = Expression::Plain(block).start(bytes))
    }

    pub(super) fn null_address(&mut self) -> Value {
        self.encode(DW_FORM_addr, |bytes| bytes.extend([0; ADDRESS_SIZE as usize]))
    }

    pub(super) fn address(&mut self, address: Address) -> Value {
        Value::Relocated(DW_FORM_addr, self.relocated.push(Relocated { around: [0, 0], address }))
    }

    pub(super) fn expression(&mut self, expression: Expression<'_>) -> Value {
        let (before, rest) = self.store(|bytes| expression.start(bytes));
        let Some((address, after)) = rest else { return Value::Encoded(DW_FORM_exprloc, before) };
        let around = [before, self.store(|bytes| bytes.extend_from_slice(after)).0];
        Value::Relocated(DW_FORM_exprloc, self.relocated.push(Relocated { around, address }))
    }

    pub(super) fn write(&self, abbreviations: &mut Abbreviations, sections: &mut Sections) {
        let out = &mut sections.entries;
        let start = out.open();
        out.bytes.extend([DW_UT_compile.0, ADDRESS_SIZE]);
        out.offset(Table::Abbreviations, 0);
        let mut offsets = vec![0; self.nodes.len()];
        let (mut references, mut shape) = (Vec::new(), Vec::new());
        // The next entry at each depth.
        let mut path = vec![Some(Self::ROOT)];
        while let Some(next) = path.pop() {
            let Some(id) = next else {
                out.bytes.extend((!path.is_empty()).then_some(0));
                continue;
            };
            let node = &self.nodes[id];
            path.push(node.next.expand());
            path.extend(node.first_child.map(Some));
            offsets[id.0 as usize] = (out.bytes.len() - start) as u32;
            let attributes = &self.attributes[node.attributes.start as usize..node.attributes.end as usize];
            shape.clear();
            shape.push([node.tag.0, node.first_child.is_some().into()]);
            shape.extend(attributes.iter().map(|(name, value)| [name.0, value.form().0]));
            out.number(abbreviations.code(&shape, &mut sections.abbreviations));
            for &(_, value) in attributes {
                match value {
                    Value::Flag => {}
                    Value::Small(number) => out.number(number),
                    Value::Entry(target) => {
                        references.push((out.position(), target));
                        out.bytes.extend([0; OFFSET_SIZE as usize]);
                    }
                    Value::Offset(table, offset) => out.offset(table, offset),
                    Value::Encoded(_, position) => out.bytes.extend_from_slice(self.stored(position)),
                    Value::Relocated(_, id) => {
                        let Relocated { around: [before, after], address } = self.relocated[id];
                        out.bytes.extend_from_slice(self.stored(before));
                        out.address(address);
                        out.bytes.extend_from_slice(self.stored(after));
                    }
                }
            }
        }
        for (position, target) in references {
            out.patch(position as usize, offsets[target.0 as usize]);
        }
        out.close(start);
    }
}
