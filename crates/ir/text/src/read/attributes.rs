//! Attributes. A run of them is first only stepped over; its text is parsed once and then remembered.

use quillon_ir::upgrade::{self, OldAttr};
use quillon_ir::{
    ApInt, AttrKind, AttrList, AttrListData, AttrPayload, AttrSet, AttrValue, Attrs, CallConv, MemoryEffects,
};

use super::{Parsed, Parser};
use crate::spelling::{
    ACCESSES, ALLOC_KINDS, CALL_CONVS, CAPTURES, DEFAULT_UNWIND_TABLE, FLOAT_CLASSES, MEMORY_KINDS,
    UNWIND_TABLES, meaning,
};

/// What a run of attributes describes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum AttrSite {
    /// A parameter or a result.
    Value,
    /// A function, a call or a variable. These may name groups.
    Whole,
}

impl Parser<'_, '_> {
    /// The attributes here, if any.
    #[inline]
    pub(super) fn attr_set(&mut self, site: AttrSite) -> Parsed<AttrSet> {
        if matches!(self.peek(), b'a'..=b'z' | b'"' | b'#') {
            self.remembered_attrs(site)
        } else {
            Ok(AttrSet::EMPTY)
        }
    }

    fn remembered_attrs(&mut self, site: AttrSite) -> Parsed<AttrSet> {
        let start = self.at;
        self.skip_attrs(site)?;
        let end = self.at;
        if start == end {
            return Ok(AttrSet::EMPTY);
        }
        let key = (site, self.bytes[start..end.min(self.bytes.len())].trim_ascii_end());
        if let Some(&set) = self.memo.attr_sets.get(&key) {
            return Ok(set);
        }
        self.at = start;
        let mut attrs = Attrs::default();
        while self.at < end {
            self.attribute(&mut attrs)?;
        }
        if site == AttrSite::Whole {
            upgrade::function_attrs(&mut attrs);
        }
        let set = self.cx.intern_attrs(attrs);
        self.memo.attr_sets.insert(key, set);
        Ok(set)
    }

    /// Steps over attributes without looking up any group.
    pub(super) fn skip_attrs(&mut self, site: AttrSite) -> Parsed<()> {
        loop {
            match self.peek() {
                b'#' if site == AttrSite::Whole && self.byte(self.at + 1).is_ascii_digit() => {
                    _ = self.name(b'#')?
                }
                b'"' => {
                    let end = self.string_end(self.at)?;
                    if self.byte(end) == b':' {
                        return Ok(());
                    }
                    self.seek(end);
                    if self.eat(b'=') {
                        self.string()?;
                    }
                }
                b'a'..=b'z' if self.eat_word("noundef") => {}
                b'a'..=b'z' => match self.keyword(AttrKind::from_bytes) {
                    Some(kind) if kind.payload() == AttrPayload::None => {}
                    Some(_) if self.peek() == b'(' => self.skip_payload()?,
                    Some(AttrKind::Align) => _ = self.alignment()?,
                    Some(_) => {}
                    None if self.keyword(OldAttr::from_bytes).is_some() => {}
                    None => return Ok(()),
                },
                _ => return Ok(()),
            }
        }
    }

    /// Most payloads are too short for `memchr` to pay.
    fn skip_payload(&mut self) -> Parsed<()> {
        let end = self.name_end(self.at + 1);
        if self.byte(end) == b')' {
            self.seek(end + 1);
        } else {
            self.skip_brackets(b'(', b')')?;
        }
        Ok(())
    }

    /// `#N = { ... }`
    pub(super) fn attr_group(&mut self) -> Parsed<()> {
        let at = self.at;
        let name = self.name(b'#')?;
        self.expect(b'=')?;
        self.expect(b'{')?;
        let earlier = self.symbols().attr_groups.get(&name).unwrap_or_default();
        let mut attrs = self.cx.attrs(earlier).clone();
        while !self.eat(b'}') {
            self.attribute(&mut attrs)?;
        }
        let set = self.cx.intern_attrs(attrs);
        self.symbols_to_add(at)?.attr_groups.insert(name, set);
        Ok(())
    }

    fn attribute(&mut self, attrs: &mut Attrs) -> Parsed<()> {
        if self.peek() == b'#' {
            // As in LLVM, a group that is not defined is empty.
            let name = self.name(b'#')?;
            attrs.merge(self.cx, self.cx.attrs(self.symbols().attr_groups.get(&name).unwrap_or_default()));
        } else if self.peek() == b'"' {
            let key = self.string()?;
            let value = if self.eat(b'=') { self.string()? } else { Default::default() };
            attrs.set_string(self.cx, &key, &value);
        } else if let Some(old) = self.keyword(OldAttr::from_bytes) {
            old.apply(attrs);
        } else {
            let kind = self.expect_keyword("an attribute", AttrKind::from_bytes)?;
            match kind.payload() {
                AttrPayload::None => attrs.add(kind),
                AttrPayload::Type => attrs.set(kind, AttrValue::Type(self.in_parens(Self::any_type)?)),
                AttrPayload::Int => attrs.set(kind, AttrValue::Int(self.int_payload(kind)?)),
                AttrPayload::Ranges => attrs.set(kind, AttrValue::Ranges(self.range_payload(kind)?.into())),
            }
        }
        Ok(())
    }

    fn int_payload(&mut self, kind: AttrKind) -> Parsed<u64> {
        let is_alignment = matches!(kind, AttrKind::Align | AttrKind::AlignStack);
        if is_alignment && self.peek() != b'(' {
            self.eat(b'=');
            return Ok(self.alignment()?.bytes());
        } else if kind == AttrKind::UwTable && self.peek() != b'(' {
            return Ok(DEFAULT_UNWIND_TABLE);
        }
        self.in_parens(|p| match kind {
            _ if is_alignment => Ok(p.alignment()?.bytes()),
            AttrKind::UwTable => p.one_of("`sync` or `async`", UNWIND_TABLES),
            AttrKind::AllocSize | AttrKind::VScaleRange => {
                let first: u32 = p.number()?;
                let absent = if kind == AttrKind::AllocSize { u32::MAX } else { first };
                let second = if p.eat(b',') { p.number()? } else { absent };
                Ok(u64::from(first) << 32 | u64::from(second))
            }
            AttrKind::AllocKind => {
                let at = p.at;
                let kinds = p.string()?;
                let bits = kinds
                    .split(|&b| b == b',')
                    .try_fold(0, |bits, word| Some(bits | meaning(ALLOC_KINDS, word)?));
                bits.ok_or_else(|| p.error(at, "unknown kind of allocation"))
            }
            AttrKind::NoFpClass if !p.peek().is_ascii_digit() => {
                let mut classes = 0;
                while classes == 0 || p.peek() != b')' {
                    classes |= p.one_of("a class of floats", FLOAT_CLASSES)?;
                }
                Ok(classes)
            }
            AttrKind::Memory => p.memory_effects().map(MemoryEffects::bits),
            AttrKind::Captures => p.captures(),
            _ => p.number(),
        })
    }

    fn memory_effects(&mut self) -> Parsed<MemoryEffects> {
        let (mut effects, start) = (MemoryEffects::NONE, self.at);
        while self.at == start || self.eat(b',') {
            let at = self.at;
            let part = self.field_name().map(|name| meaning(MEMORY_KINDS, name));
            let access = self.one_of("`none`, `read`, `write` or `readwrite`", ACCESSES)?;
            effects = match part {
                Some(Some(kind)) => effects.with(kind, access),
                Some(None) => return Err(self.token_error(at, "is not a kind of memory")),
                None if at == start => MemoryEffects::everywhere(access),
                None => return Err(self.error(at, "the default access must come first")),
            };
        }
        Ok(effects)
    }

    fn captures(&mut self) -> Parsed<u64> {
        let (mut other, mut result, start) = (0, None, self.at);
        while self.at == start || self.eat(b',') {
            if self.eat_text("ret:") {
                result = Some(0);
            }
            *result.as_mut().unwrap_or(&mut other) |= self.one_of("what is captured", CAPTURES)?;
        }
        Ok(other << 4 | result.unwrap_or(other))
    }

    fn range_payload(&mut self, kind: AttrKind) -> Parsed<Vec<(ApInt, ApInt)>> {
        let mut ranges = Vec::new();
        if kind == AttrKind::Initializes {
            self.list(b'(', b')', |p| {
                let (low, high) = p.in_parens(Self::bounds)?;
                ranges.push((ApInt::from_i64(64, low), ApInt::from_i64(64, high)));
                Ok(())
            })?;
            return Ok(ranges);
        }
        self.in_parens(|p| {
            let (at, ty) = (p.at, p.any_type()?);
            if !ty.is_int() {
                return Err(p.misplaced_type(at, ty));
            }
            let low = p.wide_int(ty.bits())?;
            p.expect(b',')?;
            Ok(vec![(low, p.wide_int(ty.bits())?)])
        })
    }

    /// The list of these sets: the function's, the result's, then the parameters'.
    pub(super) fn attr_list(&mut self, sets: &[AttrSet]) -> AttrList {
        if sets.iter().all(|&set| set == AttrSet::EMPTY) {
            return AttrList::EMPTY;
        }
        if let Some(&list) = self.memo.attr_lists.get(sets) {
            return list;
        }
        let data = AttrListData {
            function: sets[0],
            result: sets[1],
            params: sets[2..].into(),
            bundles: Vec::new(),
        };
        let list = self.cx.intern_attr_list(data);
        self.memo.attr_lists.insert(sets.into(), list);
        list
    }

    /// An optional calling convention.
    pub(super) fn call_conv(&mut self) -> Parsed<CallConv> {
        let word = self.word();
        // Every convention's name is like this, and no type's and few attributes' are.
        if !word.ends_with(b"cc") && !word.starts_with(b"cc") && !word.contains(&b'_') {
            return Ok(CallConv::C);
        }
        if let [b'c', b'c'] | [b'c', b'c', b'0'..=b'9', ..] = word {
            self.advance(2);
            return self.number().map(CallConv);
        }
        if self.eat_word("riscv_vls_cc") {
            let (at, bits) =
                (self.at, if self.peek() == b'(' { self.in_parens(Self::number)? } else { 128u32 });
            let known = bits.is_power_of_two() && (32..=65536).contains(&bits);
            return known
                .then(|| CallConv(107 + bits.ilog2() as u8))
                .ok_or_else(|| self.error(at, "unknown length"));
        }
        Ok(CallConv(self.keyword(|word| meaning(CALL_CONVS, word)).unwrap_or(0)))
    }
}
