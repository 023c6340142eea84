//! Random DAGs mean the same before and after. `SEEDS=a..b` tries other seeds than the usual ones.

use fastrand::Rng;
use quillon_dagcombine::{Combiner, Stage};
use quillon_ir::{Align, BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Type};
use quillon_legalize_types::Legalizer;
use quillon_selectiondag::eval::random::{
    Generator, Machine, Object, RUNS, Repertoire, check_rewrite, random_lane, seeds, start_dag,
};
use quillon_selectiondag::{Dag, Hint, Memory, Opcode, Position, Value};

const BUFFER: u32 = 40;
const INTS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

/// Makes the shapes that the searches look for, and near misses of them, over two buffers of bytes.
struct Shapes<'a, 'm> {
    dag: &'a mut Dag<'m>,
    rng: Rng,
}

impl Shapes<'_, '_> {
    fn generate(dag: &mut Dag, seed: u64) -> Vec<Object> {
        start_dag(dag);
        let mut this = Shapes { dag, rng: Rng::with_seed(seed) };
        for _ in 0..4 {
            let ty = this.pick(&INTS);
            let value = match this.rng.u8(..26) {
                0 => this.joined_bytes(ty),
                1 => this.division(ty),
                2 => this.carries(ty),
                3 => this.branches(ty),
                4 => this.lanes(),
                5 => this.part_of_load(ty),
                6 => this.permuted_bytes(ty),
                7 => this.float_halves(),
                8 => this.part_of_vector(),
                9 => this.masked_copy(),
                10 => this.promoted(ty),
                11 => this.unread_bits(ty),
                12 => this.divisibility(ty),
                13 => this.hinted_selects(ty),
                14 => this.distance(ty),
                15 => this.dying_object(ty),
                16 => this.converted(),
                17 => this.small_operands(ty),
                20..23 => this.few_lanes(),
                23 => this.built_vector(),
                24 => this.reduced(),
                25 => this.lane_in_memory(),
                _ => this.run_of_stores(),
            };
            let offset = this.rng.u32(..=BUFFER - 16);
            let address = this.address(offset);
            this.dag.store(value, address, Memory::default());
        }
        this.dag.push(Opcode::Return, Type::VOID, &[]);
        [(); 2].map(|()| Object { ty: Type::vector(Type::I8, BUFFER), align: Align::ONE, bound: None }).into()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn rarely(&mut self) -> bool {
        self.rng.u8(..10) == 0
    }

    fn address(&mut self, offset: u32) -> Value {
        let buffer = usize::from(self.rarely());
        self.dag.offset(self.dag.result(self.dag.own_entry().0, buffer).into(), offset.into())
    }

    fn load_at(&mut self, ty: Type, offset: u32) -> Value {
        let address = self.address(offset);
        let value = self.dag.load(ty, address, Memory::default());
        if self.rarely() {
            let (byte, offset) = (self.constant(Type::I8), self.rng.u32(..BUFFER));
            let address = self.address(offset);
            self.dag.store(byte, address, Memory::default());
        }
        value
    }

    fn load(&mut self, ty: Type) -> Value {
        let offset = self.rng.u32(..=BUFFER - ty.bits() / 8);
        self.load_at(ty, offset)
    }

    fn constant(&mut self, ty: Type) -> Value {
        self.dag.note_type(ty);
        self.dag.ap_int(ty, &random_lane(&mut self.rng, ty, None))
    }

    fn joined_bytes(&mut self, ty: Type) -> Value {
        let (count, start, reversed) = (ty.bits() / 8, self.rng.u32(..16), self.rng.bool());
        let parts: Vec<_> = (0..count)
            .map(|index| {
                let byte = self.load_at(Type::I8, start + if reversed { count - 1 - index } else { index });
                let wide = self.dag.resize(CastOp::ZExt, byte, ty);
                self.dag.binary_imm(BinaryOp::Shl, wide, (8 * index).into())
            })
            .collect();
        parts.into_iter().reduce(|all, part| self.dag.binary(BinaryOp::Or, all, part)).unwrap()
    }

    fn permuted_bytes(&mut self, ty: Type) -> Value {
        let ([a, b], count) = ([(); 2].map(|()| self.load(ty)), i64::from(ty.bits() / 8));
        let source = self.dag.binary(BinaryOp::Add, a, b);
        let mut parts: Vec<_> = (0..count)
            .map(|to| {
                let from = if self.rarely() { self.rng.i64(0..count) } else { count - 1 - to };
                let shift = if from > to { BinaryOp::LShr } else { BinaryOp::Shl };
                let moved = self.dag.binary_imm(shift, source, 8 * (from - to).abs());
                self.dag.binary_imm(BinaryOp::And, moved, 0xff << (8 * to))
            })
            .collect();
        if self.rng.bool() {
            self.rng.shuffle(&mut parts);
        }
        parts.into_iter().reduce(|all, part| self.dag.binary(BinaryOp::Or, all, part)).unwrap()
    }

    /// Two floats, cut from a word or chosen from two loads, then negated and joined again.
    fn float_halves(&mut self) -> Value {
        let word = self.load(Type::I64);
        let [low, high] = [0, 32].map(|position| {
            let float = if self.rng.bool() {
                let shifted = self.dag.binary_imm(BinaryOp::LShr, word, self.rng.i64(0..11) * 4);
                let bits = self.dag.cast(CastOp::Trunc, shifted, Type::I32);
                self.dag.bitcast(bits, Type::F32)
            } else {
                let (condition, [a, b]) =
                    (self.condition(Type::I8, 0), [(); 2].map(|()| self.load(Type::F32)));
                self.dag.select(condition, a, b)
            };
            let negated = self.dag.node(Opcode::FNeg, Type::F32, &[float]);
            let bits = self.dag.bitcast(negated, Type::I32);
            let wide = self.dag.cast(CastOp::ZExt, bits, Type::I64);
            self.dag.binary_imm(BinaryOp::Shl, wide, position)
        });
        self.dag.binary(BinaryOp::Or, low, high)
    }

    fn part_of_vector(&mut self) -> Value {
        let [narrow, wide] = [Type::I16, Type::I32].map(|lane| Type::vector(lane, 8));
        let [a, b] = [(); 2].map(|()| {
            let (lanes, extension) = (self.load(narrow), self.pick(&[CastOp::ZExt, CastOp::SExt]));
            self.dag.cast(extension, lanes, wide)
        });
        let b = if self.rarely() { self.constant(wide) } else { b };
        let (product, shift) =
            (self.dag.binary(BinaryOp::Mul, a, b), self.pick(&[BinaryOp::LShr, BinaryOp::AShr]));
        let amount = if self.rarely() { 15 } else { 16 };
        let shifted = self.dag.binary_imm(shift, product, amount);
        match self.rng.u8(..4) {
            0 => self.dag.extract_lane(shifted, self.rng.u32(..8)),
            1 => self.dag.node(
                Opcode::ExtractSubvector(4 * self.rng.u32(..2)),
                Type::vector(Type::I32, 4),
                &[shifted],
            ),
            _ => self.dag.cast(CastOp::Trunc, shifted, narrow),
        }
    }

    /// Lanewise operations and moves of lanes, over loads.
    fn vector_tree(&mut self, depth: u32) -> Value {
        let ty = Type::vector(Type::I32, 4);
        if depth == 0 {
            return self.load(ty);
        }
        let [a, b] = [depth - 1, self.rng.u32(..depth)].map(|depth| self.vector_tree(depth));
        let (span, [from, to]) = (self.pick(&[4, 8]), [(); 2].map(|()| self.rng.u32(..4)));
        let mask = [(); 4].map(|()| Some(self.rng.u16(..span)));
        match self.rng.u8(..8) {
            0 => self.dag.shuffle(a, b, &mask),
            1 => {
                let [a, b] = [a, b].map(|source| self.dag.shuffle(source, source, &mask));
                self.dag.binary(BinaryOp::Sub, a, b)
            }
            2 => {
                let lane =
                    if self.rng.bool() { self.dag.extract_lane(b, from) } else { self.load(Type::I32) };
                self.dag.node(Opcode::InsertElement, ty, &[a, lane, self.dag.int(Type::I64, to.into())])
            }
            3 => {
                let less = self.dag.icmp(IntPredicate::Slt, a, self.dag.int(ty, 7));
                self.dag.select(less, a, b)
            }
            4 => {
                let view = self.pick(&[Type::vector(Type::I16, 8), Type::vector(Type::I64, 2)]);
                let [a, b] = [a, b].map(|value| self.dag.bitcast(value, view));
                let sum = self.dag.binary(BinaryOp::Add, a, b);
                self.dag.bitcast(sum, ty)
            }
            5 => {
                let half = Type::vector(Type::I32, 2);
                let halves = [(a, from), (b, to)]
                    .map(|(whole, at)| self.dag.node(Opcode::ExtractSubvector(at & 2), half, &[whole]));
                self.dag.node(Opcode::Concat, ty, &halves)
            }
            6 => {
                let [a, b] = [a, b]
                    .map(|whole| self.dag.extract_lane(whole, from))
                    .map(|lane| self.dag.splat(ty, lane));
                self.dag.binary(BinaryOp::Mul, a, b)
            }
            _ => self.dag.intrinsic(Intrinsic::UMin, &[a, b]),
        }
    }

    fn few_lanes(&mut self) -> Value {
        let (depth, lane) = (self.rng.u32(..4), self.rng.u16(..4));
        let (vector, other) = (self.vector_tree(depth), self.pick(&[lane, 0]));
        match self.rng.u8(..3) {
            0 => self.dag.extract_lane(vector, lane.into()),
            1 => self.dag.node(
                Opcode::ExtractSubvector((lane & 2).into()),
                Type::vector(Type::I32, 2),
                &[vector],
            ),
            _ => self.dag.shuffle(vector, vector, &[lane, other, lane, lane].map(Some)),
        }
    }

    /// A vector of neighbouring loads, or of extended lanes of another.
    fn built_vector(&mut self) -> Value {
        let (count, start, loads) = (self.pick(&[2, 4, 8]), self.rng.u32(..8), self.rng.bool());
        let (source, extension) =
            (self.load(Type::vector(Type::I16, count)), self.pick(&[CastOp::ZExt, CastOp::SExt]));
        let lanes = [0, 1, 2, 3].map(|lane| {
            let lane = if self.rarely() { 0 } else { lane };
            if loads {
                return self.load_at(Type::I32, start + 4 * lane);
            }
            let word = self.dag.extract_lane(source, (start + lane) % count);
            self.dag.cast(extension, word, Type::I32)
        });
        self.dag.node(Opcode::BuildVector, Type::vector(Type::I32, 4), &lanes)
    }

    fn reduced(&mut self) -> Value {
        use Intrinsic::*;
        let (ty, reduction) = (
            Type::vector(Type::I32, 4),
            self.pick(&[ReduceAdd, ReduceOr, ReduceAnd, ReduceSMax, ReduceUMin]),
        );
        let [a, b] = [(); 2].map(|()| {
            let (bytes, extension) =
                (self.load(Type::vector(Type::I8, 4)), self.pick(&[CastOp::ZExt, CastOp::SExt]));
            let (signs, whole) = (self.dag.icmp_imm(IntPredicate::Slt, bytes, 0), self.load(ty));
            let lanes = self.pick(&[bytes, signs, whole, whole]);
            let lanes = self.dag.resize(extension, lanes, ty);
            self.dag.node(Opcode::Intrinsic(reduction), Type::I32, &[lanes])
        });
        let (op, bound) = (self.pick(&[BinaryOp::Add, BinaryOp::Or, BinaryOp::And]), self.pick(&[0, -1]));
        let both = self.dag.binary(op, a, b);
        let test = self.dag.icmp_imm(IntPredicate::Ne, both, bound);
        let test = self.dag.cast(CastOp::ZExt, test, Type::I32);
        self.pick(&[both, test])
    }

    /// Changes one lane of a vector in memory, and reads one that is chosen at run time.
    fn lane_in_memory(&mut self) -> Value {
        let (ty, offset) = (Type::vector(Type::I16, 8), self.rng.u32(..8));
        let (old, lane, at) = (self.load_at(ty, offset), self.load(Type::I16), self.rng.i64(0..8));
        let new = self.dag.node(Opcode::InsertElement, ty, &[old, lane, self.dag.int(Type::I64, at)]);
        let address = self.address(offset);
        self.dag.store(new, address, Memory::default());
        let (vector, index) = (self.load(ty), self.load(Type::I64));
        let index = self.dag.binary_imm(BinaryOp::And, index, 7);
        self.dag.node(Opcode::ExtractElement, Type::I16, &[vector, index])
    }

    fn masked_copy(&mut self) -> Value {
        let ty = Type::vector(Type::I32, 4);
        let [reads, writes] = [(); 2].map(|()| {
            let bits =
                if self.rarely() { self.load(Type::I8) } else { self.dag.int(Type::I8, self.rng.i64(0..16)) };
            let bits = self.dag.cast(CastOp::Trunc, bits, Type::int(4));
            self.dag.bitcast(bits, Type::vector(Type::I1, 4))
        });
        let ([from, to], others) = ([0, 20].map(|offset| self.address(offset)), self.constant(ty));
        let lanes =
            self.dag.node(Opcode::Masked(Intrinsic::MaskedLoad, Align::ONE), ty, &[from, reads, others]);
        let (condition, otherwise) = (self.pick(&[reads, writes]), self.constant(ty));
        let lanes = self.dag.select(condition, lanes, otherwise);
        self.dag.push(Opcode::Masked(Intrinsic::MaskedStore, Align::ONE), Type::VOID, &[lanes, to, writes]);
        lanes
    }

    fn part_of_load(&mut self, ty: Type) -> Value {
        let (word, op) = (self.load(Type::I64), self.pick(&[BinaryOp::LShr, BinaryOp::AShr]));
        let shifted = self.dag.binary_imm(op, word, 8 * self.rng.i64(0..8));
        if self.rng.bool() {
            self.dag.resize(CastOp::ZExt, shifted, ty)
        } else {
            self.dag.binary_imm(BinaryOp::And, shifted, (u64::MAX >> (64 - ty.bits())) as i64)
        }
    }

    fn run_of_stores(&mut self) -> Value {
        let (ty, start, kind) = (self.pick(&INTS), self.rng.u32(..8), self.rng.u8(..5));
        let (word, bytes, source) = (self.load(Type::I64), ty.bits() / 8, self.rng.u32(..8));
        let mut order: Vec<u32> = (0..4).collect();
        self.rng.shuffle(&mut order);
        for index in order {
            let value = match kind {
                0 => self.constant(ty),
                1 => self.load_at(ty, source + index * bytes),
                2 => {
                    let (old, op) = (
                        self.load_at(ty, start + index * bytes),
                        self.pick(&[BinaryOp::And, BinaryOp::Or, BinaryOp::Xor]),
                    );
                    let bit = 1 << self.rng.u32(..ty.bits());
                    self.dag.binary_imm(op, old, if op == BinaryOp::And { !bit } else { bit })
                }
                _ => {
                    let shift = if kind == 3 { index } else { 3 - index } * ty.bits() % 64;
                    let shifted = self.dag.binary_imm(BinaryOp::LShr, word, shift.into());
                    self.dag.resize(CastOp::ZExt, shifted, ty)
                }
            };
            let address = self.address(start + index * bytes);
            self.dag.store(value, address, Memory::default());
        }
        self.load(ty)
    }

    fn division(&mut self, lane: Type) -> Value {
        let ty =
            self.pick(&[lane, lane, Type::vector(lane, 2), Type::vector(lane, 2), Type::I128, Type::int(24)]);
        let (a, signed) = (self.load(ty), self.rng.bool());
        let b = if self.rarely() { self.load(ty) } else { self.constant(ty) };
        let b = self.dag.node(Opcode::Intrinsic(Intrinsic::UMax), ty, &[b, self.dag.int(ty, 2)]);
        let mut ops =
            if signed { [BinaryOp::SDiv, BinaryOp::SRem] } else { [BinaryOp::UDiv, BinaryOp::URem] };
        let divide = ops[0];
        self.rng.shuffle(&mut ops);
        let [x, y] = ops.map(|op| self.dag.binary(op, a, b));
        let multiple = self.dag.binary(BinaryOp::Sub, a, if ops[0] == divide { y } else { x });
        let exact = self.dag.node_with(Opcode::Binary(divide), Flags::EXACT, ty, &[multiple, b]);
        let both = self.dag.binary(BinaryOp::Xor, x, y);
        self.dag.binary(BinaryOp::Add, both, exact)
    }

    fn divisibility(&mut self, ty: Type) -> Value {
        let (byte, divisor) = (self.load(Type::I8), self.pick(&[3, 6, 7, 8, 20, -6, -8, 127, -128]));
        let small = self.dag.resize(CastOp::SExt, byte, ty);
        let factor = self.pick(&[divisor, divisor, 1, 2]);
        let multiple = self.dag.binary_imm(BinaryOp::Mul, small, factor);
        let other = self.load(ty);
        let (dividend, op) = (self.pick(&[multiple, other]), self.pick(&[BinaryOp::SRem, BinaryOp::URem]));
        let (remainder, predicate) =
            (self.dag.binary_imm(op, dividend, divisor), self.pick(&IntPredicate::ALL[..3]));
        let test = self.dag.icmp_imm(predicate, remainder, 0);
        self.dag.cast(CastOp::ZExt, test, ty)
    }

    /// A tree of arithmetic that does not trap, over loads and constants.
    fn tree(&mut self, ty: Type, depth: u32) -> Value {
        use BinaryOp::*;
        if depth == 0 {
            let narrow = self.pick(&[ty, ty, Type::I8]);
            let (loaded, extension) = (self.load(narrow), self.pick(&[CastOp::ZExt, CastOp::SExt]));
            return self.dag.resize(extension, loaded, ty);
        }
        let (op, a) = (self.pick(&[Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr]), self.tree(ty, depth - 1));
        let b = match self.rng.bool() {
            _ if op.is_shift() => self.dag.int(ty, self.rng.i64(0..ty.bits().into())),
            true => self.constant(ty),
            false => self.tree(ty, depth - 1),
        };
        let flags = if matches!(op, Add | Sub | Mul | Shl) {
            self.pick(&[Flags::NUW, Flags::NSW])
        } else {
            Flags::empty()
        };
        let flags = self.pick(&[flags, Flags::empty()]);
        self.dag.node_with(Opcode::Binary(op), flags, ty, &[a, b])
    }

    fn promoted(&mut self, ty: Type) -> Value {
        let (narrow, extension) = (self.tree(ty, 2), self.pick(&[CastOp::ZExt, CastOp::SExt]));
        self.dag.resize(extension, narrow, Type::I64)
    }

    fn unread_bits(&mut self, ty: Type) -> Value {
        let depth = self.rng.u32(1..4);
        let (value, mask) = (self.tree(ty, depth), self.pick(&[1, 0xf, 0xf0, 0xff, 0xffff]));
        self.dag.binary_imm(BinaryOp::And, value, mask)
    }

    fn hinted_selects(&mut self, ty: Type) -> Value {
        let (condition, [a, b, c]) = (self.condition(ty, 1), [(); 3].map(|()| self.tree(ty, 1)));
        let first = self.dag.select(condition, a, b);
        self.dag.set_hint(first.as_node().unwrap(), Hint::Mostly(self.rng.bool()));
        let other = self.pick(&[first, a]);
        let second = self.dag.select(condition, c, other);
        self.dag.binary(BinaryOp::Xor, first, second)
    }

    fn distance(&mut self, lane: Type) -> Value {
        use Intrinsic::*;
        let ty = self.pick(&[lane, Type::vector(lane, 2)]);
        let [a, b] = [(); 2].map(|()| self.load(ty));
        if self.rng.bool() {
            let [max, min] = self
                .pick(&[[UMax, UMin], [SMax, SMin], [UMax, SMin]])
                .map(|op| self.dag.intrinsic(op, &[a, b]));
            return self.dag.binary(BinaryOp::Sub, max, min);
        }
        let predicate = self.pick(&IntPredicate::ALL);
        let [up, down] = [(b, a), (a, b)].map(|(from, taken)| self.dag.binary(BinaryOp::Sub, from, taken));
        let condition = self.dag.icmp(predicate, a, b);
        self.dag.select(condition, up, down)
    }

    /// Values that pass through an object, some of them read back in part, before its life ends.
    fn dying_object(&mut self, ty: Type) -> Value {
        let object = self.dag.temporary(16, Align::ONE);
        for offset in [0, 8, self.rng.i64(0..8)] {
            let (value, address) = (self.load(Type::I64), self.dag.offset(object, offset));
            self.dag.store(value, address, Memory::default());
        }
        let address = self.dag.offset(object, self.rng.i64(0..8));
        let value = self.dag.load(ty, address, Memory::default());
        self.dag.push(Opcode::Intrinsic(Intrinsic::LifetimeEnd), Type::VOID, &[object]);
        value
    }

    fn converted(&mut self) -> Value {
        let (int, float) = (self.pick(&INTS), self.pick(&[Type::F32, Type::F64]));
        let (number, conversion) = (self.tree(int, 1), self.pick(&[CastOp::SiToFp, CastOp::UiToFp]));
        let mut value = self.dag.cast(conversion, number, float);
        for _ in 0..self.rng.u8(..3) {
            let bits = Type::int(float.bits());
            value = match self.rng.u8(..4) {
                0 => {
                    let op = self.pick(&[Intrinsic::Floor, Intrinsic::FAbs]);
                    self.dag.intrinsic(op, &[value])
                }
                1 => {
                    let signs = [
                        self.load(float),
                        self.dag.zero(float),
                        self.dag.float(float, 1 << (float.bits() - 1)),
                    ];
                    let sign = self.pick(&signs);
                    self.dag.intrinsic(Intrinsic::CopySign, &[value, sign])
                }
                2 => self.dag.node(Opcode::FNeg, float, &[value]),
                _ => {
                    let (word, sign) = (self.dag.bitcast(value, bits), 1 << (float.bits() - 1));
                    let (op, mask) =
                        self.pick(&[(BinaryOp::Xor, sign), (BinaryOp::And, !sign), (BinaryOp::Or, sign)]);
                    let changed = self.dag.binary_imm(op, word, mask);
                    self.dag.bitcast(changed, float)
                }
            };
        }
        let (back, to) = (self.pick(&[CastOp::FpToSi, CastOp::FpToUi]), self.pick(&INTS));
        self.dag.cast(back, value, to)
    }

    /// A checked operation whose operands have about as many spare bits as it needs.
    fn small_operands(&mut self, ty: Type) -> Value {
        use Intrinsic::*;
        let op = self.pick(&[UAddOverflow, SAddOverflow, SSubOverflow, UMulOverflow, SMulOverflow]);
        let (shift, half) = (self.pick(&[BinaryOp::LShr, BinaryOp::AShr]), i64::from(ty.bits() / 2));
        let operands = [(); 2].map(|()| {
            let (value, spare) = (self.load(ty), self.pick(&[0, 1, half - 1, half, half + 1]));
            if self.rarely() { self.dag.int(ty, 2) } else { self.dag.binary_imm(shift, value, spare) }
        });
        let (value, overflows) = self.dag.node_pair(Opcode::Intrinsic(op), [ty, Type::I1], &operands);
        self.dag.select(overflows, operands[0], value)
    }

    fn carries(&mut self, ty: Type) -> Value {
        let [a, b, c, d] = [(); 4].map(|()| self.load(ty));
        let low = self.dag.binary(BinaryOp::Add, a, b);
        let compared = self.pick(&[a, b, c]);
        let carry = self.dag.icmp(IntPredicate::Ult, low, compared);
        let carry = self.dag.cast(CastOp::ZExt, carry, ty);
        let checked = Opcode::Intrinsic(self.pick(&[Intrinsic::UAddOverflow, Intrinsic::USubOverflow]));
        let (partial, first) = self.dag.node_pair(checked, [ty, Type::I1], &[c, d]);
        let operands = if self.rarely() { [carry, partial] } else { [partial, carry] };
        let (high, second) = self.dag.node_pair(checked, [ty, Type::I1], &operands);
        let either = self.dag.binary(BinaryOp::Or, first, second);
        self.dag.select(either, low, high)
    }

    fn condition(&mut self, ty: Type, depth: u32) -> Value {
        if depth == 0 {
            let (a, b, predicate) = (self.load(ty), self.constant(ty), self.pick(&IntPredicate::ALL));
            return self.dag.icmp(predicate, a, b);
        }
        let ([a, b], [no, yes]) =
            ([(); 2].map(|()| self.condition(ty, depth - 1)), [0, 1].map(|bit| self.dag.int(Type::I1, bit)));
        match self.rng.u8(..5) {
            0 => self.dag.binary(BinaryOp::And, a, b),
            1 => self.dag.binary(BinaryOp::Or, a, b),
            2 => self.dag.select(a, b, no),
            3 => self.dag.select(a, yes, b),
            _ => self.dag.binary(BinaryOp::Xor, a, yes),
        }
    }

    fn branches(&mut self, ty: Type) -> Value {
        let (condition, [a, b], join) =
            (self.condition(ty, 2), [(); 2].map(|()| self.load(ty)), self.dag.add_block());
        let chosen = self.dag.add_param(join, ty);
        self.dag.branch(condition, 0.5, (join, &[a]), (join, &[b]));
        self.dag.set_position(Position::End(join));
        chosen
    }

    fn lanes(&mut self) -> Value {
        let ty = Type::vector(Type::I32, 4);
        let (mut vector, other) = (self.load(ty), self.load(ty));
        for _ in 0..self.rng.u8(1..6) {
            vector = if self.rng.u8(..3) == 0 {
                let limit = self.pick(&[4, 8]);
                self.dag.shuffle(vector, other, &[(); 4].map(|()| Some(self.rng.u16(..limit))))
            } else {
                let source = self.pick(&[vector, other]);
                let lane = self.dag.extract_lane(source, self.rng.u32(..4));
                self.dag.node(
                    Opcode::InsertElement,
                    ty,
                    &[vector, lane, self.dag.int(self.dag.pointer_type(), self.rng.i64(0..4))],
                )
            };
        }
        if self.rng.bool() { vector } else { self.dag.extract_lane(vector, self.rng.u32(..4)) }
    }
}

fn check_all(machine: Machine, generate: fn(&mut Dag, u64) -> Vec<Object>) {
    let (mut combiner, mut legalizer, mut changed) = (Combiner::default(), Legalizer::default(), 0);
    let check = |seed| {
        check_rewrite(&machine, seed, generate, |dag| {
            for stage in [Stage::BeforeLegalisation, Stage::AfterLegalisation] {
                changed += usize::from(combiner.run(dag, &machine, stage));
                legalizer.run(dag, &machine).unwrap();
            }
            machine.assert_legal(dag);
        })
    };
    let (defined, count): (usize, _) = (seeds().map(check).sum(), seeds().count());
    assert!(
        10 * defined > 8 * RUNS * count && 2 * changed > count,
        "{defined} runs were defined, and {changed} changed"
    );
}

#[test]
fn any_operation_with_the_types_of_sse() {
    check_all(Machine::wide(&[128], Repertoire::Everything), |dag, seed| Generator::generate(dag, seed));
}

#[test]
fn any_operation_on_a_narrow_big_endian_target() {
    check_all(Machine::narrow(true, Repertoire::Some(1)), |dag, seed| Generator::generate(dag, seed));
}

#[test]
fn searched_shapes_in_little_endian_order() {
    check_all(Machine::wide(&[128], Repertoire::Everything), Shapes::generate);
}

#[test]
fn searched_shapes_in_big_endian_order() {
    let mut machine = Machine::wide(&[128], Repertoire::Everything);
    machine.layout = "E-i64:64-n8:16:32:64";
    check_all(machine, Shapes::generate);
}
