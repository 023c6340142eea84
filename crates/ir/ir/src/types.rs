//! Types. Scalars and vectors are packed in the handle and need no context; the rest are interned.

use std::fmt;
use std::sync::OnceLock;

use crate::data_layout::TypeLayout;
use crate::{Context, FloatFormat};

/// The widest integer type, in bits.
pub const MAX_INT_BITS: u32 = 1 << 23;
/// The most lanes that a vector may have; also the limit on its element's width and address space.
pub const MAX_LANES: u32 = (1 << 13) - 1;
/// How deeply arrays and structures may nest.
pub const MAX_TYPE_DEPTH: u32 = 256;

/// A type. Two types are the same exactly when their handles are equal.
///
/// The low four bits are the [`TypeKind`]. A scalar keeps its width, format or address space above
/// them. A vector keeps its element's kind (2 bits), that parameter (13 bits) and its length (13 bits).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u32);

/// The family of a [`Type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum TypeKind {
    /// `iN`
    Int,
    /// A floating-point format.
    Float,
    /// `ptr`
    Ptr,
    /// `void`
    Void,
    /// `<N x T>`
    Vector,
    /// `<vscale x N x T>`
    ScalableVector,
    /// `[N x T]`
    Array,
    /// A literal or named structure.
    Struct,
    /// A function signature.
    Function,
    /// `target("name", ...)`
    TargetExt,
    /// `label`
    Label,
    /// `metadata`
    Metadata,
    /// `token`
    Token,
    /// `x86_amx`
    X86Amx,
}

impl Type {
    /// `void`
    pub const VOID: Self = Self::pack(TypeKind::Void, 0);
    /// `i1`
    pub const I1: Self = Self::int(1);
    /// `i8`
    pub const I8: Self = Self::int(8);
    /// `i16`
    pub const I16: Self = Self::int(16);
    /// `i32`
    pub const I32: Self = Self::int(32);
    /// `i64`
    pub const I64: Self = Self::int(64);
    /// `i128`
    pub const I128: Self = Self::int(128);
    /// `half`
    pub const F16: Self = Self::float(FloatFormat::Half);
    /// `bfloat`
    pub const BF16: Self = Self::float(FloatFormat::BFloat);
    /// `float`
    pub const F32: Self = Self::float(FloatFormat::Single);
    /// `double`
    pub const F64: Self = Self::float(FloatFormat::Double);
    /// `x86_fp80`
    pub const F80: Self = Self::float(FloatFormat::X87);
    /// `fp128`
    pub const F128: Self = Self::float(FloatFormat::Quad);
    /// `ptr` in address space 0.
    pub const PTR: Self = Self::ptr(0);
    /// `label`
    pub const LABEL: Self = Self::pack(TypeKind::Label, 0);
    /// `metadata`
    pub const METADATA: Self = Self::pack(TypeKind::Metadata, 0);
    /// `token`
    pub const TOKEN: Self = Self::pack(TypeKind::Token, 0);
    /// `x86_amx`
    pub const X86_AMX: Self = Self::pack(TypeKind::X86Amx, 0);

    const fn pack(kind: TypeKind, payload: u32) -> Self {
        Self(payload << 4 | kind as u32)
    }

    pub(crate) const fn payload(self) -> u32 {
        self.0 >> 4
    }

    #[inline]
    const fn is(self, kind: TypeKind) -> bool {
        self.0 & 15 == kind as u32
    }

    /// The integer type of `bits` bits, from 1 to [`MAX_INT_BITS`].
    #[inline]
    pub const fn int(bits: u32) -> Self {
        debug_assert!(bits >= 1 && bits <= MAX_INT_BITS);
        Self::pack(TypeKind::Int, bits)
    }

    /// The floating-point type of this format.
    pub const fn float(format: FloatFormat) -> Self {
        Self::pack(TypeKind::Float, format as u32)
    }

    /// The pointer type of an address space below 2^24.
    pub const fn ptr(address_space: u32) -> Self {
        Self::pack(TypeKind::Ptr, address_space)
    }

    /// A vector type, or `None` if the element is not a scalar or [`MAX_LANES`] is exceeded.
    pub const fn try_vector(element: Self, lanes: u32, scalable: bool) -> Option<Self> {
        if !element.is_scalar() || element.payload() > MAX_LANES || lanes == 0 || lanes > MAX_LANES {
            return None;
        }
        let kind = if scalable { TypeKind::ScalableVector } else { TypeKind::Vector };
        Some(Self::pack(kind, lanes << 15 | element.payload() << 2 | element.0 & 3))
    }

    /// `<lanes x element>`. Panics where [`Type::try_vector`] gives `None`.
    pub const fn vector(element: Self, lanes: u32) -> Self {
        Self::try_vector(element, lanes, false).expect("a vector type within the limits")
    }

    /// The type's family.
    #[inline]
    pub const fn kind(self) -> TypeKind {
        use TypeKind::*;
        const KINDS: [TypeKind; 16] = [
            Int,
            Float,
            Ptr,
            Void,
            Vector,
            ScalableVector,
            Array,
            Struct,
            Function,
            TargetExt,
            Label,
            Metadata,
            Token,
            X86Amx,
            Void,
            Void,
        ];
        KINDS[(self.0 & 15) as usize]
    }

    /// Whether this is a scalar integer.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.is(TypeKind::Int)
    }

    /// Whether this is a scalar float.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.is(TypeKind::Float)
    }

    /// Whether this is a scalar pointer.
    #[inline]
    pub const fn is_ptr(self) -> bool {
        self.is(TypeKind::Ptr)
    }

    /// Whether this is an integer, a float or a pointer.
    #[inline]
    pub const fn is_scalar(self) -> bool {
        self.0 & 15 <= TypeKind::Ptr as u32
    }

    /// Whether this is a fixed or scalable vector.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 & 14 == TypeKind::Vector as u32
    }

    /// Whether this is an array or a structure.
    #[inline]
    pub const fn is_aggregate(self) -> bool {
        self.0 & 14 == TypeKind::Array as u32
    }

    /// A vector's element; any other type itself.
    #[inline]
    pub const fn scalar(self) -> Self {
        if self.is_vector() {
            Self((self.payload() >> 2 & MAX_LANES) << 4 | self.payload() & 3)
        } else {
            self
        }
    }

    /// A vector's length (its minimum, if scalable); 1 for any other type.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.payload() >> 15 } else { 1 }
    }

    /// The type of this shape, scalar or vector, with another element.
    #[inline]
    pub const fn with_scalar(self, element: Self) -> Self {
        if !self.is_vector() {
            return element;
        }
        Self::try_vector(element, self.lanes(), self.is(TypeKind::ScalableVector))
            .expect("a vector type within the limits")
    }

    /// The width of an integer, or of the lanes of an integer vector.
    #[inline]
    pub const fn int_bits(self) -> Option<u32> {
        if self.scalar().is_int() { Some(self.scalar().payload()) } else { None }
    }

    /// The format of a float, or of the lanes of a float vector.
    #[inline]
    pub fn float_format(self) -> Option<FloatFormat> {
        self.scalar().is_float().then(|| FloatFormat::ALL[self.scalar().payload() as usize])
    }

    /// The address space of a pointer, or of the lanes of a pointer vector.
    #[inline]
    pub const fn address_space(self) -> Option<u32> {
        if self.scalar().is_ptr() { Some(self.scalar().payload()) } else { None }
    }

    /// The bits of an integer or float lane. Zero for other types: see [`Context::bits_of`] for pointers.
    #[inline]
    pub fn scalar_bits(self) -> u32 {
        self.int_bits().or_else(|| self.float_format().map(|format| format.bits())).unwrap_or(0)
    }

    /// The bits of all the integer or float lanes together.
    #[inline]
    pub fn bits(self) -> u32 {
        self.scalar_bits() * self.lanes()
    }

    /// Whether a value, a parameter or a field can have this type.
    pub const fn is_first_class(self) -> bool {
        !self.is(TypeKind::Void) && !self.is(TypeKind::Function)
    }
}

/// Writes a packed type as LLVM does, and an interned one as a placeholder.
impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FLOATS: [&str; 7] = ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"];
        match self.kind() {
            TypeKind::Int => write!(f, "i{}", self.payload()),
            TypeKind::Float => f.write_str(FLOATS[self.payload() as usize]),
            TypeKind::Ptr if *self == Self::PTR => f.write_str("ptr"),
            TypeKind::Ptr => write!(f, "ptr addrspace({})", self.payload()),
            TypeKind::Void => f.write_str("void"),
            TypeKind::Vector => write!(f, "<{} x {:?}>", self.lanes(), self.scalar()),
            TypeKind::ScalableVector => write!(f, "<vscale x {} x {:?}>", self.lanes(), self.scalar()),
            TypeKind::Label => f.write_str("label"),
            TypeKind::Metadata => f.write_str("metadata"),
            TypeKind::Token => f.write_str("token"),
            TypeKind::X86Amx => f.write_str("x86_amx"),
            TypeKind::Array => f.write_str("[...]"),
            TypeKind::Struct => f.write_str("{...}"),
            TypeKind::Function => f.write_str("function"),
            TypeKind::TargetExt => f.write_str("target(...)"),
        }
    }
}

/// The fields of a structure.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructBody {
    /// The fields' types.
    pub fields: Box<[Type]>,
    /// Whether the fields have no padding between them.
    pub packed: bool,
}

/// What a function takes and returns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The result, or `void`.
    pub result: Type,
    /// The fixed parameters.
    pub params: Box<[Type]>,
    /// Whether more arguments may follow.
    pub variadic: bool,
}

/// A type that only a target understands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetExtType {
    /// Its name.
    pub name: Box<[u8]>,
    /// Its type parameters.
    pub types: Box<[Type]>,
    /// Its integer parameters.
    pub ints: Box<[u32]>,
}

#[derive(PartialEq)]
enum TypeData {
    Array(Type, u64),
    Literal(StructBody),
    Named(Box<[u8]>, OnceLock<StructBody>),
    Function(Signature),
    TargetExt(TargetExtType),
}

pub(crate) struct TypeEntry {
    data: TypeData,
    pub(crate) layout: OnceLock<TypeLayout>,
}

impl From<TypeData> for TypeEntry {
    fn from(data: TypeData) -> Self {
        Self { data, layout: OnceLock::new() }
    }
}

/// Types that need interning.
impl Context {
    #[inline]
    pub(crate) fn type_entry(&self, ty: Type) -> &TypeEntry {
        self.types.get(ty.payload())
    }

    #[inline]
    fn type_data(&self, ty: Type, kind: TypeKind) -> Option<&TypeData> {
        ty.is(kind).then(|| &self.type_entry(ty).data)
    }

    /// `[len x element]`
    pub fn array_type(&self, element: Type, len: u64) -> Type {
        let data = || TypeData::Array(element, len);
        let index = self.types.intern_by((element, len), |_, entry| entry.data == data(), |_| data().into());
        Type::pack(TypeKind::Array, index)
    }

    /// A literal structure, which is the same as any other with these fields.
    pub fn struct_type(&self, fields: &[Type], packed: bool) -> Type {
        let index = self.types.intern_by(
            (fields, packed),
            |&key, entry| matches!(&entry.data, TypeData::Literal(body) if (&*body.fields, body.packed) == key),
            |_| TypeData::Literal(StructBody { fields: fields.into(), packed }).into(),
        );
        Type::pack(TypeKind::Struct, index)
    }

    /// A new identified structure, opaque until [`Context::define_struct`]. The name may be empty.
    pub fn declare_struct(&self, name: &[u8]) -> Type {
        Type::pack(
            TypeKind::Struct,
            self.types.push_unique(TypeData::Named(name.into(), OnceLock::new()).into()),
        )
    }

    /// Gives an opaque structure its fields. Returns `false` if `ty` is anything else.
    pub fn define_struct(&self, ty: Type, body: StructBody) -> bool {
        matches!(self.type_data(ty, TypeKind::Struct), Some(TypeData::Named(_, slot)) if slot.set(body).is_ok())
    }

    /// A function type.
    pub fn function_type(&self, result: Type, params: &[Type], variadic: bool) -> Type {
        let index = self.types.intern_by(
            (result, params, variadic),
            |&key, entry| matches!(&entry.data, TypeData::Function(s) if (s.result, &*s.params, s.variadic) == key),
            |_| TypeData::Function(Signature { result, params: params.into(), variadic }).into(),
        );
        Type::pack(TypeKind::Function, index)
    }

    /// A target extension type.
    pub fn target_ext_type(&self, ext: TargetExtType) -> Type {
        let index = self.types.intern_by(
            ext,
            |ext, entry| matches!(&entry.data, TypeData::TargetExt(other) if other == ext),
            |ext| TypeData::TargetExt(ext).into(),
        );
        Type::pack(TypeKind::TargetExt, index)
    }

    /// The element and length of an array type.
    #[inline]
    pub fn array_parts(&self, ty: Type) -> Option<(Type, u64)> {
        match self.type_data(ty, TypeKind::Array)? {
            &TypeData::Array(element, len) => Some((element, len)),
            _ => None,
        }
    }

    /// The fields of a structure that is not opaque.
    #[inline]
    pub fn struct_body(&self, ty: Type) -> Option<&StructBody> {
        match self.type_data(ty, TypeKind::Struct)? {
            TypeData::Literal(body) => Some(body),
            TypeData::Named(_, body) => body.get(),
            _ => None,
        }
    }

    /// The name of an identified structure, which is empty for a numbered one.
    pub fn struct_name(&self, ty: Type) -> Option<&[u8]> {
        match self.type_data(ty, TypeKind::Struct)? {
            TypeData::Named(name, _) => Some(name),
            _ => None,
        }
    }

    /// The parts of a function type. Panics for any other type.
    #[inline]
    pub fn signature(&self, ty: Type) -> &Signature {
        match self.type_data(ty, TypeKind::Function) {
            Some(TypeData::Function(signature)) => signature,
            _ => panic!("a signature is asked of a type that is not a function's"),
        }
    }

    /// The parts of a target extension type.
    pub fn target_ext(&self, ty: Type) -> Option<&TargetExtType> {
        match self.type_data(ty, TypeKind::TargetExt)? {
            TypeData::TargetExt(ext) => Some(ext),
            _ => None,
        }
    }

    /// How many elements, fields or lanes an array, structure or vector has; zero for other types.
    #[inline]
    pub fn element_count(&self, ty: Type) -> u64 {
        match ty.kind() {
            TypeKind::Vector | TypeKind::ScalableVector => ty.lanes().into(),
            TypeKind::Array => self.array_parts(ty).map_or(0, |(_, len)| len),
            _ => self.struct_body(ty).map_or(0, |body| body.fields.len() as u64),
        }
    }

    /// The type of one element, field or lane. Only a structure checks `index`.
    #[inline]
    pub fn element_type(&self, ty: Type, index: u64) -> Option<Type> {
        match ty.kind() {
            TypeKind::Vector | TypeKind::ScalableVector => Some(ty.scalar()),
            TypeKind::Array => self.array_parts(ty).map(|(element, _)| element),
            _ => self.struct_body(ty)?.fields.get(usize::try_from(index).ok()?).copied(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_unpack_to_what_was_packed() {
        for element in [Type::I1, Type::int(4096), Type::F80, Type::PTR, Type::ptr(257)] {
            for lanes in [1, 3, MAX_LANES] {
                let vector = Type::vector(element, lanes);
                assert_eq!(
                    (vector.scalar(), vector.lanes(), vector.kind()),
                    (element, lanes, TypeKind::Vector)
                );
            }
        }
        assert_eq!(Type::try_vector(Type::I8, MAX_LANES + 1, false), None);
        assert_eq!(Type::try_vector(Type::VOID, 2, false), None);
    }

    #[test]
    fn literal_types_are_shared_and_named_ones_are_not() {
        let cx = Context::default();
        assert_eq!(cx.struct_type(&[Type::I8], false), cx.struct_type(&[Type::I8], false));
        assert_ne!(cx.struct_type(&[Type::I8], false), cx.struct_type(&[Type::I8], true));
        assert_ne!(cx.declare_struct(b"s"), cx.declare_struct(b"s"));
    }
}
