//! Instructions that exercise every row in every form.

use quillon_x86_asm::reg::*;
use quillon_x86_asm::{Cond, Embedded, Facts, ImmKind, Inst, Mem, Opcode, Prefixes, Segment};

const REGISTERS: [[u8; 4]; 12] = [
    [0, 0, 0, 0],
    [0, 1, 2, 3],
    [3, 0, 1, 2],
    [4, 5, 6, 7],
    [7, 4, 5, 6],
    [2, 9, 1, 8],
    [8, 3, 14, 1],
    [15, 12, 13, 11],
    [0, 10, 7, 15],
    [AH, 1, 0, 0],
    [3, BH, 0, 0],
    [CH, DH, 0, 0],
];

const ADDRESSES: [Mem; 14] = [
    Mem::base(RAX, 0),
    Mem::base(RSP, 0),
    Mem::base(RBP, 0),
    Mem::base(R12, 127),
    Mem::base(R13, 0),
    Mem::base(RDI, 128),
    Mem::base(R15, -128).with_index(R12, 8),
    Mem::base(RSP, -129).with_index(RBP, 2),
    Mem::base(RBP, 0).with_index(R9, 1).with_segment(Segment::Gs),
    Mem::base(RCX, i32::MIN).with_index(RSP, 4),
    Mem::absolute(8).with_index(R13, 4),
    Mem::absolute(0x28).with_segment(Segment::Fs),
    Mem::absolute(-8),
    Mem::rip(i32::MAX),
];

const IMMEDIATES: [i64; 18] = [
    0,
    1,
    -1,
    127,
    128,
    -128,
    -129,
    255,
    0x7FFF,
    0xFFF0,
    -0x8000,
    0x12_3456,
    0x7FFF_FFF0,
    -0x8000_0000,
    0x8000_0000,
    0xFFFF_FFFF,
    0x1_0000_0000,
    i64::MIN,
];

/// The valid ones among edge cases of registers, addresses, immediates, conditions and prefixes.
pub fn of(facts: &Facts) -> Vec<Inst> {
    let plain = |at: usize| {
        let mut regs = REGISTERS[at % REGISTERS.len()];
        if facts.is_tied() {
            regs[1] = regs[0];
        }
        Inst::new(facts.opcode, facts.form).with_regs(regs).with_imm(facts.immediate().map_or(0, |_| 5))
    };
    let mut all: Vec<_> = (0..REGISTERS.len()).map(plain).collect();
    all.extend(ADDRESSES.iter().enumerate().map(|(at, &mem)| plain(at + facts.opcode.index()).with_mem(mem)));
    let in_memory = plain(1).with_mem(ADDRESSES[6]);
    all.extend([Prefixes::LOCK, Prefixes::ADDR32].map(|prefix| in_memory.with_prefixes(prefix)));
    if facts.form.is_evex() {
        let upper = [[16, 1, 2, 0], [1, 25, 2, 0], [2, 3, 30, 0], [7, 31, 17, 0], [29, 18, 24, 0]];
        all.extend(upper.map(|regs| plain(1).with_regs(regs)));
        all.extend([-8192, -64, 2, 4, 16, 96, 1016, 8128].map(|disp| plain(1).with_mem(Mem::base(R9, disp))));
        all.extend([17, 28].map(|index| plain(1).with_mem(Mem::base(RAX, 64).with_index(index, 4))));
        if facts.is_scattered() {
            all.iter_mut().for_each(|inst| inst.mask = 3);
        }
        for shape in [plain(1), plain(1).with_mem(Mem::base(RDX, 24))] {
            all.extend([(1, false), (6, true)].map(|(mask, zeroing)| Inst { mask, zeroing, ..shape }));
            all.extend(Embedded::ALL.map(|embedded| Inst { embedded, ..shape }));
        }
    }
    if let Some(imm) = facts.immediate() {
        for shape in [plain(0), plain(6), in_memory] {
            // A near jump over a few bytes has no text of its own: assemblers shorten it.
            let keeps_size = |&value: &i64| imm.bytes == 1 || !(-0x8000_0000..0x1000).contains(&value);
            let values =
                IMMEDIATES.into_iter().filter(|value| imm.kind != ImmKind::Branch || keeps_size(value));
            all.extend(values.map(|value| shape.with_imm(value)));
        }
        if imm.kind == ImmKind::Branch && imm.bytes == 4 {
            all.retain(|inst| inst.imm != 5);
            all.push(plain(0).with_imm(-0x1000));
        }
    }
    all.retain(|inst| inst.check().is_ok());
    if facts.is_conditional() {
        all.extend(Cond::ALL.map(|cond| all[0].with_cond(cond)));
    }
    match facts.opcode {
        Opcode::MOVS | Opcode::STOS => all.push(all[0].with_prefixes(Prefixes::REP)),
        Opcode::SCAS => all.push(all[0].with_prefixes(Prefixes::REPNE)),
        Opcode::JMP_RM => all.push(all[0].with_prefixes(Prefixes::NOTRACK)),
        // `cs` cannot be loaded.
        Opcode::MOV_SEG_RM => all.retain(|inst| inst.regs[0] != Segment::Cs as u8),
        _ => {}
    }
    let mut seen = std::collections::HashSet::new();
    all.retain(|inst| seen.insert(inst.to_string()));
    assert!(!all.is_empty(), "{facts:?}");
    all
}

pub fn bytes(inst: &Inst) -> Vec<u8> {
    let mut bytes = Vec::new();
    quillon_x86_asm::encode(inst, &mut bytes);
    bytes
}

pub fn decode(bytes: &[u8]) -> iced_x86::Instruction {
    iced_x86::Decoder::new(64, bytes, iced_x86::DecoderOptions::NONE).decode()
}

/// Runs `check` on every row in every form, and fails with the first complaint about each.
pub fn check_all(mut check: impl FnMut(&Inst) -> Result<(), String>) {
    let complain = |facts| of(facts).iter().find_map(|inst| Some(format!("{inst}: {}", check(inst).err()?)));
    let complaints: Vec<_> = Facts::all().iter().filter_map(complain).collect();
    assert!(complaints.is_empty(), "{} rows fail:\n{}", complaints.len(), complaints.join("\n"));
}

pub fn same<T: PartialEq + std::fmt::Debug>(what: &str, ours: T, theirs: T) -> Result<(), String> {
    if ours == theirs { Ok(()) } else { Err(format!("{what} is {ours:x?}, expected {theirs:x?}")) }
}
