//! A module as sections, pieces and symbols, with no addresses yet.
//!
//! Nothing here depends on the size of code, so one image serves for machine code and for listings.
//! Code and large arrays are borrowed, and long runs of zeros are only counted.

use std::borrow::Cow;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use object::elf::{self, SectionFlags, SectionType};
use quillon_ir::Align;
use quillon_machine::{AsmSection, CompiledFunction, SymbolBinding, SymbolKind, SymbolVisibility};

/// A section of an object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SectionId(u32);
entity_impl!(SectionId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct GroupId(u32);
entity_impl!(GroupId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PieceId(u32);
entity_impl!(PieceId);

/// A symbol of an object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId);

/// What makes a section different from the others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct SectionKey<'a> {
    pub(crate) name: Cow<'a, [u8]>,
    pub(crate) kind: SectionType,
    /// Without those that `group` and `linked_to` imply.
    pub(crate) flags: SectionFlags,
    pub(crate) entry_size: u64,
    pub(crate) group: Option<GroupId>,
    pub(crate) linked_to: Option<SymbolId>,
}

impl<'a> SectionKey<'a> {
    pub(crate) fn new(name: impl Into<Cow<'a, [u8]>>, kind: SectionType, flags: SectionFlags) -> Self {
        Self { name: name.into(), kind, flags, entry_size: 0, group: None, linked_to: None }
    }

    pub(crate) fn has(&self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    pub(crate) fn is_zeroed(&self) -> bool {
        self.kind == elf::SHT_NOBITS
    }

    pub(crate) fn all_flags(&self) -> SectionFlags {
        let group = self.group.map_or(0, |_| elf::SHF_GROUP.0);
        SectionFlags(self.flags.0 | group | self.linked_to.map_or(0, |_| elf::SHF_LINK_ORDER.0))
    }
}

pub(crate) struct Section<'a> {
    pub(crate) key: SectionKey<'a>,
    pub(crate) pieces: smallvec::SmallVec<[PieceId; 4]>,
}

/// Sections that the linker keeps or drops together.
pub(crate) struct Group<'a> {
    pub(crate) name: Cow<'a, [u8]>,
    /// Whether only one group of this name is kept.
    pub(crate) is_comdat: bool,
    /// The symbol of the same name, if the object defines one.
    pub(crate) signature: Option<SymbolId>,
}

/// A stretch of a section.
pub(crate) struct Piece<'a> {
    pub(crate) section: SectionId,
    pub(crate) align: Align,
    pub(crate) content: Content<'a>,
}

pub(crate) enum Content<'a> {
    /// These of [`Image::runs`], and their size.
    Data(Range<usize>, u64),
    Code(Code<'a>),
    /// With the start of its relocations' symbols in [`Image::targets`].
    Assembled(&'a AsmSection, usize),
}

pub(crate) struct Code<'a> {
    pub(crate) function: &'a CompiledFunction,
    /// The start of its relocations' symbols in [`Image::targets`].
    pub(crate) targets: usize,
    pub(crate) handler: Option<Handler>,
}

/// What the unwinder needs to enter a function's landing pads.
#[derive(Clone, Copy)]
pub(crate) struct Handler {
    /// A word that holds the personality routine's address.
    pub(crate) personality: SymbolId,
    pub(crate) table: SymbolId,
}

#[derive(Clone)]
pub(crate) enum Run<'a> {
    /// These of [`Image::bytes`].
    Bytes(Range<usize>),
    Borrowed(&'a [u8]),
    Zeros(u64),
    Fixup(Fixup),
}

/// A field that holds `symbol + addend - base`.
#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    pub(crate) bytes: u8,
    pub(crate) symbol: SymbolId,
    pub(crate) addend: i64,
    pub(crate) base: Base,
    /// Whether the function's entry in the procedure linkage table will do for it.
    pub(crate) through_plt: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Base {
    Zero,
    /// The field's own address.
    Here,
    Symbol(SymbolId),
    /// The start of this module's thread-local variables.
    ThreadBlock,
}

impl Fixup {
    pub(crate) fn absolute(symbol: SymbolId) -> Self {
        Self { bytes: 8, symbol, addend: 0, base: Base::Zero, through_plt: false }
    }

    pub(crate) fn relative(symbol: SymbolId, base: Base) -> Self {
        Self { bytes: 4, symbol, addend: 0, base, through_plt: false }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Definition {
    #[default]
    Undefined,
    /// An offset in a piece; in a listing, of its text.
    At(PieceId, u64),
    /// Another symbol, which is not an alias once lowering is done, plus a distance.
    Alias(SymbolId, i64),
    Common(Align),
    Absolute(i64),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Size {
    #[default]
    Unknown,
    Bytes(u64),
    /// From the symbol to the end of this piece.
    Through(PieceId),
}

#[derive(Clone, Default)]
pub(crate) struct Symbol<'a> {
    /// Empty for a label that only this object's own tables need.
    pub(crate) name: Cow<'a, [u8]>,
    pub(crate) definition: Definition,
    pub(crate) stated_binding: Option<SymbolBinding>,
    pub(crate) visibility: SymbolVisibility,
    pub(crate) kind: SymbolKind,
    pub(crate) size: Size,
    /// Whether relative references mean this definition, even if the dynamic linker prefers another.
    pub(crate) binds_locally: bool,
    /// Whether it is the symbol that its section has anyway, under the same name.
    pub(crate) names_section: bool,
}

impl Symbol<'_> {
    pub(crate) fn binding(&self) -> SymbolBinding {
        self.stated_binding.unwrap_or(match self.definition {
            Definition::Undefined | Definition::Common(_) => SymbolBinding::Global,
            _ => SymbolBinding::Local,
        })
    }

    pub(crate) fn is_local(&self) -> bool {
        self.binding() == SymbolBinding::Local
    }

    /// Whether it stays out of the symbol table unless a relocation needs it there.
    pub(crate) fn is_temporary(&self) -> bool {
        self.is_local() && (self.name.is_empty() || self.name.starts_with(b".L") || self.names_section)
    }
}

#[derive(Default)]
pub(crate) struct Image<'a> {
    pub(crate) source_name: &'a [u8],
    pub(crate) sections: PrimaryMap<SectionId, Section<'a>>,
    pub(crate) groups: PrimaryMap<GroupId, Group<'a>>,
    pub(crate) pieces: PrimaryMap<PieceId, Piece<'a>>,
    pub(crate) symbols: PrimaryMap<SymbolId, Symbol<'a>>,
    pub(crate) runs: Vec<Run<'a>>,
    pub(crate) bytes: Vec<u8>,
    pub(crate) targets: Vec<SymbolId>,
}

impl Image<'_> {
    /// The symbol that an alias leads to and the distance from it; any other symbol itself.
    #[inline]
    pub(crate) fn resolve(&self, symbol: SymbolId) -> (SymbolId, i64) {
        match self.symbols[symbol].definition {
            Definition::Alias(base, distance) => (base, distance),
            _ => (symbol, 0),
        }
    }

    /// The name of a symbol at the start of a piece, or else of its section, for messages.
    pub(crate) fn describe(&self, piece: PieceId) -> &[u8] {
        let named =
            |symbol: &&Symbol<'_>| symbol.definition == Definition::At(piece, 0) && !symbol.name.is_empty();
        self.symbols
            .values()
            .find(named)
            .map_or(&self.sections[self.pieces[piece].section].key.name, |symbol| {
                symbol.name.strip_prefix(b".L").unwrap_or(&symbol.name)
            })
    }
}
