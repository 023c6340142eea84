//! Metadata: references, tuples, strings and attachments.

use std::borrow::Cow;

use quillon_ir::{DiKind, Location, MdKind, MdRef, Metadata};
use smallvec::SmallVec;

use super::lexer::unescape;
use super::symbols::{MdEntry, MdForm, Scope, Symbol};
use super::{Parsed, Parser};

pub(super) type AttachmentList = SmallVec<[(MdKind, MdRef); 4]>;

/// What a reference to skipped debug information leads to.
fn placeholder() -> Metadata {
    Metadata::Tuple { distinct: false, operands: Box::default() }
}

impl<'a> Parser<'a, '_> {
    #[inline]
    pub(super) fn at_md_number(&self) -> bool {
        self.peek() == b'!' && self.byte(self.at + 1).is_ascii_digit()
    }

    /// `!N`, which is given a handle.
    fn numbered_md(&mut self) -> Parsed<MdRef> {
        let at = self.at;
        let name = self.name(b'!')?;
        let known = self.symbols().metadata.get(&name);
        if let Some(handle) = known.and_then(|symbol| symbol.value.handle.expand()) {
            return Ok(handle);
        }
        let mut symbol = known.unwrap_or(Symbol::mentioned(MdEntry::default(), at));
        let handle = match self.spelled_out(symbol.value.form) {
            Some(metadata) => self.cx.add_metadata(metadata),
            None => self.cx.reserve_metadata(),
        };
        if known.is_none() || matches!(self.scope, Scope::Growing(_)) {
            symbol.value.handle = handle.into();
            self.symbols_to_add(at)?.metadata.insert(name, symbol);
        }
        Ok(handle)
    }

    /// The metadata for an entry that can do without a handle.
    fn spelled_out(&self, form: MdForm) -> Option<Metadata> {
        match form {
            MdForm::Node => None,
            MdForm::Location(index) if self.options.debug_info => {
                Some(Metadata::Node(self.symbols().locations[index as usize].to_node(false)))
            }
            MdForm::Location(_) | MdForm::Skipped => Some(placeholder()),
        }
    }

    /// A reference to a node, or a node in place.
    #[inline]
    pub(super) fn md_node(&mut self) -> Parsed<MdRef> {
        if self.at_md_number() {
            return self.numbered_md();
        } else if self.eat_text("!DIExpression") {
            let operations = self.expression_operations()?;
            let add = || self.cx.add_metadata(Metadata::Expression(operations[..].into()));
            if let Some(&known) = self.memo.expressions.get(&operations[..]) {
                return Ok(known);
            }
            return Ok(*self.memo.expressions.entry(operations[..].into()).or_insert_with(add));
        }
        let metadata = self.nested(|p| p.md_literal(false))?;
        Ok(self.cx.add_metadata(metadata))
    }

    /// A node, a string or a constant.
    #[inline]
    pub(super) fn metadata(&mut self) -> Parsed<MdRef> {
        let metadata = match self.rest() {
            [b'!', b'"', ..] => {
                self.at += 1;
                Metadata::String(self.string()?.into())
            }
            [b'!', ..] => return self.md_node(),
            _ => Metadata::Const(self.typed_constant()?),
        };
        Ok(self.cx.add_metadata(metadata))
    }

    #[inline]
    pub(super) fn metadata_or_null(&mut self) -> Parsed<Option<MdRef>> {
        if self.eat_word("null") { Ok(None) } else { self.metadata().map(Some) }
    }

    /// `{ ... }`
    pub(super) fn tuple(&mut self, distinct: bool) -> Parsed<Metadata> {
        let mut operands = SmallVec::<[_; 8]>::new();
        self.list(b'{', b'}', |p| p.metadata_or_null().map(|operand| operands.push(operand)))?;
        Ok(Metadata::Tuple { distinct, operands: operands[..].into() })
    }

    fn md_literal(&mut self, distinct: bool) -> Parsed<Metadata> {
        let start = self.at;
        if !self.eat(b'!') {
            return Err(self.expected("metadata"));
        } else if self.peek() == b'{' {
            return self.tuple(distinct);
        } else if self.eat_word("DIExpression") {
            return Ok(Metadata::Expression(self.expression_operations()?[..].into()));
        }
        let kind = self
            .keyword(DiKind::from_bytes)
            .ok_or_else(|| self.token_error(start, "is not a metadata node"))?;
        if !self.options.debug_info {
            self.skip_brackets(b'(', b')')?;
            return Ok(placeholder());
        }
        self.di_node(kind, distinct).map(Metadata::Node)
    }

    /// `!N = ...`
    pub(super) fn md_definition(&mut self) -> Parsed<()> {
        let at = self.at;
        let name = self.name(b'!')?;
        self.expect(b'=')?;
        let distinct = self.eat_word("distinct");
        let keep = self.options.debug_info;
        let (form, metadata) = if !(distinct && keep) && self.eat_word("!DILocation") {
            let location = self.location_fields()?;
            let locations = &mut self.symbols_to_add(at)?.locations;
            locations.push(location);
            (MdForm::Location(locations.len() as u32 - 1), None)
        } else if !keep && self.at_text("!DI") {
            self.seek(self.name_end(self.at + 1));
            self.skip_brackets(b'(', b')')?;
            (MdForm::Skipped, None)
        } else {
            (MdForm::Node, Some(self.md_literal(distinct)?))
        };
        let handle = match self.symbols().metadata.get(&name) {
            Some(Symbol { awaited: None, .. }) => return Err(self.redefined(at)),
            Some(Symbol { value: MdEntry { handle, .. }, .. }) => {
                if let Some((handle, metadata)) =
                    handle.expand().zip(metadata.or_else(|| self.spelled_out(form)))
                {
                    self.cx.define_metadata(handle, metadata);
                }
                handle
            }
            None => metadata.map(|metadata| self.cx.add_metadata(metadata)).into(),
        };
        self.symbols_to_add(at)?.metadata.insert(name, Symbol::defined(MdEntry { handle, form }));
        Ok(())
    }

    /// A `DILocation`, by number or in place, in a body.
    #[inline]
    pub(super) fn location(&mut self) -> Parsed<Location> {
        let at = self.at;
        if self.eat_word("!DILocation") {
            return self.location_fields();
        }
        let name = self.name(b'!')?;
        let entry = self.symbols().metadata.get(&name).ok_or_else(|| self.undefined(at))?.value;
        match entry.form {
            MdForm::Location(index) => Some(self.symbols().locations[index as usize]),
            _ => entry.handle.expand().and_then(|handle| self.cx.di_location(handle)),
        }
        .ok_or_else(|| self.token_error(at, "is not a `DILocation`"))
    }

    /// Steps over a node.
    #[inline]
    pub(super) fn skip_md_node(&mut self) -> Parsed<()> {
        if self.at_md_number() { self.name(b'!').map(drop) } else { self.md_node().map(drop) }
    }

    /// The text of `!name`, with its escapes.
    #[inline]
    fn raw_md_name(&mut self) -> Parsed<&'a [u8]> {
        let start = self.at + 1;
        let mut end = self.name_end(start);
        while self.byte(end) == b'\\' {
            end = self.name_end(end + 1);
        }
        if self.peek() != b'!' || end == start || self.at_md_number() {
            return Err(self.expected("a name that starts with `!`"));
        }
        self.seek(end);
        Ok(&self.bytes[start..end])
    }

    pub(super) fn md_name(&mut self) -> Parsed<Cow<'a, [u8]>> {
        self.raw_md_name().map(unescape)
    }

    /// The `!name` of an attachment.
    #[inline]
    pub(super) fn md_kind(&mut self) -> Parsed<MdKind> {
        Ok(match self.raw_md_name()? {
            b"dbg" => MdKind::DBG,
            b"tbaa" => MdKind::TBAA,
            name => *self.memo.md_kinds.entry(name).or_insert_with(|| self.cx.md_kind(&unescape(name))),
        })
    }

    /// The node of an attachment, which is added to `list` unless the options leave it out.
    #[inline]
    pub(super) fn attach(&mut self, kind: MdKind, list: &mut AttachmentList) -> Parsed<()> {
        if !self.options.debug_info && self.is_debug_kind(kind) {
            return self.skip_md_node();
        }
        list.push((kind, self.md_node()?));
        Ok(())
    }

    fn is_debug_kind(&self, kind: MdKind) -> bool {
        match kind {
            MdKind::TBAA => false,
            MdKind::DBG | MdKind::ASSIGN_ID => true,
            _ => self.cx.md_kind_name(kind) == b"heapallocsite",
        }
    }
}
