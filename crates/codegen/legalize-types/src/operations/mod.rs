//! Operations in terms of simpler ones. Each expansion is written once, for scalars and vectors of any
//! type, legal or not.

mod atomic;
mod bits;
mod convert;
mod float;
mod integer;
mod library;
mod masked;
mod promote;
mod reduce;
mod vector;

use quillon_ir::{CastOp, Intrinsic, MAX_INT_BITS, Ordering, Type};
use quillon_selectiondag::{CodegenError, Node, Opcode, Result};

use crate::{Rewriter, Values};

/// The widest integers whose expansions, which may need twice the width and more, have a type.
const MAX_EXPANDED_BITS: u32 = MAX_INT_BITS / 4;

impl Rewriter<'_, '_> {
    /// The generic expansion of a node, or a library call if it has none.
    pub(crate) fn expand(&mut self, node: Node) -> Result<()> {
        use Opcode::*;
        let ty = self.dag.ty(node);
        let results: Values = match self.dag.opcode(node) {
            Load(memory) | Store(memory) if memory.access.ordering != Ordering::NotAtomic => {
                return self.expand_atomic(node, memory);
            }
            AtomicRmw(_, memory) => return self.expand_atomic(node, memory),
            Load(memory) if ty == Type::I1 => {
                let byte = self.dag.load(Type::I8, self.dag.operand(node, 0), memory);
                Values::from_elem(self.resize(byte, ty), 1)
            }
            Store(memory) if self.ty(self.dag.operand(node, 0)) == Type::I1 => {
                let [bit, address] = self.dag.args(node);
                let byte = self.resize(bit, Type::I8);
                self.dag.store(byte, address, memory);
                Values::new()
            }
            Cast(CastOp::Bitcast) => Values::from_elem(self.through_frame(self.dag.operand(node, 0), ty), 1),
            Intrinsic(self::Intrinsic::Prefetch | self::Intrinsic::DoNothing) => Values::new(),
            _ if ty.scalar_bits() > MAX_EXPANDED_BITS => {
                return Err(CodegenError::unsupported(format_args!(
                    "`{}` of an integer wider than {MAX_EXPANDED_BITS} bits",
                    self.dag.describe_opcode(node)
                )));
            }
            _ if self.all_types(node).any(Type::is_vector) => return self.expand_vector(node),
            _ => match self.expansion(node) {
                Some(results) => results,
                None => return self.call_library(node),
            },
        };
        self.replace(node, &results)
    }

    /// The results of a lanewise operation from simpler ones on the same lanes, if it has such a form.
    pub(crate) fn expansion(&mut self, node: Node) -> Option<Values> {
        let first = self.ty(*self.dag.operands(node).first()?);
        match self.dag.opcode(node) {
            Opcode::Cast(op) => Some(Values::from_elem(self.expand_cast(node, op)?, 1)),
            _ if first.scalar().is_float() => Some(Values::from_elem(self.expand_float(node)?, 1)),
            _ => self.expand_integer(node),
        }
    }
}
