//! Specialised metadata nodes. A node stores only the fields that differ from their defaults.

use crate::{Context, DiField, DiKind, DiShown, Location, MAX_DI_FIELDS, MdRef, Metadata};

/// The value of a field of a [`DiNode`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiValue {
    /// A number; a signed one is sign-extended.
    Int(u64),
    /// A string or a node.
    Ref(MdRef),
}

/// A specialised node. [`DiKind::schema`] lists its fields; a [`DiBuilder`] makes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiNode {
    kind: DiKind,
    distinct: bool,
    /// By position in the schema: which fields are stored, and which of those are references.
    present: u32,
    references: u32,
    values: Box<[u64]>,
}

impl DiNode {
    /// Its kind.
    #[inline]
    pub fn kind(&self) -> DiKind {
        self.kind
    }

    /// Whether LLVM keeps it apart from equal nodes.
    #[inline]
    pub fn is_distinct(&self) -> bool {
        self.distinct
    }

    /// A field; `None` if it is null, has its default, or is not one of this kind's.
    #[inline]
    pub fn get(&self, field: DiField) -> Option<DiValue> {
        let bit = 1 << self.kind.position(field)?;
        (self.present & bit != 0).then(|| {
            let value = self.values[(self.present & (bit - 1)).count_ones() as usize];
            match self.references & bit {
                0 => DiValue::Int(value),
                _ => DiValue::Ref(MdRef::from_u32(value as u32)),
            }
        })
    }

    /// A field's number, or its default.
    #[inline]
    pub fn int(&self, field: DiField) -> u64 {
        match self.get(field) {
            Some(DiValue::Int(value)) => value,
            _ => self.kind.position(field).map_or(0, |position| self.kind.schema()[position].default),
        }
    }

    /// The metadata that a field refers to.
    #[inline]
    pub fn node(&self, field: DiField) -> Option<MdRef> {
        match self.get(field)? {
            DiValue::Ref(node) => Some(node),
            DiValue::Int(_) => None,
        }
    }

    /// A field's text; empty if it has none.
    pub fn text<'a>(&self, cx: &'a Context, field: DiField) -> &'a [u8] {
        self.node(field).and_then(|text| cx.md_string(text)).unwrap_or_default()
    }

    /// The stored fields, in the order of the schema.
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = (DiField, DiValue)> + '_ {
        self.kind.schema().iter().filter_map(|spec| Some((spec.field, self.get(spec.field)?)))
    }

    /// A builder that starts as a copy of this node.
    pub fn to_builder(&self) -> DiBuilder {
        let mut builder = DiBuilder::new(self.kind, self.distinct);
        for (field, value) in self.fields() {
            builder.set(field, Some(value));
        }
        builder
    }
}

/// Collects the fields of a [`DiNode`], in any order.
#[derive(Clone, Debug)]
pub struct DiBuilder {
    kind: DiKind,
    distinct: bool,
    present: u32,
    references: u32,
    values: [u64; MAX_DI_FIELDS],
}

impl DiBuilder {
    /// A node whose fields all have their defaults.
    #[inline]
    pub fn new(kind: DiKind, distinct: bool) -> Self {
        Self { kind, distinct, present: 0, references: 0, values: [0; MAX_DI_FIELDS] }
    }

    /// Sets or clears a field. Panics if the kind does not have it.
    #[inline]
    pub fn set(&mut self, field: DiField, value: Option<DiValue>) -> &mut Self {
        let position = self.kind.position(field).expect("a field of this kind of node");
        let (spec, bit) = (&self.kind.schema()[position], 1 << position);
        self.present &= !bit;
        self.references &= !bit;
        self.values[position] = match value {
            None => return self,
            Some(DiValue::Int(int)) if int == spec.default && spec.shown != DiShown::IfPresent => {
                return self;
            }
            Some(DiValue::Int(int)) => int,
            Some(DiValue::Ref(node)) => {
                self.references |= bit;
                node.as_u32().into()
            }
        };
        self.present |= bit;
        self
    }

    /// Sets a field to a number.
    #[inline]
    pub fn int(&mut self, field: DiField, value: u64) -> &mut Self {
        self.set(field, Some(DiValue::Int(value)))
    }

    /// Sets a field to a string, a node or null.
    #[inline]
    pub fn node(&mut self, field: DiField, node: Option<MdRef>) -> &mut Self {
        self.set(field, node.map(DiValue::Ref))
    }

    /// The node.
    pub fn finish(&self) -> DiNode {
        let mut rest = self.present;
        let values = (0..self.present.count_ones()).map(|_| {
            let position = rest.trailing_zeros();
            rest &= rest - 1;
            self.values[position as usize]
        });
        let Self { kind, distinct, present, references, .. } = *self;
        DiNode { kind, distinct, present, references, values: values.collect() }
    }
}

/// How many numbers of a `DIExpression` an operation takes up, itself included.
pub fn expression_operation_len(operation: u64) -> usize {
    match operation {
        // `bregx`, and LLVM's `fragment`, `convert` and `extract_bits_*`.
        0x92 | 0x1000 | 0x1001 | 0x1006 | 0x1007 => 3,
        // `constu`, `consts`, `plus_uconst`, `breg*`, `regx`, `deref_size`, and LLVM's `tag_offset`,
        // `entry_value` and `arg`.
        0x10 | 0x11 | 0x23 | 0x70..=0x90 | 0x94 | 0x1002 | 0x1003 | 0x1005 => 2,
        _ => 1,
    }
}

impl Location {
    /// The `DILocation` with these fields.
    pub fn to_node(&self, distinct: bool) -> DiNode {
        DiBuilder::new(DiKind::Location, distinct)
            .int(DiField::Line, self.line.into())
            .int(DiField::Column, self.column.into())
            .node(DiField::Scope, self.scope.expand())
            .node(DiField::InlinedAt, self.inlined_at.expand())
            .int(DiField::IsImplicitCode, self.implicit.into())
            .int(DiField::AtomGroup, self.atom_group)
            .int(DiField::AtomRank, self.atom_rank.into())
            .finish()
    }

    /// The fields of a `DILocation`. [`Location::distinct`] is left empty.
    pub fn from_node(node: &DiNode) -> Option<Self> {
        (node.kind() == DiKind::Location).then(|| Self {
            line: node.int(DiField::Line) as u32,
            column: node.int(DiField::Column) as u16,
            implicit: node.int(DiField::IsImplicitCode) != 0,
            atom_rank: node.int(DiField::AtomRank) as u8,
            atom_group: node.int(DiField::AtomGroup),
            scope: node.node(DiField::Scope).into(),
            inlined_at: node.node(DiField::InlinedAt).into(),
            distinct: None.into(),
        })
    }
}

/// Debug information.
impl Context {
    /// The specialised node that a handle refers to.
    #[inline]
    pub fn di_node(&self, handle: MdRef) -> Option<&DiNode> {
        match self.metadata(handle)? {
            Metadata::Node(node) => Some(node),
            _ => None,
        }
    }

    /// The operations of a `DIExpression`.
    pub fn di_expression(&self, handle: MdRef) -> Option<&[u64]> {
        match self.metadata(handle)? {
            Metadata::Expression(operations) => Some(operations),
            _ => None,
        }
    }

    /// The fields of the `DILocation` that a handle refers to.
    pub fn di_location(&self, handle: MdRef) -> Option<Location> {
        let node = self.di_node(handle)?;
        let distinct = node.is_distinct().then_some(handle).into();
        Some(Location { distinct, ..Location::from_node(node)? })
    }

    /// Adds a `DILocation`. The call site that `inlinedAt` names is usually distinct.
    pub fn add_di_location(&self, location: &Location, distinct: bool) -> MdRef {
        self.add_metadata(Metadata::Node(location.to_node(distinct)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_is_the_same_as_no_value_unless_presence_matters() {
        let mut builder = DiBuilder::new(DiKind::DerivedType, false);
        let node = builder.int(DiField::Line, 0).int(DiField::DwarfAddressSpace, 0).finish();
        assert_eq!(node.fields().collect::<Vec<_>>(), [(DiField::DwarfAddressSpace, DiValue::Int(0))]);
        assert_eq!(DiBuilder::new(DiKind::BasicType, false).finish().int(DiField::Tag), 0x24);
    }

    #[test]
    fn a_location_survives_being_a_node() {
        let cx = Context::default();
        let scope = cx.reserve_metadata().into();
        let location = Location { line: 7, column: 3, atom_group: 1 << 40, scope, ..Location::default() };
        assert_eq!(cx.di_location(cx.add_di_location(&location, false)), Some(location));
        let distinct = cx.add_di_location(&location, true);
        assert_eq!(cx.di_location(distinct), Some(Location { distinct: distinct.into(), ..location }));
    }
}
