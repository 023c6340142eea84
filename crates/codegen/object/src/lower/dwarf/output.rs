//! The bytes of the debug sections, and the fields in them that the linker fills in.

use cranelift_entity::EntityRef;
use gimli::write::Writer;
use gimli::{LittleEndian, SectionId as DebugSection};
use object::elf;
use quillon_ir::Align;
use quillon_machine::SymbolKind;

use crate::Error;
use crate::image::{Base, Definition, Fixup, SectionKey, Symbol, SymbolId};
use crate::lower::Lowering;
use crate::lower::data::push_unsigned;

/// The bytes of an address.
pub(super) const ADDRESS_SIZE: u8 = 8;
/// The bytes of an offset in a section.
pub(super) const OFFSET_SIZE: u8 = 4;
pub(super) const VERSION: u16 = 5;

/// A symbol's address plus a number. That of a thread-local symbol is its offset in the thread's block.
#[derive(Clone, Copy)]
pub(super) struct Address(pub(super) SymbolId, pub(super) i64);

impl From<Address> for gimli::write::Address {
    fn from(Address(symbol, addend): Address) -> Self {
        Self::Symbol { symbol: symbol.index(), addend }
    }
}

/// A section that others refer to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Table {
    Abbreviations,
    Strings,
    Lines,
    Ranges,
    Locations,
}

#[derive(Clone, Copy)]
enum Field {
    Address(Address),
    Offset(Table, u32),
}

#[derive(Default)]
pub(super) struct Output {
    pub(super) bytes: Vec<u8>,
    /// By rising position.
    fields: Vec<(usize, Field)>,
}

impl Output {
    /// The offset of the next byte. [`Lowering::add_debug_sections`] refuses a section in which this wraps.
    pub(super) fn position(&self) -> u32 {
        self.bytes.len() as u32
    }

    #[inline]
    pub(super) fn number(&mut self, value: impl Into<u64>) {
        push_unsigned(&mut self.bytes, value.into());
    }

    pub(super) fn address(&mut self, address: Address) {
        self.fields.push((self.bytes.len(), Field::Address(address)));
        self.bytes.extend([0; ADDRESS_SIZE as usize]);
    }

    pub(super) fn offset(&mut self, table: Table, offset: u32) {
        self.fields.push((self.bytes.len(), Field::Offset(table, offset)));
        self.bytes.extend([0; OFFSET_SIZE as usize]);
    }

    /// Starts a header with room for its length, and gives that place for [`Self::close`].
    pub(super) fn open(&mut self) -> usize {
        let start = self.bytes.len();
        self.bytes.extend([0; OFFSET_SIZE as usize]);
        self.bytes.extend(VERSION.to_le_bytes());
        start
    }

    pub(super) fn close(&mut self, start: usize) {
        self.patch(start, (self.bytes.len() - start - usize::from(OFFSET_SIZE)) as u32);
    }

    pub(super) fn patch(&mut self, position: usize, value: u32) {
        self.bytes[position..][..OFFSET_SIZE.into()].copy_from_slice(&value.to_le_bytes());
    }

    /// Where the next list of ranges or locations starts. All units share one header.
    pub(super) fn start_list(&mut self) -> u32 {
        if self.bytes.is_empty() {
            self.open();
            // No segments, and no array of offsets.
            self.bytes.extend([ADDRESS_SIZE, 0, 0, 0, 0, 0]);
        }
        self.position()
    }
}

impl Writer for Output {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> gimli::write::Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> gimli::write::Result<()> {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn write_address(&mut self, address: gimli::write::Address, size: u8) -> gimli::write::Result<()> {
        match address {
            gimli::write::Address::Constant(value) => self.write_udata(value, size)?,
            gimli::write::Address::Symbol { symbol, addend } => {
                self.address(Address(SymbolId::new(symbol), addend))
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Sections {
    pub(super) abbreviations: Output,
    pub(super) strings: Output,
    pub(super) lines: Output,
    pub(super) ranges: Output,
    pub(super) locations: Output,
    pub(super) entries: Output,
}

impl Lowering<'_> {
    pub(super) fn add_debug_sections(&mut self, mut sections: Sections) -> Result<(), Error> {
        if sections.entries.bytes.is_empty() {
            return Ok(());
        }
        sections.abbreviations.bytes.push(0);
        for lists in [&mut sections.ranges, &mut sections.locations] {
            if !lists.bytes.is_empty() {
                lists.close(0);
            }
        }
        // In the order of `Table`, and each after those that it refers to.
        let outputs = [
            (DebugSection::DebugAbbrev, sections.abbreviations),
            (DebugSection::DebugStr, sections.strings),
            (DebugSection::DebugLine, sections.lines),
            (DebugSection::DebugRngLists, sections.ranges),
            (DebugSection::DebugLocLists, sections.locations),
            (DebugSection::DebugInfo, sections.entries),
        ];
        let mut starts = Vec::new();
        for (id, output) in outputs {
            if output.bytes.len() > i32::MAX as usize {
                return Err(Error::new(
                    id.name().as_bytes(),
                    "debug information of more than 2 GiB in a section",
                ));
            }
            let start = (!output.bytes.is_empty()).then(|| self.add_debug_section(id, &output, &starts));
            starts.push(start);
        }
        Ok(())
    }

    /// Gives the symbol for its start.
    fn add_debug_section(
        &mut self,
        id: DebugSection,
        output: &Output,
        starts: &[Option<SymbolId>],
    ) -> SymbolId {
        self.image.runs.reserve(2 * output.fields.len() + 1);
        self.image.bytes.reserve(output.bytes.len());
        let mut written = 0;
        for &(position, field) in &output.fields {
            let (bytes, Address(symbol, addend)) = match field {
                Field::Address(address) => (ADDRESS_SIZE, address),
                Field::Offset(table, offset) => {
                    let start = starts[table as usize].expect("what is referred to was written");
                    (OFFSET_SIZE, Address(start, offset.into()))
                }
            };
            let is_thread_local = self.image.symbols[symbol].kind == SymbolKind::Tls;
            let base = if is_thread_local { Base::ThreadBlock } else { Base::Zero };
            if written < position {
                self.push_bytes(&output.bytes[written..position]);
            }
            self.push_fixup(Fixup { bytes, symbol, addend, base, through_plt: false });
            written = position + usize::from(bytes);
        }
        self.push_bytes(&output.bytes[written..]);
        let mut key = SectionKey::new(id.name().as_bytes(), elf::SHT_PROGBITS, elf::SectionFlags(0));
        // The linker moves each string by itself, which it only does for offsets from the section.
        let names_section = id == DebugSection::DebugStr;
        if names_section {
            (key.flags, key.entry_size) = (elf::SHF_MERGE | elf::SHF_STRINGS, 1);
        }
        let section = self.section(key);
        let definition = Definition::At(self.close_data(section, Align::ONE), 0);
        let name = if names_section { id.name().as_bytes() } else { b"" }.into();
        self.image.symbols.push(Symbol { name, definition, names_section, ..Symbol::default() })
    }
}
