//! Arithmetic on expressions, which keeps them canonical.
//!
//! Sums and products are flat and sorted. A constant factor is spread over a sum. Whatever is invariant in
//! the latest loop that a sum or product mentions is folded into that loop's recurrence.

use quillon_arith::{ApInt, IntPredicate, Signedness};
use quillon_ir::Type;
use quillon_loops::Loop;
use smallvec::{SmallVec, smallvec};

use crate::expr::MAX_SIZE;
use crate::{Evolution, Expr, Extremum, Kind, Operands};

/// Two recurrences with more operands between them are not multiplied out.
const MAX_PRODUCT_OPERANDS: usize = 7;

impl Evolution<'_> {
    /// The operands, with those of this kind replaced by their own.
    fn flatten(&self, kind: Kind, operands: &[Expr]) -> Operands {
        let mut flat = Operands::new();
        for &operand in operands {
            if self.kind(operand) == kind {
                flat.extend_from_slice(self.operands(operand));
            } else {
                flat.push(operand);
            }
        }
        flat
    }

    /// Interns a commutative operation on one or more operands that fold no further.
    fn commutative(&mut self, kind: Kind, mut operands: Operands) -> Expr {
        if let [only] = operands[..] {
            return only;
        }
        operands.sort_unstable_by_key(|&operand| {
            let class = match self.kind(operand) {
                Kind::Constant(_) => 0,
                Kind::Recurrence(_) => 3,
                Kind::Unknown(_) => 2,
                _ => 1,
            };
            (class, operand)
        });
        let types = || operands.iter().map(|&operand| self.ty(operand));
        let ty = types().find(|ty| ty.is_ptr()).unwrap_or(self.ty(operands[0]));
        self.intern(kind, ty, &operands)
    }

    /// The latest loop that one of the operands is a recurrence of.
    fn latest_loop(&self, operands: &[Expr]) -> Option<Loop> {
        let loop_of = |&operand: &Expr| match self.kind(operand) {
            Kind::Recurrence(of) => Some((self.rank(operand), of)),
            _ => None,
        };
        operands.iter().filter_map(loop_of).max().map(|latest| latest.1)
    }

    /// An expression as a constant factor and the rest.
    pub fn split_factor(&mut self, expr: Expr) -> (ApInt, Expr) {
        if self.kind(expr) == Kind::Mul
            && let Some(factor) = self.as_constant(self.operands(expr)[0])
        {
            return (factor, self.commutative(Kind::Mul, Operands::from_slice(&self.operands(expr)[1..])));
        }
        (ApInt::one(self.width(expr)), expr)
    }

    /// An expression as a constant term, taken from the start of any recurrence, and the rest.
    pub fn split_offset(&mut self, expr: Expr) -> (i64, Expr) {
        let mut first = expr;
        while matches!(self.kind(first), Kind::Add | Kind::Recurrence(_)) {
            first = self.operands(first)[0];
        }
        match self.as_i64(first).filter(|&offset| offset != 0 && offset != i64::MIN) {
            Some(offset) => (offset, self.plus(expr, -offset)),
            None => (0, expr),
        }
    }

    /// The sum of one or more terms of one width, of which at most one is a pointer.
    pub fn sum(&mut self, operands: &[Expr]) -> Expr {
        let mut constant = ApInt::zero(self.width(operands[0]));
        let mut multiples = SmallVec::<[(ApInt, Expr); 4]>::new();
        for operand in self.flatten(Kind::Add, operands) {
            if let Some(value) = self.as_constant(operand) {
                constant = constant + value;
                continue;
            }
            let (factor, term) = self.split_factor(operand);
            let is_recurrence = matches!(self.kind(term), Kind::Recurrence(_));
            match multiples.iter_mut().find(|other| other.1 == term && !is_recurrence) {
                Some(other) => other.0 = &other.0 + factor,
                None => multiples.push((factor, term)),
            }
        }
        let mut terms = Operands::new();
        for (factor, term) in multiples.into_iter().filter(|multiple| !multiple.0.is_zero()) {
            terms.push(self.scale(term, &factor));
        }
        if !constant.is_zero() || terms.is_empty() {
            terms.push(self.constant(&constant));
        }
        match self.latest_loop(&terms).filter(|_| terms.len() > 1) {
            Some(of) => self.sum_in_loop(terms, of),
            None => self.commutative(Kind::Add, terms),
        }
    }

    fn sum_in_loop(&mut self, terms: Operands, of: Loop) -> Expr {
        let (mut columns, mut rest): (SmallVec<[Operands; 3]>, _) =
            (smallvec![Operands::new()], Operands::new());
        for term in terms {
            if self.kind(term) == Kind::Recurrence(of) {
                let operands = self.operands(term);
                columns.resize(columns.len().max(operands.len()), Operands::new());
                columns.iter_mut().zip(operands).for_each(|(column, &operand)| column.push(operand));
            } else if self.is_invariant(term, of) {
                columns[0].push(term);
            } else {
                rest.push(term);
            }
        }
        let operands: Operands = columns.iter().map(|column| self.sum(column)).collect();
        let merged = self.recurrence(of, &operands);
        rest.push(merged);
        if self.kind(merged) == Kind::Recurrence(of) {
            self.commutative(Kind::Add, rest)
        } else {
            self.sum(&rest)
        }
    }

    /// `a + b`
    pub fn add(&mut self, a: Expr, b: Expr) -> Expr {
        self.sum(&[a, b])
    }

    /// `a` and a small constant.
    pub fn plus(&mut self, a: Expr, addend: i64) -> Expr {
        let addend = self.int_like(a, addend);
        self.add(a, addend)
    }

    /// `-a`, as an integer.
    pub fn negate(&mut self, a: Expr) -> Expr {
        let a = self.to_int(a);
        self.scale(a, &ApInt::all_ones(self.width(a)))
    }

    /// `a - b`. The difference of two pointers is an integer.
    pub fn sub(&mut self, a: Expr, b: Expr) -> Expr {
        let a = if self.ty(b).is_ptr() { self.to_int(a) } else { a };
        let negated = self.negate(b);
        self.add(a, negated)
    }

    /// An integer times a constant.
    pub fn scale(&mut self, a: Expr, factor: &ApInt) -> Expr {
        if factor.is_one() {
            return a;
        }
        let factor = self.constant(factor);
        self.mul(a, factor)
    }

    /// `a * b`
    pub fn mul(&mut self, a: Expr, b: Expr) -> Expr {
        self.product(&[a, b])
    }

    /// The product of one or more integers of one width.
    pub fn product(&mut self, operands: &[Expr]) -> Expr {
        let mut constant = ApInt::one(self.width(operands[0]));
        let mut factors = self.flatten(Kind::Mul, operands);
        factors.retain(|&mut factor| {
            self.as_constant(factor).map(|value| constant = &constant * value).is_none()
        });
        if constant.is_zero() || factors.is_empty() {
            return self.constant(&constant);
        }
        if !constant.is_one() {
            if let [only] = factors[..]
                && self.kind(only) == Kind::Add
            {
                let terms = self.map_operands(only, |scev, term| scev.scale(term, &constant));
                return self.sum(&terms);
            }
            factors.push(self.constant(&constant));
        }
        match self.latest_loop(&factors).filter(|_| factors.len() > 1) {
            Some(of) => self.product_in_loop(factors, of),
            None => self.commutative(Kind::Mul, factors),
        }
    }

    fn product_in_loop(&mut self, mut factors: Operands, of: Loop) -> Expr {
        let is_own = |scev: &Self, factor: Expr| scev.kind(factor) == Kind::Recurrence(of);
        let first = factors.iter().position(|&factor| is_own(self, factor)).expect("the loop is a factor's");
        let mut merged = factors.remove(first);
        let (mut invariant, mut rest) = (Operands::new(), Operands::new());
        for factor in factors {
            if self.is_invariant(factor, of) {
                invariant.push(factor);
            } else if is_own(self, factor)
                && is_own(self, merged)
                && self.operands(factor).len() + self.operands(merged).len() <= MAX_PRODUCT_OPERANDS
                && self.size(factor).saturating_mul(self.size(merged)) <= MAX_SIZE
            {
                merged = self.multiply_out(merged, factor, of);
            } else {
                rest.push(factor);
            }
        }
        if !invariant.is_empty() {
            let factor = self.product(&invariant);
            merged = if is_own(self, merged) {
                let operands = self.map_operands(merged, |scev, operand| scev.mul(operand, factor));
                self.recurrence(of, &operands)
            } else {
                self.mul(merged, factor)
            };
        }
        rest.push(merged);
        if is_own(self, merged) { self.commutative(Kind::Mul, rest) } else { self.product(&rest) }
    }

    /// The difference of a product is `a Δb + b Δa + Δa Δb`.
    fn multiply_out(&mut self, a: Expr, b: Expr, of: Loop) -> Expr {
        let start = self.mul(self.operands(a)[0], self.operands(b)[0]);
        let (step_a, step_b) = (self.step(a), self.step(b));
        let terms = [self.mul(a, step_b), self.mul(b, step_a), self.mul(step_a, step_b)];
        let step = self.sum(&terms);
        self.growing_by(of, start, step).unwrap_or_else(|| self.commutative(Kind::Mul, smallvec![a, b]))
    }

    /// What one iteration adds to a recurrence.
    pub fn step(&mut self, recurrence: Expr) -> Expr {
        let Kind::Recurrence(of) = self.kind(recurrence) else { return self.int_like(recurrence, 0) };
        self.recurrence(of, &Operands::from_slice(&self.operands(recurrence)[1..]))
    }

    /// The recurrence with this step, if that is invariant or a recurrence of the same loop.
    pub(crate) fn growing_by(&mut self, of: Loop, start: Expr, step: Expr) -> Option<Expr> {
        let mut operands = self.flatten(Kind::Recurrence(of), &[step]);
        operands.insert(0, start);
        operands.iter().all(|&operand| self.is_invariant(operand, of)).then(|| self.recurrence(of, &operands))
    }

    /// `{a,+,b,+,...}` over a loop in which the operands are invariant.
    pub fn recurrence(&mut self, of: Loop, mut operands: &[Expr]) -> Expr {
        while let [earlier @ .., last] = operands
            && !earlier.is_empty()
            && self.as_i64(*last) == Some(0)
        {
            operands = earlier;
        }
        match *operands {
            [only] => only,
            _ => self.intern(Kind::Recurrence(of), self.ty(operands[0]), operands),
        }
    }

    /// `a / b`, unsigned.
    pub fn udiv(&mut self, a: Expr, b: Expr) -> Expr {
        if let Some(divisor) = self.as_constant(b).filter(|divisor| !divisor.is_zero()) {
            if divisor.is_one() {
                return a;
            }
            if let Some(quotient) = self.as_constant(a).and_then(|dividend| dividend.udiv(&divisor)) {
                return self.constant(&quotient);
            }
            // A product that does not wrap gives its factor back.
            let (factor, rest) = self.split_factor(a);
            if let Some(quotient) = factor.udiv(&divisor).filter(|quotient| quotient * &divisor == factor) {
                let greatest = self.range(rest, Signedness::Unsigned).max(Signedness::Unsigned);
                if greatest.active_bits() + factor.active_bits() <= factor.width() {
                    return self.scale(rest, &quotient);
                }
            }
        }
        self.intern(Kind::UDiv, self.ty(a), &[a, b])
    }

    /// The least or greatest of one or more integers of one width.
    pub fn extremum(&mut self, which: Extremum, operands: &[Expr]) -> Expr {
        let wins = if which.is_max { IntPredicate::Uge } else { IntPredicate::Ule };
        let wins = if which.signedness == Signedness::Signed { wins.signed() } else { wins };
        let beats = |scev: &mut Self, a, b| {
            let (a_range, b_range) = (scev.range(a, which.signedness), scev.range(b, which.signedness));
            a == b || a_range.compare(wins, &b_range) == Some(true)
        };
        let mut kept = Operands::new();
        for operand in self.flatten(Kind::Extremum(which), operands) {
            if !kept.iter().any(|&other| beats(self, other, operand)) {
                kept.retain(|&mut other| !beats(self, operand, other));
                kept.push(operand);
            }
        }
        self.commutative(Kind::Extremum(which), kept)
    }

    /// The unsigned minimum of one or more integers, in which nothing after a zero is looked at.
    pub fn sequential_min(&mut self, operands: &[Expr]) -> Expr {
        let mut kept = Operands::new();
        for operand in self.flatten(Kind::SequentialMin, operands) {
            match kept.last().copied() {
                _ if kept.contains(&operand) => {}
                Some(last) if self.as_i64(last) == Some(0) => break,
                Some(last) if self.is_never_poison(operand) || self.as_constant(last).is_some() => {
                    kept.pop();
                    kept.push(self.extremum(Extremum::UMIN, &[last, operand]));
                }
                _ => kept.push(operand),
            }
        }
        match kept[..] {
            [only] => only,
            _ => self.intern(Kind::SequentialMin, self.ty(kept[0]), &kept),
        }
    }

    /// Whether no leaf of an expression can be poison or undef.
    pub fn is_never_poison(&self, expr: Expr) -> bool {
        match self.kind(expr) {
            Kind::Unknown(value) => {
                quillon_values::Values::new(self.module, self.function).is_well_defined(value)
            }
            _ => self.operands(expr).iter().all(|&operand| self.is_never_poison(operand)),
        }
    }

    /// What `change` makes of each operand.
    pub(crate) fn map_operands(
        &mut self,
        expr: Expr,
        mut change: impl FnMut(&mut Self, Expr) -> Expr,
    ) -> Operands {
        Operands::from_slice(self.operands(expr)).into_iter().map(|operand| change(self, operand)).collect()
    }

    /// An expression of this kind over other operands, folded. Only a cast looks at `ty`.
    pub fn rebuild(&mut self, kind: Kind, ty: Type, operands: &[Expr]) -> Expr {
        match kind {
            Kind::Constant(_) | Kind::Unknown(_) => self.intern(kind, ty, &[]),
            Kind::Truncate => self.resize(operands[0], Signedness::Unsigned, ty),
            Kind::Extend(signedness) => self.resize(operands[0], signedness, ty),
            Kind::PtrToInt => self.to_int(operands[0]),
            Kind::Add => self.sum(operands),
            Kind::Mul => self.product(operands),
            Kind::UDiv => self.udiv(operands[0], operands[1]),
            Kind::Extremum(which) => self.extremum(which, operands),
            Kind::SequentialMin => self.sequential_min(operands),
            Kind::Recurrence(of) => self.recurrence(of, operands),
        }
    }
}
