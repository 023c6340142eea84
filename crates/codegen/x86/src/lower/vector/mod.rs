//! Vector operations, as rows of the instruction table.
//!
//! The legaliser and the combiner are told that an operation is legal if this module can do it, so they
//! only ever see generic nodes. Just before selection one walk goes backwards over the function:
//!
//! - A node is lowered before its operands, so a pattern never has to recognise rows.
//! - New nodes go just before the one they replace, and are visited next. A lowering may therefore build
//!   any generic node that is legal, as long as that one is simpler.
//! - Unused nodes are erased on the way, so a failed attempt leaves nothing behind.

mod action;
mod build;
mod compare;
mod convert;
mod float;
mod gathers;
mod idioms;
mod integer;
mod known;
mod lanes;
mod masking;
mod masks;
mod memory;
mod shift;
mod shuffle;
mod sums;
mod ternary;

use hashbrown::HashMap;
use quillon_ir::{BinaryOp, Type};
use quillon_selectiondag::{Dag, Node, Opcode as DagOp, Value};
use quillon_x86_asm::Features;
use smallvec::SmallVec;

use crate::Subtarget;
pub(super) use float::uses_vector_logic;
pub(super) use lanes::moves_a_quarter;
pub(crate) use masking::mask_register_type;

/// Builds vector code for one processor at the DAG's position.
pub(super) struct Vectors<'a, 'm> {
    dag: &'a mut Dag<'m>,
    subtarget: &'a Subtarget,
    /// The bits of each compare that was done into a mask register.
    compared: HashMap<Node, Value>,
}

impl Subtarget {
    /// Turns the vector operations of a legal DAG into nodes that the selector takes one by one.
    /// It is the last step before selection.
    pub fn lower_vectors(&self, dag: &mut Dag) {
        if dag.is_trivially_legal(self) {
            return;
        }
        dag.refresh_all();
        let mut vectors = Vectors::new(dag, self);
        for position in (0..vectors.dag.order().len()).rev() {
            let mut later = vectors.dag.terminator(vectors.dag.order()[position]);
            while let Some(node) = vectors.dag.prev_node(later) {
                if !vectors.visit(node) {
                    later = node;
                }
            }
        }
        if self.has(Features::AVX512F) {
            vectors.use_mask_registers();
        }
        dag.refresh_all();
    }
}

impl<'a, 'm> Vectors<'a, 'm> {
    pub(super) fn new(dag: &'a mut Dag<'m>, subtarget: &'a Subtarget) -> Self {
        Self { dag, subtarget, compared: HashMap::new() }
    }

    /// Lowers or erases a node, and says whether it is gone.
    #[inline]
    fn visit(&mut self, node: Node) -> bool {
        let (opcode, ty) = (self.dag.opcode(node), self.dag.ty(node));
        let is_candidate = match opcode {
            DagOp::ExtractElement | DagOp::Intrinsic(_) | DagOp::Masked(..) | DagOp::SignBits => true,
            DagOp::Select => !ty.is_int(),
            DagOp::Store(_) => {
                self.store_from_vector(node);
                false
            }
            _ => ty.is_vector(),
        };
        is_candidate && self.visit_candidate(node)
    }

    fn visit_candidate(&mut self, node: Node) -> bool {
        if !self.dag.has_effect(node) && self.dag.results(node).all(|result| self.dag.use_count(result) == 0)
        {
            self.dag.erase(node);
            return true;
        }
        self.dag.position_before(node);
        if self.subtarget.needs_halves(self.dag, node) {
            self.split(node);
            return true;
        }
        let ty = self.dag.ty(node);
        match self.dag.opcode(node) {
            DagOp::Masked(intrinsic, _) if ty == Type::VOID => self.masked_write(intrinsic, node),
            opcode @ (DagOp::UMulWide | DagOp::SMulWide) => {
                let [a, b] = self.defined_args(node);
                let low = self.binary(BinaryOp::Mul, ty, a, b);
                let high = self.multiply_high(opcode == DagOp::SMulWide, ty, a, b);
                self.dag.replace_results(node, &[low, high]);
            }
            _ => {
                let Some(value) = self.lower(node, ty) else { return false };
                let value = self.as_type(value, ty);
                self.dag.replace(node, value);
            }
        }
        true
    }

    /// The bits of a node's result, in any type of its size; `None` for a node that is selected as it is.
    fn lower(&mut self, node: Node, ty: Type) -> Option<Value> {
        Some(match self.dag.opcode(node) {
            DagOp::Binary(op) => {
                let [a, b] = self.defined_args(node);
                match op {
                    _ if op.is_float() => self.float_binary(op, ty, a, b),
                    BinaryOp::Add | BinaryOp::Sub => self.add_or_subtract(op, ty, a, b),
                    BinaryOp::Mul => self.multiply(ty, a, b),
                    _ => match self.as_one_shuffle(node.into()) {
                        Some(value) => value,
                        None if op.is_shift() => self.shift(op, ty, a, b),
                        None => self.ternary_logic(node).unwrap_or_else(|| self.logic(op, ty, a, b)),
                    },
                }
            }
            DagOp::FNeg => self.negate(ty, self.dag.operand(node, 0)),
            DagOp::ICmp(_) | DagOp::FCmp(_) if ty.bits() == 512 => {
                let bits = self.mask_bits(node.into());
                self.mask_of_bits(ty, bits)
            }
            DagOp::MaskOfBits => self.mask_of_bits(ty, self.dag.operand(node, 0)),
            DagOp::ICmp(predicate) => {
                let [a, b] = self.defined_args(node);
                self.int_compare(predicate, ty, a, b)
            }
            DagOp::FCmp(predicate) => {
                let [a, b] = self.defined_args(node);
                self.float_compare(predicate, ty, a, b)
            }
            DagOp::Select => return self.select(node),
            DagOp::Cast(op) | DagOp::CastLow(op) => {
                let [source] = self.defined_args(node);
                return self.convert(op, source, ty);
            }
            DagOp::Intrinsic(intrinsic) if ty.scalar().is_float() => {
                return self.float_intrinsic(intrinsic, node);
            }
            DagOp::Intrinsic(intrinsic) if ty.is_vector() => return self.int_intrinsic(intrinsic, node),
            DagOp::SignBits => self.gather_sign_bits(self.dag.operand(node, 0), ty),
            DagOp::Masked(intrinsic, _) => self.masked_read(intrinsic, node),
            DagOp::Shuffle(_) => self.lower_shuffle(node),
            _ => return self.move_lanes(node),
        })
    }

    /// Does an operation that treats each lane alone as two of half the size.
    pub(super) fn split(&mut self, node: Node) {
        let (opcode, flags, ty) = (self.dag.opcode(node), self.dag.flags(node), self.dag.ty(node));
        let operands = SmallVec::<[Value; 3]>::from_slice(self.dag.operands(node));
        let types = SmallVec::<[Type; 2]>::from_elem(build::half_type(ty), self.dag.results(node).len());
        let halves = [0, 1].map(|half| {
            let part = |&operand: &Value| {
                if self.dag.type_of(operand).is_vector() { self.half(operand, half) } else { operand }
            };
            let operands: SmallVec<[Value; 3]> = operands.iter().map(part).collect();
            let part = self.dag.push_multi(opcode, &types, &operands);
            self.dag.set_flags(part, flags);
            part
        });
        let join = |index| self.concat(ty, halves.map(|half| self.dag.result(half, index).into()));
        let results: SmallVec<[Value; 2]> = (0..types.len()).map(join).collect();
        self.dag.replace_results(node, &results);
    }
}
