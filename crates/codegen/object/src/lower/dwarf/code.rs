//! The entries and the rows of the line table that describe code.
//!
//! In machine code, an address is a function's start plus an offset. A listing has no offsets in bytes, so
//! there each address is a label of its own.

use std::ops::Range;

use gimli::constants::*;
use quillon_ir::{DiField, DiKind, GlobalId, MdKind};
use quillon_machine::{CallArgument, FunctionDebug, Local, SymbolKind, VariableSpan, Whereabouts};

use super::attributes::flag;
use super::entries::{Entry, UnitBuilder, tag};
use super::lists::{ListCodes, Stretch};
use super::output::{Address, Table};
use super::tree::{Expression, Value};
use crate::image::{PieceId, SymbolId};
use crate::lower::CodeForm;

/// A function that has code and debug information.
pub(super) struct Described<'a> {
    pub(super) id: GlobalId,
    pub(super) piece: PieceId,
    pub(super) code: &'a [u8],
    pub(super) debug: &'a FunctionDebug,
}

struct FunctionBuilder<'u, 'l, 'a> {
    unit: &'u mut UnitBuilder<'l, 'a>,
    function: &'u Described<'a>,
    start: SymbolId,
    is_listing: bool,
}

impl<'a> UnitBuilder<'_, 'a> {
    /// Describes a function, and gives the range of its code.
    pub(super) fn add_function(&mut self, function: &Described<'a>) -> Stretch {
        let (start, is_listing) =
            (self.lowering.anonymous(function.piece, 0), self.lowering.form == CodeForm::Listing);
        let mut builder = FunctionBuilder { unit: self, function, start, is_listing };
        builder.add_rows();
        builder.add_scopes();
        let size = function.code.len() as u32;
        match builder.range(&(0..size)) {
            Stretch::Offsets(..) => Stretch::Sized(Address(start, 0), size),
            labelled => labelled,
        }
    }

    pub(super) fn set_range_list(&mut self, base: Option<Address>, stretches: Vec<Stretch>) {
        let out = &mut self.shared.sections.ranges;
        let list = ListCodes::RANGES.start(out, base);
        stretches.into_iter().for_each(|stretch| ListCodes::RANGES.write(out, stretch));
        out.bytes.push(DW_RLE_end_of_list.0);
        self.set(DW_AT_ranges, Value::Offset(Table::Ranges, list));
    }
}

impl<'a> FunctionBuilder<'_, '_, 'a> {
    /// What the offsets in this function's lists count from.
    fn base(&self) -> Option<Address> {
        (!self.is_listing).then_some(Address(self.start, 0))
    }

    fn address(&mut self, offset: u32) -> Address {
        if !self.is_listing || offset == 0 {
            return Address(self.start, offset.into());
        }
        let within = u32::from(self.function.code[offset as usize - 1] != b'\n');
        Address(self.unit.lowering.anonymous(self.function.piece, (offset - within).into()), within.into())
    }

    fn range(&mut self, code: &Range<u32>) -> Stretch {
        if self.is_listing {
            Stretch::Addresses(self.address(code.start), self.address(code.end))
        } else {
            Stretch::Offsets(code.start, code.end)
        }
    }

    fn add_rows(&mut self) {
        let (cx, mut latest) = (self.unit.cx, None);
        self.unit.lines.begin_sequence(Some(Address(self.start, 0).into()));
        for row in &self.function.debug.rows {
            let file = (latest.replace(row.scope) != Some(row.scope))
                .then(|| self.unit.file_of(cx.di_node(row.scope)?))
                .flatten();
            let address_offset = self.advance_rows(row.offset);
            let lines = &mut self.unit.lines;
            let new = lines.row();
            (new.address_offset, new.file) = (address_offset, file.map_or(new.file, |file| file.id));
            (new.line, new.column) = (row.line.into(), row.column.into());
            (new.is_statement, new.prologue_end) = (row.is_statement, row.ends_prologue);
            lines.generate_row();
        }
        let end = self.advance_rows(self.function.code.len() as u32);
        self.unit.lines.end_sequence(end);
    }

    /// An offset in the code, as one from the line table's latest address.
    fn advance_rows(&mut self, offset: u32) -> u64 {
        if !self.is_listing || offset == 0 {
            return offset.into();
        }
        let address = self.address(offset);
        self.unit.lines.set_address(address.into());
        0
    }

    fn set_ranges(&mut self, ranges: &[Range<u32>]) {
        if let [only] = ranges {
            self.set_address(DW_AT_low_pc, only.start);
            if self.is_listing {
                self.set_address(DW_AT_high_pc, only.end);
            } else {
                self.unit.number(DW_AT_high_pc, only.len() as u64);
            }
            return;
        }
        let stretches = ranges.iter().map(|code| self.range(code)).collect();
        self.unit.set_range_list(self.base(), stretches);
    }

    fn set_address(&mut self, name: DwAt, offset: u32) {
        let address = self.address(offset);
        self.unit.address(name, address);
    }

    fn add_scopes(&mut self) {
        let (cx, debug) = (self.unit.cx, self.function.debug);
        let is_abstract = self.unit.inlined.contains(&debug.scopes[0].node);
        let (mut entries, mut locals) = (Vec::<Entry>::with_capacity(debug.scopes.len()), &debug.locals[..]);
        for (position, scope) in debug.scopes.iter().enumerate() {
            let own;
            (own, locals) = locals.split_at(locals.partition_point(|local| local.scope as usize == position));
            let is_block = cx.di_node(scope.node).is_some_and(|node| node.kind() == DiKind::LexicalBlock);
            let has_one_instance = !is_abstract && scope.inlined_at.is_none();
            let entry = if position == 0 {
                self.function_entry(is_abstract)
            } else if is_block && own.is_empty() {
                entries.push(entries[scope.parent as usize]);
                continue;
            } else {
                let parent = entries[scope.parent as usize];
                let tag = if is_block { DW_TAG_lexical_block } else { DW_TAG_inlined_subroutine };
                Entry { id: self.unit.tree.add(parent.id, tag), ..parent }
            };
            if is_block && has_one_instance {
                self.unit.entries.insert(scope.node, entry);
            } else if !is_block && position != 0 {
                self.unit.refer(DW_AT_abstract_origin, Some(scope.node));
                if let Some(call) = scope.inlined_at.and_then(|call| cx.di_location(call)) {
                    let file = call.scope.expand().and_then(|scope| self.unit.file_of(cx.di_node(scope)?));
                    self.unit.attributes.extend(file.map(|file| (DW_AT_call_file, file.number)));
                    self.unit.number(DW_AT_call_line, call.line.into());
                    self.unit.number(DW_AT_call_column, call.column.into());
                }
            }
            self.set_ranges(&scope.ranges);
            self.unit.finish(entry.id);
            entries.push(entry);
            // A block has no abstract entry: a debugger would show its variables in instances that lack it.
            own.iter().for_each(|local| {
                self.add_local(local, entry, has_one_instance, !is_block && !has_one_instance)
            });
        }
        self.add_calls(entries[0]);
    }

    /// Describes the arguments of calls, but for those that a callee in this module never asks for.
    fn add_calls(&mut self, function: Entry) {
        let debug = self.function.debug;
        for call in debug.arguments.chunk_by(|a, b| a.end == b.end) {
            let (end, callee) = (call[0].end, call[0].callee);
            let asked = self.unit.shared.entry_reads[callee].unwrap_or(u32::MAX);
            let is_asked = |argument: &&CallArgument| {
                asked.checked_shr(argument.register.0.into()).unwrap_or(0) & 1 != 0
            };
            let Some(symbol) = self.unit.lowering.global_symbols[callee].filter(|&symbol| {
                self.unit.lowering.image.symbols[symbol].kind != SymbolKind::Indirect
                    && call.iter().any(|argument| is_asked(&argument))
            }) else {
                continue;
            };
            self.unit.flag(DW_AT_call_all_tail_calls, true);
            self.unit.finish(function.id);
            let site = self.unit.tree.add(function.id, DW_TAG_call_site);
            self.set_address(DW_AT_call_return_pc, end);
            self.unit.expression(
                DW_AT_call_target,
                Expression::Addressed(&[], DW_OP_addr, Address(symbol, 0), &[]),
            );
            self.unit.finish(site);
            for argument in call.iter().filter(is_asked) {
                let parameter = self.unit.tree.add(site, DW_TAG_call_site_parameter);
                let value = &debug.expressions[argument.value.start as usize..argument.value.end as usize];
                self.unit
                    .expression(DW_AT_location, Expression::Plain(&[DW_OP_reg0.0 + argument.register.0]));
                self.unit.expression(DW_AT_call_value, Expression::Plain(value));
                self.unit.finish(parameter);
            }
        }
    }

    fn function_entry(&mut self, is_abstract: bool) -> Entry {
        let (unit, debug) = (&mut *self.unit, self.function.debug);
        let mut entry = unit.entry(debug.scopes[0].node).expect("a subprogram has an entry");
        if is_abstract {
            unit.set(DW_AT_abstract_origin, Value::Entry(entry.id));
            entry = unit.child(unit.root(), DW_TAG_subprogram);
        }
        let base = match debug.frame_base {
            Some(register) => &[DW_OP_breg0.0 + register.0, 0][..],
            None => &[DW_OP_call_frame_cfa.0],
        };
        unit.expression(DW_AT_frame_base, Expression::Plain(base));
        let attachments = unit.lowering.module.global(self.function.id).attachments;
        if unit.cx.attachment(attachments, MdKind::CHANGED_SIGNATURE).is_some() {
            unit.number(DW_AT_calling_convention, DW_CC_nocall.0.into());
        }
        entry
    }

    fn add_local(&mut self, local: &Local, scope: Entry, has_one_instance: bool, has_origin: bool) {
        let Some((node, tag)) = self.unit.cx.di_node(local.node).and_then(|node| Some((node, tag(node)?)))
        else {
            return;
        };
        let entry = Entry { id: self.unit.tree.add(scope.id, tag), ..scope };
        if has_origin {
            self.unit.refer(DW_AT_abstract_origin, Some(local.node));
        } else {
            self.unit.local(node);
        }
        if has_one_instance {
            self.unit.entries.insert(local.node, entry);
        }
        let spans = &self.function.debug.spans;
        match local.whereabouts {
            Whereabouts::Nowhere => {}
            Whereabouts::Always(span) => {
                if let Some(location) = self.expression(&spans[span as usize]) {
                    self.unit.expression(DW_AT_location, location);
                }
            }
            Whereabouts::During(ref own) => self.set_locations(&spans[own.start as usize..own.end as usize]),
            Whereabouts::Code(offset) => self.set_address(DW_AT_low_pc, offset),
        }
        self.unit.finish(entry.id);
        if node.int(DiField::Flags) & flag::OBJECT_POINTER != 0 {
            self.unit.set(DW_AT_object_pointer, Value::Entry(entry.id));
            self.unit.finish(scope.id);
        }
    }

    /// A span's description, unless it needs a global that is not in this object.
    fn expression(&self, span: &VariableSpan) -> Option<Expression<'a>> {
        let bytes =
            &self.function.debug.expressions[span.expression.start as usize..span.expression.end as usize];
        let Some((position, id)) = span.global else { return Some(Expression::Plain(bytes)) };
        let lowering = &*self.unit.lowering;
        let symbol = lowering.defined_symbol(id).filter(|&symbol| {
            ![SymbolKind::Indirect, SymbolKind::Tls].contains(&lowering.image.symbols[symbol].kind)
        })?;
        let (before, after) = bytes.split_at(position as usize);
        Some(Expression::Addressed(before, DW_OP_addr, Address(symbol, 0), after))
    }

    fn set_locations(&mut self, spans: &[VariableSpan]) {
        let (base, mut list) = (self.base(), None);
        for span in spans {
            let Some(expression) = self.expression(span) else { continue };
            let (stretch, out) = (self.range(&span.code), &mut self.unit.shared.sections.locations);
            list.get_or_insert_with(|| ListCodes::LOCATIONS.start(out, base));
            ListCodes::LOCATIONS.write(out, stretch);
            if let Some((address, after)) = expression.start(&mut out.bytes) {
                out.address(address);
                out.bytes.extend_from_slice(after);
            }
        }
        if let Some(list) = list {
            self.unit.shared.sections.locations.bytes.push(DW_LLE_end_of_list.0);
            self.unit.set(DW_AT_location, Value::Offset(Table::Locations, list));
        }
    }
}
