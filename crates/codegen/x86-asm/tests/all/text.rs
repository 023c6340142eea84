//! Every row's text, read back by GNU `as` and by the assembler.

use iced_x86::{Formatter, IntelFormatter, MemorySizeOptions, Register};
use object::{Object, ObjectSection};
use quillon_x86_asm::assembler::{Syntax, assemble};
use quillon_x86_asm::{Facts, Form, Inst, Mem, Opcode, Symbols, reg};

use crate::samples::{self, bytes, check_all, decode, same};

/// Intel text for the first instruction in `code`, the same for every encoding of it.
fn meaning(code: &[u8]) -> String {
    let mut decoded = decode(code);
    if decoded.is_ip_rel_memory_operand() {
        decoded.set_memory_displacement64(decoded.memory_displacement64().wrapping_sub(decoded.len() as u64));
        decoded.set_next_ip(0);
    }
    // Between `st(0)` and itself, neither the direction nor a reversal matters.
    if decoded.op_count() == 2 && [decoded.op0_register(), decoded.op1_register()] == [Register::ST0; 2] {
        let name = format!("{:?}", decoded.mnemonic()).to_lowercase();
        return format!("{} st,st", name.trim_end_matches('r'));
    }
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_memory_size_options(MemorySizeOptions::Always);
    options.set_rip_relative_addresses(true);
    options.set_show_branch_size(false);
    options.set_always_show_scale(true);
    options.set_show_useless_prefixes(false);
    let mut text = String::new();
    formatter.format(&decoded, &mut text);
    text.replace("rne-sae", "rn-sae")
}

fn assembled(text: &str, syntax: Syntax) -> Result<Vec<u8>, String> {
    Ok(assemble(text, syntax).map_err(|error| format!("`{text}`: {error}"))?.sections.swap_remove(0).bytes)
}

/// Whether assemblers replace the instruction by an equivalent one that decodes differently.
fn has_another_spelling(inst: &Inst) -> bool {
    let nop = inst.opcode == Opcode::XCHG_RM_R && inst.mem.is_none() && inst.regs[..2] == [0, 0];
    let loses_prefix =
        matches!(inst.opcode, Opcode::MOV_RM_SEG | Opcode::MOV_SEG_RM) && inst.form != Form::B32;
    nop || loses_prefix
}

#[test]
fn gnu_as_reads_every_row_as_printed_and_finds_nothing_shorter() {
    const SLOT: usize = 16;
    let all = Facts::all().iter().flat_map(samples::of);
    let file =
        crate::gnu::assemble(&all.map(|inst| format!("{inst}\n.balign {SLOT}, 0xCC\n")).collect::<String>());
    let file = object::File::parse(&*file).unwrap();
    let slots = file.section_by_name(".text").unwrap().data().unwrap().chunks(SLOT);
    let theirs: std::collections::HashMap<_, _> =
        Facts::all().iter().flat_map(samples::of).zip(slots).collect();
    check_all(|inst| {
        if has_another_spelling(inst) {
            return Ok(());
        }
        let (ours, theirs) = (bytes(inst), theirs[inst]);
        same("meaning", meaning(&ours), meaning(theirs))?;
        // With memory, these rows do what `MOVQ_LOAD` and `MOVQ_STORE` do in fewer bytes.
        let overlaps = matches!(inst.opcode, Opcode::MOVQ_X_RM | Opcode::MOVQ_RM_X);
        same("length", ours.len(), if overlaps { ours.len() } else { decode(theirs).len() })
    });
}

#[test]
fn the_assembler_reads_every_row_as_printed() {
    check_all(|inst| {
        let again = assembled(&inst.to_string(), Syntax::Att)?;
        same("length", again.len(), decode(&again).len())?;
        same("meaning", meaning(&again), meaning(&bytes(inst)))
    });
}

#[test]
fn the_assembler_reads_every_row_in_intel_syntax() {
    check_all(|inst| {
        let text = meaning(&bytes(inst));
        let source = match inst.facts().immediate() {
            Some(imm) if imm.kind == quillon_x86_asm::ImmKind::Branch => text.replacen(' ', " . + ", 1),
            // The formatter writes out an `st` that assemblers leave implicit, and has its own name for `prefetch`.
            _ if inst.facts().operands().len() == 1 => {
                text.replace(" st,", " ").trim_end_matches(",st").replace("_exclusive", "")
            }
            // It also writes the mask of a gather or scatter as an operand.
            _ if inst.facts().is_scattered() => text.replace(",k3", "{k3}").replace(",k1", "{k1}"),
            _ => text.clone(),
        };
        same("meaning", meaning(&assembled(&source, Syntax::Intel)?), text)
    });
}

#[test]
fn symbols_stand_in_fields() {
    let symbols = Symbols { disp: Some(&"table@GOTPCREL"), imm: Some(&"\"a b\"") };
    let store = Inst::new(Opcode::MOV_RM_I, Form::B64).with_mem(Mem::rip(-8)).with_imm(4);
    assert_eq!(store.att(symbols).to_string(), "movq $\"a b\"+4, table@GOTPCREL-8(%rip)");
    let load = Inst::new(Opcode::MOV_RM_I, Form::B64).with_regs([reg::R9]);
    assert_eq!(load.att(symbols).to_string(), "movq $\"a b\", %r9");
    assert_eq!(Inst::jump(None, false, 0).att(symbols).to_string(), "jmp \"a b\"");
}
