//! Matches an instruction statement against the table and emits it.

use super::cursor::Cursor;
use super::expr::Expr;
use super::layout::GapKind;
use super::mnemonic::{self, Candidate, FALLBACKS, WAITING, candidates, is_string_operation};
use super::operand::{Additions, Address, Argument};
use super::relocate::{Fixup, Use};
use super::source::Location;
use super::{Assembler, RelocationKind, Result, Syntax};
use crate::reg::{self, Register};
use crate::{
    Base, Embedded, Facts, Form, ImmKind, Inst, Opcode, Operand, Prefixes, RegClass, Segment, encode,
};

const LOCK: u8 = 0xF0;
const REX_W: u8 = 0x48;
const WAIT: u8 = 0x9B;

fn prefix_byte(word: &str) -> Option<u8> {
    Some(match word {
        "lock" => LOCK,
        "rep" | "repe" | "repz" | "xrelease" => 0xF3,
        "repne" | "repnz" | "xacquire" | "bnd" => 0xF2,
        "notrack" => Segment::Ds.prefix(),
        "data16" => 0x66,
        "addr32" => 0x67,
        "rex64" | "rex.w" => REX_W,
        _ if word.len() != 2 => return None,
        _ => {
            let register =
                Register::from_name(word).filter(|register| register.class == RegClass::Segment)?;
            Segment::ALL[usize::from(register.number)].prefix()
        }
    })
}

/// An instruction whose fields may still be expressions.
struct Match<'a> {
    inst: Inst,
    address: Option<&'a Address>,
    imm: Option<&'a Expr>,
}

/// Whether a 32-bit register operand may be written with its 64-bit name, at no change of meaning.
fn takes_either_width(facts: &Facts) -> bool {
    let name = facts.mnemonic().trim_start_matches('v');
    matches!(
        name,
        "pmovmskb" | "movmskps" | "movmskpd" | "pextrb" | "pextrw" | "pinsrb" | "pinsrw" | "extractps"
    ) || facts.opcode == Opcode::MOV_SEG_RM
}

fn register_fits(register: Register, operand: &Operand, facts: &Facts) -> bool {
    let narrowed = Register { bytes: 4, ..register };
    let wanted = operand.register(register.number);
    wanted == Some(register) || (register.bytes == 8 && wanted == Some(narrowed) && takes_either_width(facts))
}

fn address_fits(address: &Address, operand: &Operand, facts: &Facts, additions: Additions) -> bool {
    operand.memory.is_some_and(|access| {
        let bytes = match facts.opcode {
            Opcode::NOP_RM => facts.form.bytes().into(),
            _ if additions.embedded == Embedded::Broadcast => facts.broadcast_bytes.into(),
            _ => access.bytes,
        };
        let any_size = bytes == 0 || access.index_bytes != 0;
        access.index_bytes == address.index_bytes
            && additions.copies.is_none_or(|copies| copies.checked_mul(bytes) == Some(access.bytes))
            && (any_size || address.bytes.is_none_or(|size| size == bytes))
    })
}

/// String instructions may spell out their fixed operands, which then give the size and the source's segment.
fn match_string_operation<'a>(inst: Inst, arguments: &'a [Argument]) -> Option<Match<'a>> {
    let (facts, size) = (inst.facts(), inst.form.bytes());
    let uses = |number: u8| (facts.implicit_reads | facts.implicit_writes) >> number & 1 != 0;
    let mut address = None;
    for argument in arguments {
        let fits = match argument {
            &Argument::Register(Register { class: RegClass::Gpr, bytes, number }) => {
                [(reg::RAX, size), (reg::RDX, 2)].contains(&(number, bytes)) && uses(number)
            }
            Argument::Memory(memory)
                if memory.mem.index.is_none() && memory.bytes.is_none_or(|n| n == size.into()) =>
            {
                let is_source = memory.mem.base == Base::Reg(reg::RSI) && uses(reg::RSI);
                let is_destination = memory.mem.base == Base::Reg(reg::RDI) && uses(reg::RDI);
                if is_source || address.is_none() {
                    address = Some(memory);
                }
                memory.disp.is_zero()
                    && (is_source
                        || (is_destination && matches!(memory.mem.segment, None | Some(Segment::Es))))
            }
            _ => false,
        };
        fits.then_some(())?;
    }
    Some(Match { inst, address, imm: None })
}

fn match_row(
    Candidate { facts, cond }: Candidate,
    arguments: &[Argument],
    additions: Additions,
    syntax: Syntax,
) -> Option<Match<'_>> {
    let Additions { mask, zeroing, embedded, .. } = additions;
    let inst = Inst { cond, mask, zeroing, embedded, ..Inst::new(facts.opcode, facts.form) };
    let mut found = Match { inst, address: None, imm: None };
    if is_string_operation(facts) {
        return match_string_operation(found.inst, arguments);
    }
    let mut arguments = arguments.iter();
    for (at, operand) in facts.written_operands() {
        let is_branch = operand.imm.is_some_and(|imm| imm.kind == ImmKind::Branch);
        match arguments.next() {
            None if operand.class == Some(RegClass::Vector) && operand.fixed.is_some() => {}
            Some(&Argument::Register(register)) if register_fits(register, operand, facts) => {
                found.inst.regs[at] = register.number;
            }
            Some(Argument::Immediate(expr))
                if operand.imm.is_some() && (!is_branch || syntax == Syntax::Intel) =>
            {
                found.imm = Some(expr);
            }
            Some(Argument::Memory(address)) if is_branch && address.is_bare => {
                found.imm = Some(&address.disp)
            }
            Some(Argument::Memory(address)) if address_fits(address, operand, facts, additions) => {
                (found.inst.mem, found.address) = (Some(address.mem), Some(address));
            }
            _ => return None,
        }
    }
    if facts.is_tied() {
        found.inst.regs[1] = found.inst.regs[0];
    }
    (arguments.next().is_none() && (facts.form.is_evex() || !found.inst.needs_evex())).then_some(found)
}

/// Takes `{evex}` or `{vex}`, and says whether it was the former.
fn chosen_encoding(cursor: &mut Cursor) -> Result<Option<bool>> {
    if !cursor.eat("{") {
        return Ok(None);
    }
    let is_evex = cursor.keyword(|word| matches!(word, "evex" | "vex" | "vex2").then_some(word == "evex"));
    let is_evex = is_evex.ok_or_else(|| cursor.expected("`evex` or `vex`"))?;
    cursor.expect("}").map(|()| Some(is_evex))
}

/// Picks among the rows that fit. They differ in size only if no operand or suffix gives one.
fn choose<'a>(mut matches: Vec<Match<'a>>, has_register: bool, at: Location) -> Result<Match<'a>> {
    if matches
        .iter()
        .any(|found| found.inst.facts().immediate().is_some_and(|imm| imm.kind == ImmKind::Branch))
    {
        matches.retain(|found| found.inst.mem.is_none());
    }
    let size = |Match { inst, .. }: &Match| {
        let accessed = inst.mem.and(inst.facts().memory_operand()).map(|(_, access)| access.bytes);
        (accessed, (!has_register).then_some(inst.form))
    };
    if matches.iter().all(|found| size(found) == size(&matches[0])) {
        return Ok(matches.swap_remove(0));
    }
    let is_default = |Match { inst, .. }: &Match| match inst.opcode {
        Opcode::PUSH_RM | Opcode::PUSH_I | Opcode::POP_RM => inst.form == Form::B64,
        Opcode::NOP_RM => inst.form == Form::B32,
        opcode => matches!(
            opcode,
            Opcode::CVTSI2SS_32 | Opcode::CVTSI2SD_32 | Opcode::VCVTUSI2SS_32 | Opcode::VCVTUSI2SD_32
        ),
    };
    matches.into_iter().find(is_default).ok_or_else(|| at.error("the operand size is ambiguous"))
}

/// The relocation for `@GOTPCREL`: the linker may rewrite only these instructions to drop the load.
fn got_relocation(inst: &Inst, has_rex: bool) -> RelocationKind {
    let name = inst.facts().mnemonic();
    let loads =
        inst.opcode == Opcode::TEST_RM_R || inst.facts().memory_operand().is_some_and(|(at, _)| at == 1);
    let simple =
        matches!(name, "mov" | "test" | "add" | "adc" | "sub" | "sbb" | "and" | "or" | "xor" | "cmp");
    let relaxable =
        inst.facts().is_indirect_branch() || (loads && simple && inst.opcode != Opcode::MOV_SEG_RM);
    match (relaxable && inst.form.bytes() >= 4, has_rex) {
        (false, _) => RelocationKind::GotPcRel,
        (true, false) => RelocationKind::GotPcRelX,
        (true, true) => RelocationKind::RexGotPcRelX,
    }
}

impl Assembler {
    pub(super) fn instruction(&mut self, cursor: &mut Cursor) -> Result {
        let mut written = Vec::new();
        while let Some(prefix) = cursor.keyword(prefix_byte) {
            written.push(prefix);
            cursor.eat("/");
        }
        self.sections.bytes().extend(&written);
        if cursor.is_empty() {
            return Ok(());
        }
        let wants_evex = chosen_encoding(cursor)?;
        let (at, start) = (cursor.at(), *cursor);
        let mut name = cursor.word().to_ascii_lowercase();
        if name.is_empty() {
            return Err(start.expected("an instruction"));
        }
        let (mut arguments, additions) = self.arguments(cursor)?;
        cursor.end()?;
        if let Some((plain, imm)) = mnemonic::with_spelt_immediate(&name) {
            name = plain;
            arguments.push(Argument::Immediate(Expr::number(imm, at)));
        } else if WAITING.contains(&name.as_str()) {
            self.sections.bytes().push(WAIT);
            name.insert(1, 'n');
        }
        let rows = self.rows_for(&name, &arguments);
        let operation = rows.first().ok_or_else(|| at.error(format!("unknown instruction `{name}`")))?;
        mnemonic::complete(operation.facts.mnemonic(), &mut arguments, self.syntax, at);

        let fitting = |rows: &[Candidate]| -> Vec<_> {
            let is_wanted = |row: &&Candidate| {
                wants_evex.map_or(!row.facts.is_late_vex(), |evex| row.facts.form.is_evex() == evex)
            };
            rows.iter()
                .filter(is_wanted)
                .filter_map(|&row| match_row(row, &arguments, additions, self.syntax))
                .collect()
        };
        let mut matches = fitting(&rows);
        if let (true, Some((_, other))) =
            (matches.is_empty(), FALLBACKS.iter().find(|(first, _)| *first == name))
        {
            matches = fitting(candidates(other, self.syntax));
        }
        if matches.is_empty() {
            return Err(at.error(format!("`{name}` does not take these operands")));
        }
        matches.sort_by_key(|found| found.inst.form.is_evex());
        let has_register = matches[0].inst.facts().operands().iter().any(|operand| operand.fixed.is_none())
            && arguments.iter().any(|argument| matches!(argument, Argument::Register(_)));
        let mut found = choose(matches, has_register, at)?;
        if name == "jecxz" {
            found.inst.prefixes |= Prefixes::ADDR32;
        }
        self.emit(found, &written, at)
    }

    /// AT&T syntax allows a size suffix on any instruction that has a general register of that size.
    fn rows_for(&self, name: &str, arguments: &[Argument]) -> Vec<Candidate> {
        let rows = candidates(name, self.syntax);
        let sized = |&(suffix, size): &(char, u8)| {
            let has_size = |argument: &Argument| matches!(argument, Argument::Register(r) if r.class == RegClass::Gpr && r.bytes == size);
            name.strip_suffix(suffix).filter(|_| self.syntax == Syntax::Att && arguments.iter().any(has_size))
        };
        match [('w', 2), ('l', 4), ('q', 8)].iter().find_map(sized) {
            Some(stem) if rows.is_empty() => {
                let sizeless = |row: &Candidate| Form::integer(row.facts.form.bytes().into()).is_none();
                candidates(stem, self.syntax).iter().copied().filter(sizeless).collect()
            }
            _ => rows.to_vec(),
        }
    }

    /// Puts the displacement in `inst` if it is known, and otherwise returns it.
    fn place_address<'a>(&mut self, inst: &mut Inst, address: &'a Address) -> Result<Option<&'a Expr>> {
        if address.is_32_bit {
            inst.prefixes |= Prefixes::ADDR32;
        }
        let Some(mem) = &mut inst.mem else {
            let segment = address.mem.segment.filter(|&segment| matches!(segment, Segment::Fs | Segment::Gs));
            self.sections.bytes().extend(segment.map(Segment::prefix));
            return Ok(None);
        };
        let Some(disp) = self.known(&address.disp) else {
            inst.prefixes |= Prefixes::WIDE_DISP;
            return Ok(Some(&address.disp));
        };
        let wraps = address.is_32_bit || (inst.opcode == Opcode::LEA_R_M && inst.form != Form::B64);
        let wrapped = u32::try_from(disp).ok().filter(|_| wraps).map(|disp| disp as i32);
        let too_far = || address.disp.at.error(format!("the displacement {disp} does not fit in 32 bits"));
        mem.disp = i32::try_from(disp).ok().or(wrapped).ok_or_else(too_far)?;
        Ok(None)
    }

    /// Puts the immediate in `inst` if it is known, and otherwise returns it with its use.
    fn place_immediate<'a>(&self, inst: &mut Inst, expr: &'a Expr) -> Option<(&'a Expr, Use)> {
        let usage = match inst.facts().immediate()?.kind {
            ImmKind::Branch => Use::Branch,
            ImmKind::SignExtended => Use::SignExtended,
            ImmKind::Exact | ImmKind::Frame => Use::Exact,
        };
        let known = self.known(expr).filter(|_| usage != Use::Branch);
        inst.imm = known.unwrap_or(0);
        // Code that measures or patches itself expects `mov` to keep the size that is written.
        if known.is_none() || (inst.opcode == Opcode::MOV_RM_I && i32::try_from(inst.imm).is_ok()) {
            inst.prefixes |= Prefixes::WIDE_IMM;
        } else if inst.form == Form::B64 && inst.moves_any_constant() {
            inst.opcode = Opcode::MOVABS_R_I;
        } else if inst.opcode == Opcode::INT && inst.imm == 3 {
            inst.opcode = Opcode::INT3;
        }
        known.is_none().then_some((expr, usage))
    }

    /// `written` are the prefixes before the mnemonic, which have been emitted.
    fn emit(&mut self, Match { mut inst, address, imm }: Match, written: &[u8], at: Location) -> Result {
        if let (Opcode::JMP_REL | Opcode::JCC_REL, Some(target)) = (inst.opcode, imm) {
            let cond = (inst.opcode == Opcode::JCC_REL).then_some(inst.cond);
            self.sections.add_gap(GapKind::Jump { cond, target: target.clone() }, at);
            return Ok(());
        }
        let disp = address.map_or(Ok(None), |address| self.place_address(&mut inst, address))?;
        let imm = imm.and_then(|expr| self.place_immediate(&mut inst, expr));
        let lock = if written.contains(&LOCK) { Prefixes::LOCK } else { Prefixes::empty() };
        inst.with_prefixes(lock).check().map_err(|invalid| at.error(invalid.to_string()))?;

        let start = self.sections.position();
        let encoded = encode(&inst, self.sections.bytes());
        let first = self.sections.bytes()[start.bytes];
        if written.contains(&REX_W) && (encoded.has_rex || matches!(first, 0x64..=0x67 | 0xF2 | 0xF3)) {
            return Err(at.error("`rex64` has no effect before the instruction's own prefixes"));
        }
        let disp_use = match inst.mem.map(|mem| mem.base) {
            Some(Base::Rip) => Use::RipRelative(got_relocation(&inst, encoded.has_rex)),
            _ if inst.prefixes.contains(Prefixes::ADDR32) => Use::Exact,
            _ => Use::SignExtended,
        };
        let fields = [(disp.map(|expr| (expr, disp_use)), encoded.disp), (imm, encoded.imm)];
        for (pending, field) in fields {
            let fixup = pending
                .map(|(expr, usage)| Fixup::in_instruction(start, encoded, field, usage, expr.clone()));
            self.sections.current().fixups.extend(fixup);
        }
        Ok(())
    }
}
