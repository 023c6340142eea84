//! Decoding the record of one metadata node.

use quillon_ir::{ApInt, DiBuilder, DiField, DiFieldType, DiKind, DiValue, Location, MdRef, Metadata, Type};

use super::Loader;
use super::layouts::{NodeLayout, layout};
use crate::bitstream::Fields;
use crate::codes::metadata as code;
use crate::error::{Error, Result};

/// The version of `DIExpression` that LLVM has written since its fifth release.
const EXPRESSION_VERSION: u64 = 3;

impl Loader<'_, '_> {
    pub(super) fn decode_node(&mut self, code: u64, mut fields: Fields) -> Result<Metadata> {
        Ok(match code {
            code::NODE | code::DISTINCT_NODE => self.tuple(code == code::DISTINCT_NODE, fields)?,
            code::LOCATION => {
                let (location, distinct) = self.decode_location(fields)?;
                Metadata::Node(location.to_node(distinct))
            }
            code::EXPRESSION if fields.next()? >> 1 == EXPRESSION_VERSION => {
                Metadata::Expression(fields.0.into())
            }
            _ => {
                let unknown = || Error::unsupported(format_args!("a metadata node with record code {code}"));
                self.specialised(&layout(code).ok_or_else(unknown)?, fields)?
            }
        })
    }

    /// An operand, whose number counts from 1 so that 0 can be null.
    #[inline]
    fn operand(&mut self, field: u64) -> Result<Option<MdRef>> {
        field.checked_sub(1).map_or(Ok(None), |id| self.handle(id))
    }

    /// Operands that are left out, such as the locations in a loop's node, vanish.
    fn tuple(&mut self, distinct: bool, fields: Fields) -> Result<Metadata> {
        let mut operands = Vec::with_capacity(fields.0.len());
        for &field in fields.0 {
            let operand = self.operand(field)?;
            if operand.is_some() || field == 0 {
                operands.push(operand);
            }
        }
        Ok(Metadata::Tuple { distinct, operands: operands.into() })
    }

    /// A location, and whether it is distinct.
    pub(super) fn decode_location(&mut self, mut fields: Fields) -> Result<(Location, bool)> {
        let [distinct, line, column, scope, inlined_at] = fields.array()?;
        let (scope, inlined_at) = (self.handle(scope)?.into(), self.operand(inlined_at)?.into());
        Ok((Location { scope, inlined_at, ..bare_location(line, column, fields) }, distinct != 0))
    }

    fn specialised(&mut self, layout: &NodeLayout, mut fields: Fields) -> Result<Metadata> {
        let (kind, header) = (layout.kind, fields.next()?);
        let mut node = DiBuilder::new(kind, header & 1 != 0);
        // From LLVM 21, a bit of the header says that sizes and offsets are metadata and not numbers.
        let sizes_are_nodes = header & if kind == DiKind::CompositeType { 4 } else { 2 } != 0;
        for (&field, &raw) in layout.fields.iter().zip(fields.0) {
            let Some((field, position)) = field.and_then(|field| Some((field, kind.position(field)?))) else {
                continue;
            };
            let value = match kind.schema()[position].ty {
                DiFieldType::Node | DiFieldType::Text => self.operand(raw)?.map(DiValue::Ref),
                DiFieldType::SignedOrNode => self.number_or_node(raw, true)?,
                DiFieldType::UnsignedOrNode if sizes_are_nodes => self.number_or_node(raw, false)?,
                // All ones mean that there is none.
                _ if matches!(field, DiField::EnumKind | DiField::CoroSuspendIdx)
                    && raw as u32 == u32::MAX =>
                {
                    None
                }
                DiFieldType::Bool => Some(DiValue::Int((raw != 0).into())),
                _ => Some(DiValue::Int(raw)),
            };
            node.set(field, value);
        }
        let rest = Fields(fields.0.get(layout.fields.len()..).unwrap_or_default());
        self.irregular_fields(kind, header, fields, rest, &mut node)?;
        Ok(Metadata::Node(node.finish()))
    }

    fn number_or_node(&mut self, field: u64, is_signed: bool) -> Result<Option<DiValue>> {
        let cx = self.cx;
        let number = |constant| {
            if is_signed { cx.as_i64(constant).map(|int| int as u64) } else { cx.as_u64(constant) }
        };
        let value = |node| cx.md_const(node).and_then(number).map_or(DiValue::Ref(node), DiValue::Int);
        Ok(self.operand(field)?.map(value))
    }

    /// Sets what no layout can describe. `rest` is the part of `fields` that follows those of the layout.
    fn irregular_fields(
        &mut self,
        kind: DiKind,
        header: u64,
        mut fields: Fields,
        mut rest: Fields,
        node: &mut DiBuilder,
    ) -> Result<()> {
        let header_flag = header >> 1 & 1;
        match kind {
            DiKind::Namespace => _ = node.int(DiField::ExportSymbols, header_flag),
            DiKind::Label => _ = node.int(DiField::IsArtificial, header_flag),
            DiKind::Generic if !rest.is_empty() => {
                let operands = self.tuple(false, rest)?;
                node.node(DiField::Operands, Some(self.cx.add_metadata(operands)));
            }
            DiKind::Enumerator => {
                let value = self.wide(&rest.wide_int(fields.int_width()?), header_flag == 0);
                node.int(DiField::IsUnsigned, header_flag).set(DiField::Value, Some(value));
            }
            DiKind::FixedPointType => {
                for field in [DiField::Numerator, DiField::Denominator] {
                    let shape = rest.next()?;
                    let width = Fields(&[shape & 0xffff_ffff]).int_width()?;
                    node.set(field, Some(self.wide(&rest.take(shape >> 32)?.wide_int(width), false)));
                }
            }
            DiKind::CompileUnit => {
                let language = fields.next()?;
                let field = if language >> 63 == 0 { DiField::Language } else { DiField::SourceLanguageName };
                node.int(field, language & 0xffff);
            }
            DiKind::DerivedType => {
                let [.., address_space] = fields.array::<12>()?;
                node.set(DiField::DwarfAddressSpace, address_space.checked_sub(1).map(DiValue::Int));
                if let bits @ 1.. = rest.or_zero() {
                    node.int(DiField::PtrAuthKey, bits & 15)
                        .int(DiField::PtrAuthIsAddressDiscriminated, bits >> 4 & 1)
                        .int(DiField::PtrAuthExtraDiscriminator, bits >> 5 & 0xffff)
                        .int(DiField::PtrAuthIsaPointer, bits >> 21 & 1)
                        .int(DiField::PtrAuthAuthenticatesNullValues, bits >> 22 & 1);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn wide(&self, value: &ApInt, is_signed: bool) -> DiValue {
        let small = if is_signed { value.to_i64().map(|int| int as u64) } else { value.to_u64() };
        small.map(DiValue::Int).unwrap_or_else(|| {
            let constant = self.cx.ap_int(Type::int(value.width()), value);
            DiValue::Ref(self.cx.add_metadata(Metadata::Const(constant)))
        })
    }
}

/// A location without its scopes. `rest` has the fields that follow those, in a node or in a function.
#[inline]
pub(crate) fn bare_location(line: u64, column: u64, mut rest: Fields) -> Location {
    Location {
        line: line as u32,
        column: u16::try_from(column).unwrap_or(0),
        implicit: rest.or_zero() != 0,
        atom_group: rest.or_zero(),
        atom_rank: rest.or_zero() as u8,
        ..Location::default()
    }
}
