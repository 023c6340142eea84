//! Types, their members, and the parameters of templates.

#![expect(non_upper_case_globals, reason = "the patterns are DWARF's own names")]

use gimli::constants::*;
use quillon_ir::{Const, DiField, DiKind, DiNode, DiValue, MdRef};

use super::attributes::flag;
use super::entries::{Entry, UnitBuilder, tag};
use super::tree::{Expression, Value};
use crate::lower::data::push_unsigned;

impl<'a> UnitBuilder<'_, 'a> {
    pub(super) fn describe_type(&mut self, node: &'a DiNode, entry: Entry) {
        let (tag, flags) = (self.tree.tag(entry.id), node.int(DiField::Flags));
        self.text(DW_AT_name, node, DiField::Name);
        self.common_flags(flags);
        self.declared_at(node);
        if tag != DW_TAG_friend {
            self.reference(DW_AT_type, node, DiField::BaseType);
        }
        if let align @ 1.. = node.int(DiField::Align) / 8 {
            self.number(DW_AT_alignment, align);
        }
        match node.kind() {
            DiKind::CompositeType => self.composite(node, entry),
            DiKind::DerivedType => self.derived(node, entry),
            DiKind::SubroutineType => {
                let types = node.node(DiField::Types).map_or(&[][..], |list| self.cx.md_operands(list));
                self.refer(DW_AT_type, types.first().copied().flatten());
                self.finish(entry.id);
                self.parameters(types.get(1..).unwrap_or_default(), entry);
            }
            DiKind::Subrange | DiKind::SubrangeType => self.bounds(node),
            DiKind::Enumerator => match node.get(DiField::Value) {
                Some(DiValue::Ref(wide)) => self.wrapped_constant(DW_AT_const_value, Some(wide), None),
                _ if node.int(DiField::IsUnsigned) != 0 => {
                    self.number(DW_AT_const_value, node.int(DiField::Value))
                }
                _ => self.signed(DW_AT_const_value, node.int(DiField::Value) as i64),
            },
            DiKind::TemplateTypeParameter | DiKind::TemplateValueParameter => {
                self.template_parameter(node, entry)
            }
            _ if tag == DW_TAG_unspecified_type => {}
            _ => {
                if let encoding @ 1.. = node.int(DiField::Encoding) {
                    self.number(DW_AT_encoding, encoding);
                }
                self.number(DW_AT_byte_size, node.int(DiField::Size).div_ceil(8));
                if let bits @ 1.. = node.int(DiField::DataSize) {
                    self.number(DW_AT_bit_size, bits);
                }
            }
        }
    }

    /// The constant that some metadata wraps, alone or as the one member of a list.
    fn unwrapped(&self, node: Option<MdRef>) -> Option<Const> {
        match *self.cx.md_operands(node?) {
            [only] => self.cx.md_const(only?),
            _ => self.cx.md_const(node?),
        }
    }

    fn wrapped_constant(&mut self, name: DwAt, node: Option<MdRef>, ty: Option<MdRef>) {
        if let Some(constant) = self.unwrapped(node) {
            self.constant(name, constant, ty);
        }
    }

    /// The parameters of a declaration or a function type. A missing type stands for `...`.
    pub(super) fn parameters(&mut self, types: &[Option<MdRef>], owner: Entry) {
        for &ty in types {
            let tag = if ty.is_some() { DW_TAG_formal_parameter } else { DW_TAG_unspecified_parameters };
            let parameter = self.child(owner, tag);
            let flags = ty.and_then(|ty| self.cx.di_node(ty)).map_or(0, |ty| ty.int(DiField::Flags));
            self.refer(DW_AT_type, ty);
            self.flag(DW_AT_artificial, flags & flag::ARTIFICIAL != 0);
            self.finish(parameter.id);
        }
    }

    fn bounds(&mut self, node: &DiNode) {
        let bounds = [
            (DW_AT_lower_bound, DiField::LowerBound),
            (DW_AT_count, DiField::Count),
            (DW_AT_upper_bound, DiField::UpperBound),
            (DW_AT_byte_stride, DiField::Stride),
        ];
        for (name, field) in bounds {
            match node.get(field) {
                Some(DiValue::Int(count)) if field == DiField::Count && (count as i64) < 0 => {}
                Some(DiValue::Int(value)) => self.signed(name, value as i64),
                // Only a variable with one instance can say how long an array is.
                Some(DiValue::Ref(variable)) if self.entries.contains_key(&variable) => {
                    self.refer(name, Some(variable))
                }
                _ => {}
            }
        }
    }

    fn template_parameter(&mut self, node: &DiNode, entry: Entry) {
        self.reference(DW_AT_type, node, DiField::Type);
        self.flag(DW_AT_default_value, node.int(DiField::Defaulted) != 0);
        match tag(node) {
            Some(DW_TAG_GNU_template_parameter_pack) => {
                let is_pack = |member: MdRef| self.cx.di_node(member).and_then(tag) == tag(node);
                for member in
                    self.list(node, DiField::Value).filter(|&member| !is_pack(member)).collect::<Vec<_>>()
                {
                    self.enqueue_part(entry, member);
                }
            }
            Some(DW_TAG_GNU_template_template_param) => {
                self.text(DW_AT_GNU_template_name, node, DiField::Value)
            }
            _ => {
                self.wrapped_constant(DW_AT_const_value, node.node(DiField::Value), node.node(DiField::Type))
            }
        }
    }

    fn derived(&mut self, node: &DiNode, entry: Entry) {
        let (flags, offset, extra) =
            (node.int(DiField::Flags), node.int(DiField::Offset), node.node(DiField::ExtraData));
        match self.tree.tag(entry.id) {
            DW_TAG_variable => {
                self.flag(DW_AT_external, true);
                self.flag(DW_AT_declaration, true);
                self.wrapped_constant(DW_AT_const_value, extra, node.node(DiField::BaseType));
            }
            DW_TAG_inheritance if flags & flag::VIRTUAL != 0 => {
                // The base's offset is in the virtual table, this many bytes before where the object points.
                let mut base = vec![DW_OP_dup.0, DW_OP_deref.0, DW_OP_constu.0];
                push_unsigned(&mut base, offset);
                base.extend([DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
                self.expression(DW_AT_data_member_location, Expression::Plain(&base));
                self.number(DW_AT_virtuality, DW_VIRTUALITY_virtual.0.into());
            }
            DW_TAG_member if flags & flag::BIT_FIELD != 0 => {
                self.number(DW_AT_bit_size, node.int(DiField::Size));
                self.number(DW_AT_data_bit_offset, offset);
            }
            DW_TAG_member | DW_TAG_inheritance => self.number(DW_AT_data_member_location, offset / 8),
            DW_TAG_ptr_to_member_type => self.refer(DW_AT_containing_type, extra),
            DW_TAG_friend => self.reference(DW_AT_friend, node, DiField::BaseType),
            _ => {}
        }
    }

    fn composite(&mut self, node: &'a DiNode, entry: Entry) {
        let (cx, flags) = (self.cx, node.int(DiField::Flags));
        let own_tag = self.tree.tag(entry.id);
        if ![DW_TAG_array_type, DW_TAG_variant_part].contains(&own_tag) && flags & flag::FORWARD == 0 {
            self.number(DW_AT_byte_size, node.int(DiField::Size) / 8);
        }
        for (bit, convention) in
            [(flag::PASS_BY_VALUE, DW_CC_pass_by_value), (flag::PASS_BY_REFERENCE, DW_CC_pass_by_reference)]
        {
            if flags & bit != 0 {
                self.number(DW_AT_calling_convention, convention.0.into());
            }
        }
        self.reference(DW_AT_containing_type, node, DiField::VtableHolder);
        let discriminator = node.node(DiField::Discriminator);
        if let Some(member) = discriminator.and_then(|member| self.enqueue_part(entry, member)) {
            self.set(DW_AT_discr, Value::Entry(member.id));
        }
        self.finish(entry.id);
        let tag_type = discriminator.and_then(|member| cx.di_node(member)?.node(DiField::BaseType));
        for (handle, element) in
            self.list(node, DiField::Elements).filter_map(|handle| Some((handle, cx.di_node(handle)?)))
        {
            let is_static = element.int(DiField::Flags) & flag::STATIC_MEMBER != 0;
            if own_tag == DW_TAG_variant_part {
                let variant = self.child(entry, DW_TAG_variant);
                self.wrapped_constant(DW_AT_discr_value, element.node(DiField::ExtraData), tag_type);
                self.finish(variant.id);
                self.enqueue_part(variant, handle);
            } else if is_static || element.kind() == DiKind::Subprogram {
                self.entry(handle);
            } else if tag(element) == Some(DW_TAG_variant_part) && !self.entries.contains_key(&handle) {
                let part = self.enqueue(entry, handle);
                self.entries.extend(part.map(|part| (handle, part)));
            } else if self.enqueue_part(entry, handle).is_none() {
                self.entry(handle);
            }
        }
        self.list(node, DiField::TemplateParams)
            .for_each(|parameter| _ = self.enqueue_part(entry, parameter));
    }

    /// Queues a member, a bound or the like, which each owner has its own entry for. It cannot hold its owner.
    pub(super) fn enqueue_part(&mut self, owner: Entry, part: MdRef) -> Option<Entry> {
        let kind = self.cx.di_node(part)?.kind();
        (!matches!(kind, DiKind::CompositeType | DiKind::Subprogram)).then(|| self.enqueue(owner, part))?
    }
}
