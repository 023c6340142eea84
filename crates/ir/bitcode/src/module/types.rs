//! The type table. Without typed pointers no type contains itself, so each names only earlier ones.

use quillon_ir::{
    Context, FloatFormat, MAX_LANES, MAX_TYPE_DEPTH, StructBody, TargetExtType, Type, TypeKind,
};
use smallvec::SmallVec;

use crate::bitstream::Fields;
use crate::codes::types as code;
use crate::error::{Error, Result, ensure, lookup, narrow};

#[derive(Default)]
pub(super) struct TypeTable {
    pub(super) types: Vec<Type>,
    /// How deeply the parts of each type nest.
    depths: Vec<u32>,
    /// The name and the depth of the type that is being read.
    name: Vec<u8>,
    depth: u32,
}

/// The type of a pointer into an address space that the file names.
pub(crate) fn pointer(address_space: u64) -> Result<Type> {
    ensure(address_space < 1 << 24, "an address space has more than 24 bits")?;
    Ok(Type::ptr(address_space as u32))
}

impl TypeTable {
    pub(super) fn add(&mut self, cx: &Context, code: u64, mut fields: Fields) -> Result<()> {
        self.depth = 0;
        let ty = match code {
            code::NUMENTRY => return Ok(()),
            code::STRUCT_NAME => {
                self.name = fields.bytes();
                return Ok(());
            }
            code::VOID => Type::VOID,
            code::HALF => Type::F16,
            code::BFLOAT => Type::BF16,
            code::FLOAT => Type::F32,
            code::DOUBLE => Type::F64,
            code::X86_FP80 => Type::F80,
            code::FP128 => Type::F128,
            code::PPC_FP128 => Type::float(FloatFormat::PpcDouble),
            code::LABEL => Type::LABEL,
            code::METADATA => Type::METADATA,
            code::TOKEN => Type::TOKEN,
            code::X86_AMX => Type::X86_AMX,
            code::X86_MMX => Type::vector(Type::I64, 1),
            code::INTEGER => Type::int(fields.int_width()?),
            code::OPAQUE_POINTER => pointer(fields.next()?)?,
            code::POINTER => {
                return Err(Error::unsupported("typed pointers; use LLVM 15 or later, with opaque pointers"));
            }
            code::VECTOR => {
                let [lanes, element] = fields.array()?;
                vector(*lookup(&self.types, element, "type")?, lanes, fields.or_zero() != 0)?
            }
            code::ARRAY => {
                let [len, element] = fields.array()?;
                cx.array_type(self.members(Fields(&[element]))?[0], len)
            }
            code::STRUCT_ANON => {
                let packed = fields.next()? != 0;
                cx.struct_type(&self.members(fields)?, packed)
            }
            code::OPAQUE => cx.declare_struct(&std::mem::take(&mut self.name)),
            code::STRUCT_NAMED => {
                let packed = fields.next()? != 0;
                let ty = cx.declare_struct(&std::mem::take(&mut self.name));
                cx.define_struct(ty, StructBody { fields: self.members(fields)?.into_boxed_slice(), packed });
                ty
            }
            code::FUNCTION => {
                let [variadic, result] = fields.array()?;
                let (result, params) = (self.parts(Fields(&[result]))?[0], self.parts(fields)?);
                let returnable =
                    !matches!(result.kind(), TypeKind::Function | TypeKind::Label | TypeKind::Metadata);
                ensure(returnable, "a function returns a type that has no values")?;
                ensure(
                    params.iter().all(|param| param.is_first_class()),
                    "a parameter's type has no values",
                )?;
                cx.function_type(result, &params, variadic != 0)
            }
            code::TARGET_TYPE => cx.target_ext_type(TargetExtType {
                name: std::mem::take(&mut self.name).into(),
                types: self.parts(fields.counted()?)?.into_boxed_slice(),
                ints: fields.0.iter().map(|&int| narrow(int, "type parameter")).collect::<Result<_>>()?,
            }),
            _ => return Err(Error::unsupported(format_args!("a type with record code {code}"))),
        };
        if self.depth > MAX_TYPE_DEPTH {
            return Err(Error::unsupported(format_args!("types nested more than {MAX_TYPE_DEPTH} deep")));
        }
        self.types.push(ty);
        self.depths.push(self.depth);
        Ok(())
    }

    fn parts(&mut self, ids: Fields) -> Result<SmallVec<[Type; 8]>> {
        let mut parts = SmallVec::with_capacity(ids.0.len());
        for &id in ids.0 {
            parts.push(*lookup(&self.types, id, "type")?);
            self.depth = self.depth.max(self.depths[id as usize] + 1);
        }
        Ok(parts)
    }

    fn members(&mut self, ids: Fields) -> Result<SmallVec<[Type; 8]>> {
        let members = self.parts(ids)?;
        let is_data = |&ty: &Type| ty.is_first_class() && ![Type::LABEL, Type::METADATA].contains(&ty);
        ensure(members.iter().all(is_data), "an array or a structure holds a type that is not data")?;
        Ok(members)
    }
}

fn vector(element: Type, lanes: u64, scalable: bool) -> Result<Type> {
    ensure(element.is_scalar() && lanes != 0, "a vector has no lanes, or lanes that are not scalars")?;
    u32::try_from(lanes).ok().and_then(|lanes| Type::try_vector(element, lanes, scalable)).ok_or_else(|| {
        Error::unsupported(format_args!(
            "<{lanes} x {element:?}>; a vector's length and the width of its lanes are limited to {MAX_LANES}"
        ))
    })
}
