//! The fields of specialised metadata nodes, as the IR's schemas describe them.

use quillon_ir::{
    DiBuilder, DiField, DiFieldSpec, DiFieldType, DiKind, DiNode, DiShown, DiValue, Location, MdRef,
    Metadata, Type,
};
use smallvec::SmallVec;

use super::{Parsed, Parser};
use crate::dwarf::{self, Vocabulary};
use crate::spelling::meaning;

impl<'a> Parser<'a, '_> {
    /// Calls `value` after the name of each field between parentheses. It says whether it knows the field.
    #[inline]
    fn fields(
        &mut self,
        kind: DiKind,
        mut value: impl FnMut(&mut Self, &'a [u8]) -> Parsed<bool>,
    ) -> Parsed<()> {
        self.list(b'(', b')', |p| {
            let at = p.at;
            let name = p.field_name().ok_or_else(|| p.expected("a field"))?;
            match value(p, name)? {
                true => Ok(()),
                false => Err(p.token_error(at, format_args!("is not a field of `{}`", kind.name()))),
            }
        })
    }

    pub(super) fn di_node(&mut self, kind: DiKind, distinct: bool) -> Parsed<DiNode> {
        if kind == DiKind::Location {
            return Ok(self.location_fields()?.to_node(distinct));
        }
        let (mut builder, schema) = (DiBuilder::new(kind, distinct), kind.schema());
        let mut old_flags = (kind == DiKind::Subprogram).then_some(dwarf::DEFINITION);
        // Fields nearly always come in the order of the schema.
        let mut next = 0;
        self.fields(kind, |p, name| {
            let mut positions = (next..schema.len()).chain(0..next);
            if let Some(position) = positions.find(|&at| schema[at].field.name().as_bytes() == name) {
                let spec = &schema[position];
                builder.set(spec.field, p.field_value(spec)?);
                old_flags = old_flags.filter(|_| spec.field != DiField::SpFlags);
                next = position + 1;
                return Ok(true);
            }
            let mask = meaning(dwarf::OLD_SUBPROGRAM_FIELDS, name).filter(|_| kind == DiKind::Subprogram);
            let Some(mask) = mask else { return Ok(false) };
            let value = p.named_number(|word| meaning(dwarf::OLD_SUBPROGRAM_VALUES, word))?;
            old_flags = old_flags.map(|flags| flags & !mask | value & mask);
            Ok(true)
        })?;
        if let Some(flags) = old_flags {
            builder.int(DiField::SpFlags, flags);
        }
        Ok(builder.finish())
    }

    /// Locations outnumber all other nodes and are seldom kept as nodes, so they skip the builder.
    pub(super) fn location_fields(&mut self) -> Parsed<Location> {
        let (mut location, start) = (Location::default(), self.at);
        self.fields(DiKind::Location, |p, name| {
            match name {
                b"line" => location.line = p.number()?,
                b"column" => location.column = p.number()?,
                b"scope" => location.scope = p.debug_reference()?.into(),
                b"inlinedAt" => location.inlined_at = p.debug_reference()?.into(),
                b"isImplicitCode" => location.implicit = p.boolean()?,
                b"atomGroup" => location.atom_group = p.number()?,
                b"atomRank" => location.atom_rank = p.number()?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if self.options.debug_info && location.scope.is_none() {
            return Err(self.error(start, "a `DILocation` needs a `scope`"));
        }
        Ok(location)
    }

    #[inline]
    fn debug_reference(&mut self) -> Parsed<Option<MdRef>> {
        if self.options.debug_info {
            return self.metadata_or_null();
        } else if !self.eat_word("null") {
            self.skip_md_node()?;
        }
        Ok(None)
    }

    fn boolean(&mut self) -> Parsed<bool> {
        self.one_of("`true` or `false`", &[("true", true), ("false", false)])
    }

    fn named_number(&mut self, lookup: impl FnOnce(&[u8]) -> Option<u64>) -> Parsed<u64> {
        if self.peek().is_ascii_digit() {
            self.number()
        } else {
            self.expect_keyword("a known name or a number", lookup)
        }
    }

    fn field_value(&mut self, spec: &DiFieldSpec) -> Parsed<Option<DiValue>> {
        use DiFieldType::*;
        let at_number = matches!(self.peek(), b'0'..=b'9' | b'-');
        let number = match spec.ty {
            Text => {
                let text = self.string()?;
                let kept = !text.is_empty() || spec.shown == DiShown::IfPresent;
                return Ok(kept.then(|| DiValue::Ref(self.cx.add_metadata(Metadata::String(text.into())))));
            }
            Operands => {
                let tuple = self.tuple(false)?;
                return Ok(Some(DiValue::Ref(self.cx.add_metadata(tuple))));
            }
            SignedOrNode | UnsignedOrNode if !at_number => {
                return Ok(self.metadata_or_null()?.map(DiValue::Ref));
            }
            Node => return Ok(self.metadata_or_null()?.map(DiValue::Ref)),
            Wide => return self.wide_field().map(Some),
            Signed | SignedOrNode => self.number::<i64>()? as u64,
            U8 => self.number::<u8>()?.into(),
            U16 => self.number::<u16>()?.into(),
            U32 => self.number::<u32>()?.into(),
            Bool => self.boolean()?.into(),
            ty => match (Vocabulary::of(ty), dwarf::flag_names(ty)) {
                (Some(names), _) => self.named_number(|word| names.number(word))?,
                (_, Some((prefix, names))) => {
                    let lookup = |word: &[u8]| meaning(names, word.strip_prefix(prefix.as_bytes())?);
                    let mut flags = self.named_number(lookup)?;
                    while self.eat(b'|') {
                        flags |= self.named_number(lookup)?;
                    }
                    flags
                }
                _ => self.number()?,
            },
        };
        Ok(Some(DiValue::Int(number)))
    }

    /// A number that is not an `i64` is kept as a constant, which is right whether or not it is unsigned.
    fn wide_field(&mut self) -> Parsed<DiValue> {
        let digits = self.word().len().min(1 << 20) as u32;
        let value = self.wide_int((digits * 4 + 1).next_multiple_of(64))?;
        Ok(match value.to_i64() {
            Some(small) => DiValue::Int(small as u64),
            None => {
                let constant = self.cx.ap_int(Type::int(value.width()), &value);
                DiValue::Ref(self.cx.add_metadata(Metadata::Const(constant)))
            }
        })
    }

    /// What follows `!DIExpression`.
    pub(super) fn expression_operations(&mut self) -> Parsed<SmallVec<[u64; 8]>> {
        let mut operations = SmallVec::new();
        let lookup = |word: &[u8]| dwarf::OPERATIONS.number(word).or_else(|| dwarf::ENCODINGS.number(word));
        self.list(b'(', b')', |p| p.named_number(lookup).map(|operation| operations.push(operation)))?;
        Ok(operations)
    }
}
