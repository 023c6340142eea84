//! The target as the DAG's builder and legaliser see it, and the rewrites that only x86 needs.

mod scalar;

use quillon_ir::{CallConv, CastOp, Ordering, Type};
use quillon_selectiondag::{
    Action, ArgRole, CallData, Dag, LegalTypes, Node, Opcode as DagOp, Result, TargetDescription, TargetOp,
    Value,
};
use quillon_x86_asm::{Features, Form, Opcode};
use smallvec::SmallVec;

use crate::Subtarget;
use crate::abi::{self, Arguments, Convention};

/// A node for one row of the instruction table. Its operands are the row's sources in order; where the
/// row takes only memory, that operand is the address. A load is folded into it where the row allows.
pub(crate) fn row_node(
    dag: &mut Dag,
    (opcode, form): (Opcode, Form),
    imm: u8,
    ty: Type,
    operands: &[Value],
) -> Value {
    let shapes = opcode.facts(form).expect("the row has that form").operands();
    let has_effect =
        ty == Type::VOID || shapes.iter().any(|shape| shape.memory.is_some() && shape.class.is_none());
    let detail = u16::from_le_bytes([imm, form as u8]);
    dag.node(DagOp::Target(TargetOp { code: opcode.index() as u16, detail, has_effect }), ty, operands)
}

/// The row, form and immediate of a node from [`row_node`].
pub(crate) fn decode_row(op: TargetOp) -> Option<(Opcode, Form, u8)> {
    let [imm, form] = op.detail.to_le_bytes();
    Some((Opcode::from_index(op.code.into())?, *Form::ALL.get(usize::from(form))?, imm))
}

fn vector_action(dag: &Dag, node: Node) -> Action {
    match dag.opcode(node) {
        DagOp::Load(memory) | DagOp::Store(memory) if memory.access.ordering == Ordering::NotAtomic => {
            Action::Legal
        }
        DagOp::Select if dag.type_of(dag.operand(node, 0)) == Type::I1 => Action::Legal,
        DagOp::Cast(CastOp::Bitcast) | DagOp::Freeze | DagOp::Target(_) => Action::Legal,
        DagOp::VaArg | DagOp::Foreign(_) => Action::Custom,
        _ => Action::Expand,
    }
}

impl Subtarget {
    /// The legal types that hold a value of any type.
    fn parts(&self, ty: Type) -> impl Iterator<Item = Type> + use<> {
        LegalTypes(&self.legal_types).call_parts(ty)
    }
}

impl TargetDescription for Subtarget {
    fn legal_types(&self) -> &[Type] {
        &self.legal_types
    }

    fn action(&self, dag: &Dag, node: Node) -> Action {
        let has_vectors = dag.ty(node).is_vector()
            || dag.operands(node).iter().any(|&operand| dag.type_of(operand).is_vector());
        if has_vectors { vector_action(dag, node) } else { self.scalar_action(dag, node) }
    }

    fn lower(&self, dag: &mut Dag, node: Node) -> Result<bool> {
        self.lower_scalar(dag, node)
    }

    fn exchanges_pairs(&self) -> bool {
        self.has(Features::CX16)
    }

    fn returns_in_registers(&self, _: CallConv, types: &[Type]) -> bool {
        abi::results(types.iter().flat_map(|&ty| self.parts(ty))).is_some()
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
