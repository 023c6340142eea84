//! Emitting inline assembly: as text in a listing, otherwise through the assembler.

use cranelift_entity::EntityRef;
use quillon_ir::Align;
use quillon_machine::{AsmDefinition, Edge, MInst, Reloc, RelocKind, Symbol};
use quillon_selectiondag::{CodegenError, Result};
use quillon_x86_asm::assembler::{RelocationKind, Syntax};

use super::{Emission, register};
use crate::code::NO_TEMPLATE;
use crate::inline_asm::text::{Filled, Text};
use crate::inline_asm::{Argument, Statement, convert};

/// How the names start that stand for operands while a text is assembled.
const PLACEHOLDER: &str = "quillon.operand.";

impl Emission<'_> {
    /// Emits a statement, whose labels are the targets of `edges`. The first failure is kept for later.
    pub(super) fn assembly(&mut self, inst: MInst, statement: &Statement, edges: &[Edge]) {
        if let Err(mut error) = self.try_assembly(inst, statement, edges) {
            error.inst = Some(statement.call);
            self.failure.get_or_insert(error);
        }
    }

    fn try_assembly(&mut self, inst: MInst, statement: &Statement, edges: &[Edge]) -> Result<()> {
        let (places, operands) =
            (self.allocation.places_of(&self.code.function, inst), self.code.function.operands(inst));
        for (to, from) in statement.copies.iter().map(|&(to, from)| (usize::from(to), usize::from(from))) {
            self.copy(places[from], places[to], self.common_bytes(operands[to].vreg, operands[from].vreg));
        }
        let asm = self.module.cx.as_inline_asm(statement.callee).expect("the callee is assembly");
        if asm.template.is_empty() {
            return Ok(());
        }
        let mut filled = Vec::new();
        for &argument in &statement.arguments {
            filled.push(match argument {
                Argument::Register { operand, bytes } => {
                    Filled::Register(register(places[usize::from(operand)]), bytes)
                }
                Argument::StackPointer => Filled::Register(crate::regs::RSP, 8),
                Argument::Stack(depth) => Filled::Stack(depth),
                Argument::Memory(mem, anchor) => {
                    let located = self.in_frame(self.with_places(NO_TEMPLATE.with_mem(mem), places), anchor);
                    Filled::Memory(located.mem.expect("the address was just added"))
                }
                Argument::Number(value) => Filled::Number(value),
                Argument::Address(symbol, offset) => Filled::Address(symbol, offset),
                Argument::Label(index) => {
                    let edge = edges
                        .get(index)
                        .ok_or_else(|| CodegenError::new("inline assembly has a label without a target"))?;
                    Filled::Address(Symbol::Code(self.edge_label(*edge).as_u32()), 0)
                }
                Argument::Flag => Filled::Flag,
            });
        }
        let unique = format!("{}_{}", self.function.id().index(), inst.index());
        let text = Text::fill(&asm.template, asm.intel_dialect, &filled, &unique)?;
        if self.writer.listing {
            self.list(&text, asm.intel_dialect)
        } else {
            self.assemble(&text, asm.intel_dialect)?
        }
        Ok(())
    }

    fn list(&mut self, text: &Text, intel: bool) {
        let (buffer, [before, after]) = (
            &mut self.writer.buffer,
            if intel { ["\t.intel_syntax noprefix\n\t", "\n\t.att_syntax\n"] } else { ["\t", "\n"] },
        );
        let start = buffer.bytes.len() + before.len();
        [before, &text.text, after].iter().for_each(|part| buffer.bytes.extend_from_slice(part.as_bytes()));
        let holes = text.symbols.iter().map(|&(at, symbol)| Reloc {
            offset: (start + at) as u32,
            kind: RelocKind::Absolute64,
            symbol,
            addend: 0,
        });
        buffer.relocs.extend(holes);
    }

    fn assemble(&mut self, text: &Text, intel: bool) -> Result<()> {
        let mut source = text.text.clone();
        for (index, &(at, _)) in text.symbols.iter().enumerate().rev() {
            source.insert_str(at, &format!("{PLACEHOLDER}{index}"));
        }
        let assembly = convert::assemble(
            self.prelude,
            &source,
            if intel { Syntax::Intel } else { Syntax::Att },
            "inline",
        )?;
        let code = &assembly.sections[0];
        if code.alignment > 1 {
            self.writer.align(Align::covering(code.alignment));
        }
        let start = self.writer.buffer.offset();
        let mut unit = convert::convert(&assembly, Some(start))?;
        for symbol in unit.symbols.values_mut() {
            let index = symbol
                .name
                .strip_prefix(PLACEHOLDER.as_bytes())
                .and_then(|index| str::from_utf8(index).ok()?.parse::<usize>().ok());
            if let Some(&(_, operand)) = index.and_then(|index| text.symbols.get(index)) {
                symbol.definition = AsmDefinition::Operand(operand);
            }
        }
        let number = self.out.assembled.len() as u32;
        for relocation in &code.relocations {
            let reloc = convert::reloc(relocation);
            let is_branch = matches!(relocation.kind, RelocationKind::Pc32 | RelocationKind::Plt32);
            let (kind, symbol) = match unit.symbols[reloc.symbol].definition {
                AsmDefinition::Operand(label @ Symbol::Code(_)) if is_branch => {
                    (RelocKind::Relative32, label)
                }
                _ => (RelocKind::Elf(reloc.kind), Symbol::Assembled(number, reloc.symbol)),
            };
            self.writer.buffer.relocs.push(Reloc {
                offset: start + reloc.offset as u32,
                kind,
                symbol,
                addend: reloc.addend,
            });
        }
        let directives = code.cfi.iter().map(|(offset, directive)| (start + *offset as u32, directive));
        self.out.unwind.extend(convert::unwind_rules(directives, self.frame.top().1.into())?);
        self.writer.buffer.bytes.extend_from_slice(&code.bytes);
        self.out.assembled.push(unit);
        Ok(())
    }
}
