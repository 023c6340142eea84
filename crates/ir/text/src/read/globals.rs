//! Variables, aliases, ifuncs and the headers of functions.

use std::ops::Range;

use quillon_ir::upgrade::DebugIntrinsic;
use quillon_ir::{
    AttrSet, CodeModel, DllStorage, FunctionHeader, Global, GlobalKind, Linkage, TlsModel, Type, UnnamedAddr,
    Variable, Visibility,
};
use smallvec::{SmallVec, smallvec};

use super::attributes::AttrSite;
use super::metadata::AttachmentList;
use super::module::ModuleParser;
use super::symbols::Name;
use super::types::TypeList;
use super::{Parsed, Parser, Place};
use crate::spelling::{SANITIZERS, meaning};

/// The words that every kind of global may start with.
struct Binding {
    linkage: Option<Linkage>,
    dso_local: bool,
    visibility: Visibility,
    dll_storage: Option<DllStorage>,
}

impl Binding {
    fn parse(p: &mut Parser<'_, '_>) -> Self {
        Self {
            linkage: p.keyword(Linkage::from_bytes),
            dso_local: !p.eat_word("dso_preemptable") && p.eat_word("dso_local"),
            visibility: p.keyword(Visibility::from_bytes).unwrap_or_default(),
            dll_storage: p.keyword(DllStorage::from_bytes),
        }
    }

    fn global(self, name: &Name<'_>, ty: Type, kind: GlobalKind) -> Global {
        let mut global = Global::new(name.text(), ty, kind);
        global.linkage = self.linkage.unwrap_or_default();
        (global.dso_local, global.visibility, global.dll_storage) =
            (self.dso_local, self.visibility, self.dll_storage);
        global
    }
}

impl<'a> Parser<'a, '_> {
    /// Calls `each` with the type, attributes, offset and name of each parameter. Returns whether `...` follows.
    pub(super) fn parameters(
        &mut self,
        mut each: impl FnMut(&Self, (Type, AttrSet), usize, Option<Name<'a>>) -> Parsed<()>,
    ) -> Parsed<bool> {
        let mut variadic = false;
        self.list(b'(', b')', |p| {
            variadic = p.ellipsis()?;
            if variadic {
                return Ok(());
            }
            let (param, at) = ((p.param_type()?, p.attr_set(AttrSite::Value)?), p.at);
            let name = if p.peek() == b'%' { Some(p.name(b'%')?) } else { None };
            each(p, param, at, name)
        })?;
        Ok(variadic)
    }

    fn global_attachments(&mut self, list: &mut AttachmentList) -> Parsed<()> {
        while self.peek() == b'!' {
            let kind = self.md_kind()?;
            self.attach(kind, list)?;
        }
        Ok(())
    }

    fn tls_model(&mut self) -> Parsed<Option<TlsModel>> {
        if !self.eat_word("thread_local") {
            return Ok(None);
        } else if self.peek() != b'(' {
            return Ok(Some(TlsModel::GeneralDynamic));
        }
        self.in_parens(|p| p.expect_keyword("a TLS model", TlsModel::from_bytes)).map(Some)
    }

    /// The offset of the attributes here, if there are any.
    fn deferred_attrs(&mut self) -> Parsed<Option<usize>> {
        let start = self.at;
        self.skip_attrs(AttrSite::Whole)?;
        Ok((self.at != start).then_some(start))
    }
}

impl<'a> ModuleParser<'a, '_> {
    /// `@name = ...`
    pub(super) fn variable_or_alias(&mut self) -> Parsed<()> {
        let p = &mut self.p;
        let (at, name) = (p.at, p.name(b'@')?);
        p.expect(b'=')?;
        let binding = Binding::parse(p);
        let (thread_local, unnamed_addr) = (p.tls_model()?, p.keyword(UnnamedAddr::from_bytes));
        let mut address_space = p.address_space()?;
        let externally_initialized = p.eat_word("externally_initialized");
        let is_alias = p.eat_word("alias");
        let (ty, kind) = if is_alias || p.eat_word("ifunc") {
            let ty = p.any_type()?;
            p.expect(b',')?;
            // An expression that says its own type goes without one.
            let target = match p.word() {
                b"getelementptr" | b"bitcast" | b"addrspacecast" | b"inttoptr" => p.untyped_expression()?,
                _ => p.typed_constant()?,
            };
            address_space = p.cx.const_type(target).address_space().unwrap_or(0);
            (ty, if is_alias { GlobalKind::Alias(target) } else { GlobalKind::IFunc(target) })
        } else {
            let is_constant = p.one_of("`global` or `constant`", &[("global", false), ("constant", true)])?;
            let ty = p.value_type()?;
            let is_declaration = matches!(binding.linkage, Some(Linkage::External | Linkage::ExternWeak));
            let initializer = if is_declaration { None } else { Some(p.constant(ty)?) };
            let variable =
                Variable { initializer, is_constant, externally_initialized, ..Variable::default() };
            (ty, GlobalKind::Variable(variable))
        };
        let mut global = binding.global(&name, ty, kind);
        (global.thread_local, global.unnamed_addr, global.address_space) =
            (thread_local, unnamed_addr, address_space);
        let mut attachments = AttachmentList::new();
        while self.p.eat(b',') {
            if self.p.peek() == b'!' {
                let kind = self.p.md_kind()?;
                self.p.attach(kind, &mut attachments)?;
            } else if !self.placement(&name, &mut global)? && !self.variable_property(&mut global)? {
                return Err(self.p.expected("a property of a global"));
            }
        }
        global.attachments = self.p.cx.intern_attachments(&attachments);
        let attrs = if global.as_variable().is_some() { self.p.deferred_attrs()? } else { None };
        let id = self.define(name, global, Place { name: at, ..Place::default() })?;
        self.pending_attrs.extend(attrs.map(|at| (id, at)));
        Ok(())
    }

    /// A property that functions and variables share, if one is here.
    fn placement(&mut self, name: &Name<'a>, global: &mut Global) -> Parsed<bool> {
        let (at, p) = (self.p.at, &mut self.p);
        if p.eat_word("align") {
            global.align = Some(p.alignment()?);
        } else if p.eat_word("section") {
            global.section = Some(p.interned_string()?);
        } else if p.eat_word("partition") {
            global.partition = Some(p.interned_string()?);
        } else if !p.eat_word("comdat") {
            return Ok(false);
        } else if p.eat(b'(') {
            let (at, name) = (p.at, self.comdat_name()?);
            self.p.expect(b')')?;
            global.comdat = Some(self.comdat(name, at));
        } else {
            global.comdat = Some(self.comdat(name.clone(), at));
        }
        Ok(true)
    }

    fn variable_property(&mut self, global: &mut Global) -> Parsed<bool> {
        let (Some(variable), p) = (global.as_variable_mut(), &mut self.p) else { return Ok(false) };
        if p.eat_word("code_model") {
            let at = p.at;
            let model = CodeModel::from_bytes(&p.string()?);
            variable.code_model = Some(model.ok_or_else(|| p.token_error(at, "is not a code model"))?);
        } else if let Some(flag) = p.keyword(|word| meaning(SANITIZERS, word)) {
            variable.sanitizer |= flag;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// What follows `define` or `declare`.
    pub(super) fn function(&mut self, is_definition: bool) -> Parsed<()> {
        let p = &mut self.p;
        let mut attachments = AttachmentList::new();
        p.global_attachments(&mut attachments)?;
        let binding = Binding::parse(p);
        let conv = p.call_conv()?;
        let mut sets: SmallVec<[_; 10]> = smallvec![AttrSet::EMPTY, p.attr_set(AttrSite::Value)?];
        let (result_at, result) = (p.at, p.any_type()?);
        p.check_result_type(result_at, result)?;
        let (at, name) = (p.at, p.name(b'@')?);
        let (params_at, mut params) = (p.at, TypeList::new());
        let variadic = p.parameters(|_, (ty, set), _, _| {
            params.push(ty);
            sets.push(set);
            Ok(())
        })?;
        let header =
            FunctionHeader { is_definition, conv, attrs: p.attr_list(&sets), ..FunctionHeader::default() };
        let signature = p.cx.function_type(result, &params, variadic);
        let mut global = binding.global(&name, signature, GlobalKind::Function(header));
        global.unnamed_addr = p.keyword(UnnamedAddr::from_bytes);
        global.address_space = p.address_space()?;
        let attrs = p.deferred_attrs()?;
        while self.placement(&name, &mut global)? || self.function_property(&mut global)? {}
        let mut body = 0..0;
        if is_definition {
            self.p.global_attachments(&mut attachments)?;
            body = self.skip_body()?;
        } else if DebugIntrinsic::from_symbol(name.text()).is_some() {
            // Its calls become records.
            return Ok(());
        }
        global.attachments = self.p.cx.intern_attachments(&attachments);
        let id = self.define(name, global, Place { name: at, params: params_at, body })?;
        self.pending_attrs.extend(attrs.map(|at| (id, at)));
        Ok(())
    }

    fn function_property(&mut self, global: &mut Global) -> Parsed<bool> {
        let (Some(header), p) = (global.as_function_mut(), &mut self.p) else { return Ok(false) };
        if p.eat_word("personality") {
            header.personality = Some(p.typed_constant()?);
        } else if p.eat_word("prefix") {
            header.prefix = Some(p.typed_constant()?);
        } else if p.eat_word("prologue") {
            header.prologue = Some(p.typed_constant()?);
        } else if p.eat_word("gc") {
            header.gc = Some(p.interned_string()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Steps over a body. All that other bodies need from it is which blocks have their addresses taken.
    fn skip_body(&mut self) -> Parsed<Range<usize>> {
        let p = &mut self.p;
        let body = p.at..p.skip_brackets(b'{', b'}')?;
        if self.block_address_finder.find(&p.bytes[body.clone()]).is_some() {
            p.at = body.start;
            while p.at < body.end {
                if p.eat_word("blockaddress") {
                    p.block_address()?;
                } else {
                    p.seek(p.token_at(p.at).end);
                }
            }
            p.seek(body.end);
        }
        Ok(body)
    }
}
