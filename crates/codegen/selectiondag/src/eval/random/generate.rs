//! Random DAGs. Each input and output is an object of its own, whose address is an argument.

use cranelift_entity::EntityRef;
use fastrand::Rng;
use quillon_arith::{ApFloat, Signedness};
use quillon_ir::{
    Access, Align, ApInt, BinaryOp, CastOp, Flags, FloatPredicate, Inst, IntPredicate, Intrinsic, Ordering,
    RmwOp, Type,
};

use crate::{CallData, Callee, Dag, Memory, Opcode, Position, Value};

/// The most objects that one DAG may have.
pub const MAX_OBJECTS: usize = 48;

const WIDTHS: [u32; 24] =
    [1, 1, 2, 7, 8, 8, 16, 16, 24, 32, 32, 32, 33, 48, 64, 64, 64, 65, 96, 128, 128, 129, 256, 330];
const FLOATS: [Type; 8] =
    [Type::F16, Type::BF16, Type::F32, Type::F32, Type::F64, Type::F64, Type::F80, Type::F128];
const LENGTHS: [u32; 14] = [1, 2, 2, 3, 4, 4, 4, 5, 6, 8, 8, 12, 16, 35];

/// A place that the DAG reads or writes.
pub struct Object {
    /// What it holds.
    pub ty: Type,
    /// Its alignment.
    pub align: Align,
    /// Whether its lanes should be small numbers below this, if it is an input.
    pub bound: Option<u32>,
}

/// Makes DAGs of any operations on any types.
pub struct Generator<'a, 'm> {
    dag: &'a mut Dag<'m>,
    rng: Rng,
    objects: Vec<Object>,
    pool: Vec<Value>,
}

/// Starts an empty DAG with an entry whose arguments are the addresses of the objects.
pub fn start_dag(dag: &mut Dag) {
    let (block, own) = (dag.add_block(), dag.add_call(CallData::new(Callee::Operand)));
    dag.set_position(Position::End(block));
    dag.push_multi(Opcode::Entry(own), &[dag.pointer_type(); MAX_OBJECTS], &[]);
}

/// Bits for one lane, leaning towards the ends of ranges and of limbs.
pub fn random_lane(rng: &mut Rng, ty: Type, bound: Option<u32>) -> ApInt {
    let width = ty.scalar_bits();
    if let Some(bound) = bound {
        return ApInt::from_u64(width, rng.u32(..bound).into());
    }
    let Some(format) = ty.float_format() else {
        let words: Vec<u64> = (0..width.div_ceil(64)).map(|_| rng.u64(..)).collect();
        let (noise, position) = (ApInt::from_words(width, &words), rng.u32(..width));
        let value = match rng.u8(..8) {
            0 => ApInt::from_i64(width, rng.i64(0..3)),
            1 => ApInt::signed_min(width),
            2 => ApInt::single_bit(width, position).plus(rng.i64(-1..2)),
            3 => noise.lshr(position),
            // At or next to a tie, when it is rounded to a float.
            4 => {
                ApInt::single_bit(width, position).lshr([8, 11, 24, 53][rng.usize(..4)]).plus(rng.i64(0..2))
                    | ApInt::single_bit(width, position)
            }
            _ => noise,
        };
        return if rng.u8(..4) == 0 { !value } else { value };
    };
    let number =
        ApFloat::from_int(format, &random_lane(rng, Type::I128, None), Signedness::Unsigned).frexp().0;
    let value = match rng.u8(..12) {
        0 => ApFloat::zero(format),
        1 => [ApFloat::infinity(format), ApFloat::nan(format), ApFloat::largest(format)][rng.usize(..3)],
        2 => number.ldexp(1 - format.max_exponent() - rng.i32(0..8)),
        3 => ApFloat::one(format).ldexp(WIDTHS[rng.usize(..WIDTHS.len())] as i32 - rng.i32(0..2)),
        4 | 5 => number.ldexp(rng.i32(-140..340)),
        6 | 7 => number.ldexp(rng.i32(0..66)),
        _ => number.ldexp(rng.i32(-3..12)),
    };
    value.with_sign(rng.u8(..3) == 0).to_int_bits()
}

impl<'a, 'm> Generator<'a, 'm> {
    /// Fills an empty DAG, and lists its objects.
    pub fn generate(dag: &'a mut Dag<'m>, seed: u64) -> Vec<Object> {
        start_dag(dag);
        let mut this = Self { dag, rng: Rng::with_seed(seed), objects: Vec::new(), pool: Vec::new() };
        this.dag.strict_float = this.rng.u8(..8) == 0;
        let lanes = (this.rng.u8(..5) < 3).then(|| this.pick(&LENGTHS));
        let types = [this.int(lanes), this.int(lanes), this.float(lanes)];
        for _ in 0..this.rng.u8(1..4) {
            for result in this.operation(types) {
                let result = this.carry(result);
                let (address, memory) = this.object(this.dag.type_of(result), None);
                this.dag.store(result, address, memory);
                // Which NaN an operation gives is not fixed, so floats go no further.
                this.pool.extend(this.dag.type_of(result).scalar().is_int().then_some(result));
            }
        }
        this.dag.push(Opcode::Return, Type::VOID, &[]);
        this.objects
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn int(&mut self, lanes: Option<u32>) -> Type {
        let Some(lanes) = lanes else { return Type::int(self.pick(&WIDTHS)) };
        let common = lanes > 5 || self.rng.bool();
        Type::vector(
            Type::int(if common { self.pick(&[1, 8, 16, 32, 64]) } else { self.pick(&WIDTHS[..20]) }),
            lanes,
        )
    }

    fn float(&mut self, lanes: Option<u32>) -> Type {
        let lane = self.pick(&FLOATS);
        lanes.map_or(lane, |lanes| Type::vector(lane, lanes))
    }

    fn object(&mut self, ty: Type, bound: Option<u32>) -> (Value, Memory) {
        let align = Align::covering(self.pick(&[1, 4, 16, 16]));
        let address = self.dag.result(self.dag.own_entry().0, self.objects.len());
        self.objects.push(Object { ty, align, bound });
        (address.into(), Memory::plain(align))
    }

    fn input(&mut self, ty: Type, bound: Option<u32>) -> Value {
        let cx = self.dag.cx();
        self.dag.note_type(ty);
        if self.rng.u8(..5) == 0 {
            let number = |rng: &mut Rng| {
                cx.number(&quillon_arith::Number::from_bits(
                    ty.number_type().unwrap(),
                    &random_lane(rng, ty, bound),
                ))
            };
            let lanes: Vec<_> = (0..ty.lanes()).map(|_| number(&mut self.rng)).collect();
            return if ty.is_vector() && self.rng.bool() {
                cx.aggregate(ty, &lanes)
            } else {
                cx.splat(ty, lanes[0])
            }
            .into();
        }
        let (address, memory) = self.object(ty, bound);
        self.dag.load(ty, address, memory)
    }

    fn operand(&mut self, ty: Type) -> Value {
        let earlier = self.pool.iter().copied().rfind(|&value| self.dag.type_of(value) == ty);
        match earlier {
            Some(value) if self.rng.bool() => value,
            // Compares give masks of every width.
            _ if ty.scalar() == Type::I1 && self.rng.bool() => {
                let compared = ty.with_scalar(self.pick(&[Type::I8, Type::I16, Type::I32, Type::I64]));
                let value = self.input(compared, None);
                self.dag.icmp_imm(IntPredicate::Slt, value, 0)
            }
            _ => self.input(ty, None),
        }
    }

    fn node(&mut self, opcode: Opcode, results: &[Type], types: &[Type], more: &[Value]) -> Vec<Value> {
        let operands: Vec<Value> =
            types.iter().map(|&ty| self.operand(ty)).chain(more.iter().copied()).collect();
        let node = self.dag.push_multi(opcode, results, &operands);
        self.dag.results(node).map(Value::from).collect()
    }

    /// Sometimes takes a value through a phi or a call.
    fn carry(&mut self, value: Value) -> Value {
        let (ty, callee) = (self.dag.type_of(value), self.dag.zero(self.dag.pointer_type()));
        match self.rng.u8(..12) {
            0 => {
                let (condition, other) = (self.input(Type::I1, None), self.operand(ty));
                let join = self.dag.add_block();
                self.dag.branch(condition, 0.5, (join, &[other]), (join, &[value]));
                self.dag.set_position(Position::End(join));
                self.dag.add_param(join, ty)
            }
            1 => {
                let call = self.dag.add_call(CallData::new(Callee::Operand));
                self.dag.node(Opcode::Call(call), ty, &[value, callee])
            }
            2 => {
                let call =
                    self.dag.add_call(CallData { pad: Some(Inst::new(0)), ..CallData::new(Callee::Operand) });
                let invoke = self.dag.push_multi(
                    Opcode::Invoke(call),
                    &[ty, self.dag.pointer_type(), Type::I32],
                    &[value, callee],
                );
                let (from, normal, pad) =
                    (self.dag.current_block(), self.dag.add_block(), self.dag.add_block());
                self.dag.add_edge(from, normal, &[invoke.into()], 1.0);
                self.dag.add_edge(from, pad, &[self.dag.result(invoke, 2).into()], 0.0);
                self.dag.add_param(pad, Type::I32);
                self.dag.set_position(Position::End(pad));
                self.dag.push(Opcode::Unreachable, Type::VOID, &[]);
                self.dag.set_position(Position::End(normal));
                self.dag.add_param(normal, ty)
            }
            _ => value,
        }
    }

    fn operation(&mut self, [int, other, float]: [Type; 3]) -> Vec<Value> {
        let (any, mask) = (self.pick(&[int, int, float]), int.with_scalar(Type::I1));
        match self.rng.u8(..20) {
            0..3 => {
                let op = self.pick(BinaryOp::ALL);
                let ty = if op.is_float() { float } else { int };
                let second = if op.is_shift() {
                    self.input(ty, Some(ty.scalar_bits()))
                } else {
                    self.divisor(op.is_division(), ty)
                };
                self.node(Opcode::Binary(op), &[ty], &[ty], &[second])
            }
            3..7 => self.int_intrinsic(int, other),
            7..9 => self.float_intrinsic(float, int),
            9 => {
                let (on_ints, on_floats) = (self.pick(&IntPredicate::ALL), self.pick(&FloatPredicate::ALL));
                let float_compare = self.pick(&[Opcode::FCmp(on_floats), Opcode::FCmpSignaling(on_floats)]);
                self.node(
                    if any == int { Opcode::ICmp(on_ints) } else { float_compare },
                    &[mask],
                    &[any, any],
                    &[],
                )
            }
            10 => match self.rng.u8(..4) {
                0 => self.node(Opcode::Freeze, &[any], &[any], &[]),
                1 => self.node(Opcode::Select, &[any], &[Type::I1, any, any], &[]),
                _ => self.node(Opcode::Select, &[any], &[mask, any, any], &[]),
            },
            11..14 => {
                let second_float = float.with_scalar(self.pick(&FLOATS));
                let to = self.pick(&[other, other, second_float]);
                self.cast(any, to)
            }
            14 => self.bitcast(any),
            _ if int.is_vector() => self.vector_operation(any),
            15 | 16 => self.atomic(float),
            17 => self.bitcast(any),
            _ => {
                let double = Type::int(2 * int.bits());
                match self.pick(&[
                    Opcode::UMulWide,
                    Opcode::SMulWide,
                    Opcode::AddCarry,
                    Opcode::SubBorrow,
                    Opcode::Pair,
                    Opcode::Half { high: true },
                ]) {
                    opcode @ (Opcode::UMulWide | Opcode::SMulWide) => {
                        self.node(opcode, &[int, int], &[int, int], &[])
                    }
                    Opcode::Pair => self.node(Opcode::Pair, &[double], &[int, int], &[]),
                    opcode @ Opcode::Half { .. } => self.node(opcode, &[int], &[double], &[]),
                    opcode => self.node(opcode, &[int, mask], &[int, int, mask], &[]),
                }
            }
        }
    }

    /// A second operand. One lane of zero would make a whole division undefined.
    fn divisor(&mut self, divides: bool, ty: Type) -> Value {
        let value = self.operand(ty);
        if divides && ty.is_vector() { self.dag.binary_imm(BinaryOp::Or, value, 1) } else { value }
    }

    fn int_intrinsic(&mut self, ty: Type, other: Type) -> Vec<Value> {
        use Intrinsic::*;
        let op = self.pick(&Intrinsic::ALL[..Sqrt as usize]);
        let (opcode, width) = (Opcode::Intrinsic(op), ty.scalar_bits());
        let last = match op {
            Abs | Ctlz | Cttz => self.dag.int(Type::I1, self.rng.i64(0..2)),
            SShlSat | UShlSat => self.input(ty, Some(width)),
            SCmp | UCmp if other.scalar_bits() > 1 => return self.node(opcode, &[other], &[ty, ty], &[]),
            SCmp | UCmp => return Vec::new(),
            Bswap if !width.is_multiple_of(16) => return Vec::new(),
            _ if op.overflow_op().is_some() => {
                return self.node(opcode, &[ty, ty.with_scalar(Type::I1)], &[ty, ty], &[]);
            }
            _ if op.is_immediate(2) => {
                let more = [self.divisor(true, ty), self.dag.int(Type::I32, self.rng.u32(..width).into())];
                return self.node(opcode, &[ty], &[ty], &more);
            }
            _ => self.operand(ty),
        };
        self.node(opcode, &[ty], &vec![ty; op.arity() - 1], &[last])
    }

    fn float_intrinsic(&mut self, ty: Type, int: Type) -> Vec<Value> {
        use Intrinsic::*;
        let op = self.pick(&[
            Sqrt,
            FAbs,
            Floor,
            Ceil,
            Trunc,
            Rint,
            NearbyInt,
            Round,
            RoundEven,
            Canonicalize,
            CopySign,
            MinNum,
            MaxNum,
            Minimum,
            Maximum,
            MinimumNum,
            MaximumNum,
            Fma,
            Fma,
            Ldexp,
            Frexp,
            LRint,
            LLRound,
            FpToSiSat,
            FpToSiSat,
            FpToUiSat,
            FpToUiSat,
            IsFpClass,
            IsFpClass,
            PowI,
        ]);
        let opcode = Opcode::Intrinsic(op);
        match op {
            PowI if ty.scalar_bits() > 16 => {
                let exponent = self.input(Type::I32, Some(9));
                self.node(opcode, &[ty], &[ty], &[exponent])
            }
            PowI => self.node(Opcode::FNeg, &[ty], &[ty], &[]),
            Ldexp => self.node(opcode, &[ty], &[ty, int], &[]),
            Frexp => self.node(opcode, &[ty, ty.with_scalar(Type::I32)], &[ty], &[]),
            LRint | LLRound => self.node(opcode, &[ty.with_scalar(Type::I64)], &[ty], &[]),
            FpToSiSat | FpToUiSat => self.node(opcode, &[int], &[ty], &[]),
            IsFpClass => {
                let classes = self.dag.int(Type::I32, self.rng.i64(0..0x400));
                self.node(opcode, &[ty.with_scalar(Type::I1)], &[ty], &[classes])
            }
            _ => self.node(opcode, &[ty], &vec![ty; op.arity()], &[]),
        }
    }

    fn cast(&mut self, from: Type, to: Type) -> Vec<Value> {
        use CastOp::*;
        let choices: &[CastOp] = match (from.scalar().is_int(), to.scalar().is_int(), from.bits() < to.bits())
        {
            (true, false, _) => &[SiToFp, UiToFp],
            (false, true, _) => &[FpToSi, FpToUi],
            _ if from.bits() == to.bits() => return Vec::new(),
            (true, true, true) => &[ZExt, SExt],
            (true, true, false) => &[Trunc],
            (.., true) => &[FpExt],
            _ => &[FpTrunc],
        };
        let op = self.pick(choices);
        self.node(Opcode::Cast(op), &[to], &[from], &[])
    }

    /// There and back. Not all bits are an `x86_fp80`, so that is only ever the type to begin with.
    fn bitcast(&mut self, from: Type) -> Vec<Value> {
        let lanes = [1, 2, 3, 8, 16, 24, 32, 64, 128].map(Type::int).into_iter().chain([
            Type::F16,
            Type::F32,
            Type::F64,
            Type::F128,
        ]);
        let fitting =
            lanes.filter(|lane| from.bits().is_multiple_of(lane.bits()) && from.bits() / lane.bits() <= 70);
        let mut choices: Vec<Type> =
            fitting.flat_map(|lane| [lane, Type::vector(lane, from.bits() / lane.bits())]).collect();
        choices.retain(|ty| ty.bits() == from.bits());
        choices.extend([Type::int(from.bits()); 2]);
        let (to, source) = (self.pick(&choices), self.operand(from));
        let there = self.dag.bitcast(source, to);
        vec![there, self.dag.bitcast(there, from)]
    }

    fn vector_operation(&mut self, ty: Type) -> Vec<Value> {
        let (lane, lanes, pointer) = (ty.scalar(), ty.lanes(), self.dag.pointer_type());
        let part = Type::vector(lane, self.rng.u32(1..=lanes));
        let first = self.rng.u32(..lanes / part.lanes()) * part.lanes();
        match self.rng.u8(..14) {
            0 => {
                let index = self.input(pointer, Some(lanes + 1));
                self.node(Opcode::ExtractElement, &[lane], &[ty], &[index])
            }
            1 => {
                let index = self.input(pointer, Some(lanes + 1));
                self.node(Opcode::InsertElement, &[ty], &[ty, lane], &[index])
            }
            2 | 3 => {
                let picks: Vec<_> = (0..lanes)
                    .map(|_| Some(self.rng.u16(..2 * lanes as u16)).filter(|_| self.rng.u8(..40) != 0))
                    .collect();
                let mask = self.dag.add_mask(&picks);
                self.node(Opcode::Shuffle(mask), &[ty], &[ty, ty], &[])
            }
            4 => self.node(Opcode::Concat, &[Type::vector(lane, 2 * lanes)], &[ty, ty], &[]),
            5 if part != ty => self.node(Opcode::ExtractSubvector(first), &[part], &[ty], &[]),
            6 if part != ty => self.node(Opcode::InsertSubvector(first), &[ty], &[ty, part], &[]),
            5..=7 => {
                let opcode = self.pick(&[Opcode::Splat, Opcode::ScalarToVector]);
                self.node(opcode, &[ty], &[lane], &[])
            }
            8 => {
                let scalars = [(); 3].map(|()| self.operand(lane));
                let picked: Vec<Value> = (0..lanes).map(|_| self.pick(&scalars)).collect();
                self.node(Opcode::BuildVector, &[ty], &[], &picked)
            }
            9..12 => self.reduction(ty),
            _ => self.masked(ty),
        }
    }

    fn reduction(&mut self, ty: Type) -> Vec<Value> {
        use Intrinsic::*;
        let range = if ty.scalar().is_int() {
            ReduceAdd as usize..ReduceFAdd as usize
        } else {
            ReduceFAdd as usize..VectorReverse as usize
        };
        let op = self.pick(&Intrinsic::ALL[range]);
        if op == ReduceFAdd && ty.scalar_bits() > 16 && self.rng.bool() {
            // Sums of small whole numbers are the same in any order.
            let small = self.input(ty.with_scalar(Type::I32), Some(1000));
            let (floats, zero) = (self.dag.cast(CastOp::SiToFp, small, ty), self.dag.zero(ty.scalar()));
            return vec![self.dag.node_with(
                Opcode::Intrinsic(op),
                Flags::REASSOC,
                ty.scalar(),
                &[zero, floats],
            )];
        }
        self.node(Opcode::Intrinsic(op), &[ty.scalar()], &[ty.scalar(), ty][2 - op.arity()..], &[])
    }

    fn masked(&mut self, ty: Type) -> Vec<Value> {
        use Intrinsic::*;
        if !ty.scalar_bits().is_multiple_of(8) {
            return self.reduction(ty);
        }
        let op = self.pick(&[
            MaskedLoad,
            MaskedStore,
            MaskedGather,
            MaskedScatter,
            MaskedExpandLoad,
            MaskedCompressStore,
        ]);
        let ((mut address, memory), stride) = (self.object(ty, None), ty.scalar_bits() / 8);
        let mut align = memory.access.align;
        if matches!(op, MaskedGather | MaskedScatter) {
            let addresses = ty.with_scalar(self.dag.pointer_type());
            let indices = self.input(addresses, Some(ty.lanes()));
            let (base, offsets) = (
                self.dag.splat(addresses, address),
                self.dag.binary_imm(BinaryOp::Mul, indices, stride.into()),
            );
            (address, align) =
                (self.dag.binary(BinaryOp::Add, base, offsets), align.at_offset(stride.into()));
        }
        let (mask, data) = (self.operand(ty.with_scalar(Type::I1)), self.operand(ty));
        match op {
            MaskedLoad | MaskedGather | MaskedExpandLoad => {
                self.node(Opcode::Masked(op, align), &[ty], &[], &[address, mask, data])
            }
            _ => self.node(Opcode::Masked(op, align), &[], &[], &[data, address, mask]),
        }
    }

    fn atomic(&mut self, float: Type) -> Vec<Value> {
        let (op, int) = (self.pick(RmwOp::ALL), Type::int(self.pick(&[8, 16, 32, 64, 128, 256])));
        let float = if float == Type::F80 { Type::vector(Type::F16, 2) } else { float };
        let ty = if op.name().starts_with('f') || op == RmwOp::Xchg && self.rng.bool() { float } else { int };
        let kind = self.rng.u8(..6);
        let bound = (kind == 2 && ty == int).then_some(2);
        let (address, memory) = self.object(ty, bound);
        let memory = Memory { access: Access { ordering: Ordering::SeqCst, ..memory.access }, ..memory };
        let value = self.input(ty, bound);
        match kind {
            0 => self.node(Opcode::Load(memory), &[ty], &[], &[address]),
            1 => self.node(Opcode::Store(memory), &[], &[], &[value, address]),
            2 if ty == int => {
                let new = self.operand(ty);
                self.node(Opcode::CmpXchg(memory), &[ty, Type::I1], &[], &[address, value, new])
            }
            _ => self.node(Opcode::AtomicRmw(op, memory), &[ty], &[], &[address, value]),
        }
    }
}
