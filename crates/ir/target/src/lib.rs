//! What passes may ask of a target, without knowing which one it is.
//!
//! Every method of [`Target`] has a cautious default, and [`GenericTarget`] is just those defaults.
//! [`LibFunc`] describes the C library.
//!
//! ```
//! use quillon_ir::{Global, Module, Type};
//! use quillon_target::{AddressMode, GenericTarget, LibFunc, Target};
//!
//! let mut module = Module::new();
//! let signature = module.cx.function_type(Type::I64, &[Type::PTR], false);
//! let strlen = module.add_global(Global::function(b"strlen", signature)).unwrap();
//! assert_eq!(LibFunc::of(&module, strlen), Some(LibFunc::Strlen));
//!
//! let field = AddressMode { has_base: true, offset: 8, ..AddressMode::default() };
//! assert!(GenericTarget.is_legal_address(&module, field, Type::I32));
//! ```

mod library;
mod library_table;
mod vector;

pub use library::alloc_kind;
pub use library_table::LibFunc;
use quillon_ir::{
    AttrPlace, BinaryOp, CastOp, Const, Context, Function, GlobalId, Inst, Intrinsic, Module, Op, Type,
};
pub use vector::{PartialSum, Spread, Summand, VectorOp};

/// The instruction-set extensions that one function may use. Only its target knows what the bits mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(pub u128);

/// The price of an operation, where a register-to-register addition costs 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(pub u32);

impl Cost {
    /// It needs no instruction of its own.
    pub const FREE: Self = Self(0);
}

impl std::ops::Add for Cost {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::FREE, |sum, cost| sum + cost)
    }
}

/// What a [`Cost`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CostKind {
    /// Machine instructions.
    Size,
    /// Time, when the result is needed at once.
    Latency,
    /// Time, among much independent work.
    Throughput,
}

/// The address `global + base + index * scale + offset`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AddressMode {
    /// A global's address.
    pub global: Option<GlobalId>,
    /// Whether there is a base register.
    pub has_base: bool,
    /// The factor of the index register; 0 if there is none.
    pub scale: i64,
    /// A constant number of bytes.
    pub offset: i64,
}

/// A kind of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterKind {
    /// For integers and pointers.
    General,
    /// For floats and vectors.
    Vector,
}

/// A machine, as the optimiser sees it. All but [`Target::can_inline`] and [`Target::partial_sum`] only guide
/// choices between correct forms.
pub trait Target: Sync {
    /// The extensions that a function may use.
    fn features(&self, _module: &Module, _function: GlobalId) -> Features {
        Features::default()
    }

    /// Whether the code of `callee` can be compiled, with the same meaning, as part of `caller`.
    fn can_inline(&self, module: &Module, caller: GlobalId, callee: &Function) -> bool {
        let callee = callee.id();
        let text = |id, key| module.attrs_of(id, AttrPlace::Function).string(&module.cx, key);
        let features = |id| text(id, "target-features").unwrap_or_default().split(|&byte| byte == b',');
        // Without knowing what a processor or a feature implies, only their names can be compared.
        text(callee, "target-cpu").is_none_or(|cpu| text(caller, "target-cpu") == Some(cpu))
            && (features(callee).filter(|feature| feature.starts_with(b"+")))
                .all(|needed| features(caller).any(|feature| feature == needed))
    }

    /// Whether values of a type fit one register, and its basic operations are single instructions.
    fn is_legal_type(&self, cx: &Context, _features: Features, ty: Type) -> bool {
        matches!(ty, Type::PTR | Type::F32 | Type::F64) || ty.is_int() && cx.layout.is_native_int(ty.bits())
    }

    /// The width of the widest register of a kind that is worth using; 0 if there is none.
    fn register_bits(&self, _features: Features, kind: RegisterKind) -> u32 {
        if kind == RegisterKind::General { 64 } else { 0 }
    }

    /// How many registers of a kind can hold values.
    fn register_count(&self, _features: Features, _kind: RegisterKind) -> u32 {
        8
    }

    /// Whether one load or store of type `access` can use an address.
    fn is_legal_address(&self, _module: &Module, mode: AddressMode, _access: Type) -> bool {
        let registers = i64::from(mode.has_base).saturating_add(mode.scale);
        mode.global.is_none()
            && matches!(mode.scale, 0 | 1)
            && (mode.offset == 0 || registers <= 1 && i16::try_from(mode.offset).is_ok())
    }

    /// Whether an addition or a comparison can hold this constant in the instruction.
    fn is_legal_immediate(&self, value: i64) -> bool {
        i16::try_from(value).is_ok()
    }

    /// Whether a switch may become a load from a table that holds this constant.
    fn is_table_entry(&self, module: &Module, constant: Const) -> bool {
        let mut is_fixed = true;
        module.cx.for_each_global_in(constant, |id| is_fixed &= module.global(id).thread_local.is_none());
        is_fixed
    }

    /// The price of an operation that gives `result` and whose first operand is an `operand`.
    fn operation_cost(
        &self,
        cx: &Context,
        features: Features,
        kind: CostKind,
        op: Op,
        result: Type,
        operand: Type,
    ) -> Cost {
        generic_operation_cost(self, cx, features, kind, op, result, operand)
    }

    /// The throughput of work on a vector; `None` if it would be done one lane at a time.
    fn vector_cost(&self, _features: Features, _work: VectorOp, _vector: Type) -> Option<Cost> {
        None
    }

    /// The function that adds up a summand over two vectors of this many lanes, if there is one.
    fn partial_sum(&self, _features: Features, _summand: Summand, _lanes: u32) -> Option<PartialSum> {
        None
    }

    /// The price of an instruction, given its actual operands.
    fn instruction_cost(
        &self,
        module: &Module,
        features: Features,
        kind: CostKind,
        function: &Function,
        inst: Inst,
    ) -> Cost {
        let (cx, op, operands) = (&module.cx, function.op(inst), function.operands(inst));
        let constant_from =
            |first: usize| operands[first..].iter().all(|operand| operand.as_const().is_some());
        match op {
            Op::Gep(_) if constant_from(1) => Cost::FREE,
            Op::Alloca { .. } if function.is_static_alloca(cx, inst) => Cost::FREE,
            // A multiplication and shifts.
            Op::Binary(op) if op.is_division() && constant_from(1) => Cost(3),
            Op::Call(_) | Op::Invoke(_) if kind == CostKind::Size => Cost(operands.len() as u32),
            Op::Switch => Cost(operands.len() as u32 / 2),
            _ => {
                let operand = operands.first().map_or(Type::VOID, |&operand| function.type_of(cx, operand));
                self.operation_cost(cx, features, kind, op, function.ty(inst), operand)
            }
        }
    }
}

/// The default of [`Target::operation_cost`], for a target to fall back on.
pub fn generic_operation_cost(
    target: &(impl Target + ?Sized),
    cx: &Context,
    features: Features,
    kind: CostKind,
    op: Op,
    result: Type,
    operand: Type,
) -> Cost {
    use Intrinsic::*;
    let is_legal = |ty| target.is_legal_type(cx, features, ty);
    // Size, latency and throughput, for one register's worth.
    let costs = match op {
        Op::Arg
        | Op::Vacant
        | Op::Phi
        | Op::Freeze
        | Op::ExtractValue
        | Op::InsertValue
        | Op::Unreachable => [0; 3],
        Op::Cast(CastOp::Bitcast) if result.is_vector() && operand.is_vector() || result == operand => [0; 3],
        Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr | CastOp::Trunc)
            if operand.is_scalar() && is_legal(result) && cx.bits_of(result) <= cx.bits_of(operand) =>
        {
            [0; 3]
        }
        Op::Intrinsic(
            LifetimeStart
            | LifetimeEnd
            | InvariantStart
            | InvariantEnd
            | LaunderInvariantGroup
            | StripInvariantGroup
            | Assume
            | NoAliasScopeDecl
            | SideEffect
            | DoNothing
            | Expect
            | ExpectWithProbability
            | IsConstant
            | ObjectSize
            | ArithmeticFence,
            _,
        ) => [0; 3],
        Op::Binary(op) if op.is_division() => [2, 24, 8],
        Op::Binary(BinaryOp::FDiv) | Op::Intrinsic(Sqrt, _) => [1, 14, 5],
        Op::Call(_)
        | Op::Invoke(_)
        | Op::Binary(BinaryOp::FRem)
        | Op::Intrinsic(
            Memcpy | Memmove | Memset | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh
            | Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow | PowI | Ldexp | Frexp | Modf | SinCos,
            _,
        ) => [4, 20, 10],
        Op::AtomicRmw(..) | Op::CmpXchg { .. } | Op::Fence(..) => [2, 20, 20],
        Op::Load(_) | Op::Binary(BinaryOp::Mul | BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul) => {
            [1, 3, 1]
        }
        Op::Cast(_) if result.scalar().is_float() != operand.scalar().is_float() => [1, 4, 1],
        _ => [1; 3],
    };
    let parts = |ty: Type| {
        let registers = |bits: u32, kind| bits.div_ceil(target.register_bits(features, kind)).max(1);
        if ty.is_vector() && target.register_bits(features, RegisterKind::Vector) > 0 {
            registers(cx.bits_of(ty), RegisterKind::Vector)
        } else {
            registers(cx.bits_of(ty.scalar()), RegisterKind::General) * ty.lanes()
        }
    };
    Cost(costs[kind as usize] * parts(result).max(parts(operand)))
}

/// A 64-bit machine about which nothing special is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct GenericTarget;

impl Target for GenericTarget {}

#[cfg(test)]
mod tests {
    use quillon_ir::Global;

    use super::*;

    #[test]
    fn a_callee_may_need_only_features_that_its_caller_has() {
        let mut module = Module::new();
        let signature = module.cx.function_type(Type::VOID, &[], false);
        let [narrow, wide] = ["+sse2", "+sse2,+avx2"].map(|features| {
            let mut global = Global::function(features.as_bytes(), signature);
            let cx = &module.cx;
            global.as_function_mut().unwrap().attrs =
                cx.edit_attrs(Default::default(), AttrPlace::Function, |attrs| {
                    attrs.set_string(cx, b"target-features", features.as_bytes());
                });
            module.add_global(global).unwrap()
        });
        assert!(GenericTarget.can_inline(&module, wide, &Function::new(&module, narrow)));
        assert!(!GenericTarget.can_inline(&module, narrow, &Function::new(&module, wide)));
    }

    #[test]
    fn a_wide_operation_costs_one_for_each_register() {
        let cx = Context::default();
        let cost = |op, result, operand| {
            GenericTarget.operation_cost(&cx, Features::default(), CostKind::Size, op, result, operand)
        };
        assert_eq!(cost(Op::Binary(BinaryOp::Add), Type::I128, Type::I128), Cost(2));
        assert_eq!(cost(Op::Cast(CastOp::Trunc), Type::I32, Type::I64), Cost::FREE);
    }
}
