//! Values as bytes, address arithmetic, and the instructions that touch memory.

use quillon_arith::{ApInt, FloatBinary, IntBinary, IntCast, IntFlags, Operation, Signedness};
use quillon_ir::{Access, Align, Flags, GepStep, Inst, LaneOp, Op, RmwOp, Type};

use crate::compute::Operand;
use crate::machine::Frame;
use crate::memory::{Byte, Kind, Snapshot};
use crate::{Bits, Event, Freedom, Interpreter, Stop, Val};

/// A scalar or vector as one string of bits.
struct Packed {
    bits: Bits,
    poison: ApInt,
}

impl Interpreter<'_> {
    /// The width of a lane, and where it starts in the bits of the whole.
    fn lane_field(&self, ty: Type, lane: usize) -> (u32, u32) {
        let width = self.cx().bits_of(ty.scalar());
        let position =
            if self.cx().layout.is_big_endian() { ty.lanes() - 1 - lane as u32 } else { lane as u32 };
        (width, position * width)
    }

    /// Lays the lanes over `width` undef bits.
    fn pack(&self, ty: Type, value: &Val, width: u32) -> Packed {
        let mut packed = Packed {
            bits: Bits::new(&ApInt::zero(width), ApInt::all_ones(width)),
            poison: ApInt::zero(width),
        };
        for (index, lane) in value.lanes().iter().enumerate() {
            let (width, start) = self.lane_field(ty, index);
            if let Some(bits) = lane.bits() {
                packed.bits.value = packed.bits.value.insert_bits(start, &bits.value);
                packed.bits.undef = packed.bits.undef.insert_bits(start, &bits.undef);
            } else {
                packed.poison = packed.poison.insert_bits(start, &ApInt::all_ones(width));
            }
        }
        packed
    }

    fn unpack(&mut self, packed: &Packed, ty: Type) -> Result<Val, Stop> {
        self.lanewise(ty, |this, index| {
            let (width, start) = this.lane_field(ty, index);
            let field = |bits: &ApInt| bits.extract_bits(start, width);
            Ok(if field(&packed.poison).is_zero() { Val::Bits(packed.bits.map(field)) } else { Val::Poison })
        })
    }

    pub(crate) fn bitcast(&mut self, from: Type, value: &Val, to: Type) -> Result<Val, Stop> {
        self.unpack(&self.pack(from, value, from.bits().max(1)), to)
    }

    /// Writes a value at the start of `bytes`, leaving padding as it is.
    pub(crate) fn encode(&self, ty: Type, value: &Val, bytes: &mut [Byte]) {
        let cx = self.cx();
        if ty.is_aggregate() {
            for (index, member) in (0..).zip(value.lanes()) {
                let member_type = cx.element_type(ty, index).expect("the value has this type");
                self.encode(member_type, member, &mut bytes[cx.element_offset(ty, index) as usize..]);
            }
            return;
        }
        let bytes = &mut bytes[..cx.store_size_of(ty) as usize];
        let packed = self.pack(ty, value, 8 * bytes.len() as u32);
        let [values, undef, poison] =
            [&packed.bits.value, &packed.bits.undef, &packed.poison].map(ApInt::to_le_bytes);
        let lane_bytes = bytes.len().div_ceil(ty.lanes() as usize);
        for (index, byte) in bytes.iter_mut().enumerate() {
            let at = if cx.layout.is_big_endian() { values.len() - 1 - index } else { index };
            let origin = value.lane(index / lane_bytes).bits().and_then(|bits| bits.origin);
            *byte = Byte { value: values[at], undef: undef[at], poison: poison[at] != 0, origin };
        }
    }

    fn decode(&mut self, ty: Type, bytes: &[Byte]) -> Result<Val, Stop> {
        let cx = self.cx();
        if ty.is_aggregate() {
            return self.elements(ty, |this, index, member| {
                this.decode(member, &bytes[cx.element_offset(ty, index) as usize..])
            });
        }
        let bytes = &bytes[..cx.store_size_of(ty) as usize];
        let gather = |part: fn(&Byte) -> u8| {
            let bits =
                ApInt::from_le_bytes(8 * bytes.len() as u32, &bytes.iter().map(part).collect::<Vec<_>>());
            if cx.layout.is_big_endian() { bits.swap_bytes() } else { bits }
        };
        let bits = Bits::new(&gather(|byte| byte.value), gather(|byte| byte.undef));
        let value =
            self.unpack(&Packed { bits, poison: gather(|byte| if byte.poison { 0xff } else { 0 }) }, ty)?;
        if !ty.scalar().is_ptr() {
            return Ok(value);
        }
        self.lanewise(ty, |_, index| {
            let own = bytes.chunks(bytes.len() / ty.lanes() as usize).nth(index).unwrap_or(bytes);
            let origin = own[0].origin.filter(|_| own.iter().all(|byte| byte.origin == own[0].origin));
            Ok(value
                .lane(index)
                .bits()
                .map_or(Val::Poison, |bits| Val::Bits(Bits { origin, ..bits.clone() })))
        })
    }

    /// Loads a value.
    pub fn load(&mut self, ty: Type, pointer: &Val, align: Align) -> Result<Val, Stop> {
        let bytes = self.memory.read(pointer, self.cx().store_size_of(ty), align)?;
        self.decode(ty, &bytes)
    }

    /// Stores a value.
    pub fn store(&mut self, ty: Type, value: &Val, pointer: &Val, align: Align) -> Result<(), Stop> {
        let mut bytes = vec![Byte::UNDEF; self.cx().store_size_of(ty) as usize];
        self.encode(ty, value, &mut bytes);
        self.memory.writable(pointer, bytes.len() as u64, align)?.copy_from_slice(&bytes);
        Ok(())
    }

    /// One lane of a `getelementptr`.
    pub(crate) fn gep(&mut self, source: Type, flags: Flags, operands: &[Operand], lane: usize) -> Val {
        let Some(parts) =
            operands.iter().map(|operand| operand.value.lane(lane).bits()).collect::<Option<Vec<_>>>()
        else {
            return Val::Poison;
        };
        let (base, width) = (parts[0], parts[0].value.width());
        let Some(numbers) = parts.iter().map(|bits| self.settle(bits)).collect::<Option<Vec<_>>>() else {
            return if flags.is_empty() { Val::undef(width) } else { Val::Poison };
        };
        let mut no_wrap = flags.int_flags() & IntFlags::NUW;
        no_wrap.set(IntFlags::NSW, flags.contains(Flags::NUSW));
        let checks_bounds =
            flags.contains(Flags::INBOUNDS) && numbers[1..].iter().any(|index| !index.is_zero());
        let bounds = self.memory.object(base).map(|object| object.start..=object.start + object.size);
        let in_bounds =
            |address: &ApInt| !checks_bounds || bounds.as_ref().is_some_and(|b| b.contains(&address.word(0)));
        let mut steps =
            self.cx().gep_steps(source, operands[1..].iter().map(|index| index.handle)).zip(&numbers[1..]);
        let end =
            steps.try_fold((numbers[0].clone(), ApInt::zero(width)), |(address, total), (step, index)| {
                let offset = match step {
                    GepStep::Field(offset) => ApInt::from_u64(width, offset),
                    GepStep::Scaled(_, size) => {
                        let cast = if index.width() > width { IntCast::Trunc } else { IntCast::SExt };
                        let index = cast.eval(index, width, no_wrap).ok()?;
                        IntBinary::Mul.eval(&index, &ApInt::from_u64(width, size), no_wrap).ok()?
                    }
                };
                let next = IntBinary::Add.eval(&address, &offset, no_wrap & IntFlags::NUW).ok()?;
                let wraps = flags.contains(Flags::NUSW) && offset.is_negative() != next.ult(&address);
                (!wraps && in_bounds(&address) && in_bounds(&next)).then_some(())?;
                Some((next, IntBinary::Add.eval(&total, &offset, no_wrap).ok()?))
            });
        end.map_or(Val::Poison, |(value, _)| {
            Val::Bits(Bits { value, undef: ApInt::zero(width), origin: base.origin })
        })
    }

    pub(crate) fn record_volatile(&mut self, name: &str, operands: &[Operand]) {
        let arguments = operands.iter().map(|operand| operand.value.clone()).collect();
        self.events.push(Event {
            name: format!("volatile {name}"),
            arguments,
            memory: Snapshot::default(),
            result: Val::VOID,
        });
    }

    pub(crate) fn access(
        &mut self,
        frame: &mut Frame,
        inst: Inst,
        operands: &[Operand],
    ) -> Result<Val, Stop> {
        let (op, ty) = (frame.function.op(inst), frame.function.ty(inst));
        if frame.function.is_volatile(inst) {
            self.record_volatile(op.name(), operands);
        }
        let value = |index: usize| &operands[index].value;
        match op {
            Op::Alloca { align, allocated, .. } => {
                let count =
                    value(0).as_int().ok_or_else(|| Stop::undefined("alloca of undef or poison size"))?;
                let size = count.to_u64().and_then(|count| count.checked_mul(self.cx().size_of(allocated)));
                self.push_stack(frame, size.ok_or(Stop::OutOfBudget)?, align)
            }
            Op::Load(access) => self.load(ty, value(0), access.align),
            Op::Store(access) => {
                self.store(operands[0].ty, value(0), value(1), access.align).map(|()| Val::VOID)
            }
            Op::CmpXchg { access: Access { align, .. }, .. } => {
                let old = self.load(operands[1].ty, value(0), align)?;
                let pair = old.as_int().zip(value(1).as_int());
                let equal =
                    pair.map(|(a, b)| a == b).ok_or_else(|| Stop::undefined("cmpxchg of undef or poison"))?;
                self.store(operands[1].ty, if equal { value(2) } else { &old }, value(0), align)?;
                Ok(Val::Elements(vec![old, ApInt::from_bool(equal).into()]))
            }
            Op::AtomicRmw(op, Access { align, .. }) => {
                let old = Operand { value: self.load(ty, value(0), align)?, ..operands[1] };
                let new = self.modify(op, &[old.clone(), operands[1].clone()])?;
                self.store(ty, &new, value(0), align).map(|()| old.value)
            }
            _ => Ok(Val::VOID),
        }
    }

    pub(crate) fn push_stack(&mut self, frame: &mut Frame, size: u64, align: Align) -> Result<Val, Stop> {
        self.spend(size / 256)?;
        let object = self.memory.allocate(None, Kind::Stack, size, align)?;
        frame.stack.push(object.clone());
        Ok(Val::Bits(object))
    }

    /// What an `atomicrmw` stores, from the old value and the operand.
    fn modify(&mut self, op: RmwOp, operands: &[Operand; 2]) -> Result<Val, Stop> {
        use Operation::{FloatBinary as Float, IntBinary as Int};
        let operation = match op {
            RmwOp::Xchg => return Ok(operands[1].value.clone()),
            RmwOp::Add => Int(IntBinary::Add),
            RmwOp::Sub => Int(IntBinary::Sub),
            RmwOp::And => Int(IntBinary::And),
            RmwOp::Or => Int(IntBinary::Or),
            RmwOp::Xor => Int(IntBinary::Xor),
            RmwOp::Max => Int(IntBinary::SMax),
            RmwOp::Min => Int(IntBinary::SMin),
            RmwOp::UMax => Int(IntBinary::UMax),
            RmwOp::UMin => Int(IntBinary::UMin),
            RmwOp::USubSat => Int(IntBinary::USubSat),
            RmwOp::FAdd => Float(FloatBinary::Add),
            RmwOp::FSub => Float(FloatBinary::Sub),
            RmwOp::FMax => Float(FloatBinary::MaxNum),
            RmwOp::FMin => Float(FloatBinary::MinNum),
            RmwOp::FMaximum => Float(FloatBinary::Maximum),
            RmwOp::FMinimum => Float(FloatBinary::Minimum),
            RmwOp::Nand | RmwOp::UIncWrap | RmwOp::UDecWrap | RmwOp::USubCond => {
                return Ok(self.modify_specially(op, operands));
            }
        };
        let lane =
            LaneOp { operation, flags: IntFlags::empty(), excluded: Flags::empty().excluded_classes() };
        self.apply(lane, Flags::empty(), operands[0].ty, operands)
    }

    fn modify_specially(&mut self, op: RmwOp, [old, operand]: &[Operand; 2]) -> Val {
        let (Some(a), Some(b)) = (old.value.bits(), operand.value.bits()) else { return Val::Poison };
        if self.freedom == Freedom::Cover && !(&a.undef | &b.undef).is_zero() {
            return Val::undef(old.ty.bits());
        }
        let (a, b) = (self.sample(a), self.sample(b));
        Val::from(match op {
            RmwOp::Nand => !(a & b),
            RmwOp::UIncWrap if b.ule(&a) => ApInt::zero(a.width()),
            RmwOp::UIncWrap => a.plus(1),
            RmwOp::UDecWrap => a.plus(-1).min(&b, Signedness::Unsigned),
            _ if b.ule(&a) => a - b,
            _ => a,
        })
    }
}
