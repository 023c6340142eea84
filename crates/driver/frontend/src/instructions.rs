//! Constants and instructions. Each means what LLVM's Language Reference says.

use quillon_arith::ApFloat;
use quillon_ir::{
    self as ir, Align, BinaryOp, CallInfo, CastOp, Const, Flags, FloatPredicate, GlobalId, IntPredicate,
    Intrinsic, Op, Type,
};
use smallvec::SmallVec;

use crate::{Block, FunctionBuilder, Value};

pub(crate) type Values = SmallVec<[Value; 8]>;

/// Constants.
impl FunctionBuilder<'_> {
    /// An integer, truncated or sign-extended to `ty`; for a vector type, in every lane.
    #[inline]
    #[track_caller]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        match ty.int_bits() {
            Some(_) => self.cx().int(ty, value).into(),
            None => self.refuse("int", format_args!("{ty:?} is not an integer type")),
        }
    }

    /// A float, rounded to `ty`; for a vector type, in every lane.
    #[track_caller]
    pub fn float(&self, ty: Type, value: f64) -> Value {
        match ty.float_format() {
            Some(format) => self.cx().float(ty, ApFloat::from_f64(format, value).to_bits()).into(),
            None => self.refuse("float", format_args!("{ty:?} is not a floating-point type")),
        }
    }

    /// The value of any type whose bits are all zero, such as the null pointer.
    pub fn zero(&self, ty: Type) -> Value {
        self.cx().zero(ty).into()
    }
}

/// Arithmetic.
impl FunctionBuilder<'_> {
    /// Any instruction but a phi, with the operands that [`Op`] lists for it.
    #[track_caller]
    pub fn instruction(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        if matches!(op, Op::Phi | Op::Arg | Op::Vacant) {
            return self.refuse(op.name(), "it cannot be made by hand; use a variable");
        }
        self.emit(op.name(), operands, |b, operands| b.inst(op, flags, ty, operands))
    }

    /// An operation on two values of one type. Integers wrap.
    #[track_caller]
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.binary_with(op, Flags::empty(), a, b)
    }

    /// [`FunctionBuilder::binary`] with promises for the optimiser, such as [`Flags::NSW`].
    #[track_caller]
    pub fn binary_with(&mut self, op: BinaryOp, flags: Flags, a: Value, b: Value) -> Value {
        self.emit(op.name(), &[a, b], |b, v| b.binary_with(op, flags, v[0], v[1]))
    }

    /// The negation of an integer or a float.
    #[track_caller]
    pub fn neg(&mut self, a: Value) -> Value {
        match self.type_of(a) {
            ty if ty.scalar().is_float() => self.instruction(Op::FNeg, Flags::empty(), ty, &[a]),
            ty => self.binary(BinaryOp::Sub, self.zero(ty), a),
        }
    }

    /// An integer with every bit inverted.
    #[track_caller]
    pub fn not(&mut self, a: Value) -> Value {
        self.binary(BinaryOp::Xor, a, self.int(self.type_of(a), -1))
    }

    /// Compares integers or pointers, and gives an `i1`.
    #[track_caller]
    pub fn icmp(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        self.emit("icmp", &[a, b], |b, v| b.icmp(predicate, v[0], v[1]))
    }

    /// Compares floats, and gives an `i1`.
    #[track_caller]
    pub fn fcmp(&mut self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        self.emit("fcmp", &[a, b], |b, v| b.fcmp(predicate, v[0], v[1]))
    }

    /// One of two values, without a branch.
    #[track_caller]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit("select", &[condition, if_true, if_false], |b, v| b.select(v[0], v[1], v[2]))
    }

    /// A conversion.
    #[track_caller]
    pub fn cast(&mut self, op: CastOp, a: Value, to: Type) -> Value {
        self.emit(op.name(), &[a], |b, v| b.cast(op, v[0], to))
    }

    /// An integer at another width: truncated, extended with `extension`, or as it is.
    #[track_caller]
    pub fn resize(&mut self, extension: CastOp, a: Value, to: Type) -> Value {
        match self.type_of(a) {
            from if from == to => a,
            from if from.scalar_bits() < to.scalar_bits() => self.cast(extension, a, to),
            _ => self.cast(CastOp::Trunc, a, to),
        }
    }

    /// A call of an intrinsic, such as [`Intrinsic::Sqrt`].
    #[track_caller]
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, result: Type, args: &[Value]) -> Value {
        self.emit(intrinsic.name(), args, |b, args| b.intrinsic(intrinsic, result, args))
    }

    /// A member of a structure or an array, or a lane of a vector.
    #[track_caller]
    pub fn extract(&mut self, whole: Value, index: u32) -> Value {
        let (ty, position) = (self.type_of(whole), self.int(Type::I32, index.into()));
        let op = if ty.is_vector() { Op::ExtractElement } else { Op::ExtractValue };
        match self.member_type(op, ty, index) {
            Some(member) => self.instruction(op, Flags::empty(), member, &[whole, position]),
            None => whole,
        }
    }

    /// A structure, an array or a vector with one member replaced.
    #[track_caller]
    pub fn insert(&mut self, whole: Value, index: u32, member: Value) -> Value {
        let (ty, position) = (self.type_of(whole), self.int(Type::I32, index.into()));
        let op = if ty.is_vector() { Op::InsertElement } else { Op::InsertValue };
        self.member_type(op, ty, index);
        self.instruction(op, Flags::empty(), ty, &[whole, member, position])
    }

    #[track_caller]
    fn member_type(&self, op: Op, whole: Type, index: u32) -> Option<Type> {
        let exists = u64::from(index) < self.cx().element_count(whole);
        if !exists {
            self.fail(op.name(), format_args!("{whole:?} has no member {index}"));
        }
        self.cx().element_type(whole, index.into()).filter(|_| exists)
    }
}

/// Memory.
impl FunctionBuilder<'_> {
    /// Reads from an address that is aligned for `ty`.
    #[track_caller]
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.load_aligned(ty, address, self.cx().align_of(ty))
    }

    /// Reads from an address with this alignment.
    #[track_caller]
    pub fn load_aligned(&mut self, ty: Type, address: Value, align: Align) -> Value {
        self.emit("load", &[address], |b, v| b.load(ty, v[0], align))
    }

    /// Writes to an address that is aligned for the value's type.
    #[track_caller]
    pub fn store(&mut self, value: Value, address: Value) {
        self.store_aligned(value, address, self.cx().align_of(self.type_of(value)));
    }

    /// Writes to an address with this alignment.
    #[track_caller]
    pub fn store_aligned(&mut self, value: Value, address: Value, align: Align) {
        self.emit("store", &[value, address], |b, v| b.store(v[0], v[1], align));
    }

    /// Copies bytes between places that are the same or do not overlap.
    #[track_caller]
    pub fn copy(&mut self, to: Value, from: Value, bytes: Value) {
        self.intrinsic(Intrinsic::Memcpy, Type::VOID, &[to, from, bytes, Const::FALSE.into()]);
    }

    /// The address `bytes` after `base`.
    #[track_caller]
    pub fn offset(&mut self, base: Value, bytes: Value) -> Value {
        self.element(Type::I8, base, bytes)
    }

    /// The address of an element of the array of `ty` that starts at `base`. The index is signed.
    #[track_caller]
    pub fn element(&mut self, ty: Type, base: Value, index: Value) -> Value {
        self.instruction(Op::Gep(ty), Flags::empty(), Type::PTR, &[base, index])
    }

    /// The address of a field of the structure `ty` at `base`.
    #[track_caller]
    pub fn field(&mut self, ty: Type, base: Value, index: u32) -> Value {
        let operands = [base, self.int(Type::I32, 0), self.int(Type::I32, index.into())];
        self.instruction(Op::Gep(ty), Flags::INBOUNDS, Type::PTR, &operands)
    }
}

/// Calls and terminators.
impl FunctionBuilder<'_> {
    /// Calls a function of the module. The result of a `void` one is of no use.
    #[track_caller]
    pub fn call(&mut self, callee: GlobalId, args: &[Value]) -> Value {
        if self.parent.c_functions.contains_key(&callee) {
            return self.call_variadic(callee, args, &[]);
        }
        if self.parent.find(callee).is_none_or(|global| global.as_function().is_none()) {
            return self.refuse("call", "the callee is not a function of this module");
        }
        self.emit("call", args, |b, args| b.call(callee, args))
    }

    /// Calls through a pointer to a function that takes the types of `args`.
    #[track_caller]
    pub fn call_indirect(&mut self, callee: Value, result: Type, args: &[Value]) -> Value {
        let operands: Values = args.iter().copied().chain([callee]).collect();
        self.emit("call", &operands, |b, operands| {
            let (&callee, args): (&ir::Value, _) = operands.split_last().expect("the callee is there");
            let params: SmallVec<[Type; 8]> = args.iter().map(|&arg| b.type_of(arg)).collect();
            b.call_with(CallInfo::new(b.module.cx.function_type(result, &params, false)), callee, args)
        })
    }

    #[track_caller]
    pub(crate) fn terminate(&mut self, op: Op, operands: &[Value]) {
        self.instruction(op, Flags::empty(), Type::VOID, operands);
    }

    /// Returns from the function.
    #[track_caller]
    pub fn ret(&mut self, value: Option<Value>) {
        match self.c_function.clone() {
            Some(lowering) => self.return_to_c(&lowering, value),
            None => self.terminate(Op::Ret, value.as_slice()),
        }
    }

    /// Goes to a block other than the entry.
    #[track_caller]
    pub fn jump(&mut self, target: Block) {
        self.terminate(Op::Jump, &[target.into()]);
    }

    /// Goes one of two ways, by an `i1`.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.terminate(Op::Branch, &[condition, if_true.into(), if_false.into()]);
    }

    /// Goes to the case that an integer equals, or else to `default`.
    #[track_caller]
    pub fn switch(&mut self, value: Value, default: Block, cases: &[(i64, Block)]) {
        let ty = self.type_of(value);
        if !ty.is_int() {
            return self.fail("switch", format_args!("the value must be an integer, not {ty:?}"));
        }
        let cases = cases.iter().flat_map(|&(case, target)| [self.cx().int(ty, case).into(), target.into()]);
        self.terminate(Op::Switch, &[value, default.into()].into_iter().chain(cases).collect::<Values>());
    }

    /// Stops the program with `SIGILL`.
    #[track_caller]
    pub fn trap(&mut self) {
        self.intrinsic(Intrinsic::Trap, Type::VOID, &[]);
        self.unreachable();
    }

    /// Promises that control never comes here.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.terminate(Op::Unreachable, &[]);
    }
}
