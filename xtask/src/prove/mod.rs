//! `cargo xtask prove`: checks with z3 that each rewrite rule's result refines its pattern.

mod solver;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use quillon_rules::proof::{Instance, Query, WIDTHS};
use quillon_rules::{Rule, SHARED, Source, parse};

use self::solver::{Answer, Solver, Z3};
use crate::cache::{Cache, hash};
use crate::process::cmd;

/// Enough for every rule to apply somewhere: casts need up to four widths.
const QUICK_WIDTHS: [u32; 4] = [1, 3, 5, 8];
/// Where a rule that applies at none of the chosen widths, such as one on `bswap`, is tried instead.
const FALLBACK_WIDTHS: [u32; 4] = [1, 8, 16, 32];
const SAMPLES: usize = 200;
const WRONG: Source =
    Source { name: "wrong.rules", text: include_str!("../../../crates/rules/rules/tests/wrong.rules") };

#[derive(clap::Args)]
pub struct Options {
    /// Files of rules to prove instead of Quillon's own
    files: Vec<PathBuf>,
    /// Only widths 1, 3, 5 and 8, as CI does
    #[arg(long)]
    quick: bool,
    /// Only the rules whose `file:line` starts with this
    #[arg(long, default_value = "")]
    only: String,
    /// The solver's steps for one query, about three million to a second
    #[arg(long, default_value_t = 1_500_000)]
    effort: u64,
}

/// How one rule, or one member of a family, fared.
enum Verdict {
    Proved,
    /// Proved below a width; from there on, tested on so many inputs to which it applied.
    Tested {
        from: u32,
        inputs: usize,
    },
    Wrong(String),
    NeverApplies,
}

struct Prover {
    solver: Solver,
    effort: u64,
    /// Earlier results, by the hash of the question.
    known: HashMap<u64, usize>,
    journal: File,
}

pub fn run(options: &Options) -> Result<()> {
    let texts = options.files.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let names: Vec<_> = options.files.iter().map(|file| file.display().to_string()).collect();
    let given: Vec<_> = names.iter().zip(&texts).map(|(name, text)| Source { name, text }).collect();
    let mut rules = parse(if given.is_empty() { SHARED } else { &given })?;
    rules.retain(|rule| rule.location.starts_with(&options.only));
    ensure!(!rules.is_empty(), "no rule to prove");

    let mut prover = Prover::start(options.effort)?;
    let wrong = parse(&[WRONG])?;
    for rule in &wrong {
        let rejected = matches!(prover.judge(rule, &QUICK_WIDTHS)?, Verdict::Wrong(_));
        ensure!(rejected, "the prover accepted a wrong rule: {}: {}", rule.location, rule.text);
    }
    println!("rejected all {} deliberately wrong rules", wrong.len());

    let widths = if options.quick { &QUICK_WIDTHS[..] } else { &WIDTHS };
    let (mut proved, mut tested, mut failed) = (0, 0, 0);
    for family in rules.chunk_by(|a, b| a.location == b.location) {
        match prover.judge_family(family, widths)? {
            (_, Verdict::Proved) => proved += 1,
            (rule, Verdict::Tested { from, inputs }) => {
                tested += 1;
                println!("{}\n  proved below {from} bits, then tested on {inputs} inputs", describe(rule));
            }
            (rule, Verdict::Wrong(program)) => {
                failed += 1;
                println!("; WRONG {}\n{program}", describe(rule));
            }
            (rule, Verdict::NeverApplies) => {
                failed += 1;
                println!("; NEVER APPLIES {}", describe(rule));
            }
        }
    }
    println!(
        "{} rules ({} with families written out) at widths {widths:?}: {proved} proved, \
         {tested} proved narrow and tested wide, {failed} failed",
        proved + tested + failed,
        rules.len()
    );
    ensure!(failed == 0, "{failed} rules failed");
    Ok(())
}

fn describe(rule: &Rule) -> String {
    let member = if rule.member.is_empty() { String::new() } else { format!(" [{}]", rule.member) };
    format!("{}{member}: {}", rule.location, rule.text)
}

impl Prover {
    fn start(effort: u64) -> Result<Self> {
        let version = cmd!(Z3, "--version").read()?;
        let journal = Cache::open()?.ensure("proofs", version, |path| Ok(fs::write(path, "")?))?.path;
        let entry = |line: &str| {
            let (key, result) = line.split_once(' ')?;
            Some((key.parse().ok()?, result.parse().ok()?))
        };
        let known = fs::read_to_string(&journal)?.lines().filter_map(entry).collect();
        Ok(Self {
            solver: Solver::start(effort)?,
            effort,
            known,
            journal: File::options().append(true).open(journal)?,
        })
    }

    fn remember(&mut self, key: u64, result: usize) -> Result<()> {
        self.known.insert(key, result);
        Ok(self.journal.write_all(format!("{key} {result}\n").as_bytes())?)
    }

    fn question(&self, query: &Query, formula: &str, kind: &str) -> u64 {
        let widths: Vec<_> = query.variables.iter().map(|variable| variable.width).collect();
        hash((kind, formula, widths, self.effort))
    }

    fn check(&mut self, query: &Query, formula: &str) -> Result<Answer> {
        const ANSWERS: [Answer; 3] = [Answer::Yes, Answer::No, Answer::OutOfEffort];
        let key = self.question(query, formula, "check");
        if let Some(&answer) = self.known.get(&key).and_then(|&index| ANSWERS.get(index)) {
            return Ok(answer);
        }
        let answer = self.solver.check(query, formula)?;
        self.remember(key, answer as usize)?;
        Ok(answer)
    }

    fn test(&mut self, query: &Query) -> Result<Result<usize, String>> {
        let key = self.question(query, &query.violated, "test");
        if let Some(&applied) = self.known.get(&key) {
            return Ok(Ok(applied));
        }
        let result = self.solver.test(query, SAMPLES)?;
        if let Ok(applied) = result {
            self.remember(key, applied)?;
        }
        Ok(result)
    }

    /// The worst verdict of a family's members.
    fn judge_family<'a>(&mut self, family: &'a [Rule], widths: &[u32]) -> Result<(&'a Rule, Verdict)> {
        let mut worst = (&family[0], Verdict::Proved);
        for rule in family {
            let verdict = match self.judge(rule, widths)? {
                Verdict::NeverApplies => self.judge(rule, &FALLBACK_WIDTHS)?,
                verdict => verdict,
            };
            match (&verdict, &worst.1) {
                (Verdict::Wrong(_) | Verdict::NeverApplies, _) => return Ok((rule, verdict)),
                (Verdict::Tested { from, .. }, Verdict::Tested { from: other, .. }) if from >= other => {}
                (Verdict::Tested { .. }, _) => worst = (rule, verdict),
                (Verdict::Proved, _) => {}
            }
        }
        Ok(worst)
    }

    fn judge(&mut self, rule: &Rule, widths: &[u32]) -> Result<Verdict> {
        let (mut applies, mut too_wide, mut inputs) = (false, None, 0);
        for instance in rule.instances(widths) {
            let query = instance.query();
            // Instances come narrowest first, and one wider than a failure would only run out of effort too.
            let answer =
                if too_wide.is_some() { Answer::OutOfEffort } else { self.check(&query, &query.violated)? };
            match answer {
                Answer::Yes => return self.refute(&instance, &query, &query.violated),
                Answer::No => applies = applies || self.check(&query, &query.applies)? == Answer::Yes,
                Answer::OutOfEffort => {
                    too_wide.get_or_insert(instance.widest());
                    match self.test(&query)? {
                        Ok(applied) => inputs += applied,
                        Err(failure) => return self.refute(&instance, &query, &failure),
                    }
                }
            }
        }
        Ok(match too_wide {
            _ if !applies && inputs == 0 => Verdict::NeverApplies,
            Some(from) => Verdict::Tested { from, inputs },
            None => Verdict::Proved,
        })
    }

    fn refute(&mut self, instance: &Instance, query: &Query, formula: &str) -> Result<Verdict> {
        Ok(Verdict::Wrong(instance.counterexample(query, &self.solver.observe(query, formula)?)))
    }
}
