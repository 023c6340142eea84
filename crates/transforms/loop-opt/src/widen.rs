//! Widening: a counter that is extended to the width of an address gets a twin of that width.
//!
//! Work starts from the extensions. Each twin equals the extension of its narrow value unless that is poison.
//! The function only grows until all is planned, so scalar evolution stays true.

use hashbrown::HashMap;
use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_editing::erase_dead_recursively;
use quillon_ir::{BinaryOp, Builder, CastOp, Flags, Function, Inst, Module, Op, Position, Type, Value};
use quillon_scev::{Cache, Expr};
use quillon_scev_expander::Expander;
use smallvec::SmallVec;

use crate::closed::insert_phi;
use crate::form::Nest;

/// How many instructions may lie between a counter and its extension.
const MAX_DEPTH: u32 = 5;

/// A phi and the instruction that steps it, each with its twin.
#[derive(Clone, Copy)]
struct Counter {
    phi: (Inst, Inst),
    next: (Inst, Inst),
    signedness: Signedness,
}

struct Widener<'a> {
    expander: Expander<'a>,
    nest: &'a Nest,
    ty: Type,
    /// The twin of an instruction that has this expression.
    twins: HashMap<(Inst, Expr), Value>,
    counters: Vec<Counter>,
}

/// Returns how many extensions went.
pub(crate) fn widen(module: &Module, function: &mut Function, nest: &Nest, cache: &mut Cache) -> usize {
    let ty = Type::int(module.cx.layout.index_bits(0));
    let in_loops = nest.loops.order().iter().filter(|&&block| nest.loops.loop_of(block).is_some());
    let is_extension = |&inst: &Inst| {
        matches!(function.op(inst), Op::Cast(CastOp::SExt | CastOp::ZExt)) && function.ty(inst) == ty
    };
    let extensions: Vec<_> = in_loops.flat_map(|&block| function.insts(block)).filter(is_extension).collect();
    let expander = Expander::new(module, function, &nest.dominators, &nest.loops, cache);
    let mut widener = Widener { expander, nest, ty, twins: HashMap::new(), counters: Vec::new() };
    let replaced: Vec<_> =
        extensions.into_iter().filter_map(|inst| Some((inst, widener.replacement(inst)?))).collect();
    let mut comparisons = Vec::new();
    for counter in widener.counters.clone() {
        widener.plan_comparisons(counter, &mut comparisons);
    }
    let counters = widener.counters;

    let mut unused = Vec::new();
    for (compare, operands) in comparisons {
        function.redefine(compare, function.op(compare), Type::I1, &operands);
    }
    for &(extension, twin) in &replaced {
        unused.push(function.operand(extension, 0));
        function.replace_and_erase(extension, twin);
    }
    for Counter { phi, next, signedness } in counters {
        if function.is_erased(phi.0) {
            continue;
        }
        let header = function.block_of(phi.0).expect("the phi is in a block");
        let exact = if signedness == Signed { Flags::NSW } else { Flags::NUW };
        for ((narrow, wide), at, flags) in
            [(next, function.after(next.1), Flags::empty()), (phi, function.start_of(header), exact)]
        {
            let (ty, op) = (function.ty(narrow), Op::Cast(CastOp::Trunc));
            let low = Builder::at(module, function, at).inst(op, flags, ty, &[wide.into()]);
            unused.extend(function.operands(narrow).iter().copied().chain([low.into()]));
            function.replace_and_erase(narrow, low);
        }
    }
    erase_dead_recursively(module, function, unused);
    replaced.len()
}

impl Widener<'_> {
    fn replacement(&mut self, extension: Inst) -> Option<Value> {
        let function = &*self.expander.function;
        let (narrow, block) = (function.operand(extension, 0), function.block_of(extension)?);
        let is_non_negative = function.flags(extension).contains(Flags::NNEG);
        let (own, other) = match function.op(extension) == Op::Cast(CastOp::SExt) || is_non_negative {
            true => (Signed, Unsigned),
            false => (Unsigned, Signed),
        };
        if self.leads_to_counter(narrow, own, MAX_DEPTH) {
            return Some(self.twin(narrow, own, MAX_DEPTH, extension));
        }
        (self.leads_to_counter(narrow, other, MAX_DEPTH)
            && (is_non_negative || self.expander.scev().is_non_negative_at(narrow, block)))
        .then(|| self.twin(narrow, other, MAX_DEPTH, extension))
    }

    fn extension(&mut self, value: Value, signedness: Signedness) -> Expr {
        self.expander.scev().extension_of(value, signedness, self.ty)
    }

    /// Whether a value is a counter that can be widened, or exact arithmetic on such counters and invariants.
    fn leads_to_counter(&mut self, value: Value, signedness: Signedness, depth: u32) -> bool {
        let mut scev = self.expander.scev();
        let narrow = scev.of(value);
        let Some(inst) = value.as_inst().filter(|_| depth > 0 && scev.has_recurrence(narrow)) else {
            return false;
        };
        let (function, loops) = (&*self.expander.function, &self.nest.loops);
        let Some(of) = function.block_of(inst).and_then(|block| loops.loop_of(block)) else { return false };
        match (function.op(inst), function.operands(inst)) {
            (Op::Phi, _) => self.steps_of(inst, signedness).is_some(),
            (Op::Binary(_), &[a, b]) => {
                let is_invariant = [a, b].map(|operand| loops.is_invariant(function, of, operand));
                let leads = [a, b].map(|operand| self.leads_to_counter(operand, signedness, depth - 1));
                leads.contains(&true)
                    && (0..2).all(|index| leads[index] || is_invariant[index])
                    && self.exact_operation(inst, signedness).is_some()
            }
            _ => false,
        }
    }

    /// The start, the stepping instruction and the wide step of a phi that can be widened.
    fn steps_of(&mut self, phi: Inst, signedness: Signedness) -> Option<(Value, Inst, Expr)> {
        let (wide, scev) = (self.extension(phi.into(), signedness), self.expander.scev());
        let ((of, start, next), affine) = (scev.phi_inputs(phi)?, scev.as_affine(wide)?);
        let (function, next) = (scev.function, next.as_inst()?);
        let is_direct =
            matches!(function.op(next), Op::Binary(_)) && function.operands(next).contains(&phi.into());
        let entry = function.terminator(self.nest.preheader(function, of)?);
        self.expander.cost(affine.step, entry).filter(|_| is_direct && affine.of == of)?;
        Some((start, next, affine.step))
    }

    /// The wide operation that gives an instruction's extension, and how its second operand is extended.
    fn exact_operation(&mut self, inst: Inst, signedness: Signedness) -> Option<(BinaryOp, Signedness)> {
        let function = &*self.expander.function;
        let (Op::Binary(op), &[a, b]) = (function.op(inst), function.operands(inst)) else { return None };
        let flags = function.flags(inst);
        let op = if flags.contains(Flags::DISJOINT) { BinaryOp::Add } else { op };
        matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl).then_some(())?;
        if flags.intersects(Flags::DISJOINT | if signedness == Signed { Flags::NSW } else { Flags::NUW }) {
            return Some((op, signedness));
        }
        (op == BinaryOp::Add && b.as_const().is_some()).then_some(())?;
        let (terms, whole) = (
            [self.extension(a, signedness), self.extension(b, Signed)],
            self.extension(inst.into(), signedness),
        );
        (self.expander.scev().sum(&terms) == whole).then_some((op, Signed))
    }

    /// The extension of a value that is available at `at`, without an extending instruction if possible.
    fn twin(&mut self, value: Value, signedness: Signedness, depth: u32, at: Inst) -> Value {
        let Some(inst) = value.as_inst().filter(|_| self.leads_to_counter(value, signedness, depth)) else {
            let mut scev = self.expander.scev();
            let leaf = if value.as_inst().is_some() { scev.unknown(value) } else { scev.of(value) };
            let extended = scev.resize(leaf, signedness, self.ty);
            return self.expander.expand(extended, at);
        };
        let key = (inst, self.extension(value, signedness));
        if let Some(&known) = self.twins.get(&key) {
            return known;
        }
        let twin = match self.exact_operation(inst, signedness) {
            Some((op, second)) => {
                let [a, b] = [0, 1].map(|index| self.expander.function.operand(inst, index));
                let operands =
                    [self.twin(a, signedness, depth - 1, inst), self.twin(b, second, depth - 1, inst)];
                let is_next =
                    |counter: &&Counter| counter.next.0 == inst && operands.contains(&counter.phi.1.into());
                match self.counters.iter().rev().find(is_next) {
                    Some(counter) => counter.next.1.into(),
                    None => {
                        let flags =
                            if signedness == Signed || op != BinaryOp::Mul { Flags::NSW } else { Flags::NUW };
                        Builder::before(self.expander.module, self.expander.function, inst).binary_with(
                            op,
                            flags,
                            operands[0],
                            operands[1],
                        )
                    }
                }
            }
            None => self.widen_counter(inst, signedness, depth),
        };
        self.twins.insert(key, twin);
        twin
    }

    fn widen_counter(&mut self, phi: Inst, signedness: Signedness, depth: u32) -> Value {
        let (start, next, step) = self.steps_of(phi, signedness).expect("the phi leads to a counter");
        let header = self.expander.function.block_of(phi).expect("the phi is in a block");
        let of = self.nest.loops.headed_by(header).expect("the phi heads a loop");
        let preheader = self.nest.preheader(self.expander.function, of).expect("the loop has a preheader");
        let entry = self.expander.function.terminator(preheader);
        let rises = self.expander.scev().as_i64(step).is_some_and(|step| step > 0)
            && (signedness == Unsigned || self.expander.scev().is_non_negative_at(start, preheader));
        let (start, step) =
            (self.twin(start, signedness, depth - 1, entry), self.expander.expand(step, entry));

        let (module, function) = (self.expander.module, &mut *self.expander.function);
        let wide = insert_phi(function, header, self.ty, &[]);
        let flags = if rises { Flags::NSW | Flags::NUW } else { Flags::NSW };
        let mut builder = Builder::at(module, function, Position::Before(next));
        builder.loc = builder.function.loc(next);
        let wide_next = builder.inst(Op::Binary(BinaryOp::Add), flags, self.ty, &[wide.into(), step]);
        for (_, block) in function.incoming(phi).collect::<SmallVec<[_; 4]>>() {
            function.add_incoming(wide, if block == preheader { start } else { wide_next.into() }, block);
        }
        self.counters.push(Counter { phi: (phi, wide), next: (next, wide_next), signedness });
        wide.into()
    }

    /// Finds wide operands for the comparisons of a counter with an invariant.
    fn plan_comparisons(&mut self, counter: Counter, planned: &mut Vec<(Inst, [Value; 2])>) {
        let own = self.extension(counter.phi.0.into(), counter.signedness);
        let Some(affine) = self.expander.scev().as_affine(own) else { return };
        let stepped = self.expander.scev().add(own, affine.step);
        for ((narrow, wide), expected) in [(counter.phi, own), (counter.next, stepped)] {
            for operand in self.expander.function.uses(narrow).collect::<SmallVec<[_; 8]>>() {
                let function = &*self.expander.function;
                let Op::ICmp(predicate) = function.op(operand.user) else { continue };
                let other = function.operand(operand.user, 1 - operand.index);
                if !self.nest.loops.is_invariant(function, affine.of, other)
                    || !self.nest.holds(function, affine.of, operand.user)
                {
                    continue;
                }
                // Sign extension keeps every order; zero extension only the unsigned one.
                let fits = |&signedness: &Signedness| self.extension(narrow.into(), signedness) == expected;
                if let Some(signedness) = [predicate.signedness(), Signed].into_iter().find(fits) {
                    let mut operands = [wide.into(); 2];
                    let is_widened = self
                        .counters
                        .iter()
                        .any(|outer| other == outer.phi.0.into() || other == outer.next.0.into());
                    operands[1 - operand.index] =
                        self.twin(other, signedness, if is_widened { 2 } else { 0 }, operand.user);
                    planned.push((operand.user, operands));
                }
            }
        }
    }
}
