//! The operations that neither touch memory nor change control flow.

use quillon_arith::{ApInt, FloatBinary, IntFlags, NumberType, Operation};
use quillon_ir::{CastOp, Flags, Intrinsic, LaneOp, Meaning, Op, Type, Value};

use crate::{Bits, Freedom, Interpreter, Stop, Val};

/// An operand, evaluated.
#[derive(Clone)]
pub(crate) struct Operand {
    pub handle: Value,
    pub ty: Type,
    pub value: Val,
}

impl Operand {
    /// The value of an operand that must be a constant.
    pub(crate) fn immediate(&self) -> u64 {
        self.value.as_int().map_or(0, |value| value.word(0))
    }
}

/// A value that both of these refine.
fn cover_both(a: &Val, b: &Val) -> Val {
    match (a, b) {
        _ if a == b => a.clone(),
        (Val::Bits(a), Val::Bits(b)) => {
            Val::Bits(Bits::new(&a.value, &a.value ^ &b.value | &a.undef | &b.undef))
        }
        (Val::Elements(a), Val::Elements(b)) => {
            Val::Elements(a.iter().zip(b).map(|(a, b)| cover_both(a, b)).collect())
        }
        _ => Val::Poison,
    }
}

impl Interpreter<'_> {
    /// A scalar or vector, from the value of each lane.
    pub(crate) fn lanewise(
        &mut self,
        ty: Type,
        mut lane: impl FnMut(&mut Self, usize) -> Result<Val, Stop>,
    ) -> Result<Val, Stop> {
        if ty.is_vector() {
            self.elements(ty, |this, index, _| lane(this, index as usize))
        } else {
            lane(self, 0)
        }
    }

    fn number_type(&self, ty: Type) -> NumberType {
        ty.number_type().unwrap_or_else(|| NumberType::Int(self.cx().bits_of(ty.scalar())))
    }

    pub(crate) fn apply(
        &mut self,
        op: LaneOp,
        flags: Flags,
        ty: Type,
        operands: &[Operand],
    ) -> Result<Val, Stop> {
        self.lanewise(ty, |this, index| {
            let operands = operands[..op.operation.arity()].iter();
            let lanes: Vec<_> =
                operands.map(|operand| (this.number_type(operand.ty), operand.value.lane(index))).collect();
            this.arithmetic(op, flags, this.number_type(ty), &lanes)
        })
    }

    pub(crate) fn compute(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: &[Operand],
    ) -> Result<Val, Stop> {
        if let Some(meaning) = op.meaning(flags, |index| operands[index].immediate()) {
            let result = self.evaluate(meaning, flags, ty, operands)?;
            let may_be_unfused =
                op.as_intrinsic() == Some(Intrinsic::FMulAdd) && self.freedom == Freedom::Cover;
            return Ok(if may_be_unfused {
                cover_both(&result, &self.unfused(flags, ty, operands)?)
            } else {
                result
            });
        }
        let value = |index: usize| &operands[index].value;
        match op {
            Op::Phi => self.pass(flags, ty, value(0)),
            Op::Select => {
                let chosen = self.lanewise(operands[0].ty, |this, lane| {
                    let arm = |index| {
                        if operands[0].ty.is_vector() { value(index).lane(lane) } else { value(index) }
                    };
                    let arm_type = if operands[0].ty.is_vector() { ty.scalar() } else { ty };
                    this.choose(value(0).lane(lane), 2, arm_type, |truth| arm(2 - truth).clone())
                })?;
                self.pass(flags, ty, &chosen)
            }
            Op::Freeze => self.freeze(ty, value(0)),
            Op::Cast(CastOp::Bitcast) if operands[0].ty != ty && !ty.scalar().is_ptr() => {
                self.bitcast(operands[0].ty, value(0), ty)
            }
            Op::Cast(op) => self.lanewise(ty, |this, lane| {
                let Some(bits) = value(0).lane(lane).bits() else { return Ok(Val::Poison) };
                let origin = bits.origin.filter(|_| matches!(op, CastOp::Bitcast | CastOp::AddrSpaceCast));
                Ok(Val::Bits(Bits { origin, ..bits.map(|bits| bits.zext(this.cx().bits_of(ty.scalar()))) }))
            }),
            Op::Gep(source) => self.lanewise(ty, |this, lane| Ok(this.gep(source, flags, operands, lane))),
            Op::ExtractElement => {
                self.choose(value(1), operands[0].ty.lanes(), ty, |lane| value(0).lane(lane).clone())
            }
            Op::InsertElement => {
                self.choose(value(2), ty.lanes(), ty, |lane| replaced(value(0), &[lane], value(1)))
            }
            Op::ShuffleVector => self.lanewise(ty, |_, lane| {
                let mut both = value(0).lanes().iter().chain(value(1).lanes());
                let picked = value(2).lane(lane).as_int().and_then(|index| both.nth(index.word(0) as usize));
                Ok(picked.cloned().unwrap_or(Val::Poison))
            }),
            Op::ExtractValue => {
                Ok(operands[1..].iter().fold(value(0), |whole, i| whole.lane(i.immediate() as usize)).clone())
            }
            Op::InsertValue => {
                let path: Vec<_> = operands[2..].iter().map(|index| index.immediate() as usize).collect();
                Ok(replaced(value(0), &path, value(1)))
            }
            Op::Intrinsic(intrinsic, _) => self.pure_intrinsic(intrinsic, ty, operands),
            _ => Err(Stop::Unsupported(format!("`{}`", op.name()))),
        }
    }

    fn evaluate(
        &mut self,
        meaning: Meaning,
        flags: Flags,
        ty: Type,
        operands: &[Operand],
    ) -> Result<Val, Stop> {
        match meaning {
            Meaning::Lanewise(op) => self.apply(op, flags, ty, operands),
            Meaning::Pair(ops) => {
                // Both fields see one value for an undef operand.
                let mut operands = operands.to_vec();
                for operand in
                    operands.iter_mut().filter(|_| self.freedom == Freedom::Sample).collect::<Vec<_>>()
                {
                    operand.value = self.lanewise(operand.ty, |this, lane| {
                        Ok(operand
                            .value
                            .lane(lane)
                            .bits()
                            .map_or(Val::Poison, |bits| this.sample(bits).into()))
                    })?;
                }
                self.elements(ty, |this, field, ty| this.apply(ops[field as usize], flags, ty, &operands))
            }
            Meaning::Reduce(op) => {
                let (ty, mut lanes) =
                    (self.number_type(ty), operands.iter().flat_map(|operand| operand.value.lanes()));
                let first = lanes.next().cloned().unwrap_or(Val::Poison);
                lanes.try_fold(first, |sum, lane| self.arithmetic(op, flags, ty, &[(ty, &sum), (ty, lane)]))
            }
        }
    }

    fn unfused(&mut self, flags: Flags, ty: Type, operands: &[Operand]) -> Result<Val, Stop> {
        let op = |op| LaneOp {
            operation: Operation::FloatBinary(op),
            flags: IntFlags::empty(),
            excluded: flags.excluded_classes(),
        };
        let product =
            Operand { value: self.apply(op(FloatBinary::Mul), flags, ty, operands)?, ..operands[0] };
        self.apply(op(FloatBinary::Add), flags, ty, &[product, operands[2].clone()])
    }

    fn pass(&mut self, flags: Flags, ty: Type, value: &Val) -> Result<Val, Stop> {
        match ty.float_format() {
            Some(format) if !flags.is_empty() => {
                self.lanewise(ty, |this, lane| this.pass_float(flags, format, value.lane(lane)))
            }
            _ => Ok(value.clone()),
        }
    }

    /// The option that an index selects; poison if the index is poison or not below `count`.
    fn choose(
        &mut self,
        index: &Val,
        count: u32,
        ty: Type,
        option: impl Fn(usize) -> Val,
    ) -> Result<Val, Stop> {
        let bounds = index.bits().map(|bits| match self.settle(bits) {
            Some(index) => [index.clamp_to_u32(count); 2],
            None => [&bits.value, &(&bits.value | &bits.undef)].map(|bound| bound.clamp_to_u32(count)),
        });
        match bounds.filter(|&[_, last]| last < count) {
            Some([first, last]) => {
                Ok((first..last).fold(option(last as usize), |all, i| cover_both(&all, &option(i as usize))))
            }
            None => self.fill(ty, &mut |_| Val::Poison),
        }
    }

    fn freeze(&mut self, ty: Type, value: &Val) -> Result<Val, Stop> {
        match value {
            Val::Poison => self.freeze(ty, &Val::undef(self.cx().bits_of(ty))),
            Val::Bits(bits) if bits.undef.is_zero() => Ok(value.clone()),
            Val::Bits(bits) => Ok(self.settle(bits).map_or_else(|| value.clone(), Val::from)),
            Val::Elements(_) => {
                self.elements(ty, |this, index, ty| this.freeze(ty, value.lane(index as usize)))
            }
        }
    }

    fn pure_intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Operand]) -> Result<Val, Stop> {
        use Intrinsic::*;
        let value = |index: usize| &operands[index].value;
        let last = operands.last().map_or(0, |operand| operand.immediate() as usize);
        match intrinsic {
            Expect
            | ExpectWithProbability
            | ArithmeticFence
            | ThreadLocalAddress
            | LaunderInvariantGroup
            | StripInvariantGroup => Ok(value(0).clone()),
            VectorReverse => Ok(Val::Elements(value(0).lanes().iter().rev().cloned().collect())),
            VectorExtract => self.lanewise(ty, |_, lane| {
                Ok(value(0).lanes().get(last.saturating_add(lane)).cloned().unwrap_or(Val::Poison))
            }),
            VectorInsert => self.lanewise(ty, |_, lane| {
                Ok(value(1).lanes().get(lane.wrapping_sub(last)).unwrap_or(value(0).lane(lane)).clone())
            }),
            PtrMask => self.lanewise(ty, |_, lane| {
                let (Some(pointer), Some(mask)) = (value(0).lane(lane).bits(), value(1).lane(lane).bits())
                else {
                    return Ok(Val::Poison);
                };
                let masked = pointer.known() & mask.known().resize(pointer.value.width());
                Ok(Val::Bits(Bits { origin: pointer.origin, ..Bits::from_known(masked) }))
            }),
            // The answers depend on how far the optimiser gets; "do not know" is always allowed.
            IsConstant | ObjectSize if self.freedom == Freedom::Cover => Ok(Val::undef(ty.bits())),
            IsConstant => Ok(ApInt::from_bool(false).into()),
            ObjectSize => Ok(Val::int(ty.bits(), operands[1].immediate() as i64 - 1)),
            _ => Err(Stop::Unsupported(format!("`llvm.{}`", intrinsic.name()))),
        }
    }
}

fn replaced(whole: &Val, path: &[usize], member: &Val) -> Val {
    let Some((&at, rest)) = path.split_first() else { return member.clone() };
    let mut elements = whole.lanes().to_vec();
    elements[at] = replaced(&elements[at], rest, member);
    Val::Elements(elements)
}
