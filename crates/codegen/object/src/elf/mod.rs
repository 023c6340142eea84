//! Writes an image as an ELF relocatable object, in one pass and without holding the file in memory.
//!
//! Sections are numbered: groups, the image's own, their relocations, then the tables of symbols and names.

pub(crate) mod layout;
mod symbols;

use std::io::{self, Write};

use cranelift_entity::{EntityRef, SecondaryMap};
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader};
use object::{LittleEndian, elf};
use quillon_machine::{SymbolBinding, SymbolKind};
use smallvec::SmallVec;

use self::layout::{Anchor, Layout, Patch};
use self::symbols::SymbolTable;
use crate::Error;
use crate::image::{Content, GroupId, Image, Run, SectionId};

const RELA: &[u8] = b".rela";

fn encoder() -> Encoder<LittleEndian> {
    Encoder::new(LittleEndian, true, elf::EM_X86_64)
}

fn section_number(image: &Image<'_>, section: SectionId) -> u32 {
    (1 + image.groups.len() + section.index()) as u32
}

/// What a section of the file holds.
enum Body<'a> {
    Image(SectionId),
    Relocations(SectionId),
    Bytes(&'a [u8]),
    Names,
}

/// `address` gives each section's `sh_addr`.
pub(crate) fn write(
    image: &Image<'_>,
    address: &dyn Fn(SectionId) -> u64,
    out: &mut impl Write,
) -> Result<(), Error> {
    let (layout, encoder) = (Layout::new(image)?, encoder());
    let mut symbols = SymbolTable::new(&layout)?;
    let relocated: Vec<SectionId> =
        image.sections.keys().filter(|&id| !layout.sections[id].relocations.is_empty()).collect();
    let first_relocations = (1 + image.groups.len() + image.sections.len()) as u32;
    let symtab = first_relocations + relocated.len() as u32;

    let mut members = SecondaryMap::<GroupId, SmallVec<[u8; 24]>>::new();
    members.resize(image.groups.len());
    for (id, group) in &image.groups {
        members[id].extend_from_slice(&u32::from(group.is_comdat).to_le_bytes());
    }
    let numbered = image.sections.keys().map(|id| (id, section_number(image, id)));
    for (id, number) in numbered.chain(relocated.iter().copied().zip(first_relocations..)) {
        if let Some(group) = image.sections[id].key.group {
            members[group].extend_from_slice(&number.to_le_bytes());
        }
    }

    let names = &mut symbols.names;
    let mut sections = Vec::with_capacity(symtab as usize + 4);
    let group_name = names.add(b"", b".group");
    for id in image.groups.keys() {
        let header = SectionHeader {
            sh_name: group_name,
            sh_link: symtab,
            sh_info: symbols.of_group[id],
            ..encoder.comdat_section_header()
        };
        sections.push((header, Body::Bytes(&members[id])));
    }
    for (id, section) in &image.sections {
        let (key, placed) = (&section.key, &layout.sections[id]);
        let linked = key.linked_to.and_then(|symbol| layout.locate(symbol));
        let header = SectionHeader {
            sh_name: symbols.section_names[id],
            sh_type: key.kind,
            sh_flags: key.all_flags(),
            sh_addr: address(id),
            sh_size: placed.size,
            sh_link: linked.map_or(0, |(other, _)| section_number(image, other)),
            sh_addralign: placed.align.bytes(),
            sh_entsize: key.entry_size,
            ..SectionHeader::default()
        };
        sections.push((header, Body::Image(id)));
    }
    for &id in &relocated {
        let number = section_number(image, id);
        let group = image.sections[id].key.group.map_or(elf::SectionFlags(0), |_| elf::SHF_GROUP);
        let header = SectionHeader {
            sh_name: symbols.section_names[id] - RELA.len() as u32,
            sh_flags: elf::SHF_INFO_LINK | group,
            sh_size: layout.sections[id].relocations.len() as u64 * encoder.rel_size(true),
            sh_link: symtab,
            sh_info: number,
            ..encoder.relocation_section_header(true)
        };
        sections.push((header, Body::Relocations(id)));
    }
    let mut table = |name: &'static [u8], header: SectionHeader, body| {
        sections.push((SectionHeader { sh_name: names.add(b"", name), ..header }, body));
    };
    table(
        b".symtab",
        encoder.symtab_section_header(symtab + 1, symbols.local_count),
        Body::Bytes(&symbols.entries),
    );
    table(b".strtab", encoder.strtab_section_header(), Body::Names);
    if symtab >= elf::SHN_LORESERVE.into() {
        table(
            b".symtab_shndx",
            encoder.symtab_shndx_section_header(symtab),
            Body::Bytes(&symbols.section_numbers),
        );
    }

    let mut end = encoder.file_header_size();
    for (header, body) in &mut sections {
        match body {
            Body::Bytes(bytes) => header.sh_size = bytes.len() as u64,
            Body::Names => header.sh_size = symbols.names.size(),
            Body::Image(_) | Body::Relocations(_) => {}
        }
        // The linker aligns the contents in memory; in the file they need only suit its loads.
        header.sh_offset = end.next_multiple_of(header.sh_addralign.clamp(1, 64));
        end = if header.sh_type == elf::SHT_NOBITS { end } else { header.sh_offset + header.sh_size };
    }
    let count = sections.len() as u32;
    let file = FileHeaderLayout {
        e_shoff: end.next_multiple_of(8),
        section_num: count + 1,
        shstrtab_index: symtab + 1,
        ..Default::default()
    };
    Ok(write_file(&layout, &symbols, &file, &sections, out)?)
}

fn write_file(
    layout: &Layout<'_>,
    symbols: &SymbolTable,
    file: &FileHeaderLayout,
    sections: &[(SectionHeader, Body<'_>)],
    out: &mut impl Write,
) -> io::Result<()> {
    let (image, encoder) = (layout.image, encoder());
    let needs_gnu = image.sections.values().any(|section| section.key.has(elf::SHF_GNU_RETAIN))
        || (image.symbols.values())
            .any(|symbol| symbol.kind == SymbolKind::Indirect || symbol.binding() == SymbolBinding::Unique);
    let os_abi = if needs_gnu { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
    let header =
        FileHeader { os_abi, e_type: elf::ET_REL, e_machine: elf::EM_X86_64, ..FileHeader::default() };
    let mut buffer = Vec::new();
    encoder.file_header(&mut buffer, &header, file).map_err(io::Error::other)?;
    out.write_all(&buffer)?;

    let mut position = encoder.file_header_size();
    for (header, body) in sections.iter().filter(|(header, _)| header.sh_type != elf::SHT_NOBITS) {
        fill(out, 0, header.sh_offset - position)?;
        position = header.sh_offset + header.sh_size;
        match *body {
            Body::Bytes(bytes) => out.write_all(bytes)?,
            Body::Names => symbols.names.write(out)?,
            Body::Image(id) => write_contents(layout, id, out)?,
            Body::Relocations(id) => {
                for batch in layout.sections[id].relocations.chunks(256) {
                    buffer.clear();
                    for relocation in batch {
                        let r_sym = match relocation.anchor {
                            Anchor::Symbol(symbol) => symbols.of_symbol[symbol],
                            Anchor::Section(section) => symbols.of_section[section],
                        };
                        let rel = Rel {
                            r_offset: relocation.offset,
                            r_sym,
                            r_type: relocation.kind,
                            r_addend: relocation.addend,
                        };
                        encoder.relocation(&mut buffer, true, &rel);
                    }
                    out.write_all(&buffer)?;
                }
            }
        }
    }
    fill(out, 0, file.e_shoff - position)?;
    buffer.clear();
    encoder.null_section_header(&mut buffer, file);
    for batch in sections.chunks(256) {
        batch.iter().for_each(|(header, _)| encoder.section_header(&mut buffer, header));
        out.write_all(&buffer)?;
        buffer.clear();
    }
    Ok(())
}

fn fill(out: &mut impl Write, byte: u8, mut count: u64) -> io::Result<()> {
    let block = [byte; 64];
    while count > 0 {
        let step = count.min(block.len() as u64);
        out.write_all(&block[..step as usize])?;
        count -= step;
    }
    Ok(())
}

/// Writes a section's bytes in order, with its patches in their places.
struct Patcher<'a, W> {
    out: &'a mut W,
    position: u64,
    patches: &'a [Patch],
}

impl<W: Write> Patcher<'_, W> {
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let end = self.position + bytes.len() as u64;
        while let Some((patch, rest)) = self.patches.split_first().filter(|(patch, _)| patch.offset < end) {
            let (before, field) = bytes.split_at((patch.offset - self.position) as usize);
            self.out.write_all(before)?;
            match patch.bytes {
                4 => self.out.write_all(&(patch.value as i32).to_le_bytes())?,
                bytes => self.out.write_all(&patch.value.to_le_bytes()[..bytes.into()])?,
            }
            (bytes, self.patches) = (&field[patch.bytes.into()..], rest);
            self.position = patch.offset + u64::from(patch.bytes);
        }
        self.position = end;
        self.out.write_all(bytes)
    }

    fn fill_to(&mut self, byte: u8, end: u64) -> io::Result<()> {
        fill(self.out, byte, end - std::mem::replace(&mut self.position, end))
    }
}

pub(crate) fn write_contents(layout: &Layout<'_>, id: SectionId, out: &mut impl Write) -> io::Result<()> {
    const NOP: u8 = 0x90;
    let (image, section) = (layout.image, &layout.image.sections[id]);
    let padding = if section.key.has(elf::SHF_EXECINSTR) { NOP } else { 0 };
    let mut patcher = Patcher { out, position: 0, patches: &layout.sections[id].patches };
    for &piece in &section.pieces {
        patcher.fill_to(padding, layout.offsets[piece])?;
        match &image.pieces[piece].content {
            Content::Code(code) => patcher.write(&code.function.code)?,
            Content::Assembled(assembled, _) => {
                patcher.write(&assembled.bytes)?;
                patcher.fill_to(0, layout.offsets[piece] + assembled.size)?;
            }
            Content::Data(runs, _) => {
                for run in &image.runs[runs.clone()] {
                    match run {
                        Run::Bytes(range) => patcher.write(&image.bytes[range.clone()])?,
                        Run::Borrowed(bytes) => patcher.write(bytes)?,
                        Run::Zeros(count) => patcher.fill_to(0, patcher.position + count)?,
                        Run::Fixup(fixup) => patcher.write(&[0; 8][..fixup.bytes.into()])?,
                    }
                }
            }
        }
    }
    Ok(())
}
