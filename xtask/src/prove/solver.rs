//! One z3 process, asked to prove or test queries.

use anyhow::{Context as _, Result, bail};
use easy_smt::{Context, ContextBuilder, SExpr};
use quillon_arith::ApInt;
use quillon_rules::proof::{Query, Variable};

pub const Z3: &str = "z3";

const BIT_VECTORS: &str = "(then simplify propagate-values solve-eqs simplify bit-blast sat)";
const FLOATS: &str = "(then simplify fpa2bv simplify propagate-values ackermannize_bv bit-blast smt)";

/// Whether something satisfies a formula.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    OutOfEffort,
}

pub struct Solver(Context);

impl Solver {
    /// `effort` bounds each query in z3's own steps, so that a busy machine changes no verdict.
    pub fn start(effort: u64) -> Result<Self> {
        let context = ContextBuilder::new().solver(Z3).solver_args(["-smt2", "-in"]).build();
        let mut solver = Self(context.context("cannot start z3 (docs/testing.md lists the tools needed)")?);
        solver.send(format!("(set-option :print-success false) (set-option :rlimit {effort})"))?;
        Ok(solver)
    }

    fn send(&mut self, commands: String) -> Result<()> {
        Ok(self.0.raw_send(self.0.atom(commands))?)
    }

    fn receive(&mut self) -> Result<String> {
        let reply = self.0.raw_recv()?;
        self.atom(reply).map(str::to_owned)
    }

    fn atom(&self, reply: SExpr) -> Result<&str> {
        self.0.get_atom(reply).with_context(|| format!("z3 said {}", self.0.display(reply)))
    }

    fn check_then(&mut self, query: &Query, formula: &str, afterwards: &str) -> Result<Answer> {
        let declare = |v: &Variable| format!("(declare-const {} (_ BitVec {}))", v.name, v.width);
        let declarations: String = query.variables.iter().map(declare).collect();
        let tactic = if query.uses_floats { FLOATS } else { BIT_VECTORS };
        self.send(format!(
            "(push){declarations}(assert {formula})(check-sat-using {tactic}){afterwards}(pop)"
        ))?;
        Ok(match self.receive()?.as_str() {
            "sat" => Answer::Yes,
            "unsat" => Answer::No,
            "unknown" => Answer::OutOfEffort,
            other => bail!("z3 said {other}"),
        })
    }

    pub fn check(&mut self, query: &Query, formula: &str) -> Result<Answer> {
        self.check_then(query, formula, "")
    }

    /// The query's observed values in a model of a satisfiable formula.
    pub fn observe(&mut self, query: &Query, formula: &str) -> Result<Vec<ApInt>> {
        let observed = query.observed();
        let requests: String =
            observed.iter().map(|term| format!("(eval {term} :completion true)")).collect();
        self.check_then(query, formula, &requests)?;
        observed.iter().map(|_| bit_vector(&self.receive()?)).collect()
    }

    /// Evaluates the query on seeded values. Returns how many the rule applied to, or a formula that pins
    /// the values on which it fails.
    pub fn test(&mut self, query: &Query, samples: usize) -> Result<Result<usize, String>> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut applied = 0;
        let mut rounds: Vec<Vec<String>> = Vec::new();
        for _ in 0..samples {
            let mut earlier = Vec::new();
            let pin = |v: &Variable| {
                format!("{} (_ bv{} {})", v.name, sample(v, &mut earlier, &mut random), v.width)
            };
            let pins: Vec<_> = query.variables.iter().map(pin).collect();
            let verdict = format!("(ite {} #b10 (ite {} #b01 #b00))", query.violated, query.applies);
            self.send(format!("(simplify (let (({})) {verdict}))", pins.join(") (")))?;
            rounds.push(pins);
        }
        let mut failure = None;
        for pins in rounds {
            match self.receive()?.as_str() {
                "#b00" => {}
                "#b01" => applied += 1,
                _ => failure = Some(format!("(and (= {}) {})", pins.join(") (= "), query.violated)),
            }
        }
        Ok(failure.map_or(Ok(applied), Err))
    }
}

/// Favours the values that conditions ask for and that break rules: small, extreme, or related to another.
fn sample(variable: &Variable, earlier: &mut Vec<u64>, random: &mut fastrand::Rng) -> u64 {
    let width = variable.width;
    if !variable.is_value {
        return u64::from(random.u8(..4) == 0);
    }
    let related = random.choice(earlier.iter().copied()).unwrap_or(1);
    let value = match random.u8(..12) {
        0..3 => random.u64(..9),
        3 => random.u64(1..5).wrapping_neg(),
        4 => 1 << random.u32(..width),
        5 => (1u64 << (width - 1)).wrapping_sub(random.u64(..2)),
        6 => random.u64(..u64::from(width)),
        7 | 8 => related.wrapping_mul(random.u64(1..5)),
        9 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    };
    earlier.push(value);
    value & u64::MAX >> (64 - width)
}

fn bit_vector(text: &str) -> Result<ApInt> {
    let parsed = match text.split_at_checked(2) {
        Some(("#b", digits)) => ApInt::parse_radix(digits.len() as u32, digits, 2),
        Some(("#x", digits)) => ApInt::parse_radix(4 * digits.len() as u32, digits, 16),
        _ => None,
    };
    parsed.with_context(|| format!("z3 gave {text} for a bit vector"))
}
