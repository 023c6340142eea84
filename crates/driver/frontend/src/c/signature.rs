//! Signatures, and the parameters and attributes that stand for them in the IR.

use std::sync::Arc;

use quillon_ir::{
    AttrKind, AttrList, AttrListData, AttrSet, AttrValue, Attrs, Context, Global, GlobalId, Type,
};

use super::classes::{Class, Piece, Pieces};
use super::types::{CType, Shape};
use crate::{Error, ModuleBuilder};

pub(super) const INTEGER_REGISTERS: usize = 6;
pub(super) const VECTOR_REGISTERS: usize = 8;

/// The prototype of a C function.
///
/// ```
/// use quillon_frontend::{CSignature, CType, ModuleBuilder};
///
/// let mut module = ModuleBuilder::new();
/// let quotient = CType::structure([CType::LONG, CType::LONG])?;
/// let ldiv = module.declare_c("ldiv", &CSignature::new(Some(quotient.clone()), [CType::LONG, CType::LONG]))?;
/// let printf = module.declare_c("printf", &CSignature::variadic(Some(CType::INT), [CType::POINTER]))?;
/// let show = module.declare_c("show_remainder", &CSignature::new(None, [CType::LONG, CType::LONG]))?;
///
/// let format = module.string("%ld\n");
/// let mut b = module.define(show)?;
/// let both = b.call(ldiv, &[b.param(0), b.param(1)]);
/// let remainder = b.load_field(&quotient, both, 1);
/// b.call_variadic(printf, &[format.into()], &[(CType::LONG, remainder)]);
/// b.ret(None);
/// b.finish()?;
/// assert!(quillon_text::print(&module.finish()?).contains("declare { i64, i64 } @ldiv(i64, i64)"));
/// # Ok::<(), quillon_frontend::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CSignature {
    /// The result; `None` for `void`.
    pub result: Option<CType>,
    /// The named parameters.
    pub params: Vec<CType>,
    /// Whether `...` follows them.
    pub is_variadic: bool,
    /// Whether the C side is compiled with AVX, and so has 256-bit vectors in registers.
    /// A function that then sends or receives one is compiled with AVX too.
    pub has_avx: bool,
}

impl CSignature {
    /// A signature with a fixed number of parameters.
    pub fn new(result: Option<CType>, params: impl IntoIterator<Item = CType>) -> Self {
        Self { result, params: params.into_iter().collect(), ..Self::default() }
    }

    /// A signature that ends with `...`.
    pub fn variadic(result: Option<CType>, params: impl IntoIterator<Item = CType>) -> Self {
        Self { is_variadic: true, ..Self::new(result, params) }
    }
}

/// How one argument or result travels.
#[derive(Clone, Debug)]
pub(super) enum Passing {
    /// As the IR value that it is.
    Direct,
    /// As these parts of its bytes; as nothing, if it is empty.
    Pieces(Pieces),
    /// As a copy on the stack or, for a result, in memory that the caller provides.
    Memory,
}

/// The registers that an argument needs, if it may have any.
pub(super) fn argument_pieces(ty: &CType, has_avx: bool) -> Option<Pieces> {
    result_pieces(ty, has_avx).filter(|pieces| pieces.iter().all(|piece| piece.class != Class::X87))
}

fn result_pieces(ty: &CType, has_avx: bool) -> Option<Pieces> {
    if ty.is_complex_long_double() {
        return Some(
            [0, 16].map(|offset| Piece { class: Class::X87, offset, bytes: 10, ty: Type::F80 }).into(),
        );
    }
    ty.classes(0).pieces().filter(|pieces| has_avx || pieces.iter().all(|piece| piece.bytes <= 16))
}

pub(super) fn count(pieces: &Pieces, class: Class) -> usize {
    pieces.iter().filter(|piece| piece.class == class).count()
}

/// The type of a value that the code generator places as C does, in a register or not.
fn direct_type(ty: &CType, has_avx: bool) -> Option<Type> {
    ty.value_type().filter(|&value| match value.bits() {
        bits if value.is_vector() => bits == 128 || bits == 256 && has_avx,
        bits => !value.is_int() || bits <= 64,
    })
}

fn extension(cx: &Context, ty: &CType) -> AttrSet {
    let Shape::Int { bits: ..32, is_signed, .. } = ty.0 else { return AttrSet::EMPTY };
    let mut attrs = Attrs::default();
    attrs.add(if is_signed { AttrKind::SignExt } else { AttrKind::ZeroExt });
    cx.intern_attrs(attrs)
}

/// The type in the IR of the bytes of a C object.
pub(super) fn bytes_of(cx: &Context, ty: &CType) -> Type {
    cx.array_type(Type::I8, ty.size())
}

fn pointing_to(cx: &Context, kind: AttrKind, ty: &CType) -> AttrSet {
    let mut attrs = Attrs::default();
    attrs.set(kind, AttrValue::Type(bytes_of(cx, ty)));
    attrs.set(AttrKind::Align, AttrValue::Int(ty.align().bytes()));
    cx.intern_attrs(attrs)
}

/// A signature, with any variable arguments of one call, in the IR's terms.
#[derive(Debug)]
pub(crate) struct Lowering {
    pub(super) signature: CSignature,
    pub(super) result: Passing,
    /// The named parameters, then the variable arguments.
    pub(super) args: Vec<Passing>,
    pub(super) function_type: Type,
    pub(super) attrs: AttrList,
    pub(super) needs_avx: bool,
}

impl Lowering {
    /// `rest` holds the promoted types of the variable arguments.
    pub(super) fn new(cx: &Context, signature: &CSignature, rest: &[CType]) -> Result<Self, &'static str> {
        if signature.params.iter().chain(rest).chain(&signature.result).any(CType::is_array) {
            return Err("C cannot pass or return an array; use a pointer, or put it in a structure");
        }
        let (mut params, mut attrs) = (Vec::new(), AttrListData::default());
        let (result, result_type) = match &signature.result {
            None => (Passing::Pieces(Pieces::new()), Type::VOID),
            Some(ty) => match (direct_type(ty, signature.has_avx), result_pieces(ty, signature.has_avx)) {
                (Some(value), _) => {
                    attrs.result = extension(cx, ty);
                    (Passing::Direct, value)
                }
                (None, Some(pieces)) => {
                    let joined = match pieces[..] {
                        [] => Type::VOID,
                        [only] => only.ty,
                        [low, high, ..] => cx.struct_type(&[low.ty, high.ty], false),
                    };
                    (Passing::Pieces(pieces), joined)
                }
                (None, None) => {
                    params.push(Type::PTR);
                    attrs.params.push(pointing_to(cx, AttrKind::StructRet, ty));
                    (Passing::Memory, Type::VOID)
                }
            },
        };

        let (mut integers, mut vectors, mut named) = (params.len(), 0, params.len());
        let mut args = Vec::new();
        for (index, ty) in signature.params.iter().chain(rest).enumerate() {
            let is_named = index < signature.params.len();
            let has_avx = signature.has_avx && is_named;
            // An argument gets all the registers that it needs, or none.
            let pieces = argument_pieces(ty, has_avx).filter(|pieces| {
                let needed = (integers + count(pieces, Class::Integer), vectors + count(pieces, Class::Sse));
                let fits = needed.0 <= INTEGER_REGISTERS && needed.1 <= VECTOR_REGISTERS;
                if fits {
                    (integers, vectors) = needed;
                }
                fits
            });
            args.push(match (direct_type(ty, has_avx), pieces) {
                (Some(value), _) => {
                    params.push(value);
                    attrs.params.push(extension(cx, ty));
                    Passing::Direct
                }
                (None, Some(pieces)) => {
                    params.extend(pieces.iter().map(|piece| piece.ty));
                    attrs.params.resize(params.len(), AttrSet::EMPTY);
                    Passing::Pieces(pieces)
                }
                (None, None) => {
                    params.push(Type::PTR);
                    attrs.params.push(pointing_to(cx, AttrKind::ByVal, ty));
                    Passing::Memory
                }
            });
            if is_named {
                named = params.len();
            }
        }
        Ok(Self {
            signature: signature.clone(),
            result,
            args,
            function_type: cx.function_type(result_type, &params[..named], signature.is_variadic),
            attrs: cx.intern_attr_list(attrs),
            needs_avx: params.iter().chain([&result_type]).any(|ty| ty.bits() > 128),
        })
    }
}

impl ModuleBuilder {
    /// Declares a function with a C prototype.
    ///
    /// Its calls and, if it is defined here, its parameters and returns then take values as [`CType`] describes.
    #[track_caller]
    pub fn declare_c(&mut self, name: &str, signature: &CSignature) -> Result<GlobalId, Error> {
        let lowering = match Lowering::new(&self.module.cx, signature, &[]) {
            Ok(lowering) => lowering,
            Err(message) => return Err(Error::new(format_args!("in `@{name}`: {message}"))),
        };
        let mut global = Global::function(name.as_bytes(), lowering.function_type);
        global.as_function_mut().expect("a function").attrs = lowering.attrs;
        let id = self.add_global(global)?;
        self.c_functions.insert(id, Arc::new(lowering));
        Ok(id)
    }
}
