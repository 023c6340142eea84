//! From what the assembler makes to what an object holds.

use cranelift_entity::EntityRef;
use quillon_ir::{Align, Module};
use quillon_machine::{
    AsmDefinition, AsmFrame, AsmReloc, AsmSection, AsmSectionId, AsmSymbol, AsmSymbolId, AsmVersion,
    Assembled, DwarfReg, SymbolBinding, SymbolKind, SymbolVisibility, UnwindOp,
};
use quillon_selectiondag::{CodegenError, Result};
use quillon_x86_asm::assembler::{self as asm, Assembly, Cfi, Definition, Prelude, Syntax};

/// A module's own assembly, assembled.
#[derive(Debug, Default)]
pub struct ModuleAssembly {
    /// What it adds to the object; `None` if the module has none.
    pub assembled: Option<Assembled>,
    /// The macros and constants that inline assembly may use.
    pub(crate) prelude: Prelude,
}

impl ModuleAssembly {
    /// Assembles [`Module::asm`].
    pub fn new(module: &Module) -> Result<Self> {
        if module.asm.is_empty() {
            return Ok(Self::default());
        }
        let text = str::from_utf8(&module.asm)
            .map_err(|_| CodegenError::unsupported("module-level assembly that is not UTF-8"))?;
        let assembly = assemble(&Prelude::default(), text, Syntax::Att, "module-level")?;
        Ok(Self { assembled: Some(convert(&assembly, None)?), prelude: assembly.prelude })
    }
}

/// Assembles a text; an error quotes the line at fault.
pub(crate) fn assemble(prelude: &Prelude, text: &str, syntax: Syntax, kind: &str) -> Result<Assembly> {
    asm::assemble_after(prelude, text, syntax).map_err(|error| {
        let line = text.lines().nth(error.line.saturating_sub(1) as usize).unwrap_or_default().trim();
        CodegenError::new(format_args!("line {} of {kind} assembly, `{line}`: {}", error.line, error.message))
    })
}

fn symbol_id(id: asm::SymbolId) -> AsmSymbolId {
    AsmSymbolId::new(id.0)
}

pub(crate) fn reloc(relocation: &asm::Relocation) -> AsmReloc {
    AsmReloc {
        offset: relocation.offset,
        kind: relocation.kind as u8,
        symbol: symbol_id(relocation.symbol),
        addend: relocation.addend,
    }
}

/// With `code_start`, the first section is left out: it is in a function, from that offset.
pub(crate) fn convert(assembly: &Assembly, code_start: Option<u32>) -> Result<Assembled> {
    let skipped = usize::from(code_start.is_some());
    let mut unit = Assembled::default();
    for section in &assembly.sections[skipped..] {
        unit.sections.push(AsmSection {
            name: section.name.clone().into(),
            kind: section.kind as u32,
            flags: section.flags.bits(),
            entry_size: section.entry_size,
            group: section.group.as_ref().map(|group| (group.signature.clone().into(), group.comdat)),
            linked_to: section.linked_to.map(symbol_id),
            align: Align::covering(section.alignment),
            size: section.size,
            bytes: section.bytes.clone(),
            relocs: section.relocations.iter().map(reloc).collect(),
            frames: frames(&section.cfi)?,
        });
    }
    for symbol in &assembly.symbols {
        let definition = match (symbol.definition, code_start) {
            (Definition::Undefined, _) => AsmDefinition::Undefined,
            (Definition::At { section: asm::SectionId(0), offset }, Some(start)) => {
                AsmDefinition::Code(start + offset as u32)
            }
            (Definition::At { section, offset }, _) => {
                AsmDefinition::At(AsmSectionId::new(section.0 - skipped), offset)
            }
            (Definition::Absolute(value), _) => AsmDefinition::Absolute(value),
            (Definition::Common { size, alignment }, _) => {
                AsmDefinition::Common(size, Align::covering(alignment))
            }
            (Definition::Alias { symbol, addend }, _) => AsmDefinition::Alias(symbol_id(symbol), addend),
        };
        let binding = symbol.binding.map(|binding| match binding {
            asm::Binding::Local => SymbolBinding::Local,
            asm::Binding::Global => SymbolBinding::Global,
            asm::Binding::Weak => SymbolBinding::Weak,
            asm::Binding::Unique => SymbolBinding::Unique,
        });
        let visibility = match symbol.visibility {
            asm::Visibility::Default => SymbolVisibility::Default,
            asm::Visibility::Internal => SymbolVisibility::Internal,
            asm::Visibility::Hidden => SymbolVisibility::Hidden,
            asm::Visibility::Protected => SymbolVisibility::Protected,
        };
        let kind = match symbol.kind {
            asm::SymbolKind::None => SymbolKind::None,
            asm::SymbolKind::Object => SymbolKind::Object,
            asm::SymbolKind::Function => SymbolKind::Function,
            asm::SymbolKind::Tls => SymbolKind::Tls,
            asm::SymbolKind::Indirect => SymbolKind::Indirect,
        };
        unit.symbols.push(AsmSymbol {
            name: symbol.name.clone().into(),
            definition,
            binding,
            visibility,
            kind,
            size: symbol.size,
        });
    }
    unit.versions.extend(assembly.versions.iter().map(|version| AsmVersion {
        symbol: symbol_id(version.symbol),
        name: version.versioned_name.clone().into(),
        remove_original: version.remove_original,
    }));
    Ok(unit)
}

fn frames(mut directives: &[(u64, Cfi)]) -> Result<Vec<AsmFrame>> {
    let mut frames = Vec::new();
    while let [(start, first), rest @ ..] = directives {
        let len = rest
            .iter()
            .position(|entry| entry.1 == Cfi::EndProc)
            .filter(|_| *first == Cfi::StartProc { simple: false });
        let len = len.ok_or_else(|| {
            CodegenError::unsupported("a `.cfi_*` directive outside a plain `.cfi_startproc` and its end")
        })?;
        let is_signal_frame = rest[..len].iter().any(|entry| entry.1 == Cfi::SignalFrame);
        let inside = rest[..len].iter().filter(|entry| entry.1 != Cfi::SignalFrame);
        let unwind = unwind_rules(inside.map(|(offset, directive)| ((offset - start) as u32, directive)), 8)?;
        frames.push(AsmFrame { start: *start, size: (rest[len].0 - start) as u32, unwind, is_signal_frame });
        directives = &rest[len + 1..];
    }
    Ok(frames)
}

/// The rules for directives that start where the frame address is `cfa_offset` from its register.
pub(crate) fn unwind_rules<'a>(
    directives: impl Iterator<Item = (u32, &'a Cfi)>,
    mut cfa_offset: i64,
) -> Result<Vec<(u32, UnwindOp)>> {
    const DW_CFA_UNDEFINED: u8 = 0x07;
    const DW_CFA_SAME_VALUE: u8 = 0x08;
    const DW_CFA_REGISTER: u8 = 0x09;
    let (mut rules, mut remembered) = (Vec::new(), Vec::new());
    for (offset, directive) in directives {
        let register = |number: u16| u8::try_from(number).ok().filter(|&number| number < 64);
        let escape = |bytes: &[u8]| bytes.iter().map(|&byte| UnwindOp::Escape(byte)).collect();
        let saved = |number, at: i64| {
            Some(vec![UnwindOp::Saved(
                DwarfReg(register(number)?),
                at.try_into().ok().filter(|at| at % 8 == 0)?,
            )])
        };
        let mut translate = || {
            cfa_offset = match *directive {
                Cfi::DefCfa(_, offset) | Cfi::DefCfaOffset(offset) => offset,
                Cfi::AdjustCfaOffset(change) => cfa_offset.checked_add(change)?,
                Cfi::RestoreState => remembered.pop().unwrap_or(cfa_offset),
                _ => cfa_offset,
            };
            Some(match *directive {
                Cfi::DefCfa(number, _) => {
                    vec![UnwindOp::Cfa(DwarfReg(register(number)?), cfa_offset.try_into().ok()?)]
                }
                Cfi::DefCfaRegister(number) => vec![UnwindOp::CfaRegister(DwarfReg(register(number)?))],
                Cfi::DefCfaOffset(_) | Cfi::AdjustCfaOffset(_) => {
                    vec![UnwindOp::CfaOffset(cfa_offset.try_into().ok()?)]
                }
                Cfi::Offset(number, at) => saved(number, at)?,
                Cfi::RelOffset(number, at) => saved(number, at.checked_sub(cfa_offset)?)?,
                Cfi::Restore(number) => vec![UnwindOp::Restored(DwarfReg(register(number)?))],
                Cfi::RememberState => {
                    remembered.push(cfa_offset);
                    vec![UnwindOp::Remember]
                }
                Cfi::RestoreState => vec![UnwindOp::Restore],
                Cfi::Undefined(number) => escape(&[DW_CFA_UNDEFINED, register(number)?]),
                Cfi::SameValue(number) => escape(&[DW_CFA_SAME_VALUE, register(number)?]),
                Cfi::Register(number, holder) => {
                    escape(&[DW_CFA_REGISTER, register(number)?, register(holder)?])
                }
                Cfi::Escape(ref bytes) => escape(bytes),
                _ => return None,
            })
        };
        let translated = translate().ok_or_else(|| {
            CodegenError::unsupported(format_args!("the call-frame directive `{directive:?}` here"))
        })?;
        rules.extend(translated.into_iter().map(|rule| (offset, rule)));
    }
    Ok(rules)
}
