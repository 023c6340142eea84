//! Induction variables: finding them, making them, and computing recurrences from them.

use quillon_arith::ApInt;
use quillon_ir::{Inst, Op, Type, Value};
use quillon_loops::Loop;
use quillon_scev::{Affine, Expr, Kind};
use quillon_values::Values;
use smallvec::SmallVec;

use crate::{Expander, Style};

/// How many phis of a header are searched for one that is there already.
const MAX_PHIS: usize = 32;

impl Expander<'_> {
    /// The phi that counts a loop's iterations from zero. The loop must have a preheader and one latch.
    pub fn canonical_variable(&mut self, of: Loop, ty: Type) -> Value {
        let [start, step] = [0, 1].map(|value| self.scev().constant(&ApInt::from_u64(ty.bits(), value)));
        let affine = Affine { of, start, step };
        let existing = self.existing_phi(affine).filter(|found| found.1 == 0);
        existing.map_or_else(|| self.new_phi(affine), |found| found.0).into()
    }

    pub(crate) fn recurrence(&mut self, expr: Expr, of: Loop, at: Inst) -> Value {
        if let Some(affine) = self.cache.as_affine(expr).filter(|_| self.style == Style::OwnPhi) {
            return match self.existing_phi(affine) {
                Some((phi, 0)) => phi.into(),
                Some((phi, offset)) => {
                    self.add(phi.into(), self.module.cx.int(self.cache.ty(affine.step), offset).into(), at)
                }
                None => self.new_phi(affine).into(),
            };
        }
        // Each degree above the first needs up to one more bit of the iteration.
        let width = self.scev().width(expr);
        let needed = width + self.cache.operands(expr).len() as u32 - 2;
        let counter =
            self.canonical_variable(of, Type::int(if needed > width { needed.max(64) } else { width }));
        let mut scev = self.scev();
        let counter = scev.unknown(counter);
        let closed = scev.at_iteration(expr, counter);
        self.expand(closed, at)
    }

    /// A phi that is a constant away from a recurrence and is no more poisonous, with that constant.
    fn existing_phi(&mut self, wanted: Affine) -> Option<(Inst, i64)> {
        let ty = self.cache.ty(wanted.start);
        let phis = self.function.phis(self.loops.header(wanted.of)).take(MAX_PHIS);
        let phis: SmallVec<[Inst; 8]> = phis.filter(|&phi| self.function.ty(phi) == ty).collect();
        let mut scev = self.scev();
        let candidates = phis.into_iter().filter_map(|phi| {
            let expr = scev.of(phi.into());
            let found =
                scev.as_affine(expr).filter(|found| (found.of, found.step) == (wanted.of, wanted.step))?;
            let distance = scev.sub(wanted.start, found.start);
            let (offset, (_, start, next)) = (scev.as_i64(distance)?, scev.phi_inputs(phi)?);
            let (function, next) = (scev.function, next.as_inst()?);
            let is_exact = |value: Value, expr| {
                scev.kind(expr) == Kind::Unknown(value)
                    || Values::new(scev.module, function).is_well_defined(value)
            };
            let &[base, step] = function.operands(next) else { return None };
            // A branch on the next value would be undefined if that were poison.
            let is_tested = |user| {
                let latch = scev.loops.latch(wanted.of).map(|latch| function.terminator(latch));
                matches!(function.op(user), Op::ICmp(_))
                    && latch.is_some_and(|last| {
                        function.op(last) == Op::Branch && function.operand(last, 0) == user.into()
                    })
            };
            let is_safe = base == phi.into()
                && scev.pointer_base(found.start)
                    == scev.pointer_base(if ty.is_ptr() { wanted.start } else { found.start })
                && is_exact(start, found.start)
                && (function.flags(next).is_empty() && is_exact(step, found.step)
                    || function.users(next).any(is_tested));
            is_safe.then_some((phi, offset))
        });
        candidates.min_by_key(|found| found.1 != 0)
    }

    /// Makes a phi for a recurrence, whose loop must have a preheader and one latch.
    pub fn new_phi(&mut self, Affine { of, start, step }: Affine) -> Inst {
        let (preheader, latch) = self.ends(of).expect("the loop has a preheader and one latch");
        let (ty, entry) = (self.cache.ty(start), self.function.terminator(preheader));
        let (start, step) = (self.expand(start, entry), self.expand(step, entry));
        let first = self.function.first_inst(self.loops.header(of)).expect("the header has a terminator");
        let phi = self.insert(Op::Phi, ty, &[start, preheader.into()], first);
        let next = self.insert(Self::addition(ty), ty, &[phi.into(), step], self.function.terminator(latch));
        self.function.add_incoming(phi, next.into(), latch);
        phi
    }
}
