//! Types.

use hashbrown::HashMap;
use quillon_ir::{
    Context, FloatFormat, MAX_INT_BITS, MAX_LANES, MAX_TYPE_DEPTH, ReadError, StructBody, TargetExtType,
    Type, TypeKind,
};
use smallvec::SmallVec;

use super::symbols::Symbol;
use super::{Parsed, Parser};
use crate::print::type_to_string;

pub(super) type TypeList = SmallVec<[Type; 8]>;

impl Parser<'_, '_> {
    /// Any type.
    #[inline]
    pub(super) fn any_type(&mut self) -> Parsed<Type> {
        let start = self.at;
        let ty = if self.peek() == b'i'
            && let Some((bits, end)) = self.digits(start + 1)
        {
            if !(1..=MAX_INT_BITS.into()).contains(&bits) {
                return Err(self.error(start, format_args!("an integer has from 1 to {MAX_INT_BITS} bits")));
            }
            self.seek(end);
            Type::int(bits as u32)
        } else if self.eat_word("ptr") {
            Type::PTR
        } else {
            self.rarer_type()?
        };
        if matches!(self.peek(), b'(' | b'*' | b'a') { self.type_suffix(ty, start) } else { Ok(ty) }
    }

    /// A type that an operand or a field can have.
    #[inline]
    pub(super) fn value_type(&mut self) -> Parsed<Type> {
        let start = self.at;
        let ty = self.any_type()?;
        if ty.is_scalar() || is_value_type(ty) { Ok(ty) } else { Err(self.misplaced_type(start, ty)) }
    }

    /// A type that a parameter can have.
    #[inline]
    pub(super) fn param_type(&mut self) -> Parsed<Type> {
        if self.eat_word("metadata") { Ok(Type::METADATA) } else { self.value_type() }
    }

    #[inline]
    pub(super) fn check_result_type(&self, start: usize, ty: Type) -> Parsed<()> {
        if ty == Type::VOID || is_value_type(ty) { Ok(()) } else { Err(self.misplaced_type(start, ty)) }
    }

    fn rarer_type(&mut self) -> Parsed<Type> {
        match self.peek() {
            b'%' => self.named_type(),
            b'[' => self.nested(Self::array_type),
            b'{' | b'<' if self.at_struct_body() => {
                let (fields, packed) = self.nested(Self::struct_fields)?;
                Ok(self.cx.struct_type(&fields, packed))
            }
            b'<' => self.nested(Self::vector_type),
            _ if self.eat_word("target") => self.nested(Self::target_type),
            _ => self.expect_keyword("a type", |word| match word {
                b"void" => Some(Type::VOID),
                b"label" => Some(Type::LABEL),
                b"metadata" => Some(Type::METADATA),
                b"token" => Some(Type::TOKEN),
                b"x86_amx" => Some(Type::X86_AMX),
                b"x86_mmx" => Some(Type::vector(Type::I64, 1)),
                _ => FloatFormat::ALL
                    .into_iter()
                    .find(|format| format.name().as_bytes() == word)
                    .map(Type::float),
            }),
        }
    }

    fn type_suffix(&mut self, mut ty: Type, start: usize) -> Parsed<Type> {
        if ty == Type::PTR {
            ty = Type::ptr(self.address_space()?);
        }
        if self.peek() == b'(' {
            self.check_result_type(start, ty)?;
            ty = self.nested(|p| p.function_type(ty))?;
        }
        if self.peek() == b'*' || self.at_word("addrspace") {
            let message = "typed pointers are not supported: write `ptr`, or upgrade the file with `opt -S`";
            return Err(self.error(self.at, message));
        }
        Ok(ty)
    }

    /// An optional `addrspace(N)`.
    #[inline]
    pub(super) fn address_space(&mut self) -> Parsed<u32> {
        if !self.eat_word("addrspace") {
            return Ok(0);
        }
        self.in_parens(|p| {
            let at = p.at;
            let space: u32 = p.number()?;
            if space < 1 << 24 { Ok(space) } else { Err(p.error(at, "an address space has at most 24 bits")) }
        })
    }

    fn function_type(&mut self, result: Type) -> Parsed<Type> {
        let (mut params, mut variadic) = (TypeList::new(), false);
        self.list(b'(', b')', |p| {
            variadic = p.ellipsis()?;
            if !variadic {
                params.push(p.param_type()?);
            }
            Ok(())
        })?;
        Ok(self.cx.function_type(result, &params, variadic))
    }

    /// An optional `...`, which must end its list.
    #[inline]
    pub(super) fn ellipsis(&mut self) -> Parsed<bool> {
        match self.eat_text("...") {
            true if self.peek() != b')' => Err(self.expected("`)`")),
            found => Ok(found),
        }
    }

    fn named_type(&mut self) -> Parsed<Type> {
        let at = self.at;
        let name = self.name(b'%')?;
        if let Some(symbol) = self.symbols().types.get(&name) {
            return Ok(symbol.value);
        }
        let ty = self.cx.declare_struct(name.text());
        self.symbols_to_add(at)?.types.insert(name, Symbol::mentioned(ty, at));
        Ok(ty)
    }

    /// `N x T` and the closing bracket.
    fn repeated_type(&mut self, close: u8) -> Parsed<(u64, Type)> {
        let count = self.number()?;
        self.expect_word("x")?;
        let element = self.value_type()?;
        self.expect(close)?;
        Ok((count, element))
    }

    fn array_type(&mut self) -> Parsed<Type> {
        self.expect(b'[')?;
        let (len, element) = self.repeated_type(b']')?;
        Ok(self.cx.array_type(element, len))
    }

    fn vector_type(&mut self) -> Parsed<Type> {
        let start = self.at;
        self.expect(b'<')?;
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let (lanes, element) = self.repeated_type(b'>')?;
        self.vector_of(start, element, lanes.try_into().unwrap_or(u32::MAX), scalable)
    }

    fn vector_of(&self, at: usize, element: Type, lanes: u32, scalable: bool) -> Parsed<Type> {
        Type::try_vector(element, lanes, scalable).ok_or_else(|| {
            let lanes = "lanes, which are pointers, floats, or integers of at most";
            self.error(at, format_args!("a vector has from 1 to {MAX_LANES} {lanes} {MAX_LANES} bits"))
        })
    }

    /// The vector of `element` with the shape of the vector `shape`.
    pub(super) fn shaped_like(&self, at: usize, shape: Type, element: Type) -> Parsed<Type> {
        self.vector_of(at, element, shape.lanes(), shape.kind() == TypeKind::ScalableVector)
    }

    pub(super) fn at_struct_body(&mut self) -> bool {
        let start = self.at;
        self.eat(b'<');
        let found = self.peek() == b'{';
        self.at = start;
        found
    }

    fn struct_fields(&mut self) -> Parsed<(TypeList, bool)> {
        let (mut fields, packed) = (TypeList::new(), self.eat(b'<'));
        self.list(b'{', b'}', |p| p.value_type().map(|field| fields.push(field)))?;
        if packed {
            self.expect(b'>')?;
        }
        Ok((fields, packed))
    }

    fn target_type(&mut self) -> Parsed<Type> {
        let (mut types, mut ints) = (Vec::new(), Vec::new());
        self.expect(b'(')?;
        let name = self.string()?.into();
        while self.next_item(&mut false, b')')? {
            if self.peek().is_ascii_digit() || !ints.is_empty() {
                ints.push(self.number()?);
            } else {
                types.push(self.any_type()?);
            }
        }
        Ok(self.cx.target_ext_type(TargetExtType { name, types: types.into(), ints: ints.into() }))
    }

    /// `%name = type ...`
    pub(super) fn type_definition(&mut self) -> Parsed<Type> {
        let at = self.at;
        let name = self.name(b'%')?;
        self.expect(b'=')?;
        self.expect_word("type")?;
        let opaque = self.eat_word("opaque");
        let alias = if opaque || self.at_struct_body() { None } else { Some(self.any_type()?) };
        let ty = match (self.symbols().types.get(&name), alias) {
            (Some(Symbol { awaited: None, .. }), _) => return Err(self.redefined(at)),
            (Some(_), Some(_)) => {
                return Err(self.token_error(at, "is used before here, so must be a structure"));
            }
            (Some(symbol), None) => symbol.value,
            (None, _) => alias.unwrap_or_else(|| self.cx.declare_struct(name.text())),
        };
        self.symbols_to_add(at)?.types.insert(name, Symbol::defined(ty));
        if !opaque && alias.is_none() {
            let (fields, packed) = self.struct_fields()?;
            self.cx.define_struct(ty, StructBody { fields: fields[..].into(), packed });
        }
        Ok(ty)
    }

    /// Refuses named types, given with their offsets, that contain themselves or nest too deeply.
    pub(super) fn check_type_depths(&self, definitions: &[(usize, Type)]) -> Parsed<()> {
        let mut depths = HashMap::new();
        match definitions.iter().find(|entry| depth(self.cx, entry.1, MAX_TYPE_DEPTH, &mut depths).is_none())
        {
            Some(&(at, _)) => Err(self.token_error(
                at,
                format_args!("contains itself, or nests deeper than the limit of {MAX_TYPE_DEPTH}"),
            )),
            None => Ok(()),
        }
    }

    #[cold]
    pub(super) fn misplaced_type(&self, at: usize, ty: Type) -> Box<ReadError> {
        self.error(at, format_args!("the type `{}` is not allowed here", type_to_string(self.cx, ty)))
    }

    #[cold]
    pub(super) fn wrong_type(&self, at: usize, actual: Type, wanted: Type) -> Box<ReadError> {
        let [actual, wanted] = [actual, wanted].map(|ty| type_to_string(self.cx, ty));
        self.error(at, format_args!("{} has the type `{actual}`, where `{wanted}` is needed", self.quote(at)))
    }
}

#[inline]
fn is_value_type(ty: Type) -> bool {
    !matches!(ty.kind(), TypeKind::Void | TypeKind::Function | TypeKind::Label | TypeKind::Metadata)
}

/// How deeply a type nests, if that is within `room`.
fn depth(cx: &Context, ty: Type, room: u32, known: &mut HashMap<Type, u32>) -> Option<u32> {
    let members = crate::print::type_members(cx, ty);
    if members.is_empty() {
        return Some(0);
    }
    if let Some(&depth) = known.get(&ty) {
        return (depth <= room).then_some(depth);
    }
    let room = room.checked_sub(1)?;
    let deepest =
        members.iter().try_fold(0, |deepest, &member| Some(depth(cx, member, room, known)?.max(deepest)))?;
    known.insert(ty, deepest + 1);
    Some(deepest + 1)
}
