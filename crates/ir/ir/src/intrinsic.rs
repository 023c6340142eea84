//! The target-independent intrinsics that have an operation of their own: names, signatures and effects.
//!
//! Any other `llvm.*` function, such as `llvm.x86.*` and the constrained floating-point ones, is called
//! like an ordinary declaration, whose attributes describe it.

use smallvec::SmallVec;

use crate::{Context, MemoryEffects, ModRef, Type, TypeKind};

/// One type in an intrinsic's signature. The `Any` family is overloaded: it appears in the name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Any,
    AnyInt,
    ScalarInt,
    AnyFloat,
    AnyPtr,
    AnyPointers,
    AnyVector,
    IntVector,
    FloatVector,
    PtrVector,
    /// The first overloaded type again.
    T,
    /// The second overloaded type again.
    U,
    /// The element of the first overloaded type.
    Lane,
    /// `i1`, in the shape of the first overloaded type.
    Mask,
    Int(u32),
    /// An integer that must be a constant.
    Imm(u32),
    Double,
    Ptr,
    Metadata,
}

impl Slot {
    /// Whether an overloaded slot takes `ty`; `None` for the other slots.
    fn admits(self, ty: Type) -> Option<bool> {
        let lane = ty.scalar();
        Some(match self {
            Self::Any => ty.is_first_class(),
            Self::AnyInt => lane.is_int(),
            Self::ScalarInt => ty.is_int(),
            Self::AnyFloat => lane.is_float(),
            Self::AnyPtr => ty.is_ptr(),
            Self::AnyPointers => lane.is_ptr(),
            Self::AnyVector => ty.is_vector(),
            Self::IntVector => ty.is_vector() && lane.is_int(),
            Self::FloatVector => ty.is_vector() && lane.is_float(),
            Self::PtrVector => ty.is_vector() && lane.is_ptr(),
            _ => return None,
        })
    }

    /// The type that a slot which is not overloaded must have.
    fn fixed(self, overloads: &[Type]) -> Option<Type> {
        Some(match self {
            Self::T => overloads[0],
            Self::U => overloads[1],
            Self::Lane => overloads[0].scalar(),
            Self::Mask => overloads[0].with_scalar(Type::I1),
            Self::Int(bits) | Self::Imm(bits) => Type::int(bits),
            Self::Double => Type::F64,
            Self::Ptr => Type::PTR,
            Self::Metadata => Type::METADATA,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Behaviour {
    Pure,
    MayTrap,
    ReadsArgs,
    WritesArgs,
    AccessesArgs,
    Reads,
    Writes,
    /// Touches only memory that the program cannot see, which keeps the call in its place.
    Hidden,
    NoReturn,
    Opaque,
}

struct Row {
    name: &'static str,
    results: &'static [Slot],
    params: &'static [Slot],
    behaviour: Behaviour,
}

macro_rules! intrinsics {
    ($($variant:ident = $name:literal, [$($result:expr),*], [$($param:expr),*], $behaviour:ident;)*) => {
        /// A known intrinsic.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Intrinsic {
            $(#[doc = concat!("`llvm.", $name, "`")] $variant,)*
        }

        static ROWS: &[Row] = {
            use Slot::*;
            &[$(Row { name: $name, results: &[$($result),*], params: &[$($param),*], behaviour: Behaviour::$behaviour },)*]
        };

        impl Intrinsic {
            /// Every known intrinsic.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The intrinsic whose [`Intrinsic::name`] this is.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

intrinsics! {
    Abs = "abs", [AnyInt], [T, Imm(1)], Pure;
    Ctlz = "ctlz", [AnyInt], [T, Imm(1)], Pure;
    Cttz = "cttz", [AnyInt], [T, Imm(1)], Pure;
    SMax = "smax", [AnyInt], [T, T], Pure;
    SMin = "smin", [AnyInt], [T, T], Pure;
    UMax = "umax", [AnyInt], [T, T], Pure;
    UMin = "umin", [AnyInt], [T, T], Pure;
    SAddSat = "sadd.sat", [AnyInt], [T, T], Pure;
    UAddSat = "uadd.sat", [AnyInt], [T, T], Pure;
    SSubSat = "ssub.sat", [AnyInt], [T, T], Pure;
    USubSat = "usub.sat", [AnyInt], [T, T], Pure;
    SShlSat = "sshl.sat", [AnyInt], [T, T], Pure;
    UShlSat = "ushl.sat", [AnyInt], [T, T], Pure;
    ClMul = "clmul", [AnyInt], [T, T], Pure;
    SCmp = "scmp", [AnyInt], [AnyInt, U], Pure;
    UCmp = "ucmp", [AnyInt], [AnyInt, U], Pure;
    Ctpop = "ctpop", [AnyInt], [T], Pure;
    Bswap = "bswap", [AnyInt], [T], Pure;
    BitReverse = "bitreverse", [AnyInt], [T], Pure;
    Fshl = "fshl", [AnyInt], [T, T, T], Pure;
    Fshr = "fshr", [AnyInt], [T, T, T], Pure;
    SAddOverflow = "sadd.with.overflow", [AnyInt, Mask], [T, T], Pure;
    UAddOverflow = "uadd.with.overflow", [AnyInt, Mask], [T, T], Pure;
    SSubOverflow = "ssub.with.overflow", [AnyInt, Mask], [T, T], Pure;
    USubOverflow = "usub.with.overflow", [AnyInt, Mask], [T, T], Pure;
    SMulOverflow = "smul.with.overflow", [AnyInt, Mask], [T, T], Pure;
    UMulOverflow = "umul.with.overflow", [AnyInt, Mask], [T, T], Pure;
    SMulFix = "smul.fix", [AnyInt], [T, T, Imm(32)], Pure;
    UMulFix = "umul.fix", [AnyInt], [T, T, Imm(32)], Pure;
    SMulFixSat = "smul.fix.sat", [AnyInt], [T, T, Imm(32)], Pure;
    UMulFixSat = "umul.fix.sat", [AnyInt], [T, T, Imm(32)], Pure;
    SDivFix = "sdiv.fix", [AnyInt], [T, T, Imm(32)], MayTrap;
    UDivFix = "udiv.fix", [AnyInt], [T, T, Imm(32)], MayTrap;
    SDivFixSat = "sdiv.fix.sat", [AnyInt], [T, T, Imm(32)], MayTrap;
    UDivFixSat = "udiv.fix.sat", [AnyInt], [T, T, Imm(32)], MayTrap;
    Sqrt = "sqrt", [AnyFloat], [T], Pure;
    FAbs = "fabs", [AnyFloat], [T], Pure;
    Floor = "floor", [AnyFloat], [T], Pure;
    Ceil = "ceil", [AnyFloat], [T], Pure;
    Trunc = "trunc", [AnyFloat], [T], Pure;
    Rint = "rint", [AnyFloat], [T], Pure;
    NearbyInt = "nearbyint", [AnyFloat], [T], Pure;
    Round = "round", [AnyFloat], [T], Pure;
    RoundEven = "roundeven", [AnyFloat], [T], Pure;
    Canonicalize = "canonicalize", [AnyFloat], [T], Pure;
    ArithmeticFence = "arithmetic.fence", [AnyFloat], [T], Pure;
    Sin = "sin", [AnyFloat], [T], Pure;
    Cos = "cos", [AnyFloat], [T], Pure;
    Tan = "tan", [AnyFloat], [T], Pure;
    Asin = "asin", [AnyFloat], [T], Pure;
    Acos = "acos", [AnyFloat], [T], Pure;
    Atan = "atan", [AnyFloat], [T], Pure;
    Sinh = "sinh", [AnyFloat], [T], Pure;
    Cosh = "cosh", [AnyFloat], [T], Pure;
    Tanh = "tanh", [AnyFloat], [T], Pure;
    Exp = "exp", [AnyFloat], [T], Pure;
    Exp2 = "exp2", [AnyFloat], [T], Pure;
    Exp10 = "exp10", [AnyFloat], [T], Pure;
    Log = "log", [AnyFloat], [T], Pure;
    Log2 = "log2", [AnyFloat], [T], Pure;
    Log10 = "log10", [AnyFloat], [T], Pure;
    Pow = "pow", [AnyFloat], [T, T], Pure;
    Atan2 = "atan2", [AnyFloat], [T, T], Pure;
    CopySign = "copysign", [AnyFloat], [T, T], Pure;
    MinNum = "minnum", [AnyFloat], [T, T], Pure;
    MaxNum = "maxnum", [AnyFloat], [T, T], Pure;
    Minimum = "minimum", [AnyFloat], [T, T], Pure;
    Maximum = "maximum", [AnyFloat], [T, T], Pure;
    MinimumNum = "minimumnum", [AnyFloat], [T, T], Pure;
    MaximumNum = "maximumnum", [AnyFloat], [T, T], Pure;
    Fma = "fma", [AnyFloat], [T, T, T], Pure;
    FMulAdd = "fmuladd", [AnyFloat], [T, T, T], Pure;
    PowI = "powi", [AnyFloat], [T, AnyInt], Pure;
    Ldexp = "ldexp", [AnyFloat], [T, AnyInt], Pure;
    Frexp = "frexp", [AnyFloat, AnyInt], [T], Pure;
    Modf = "modf", [AnyFloat, T], [T], Pure;
    SinCos = "sincos", [AnyFloat, T], [T], Pure;
    LRint = "lrint", [AnyInt], [AnyFloat], Pure;
    LLRint = "llrint", [AnyInt], [AnyFloat], Pure;
    LRound = "lround", [AnyInt], [AnyFloat], Pure;
    LLRound = "llround", [AnyInt], [AnyFloat], Pure;
    FpToSiSat = "fptosi.sat", [AnyInt], [AnyFloat], Pure;
    FpToUiSat = "fptoui.sat", [AnyInt], [AnyFloat], Pure;
    IsFpClass = "is.fpclass", [Mask], [AnyFloat, Imm(32)], Pure;
    ReduceAdd = "vector.reduce.add", [Lane], [IntVector], Pure;
    ReduceMul = "vector.reduce.mul", [Lane], [IntVector], Pure;
    ReduceAnd = "vector.reduce.and", [Lane], [IntVector], Pure;
    ReduceOr = "vector.reduce.or", [Lane], [IntVector], Pure;
    ReduceXor = "vector.reduce.xor", [Lane], [IntVector], Pure;
    ReduceSMax = "vector.reduce.smax", [Lane], [IntVector], Pure;
    ReduceSMin = "vector.reduce.smin", [Lane], [IntVector], Pure;
    ReduceUMax = "vector.reduce.umax", [Lane], [IntVector], Pure;
    ReduceUMin = "vector.reduce.umin", [Lane], [IntVector], Pure;
    ReduceFAdd = "vector.reduce.fadd", [Lane], [Lane, FloatVector], Pure;
    ReduceFMul = "vector.reduce.fmul", [Lane], [Lane, FloatVector], Pure;
    ReduceFMax = "vector.reduce.fmax", [Lane], [FloatVector], Pure;
    ReduceFMin = "vector.reduce.fmin", [Lane], [FloatVector], Pure;
    ReduceFMaximum = "vector.reduce.fmaximum", [Lane], [FloatVector], Pure;
    ReduceFMinimum = "vector.reduce.fminimum", [Lane], [FloatVector], Pure;
    VectorReverse = "vector.reverse", [AnyVector], [T], Pure;
    VectorExtract = "vector.extract", [AnyVector], [AnyVector, Imm(64)], Pure;
    VectorInsert = "vector.insert", [AnyVector], [T, AnyVector, Imm(64)], Pure;
    MaskedLoad = "masked.load", [AnyVector], [AnyPtr, Mask, T], ReadsArgs;
    MaskedStore = "masked.store", [], [AnyVector, AnyPtr, Mask], WritesArgs;
    MaskedGather = "masked.gather", [AnyVector], [PtrVector, Mask, T], Reads;
    MaskedScatter = "masked.scatter", [], [AnyVector, PtrVector, Mask], Writes;
    MaskedExpandLoad = "masked.expandload", [AnyVector], [Ptr, Mask, T], ReadsArgs;
    MaskedCompressStore = "masked.compressstore", [], [AnyVector, Ptr, Mask], WritesArgs;
    Memcpy = "memcpy", [], [AnyPtr, AnyPtr, ScalarInt, Imm(1)], AccessesArgs;
    MemcpyInline = "memcpy.inline", [], [AnyPtr, AnyPtr, ScalarInt, Imm(1)], AccessesArgs;
    Memmove = "memmove", [], [AnyPtr, AnyPtr, ScalarInt, Imm(1)], AccessesArgs;
    Memset = "memset", [], [AnyPtr, Int(8), ScalarInt, Imm(1)], WritesArgs;
    MemsetInline = "memset.inline", [], [AnyPtr, Int(8), ScalarInt, Imm(1)], WritesArgs;
    LifetimeStart = "lifetime.start", [], [AnyPtr], AccessesArgs;
    LifetimeEnd = "lifetime.end", [], [AnyPtr], AccessesArgs;
    InvariantStart = "invariant.start", [Ptr], [Imm(64), AnyPtr], AccessesArgs;
    InvariantEnd = "invariant.end", [], [Ptr, Imm(64), AnyPtr], AccessesArgs;
    LaunderInvariantGroup = "launder.invariant.group", [AnyPtr], [T], Hidden;
    StripInvariantGroup = "strip.invariant.group", [AnyPtr], [T], Pure;
    ThreadLocalAddress = "threadlocal.address", [AnyPtr], [T], Pure;
    PtrMask = "ptrmask", [AnyPointers], [T, AnyInt], Pure;
    LoadRelative = "load.relative", [Ptr], [Ptr, ScalarInt], ReadsArgs;
    Assume = "assume", [], [Int(1)], Hidden;
    NoAliasScopeDecl = "experimental.noalias.scope.decl", [], [Metadata], Hidden;
    SideEffect = "sideeffect", [], [], Hidden;
    DoNothing = "donothing", [], [], Pure;
    Expect = "expect", [AnyInt], [T, T], Pure;
    ExpectWithProbability = "expect.with.probability", [AnyInt], [T, T, Double], Pure;
    IsConstant = "is.constant", [Int(1)], [Any], Pure;
    ObjectSize = "objectsize", [ScalarInt], [AnyPtr, Imm(1), Imm(1), Imm(1)], Pure;
    Prefetch = "prefetch", [], [AnyPtr, Imm(32), Imm(32), Imm(32)], Hidden;
    Trap = "trap", [], [], NoReturn;
    UbsanTrap = "ubsantrap", [], [Imm(8)], NoReturn;
    DebugTrap = "debugtrap", [], [], Opaque;
    VaStart = "va_start", [], [AnyPtr], Opaque;
    VaEnd = "va_end", [], [AnyPtr], Opaque;
    VaCopy = "va_copy", [], [AnyPtr, T], Opaque;
    StackSave = "stacksave", [AnyPtr], [], Opaque;
    StackRestore = "stackrestore", [], [AnyPtr], Opaque;
    ReturnAddress = "returnaddress", [Ptr], [Imm(32)], MayTrap;
    FrameAddress = "frameaddress", [AnyPtr], [Imm(32)], MayTrap;
    AddressOfReturnAddress = "addressofreturnaddress", [AnyPtr], [], Pure;
    ThreadPointer = "thread.pointer", [AnyPtr], [], Pure;
    EhTypeIdFor = "eh.typeid.for", [Int(32)], [AnyPtr], Pure;
    ReadCycleCounter = "readcyclecounter", [Int(64)], [], Opaque;
}

impl Intrinsic {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// The name, without `llvm.` and without type suffixes.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The intrinsic that a function name such as `llvm.smax.i32` stands for.
    pub fn from_symbol(symbol: &[u8]) -> Option<Self> {
        let mut name = str::from_utf8(symbol.strip_prefix(b"llvm.")?).ok()?;
        // Those on vectors were once experimental.
        name = name.strip_prefix("experimental.").filter(|rest| rest.starts_with("vector.")).unwrap_or(name);
        loop {
            if let Some(intrinsic) = Self::from_name(name) {
                return Some(intrinsic);
            }
            // Only a type may be dropped: `memcpy.element.unordered.atomic` is not `memcpy`.
            let (shorter, suffix) = name.rsplit_once('.')?;
            if !suffix.bytes().any(|byte| byte.is_ascii_digit() || byte == b'_') {
                return None;
            }
            name = shorter;
        }
    }

    /// The number of parameters.
    pub fn arity(self) -> usize {
        self.row().params.len()
    }

    /// Whether an argument must be an integer constant.
    pub fn is_immediate(self, param: usize) -> bool {
        matches!(self.row().params.get(param), Some(Slot::Imm(_)))
    }

    /// The overloaded types of a call with these types; `None` if they do not fit the intrinsic.
    pub fn overloads(self, cx: &Context, result: Type, args: &[Type]) -> Option<SmallVec<[Type; 3]>> {
        let row = self.row();
        let results: &[Type] = match row.results.len() {
            0 => (result == Type::VOID).then_some(&[])?,
            1 => &[result],
            _ => &cx.struct_body(result)?.fields,
        };
        (results.len() == row.results.len() && args.len() == row.params.len()).then_some(())?;
        let pairs = || row.results.iter().zip(results).chain(row.params.iter().zip(args));
        let mut overloads = SmallVec::new();
        for (slot, &ty) in pairs() {
            if let Some(admitted) = slot.admits(ty) {
                overloads.push(admitted.then_some(ty)?);
            }
        }
        pairs().all(|(slot, &ty)| slot.fixed(&overloads).is_none_or(|fixed| fixed == ty)).then_some(overloads)
    }

    /// The function name for these overloaded types, such as `llvm.smax.v4i32`.
    pub fn symbol(self, cx: &Context, overloads: &[Type]) -> String {
        let suffixes = overloads.iter().map(|&ty| format!(".{}", mangle(cx, ty)));
        format!("llvm.{}{}", self.name(), suffixes.collect::<String>())
    }

    /// What it may read and write.
    pub fn memory_effects(self) -> MemoryEffects {
        match self.row().behaviour {
            Behaviour::Pure | Behaviour::MayTrap => MemoryEffects::NONE,
            Behaviour::ReadsArgs => MemoryEffects::arguments(ModRef::READ),
            Behaviour::WritesArgs => MemoryEffects::arguments(ModRef::WRITE),
            Behaviour::AccessesArgs => MemoryEffects::arguments(ModRef::all()),
            Behaviour::Reads => MemoryEffects::everywhere(ModRef::READ),
            Behaviour::Writes => MemoryEffects::everywhere(ModRef::WRITE),
            Behaviour::Hidden | Behaviour::NoReturn => MemoryEffects::inaccessible(ModRef::all()),
            Behaviour::Opaque => MemoryEffects::ANY,
        }
    }

    /// Whether it has no effect and is defined for all arguments, so that it may run on any path.
    pub fn is_speculatable(self) -> bool {
        self.row().behaviour == Behaviour::Pure
    }

    /// Whether control always comes back from it.
    pub fn will_return(self) -> bool {
        self.row().behaviour != Behaviour::NoReturn
    }

    /// Whether its first two arguments may be swapped.
    pub fn is_commutative(self) -> bool {
        use Intrinsic::*;
        matches!(
            self,
            SMax | SMin
                | UMax
                | UMin
                | SAddSat
                | UAddSat
                | ClMul
                | SAddOverflow
                | UAddOverflow
                | SMulOverflow
                | UMulOverflow
                | SMulFix
                | UMulFix
                | SMulFixSat
                | UMulFixSat
                | MinNum
                | MaxNum
                | Minimum
                | Maximum
                | MinimumNum
                | MaximumNum
                | Fma
                | FMulAdd
        )
    }
}

fn mangle(cx: &Context, ty: Type) -> String {
    const FLOATS: [&str; 7] = ["f16", "bf16", "f32", "f64", "f80", "f128", "ppcf128"];
    if ty.is_vector() {
        let prefix = if ty.kind() == TypeKind::Vector { "v" } else { "nxv" };
        format!("{prefix}{}{}", ty.lanes(), mangle(cx, ty.scalar()))
    } else if let Some(format) = ty.float_format() {
        FLOATS[format as usize].to_owned()
    } else if let Some(space) = ty.address_space() {
        format!("p{space}")
    } else if let Some((element, len)) = cx.array_parts(ty) {
        format!("a{len}{}", mangle(cx, element))
    } else if let Some(name) = cx.struct_name(ty) {
        format!("s_{}s", String::from_utf8_lossy(name))
    } else if let Some(body) = cx.struct_body(ty) {
        format!("sl_{}s", body.fields.iter().map(|&field| mangle(cx, field)).collect::<String>())
    } else {
        format!("{ty:?}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_type_suffixes_are_dropped_from_a_name() {
        assert_eq!(Intrinsic::from_symbol(b"llvm.memcpy.inline.p0.p0.i64"), Some(Intrinsic::MemcpyInline));
        assert_eq!(Intrinsic::from_symbol(b"llvm.exp2.f32"), Some(Intrinsic::Exp2));
        assert_eq!(Intrinsic::from_symbol(b"llvm.memcpy.element.unordered.atomic.p0.p0.i64"), None);
    }

    #[test]
    fn a_signature_gives_the_name() {
        let cx = Context::default();
        let vector = Type::vector(Type::I32, 4);
        let result = cx.struct_type(&[vector, vector.with_scalar(Type::I1)], false);
        let overloads = Intrinsic::UAddOverflow.overloads(&cx, result, &[vector, vector]).unwrap();
        assert_eq!(Intrinsic::UAddOverflow.symbol(&cx, &overloads), "llvm.uadd.with.overflow.v4i32");
        assert_eq!(Intrinsic::UAddOverflow.overloads(&cx, result, &[vector, Type::I32]), None);
    }
}
