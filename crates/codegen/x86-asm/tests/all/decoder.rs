//! Every row's bytes and facts against what iced-x86 decodes.

use iced_x86::{Instruction, InstructionInfoFactory, OpAccess, OpKind, RflagsBits};
use quillon_x86_asm::reg::{self, Register};
use quillon_x86_asm::{
    Base, Cond, Embedded, Features, Field, Form, ImmKind, Inst, Mem, Opcode, Operand, Prefixes, RegClass,
};
use quillon_x86_asm::{encode, pad_with_nops};

use crate::samples::{bytes, check_all, decode, same};

fn lower(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

fn our_register(register: iced_x86::Register) -> Option<Register> {
    let name = lower(register);
    match (name.strip_prefix("st"), name.strip_suffix('l')) {
        (Some(number), _) => Register::from_name(&format!("st({number})")),
        (_, Some(stem)) if stem.starts_with('r') => Register::from_name(&format!("{stem}b")),
        _ => Register::from_name(&name),
    }
}

fn is_string_operation(inst: &Inst) -> bool {
    inst.facts().operands().is_empty() && (1..=8).contains(&inst.form.bytes())
}

/// The operands in the decoder's order. It shows a tied pair once, and not the legacy blends' `xmm0`.
fn shown_operands(inst: &Inst) -> Vec<(usize, &'static Operand)> {
    let facts = inst.facts();
    let hidden = |&(at, operand): &(usize, &Operand)| {
        (facts.is_tied() && at == 1) || (operand.class == Some(RegClass::Vector) && operand.fixed.is_some())
    };
    facts.operands().iter().enumerate().filter(|operand| !hidden(operand)).collect()
}

fn check_address(inst: &Inst, mem: &Mem, decoded: &Instruction) -> Result<(), String> {
    let number = |register| our_register(register).map(|register| register.number);
    let base = number(decoded.memory_base()).map_or(Base::None, Base::Reg);
    let relative = decoded.is_ip_rel_memory_operand();
    let theirs = Mem {
        base: if relative { Base::Rip } else { base },
        index: number(decoded.memory_index()),
        scale: decoded.memory_index_scale() as u8,
        disp: (decoded.memory_displacement32() as i32).wrapping_sub(if relative {
            decoded.len() as i32
        } else {
            0
        }),
        segment: number(decoded.segment_prefix())
            .map(|number| quillon_x86_asm::Segment::ALL[usize::from(number)]),
    };
    same("address", *mem, theirs)?;
    same("32-bit address", inst.prefixes.contains(Prefixes::ADDR32), decoded.memory_base().is_gpr32())?;
    let (_, access) = inst.facts().memory_operand().unwrap();
    let index = decoded.memory_index();
    same(
        "index width",
        access.index_bytes.into(),
        if index.is_vector_register() { index.size() } else { 0 },
    )?;
    if access.address_only {
        Ok(())
    } else {
        let is_one = inst.embedded == Embedded::Broadcast;
        let bytes = if is_one { inst.facts().broadcast_bytes.into() } else { access.bytes.into() };
        same("memory size", bytes, decoded.memory_size().size())
    }
}

fn check_operand(
    inst: &Inst,
    at: usize,
    operand: &Operand,
    decoded: &Instruction,
    slot: u32,
) -> Result<(), String> {
    if let (Some(_), Some(mem)) = (operand.memory, &inst.mem) {
        same("operand", OpKind::Memory, decoded.op_kind(slot))?;
        return check_address(inst, mem, decoded);
    }
    let Some(imm) = operand.imm else {
        let mut ours = operand.register(inst.regs[at]).unwrap();
        if inst.opcode == Opcode::MOV_RM_I && ours.bytes == 8 && u32::try_from(inst.imm).is_ok() {
            ours.bytes = 4;
        }
        return same("register", Some(ours), our_register(decoded.op_register(slot)));
    };
    let theirs = match imm.kind {
        ImmKind::Branch => decoded.near_branch_target() as i64 - decoded.len() as i64,
        ImmKind::Frame => (decoded.immediate(0) | decoded.immediate(1) << 16) as i64,
        _ => decoded.immediate(slot) as i64,
    };
    let unused = if matches!(imm.kind, ImmKind::Exact | ImmKind::Frame) { 64 - 8 * imm.bytes } else { 0 };
    same("immediate", inst.imm << unused, theirs << unused)
}

/// How many operands the decoder shows before ours, and the instruction with ours in its order.
fn aligned(inst: &Inst, decoded: &Instruction) -> (u32, Inst) {
    let mut inst = *inst;
    if inst.opcode == Opcode::XCHG_RM_R
        && inst.mem.is_none()
        && inst.form != Form::B8
        && inst.regs[0] == reg::RAX
    {
        inst.regs.swap(0, 1);
    }
    let shows_top = inst.opcode.name().ends_with("_ST") && decoded.op_count() == 2;
    let implicit = (shows_top && inst.facts().operands().len() == 1) || inst.opcode == Opcode::MASKMOVDQU;
    (implicit.into(), inst)
}

#[test]
fn every_row_decodes_to_its_mnemonic_and_operands() {
    check_all(|inst| {
        let (code, facts) = (bytes(inst), inst.facts());
        let decoded = decode(&code);
        same("length", code.len(), decoded.len())?;
        let ending = match inst.form.bytes() {
            _ if facts.is_conditional() => inst.cond.name(),
            size if is_string_operation(inst) => ["b", "w", "d", "q"][size.ilog2() as usize],
            _ => "",
        };
        same("mnemonic", format!("{}{ending}", facts.mnemonic()), lower(decoded.mnemonic()))?;
        let prefixes =
            [Prefixes::LOCK, Prefixes::REP, Prefixes::REPNE].map(|prefix| inst.prefixes.contains(prefix));
        same(
            "prefixes",
            prefixes,
            [decoded.has_lock_prefix(), decoded.has_rep_prefix(), decoded.has_repne_prefix()],
        )?;
        let (skipped, inst) = aligned(inst, &decoded);
        let operands = shown_operands(&inst);
        if !is_string_operation(&inst) && !matches!(inst.opcode, Opcode::ENTER | Opcode::XLATB) {
            same("operand count", operands.len() as u32 + skipped, decoded.op_count())?;
        }
        (skipped..)
            .zip(operands)
            .try_for_each(|(slot, (at, operand))| check_operand(&inst, at, operand, &decoded, slot))
    });
}

#[test]
fn masks_broadcasts_and_rounding_are_what_the_decoder_finds_and_allows() {
    check_all(|inst| {
        let (facts, decoded) = (inst.facts(), decode(&bytes(inst)));
        same("mask", inst.mask, our_register(decoded.op_mask()).map_or(0, |mask| mask.number))?;
        same("zeroing", inst.zeroing, decoded.zeroing_masking())?;
        same("broadcast", inst.embedded == Embedded::Broadcast, decoded.is_broadcast())?;
        same("quiet", inst.embedded == Embedded::Quiet, decoded.suppress_all_exceptions())?;
        same("rounding", inst.embedded.rounding(), (decoded.rounding_control() as u8).checked_sub(1))?;
        let mut code = bytes(inst);
        if code[0] != 0x62 || inst.mask != 0 || inst.embedded != Embedded::None {
            return Ok(());
        }
        // What the row does not offer, the decoder must refuse or ignore.
        let plain = code[3];
        let mut with_bit = |bit: u8| {
            code[3] = plain | bit;
            decode(&code)
        };
        same("takes a mask", facts.lane_bytes != 0, !with_bit(1).is_invalid())?;
        let embedded = with_bit(0x10);
        if inst.mem.is_some() {
            return same("takes a broadcast", facts.broadcast_bytes != 0, embedded.is_broadcast());
        } else if inst.form != Form::Evex512 && inst.opcode.facts(Form::Evex512).is_some() {
            return Ok(());
        }
        // These are exact, and the processor ignores their mode.
        let is_exact = [Opcode::CVTSI2SD_32, Opcode::CVTDQ2PD, Opcode::VCVTUSI2SD_32, Opcode::VCVTUDQ2PD]
            .contains(&inst.opcode);
        same(
            "takes a rounding mode",
            facts.takes_rounding() || is_exact,
            embedded.rounding_control() as u8 != 0,
        )?;
        same("can be quiet", facts.can_be_quiet(), embedded.suppress_all_exceptions())
    });
}

fn reads_and_writes(access: OpAccess) -> (bool, bool) {
    match access {
        OpAccess::None | OpAccess::NoMemAccess => (false, false),
        OpAccess::Read | OpAccess::CondRead => (true, false),
        OpAccess::Write | OpAccess::CondWrite => (false, true),
        _ => (true, true),
    }
}

/// The decoder knows that `xor %eax, %eax` reads nothing and that a shift by zero sets no flag, so only
/// samples with distinct registers and an ordinary immediate count.
#[test]
fn facts_say_what_rows_read_and_write() {
    const ARITHMETIC: u32 =
        RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::CF | RflagsBits::PF;
    let mut factory = InstructionInfoFactory::new();
    check_all(|inst| {
        let facts = inst.facts();
        let [first, second, third, _] = inst.regs;
        let repeats = first == second && !facts.is_tied() || first == third || second == third;
        if (repeats && facts.operands().len() > 1)
            || !matches!(inst.imm, 0 | 5 | 0xFFF0)
            || !inst.prefixes.is_empty()
            || inst.mask != 0 && !facts.is_scattered()
        {
            return Ok(());
        }
        let inst = &inst.with_imm(5);
        let decoded = decode(&bytes(inst));
        same("reads flags", facts.reads_flags(), decoded.rflags_read() & ARITHMETIC != 0)?;
        same("writes flags", facts.writes_flags(), decoded.rflags_modified() & ARITHMETIC != 0)?;

        let info = factory.info(&decoded);
        let (skipped, inst) = aligned(inst, &decoded);
        let (mut named, mut reads, mut writes) = (0, 0, 0);
        for (slot, (at, operand)) in (skipped..).zip(shown_operands(&inst)) {
            let in_memory = operand.memory.filter(|_| inst.mem.is_some());
            if let Some(register) =
                operand.register(inst.regs[at]).filter(|register| register.class == RegClass::Gpr)
            {
                let whole = register.number.checked_sub(reg::AH).unwrap_or(register.number);
                named |= u16::from(in_memory.is_none()) << whole;
            }
            if operand.imm.is_some() || operand.memory.is_some_and(|access| access.address_only) {
                continue;
            }
            let (is_read, is_written) = reads_and_writes(info.op_access(slot));
            let merges = facts.is_tied() && at == 0;
            let keeps = info.op_access(slot) == OpAccess::CondWrite && in_memory.is_none();
            same("written", operand.access.writes(), is_written)?;
            // `rdssp` keeps its register where shadow stacks are off; the others name an operand without using it.
            let cautious =
                matches!(inst.opcode, Opcode::RDSSPQ | Opcode::UD1 | Opcode::FFREE_ST | Opcode::FFREEP_ST);
            same("read", operand.access.reads() || merges, is_read || keeps || merges || cautious)?;
        }
        if let Some(mem) = inst.mem {
            named |= mem.index.filter(|_| !facts.is_scattered()).map_or(0, |index| 1 << index)
                | if let Base::Reg(base) = mem.base { 1 << base } else { 0 };
        }
        for used in info.used_registers().iter().filter(|used| used.register().is_gpr()) {
            let (is_read, is_written) = reads_and_writes(used.access());
            reads |= u16::from(is_read) << used.register().full_register().number();
            writes |= u16::from(is_written) << used.register().full_register().number();
        }
        same("implicit reads", facts.implicit_reads & !named, reads & !named)?;
        same("implicit writes", facts.implicit_writes & !named, writes & !named)
    });
}

#[test]
fn rows_need_the_features_that_the_decoder_names() {
    check_all(|inst| {
        let decoded = decode(&bytes(inst));
        let llvm_name = |feature| match lower(feature).replace('_', ".").as_str() {
            "sse4.2" if inst.facts().mnemonic() == "crc32" => "crc32".into(),
            "bmi1" => "bmi".into(),
            "pclmulqdq" => "pclmul".into(),
            "rdrand" => "rdrnd".into(),
            "cmpxchg16b" => "cx16".into(),
            "prefetchw" => "prfchw".into(),
            "cet.ss" => "shstk".into(),
            "hle.or.rtm" => "rtm".into(),
            "monitor" => "sse3".into(),
            "intel8086" if matches!(inst.opcode, Opcode::LAHF | Opcode::SAHF) => "sahf".into(),
            name => name.replace("512.", "512").replace("avx.", "avx"),
        };
        let theirs =
            decoded.cpuid_features().iter().filter_map(|feature| Features::named(&llvm_name(feature)));
        let closure = |features| Features::BASELINE.with(features).to_string();
        same("features", closure(inst.facts().features), closure(theirs.collect()))
    });
}

#[test]
fn wide_fields_lie_where_the_encoder_says() {
    check_all(|inst| {
        let inst = inst.with_prefixes(Prefixes::WIDE_DISP | Prefixes::WIDE_IMM);
        if inst.check().is_err() || inst.opcode == Opcode::ENTER {
            return Ok(());
        }
        let mut code = vec![0xCC];
        let encoded = encode(&inst, &mut code);
        let mut decoder = iced_x86::Decoder::new(64, &code[1..], 0);
        let decoded = decoder.decode();
        let offsets = decoder.get_constant_offsets(&decoded);
        let field = |offset, bytes| Field { offset: offset as u8, bytes: bytes as u8 };
        if inst.mem.is_some() {
            same("displacement", encoded.disp, field(offsets.displacement_offset(), 4))?;
        }
        if let Some(imm) = inst.facts().immediate() {
            same("immediate", encoded.imm, field(offsets.immediate_offset(), imm.bytes.into()))?;
        }
        same("length", usize::from(encoded.len), decoded.len())
    });
}

#[test]
fn padding_is_whole_no_operation_instructions() {
    for count in 0..35 {
        let mut code = Vec::new();
        pad_with_nops(&mut code, count);
        assert_eq!(code.len(), count);
        let decoded: Vec<_> =
            iced_x86::Decoder::new(64, &code, 0).into_iter().map(|nop| nop.mnemonic()).collect();
        assert_eq!(decoded, vec![iced_x86::Mnemonic::Nop; count.div_ceil(10)]);
    }
}

#[test]
fn jumps_come_in_both_sizes() {
    assert_eq!(bytes(&Inst::jump(None, true, -2)), [0xEB, 0xFE]);
    assert_eq!(bytes(&Inst::jump(Some(Cond::Ne), false, 1)), [0x0F, 0x85, 1, 0, 0, 0]);
}
