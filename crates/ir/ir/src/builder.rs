//! Making instructions at a position, with their result types worked out. Nothing is folded or checked.

use smallvec::SmallVec;

use crate::{
    Access, Align, AllocaKind, AttrList, BinaryOp, Block, CallInfo, CastOp, Const, Flags, FloatPredicate,
    Function, GlobalId, Inst, IntPredicate, Intrinsic, Loc, Module, Op, Position, Type, Value,
};

type Operands = SmallVec<[Value; 8]>;

/// Adds instructions to a function, each after the one before.
pub struct Builder<'a> {
    /// The function's module.
    pub module: &'a Module,
    /// The function.
    pub function: &'a mut Function,
    /// Where the next instruction goes.
    pub position: Position,
    /// The location that new instructions get.
    pub loc: Loc,
}

impl<'a> Builder<'a> {
    /// A builder at a position, with no location.
    pub fn at(module: &'a Module, function: &'a mut Function, position: Position) -> Self {
        Self { module, function, position, loc: Loc::NONE }
    }

    /// A builder at the end of a block.
    pub fn at_end(module: &'a Module, function: &'a mut Function, block: Block) -> Self {
        Self::at(module, function, Position::End(block))
    }

    /// A builder just before an instruction, with that instruction's location.
    pub fn before(module: &'a Module, function: &'a mut Function, inst: Inst) -> Self {
        Self { loc: function.loc(inst), ..Self::at(module, function, Position::Before(inst)) }
    }

    /// The type of a value.
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(&self.module.cx, value)
    }

    /// Any instruction.
    #[inline]
    pub fn inst(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Inst {
        let inst = self.function.create(op, ty, operands);
        self.function.set_flags(inst, flags);
        self.function.set_loc(inst, self.loc);
        self.function.place(inst, self.position);
        inst
    }

    fn value(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.inst(op, Flags::empty(), ty, operands).into()
    }

    fn effect(&mut self, op: Op, operands: &[Value]) -> Inst {
        self.inst(op, Flags::empty(), Type::VOID, operands)
    }

    /// A binary operation without flags.
    pub fn binary(&mut self, op: BinaryOp, a: impl Into<Value>, b: impl Into<Value>) -> Value {
        self.binary_with(op, Flags::empty(), a, b)
    }

    /// A binary operation.
    pub fn binary_with(
        &mut self,
        op: BinaryOp,
        flags: Flags,
        a: impl Into<Value>,
        b: impl Into<Value>,
    ) -> Value {
        let a = a.into();
        self.inst(Op::Binary(op), flags, self.type_of(a), &[a, b.into()]).into()
    }

    /// `xor` with all ones.
    pub fn not(&mut self, a: Value) -> Value {
        self.binary(BinaryOp::Xor, a, self.module.cx.int(self.type_of(a), -1))
    }

    /// A cast.
    pub fn cast(&mut self, op: CastOp, a: impl Into<Value>, to: Type) -> Value {
        self.value(Op::Cast(op), to, &[a.into()])
    }

    /// An integer at another width: truncated, extended with `extension`, or as it is.
    pub fn resize(&mut self, extension: CastOp, a: Value, to: Type) -> Value {
        match self.type_of(a).scalar_bits().cmp(&to.scalar_bits()) {
            std::cmp::Ordering::Less => self.cast(extension, a, to),
            std::cmp::Ordering::Equal => a,
            std::cmp::Ordering::Greater => self.cast(CastOp::Trunc, a, to),
        }
    }

    /// `icmp`
    pub fn icmp(&mut self, predicate: IntPredicate, a: impl Into<Value>, b: impl Into<Value>) -> Value {
        self.compare(Op::ICmp(predicate), a.into(), b.into())
    }

    /// `fcmp`
    pub fn fcmp(&mut self, predicate: FloatPredicate, a: impl Into<Value>, b: impl Into<Value>) -> Value {
        self.compare(Op::FCmp(predicate), a.into(), b.into())
    }

    fn compare(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.value(op, self.type_of(a).with_scalar(Type::I1), &[a, b])
    }

    /// `select`
    pub fn select(
        &mut self,
        condition: Value,
        if_true: impl Into<Value>,
        if_false: impl Into<Value>,
    ) -> Value {
        let if_true = if_true.into();
        self.value(Op::Select, self.type_of(if_true), &[condition, if_true, if_false.into()])
    }

    /// `freeze`
    pub fn freeze(&mut self, a: Value) -> Value {
        self.value(Op::Freeze, self.type_of(a), &[a])
    }

    /// A phi, to which [`Function::add_incoming`] can add more entries.
    pub fn phi(&mut self, ty: Type, incoming: &[(Value, Block)]) -> Inst {
        let operands: Operands = incoming.iter().flat_map(|&(value, block)| [value, block.into()]).collect();
        self.inst(Op::Phi, Flags::empty(), ty, &operands)
    }

    /// `alloca` of one object.
    pub fn alloca(&mut self, allocated: Type, align: Align) -> Inst {
        let count = self.module.cx.int(Type::I32, 1).into();
        self.inst(
            Op::Alloca { align, kind: AllocaKind::Plain, allocated },
            Flags::empty(),
            Type::PTR,
            &[count],
        )
    }

    /// A plain load.
    pub fn load(&mut self, ty: Type, address: impl Into<Value>, align: Align) -> Inst {
        self.inst(Op::Load(Access::plain(align)), Flags::empty(), ty, &[address.into()])
    }

    /// A plain store.
    pub fn store(&mut self, value: impl Into<Value>, address: impl Into<Value>, align: Align) -> Inst {
        self.effect(Op::Store(Access::plain(align)), &[value.into(), address.into()])
    }

    /// `getelementptr`
    pub fn gep(&mut self, source: Type, flags: Flags, base: impl Into<Value>, indices: &[Value]) -> Value {
        let operands: Operands = std::iter::once(base.into()).chain(indices.iter().copied()).collect();
        let pointer = self.type_of(operands[0]);
        let vector = operands.iter().map(|&operand| self.type_of(operand)).find(|ty| ty.is_vector());
        self.inst(
            Op::Gep(source),
            flags,
            vector.map_or(pointer, |ty| ty.with_scalar(pointer.scalar())),
            &operands,
        )
        .into()
    }

    /// The address `offset` bytes from a scalar `base`; `base` itself for zero.
    pub fn offset(&mut self, flags: Flags, base: Value, offset: i64) -> Value {
        if offset == 0 {
            return base;
        }
        let cx = &self.module.cx;
        let index = Type::int(cx.layout.index_bits(self.type_of(base).address_space().unwrap_or(0)));
        self.gep(Type::I8, flags, base, &[cx.int(index, offset).into()])
    }

    /// `extractelement`
    pub fn extract_element(&mut self, vector: Value, index: impl Into<Value>) -> Value {
        self.value(Op::ExtractElement, self.type_of(vector).scalar(), &[vector, index.into()])
    }

    /// `insertelement`
    pub fn insert_element(&mut self, vector: Value, element: Value, index: impl Into<Value>) -> Value {
        self.value(Op::InsertElement, self.type_of(vector), &[vector, element, index.into()])
    }

    /// `shufflevector`; `None` is a poison lane.
    pub fn shuffle(&mut self, a: Value, b: Value, mask: &[Option<u32>]) -> Value {
        let cx = &self.module.cx;
        let lane = |lane: &Option<u32>| {
            lane.map_or_else(|| cx.poison(Type::I32), |lane| cx.int(Type::I32, lane.into()))
        };
        let mask_type = Type::vector(Type::I32, mask.len() as u32);
        let mask = cx.aggregate(mask_type, &mask.iter().map(lane).collect::<Vec<_>>());
        self.value(Op::ShuffleVector, mask_type.with_scalar(self.type_of(a).scalar()), &[a, b, mask.into()])
    }

    fn with_indices(&self, first: &[Value], indices: &[u32]) -> Operands {
        let indices = indices.iter().map(|&index| self.module.cx.int(Type::I32, index.into()).into());
        first.iter().copied().chain(indices).collect()
    }

    /// `extractvalue`. Panics if the indices name no member.
    pub fn extract_value(&mut self, aggregate: Value, indices: &[u32]) -> Value {
        let operands = self.with_indices(&[aggregate], indices);
        let ty = self.module.cx.member_type(self.type_of(aggregate), &operands[1..]).expect("a valid member");
        self.value(Op::ExtractValue, ty, &operands)
    }

    /// `insertvalue`
    pub fn insert_value(&mut self, aggregate: Value, element: Value, indices: &[u32]) -> Value {
        self.value(
            Op::InsertValue,
            self.type_of(aggregate),
            &self.with_indices(&[aggregate, element], indices),
        )
    }

    /// A call through any pointer.
    pub fn call_with(&mut self, info: CallInfo, callee: Value, args: &[Value]) -> Inst {
        let operands: Operands = args.iter().copied().chain([callee]).collect();
        self.inst(Op::Call(info), Flags::empty(), self.module.cx.signature(info.signature).result, &operands)
    }

    /// A direct call, with the callee's convention and the attributes of its result and parameters.
    pub fn call(&mut self, callee: GlobalId, args: &[Value]) -> Inst {
        let (module, global) = (self.module, self.module.global(callee));
        let mut info = CallInfo::new(global.value_type);
        if let Some(header) = global.as_function() {
            info.conv = header.conv;
            if header.attrs != AttrList::EMPTY {
                info.attrs = module.cx.edit_attrs(header.attrs, crate::AttrPlace::Function, |attrs| {
                    *attrs = Default::default()
                });
            }
        }
        self.call_with(info, module.address_of(callee).into(), args)
    }

    /// A call of a known intrinsic.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, result: Type, args: &[Value]) -> Inst {
        self.inst(Op::intrinsic(intrinsic), Flags::empty(), result, args)
    }

    /// `ret`
    pub fn ret(&mut self, value: Option<Value>) -> Inst {
        self.effect(Op::Ret, value.as_slice())
    }

    /// An unconditional `br`.
    pub fn jump(&mut self, target: Block) -> Inst {
        self.effect(Op::Jump, &[target.into()])
    }

    /// A conditional `br`.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) -> Inst {
        self.effect(Op::Branch, &[condition, if_true.into(), if_false.into()])
    }

    /// `switch`
    pub fn switch(&mut self, value: Value, default: Block, cases: &[(Const, Block)]) -> Inst {
        let cases = cases.iter().flat_map(|&(case, target)| [case.into(), target.into()]);
        self.effect(Op::Switch, &[value, default.into()].into_iter().chain(cases).collect::<Operands>())
    }

    /// `unreachable`
    pub fn unreachable(&mut self) -> Inst {
        self.effect(Op::Unreachable, &[])
    }
}
