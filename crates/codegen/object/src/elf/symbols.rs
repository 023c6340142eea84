//! The symbol table.

use std::io::{self, Write};

use cranelift_entity::{EntityRef, SecondaryMap};
use object::elf::{self, SymbolBind, SymbolInfo, SymbolOther, SymbolType};
use object::write::elf::Sym;

use super::layout::Layout;
use super::{RELA, encoder, section_number};
use crate::Error;
use crate::image::{Definition, GroupId, SectionId, SymbolId};

const BLANK: Sym = Sym {
    section: None,
    st_name: 0,
    st_info: SymbolInfo(0),
    st_other: SymbolOther(0),
    st_shndx: elf::SHN_UNDEF,
    st_value: 0,
    st_size: 0,
};

/// The one table of the names of sections and symbols. They are nearly all distinct, so none is looked for.
///
/// It only borrows the names, which are written from where they are.
#[derive(Default)]
pub(super) struct Names<'a> {
    /// Each is preceded by a zero, and the table ends with one.
    entries: Vec<[&'a [u8]; 2]>,
    len: u32,
}

impl<'a> Names<'a> {
    /// Adds a name after a prefix, and returns the offset of the name itself.
    pub(super) fn add(&mut self, prefix: &'a [u8], name: &'a [u8]) -> u32 {
        let offset = self.len + 1 + prefix.len() as u32;
        self.entries.push([prefix, name]);
        self.len = offset + name.len() as u32;
        offset
    }

    pub(super) fn size(&self) -> u64 {
        u64::from(self.len) + 1
    }

    pub(super) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for [prefix, name] in &self.entries {
            out.write_all(&[0])?;
            if !prefix.is_empty() {
                out.write_all(prefix)?;
            }
            out.write_all(name)?;
        }
        out.write_all(&[0])
    }
}

#[derive(Default)]
pub(super) struct SymbolTable<'a> {
    pub(super) entries: Vec<u8>,
    /// For each entry, the number of its section if that is too large for the entry itself.
    pub(super) section_numbers: Vec<u8>,
    pub(super) names: Names<'a>,
    /// Where the name of each section is, just after the prefix that makes it that of its relocations.
    pub(super) section_names: SecondaryMap<SectionId, u32>,
    pub(super) local_count: u32,
    pub(super) of_symbol: SecondaryMap<SymbolId, u32>,
    pub(super) of_section: SecondaryMap<SectionId, u32>,
    pub(super) of_group: SecondaryMap<GroupId, u32>,
}

impl<'a> SymbolTable<'a> {
    pub(super) fn new(layout: &Layout<'a>) -> Result<Self, Error> {
        let image = layout.image;
        let mut table = Self::default();
        table.of_symbol.resize(image.symbols.len());
        table.of_group.resize(image.groups.len());
        table.section_names.resize(image.sections.len());
        table.entries.reserve((image.symbols.len() + image.sections.len()) * encoder().sym_size() as usize);
        table.names.entries.reserve(image.symbols.len() + image.sections.len());
        for (id, section) in &image.sections {
            let prefix = if layout.sections[id].relocations.is_empty() { b"" } else { RELA };
            table.section_names[id] = table.names.add(prefix, &section.key.name);
        }
        table.push(b"", BLANK);
        let local = |kind| Sym { st_info: SymbolInfo::new(elf::STB_LOCAL, kind), ..BLANK };
        if !image.source_name.is_empty() {
            table.push(image.source_name, Sym { st_shndx: elf::SHN_ABS, ..local(elf::STT_FILE) });
        }
        for id in image.sections.keys().filter(|&id| layout.sections[id].is_anchor) {
            table.of_section[id] =
                table.push(b"", Sym { section: Some(section_number(image, id)), ..local(elf::STT_SECTION) });
        }
        for (id, group) in image.groups.iter().filter(|(_, group)| group.signature.is_none()) {
            table.of_group[id] = table
                .push(&group.name, Sym { section: Some(1 + id.index() as u32), ..local(elf::STT_NOTYPE) });
        }
        for locals in [true, false] {
            table.local_count = table.count();
            for (id, symbol) in image.symbols.iter().filter(|(_, symbol)| symbol.is_local() == locals) {
                if !symbol.is_temporary() || layout.anchors[id] {
                    table.push_symbol(layout, id)?;
                }
            }
        }
        for (id, group) in &image.groups {
            if let Some(signature) = group.signature {
                table.of_group[id] = table.of_symbol[signature];
            }
        }
        Ok(table)
    }

    fn count(&self) -> u32 {
        (self.section_numbers.len() / 4) as u32
    }

    /// With an empty name, the entry's own stays.
    fn push(&mut self, name: &'a [u8], entry: Sym) -> u32 {
        let index = self.count();
        let st_name = if name.is_empty() { entry.st_name } else { self.names.add(b"", name) };
        let extended = encoder().symbol(&mut self.entries, &Sym { st_name, ..entry });
        self.section_numbers.extend(extended.unwrap_or(0).to_le_bytes());
        index
    }

    fn push_symbol(&mut self, layout: &Layout<'a>, id: SymbolId) -> Result<(), Error> {
        let (image, symbol) = (layout.image, &layout.image.symbols[id]);
        let mut entry = Sym {
            st_info: SymbolInfo::new(SymbolBind(symbol.binding() as u8), SymbolType(symbol.kind as u8)),
            st_other: SymbolOther(symbol.visibility as u8),
            ..BLANK
        };
        let (base, distance) = image.resolve(id);
        let mut name = if symbol.name.is_empty() { &b".L"[..] } else { &symbol.name };
        match (layout.locate(id), image.symbols[base].definition) {
            (Some((section, offset)), _) => {
                (entry.section, entry.st_value) = (Some(section_number(image, section)), offset);
                // A section that is named after its symbol has the name already.
                if let Some(start) = image.sections[section].key.name.strip_suffix(name) {
                    (entry.st_name, name) = (self.section_names[section] + start.len() as u32, b"");
                }
            }
            (_, Definition::Absolute(value)) => {
                (entry.st_shndx, entry.st_value) = (elf::SHN_ABS, value.wrapping_add(distance) as u64)
            }
            // References go straight to what it stands for.
            _ if base != id && symbol.is_local() => return Ok(()),
            _ if base != id => return Err(Error::new(&symbol.name, "an alias must lead to a definition")),
            (_, Definition::Common(align)) => {
                (entry.st_shndx, entry.st_value) = (elf::SHN_COMMON, align.bytes())
            }
            _ => {}
        }
        entry.st_size = layout.symbol_size(id);
        self.of_symbol[id] = self.push(name, entry);
        Ok(())
    }
}
