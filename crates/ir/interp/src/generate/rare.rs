//! Operations that few programs have, and that so have the least-trodden paths through a compiler.

use fastrand::Rng;
use quillon_arith::ApInt;
use quillon_ir::{
    Access, Align, AttrKind, AttrPlace, AttrValue, BinaryOp, CallConv, CastOp, Flags, GlobalId, Intrinsic,
    Module, Op, Ordering, RmwOp, Type, Value,
};

use super::{Generator, OBJECT_ALIGN, OBJECT_BYTES};

/// Gives a function another convention, and other attributes.
pub(super) fn vary_header(module: &mut Module, rng: &mut Rng, id: GlobalId) {
    let (cx, mut attrs) = (&module.cx, module.function_attrs(id));
    let add = |attrs, place, kind| cx.edit_attrs(attrs, place, |attrs| attrs.add(kind));
    for (index, ty) in cx.signature(module.global(id).value_type).params.iter().enumerate() {
        let (place, object) =
            (AttrPlace::Param(index), AttrValue::Type(cx.array_type(Type::I8, OBJECT_BYTES)));
        attrs = match rng.u8(..4) {
            0 if ty.is_ptr() => cx.edit_attrs(attrs, place, |attrs| attrs.set(AttrKind::ByVal, object)),
            0 if ty.is_int() => add(attrs, place, AttrKind::ZeroExt),
            1 if ty.is_int() => add(attrs, place, AttrKind::SignExt),
            _ => attrs,
        };
    }
    let kinds =
        [AttrKind::NoInline, AttrKind::NoInline, AttrKind::AlwaysInline, AttrKind::Cold, AttrKind::SspReq];
    attrs = add(attrs, AttrPlace::Function, kinds[rng.usize(..kinds.len())]);
    let conventions =
        [CallConv::C, CallConv::C, CallConv::FAST, CallConv::PRESERVE_MOST, CallConv::PRESERVE_NONE];
    let header = module.global_mut(id).as_function_mut().expect("a function");
    (header.attrs, header.conv) = (attrs, conventions[rng.usize(..conventions.len())]);
}

impl Generator<'_> {
    /// A well-defined `i32` that is less than `limit`.
    fn below(&mut self, limit: u32) -> Value {
        let value = self.value(self.types[0]);
        let frozen = self.builder.freeze(value);
        let number = self.builder.resize(CastOp::ZExt, frozen, Type::I32);
        self.builder.binary(BinaryOp::URem, number, self.int(Type::I32, limit.into()))
    }

    /// A value of a type that the pool may lack, made of values that it has.
    fn assembled(&mut self, ty: Type) -> Value {
        let own = self.any_type();
        let source =
            if own.is_vector() { own.with_scalar(ty.scalar()) } else { Type::vector(ty.scalar(), 2) };
        let (vector, other, lane) = (self.value(source), self.operand(source), self.value(ty.scalar()));
        let vector = self.builder.insert_element(vector, lane, self.int(Type::I32, 0));
        let (lanes, start, step) = (2 * source.lanes(), self.rng.u32(..4), self.rng.u32(..4));
        let mask: Vec<_> = (0..ty.lanes())
            .map(|lane| Some(if step == 3 { self.rng.u32(..lanes) } else { (start + lane * step) % lanes }))
            .collect();
        self.builder.shuffle(vector, other, &mask)
    }

    pub(super) fn rare_expression(&mut self, ty: Type) -> Option<Value> {
        use Intrinsic::*;
        let (is_float, lanes) = (ty.float_format().is_some(), self.types[self.types.len() - 1].lanes());
        let vector_type = Type::vector(ty.scalar(), lanes);
        Some(match self.rng.u8(..9) {
            0 => {
                let (vector, index, lane) =
                    (self.value(vector_type), self.below(lanes), self.value(ty.scalar()));
                match ty.is_vector() {
                    true => self.builder.insert_element(vector, lane, index),
                    false => self.builder.extract_element(vector, index),
                }
            }
            1 if ty.is_vector() => {
                let other = Type::vector(ty.scalar(), self.rng.u32(1..=2 * lanes));
                let (a, b) = (self.assembled(other), self.assembled(other));
                let mask: Vec<_> = (0..lanes).map(|_| Some(self.rng.u32(..2 * other.lanes()))).collect();
                self.builder.shuffle(a, b, &mask)
            }
            2 if ty.is_vector() => self.assembled(ty),
            3 => {
                // The bits of any other value, or of a mask.
                let from = self.any_type();
                let value = if self.chance(3) { self.condition(from) } else { self.value(from) };
                let bits =
                    self.builder.cast(CastOp::Bitcast, value, Type::int(self.builder.type_of(value).bits()));
                let resized = self.builder.resize(CastOp::SExt, bits, Type::int(ty.bits()));
                self.builder.cast(CastOp::Bitcast, resized, ty)
            }
            4 if !is_float => {
                let intrinsic = self.pick(&[SMulFix, UMulFix, SMulFixSat, UMulFixSat]);
                let scale = self.rng.u32(..ty.scalar_bits()).into();
                let operands = [self.value(ty), self.operand(ty), self.int(Type::I32, scale)];
                self.call(intrinsic, ty, &operands)
            }
            4 => {
                let intrinsic = self.pick(&[Rint, NearbyInt, MinimumNum, MaximumNum]);
                let operands = [self.value(ty), self.operand(ty)];
                self.call(intrinsic, ty, &operands[..intrinsic.arity()])
            }
            5 if !ty.is_vector() => {
                let choices: &[_] = match is_float {
                    true => &[ReduceFMax, ReduceFMin, ReduceFMaximum, ReduceFMinimum],
                    false => &[ReduceAdd, ReduceAnd, ReduceOr, ReduceSMin, ReduceUMax],
                };
                let (intrinsic, vector) = (self.pick(choices), self.assembled(vector_type));
                self.call(intrinsic, ty, &[vector])
            }
            6 => {
                let tested = ty.with_scalar(self.any_type().scalar());
                tested.float_format()?;
                let classes = self.rng.i64(..1024) & 1023;
                let operands = [self.value(tested), self.int(Type::I32, classes)];
                let is = self.builder.intrinsic(IsFpClass, ty.with_scalar(Type::I1), &operands);
                let (a, b) = (self.operand(ty), self.operand(ty));
                self.builder.select(is.into(), a, b)
            }
            7 if self.shape.branches && self.chance(2) => self.table(ty),
            8 if !is_float => {
                // Arithmetic in a wider type, as in averages and high products.
                let wide = ty.with_scalar(Type::int(2 * ty.scalar_bits()));
                let extension = self.pick(&[CastOp::ZExt, CastOp::SExt]);
                let [a, b] =
                    [self.value(ty), self.operand(ty)].map(|value| self.builder.cast(extension, value, wide));
                let op = self.pick(&[BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul]);
                let (result, shift) = (self.builder.binary(op, a, b), self.pick(&[1, ty.scalar_bits()]));
                let high = self.builder.binary(BinaryOp::LShr, result, self.int(wide, shift.into()));
                self.builder.cast(CastOp::Trunc, high, ty)
            }
            _ => return None,
        })
    }

    /// A switch of many cases that only picks a value.
    fn table(&mut self, ty: Type) -> Value {
        let (cx, join, key_type) =
            (&self.builder.module.cx, self.builder.function.create_block(), self.types[0]);
        let (key, mut incoming) = (self.value(key_type), vec![(self.operand(ty), self.current_block())]);
        let arms: Vec<_> = (0..self.rng.u8(1..8)).map(|_| self.builder.function.create_block()).collect();
        let (start, step, mut cases) = (self.rng.i64(-8..4), self.pick(&[1, 1, 2, 8]), Vec::new());
        for index in 0..self.rng.i64(1..24) {
            let case = cx.ap_int(key_type, &ApInt::from_i64(key_type.bits(), start + index * step));
            if !self.chance(6) && cases.iter().all(|&(other, _)| other != case) {
                cases.push((case, self.pick(&arms)));
            }
        }
        self.builder.switch(key, join, &cases);
        for arm in arms {
            self.switch_to(arm);
            incoming.push((if self.chance(12) { self.value(ty) } else { self.constant(ty).into() }, arm));
            self.builder.jump(join);
        }
        self.switch_to(join);
        self.builder.phi(ty, &incoming).into()
    }

    pub(super) fn rare_access(&mut self, ty: Type, nesting: u32) {
        let cx = &self.builder.module.cx;
        let ((address, align), size) = (self.address(ty, true), cx.size_of(ty));
        let is_atomic = ty.is_int() && matches!(ty.bits(), 8 | 16 | 32 | 64) && align.bytes() >= size;
        let access = Access { ordering: Ordering::SeqCst, ..Access::plain(align) };
        match self.rng.u8(..7) {
            0 | 1 if is_atomic => {
                use RmwOp::*;
                let op = self.pick(&[Xchg, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin]);
                let operands = [address, self.operand(ty)];
                let old = self.builder.inst(Op::AtomicRmw(op, access), Flags::empty(), ty, &operands);
                self.pool.push(old.into());
            }
            2 if is_atomic => {
                let op = Op::CmpXchg { access, failure: Ordering::SeqCst, weak: false };
                let operands = [address, self.value(ty), self.operand(ty)];
                let pair =
                    self.builder.inst(op, Flags::empty(), cx.struct_type(&[ty, Type::I1], false), &operands);
                let members = [0, 1].map(|index| self.builder.extract_value(pair.into(), &[index]));
                self.pool.extend(members);
            }
            0..=2 if ty.is_vector() && ty.scalar_bits() >= 8 && ty.scalar_bits().is_power_of_two() => {
                use Intrinsic::*;
                let (mask, value) = (self.condition(ty), self.operand(ty));
                if self.chance(2) {
                    let intrinsic = self.pick(&[MaskedLoad, MaskedLoad, MaskedExpandLoad]);
                    let loaded = self.builder.intrinsic(intrinsic, ty, &[address, mask, value]);
                    self.pool.push(loaded.into());
                } else {
                    let intrinsic = self.pick(&[MaskedStore, MaskedStore, MaskedCompressStore]);
                    self.builder.intrinsic(intrinsic, Type::VOID, &[value, address, mask]);
                }
            }
            3 => {
                let (from, length) = (self.address(ty, false).0, self.below(size as u32 + 1));
                let operands = [address, from, length, quillon_ir::Const::FALSE.into()];
                self.builder.intrinsic(Intrinsic::Memmove, Type::VOID, &operands);
            }
            4 if nesting <= 2 => {
                // An object with a short life, which may share its room with others.
                let (here, entry) = (self.builder.position, self.builder.function.entry());
                self.builder.position = self.builder.function.start_of(entry);
                let object = self.builder.alloca(cx.array_type(Type::I8, OBJECT_BYTES), OBJECT_ALIGN).into();
                self.builder.position = here;
                self.builder.intrinsic(Intrinsic::LifetimeStart, Type::VOID, &[object]);
                let original = self.pick(&self.objects.clone());
                self.bulk(Intrinsic::Memcpy, object, original, OBJECT_BYTES);
                self.objects.push(object);
                (0..2).for_each(|_| self.region(nesting));
                self.objects.pop();
                if self.chance(2) {
                    self.bulk(Intrinsic::Memcpy, address, object, size);
                }
                self.builder.intrinsic(Intrinsic::LifetimeEnd, Type::VOID, &[object]);
            }
            5 => {
                let other = self.any_type();
                let pair = cx.struct_type(&[ty, other], self.rng.bool());
                if self.is_accessible(other) && self.is_accessible(pair) {
                    let (from, to) = (self.address(pair, false).0, self.address(pair, true).0);
                    let (loaded, value) = (self.builder.load(pair, from, Align::ONE).into(), self.value(ty));
                    let (changed, second) = (
                        self.builder.insert_value(loaded, value, &[0]),
                        self.builder.extract_value(loaded, &[1]),
                    );
                    let constant = cx.aggregate(pair, &[self.constant(ty), self.constant(other)]).into();
                    let stored = self.pick(&[changed, constant]);
                    self.builder.store(stored, to, Align::ONE);
                    self.pool.push(second);
                }
            }
            _ if ty.is_scalar() && 4 * size <= OBJECT_BYTES => {
                // The same work on neighbouring elements.
                let four = cx.array_type(ty, 4);
                let (from, to) = (self.address(four, false).0, self.address(four, true).0);
                use BinaryOp::*;
                let op =
                    if ty.is_int() { self.pick(&[Add, Sub, Mul, Xor, Or]) } else { self.pick(&[FAdd, FMul]) };
                let loaded = [0, 1, 2, 3].map(|index| {
                    let address = self.builder.offset(Flags::INBOUNDS, from, index * size as i64);
                    self.builder.load(ty, address, Align::ONE)
                });
                let turn = self.pick(&[0, 0, 1, 3]);
                for index in 0..4 {
                    let other = self.operand(ty);
                    let result = self.builder.binary(op, loaded[index ^ turn], other);
                    let address = self.builder.offset(Flags::INBOUNDS, to, index as i64 * size as i64);
                    self.builder.store(result, address, Align::ONE);
                }
            }
            _ => {}
        }
    }
}
