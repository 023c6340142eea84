//! A finished function, as an object writer, an assembly writer or a JIT takes it.
//!
//! Code comes in one of two forms. As machine code, an offset counts bytes from the function's start.
//! As a *listing*, the bytes are lines of assembly with every symbol and label left out, and an offset
//! counts bytes of that text: a relocation marks where to spell its symbol, and any other offset is at
//! the start of a line, where the writer puts a label or a directive.

use quillon_ir::{Align, BlockLabel, GlobalId, Str};

use crate::{AsmDefinition, AsmSymbolId, Assembled, FunctionDebug};

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A global of the module.
    Global(GlobalId),
    /// A name that no IR mentioned, such as a library call. The module may still have a global of that name.
    Named(Str),
    /// A block whose address is taken, in any function.
    Label(GlobalId, BlockLabel),
    /// An entry of this function's [`CompiledFunction::constants`].
    Constant(u32),
    /// An entry of this function's [`CompiledFunction::jump_tables`].
    JumpTable(u32),
    /// An offset in this function's code. Machine code has these resolved; listings do not.
    Code(u32),
    /// A symbol of an entry of this function's [`CompiledFunction::assembled`].
    Assembled(u32, AsmSymbolId),
}

/// How a relocation's field is computed from its symbol `S`, its addend `A` and its own address `P`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RelocKind {
    /// `S + A`, in 64 bits.
    Absolute64,
    /// `S + A`, in 32 bits that are zero-extended.
    Absolute32,
    /// `S + A`, in 32 bits that are sign-extended.
    Absolute32Signed,
    /// `S + A - P`, in 32 bits.
    Relative32,
    /// `S + A - P`, in 64 bits.
    Relative64,
    /// A call or jump, through the procedure linkage table if need be: `@PLT`.
    Call,
    /// The symbol's entry in the global offset table, relative to `P`: `@GOTPCREL`.
    Got,
    /// The same, in a call or a jump that the linker may make direct.
    GotCall,
    /// The same, in a 64-bit `mov` that the linker may turn into a `lea`.
    GotLoad,
    /// The argument of `__tls_get_addr` for the variable: `@TLSGD`.
    TlsGeneralDynamic,
    /// The argument of `__tls_get_addr` for the whole module: `@TLSLD`.
    TlsLocalDynamic,
    /// The variable's offset in its module's block: `@DTPOFF`.
    TlsModuleOffset,
    /// The table entry that holds its offset from the thread pointer: `@GOTTPOFF`.
    TlsInitialExec,
    /// Its offset from the thread pointer: `@TPOFF`.
    TlsLocalExec,
    /// Any x86-64 relocation, by its ELF number. Only from an assembler, so never in a listing.
    Elf(u8),
}

/// A reference from code to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reloc {
    /// Where the field is.
    pub offset: u32,
    /// How it is computed.
    pub kind: RelocKind,
    /// What it refers to.
    pub symbol: Symbol,
    /// As ELF has it in machine code; in a listing, as the assembly spells it.
    pub addend: i64,
}

/// A register, by its DWARF number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DwarfReg(pub u8);

/// A change in how to find the caller's frame. At first the frame address is the stack pointer plus 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnwindOp {
    /// The frame address is now this register plus this offset.
    Cfa(DwarfReg, u32),
    /// The frame address is now this far from the same register.
    CfaOffset(u32),
    /// The frame address is now the same distance from this register.
    CfaRegister(DwarfReg),
    /// The caller's value of a register is at this offset from the frame address.
    Saved(DwarfReg, i32),
    /// The caller's value of a register is in that register again.
    Restored(DwarfReg),
    /// Pushes the current rules.
    Remember,
    /// Pops the rules.
    Restore,
    /// One byte of a DWARF call frame instruction, for all that assembly can say and the others cannot.
    Escape(u8),
}

/// One clause of a landing pad.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// Catches a type, given as its selector: one more than an index into [`ExceptionTable::types`].
    Catch(u32),
    /// Catches everything but these selectors.
    Filter(Vec<u32>),
}

/// What a landing pad is entered for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PadActions {
    /// The clauses, in the order that they are tried.
    pub clauses: Vec<Clause>,
    /// Whether the pad also runs when no clause matches.
    pub cleanup: bool,
}

/// A call that unwinds to a landing pad. Unwinding from anywhere else carries on to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// Where the call starts.
    pub start: u32,
    /// Where it ends.
    pub end: u32,
    /// Where the unwinder resumes; never 0.
    pub pad: u32,
    /// An index into [`ExceptionTable::actions`].
    pub actions: u32,
}

/// What a function's personality routine needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExceptionTable {
    /// The type information for each selector from 1; `None` catches everything.
    pub types: Vec<Option<GlobalId>>,
    /// The actions of each landing pad.
    pub actions: Vec<PadActions>,
    /// The call sites, by rising offset.
    pub call_sites: Vec<CallSite>,
}

/// Read-only data that code refers to. Equal entries may be merged across functions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PoolConstant {
    /// The bytes, whose number is a power of two and also their alignment.
    pub bytes: smallvec::SmallVec<[u8; 16]>,
}

/// The finished code of one function, and the tables that go with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompiledFunction {
    /// Machine code, or a listing.
    pub code: Vec<u8>,
    /// The alignment that the code needs, or profits from.
    pub align: Align,
    /// Its references, by rising offset.
    pub relocs: Vec<Reloc>,
    /// How to unwind from each offset on, by rising offset.
    pub unwind: Vec<(u32, UnwindOp)>,
    /// Where each block whose address is taken starts. The label of a removed block is missing:
    /// any address in the function will do for it.
    pub labels: Vec<(BlockLabel, u32)>,
    /// The constants that it loads.
    pub constants: Vec<PoolConstant>,
    /// The offsets that each jump table leads to. A table holds their 32-bit distances from its own start.
    pub jump_tables: Vec<Vec<u32>>,
    /// Its exception table, if it has a landing pad.
    pub exceptions: Option<Box<ExceptionTable>>,
    /// Its lines, scopes and variables, if it has debug information.
    pub debug: Option<Box<FunctionDebug>>,
    /// What its inline assembly made besides code; empty for a listing, which has the text.
    pub assembled: Vec<Assembled>,
}

impl CompiledFunction {
    /// Every offset into the code, but for those of relocations and debug information.
    pub(crate) fn offsets_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        let sites = self.exceptions.iter_mut().flat_map(|table| &mut table.call_sites);
        let symbols = self.assembled.iter_mut().flat_map(|unit| unit.symbols.values_mut());
        (self.unwind.iter_mut().map(|entry| &mut entry.0))
            .chain(symbols.filter_map(|symbol| match &mut symbol.definition {
                AsmDefinition::Code(offset) => Some(offset),
                _ => None,
            }))
            .chain(self.labels.iter_mut().map(|entry| &mut entry.1))
            .chain(self.jump_tables.iter_mut().flatten())
            .chain(sites.flat_map(|site| [&mut site.start, &mut site.end, &mut site.pad]))
    }
}
