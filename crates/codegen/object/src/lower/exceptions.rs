//! The tables that personality routines read, in the format of `.gcc_except_table`.

use gimli::constants::{DW_EH_PE_omit, DW_EH_PE_udata4, DW_EH_PE_uleb128};
use object::elf;
use quillon_ir::{Align, Const, GlobalId};
use quillon_machine::{
    Clause, CompiledFunction, ExceptionTable, SymbolBinding, SymbolKind, SymbolVisibility,
};

use super::data::{push_signed, push_unsigned};
use super::sections::Class;
use super::{CodeForm, Lowering, POINTER_INDIRECT};
use crate::Error;
use crate::image::{Base, Definition, Fixup, Handler, PieceId, SectionKey, Size, SymbolId};

/// The action records and the filter lists that they name.
#[derive(Default)]
struct Actions {
    records: Vec<u8>,
    filters: Vec<u8>,
    /// For each pad, one more than the offset of its first record; 0 if it is only a cleanup.
    firsts: Vec<u64>,
}

impl Actions {
    fn new(table: &ExceptionTable) -> Self {
        let mut actions = Self::default();
        let mut known = hashbrown::HashMap::new();
        for pad in &table.actions {
            let first = if pad.clauses.is_empty() {
                0
            } else {
                *known.entry(pad).or_insert_with(|| actions.add(pad))
            };
            actions.firsts.push(first);
        }
        actions
    }

    fn add(&mut self, pad: &quillon_machine::PadActions) -> u64 {
        let first = self.records.len() as u64 + 1;
        let count = pad.clauses.len() + usize::from(pad.cleanup);
        for index in 0..count {
            let selector = match pad.clauses.get(index) {
                Some(&Clause::Catch(selector)) => selector.into(),
                Some(Clause::Filter(selectors)) => {
                    let start = self.filters.len() as i64;
                    selectors
                        .iter()
                        .chain([&0])
                        .for_each(|&selector| push_unsigned(&mut self.filters, selector.into()));
                    -1 - start
                }
                None => 0,
            };
            push_signed(&mut self.records, selector);
            // The distance from this byte to the next record.
            self.records.push(u8::from(index + 1 < count));
        }
        first
    }
}

/// A stretch of code, and where unwinding from it goes.
struct Range {
    start: u32,
    end: u32,
    /// 0 for on to the caller.
    pad: u32,
    action: u64,
}

/// Covers the whole function: unwinding from code that the table leaves out ends the program.
fn ranges(table: &ExceptionTable, actions: &Actions, code_end: u32) -> Vec<Range> {
    let mut ranges = Vec::<Range>::with_capacity(2 * table.call_sites.len() + 1);
    let mut position = 0;
    let mut extend = |end: u32, pad: u32, action: u64| {
        match ranges.last_mut() {
            _ if end == position => {}
            Some(last) if (last.pad, last.action) == (pad, action) => last.end = end,
            _ => ranges.push(Range { start: position, end, pad, action }),
        }
        position = end;
    };
    for site in &table.call_sites {
        extend(site.start, 0, 0);
        extend(site.end, site.pad, actions.firsts[site.actions as usize]);
    }
    extend(code_end, 0, 0);
    ranges
}

impl<'a> Lowering<'a> {
    pub(super) fn add_exception_table(
        &mut self,
        id: GlobalId,
        code: PieceId,
        function: &CompiledFunction,
        table: &ExceptionTable,
        personality: Const,
    ) -> Result<Handler, Error> {
        let (personality, _) = self.address(id, personality)?;
        let personality = self.pointer_to(personality, !self.is_local_global(personality))?;
        let mut types = Vec::with_capacity(table.types.len());
        for ty in &table.types {
            let symbol = ty.map(|ty| self.global_symbol(ty));
            types.push(symbol.map(|symbol| self.pointer_to(symbol, false)).transpose()?);
        }
        let actions = Actions::new(table);
        let ranges = ranges(table, &actions, function.code.len() as u32);

        // A listing has no distances yet, so there they have a fixed size and the assembler fills them in.
        let is_listing = self.form == CodeForm::Listing;
        let mut sites = Vec::new();
        for range in &ranges {
            if !is_listing {
                let fields = [range.start, range.end - range.start, range.pad];
                fields.into_iter().for_each(|field| push_unsigned(&mut sites, field.into()));
            }
            push_unsigned(&mut sites, range.action);
        }
        let sites_size = sites.len() + if is_listing { 12 * ranges.len() } else { 0 };
        let mut sites_header = vec![if is_listing { DW_EH_PE_udata4.0 } else { DW_EH_PE_uleb128.0 }];
        push_unsigned(&mut sites_header, sites_size as u64);

        let mut header = vec![DW_EH_PE_omit.0];
        if types.is_empty() && actions.filters.is_empty() {
            header.push(DW_EH_PE_omit.0);
        } else {
            header.push(POINTER_INDIRECT);
            push_unsigned(
                &mut header,
                (sites_header.len() + sites_size + actions.records.len() + 4 * types.len()) as u64,
            );
        }
        self.push_bytes(&header);
        self.push_bytes(&sites_header);
        if is_listing {
            self.push_listed_ranges(code, &ranges);
        } else {
            self.push_bytes(&sites);
        }
        self.push_bytes(&actions.records);
        for &ty in types.iter().rev() {
            match ty {
                Some(pointer) => self.push_fixup(Fixup::relative(pointer, Base::Here)),
                None => self.push_zeros(4),
            }
        }
        self.push_bytes(&actions.filters);
        let section = self.companion_section(id, code, b".gcc_except_table");
        let piece = self.close_data(section, Align::ONE);
        Ok(Handler { personality, table: self.anonymous(piece, 0) })
    }

    fn push_listed_ranges(&mut self, code: PieceId, ranges: &[Range]) {
        for range in ranges {
            for (to, from) in [(range.start, 0), (range.end, range.start), (range.pad, 0)] {
                let (to, from) = (self.anonymous(code, to.into()), self.anonymous(code, from.into()));
                self.push_fixup(Fixup::relative(to, Base::Symbol(from)));
            }
            let mut action = Vec::new();
            push_unsigned(&mut action, range.action);
            self.push_bytes(&action);
        }
    }

    fn is_local_global(&self, symbol: SymbolId) -> bool {
        let name = &self.image.symbols[symbol].name;
        self.module.find_global(name).is_none_or(|id| self.module.global(id).linkage.is_local())
    }

    /// A word that holds the address of `symbol`. If `shared`, all objects use one, under the usual name.
    fn pointer_to(&mut self, symbol: SymbolId, shared: bool) -> Result<SymbolId, Error> {
        if let Some(&pointer) = self.pointers.get(&symbol) {
            return Ok(pointer);
        }
        let name = [b"DW.ref.", &*self.image.symbols[symbol].name].concat();
        let mut key = Class::Relocated.key();
        if shared {
            key = SectionKey::new(
                [b".data.", &*name].concat(),
                elf::SHT_PROGBITS,
                elf::SHF_ALLOC | elf::SHF_WRITE,
            );
            key.group = Some(self.group(name.clone().into(), true));
        }
        let section = self.section(key);
        self.push_fixup(Fixup::absolute(symbol));
        let piece = self.close_data(section, Align::covering(8));
        let pointer = if shared { self.named_symbol(&name) } else { self.anonymous(piece, 0) };
        if shared {
            let data = self.define(pointer, Definition::At(piece, 0))?;
            (data.stated_binding, data.visibility) = (Some(SymbolBinding::Weak), SymbolVisibility::Hidden);
            (data.kind, data.size) = (SymbolKind::Object, Size::Bytes(8));
        }
        self.pointers.insert(symbol, pointer);
        Ok(pointer)
    }
}
