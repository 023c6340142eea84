//! libgcc, libatomic and the exact part of libm. A function's name says what it does, and to which types.

use quillon_arith::{ApFloat, FloatBinary, FloatClasses, IntFlags, Operation};
use quillon_ir::{Align, ApInt, BinaryOp, CastOp, Intrinsic, LaneOp, Type};

use super::values::apply;
use super::{Evaluator, Lane, Lanes, Stop, defined};
use crate::{ArgRole, CallData, Node};

/// The type that GCC calls a mode.
fn mode(name: &str) -> Option<Type> {
    let modes = ["si", "di", "ti", "hf", "sf", "df", "xf", "tf"];
    let types = [Type::I32, Type::I64, Type::I128, Type::F16, Type::F32, Type::F64, Type::F80, Type::F128];
    modes.iter().position(|&mode| mode == name).map(|index| types[index])
}

/// The stem of a name in libgcc, and the modes that follow it.
fn split_modes(name: &str) -> Option<(&str, Vec<Type>)> {
    let (mut stem, mut modes) = (name.strip_prefix("__")?.trim_end_matches(['2', '3']), Vec::new());
    while let Some(ty) = stem.get(stem.len().saturating_sub(2)..).and_then(mode) {
        modes.insert(0, ty);
        stem = &stem[..stem.len() - 2];
    }
    Some((stem, modes))
}

/// What a function computes, its parameters, and its result.
fn signature(name: &str) -> Option<(Operation, Vec<Type>, Type)> {
    let Some((stem, modes)) = split_modes(name) else {
        let suffixes = [("", Type::F64), ("f", Type::F32), ("l", Type::F80), ("f128", Type::F128)];
        return suffixes.into_iter().find_map(|(suffix, ty)| {
            let operation = match name.strip_suffix(suffix)? {
                "fmod" => Operation::FloatBinary(FloatBinary::Rem),
                "frexp" => Operation::FrexpFraction,
                stem => Intrinsic::from_name(stem)?.lanewise(|_| 0)?.0,
            };
            let second = if operation == Operation::Ldexp { Type::I32 } else { ty };
            let result = if matches!(operation, Operation::RoundToInt(_)) { Type::I64 } else { ty };
            Some((operation, vec![ty, second, ty], result))
        });
    };
    let (first, last) = (*modes.first()?, *modes.last()?);
    let cast = match stem {
        "extend" | "trunc" => CastOp::FpExt,
        "fix" => CastOp::FpToSi,
        "fixuns" => CastOp::FpToUi,
        "float" => CastOp::SiToFp,
        "floatun" => CastOp::UiToFp,
        "powi" => return Some((Operation::Powi, vec![first, Type::I32], first)),
        _ => {
            let prefix = if first.is_float() {
                "f"
            } else if stem.starts_with('u') {
                ""
            } else {
                "s"
            };
            let op = BinaryOp::from_name(&format!("{prefix}{}", stem.replace("mod", "rem")))?;
            return Some((op.operation(), vec![first; 2], first));
        }
    };
    Some((cast.operation()?, vec![first], last))
}

/// What a comparison of libgcc returns.
fn comparison(name: &str, args: &[Lane]) -> Option<Lane> {
    let (stem, modes) = split_modes(name).filter(|(stem, _)| ["eq", "le", "ge", "unord"].contains(stem))?;
    let format = modes.first()?.float_format()?;
    let [Some(a), Some(b)] = args else { return Some(None) };
    let order = match (ApFloat::from_int_bits(format, a).order(ApFloat::from_int_bits(format, b)), stem) {
        (Some(_), "unord") => 0,
        (Some(order), _) => order as i64,
        (None, "ge") => -2,
        (None, _) => 2,
    };
    Some(Some(ApInt::from_i64(32, order)))
}

impl Evaluator<'_, '_> {
    /// Puts arguments that were passed in parts together again.
    fn whole_arguments(&self, node: Node, call: &CallData, operands: &[Lanes]) -> Lanes {
        let (mut args, mut index) = (Lanes::new(), 0);
        while index < operands.len() {
            let part = self.dag.type_of(self.dag.operand(node, index));
            let (whole, count) = match call.role(index) {
                ArgRole::FirstPart { whole, count } => (whole, count),
                _ => (part, 1),
            };
            let joined = self.regroup(
                &operands[index..][..count as usize].concat(),
                part.bits(),
                count * part.bits(),
                1,
            );
            args.push(joined[0].as_ref().map(|bits| bits.zext(whole.bits())));
            index += count as usize;
        }
        args
    }

    pub(super) fn call_library(
        &mut self,
        node: Node,
        call: &CallData,
        name: &str,
        operands: &[Lanes],
    ) -> Result<Vec<Lanes>, Stop> {
        let args = self.whole_arguments(node, call, operands);
        let result = if let Some(name) = name.strip_prefix("__atomic_") {
            self.call_atomic(name, &args)?
        } else if let Some(order) = comparison(name, &args) {
            order
        } else {
            let (operation, params, result) = signature(name).ok_or_else(|| self.unknown(node))?;
            let inputs: Vec<_> = params.into_iter().zip(&args).collect();
            let eval = |operation, result| {
                apply(
                    LaneOp { operation, flags: IntFlags::empty(), excluded: FloatClasses::empty() },
                    &inputs,
                    result,
                )
            };
            let mut used = inputs[..operation.arity()].iter();
            assert!(
                used.all(|(ty, arg)| arg.as_ref().is_none_or(|arg| arg.width() == ty.bits())),
                "{name}({args:?})"
            );
            if operation == Operation::FrexpFraction {
                self.store(Type::I32, &[eval(Operation::FrexpExponent, Type::I32)?], &args[1], Align::ONE)?;
            }
            eval(operation, result)?
        };
        let (part, count) = (self.dag.ty(node).bits(), self.dag.results(node).len() as u32);
        if count == 0 {
            return Ok(Vec::new());
        }
        let parts = self.regroup(&[result.map(|bits| bits.zext(part * count))], part * count, part, count);
        Ok(parts.into_iter().map(|part| vec![part]).collect())
    }

    fn call_atomic(&mut self, name: &str, args: &[Lane]) -> Result<Lane, Stop> {
        let sized = name.rsplit_once('_').and_then(|(stem, bytes)| Some((stem, bytes.parse::<u64>().ok()?)));
        let (stem, bytes, args) = match sized {
            Some((stem, bytes)) => (stem, bytes, args),
            None => (name, defined(&args[0])?, &args[1..]),
        };
        let (ty, address) = (Type::int(8 * bytes as u32), &args[0]);
        let align = if sized.is_some() { Align::covering(bytes) } else { Align::ONE };
        let value = |this: &mut Self, arg: &Lane| match sized {
            Some(_) => Ok(vec![arg.as_ref().map(|bits| bits.zext(ty.bits()))]),
            None => this.load(ty, arg, Align::ONE),
        };
        match stem {
            "load" => {
                let mut loaded = self.load(ty, address, align)?;
                if sized.is_none() {
                    self.store(ty, &loaded, &args[1], Align::ONE)?;
                }
                Ok(loaded.remove(0))
            }
            "store" => {
                value(self, &args[1]).and_then(|value| self.store(ty, &value, address, align)).map(|()| None)
            }
            _ => {
                let (expected, new) = (self.load(ty, &args[1], Align::ONE)?, value(self, &args[2])?);
                let results = self.compare_exchange(ty, [&vec![address.clone()], &expected, &new], align)?;
                self.store(ty, &results[0], &args[1], Align::ONE)?;
                Ok(results[1][0].clone())
            }
        }
    }
}
