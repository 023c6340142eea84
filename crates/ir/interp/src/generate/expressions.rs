//! Random values and pure instructions.

use quillon_arith::ApInt;
use quillon_ir::{BinaryOp, CastOp, Const, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, Type, Value};

use super::{Generator, random_float, random_int};

impl Generator<'_> {
    pub(super) fn int(&self, ty: Type, value: i64) -> Value {
        self.builder.module.cx.int(ty, value).into()
    }

    pub(super) fn constant(&mut self, ty: Type) -> Const {
        let cx = &self.builder.module.cx;
        if self.shape.undef && self.chance(12) {
            return if self.rng.bool() { cx.undef(ty) } else { cx.poison(ty) };
        }
        if ty.is_vector() {
            let count = if self.chance(3) { ty.lanes() } else { 1 };
            return cx.aggregate(ty, &(0..count).map(|_| self.constant(ty.scalar())).collect::<Vec<_>>());
        }
        match ty.float_format() {
            Some(format) => cx.float(ty, random_float(self.rng, format).to_bits()),
            None => cx.ap_int(ty, &random_int(self.rng, ty.bits())),
        }
    }

    /// A value from the pool, most often a recent one; a constant if it has none of this type.
    pub(super) fn value(&mut self, ty: Type) -> Value {
        let fitting: Vec<_> =
            self.pool.iter().rev().copied().filter(|&v| self.builder.type_of(v) == ty).collect();
        if fitting.is_empty() {
            return self.constant(ty).into();
        }
        let reach = self.pick(&[1, 2, 4, usize::MAX]).min(fitting.len());
        self.pick(&fitting[..reach])
    }

    pub(super) fn operand(&mut self, ty: Type) -> Value {
        if self.chance(2) { self.constant(ty).into() } else { self.value(ty) }
    }

    pub(super) fn emit(&mut self, op: Op, allowed: Flags, ty: Type, operands: &[Value]) -> Value {
        let flagged = self.shape.flags && self.chance(3);
        let flags = allowed.iter().filter(|_| flagged && !self.chance(3)).collect();
        self.builder.inst(op, flags, ty, operands).into()
    }

    fn float_flags(&mut self, ty: Type) -> Flags {
        match ty.float_format() {
            Some(_) if self.chance(8) => Flags::FAST,
            Some(_) => Flags::NNAN | Flags::NINF | Flags::NSZ,
            None => Flags::empty(),
        }
    }

    pub(super) fn call(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Value {
        let flags = self.float_flags(ty);
        self.emit(Op::intrinsic(intrinsic), flags, ty, operands)
    }

    /// A type of this function with the lanes of `ty`.
    fn sibling(&mut self, ty: Type) -> Type {
        let element = if self.chance(8) { Type::I1 } else { self.any_type().scalar() };
        ty.with_scalar(element)
    }

    /// A new comparison, or logic on such, with the lanes of `ty`.
    pub(super) fn condition(&mut self, ty: Type) -> Value {
        let (compared, result) = (self.sibling(ty), ty.with_scalar(Type::I1));
        let operands = [self.value(compared), self.operand(compared)];
        let (op, flags) = match compared.float_format() {
            Some(_) => (Op::FCmp(self.pick(&FloatPredicate::ALL)), self.float_flags(compared)),
            None => (
                Op::ICmp(self.pick(&IntPredicate::ALL)),
                if self.chance(3) { Flags::SAMESIGN } else { Flags::empty() },
            ),
        };
        let mut condition = self.emit(op, flags, result, &operands);
        if self.chance(4) {
            let other = if self.chance(2) { self.value(result) } else { self.condition(ty) };
            condition = match self.rng.u8(..5) {
                0 => self.builder.select(condition, other, self.int(result, 0)),
                1 => self.builder.select(condition, self.int(result, 1), other),
                n => self.builder.binary(
                    [BinaryOp::And, BinaryOp::Or, BinaryOp::Xor][usize::from(n) - 2],
                    condition,
                    other,
                ),
            };
        }
        self.pool.push(condition);
        condition
    }

    /// A new value of type `ty`, which joins the pool.
    pub(super) fn expression(&mut self, ty: Type) -> Value {
        let is_float = ty.float_format().is_some();
        if self.shape.rare
            && self.chance(5)
            && let Some(value) = self.rare_expression(ty)
        {
            self.pool.push(value);
            return value;
        }
        let value = match self.rng.u8(..20) {
            0..=2 => {
                let shape = if self.chance(4) { Type::I1 } else { ty };
                let (operands, flags) =
                    ([self.condition(shape), self.operand(ty), self.operand(ty)], self.float_flags(ty));
                self.emit(Op::Select, flags, ty, &operands)
            }
            3..=5 => self.cast(ty),
            6..=8 if self.shape.intrinsics && is_float => self.float_intrinsic(ty),
            6..=8 if self.shape.intrinsics => self.int_intrinsic(ty),
            9 | 10 if self.types.iter().any(|ty| ty.is_vector()) => self.vector_operation(ty),
            11 if self.shape.aggregates && self.chance(2) => self.through_structure(ty),
            12 if self.chance(2) => {
                let operand = self.value(ty);
                self.builder.freeze(operand)
            }
            _ if is_float => self.float_arithmetic(ty),
            _ => self.int_arithmetic(ty),
        };
        self.pool.push(value);
        value
    }

    fn int_arithmetic(&mut self, ty: Type) -> Value {
        use BinaryOp::*;
        let op = self.pick(&[
            Add, Add, Sub, Sub, Mul, And, And, Or, Or, Xor, Xor, Shl, LShr, AShr, UDiv, SDiv, URem, SRem,
        ]);
        let (mut a, mut b, width) = (self.value(ty), self.operand(ty), ty.scalar_bits());
        if op.is_shift() && !self.chance(8) {
            let amount = self.rng.u32(..width).into();
            b = match b.as_const() {
                Some(_) => self.int(ty, amount),
                None => self.builder.binary(And, b, self.int(ty, (1 << width.ilog2()) - 1)),
            };
        } else if op.is_division() {
            let divisor = random_int(self.rng, width);
            let divisor = if divisor.is_zero() { ApInt::one(width) } else { divisor };
            b = match b.as_inst().filter(|_| self.chance(2)) {
                Some(_) => {
                    let frozen = self.builder.freeze(b);
                    self.builder.binary(Or, frozen, self.int(ty, 1))
                }
                None => self.builder.module.cx.ap_int(ty, &divisor).into(),
            };
        }
        if !op.is_division() && self.chance(8) {
            a = self.constant(ty).into();
        }
        let flags = match op {
            Add | Sub | Mul | Shl => Flags::NUW | Flags::NSW,
            LShr | AShr | UDiv | SDiv => Flags::EXACT,
            Or => Flags::DISJOINT,
            _ => Flags::empty(),
        };
        self.emit(Op::Binary(op), flags, ty, &[a, b])
    }

    fn float_arithmetic(&mut self, ty: Type) -> Value {
        use BinaryOp::*;
        let (mut operands, flags) = ([self.value(ty), self.operand(ty)], self.float_flags(ty));
        if self.chance(6) {
            return self.emit(Op::FNeg, flags, ty, &operands[..1]);
        }
        self.rng.shuffle(&mut operands);
        let op = self.pick(&[FAdd, FAdd, FSub, FSub, FMul, FMul, FDiv, FRem]);
        self.emit(Op::Binary(op), flags, ty, &operands)
    }

    fn cast(&mut self, to: Type) -> Value {
        use CastOp::*;
        let from = self.sibling(to);
        let order = from.scalar_bits().cmp(&to.scalar_bits());
        let (op, flags) = match (from.float_format().is_some(), to.float_format().is_some()) {
            _ if order.is_eq() && from != to && self.chance(2) => (Bitcast, Flags::empty()),
            (true, false) if self.shape.intrinsics && self.chance(2) => {
                let (intrinsic, operand) =
                    (self.pick(&[Intrinsic::FpToSiSat, Intrinsic::FpToUiSat]), self.value(from));
                return self.call(intrinsic, to, &[operand]);
            }
            (true, false) => (self.pick(&[FpToSi, FpToUi]), Flags::empty()),
            (false, true) => self.pick(&[(SiToFp, Flags::empty()), (UiToFp, Flags::NNEG)]),
            _ if order.is_eq() => return self.value(to),
            (true, true) => (if order.is_lt() { FpExt } else { FpTrunc }, Flags::empty()),
            _ if order.is_lt() => self.pick(&[(SExt, Flags::empty()), (ZExt, Flags::NNEG)]),
            _ => (Trunc, Flags::NUW | Flags::NSW),
        };
        let operand = if from.scalar() == Type::I1 { self.condition(to) } else { self.value(from) };
        self.emit(Op::Cast(op), flags, to, &[operand])
    }

    fn int_intrinsic(&mut self, ty: Type) -> Value {
        use Intrinsic::*;
        let (a, b, width) = (self.value(ty), self.operand(ty), ty.scalar_bits());
        let (intrinsic, operands) = match self.rng.u8(..8) {
            0 => (
                self.pick(&[Abs, Ctlz, Cttz]),
                vec![a, Const::bool(self.shape.flags && self.rng.bool()).into()],
            ),
            1 => (self.pick(&[Ctpop, BitReverse, if width % 16 == 0 { Bswap } else { Ctpop }]), vec![a]),
            2 => (self.pick(&[Fshl, Fshr]), vec![a, self.value(ty), b]),
            3 => (
                self.pick(&[
                    SAddSat,
                    UAddSat,
                    SSubSat,
                    USubSat,
                    if width > 1 { SCmp } else { UMin },
                    if width > 1 { UCmp } else { UMax },
                ]),
                vec![a, b],
            ),
            4 => (self.pick(&[SShlSat, UShlSat]), vec![a, self.int(ty, (width / 3).into())]),
            5 => {
                let intrinsic = self.pick(&[
                    SAddOverflow,
                    UAddOverflow,
                    SSubOverflow,
                    USubOverflow,
                    SMulOverflow,
                    UMulOverflow,
                ]);
                let pair_type = self.builder.module.cx.struct_type(&[ty, ty.with_scalar(Type::I1)], false);
                let pair = self.call(intrinsic, pair_type, &[a, b]);
                let overflow = self.builder.extract_value(pair, &[1]);
                self.pool.push(overflow);
                return self.builder.extract_value(pair, &[0]);
            }
            _ => (self.pick(&[SMax, SMin, UMax, UMin]), vec![a, b]),
        };
        self.call(intrinsic, ty, &operands)
    }

    fn float_intrinsic(&mut self, ty: Type) -> Value {
        use Intrinsic::*;
        let intrinsic = self.pick(&[
            FAbs, FAbs, Sqrt, Floor, Ceil, Trunc, Round, RoundEven, CopySign, MinNum, MaxNum, Minimum,
            Maximum, Fma, FMulAdd,
        ]);
        let operands = [self.value(ty), self.operand(ty), self.operand(ty)];
        self.call(intrinsic, ty, &operands[..intrinsic.arity()])
    }

    fn vector_operation(&mut self, ty: Type) -> Value {
        use Intrinsic::*;
        let lanes = self.types[self.types.len() - 1].lanes();
        let (vector_type, lane) = (Type::vector(ty.scalar(), lanes), self.rng.u32(..lanes));
        let (vector, index) = (self.value(vector_type), self.int(Type::I32, lane.into()));
        match (ty.is_vector(), self.rng.bool()) {
            (false, true) if self.shape.intrinsics && ty.is_int() => {
                let intrinsic = self
                    .pick(&[ReduceAdd, ReduceMul, ReduceAnd, ReduceOr, ReduceXor, ReduceSMax, ReduceUMin]);
                self.call(intrinsic, ty, &[vector])
            }
            (false, _) => self.builder.extract_element(vector, index),
            (true, true) => {
                let element = self.operand(ty.scalar());
                self.builder.insert_element(vector, element, index)
            }
            (true, false) => {
                let other = self.operand(ty);
                let mask: Vec<_> = (0..lanes)
                    .map(|_| Some(self.rng.u32(..2 * lanes)).filter(|_| !self.shape.undef || !self.chance(8)))
                    .collect();
                self.builder.shuffle(vector, other, &mask)
            }
        }
    }

    fn through_structure(&mut self, ty: Type) -> Value {
        let (cx, fields) = (&self.builder.module.cx, [self.any_type(), ty, ty]);
        let mut structure = cx.zero(cx.struct_type(&fields, false)).into();
        for index in [0; 3].map(|_| self.rng.u32(..3)) {
            let field = self.operand(fields[index as usize]);
            structure = self.builder.insert_value(structure, field, &[index]);
        }
        self.builder.extract_value(structure, &[self.rng.u32(1..3)])
    }
}
