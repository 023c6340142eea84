//! The symbol table while a text is being read: labels, numeric labels and assignments.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use super::cursor::Cursor;
use super::expr::Expr;
use super::section::Position;
use super::source::Location;
use super::{Assembler, Binding, Definition, Result, SectionFlags, Symbol, SymbolId, SymbolKind};

#[derive(Clone)]
pub(super) enum Meaning {
    Undefined,
    Label(Position),
    Equated(Expr),
    Common { size: u64, alignment: u64 },
}

#[derive(Clone)]
pub(super) struct Entry {
    pub symbol: Symbol,
    pub meaning: Meaning,
    pub size: Option<Expr>,
    first_use: Location,
}

#[derive(Default)]
pub(super) struct SymbolTable {
    entries: Vec<Entry>,
    by_name: HashMap<String, SymbolId>,
    /// What `1b` and `1f` stand for at present.
    before: HashMap<u64, SymbolId>,
    after: HashMap<u64, SymbolId>,
}

impl Index<SymbolId> for SymbolTable {
    type Output = Entry;

    fn index(&self, id: SymbolId) -> &Entry {
        &self.entries[id.0]
    }
}

impl IndexMut<SymbolId> for SymbolTable {
    fn index_mut(&mut self, id: SymbolId) -> &mut Entry {
        &mut self.entries[id.0]
    }
}

impl SymbolTable {
    pub(super) fn temporary(&mut self, meaning: Meaning, first_use: Location) -> SymbolId {
        self.entries.push(Entry { symbol: Symbol::default(), meaning, size: None, first_use });
        SymbolId(self.entries.len() - 1)
    }

    pub(super) fn named(&mut self, name: &str, at: Location) -> SymbolId {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let id = self.temporary(Meaning::Undefined, at);
            self[id].symbol.name = name.into();
            self.by_name.insert(name.into(), id);
            id
        })
    }

    pub(super) fn label_before(&self, number: u64, at: Location) -> Result<SymbolId> {
        self.before
            .get(&number)
            .copied()
            .ok_or_else(|| at.error(format!("no label `{number}` comes before this")))
    }

    pub(super) fn label_after(&mut self, number: u64, at: Location) -> SymbolId {
        let id = self.after.get(&number).copied().unwrap_or_else(|| self.temporary(Meaning::Undefined, at));
        self.after.insert(number, id);
        id
    }

    pub(super) fn is_defined(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|&id| !matches!(self[id].meaning, Meaning::Undefined))
    }

    pub(super) fn position(&self, id: SymbolId) -> Option<Position> {
        if let Meaning::Label(position) = self[id].meaning { Some(position) } else { None }
    }

    /// Whether a reference to the symbol, once it is defined, can mean nothing but that definition.
    pub(super) fn is_local(&self, id: SymbolId) -> bool {
        let symbol = &self[id].symbol;
        matches!(symbol.binding, None | Some(Binding::Local)) && symbol.kind != SymbolKind::Indirect
    }

    pub(super) fn define(&mut self, id: SymbolId, meaning: Meaning, at: Location) -> Result {
        if !matches!(self[id].meaning, Meaning::Undefined) {
            return Err(at.error(format!("`{}` is already defined", self[id].symbol.name)));
        }
        self[id].meaning = meaning;
        Ok(())
    }

    pub(super) fn check_forward_labels(&self) -> Result {
        match self.after.iter().min_by_key(|(_, id)| id.0) {
            Some((number, &id)) => {
                Err(self[id].first_use.error(format!("no label `{number}` comes after this")))
            }
            None => Ok(()),
        }
    }
}

impl Assembler {
    /// A new temporary label at the present position.
    pub(super) fn here(&mut self, at: Location) -> SymbolId {
        self.symbols.temporary(Meaning::Label(self.sections.position()), at)
    }

    pub(super) fn symbol(&mut self, cursor: &mut Cursor) -> Result<SymbolId> {
        let at = cursor.at();
        Ok(self.symbols.named(&cursor.name()?, at))
    }

    pub(super) fn label(&mut self, cursor: &mut Cursor) -> Result {
        let at = cursor.at();
        let id = match cursor.keyword(|word| word.parse().ok()) {
            Some(number) => {
                let id = self.symbols.label_after(number, at);
                self.symbols.after.remove(&number);
                self.symbols.before.insert(number, id);
                id
            }
            None => self.symbol(cursor)?,
        };
        if self.sections.current().header.flags.contains(SectionFlags::TLS) {
            self.symbols[id].symbol.kind = SymbolKind::Tls;
        }
        self.symbols.define(id, Meaning::Label(self.sections.position()), at)
    }

    /// `name = value` or `name, value`. Earlier uses of a name that is assigned again keep the old value.
    pub(super) fn assignment(&mut self, cursor: &mut Cursor, separator: &str) -> Result {
        let at = cursor.at();
        let name = cursor.name()?;
        cursor.expect(separator)?;
        let mut expr = self.expr(cursor)?;
        if name == "." {
            return self.advance_to(expr, 0);
        }
        let mut id = self.symbols.named(&name, at);
        if let Meaning::Equated(_) = self.symbols[id].meaning {
            let symbol = std::mem::take(&mut self.symbols[id].symbol);
            id = self.symbols.temporary(Meaning::Undefined, at);
            self.symbols[id].symbol = symbol;
            self.symbols.by_name.insert(name.clone(), id);
        }
        self.prelude.constants.remove(&name);
        if let Some(value) = self.known(&expr) {
            self.prelude.constants.insert(name, value);
            expr = Expr::number(value, expr.at);
        }
        self.symbols.define(id, Meaning::Equated(expr), at)
    }

    /// The symbols as the caller sees them, once the layout is settled.
    pub(super) fn finished_symbols(&self) -> Result<Vec<Symbol>> {
        let finish = |entry: &Entry| {
            // Another name for a symbol has that symbol's type and size unless it is given its own.
            let target = match &entry.meaning {
                Meaning::Equated(expr) => {
                    self.evaluate(expr)?.plus.map_or(entry, |(id, _)| &self.symbols[id])
                }
                _ => entry,
            };
            let kind = if entry.symbol.kind == SymbolKind::None { target } else { entry }.symbol.kind;
            let size =
                entry.size.as_ref().or(target.size.as_ref()).map(|size| self.count(size)).transpose()?;
            Ok(Symbol { definition: self.definition(&entry.meaning)?, kind, size, ..entry.symbol.clone() })
        };
        self.symbols.entries.iter().map(finish).collect()
    }

    fn definition(&self, meaning: &Meaning) -> Result<Definition> {
        let at = |position: Position, addend| Definition::At {
            section: position.section,
            offset: self.sections.offset(position).wrapping_add_signed(addend),
        };
        Ok(match *meaning {
            Meaning::Undefined => Definition::Undefined,
            Meaning::Label(position) => at(position, 0),
            Meaning::Common { size, alignment } => Definition::Common { size, alignment },
            Meaning::Equated(ref expr) => {
                let value = self.evaluate(expr)?;
                let addend = value.constant;
                match (value.plus, value.minus) {
                    (None, None) => Definition::Absolute(addend),
                    (Some((symbol, None)), None) => (self.symbols.position(symbol))
                        .map_or(Definition::Alias { symbol, addend }, |position| at(position, addend)),
                    _ => {
                        return Err(expr.at.error("a symbol must be a constant or a symbol plus a constant"));
                    }
                }
            }
        })
    }
}
