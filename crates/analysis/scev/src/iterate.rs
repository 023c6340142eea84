//! The value of a recurrence in a given iteration, and after its loop.

use quillon_arith::ApInt;
use quillon_arith::Signedness::Unsigned;
use quillon_ir::Type;
use quillon_loops::Loop;

use crate::expr::MAX_SIZE;
use crate::{Evolution, Expr, Kind, Operands};

impl Evolution<'_> {
    /// A recurrence after the backedge was taken `iteration` times, which is an unsigned integer of any width.
    pub fn at_iteration(&mut self, recurrence: Expr, iteration: Expr) -> Expr {
        if !matches!(self.kind(recurrence), Kind::Recurrence(_)) {
            return recurrence;
        }
        let mut terms = Operands::from_slice(self.operands(recurrence));
        for (degree, term) in terms.iter_mut().enumerate().skip(1) {
            let choices = self.binomial(iteration, degree as u32, self.width(recurrence));
            *term = self.mul(*term, choices);
        }
        self.sum(&terms)
    }

    /// `n` choose `k`, modulo `2^width`.
    ///
    /// Dividing by the odd part of `k!` is multiplying by its inverse. Each of its factors of two needs one
    /// more bit of the product.
    fn binomial(&mut self, n: Expr, k: u32, width: u32) -> Expr {
        let twos: u32 = (1..=k).map(u32::trailing_zeros).sum();
        let odd_part = |factor: u32| ApInt::from_u64(width, (factor >> factor.trailing_zeros()).into());
        let odd = (1..=k).fold(ApInt::one(width), |product, factor| product * odd_part(factor));
        let n = self.resize(n, Unsigned, Type::int(width + twos));
        let factors: Operands = (0..k).map(|less| self.plus(n, -i64::from(less))).collect();
        let (product, divisor) =
            (self.product(&factors), self.constant(&ApInt::single_bit(width + twos, twos)));
        let quotient = self.udiv(product, divisor);
        let quotient = self.resize(quotient, Unsigned, Type::int(width));
        self.scale(quotient, &odd.multiplicative_inverse().expect("an odd number has an inverse"))
    }

    /// An expression as seen from `scope`, or from outside all loops: each recurrence of a loop that has
    /// ended by then is replaced with its last value, if the loop's count is known.
    pub fn at_scope(&mut self, expr: Expr, scope: Option<Loop>) -> Expr {
        if !self.has_recurrence(expr) {
            return expr;
        }
        let (kind, operands) =
            (self.kind(expr), self.map_operands(expr, |scev, operand| scev.at_scope(operand, scope)));
        let is_same = operands[..] == *self.operands(expr);
        let mut seen = if is_same { expr } else { self.rebuild(kind, self.ty(expr), &operands) };
        if let Kind::Recurrence(of) = kind
            && self.kind(seen) == kind
            && scope.is_none_or(|scope| !self.loops.contains_loop(of, scope))
            && let Some(count) = self.backedge_count(of).exact
            && let Some(count) = self.descend(|scev| Some(scev.at_scope(count, scope)))
        {
            seen = self.at_iteration(seen, count);
        }
        if self.size(seen) <= MAX_SIZE { seen } else { expr }
    }
}
