//! Random functions: any graph, any mix of constraints.

use fastrand::Rng;
use quillon_machine::*;
use quillon_regalloc::{AllocError, FastAllocator, GlobalAllocator, check};

use crate::{CALL, FILE, p};

const KINDS: [(RegClass, u8); 4] =
    [(RegClass::Int, 4), (RegClass::Int, 8), (RegClass::Vector, 8), (RegClass::Vector, 16)];

struct Generator {
    rng: Rng,
    function: MachineFunction,
    /// The values that dominate the current point.
    available: Vec<VReg>,
}

impl Generator {
    fn fresh(&mut self) -> VReg {
        let (class, bytes) = KINDS[self.rng.usize(..KINDS.len())];
        self.function.new_vreg(class, bytes)
    }

    fn existing(&mut self, class: RegClass) -> VReg {
        let recent = if self.rng.bool() { self.available.len().saturating_sub(4) } else { 0 };
        loop {
            let from = if self.rng.u8(..4) == 0 { 0 } else { recent };
            let vreg = self.available[self.rng.usize(from..self.available.len())];
            if self.function.vreg(vreg).class == class {
                return vreg;
            }
        }
    }

    /// An instruction that has a placement, because it is built around one.
    fn instruction(&mut self) {
        let clobbers = match self.rng.u8(..10) {
            0 | 1 => CALL,
            2 => RegSet(self.rng.u64(..) & self.rng.u64(..) & 0xffff),
            _ => RegSet::EMPTY,
        };
        let plain = self.rng.bool();
        let (mut before, mut after) = (RegSet::EMPTY, RegSet::EMPTY);
        let mut operands = Vec::<Operand>::new();
        let most = if self.rng.u8(..8) == 0 { 24 } else { 4 };
        for _ in 0..self.rng.usize(..most) {
            let role =
                [Role::Read, Role::Read, Role::Def, Role::LateRead, Role::EarlyDef][self.rng.usize(..5)];
            let fresh = self.fresh();
            let class = self.function.vreg(fresh).class;
            let register =
                self.rng.choice(FILE.allocatable[class as usize].iter().collect::<Vec<_>>()).unwrap();
            let clobbered = clobbers.contains(register);
            if role != Role::Def && before.contains(register)
                || role != Role::Read && after.contains(register)
                || role == Role::LateRead && clobbered
            {
                continue;
            }
            before = if role == Role::Def { before } else { before.with(register) };
            after = if role == Role::Read { after } else { after.with(register) };
            let reads: Vec<u8> =
                (0..operands.len() as u8).filter(|&i| !operands[usize::from(i)].is_def()).collect();
            let mut operand = Operand { vreg: fresh, role, constraint: Constraint::Register };
            if !operand.is_def() {
                operand.vreg = self.existing(class);
            }
            operand.constraint = match (self.rng.u8(..4), self.rng.choice(&reads), self.rng.choice(&reads)) {
                _ if operand.is_def() && clobbered => Constraint::Fixed(register),
                (0, ..) if !plain => Constraint::Fixed(register),
                (1, ..) if !operand.is_def() => Constraint::RegisterOrSlot,
                (1, Some(&read), _) => Constraint::Prefer(read),
                (2, Some(&a), Some(&b)) if operand.is_def() => Constraint::PreferEither(a, b),
                _ => Constraint::Register,
            };
            operands.push(operand);
        }
        let inst = self.function.push_inst(&operands);
        if !clobbers.is_empty() {
            self.function.set_clobbers(inst, clobbers);
        }
        self.available.extend(operands.iter().filter(|operand| operand.is_def()).map(|operand| operand.vreg));
    }
}

/// The successors of each block of a random graph, numbered in reverse post-order.
fn graph(rng: &mut Rng, size: usize) -> Vec<Vec<usize>> {
    let successors: Vec<Vec<usize>> = (0..size)
        .map(|block| {
            let count =
                if size == 1 { 0 } else { [0, 1, 1, 2, 2, 2, 2, 4][rng.usize(usize::from(block == 0)..8)] };
            let near = |rng: &mut Rng| (block + rng.usize(1..4)).min(size - 1);
            (0..count).map(|_| if rng.u8(..4) == 0 { rng.usize(1..size) } else { near(rng) }).collect()
        })
        .collect();
    fn visit(block: usize, successors: &[Vec<usize>], seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[block], true) {
            successors[block].iter().for_each(|&next| visit(next, successors, seen, order));
            order.push(block);
        }
    }
    let mut order = Vec::new();
    visit(0, &successors, &mut vec![false; size], &mut order);
    order.reverse();
    let number = |old: &usize| order.iter().position(|block| block == old).unwrap();
    order.iter().map(|&block| successors[block].iter().map(number).collect()).collect()
}

pub fn function(seed: u64) -> MachineFunction {
    let mut rng = Rng::with_seed(seed);
    let size = rng.usize(1..24);
    let successors = graph(&mut rng, size);
    let mut dominators = vec![u32::MAX; successors.len()];
    dominators[0] = 1;
    for _ in 0..successors.len() {
        for (block, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&target| dominators[target] &= dominators[block] | 1 << target);
        }
    }
    let mut g = Generator { rng, function: MachineFunction::default(), available: Vec::new() };
    g.function.returns_twice = g.rng.u8(..8) == 0;
    let constants = KINDS.map(|(class, bytes)| g.function.new_constant(class, bytes, Recipe::from_u32(0)));
    let most_params = [1, 3, 16][g.rng.usize(..3)];
    let params: Vec<Vec<VReg>> = (0..successors.len())
        .map(|block| {
            (0..if block == 0 { 0 } else { g.rng.usize(..most_params) }).map(|_| g.fresh()).collect()
        })
        .collect();
    let mut defined = Vec::<Vec<VReg>>::new();
    for (block, targets) in successors.iter().enumerate() {
        g.available = constants.into();
        g.available.extend(
            (0..block).filter(|other| dominators[block] >> other & 1 != 0).flat_map(|other| &defined[other]),
        );
        let inherited = g.available.len();
        g.function.start_block(&params[block]);
        g.function.set_frequency([0.01, 0.5, 1.0, 8.0, 100.0][g.rng.usize(..5)]);
        g.available.extend(&params[block]);
        if block == 0 {
            let argument = g.function.new_vreg(RegClass::Int, 8);
            g.function.push_inst(&[Operand::def(argument).fixed(p(1))]);
            g.available.push(argument);
        }
        (0..g.rng.usize(1..8)).for_each(|_| g.instruction());
        for &target in targets {
            let args: Vec<VReg> =
                params[target].iter().map(|&param| g.existing(g.function.vreg(param).class)).collect();
            g.function.push_edge(MBlock::from_u32(target as u32), &args, 1.0 / targets.len() as f32);
        }
        defined.push(g.available[inherited..].into());
    }
    g.function
}

/// `QUILLON_SEEDS` asks for a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("QUILLON_SEEDS").map_or(1500, |count| count.parse().unwrap())
}

fn is_right(mut allocate: impl FnMut(&MachineFunction, &mut Allocation) -> Result<(), AllocError>) {
    let mut allocation = Allocation::default();
    for seed in seeds() {
        let function = function(seed);
        allocate(&function, &mut allocation).unwrap_or_else(|error| panic!("seed {seed}: {error:?}"));
        check(&function, &FILE, &allocation).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn the_one_pass_allocator_is_right() {
    let mut allocator = FastAllocator::default();
    is_right(|function, allocation| allocator.run(function, &FILE, allocation));
}

#[test]
fn the_global_allocator_is_right() {
    let mut allocator = GlobalAllocator::default();
    is_right(|function, allocation| allocator.run(function, &FILE, allocation));
}
