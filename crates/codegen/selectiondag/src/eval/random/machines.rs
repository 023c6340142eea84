//! Descriptions of made-up targets.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_entity::EntityRef;
use quillon_ir::{BinaryOp, CallConv, CastOp, DataLayout, Module, Ordering, Type};

use crate::{Action, CallData, Dag, Node, Opcode, Result, TargetDescription, Value};

/// Which of the operations that a target may lack it has.
#[derive(Clone, Copy, Debug)]
pub enum Repertoire {
    /// All of them.
    Everything,
    /// None of them.
    Nothing,
    /// A different half for each seed.
    Some(u64),
}

/// A target that exists only for tests.
#[derive(Clone, Debug)]
pub struct Machine {
    /// Its data layout.
    pub layout: &'static str,
    legal: Vec<Type>,
    repertoire: Repertoire,
}

fn vectors(bits: u32, lanes: &[Type]) -> impl Iterator<Item = Type> {
    lanes.iter().map(move |&lane| Type::vector(lane, bits / lane.bits()))
}

impl Machine {
    /// The types of x86-64, with vector registers of these sizes.
    pub fn wide(registers: &[u32], repertoire: Repertoire) -> Self {
        let lanes = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];
        let mut legal = vec![Type::I1, Type::F16, Type::BF16, Type::F80, Type::F128];
        legal.extend(lanes.into_iter().chain(registers.iter().flat_map(|&bits| vectors(bits, &lanes))));
        Self { layout: DataLayout::X86_64, legal, repertoire }
    }

    /// Big-endian, with one integer type and no floats. Any vectors have lanes that are not all legal.
    pub fn narrow(has_vectors: bool, repertoire: Repertoire) -> Self {
        let mut legal = vec![Type::I1, Type::I32];
        legal.extend(vectors(128, &[Type::I8, Type::I32, Type::I64, Type::F32]).filter(|_| has_vectors));
        Self { layout: "E-p:32:32-i64:64-n32", legal, repertoire }
    }

    /// An empty module with its layout.
    pub fn module(&self) -> Module {
        let mut module = Module::new();
        module.cx.layout = DataLayout::parse(self.layout).unwrap();
        module
    }

    /// Panics unless the legaliser has kept all its promises.
    pub fn assert_legal(&self, dag: &Dag) {
        let mut uses = vec![0; dag.node_capacity()];
        let mut count = |value: Value, is_immediate: bool| {
            assert!(is_immediate || self.legal.contains(&dag.type_of(value)), "{value:?} in\n{dag}");
            if let Some(node) = value.as_node() {
                assert!(
                    !matches!(dag.opcode(node), Opcode::Forward | Opcode::Erased | Opcode::Parts),
                    "{node} in\n{dag}"
                );
                uses[node.index()] += 1;
            }
        };
        for &block in dag.order() {
            for node in dag.nodes_of(block) {
                assert_eq!(self.action(dag, node), Action::Legal, "{}", dag.describe_node(node));
                assert!(
                    dag.results(node).all(|result| self.legal.contains(&dag.ty(result))),
                    "{node} in\n{dag}"
                );
                for (index, &operand) in dag.operands(node).iter().enumerate() {
                    count(
                        operand,
                        matches!(dag.opcode(node), Opcode::Intrinsic(op) if op.is_immediate(index)),
                    );
                }
            }
            dag.edges(block).flat_map(|edge| dag.edge_args(edge)).for_each(|&arg| count(arg, false));
        }
        for node in dag.order().iter().flat_map(|&block| dag.nodes_of(block)) {
            assert_eq!(dag.use_count(node), uses[node.index()], "uses of {node} in\n{dag}");
        }
    }

    fn has(&self, what: impl Hash) -> bool {
        match self.repertoire {
            Repertoire::Everything => true,
            Repertoire::Nothing => false,
            Repertoire::Some(seed) => {
                let mut hasher = DefaultHasher::new();
                (seed, what).hash(&mut hasher);
                hasher.finish().is_multiple_of(2)
            }
        }
    }
}

impl TargetDescription for Machine {
    fn legal_types(&self) -> &[Type] {
        &self.legal
    }

    fn action(&self, dag: &Dag, node: Node) -> Action {
        use Opcode::*;
        let (opcode, ty) = (dag.opcode(node), dag.ty(node));
        let first = dag.operands(node).first().map_or(ty, |&operand| dag.type_of(operand));
        let has_vectors = ty.is_vector() || first.is_vector();
        let lacking = match opcode {
            Load(memory) | Store(memory) | AtomicRmw(_, memory) | CmpXchg(memory)
                if memory.access.ordering != Ordering::NotAtomic =>
            {
                let accessed = if ty == Type::VOID { first } else { ty };
                match opcode {
                    _ if memory.access.align.bytes() * 8 < accessed.bits().into() => return Action::LibCall,
                    CmpXchg(_) => Action::LibCall,
                    _ => Action::Expand,
                }
            }
            Load(_) | Store(_)
                if (ty == Type::I1 || first == Type::I1) && !self.legal.contains(&Type::I8) =>
            {
                return Action::Expand;
            }
            Load(_) | Store(_) | NarrowLoad(..) | NarrowStore(..) | CmpXchgPair(_) | Entry(_) | Call(_) => {
                Action::Legal
            }
            Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) if ty == Type::I1 => Action::Legal,
            Binary(_) | Select if ty == Type::I1 => Action::Promote(Type::I32),
            ICmp(_) if first == Type::I1 => Action::Promote(Type::I32),
            _ if opcode.is_terminator() || opcode.is_basic() && !has_vectors => Action::Legal,
            Binary(op) if op.is_division() && !has_vectors && self.has(ty) => Action::LibCall,
            Cast(CastOp::SiToFp | CastOp::UiToFp) if ty.is_float() && ty.bits() == 16 => {
                Action::Promote(Type::F32)
            }
            Intrinsic(_) if ty.is_int() && ty.bits() < 32 && first == ty && self.has(ty) => {
                Action::Promote(Type::I32)
            }
            _ => Action::Expand,
        };
        // A shuffle's mask has a new number each time.
        let kind = if matches!(opcode, Shuffle(_)) { Erased } else { opcode };
        if self.has((kind, ty, first)) { Action::Legal } else { lacking }
    }

    fn lower(&self, _: &mut Dag, _: Node) -> Result<bool> {
        Ok(false)
    }

    fn exchanges_pairs(&self) -> bool {
        self.has("pairs")
    }

    fn is_fast(&self, _: Opcode, ty: Type) -> bool {
        matches!(self.repertoire, Repertoire::Everything) && self.legal.contains(&ty)
    }

    fn dislikes(&self, ty: Type) -> bool {
        matches!(ty, Type::I8 | Type::I16)
    }

    fn returns_in_registers(&self, _: CallConv, _: &[Type]) -> bool {
        true
    }

    fn is_sibling_call(&self, _: &Dag, _: &CallData, _: &[Value]) -> bool {
        false
    }

    fn widest_access(&self) -> Type {
        Type::I32
    }

    fn va_list_size(&self) -> u64 {
        4
    }
}
