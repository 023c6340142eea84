//! Constants as bits and bytes: bitcasts, and loads from constant globals.
//!
//! Undef, poison and padding read as zeros, which is one of the values that they allow.

use quillon_arith::{ApInt, Number};
use quillon_ir::{CastOp, Const, ConstData, Context, GlobalId, Module, Type, TypeKind};
use smallvec::{SmallVec, smallvec};

use crate::{MAX_ELEMENTS, address, global_and_offset, lanes, members};

/// The widest value that is reinterpreted, in bits.
const MAX_BITS: u32 = 8 * MAX_ELEMENTS as u32;

/// The value that a variable is sure to hold all its life.
pub fn constant_initializer(module: &Module, id: GlobalId) -> Option<Const> {
    let global = module.global(id);
    let variable = global.as_variable()?;
    let is_fixed =
        variable.is_constant && !variable.externally_initialized && !global.linkage.is_interposable();
    variable.initializer.filter(|_| is_fixed)
}

fn locate(module: &Module, address: Const) -> Option<(Const, u64)> {
    let (id, offset) = global_and_offset(module, address)?;
    Some((constant_initializer(module, id)?, offset.try_into().ok()?))
}

/// What a load of `ty` from a constant address gives.
pub fn fold_load(module: &Module, ty: Type, address: Const) -> Option<Const> {
    let (initializer, offset) = locate(module, address)?;
    read_constant(module, initializer, offset, ty)
}

/// What a load of `ty` from a constant variable gives at every offset, if its contents are uniform.
pub fn fold_load_anywhere(module: &Module, ty: Type, id: GlobalId) -> Option<Const> {
    uniform(&module.cx, constant_initializer(module, id)?, ty)
}

/// The bytes from a constant address to the end of the array of integers or floats that it points into.
/// Zero-filled arrays give `None`, as they hold no bytes to borrow.
pub fn constant_bytes(module: &Module, address: Const) -> Option<&[u8]> {
    let cx = &module.cx;
    let (initializer, offset) = locate(module, address)?;
    let (array, offset) =
        innermost(cx, initializer, offset, 1, |constant| data_bytes(cx, constant).is_some());
    data_bytes(cx, array)?.get(offset as usize..)
}

/// The C string at a constant address, without its terminator.
pub fn constant_string(module: &Module, address: Const) -> Option<&[u8]> {
    if module.cx.is_zero(fold_load(module, Type::I8, address)?) {
        return Some(b"");
    }
    let bytes = constant_bytes(module, address)?;
    Some(&bytes[..bytes.iter().position(|&byte| byte == 0)?])
}

/// The bytes of a packed array, if they are in the order of memory.
fn data_bytes(cx: &Context, constant: Const) -> Option<&[u8]> {
    match cx.pooled_data(constant)? {
        ConstData::Data(ty, bytes) if cx.size_of(*ty) == bytes.len() as u64 => {
            (!cx.layout.is_big_endian() || cx.element_count(*ty) == bytes.len() as u64).then_some(bytes)
        }
        _ => None,
    }
}

fn uniform(cx: &Context, constant: Const, ty: Type) -> Option<Const> {
    match cx.pooled_data(constant) {
        Some(ConstData::Undef(_)) => Some(cx.undef(ty)),
        Some(ConstData::Poison(_)) => Some(cx.poison(ty)),
        _ => cx.is_zero(constant).then(|| cx.zero(ty)),
    }
}

/// The last element of an aggregate that starts at or before `offset`.
fn index_at(cx: &Context, ty: Type, offset: u64) -> Option<u64> {
    match cx.array_parts(ty) {
        Some((element, _)) => offset.checked_div(cx.size_of(element)),
        None if ty.is_aggregate() => {
            (cx.field_offsets(ty).partition_point(|&start| start <= offset) as u64).checked_sub(1)
        }
        None => None,
    }
}

/// Descends to the smallest member that holds `size` bytes at `offset`, or to one that `stop` accepts.
fn innermost(
    cx: &Context,
    mut constant: Const,
    mut offset: u64,
    size: u64,
    stop: impl Fn(Const) -> bool,
) -> (Const, u64) {
    while !stop(constant) {
        let ty = cx.const_type(constant);
        let Some(index) = index_at(cx, ty, offset) else { break };
        let Some(element) = cx.element(constant, index) else { break };
        let inside = offset - cx.element_offset(ty, index);
        if inside + size > cx.store_size_of(cx.const_type(element)) {
            break;
        }
        (constant, offset) = (element, inside);
    }
    (constant, offset)
}

/// What a load of `ty` gives from memory that holds `stored`, at `offset` bytes from its start.
pub fn read_constant(module: &Module, stored: Const, offset: u64, ty: Type) -> Option<Const> {
    let cx = &module.cx;
    let size = cx.extent(ty).map(|_| cx.store_size_of(ty))?;
    if offset.checked_add(size)? > cx.store_size_of(cx.const_type(stored)) {
        return None;
    }
    let (part, offset) = innermost(cx, stored, offset, size, |part| cx.const_type(part) == ty);
    let part_type = cx.const_type(part);
    if part_type == ty {
        return Some(part);
    }
    if let Some(result) = uniform(cx, part, ty) {
        return Some(result);
    }
    if ty.is_aggregate() && size <= MAX_ELEMENTS {
        return members::build(cx, ty, |index| {
            read_constant(module, part, offset + cx.element_offset(ty, index), cx.element_type(ty, index)?)
        });
    }
    if part_type.is_ptr() && ty.is_int() && ty.bits() == cx.bits_of(part_type) {
        return address::cast(module, CastOp::PtrToInt, part, ty);
    }
    if ty.is_vector() && ty.scalar().is_ptr() {
        let step = cx.store_size_of(ty.scalar());
        return members::build(cx, ty, |index| {
            read_constant(module, part, offset + index * step, ty.scalar())
        });
    }
    if size > MAX_ELEMENTS || !ty.scalar().is_scalar() {
        return None;
    }
    let mut bytes: SmallVec<[u8; 32]> = smallvec![0; size as usize];
    read_bytes(cx, part, offset, &mut bytes)?;
    if cx.layout.is_big_endian() {
        bytes.reverse();
    }
    if ty.is_ptr() {
        let address = Number::Int(ApInt::from_le_bytes(cx.bits_of(ty), &bytes));
        return address::cast(module, CastOp::IntToPtr, cx.number(&address), ty);
    }
    from_bits(cx, ty, &ApInt::from_le_bytes(ty.bits(), &bytes))
}

/// Copies the bytes of `constant` from `offset` on into `out`, which starts as zeros.
fn read_bytes(cx: &Context, constant: Const, offset: u64, out: &mut [u8]) -> Option<()> {
    let ty = cx.const_type(constant);
    let mut copy = |bytes: &[u8]| {
        out.iter_mut().zip(bytes.iter().skip(offset as usize)).for_each(|(to, from)| *to = *from)
    };
    if let Some(bytes) = data_bytes(cx, constant) {
        copy(bytes);
    } else if cx.is_zero(constant) || cx.is_undef_or_poison(constant) {
        return Some(());
    } else if ty.is_aggregate() {
        for index in index_at(cx, ty, offset).unwrap_or(u64::MAX)..cx.element_count(ty) {
            let start = cx.element_offset(ty, index);
            let Some(rest) =
                out.get_mut(start.saturating_sub(offset) as usize..).filter(|rest| !rest.is_empty())
            else {
                break;
            };
            read_bytes(cx, cx.element(constant, index)?, offset.saturating_sub(start), rest)?;
        }
    } else if offset < cx.store_size_of(ty) {
        let mut bytes = to_bits(cx, constant)?.to_le_bytes();
        if cx.layout.is_big_endian() {
            bytes.reverse();
        }
        copy(&bytes);
    }
    Some(())
}

/// Where a lane starts in the integer that has a vector's bits.
fn lane_position(cx: &Context, ty: Type, index: u32) -> u32 {
    ty.scalar_bits() * if cx.layout.is_big_endian() { ty.lanes() - 1 - index } else { index }
}

fn to_bits(cx: &Context, constant: Const) -> Option<ApInt> {
    let ty = cx.const_type(constant);
    let width = Some(ty.bits()).filter(|width| (1..=MAX_BITS).contains(width))?;
    (0..ty.lanes()).try_fold(ApInt::zero(width), |bits, index| match lanes::lane(cx, constant, index)? {
        lane if cx.is_undef_or_poison(lane) => Some(bits),
        lane => Some(bits.insert_bits(lane_position(cx, ty, index), &cx.as_number(lane)?.to_bits())),
    })
}

fn from_bits(cx: &Context, ty: Type, bits: &ApInt) -> Option<Const> {
    let lane = |index: u64| {
        Some(
            cx.number(&Number::from_bits(ty.number_type()?, &bits.lshr(lane_position(cx, ty, index as u32)))),
        )
    };
    if ty.kind() == TypeKind::Vector { members::build(cx, ty, lane) } else { lane(0) }
}

pub(crate) fn bitcast(cx: &Context, value: Const, to: Type) -> Option<Const> {
    let from = cx.const_type(value);
    if from == to {
        return Some(value);
    }
    to.number_type()?;
    let whole = |value, to| uniform(cx, value, to).or_else(|| from_bits(cx, to, &to_bits(cx, value)?));
    if from.is_vector() && to.is_vector() && from.lanes() == to.lanes() {
        return lanes::map(cx, to, &[value], |lane| whole(lane[0], to.scalar()));
    }
    whole(value, to)
}
