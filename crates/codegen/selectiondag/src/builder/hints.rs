//! What attributes and metadata say of values, kept for the combiner.

use quillon_frequency::branch_weights;
use quillon_ir::{AttrKind, Attrs, Flags, Inst, MdKind, Op, Type};

use super::Lowering;
use crate::Hint;

/// A condition is predictable if it has its rarer truth once in this many times, or less.
const PREDICTABLE_ODDS: u64 = 100;

impl Lowering<'_, '_> {
    /// Gives its hint to the node that an instruction or an argument has just become.
    #[inline]
    pub(super) fn add_hint(&mut self, inst: Inst) {
        let hint = match self.function.op(inst) {
            Op::Load(_) | Op::Select if self.function.attachments(inst) == Default::default() => return,
            Op::Select => self.bias(inst),
            Op::Load(_) | Op::Arg => self.leading_zeros(inst),
            // An intrinsic may become its operand, of which it promises nothing.
            Op::Call(_) if self.reserved_callee(inst).is_none() => self.leading_zeros(inst),
            _ => return,
        };
        let node = hint.and_then(|_| self.value(inst.into()).ok()?.as_node());
        if let Some((node, hint)) = node.zip(hint) {
            self.dag.set_hint(node, hint);
        }
    }

    fn leading_zeros(&self, inst: Inst) -> Option<Hint> {
        let bits = self.function.ty(inst).int_bits().filter(|bits| (2..=64).contains(bits))?;
        let range =
            self.function.promises(self.dag.module, inst)?.range(bits).filter(|range| !range.is_empty())?;
        let count = range.to_known_bits().min_leading_zeros().min(bits - 1);
        (count > 0).then_some(Hint::LeadingZeros(count as u8))
    }

    fn bias(&self, select: Inst) -> Option<Hint> {
        (!self.function.ty(select).is_aggregate()).then_some(())?;
        if self.cx.attachment(self.function.attachments(select), MdKind::UNPREDICTABLE).is_some() {
            return Some(Hint::Unpredictable);
        }
        let [if_true, if_false] = branch_weights(self.cx, self.function, select)?[..] else { return None };
        let (rarer, total) = (u64::from(if_true.min(if_false)), u64::from(if_true) + u64::from(if_false));
        (total > 0 && rarer * PREDICTABLE_ODDS <= total).then_some(Hint::Mostly(if_true > if_false))
    }

    /// The flag of a truncation that undoes how the caller has extended an argument to 32 bits.
    pub(super) fn promised_extension(&self, ty: Type, attrs: &Attrs) -> Option<Flags> {
        match ty {
            Type::I8 | Type::I16 if self.options.hints && attrs.has(AttrKind::ZeroExt) => Some(Flags::NUW),
            Type::I8 | Type::I16 if self.options.hints && attrs.has(AttrKind::SignExt) => Some(Flags::NSW),
            _ => None,
        }
    }
}
