//! Calls of the C library and of the compiler's run-time library, by the names that libgcc and glibc have.

use quillon_arith::Signedness;
use quillon_ir::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Intrinsic, Ordering, Type};
use quillon_selectiondag::{Node, Opcode, Result, Value};

use crate::{Rewriter, Values};

/// One function for each of `float`, `double`, `x86_fp80` and `fp128`.
type ByFloat = [&'static str; 4];

macro_rules! libm {
    ($name:literal) => {
        [concat!($name, "f"), $name, concat!($name, "l"), concat!($name, "f128")]
    };
}

macro_rules! by_float {
    ($before:expr, $after:expr) => {
        [
            concat!($before, "sf", $after),
            concat!($before, "df", $after),
            concat!($before, "xf", $after),
            concat!($before, "tf", $after),
        ]
    };
}

/// One function for each of `i32`, `i64` and `i128`.
macro_rules! by_int {
    ($before:literal, $after:literal) => {
        [concat!($before, "si", $after), concat!($before, "di", $after), concat!($before, "ti", $after)]
    };
}

fn for_float(names: ByFloat, ty: Type) -> Option<&'static str> {
    [Type::F32, Type::F64, Type::F80, Type::F128]
        .iter()
        .position(|&float| float == ty)
        .map(|index| names[index])
}

fn for_int<T: Copy>(choices: [T; 3], ty: Type) -> Option<T> {
    [Type::I32, Type::I64, Type::I128].iter().position(|&int| int == ty).map(|index| choices[index])
}

/// The function whose arguments and result are just the node's.
fn plain_function(opcode: Opcode, from: Type, to: Type) -> Option<&'static str> {
    use BinaryOp::*;
    let names = match opcode {
        Opcode::Binary(SDiv) => return for_int(by_int!("__div", "3"), to),
        Opcode::Binary(UDiv) => return for_int(by_int!("__udiv", "3"), to),
        Opcode::Binary(SRem) => return for_int(by_int!("__mod", "3"), to),
        Opcode::Binary(URem) => return for_int(by_int!("__umod", "3"), to),
        Opcode::Binary(FAdd) => by_float!("__add", "3"),
        Opcode::Binary(FSub) => by_float!("__sub", "3"),
        Opcode::Binary(FMul) => by_float!("__mul", "3"),
        Opcode::Binary(FDiv) => by_float!("__div", "3"),
        Opcode::Binary(FRem) => libm!("fmod"),
        Opcode::Cast(op) => return conversion(op, from, to),
        Opcode::Intrinsic(intrinsic) => math_functions(intrinsic)?,
        _ => return None,
    };
    for_float(names, from)
}

fn conversion(op: CastOp, from: Type, to: Type) -> Option<&'static str> {
    let names = match (op, to) {
        (CastOp::FpExt, Type::F32) => return Some("__extendhfsf2"),
        (CastOp::FpExt, Type::F64) => by_float!("__extend", "df2"),
        (CastOp::FpExt, Type::F80) => by_float!("__extend", "xf2"),
        (CastOp::FpExt, _) => by_float!("__extend", "tf2"),
        (CastOp::FpTrunc, Type::F16) => by_float!("__trunc", "hf2"),
        (CastOp::FpTrunc, Type::F32) => by_float!("__trunc", "sf2"),
        (CastOp::FpTrunc, Type::F64) => by_float!("__trunc", "df2"),
        (CastOp::FpTrunc, _) => by_float!("__trunc", "xf2"),
        (CastOp::FpToSi, _) => {
            for_int([by_float!("__fix", "si"), by_float!("__fix", "di"), by_float!("__fix", "ti")], to)?
        }
        (CastOp::FpToUi, _) => for_int(
            [by_float!("__fixuns", "si"), by_float!("__fixuns", "di"), by_float!("__fixuns", "ti")],
            to,
        )?,
        (CastOp::SiToFp, _) => for_int(
            [by_float!("__floatsi", ""), by_float!("__floatdi", ""), by_float!("__floatti", "")],
            from,
        )?,
        (CastOp::UiToFp, _) => for_int(
            [by_float!("__floatunsi", ""), by_float!("__floatundi", ""), by_float!("__floatunti", "")],
            from,
        )?,
        _ => return None,
    };
    for_float(names, if from.is_int() { to } else { from })
}

fn math_functions(intrinsic: Intrinsic) -> Option<ByFloat> {
    macro_rules! table {
        ($($variant:ident = $name:literal)*) => {
            match intrinsic {
                $(Intrinsic::$variant => libm!($name),)*
                Intrinsic::PowI => by_float!("__powi", "2"),
                _ => return None,
            }
        };
    }
    Some(table! {
        Sqrt = "sqrt" Floor = "floor" Ceil = "ceil" Trunc = "trunc" Rint = "rint" NearbyInt = "nearbyint"
        Round = "round" RoundEven = "roundeven" Sin = "sin" Cos = "cos" Tan = "tan" Asin = "asin" Acos = "acos"
        Atan = "atan" Sinh = "sinh" Cosh = "cosh" Tanh = "tanh" Exp = "exp" Exp2 = "exp2" Exp10 = "exp10"
        Log = "log" Log2 = "log2" Log10 = "log10" Pow = "pow" Atan2 = "atan2" Fma = "fma" Ldexp = "ldexp"
        Frexp = "frexp" Modf = "modf" SinCos = "sincos"
        LRint = "llrint" LLRint = "llrint" LRound = "llround" LLRound = "llround"
    })
}

impl Rewriter<'_, '_> {
    pub(crate) fn call_library(&mut self, node: Node) -> Result<()> {
        let (opcode, ty) = (self.dag.opcode(node), self.dag.ty(node));
        let first = self.dag.operands(node).first().map_or(Type::VOID, |&operand| self.ty(operand));
        let results = match opcode {
            Opcode::Load(memory) | Opcode::Store(memory) if memory.access.ordering != Ordering::NotAtomic => {
                return self.call_atomic_library(node, memory);
            }
            Opcode::AtomicRmw(_, memory) | Opcode::CmpXchg(memory) => {
                return self.call_atomic_library(node, memory);
            }
            Opcode::Fence(..) => Some(self.call("__sync_synchronize", &[], &[])),
            Opcode::Intrinsic(Intrinsic::Trap | Intrinsic::UbsanTrap) => Some(self.call("abort", &[], &[])),
            _ if self.all_types(node).any(Type::is_vector) => return self.expand(node),
            Opcode::Cast(op) => match self.cast_without_library(op, self.dag.operand(node, 0), ty) {
                Some(result) => Some(Values::from_elem(result, 1)),
                None => self.call_function(node, first),
            },
            Opcode::Binary(op) if op.is_division() && ty.bits() < 32 => return self.promote(node, Type::I32),
            // The product of two such floats is exact only with the range of a `double`.
            Opcode::Intrinsic(Intrinsic::Fma) if ty.bits() == 16 => Some(self.promote_float(node, Type::F64)),
            _ if first.is_float() && first.bits() == 16 => Some(self.promote_float(node, Type::F32)),
            Opcode::FCmp(predicate) | Opcode::FCmpSignaling(predicate) => {
                let [a, b] = self.dag.args(node);
                let holds = self.compare_by_library(predicate, opcode != Opcode::FCmp(predicate), a, b);
                holds.map(|holds| Values::from_elem(holds, 1))
            }
            _ => self.call_function(node, first).or_else(|| self.expansion(node)),
        };
        let results = results.ok_or_else(|| self.unsupported(node))?;
        self.replace(node, &results)
    }

    pub(super) fn call(&mut self, name: &'static str, results: &[Type], args: &[Value]) -> Values {
        let call = self.dag.library_call(name, results, args);
        self.dag.results(call).map(Value::from).collect()
    }

    fn call_function(&mut self, node: Node, from: Type) -> Option<Values> {
        use Intrinsic::*;
        let (opcode, ty, mut args) = (self.dag.opcode(node), self.dag.ty(node), self.operands(node));
        let name = plain_function(opcode, from, ty)?;
        let (returned, through_pointers): (&[Type], &[Type]) = match opcode {
            Opcode::Intrinsic(LRint | LLRint | LRound | LLRound) => (&[Type::I64], &[]),
            Opcode::Intrinsic(Frexp) => (&[ty], &[Type::I32]),
            Opcode::Intrinsic(Modf) => (&[ty], &[ty]),
            Opcode::Intrinsic(SinCos) => (&[], &[ty, ty]),
            _ => (&[ty], &[]),
        };
        if matches!(opcode, Opcode::Intrinsic(PowI | Ldexp)) {
            if self.width(args[1]) > 32 {
                // Clamping keeps the parity, which decides the sign of a power.
                let (clamped, parity) = (self.clamp(Signedness::Signed, args[1], 32), self.and(args[1], 1));
                let even = self.and(clamped, -2);
                args[1] = self.or(even, parity);
            }
            args[1] = self.extend(true, args[1], Type::I32);
        }
        let places: Vec<_> =
            through_pointers.iter().map(|ty| self.temporary(ty.bits().next_power_of_two())).collect();
        args.extend(places.iter().map(|place| place.0));
        let mut results = self.call(name, returned, &args);
        results.extend(through_pointers.iter().zip(places).map(|(&ty, place)| self.load_at(ty, place, 0)));
        let types = self.result_types(node);
        let fit = |(result, ty): (Value, Type)| self.extend(true, result, ty);
        Some(results.into_iter().zip(types).map(fit).collect())
    }

    /// libgcc's comparisons give a number to compare with zero. For a NaN, `__ge` gives a negative one
    /// and the others a positive one; `__le` and `__ge` also raise an exception.
    fn compare_by_library(
        &mut self,
        predicate: FloatPredicate,
        signals: bool,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        use FloatPredicate::*;
        let equality = if signals { by_float!("__le", "2") } else { by_float!("__eq", "2") };
        let (names, test) = match predicate {
            False | True => return Some(self.dag.int(Type::I1, (predicate == True).into())),
            Olt | Ole | Ogt | Oge if self.dag.strict_float && !signals => {
                let (ordered, zero) = (self.compare_by_library(Ord, false, a, b)?, self.dag.zero(self.ty(a)));
                let (a, b) = (self.select(ordered, a, zero), self.select(ordered, b, zero));
                let holds = self.compare_by_library(predicate, true, a, b)?;
                return Some(self.and(holds, ordered));
            }
            One => {
                let ordered = self.compare_by_library(Ord, false, a, b)?;
                let differ = self.compare_by_library(Une, signals, a, b)?;
                return Some(self.and(ordered, differ));
            }
            Ord => (by_float!("__unord", "2"), IntPredicate::Eq),
            Oeq => (equality, IntPredicate::Eq),
            Olt => (by_float!("__le", "2"), IntPredicate::Slt),
            Ole => (by_float!("__le", "2"), IntPredicate::Sle),
            Ogt => (by_float!("__ge", "2"), IntPredicate::Sgt),
            Oge => (by_float!("__ge", "2"), IntPredicate::Sge),
            _ => {
                let opposite = self.compare_by_library(predicate.inverse(), signals, a, b)?;
                return Some(self.not(opposite));
            }
        };
        let order = self.call(for_float(names, self.ty(a))?, &[Type::I32], &[a, b])[0];
        Some(self.icmp(test, order, 0))
    }
}
