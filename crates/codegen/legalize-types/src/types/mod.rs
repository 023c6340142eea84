//! Nodes with an illegal type. Only the basic operations are done on parts; the others are first
//! expanded into those, exactly as they would be for a legal type.

mod bitcast;
mod held;
mod integer;
mod lanes;
mod memory;
mod vector;

use quillon_ir::{CastOp, MAX_INT_BITS, Ordering, Type};
use quillon_selectiondag::{CodegenError, Node, Opcode, Result};

use crate::Rewriter;

impl Rewriter<'_, '_> {
    pub(crate) fn legalize_types(&mut self, node: Node) -> Result<()> {
        use Opcode::*;
        if let Some(ty) = self.all_types(node).find(|ty| ty.bits() > MAX_INT_BITS) {
            return Err(CodegenError::unsupported(format_args!(
                "`{ty:?}`, a vector of more than {MAX_INT_BITS} bits,"
            )));
        }
        match self.dag.opcode(node) {
            Entry(_) | Call(_) | Invoke(_) | TailCall(_) | Return | Foreign(_) | VaArg => {
                self.legalize_call(node)
            }
            Load(memory) | Store(memory) if memory.access.ordering != Ordering::NotAtomic => {
                self.atomic_of_illegal_type(node, memory)
            }
            AtomicRmw(_, memory) | CmpXchg(memory) => self.atomic_of_illegal_type(node, memory),
            Load(memory) => self.load_parts(node, memory),
            Store(memory) => self.store_parts(node, memory),
            Cast(CastOp::Bitcast) => self.bitcast_parts(node),
            _ if self.all_types(node).any(Type::is_vector) => self.on_vectors(node),
            Select | Freeze if self.dag.ty(node).is_float() => self.on_holders(node),
            _ if self.all_types(node).any(Type::is_float) => self.expand(node),
            _ => self.on_limbs(node),
        }
    }
}
