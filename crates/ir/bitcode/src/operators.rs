//! The operators, flags and result types that instructions and constant expressions have in common.

use quillon_ir::{BinaryOp, CallConv, CastOp, Flags, FloatPredicate, IntPredicate, Op, Type, TypeKind};

use crate::error::{Error, Result, lookup, no_such};

#[inline]
fn flag(bits: u64, bit: u32, flag: Flags) -> Flags {
    if bits >> bit & 1 != 0 { flag } else { Flags::empty() }
}

#[inline]
fn wrap_flags(bits: u64) -> Flags {
    flag(bits, 0, Flags::NUW) | flag(bits, 1, Flags::NSW)
}

pub(crate) fn fast_math_flags(bits: u64) -> Flags {
    const BY_BIT: [Flags; 8] = [
        Flags::FAST,
        Flags::NNAN,
        Flags::NINF,
        Flags::NSZ,
        Flags::ARCP,
        Flags::CONTRACT,
        Flags::AFN,
        Flags::REASSOC,
    ];
    (0..).zip(BY_BIT).map(|(bit, each)| flag(bits, bit, each)).collect()
}

#[inline]
pub(crate) fn gep_flags(bits: u64) -> Flags {
    flag(bits, 0, Flags::INBOUNDS) | flag(bits, 1, Flags::NUSW) | flag(bits, 2, Flags::NUW)
}

#[inline(always)]
pub(crate) fn binary(opcode: u64, operand: Type, bits: u64) -> Result<(Op, Flags)> {
    use BinaryOp::*;
    if operand.scalar().is_float() {
        let by_code = [Some(FAdd), Some(FSub), Some(FMul), None, Some(FDiv), None, Some(FRem)];
        let what = "floating-point operator";
        let op = lookup(&by_code, opcode, what)?.ok_or_else(|| no_such(what, opcode))?;
        return Ok((Op::Binary(op), fast_math_flags(bits)));
    }
    const BY_CODE: &[BinaryOp] = &[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
    let op = *lookup(BY_CODE, opcode, "integer operator")?;
    let flags = match op {
        Add | Sub | Mul | Shl => wrap_flags(bits),
        UDiv | SDiv | LShr | AShr => flag(bits, 0, Flags::EXACT),
        Or => flag(bits, 0, Flags::DISJOINT),
        _ => Flags::empty(),
    };
    Ok((Op::Binary(op), flags))
}

#[inline(always)]
pub(crate) fn cast(opcode: u64, bits: u64) -> Result<(Op, Flags)> {
    use CastOp::*;
    #[rustfmt::skip]
    const BY_CODE: &[CastOp] = &[
        Trunc, ZExt, SExt, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt, PtrToInt, IntToPtr, Bitcast,
        AddrSpaceCast, PtrToAddr,
    ];
    let op = *lookup(BY_CODE, opcode, "cast")?;
    let flags = match op {
        _ if bits == 0 => Flags::empty(),
        Trunc => wrap_flags(bits),
        ZExt | UiToFp => flag(bits, 0, Flags::NNEG),
        FpTrunc | FpExt => fast_math_flags(bits),
        _ => Flags::empty(),
    };
    Ok((Op::Cast(op), flags))
}

#[inline(always)]
pub(crate) fn compare(predicate: u64, bits: u64) -> Result<(Op, Flags)> {
    const FIRST_INT_PREDICATE: u64 = 32;
    Ok(match predicate.checked_sub(FIRST_INT_PREDICATE) {
        Some(index) => (
            Op::ICmp(*lookup(&IntPredicate::ALL, index, "integer predicate")?),
            flag(bits, 0, Flags::SAMESIGN),
        ),
        None => (Op::FCmp(*lookup(&FloatPredicate::ALL, predicate, "predicate")?), fast_math_flags(bits)),
    })
}

/// The type with the lanes of `shape`, if that is a vector, and the element of `element`.
#[inline]
pub(crate) fn in_shape_of(shape: Type, element: Type) -> Result<Type> {
    if !shape.is_vector() {
        return Ok(element);
    }
    Type::try_vector(element.scalar(), shape.lanes(), shape.kind() == TypeKind::ScalableVector)
        .ok_or_else(|| Error::malformed("a result would be a vector of something that vectors cannot hold"))
}

#[inline]
pub(crate) fn calling_convention(number: u64) -> Result<CallConv> {
    u8::try_from(number)
        .map(CallConv)
        .map_err(|_| Error::unsupported(format_args!("calling convention {number}")))
}
