//! Gives each piece its offset, and turns each reference into a number or a relocation.

use cranelift_entity::SecondaryMap;
use object::elf::{self, RelocationType};
use quillon_ir::Align;
use quillon_machine::{RelocKind, SymbolBinding, SymbolKind};

use crate::Error;
use crate::image::{Base, Content, Definition, Fixup, Image, PieceId, Run, SectionId, Size, SymbolId};

/// The most that one section may hold.
const MAX_SECTION_BYTES: u64 = 1 << 47;

/// What a relocation is relative to.
#[derive(Clone, Copy)]
pub enum Anchor {
    /// A symbol.
    Symbol(SymbolId),
    /// The start of a section.
    Section(SectionId),
}

/// A field that the linker fills.
#[derive(Clone, Copy)]
pub struct Relocation {
    /// Where it is in its section.
    pub offset: u64,
    /// How it is computed.
    pub kind: RelocationType,
    /// What it refers to.
    pub anchor: Anchor,
    /// What is added to that.
    pub addend: i64,
}

/// A field whose value is known.
#[derive(Clone, Copy)]
pub(crate) struct Patch {
    pub(crate) offset: u64,
    pub(crate) value: i64,
    pub(crate) bytes: u8,
}

#[derive(Clone, Default)]
pub(crate) struct SectionLayout {
    pub(crate) size: u64,
    pub(crate) align: Align,
    /// Whether a relocation needs a symbol for the section.
    pub(crate) is_anchor: bool,
    pub(crate) relocations: Vec<Relocation>,
    /// By rising offset.
    pub(crate) patches: Vec<Patch>,
}

pub(crate) struct Layout<'a> {
    pub(crate) image: &'a Image<'a>,
    pub(crate) offsets: SecondaryMap<PieceId, u64>,
    pub(crate) sections: SecondaryMap<SectionId, SectionLayout>,
    /// The symbols that relocations name.
    pub(crate) anchors: SecondaryMap<SymbolId, bool>,
}

pub(crate) fn size_of(content: &Content<'_>) -> u64 {
    match content {
        &Content::Data(_, size) => size,
        Content::Code(code) => code.function.code.len() as u64,
        Content::Assembled(section, _) => section.size,
    }
}

fn relocation_type(kind: RelocKind) -> RelocationType {
    match kind {
        RelocKind::Absolute64 => elf::R_X86_64_64,
        RelocKind::Absolute32 => elf::R_X86_64_32,
        RelocKind::Absolute32Signed => elf::R_X86_64_32S,
        RelocKind::Relative32 => elf::R_X86_64_PC32,
        RelocKind::Relative64 => elf::R_X86_64_PC64,
        RelocKind::Call => elf::R_X86_64_PLT32,
        RelocKind::Got => elf::R_X86_64_GOTPCREL,
        RelocKind::GotCall => elf::R_X86_64_GOTPCRELX,
        RelocKind::GotLoad => elf::R_X86_64_REX_GOTPCRELX,
        RelocKind::TlsGeneralDynamic => elf::R_X86_64_TLSGD,
        RelocKind::TlsLocalDynamic => elf::R_X86_64_TLSLD,
        RelocKind::TlsModuleOffset => elf::R_X86_64_DTPOFF32,
        RelocKind::TlsInitialExec => elf::R_X86_64_GOTTPOFF,
        RelocKind::TlsLocalExec => elf::R_X86_64_TPOFF32,
        RelocKind::Elf(number) => RelocationType(number.into()),
    }
}

impl<'a> Layout<'a> {
    pub(crate) fn new(image: &'a Image<'a>) -> Result<Self, Error> {
        let mut layout = Self {
            image,
            offsets: SecondaryMap::new(),
            sections: SecondaryMap::new(),
            anchors: SecondaryMap::new(),
        };
        layout.offsets.resize(image.pieces.len());
        layout.sections.resize(image.sections.len());
        layout.anchors.resize(image.symbols.len());
        for (id, piece) in &image.pieces {
            let section = &mut layout.sections[piece.section];
            layout.offsets[id] = piece.align.round_up(section.size);
            section.size = layout.offsets[id].saturating_add(size_of(&piece.content));
            section.align = section.align.max(piece.align);
            if section.size > MAX_SECTION_BYTES {
                return Err(Error::new(image.describe(id), "its section is larger than the address space"));
            }
        }
        for (id, piece) in &image.pieces {
            layout
                .resolve_piece(id, &piece.content)
                .map_err(|problem| Error::new(image.describe(id), problem))?;
        }
        Ok(layout)
    }

    /// The section that defines a symbol, and its offset there.
    #[inline]
    pub(crate) fn locate(&self, symbol: SymbolId) -> Option<(SectionId, u64)> {
        let (base, distance) = self.image.resolve(symbol);
        let Definition::At(piece, offset) = self.image.symbols[base].definition else { return None };
        Some((self.image.pieces[piece].section, (self.offsets[piece] + offset).wrapping_add_signed(distance)))
    }

    #[inline]
    pub(crate) fn symbol_size(&self, symbol: SymbolId) -> u64 {
        match self.image.symbols[symbol].size {
            Size::Unknown => 0,
            Size::Bytes(bytes) => bytes,
            Size::Through(piece) => {
                let start = self.locate(symbol).map_or(0, |(_, offset)| offset);
                self.offsets[piece] + size_of(&self.image.pieces[piece].content) - start
            }
        }
    }

    fn resolve_piece(&mut self, piece: PieceId, content: &Content<'_>) -> Result<(), &'static str> {
        let image = self.image;
        let (section, start) = (image.pieces[piece].section, self.offsets[piece]);
        match *content {
            Content::Code(ref code) => {
                self.sections[section].relocations.reserve(code.function.relocs.len());
                for (reloc, &symbol) in code.function.relocs.iter().zip(&image.targets[code.targets..]) {
                    let offset = start + u64::from(reloc.offset);
                    self.refer(section, offset, relocation_type(reloc.kind), symbol, reloc.addend);
                }
            }
            Content::Assembled(assembled, targets) => {
                for (reloc, &symbol) in assembled.relocs.iter().zip(&image.targets[targets..]) {
                    self.refer(
                        section,
                        start + reloc.offset,
                        RelocationType(reloc.kind.into()),
                        symbol,
                        reloc.addend,
                    );
                }
            }
            Content::Data(ref runs, _) => {
                let mut offset = start;
                for run in &image.runs[runs.clone()] {
                    offset += match run {
                        Run::Bytes(range) => range.len() as u64,
                        Run::Borrowed(bytes) => bytes.len() as u64,
                        Run::Zeros(count) => *count,
                        Run::Fixup(fixup) => {
                            self.resolve_fixup(section, offset, fixup)?;
                            fixup.bytes.into()
                        }
                    };
                }
            }
        }
        Ok(())
    }

    fn resolve_fixup(&mut self, section: SectionId, offset: u64, fixup: &Fixup) -> Result<(), &'static str> {
        let mut addend = fixup.addend;
        if let Base::Symbol(base) = fixup.base {
            let (base_section, base_offset) =
                self.locate(base).ok_or("it subtracts an address from another object")?;
            let data = &self.image.symbols[fixup.symbol];
            if let Some((symbol_section, symbol_offset)) = self.locate(fixup.symbol)
                && symbol_section == base_section
                && !self.image.sections[base_section].key.has(elf::SHF_MERGE)
                && (data.binding() != SymbolBinding::Weak && !fixup.through_plt || base_section != section)
                && data.kind != SymbolKind::Indirect
            {
                let value = (symbol_offset.wrapping_sub(base_offset) as i64).wrapping_add(addend);
                self.sections[section].patches.push(Patch { offset, value, bytes: fixup.bytes });
                return Ok(());
            } else if base_section != section {
                return Err("it subtracts an address that is in another section");
            }
            addend = addend.wrapping_add(offset.wrapping_sub(base_offset) as i64);
        }
        let kind = match (fixup.base == Base::Zero, fixup.bytes) {
            _ if fixup.base == Base::ThreadBlock => elf::R_X86_64_DTPOFF64,
            (true, 1) => elf::R_X86_64_8,
            (true, 2) => elf::R_X86_64_16,
            (true, 4) => elf::R_X86_64_32,
            (true, _) => elf::R_X86_64_64,
            (false, 1) => elf::R_X86_64_PC8,
            (false, 2) => elf::R_X86_64_PC16,
            (false, 4) if fixup.through_plt => elf::R_X86_64_PLT32,
            (false, 4) => elf::R_X86_64_PC32,
            (false, _) => elf::R_X86_64_PC64,
        };
        self.refer(section, offset, kind, fixup.symbol, addend);
        Ok(())
    }

    #[inline]
    fn refer(
        &mut self,
        section: SectionId,
        offset: u64,
        mut kind: RelocationType,
        symbol: SymbolId,
        mut addend: i64,
    ) {
        let data = &self.image.symbols[symbol];
        let relative = matches!(kind, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32);
        let plain = relative || matches!(kind, elf::R_X86_64_64 | elf::R_X86_64_32 | elf::R_X86_64_32S);
        let mut anchor = Anchor::Symbol(symbol);
        match self.locate(symbol) {
            // The linker finds a merged constant by its symbol, and an indirect function by its type.
            Some((home, place))
                if plain
                    && (data.is_local() || relative && data.binds_locally)
                    && !matches!(data.kind, SymbolKind::Indirect | SymbolKind::Tls)
                    && (data.names_section || !self.image.sections[home].key.has(elf::SHF_MERGE)) =>
            {
                addend = addend.wrapping_add(place as i64);
                let value = addend.wrapping_sub(offset as i64);
                if relative && home == section && i32::try_from(value).is_ok() {
                    return self.sections[section].patches.push(Patch { offset, value, bytes: 4 });
                }
                kind = if relative { elf::R_X86_64_PC32 } else { kind };
                anchor = Anchor::Section(home);
                self.sections[home].is_anchor = true;
            }
            Some(_) => self.anchors[symbol] = true,
            None => {
                let (base, distance) = self.image.resolve(symbol);
                (anchor, addend) = (Anchor::Symbol(base), addend.wrapping_add(distance));
                self.anchors[base] = true;
            }
        }
        self.sections[section].relocations.push(Relocation { offset, kind, anchor, addend });
    }
}
