//! Inline or module-level assembly once it is assembled, in ELF's terms.
//!
//! Names are shared: one that several texts mention, or a text and the IR, is one symbol. The code of inline
//! assembly is not here but in its function, with relocations to [`Symbol::Assembled`].

use cranelift_entity::{PrimaryMap, entity_impl};
use quillon_ir::Align;

use crate::{Symbol, UnwindOp};

/// A section of one [`Assembled`] text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AsmSectionId(u32);
entity_impl!(AsmSectionId, "section");

/// A symbol of one [`Assembled`] text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AsmSymbolId(u32);
entity_impl!(AsmSymbolId, "symbol");

/// What one text adds to the object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assembled {
    /// Each is appended to the object's section of the same description.
    pub sections: PrimaryMap<AsmSectionId, AsmSection>,
    /// Every symbol that it defines or mentions.
    pub symbols: PrimaryMap<AsmSymbolId, AsmSymbol>,
    /// Its `.symver` directives.
    pub versions: Vec<AsmVersion>,
}

/// What a text puts in one section.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AsmSection {
    /// The section's name.
    pub name: Vec<u8>,
    /// Its `sh_type`.
    pub kind: u32,
    /// Its `sh_flags`.
    pub flags: u64,
    /// Its `sh_entsize`.
    pub entry_size: u64,
    /// The name of its group, and whether the linker keeps only one group of that name.
    pub group: Option<(Vec<u8>, bool)>,
    /// A symbol in the section that it is kept and ordered with.
    pub linked_to: Option<AsmSymbolId>,
    /// The alignment of the first byte.
    pub align: Align,
    /// The size; what `bytes` lacks is zeros.
    pub size: u64,
    /// The contents.
    pub bytes: Vec<u8>,
    /// The references, by rising offset.
    pub relocs: Vec<AsmReloc>,
    /// What lies between each `.cfi_startproc` and its `.cfi_endproc`.
    pub frames: Vec<AsmFrame>,
}

/// A reference from an [`AsmSection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AsmReloc {
    /// Where the field is.
    pub offset: u64,
    /// The ELF number of the x86-64 relocation.
    pub kind: u8,
    /// What it refers to.
    pub symbol: AsmSymbolId,
    /// As ELF has it.
    pub addend: i64,
}

/// How to unwind through part of an [`AsmSection`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AsmFrame {
    /// Where the part starts.
    pub start: u64,
    /// Its length.
    pub size: u32,
    /// The rules from each offset on, counted from `start`.
    pub unwind: Vec<(u32, UnwindOp)>,
    /// `.cfi_signal_frame`
    pub is_signal_frame: bool,
}

/// What an [`AsmSymbol`] stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AsmDefinition {
    /// The text only mentions it.
    #[default]
    Undefined,
    /// An offset in one of the text's sections.
    At(AsmSectionId, u64),
    /// An offset in the code of the function that has the inline assembly.
    Code(u32),
    /// A number.
    Absolute(i64),
    /// Zeroed space of this size, from `.comm`, or from `.lcomm` if the binding is local.
    Common(u64, Align),
    /// Another symbol, plus a distance.
    Alias(AsmSymbolId, i64),
    /// A stand-in for something that the compiler passed as an operand. Nothing else about it counts.
    Operand(Symbol),
}

/// Which objects see a symbol. `as u8` gives ELF's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolBinding {
    /// Only this one.
    Local = 0,
    /// All.
    Global = 1,
    /// All, and another definition wins.
    Weak = 2,
    /// All, with one definition in the whole process.
    Unique = 10,
}

/// How far outside its linked module a symbol is seen. `as u8` gives ELF's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolVisibility {
    /// As its binding says.
    #[default]
    Default = 0,
    /// `.internal`
    Internal = 1,
    /// `.hidden`
    Hidden = 2,
    /// `.protected`
    Protected = 3,
}

/// What a symbol names. `as u8` gives ELF's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    /// Not stated.
    #[default]
    None = 0,
    /// Data.
    Object = 1,
    /// Code.
    Function = 2,
    /// Thread-local data.
    Tls = 6,
    /// A function that returns the address to use.
    Indirect = 10,
}

/// A name that a text defines or mentions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AsmSymbol {
    /// The name; empty for a label that nothing outside the text can name.
    pub name: Vec<u8>,
    /// What it stands for.
    pub definition: AsmDefinition,
    /// The binding, if a directive gives one. Otherwise a defined symbol is local and any other is global.
    pub binding: Option<SymbolBinding>,
    /// Its visibility.
    pub visibility: SymbolVisibility,
    /// Its type.
    pub kind: SymbolKind,
    /// What `.size` gave.
    pub size: Option<u64>,
}

/// `.symver symbol, name@VERSION`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AsmVersion {
    /// The symbol that gets another name.
    pub symbol: AsmSymbolId,
    /// That name, with its `@`, `@@` or `@@@`.
    pub name: Vec<u8>,
    /// Whether the original name is dropped.
    pub remove_original: bool,
}
