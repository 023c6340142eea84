//! Merges assembled text into the image.

use object::elf::{self, SectionFlags, SectionType};
use quillon_machine::{AsmDefinition, Assembled, SymbolBinding, SymbolKind, SymbolVisibility};

use super::sections::Class;
use super::{FunctionScope, Lowering};
use crate::Error;
use crate::image::{Content, Definition, PieceId, SectionKey, Size, Symbol, SymbolId};

impl<'a> Lowering<'a> {
    /// Returns the image's symbol for each of the text's. `function` is the one that has it inline.
    pub(super) fn add_assembled(
        &mut self,
        assembled: &'a Assembled,
        function: Option<(PieceId, &FunctionScope)>,
    ) -> Result<Vec<SymbolId>, Error> {
        let outside = |name: &[u8]| Error::new(name, "module-level assembly cannot refer into a function");
        let mut symbols = Vec::with_capacity(assembled.symbols.len());
        for symbol in assembled.symbols.values() {
            symbols.push(match symbol.definition {
                AsmDefinition::Operand(operand) => {
                    let (code, scope) = function.ok_or_else(|| outside(&symbol.name))?;
                    self.code_symbol(operand, code, scope)
                }
                _ if symbol.name.is_empty() => self.image.symbols.push(Symbol::default()),
                _ => self.named_symbol(&symbol.name),
            });
        }
        let symbol_of = |id: quillon_machine::AsmSymbolId| symbols[id.as_u32() as usize];

        let mut pieces = Vec::with_capacity(assembled.sections.len());
        for section in assembled.sections.values() {
            let key = SectionKey {
                name: section.name.as_slice().into(),
                kind: SectionType(section.kind),
                flags: SectionFlags(section.flags & !(elf::SHF_GROUP.0 | elf::SHF_LINK_ORDER.0)),
                entry_size: section.entry_size,
                group: section
                    .group
                    .as_ref()
                    .map(|(name, is_comdat)| self.group(name[..].into(), *is_comdat)),
                linked_to: section.linked_to.map(symbol_of),
            };
            let id = self.section(key);
            pieces.push(self.add_piece(
                id,
                section.align,
                Content::Assembled(section, self.image.targets.len()),
            ));
            self.image.targets.extend(section.relocs.iter().map(|reloc| symbol_of(reloc.symbol)));
        }

        for (symbol, &id) in assembled.symbols.values().zip(&symbols) {
            let mut size = symbol.size;
            let definition = match symbol.definition {
                AsmDefinition::Operand(_) => continue,
                AsmDefinition::Undefined => Definition::Undefined,
                AsmDefinition::At(section, offset) => {
                    Definition::At(pieces[section.as_u32() as usize], offset)
                }
                AsmDefinition::Code(offset) => {
                    Definition::At(function.ok_or_else(|| outside(&symbol.name))?.0, offset.into())
                }
                AsmDefinition::Absolute(value) => Definition::Absolute(value),
                AsmDefinition::Alias(other, distance) => Definition::Alias(symbol_of(other), distance),
                AsmDefinition::Common(bytes, align) => {
                    size = Some(bytes);
                    if symbol.binding == Some(SymbolBinding::Local) {
                        let section = self.section(Class::Zeroed.key());
                        self.push_zeros(bytes);
                        Definition::At(self.close_data(section, align), 0)
                    } else {
                        Definition::Common(align)
                    }
                }
            };
            // Each copy of an inline `.set` or `.comm` says the same again.
            if definition != Definition::Undefined && definition != self.image.symbols[id].definition {
                self.define(id, definition)?;
            }
            let data = &mut self.image.symbols[id];
            data.stated_binding = symbol.binding.or(data.stated_binding);
            data.size = size.map_or(data.size, Size::Bytes);
            if symbol.visibility != SymbolVisibility::Default {
                data.visibility = symbol.visibility;
            }
            if symbol.kind != SymbolKind::None {
                data.kind = symbol.kind;
            }
        }
        self.versions.extend(assembled.versions.iter().map(|version| (symbol_of(version.symbol), version)));
        Ok(symbols)
    }

    /// Gives a defined symbol a second, versioned name, and renames an undefined one.
    pub(super) fn apply_versions(&mut self) {
        for (symbol, version) in std::mem::take(&mut self.versions) {
            let (base, distance) = self.image.resolve(symbol);
            let defined = self.image.symbols[base].definition != Definition::Undefined;
            let mut name = version.name.clone();
            let automatic = name.windows(3).position(|window| window == b"@@@");
            if let Some(at) = automatic {
                name.drain(at..at + if defined { 1 } else { 2 });
            }
            if self.other_symbols.insert(name.clone(), symbol) == Some(symbol) {
                continue;
            }
            let original = &mut self.image.symbols[symbol];
            if defined && !version.remove_original && automatic.is_none() {
                let definition = Definition::Alias(base, distance);
                let copy = Symbol { name: name.into(), definition, ..original.clone() };
                self.image.symbols.push(copy);
            } else {
                original.name = name.into();
            }
        }
    }
}
