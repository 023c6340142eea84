//! What a node does. Where the IR has the same operation, it has the same name and meaning here.

use cranelift_entity::entity_impl;
use quillon_ir::{
    Access, Align, BinaryOp, CastOp, FloatPredicate, GlobalId, IntPredicate, Intrinsic, Op, Ordering, RmwOp,
    SyncScope,
};

/// An object in the frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameSlot(u32);
entity_impl!(FrameSlot, "slot");

/// The [`CallData`](crate::CallData) of a call, or of the function's own entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId(u32);
entity_impl!(CallId, "call");

/// The lanes that a shuffle picks: see [`Dag::mask`](crate::Dag::mask).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MaskId(u32);
entity_impl!(MaskId, "mask");

/// The entries of a jump table: see [`Dag::table`](crate::Dag::table).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TableId(u32);
entity_impl!(TableId, "table");

/// An operation that only the target understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetOp {
    /// Which operation, in the target's numbering.
    pub code: u16,
    /// More about it, such as an immediate.
    pub detail: u16,
    /// Whether it touches memory or state, so that it must stay in its place.
    pub has_effect: bool,
}

/// A compiler built-in that works on the frame or the processor's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SystemOp {
    /// `[buffer] (i32)`: `__builtin_setjmp`. The buffer holds the frame pointer, room for where to resume,
    /// and the stack pointer.
    SetJump,
    /// `[buffer] ()`: `__builtin_longjmp`.
    LongJump,
    /// `[offset]`: `__builtin_dwarf_cfa`.
    CallFrameAddress,
    /// `[] ()`: `__builtin_unwind_init`, which puts all callee-saved registers in the frame.
    SaveRegisters,
    /// `[] (i32)`: `FLT_ROUNDS`.
    GetRounding,
    /// `[mode: i32] ()`
    SetRounding,
    /// `[start, end] ()`: `__builtin___clear_cache`.
    ClearCache,
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// The alignment, volatility and ordering.
    pub access: Access,
    /// The address space.
    pub space: u16,
}

impl Memory {
    /// An access in address space 0 that is neither volatile nor atomic.
    pub const fn plain(align: Align) -> Self {
        Self { access: Access::plain(align), space: 0 }
    }

    /// The access to the part that starts `offset` bytes on.
    pub fn at_offset(mut self, offset: u64) -> Self {
        self.access.align = self.access.align.at_offset(offset);
        self
    }
}

/// An operation, with its `[operands]` and, where there is not just one, its `(results)`.
///
/// A shift's amount has the type of the shifted value. Addresses are integers of the pointer's width.
/// Before legalisation a vector compare gives a vector of `i1`. After it, it gives integer lanes as wide
/// as its operands' that are all ones or all zeros, and a select's vector condition is such a mask with
/// lanes as wide as the result's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Opcode {
    /// A node that was erased.
    Erased,
    /// A node that was replaced by its operand: see [`Dag::replace`](crate::Dag::replace).
    Forward,
    /// A later result of the node that is this many before it. It is in no block's list.
    Result(u32),
    /// A phi: a parameter of its block, which each edge to it has an argument for. It is in no block's list.
    Param,
    /// The address of a frame object. It has no block.
    Frame(FrameSlot),
    /// `[part*]`: a value of an illegal type, as its [`Representation`](crate::Representation) holds it.
    /// It has no block, and exists only while the legaliser runs.
    Parts,
    /// `(argument*)`: the first node of the function.
    Entry(CallId),

    /// `[a, b]`
    Binary(BinaryOp),
    /// `[a]`
    FNeg,
    /// `[a]`; never a cast to or from a pointer. Unlike the IR's, a bitcast keeps the defined bits of a
    /// result lane that is only partly poison, because the legaliser moves several lanes as one.
    Cast(CastOp),
    /// `[a, b]`
    ICmp(IntPredicate),
    /// `[a, b]`
    FCmp(FloatPredicate),
    /// `[a, b]`: a compare that raises an exception for a quiet NaN too.
    FCmpSignaling(FloatPredicate),
    /// `[condition, if_true, if_false]`
    Select,
    /// `[a]`
    Freeze,
    /// `[argument*] (result*)`: an intrinsic, with the fields of a structure as separate results.
    Intrinsic(Intrinsic),
    /// `[a, b] (low, high)`: the full unsigned product.
    UMulWide,
    /// `[a, b] (low, high)`: the full signed product.
    SMulWide,
    /// `[a, b, carry: i1] (sum, carry: i1)`
    AddCarry,
    /// `[a, b, borrow: i1] (difference, borrow: i1)`
    SubBorrow,
    /// `[low, high]`: an integer of twice the width.
    Pair,
    /// `[a]`: the low or high half of an integer.
    Half {
        /// Which of the two.
        high: bool,
    },

    /// `[lane*]`
    BuildVector,
    /// `[lane]`
    Splat,
    /// `[lane]`: a vector with this first lane, and poison in the others.
    ScalarToVector,
    /// `[vector, index]`, where the index has the pointer's width.
    ExtractElement,
    /// `[vector, lane, index]`, where the index has the pointer's width.
    InsertElement,
    /// `[a, b]`, both of the result's type.
    Shuffle(MaskId),
    /// `[vector*]`, all of one type.
    Concat,
    /// `[vector]`: the lanes from this one on.
    ExtractSubvector(u32),
    /// `[vector, part]`: with the lanes from this one on replaced.
    InsertSubvector(u32),
    /// `[vector]`: a cast between vectors of different lengths, of as many first lanes as both have.
    /// Any other lanes of the result are poison. Never a bitcast or an integer truncation.
    CastLow(CastOp),
    /// `[mask]`: an integer whose bit `n` is the sign of lane `n`, and whose other bits are zero.
    /// A poison lane gives an arbitrary bit.
    SignBits,
    /// `[bits]`: the mask whose lane `n` is all ones if bit `n` of an integer is set. It is only built for a
    /// target that [has mask registers](crate::TargetDescription::has_mask_registers).
    MaskOfBits,

    /// `[address]`
    Load(Memory),
    /// `[value, address] ()`
    Store(Memory),
    /// `[address]`: zero-extends an integer of this many bytes, for which the target has no type.
    NarrowLoad(u8, Memory),
    /// `[value, address] ()`: stores the low bytes as an integer for which the target has no type.
    NarrowStore(u8, Memory),
    /// `[address, value]`
    AtomicRmw(RmwOp, Memory),
    /// `[address, expected, new] (old, success: i1)`
    CmpXchg(Memory),
    /// `[address, expected low, expected high, new low, new high] (success: i1, old low, old high)`
    CmpXchgPair(Memory),
    /// `[] ()`
    Fence(Ordering, SyncScope),
    /// One of the `llvm.masked.*` intrinsics, with the alignment of its addresses.
    Masked(Intrinsic, Align),
    /// `[size]`: moves the stack pointer.
    DynamicAlloca(Align),
    /// `[va_list]`
    VaArg,
    /// `[]`: the address of this thread's instance of a variable.
    ThreadLocal(GlobalId),
    /// `[]`: the value that the stack protector compares with.
    StackGuard,
    /// `[argument*] (result*)`: a call of an `llvm.*` declaration that only the target may know.
    Foreign(GlobalId),
    /// See [`SystemOp`].
    System(SystemOp),
    /// Whatever the target says.
    Target(TargetOp),

    /// `[argument*, callee?] (result*)`: the callee is an operand for [`Callee::Operand`](crate::Callee).
    Call(CallId),
    /// A call that ends its block: `(result*, exception, selector: i32)`. It returns by its first edge and
    /// unwinds by its second, which is the only place to use the last two results.
    Invoke(CallId),
    /// A call that ends the function, which returns what the callee does.
    TailCall(CallId),
    /// `[value*] ()`
    Return,
    /// Takes its one edge.
    Jump,
    /// `[condition]`: takes the first edge if it is true, otherwise the second.
    Branch,
    /// `[index]`, which has the pointer's width and is within the table.
    JumpTable(TableId),
    /// `[address]`: takes the edge to the block with that address. A function has at most one.
    IndirectJump,
    /// Is never reached.
    Unreachable,
}

macro_rules! shared_with_ir {
    ($($variant:ident $(($field:ident))?),*) => {
        impl Opcode {
            /// The IR's operation with the same operands and meaning.
            #[inline]
            pub const fn as_ir(self) -> Option<Op> {
                match self {
                    $(Self::$variant $(($field))? => Some(Op::$variant $(($field))?),)*
                    Self::Intrinsic(intrinsic) => Some(Op::intrinsic(intrinsic)),
                    _ => None,
                }
            }

            /// The opposite of [`Opcode::as_ir`].
            pub const fn from_ir(op: Op) -> Option<Self> {
                match op {
                    $(Op::$variant $(($field))? => Some(Self::$variant $(($field))?),)*
                    Op::Intrinsic(intrinsic, _) => Some(Self::Intrinsic(intrinsic)),
                    _ => None,
                }
            }
        }
    };
}

shared_with_ir!(
    Binary(op),
    FNeg,
    Cast(op),
    ICmp(predicate),
    FCmp(predicate),
    Select,
    Freeze,
    ExtractElement,
    InsertElement
);

impl Opcode {
    /// Whether it ends a block.
    #[inline]
    pub const fn is_terminator(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Invoke(_) | TailCall(_) | Return | Jump | Branch | JumpTable(_) | IndirectJump | Unreachable
        )
    }

    /// Whether it must run even if its results are unused, and in its place among the other effects.
    ///
    /// A plain load has no effect, but may not pass one. Nor may a division, which can trap.
    #[inline(always)]
    pub fn has_effect(self) -> bool {
        use Opcode::*;
        match self {
            Load(memory) | NarrowLoad(_, memory) => !memory.access.is_plain(),
            NarrowStore(..) | CmpXchgPair(_) => true,
            Intrinsic(intrinsic) => !intrinsic.is_speculatable(),
            Target(op) => op.has_effect,
            Entry(_) | Store(_) | AtomicRmw(..) | CmpXchg(_) | Fence(..) | Masked(..) | DynamicAlloca(_)
            | VaArg | StackGuard | Foreign(_) | System(_) | Call(_) => true,
            _ => self.is_terminator(),
        }
    }

    /// Whether every target selects this as it is, given scalar types that are legal and wider than `i1`.
    /// The legaliser does not look at a function that has nothing else.
    #[inline(always)]
    pub fn is_basic(self) -> bool {
        use Opcode::*;
        match self {
            Binary(op) => !op.is_float() && !op.is_division(),
            Cast(op) => matches!(op, CastOp::Trunc | CastOp::ZExt | CastOp::SExt),
            Load(memory) | Store(memory) => memory.access.ordering == Ordering::NotAtomic,
            Intrinsic(intrinsic) => intrinsic == quillon_ir::Intrinsic::LifetimeEnd,
            Result(_) | Param | Frame(_) | Entry(_) | ICmp(_) | Select | Freeze | Call(_) => true,
            _ => self.is_terminator(),
        }
    }
}
