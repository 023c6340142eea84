//! Testing that one version of a function does only what another could.
//!
//! The source runs with [`Freedom::Cover`] and the target with [`Freedom::Sample`], so a reported difference
//! is real. The converse does not hold: a pass of the check is evidence, not proof.

use std::fmt;

use fastrand::Rng;
use quillon_arith::ApInt;
use quillon_ir::{Align, AttrKind, AttrPlace, Context, GlobalId, Module, Promises, Type};

use crate::memory::without_local_addresses;
use crate::{Event, Freedom, Interpreter, Snapshot, Stop, Val, random_float, random_int};

/// How many sets of inputs [`check_refinement`] tries.
const TRIALS: u64 = 16;
/// How many times the source's budget the target may take.
const SLOWDOWN: u64 = 16;
const BUFFER_BYTES: u64 = 256;
const BUFFER_ALIGN: Align = Align::covering(64);

/// An argument for a test.
#[derive(Clone, PartialEq, Eq)]
pub enum Input {
    /// This value.
    Value(Val),
    /// A pointer to a new object that holds these bytes.
    Buffer(Vec<u8>),
    /// The same value as this earlier argument.
    SameAs(usize),
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => value.fmt(f),
            Self::Buffer(bytes) => write!(f, "ptr to {:02x?}...", &bytes[..bytes.len().min(16)]),
            Self::SameAs(index) => write!(f, "argument {index}"),
        }
    }
}

/// All that can be seen of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How it ended.
    pub result: Result<Val, Stop>,
    /// What the world outside saw on the way.
    pub events: Vec<Event>,
    /// Memory at the end.
    pub memory: Snapshot,
}

/// Inputs on which the target does something that the source cannot.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{difference}, given {inputs:?}")]
pub struct Counterexample {
    /// The arguments.
    pub inputs: Vec<Input>,
    /// What went wrong.
    pub difference: String,
}

impl Interpreter<'_> {
    /// Calls a function on test inputs. The buffer of argument `n` is named `argument n`.
    pub fn outcome(mut self, id: GlobalId, inputs: &[Input]) -> Outcome {
        let arguments = inputs.iter().try_fold(Vec::<Val>::new(), |mut arguments, input| {
            arguments.push(match input {
                Input::Value(value) => value.clone(),
                Input::Buffer(bytes) => {
                    self.buffer(&format!("argument {}", arguments.len()), bytes, BUFFER_ALIGN)?
                }
                &Input::SameAs(index) => arguments[index].clone(),
            });
            Ok(arguments)
        });
        let result = arguments.and_then(|arguments| self.call(id, &arguments));
        Outcome { result, memory: self.snapshot(), events: self.events }
    }
}

fn value_difference(what: &str, found: &Val, expected: &Val) -> Option<String> {
    (!found.refines(&without_local_addresses(expected)))
        .then(|| format!("{what} {found:?}, not {expected:?}"))
}

impl Outcome {
    /// Whether the run says what a target must do: it neither did something undefined nor ran out of budget.
    pub fn is_conclusive(&self) -> bool {
        matches!(self.result, Ok(_) | Err(Stop::Halted | Stop::Unwound))
    }

    /// The first way in which this does not refine a conclusive `source`, in words.
    pub fn difference(&self, source: &Self) -> Option<String> {
        let ending = match (&self.result, &source.result) {
            (Ok(found), Ok(expected)) => value_difference("the result is", found, expected)
                .or_else(|| self.memory.difference(&source.memory)),
            (Err(Stop::Halted), Err(Stop::Halted)) => None,
            (Err(Stop::Unwound), Err(Stop::Unwound)) => self.memory.difference(&source.memory),
            (Err(stop), _) => return Some(format!("only the target stops ({stop})")),
            (_, Err(stop)) => return Some(format!("only the source stops ({stop})")),
        };
        let names =
            |outcome: &Self| outcome.events.iter().map(|event| event.name.clone()).collect::<Vec<_>>();
        if names(self) != names(source) {
            return Some(format!("the events are {:?}, not {:?}", names(self), names(source)));
        }
        let during =
            self.events.iter().zip(&source.events).enumerate().find_map(|(index, (found, expected))| {
                let [a, b] = [found, expected].map(|event| Val::Elements(event.arguments.clone()));
                let difference = value_difference("the arguments are", &a, &b)
                    .or_else(|| found.memory.difference(&expected.memory))?;
                Some(format!("at event {index}, `{}`, {difference}", found.name))
            });
        during.or(ending)
    }
}

/// Checks the function `name` of `target` against that of `source` on these inputs. Returns whether the
/// source's run was conclusive. A construct that the interpreter does not know is an error.
pub fn check_refinement_on(
    source: &Module,
    target: &Module,
    name: &[u8],
    inputs: &[Input],
    seed: u64,
) -> Result<bool, Counterexample> {
    let fail = |difference| Counterexample { inputs: inputs.to_vec(), difference };
    let run = |module: &Module, freedom, steps| {
        let id = module.find_global(name).ok_or_else(|| fail("the function is missing".into()))?;
        let mut interpreter =
            Interpreter::new(module, freedom, seed).map_err(|stop| fail(stop.to_string()))?;
        interpreter.steps = steps;
        Ok(interpreter.outcome(id, inputs))
    };
    let expected = run(source, Freedom::Cover, Interpreter::DEFAULT_STEPS)?;
    if let Err(stop @ Stop::Unsupported(_)) = &expected.result {
        return Err(fail(stop.to_string()));
    }
    if !expected.is_conclusive() {
        return Ok(false);
    }
    let found = run(target, Freedom::Sample, SLOWDOWN * Interpreter::DEFAULT_STEPS)?;
    found.difference(&expected).map_or(Ok(true), |difference| Err(fail(difference)))
}

/// Like [`check_refinement_on`], on sixteen sets of [`random_inputs`]. Returns how many were conclusive.
pub fn check_refinement(
    source: &Module,
    target: &Module,
    name: &[u8],
    seed: u64,
) -> Result<u32, Counterexample> {
    (0..TRIALS).map(|trial| seed.wrapping_mul(TRIALS).wrapping_add(trial)).try_fold(0, |conclusive, seed| {
        let inputs = source.find_global(name).map(|id| random_inputs(source, id, seed)).unwrap_or_default();
        Ok(conclusive + u32::from(check_refinement_on(source, target, name, &inputs, seed)?))
    })
}

/// Arguments for a function: edge cases, neighbours of its own constants, sometimes poison, and buffers.
pub fn random_inputs(module: &Module, id: GlobalId, seed: u64) -> Vec<Input> {
    let (cx, mut rng) = (&module.cx, Rng::with_seed(seed));
    let operands =
        module.body(id).into_iter().flat_map(|body| body.all_insts().flat_map(|inst| body.operands(inst)));
    let constants: Vec<_> =
        operands.filter_map(|operand| cx.as_int(cx.splat_lane(operand.as_const()?)?)).collect();
    let params = &cx.signature(module.global(id).value_type).params;
    let attrs = |index| module.attrs_of(id, AttrPlace::Param(index));
    let input = |(index, &ty): (usize, &Type)| {
        let promises = Promises::of_attrs(module, attrs(index));
        let may_alias = |index| !attrs(index).has(AttrKind::NoAlias);
        let twin = (0..index).rfind(|&other| params[other] == ty && may_alias(other) && may_alias(index));
        match twin.filter(|_| rng.u8(..8) == 0) {
            Some(other) => Input::SameAs(other),
            None if ty.is_ptr() => {
                let size = promises.dereferenceable().clamp(BUFFER_BYTES, 1 << 16);
                Input::Buffer(
                    (0..size / 4 + 1).flat_map(|_| random_int(&mut rng, 32).to_le_bytes()).collect(),
                )
            }
            None => Input::Value(random_value(cx, &mut rng, ty, &constants, !promises.is_well_defined())),
        }
    };
    params.iter().enumerate().map(input).collect()
}

fn random_value(cx: &Context, rng: &mut Rng, ty: Type, constants: &[ApInt], may_be_poison: bool) -> Val {
    if !ty.is_scalar() {
        let types = (0..cx.element_count(ty)).filter_map(|index| cx.element_type(ty, index));
        return Val::Elements(types.map(|ty| random_value(cx, rng, ty, constants, may_be_poison)).collect());
    }
    match (ty.float_format(), rng.choice(constants), rng.u8(..24)) {
        (_, _, 0) if may_be_poison => Val::Poison,
        (Some(format), ..) => random_float(rng, format).into(),
        (_, Some(constant), ..8) => constant.sext(cx.bits_of(ty)).plus(rng.i64(-1..=1)).into(),
        _ => random_int(rng, cx.bits_of(ty)).into(),
    }
}
