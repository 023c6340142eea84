//! Random valid programs through random pipelines, against the interpreter.

use fastrand::Rng;
use quillon::ir::{Align, Builder, CastOp, Flags, Function, Global, Module, Op, Type, Value};
use quillon::{CodegenOptions, Jit, OptLevel, PASSES, Pipeline};
use quillon_interp::{Freedom, Input, Interpreter, Outcome, Shape, Stop, random_int, random_module};

use crate::checks::{Depth, Fault, PROCESSORS, Verdict, judge, options};
use crate::native;
use crate::text::pick;

/// The room that each argument of `@f`, and its result, have in the buffer that `@run` takes.
const SLOT_BYTES: usize = 128;
const SLOTS: usize = 9;
const RUNS: u64 = 3;

fn random_shape(rng: &mut Rng) -> Shape {
    use quillon::ir::FloatFormat::*;
    let widths = match rng.u8(..4) {
        0 => vec![rng.u32(1..=64), rng.u32(1..=256), 1, 128],
        1 => Shape::default().widths,
        _ => vec![8, 16, 32, 32, 64],
    };
    let formats = match rng.u8(..6) {
        0 => vec![],
        1 => vec![Half, Single, Double, Quad],
        _ => vec![Single, Double],
    };
    let lanes = *pick(rng, &[1, 2, 2, 3, 4, 4, 4, 5, 7, 8, 8, 8, 12, 16, 16, 17, 32, 64]);
    // Each feature is left out of some programs, so that the others meet more often.
    let mut one_in = |n: u8| rng.u8(..n) == 0;
    let memory = !one_in(5);
    Shape {
        widths,
        formats,
        lanes: lanes..=lanes,
        memory,
        arrays: memory && one_in(3),
        flags: one_in(3),
        undef: one_in(8),
        branches: !one_in(4),
        loops: !one_in(3),
        calls: one_in(2),
        intrinsics: !one_in(3),
        tangles: one_in(3),
        exceptions: one_in(4),
        rare: one_in(2),
        size: *pick(rng, &[4, 8, 16, 24, 40, 80]),
        ..Shape::default()
    }
}

/// Adds `@run`, which calls `@f` on the arguments in a buffer and leaves the result in its last slot.
fn add_runner(module: &mut Module) {
    let f = module.find_global(b"f").expect("it was generated");
    let signature = module.cx.function_type(Type::VOID, &[Type::PTR], false);
    let id = module.add_global(Global::function(b"run", signature)).expect("the name is free");
    let mut function = Function::new(module, id);
    let (entry, buffer) = (function.append_block(), function.arg(0));
    let mut builder = Builder::at_end(module, &mut function, entry);
    let mut argument = |(index, &ty): (usize, &Type)| -> Value {
        let slot = builder.offset(Flags::empty(), buffer, (index * SLOT_BYTES) as i64);
        if ty.is_ptr() {
            return slot;
        }
        // Lanes that are larger than their share of the slot overlap.
        let whole = Type::int(ty.scalar_bits().next_multiple_of(8));
        let step = (whole.bits() as usize / 8).min((SLOT_BYTES - 32) / ty.lanes() as usize);
        (0..ty.lanes() as usize).fold(module.cx.poison(ty).into(), |vector, lane| {
            let address = builder.offset(Flags::empty(), slot, (lane * step) as i64);
            let loaded = builder.load(whole, address, Align::ONE).into();
            let mut value = builder.resize(CastOp::ZExt, loaded, Type::int(ty.scalar_bits()));
            if ty.float_format().is_some() {
                value = builder.cast(CastOp::Bitcast, value, ty.scalar());
            }
            let index = module.cx.int(Type::I32, lane as i64);
            if ty.is_vector() { builder.insert_element(vector, value, index) } else { value }
        })
    };
    let params = &module.cx.signature(module.global(f).value_type).params;
    let arguments: Vec<_> = params.iter().enumerate().map(&mut argument).collect();
    let result = builder.call(f, &arguments);
    if module.cx.size_of(builder.type_of(result.into())) <= SLOT_BYTES as u64 {
        let slot = builder.offset(Flags::empty(), buffer, ((SLOTS - 1) * SLOT_BYTES) as i64);
        builder.store(result, slot, Align::ONE);
    }
    builder.inst(Op::Ret, Flags::empty(), Type::VOID, &[]);
    module.set_body(function);
}

pub fn generate(rng: &mut Rng) -> Vec<u8> {
    let mut module = random_module(rng.u64(..), &random_shape(rng));
    add_runner(&mut module);
    quillon::Session::new(options("")).print(&module)
}

/// Bytes that lean towards the edge cases of one type.
fn random_buffer(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    let (width, floats) = (*pick(rng, &[8, 16, 32, 32, 64, 64, 128]), rng.u8(..3) == 0);
    while bytes.len() < SLOTS * SLOT_BYTES {
        bytes.extend(
            match (width, floats) {
                (32, true) => {
                    quillon_interp::random_float(rng, quillon::ir::FloatFormat::Single).to_int_bits()
                }
                (64, true) => {
                    quillon_interp::random_float(rng, quillon::ir::FloatFormat::Double).to_int_bits()
                }
                _ => random_int(rng, width),
            }
            .to_le_bytes(),
        );
    }
    bytes
}

/// The passes, as `-passes=` lists them, and the level of code generation.
fn random_passes(rng: &mut Rng) -> (String, OptLevel) {
    use OptLevel::*;
    let level = *pick(rng, &[O0, O0, O1, O2, O2, O2, O2, O2, O3, Os]);
    let passes = match rng.u8(..6) {
        0 => "no-op-module".into(),
        1 => {
            let optional: Vec<_> =
                PASSES.iter().filter(|pass| !pass.is_required).map(|pass| pass.name).collect();
            (0..rng.u8(2..12)).map(|_| *pick(rng, &optional)).collect::<Vec<_>>().join(",")
        }
        _ => format!("default<{level:?}>"),
    };
    (passes, level)
}

fn interpret(module: &Module, freedom: Freedom, seed: u64, buffer: &[u8]) -> Option<Outcome> {
    let (run, mut interpreter) = (module.find_global(b"run")?, Interpreter::new(module, freedom, seed).ok()?);
    if freedom == Freedom::Sample {
        interpreter.steps *= 16;
    }
    Some(interpreter.outcome(run, &[Input::Buffer(buffer.into())]))
}

pub fn check(seed: u64, text: &[u8]) -> Verdict {
    let rng = &mut Rng::with_seed(seed);
    let (cpu, (passes, level)) = (*pick(rng, &PROCESSORS), random_passes(rng));
    let flags = format!("opt -passes='{passes}' -mcpu={cpu}, then llc -{level:?} -mcpu={cpu}");
    let failed = |error| Fault::of(&error, &flags);
    let jit = Jit::new(options(cpu));
    let Some(source) = judge(jit.session.parse(text), text, &flags)? else { return Ok(Depth::Refused) };
    let mut optimised = jit.session.parse(text).map_err(failed)?;
    jit.session.optimise(&mut optimised, &Pipeline::parse(&passes).map_err(failed)?).map_err(failed)?;
    let mut runs = Vec::new();
    for run in 0..RUNS {
        let buffer = random_buffer(rng);
        let expected = interpret(&source, Freedom::Cover, run, &buffer).filter(Outcome::is_conclusive);
        let Some(expected) = expected else { continue };
        let found =
            (run == 0 || level != OptLevel::O0).then(|| interpret(&optimised, Freedom::Sample, run, &buffer));
        let found = found.flatten().filter(|found| !matches!(found.result, Err(Stop::Unsupported(_))));
        if let Some(difference) = found.and_then(|found| found.difference(&expected)) {
            return Err(Fault::new("it is optimised wrongly", format_args!("{difference}\nwith {flags}")));
        }
        runs.push((buffer, expected));
    }
    let codegen = CodegenOptions { level, check_allocation: true, ..CodegenOptions::default() };
    if runs.is_empty() || !native::can_run(cpu) {
        return jit.session.generate(optimised, &codegen).map(|_| Depth::Refused).map_err(failed);
    }
    let program = native::Program::new(&jit, optimised, &codegen).map_err(failed)?;
    match runs.iter().find_map(|(buffer, expected)| program.difference(buffer, expected)) {
        Some(difference) => Err(Fault::new("it runs wrongly", format_args!("{difference}\nwith {flags}"))),
        None => Ok(Depth::Accepted),
    }
}
