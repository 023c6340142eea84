//! The DAG's types and values for those of the IR: pointers as integers, aggregates as their leaves.

use cranelift_entity::EntityRef;
use quillon_ir::{self as ir, Const, ConstData, Inst, Op, Type, TypeKind, ValueKind};
use smallvec::SmallVec;

use super::Lowering;
use crate::{CodegenError, Node, Opcode, Result, Value};

/// The most scalars and vectors that one aggregate value may hold.
pub const MAX_LEAVES: usize = 1 << 16;
/// The most that those of one function may hold together, besides a share for each instruction.
pub(super) const MAX_LISTED_LEAVES: usize = 1 << 21;

pub(super) type Values = SmallVec<[Value; 8]>;

/// One scalar or vector of an aggregate.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub(super) ty: Type,
    pub(super) offset: u64,
}

pub(super) type Leaves = SmallVec<[Leaf; 4]>;

impl Lowering<'_, '_> {
    /// The DAG type of a scalar or a vector.
    #[inline(always)]
    pub(super) fn lower_type(&self, ty: Type) -> Result<Type> {
        // Pointers and integers follow each other in no pattern, so one branch serves both.
        let ty = std::hint::select_unpredictable(ty == Type::PTR, self.dag.pointer_type(), ty);
        if ty.is_int() { Ok(ty) } else { self.lower_rarer_type(ty) }
    }

    #[inline(never)]
    fn lower_rarer_type(&self, ty: Type) -> Result<Type> {
        match ty.kind() {
            _ if ty.float_format() == Some(ir::FloatFormat::PpcDouble) => {
                Err(CodegenError::unsupported("`ppc_fp128`"))
            }
            TypeKind::Float | TypeKind::Ptr | TypeKind::Vector => Ok(match ty.address_space() {
                Some(space) => ty.with_scalar(Type::int(self.cx.layout.pointer_bits(space))),
                None => ty,
            }),
            TypeKind::ScalableVector => {
                Err(CodegenError::unsupported(format_args!("the scalable vector `{ty:?}`")))
            }
            _ => Err(CodegenError::unsupported(format_args!("a value of type `{ty:?}`"))),
        }
    }

    /// The leaves of any type; none for `void`.
    #[inline(always)]
    pub(super) fn leaves_of(&self, ty: Type) -> Result<Leaves> {
        let mut leaves = Leaves::new();
        if ty.is_aggregate() {
            self.collect_leaves(ty, 0, &mut leaves)?;
        } else if ty != Type::VOID {
            leaves.push(Leaf { ty: self.lower_type(ty)?, offset: 0 });
        }
        if leaves.spilled() {
            self.charge_for_leaves(leaves.len())?;
        }
        Ok(leaves)
    }

    fn charge_for_leaves(&self, count: usize) -> Result<()> {
        let exhausted = || CodegenError::unsupported("a function with so many huge aggregate values");
        self.leaf_budget.set(self.leaf_budget.get().checked_sub(count).ok_or_else(exhausted)?);
        Ok(())
    }

    fn collect_leaves(&self, ty: Type, offset: u64, leaves: &mut Leaves) -> Result<()> {
        if !ty.is_aggregate() {
            if leaves.len() == MAX_LEAVES {
                return Err(CodegenError::unsupported(format_args!(
                    "an aggregate value of more than {MAX_LEAVES} members"
                )));
            }
            leaves.push(Leaf { ty: self.lower_type(ty)?, offset });
            return Ok(());
        }
        // Having a size also bounds the depth of this recursion.
        let extent = self
            .cx
            .extent(ty)
            .ok_or_else(|| CodegenError::unsupported("an aggregate value without a size"))?;
        let mut collect = |member, at: u64| self.collect_leaves(member, offset + at, leaves);
        match (self.cx.array_parts(ty), self.cx.struct_body(ty)) {
            _ if extent.size == 0 => Ok(()),
            (Some((element, len)), _) => {
                (0..len).try_for_each(|index| collect(element, index * (extent.size / len)))
            }
            (_, body) => {
                let fields = body.map_or(&[][..], |body| &body.fields);
                fields.iter().zip(self.cx.field_offsets(ty)).try_for_each(|(&field, &at)| collect(field, at))
            }
        }
    }

    pub(super) fn leaf_types(&self, ty: Type) -> Result<SmallVec<[Type; 4]>> {
        Ok(self.leaves_of(ty)?.iter().map(|leaf| leaf.ty).collect())
    }

    #[inline(always)]
    pub(super) fn ir_type(&self, value: ir::Value) -> Type {
        self.function.type_of(self.cx, value)
    }

    /// The DAG value of a scalar or a vector.
    #[inline(always)]
    pub(super) fn value(&mut self, value: ir::Value) -> Result<Value> {
        match value.kind() {
            ValueKind::Inst(inst) => Ok(self.buffers.values[inst.index()]),
            ValueKind::Const(constant) => self.constant(constant),
            ValueKind::Block(_) => Err(CodegenError::unsupported("a value of type `label`")),
        }
    }

    /// An operand of arithmetic, with zero for undef. An expansion may use it twice, and must see one value.
    #[inline]
    pub(super) fn settled(&self, value: Value) -> Value {
        match value.as_const() {
            Some(constant) if self.cx.pooled_data(constant).is_some() => self.without_undef(constant).into(),
            _ => value,
        }
    }

    fn without_undef(&self, constant: Const) -> Const {
        let (cx, lanes) = (self.cx, self.cx.const_operands(constant));
        if cx.is_undef(constant) {
            cx.zero(cx.const_type(constant))
        } else if cx.const_type(constant).is_vector() && lanes.iter().any(|&lane| cx.is_undef(lane)) {
            let lanes: Vec<_> = lanes.iter().map(|&lane| self.without_undef(lane)).collect();
            cx.aggregate(cx.const_type(constant), &lanes)
        } else {
            constant
        }
    }

    fn constant(&mut self, constant: Const) -> Result<Value> {
        if let Some(id) = constant.as_global() {
            return Ok(self.global_address(id));
        }
        let Some(data) = self.cx.pooled_data(constant) else {
            self.dag.note_type(self.cx.const_type(constant));
            return Ok(constant.into());
        };
        self.pooled_constant(constant, data)
    }

    #[inline(never)]
    fn pooled_constant(&mut self, constant: Const, data: &ConstData) -> Result<Value> {
        let ty = self.lower_type(self.cx.const_type(constant))?;
        self.dag.note_type(ty);
        let is_number =
            |lane: &Const| self.cx.as_expr(*lane).is_none() && !self.cx.const_type(*lane).is_ptr();
        Ok(match data {
            ConstData::Int(_) | ConstData::Float(..) | ConstData::BlockAddress(..) => constant.into(),
            ConstData::Zero(_) => self.dag.zero(ty),
            ConstData::Undef(_) => self.cx.undef(ty).into(),
            ConstData::Poison(_) => self.dag.poison(ty),
            ConstData::Splat(..) | ConstData::Aggregate(..)
                if self.cx.const_operands(constant).iter().all(is_number) =>
            {
                constant.into()
            }
            &ConstData::Splat(_, lane) => {
                let lane = self.constant(lane)?;
                self.dag.splat(ty, lane)
            }
            ConstData::Aggregate(_, lanes) => {
                let lanes = lanes.iter().map(|&lane| self.constant(lane)).collect::<Result<Values>>()?;
                self.dag.node(Opcode::BuildVector, ty, &lanes)
            }
            &ConstData::Global(_, id) | &ConstData::DsoLocalEquivalent(id) | &ConstData::NoCfi(id) => {
                let address = self.global_address(id);
                self.dag.resize(ir::CastOp::ZExt, address, ty)
            }
            ConstData::Expr(expr) => {
                let exhausted = || CodegenError::unsupported("a constant expression of this size");
                self.expression_budget = self.expression_budget.checked_sub(1).ok_or_else(exhausted)?;
                let operands: SmallVec<[ir::Value; 4]> =
                    expr.operands.iter().map(|&operand| operand.into()).collect();
                self.operation(expr.op, expr.flags, expr.ty, &operands)?
            }
            ConstData::PtrAuth(_) => return Err(CodegenError::unsupported("`ptrauth`")),
            ConstData::InlineAsm(_) => {
                return Err(CodegenError::unsupported("the address of inline assembly"));
            }
            ConstData::Data(..) | ConstData::Metadata(_) => unreachable!("its type was refused"),
        })
    }

    #[inline]
    fn global_address(&mut self, id: ir::GlobalId) -> Value {
        if self.dag.module.global(id).thread_local.is_some() {
            self.dag.node(Opcode::ThreadLocal(id), self.dag.pointer_type(), &[])
        } else {
            Const::global(id).into()
        }
    }

    /// Appends the leaves of a value of any type.
    #[inline(always)]
    pub(super) fn push_leaves(&mut self, value: ir::Value, out: &mut Values) -> Result<()> {
        let ty = self.ir_type(value);
        if ty.is_aggregate() {
            return self.push_aggregate_leaves(value, ty, out);
        }
        out.push(self.value(value)?);
        Ok(())
    }

    fn push_aggregate_leaves(&mut self, value: ir::Value, ty: Type, out: &mut Values) -> Result<()> {
        if let Some(constant) = value.as_const() {
            let count = self.leaves_of(ty)?.len();
            for index in (0..self.cx.element_count(ty)).take_while(|_| count != 0) {
                let member = self.cx.element(constant, index);
                let member =
                    member.ok_or_else(|| CodegenError::unsupported("an expression of aggregate type"))?;
                self.push_leaves(member.into(), out)?;
            }
        } else {
            let first = self.value(value)?.as_node().expect("an aggregate has a stand-in").index();
            let count = self.leaf_count(ty);
            self.charge_for_leaves(count)?;
            out.extend_from_slice(&self.buffers.leaves[first..][..count]);
        }
        Ok(())
    }

    pub(super) fn leaf_values(&mut self, value: ir::Value) -> Result<Values> {
        let mut leaves = Values::new();
        self.push_leaves(value, &mut leaves)?;
        Ok(leaves)
    }

    /// Gives an instruction of any type its leaves.
    #[inline(always)]
    pub(super) fn define_leaves(&mut self, inst: Inst, leaves: &[Value]) {
        if self.function.ty(inst).is_aggregate() {
            self.define(inst, Node::new(self.buffers.leaves.len()).into());
            self.buffers.leaves.extend_from_slice(leaves);
        } else if let &[value] = leaves {
            self.define(inst, value);
        }
    }

    /// Makes a node with a result for each leaf of an instruction.
    pub(super) fn define_node(&mut self, inst: Inst, opcode: Opcode, operands: &[Value]) -> Result<()> {
        let types = self.leaf_types(self.function.ty(inst))?;
        let node = self.dag.push_multi(opcode, &types, operands);
        self.dag.set_flags(node, self.function.flags(inst));
        self.define_leaves(inst, &self.dag.results(node).map(Value::from).collect::<Values>());
        Ok(())
    }

    /// `extractvalue` and `insertvalue`.
    pub(super) fn member(&mut self, inst: Inst) -> Result<()> {
        let operands = self.function.operands(inst);
        let inserting = self.function.op(inst) == Op::InsertValue;
        let (whole, mut first) = (self.ir_type(operands[0]), 0);
        let mut member = whole;
        for index in &operands[1 + usize::from(inserting)..] {
            let index = index.as_const().and_then(|index| self.cx.as_u64(index)).expect("a verified index");
            first += self.leaves_before(member, index);
            member = self.cx.element_type(member, index).expect("a verified index");
        }
        // A long series of inserts updates one list, as long as nothing else needs what it held.
        let reusable =
            operands[0].as_inst().filter(|&source| !inserting || self.function.use_count(source) == 1);
        if reusable.is_none() {
            let leaves = self.leaf_values(operands[0])?;
            self.buffers.leaves.extend_from_slice(&leaves);
        }
        let start = match reusable {
            Some(source) => {
                self.value(source.into())?.as_node().expect("an aggregate has a stand-in").index()
            }
            None => self.buffers.leaves.len() - self.leaf_count(whole),
        };
        let range = start + first..start + first + self.leaf_count(member);
        if inserting {
            let new = self.leaf_values(operands[1])?;
            self.buffers.leaves[range].copy_from_slice(&new);
            self.define(inst, Node::new(start).into());
        } else {
            self.define_leaves(inst, &Values::from_slice(&self.buffers.leaves[range]));
        }
        Ok(())
    }

    /// How many leaves a type has, but no more than one past the limit.
    fn leaf_count(&self, ty: Type) -> usize {
        if ty.is_aggregate() { self.leaves_before(ty, self.cx.element_count(ty)) } else { 1 }
    }

    /// The same, for the members of an aggregate before `index`.
    fn leaves_before(&self, ty: Type, index: u64) -> usize {
        let add =
            |sum: usize, &field: &Type| if sum > MAX_LEAVES { sum } else { sum + self.leaf_count(field) };
        let count = match (self.cx.array_parts(ty), self.cx.struct_body(ty)) {
            _ if self.cx.size_of(ty) == 0 => 0,
            (Some((element, _)), _) => self.leaf_count(element).saturating_mul(index as usize),
            (_, body) => body.map_or(0, |body| body.fields[..index as usize].iter().fold(0, add)),
        };
        count.min(MAX_LEAVES + 1)
    }

    /// `select` and `freeze` of aggregates.
    pub(super) fn per_leaf(&mut self, inst: Inst) -> Result<()> {
        let mut leaves;
        if let &[condition, if_true, if_false] = self.function.operands(inst) {
            let (condition, others) = (self.value(condition)?, self.leaf_values(if_false)?);
            leaves = self.leaf_values(if_true)?;
            leaves
                .iter_mut()
                .zip(others)
                .for_each(|(leaf, other)| *leaf = self.dag.select(condition, *leaf, other));
        } else {
            leaves = self.leaf_values(self.function.operand(inst, 0))?;
            leaves
                .iter_mut()
                .for_each(|leaf| *leaf = self.dag.node(Opcode::Freeze, self.dag.type_of(*leaf), &[*leaf]));
        }
        self.define_leaves(inst, &leaves);
        Ok(())
    }
}
