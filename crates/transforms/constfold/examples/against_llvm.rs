//! The Quillon side of `cargo xtask fold`.
//!
//! `against_llvm constants|function SEED` prints a module for LLVM to optimise. Given the path of the result
//! as a third argument, it checks that instead, and prints how many cases it compared.

use std::error::Error;
use std::process::ExitCode;

use fastrand::Rng;
use quillon_constfold::fold_inst;
use quillon_interp::{
    Freedom, Interpreter, Shape, Stop, Val, check_refinement, random_float, random_int, random_module,
};
use quillon_ir::verify::Verifier;
use quillon_ir::{
    BinaryOp, Builder, CastOp, Const, Context, Flags, FloatFormat, FloatPredicate, Function, Global,
    GlobalId, IntPredicate, Intrinsic, Module, Op, Type, Value,
};
use quillon_text::{constant_to_string, function_to_string};

const CASES_PER_SEED: usize = 2000;

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

fn random_type(rng: &mut Rng, lanes: u32) -> Type {
    let scalar = match rng.bool() {
        true => Type::int(pick(rng, &[1, 3, 8, 16, 32, 32, 33, 64, 64, 80, 128, 200])),
        false => Type::float(pick(rng, &FloatFormat::ALL[..6])),
    };
    if lanes == 1 { scalar } else { Type::vector(scalar, lanes) }
}

fn random_constant(cx: &Context, rng: &mut Rng, ty: Type) -> Const {
    match (rng.u8(..60), ty.float_format()) {
        (0, _) => cx.undef(ty),
        (1, _) => cx.poison(ty),
        _ if ty.is_vector() => cx.aggregate(
            ty,
            &(0..ty.lanes()).map(|_| random_constant(cx, rng, ty.scalar())).collect::<Vec<_>>(),
        ),
        (..15, Some(format)) if format != FloatFormat::X87 => {
            cx.float(ty, rng.u128(..) >> (128 - format.bits()))
        }
        (_, Some(format)) => cx.float(ty, random_float(rng, format).to_bits()),
        _ => cx.ap_int(ty, &random_int(rng, ty.bits())),
    }
}

/// An operation with its type and operands, which may not fit together.
fn random_case(cx: &Context, rng: &mut Rng, op: Op) -> (Type, Vec<Const>) {
    let lanes = pick(rng, &[1, 1, 1, 2, 4]);
    let (main, other) = (random_type(rng, lanes), random_type(rng, lanes));
    let mask = main.with_scalar(Type::I1);
    let pairs = [mask, main.with_scalar(Type::I32)].map(|second| cx.struct_type(&[main, second], false));
    let other_lanes = pick(rng, &[1, 2, 4, 8]);
    let results = [main, main, other, mask, main.scalar(), pairs[0], pairs[1], random_type(rng, other_lanes)];
    let types = match op {
        Op::Intrinsic(intrinsic, _) => (0..intrinsic.arity())
            .map(|_| pick(rng, &[main, main, main, main.scalar(), Type::I1, Type::I32]))
            .collect(),
        Op::Cast(_) | Op::FNeg | Op::Freeze => vec![main],
        Op::Select => vec![pick(rng, &[mask, Type::I1]), main, main],
        Op::ExtractElement => vec![main, Type::I8],
        Op::InsertElement => vec![main, main.scalar(), Type::I8],
        _ => vec![main, main],
    };
    let operand = |(index, ty): (usize, Type)| match op.as_intrinsic() {
        Some(Intrinsic::IsFpClass) if index == 1 && ty.is_int() => cx.int(ty, rng.i64(0..1024)),
        Some(intrinsic) if intrinsic.is_immediate(index) && ty.is_int() => {
            cx.int(ty, rng.u32(..main.scalar_bits()).into())
        }
        _ => random_constant(cx, rng, ty),
    };
    let operands = types.into_iter().enumerate().map(operand).collect();
    (pick(rng, &results), operands)
}

/// Functions that each return one operation on constants.
fn constant_cases(seed: u64) -> Module {
    let (mut module, mut rng) = (Module::new(), Rng::with_seed(seed));
    let mut ops = vec![Op::FNeg, Op::Freeze, Op::Select, Op::ExtractElement, Op::InsertElement];
    ops.extend(BinaryOp::ALL.iter().map(|&op| Op::Binary(op)));
    ops.extend(
        CastOp::ALL
            .iter()
            .filter(|&&op| op.operation().is_some() || op == CastOp::Bitcast)
            .map(|&op| Op::Cast(op)),
    );
    ops.extend(IntPredicate::ALL.map(Op::ICmp).into_iter().chain(FloatPredicate::ALL.map(Op::FCmp)));
    ops.extend(
        Intrinsic::ALL
            .iter()
            .map(|&i| Op::intrinsic(i))
            .filter(|op| op.meaning(Flags::empty(), |_| 0).is_some()),
    );
    for (index, &op) in ops.iter().cycle().take(CASES_PER_SEED).enumerate() {
        let signature = module.cx.function_type(Type::VOID, &[], false);
        let id = module
            .add_global(Global::function(format!("case{index}").as_bytes(), signature))
            .expect("a new name");
        loop {
            let (ty, operands) = random_case(&module.cx, &mut rng, op);
            module.global_mut(id).value_type = module.cx.function_type(ty, &[], false);
            let mut body = Function::new(&module, id);
            let entry = body.append_block();
            let mut builder = Builder::at_end(&module, &mut body, entry);
            let operands: Vec<_> = operands.into_iter().map(Value::from).collect();
            let result = builder.inst(op, Flags::empty(), ty, &operands);
            builder.ret(Some(result.into()));
            if Verifier::new(&module).body(&body).is_ok() {
                module.set_body(body);
                break;
            }
        }
    }
    module
}

/// Whether both folders gave a constant, each of which must be a result that the interpreter allows.
fn check_case(ours: &Module, theirs: &Module, id: GlobalId) -> Result<bool, Box<dyn Error>> {
    let body = ours.body(id).ok_or("a case has no body")?;
    let inst = body.first_inst(body.entry()).ok_or("a case is empty")?;
    let their_body = theirs
        .find_global(ours.global(id).name())
        .and_then(|id| theirs.body(id))
        .ok_or("LLVM dropped a case")?;
    let their_result = their_body.operand(their_body.terminator(their_body.entry()), 0).as_const();
    let (Some(our_result), Some(their_result)) = (fold_inst(ours, body, inst), their_result) else {
        return Ok(false);
    };
    let (our_value, their_value) = (constant_value(ours, our_result)?, constant_value(theirs, their_result)?);
    let is_plain = |operand: &Value| {
        operand.as_const().is_some_and(|c| constant_value(ours, c).is_ok_and(|v| v.is_well_defined()))
    };
    let agrees = match Interpreter::new(ours, Freedom::Cover, 0)?.call(id, &[]) {
        Err(Stop::Undefined(_)) => true,
        // Poison allows anything, so it needs LLVM's word that it is poison.
        Ok(Val::Poison) if body.operands(inst).iter().all(is_plain) => !their_value.is_well_defined(),
        allowed => allowed.map(|allowed| our_value.refines(&allowed) && their_value.refines(&allowed))?,
    };
    if agrees {
        return Ok(true);
    }
    let (found, expected) = (constant_to_string(ours, our_result), constant_to_string(theirs, their_result));
    Err(format!("{}Quillon: {found}\nLLVM:    {expected}", function_to_string(ours, body)).into())
}

fn constant_value(module: &Module, constant: Const) -> Result<Val, Stop> {
    Interpreter::new(module, Freedom::Sample, 0)?.constant(constant)
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [kind, seed, rest @ ..] = &arguments[..] else {
        return Err("expected: constants|function SEED [OPTIMISED]".into());
    };
    let (is_function, seed) = (kind == "function", seed.parse()?);
    let ours = if is_function {
        random_module(seed, &Shape { size: 40, ..Shape::default() })
    } else {
        constant_cases(seed)
    };
    let [path] = rest else {
        print!("{}", quillon_text::print(&ours));
        return Ok(());
    };
    let theirs = quillon_text::parse(std::fs::read(path)?)?;
    if is_function {
        println!("{}", check_refinement(&ours, &theirs, b"f", seed)?);
        return Ok(());
    }
    let results: Vec<_> = ours.definitions().map(|id| check_case(&ours, &theirs, id)).collect();
    results.iter().filter_map(|result| result.as_ref().err()).for_each(|error| eprintln!("{error}\n"));
    if results.iter().any(Result::is_err) {
        return Err("the folders disagree".into());
    }
    println!("{}", results.iter().filter(|result| matches!(result, Ok(true))).count());
    Ok(())
}
