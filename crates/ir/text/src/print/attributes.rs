//! Attributes and calling conventions.

use quillon_ir::{ApInt, AttrKind, AttrSet, AttrValue, Attrs, CallConv, MemoryEffects, MemoryKind};

use super::writer::{BAD_REFERENCE, Writer};
use crate::spelling::{
    ACCESSES, ALLOC_KINDS, CALL_CONVS, CAPTURES, DEFAULT_UNWIND_TABLE, FLOAT_CLASSES, MEMORY_KINDS,
    UNWIND_TABLES, split_flags, word_for,
};

impl Writer<'_, '_> {
    /// A convention, after a space, unless it is C's.
    pub(super) fn call_conv(&mut self, conv: CallConv) {
        if conv != CallConv::C {
            match word_for(CALL_CONVS, conv.0) {
                Some(word) => self.put(" ").put(word),
                None => self.put(" cc").number(conv.0),
            };
        }
    }

    /// The attributes of a parameter or a result, each after a space.
    #[inline]
    pub(super) fn value_attrs(&mut self, set: AttrSet) -> &mut Self {
        if set != AttrSet::EMPTY {
            match self.numbering.attr_text.get(&set) {
                Some(text) => self.out.extend_from_slice(text),
                None => self.attributes(set, false),
            }
        }
        self
    }

    /// ` #N`, unless there are no attributes.
    pub(super) fn group_reference(&mut self, set: AttrSet) {
        if set != AttrSet::EMPTY {
            match self.numbering.groups.map.get(&set) {
                Some(&number) => self.put(" #").number(number),
                None => self.put(" #").put(BAD_REFERENCE),
            };
        }
    }

    /// All attributes, each after a space.
    pub(super) fn attributes(&mut self, set: AttrSet, in_group: bool) {
        let cx = self.cx;
        self.known_attributes(cx.attrs(set), in_group);
        for &(key, value) in cx.attrs(set).strings() {
            self.put(" ").string(cx.str(key));
            if !cx.str(value).is_empty() {
                self.put("=").string(cx.str(value));
            }
        }
    }

    pub(super) fn known_attributes(&mut self, attrs: &Attrs, in_group: bool) {
        for kind in attrs.kinds() {
            self.put(" ").put(kind.name());
            match (kind, attrs.value(kind)) {
                (_, None) | (AttrKind::UwTable, Some(AttrValue::Int(DEFAULT_UNWIND_TABLE))) => {}
                (AttrKind::Align | AttrKind::AlignStack, Some(&AttrValue::Int(bytes))) if in_group => {
                    self.put("=").number(bytes);
                }
                (AttrKind::Align, Some(&AttrValue::Int(bytes))) => _ = self.put(" ").number(bytes),
                (_, Some(value)) => {
                    self.put("(");
                    match value {
                        &AttrValue::Int(value) => self.int_payload(attrs, kind, value),
                        &AttrValue::Type(ty) => self.ty(ty),
                        AttrValue::Ranges(ranges) => self.range_payload(kind, ranges),
                    }
                    self.put(")");
                }
            }
        }
    }

    fn int_payload(&mut self, attrs: &Attrs, kind: AttrKind, value: u64) {
        let (high, low) = (value >> 32, value as u32);
        match kind {
            AttrKind::AllocSize if low == u32::MAX => self.number(high),
            AttrKind::AllocSize | AttrKind::VScaleRange => self.number(high).put(",").number(low),
            AttrKind::AllocKind => self.put("\"").words(",", &split_flags(ALLOC_KINDS, value).0).put("\""),
            AttrKind::NoFpClass if value != 0 => self.words(" ", &split_flags(FLOAT_CLASSES, value).0),
            AttrKind::UwTable => self.put(word_for(UNWIND_TABLES, value).unwrap_or(BAD_REFERENCE)),
            AttrKind::Memory => self.memory_effects(attrs.memory()),
            AttrKind::Captures => {
                let (other, result) = attrs.captures();
                let show_other = !other.is_empty() || other == result;
                if show_other {
                    self.captures(other.bits());
                }
                if other == result {
                    self
                } else {
                    self.put_if(show_other, ", ").put("ret: ").captures(result.bits())
                }
            }
            _ => self.number(value),
        };
    }

    fn captures(&mut self, bits: u8) -> &mut Self {
        self.put_if(bits == 0, "none").words(", ", &split_flags(CAPTURES, bits.into()).0)
    }

    fn memory_effects(&mut self, effects: MemoryEffects) -> &mut Self {
        let default = effects.get(MemoryKind::Other);
        let shown = (!default.is_empty() || effects == MemoryEffects::NONE).then_some(("", default));
        let parts = MEMORY_KINDS.iter().map(|&(word, kind)| (word, effects.get(kind)));
        self.commas(shown.into_iter().chain(parts.filter(|part| part.1 != default)), |w, (part, access)| {
            w.put(part).put_if(!part.is_empty(), ": ").put(word_for(ACCESSES, access).unwrap_or_default());
        })
    }

    fn range_payload(&mut self, kind: AttrKind, ranges: &[(ApInt, ApInt)]) {
        self.commas(ranges, |w, (low, high)| {
            match kind {
                AttrKind::Range => w.display(format_args!("i{} {low}, {high}", low.width())),
                _ => w.display(format_args!("({low}, {high})")),
            };
        });
    }
}
