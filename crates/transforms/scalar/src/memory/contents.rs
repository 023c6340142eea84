//! What a write leaves in memory, and how to make of it the value that a load would give.

use quillon_alias::{Allocation, Location, Memory, ObjectKind, allocation};
use quillon_arith::ApInt;
use quillon_constfold::read_constant;
use quillon_ir::{BinaryOp, Builder, CastOp, Const, Flags, Inst, Intrinsic, Module, Op, Type, Value};

use super::MemoryEditor;

/// The most bytes that are made into one integer.
const MAX_VALUE_BYTES: u64 = 64;

/// What all the bytes of a location hold.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Contents {
    /// Nothing was written since the object began.
    Undefined,
    /// Each is this `i8`.
    Repeated(Value),
    /// The bytes of a stored value, from an offset on.
    Stored(Value, u64),
    /// What another location held just before this copy.
    Copied(Inst, Location),
}

impl MemoryEditor<'_> {
    /// Whether storing a value gives each bit that it covers a definite value.
    pub(crate) fn fills_its_bytes(&self, value: Value) -> bool {
        is_bytes(self.module, self.function.type_of(&self.module.cx, value))
            && self.values().is_well_defined(value)
    }

    /// What a location holds, if `clobber`, the last state to change it, wrote all of it.
    pub(crate) fn contents(&mut self, clobber: Memory, location: &Location) -> Option<Contents> {
        use Intrinsic::*;
        let mut aliases = self.aliases();
        let (module, function) = (aliases.module, aliases.function);
        let def = match clobber {
            Memory::Def(def) => def,
            Memory::Entry if aliases.object(location.pointer).kind == ObjectKind::Stack => {
                return (!aliases.is_constant(location)).then_some(Contents::Undefined);
            }
            _ => return None,
        };
        match function.op(def) {
            Op::Intrinsic(LifetimeStart, _) => (aliases.object(location.pointer).value
                == function.operand(def, 0))
            .then_some(Contents::Undefined),
            Op::Call(_) | Op::Invoke(_) if aliases.is_offset_from(location, def.into()) => {
                Some(match allocation(module, function, def)? {
                    Allocation::Uninitialized => Contents::Undefined,
                    Allocation::Zeroed => Contents::Repeated(module.cx.int(Type::I8, 0).into()),
                })
            }
            op => {
                let written = aliases.destination(def).filter(|_| !function.is_volatile(def))?;
                let offset = aliases.offset_within(&written, location)?;
                match op {
                    Op::Store(access) => {
                        access.is_plain().then(|| Contents::Stored(function.operand(def, 0), offset))
                    }
                    Op::Intrinsic(Memset | MemsetInline, _) => {
                        Some(Contents::Repeated(function.operand(def, 1)))
                    }
                    _ => {
                        let source = Location::new(function.operand(def, 1), location.extent);
                        Some(Contents::Copied(def, source.part(offset as i64, location.extent.limit()?)))
                    }
                }
            }
        }
    }
}

/// A recipe for a value of a known type.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Ready(Value),
    /// The bytes of a value, from an offset on.
    Part(Value, u64),
    /// An `i8`, repeated.
    Repeated(Value),
}

/// Whether values of a type are just their bytes, and convert to an integer and back.
pub(crate) fn is_bytes(module: &Module, ty: Type) -> bool {
    let is_numbers = ty.scalar().is_scalar() && !ty.scalar().is_ptr() && ty.scalar_bits().is_multiple_of(8);
    (ty == Type::PTR || is_numbers) && (1..=MAX_VALUE_BYTES).contains(&module.cx.store_size_of(ty))
}

impl Source {
    /// How to get a `ty` from memory with these contents. Copies are for the caller to follow.
    pub(crate) fn of(editor: &MemoryEditor, contents: Contents, ty: Type) -> Option<Self> {
        let (module, cx) = (editor.module, &editor.module.cx);
        let ready = |constant: Const| Self::Ready(constant.into());
        match contents {
            Contents::Undefined => Some(ready(cx.undef(ty))),
            Contents::Repeated(byte) => match byte.as_const().map(|byte| cx.as_u64(byte)) {
                Some(Some(0)) => Some(ready(cx.zero(ty))),
                _ if !is_bytes(module, ty) => None,
                Some(byte) => {
                    let bytes = vec![byte? as u8; cx.store_size_of(ty) as usize];
                    read_constant(module, cx.bytes(&bytes), 0, ty).map(ready)
                }
                None => (ty != Type::PTR && cx.store_size_of(ty) <= 8).then_some(Self::Repeated(byte)),
            },
            Contents::Stored(value, offset) => {
                let from = editor.function.type_of(cx, value);
                if from == ty {
                    return Some(Self::Ready(value));
                }
                if let Some(constant) = value.as_const() {
                    return read_constant(module, constant, offset, ty).map(ready);
                }
                (is_bytes(module, from) && is_bytes(module, ty)).then_some(())?;
                // Taken as one integer, a vector would spread the poison of lanes that are not read.
                let (size, lane) = (cx.store_size_of(ty), cx.store_size_of(from.scalar()));
                let is_whole = size == cx.store_size_of(from);
                (is_whole || offset % lane + size <= lane).then_some(Self::Part(value, offset))
            }
            Contents::Copied(..) => None,
        }
    }

    /// Makes the value.
    pub(crate) fn build(self, builder: &mut Builder, ty: Type) -> Value {
        let cx = &builder.module.cx;
        let (size, integer) = (cx.store_size_of(ty), || Type::int(cx.bits_of(ty)));
        let bits = match self {
            Self::Ready(value) => return value,
            Self::Repeated(byte) if size == 1 => byte,
            Self::Repeated(byte) => {
                let ones = ApInt::new(integer().bits(), 0x0101_0101_0101_0101 >> (64 - 8 * size));
                let wide = builder.cast(CastOp::ZExt, byte, integer());
                builder.binary_with(BinaryOp::Mul, Flags::NUW, wide, cx.ap_int(integer(), &ones))
            }
            Self::Part(mut value, mut offset) => {
                let mut from = builder.type_of(value);
                if from.is_vector() && size < cx.store_size_of(from) {
                    let lane = cx.store_size_of(from.scalar());
                    value = builder.extract_element(value, cx.int(Type::I64, (offset / lane) as i64));
                    (from, offset) = (from.scalar(), offset % lane);
                }
                if size < cx.store_size_of(from) {
                    let wide = Type::int(cx.bits_of(from));
                    value = reinterpret(builder, value, wide);
                    let shift = if cx.layout.is_big_endian() {
                        cx.store_size_of(from) - size - offset
                    } else {
                        offset
                    };
                    if shift > 0 {
                        value = builder.binary(BinaryOp::LShr, value, cx.int(wide, 8 * shift as i64));
                    }
                    value = builder.cast(CastOp::Trunc, value, integer());
                }
                value
            }
        };
        reinterpret(builder, bits, ty)
    }
}

/// The same bytes as another type.
fn reinterpret(builder: &mut Builder, value: Value, to: Type) -> Value {
    let from = builder.type_of(value);
    let address = Type::int(builder.module.cx.bits_of(Type::PTR));
    let mut cast =
        |op, value, from: Type, to: Type| if from == to { value } else { builder.cast(op, value, to) };
    if from == Type::PTR && to != Type::PTR {
        let number = cast(CastOp::PtrToInt, value, from, address);
        cast(CastOp::Bitcast, number, address, to)
    } else if from != Type::PTR && to == Type::PTR {
        let number = cast(CastOp::Bitcast, value, from, address);
        cast(CastOp::IntToPtr, number, address, to)
    } else {
        cast(CastOp::Bitcast, value, from, to)
    }
}
