//! Checks scalar evolution and its expander against runs of random 8-bit loops, for every argument.
//!
//! `@f(i8 %n)` has a loop or two. Every claim is turned into code beside the value that it is about,
//! and the interpreter's observer compares the two each time they are computed.

mod generate;

use std::collections::HashMap;

use quillon_arith::{IntRange, Signedness};
use quillon_cfg::Dominators;
use quillon_interp::{Freedom, Interpreter, Val};
use quillon_ir::verify::verify_module;
use quillon_ir::{ApInt, Builder, CastOp, Function, Inst, IntPredicate, Module, Op, Type, Value};
use quillon_loops::{Loop, Loops};
use quillon_scev::{Cache, Expr};
use quillon_scev_expander::{Expander, Style};

/// What must be so whenever an instruction gives a value that is not poison.
enum Claim {
    /// It stands in this relation to the latest value of another, which must not be poison.
    Relation(&'static str, IntPredicate, Value),
    Within(IntRange),
}

struct Claims<'a> {
    expander: Expander<'a>,
    loops: &'a Loops,
    list: HashMap<Inst, Vec<Claim>>,
}

impl Claims<'_> {
    /// Claims that a value stands in a relation to an expression just before `at`.
    fn relate(&mut self, what: &'static str, value: Value, predicate: IntPredicate, expr: Expr, at: Inst) {
        assert!(self.expander.cost(expr, at).is_some(), "{what} cannot be expanded");
        let expected = self.expander.expand(expr, at);
        let mut builder = Builder::before(self.expander.module, self.expander.function, at);
        let zero = builder.module.cx.zero(builder.type_of(value));
        let probe = builder.binary(quillon_ir::BinaryOp::Xor, value, zero).as_inst().unwrap();
        self.list.entry(probe).or_default().push(Claim::Relation(what, predicate, expected));
    }

    fn about_value(&mut self, inst: Inst) {
        let (function, value) = (&*self.expander.function, Value::from(inst));
        let (op, block) = (function.op(inst), function.block_of(inst).unwrap());
        let (end, operands) = (function.terminator(block), function.operands(inst).to_vec());
        let mut scev = self.expander.scev();
        let claims = self.list.entry(inst).or_default();
        if let Op::ICmp(predicate) = op {
            let truth = scev.compare_values(predicate, operands[0], operands[1], block);
            claims.extend(truth.map(|truth| Claim::Within(IntRange::constant(ApInt::from_bool(truth)))));
            return;
        }
        let expr = scev.of(value);
        for signedness in [Signedness::Signed, Signedness::Unsigned] {
            claims.push(Claim::Within(scev.range_at(expr, signedness, block)));
        }
        let seen = scev.at_scope(expr, self.loops.loop_of(block));
        self.relate("value", value, IntPredicate::Eq, expr, end);
        if seen != expr {
            self.relate("value after a loop", value, IntPredicate::Eq, seen, end);
        }
        // A recurrence does not wrap if its extension is the recurrence of its extensions.
        for (signedness, cast) in [(Signedness::Signed, CastOp::SExt), (Signedness::Unsigned, CastOp::ZExt)] {
            let mut scev = self.expander.scev();
            if scev.never_wraps(expr, signedness) {
                let wide = scev.resize(expr, signedness, Type::I32);
                let value = Builder::before(self.expander.module, self.expander.function, end).cast(
                    cast,
                    value,
                    Type::I32,
                );
                self.relate("no wrap", value, IntPredicate::Eq, wide, end);
            }
        }
    }

    fn about_loop(&mut self, of: Loop) {
        let (header, latch) = (self.loops.header(of), self.loops.latch(of).unwrap());
        let function = &*self.expander.function;
        let is_own = |edge: &(_, _)| {
            function.single_predecessor(edge.1).is_some() && function.name(edge.1.into()) != b"done"
        };
        let edges: HashMap<_, _> = self.loops.exit_edges(function, of).filter(is_own).collect();
        let iteration = self.expander.canonical_variable(of, Type::I32);
        let mut scev = self.expander.scev();
        let (whole, exits, constant) =
            (scev.backedge_count(of), scev.exit_counts(of), scev.max_backedge_count(of));
        let constant = constant.map(|max| scev.constant(&max));
        let mut claim = |what, count: Option<Expr>, predicate, block| {
            let Some(count) = count else { return };
            let count = self.expander.scev().resize(count, Signedness::Unsigned, Type::I32);
            self.relate(what, iteration, predicate, count, self.expander.function.terminator(block));
        };
        claim("constant maximum", constant, IntPredicate::Ule, header);
        claim("maximum", whole.max, IntPredicate::Ule, latch);
        for exit in exits.iter() {
            // A guard of an inner loop leaves for a block that others lead to as well.
            let Some(&outside) = edges.get(&exit.exiting) else { continue };
            claim("exit count", exit.count.exact, IntPredicate::Eq, outside);
            claim("count", whole.exact, IntPredicate::Eq, outside);
            claim("exit maximum", exit.count.max, IntPredicate::Ult, latch);
        }
    }
}

fn instrument(module: &Module, function: &mut Function, style: Style) -> HashMap<Inst, Vec<Claim>> {
    function.index_users();
    let (dominators, mut cache) = (Dominators::of(&*function), Cache::default());
    let loops = Loops::of(&dominators);
    let values: Vec<_> = function.all_insts().filter(|&inst| function.ty(inst).is_int()).collect();
    let expander = Expander::new(module, function, &dominators, &loops, &mut cache);
    let mut claims = Claims { expander, loops: &loops, list: HashMap::new() };
    claims.expander.style = style;
    values.into_iter().for_each(|inst| claims.about_value(inst));
    loops.loops().for_each(|of| claims.about_loop(of));
    claims.list
}

/// Runs a function on one argument, and counts the claims that held. A run that does something undefined
/// proves nothing; one that takes too long is checked as far as it got.
fn check(
    module: &Module,
    claims: &HashMap<Inst, Vec<Claim>>,
    n: i64,
    steps: &mut u64,
    held: &mut Tally,
) -> Result<(), String> {
    let id = module.find_global(b"f").unwrap();
    let mut latest = vec![None; module.body(id).unwrap().inst_capacity()];
    let (mut failure, mut tally) = (None, Vec::new());
    let mut observer = |_, inst: Inst, value: &Val| {
        latest[inst.as_u32() as usize] = value.as_int().cloned();
        let Some(value) = value.as_int() else { return };
        for claim in claims.get(&inst).into_iter().flatten() {
            let (what, holds) = match claim {
                Claim::Within(range) => {
                    (if value.width() == 1 { "comparison" } else { "range" }, range.contains(value))
                }
                Claim::Relation(what, predicate, other) => {
                    let other = match other.as_inst() {
                        Some(other) => latest[other.as_u32() as usize].clone(),
                        None => module.cx.as_int(other.as_const().unwrap()),
                    };
                    (*what, other.is_some_and(|other| value.compare(*predicate, &other)))
                }
            };
            tally.push(what);
            if !holds && failure.is_none() {
                let text = quillon_text::inst_to_string(module, module.body(id).unwrap(), inst);
                failure = Some(format!("{what} is wrong for n = {n} where {text} is {value}"));
            }
        }
    };
    let mut interpreter = Interpreter::new(module, Freedom::Sample, 0).unwrap();
    interpreter.observer = Some(&mut observer);
    interpreter.steps = *steps;
    let result = interpreter.call(id, &[Val::int(8, n)]);
    drop(interpreter);
    if matches!(result, Err(quillon_interp::Stop::Undefined(_))) {
        return Ok(());
    }
    if matches!(result, Err(quillon_interp::Stop::OutOfBudget)) {
        *steps = (*steps / 2).max(MIN_STEPS);
    }
    tally.into_iter().for_each(|what| *held.entry(what).or_default() += 1);
    failure.map_or(Ok(()), Err)
}

type Tally = std::collections::BTreeMap<&'static str, u64>;

/// Enough for a loop that takes each 8-bit value once. A function that outruns it gets less each time.
const STEPS: u64 = 20_000;
const MIN_STEPS: u64 = 300;

/// `SCEV_SEEDS` asks for a longer run.
#[test]
fn every_claim_holds_for_every_argument() {
    let mut held = Tally::new();
    for seed in 0..std::env::var("SCEV_SEEDS").map_or(16, |count| count.parse().unwrap()) {
        let text = generate::random_loops(seed);
        let mut module = quillon_text::parse(text.as_str()).unwrap();
        let mut function = module.take_body(module.find_global(b"f").unwrap()).unwrap();
        let claims =
            instrument(&module, &mut function, if seed % 2 == 0 { Style::OwnPhi } else { Style::Canonical });
        module.set_body(function);
        verify_module(&module).unwrap();
        let mut steps = STEPS;
        for n in 0..256 {
            if let Err(failure) = check(&module, &claims, n, &mut steps, &mut held) {
                panic!("seed {seed}: {failure}\n{text}\n{}", quillon_text::print(&module));
            }
        }
    }
    println!("{held:#?}");
    assert!(["value", "range", "count", "no wrap"].iter().all(|what| held.contains_key(what)), "{held:?}");
}
