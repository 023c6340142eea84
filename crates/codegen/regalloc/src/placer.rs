//! Meets the constraints of one instruction, given what the registers hold before it.
//!
//! A value is in at most one register, and can always be had from its slot or recipe instead, so taking
//! its register away costs no edit here. Operands are placed from the most constrained to the least, all
//! against the old state; one parallel move then makes that true. So this fails only when no placement exists.

use quillon_machine::{
    Allocation, Constraint, Edge, Edit, MInst, MachineFunction, Operand, PReg, Place, RegSet, RegisterFile,
    Role, VReg,
};

use crate::moves::{ParallelMoves, Source};
use crate::{AllocError, set_of};

/// Which value each register holds.
pub(crate) struct Registers {
    held: [VReg; PReg::COUNT],
    occupied: RegSet,
    /// By value.
    location: Vec<Option<PReg>>,
}

impl Default for Registers {
    fn default() -> Self {
        Self { held: [VReg::from_u32(0); PReg::COUNT], occupied: RegSet::EMPTY, location: Vec::new() }
    }
}

impl Registers {
    pub(crate) fn reset(&mut self, function: &MachineFunction) {
        self.release(self.occupied);
        self.location.resize(self.location.len().max(function.vreg_count()), None);
    }

    #[inline]
    pub(crate) fn occupied(&self) -> RegSet {
        self.occupied
    }

    /// The value in an occupied register.
    #[inline]
    pub(crate) fn held(&self, register: PReg) -> VReg {
        self.held[register.index()]
    }

    #[inline]
    pub(crate) fn of(&self, vreg: VReg) -> Option<PReg> {
        self.location[vreg.as_u32() as usize]
    }

    /// Puts a value that has no register in one that is free.
    #[inline]
    pub(crate) fn assign(&mut self, register: PReg, vreg: VReg) {
        debug_assert!(!self.occupied.contains(register) && self.of(vreg).is_none());
        self.held[register.index()] = vreg;
        self.occupied = self.occupied.with(register);
        self.location[vreg.as_u32() as usize] = Some(register);
    }

    #[inline]
    pub(crate) fn release(&mut self, registers: RegSet) {
        for register in (registers & self.occupied).iter() {
            self.location[self.held[register.index()].as_u32() as usize] = None;
        }
        self.occupied = self.occupied - registers;
    }
}

/// The choices that an allocator makes for the current instruction.
pub(crate) trait Policy {
    /// Whether an operand of the instruction is worth a register after it.
    fn survives(&self, vreg: VReg) -> bool;

    /// Where to get a value that is in no register.
    fn backing(&mut self, vreg: VReg, out: &mut Allocation) -> Result<Source, AllocError>;

    /// Says that a value is about to be needed from its slot, and is still in a register.
    #[inline]
    fn spill(&mut self, _vreg: VReg, _from: PReg, _out: &mut Allocation) {}

    /// The register that a def should have even if another value must leave it.
    #[inline]
    fn insists(&self, _vreg: VReg) -> Option<PReg> {
        None
    }

    /// Picks one of `free`, which is not empty. Those in `preferred` save a copy.
    fn choose(&self, vreg: VReg, free: RegSet, preferred: RegSet, out: &Allocation) -> PReg;

    /// Picks the register to take from its value, out of `candidates`, which is not empty.
    fn victim(&self, candidates: RegSet, registers: &Registers) -> PReg;

    /// Picks one of `free` for a value that loses its register, if a copy is better than a later reload.
    fn refuge(&mut self, vreg: VReg, free: RegSet, out: &Allocation) -> Option<PReg>;
}

/// The state that moves forward through a block.
#[derive(Default)]
pub(crate) struct Placer {
    pub(crate) registers: Registers,
    pub(crate) moves: ParallelMoves,
}

/// What the operands placed so far have claimed.
#[derive(Default)]
struct Claims {
    /// Hold a read or an early def when the instruction starts.
    before: RegSet,
    /// Hold a def or a late read when it ends.
    after: RegSet,
    defs: RegSet,
    /// Hold the instruction's reads in the old state.
    operands: RegSet,
    /// Those of `operands` whose values end here.
    dying: RegSet,
}

/// The order in which operands that are not fixed are placed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Throughout,
    Read,
    Def,
    ReadOrSlot,
}

impl Stage {
    #[inline]
    fn of(operand: Operand, function: &MachineFunction) -> Option<Self> {
        Some(match (operand.constraint, operand.role) {
            (Constraint::Fixed(_), _) => return None,
            (Constraint::RegisterOrSlot, _) if function.vreg(operand.vreg).recipe.is_none() => {
                Self::ReadOrSlot
            }
            (_, Role::LateRead | Role::EarlyDef) => Self::Throughout,
            (_, Role::Read) => Self::Read,
            (_, Role::Def) => Self::Def,
        })
    }
}

/// The registers of the reads that a def would like to share.
#[inline]
pub(crate) fn preferred_registers(constraint: Constraint, place: impl Fn(usize) -> Option<PReg>) -> RegSet {
    let set = |index: u8| set_of(place(index.into()));
    match constraint {
        Constraint::Prefer(read) => set(read),
        Constraint::PreferEither(first, second) => set(first) | set(second),
        _ => RegSet::EMPTY,
    }
}

impl Placer {
    pub(crate) fn reset(&mut self, function: &MachineFunction) {
        self.registers.reset(function);
        self.moves.reset();
    }

    /// Where a value is now.
    #[inline]
    pub(crate) fn source(
        &self,
        vreg: VReg,
        policy: &mut impl Policy,
        out: &mut Allocation,
    ) -> Result<Source, AllocError> {
        self.registers.of(vreg).map_or_else(|| policy.backing(vreg, out), |register| Ok(register.into()))
    }

    /// Makes the pending moves the edits of `edge`. `live` are the registers that its target starts with.
    pub(crate) fn finish_edge(
        &mut self,
        function: &MachineFunction,
        file: &RegisterFile,
        edge: Edge,
        live: RegSet,
        out: &mut Allocation,
    ) {
        if !self.moves.is_empty() {
            let start = out.edge_edits.len() as u32;
            let edits = self.moves.resolve(function, file, live, out);
            out.edge_edits.extend_from_slice(edits);
            out.edge_ranges[edge] = start..out.edge_edits.len() as u32;
        }
    }

    /// Places the operands of an instruction and steps over it.
    #[inline(always)]
    pub(crate) fn step(
        &mut self,
        function: &MachineFunction,
        file: &RegisterFile,
        inst: MInst,
        policy: &mut impl Policy,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        match self.step_plain(function, file, inst, policy, out) {
            Some(()) => Ok(()),
            None if self.step_fixed(function, file, inst, policy, out).is_some() => Ok(()),
            None => self.step_general(function, file, inst, policy, out),
        }
    }

    /// The usual call or return: each operand is fixed to a register of its own, each read is in a register or is a
    /// constant that ends here, the copies can run in any order, and nothing must make way. Otherwise changes nothing.
    #[inline(never)]
    fn step_fixed(
        &mut self,
        function: &MachineFunction,
        file: &RegisterFile,
        inst: MInst,
        policy: &impl Policy,
        out: &mut Allocation,
    ) -> Option<()> {
        let (range, operands) = (function.operand_range(inst), function.operands(inst));
        let [mut reads, mut defs, mut dying, mut sources, mut loaded] = [RegSet::EMPTY; 5];
        for (operand, place) in operands.iter().zip(&mut out.places[range.clone()]) {
            let (Constraint::Fixed(register), info) = (operand.constraint, function.vreg(operand.vreg))
            else {
                return None;
            };
            let claimed = match operand.role {
                Role::Read => &mut reads,
                Role::Def => &mut defs,
                Role::LateRead | Role::EarlyDef => return None,
            };
            if !(file.allocatable[info.class as usize] - *claimed).contains(register) {
                return None;
            }
            (*claimed, *place) = (claimed.with(register), register.into());
            if operand.role == Role::Read {
                let (current, survives) = (self.registers.of(operand.vreg), policy.survives(operand.vreg));
                if current.is_none() && (survives || info.recipe.is_none()) {
                    return None;
                }
                dying |= set_of(current.filter(|_| !survives));
                if current != Some(register) {
                    (sources, loaded) = (sources | set_of(current), loaded.with(register));
                }
            }
        }
        let displaced = ((function.clobbers(inst) | defs | loaded) & self.registers.occupied) - dying;
        if !(displaced | (sources & loaded)).is_empty() {
            return None;
        }
        out.written |= loaded | defs;
        let placed = || {
            operands
                .iter()
                .zip(&out.places[range.clone()])
                .filter_map(|(operand, place)| Some((operand, place.register()?)))
        };
        if !loaded.is_empty() {
            for (&Operand { vreg, .. }, to) in
                placed().filter(|(read, to)| !read.is_def() && loaded.contains(*to))
            {
                out.edits.push((
                    inst,
                    match self.registers.of(vreg) {
                        Some(from) => {
                            Edit::Move { from: from.into(), to: to.into(), bytes: function.vreg(vreg).bytes }
                        }
                        None => Edit::Materialize { vreg, to },
                    },
                ));
            }
        }
        self.registers.release(dying);
        for (def, register) in placed().filter(|(def, _)| def.is_def() && policy.survives(def.vreg)) {
            self.registers.assign(register, def.vreg);
        }
        Some(())
    }

    /// The usual case: every read is in a register, and one is free for the only def. Otherwise changes nothing.
    #[inline(always)]
    fn step_plain(
        &mut self,
        function: &MachineFunction,
        file: &RegisterFile,
        inst: MInst,
        policy: &impl Policy,
        out: &mut Allocation,
    ) -> Option<()> {
        if !function.clobbers(inst).is_empty() {
            return None;
        }
        let (range, operands) = (function.operand_range(inst), function.operands(inst));
        let (mut dying, mut late, mut def) = (RegSet::EMPTY, RegSet::EMPTY, None);
        for (index, (operand, place)) in operands.iter().zip(&mut out.places[range.clone()]).enumerate() {
            if matches!(operand.constraint, Constraint::Fixed(_)) {
                return None;
            } else if operand.is_def() {
                if operand.role == Role::EarlyDef || def.replace(index).is_some() {
                    return None;
                }
            } else {
                let register = self.registers.of(operand.vreg)?;
                *place = register.into();
                dying.0 |= u64::from(!policy.survives(operand.vreg)) << register.index();
                late.0 |= u64::from(operand.role == Role::LateRead) << register.index();
            }
        }
        let Some(index) = def else {
            self.registers.release(dying);
            return Some(());
        };
        let Operand { vreg, constraint, .. } = operands[index];
        let free =
            file.allocatable[function.vreg(vreg).class as usize] - (self.registers.occupied - dying) - late;
        if free.is_empty() || policy.insists(vreg).is_some_and(|register| !free.contains(register)) {
            return None;
        }
        let preferred = preferred_registers(constraint, |read| out.places[range.start + read].register());
        let register = policy.choose(vreg, free, preferred & free, out);
        out.places[range.start + index] = register.into();
        out.written = out.written.with(register);
        self.registers.release(dying);
        if policy.survives(vreg) {
            self.registers.assign(register, vreg);
        }
        Some(())
    }

    #[inline(never)]
    fn step_general(
        &mut self,
        function: &MachineFunction,
        file: &RegisterFile,
        inst: MInst,
        policy: &mut impl Policy,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        let (first, operands) = (function.operand_range(inst).start, function.operands(inst));
        let clobbers = function.clobbers(inst);
        let mut claims = Claims::default();
        let mut stages = 0u8;
        for (index, &operand) in operands.iter().enumerate() {
            if let Some(register) = self.registers.of(operand.vreg) {
                claims.operands = claims.operands.with(register);
                claims.dying.0 |= u64::from(!policy.survives(operand.vreg)) << register.index();
            }
            let Constraint::Fixed(register) = operand.constraint else {
                stages |= Stage::of(operand, function).map_or(0, |stage| 1 << stage as u8);
                continue;
            };
            if !file.allocatable[function.vreg(operand.vreg).class as usize].contains(register) {
                return Err(AllocError::Unavailable(inst, register));
            }
            let repeats = |role: Option<Role>| {
                operands[..index].iter().any(|other| {
                    (other.vreg, other.constraint) == (operand.vreg, operand.constraint)
                        && role.is_none_or(|role| role == other.role)
                })
            };
            let late = operand.role == Role::LateRead;
            if operand.role != Role::Def && claims.before.contains(register) && !repeats(None)
                || operand.role != Role::Read
                    && claims.after.contains(register)
                    && !repeats(Some(Role::LateRead))
                || late && clobbers.contains(register)
            {
                return Err(AllocError::Conflict(inst, register));
            }
            self.claim(function, operand, register, &mut claims, policy, out)?;
            out.places[first + index] = register.into();
        }
        for stage in [Stage::Throughout, Stage::Read, Stage::Def, Stage::ReadOrSlot] {
            if stages & 1 << stage as u8 == 0 {
                continue;
            }
            for (index, &operand) in operands.iter().enumerate() {
                if Stage::of(operand, function) == Some(stage) {
                    let place = self.pick(function, file, inst, index, &claims, policy, out)?;
                    if let Some(register) = place.register() {
                        self.claim(function, operand, register, &mut claims, policy, out)?;
                    }
                    out.places[first + index] = place;
                }
            }
        }

        let destroyed = clobbers | claims.defs;
        let loaded = self.moves.destinations();
        let displaced = ((destroyed | loaded) & self.registers.occupied) - claims.dying;
        let mut kept = smallvec::SmallVec::<[(PReg, VReg); 8]>::new();
        if !(loaded - destroyed).is_empty() {
            for (operand, place) in operands.iter().zip(&out.places[first..]) {
                if let Some(register) =
                    place.register().filter(|&register| (loaded - destroyed).contains(register))
                    && !operand.is_def()
                    && self.registers.of(operand.vreg).is_none_or(|old| displaced.contains(old))
                    && policy.survives(operand.vreg)
                    && kept.iter().all(|&(_, vreg)| vreg != operand.vreg)
                {
                    kept.push((register, operand.vreg));
                }
            }
        }
        let mut taken = (self.registers.occupied - claims.dying) | claims.before | destroyed;
        for old in displaced.iter() {
            let vreg = self.registers.held(old);
            let info = function.vreg(vreg);
            if kept.iter().any(|&(_, other)| other == vreg) {
                continue;
            }
            if let Some(new) = policy.refuge(vreg, file.allocatable[info.class as usize] - taken, out) {
                taken = taken.with(new);
                self.moves.push(old.into(), new.into(), info.class, info.bytes);
                kept.push((new, vreg));
            } else {
                policy.spill(vreg, old, out);
            }
        }
        if !self.moves.is_empty() {
            let edits = self.moves.resolve(function, file, self.registers.occupied | claims.before, out);
            out.edits.extend(edits.iter().map(|&edit| (inst, edit)));
        }
        self.registers.release(claims.dying | displaced);
        kept.into_iter().for_each(|(register, vreg)| self.registers.assign(register, vreg));
        if !claims.defs.is_empty() {
            out.written |= claims.defs;
            for (operand, place) in operands.iter().zip(&out.places[first..]) {
                if let Some(register) =
                    place.register().filter(|_| operand.is_def() && policy.survives(operand.vreg))
                {
                    self.registers.assign(register, operand.vreg);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn claim(
        &mut self,
        function: &MachineFunction,
        operand: Operand,
        register: PReg,
        claims: &mut Claims,
        policy: &mut impl Policy,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        if operand.is_def() {
            claims.defs = claims.defs.with(register);
        } else if !claims.before.contains(register) {
            let (info, from) = (function.vreg(operand.vreg), self.source(operand.vreg, policy, out)?);
            self.moves.push(from, register.into(), info.class, info.bytes);
        }
        if operand.role != Role::Def {
            claims.before = claims.before.with(register);
        }
        if operand.role != Role::Read {
            claims.after = claims.after.with(register);
        }
        Ok(())
    }

    /// Finds a place for an operand that is not fixed.
    #[expect(clippy::too_many_arguments, reason = "one step of `step_general`, with all its context")]
    fn pick(
        &self,
        function: &MachineFunction,
        file: &RegisterFile,
        inst: MInst,
        index: usize,
        claims: &Claims,
        policy: &mut impl Policy,
        out: &mut Allocation,
    ) -> Result<Place, AllocError> {
        let (first, operands) = (function.operand_range(inst).start, function.operands(inst));
        let operand = operands[index];
        let stage = Stage::of(operand, function);
        let destroyed = function.clobbers(inst) | claims.defs;
        let class = file.allocatable[function.vreg(operand.vreg).class as usize];
        let placed = |other: usize| {
            let other_stage = Stage::of(operands[other], function);
            let done =
                (other_stage.map(|stage| stage as u8), other) < (stage.map(|stage| stage as u8), index);
            out.places[first + other].register().filter(|_| done)
        };
        let mut allowed = match operand.role {
            Role::Read => class - claims.before,
            Role::Def => class - destroyed - claims.after,
            Role::LateRead | Role::EarlyDef => class - claims.before - destroyed,
        };
        let mut occupied = self.registers.occupied;
        let mut preferred = RegSet::EMPTY;
        if operand.is_def() {
            if let Some(register) =
                policy.insists(operand.vreg).filter(|&register| allowed.contains(register))
            {
                return Ok(register.into());
            }
            preferred = preferred_registers(operand.constraint, |read| {
                placed(read).or(self.registers.of(operands[read].vreg))
            });
            if operand.role == Role::Def {
                // A copy that was made for a read may be overwritten; a value that was just reloaded is better kept.
                occupied = occupied - claims.dying - self.moves.destinations();
                for (other, read) in operands.iter().enumerate().filter(|(_, other)| !other.is_def()) {
                    if let Some(register) = placed(other).filter(|&register| !preferred.contains(register))
                        && self.registers.of(read.vreg).is_none()
                        && policy.survives(read.vreg)
                    {
                        occupied = occupied.with(register);
                    }
                }
            }
        } else {
            let intact = |register: &PReg| operand.role == Role::Read || !destroyed.contains(*register);
            let same = (0..operands.len()).filter(|&other| operands[other].vreg == operand.vreg);
            let current = self.registers.of(operand.vreg);
            if let Some(register) =
                same.filter_map(placed).find(intact).or(current.filter(|&r| allowed.contains(r)))
            {
                return Ok(register.into());
            }
            if stage == Some(Stage::ReadOrSlot) {
                allowed = allowed - occupied;
                if current.is_none() || allowed.is_empty() {
                    current.into_iter().for_each(|register| policy.spill(operand.vreg, register, out));
                    if let Source::Place(slot) = policy.backing(operand.vreg, out)? {
                        return Ok(slot);
                    }
                }
            }
        }
        let free = allowed - occupied;
        let register = if !free.is_empty() {
            policy.choose(operand.vreg, free, preferred & free, out)
        } else if !((allowed & self.registers.occupied) - claims.operands - claims.before).is_empty() {
            policy.victim(
                (allowed & self.registers.occupied) - claims.operands - claims.before,
                &self.registers,
            )
        } else {
            (allowed & preferred).first().or(allowed.first()).ok_or(AllocError::OutOfRegisters(inst))?
        };
        Ok(register.into())
    }
}
