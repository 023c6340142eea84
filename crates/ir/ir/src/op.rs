//! Operations. An [`Op`] holds all that an instruction says besides its type, flags and operands.

use crate::{Align, AttrList, FloatPredicate, IntPredicate, Intrinsic, Type, keyword_enum};

keyword_enum! {
    /// An arithmetic or bitwise operation on two operands of the result's type.
    pub enum BinaryOp {
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
    }
}

impl BinaryOp {
    /// Whether the operands may be swapped.
    pub const fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::FAdd | Self::FMul)
    }

    /// Whether it works on floats.
    pub const fn is_float(self) -> bool {
        self as u8 >= Self::FAdd as u8
    }

    /// Whether it is an integer division or remainder, which can trap.
    pub const fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    /// Whether it is a shift.
    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }
}

keyword_enum! {
    /// A conversion of one operand.
    pub enum CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp",
        SiToFp = "sitofp", FpTrunc = "fptrunc", FpExt = "fpext", PtrToInt = "ptrtoint", IntToPtr = "inttoptr",
        Bitcast = "bitcast", AddrSpaceCast = "addrspacecast", PtrToAddr = "ptrtoaddr",
    }
}

keyword_enum! {
    /// What an `atomicrmw` does.
    pub enum RmwOp {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor", Max = "max",
        Min = "min", UMax = "umax", UMin = "umin", FAdd = "fadd", FSub = "fsub", FMax = "fmax", FMin = "fmin",
        UIncWrap = "uinc_wrap", UDecWrap = "udec_wrap", USubCond = "usub_cond", USubSat = "usub_sat",
        FMaximum = "fmaximum", FMinimum = "fminimum",
    }
}

keyword_enum! {
    /// The ordering of an atomic operation.
    #[derive(Default)]
    pub enum Ordering {
        #[default] NotAtomic = "not_atomic", Unordered = "unordered", Monotonic = "monotonic",
        Acquire = "acquire", Release = "release", AcqRel = "acq_rel", SeqCst = "seq_cst",
    }
}

keyword_enum! {
    /// A call's tail marker.
    #[derive(Default)]
    pub enum Tail {
        #[default] None = "", Tail = "tail", MustTail = "musttail", NoTail = "notail",
    }
}

/// The threads that an atomic operation synchronises with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SyncScope(pub u8);

impl SyncScope {
    /// All threads.
    pub const SYSTEM: Self = Self(0);
    /// Only signal handlers of the same thread: `syncscope("singlethread")`.
    pub const SINGLE_THREAD: Self = Self(1);
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// The address's alignment.
    pub align: Align,
    /// `volatile`
    pub volatile: bool,
    /// The atomic ordering.
    pub ordering: Ordering,
    /// The atomic scope.
    pub scope: SyncScope,
}

impl Access {
    /// An access that is neither volatile nor atomic.
    pub const fn plain(align: Align) -> Self {
        Self { align, volatile: false, ordering: Ordering::NotAtomic, scope: SyncScope::SYSTEM }
    }

    /// Whether it is neither volatile nor atomic.
    #[inline]
    pub fn is_plain(self) -> bool {
        !self.volatile && self.ordering == Ordering::NotAtomic
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallConv(pub u8);

impl CallConv {
    /// `ccc`
    pub const C: Self = Self(0);
    /// `fastcc`
    pub const FAST: Self = Self(8);
    /// `coldcc`
    pub const COLD: Self = Self(9);
    /// `preserve_mostcc`
    pub const PRESERVE_MOST: Self = Self(14);
    /// `preserve_allcc`
    pub const PRESERVE_ALL: Self = Self(15);
    /// `tailcc`
    pub const TAIL: Self = Self(18);
    /// `preserve_nonecc`
    pub const PRESERVE_NONE: Self = Self(21);
    /// `x86_64_sysvcc`
    pub const SYSV: Self = Self(78);
    /// `win64cc`
    pub const WIN64: Self = Self(79);
}

/// What a call says about its callee. Packed, to keep [`Op`] at twelve bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed(2))]
pub struct CallInfo {
    /// The function type that the call uses, which may differ from the callee's own.
    pub signature: Type,
    /// The call site's attributes and operand bundles.
    pub attrs: AttrList,
    /// The calling convention.
    pub conv: CallConv,
    /// The tail marker.
    pub tail: Tail,
}

impl CallInfo {
    /// A C call with no attributes.
    pub const fn new(signature: Type) -> Self {
        Self { signature, attrs: AttrList::EMPTY, conv: CallConv::C, tail: Tail::None }
    }
}

/// A call of a known intrinsic. It has no callee operand and needs no declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed(2))]
pub struct IntrinsicCall {
    /// The call site's attributes and operand bundles.
    pub attrs: AttrList,
    /// The tail marker.
    pub tail: Tail,
}

/// The rarely used markers of an `alloca`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AllocaKind {
    /// No marker.
    #[default]
    Plain,
    /// `inalloca`
    InAlloca,
    /// `swifterror`
    SwiftError,
}

/// An operation. Each variant lists its operands in order; blocks are operands too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    /// A function argument. It belongs to no block.
    Arg,
    /// An instruction that was erased, or reserved and not yet defined.
    Vacant,
    /// `[a, b]`
    Binary(BinaryOp),
    /// `[a]`
    FNeg,
    /// `[a]`
    Cast(CastOp),
    /// `[a, b]`
    ICmp(IntPredicate),
    /// `[a, b]`
    FCmp(FloatPredicate),
    /// `[condition, if_true, if_false]`
    Select,
    /// `[a]`
    Freeze,
    /// `[value, block]*`, one pair for each edge, even where two edges come from one block.
    Phi,
    /// `[count]`
    Alloca {
        /// The object's alignment.
        align: Align,
        /// Its marker.
        kind: AllocaKind,
        /// The type of each element.
        allocated: Type,
    },
    /// `[address]`
    Load(Access),
    /// `[value, address]`
    Store(Access),
    /// `getelementptr` over this source element type: `[base, index*]`
    Gep(Type),
    /// No operands.
    Fence(Ordering, SyncScope),
    /// `[address, expected, new]`
    CmpXchg {
        /// The access, with the ordering on success.
        access: Access,
        /// The ordering on failure.
        failure: Ordering,
        /// Whether it may fail for no reason.
        weak: bool,
    },
    /// `[address, value]`
    AtomicRmw(RmwOp, Access),
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, element, index]`
    InsertElement,
    /// `[a, b, mask]`, where the mask is a constant vector of `i32`.
    ShuffleVector,
    /// `[aggregate, index+]`, where the indices are `i32` constants.
    ExtractValue,
    /// `[aggregate, element, index+]`, where the indices are `i32` constants.
    InsertValue,
    /// `[va_list]`
    VaArg,
    /// `[clause*]`: a filter if the constant is an array, otherwise a catch.
    LandingPad {
        /// Whether the pad runs for every exception.
        cleanup: bool,
    },
    /// `[argument*, bundle operand*, callee]`
    Call(CallInfo),
    /// `[argument*, bundle operand*]`
    Intrinsic(Intrinsic, IntrinsicCall),
    /// `[parent, argument*]`
    CleanupPad,
    /// `[catchswitch, argument*]`
    CatchPad,
    /// `[value?]`
    Ret,
    /// `[target]`
    Jump,
    /// `[condition, if_true, if_false]`
    Branch,
    /// `[value, default, (case, target)*]`
    Switch,
    /// `[address, target*]`
    IndirectBr,
    /// `[argument*, bundle operand*, callee, normal, unwind]`
    Invoke(CallInfo),
    /// `[argument*, bundle operand*, callee, fallthrough, indirect target*]`
    CallBr(CallInfo),
    /// `[exception]`
    Resume,
    /// No operands.
    Unreachable,
    /// `[pad, unwind?]`
    CleanupRet,
    /// `[pad, target]`
    CatchRet,
    /// `[parent, handler+, unwind?]`
    CatchSwitch {
        /// Whether the last operand is an unwind target.
        has_unwind: bool,
    },
}

impl Op {
    /// A call of `intrinsic` with no attributes.
    pub const fn intrinsic(intrinsic: Intrinsic) -> Self {
        Self::Intrinsic(intrinsic, IntrinsicCall { attrs: AttrList::EMPTY, tail: Tail::None })
    }

    /// Whether it is an instruction, not a call, whose result comes from its operands alone.
    #[inline]
    pub const fn is_function_of_operands(self) -> bool {
        use Op::*;
        matches!(self, Binary(_) | FNeg | Cast(_) | ICmp(_) | FCmp(_) | Select | Freeze | Phi | Gep(_))
            || matches!(self, ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue)
    }

    /// Whether the operation ends a block.
    #[inline]
    pub const fn is_terminator(self) -> bool {
        use Op::*;
        matches!(
            self,
            Ret | Jump
                | Branch
                | Switch
                | IndirectBr
                | Invoke(_)
                | CallBr(_)
                | Resume
                | Unreachable
                | CleanupRet
                | CatchRet
                | CatchSwitch { .. }
        )
    }

    /// Whether it must be the first instruction after a block's phis, reached only by unwinding.
    #[inline]
    pub const fn is_pad(self) -> bool {
        matches!(self, Self::LandingPad { .. } | Self::CleanupPad | Self::CatchPad | Self::CatchSwitch { .. })
    }

    /// What a `call`, `invoke` or `callbr` says about its callee.
    #[inline]
    pub const fn call_info(self) -> Option<CallInfo> {
        match self {
            Self::Call(info) | Self::Invoke(info) | Self::CallBr(info) => Some(info),
            _ => None,
        }
    }

    /// The known intrinsic that this calls.
    #[inline]
    pub const fn as_intrinsic(self) -> Option<Intrinsic> {
        match self {
            Self::Intrinsic(intrinsic, _) => Some(intrinsic),
            _ => None,
        }
    }

    /// The attributes of any kind of call, intrinsics included.
    #[inline]
    pub const fn call_attrs(self) -> Option<AttrList> {
        match self {
            Self::Call(info) | Self::Invoke(info) | Self::CallBr(info) => Some(info.attrs),
            Self::Intrinsic(_, call) => Some(call.attrs),
            _ => None,
        }
    }

    /// The same call with other attributes; any other operation unchanged.
    pub const fn with_call_attrs(mut self, attrs: AttrList) -> Self {
        match &mut self {
            Self::Call(info) | Self::Invoke(info) | Self::CallBr(info) => info.attrs = attrs,
            Self::Intrinsic(_, call) => call.attrs = attrs,
            _ => {}
        }
        self
    }

    /// The instruction's keyword in LLVM's text.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Arg => "argument",
            Self::Vacant => "erased instruction",
            Self::Binary(op) => op.name(),
            Self::FNeg => "fneg",
            Self::Cast(op) => op.name(),
            Self::ICmp(_) => "icmp",
            Self::FCmp(_) => "fcmp",
            Self::Select => "select",
            Self::Freeze => "freeze",
            Self::Phi => "phi",
            Self::Alloca { .. } => "alloca",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::Gep(_) => "getelementptr",
            Self::Fence(..) => "fence",
            Self::CmpXchg { .. } => "cmpxchg",
            Self::AtomicRmw(..) => "atomicrmw",
            Self::ExtractElement => "extractelement",
            Self::InsertElement => "insertelement",
            Self::ShuffleVector => "shufflevector",
            Self::ExtractValue => "extractvalue",
            Self::InsertValue => "insertvalue",
            Self::VaArg => "va_arg",
            Self::LandingPad { .. } => "landingpad",
            Self::Call(_) | Self::Intrinsic(..) => "call",
            Self::CleanupPad => "cleanuppad",
            Self::CatchPad => "catchpad",
            Self::Ret => "ret",
            Self::Jump | Self::Branch => "br",
            Self::Switch => "switch",
            Self::IndirectBr => "indirectbr",
            Self::Invoke(_) => "invoke",
            Self::CallBr(_) => "callbr",
            Self::Resume => "resume",
            Self::Unreachable => "unreachable",
            Self::CleanupRet => "cleanupret",
            Self::CatchRet => "catchret",
            Self::CatchSwitch { .. } => "catchswitch",
        }
    }
}

bitflags::bitflags! {
    /// The promises that an instruction makes. Dropping any of them is always correct.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// `nuw`
        const NUW = 1;
        /// `nsw`
        const NSW = 1 << 1;
        /// `exact`
        const EXACT = 1 << 2;
        /// `disjoint`
        const DISJOINT = 1 << 3;
        /// `nneg`
        const NNEG = 1 << 4;
        /// `samesign`
        const SAMESIGN = 1 << 5;
        /// `nusw`
        const NUSW = 1 << 6;
        /// `inbounds`, which includes `nusw`.
        const INBOUNDS = 1 << 7 | 1 << 6;
        /// `reassoc`
        const REASSOC = 1 << 8;
        /// `nnan`
        const NNAN = 1 << 9;
        /// `ninf`
        const NINF = 1 << 10;
        /// `nsz`
        const NSZ = 1 << 11;
        /// `arcp`
        const ARCP = 1 << 12;
        /// `contract`
        const CONTRACT = 1 << 13;
        /// `afn`
        const AFN = 1 << 14;
        /// `fast`: all the fast-math flags.
        const FAST = 0x7f << 8;
        /// The flags whose violation gives poison.
        const POISON = 0xff | Self::NNAN.bits() | Self::NINF.bits();
    }
}
