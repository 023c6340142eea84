//! What may run where the program would not have run it.

use quillon_arith::{ApInt, IntBinary, Operation};
use quillon_ir::{Align, AttrKind, AttrPlace, GepStep, Inst, Linkage, Op, Ordering, Type, Value, ValueKind};

use crate::{MAX_DEPTH, Values};

impl Values<'_> {
    /// Whether an instruction has no effect and no undefined behaviour, whatever its operands are at the
    /// point of the query: give [`Values::at`] the place that it moves to, or nothing.
    ///
    /// Whoever moves it must drop `noundef`, `dereferenceable` and the like, which held only where it was.
    pub fn is_safe_to_speculate(self, inst: Inst) -> bool {
        let (function, operands) = (self.function, self.function.operands(inst));
        match function.op(inst) {
            Op::Binary(op) if op.is_division() => {
                let (dividend, divisor) = (operands[0], operands[1]);
                let avoids = |value, bad: ApInt| {
                    self.is_well_defined(value) && !self.structural_range(value).contains(&bad)
                };
                let width = self.width(divisor);
                self.is_non_zero(divisor)
                    && self.is_well_defined(divisor)
                    && (matches!(op.int_op(), Some(IntBinary::UDiv | IntBinary::URem))
                        || avoids(divisor, ApInt::all_ones(width))
                        || avoids(dividend, ApInt::signed_min(width)))
            }
            Op::Load(access) => {
                let attrs = self.module.attrs_of(function.id(), AttrPlace::Function);
                let sanitizers =
                    [AttrKind::SanitizeAddress, AttrKind::SanitizeHwAddress, AttrKind::SanitizeThread];
                !access.volatile
                    && access.ordering <= Ordering::Unordered
                    && !sanitizers.into_iter().any(|kind| attrs.has(kind))
                    && self.is_dereferenceable(
                        operands[0],
                        self.cx().store_size_of(function.ty(inst)),
                        access.align,
                    )
            }
            Op::Intrinsic(intrinsic, _) => {
                let can_overflow = |operation| matches!(operation, Operation::Fixed(op, _) if !op.saturating);
                intrinsic.is_speculatable()
                    && !self.arithmetic(inst).is_some_and(|a| can_overflow(a.operation))
            }
            Op::Call(_) => function.direct_callee(self.module, inst).is_some_and(|callee| {
                self.module.attrs_of(callee, AttrPlace::Function).has(AttrKind::Speculatable)
            }),
            op => op != Op::Phi && self.is_function_of_operands(inst),
        }
    }

    /// Whether `size` bytes can be loaded through a pointer at this alignment.
    pub fn is_dereferenceable(self, pointer: Value, size: u64, align: Align) -> bool {
        self.dereferenceable_bytes(pointer) >= size.max(1)
            && (align == Align::ONE || self.alignment(pointer) >= align)
    }

    /// How many bytes can be loaded from a pointer on.
    pub fn dereferenceable_bytes(self, pointer: Value) -> u64 {
        self.bytes_after(pointer).unwrap_or(0)
    }

    fn bytes_after(self, pointer: Value) -> Option<u64> {
        let (function, cx) = (self.function, self.cx());
        match pointer.kind() {
            ValueKind::Const(constant) => match cx.as_expr(constant) {
                Some(expr) => {
                    self.bytes_after_step(expr.op, expr.operands.iter().map(|&operand| operand.into()))
                }
                None => {
                    let global = self.module.global(constant.as_global()?);
                    global.as_variable().filter(|_| global.linkage != Linkage::ExternWeak)?;
                    Some(cx.extent(global.value_type)?.size)
                }
            },
            ValueKind::Inst(inst) => match (function.op(inst), function.operands(inst)) {
                (Op::Alloca { .. }, _) => function.alloca_size(cx, inst),
                (op @ Op::Gep(_), operands) => self.bytes_after_step(op, operands.iter().copied()),
                (Op::Select, &[condition, a, b]) if self.is_well_defined(condition) => {
                    Some(self.deeper()?.bytes_after(a)?.min(self.deeper()?.bytes_after(b)?))
                }
                _ => {
                    let promises = function.promises(self.module, inst)?;
                    let unless_null = Some(promises.dereferenceable_or_null())
                        .filter(|&n| n > 0 && self.is_non_zero(pointer));
                    Some(promises.dereferenceable().max(unless_null.unwrap_or(0)))
                }
            },
            ValueKind::Block(_) => None,
        }
    }

    /// Every step must stay inside the object, since a flag may make one that leaves it poison.
    fn bytes_after_step(self, op: Op, mut operands: impl Iterator<Item = Value>) -> Option<u64> {
        let (Op::Gep(source), values) = (op, self.deeper()?) else { return None };
        let base = values.bytes_after(operands.next()?)?;
        self.cx().gep_steps(source, operands).try_fold(base, |left, step| {
            left.checked_sub(match step {
                GepStep::Field(offset) => offset,
                GepStep::Scaled(index, size) => {
                    u64::try_from(self.int(index)?.to_i64()?).ok()?.checked_mul(size)?
                }
            })
        })
    }

    /// A pointer as a base and a constant number of bytes from it, modulo 2^64.
    pub fn base_and_offset(self, mut pointer: Value) -> (Value, i64) {
        let (function, cx) = (self.function, self.cx());
        let step = |pointer: Value| match pointer.kind() {
            ValueKind::Inst(inst) => match (function.op(inst), function.operands(inst)) {
                (Op::Gep(source), [base, indices @ ..]) => {
                    Some((*base, cx.gep_offset(source, indices.iter().copied())?))
                }
                _ => None,
            },
            _ => {
                let expr = cx.as_expr(pointer.as_const()?)?;
                let Op::Gep(source) = expr.op else { return None };
                Some((
                    expr.operands[0].into(),
                    cx.gep_offset(source, expr.operands[1..].iter().map(|&i| i.into()))?,
                ))
            }
        };
        let mut total = 0i64;
        for _ in 0..2 * MAX_DEPTH {
            let Some((base, offset)) = step(pointer).filter(|_| self.type_of(pointer) == Type::PTR) else {
                break;
            };
            (pointer, total) = (base, total.wrapping_add(offset));
        }
        (pointer, total)
    }
}
