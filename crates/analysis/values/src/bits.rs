//! Known bits and sign bits.

use quillon_arith::{IntBinary, IntCast, IntFlags, KnownBits, Operation};
use quillon_ir::{Align, CastOp, Const, GepStep, GlobalId, Inst, Intrinsic, Op, Type, Value, ValueKind};

use crate::Values;
use crate::shapes::{Arithmetic, Recurrence};

impl Values<'_> {
    /// The bits of an integer or pointer that are the same whenever it is computed.
    pub fn known_bits(self, value: Value) -> KnownBits {
        match value.kind() {
            ValueKind::Inst(inst) => self.cached(inst, || self.bits_in_context(inst)),
            ValueKind::Const(constant) => match self.cx().as_int(constant) {
                Some(number) => KnownBits::constant(&number),
                None => self.constant_bits(constant),
            },
            ValueKind::Block(_) => KnownBits::unknown(1),
        }
    }

    /// The alignment that a pointer is known to have.
    pub fn alignment(self, pointer: Value) -> Align {
        Align::from_log2(self.known_bits(pointer).min_trailing_zeros()).unwrap_or(Align::MAX)
    }

    fn bits_in_context(self, inst: Inst) -> KnownBits {
        let width = self.width(inst.into());
        let computed = self.deeper().and_then(|values| values.computed_bits(inst, width));
        let mut known = computed.unwrap_or(KnownBits::unknown(width));
        if let Some(promises) = self.function.promises(self.module, inst) {
            if self.function.ty(inst).scalar().is_ptr() {
                known = known.both(KnownBits::aligned(width, promises.align().log2()));
            } else if let Some(range) = promises.range(width) {
                known = known.both(range.to_known_bits());
            }
        }
        if !known.is_constant() {
            self.for_each_fact(inst, |fact| known = known.both(self.bits_from_fact(inst.into(), fact)));
        }
        known
    }

    fn constant_bits(self, constant: Const) -> KnownBits {
        let width = self.width(constant.into());
        let lane_bits = |lane: Const| {
            if let Some(number) = self.int(lane.into()) {
                return Some(KnownBits::constant(&number));
            }
            if let Some(id) = lane.as_global() {
                return Some(KnownBits::aligned(width, self.global_alignment(id)?.log2()));
            }
            let expr = self.cx().as_expr(lane)?;
            self.deeper()?.address_bits(expr.op, expr.operands.iter().map(|&operand| operand.into()), width)
        };
        let lanes = self.lanes(constant).map(|lane| lane_bits(lane).unwrap_or(KnownBits::unknown(width)));
        lanes.reduce(KnownBits::either).unwrap_or(KnownBits::from_u128(width, 0))
    }

    fn global_alignment(self, id: GlobalId) -> Option<Align> {
        let global = self.module.global(id);
        global.as_variable()?;
        global.align.or_else(|| Some(self.cx().extent(global.value_type)?.align))
    }

    fn computed_bits(self, inst: Inst, width: u32) -> Option<KnownBits> {
        let operands = self.function.operands(inst);
        match self.function.op(inst) {
            Op::Arg | Op::Load(_) => None,
            Op::Alloca { align, .. } => Some(KnownBits::aligned(width, align.log2())),
            op @ (Op::Gep(_) | Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr)) => {
                self.address_bits(op, operands.iter().copied(), width)
            }
            Op::Intrinsic(Intrinsic::PtrMask, _) if self.width(operands[1]) == width => {
                Some(self.known_bits(operands[0]) & self.known_bits(operands[1]))
            }
            Op::Intrinsic(Intrinsic::ThreadLocalAddress, _) => {
                Some(KnownBits::aligned(width, self.global_alignment(operands[0].as_global()?)?.log2()))
            }
            _ => match (self.arithmetic(inst), self.recurrence(inst)) {
                (Some(arithmetic), _) => self.arithmetic_bits(arithmetic, width),
                (_, Some(recurrence)) => {
                    let known = self.recurrence_bits(&recurrence);
                    Some(self.source_bits(inst).map_or(known, |other| known.both(other)))
                }
                _ => self.source_bits(inst),
            },
        }
    }

    fn arithmetic_bits(self, arithmetic: Arithmetic, width: u32) -> Option<KnownBits> {
        let Arithmetic { operation, flags, operands } = arithmetic;
        let operand = |index: usize| self.known_bits(operands[index]);
        Some(match operation {
            Operation::IntUnary(op) => operand(0).unary(op, flags),
            Operation::IntCast(op) => operand(0).cast(op, width, flags),
            Operation::IntBinary(op) => {
                let rhs = operand(1);
                // One wholly unknown operand decides these, so the other need not be looked at.
                if rhs.is_unknown()
                    && flags.is_empty()
                    && matches!(op, IntBinary::Add | IntBinary::Sub | IntBinary::Xor)
                {
                    return None;
                }
                operand(0).binary(op, rhs, flags)
            }
            Operation::FunnelLeft | Operation::FunnelRight => {
                let amount = self.int(operands[2])?.modulo(width);
                let shift = if operation == Operation::FunnelLeft {
                    KnownBits::funnel_left
                } else {
                    KnownBits::funnel_right
                };
                shift(operand(0), operand(1), amount)
            }
            _ => return None,
        })
    }

    fn address_bits(
        self,
        op: Op,
        mut operands: impl Iterator<Item = Value>,
        width: u32,
    ) -> Option<KnownBits> {
        let base = operands.next()?;
        match op {
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr) => Some(self.known_bits(base).zext(width)),
            Op::Gep(source) if self.index_width(self.type_of(base)) == Some(width) => {
                let constant = |value: u64| KnownBits::from_u128(width, value.into());
                self.cx().gep_steps(source, operands).try_fold(self.known_bits(base), |sum, step| {
                    let offset = match step {
                        _ if sum.is_unknown() => return None,
                        GepStep::Field(offset) => constant(offset),
                        GepStep::Scaled(index, size) => self.known_bits(index).sext(width).binary(
                            IntBinary::Mul,
                            constant(size),
                            IntFlags::empty(),
                        ),
                    };
                    Some(sum.add_with_carry(offset, Some(false)))
                })
            }
            _ => None,
        }
    }

    pub(crate) fn index_width(self, pointer: Type) -> Option<u32> {
        Some(self.cx().layout.index_bits(pointer.address_space()?))
    }

    fn source_bits(self, inst: Inst) -> Option<KnownBits> {
        let mut common = None::<KnownBits>;
        let complete = self.all_sources(inst, |source| {
            if source.value.as_const().is_some_and(|constant| self.cx().is_poison(constant)) {
                return true;
            }
            let mut known = source.values.known_bits(source.value);
            self.for_each_guard_fact(inst, &source, |values, fact| {
                known = known.both(values.bits_from_fact(source.value, fact));
            });
            known = common.map_or(known, |common| common.either(known));
            common = Some(known);
            !known.is_unknown()
        });
        common.filter(|_| complete)
    }

    /// By induction: a fact that holds at the start and that a step preserves holds always.
    fn recurrence_bits(self, recurrence: &Recurrence) -> KnownBits {
        let start = self.limited(2).leaving(recurrence.entry).known_bits(recurrence.start);
        if start.is_unknown() {
            return start;
        }
        let (width, step) = (start.width(), self.limited(2).anywhere().known_bits(recurrence.step));
        let advance = |known: KnownBits| known.either(known.binary(recurrence.op, step, recurrence.flags));
        let once = advance(start);
        let keeping = |mask: u128| KnownBits::new(width, once.zeros() & mask, once.ones() & mask);
        let top = |count: u32| keeping(u128::MAX.unbounded_shl(width - count));
        let low = keeping(!u128::MAX.unbounded_shl(step.min_trailing_zeros()));
        let guesses = [
            once,
            low,
            KnownBits::aligned(width, once.min_trailing_zeros()),
            top(once.min_sign_bits()),
            top(1),
        ];
        guesses
            .into_iter()
            .filter(|&guess| advance(guess) == guess)
            .fold(KnownBits::unknown(width), KnownBits::both)
    }

    /// How many top bits of an integer are known to equal its sign bit, itself included.
    pub fn sign_bits(self, value: Value) -> u32 {
        self.structural_sign_bits(value).max(self.known_bits(value).min_sign_bits())
    }

    fn structural_sign_bits(self, value: Value) -> u32 {
        let width = self.width(value);
        let computed = match value.kind() {
            ValueKind::Inst(inst) => self.deeper().and_then(|values| values.computed_sign_bits(inst, width)),
            ValueKind::Const(constant) => self
                .lanes(constant)
                .map(|lane| self.int(lane.into()).map_or(1, |n| n.sign_bits()))
                .min()
                .or(Some(width)),
            ValueKind::Block(_) => None,
        };
        computed.unwrap_or(1)
    }

    fn computed_sign_bits(self, inst: Inst, width: u32) -> Option<u32> {
        let Some(Arithmetic { operation, operands, .. }) = self.arithmetic(inst) else {
            if let Some(range) = self.function.promises(self.module, inst).and_then(|p| p.range(width)) {
                return Some(range.min_sign_bits());
            }
            let mut fewest = width;
            let complete = self.all_sources(inst, |source| {
                fewest = fewest.min(source.values.structural_sign_bits(source.value));
                fewest > 1
            });
            return complete.then_some(fewest);
        };
        let operand = |index: usize| self.structural_sign_bits(operands[index]);
        let from = self.width(operands[0]);
        Some(match operation {
            Operation::IntCast(IntCast::ZExt) => width - from,
            Operation::IntCast(_) => (operand(0) + width).saturating_sub(from).max(1),
            Operation::IntBinary(op @ (IntBinary::LShr | IntBinary::And | IntBinary::URem)) => {
                let known =
                    KnownBits::unknown(width).binary(op, self.known_bits(operands[1]), IntFlags::empty());
                known.min_sign_bits().max(op.sign_bits(width, operand(0), operand(1), None))
            }
            Operation::IntBinary(op) => {
                op.sign_bits(width, operand(0), operand(1), self.int(operands[1]).as_ref())
            }
            Operation::ThreeWay(_) => width - 1,
            _ => return None,
        })
    }
}
