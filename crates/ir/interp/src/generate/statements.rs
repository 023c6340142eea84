//! Random control flow, memory accesses and calls.

use quillon_arith::ApInt;
use quillon_ir::{
    Align, BinaryOp, Block, CastOp, Const, Flags, IntPredicate, Intrinsic, Op, Position, Type, Value,
};

use super::{Generator, OBJECT_ALIGN, OBJECT_BYTES, SLOT_BYTES, SLOTS};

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
        let result =
            self.value(module.cx.signature(module.global(self.builder.function.id()).value_type).result);
        self.builder.ret(Some(result));
    }

    /// Stores a value in a slot of `@out` of its own, while there are any.
    fn observe(&mut self, value: Value) {
        if self.slots_used < SLOTS {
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
            3 if self.shape.loops && nests => self.counted_loop(nesting + 1),
            4..=8 if self.shape.memory && self.builder.module.cx.size_of(ty) <= OBJECT_BYTES => {
                self.access(ty)
            }
            9 if self.shape.calls => self.call_function(),
            _ => drop(self.expression(ty)),
        }
    }

    fn region(&mut self, nesting: u32) {
        (0..self.rng.u8(..4)).for_each(|_| self.statement(nesting));
    }

    fn switch_to(&mut self, block: Block) {
        self.builder.function.move_block_to_end(block);
        self.builder.position = Position::End(block);
    }

    fn current_block(&self) -> Block {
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

    /// A loop of at most eight rounds, tested at the top or at the bottom, that carries one more value.
    fn counted_loop(&mut self, nesting: u32) {
        let counter_type = Some(self.types[0]).filter(|ty| ty.bits() >= 5).unwrap_or(Type::I32);
        let (carried_type, bound) = (self.any_type(), self.operand(counter_type));
        let frozen = self.builder.freeze(bound);
        let bound = self.builder.binary(BinaryOp::And, frozen, self.int(counter_type, 7));
        let bound = if self.chance(2) {
            bound
        } else {
            let n = self.rng.i64(1..8);
            self.int(counter_type, n)
        };
        let (start, before, tests_first) =
            (self.operand(carried_type), self.current_block(), self.rng.bool());
        let [header, exit] = [(); 2].map(|()| self.builder.function.create_block());
        self.builder.jump(header);
        self.switch_to(header);
        let counter = self.builder.phi(counter_type, &[(self.int(counter_type, 0), before)]);
        let carried = self.builder.phi(carried_type, &[(start, before)]);
        self.pool.extend([Value::from(counter), carried.into()]);
        let (in_header, predicate) = (self.pool.len(), self.pick(&[IntPredicate::Ult, IntPredicate::Slt]));
        if tests_first {
            let (body, goes_on) =
                (self.builder.function.create_block(), self.builder.icmp(predicate, counter, bound));
            self.builder.branch(goes_on, body, exit);
            self.switch_to(body);
        }
        self.region(nesting);
        self.pool.push(carried.into());
        let next_carried = self.expression(carried_type);
        let step = [counter.into(), self.int(counter_type, 1)];
        let (next, latch) = (
            self.emit(Op::Binary(BinaryOp::Add), Flags::NUW | Flags::NSW, counter_type, &step),
            self.current_block(),
        );
        self.builder.function.add_incoming(counter, next, latch);
        self.builder.function.add_incoming(carried, next_carried, latch);
        if tests_first {
            self.builder.jump(header);
            self.pool.truncate(in_header);
        } else {
            let goes_on = self.builder.icmp(predicate, next, bound);
            self.builder.branch(goes_on, header, exit);
        }
        self.switch_to(exit);
    }

    /// An address with room for `ty`, and its alignment.
    fn address(&mut self, ty: Type, writable: bool) -> (Value, Align) {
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

    fn bulk(&mut self, intrinsic: Intrinsic, to: Value, from: Value, size: u64) {
        let operands = [to, from, self.int(Type::I64, size as i64), Const::FALSE.into()];
        self.builder.intrinsic(intrinsic, Type::VOID, &operands);
    }

    fn access(&mut self, ty: Type) {
        let kind = self.rng.u8(..10);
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

    fn call_function(&mut self) {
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
        let result = self.builder.call(callee, &arguments);
        self.pool.push(result.into());
    }
}
