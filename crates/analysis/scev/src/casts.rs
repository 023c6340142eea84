//! Changes of type, pushed towards the leaves wherever nothing wraps.

use quillon_arith::ApInt;
use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_ir::{BinaryOp, Const, Flags, Function, Inst, Op, Type, Value};

use crate::{Evolution, Expr, Kind};

/// How many instructions deep promises are followed.
pub(crate) const MAX_PROMISE_DEPTH: u32 = 5;

/// Whether an instruction is poison when it wraps in this signedness.
pub(crate) fn promises(function: &Function, inst: Inst, signedness: Signedness) -> bool {
    let flag = if signedness == Signed { Flags::NSW } else { Flags::NUW };
    function.flags(inst).intersects(flag | Flags::DISJOINT)
}

impl Evolution<'_> {
    /// The address in a pointer; an integer itself.
    pub fn to_int(&mut self, expr: Expr) -> Expr {
        if !self.ty(expr).is_ptr() {
            return expr;
        }
        let ty = Type::int(self.width(expr));
        match self.kind(expr) {
            Kind::Unknown(value) if value == Const::NULL.into() => self.int_like(expr, 0),
            Kind::Unknown(_) => self.intern(Kind::PtrToInt, ty, &[expr]),
            kind => {
                let operands = self.map_operands(expr, Self::to_int);
                self.rebuild(kind, ty, &operands)
            }
        }
    }

    /// An expression as an integer of another type: truncated, extended by a signedness, or as it is.
    pub fn resize(&mut self, expr: Expr, signedness: Signedness, ty: Type) -> Expr {
        let expr = self.to_int(expr);
        if let Some(value) = self.as_constant(expr) {
            return self.constant(&value.extend(ty.bits(), signedness));
        }
        match ty.bits().cmp(&self.width(expr)) {
            std::cmp::Ordering::Less => self.truncate(expr, ty),
            std::cmp::Ordering::Equal => expr,
            std::cmp::Ordering::Greater => self.extend(expr, signedness, ty),
        }
    }

    fn truncate(&mut self, expr: Expr, ty: Type) -> Expr {
        match self.kind(expr) {
            Kind::Truncate => return self.truncate(self.operands(expr)[0], ty),
            Kind::Extend(signedness) => return self.resize(self.operands(expr)[0], signedness, ty),
            kind @ (Kind::Add | Kind::Mul | Kind::Recurrence(_)) => {
                let operands = self.map_operands(expr, |scev, operand| scev.resize(operand, Unsigned, ty));
                return self.rebuild(kind, ty, &operands);
            }
            _ => {}
        }
        self.intern(Kind::Truncate, ty, &[expr])
    }

    fn extend(&mut self, expr: Expr, signedness: Signedness, ty: Type) -> Expr {
        let (kind, width) = (self.kind(expr), self.width(expr));
        let first = self.operands(expr).first().copied().unwrap_or(expr);
        let commutes = match kind {
            Kind::Extend(inner) if inner == signedness || inner == Unsigned => {
                return self.extend(first, inner, ty);
            }
            Kind::Truncate if self.range(first, signedness).fits(width, signedness) => {
                return self.resize(first, signedness, ty);
            }
            Kind::Recurrence(of) if self.never_wraps(expr, signedness) => {
                let step = self.operands(expr)[1];
                let operands = [self.resize(first, signedness, ty), self.resize(step, Signed, ty)];
                return self.recurrence(of, &operands);
            }
            Kind::Add | Kind::Mul => self.is_exact_by_ranges(expr, signedness),
            Kind::UDiv => signedness == Unsigned,
            Kind::Extremum(which) => which.signedness == signedness,
            _ => false,
        };
        if commutes {
            let operands = self.map_operands(expr, |scev, operand| {
                let is_offset = kind == Kind::Add && scev.as_constant(operand).is_some();
                scev.resize(operand, if is_offset { Signed } else { signedness }, ty)
            });
            return self.rebuild(kind, ty, &operands);
        }
        if signedness == Signed && self.range(expr, Signed).is_non_negative() {
            return self.extend(expr, Unsigned, ty);
        }
        self.intern(Kind::Extend(signedness), ty, &[expr])
    }

    /// What extending a value gives. Unlike [`Evolution::resize`], this uses the promises of instructions.
    pub fn extension_of(&mut self, value: Value, signedness: Signedness, ty: Type) -> Expr {
        self.extension_within(value, signedness, ty, MAX_PROMISE_DEPTH)
    }

    fn extension_within(&mut self, value: Value, signedness: Signedness, ty: Type, depth: u32) -> Expr {
        let narrow = self.of(value);
        let inst = value.as_inst().filter(|_| depth > 0 && self.has_recurrence(narrow));
        inst.and_then(|inst| self.promised_extension(inst, narrow, signedness, ty, depth - 1))
            .unwrap_or_else(|| self.resize(narrow, signedness, ty))
    }

    fn promised_extension(
        &mut self,
        inst: Inst,
        narrow: Expr,
        signedness: Signedness,
        ty: Type,
        depth: u32,
    ) -> Option<Expr> {
        let function = self.function;
        match (function.op(inst), function.operands(inst)) {
            (Op::Phi, _) => {
                let affine = self.as_affine(narrow).filter(|_| self.phi_promises(inst, signedness))?;
                let start = self.extension_within(self.phi_inputs(inst)?.1, signedness, ty, depth);
                let step = self.resize(affine.step, Signed, ty);
                self.growing_by(affine.of, start, step)
            }
            (Op::Binary(op), &[a, b]) if promises(function, inst, signedness) => {
                let a = self.extension_within(a, signedness, ty, depth);
                if op == BinaryOp::Shl {
                    let amount = self.shift_amount(b)?;
                    return Some(self.scale(a, &ApInt::single_bit(ty.bits(), amount)));
                }
                let b = self.extension_within(b, signedness, ty, depth);
                match op {
                    BinaryOp::Add | BinaryOp::Or => Some(self.add(a, b)),
                    BinaryOp::Sub => Some(self.sub(a, b)),
                    BinaryOp::Mul => Some(self.mul(a, b)),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
