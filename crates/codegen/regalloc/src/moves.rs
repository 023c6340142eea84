//! Turns copies that happen all at once into a sequence of edits, in linear time.
//!
//! A copy runs once nothing still reads its destination. What is left then is cycles, each opened by
//! parking one value. Constants go to their registers last, so until then those registers are spare.
//! A copy into a slot from anything but a register passes through a spare one; if there is none, one is
//! borrowed.

use quillon_machine::{
    Allocation, Edit, MachineFunction, PReg, Place, RegClass, RegSet, RegisterFile, SpillSlot, VReg,
};

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Place(Place),
    Constant(VReg),
}

impl From<PReg> for Source {
    fn from(register: PReg) -> Self {
        Self::Place(register.into())
    }
}

impl Source {
    fn register(self) -> Option<PReg> {
        match self {
            Self::Place(place) => place.register(),
            Self::Constant(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Transfer {
    from: Source,
    to: Place,
    class: RegClass,
    bytes: u8,
    done: bool,
}

impl Transfer {
    fn needs_register(&self) -> bool {
        self.to.slot().is_some() && self.from.register().is_none()
    }

    fn edit(&self) -> Edit {
        match self.from {
            Source::Place(from) => Edit::Move { from, to: self.to, bytes: self.bytes },
            Source::Constant(vreg) => {
                Edit::Materialize { vreg, to: self.to.register().expect("constants go to registers") }
            }
        }
    }
}

/// What a scratch slot is for.
#[derive(Clone, Copy)]
enum Scratch {
    Cycle,
    BorrowedOld,
    BorrowedNew,
}

/// How the pending copies use one place.
#[derive(Clone, Copy, Default)]
struct Traffic {
    readers: u32,
    writer: Option<u32>,
}

/// A set of simultaneous copies, each with its own destination.
#[derive(Default)]
pub(crate) struct ParallelMoves {
    transfers: Vec<Transfer>,
    sources: RegSet,
    destinations: RegSet,
    touches_slot: bool,
    /// By place; all default between uses.
    traffic: Vec<Traffic>,
    sequence: Vec<Edit>,
    scratch: [[Option<SpillSlot>; 3]; RegClass::ALL.len()],
    widest: [Option<u8>; RegClass::ALL.len()],
}

impl ParallelMoves {
    /// Forgets the last function.
    pub(crate) fn reset(&mut self) {
        self.clear();
        self.scratch = Default::default();
        self.widest = Default::default();
    }

    fn clear(&mut self) {
        self.transfers.clear();
        (self.sources, self.destinations, self.touches_slot) = (RegSet::EMPTY, RegSet::EMPTY, false);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.transfers.is_empty()
    }

    /// The registers that the copies write.
    #[inline]
    pub(crate) fn destinations(&self) -> RegSet {
        self.destinations
    }

    /// Adds a copy, unless the value is there already.
    #[inline]
    pub(crate) fn push(&mut self, from: Source, to: Place, class: RegClass, bytes: u8) {
        if from == Source::Place(to) {
            return;
        }
        if let Some(register) = from.register() {
            self.sources = self.sources.with(register);
        }
        match to.register() {
            Some(register) => self.destinations = self.destinations.with(register),
            None => self.touches_slot = true,
        }
        self.transfers.push(Transfer { from, to, class, bytes, done: false });
    }

    /// Orders the copies and empties the set. `live` are the registers that matter afterwards.
    pub(crate) fn resolve(
        &mut self,
        function: &MachineFunction,
        file: &RegisterFile,
        live: RegSet,
        out: &mut Allocation,
    ) -> &[Edit] {
        self.sequence.clear();
        out.written |= self.destinations;
        if !self.touches_slot && (self.sources & self.destinations).is_empty() {
            self.sequence.extend(self.transfers.iter().map(Transfer::edit));
        } else {
            for class in RegClass::ALL {
                if self.transfers.iter().any(|transfer| transfer.class == class) {
                    self.resolve_class(class, function, file, live, out);
                }
            }
        }
        self.clear();
        &self.sequence
    }

    fn scratch_slot(
        &mut self,
        purpose: Scratch,
        class: RegClass,
        function: &MachineFunction,
        out: &mut Allocation,
    ) -> (Place, u8) {
        let bytes = *self.widest[class as usize].get_or_insert_with(|| {
            let infos = (0..function.vreg_count() as u32).map(|index| function.vreg(VReg::from_u32(index)));
            infos.filter(|info| info.class == class).map(|info| info.slot_bytes()).max().unwrap_or(8)
        });
        let slot = &mut self.scratch[class as usize][purpose as usize];
        if function.returns_twice {
            *slot = None;
        }
        ((*slot.get_or_insert_with(|| out.slots.push(bytes))).into(), bytes)
    }

    /// Frees `register` for the duration. Returns the edit that gives it its final value.
    fn borrow(
        &mut self,
        register: PReg,
        class: RegClass,
        function: &MachineFunction,
        out: &mut Allocation,
    ) -> Edit {
        let (old, bytes) = self.scratch_slot(Scratch::BorrowedOld, class, function, out);
        self.sequence.push(Edit::Move { from: register.into(), to: old, bytes });
        let mut restore = Edit::Move { from: old, to: register.into(), bytes };
        for index in 0..self.transfers.len() {
            if self.transfers[index].from == register.into() {
                self.transfers[index].from = Source::Place(old);
            }
            if self.transfers[index].to == register.into() {
                let (new, _) = self.scratch_slot(Scratch::BorrowedNew, class, function, out);
                self.transfers[index].to = new;
                restore = Edit::Move { from: new, to: register.into(), bytes: self.transfers[index].bytes };
            }
        }
        restore
    }

    fn resolve_class(
        &mut self,
        class: RegClass,
        function: &MachineFunction,
        file: &RegisterFile,
        live: RegSet,
        out: &mut Allocation,
    ) {
        let is_last = |transfer: &Transfer| {
            matches!(transfer.from, Source::Constant(_)) && transfer.to.register().is_some()
        };
        let registers = file.allocatable[class as usize];
        let mut spare = registers - live - self.destinations;
        let (mut needs_register, mut loads, mut stores) = (false, false, false);
        for transfer in self.transfers.iter().filter(|transfer| transfer.class == class) {
            needs_register |= transfer.needs_register();
            loads |= matches!(transfer.from, Source::Place(place) if place.slot().is_some());
            stores |= transfer.to.slot().is_some();
            if let Some(register) = transfer.to.register().filter(|_| is_last(transfer)) {
                spare = spare.with(register);
            }
        }
        spare = spare - self.sources;
        let paid_for = spare - (file.callee_saved - out.written);
        let mut temporary = paid_for.first().or(spare.first());
        let mut restore = None;
        // A cycle through a slot cannot be opened without a register either.
        if (needs_register || loads && stores) && temporary.is_none() {
            temporary = (registers - self.destinations).first().or(registers.first());
            restore = temporary.map(|register| self.borrow(register, class, function, out));
        }

        let pending = |transfer: &Transfer| transfer.class == class && !transfer.done && !is_last(transfer);
        // One more for the slot that opens cycles.
        self.traffic.resize(self.traffic.len().max(PReg::COUNT + out.slots.len() + 1), Traffic::default());
        for (index, transfer) in self.transfers.iter().enumerate().filter(|(_, transfer)| pending(transfer)) {
            self.traffic[transfer.to.index()].writer = Some(index as u32);
            if let Source::Place(from) = transfer.from {
                self.traffic[from.index()].readers += 1;
            }
        }
        for index in 0..self.transfers.len() {
            let transfer = &self.transfers[index];
            if pending(transfer) && self.traffic[transfer.to.index()].readers == 0 {
                self.run_chain(index, temporary, out);
            }
        }
        for index in 0..self.transfers.len() {
            let transfer = self.transfers[index];
            let Source::Place(from) = transfer.from else { continue };
            if !pending(&transfer) {
                continue;
            }
            let parked = match temporary.filter(|_| !needs_register && restore.is_none()) {
                Some(register) => register.into(),
                None => self.scratch_slot(Scratch::Cycle, class, function, out).0,
            };
            self.emit(Transfer { to: parked, ..transfer }, temporary, out);
            self.transfers[index].from = Source::Place(parked);
            self.traffic.resize(self.traffic.len().max(parked.index() + 1), Traffic::default());
            self.traffic[parked.index()].readers = 1;
            self.traffic[from.index()].readers = 0;
            let next = self.traffic[from.index()].writer.expect("what is left is cycles");
            self.run_chain(next as usize, temporary, out);
        }
        self.sequence.extend(restore);
        let constants = self.transfers.iter().filter(|transfer| transfer.class == class && is_last(transfer));
        self.sequence.extend(constants.map(Transfer::edit));
    }

    /// Runs a copy, then the one that overwrites its source if that was waiting only for it, and so on.
    fn run_chain(&mut self, first: usize, temporary: Option<PReg>, out: &mut Allocation) {
        let mut next = Some(first);
        while let Some(index) = next.take() {
            let transfer = self.transfers[index];
            self.transfers[index].done = true;
            self.traffic[transfer.to.index()].writer = None;
            self.emit(transfer, temporary, out);
            if let Source::Place(from) = transfer.from {
                let traffic = &mut self.traffic[from.index()];
                traffic.readers -= 1;
                next = traffic.writer.filter(|_| traffic.readers == 0).map(|index| index as usize);
            }
        }
    }

    fn emit(&mut self, mut transfer: Transfer, temporary: Option<PReg>, out: &mut Allocation) {
        if transfer.needs_register() {
            let register = temporary.expect("a register was found or borrowed");
            self.emit(Transfer { to: register.into(), ..transfer }, None, out);
            transfer.from = register.into();
        }
        if let Some(register) = transfer.to.register() {
            out.written = out.written.with(register);
        }
        self.sequence.push(transfer.edit());
    }
}
