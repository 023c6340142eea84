//! What the assembler hands back.

use std::ops::Index;

use super::{Cfi, Prelude};

/// An assembled text.
#[derive(Clone, Debug)]
pub struct Assembly {
    /// The first is `.text`, in which the text starts; the others follow in order of first use.
    pub sections: Vec<Section>,
    /// Every symbol that is defined or mentioned.
    pub symbols: Vec<Symbol>,
    /// The `.symver` directives.
    pub versions: Vec<SymbolVersion>,
    /// The macros and constants in force at the end.
    pub prelude: Prelude,
}

/// A position in [`Assembly::symbols`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SymbolId(pub usize);

/// A position in [`Assembly::sections`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SectionId(pub usize);

impl Index<SymbolId> for Assembly {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0]
    }
}

impl Index<SectionId> for Assembly {
    type Output = Section;

    fn index(&self, id: SectionId) -> &Section {
        &self.sections[id.0]
    }
}

bitflags::bitflags! {
    /// A section's flags, with ELF's values.
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub struct SectionFlags: u64 {
        /// `w`.
        const WRITE = 0x1;
        /// `a`.
        const ALLOC = 0x2;
        /// `x`.
        const EXECUTE = 0x4;
        /// `M`.
        const MERGE = 0x10;
        /// `S`.
        const STRINGS = 0x20;
        /// `o`.
        const LINK_ORDER = 0x80;
        /// `G`.
        const GROUP = 0x200;
        /// `T`.
        const TLS = 0x400;
        /// `R`.
        const RETAIN = 0x20_0000;
        /// `e`.
        const EXCLUDE = 0x8000_0000;
    }
}

/// A section's type; `as u32` gives ELF's number.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum SectionKind {
    /// `@progbits`.
    #[default]
    ProgBits = 1,
    /// `@note`.
    Note = 7,
    /// `@nobits`: zeros that take no room in the file.
    NoBits = 8,
    /// `@init_array`.
    InitArray = 14,
    /// `@fini_array`.
    FiniArray = 15,
    /// `@preinit_array`.
    PreinitArray = 16,
    /// `@unwind`.
    Unwind = 0x7000_0001,
}

/// The group that a section belongs to.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Group {
    /// The group's name.
    pub signature: String,
    /// Whether the linker keeps only one group of this name.
    pub comdat: bool,
}

/// One section. Offsets assume that it starts at a multiple of its alignment.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Section {
    /// Its name; sections in different groups may share one.
    pub name: String,
    /// Its type.
    pub kind: SectionKind,
    /// Its flags.
    pub flags: SectionFlags,
    /// The size of a mergeable section's entries.
    pub entry_size: u64,
    /// Its group.
    pub group: Option<Group>,
    /// With [`SectionFlags::LINK_ORDER`], a symbol in the section that it follows.
    pub linked_to: Option<SymbolId>,
    /// The largest alignment asked for, in bytes.
    pub alignment: u64,
    /// Its size in memory.
    pub size: u64,
    /// Its contents, with zeros under relocations; empty for [`SectionKind::NoBits`].
    pub bytes: Vec<u8>,
    /// Its relocations, by increasing offset.
    pub relocations: Vec<Relocation>,
    /// Its `.cfi_*` directives, each with the offset from which it holds.
    pub cfi: Vec<(u64, Cfi)>,
}

/// A field that the linker fills in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Relocation {
    /// The field's offset in its section.
    pub offset: u64,
    /// How the value is computed.
    pub kind: RelocationKind,
    /// The symbol, which may be a temporary label of this text.
    pub symbol: SymbolId,
    /// The addend, as ELF has it: -4 for a plain call.
    pub addend: i64,
}

macro_rules! relocation_kinds {
    ($($kind:ident $elf:ident $number:literal,)*) => {
        /// An x86-64 relocation type; `as u32` gives ELF's number.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum RelocationKind {
            $(#[doc = concat!("`", stringify!($elf), "`.")] $kind = $number,)*
        }
    };
}

relocation_kinds! {
    Absolute64 R_X86_64_64 1,
    Pc32 R_X86_64_PC32 2,
    Got32 R_X86_64_GOT32 3,
    Plt32 R_X86_64_PLT32 4,
    GotPcRel R_X86_64_GOTPCREL 9,
    Absolute32 R_X86_64_32 10,
    Absolute32Signed R_X86_64_32S 11,
    Absolute16 R_X86_64_16 12,
    Pc16 R_X86_64_PC16 13,
    Absolute8 R_X86_64_8 14,
    Pc8 R_X86_64_PC8 15,
    DtpOff64 R_X86_64_DTPOFF64 17,
    TpOff64 R_X86_64_TPOFF64 18,
    TlsGd R_X86_64_TLSGD 19,
    TlsLd R_X86_64_TLSLD 20,
    DtpOff32 R_X86_64_DTPOFF32 21,
    GotTpOff R_X86_64_GOTTPOFF 22,
    TpOff32 R_X86_64_TPOFF32 23,
    Pc64 R_X86_64_PC64 24,
    GotOff64 R_X86_64_GOTOFF64 25,
    GotPc32 R_X86_64_GOTPC32 26,
    Got64 R_X86_64_GOT64 27,
    GotPc64 R_X86_64_GOTPC64 29,
    Size32 R_X86_64_SIZE32 32,
    Size64 R_X86_64_SIZE64 33,
    GotPcRelX R_X86_64_GOTPCRELX 41,
    RexGotPcRelX R_X86_64_REX_GOTPCRELX 42,
}

/// What a symbol stands for.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Definition {
    /// The text only mentions it.
    #[default]
    Undefined,
    /// A place in a section.
    At {
        /// The section.
        section: SectionId,
        /// The offset in it.
        offset: u64,
    },
    /// A number.
    Absolute(i64),
    /// Zeroed space from `.comm` or `.lcomm`; if the binding is local, the caller allots it.
    Common {
        /// Its size.
        size: u64,
        /// Its alignment in bytes.
        alignment: u64,
    },
    /// Another name for a symbol that the text does not define. No relocation refers to an alias.
    Alias {
        /// That symbol.
        symbol: SymbolId,
        /// The distance from it.
        addend: i64,
    },
}

/// Which other objects see a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Binding {
    /// `.local`.
    Local,
    /// `.globl`.
    Global,
    /// `.weak`.
    Weak,
    /// `.type x, @gnu_unique_object`.
    Unique,
}

/// How far outside its linked module a symbol is seen; `as u8` gives ELF's number.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Visibility {
    /// No directive.
    #[default]
    Default,
    /// `.internal`.
    Internal,
    /// `.hidden`.
    Hidden,
    /// `.protected`.
    Protected,
}

/// What `.type` says of a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum SymbolKind {
    /// Nothing.
    #[default]
    None,
    /// Data.
    Object,
    /// Code.
    Function,
    /// Thread-local data; also set by a label in such a section or by a thread-local relocation.
    Tls,
    /// A function that returns the address to use.
    Indirect,
}

/// A name that the text defines or mentions.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Symbol {
    /// The name; empty for a temporary one.
    pub name: String,
    /// What it stands for.
    pub definition: Definition,
    /// The binding, if a directive gives one. Otherwise a defined symbol is local and any other is global.
    pub binding: Option<Binding>,
    /// Its visibility.
    pub visibility: Visibility,
    /// Its type.
    pub kind: SymbolKind,
    /// What `.size` gave.
    pub size: Option<u64>,
}

impl Symbol {
    /// Whether this is a numeric label, a use of `.` or a replaced value, which nothing outside can name.
    pub fn is_temporary(&self) -> bool {
        self.name.is_empty()
    }
}

/// `.symver symbol, name@VERSION`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct SymbolVersion {
    /// The symbol that gets another name.
    pub symbol: SymbolId,
    /// That name, with its `@`, `@@` or `@@@`.
    pub versioned_name: String,
    /// Whether the original name is dropped (`remove`).
    pub remove_original: bool,
}
