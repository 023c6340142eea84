//! One symbol for each name, made when it is first needed, so that unused declarations have none.

use std::borrow::Cow;

use quillon_ir::{BlockLabel, GlobalId, Linkage, Str, Visibility};
use quillon_machine::{SymbolBinding, SymbolKind, SymbolVisibility};

use super::Lowering;
use crate::Error;
use crate::image::{Definition, PieceId, Size, Symbol, SymbolId};

/// Starts a name that is to be used as it stands.
const VERBATIM: &[u8] = b"\x01";
const PRIVATE: &[u8] = b".L";

/// With no early exit this is vectorised, which suits the long names of templates.
fn has_zero(name: &[u8]) -> bool {
    name.iter().fold(u8::MAX, |least, &byte| least.min(byte)) == 0
}

impl<'a> Lowering<'a> {
    pub(super) fn anonymous(&mut self, piece: PieceId, offset: u64) -> SymbolId {
        self.image.symbols.push(Symbol { definition: Definition::At(piece, offset), ..Symbol::default() })
    }

    pub(super) fn label_symbol(&mut self, function: GlobalId, label: BlockLabel) -> SymbolId {
        *self.labels.entry((function, label)).or_insert_with(|| self.image.symbols.push(Symbol::default()))
    }

    #[inline]
    pub(super) fn global_symbol(&mut self, id: GlobalId) -> SymbolId {
        self.global_symbols[id].unwrap_or_else(|| self.new_global_symbol(id))
    }

    fn new_global_symbol(&mut self, id: GlobalId) -> SymbolId {
        let global = self.module.global(id);
        let symbol = if let Some(name) = global.name().strip_prefix(VERBATIM) {
            self.named_symbol(name)
        } else {
            let mut name = Cow::Borrowed(global.name());
            if name.is_empty() {
                self.unnamed_count += 1;
                name = format!("__unnamed_{}", self.unnamed_count).into_bytes().into();
            }
            if global.linkage == Linkage::Private {
                name = [PRIVATE, &name].concat().into();
            }
            self.image.symbols.push(Symbol { name, ..Symbol::default() })
        };
        self.global_symbols[id] = Some(symbol);
        let data = &mut self.image.symbols[symbol];
        if global.linkage == Linkage::ExternWeak {
            data.stated_binding.get_or_insert(SymbolBinding::Weak);
        }
        if global.thread_local.is_some() {
            data.kind = SymbolKind::Tls;
        }
        match global.visibility {
            Visibility::Default => {}
            Visibility::Hidden => data.visibility = SymbolVisibility::Hidden,
            Visibility::Protected => data.visibility = SymbolVisibility::Protected,
        }
        symbol
    }

    /// The global whose symbol has this name, if its own name says so.
    fn global_named(&self, name: &[u8]) -> Option<GlobalId> {
        let find = |name: &[u8], private: bool| {
            let id = self.module.find_global(name).filter(|_| !name.starts_with(VERBATIM))?;
            ((self.module.global(id).linkage == Linkage::Private) == private).then_some(id)
        };
        find(name, false).or_else(|| find(name.strip_prefix(PRIVATE)?, true))
    }

    /// The symbol with this name in the object.
    pub(super) fn named_symbol(&mut self, name: &[u8]) -> SymbolId {
        if let Some(id) = self.global_named(name) {
            return self.global_symbol(id);
        }
        let symbols = &mut self.image.symbols;
        let new = || symbols.push(Symbol { name: name.to_vec().into(), ..Symbol::default() });
        *self.other_symbols.entry_ref(name).or_insert_with(new)
    }

    pub(super) fn library_symbol(&mut self, name: Str) -> SymbolId {
        if let Some(&symbol) = self.library_symbols.get(&name) {
            return symbol;
        }
        let symbol = self.named_symbol(self.module.cx.str(name));
        self.library_symbols.insert(name, symbol);
        symbol
    }

    pub(super) fn define(
        &mut self,
        symbol: SymbolId,
        definition: Definition,
    ) -> Result<&mut Symbol<'a>, Error> {
        let data = &mut self.image.symbols[symbol];
        if data.definition != Definition::Undefined {
            return Err(Error::new(&data.name, "the symbol is defined twice"));
        }
        data.definition = definition;
        Ok(data)
    }

    pub(super) fn define_global(
        &mut self,
        id: GlobalId,
        definition: Definition,
        kind: SymbolKind,
        size: Size,
    ) -> Result<(), Error> {
        let (module, global) = (self.module, self.module.global(id));
        let symbol = self.global_symbol(id);
        let data = self.define(symbol, definition)?;
        (data.kind, data.size) = (kind, size);
        // A directive in assembly, such as `.weak`, has the last word.
        data.stated_binding.get_or_insert(match global.linkage {
            Linkage::Private | Linkage::Internal => SymbolBinding::Local,
            Linkage::External => SymbolBinding::Global,
            Linkage::Common if matches!(definition, Definition::Common(_)) => SymbolBinding::Global,
            _ => SymbolBinding::Weak,
        });
        // A shared library cannot have relative references to a symbol that it exports.
        data.binds_locally = global.dso_local
            && (global.linkage, global.visibility, global.comdat)
                == (Linkage::External, Visibility::Default, None)
            && !matches!(kind, SymbolKind::Tls | SymbolKind::Indirect)
            && module.int_flag("PIE Level").is_none_or(|level| level == 0);
        Ok(())
    }

    /// Settles what had to wait for all definitions, and checks that the symbols make sense.
    pub(super) fn finish_symbols(&mut self) -> Result<(), Error> {
        let module = self.module;
        let mut labels: Vec<_> = self.labels.iter().map(|(&(id, _), &symbol)| (symbol, id)).collect();
        labels.sort_unstable_by_key(|label| label.0.as_u32());
        for (symbol, id) in labels {
            if self.image.symbols[symbol].definition == Definition::Undefined {
                let code = self.code[id]
                    .ok_or_else(|| self.fail(id, "its blocks are referred to, but it has no code"))?;
                self.image.symbols[symbol].definition = Definition::At(code, 0);
            }
        }
        for id in module.definitions().filter(|&id| module.global(id).linkage != Linkage::AvailableExternally)
        {
            if self.global_symbols[id].is_some() && self.code[id].is_none() {
                return Err(self.fail(id, "it is referred to, but was not compiled"));
            }
        }
        self.flatten_aliases()?;
        self.apply_versions();
        for symbol in self.image.symbols.values() {
            let undefined = symbol.definition == Definition::Undefined;
            if has_zero(&symbol.name) {
                return Err(Error::new(&symbol.name, "a symbol's name cannot hold a zero byte"));
            } else if undefined && (symbol.is_local() || symbol.name.is_empty()) {
                return Err(Error::new(&symbol.name, "the local symbol is not defined"));
            }
        }
        let section_names = self.image.sections.values().map(|section| &section.key.name);
        if let Some(name) = section_names
            .chain(self.image.groups.values().map(|group| &group.name))
            .find(|name| has_zero(name))
        {
            return Err(Error::new(name, "the name of a section or comdat cannot hold a zero byte"));
        }
        for group in self.image.groups.keys() {
            let name = &*self.image.groups[group].name;
            let symbol = self.namesakes[group]
                .filter(|_| !name.starts_with(VERBATIM))
                .or_else(|| self.global_named(name))
                .map_or(self.other_symbols.get(name).copied(), |id| self.global_symbols[id]);
            self.image.groups[group].signature = symbol.filter(|&symbol| {
                let data = &self.image.symbols[symbol];
                matches!(data.definition, Definition::At(..)) && !data.is_temporary() && data.name == name
            });
        }
        Ok(())
    }

    /// Points each alias straight at a symbol that is not one, whose type it takes if it has none.
    fn flatten_aliases(&mut self) -> Result<(), Error> {
        let symbols = &mut self.image.symbols;
        let mut chain = Vec::new();
        for first in symbols.keys() {
            let mut base = first;
            while let Definition::Alias(next, distance) = symbols[base].definition {
                if chain.len() > symbols.len() {
                    return Err(Error::new(&symbols[first].name, "the alias leads back to itself"));
                }
                chain.push((base, distance));
                base = next;
            }
            let (mut total, mut previous) = (0i64, base);
            while let Some((alias, distance)) = chain.pop() {
                total = total.wrapping_add(distance);
                let (kind, size) = (symbols[previous].kind, symbols[previous].size);
                let data = &mut symbols[alias];
                data.definition = Definition::Alias(base, total);
                if data.kind == SymbolKind::None || kind == SymbolKind::Indirect {
                    data.kind = kind;
                }
                if data.size == Size::Unknown && total == 0 {
                    data.size = size;
                }
                data.binds_locally &= !matches!(data.kind, SymbolKind::Tls | SymbolKind::Indirect);
                previous = alias;
            }
        }
        Ok(())
    }
}
