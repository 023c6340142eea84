//! An object's sections, symbols and relocations without a file around them, for linking in memory.

use object::elf::{SectionFlags, SectionType};
use quillon_ir::{Align, GlobalId, Module};
use quillon_machine::{Assembled, CompiledFunction, SymbolBinding, SymbolKind};

use crate::elf::layout::Layout;
pub use crate::elf::layout::{Anchor, Relocation};
use crate::image::{Definition, Image};
pub use crate::image::{SectionId, SymbolId};
use crate::{Error, Options, elf};

/// A module as sections and symbols, with no offsets yet.
pub struct Lowered<'a>(Image<'a>);

/// The same, with everything placed within its section.
pub struct Arranged<'a>(Layout<'a>);

/// A section, as an object file would describe it.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    /// Its handle.
    pub id: SectionId,
    /// Its name, which others may share.
    pub name: &'a [u8],
    /// Its `sh_type`.
    pub kind: SectionType,
    /// Its `sh_flags`.
    pub flags: SectionFlags,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment.
    pub align: Align,
    /// The fields that [`Arranged::copy`] leaves to the linker.
    pub relocations: &'a [Relocation],
}

impl Section<'_> {
    /// Whether it has a flag.
    pub fn has(&self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }
}

/// Where a symbol is defined.
#[derive(Clone, Copy)]
pub enum Home {
    /// At this offset in a section.
    Section(SectionId, u64),
    /// It is this number.
    Absolute(i64),
    /// In zeroed space of this alignment, which the linker makes.
    Common(Align),
    /// Not by this object.
    Elsewhere,
}

/// A symbol, as an object file would describe it.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    /// Its handle.
    pub id: SymbolId,
    /// Its name; empty for a label of the object's own tables.
    pub name: &'a [u8],
    /// What it names.
    pub kind: SymbolKind,
    /// Who sees it.
    pub binding: SymbolBinding,
    /// Where it is.
    pub home: Home,
    /// Its size in bytes; 0 if that is not known.
    pub size: u64,
}

impl<'a> Lowered<'a> {
    /// Takes what [`write_object`](crate::write_object) does.
    pub fn new(
        module: &'a Module,
        functions: &'a [(GlobalId, CompiledFunction)],
        module_assembly: Option<&'a Assembled>,
    ) -> Result<Self, Error> {
        crate::lower_machine_code(module, functions, module_assembly, Options::default()).map(Self)
    }

    /// Gives everything its offset.
    pub fn arrange(&self) -> Result<Arranged<'_>, Error> {
        Layout::new(&self.0).map(Arranged)
    }

    /// The object file, saying where each section was loaded, as a debugger wants it.
    pub fn object_at(&self, address: &dyn Fn(SectionId) -> u64) -> Result<Vec<u8>, Error> {
        let mut file = Vec::new();
        elf::write(&self.0, address, &mut file).map(|()| file)
    }
}

impl Arranged<'_> {
    /// The sections, in the order of the file.
    pub fn sections(&self) -> impl ExactSizeIterator<Item = Section<'_>> {
        self.0.image.sections.iter().map(|(id, _)| self.section(id))
    }

    /// One section.
    #[inline]
    pub fn section(&self, id: SectionId) -> Section<'_> {
        let (key, placed) = (&self.0.image.sections[id].key, &self.0.sections[id]);
        let (size, align, relocations) = (placed.size, placed.align, &*placed.relocations);
        Section { id, name: &key.name, kind: key.kind, flags: key.all_flags(), size, align, relocations }
    }

    /// Writes a section's contents at the start of `out`.
    pub fn copy(&self, id: SectionId, mut out: &mut [u8]) -> Result<(), Error> {
        Ok(elf::write_contents(&self.0, id, &mut out)?)
    }

    /// The symbols, local ones included.
    pub fn symbols(&self) -> impl ExactSizeIterator<Item = Symbol<'_>> {
        self.0.image.symbols.iter().map(|(id, _)| self.symbol(id))
    }

    /// One symbol.
    #[inline]
    pub fn symbol(&self, id: SymbolId) -> Symbol<'_> {
        let (image, symbol) = (self.0.image, &self.0.image.symbols[id]);
        let (base, distance) = image.resolve(id);
        let home = match (self.0.locate(id), image.symbols[base].definition) {
            (Some((section, offset)), _) => Home::Section(section, offset),
            (_, Definition::Absolute(value)) => Home::Absolute(value.wrapping_add(distance)),
            (_, Definition::Common(align)) if base == id => Home::Common(align),
            _ => Home::Elsewhere,
        };
        let size = self.0.symbol_size(id);
        Symbol { id, name: &symbol.name, kind: symbol.kind, binding: symbol.binding(), home, size }
    }
}
