//! Calls: the promises at their boundaries, the world outside, and intrinsics with effects.

use fastrand::Rng;
use quillon_arith::{ApFloat, ApInt};
use quillon_ir::{
    Align, AttrKind, AttrPlace, GlobalId, Inst, Intrinsic, MemoryEffects, MemoryKind, ModRef, Op, Promises,
    Type,
};

use crate::compute::Operand;
use crate::machine::Frame;
use crate::memory::{Byte, Kind, stable_hash, without_local_addresses};
use crate::{Bits, Event, Interpreter, Stop, Val, random_int};

const HEAP_ALIGN: Align = Align::covering(16);

fn length(operand: &Operand) -> Result<u64, Stop> {
    let length = operand.value.as_int().and_then(ApInt::to_u64);
    length.ok_or_else(|| Stop::undefined("a length that is undef or poison"))
}

impl<'a> Interpreter<'a> {
    /// Makes poison of the lanes that break a promise, and stops where breaking it is undefined.
    pub(crate) fn hold_to(&mut self, promises: Promises, ty: Type, value: Val) -> Result<Val, Stop> {
        let (range, excluded) = (promises.range(ty.scalar_bits()), promises.excluded_classes());
        let (non_null, align) = (promises.is_non_null(), promises.align().log2());
        let breaks = |bits: &ApInt| match ty.float_format() {
            Some(format) => excluded.contains(ApFloat::from_int_bits(format, bits).class()),
            None => {
                range.as_ref().is_some_and(|range| !range.contains(bits))
                    || non_null && bits.is_zero()
                    || bits.trailing_zeros() < align
            }
        };
        let mut value = value;
        if ty.scalar().is_scalar() && (range.is_some() || !excluded.is_empty() || non_null || align > 0) {
            value = self.lanewise(ty, |this, index| {
                let lane = value.lane(index);
                let kept = lane.bits().and_then(|bits| this.settle(bits)).filter(|bits| !breaks(bits));
                Ok(kept.map_or(
                    Val::Poison,
                    |bits| if lane.is_well_defined() { lane.clone() } else { bits.into() },
                ))
            })?;
        }
        if promises.is_well_defined() && !value.is_well_defined() {
            return Err(Stop::undefined("undef or poison where a defined value was promised"));
        }
        let is_null = value.as_int().is_some_and(ApInt::is_zero);
        let size =
            promises.dereferenceable().max(if is_null { 0 } else { promises.dereferenceable_or_null() });
        if size > 0 && ty.is_ptr() {
            self.memory.read(&value, size, Align::ONE)?;
        }
        Ok(value)
    }

    /// An argument as the callee sees it: a `byval` pointer points to a copy.
    pub(crate) fn receive(&mut self, frame: &mut Frame, arg: Inst, value: &Val) -> Result<Val, Stop> {
        let attrs = self.module.attrs_of(frame.function.id(), AttrPlace::Param(arg.as_u32() as usize));
        let Some(ty) = attrs.ty(AttrKind::ByVal) else { return Ok(value.clone()) };
        let size = self.cx().size_of(ty);
        let copy = self.push_stack(frame, size, attrs.align().unwrap_or(self.cx().align_of(ty)))?;
        self.copy(&copy, value, size).map(|()| copy)
    }

    pub(crate) fn call_site(
        &mut self,
        frame: &mut Frame<'a>,
        inst: Inst,
        mut operands: Vec<Operand>,
    ) -> Result<Val, Stop> {
        let (function, module) = (frame.function, self.module);
        let count = function.call_args(self.cx(), inst).len();
        for (index, operand) in operands[..count].iter_mut().enumerate() {
            let promises =
                Promises::of_call(module, function.call_attrs(module, inst, AttrPlace::Param(index)));
            operand.value = self.hold_to(promises, operand.ty, operand.value.clone())?;
        }
        let (Some(info), Some(callee)) = (function.op(inst).call_info(), function.callee_index(inst)) else {
            return self.intrinsic(frame, inst, &operands);
        };
        let Some(Kind::Function(id)) =
            self.memory.object_at(&operands[callee].value).map(|object| object.kind)
        else {
            return Err(Stop::undefined("call of something that is not a function"));
        };
        let global = module.global(id);
        if global.as_function().is_none_or(|header| header.conv != info.conv) {
            return Err(Stop::undefined("call with the wrong convention"));
        }
        if global.is_declaration() {
            return self.external(
                id,
                function.memory_effects(module, inst),
                function.ty(inst),
                &operands[..count],
            );
        }
        if global.value_type != { info.signature } {
            return Err(Stop::Unsupported("a call with another signature than its callee's".into()));
        }
        let arguments: Vec<_> = operands.into_iter().take(count).map(|operand| operand.value).collect();
        if id == function.id() { self.call_body(function, &arguments) } else { self.call(id, &arguments) }
    }

    fn external(
        &mut self,
        id: GlobalId,
        effects: MemoryEffects,
        ty: Type,
        operands: &[Operand],
    ) -> Result<Val, Stop> {
        let global = self.module.global(id);
        match (global.name(), operands) {
            (b"malloc", [size]) if ty.is_ptr() => return self.allocate(length(size)?, Byte::UNDEF),
            (b"calloc", [count, size]) if ty.is_ptr() => {
                return self.allocate(length(count)?.saturating_mul(length(size)?), Byte::of(0));
            }
            (b"free", [pointer]) if ty == Type::VOID => return self.release(&pointer.value),
            (b"memcpy" | b"memmove", [to, from, size]) if ty == to.ty => {
                return self.copy(&to.value, &from.value, length(size)?).map(|()| to.value.clone());
            }
            (b"memset", [to, byte, size]) if ty == to.ty => {
                return self.set(&to.value, &byte.value, length(size)?).map(|()| to.value.clone());
            }
            (b"unwind_if", [condition]) if ty == Type::VOID => {
                return match condition.value.as_int().map(ApInt::is_zero) {
                    Some(true) => Ok(Val::VOID),
                    Some(false) => Err(Stop::Unwound),
                    None => Err(Stop::undefined("unwinding on undef or poison")),
                };
            }
            _ if global.is_reserved() => {
                return Err(Stop::Unsupported(format!("`{}`", global.display_name())));
            }
            _ => {}
        }
        let arguments: Vec<_> = operands.iter().map(|operand| operand.value.clone()).collect();
        let is_visible = effects.any().contains(ModRef::WRITE);
        // A call that may be merged or dropped must give a result that depends on its arguments alone.
        let key = match is_visible {
            true => self.events.len() as u64,
            false => stable_hash(arguments.iter().map(without_local_addresses).collect::<Vec<_>>()),
        };
        let is_open = !is_visible
            && self.freedom == crate::Freedom::Cover
            && !arguments.iter().all(Val::is_well_defined);
        let (cx, mut rng) = (self.cx(), Rng::with_seed(stable_hash((self.seed, global.name(), key))));
        let result = self.fill(ty, &mut |ty| {
            if is_open { Val::Poison } else { random_int(&mut rng, cx.bits_of(ty)).into() }
        })?;
        if is_visible {
            let memory = if effects.get(MemoryKind::Other).contains(ModRef::READ) {
                self.snapshot()
            } else {
                Default::default()
            };
            self.spend(memory.size() / 256)?;
            let name = global.display_name().into_owned();
            self.events.push(Event { name, arguments, memory, result: result.clone() });
        }
        if matches!(global.name(), b"abort" | b"exit")
            || self.module.attrs_of(id, AttrPlace::Function).has(AttrKind::NoReturn)
        {
            return Err(Stop::Halted);
        }
        Ok(result)
    }

    fn allocate(&mut self, size: u64, contents: Byte) -> Result<Val, Stop> {
        self.spend(size / 256)?;
        let pointer = Val::Bits(self.memory.allocate(None, Kind::Heap, size, HEAP_ALIGN)?);
        self.memory.writable(&pointer, size, HEAP_ALIGN)?.fill(contents);
        Ok(pointer)
    }

    fn release(&mut self, pointer: &Val) -> Result<Val, Stop> {
        match (pointer.bits(), self.memory.object_at(pointer).map(|object| object.kind)) {
            (Some(bits), Some(Kind::Heap)) => self.memory.free(bits),
            _ if pointer.as_int().is_some_and(ApInt::is_zero) => {}
            _ => return Err(Stop::undefined("free of something that is not a live heap object")),
        }
        Ok(Val::VOID)
    }

    fn copy(&mut self, to: &Val, from: &Val, size: u64) -> Result<(), Stop> {
        if size > 0 {
            let bytes = self.memory.read(from, size, Align::ONE)?;
            self.memory.writable(to, size, Align::ONE)?.copy_from_slice(&bytes);
        }
        self.spend(size / 256)
    }

    fn set(&mut self, to: &Val, value: &Val, size: u64) -> Result<(), Stop> {
        let byte =
            |bits: &Bits| Byte { undef: bits.undef.word(0) as u8, ..Byte::of(bits.value.word(0) as u8) };
        if size > 0 {
            self.memory.writable(to, size, Align::ONE)?.fill(value.bits().map_or(Byte::POISON, byte));
        }
        self.spend(size / 256)
    }

    fn intrinsic(&mut self, frame: &mut Frame, inst: Inst, operands: &[Operand]) -> Result<Val, Stop> {
        use Intrinsic::*;
        let function = frame.function;
        let (op, ty, value) = (function.op(inst), function.ty(inst), |index: usize| &operands[index].value);
        let Op::Intrinsic(intrinsic, _) = op else {
            return Err(Stop::Unsupported(format!("`{}`", op.name())));
        };
        if function.is_volatile(inst) {
            self.record_volatile(intrinsic.name(), operands);
        }
        match intrinsic {
            Memcpy | MemcpyInline | Memmove => {
                let size = length(&operands[2])?;
                let distance = operands[0].immediate().abs_diff(operands[1].immediate());
                if intrinsic != Memmove && (1..size).contains(&distance) {
                    return Err(Stop::undefined("memcpy between overlapping ranges"));
                }
                self.copy(value(0), value(1), size)?;
            }
            Memset | MemsetInline => self.set(value(0), value(1), length(&operands[2])?)?,
            LifetimeStart | LifetimeEnd => {
                if let Some(object) =
                    self.memory.object_at(value(0)).filter(|o| matches!(o.kind, Kind::Stack | Kind::Dormant))
                {
                    object.kind = if intrinsic == LifetimeStart { Kind::Stack } else { Kind::Dormant };
                    object.bytes.fill(Byte::UNDEF);
                }
            }
            Assume if !value(0).as_int().is_some_and(ApInt::is_one) => {
                return Err(Stop::undefined("a false assumption"));
            }
            Assume | NoAliasScopeDecl | SideEffect | DoNothing | Prefetch | InvariantEnd => {}
            InvariantStart => return Ok(Val::int(64, 0)),
            Trap | UbsanTrap | DebugTrap => return Err(Stop::Halted),
            StackSave => return self.push_stack(frame, 0, Align::ONE),
            StackRestore => {
                let mark = frame.stack.iter().position(|object| value(0).bits() == Some(object));
                let mark =
                    mark.ok_or_else(|| Stop::undefined("stackrestore of something that was not saved"))?;
                frame.stack.drain(mark + 1..).for_each(|object| self.memory.free(&object));
            }
            MaskedLoad | MaskedGather | MaskedExpandLoad => {
                let (pointers, align) = self.masked_lanes(frame, inst, intrinsic, 0, operands)?;
                return self.lanewise(ty, |this, lane| match &pointers[lane] {
                    Some(pointer) => this.load(ty.scalar(), pointer, align),
                    None => Ok(value(2).lane(lane).clone()),
                });
            }
            MaskedStore | MaskedScatter | MaskedCompressStore => {
                let (pointers, align) = self.masked_lanes(frame, inst, intrinsic, 1, operands)?;
                for (lane, pointer) in value(0).lanes().iter().zip(pointers) {
                    pointer.map_or(Ok(()), |pointer| {
                        self.store(operands[0].ty.scalar(), lane, &pointer, align)
                    })?;
                }
            }
            _ => return self.compute(op, function.flags(inst), ty, &operands[..intrinsic.arity()]),
        }
        Ok(Val::VOID)
    }

    /// The address of each lane that a masked access touches, and their alignment. The mask follows the pointer.
    fn masked_lanes(
        &self,
        frame: &Frame,
        inst: Inst,
        intrinsic: Intrinsic,
        pointer: usize,
        operands: &[Operand],
    ) -> Result<(Vec<Option<Val>>, Align), Stop> {
        let lane_type = operands[if pointer == 0 { 2 } else { 0 }].ty.scalar();
        let size = self.cx().store_size_of(lane_type);
        if u64::from(self.cx().bits_of(lane_type)) != 8 * size {
            return Err(Stop::Unsupported("a masked access to lanes that are not whole bytes".into()));
        }
        let attrs = frame.function.call_attrs(self.module, inst, AttrPlace::Param(pointer));
        let packs = matches!(intrinsic, Intrinsic::MaskedExpandLoad | Intrinsic::MaskedCompressStore);
        let (base, mut offset, mut pointers) = (&operands[pointer], 0, Vec::new());
        for (lane, enabled) in operands[pointer + 1].value.lanes().iter().enumerate() {
            let enabled =
                enabled.as_int().ok_or_else(|| Stop::undefined("a mask that is undef or poison"))?.is_one();
            let moved = |bits: &Bits| Val::Bits(Bits { value: bits.value.plus(offset), ..bits.clone() });
            pointers.push(enabled.then(|| base.value.lane(lane).bits().map_or(Val::Poison, moved)));
            if !base.ty.is_vector() && (enabled || !packs) {
                offset += size as i64;
            }
        }
        Ok((pointers, Promises::of_call(self.module, attrs).align().at_offset(size)))
    }
}
