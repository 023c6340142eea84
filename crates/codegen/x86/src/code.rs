//! Selected instructions: what each one is, beside the register-level view that the allocator sees.
//!
//! An [`Instr`] holds a template of the real instruction. Wherever the template has a register number,
//! in `regs`, in its address or as its mask, that is a position among the instruction's operands in the
//! [`MachineFunction`]. Emission puts the allocated register there, or the address of a spill slot.

use cranelift_entity::{EntityRef, PrimaryMap};
use quillon_ir::{Align, BlockLabel};
use quillon_machine::{
    ExceptionTable, MBlock, MInst, MachineFunction, PoolConstant, Recipe, RegSet, RegisterFile, RelocKind,
    Symbol,
};
use quillon_selectiondag::{FrameObject, FrameSlot, Origin};
use quillon_x86_asm::{Cond, Form, Inst, Opcode};

use crate::abi::Convention;
use crate::inline_asm::Statement;

/// In a template's `regs`: not a register operand.
pub(crate) const NO_OPERAND: u8 = u8::MAX;

/// What a template's address is relative to; or its immediate, if it has no address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    #[default]
    None,
    Frame(FrameSlot),
    /// The function's own arguments on the stack.
    Incoming,
    /// The arguments of the next call, which start at the stack pointer.
    Outgoing,
    Symbol(RelocKind, Symbol),
}

/// A test of the flags. Equality of floats needs two conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    Is(Cond),
    Both(Cond, Cond),
    Either(Cond, Cond),
}

impl Test {
    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Is(cond) => Self::Is(cond.negated()),
            Self::Both(a, b) => Self::Either(a.negated(), b.negated()),
            Self::Either(a, b) => Self::Both(a.negated(), b.negated()),
        }
    }
}

/// How to make a constant in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    /// Any bits will do.
    Undefined,
    Int(i64),
    VectorZero {
        bytes: u8,
    },
    VectorOnes {
        bytes: u8,
    },
    /// A load of this entry of the constant pool.
    Pooled {
        index: u32,
        bytes: u8,
    },
    /// An address; for [`RelocKind::GotLoad`], what the table's entry holds.
    Address(Anchor, i32),
}

/// What emission does for an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Writes the template.
    Plain,
    /// Writes the template, whose register numbers are real ones.
    Verbatim,
    /// A two-address instruction: first copies operand 1 to operand 0, which the template then changes.
    Tied,
    /// The same, but operands 1 and 2 may change places; a conditional move's condition is then negated.
    Commuting,
    /// An addition whose flags nothing reads, so that `lea` can save the copy.
    Add,
    /// The template merges into operand 0, whose old value is of no use: clears it to break the dependency.
    Merging,
    /// Copies operand 1 to operand 0, if they differ. The template's form gives the size.
    Copy,
    /// Nothing: it only tells the allocator which registers are defined or lost here.
    Marker,
    /// Stores where to resume in the buffer at `rcx`, and gives 0 in `rax`; or 1, when it resumes.
    SetJump,
    /// Resumes as the buffer at `rcx` says.
    LongJump,
    /// Operand 0 becomes operand 1 if the test holds, otherwise operand 2, by a branch.
    Choose(Test),
    /// Operand 0 gets an area of operand 1's size, a multiple of 16, with this alignment.
    DynamicAlloca(Align),
    /// The stack pointer becomes operand 0.
    SetStackPointer,
    /// The general or local dynamic sequence, by the anchor, which the linker must find byte for byte.
    TlsCall,
    /// This [`Statement`] of inline assembly.
    Assembly(u32),
    /// The template is the call, and this its [`CallSite`].
    Call(u32),
    /// The epilogue, then the template, which is a jump. This is its [`CallSite`].
    TailCall(u32),
    /// The epilogue, then `ret`. With a wide result, the upper halves of the vector registers stay.
    Return {
        wide: bool,
    },
    Jump,
    /// Takes the first edge if the test holds, otherwise the second.
    Branch(Test),
    /// The template is an indirect jump, through this jump table or to a block's address.
    Dispatch(Option<u32>),
    Unreachable,
}

/// One selected instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instr {
    pub(crate) kind: Kind,
    pub(crate) template: Inst,
    pub(crate) anchor: Anchor,
    pub(crate) loc: Origin,
}

/// The template of an instruction whose [`Kind`] says it all.
pub(crate) const NO_TEMPLATE: Inst = template(Opcode::NOP, Form::Plain);

/// A template with no operands yet.
#[inline]
pub(crate) const fn template(opcode: Opcode, form: Form) -> Inst {
    Inst { regs: [NO_OPERAND; 4], ..Inst::new(opcode, form) }
}

/// The shorter `inc` or `dec` for an addition of 1 or -1 whose carry nothing reads.
#[inline]
pub(crate) fn step_by_one(inst: Inst) -> Inst {
    match (inst.opcode, inst.imm) {
        (Opcode::ADD_RM_I, 1) => Inst { opcode: Opcode::INC_RM, imm: 0, ..inst },
        (Opcode::ADD_RM_I, -1) => Inst { opcode: Opcode::DEC_RM, imm: 0, ..inst },
        _ => inst,
    }
}

/// What goes around a call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CallSite {
    /// The bytes of arguments on the stack.
    pub(crate) stack_bytes: u32,
    pub(crate) callee_pops: bool,
    /// Whether a vector of more than 128 bits is passed.
    pub(crate) wide: bool,
    /// The row that pops each result that comes back on the x87 stack, and the slot through which it reaches
    /// [`X87_RESULTS`].
    pub(crate) x87_results: [Option<(Opcode, FrameSlot)>; 2],
    /// If it unwinds to a landing pad by its second edge, that pad's actions.
    pub(crate) actions: Option<u32>,
}

/// The vector registers in which a call leaves `long double` results.
pub(crate) const X87_RESULTS: [u8; 2] = [6, 7];

/// What selection learned that shapes the frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FrameNeeds {
    pub(crate) makes_calls: bool,
    /// Whether the stack pointer moves after the prologue.
    pub(crate) is_dynamic: bool,
    pub(crate) needs_frame_pointer: bool,
    pub(crate) outgoing_bytes: u32,
    pub(crate) outgoing_align: u32,
    /// The bytes of the function's own arguments on the stack.
    pub(crate) incoming_bytes: u32,
    /// Whether any register is written beyond 128 bits.
    pub(crate) uses_wide_vectors: bool,
    /// The registers in which the function returns something.
    pub(crate) results: RegSet,
}

/// A function after instruction selection. A worker reuses one.
pub struct Selected {
    /// What the register allocator needs to see.
    pub function: MachineFunction,
    /// What it may use.
    pub registers: RegisterFile,
    /// Last first, as they were selected.
    pub(crate) instrs: Vec<Instr>,
    pub(crate) recipes: PrimaryMap<Recipe, Constant>,
    pub(crate) calls: Vec<CallSite>,
    pub(crate) assembly: Vec<Statement>,
    /// The frame's objects; those that nothing refers to have size 0.
    pub(crate) objects: PrimaryMap<FrameSlot, FrameObject>,
    pub(crate) needs: FrameNeeds,
    pub(crate) convention: Convention,
    pub(crate) pool: Vec<PoolConstant>,
    /// For each index of each table, which of its block's edges it takes.
    pub(crate) jump_tables: Vec<Vec<u32>>,
    pub(crate) labels: Vec<(BlockLabel, MBlock)>,
    pub(crate) exceptions: ExceptionTable,
}

impl Default for Selected {
    fn default() -> Self {
        Self {
            function: MachineFunction::default(),
            registers: RegisterFile::default(),
            instrs: Vec::new(),
            recipes: PrimaryMap::new(),
            calls: Vec::new(),
            assembly: Vec::new(),
            objects: PrimaryMap::new(),
            needs: FrameNeeds::default(),
            convention: Convention::C,
            pool: Vec::new(),
            jump_tables: Vec::new(),
            labels: Vec::new(),
            exceptions: ExceptionTable::default(),
        }
    }
}

impl Selected {
    pub(crate) fn clear(&mut self) {
        self.function.clear();
        self.instrs.clear();
        self.recipes.clear();
        self.calls.clear();
        self.assembly.clear();
        self.objects.clear();
        self.needs = FrameNeeds::default();
        self.pool.clear();
        self.jump_tables.clear();
        self.labels.clear();
        self.exceptions = ExceptionTable::default();
    }

    /// Whether a block's terminator costs nothing when one of its targets comes next.
    pub fn can_fall_through(&self, block: MBlock) -> bool {
        !matches!(self.instr(self.function.terminator(block)).kind, Kind::Dispatch(_))
    }

    #[inline]
    pub(crate) fn instr(&self, inst: MInst) -> &Instr {
        &self.instrs[self.instrs.len() - 1 - inst.index()]
    }
}
