//! The module level: the loop over its entities, and what must wait until all of them are known.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use quillon_ir::{
    Align, AttrKind, AttrPlace, Comdat, ComdatId, ComdatSelection, Context, DataLayout, Global, GlobalId,
    GlobalKind, Module, NamedMetadata, ReadError, ReadOptions, Type,
};

use super::attributes::AttrSite;
use super::symbols::{Name, NameMap, Scope, Symbol, Symbols};
use super::{Parsed, Parser, Place, TextBodies};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) struct ModuleParser<'a, 'm> {
    pub(super) p: Parser<'a, 'm>,
    /// Has all but the context and the globals.
    module: Module,
    layout: DataLayout,
    /// By handle; `None` until defined.
    globals: Vec<Option<Global>>,
    places: Vec<Place>,
    comdats: NameMap<'a, Symbol<ComdatId>>,
    named_metadata: HashMap<Box<[u8]>, usize>,
    type_definitions: Vec<(usize, Type)>,
    /// The offsets of the attributes of globals, which may name groups that come later.
    pub(super) pending_attrs: Vec<(GlobalId, usize)>,
    pub(super) block_address_finder: memchr::memmem::Finder<'static>,
}

pub(super) fn read(bytes: &[u8], options: ReadOptions) -> Parsed<(Module, TextBodies<'_>)> {
    let mut cx = Context::default();
    let scope = Scope::Growing(Box::new(Symbols::for_text_of(bytes.len())));
    let mut parser = ModuleParser {
        p: Parser::new(bytes, &cx, options, scope),
        module: Module::new(),
        layout: DataLayout::default(),
        globals: Vec::new(),
        places: Vec::new(),
        comdats: NameMap::for_text_of(0),
        named_metadata: HashMap::new(),
        type_definitions: Vec::new(),
        pending_attrs: Vec::new(),
        block_address_finder: memchr::memmem::Finder::new("blockaddress"),
    };
    parser.p.seek(if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
    while parser.p.at != bytes.len() {
        parser.entity()?;
    }
    parser.check_references()?;
    parser.resolve_attrs()?;

    let ModuleParser { p: Parser { scope, .. }, mut module, layout, globals, places, .. } = parser;
    let Scope::Growing(symbols) = scope else { unreachable!("the module level has its own symbols") };
    // Nothing above asks for a size, so the layout may be stated anywhere in the file.
    cx.layout = layout;
    module.cx = cx;
    for global in globals.into_iter().flatten() {
        module.add_global(global).map_err(|error| ReadError { message: error.to_string(), span: None })?;
    }
    module.sort_globals_by_key(|id| places[id.index()].name);
    Ok((module, TextBodies { bytes, options, symbols, places }))
}

impl<'a> ModuleParser<'a, '_> {
    fn entity(&mut self) -> Parsed<()> {
        let at = self.p.at;
        match self.p.peek() {
            b'!' if self.p.at_md_number() => self.p.md_definition(),
            b'!' => self.named_metadata(),
            b'@' => self.variable_or_alias(),
            b'%' => self.p.type_definition().map(|ty| self.type_definitions.push((at, ty))),
            b'$' => self.comdat_definition(),
            b'^' => self.skip_summary(),
            _ => self.worded_entity(),
        }
    }

    fn worded_entity(&mut self) -> Parsed<()> {
        let p = &mut self.p;
        if p.eat_word("define") {
            return self.function(true);
        } else if p.eat_word("declare") {
            return self.function(false);
        } else if p.eat_word("attributes") {
            p.attr_group()?;
        } else if p.eat_word("source_filename") {
            p.expect(b'=')?;
            self.module.source_filename = p.string()?.into();
        } else if p.eat_word("target") {
            let is_triple =
                p.one_of("`triple` or `datalayout`", &[("triple", true), ("datalayout", false)])?;
            p.expect(b'=')?;
            let (at, text) = (p.at, String::from_utf8_lossy(&p.string()?).into_owned());
            match is_triple {
                true => self.module.triple = text,
                false => self.layout = DataLayout::parse(&text).map_err(|error| p.error(at, error))?,
            }
        } else if p.eat_word("module") {
            p.expect_word("asm")?;
            self.module.asm.extend_from_slice(&p.string()?);
            if self.module.asm.last().is_some_and(|&last| last != b'\n') {
                self.module.asm.push(b'\n');
            }
        } else if p.eat_word("uselistorder") {
            p.typed_constant()?;
            p.skip_use_order()?;
        } else if p.eat_word("uselistorder_bb") {
            p.name(b'@')?;
            p.expect(b',')?;
            p.name(b'%')?;
            p.skip_use_order()?;
        } else {
            return Err(p.expected("a global, a function, a type or metadata"));
        }
        Ok(())
    }

    /// An entry of a ThinLTO summary, which only repeats what the module says.
    fn skip_summary(&mut self) -> Parsed<()> {
        let p = &mut self.p;
        p.name(b'^')?;
        p.expect(b'=')?;
        p.field_name().ok_or_else(|| p.expected("a summary entry"))?;
        if p.peek() == b'(' { p.skip_brackets(b'(', b')').map(drop) } else { p.number::<u64>().map(drop) }
    }

    fn named_metadata(&mut self) -> Parsed<()> {
        let p = &mut self.p;
        let name: Box<[u8]> = p.md_name()?.into();
        p.expect(b'=')?;
        p.expect(b'!')?;
        if !p.options.debug_info && &*name == b"llvm.dbg.cu" {
            return p.skip_brackets(b'{', b'}').map(drop);
        }
        let lists = &mut self.module.named_metadata;
        let index = *self.named_metadata.entry(name.clone()).or_insert(lists.len());
        if index == lists.len() {
            lists.push(NamedMetadata { name, operands: Vec::new() });
        }
        p.list(b'{', b'}', |p| p.md_node().map(|node| lists[index].operands.push(node)))
    }

    /// The comdat with a name that is mentioned at an offset.
    pub(super) fn comdat(&mut self, name: Name<'a>, at: usize) -> ComdatId {
        if let Some(symbol) = self.comdats.get(&name) {
            return symbol.value;
        }

        let id =
            self.module.comdats.push(Comdat { name: name.text().into(), selection: ComdatSelection::Any });
        self.comdats.insert(name, Symbol::mentioned(id, at.max(1)));
        id
    }

    pub(super) fn comdat_name(&mut self) -> Parsed<Name<'a>> {
        if self.p.peek() == b'$' {
            self.p.text_name().map(Name::Text)
        } else {
            Err(self.p.expected("a comdat"))
        }
    }

    fn comdat_definition(&mut self) -> Parsed<()> {
        let (at, name) = (self.p.at, self.comdat_name()?);
        self.p.expect(b'=')?;
        self.p.expect_word("comdat")?;
        let id = self.comdat(name.clone(), at);
        self.module.comdats[id].selection =
            self.p.expect_keyword("a kind of comdat", ComdatSelection::from_bytes)?;
        match self.comdats.insert(name, Symbol::defined(id)) {
            Some(Symbol { awaited: None, .. }) => Err(self.p.redefined(at)),
            _ => Ok(()),
        }
    }

    /// Adds a global under the name that it was read with.
    pub(super) fn define(&mut self, name: Name<'a>, global: Global, place: Place) -> Parsed<GlobalId> {
        let (at, ty) = (place.name, Type::ptr(global.address_space));
        let id = match self.p.symbols().globals.get(&name) {
            None => self.p.symbols_to_add(at)?.new_global(),
            Some(Symbol { awaited: None, .. }) => return Err(self.p.redefined(at)),
            Some(Symbol { value: (id, used), .. }) if used == ty => id,
            Some(Symbol { value: (_, used), awaited: Some(mention) }) => {
                return Err(self.p.wrong_type(mention.get() as usize, ty, used));
            }
        };
        self.p.symbols_to_add(at)?.globals.insert(name, Symbol::defined((id, ty)));
        if self.globals.len() <= id.index() {
            self.globals.resize_with(id.index() + 1, || None);
            self.places.resize(id.index() + 1, Place::default());
        }
        (self.globals[id.index()], self.places[id.index()]) = (Some(global), place);
        Ok(id)
    }

    fn check_references(&self) -> Parsed<()> {
        let symbols = self.p.symbols();
        let undefined = [
            symbols.types.first_undefined(),
            symbols.globals.first_undefined(),
            symbols.metadata.first_undefined(),
        ];
        if let Some(at) = undefined.into_iter().flatten().min() {
            return Err(self.p.undefined(at));
        } else if let Some(at) = self.comdats.first_undefined() {
            return Err(self.p.error(at, "this comdat is not defined"));
        }
        let bodiless =
            symbols.addressed_blocks.iter().filter(|(id, _)| self.places[id.index()].body.is_empty());
        match bodiless.flat_map(|(_, blocks)| blocks.values()).map(|&(_, at)| at).min() {
            Some(at) => Err(self.p.error(at, "`blockaddress` needs a function with a body")),
            None => self.p.check_type_depths(&self.type_definitions),
        }
    }

    fn resolve_attrs(&mut self) -> Parsed<()> {
        let cx = self.p.cx;
        // Where a function's alignment directly follows its attributes, it is read as one of them.
        let mut without_align = HashMap::new();
        for &(id, at) in &self.pending_attrs {
            let Some(global) = &mut self.globals[id.index()] else { continue };
            self.p.at = at;
            let mut set = self.p.attr_set(AttrSite::Whole)?;
            if let Some(bytes) = cx.attrs(set).int(AttrKind::Align) {
                global.align = Align::new(bytes);
                set = *without_align.entry(set).or_insert_with(|| {
                    let mut attrs = cx.attrs(set).clone();
                    attrs.remove(AttrKind::Align);
                    cx.intern_attrs(attrs)
                });
            }
            match &mut global.kind {
                GlobalKind::Function(header) => {
                    let mut list = cx.attr_list(header.attrs).clone();
                    list.set(AttrPlace::Function, set);
                    header.attrs = cx.intern_attr_list(list);
                }
                GlobalKind::Variable(variable) => variable.attrs = set,
                GlobalKind::Alias(_) | GlobalKind::IFunc(_) => {}
            }
        }
        Ok(())
    }
}

impl Parser<'_, '_> {
    /// The indices of a `uselistorder` directive, which has no effect on meaning.
    pub(super) fn skip_use_order(&mut self) -> Parsed<()> {
        self.expect(b',')?;
        self.list(b'{', b'}', |p| p.number::<u32>().map(drop))
    }
}
