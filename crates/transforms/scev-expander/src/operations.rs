//! The instructions for each kind of expression.

use quillon_arith::{ApInt, Signedness};
use quillon_ir::{BinaryOp, CastOp, Inst, Intrinsic, Op, Position, Type, Value};
use quillon_scev::{Expr, Kind, Operands};
use quillon_values::Values;

use crate::Expander;

/// How many users of an operand are searched for an instruction that is there already.
const MAX_USERS: usize = 16;

impl Expander<'_> {
    pub(crate) fn compute(&mut self, expr: Expr, at: Inst) -> Value {
        let (ty, operands) = (self.cache.ty(expr), Operands::from_slice(self.cache.operands(expr)));
        match self.cache.kind(expr) {
            Kind::Constant(constant) => constant.into(),
            Kind::Unknown(value) => value,
            Kind::Truncate => self.cast(CastOp::Trunc, operands[0], ty, at),
            Kind::PtrToInt => self.cast(CastOp::PtrToInt, operands[0], ty, at),
            Kind::Extend(Signedness::Signed) => self.cast(CastOp::SExt, operands[0], ty, at),
            Kind::Extend(Signedness::Unsigned) => self.zero_extend(operands[0], ty, at),
            Kind::Add => self.sum(operands, ty, at),
            Kind::Mul => self.product(operands, ty, at),
            Kind::UDiv => self.quotient(operands[0], operands[1], at),
            Kind::Extremum(which) => self.reduce(which.intrinsic(), &operands, false, at),
            Kind::SequentialMin => self.reduce(Intrinsic::UMin, &operands, true, at),
            Kind::Recurrence(of) => self.recurrence(expr, of, at),
        }
    }

    /// An instruction without flags before `at`: one that is there already, or a new one.
    pub(crate) fn emit(&mut self, op: Op, ty: Type, operands: &[Value], at: Inst) -> Value {
        let function = &*self.function;
        let is_same = |&user: &Inst| {
            (function.op(user), function.ty(user), function.operands(user)) == (op, ty, operands)
                && function.flags(user).is_empty()
                && function.attachments(user) == quillon_ir::Attachments::EMPTY
                && self.dominators.available_at(function, user.into(), at)
        };
        let anchor = operands.iter().find_map(|operand| operand.as_inst());
        let existing = anchor.and_then(|anchor| function.users(anchor).take(MAX_USERS).find(is_same));
        existing.unwrap_or_else(|| self.insert(op, ty, operands, at)).into()
    }

    pub(crate) fn insert(&mut self, op: Op, ty: Type, operands: &[Value], at: Inst) -> Inst {
        let inst = self.function.create(op, ty, operands);
        self.function.place(inst, Position::Before(at));
        self.function.set_loc(inst, self.function.loc(at));
        self.inserted.push(inst);
        inst
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value, at: Inst) -> Value {
        self.emit(Op::Binary(op), self.function.type_of(&self.module.cx, a), &[a, b], at)
    }

    fn cast(&mut self, op: CastOp, operand: Expr, ty: Type, at: Inst) -> Value {
        let operand = self.expand(operand, at);
        self.emit(Op::Cast(op), ty, &[operand], at)
    }

    fn zero_extend(&mut self, narrow: Expr, ty: Type, at: Inst) -> Value {
        match (self.cache.kind(narrow), self.cache.operands(narrow)) {
            (Kind::Truncate, &[whole]) if self.cache.ty(whole) == ty => {
                let mask =
                    self.module.cx.ap_int(ty, &ApInt::low_bits(ty.bits(), self.cache.ty(narrow).bits()));
                let whole = self.expand(whole, at);
                self.binary(BinaryOp::And, whole, mask.into(), at)
            }
            _ => self.cast(CastOp::ZExt, narrow, ty, at),
        }
    }

    /// `x`, if a term is `-x`.
    pub(crate) fn negated(&mut self, term: Expr) -> Option<Expr> {
        let (factor, rest) = self.scev().split_factor(term);
        (rest != term && factor.is_all_ones()).then_some(rest)
    }

    /// Takes out the operand to apply last, so that the others can be combined further out of the loops.
    fn take_last(&mut self, operands: &mut Operands, at: Inst) -> Expr {
        let lateness = |index: &usize| {
            let operand = operands[*index];
            let place = self.outermost_place(operand, at);
            let depth = self.function.block_of(place).map(|block| self.loops.node_depth(block));
            (matches!(self.cache.kind(operand), Kind::Constant(_)), depth, self.negated(operand).is_some())
        };
        let last = (0..operands.len()).max_by_key(lateness).expect("there are operands");
        operands.remove(last)
    }

    fn sum(&mut self, mut terms: Operands, ty: Type, at: Inst) -> Value {
        let last = self.take_last(&mut terms, at);
        let rest = self.scev().sum(&terms);
        let negated = self.negated(last).filter(|_| ty.is_int());
        let (a, b) = (self.expand(rest, at), self.expand(negated.unwrap_or(last), at));
        match negated {
            Some(_) => self.binary(BinaryOp::Sub, a, b, at),
            None if self.cache.ty(last).is_ptr() => self.add(b, a, at),
            None => self.add(a, b, at),
        }
    }

    /// The operation that adds an integer to an integer or a pointer.
    pub(crate) fn addition(ty: Type) -> Op {
        if ty.is_ptr() { Op::Gep(Type::I8) } else { Op::Binary(BinaryOp::Add) }
    }

    pub(crate) fn add(&mut self, base: Value, offset: Value, at: Inst) -> Value {
        let ty = self.function.type_of(&self.module.cx, base);
        self.emit(Self::addition(ty), ty, &[base, offset], at)
    }

    fn product(&mut self, mut factors: Operands, ty: Type, at: Inst) -> Value {
        let last = self.take_last(&mut factors, at);
        let rest = self.scev().product(&factors);
        let (a, cx) = (self.expand(rest, at), &self.module.cx);
        let constant = self.scev().as_constant(last);
        if let Some(amount) = constant.as_ref().and_then(ApInt::exact_log2) {
            return self.binary(BinaryOp::Shl, a, cx.int(ty, amount.into()).into(), at);
        }
        if constant.is_some_and(|factor| factor.is_all_ones()) {
            return self.binary(BinaryOp::Sub, cx.zero(ty).into(), a, at);
        }
        let b = self.expand(last, at);
        self.binary(BinaryOp::Mul, a, b, at)
    }

    /// A divisor that could be zero or poison is made at least one, so the division cannot trap.
    fn quotient(&mut self, dividend: Expr, divisor: Expr, at: Inst) -> Value {
        let (ty, cx, constant) = (self.cache.ty(divisor), &self.module.cx, self.scev().as_constant(divisor));
        let a = self.expand(dividend, at);
        if let Some(amount) = constant.as_ref().and_then(ApInt::exact_log2) {
            return self.binary(BinaryOp::LShr, a, cx.int(ty, amount.into()).into(), at);
        }
        let mut b = self.expand(divisor, at);
        if constant.is_none_or(|divisor| divisor.is_zero()) {
            let operands = [self.freeze(b, at), cx.int(ty, 1).into()];
            b = self.emit(Op::intrinsic(Intrinsic::UMax), ty, &operands, at);
        }
        self.binary(BinaryOp::UDiv, a, b, at)
    }

    /// A value that is never undef or poison, and otherwise equals the given one.
    pub fn freeze(&mut self, value: Value, at: Inst) -> Value {
        if Values::new(self.module, self.function).is_well_defined(value) {
            return value;
        }
        self.emit(Op::Freeze, self.function.type_of(&self.module.cx, value), &[value], at)
    }

    fn reduce(&mut self, intrinsic: Intrinsic, operands: &[Expr], freezes: bool, at: Inst) -> Value {
        let (ty, first) = (self.cache.ty(operands[0]), self.expand(operands[0], at));
        operands[1..].iter().fold(first, |so_far, &operand| {
            let value = self.expand(operand, at);
            let value = if freezes { self.freeze(value, at) } else { value };
            let pair = if so_far.as_const().is_some() { [value, so_far] } else { [so_far, value] };
            self.emit(Op::intrinsic(intrinsic), ty, &pair, at)
        })
    }
}
