//! DWARF 5, from the module's debug metadata and what code generation found out about each function.
//!
//! Each compile unit describes all that it refers to, so no entry refers to another unit. Entries are made in
//! the order in which the code and the unit's own lists first need them, never in that of their handles.

mod attributes;
mod code;
mod entries;
mod types;

use cranelift_entity::{EntityRef, SecondaryMap};
use gimli::write::{
    Address, Dwarf, EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections, StringId,
};
use gimli::{LittleEndian, SectionId as DebugSection};
use hashbrown::HashMap;
use object::elf;
use quillon_ir::{Align, DiField, DiKind, GlobalId, MdKind, MdRef};
use quillon_machine::{CompiledFunction, SymbolKind};

use self::entries::UnitBuilder;
use super::Lowering;
use crate::Error;
use crate::image::{Base, Definition, Fixup, SectionKey, Symbol, SymbolId};

/// What the units of one module share.
#[derive(Default)]
struct Shared {
    dwarf: Dwarf,
    strings: SecondaryMap<MdRef, Option<StringId>>,
    /// For each `DIGlobalVariable`, a global that holds it, and the expression that leads from there to it.
    holders: HashMap<MdRef, (GlobalId, Option<MdRef>)>,
    /// For the functions of this module, [`FunctionDebug::entry_reads`](quillon_machine::FunctionDebug::entry_reads).
    entry_reads: SecondaryMap<GlobalId, Option<u32>>,
}

#[derive(Clone)]
struct Output {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Output {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

fn address(symbol: SymbolId, addend: i64) -> Address {
    Address::Symbol { symbol: symbol.index(), addend }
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
                UnitBuilder::new(self, &mut shared, node).build(functions);
            }
        }
        let mut sections =
            Sections::new(Output { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
        shared.dwarf.write(&mut sections).map_err(|error| Error::new(b".debug_info", error.to_string()))?;
        self.add_debug_sections(sections);
        Ok(())
    }

    /// The symbol of a global that this object defines. Debug information must not need any other.
    fn defined_symbol(&self, id: GlobalId) -> Option<SymbolId> {
        self.global_symbols[id]
            .filter(|&symbol| self.image.symbols[symbol].definition != Definition::Undefined)
    }

    fn add_debug_sections(&mut self, mut sections: Sections<Output>) {
        let mut filled = Vec::new();
        let Ok(()) = sections.for_each_mut(|id, output| {
            if !output.bytes.slice().is_empty() {
                filled.push((id, output.bytes.take(), std::mem::take(&mut output.relocations)));
            }
            Ok::<_, std::convert::Infallible>(())
        });
        let first_piece = self.image.pieces.next_key().index();
        let mut starts = Vec::new();
        for (position, &(id, ..)) in filled.iter().enumerate() {
            let definition = Definition::At(EntityRef::new(first_piece + position), 0);
            // The linker moves each string by itself, which it only does for offsets from the section.
            let names_section = id == DebugSection::DebugStr;
            let name = if names_section { id.name().as_bytes() } else { b"" }.into();
            starts.push((
                id,
                self.image.symbols.push(Symbol { name, definition, names_section, ..Symbol::default() }),
            ));
        }
        for (id, mut bytes, mut relocations) in filled {
            relocations.sort_by_key(|relocation| relocation.offset);
            self.image.runs.reserve(2 * relocations.len() + 1);
            self.image.bytes.reserve(bytes.len());
            let mut written = 0;
            for Relocation { offset, size, target, addend, .. } in relocations {
                let symbol = match target {
                    RelocationTarget::Symbol(symbol) => SymbolId::new(symbol),
                    RelocationTarget::Section(section) => {
                        starts
                            .iter()
                            .find(|start| start.0 == section)
                            .expect("what is referred to was written")
                            .1
                    }
                };
                let mut base = Base::Zero;
                if self.image.symbols[symbol].kind == SymbolKind::Tls {
                    // It is an offset, so the operation before it must not be one that pushes an address.
                    (base, bytes[offset - 1]) = (Base::ThreadBlock, gimli::DW_OP_const8u.0);
                }
                if written < offset {
                    self.push_bytes(&bytes[written..offset]);
                }
                self.push_fixup(Fixup { bytes: size, symbol, addend, base, through_plt: false });
                written = offset + usize::from(size);
            }
            self.push_bytes(&bytes[written..]);
            let mut key = SectionKey::new(id.name().as_bytes(), elf::SHT_PROGBITS, elf::SectionFlags(0));
            if id == DebugSection::DebugStr {
                (key.flags, key.entry_size) = (elf::SHF_MERGE | elf::SHF_STRINGS, 1);
            }
            let section = self.section(key);
            self.close_data(section, Align::ONE);
        }
    }
}
