//! Metadata, attachments and debug records.

use quillon_ir::{
    Attachments, DebugRecord, DiField, DiFieldSpec, DiFieldType, DiKind, DiNode, DiShown, DiValue, Function,
    Location, MdRef, Metadata, RecordKind, Value, expression_operation_len,
};

use super::numbering::MdLine;
use super::writer::{BAD_REFERENCE, Writer, write_escape};
use crate::dwarf::{self, Vocabulary};
use crate::spelling::{is_name_byte, split_flags};

impl Writer<'_, '_> {
    /// Metadata as an operand.
    pub(super) fn metadata(&mut self, handle: Option<MdRef>) {
        let Some(handle) = handle else {
            self.put("null");
            return;
        };
        if let Some(number) = self.numbering.md_numbers[handle] {
            self.put("!").number(number);
            return;
        }
        match self.cx.metadata(handle) {
            Some(Metadata::String(text)) => _ = self.put("!").string(text),
            Some(&Metadata::Const(constant)) => self.typed_constant(constant),
            Some(Metadata::Expression(operations)) => self.di_expression(operations),
            _ => _ = self.put(BAD_REFERENCE),
        }
    }

    /// The name of a list or of a kind of attachment.
    pub(super) fn md_name(&mut self, name: &[u8]) -> &mut Self {
        self.put("!");
        for (index, &byte) in name.iter().enumerate() {
            match is_name_byte(byte) && !(index == 0 && byte.is_ascii_digit()) {
                true => self.out.push(byte),
                false => write_escape(self.out, byte),
            }
        }
        self
    }

    /// Attachments, each after `separator`.
    #[inline]
    pub(super) fn attachments(&mut self, separator: &str, list: Attachments) {
        let cx = self.cx;
        for &(kind, node) in cx.attachments(list) {
            self.put(separator).md_name(cx.md_kind_name(kind)).put(" ").metadata(Some(node));
        }
    }

    pub(super) fn location_reference(&mut self, location: Option<&Location>) {
        match location
            .map(|location| (location.distinct.expand(), self.numbering.location_numbers.get(location)))
        {
            Some((Some(node), _)) => self.metadata(Some(node)),
            Some((_, Some(&number))) => _ = self.put("!").number(number),
            _ => _ = self.put(BAD_REFERENCE),
        }
    }

    /// What follows `!N = `.
    pub(super) fn md_line(&mut self, line: &MdLine) {
        match *line {
            MdLine::Location(location) => self.di_node(&location.to_node(false)),
            MdLine::Node(handle) => match self.cx.metadata(handle) {
                Some(Metadata::Node(node)) => self.di_node(node),
                Some(Metadata::Tuple { distinct, operands }) => {
                    self.put_if(*distinct, "distinct ").put("!").tuple(operands)
                }
                _ => _ = self.put(BAD_REFERENCE),
            },
        }
    }

    fn tuple(&mut self, operands: &[Option<MdRef>]) {
        self.put("{").commas(operands.iter().copied(), Self::metadata).put("}");
    }

    fn di_node(&mut self, node: &DiNode) {
        let is_virtual = node.kind() == DiKind::Subprogram && node.int(DiField::SpFlags) & 3 != 0;
        let shown =
            node.kind().schema().iter().map(|spec| (spec, node.get(spec.field))).filter(|(spec, value)| {
                let forced = match spec.field {
                    DiField::VirtualIndex => is_virtual,
                    DiField::Checksum => node.get(DiField::ChecksumKind).is_some(),
                    _ => spec.shown == DiShown::Always,
                };
                value.is_some() || forced
            });
        self.put_if(node.is_distinct(), "distinct ").put("!").put(node.kind().name()).put("(");
        self.commas(shown, |w, (spec, value)| w.put(spec.field.name()).put(": ").field(node, spec, value))
            .put(")");
    }

    fn field(&mut self, node: &DiNode, spec: &DiFieldSpec, value: Option<DiValue>) {
        let (cx, is_unsigned) = (self.cx, || node.int(DiField::IsUnsigned) != 0);
        match (spec.ty, value) {
            (DiFieldType::Text, _) => _ = self.string(node.text(cx, spec.field)),
            (DiFieldType::Node, None) => self.metadata(None),
            (DiFieldType::Operands, Some(DiValue::Ref(tuple))) => self.tuple(cx.md_operands(tuple)),
            (DiFieldType::Wide, Some(DiValue::Ref(wide))) => {
                match cx.md_const(wide).and_then(|constant| cx.as_int(constant)) {
                    Some(wide) if is_unsigned() => self.display(wide.display_unsigned()),
                    Some(wide) => self.display(wide),
                    None => self.put(BAD_REFERENCE),
                };
            }
            (_, Some(DiValue::Ref(operand))) => self.metadata(Some(operand)),
            (DiFieldType::Wide, _) if is_unsigned() => _ = self.number(node.int(spec.field)),
            (ty, _) => self.field_number(ty, node.int(spec.field)),
        }
    }

    fn field_number(&mut self, ty: DiFieldType, number: u64) {
        match (ty, dwarf::flag_names(ty)) {
            (DiFieldType::Bool, _) => self.put(if number == 0 { "false" } else { "true" }),
            (DiFieldType::Signed | DiFieldType::SignedOrNode | DiFieldType::Wide, _) => {
                self.signed(number as i64)
            }
            (_, Some((prefix, names))) => {
                let (words, rest) = split_flags(names, number);
                self.separated(" | ", &words, |w, word| _ = w.put(prefix).put(word));
                if rest == 0 && !words.is_empty() {
                    self
                } else {
                    self.put_if(!words.is_empty(), " | ").number(rest)
                }
            }
            _ => self.named_number(Vocabulary::of(ty), number),
        };
    }

    fn named_number(&mut self, names: Option<&Vocabulary>, number: u64) -> &mut Self {
        match names.and_then(|names| names.name(number)) {
            Some(name) => self.put(name),
            None => self.number(number),
        }
    }

    fn di_expression(&mut self, mut rest: &[u64]) {
        let operations =
            std::iter::from_fn(|| rest.split_off(..expression_operation_len(*rest.first()?).min(rest.len())));
        self.put("!DIExpression(").commas(operations, |w, operation| {
            w.commas(operation.iter().enumerate(), |w, (index, &number)| {
                let names = match (index, operation[0]) {
                    (0, _) => Some(&dwarf::OPERATIONS),
                    (2, dwarf::CONVERT) => Some(&dwarf::ENCODINGS),
                    _ => None,
                };
                w.named_number(names, number);
            });
        });
        self.put(")");
    }

    pub(super) fn record(&mut self, body: &Function, record: &DebugRecord) {
        self.put(match record.kind {
            RecordKind::Value => "#dbg_value(",
            RecordKind::Declare => "#dbg_declare(",
            RecordKind::DeclareValue => "#dbg_declare_value(",
            RecordKind::Assign { .. } => "#dbg_assign(",
            RecordKind::Label => "#dbg_label(",
        });
        if record.is_list {
            self.put("!DIArgList(")
                .commas(&record.values, |w, &value| w.record_value(Some(value)))
                .put("), ");
        } else if record.kind != RecordKind::Label {
            self.record_value(record.values.first().copied());
            self.put(", ");
        }
        self.metadata(Some(record.variable));
        if record.kind != RecordKind::Label {
            self.put(", ").metadata(record.expression);
        }
        if let RecordKind::Assign { id, address, address_expression } = record.kind {
            self.put(", ").metadata(Some(id));
            self.put(", ").record_value(address);
            self.put(", ").metadata(Some(address_expression));
        }
        self.put(", ").location_reference(body.location(record.loc));
        self.put(")");
    }

    fn record_value(&mut self, value: Option<Value>) {
        let Some(value) = value else {
            self.put("!{}");
            return;
        };
        if value.as_const().is_some() || self.locals.as_ref().is_some_and(|locals| locals.contains(value)) {
            return self.typed_value(value);
        }
        self.ty(self.type_of(value));
        self.put(" poison");
    }
}
