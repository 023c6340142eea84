//! The target as the DAG's builder and legaliser see it, and the rewrites that only x86 needs.

mod estimates;
mod foreign;
mod scalar;
mod vector;

use quillon_ir::{CallConv, Intrinsic, Type};
use quillon_selectiondag::{
    Action, ArgRole, CallData, Dag, Estimate, LegalTypes, Node, Opcode as DagOp, Result, TargetDescription,
    TargetOp, Value,
};
use quillon_x86_asm::{Cond, Embedded, Features, Form, Opcode};
use smallvec::SmallVec;

use crate::Subtarget;
use crate::abi::{self, Arguments, Convention};
pub(crate) use estimates::Estimates;
pub use foreign::{Parameter, Role, TargetIntrinsic};
use vector::Vectors;
pub(crate) use vector::mask_register_type;

/// What a row does with the lanes that its mask leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Masking {
    /// It has no mask.
    None,
    /// A vector keeps them from the node's first operand, a mask clears them, and memory is not touched.
    Keep,
    Zero,
}

/// The bits of a target node's code that name its row.
const ROW_BITS: u32 = 11;
const _: () = assert!(Opcode::COUNT <= 1 << ROW_BITS);

/// What a target node stands for: one row of the instruction table.
///
/// The node's operands are the row's sources in order; where the row takes only memory, that operand is
/// the address. A load is folded into it where the row allows. The general registers that the row reads
/// implicitly follow, by number. Its results are its destination, the registers that it writes implicitly,
/// and perhaps an `i1` from the flags. An integer in place of a vector is an address too. A mask comes last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub(crate) opcode: Opcode,
    pub(crate) form: Form,
    pub(crate) imm: u8,
    /// The condition that an `i1` result holds.
    pub(crate) flag: Cond,
    pub(crate) masking: Masking,
    pub(crate) embedded: Embedded,
    has_effect: bool,
}

impl Row {
    fn new((opcode, form): (Opcode, Form), imm: u8, ty: Type) -> Self {
        let shapes = opcode.facts(form).expect("the row has that form").operands();
        let has_effect =
            ty == Type::VOID || shapes.iter().any(|shape| shape.memory.is_some() && shape.class.is_none());
        Self {
            opcode,
            form,
            imm,
            flag: Cond::O,
            masking: Masking::None,
            embedded: Embedded::None,
            has_effect,
        }
    }

    pub(crate) fn decode(op: TargetOp) -> Option<Self> {
        let [imm, rest] = op.detail.to_le_bytes();
        let (form, flag) = (*Form::ALL.get(usize::from(rest & 15))?, Cond::ALL[usize::from(rest >> 4)]);
        let (index, additions) = (usize::from(op.code) % (1 << ROW_BITS), usize::from(op.code >> ROW_BITS));
        let masking = *[Masking::None, Masking::Keep, Masking::Zero].get(additions & 3)?;
        let (opcode, embedded) = (Opcode::from_index(index)?, *Embedded::ALL.get(additions >> 2)?);
        Some(Self { opcode, form, imm, flag, masking, embedded, has_effect: op.has_effect })
    }
}

impl From<Row> for DagOp {
    fn from(row: Row) -> Self {
        let detail = u16::from_le_bytes([row.imm, row.form as u8 | (row.flag as u8) << 4]);
        let code = row.opcode.index() as u16 | (row.masking as u16 | (row.embedded as u16) << 2) << ROW_BITS;
        Self::Target(TargetOp { code, detail, has_effect: row.has_effect })
    }
}

/// A node for a [`Row`] with at most one result.
pub(crate) fn row_node(dag: &mut Dag, row: (Opcode, Form), imm: u8, ty: Type, operands: &[Value]) -> Value {
    dag.node(Row::new(row, imm, ty).into(), ty, operands)
}

impl Subtarget {
    /// The legal types that hold a value of any type.
    fn parts(&self, ty: Type) -> impl Iterator<Item = Type> + use<> {
        match self.passes_as_bytes(ty) {
            true => std::iter::repeat_n(Type::I8, ty.lanes() as usize),
            false => LegalTypes(&self.legal_types).call_parts(ty),
        }
    }
}

impl TargetDescription for Subtarget {
    fn legal_types(&self) -> &[Type] {
        &self.legal_types
    }

    fn has_basic_types(&self) -> bool {
        self.has(Features::SSE2)
    }

    fn action(&self, dag: &Dag, node: Node) -> Action {
        let has_vectors = dag.ty(node).is_vector()
            || dag.operands(node).iter().any(|&operand| dag.type_of(operand).is_vector());
        if has_vectors { self.vector_action(dag, node) } else { self.scalar_action(dag, node) }
    }

    fn lower(&self, dag: &mut Dag, node: Node) -> Result<bool> {
        match dag.opcode(node) {
            DagOp::Foreign(id) => self.lower_foreign(dag, node, id)?,
            _ if vector::moves_a_quarter(dag, node) => Vectors::new(dag, self).move_by_halves(node),
            _ if self.needs_halves(dag, node) => Vectors::new(dag, self).split(node),
            _ => return self.lower_scalar(dag, node),
        }
        Ok(true)
    }

    fn exchanges_pairs(&self) -> bool {
        self.has(Features::CX16)
    }

    fn has_mask_registers(&self) -> bool {
        self.has(Features::AVX512F)
    }

    fn is_fast(&self, opcode: DagOp, ty: Type) -> bool {
        let is_sse = matches!(ty.scalar(), Type::F32 | Type::F64) && self.has(Features::SSE2);
        match opcode {
            DagOp::Intrinsic(Intrinsic::Fma) => is_sse && self.has(Features::FMA),
            DagOp::Intrinsic(Intrinsic::Sqrt) => is_sse,
            DagOp::CastLow(_) => self.has(Features::SSE4_1),
            DagOp::Intrinsic(Intrinsic::Ctpop) => ty.is_int() && self.has(Features::POPCNT),
            DagOp::Intrinsic(Intrinsic::Bswap) => matches!(ty, Type::I16 | Type::I32 | Type::I64),
            _ => false,
        }
    }

    fn dislikes(&self, ty: Type) -> bool {
        matches!(ty, Type::I8 | Type::I16)
    }

    fn estimate(&self, dag: &mut Dag, of: Estimate, x: Value) -> Option<(Value, u8)> {
        self.build_estimate(dag, of, x)
    }

    fn vector_idiom(&self, dag: &mut Dag, node: Node) -> Option<Value> {
        self.has(Features::SSE2).then(|| Vectors::new(dag, self).idiom(node))?
    }

    fn passes_as_bytes(&self, mask: Type) -> bool {
        mask == mask_register_type() && !self.has(Features::AVX512BW)
    }

    fn returns_in_registers(&self, _: CallConv, types: &[Type]) -> bool {
        let mut results = abi::Results::default();
        types.iter().flat_map(|&ty| self.parts(ty)).all(|part| results.place(part).is_some())
    }

    fn is_sibling_call(&self, dag: &Dag, call: &CallData, args: &[Value]) -> bool {
        let is_c = |conv| Convention::of(conv).is_ok_and(|convention| convention == Convention::C);
        let parts: SmallVec<[Type; 8]> = args.iter().flat_map(|&arg| self.parts(dag.type_of(arg))).collect();
        is_c(call.conv)
            && is_c(dag.own_entry().1.conv)
            && call.roles.iter().all(|&role| role == ArgRole::Plain)
            && Arguments::assign(Convention::C, call, parts.into_iter())
                .is_ok_and(|arguments| arguments.stack_bytes == 0)
    }

    fn widest_access(&self) -> Type {
        match () {
            () if self.has(Features::AVX) => Type::vector(Type::I64, 4),
            () if self.has(Features::SSE2) => Type::vector(Type::I64, 2),
            () => Type::I64,
        }
    }

    fn va_list_size(&self) -> u64 {
        24
    }
}
