//! Random control flow, memory accesses and calls.

use quillon_arith::ApInt;
use quillon_ir::{
    Align, BinaryOp, Block, CastOp, Const, Flags, Inst, IntPredicate, Intrinsic, Op, Position, Type, Value,
};

use super::{ARRAY_BYTES, Generator, OBJECT_ALIGN, OBJECT_BYTES, SLOT_BYTES, SLOTS};

const MAX_NESTING: u32 = 3;

impl Generator<'_> {
    pub(super) fn body(mut self) {
        let module = self.builder.module;
        if self.shape.memory {
            for _ in 0..2 {
                let object =
                    self.builder.alloca(module.cx.array_type(Type::I8, OBJECT_BYTES), OBJECT_ALIGN).into();
                self.objects.push(object);
                if !self.shape.undef || self.chance(2) {
                    let byte = self.constant(Type::I8).into();
                    self.bulk(Intrinsic::Memset, object, byte, OBJECT_BYTES);
                }
            }
        }
        while self.statements_left > 0 {
            self.statement(0);
        }
        let function = &self.builder.function;
        let is_unused = |value: &Value| {
            value.as_inst().is_some_and(|inst| function.use_count(inst) == 0 && function.op(inst) != Op::Arg)
        };
        let unused: Vec<_> = self.pool.iter().rev().copied().filter(is_unused).collect();
        unused.into_iter().for_each(|value| self.observe(value));
        self.finish();
    }

    fn finish(&mut self) {
        let module = self.builder.module;
        let result =
            self.value(module.cx.signature(module.global(self.builder.function.id()).value_type).result);
        self.builder.ret(Some(result));
    }

    /// Stores a value in a slot of `@out` of its own, while there are any.
    pub(super) fn observe(&mut self, value: Value) {
        if self.slots_used < SLOTS
            && self.builder.module.cx.size_of(self.builder.type_of(value)) <= SLOT_BYTES
        {
            let out = self.builder.module.address_of(self.out).into();
            let slot = self.builder.offset(Flags::INBOUNDS, out, (self.slots_used * SLOT_BYTES) as i64);
            self.builder.store(value, slot, OBJECT_ALIGN);
            self.slots_used += 1;
        }
    }

    fn statement(&mut self, nesting: u32) {
        self.statements_left = self.statements_left.saturating_sub(1);
        let (ty, nests) = (self.any_type(), nesting < MAX_NESTING && self.statements_left > 0);
        match self.rng.u8(..24) {
            0..=2 if self.shape.branches && nests => self.fork(nesting + 1),
            3 if self.shape.loops && nests && self.walker.is_none() => self.counted_loop(nesting + 1, false),
            4..=8 if self.is_accessible(ty) => self.access(ty),
            9 if self.shape.calls => {
                let result = self.any_call();
                self.pool.push(result.into());
            }
            10 | 11 if self.shape.arrays && nests && self.walker.is_none() => {
                self.counted_loop(nesting + 1, true)
            }
            12 if self.shape.tangles && nests && self.walker.is_none() => self.tangle(nesting + 1),
            13 if self.shape.tangles && nesting > 0 && self.chance(3) => self.early_return(),
            14 if self.shape.exceptions && nests => self.risky_call(nesting + 1),
            15 | 16 if self.shape.rare && self.is_accessible(ty) => self.rare_access(ty, nesting + 1),
            _ => drop(self.expression(ty)),
        }
    }

    pub(super) fn region(&mut self, nesting: u32) {
        (0..self.rng.u8(..4)).for_each(|_| self.statement(nesting));
    }

    pub(super) fn switch_to(&mut self, block: Block) {
        self.builder.function.move_block_to_end(block);
        self.builder.position = Position::End(block);
    }

    pub(super) fn current_block(&self) -> Block {
        let Position::End(block) = self.builder.position else { unreachable!("code is only appended") };
        block
    }

    /// A branch or switch whose arms meet again in phis. The first edge may go straight to the join.
    fn fork(&mut self, nesting: u32) {
        let join = self.builder.function.create_block();
        let count = if self.chance(4) { self.rng.usize(3..=5) } else { 2 };
        let skips = self.chance(3);
        let arms: Vec<_> = (0..count)
            .map(|arm| if arm == 0 && skips { join } else { self.builder.function.create_block() })
            .collect();
        let selector_type = self.types[0];
        if count > 2 && selector_type.bits() >= 3 {
            let (value, cx) = (self.value(selector_type), &self.builder.module.cx);
            let selector = if self.chance(3) {
                value
            } else {
                self.builder.binary(BinaryOp::And, value, self.int(selector_type, 7))
            };
            let mut numbers = [0, 1, 2, 3, 4, 7];
            self.rng.shuffle(&mut numbers);
            let case = |number| cx.ap_int(selector_type, &ApInt::new(selector_type.bits(), number));
            let cases: Vec<_> = numbers.into_iter().map(case).zip(arms[1..].iter().copied()).collect();
            self.builder.switch(selector, arms[0], &cases);
        } else {
            let condition = self.condition(Type::I1);
            let first = self.rng.usize(..2);
            self.builder.branch(condition, arms[first], arms[1 - first]);
        }
        let (head, outer, types) =
            (self.current_block(), self.pool.len(), [self.any_type(), self.any_type()]);
        let mut incoming = [Vec::new(), Vec::new()];
        for &arm in arms.iter().take(self.builder.function.successors(head).count()) {
            if arm != join {
                self.switch_to(arm);
                self.region(nesting);
            }
            for (entries, ty) in incoming.iter_mut().zip(types) {
                entries.push((
                    if self.chance(3) { self.operand(ty) } else { self.value(ty) },
                    self.current_block(),
                ));
            }
            if arm != join {
                self.builder.jump(join);
            }
            self.pool.truncate(outer);
        }
        self.switch_to(join);
        for (entries, ty) in incoming.iter().zip(types) {
            let phi = self.builder.phi(ty, entries);
            self.pool.push(phi.into());
        }
    }

    fn early_return(&mut self) {
        let ([leave, stay], condition) =
            ([(); 2].map(|()| self.builder.function.create_block()), self.condition(Type::I1));
        self.builder.branch(condition, leave, stay);
        self.switch_to(leave);
        self.finish();
        self.switch_to(stay);
    }

    /// Blocks that jump to each other at random, carrying two values, until their fuel runs out.
    fn tangle(&mut self, nesting: u32) {
        let (types, outer) = ([Type::I32, self.any_type(), self.any_type()], self.pool.len());
        let (before, mut states) = (self.current_block(), Vec::new());
        for _ in 0..self.rng.u8(3..7) {
            let block = self.builder.function.create_block();
            self.switch_to(block);
            states.push((block, types.map(|ty| self.builder.phi(ty, &[]))));
        }
        let (exit, inner) = states.split_last().expect("there are several");
        let leave = |this: &mut Self, fuel, condition, targets: [&(Block, [Inst; 3]); 2]| {
            let (values, from) = ([fuel, this.operand(types[1]), this.value(types[2])], this.current_block());
            for (&phi, value) in targets.iter().flat_map(|target| target.1.iter().zip(values)) {
                this.builder.function.add_incoming(phi, value, from);
            }
            this.builder.branch(condition, targets[0].0, targets[1].0);
        };
        self.builder.position = Position::End(before);
        let (fuel, condition) = (self.int(Type::I32, 6), self.condition(Type::I1));
        leave(self, fuel, condition, [&inner[0], &inner[1]]);
        for (index, (block, phis)) in inner.iter().enumerate() {
            self.switch_to(*block);
            self.pool.truncate(outer);
            self.pool.extend(phis.map(Value::from));
            self.region(nesting);
            let fuel = self.builder.binary(BinaryOp::Add, phis[0], self.int(Type::I32, -1));
            let (has_fuel, wish) = (
                self.builder.icmp(IntPredicate::Sgt, fuel, self.int(Type::I32, 0)),
                self.condition(Type::I1),
            );
            let condition = self.builder.select(has_fuel, wish, Const::FALSE);
            let far = &inner[self.rng.usize(..inner.len())];
            leave(self, fuel, condition, [far, &states[index + 1]]);
        }
        self.switch_to(exit.0);
        self.pool.truncate(outer);
        self.pool.extend(exit.1.map(Value::from));
    }

    /// A loop, tested at the top or at the bottom, that carries one more value. A long one walks the arrays.
    fn counted_loop(&mut self, nesting: u32, is_long: bool) {
        let (wanted, rounds) = if is_long {
            (self.pick(&[Type::I64, Type::I32, self.types[0]]), 40)
        } else {
            (self.types[0], 8)
        };
        let counter_type =
            Some(wanted).filter(|ty| ty.bits() >= 5 + 3 * u32::from(is_long)).unwrap_or(Type::I32);
        let (carried_type, bound) = (self.any_type(), self.operand(counter_type));
        let frozen = self.builder.freeze(bound);
        let bound = self.builder.binary(BinaryOp::And, frozen, self.int(counter_type, rounds - 1));
        let bound = if self.chance(2) {
            bound
        } else {
            let n = self.rng.i64(1..rounds);
            self.int(counter_type, n)
        };
        let (start, before, tests_first) =
            (self.operand(carried_type), self.current_block(), self.rng.bool());
        let [header, exit] = [(); 2].map(|()| self.builder.function.create_block());
        self.builder.jump(header);
        self.switch_to(header);
        let counter = self.builder.phi(counter_type, &[(self.int(counter_type, 0), before)]);
        let carried = self.builder.phi(carried_type, &[(start, before)]);
        self.pool.push(counter.into());
        // Only a value that nothing else reads can be a reduction.
        let reduces = is_long && !self.chance(4);
        self.pool.extend((!reduces).then_some(Value::from(carried)));
        let (in_header, predicate) = (self.pool.len(), self.pick(&[IntPredicate::Ult, IntPredicate::Slt]));
        if tests_first {
            let (body, goes_on) =
                (self.builder.function.create_block(), self.builder.icmp(predicate, counter, bound));
            self.builder.branch(goes_on, body, exit);
            self.switch_to(body);
        }
        if is_long {
            self.walker = Some((counter.into(), rounds as u64));
            for _ in 0..self.rng.u8(1..4) {
                let ty = self.any_type();
                if self.is_accessible(ty) {
                    self.access(ty);
                }
                self.expression(ty);
            }
        }
        self.region(nesting);
        let breaks = self.shape.tangles && self.chance(4);
        if breaks {
            let (rest, goes_on) = (self.builder.function.create_block(), self.condition(Type::I1));
            self.builder.branch(goes_on, rest, exit);
            self.switch_to(rest);
        }
        let next_carried = if reduces {
            self.reduction(carried.into())
        } else {
            self.pool.push(carried.into());
            self.expression(carried_type)
        };
        self.walker = self.walker.filter(|_| !is_long);
        let step = [counter.into(), self.int(counter_type, 1)];
        let (next, latch) = (
            self.emit(Op::Binary(BinaryOp::Add), Flags::NUW | Flags::NSW, counter_type, &step),
            self.current_block(),
        );
        self.builder.function.add_incoming(counter, next, latch);
        self.builder.function.add_incoming(carried, next_carried, latch);
        if tests_first {
            self.builder.jump(header);
        } else {
            let goes_on = self.builder.icmp(predicate, next, bound);
            self.builder.branch(goes_on, header, exit);
        }
        if tests_first || breaks {
            self.pool.truncate(in_header);
            self.pool.extend(reduces.then_some(Value::from(carried)));
        }
        self.switch_to(exit);
    }

    fn reduction(&mut self, total: Value) -> Value {
        use BinaryOp::*;
        let ty = self.builder.type_of(total);
        let operands = [total, self.value(ty)];
        let op = match ty.float_format() {
            Some(_) => Op::Binary(FAdd),
            None if self.chance(4) => Op::intrinsic(self.pick(&[Intrinsic::SMax, Intrinsic::UMin])),
            None => Op::Binary(self.pick(&[Add, Add, Sub, Mul, And, Or, Xor])),
        };
        let next = self.emit(op, Flags::empty(), ty, &operands);
        self.pool.push(next);
        next
    }

    /// The address of an element of an array that the long loop's counter picks, if the walk fits.
    fn element(&mut self, ty: Type) -> Option<(Value, Align)> {
        let ((counter, rounds), size) = (self.walker?, self.builder.module.cx.size_of(ty));
        let (stride, gap) = (self.pick(&[1, 1, 1, 1, -1, 2, 3, 4, -2]), self.pick(&[0, 0, 0, 1, 2, 5, 41]));
        let span = i64::unsigned_abs(stride) * rounds;
        if (span + gap + 1) * size > ARRAY_BYTES {
            return None;
        }
        let (array, extension) = (self.pick(self.arrays), self.pick(&[CastOp::ZExt, CastOp::SExt]));
        let mut index = self.builder.resize(extension, counter, Type::I64);
        for (op, amount) in
            [(BinaryOp::Mul, stride), (BinaryOp::Add, (gap + span * u64::from(stride < 0)) as i64)]
        {
            index = self.emit(Op::Binary(op), Flags::NSW, Type::I64, &[index, self.int(Type::I64, amount)]);
        }
        Some((self.builder.gep(ty, Flags::INBOUNDS, array, &[index]), OBJECT_ALIGN.at_offset(size)))
    }

    /// Whether values of a type may be in the objects. Loading an `i1` that was not stored as one is undefined.
    pub(super) fn is_accessible(&self, ty: Type) -> bool {
        self.shape.memory
            && ![Type::I1, Type::vector(Type::I1, 1)].contains(&ty)
            && self.builder.module.cx.size_of(ty) <= OBJECT_BYTES
    }

    /// An address with room for `ty`, and its alignment.
    pub(super) fn address(&mut self, ty: Type, writable: bool) -> (Value, Align) {
        if self.walker.is_some()
            && !self.chance(8)
            && let Some(element) = self.element(ty)
        {
            return element;
        }
        let objects = self.objects[usize::from(writable)..].to_vec();
        let mut base = self.pick(&objects);
        if self.chance(10) {
            let (condition, other) = (self.condition(Type::I1), self.pick(&objects));
            base = self.builder.select(condition, base, other);
        }
        let size = self.builder.module.cx.size_of(ty);
        let last = (OBJECT_BYTES / size - 1).min(3);
        let (element, index, offset) = match self.rng.u8(..6) {
            0 if last == 3 => {
                let value = self.value(self.types[0]);
                let frozen = self.builder.freeze(value);
                let wide = self.builder.resize(CastOp::ZExt, frozen, Type::I64);
                (ty, self.builder.binary(BinaryOp::And, wide, self.int(Type::I64, 3)), size)
            }
            1 => {
                let offset = self.rng.u64(..=(OBJECT_BYTES - size).min(12));
                (Type::I8, self.int(Type::I64, offset as i64), offset)
            }
            _ => {
                let index = self.rng.u64(..=last.min(1));
                (ty, self.int(Type::I64, index as i64), index * size)
            }
        };
        (
            self.emit(Op::Gep(element), Flags::INBOUNDS | Flags::NUW, Type::PTR, &[base, index]),
            OBJECT_ALIGN.at_offset(offset),
        )
    }

    pub(super) fn bulk(&mut self, intrinsic: Intrinsic, to: Value, from: Value, size: u64) {
        let operands = [to, from, self.int(Type::I64, size as i64), Const::FALSE.into()];
        self.builder.intrinsic(intrinsic, Type::VOID, &operands);
    }

    fn access(&mut self, ty: Type) {
        let kind =
            if self.walker.is_some() && !self.chance(12) { self.pick(&[0, 0, 9]) } else { self.rng.u8(..10) };
        let ((address, align), size) = (self.address(ty, kind >= 5), self.builder.module.cx.size_of(ty));
        match kind {
            ..5 => {
                let loaded = self.builder.load(ty, address, align);
                self.pool.push(loaded.into());
            }
            5 => {
                let (from, _) = self.address(ty, false);
                self.bulk(Intrinsic::Memmove, address, from, size);
            }
            6 if self.chance(2) => {
                let byte = self.operand(Type::I8);
                self.bulk(Intrinsic::Memset, address, byte, size);
            }
            6 => self.bulk(Intrinsic::Memcpy, address, self.objects[0], size),
            _ => {
                let value = self.value(ty);
                self.builder.store(value, address, align);
            }
        }
    }

    pub(super) fn any_call(&mut self) -> Inst {
        let (callee, module) = (self.pick(self.callees), self.builder.module);
        let params = module.cx.signature(module.global(callee).value_type).params.iter();
        let arguments: Vec<_> = params
            .map(|&ty| {
                if ty.is_ptr() {
                    self.objects[self.rng.usize(1..self.objects.len())]
                } else {
                    self.operand(ty)
                }
            })
            .collect();
        self.builder.call(callee, &arguments)
    }
}
