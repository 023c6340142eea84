//! One unit's tree of entries.
//!
//! An entry is made, under that of its scope, when something first refers to it. It gets its attributes and
//! its members later, from a queue, so that neither cycles nor long chains of types need recursion.

use std::collections::VecDeque;

use gimli::constants::*;
use gimli::write::{DebugLine, FileId, LineProgram, LineString};
use gimli::{Encoding, Format, LineEncoding};
use hashbrown::{HashMap, HashSet};
use quillon_ir::{Context, DiField, DiKind, DiNode, MdRef};
use quillon_machine::SymbolKind;
use smallvec::SmallVec;

use super::Shared;
use super::attributes::{flag, subprogram_flag, until_nul};
use super::code::Described;
use super::output::{ADDRESS_SIZE, Address, Table, VERSION};
use super::tree::{EntryId, Expression, Tree, Value};
use crate::Error;
use crate::lower::Lowering;
use crate::lower::data::push_unsigned;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: VERSION, address_size: ADDRESS_SIZE };
/// A declaration in more scopes than this goes at the top of its unit.
const MAX_NESTING: u16 = 256;

/// An entry, and how many namespaces and types are around it.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) id: EntryId,
    pub(super) depth: u16,
}

/// A file of the line table, as its rows and as attributes name it.
#[derive(Clone, Copy)]
pub(super) struct File {
    pub(super) id: FileId,
    pub(super) number: Value,
}

pub(super) struct UnitBuilder<'l, 'a> {
    pub(super) lowering: &'l mut Lowering<'a>,
    pub(super) shared: &'l mut Shared,
    pub(super) cx: &'a Context,
    node: &'a DiNode,
    pub(super) tree: Tree,
    pub(super) lines: LineProgram,
    pub(super) entries: HashMap<MdRef, Entry>,
    /// The subprograms whose own entry has no code, because they have several instances or inlined ones.
    pub(super) inlined: HashSet<MdRef>,
    pub(super) files: HashMap<MdRef, File>,
    pub(super) paths: HashMap<Vec<u8>, File>,
    /// The position of each file in the line table.
    pub(super) file_numbers: HashMap<FileId, u32>,
    pending: VecDeque<(&'a DiNode, MdRef, Entry)>,
    /// The attributes of the entry that is being described.
    pub(super) attributes: Vec<(DwAt, Value)>,
}

impl<'l, 'a> UnitBuilder<'l, 'a> {
    pub(super) fn new(lowering: &'l mut Lowering<'a>, shared: &'l mut Shared, node: &'a DiNode) -> Self {
        let cx = &lowering.module.cx;
        let file = node.node(DiField::File).and_then(|file| cx.di_node(file));
        let part =
            |field| LineString::String(file.map_or(&[][..], |file| until_nul(file.text(cx, field))).into());
        let lines = LineProgram::new(
            ENCODING,
            LineEncoding::default(),
            part(DiField::Directory),
            None,
            part(DiField::Filename),
            None,
        );
        Self {
            lowering,
            shared,
            cx,
            node,
            tree: Tree::new(),
            file_numbers: lines.files().map(|file| file.0).zip(0..).collect(),
            lines,
            entries: HashMap::new(),
            inlined: HashSet::new(),
            files: HashMap::new(),
            paths: HashMap::new(),
            pending: VecDeque::new(),
            attributes: Vec::new(),
        }
    }

    pub(super) fn build(mut self, functions: &[Described<'a>]) -> Result<(), Error> {
        let (node, cx) = (self.node, self.cx);
        self.file_of(node);
        let mut seen = HashSet::new();
        for (position, scope) in
            functions.iter().flat_map(|function| function.debug.scopes.iter().enumerate())
        {
            let is_subprogram = cx.di_node(scope.node).is_some_and(|node| node.kind() == DiKind::Subprogram);
            if is_subprogram && (position != 0 || !seen.insert(scope.node)) {
                self.inlined.insert(scope.node);
            }
        }
        let ranges: Vec<_> = functions.iter().map(|function| self.add_function(function)).collect();
        for pair in self.list(node, DiField::Globals).filter_map(|pair| cx.di_node(pair)) {
            self.add_global(pair);
        }
        for field in [DiField::Enums, DiField::RetainedTypes, DiField::Imports] {
            self.list(node, field).for_each(|member| _ = self.entry(member));
        }
        while let Some((node, handle, entry)) = self.pending.pop_front() {
            self.describe(node, handle, entry);
        }
        if self.tree.is_only_root() {
            return Ok(());
        }

        self.text(DW_AT_producer, node, DiField::Producer);
        self.number(DW_AT_language, language(node).0.into());
        if let Some(file) = node.node(DiField::File).and_then(|file| cx.di_node(file)) {
            self.text(DW_AT_name, file, DiField::Filename);
            self.text(DW_AT_comp_dir, file, DiField::Directory);
        }
        if !ranges.is_empty() {
            let base = self.tree.null_address();
            self.set(DW_AT_low_pc, base);
            self.set_range_list(None, ranges);
        }
        self.set(DW_AT_stmt_list, Value::Offset(Table::Lines, self.shared.sections.lines.position()));
        self.finish(Tree::ROOT);
        let Shared { sections, abbreviations, .. } = self.shared;
        self.tree.write(abbreviations, sections);
        let mut lines = DebugLine(std::mem::take(&mut sections.lines));
        self.lines
            .write(&mut lines, ENCODING, &mut Default::default(), &mut Default::default())
            .map_err(|error| Error::new(b".debug_line", error.to_string()))?;
        sections.lines = lines.0;
        Ok(())
    }

    /// The nodes of a field that is a list.
    pub(super) fn list(&self, node: &DiNode, field: DiField) -> impl Iterator<Item = MdRef> + use<'a> {
        node.node(field).map_or(&[][..], |list| self.cx.md_operands(list)).iter().flatten().copied()
    }

    pub(super) fn root(&self) -> Entry {
        Entry { id: Tree::ROOT, depth: 0 }
    }

    /// Makes an entry that the caller describes.
    pub(super) fn child(&mut self, parent: Entry, tag: DwTag) -> Entry {
        let parent = if parent.depth < MAX_NESTING { parent } else { self.root() };
        Entry { id: self.tree.add(parent.id, tag), depth: parent.depth + 1 }
    }

    /// Makes an entry for a node, to be described later.
    pub(super) fn enqueue(&mut self, parent: Entry, handle: MdRef) -> Option<Entry> {
        let node = self.cx.di_node(handle)?;
        let entry = self.child(parent, tag(node)?);
        self.pending.push_back((node, handle, entry));
        Some(entry)
    }

    /// The entry of a node, if that is of a kind that has one.
    pub(super) fn entry(&mut self, handle: MdRef) -> Option<Entry> {
        if let Some(&known) = self.entries.get(&handle) {
            return Some(known);
        }
        tag(self.cx.di_node(handle)?)?;
        let (mut chain, mut parent) = (SmallVec::<[MdRef; 8]>::from_elem(handle, 1), self.root());
        let scope_of = |&inner: &MdRef| {
            // A definition that has a declaration is outside its class.
            self.cx
                .di_node(inner)
                .filter(|node| node.node(DiField::Declaration).is_none())?
                .node(DiField::Scope)
        };
        for scope in std::iter::successors(scope_of(&handle), scope_of).take(MAX_NESTING.into()) {
            if let Some(&known) = self.entries.get(&scope) {
                parent = known;
                break;
            }
            chain.push(scope);
        }
        for &link in chain.iter().rev() {
            // Files, units and blocks without code have no entry, and a cycle meets a node again.
            if let Some(entry) = self.entries.get(&link).copied().or_else(|| self.enqueue(parent, link)) {
                self.entries.insert(link, entry);
                parent = entry;
            }
        }
        Some(parent)
    }

    fn describe(&mut self, node: &'a DiNode, handle: MdRef, entry: Entry) {
        match node.kind() {
            DiKind::Subprogram => self.subprogram(node, handle, entry),
            DiKind::GlobalVariable => self.global_variable(node),
            DiKind::LocalVariable | DiKind::Label => self.local(node),
            DiKind::Namespace | DiKind::Module | DiKind::CommonBlock => {
                self.text(DW_AT_name, node, DiField::Name);
                self.flag(DW_AT_export_symbols, node.int(DiField::ExportSymbols) != 0);
            }
            DiKind::ImportedEntity => {
                self.declared_at(node);
                self.reference(DW_AT_import, node, DiField::Entity);
                self.text(DW_AT_name, node, DiField::Name);
            }
            _ => self.describe_type(node, entry),
        }
        self.finish(entry.id);
    }

    fn subprogram(&mut self, node: &'a DiNode, handle: MdRef, entry: Entry) {
        let (cx, flags, own_flags) = (self.cx, node.int(DiField::Flags), node.int(DiField::SpFlags));
        let types_of = |node: &DiNode| {
            let ty = node.node(DiField::Type).and_then(|ty| cx.di_node(ty)?.node(DiField::Types));
            ty.map_or(&[][..], |list| cx.md_operands(list))
        };
        let (types, declaration) =
            (types_of(node), node.node(DiField::Declaration).and_then(|node| cx.di_node(node)));
        let differs = |field| declaration.is_none_or(|declaration| declaration.get(field) != node.get(field));
        self.reference(DW_AT_specification, node, DiField::Declaration);
        for (name, field) in [(DW_AT_linkage_name, DiField::LinkageName), (DW_AT_name, DiField::Name)] {
            if differs(field) {
                self.text(name, node, field);
            }
        }
        if differs(DiField::File) || differs(DiField::Line) {
            self.declared_at(node);
        }
        if declaration.is_none_or(|declaration| types_of(declaration).first() != types.first()) {
            self.refer(DW_AT_type, types.first().copied().flatten());
        }
        if declaration.is_none() {
            self.common_flags(flags);
            self.flag(DW_AT_external, own_flags & subprogram_flag::LOCAL == 0);
            self.flag(DW_AT_deleted, own_flags & subprogram_flag::DELETED != 0);
            self.flag(DW_AT_main_subprogram, own_flags & subprogram_flag::MAIN != 0);
            if let virtuality @ 1.. = own_flags & subprogram_flag::VIRTUALITY {
                self.number(DW_AT_virtuality, virtuality);
                // gdb knows the slot only in this spelling.
                let mut slot = vec![DW_OP_constu.0];
                push_unsigned(&mut slot, node.int(DiField::VirtualIndex));
                self.expression(DW_AT_vtable_elem_location, Expression::Plain(&slot));
                self.reference(DW_AT_containing_type, node, DiField::ContainingType);
            }
        }
        if self.inlined.contains(&handle) {
            self.number(DW_AT_inline, DW_INL_inlined.0.into());
        }
        let is_definition = own_flags & subprogram_flag::DEFINITION != 0;
        self.flag(DW_AT_declaration, !is_definition);
        self.finish(entry.id);
        let parameters = types.get(1..).unwrap_or_default();
        if !is_definition {
            self.parameters(parameters, entry);
        } else if parameters.last() == Some(&None) {
            self.child(entry, DW_TAG_unspecified_parameters);
        }
        self.list(node, DiField::TemplateParams)
            .for_each(|parameter| _ = self.enqueue_part(entry, parameter));
        let is_import =
            |&local: &MdRef| cx.di_node(local).is_some_and(|local| local.kind() == DiKind::ImportedEntity);
        self.list(node, DiField::RetainedNodes).filter(is_import).for_each(|import| _ = self.entry(import));
    }

    /// The attributes of a local variable or a label that all its instances share.
    pub(super) fn local(&mut self, node: &DiNode) {
        self.text(DW_AT_name, node, DiField::Name);
        self.declared_at(node);
        self.reference(DW_AT_type, node, DiField::Type);
        self.flag(DW_AT_artificial, node.int(DiField::Flags) & flag::ARTIFICIAL != 0);
    }

    fn global_variable(&mut self, node: &DiNode) {
        self.reference(DW_AT_specification, node, DiField::Declaration);
        if node.node(DiField::Declaration).is_none() {
            self.text(DW_AT_name, node, DiField::Name);
            self.flag(DW_AT_external, node.int(DiField::IsLocal) == 0);
            self.declared_at(node);
        }
        self.reference(DW_AT_type, node, DiField::Type);
        self.flag(DW_AT_declaration, node.int(DiField::IsDefinition) == 0);
        self.text(DW_AT_linkage_name, node, DiField::LinkageName);
    }

    /// Says where the variable of a `DIGlobalVariableExpression` is, or what it is.
    fn add_global(&mut self, pair: &DiNode) {
        const CONSTU: u64 = DW_OP_constu.0 as u64;
        const PLUS_UCONST: u64 = DW_OP_plus_uconst.0 as u64;
        const STACK_VALUE: u64 = DW_OP_stack_value.0 as u64;
        let Some((variable, entry)) =
            pair.node(DiField::Var).and_then(|variable| Some((variable, self.entry(variable)?)))
        else {
            return;
        };
        let (cx, holder) = (self.cx, self.shared.holders.get(&variable).copied());
        let words = |expression: Option<MdRef>| {
            expression.and_then(|words| cx.di_expression(words)).unwrap_or_default()
        };
        let place = holder.and_then(|(id, expression)| match *words(expression) {
            [] => Some((self.lowering.defined_symbol(id)?, 0)),
            [PLUS_UCONST, offset] => Some((self.lowering.defined_symbol(id)?, offset as i64)),
            _ => None,
        });
        if let Some((symbol, offset)) = place {
            let (push, after) = match self.lowering.image.symbols[symbol].kind {
                SymbolKind::Tls => (DW_OP_const8u, &[DW_OP_GNU_push_tls_address.0][..]),
                _ => (DW_OP_addr, &[][..]),
            };
            self.expression(DW_AT_location, Expression::Addressed(&[], push, Address(symbol, offset), after));
        } else if let [CONSTU, value, STACK_VALUE] = *words(pair.node(DiField::Expr)) {
            self.number(DW_AT_const_value, value);
        }
        self.finish(entry.id);
    }
}

fn language(unit: &DiNode) -> DwLang {
    match (unit.int(DiField::Language), unit.int(DiField::SourceLanguageName)) {
        // DWARF 6's names for C++ and Rust.
        (0, 4) => DW_LANG_C_plus_plus_14,
        (0, 25) => DW_LANG_Rust,
        (0, _) => DW_LANG_C11,
        (language, _) => DwLang(language as u16),
    }
}

/// The tag of a node's entry, if it has one of its own.
pub(super) fn tag(node: &DiNode) -> Option<DwTag> {
    Some(match node.kind() {
        DiKind::Subprogram => DW_TAG_subprogram,
        DiKind::GlobalVariable => DW_TAG_variable,
        DiKind::LocalVariable if node.int(DiField::Arg) != 0 => DW_TAG_formal_parameter,
        DiKind::LocalVariable => DW_TAG_variable,
        DiKind::Label => DW_TAG_label,
        DiKind::Namespace => DW_TAG_namespace,
        DiKind::Module => DW_TAG_module,
        DiKind::CommonBlock => DW_TAG_common_block,
        DiKind::SubroutineType => DW_TAG_subroutine_type,
        DiKind::Subrange | DiKind::SubrangeType => DW_TAG_subrange_type,
        DiKind::Enumerator => DW_TAG_enumerator,
        DiKind::TemplateTypeParameter => DW_TAG_template_type_parameter,
        DiKind::ImportedEntity if node.node(DiField::Entity).is_none() => return None,
        DiKind::DerivedType if node.int(DiField::Flags) & flag::STATIC_MEMBER != 0 => DW_TAG_variable,
        DiKind::BasicType
        | DiKind::FixedPointType
        | DiKind::StringType
        | DiKind::DerivedType
        | DiKind::CompositeType
        | DiKind::TemplateValueParameter
        | DiKind::ImportedEntity => {
            Some(DwTag(node.int(DiField::Tag) as u16)).filter(|&tag| tag != DW_TAG_null)?
        }
        _ => return None,
    })
}
