//! DWARF 5, from the module's debug metadata and what code generation found out about each function.
//!
//! Each compile unit describes all that it refers to, so no entry refers to another unit. Entries are made in
//! the order in which the code and the unit's own lists first need them, never in that of their handles.

mod attributes;
mod code;
mod entries;
mod lists;
mod output;
mod tree;
mod types;

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use quillon_ir::{DiField, DiKind, GlobalId, MdKind, MdRef};
use quillon_machine::CompiledFunction;

use self::entries::UnitBuilder;
use self::output::Sections;
use self::tree::Abbreviations;
use super::Lowering;
use crate::Error;
use crate::image::{Definition, SymbolId};

/// What the units of one module share.
#[derive(Default)]
struct Shared {
    sections: Sections,
    abbreviations: Abbreviations,
    /// The offsets of the strings that are in their section.
    strings: SecondaryMap<MdRef, Option<u32>>,
    /// For each `DIGlobalVariable`, a global that holds it, and the expression that leads from there to it.
    holders: HashMap<MdRef, (GlobalId, Option<MdRef>)>,
    /// For the functions of this module, [`FunctionDebug::entry_reads`](quillon_machine::FunctionDebug::entry_reads).
    entry_reads: SecondaryMap<GlobalId, Option<u32>>,
}

impl<'a> Lowering<'a> {
    pub(super) fn add_debug_information(
        &mut self,
        functions: &'a [(GlobalId, CompiledFunction)],
    ) -> Result<(), Error> {
        let (module, cx) = (self.module, &self.module.cx);
        let listed = module.named_metadata.iter().filter(|named| &*named.name == b"llvm.dbg.cu");
        let mut units: Vec<(MdRef, Vec<_>)> = Vec::new();
        let mut positions = HashMap::new();
        let mut position_of = |unit: MdRef, units: &mut Vec<_>| {
            *positions.entry(unit).or_insert_with(|| {
                units.push((unit, Vec::new()));
                units.len() - 1
            })
        };
        listed.flat_map(|named| &named.operands).for_each(|&unit| _ = position_of(unit, &mut units));
        for (id, function) in functions.iter().filter(|(_, function)| !function.code.is_empty()) {
            let Some((debug, piece)) = function.debug.as_deref().zip(self.code[*id]) else { continue };
            let subprogram = debug.scopes.first().and_then(|scope| cx.di_node(scope.node));
            if let Some(unit) = subprogram.and_then(|subprogram| subprogram.node(DiField::Unit)) {
                let position = position_of(unit, &mut units);
                units[position].1.push(code::Described { id: *id, piece, code: &function.code, debug });
            }
        }
        if units.is_empty() {
            return Ok(());
        }

        let mut shared = Shared::default();
        for (id, function) in functions {
            shared.entry_reads[*id] = Some(function.debug.as_ref().map_or(0, |debug| debug.entry_reads));
        }
        for &id in module.globals() {
            let attached = cx.attachments(module.global(id).attachments).iter();
            for pair in
                attached.filter(|entry| entry.0 == MdKind::DBG).filter_map(|entry| cx.di_node(entry.1))
            {
                if let Some(variable) = pair.node(DiField::Var) {
                    shared.holders.entry(variable).or_insert((id, pair.node(DiField::Expr)));
                }
            }
        }
        for (unit, functions) in &units {
            let is_wanted = |unit: &&quillon_ir::DiNode| {
                unit.kind() == DiKind::CompileUnit && unit.int(DiField::EmissionKind) != 0
            };
            if let Some(node) = cx.di_node(*unit).filter(is_wanted) {
                UnitBuilder::new(self, &mut shared, node).build(functions)?;
            }
        }
        self.add_debug_sections(shared.sections)
    }

    /// The symbol of a global that this object defines. Debug information must not need any other.
    fn defined_symbol(&self, id: GlobalId) -> Option<SymbolId> {
        self.global_symbols[id]
            .filter(|&symbol| self.image.symbols[symbol].definition != Definition::Undefined)
    }
}
