//! Which rewrites are tried on which instruction, and in what order.
//!
//! A rewrite returns `None` if it changed nothing; the instruction itself if it changed or erased that in
//! place; and otherwise the value that replaces it.

use quillon_constfold::fold_inst;
use quillon_ir::{BinaryOp, CastOp, Inst, Op, Value};

use crate::code::Code;
use crate::combiner::{Combiner, Rewrite};
use crate::graph::{self, IrGraph};
use crate::memory::Accessed;

impl Combiner<'_> {
    #[inline]
    pub(crate) fn visit(&mut self, inst: Inst) -> Option<(Rewrite, Value)> {
        /// Returns the first of these rewrites that applies. `rules` stands for the proved ones.
        macro_rules! first {
            ($($rewrite:ident),*) => {{ $(first!(@try $rewrite);)* }};
            (@try rules) => {
                if let Some(rewritten) = self.apply_rules(inst) {
                    return Some(rewritten);
                }
            };
            (@try $rewrite:ident) => {
                if let Some(value) = self.$rewrite(inst) {
                    return Some((Rewrite::Named(stringify!($rewrite)), value));
                }
            };
        }
        /// A rewrite after which, if it worked in place, only the rewrites that follow need another try.
        macro_rules! then {
    ($rewrite:ident $(, $next:ident)*) => {
        match self.$rewrite(inst) {
            Some(value) if value != inst.into() => return Some((Rewrite::Named(stringify!($rewrite)), value)),
            Some(_) => {
                self.changed = true;
                self.queue_users(inst);
                first!($($next),*);
            }
            None => {}
        }
    };
}
        match self.function.op(inst) {
            Op::Gep(_) => {
                if self.function.operand(inst, 0).as_const().is_some() || !self.ty(inst).is_ptr() {
                    first!(simplify_shape);
                }
                // Another spelling of the same address is no news to its users.
                match self.canonicalise_address(inst) {
                    Some(value) if value != inst.into() => {
                        return Some((Rewrite::Named("canonicalise_address"), value));
                    }
                    respelled => self.changed |= respelled.is_some(),
                }
                first!(merge_addresses, rescale_index, fold_into_select);
            }
            Op::Load(_) => first!(fold_constants, forward_to_load, load_as_used_type),
            Op::Store(_) => first!(remove_useless_store, store_before_bitcast),
            Op::Call(_) | Op::Invoke(_) => {
                first!(simplify_library_call);
                if !self.is_revisit {
                    self.accessed = Accessed::default();
                }
            }
            Op::Branch => first!(fold_constant_terminator, branch_on_complement),
            Op::Switch => first!(fold_constant_terminator, switch_on_operand),
            Op::IndirectBr => first!(fold_constant_terminator),
            Op::Unreachable => first!(remove_code_before_unreachable),
            Op::Phi => {
                first!(
                    simplify_phi,
                    remove_dead_cycle,
                    reuse_equal_phi,
                    decide_entries,
                    sink_through_phi,
                    phi_as_condition
                )
            }
            Op::ICmp(_) => {
                if !self.has_plain_operands(inst) {
                    first!(simplify_shape, order_operands);
                }
                first!(rules, compare_addresses, simplify_by_facts);
                first!(compare_three_way, fold_into_select, fold_into_phi, narrow_compared_range);
            }
            Op::Binary(op) if op.is_float() => {
                if !self.has_plain_operands(inst) {
                    first!(simplify_shape, order_operands);
                }
                first!(rules, combine_float_constants, fold_into_select);
            }
            Op::Binary(op) => {
                if op.is_division() || !self.has_plain_operands(inst) {
                    first!(simplify_shape, order_operands);
                }
                first!(rules, simplify_by_facts);
                match op {
                    BinaryOp::And => first!(merge_comparisons, logic_before_bitcast),
                    BinaryOp::Or => first!(merge_comparisons, logic_before_bitcast, recognise_byte_swap),
                    BinaryOp::Xor => first!(push_complement, logic_before_bitcast),
                    BinaryOp::Sub => first!(subtract_addresses),
                    _ => {}
                }
                first!(simplify_demanded_bits, fold_into_select, fold_into_phi);
                then!(infer_flags, rules);
            }
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt) => {
                first!(simplify_shape, rules, fold_into_select, fold_into_phi, compute_in_result_type);
                first!(narrow_phi_of_truths, simplify_demanded_bits);
                then!(infer_flags, rules);
            }
            Op::Cast(_) => first!(simplify_shape, combine_casts, fold_into_select, fold_into_phi),
            Op::Select => {
                first!(simplify_shape, rules, simplify_by_facts, merge_comparisons, simplify_select)
            }
            Op::FCmp(_) => {
                first!(simplify_shape, order_operands, rules, simplify_by_facts, compare_before_extension)
            }
            Op::FNeg => first!(simplify_shape, rules),
            Op::Freeze => first!(simplify_shape, simplify_by_facts, push_freeze),
            Op::ExtractValue => first!(simplify_shape, extract_from_source),
            Op::InsertValue => first!(simplify_shape, skip_overwritten_member, reuse_aggregate),
            Op::ExtractElement => first!(simplify_shape, extract_from_operands),
            Op::InsertElement => first!(simplify_shape, skip_overwritten_lane, insertions_as_shuffle),
            Op::ShuffleVector => first!(simplify_shape, simplify_shuffle),
            Op::Intrinsic(..) if crate::simplifier::is_computation(self.function.op(inst)) => {
                first!(simplify_shape, order_operands, rules, simplify_pure_intrinsic);
            }
            Op::Intrinsic(..) => first!(simplify_effect),
            Op::Alloca { .. } => self.buffers.allocations.push(inst),
            Op::LandingPad { .. } => first!(simplify_clauses),
            _ => {}
        }
        None
    }

    /// Whether the first of two operands is no constant, and the second is not undefined.
    #[inline(always)]
    fn has_plain_operands(&self, inst: Inst) -> bool {
        let [left, right] = self.operands(inst);
        left.as_inst().is_some() && !self.is_undef_or_poison(right)
    }

    #[inline]
    fn apply_rules(&mut self, inst: Inst) -> Option<(Rewrite, Value)> {
        let function = &*self.function;
        let root = graph::root(
            self,
            function.op(inst),
            function.flags(inst),
            function.ty(inst),
            function.operands(inst),
        )?;
        let rewrite = self.rules.rewrite(&mut IrGraph(self), &root)?;
        Some((Rewrite::Rule(rewrite.rule), rewrite.value))
    }

    #[inline]
    fn fold_constants(&mut self, inst: Inst) -> Option<Value> {
        self.function.operands(inst).iter().all(|operand| operand.as_const().is_some()).then_some(())?;
        fold_inst(self.module, self.function, inst).map(Value::from)
    }

    #[inline]
    fn simplify_shape(&mut self, inst: Inst) -> Option<Value> {
        self.fold_constants(inst).or_else(|| {
            self.simplifier().by_shape(
                self.function.op(inst),
                self.function.ty(inst),
                self.function.operands(inst),
            )
        })
    }

    #[inline]
    fn simplify_by_facts(&mut self, inst: Inst) -> Option<Value> {
        let simplifier = self.simplifier();
        let simplifier =
            if self.is_tested(self.function.operand(inst, 0)) { simplifier.at(inst) } else { simplifier };
        simplifier.by_facts(self.function.op(inst), self.function.ty(inst), self.function.operands(inst))
    }

    #[inline]
    fn simplify_phi(&mut self, phi: Inst) -> Option<Value> {
        self.simplifier().phi(phi)
    }

    /// Puts a constant on the right.
    #[inline]
    fn order_operands(&mut self, inst: Inst) -> Option<Value> {
        let &[left, right, ..] = self.function.operands(inst) else { return None };
        let is_number = |value| self.int(value).is_some() || self.is_zero(value);
        (left.as_const().is_some() && (right.as_const().is_none() || is_number(left) && !is_number(right)))
            .then_some(())?;
        let swapped = match self.op(inst) {
            Op::ICmp(predicate) => Op::ICmp(predicate.swapped()),
            Op::FCmp(predicate) => Op::FCmp(predicate.swapped()),
            Op::Binary(op) if op.is_commutative() => Op::Binary(op),
            // The attributes of its arguments would have to move with them.
            Op::Intrinsic(intrinsic, _) if intrinsic.is_commutative() => Op::intrinsic(intrinsic),
            _ => return None,
        };
        self.function.truncate_operands(inst, self.function.call_args(self.cx(), inst).len());
        self.function.set_op(inst, swapped);
        self.function.set_operand(inst, 0, right);
        self.function.set_operand(inst, 1, left);
        Some(inst.into())
    }
}
