//! What a debugger needs to know of one function, and the trace of emission that it is worked out from.
//!
//! In a listing, an offset that is just past the start of a line means one byte into that line's instruction.

use std::ops::Range;

use quillon_ir::{GlobalId, MdRef};
use smallvec::SmallVec;

use crate::{DwarfReg, Edge, Edit, MBlock, MInst};

/// Something that emission did, which holds from an offset on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A block, or a copy of one, starts.
    Enter(MBlock),
    /// The code of an edge starts, with everything as at the end of the edge's block.
    Leave(Edge),
    /// An instruction starts, with the edits before it.
    Start(MInst),
    /// An edit has run.
    Edit(Edit),
    /// An instruction is under way, so that what it overwrites is gone. A caller's frame is seen here.
    Overwrite(MInst),
    /// An instruction has run.
    Finish(MInst),
    /// The frame is being taken down.
    Exit,
}

/// What emission did for one function.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// By rising offset.
    pub events: Vec<(u32, Event)>,
    /// Stretches of code that also stand for an instruction whose own code was merged into them.
    pub shared: Vec<(Range<u32>, MInst)>,
}

/// A row of the line table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRow {
    /// Where it starts.
    pub offset: u32,
    /// The scope that names the file.
    pub scope: MdRef,
    /// The line; 0 for code that belongs to none.
    pub line: u32,
    /// The column; 0 if unknown.
    pub column: u16,
    /// Whether a debugger should stop here for the line.
    pub is_statement: bool,
    /// Whether a breakpoint on the function goes here.
    pub ends_prologue: bool,
}

/// The function itself, one inlined call in it, or a lexical block of either.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    /// The position of the enclosing scope, which is an earlier one. The function's own is 0.
    pub parent: u32,
    /// The `DISubprogram` or `DILexicalBlock`.
    pub node: MdRef,
    /// The `DILocation` of the innermost inlined call.
    pub inlined_at: Option<MdRef>,
    /// Its code, with that of the scopes inside, by rising offset.
    pub ranges: SmallVec<[Range<u32>; 1]>,
}

/// Where a variable is during a stretch of code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableSpan {
    /// The stretch.
    pub code: Range<u32>,
    /// A DWARF location description, in [`FunctionDebug::expressions`].
    pub expression: Range<u32>,
    /// A global whose address is pushed at this position of that description.
    pub global: Option<(u32, GlobalId)>,
}

/// One instance of a variable or a label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Local {
    /// The position of its scope.
    pub scope: u32,
    /// The `DILocalVariable` or `DILabel`.
    pub node: MdRef,
    /// Where it is.
    pub whereabouts: Whereabouts,
}

/// Where a [`Local`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    /// It is optimised out.
    Nowhere,
    /// As one of [`FunctionDebug::spans`] says, throughout its scope.
    Always(u32),
    /// As these spans say, and nowhere between them.
    During(Range<u32>),
    /// A label is at this offset.
    Code(u32),
}

/// What a call is known to pass in one register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallArgument {
    /// Where the call returns to.
    pub end: u32,
    /// What it calls.
    pub callee: GlobalId,
    /// The register.
    pub register: DwarfReg,
    /// A DWARF expression for the value, in [`FunctionDebug::expressions`].
    pub value: Range<u32>,
}

/// The debug information of one finished function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionDebug {
    /// The register that `DW_OP_fbreg` counts from; by default, the call frame address.
    pub frame_base: Option<DwarfReg>,
    /// By rising offset, from 0.
    pub rows: Vec<LineRow>,
    /// The function's own scope, then those inside.
    pub scopes: Vec<Scope>,
    /// By scope, with the parameters of each first and in order.
    pub locals: Vec<Local>,
    /// The spans of all variables.
    pub spans: Vec<VariableSpan>,
    /// By rising offset. A function that has any has no tail calls.
    pub arguments: Vec<CallArgument>,
    /// By DWARF number, the registers whose values on entry its descriptions ask callers for.
    pub entry_reads: u32,
    /// The bytes of all location descriptions.
    pub expressions: Vec<u8>,
}
