//! Stores: dropping those that change nothing, storing less, and merging neighbours two at a time.
//!
//! An earlier store always moves down to a later one, past accesses that it cannot meet.

use quillon_ir::{ApInt, BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Memory, Node, Opcode, Value};
use smallvec::SmallVec;

use crate::Combine;
use crate::memory::{Extent, is_whole_bytes};

/// Some consecutive bits of an integer, perhaps with their bytes reversed.
#[derive(Clone, Copy)]
struct Slice {
    source: Value,
    shift: u64,
    swapped: bool,
}

impl Combine<'_, '_> {
    pub(crate) fn combine_store(&mut self, store: Node, memory: Memory) -> bool {
        let ([value, address], Some(extent)) = (self.args(store), self.extent(store)) else { return false };
        let ty = self.dag.type_of(value);
        let reloaded =
            value.as_node().filter(|&load| self.extent(load).is_some_and(|loaded| loaded.contains(&extent)));
        if self.dag.is_undefined(value) || reloaded.is_some_and(|load| self.is_still_current(load, store)) {
            self.replace_results(store, &[]);
            return true;
        }
        let uncast = self.matches(value, Opcode::Cast(CastOp::Bitcast)).map(|[source]| source);
        if let Some(simpler) =
            uncast.filter(|&source| self.is_legal(self.dag.type_of(source)) && is_whole_bytes(ty))
        {
            self.dag.store(simpler, address, memory);
            self.replace_results(store, &[]);
            return true;
        }
        is_whole_bytes(ty)
            && (self.narrow_update(store, &extent).or_else(|| self.split_halves(store, &extent)).is_some()
                || self.merge_with_earlier(store, &extent))
    }

    /// Drops the stores that nothing reads before their object's life ends, at a marker or at a return.
    pub(crate) fn drop_dying_stores(&mut self, end: Node) -> bool {
        let object = (self.dag.opcode(end) != Opcode::Return).then(|| self.args::<1>(end)[0]);
        if self.dag.frame.is_empty() {
            return false;
        }
        let mut reads = SmallVec::<[Extent; 16]>::new();
        for (access, extent) in self.accesses_before(end).collect::<SmallVec<[_; 16]>>() {
            let is_dying = matches!(self.dag.opcode_of(extent.base), Some(Opcode::Frame(_)))
                && object.is_none_or(|object| object == extent.base)
                && extent.memory.space == 0;
            if !self.is_store(access) {
                // A load may have gone with the store that it fed.
                reads.extend(self.dag.block_of(access).map(|_| extent));
            } else if is_dying && reads.iter().all(|read| !self.may_overlap(read, &extent)) {
                self.replace_results(access, &[]);
            }
        }
        object.inspect(|_| self.replace_results(end, &[])).is_some()
    }

    /// A float that was joined to another value only to be stored need not leave its register file.
    fn split_halves(&mut self, store: Node, extent: &Extent) -> Option<()> {
        let [joined] = self.args(store);
        let [a, b] = self.matches_once(joined, Opcode::Binary(BinaryOp::Or))?;
        let half = Some(extent.bytes / 2).filter(|half| 2 * half == extent.bytes)?;
        let narrow = |wide| {
            let [narrow] = self.matches_once(wide, Opcode::Cast(CastOp::ZExt))?;
            (self.dag.type_of(narrow) == Type::int(8 * half as u32)).then_some(narrow)
        };
        let halves = [(a, b), (b, a)].into_iter().find_map(|(low, shifted)| {
            let [high, amount] = self.matches_once(shifted, Opcode::Binary(BinaryOp::Shl))?;
            (self.dag.as_i64(amount)? == 8 * half).then_some([narrow(low)?, narrow(high)?])
        })?;
        let is_float = |&bits: &Value| {
            self.matches(bits, Opcode::Cast(CastOp::Bitcast))
                .is_some_and(|[from]| self.dag.type_of(from).is_float())
        };
        halves.iter().any(is_float).then_some(())?;
        for (value, shift) in halves.into_iter().zip([0, 8 * half]) {
            let within = self.byte_position(extent.bytes, half, shift);
            let address = self.dag.offset(extent.base, extent.offset + within);
            self.dag.store(value, address, extent.memory.at_offset(within as u64));
        }
        self.replace_results(store, &[]);
        Some(())
    }

    /// Setting, clearing or flipping bits of a single byte need touch only that byte.
    fn narrow_update(&mut self, store: Node, extent: &Extent) -> Option<()> {
        let update = self.args::<1>(store)[0].as_node().filter(|&update| self.dag.use_count(update) == 1)?;
        let Opcode::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)) = self.dag.opcode(update)
        else {
            return None;
        };
        let [old, operand] = self.args(update);
        let constant = self.dag.cx().as_int(operand.as_const()?)?;
        let changed = if op == BinaryOp::And { !&constant } else { constant.clone() };
        let shift = changed.trailing_zeros() / 8 * 8;
        let (load, _) = self
            .sole_load(old)
            .filter(|&(load, _)| self.extent(load).is_some_and(|loaded| loaded.contains(extent)))?;
        if extent.bytes == 1
            || changed.is_zero()
            || changed.active_bits() > shift + 8
            || !self.is_legal(Type::I8)
            || !self.is_still_current(load, store)
        {
            return None;
        }
        let within = self.byte_position(extent.bytes, 1, shift.into());
        let (address, memory) =
            (self.dag.offset(extent.base, extent.offset + within), extent.memory.at_offset(within as u64));
        let byte = self.dag.load(Type::I8, address, memory);
        let byte = self.dag.binary(op, byte, self.dag.ap_int(Type::I8, &constant.extract_bits(shift, 8)));
        self.dag.store(byte, address, memory);
        self.replace_results(store, &[]);
        Some(())
    }

    fn merge_with_earlier(&mut self, store: Node, extent: &Extent) -> bool {
        let mut passed = SmallVec::<[(Node, Extent); 16]>::new();
        for (other, touched) in self.accesses_before(store).collect::<SmallVec<[_; 16]>>() {
            let is_neighbour = touched.is_comparable(extent)
                && touched.bytes == extent.bytes
                && (touched.offset - extent.offset).abs() == extent.bytes;
            let is_overwritten = extent.contains(&touched);
            if self.is_store(other)
                && (is_neighbour || is_overwritten)
                && passed.iter().all(|(_, between)| !self.may_overlap(between, &touched))
            {
                let pair = if touched.offset < extent.offset {
                    [(other, touched), (store, *extent)]
                } else {
                    [(store, *extent), (other, touched)]
                };
                if is_overwritten || self.store_pair(pair, store).is_some() {
                    self.replace_results(other, &[]);
                    if !is_overwritten {
                        self.replace_results(store, &[]);
                    }
                    return true;
                }
            }
            passed.push((other, touched));
        }
        false
    }

    /// Makes one store that does the work of two, the one at the lower address first.
    fn store_pair(&mut self, [(first, extent), (second, _)]: [(Node, Extent); 2], at: Node) -> Option<()> {
        let values = [first, second].map(|store| self.args::<1>(store)[0]);
        let bits =
            16 * u32::try_from(extent.bytes).ok().filter(|bytes| bytes.is_power_of_two() && *bytes <= 64)?;
        let word = self.dag.pointer_type();
        let ty = if bits > word.bits() { Type::vector(word, bits / word.bits()) } else { Type::int(bits) };
        if !self.is_legal(ty) || values.iter().any(|&value| !is_whole_bytes(self.dag.type_of(value))) {
            return None;
        }
        let [low, high] = if self.dag.cx().layout.is_big_endian() { [values[1], values[0]] } else { values };
        let value = if values.iter().all(|&value| self.dag.is_zero(value)) {
            self.dag.zero(ty)
        } else if ty.is_int()
            && let (Some(low), Some(high)) = (self.constant_bits(low), self.constant_bits(high))
        {
            self.dag.ap_int(ty, &high.concat(&low))
        } else {
            self.join_slices(low, high, ty).or_else(|| self.join_copies(values, ty, at))?
        };
        self.dag.note_type(ty);
        let address = self.dag.offset(extent.base, extent.offset);
        self.dag.store(value, address, extent.memory);
        Some(())
    }

    fn constant_bits(&self, value: Value) -> Option<ApInt> {
        let (cx, constant) = (self.dag.cx(), value.as_const()?);
        cx.as_int(constant).or_else(|| cx.as_float(constant).map(|float| float.to_int_bits()))
    }

    fn slice(&self, value: Value) -> Option<Slice> {
        let unswapped = self.matches(value, Opcode::Intrinsic(Intrinsic::Bswap)).map(|[inner]| inner);
        let [wide] = self.matches(unswapped.unwrap_or(value), Opcode::Cast(CastOp::Trunc))?;
        let shifted = [BinaryOp::LShr, BinaryOp::AShr]
            .into_iter()
            .find_map(|op| self.matches(wide, Opcode::Binary(op)));
        let (source, shift) = shifted
            .and_then(|[source, amount]| Some((source, self.dag.as_u64(amount)?)))
            .unwrap_or((wide, 0));
        let fits = shift
            .checked_add(self.dag.type_of(value).bits().into())
            .is_some_and(|end| end <= self.dag.type_of(source).bits().into());
        (fits && self.dag.type_of(value).is_int()).then_some(Slice {
            source,
            shift,
            swapped: unswapped.is_some(),
        })
    }

    /// Two halves that are neighbouring parts of one integer, in either order.
    fn join_slices(&mut self, low: Value, high: Value, ty: Type) -> Option<Value> {
        let ((low, high), half) = (self.slice(low).zip(self.slice(high))?, u64::from(ty.bits() / 2));
        let swapped = low.shift > high.shift;
        let is_oriented = |slice: Slice| slice.swapped == swapped || half == 8;
        if !ty.is_int()
            || low.source != high.source
            || low.shift.abs_diff(high.shift) != half
            || !is_oriented(low)
            || !is_oriented(high)
            || swapped && !self.can_swap(ty)
        {
            return None;
        }
        let shifted = self.dag.binary_imm(BinaryOp::LShr, low.source, low.shift.min(high.shift) as i64);
        let joined = self.dag.resize(CastOp::ZExt, shifted, ty);
        Some(if swapped { self.dag.intrinsic(Intrinsic::Bswap, &[joined]) } else { joined })
    }

    /// Two neighbouring loads, just stored again, as one.
    fn join_copies(&mut self, values: [Value; 2], ty: Type, at: Node) -> Option<Value> {
        let [first, second] = values.map(|value| {
            self.sole_load(value).map(|(load, _)| load).filter(|&load| self.is_still_current(load, at))
        });
        let (first, second) = (self.extent(first?)?, self.extent(second?)?);
        (first.is_comparable(&second) && first.end() == second.offset).then(|| {
            let address = self.dag.offset(first.base, first.offset);
            self.dag.load(ty, address, first.memory)
        })
    }
}
