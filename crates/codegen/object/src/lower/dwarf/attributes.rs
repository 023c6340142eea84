//! Attributes from the fields of nodes. They are gathered, and then given to their entry all at once.

use gimli::constants::*;
use gimli::write::LineString;
use quillon_ir::{Const, DiField, DiKind, DiNode, MdRef};

use super::entries::{File, UnitBuilder};
use super::output::{Address, Table};
use super::tree::{EntryId, Expression, Value};

/// The bits of a node's `flags`.
pub(super) mod flag {
    /// Private, protected and public count from 1.
    pub(crate) const ACCESS: u64 = 3;
    pub(crate) const FORWARD: u64 = 1 << 2;
    pub(crate) const VIRTUAL: u64 = 1 << 5;
    pub(crate) const ARTIFICIAL: u64 = 1 << 6;
    pub(crate) const EXPLICIT: u64 = 1 << 7;
    pub(crate) const PROTOTYPED: u64 = 1 << 8;
    pub(crate) const OBJECT_POINTER: u64 = 1 << 10;
    pub(crate) const VECTOR: u64 = 1 << 11;
    pub(crate) const STATIC_MEMBER: u64 = 1 << 12;
    pub(crate) const LVALUE_REFERENCE: u64 = 1 << 13;
    pub(crate) const RVALUE_REFERENCE: u64 = 1 << 14;
    pub(crate) const EXPORT_SYMBOLS: u64 = 1 << 15;
    pub(crate) const BIT_FIELD: u64 = 1 << 19;
    pub(crate) const NO_RETURN: u64 = 1 << 20;
    pub(crate) const PASS_BY_VALUE: u64 = 1 << 22;
    pub(crate) const PASS_BY_REFERENCE: u64 = 1 << 23;
    pub(crate) const ENUM_CLASS: u64 = 1 << 24;
}

/// The bits of a subprogram's `spFlags`.
pub(super) mod subprogram_flag {
    pub(crate) const VIRTUALITY: u64 = 3;
    pub(crate) const LOCAL: u64 = 1 << 2;
    pub(crate) const DEFINITION: u64 = 1 << 3;
    pub(crate) const MAIN: u64 = 1 << 8;
    pub(crate) const DELETED: u64 = 1 << 9;
}

/// The flags that are an attribute each.
const PLAIN_FLAGS: [(u64, DwAt); 10] = [
    (flag::FORWARD, DW_AT_declaration),
    (flag::ARTIFICIAL, DW_AT_artificial),
    (flag::EXPLICIT, DW_AT_explicit),
    (flag::PROTOTYPED, DW_AT_prototyped),
    (flag::VECTOR, DW_AT_GNU_vector),
    (flag::LVALUE_REFERENCE, DW_AT_reference),
    (flag::RVALUE_REFERENCE, DW_AT_rvalue_reference),
    (flag::EXPORT_SYMBOLS, DW_AT_export_symbols),
    (flag::NO_RETURN, DW_AT_noreturn),
    (flag::ENUM_CLASS, DW_AT_enum_class),
];

/// A string up to this long is written in its entry, which takes less than a relocation does.
const MAX_INLINE_STRING: usize = 7;
/// How many names and qualifiers may hide whether a type is signed.
const MAX_TYPE_CHAIN: usize = 32;

/// A string of DWARF ends at its first zero byte.
pub(super) fn until_nul(text: &[u8]) -> &[u8] {
    std::ffi::CStr::from_bytes_until_nul(text).map_or(text, |text| text.to_bytes())
}

impl UnitBuilder<'_, '_> {
    #[inline]
    pub(super) fn set(&mut self, name: DwAt, value: Value) {
        self.attributes.push((name, value));
    }

    /// Gives the gathered attributes to an entry.
    pub(super) fn finish(&mut self, id: EntryId) {
        self.tree.set(id, self.attributes.drain(..));
    }

    #[inline]
    pub(super) fn flag(&mut self, name: DwAt, is_set: bool) {
        if is_set {
            self.set(name, Value::Flag);
        }
    }

    pub(super) fn number(&mut self, name: DwAt, value: u64) {
        let value = self.tree.unsigned(value);
        self.set(name, value);
    }

    pub(super) fn signed(&mut self, name: DwAt, value: i64) {
        let value = self.tree.signed(value);
        self.set(name, value);
    }

    pub(super) fn address(&mut self, name: DwAt, address: Address) {
        let value = self.tree.address(address);
        self.set(name, value);
    }

    pub(super) fn expression(&mut self, name: DwAt, expression: Expression<'_>) {
        let value = self.tree.expression(expression);
        self.set(name, value);
    }

    /// The attributes for the `flags` of any node.
    pub(super) fn common_flags(&mut self, flags: u64) {
        if let access @ 1.. = flags & flag::ACCESS {
            self.number(DW_AT_accessibility, 4 - access);
        }
        PLAIN_FLAGS.into_iter().for_each(|(bit, name)| self.flag(name, flags & bit != 0));
    }

    pub(super) fn text(&mut self, name: DwAt, node: &DiNode, field: DiField) {
        let Some(handle) = node.node(field) else { return };
        let offset = match self.shared.strings[handle] {
            Some(offset) => offset,
            None => match until_nul(self.cx.md_string(handle).unwrap_or_default()) {
                [] => return,
                short if short.len() <= MAX_INLINE_STRING => {
                    let value = self.tree.string(short);
                    return self.set(name, value);
                }
                long => {
                    let strings = &mut self.shared.sections.strings;
                    let offset = *self.shared.strings[handle].insert(strings.position());
                    strings.bytes.extend_from_slice(long);
                    strings.bytes.push(0);
                    offset
                }
            },
        };
        self.set(name, Value::Offset(Table::Strings, offset));
    }

    pub(super) fn refer(&mut self, name: DwAt, node: Option<MdRef>) {
        if let Some(entry) = node.and_then(|node| self.entry(node)) {
            self.set(name, Value::Entry(entry.id));
        }
    }

    pub(super) fn reference(&mut self, name: DwAt, node: &DiNode, field: DiField) {
        self.refer(name, node.node(field));
    }

    /// The line table's entry for the file of a node.
    pub(super) fn file_of(&mut self, node: &DiNode) -> Option<File> {
        let handle = node.node(DiField::File)?;
        if let Some(&known) = self.files.get(&handle) {
            return Some(known);
        }
        let (file, lines) = (self.cx.di_node(handle)?, &mut self.lines);
        let [directory, name] =
            [DiField::Directory, DiField::Filename].map(|part| until_nul(file.text(self.cx, part)));
        // Several nodes may spell one path in different ways.
        let path = match (directory, name) {
            ([], _) | (_, [b'/', ..]) => name.to_vec(),
            _ => [directory, name].join(&b'/'),
        };
        let file = *self.paths.entry(path).or_insert_with(|| {
            let directory = match directory {
                [] => lines.default_directory(),
                _ => lines.add_directory(LineString::String(directory.into())),
            };
            let id = lines.add_file(LineString::String(name.into()), directory, None);
            let next = self.file_numbers.len() as u32;
            File { id, number: Value::Small(*self.file_numbers.entry(id).or_insert(next)) }
        });
        self.files.insert(handle, file);
        Some(file)
    }

    pub(super) fn declared_at(&mut self, node: &DiNode) {
        if let line @ 1.. = node.int(DiField::Line)
            && let Some(file) = self.file_of(node)
        {
            self.set(DW_AT_decl_file, file.number);
            self.number(DW_AT_decl_line, line);
        }
    }

    fn is_signed(&self, ty: Option<MdRef>) -> bool {
        let node = |ty: Option<MdRef>| self.cx.di_node(ty?);
        let mut chain =
            std::iter::successors(node(ty), |ty| node(ty.node(DiField::BaseType))).take(MAX_TYPE_CHAIN);
        let is_pointer = |ty: &DiNode| {
            ty.kind() == DiKind::DerivedType && ty.int(DiField::Tag) == DW_TAG_pointer_type.0.into()
        };
        chain.find(|ty| ty.kind() == DiKind::BasicType || is_pointer(ty)).is_some_and(|ty| {
            [DW_ATE_signed, DW_ATE_signed_char].contains(&DwAte(ty.int(DiField::Encoding) as u8))
        })
    }

    /// A constant number of some type.
    pub(super) fn constant(&mut self, name: DwAt, constant: Const, ty: Option<MdRef>) {
        let cx = self.cx;
        let small = if self.is_signed(ty) {
            cx.as_i64(constant).map(|value| self.tree.signed(value))
        } else {
            cx.as_u64(constant).map(|value| self.tree.unsigned(value))
        };
        let bytes = || {
            let bits = cx.as_float_bits(constant).or_else(|| cx.as_int(constant)?.to_u128())?;
            Some(self.tree.block(bits.to_le_bytes().get(..cx.size_of(cx.const_type(constant)) as usize)?))
        };
        if let Some(value) = small.or_else(bytes) {
            self.set(name, value);
        }
    }
}
