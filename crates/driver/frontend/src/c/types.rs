//! C's types, with their sizes, alignments and field offsets.

use std::sync::Arc;

use quillon_ir::{Align, FloatFormat, MAX_INT_BITS, MAX_TYPE_DEPTH, Type};

use super::classes::{Class, Classes};
use crate::Error;

/// The largest type, such that an offset in bits cannot overflow.
const MAX_BYTES: u64 = 1 << 56;

/// A C type, laid out as GCC and clang do on x86-64 Linux. Cloning is cheap.
///
/// A value of a structure, union, array or complex type is given as the address of its bytes, which
/// need not be aligned. A value of any other type is an IR value of its [`CType::value_type`].
#[derive(Clone, Debug)]
pub struct CType(pub(super) Shape);

#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// A `_BitInt` is exact: it is not promoted, and is aligned to at most eight bytes.
    Int {
        bits: u32,
        is_signed: bool,
        is_exact: bool,
    },
    /// A pointer, a float or a vector.
    Plain(Type),
    Aggregate(Arc<Aggregate>),
}

#[derive(Debug)]
pub(super) struct Aggregate {
    kind: AggregateKind,
    size: u64,
    align: Align,
    depth: u32,
    pub(super) fields: Vec<PlacedField>,
    /// By the offset from a multiple of eight at which it starts. Keeping them all saves walking the members again.
    classes: [Classes; 8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum AggregateKind {
    Record,
    Array,
    Complex,
}

#[derive(Clone, Debug)]
pub(super) struct PlacedField {
    pub(super) ty: CType,
    pub(super) bit_offset: u64,
    pub(super) bits: Option<u32>,
}

/// A member of a structure or union. A [`CType`] converts to an ordinary one.
#[derive(Clone, Debug)]
pub struct CField {
    /// Its type.
    pub ty: CType,
    /// Its width, if it is a bit-field.
    pub bits: Option<u32>,
    /// Whether it has a name. A bit-field without one does not align its record.
    pub is_named: bool,
    /// What `alignas` asks for.
    pub align: Align,
}

impl From<CType> for CField {
    fn from(ty: CType) -> Self {
        Self { ty, bits: None, is_named: true, align: Align::ONE }
    }
}

impl CField {
    /// A bit-field, which has a name unless its width is zero.
    pub fn bit_field(ty: CType, bits: u32) -> Self {
        Self { bits: Some(bits), is_named: bits != 0, ..ty.into() }
    }
}

/// The definition of a structure or union, for [`CType::record`].
#[derive(Clone, Debug, Default)]
pub struct CRecord {
    /// Its members.
    pub fields: Vec<CField>,
    /// Whether it is a union.
    pub is_union: bool,
    /// `__attribute__((packed))`
    pub is_packed: bool,
    /// `__attribute__((aligned(N)))`
    pub align: Align,
}

macro_rules! named_types {
    ($($name:ident = $spelling:literal: $value:expr;)*) => {
        impl CType {
            $(#[doc = concat!("`", $spelling, "`")] pub const $name: Self = $value;)*
        }
    };
}

named_types! {
    BOOL = "_Bool": Self::int(1, false);
    CHAR = "char": Self::int(8, true);
    UCHAR = "unsigned char": Self::int(8, false);
    SHORT = "short": Self::int(16, true);
    USHORT = "unsigned short": Self::int(16, false);
    INT = "int": Self::int(32, true);
    UINT = "unsigned": Self::int(32, false);
    LONG = "long": Self::int(64, true);
    ULONG = "unsigned long": Self::int(64, false);
    INT128 = "__int128": Self::int(128, true);
    UINT128 = "unsigned __int128": Self::int(128, false);
    POINTER = "void *": Self(Shape::Plain(Type::PTR));
    FLOAT16 = "_Float16": Self(Shape::Plain(Type::F16));
    FLOAT = "float": Self(Shape::Plain(Type::F32));
    DOUBLE = "double": Self(Shape::Plain(Type::F64));
    LONG_DOUBLE = "long double": Self(Shape::Plain(Type::F80));
    FLOAT128 = "__float128": Self(Shape::Plain(Type::F128));
}

/// Making types.
impl CType {
    const fn int(bits: u32, is_signed: bool) -> Self {
        Self(Shape::Int { bits, is_signed, is_exact: false })
    }

    /// `_BitInt(bits)`
    #[track_caller]
    pub fn bit_int(bits: u32, is_signed: bool) -> Result<Self, Error> {
        if !(1..=MAX_INT_BITS).contains(&bits) {
            return Err(Error::new(format_args!("a `_BitInt` cannot have {bits} bits")));
        }
        Ok(Self(Shape::Int { bits, is_signed, is_exact: true }))
    }

    /// A vector such as `__m128`. The number of lanes is a power of two.
    #[track_caller]
    pub fn vector(lane: &CType, lanes: u32) -> Result<Self, Error> {
        let lane =
            lane.value_type().filter(|ty| matches!(ty.bits(), 8 | 16 | 32 | 64) && lanes.is_power_of_two());
        match lane.and_then(|lane| Type::try_vector(lane, lanes, false)) {
            Some(vector) => Ok(Self(Shape::Plain(vector))),
            None => Err(Error::new("a vector must have a power of two of lanes, each of 8 to 64 bits")),
        }
    }

    /// `_Complex`: fields 0 and 1 are the real and the imaginary part.
    #[track_caller]
    pub fn complex(part: &CType) -> Result<Self, Error> {
        if part.value_type().is_none_or(|ty| !ty.is_float()) {
            return Err(Error::new("the parts of a complex number must be floats"));
        }
        let fields = vec![part.clone().into(); 2];
        Self::lay_out(AggregateKind::Complex, CRecord { fields, ..CRecord::default() })
    }

    /// An array, to be a member of a record. A parameter that C spells as an array is a pointer.
    #[track_caller]
    pub fn array(element: &CType, len: u64) -> Result<Self, Error> {
        let (stride, size) = (element.size(), element.size().saturating_mul(len));
        let classes = |start: u64| {
            let offsets = (0..if stride == 0 { 0 } else { len }).map(|index| start + index * stride);
            Classes::of_aggregate(
                start.saturating_add(size),
                offsets.map(|at| (at / 8, element.classes(at % 8))),
            )
        };
        Self::aggregate(Aggregate {
            kind: AggregateKind::Array,
            size,
            align: element.align(),
            depth: element.depth() + 1,
            fields: Vec::new(),
            classes: std::array::from_fn(|start| classes(start as u64)),
        })
    }

    /// A structure of ordinary members.
    #[track_caller]
    pub fn structure(fields: impl IntoIterator<Item = impl Into<CField>>) -> Result<Self, Error> {
        Self::record(CRecord { fields: fields.into_iter().map(Into::into).collect(), ..CRecord::default() })
    }

    /// A union.
    #[track_caller]
    pub fn union(fields: impl IntoIterator<Item = impl Into<CField>>) -> Result<Self, Error> {
        let fields = fields.into_iter().map(Into::into).collect();
        Self::record(CRecord { fields, is_union: true, ..CRecord::default() })
    }

    /// Any structure or union.
    #[track_caller]
    pub fn record(record: CRecord) -> Result<Self, Error> {
        Self::lay_out(AggregateKind::Record, record)
    }

    #[track_caller]
    fn lay_out(kind: AggregateKind, record: CRecord) -> Result<Self, Error> {
        let (mut end, mut align, mut fields) = (0u64, record.align, Vec::new());
        for (index, CField { ty, bits, is_named, align: asked }) in record.fields.into_iter().enumerate() {
            let fits = |width| matches!(ty.0, Shape::Int { bits, .. } if width <= bits);
            if bits.is_some_and(|width| !fits(width)) {
                return Err(Error::new(format_args!(
                    "bit-field {index} needs an integer type that can hold it"
                )));
            }
            let own = asked.max(if record.is_packed { Align::ONE } else { ty.align() });
            let (start, unit) = (if record.is_union { 0 } else { end }, ty.align().bytes() * 8);
            let bit_offset = match bits.map(u64::from) {
                None => start.next_multiple_of(own.bytes() * 8),
                Some(width) => {
                    let start =
                        if asked == Align::ONE { start } else { start.next_multiple_of(asked.bytes() * 8) };
                    let straddles = !record.is_packed && start % unit + width > ty.size() * 8;
                    if width == 0 || straddles { start.next_multiple_of(unit) } else { start }
                }
            };
            if is_named || bits.is_none() {
                align = align.max(own);
            }
            end = end.max(bit_offset + bits.map_or(ty.size() * 8, u64::from)).min(MAX_BYTES * 8 + 1);
            fields.push(PlacedField { ty, bit_offset, bits });
        }
        let size = align.round_up(end.div_ceil(8));
        let classes = std::array::from_fn(|start| {
            let members = fields.iter().map(|field| field.classes(start as u64));
            Classes::of_aggregate(start as u64 + size, members)
        });
        let depth = fields.iter().map(|field| field.ty.depth()).max().unwrap_or(0) + 1;
        Self::aggregate(Aggregate { kind, size, align, depth, fields, classes })
    }

    #[track_caller]
    fn aggregate(aggregate: Aggregate) -> Result<Self, Error> {
        if aggregate.size > MAX_BYTES || aggregate.depth > MAX_TYPE_DEPTH {
            return Err(Error::new(format_args!(
                "a C type may have at most 2^56 bytes and nest at most {MAX_TYPE_DEPTH} deep"
            )));
        }
        Ok(Self(Shape::Aggregate(aggregate.into())))
    }
}

impl PlacedField {
    /// Its eightbyte and classes, in a record that starts at `start`.
    fn classes(&self, start: u64) -> (u64, Classes) {
        let (at, skipped) = (start + self.bit_offset / 8, self.bit_offset % 8);
        let classes = match self.bits {
            None => self.ty.classes(at % 8),
            Some(0) => Classes::default(),
            Some(bits) => {
                Classes::of_range(Class::Integer, at % 8, at % 8 + (skipped + u64::from(bits)).div_ceil(8))
            }
        };
        (at / 8, classes)
    }
}

/// Looking at types.
impl CType {
    /// `sizeof`
    pub fn size(&self) -> u64 {
        match &self.0 {
            &Shape::Int { bits: bits @ ..=64, .. } => bits.div_ceil(8).next_power_of_two().into(),
            &Shape::Int { bits, .. } => u64::from(bits.div_ceil(64)) * 8,
            Shape::Plain(Type::PTR) => 8,
            Shape::Plain(ty) => (ty.bits() / 8).next_power_of_two().into(),
            Shape::Aggregate(aggregate) => aggregate.size,
        }
    }

    /// `alignof`
    pub fn align(&self) -> Align {
        match &self.0 {
            Shape::Int { is_exact: true, .. } => Align::covering(self.size().min(8)),
            Shape::Aggregate(aggregate) => aggregate.align,
            _ => Align::covering(self.size()),
        }
    }

    /// `offsetof`; for a bit-field, of the byte that it starts in.
    pub fn offset_of(&self, field: usize) -> Option<u64> {
        Some(self.field(field)?.bit_offset / 8)
    }

    /// The type of a field.
    pub fn field_type(&self, field: usize) -> Option<&CType> {
        Some(&self.field(field)?.ty)
    }

    /// The type of its values in the IR; `None` for the types whose values are addresses.
    pub fn value_type(&self) -> Option<Type> {
        match self.0 {
            Shape::Int { bits, .. } => Some(Type::int(bits)),
            Shape::Plain(ty) => Some(ty),
            Shape::Aggregate(_) => None,
        }
    }

    fn as_aggregate(&self) -> Option<&Aggregate> {
        match &self.0 {
            Shape::Aggregate(aggregate) => Some(aggregate),
            _ => None,
        }
    }

    pub(super) fn field(&self, index: usize) -> Option<&PlacedField> {
        self.as_aggregate()?.fields.get(index)
    }

    fn depth(&self) -> u32 {
        self.as_aggregate().map_or(0, |aggregate| aggregate.depth)
    }

    pub(super) fn is_array(&self) -> bool {
        self.as_aggregate().is_some_and(|aggregate| aggregate.kind == AggregateKind::Array)
    }

    pub(super) fn is_complex_long_double(&self) -> bool {
        self.as_aggregate().is_some_and(|aggregate| {
            aggregate.kind == AggregateKind::Complex && aggregate.fields[0].ty.value_type() == Some(Type::F80)
        })
    }

    /// What it becomes on the way through `...`, if that is another type.
    pub(super) fn promoted(&self) -> Option<CType> {
        match self.0 {
            Shape::Int { bits: ..32, is_exact: false, .. } => Some(Self::INT),
            Shape::Plain(Type::F32) => Some(Self::DOUBLE),
            _ => None,
        }
    }

    /// Its classes when it starts `start` bytes after a multiple of eight.
    pub(super) fn classes(&self, start: u64) -> Classes {
        let class = match &self.0 {
            Shape::Aggregate(aggregate) => return aggregate.classes[start as usize],
            _ if !start.is_multiple_of(self.align().bytes()) => Class::Memory,
            Shape::Int { bits: 129.., .. } => Class::Memory,
            Shape::Int { .. } | Shape::Plain(Type::PTR) => Class::Integer,
            // No register holds a vector of one float, and tiny vectors of integers count as integers.
            Shape::Plain(ty) if ty.is_vector() && ty.lanes() == 1 && ty.scalar().is_float() => Class::Memory,
            Shape::Plain(ty) if ty.scalar().is_int() && ty.bits() < 64 => Class::Integer,
            Shape::Plain(ty) if ty.float_format() == Some(FloatFormat::X87) => Class::X87,
            Shape::Plain(_) => Class::Sse,
        };
        Classes::of_range(class, start, start + self.size())
    }
}
