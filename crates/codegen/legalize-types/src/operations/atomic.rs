//! Atomic accesses: as integers, as loops around a compare-and-exchange, or by `libatomic`.

use quillon_ir::IntPredicate::{Eq, Ne, Uge, Ugt};
use quillon_ir::{Access, BinaryOp, Flags, Intrinsic, Ordering, RmwOp, Type};
use quillon_selectiondag::{CodegenError, Memory, Node, Opcode, Result, Value};

use crate::{Rewriter, Values};

macro_rules! by_size {
    ($name:literal) => {
        [
            concat!($name, "_1"),
            concat!($name, "_2"),
            concat!($name, "_4"),
            concat!($name, "_8"),
            concat!($name, "_16"),
            $name,
        ]
    };
}

/// The index in a `by_size!` list of the function that takes a size and passes values by address.
const ANY_SIZE: usize = 5;

/// C's `memory_order`.
fn c_order(ordering: Ordering) -> i64 {
    match ordering {
        Ordering::Acquire => 2,
        Ordering::Release => 3,
        Ordering::AcqRel => 4,
        Ordering::SeqCst => 5,
        _ => 0,
    }
}

fn is_aligned(ty: Type, memory: Memory) -> bool {
    memory.access.align.bytes() * 8 >= ty.bits().into()
}

impl Rewriter<'_, '_> {
    fn accessed_type(&self, node: Node) -> Type {
        self.all_types(node).next().expect("an access has a result or a value to store")
    }

    pub(crate) fn atomic_of_illegal_type(&mut self, node: Node, memory: Memory) -> Result<()> {
        let ty = self.accessed_type(node);
        let is_native = ty.is_int() && is_aligned(ty, memory);
        let is_narrow = is_native && ty.bits() < self.word.bits() && ty.bits().is_power_of_two();
        let is_pair = is_native && ty.bits() == 2 * self.word.bits() && self.target.exchanges_pairs();
        match self.dag.opcode(node) {
            Opcode::Load(_) if is_narrow => self.load_parts(node, memory),
            Opcode::Store(_) if is_narrow => self.store_parts(node, memory),
            Opcode::CmpXchg(_) if is_pair => {
                let [address, expected, new] = self.dag.args(node);
                let operands: Values =
                    [address].into_iter().chain(self.parts(expected)).chain(self.parts(new)).collect();
                let types = [Type::I1, self.word, self.word];
                let results = self.emit(Opcode::CmpXchgPair(memory), Flags::empty(), &types, &operands);
                let old = self.assemble(ty, &results[1..]);
                self.replace(node, &[old, results[0]])
            }
            _ if is_pair => self.expand_atomic(node, memory),
            _ => self.call_atomic_library(node, memory),
        }
    }

    /// A load, a store or a read-modify-write, on integers and then by compare-and-exchange.
    pub(super) fn expand_atomic(&mut self, node: Node, mut memory: Memory) -> Result<()> {
        let (ty, operands) = (self.accessed_type(node), self.operands(node));
        let (int, opcode) = (Type::int(ty.bits()), self.dag.opcode(node));
        memory.access.ordering = memory.access.ordering.max(Ordering::Monotonic);
        let old = match (opcode, &operands[..]) {
            (Opcode::Load(_), _) if ty != int => self.dag.node(opcode, int, &operands),
            (Opcode::Load(_), &[address]) => {
                let zero = self.dag.zero(int);
                self.dag.node_pair(Opcode::CmpXchg(memory), [int, Type::I1], &[address, zero, zero]).0
            }
            (Opcode::Store(_), &[value, address]) => {
                let bits = self.dag.bitcast(value, int);
                match ty == int {
                    true => self.dag.push(Opcode::AtomicRmw(RmwOp::Xchg, memory), int, &[address, bits]),
                    false => self.dag.store(bits, address, memory),
                };
                return self.replace(node, &[]);
            }
            (Opcode::AtomicRmw(RmwOp::Xchg, _), &[address, value]) if ty != int => {
                let bits = self.dag.bitcast(value, int);
                self.dag.node(opcode, int, &[address, bits])
            }
            (Opcode::AtomicRmw(op, _), &[address, value]) => self.exchange_loop(op, address, value, memory),
            _ => return Err(self.unsupported(node)),
        };
        let old = self.dag.bitcast(old, ty);
        self.replace(node, &[old])
    }

    /// The first guess need not be read atomically: a torn one only costs a round.
    fn exchange_loop(&mut self, op: RmwOp, address: Value, value: Value, memory: Memory) -> Value {
        let (ty, int) = (self.ty(value), Type::int(self.ty(value).bits()));
        let guess =
            self.dag.load(int, address, Memory { access: Access::plain(memory.access.align), ..memory });
        self.repeat([guess], |this, [expected]| {
            let old = this.dag.bitcast(expected, ty);
            let new = this.updated(op, old, value);
            let new = this.dag.bitcast(new, int);
            let (found, done) =
                this.dag.node_pair(Opcode::CmpXchg(memory), [int, Type::I1], &[address, expected, new]);
            ([found], this.not(done))
        })[0]
    }

    fn updated(&mut self, op: RmwOp, old: Value, value: Value) -> Value {
        let intrinsic = match op {
            RmwOp::Xchg => return value,
            RmwOp::Nand => {
                let both = self.and(old, value);
                return self.not(both);
            }
            RmwOp::UIncWrap => {
                let (next, wraps) = (self.add(old, 1), self.icmp(Uge, old, value));
                return self.select(wraps, 0, next);
            }
            RmwOp::UDecWrap => {
                let (is_zero, is_above) = (self.icmp(Eq, old, 0), self.icmp(Ugt, old, value));
                let (next, wraps) = (self.sub(old, 1), self.or(is_zero, is_above));
                return self.select(wraps, value, next);
            }
            RmwOp::USubCond => {
                let (difference, borrows) = self.checked(Intrinsic::USubOverflow, old, value);
                return self.select(borrows, old, difference);
            }
            RmwOp::Max => Intrinsic::SMax,
            RmwOp::Min => Intrinsic::SMin,
            RmwOp::UMax => Intrinsic::UMax,
            RmwOp::UMin => Intrinsic::UMin,
            RmwOp::USubSat => Intrinsic::USubSat,
            RmwOp::FMax => Intrinsic::MaxNum,
            RmwOp::FMin => Intrinsic::MinNum,
            RmwOp::FMaximum => Intrinsic::Maximum,
            RmwOp::FMinimum => Intrinsic::Minimum,
            _ => {
                return self.dag.binary(
                    BinaryOp::from_name(op.name()).expect("the rest are instructions"),
                    old,
                    value,
                );
            }
        };
        self.intrinsic(intrinsic, old, value)
    }

    pub(super) fn call_atomic_library(&mut self, node: Node, memory: Memory) -> Result<()> {
        let (ty, opcode, operands) = (self.accessed_type(node), self.dag.opcode(node), self.operands(node));
        if !ty.is_int() || matches!(opcode, Opcode::AtomicRmw(..)) {
            return self.expand_atomic(node, memory);
        } else if memory.space != 0 {
            return Err(CodegenError::unsupported(
                "a wide or misaligned atomic access outside address space 0",
            ));
        }
        let bytes = ty.bits().div_ceil(8);
        let is_sized =
            is_aligned(ty, memory) && bytes.is_power_of_two() && ty.bits() <= (2 * self.word.bits()).min(128);
        let variant = if is_sized { bytes.ilog2() as usize } else { ANY_SIZE };
        let order = |ordering| self.dag.int(Type::I32, c_order(ordering));
        let (success, failure) = match memory.access.ordering {
            // The one ordering stands for both of a compare-and-exchange, and a failure may acquire.
            Ordering::Release if matches!(opcode, Opcode::CmpXchg(_)) => {
                (order(Ordering::AcqRel), order(Ordering::Acquire))
            }
            Ordering::AcqRel => (order(Ordering::AcqRel), order(Ordering::Acquire)),
            ordering => (order(ordering), order(ordering)),
        };
        let mut args = Values::new();
        args.extend((!is_sized).then(|| self.dag.int(self.dag.pointer_type(), bytes.into())));
        let pass = |this: &mut Self, value| match is_sized {
            true => this.resize(value, Type::int(ty.bits().max(32))),
            false => this.spill(value).0,
        };
        let results = match (opcode, &operands[..]) {
            (Opcode::Load(_), &[address]) if is_sized => {
                self.call(by_size!("__atomic_load")[variant], &[ty], &[address, success])
            }
            (Opcode::Load(_), &[address]) => {
                let place = self.temporary(ty.bits());
                args.extend([address, place.0, success]);
                self.call("__atomic_load", &[], &args);
                Values::from_elem(self.load_at(ty, place, 0), 1)
            }
            (Opcode::Store(_), &[value, address]) => {
                args.extend([address, pass(self, value), success]);
                self.call(by_size!("__atomic_store")[variant], &[], &args)
            }
            (_, &[address, expected, new]) => {
                let place = self.spill(expected);
                args.extend([address, place.0, pass(self, new), success, failure]);
                let done = self.call(by_size!("__atomic_compare_exchange")[variant], &[Type::I8], &args)[0];
                Values::from_slice(&[self.load_at(ty, place, 0), self.icmp(Ne, done, 0)])
            }
            _ => return Err(self.unsupported(node)),
        };
        self.replace(node, &results)
    }
}
