//! Each misuse is an error that names its instruction.

use quillon_frontend::{
    BinaryOp, CSignature, CType, CastOp, Error, FunctionBuilder, ModuleBuilder, SourceLocation, Type,
};

type Body = fn(&mut FunctionBuilder<'_>);

/// Builds `i32 f(i32, ptr)`, and returns its parameter unless the body has ended its block.
fn build(body: impl FnOnce(&mut FunctionBuilder<'_>)) -> Result<(), Error> {
    let mut module = ModuleBuilder::new();
    let id = module.declare("f", Type::I32, &[Type::I32, Type::PTR])?;
    let mut b = module.define(id)?;
    body(&mut b);
    if !b.is_terminated() {
        b.ret(Some(b.param(0)));
    }
    b.finish()
}

#[test]
fn an_error_names_the_instruction_its_source_and_its_maker() {
    let mut line = 0;
    let error = build(|b| {
        let file = b.module().source_file("sum.toy");
        b.set_location(SourceLocation { file, line: 3, column: 7 });
        (_, line) = (b.binary(BinaryOp::Add, b.param(0), b.int(Type::I64, 1)), line!());
        b.set_location(SourceLocation { file, line: 4, column: 1 });
    })
    .unwrap_err();
    assert_eq!((error.caller.file(), error.caller.line()), (file!(), line));
    let expected = "sum.toy:3:7: in function `@f`, block 1, instruction 1 (add): \
                    the operands must have one type, not i32 and i64 (built at ";
    assert!(error.to_string().starts_with(expected), "{error}");
}

fn diamond(b: &mut FunctionBuilder<'_>, left: impl FnOnce(&mut FunctionBuilder<'_>)) {
    let (side, join) = (b.block("side"), b.block("join"));
    let flag = b.cast(CastOp::Trunc, b.param(0), Type::I1);
    b.branch(flag, side, join);
    b.switch_to(side);
    left(b);
    b.jump(join);
    b.switch_to(join);
}

const MISUSES: &[(&str, Body)] = &[
    ("`param`: there is no parameter 2 of 2", |b| _ = b.param(2)),
    ("`int`: ptr is not an integer type", |b| _ = b.not(b.param(1))),
    ("`float`: i32 is not a floating-point type", |b| _ = b.float(Type::I32, 1.0)),
    ("`extractvalue`: i32 has no member 0", |b| _ = b.extract(b.param(0), 0)),
    ("(load): the address must be a pointer, not i32", |b| _ = b.load(Type::I8, b.param(0))),
    ("(alloca): the type void has no fixed size", |b| _ = b.stack_slot(Type::VOID)),
    ("(ret): the function returns i32, not void", |b| b.ret(None)),
    ("(br): the entry block cannot be a target", |b| b.jump(b.current_block())),
    ("`switch`: the value must be an integer", |b| b.switch(b.param(1), b.current_block(), &[])),
    ("`sub`: the block already has its terminator", |b| {
        b.unreachable();
        b.neg(b.param(0));
    }),
    ("(br): its target `%lost` was never switched to", |b| {
        let lost = b.block("lost");
        b.jump(lost);
    }),
    ("block 1 does not end with a terminator", |b| {
        let next = b.block("next");
        b.switch_to(next);
    }),
    ("`set`: the variable `x` is i32, not ptr", |b| {
        let x = b.variable("x", Type::I32);
        b.set(x, b.param(1));
    }),
    ("no `set` of the variable `x` reaches this `get`", |b| {
        let x = b.variable("x", Type::I32);
        b.get(x);
    }),
    ("(ret): the definition of operand 1 does not dominate this use", |b| {
        let mut value = None;
        diamond(b, |b| value = Some(b.neg(b.param(0))));
        b.ret(value);
    }),
    ("(ret): the `get` of an operand does not dominate this use", |b| {
        let (x, mut value) = (b.variable("x", Type::I32), None);
        b.set(x, b.param(0));
        diamond(b, |b| value = Some(b.get(x)));
        b.ret(value);
    }),
    ("this `get` does not dominate the `set` of `x`", |b| {
        let (x, entry, next) = (b.variable("x", Type::I32), b.current_block(), b.block("next"));
        b.switch_to(next);
        let value = b.get(x);
        b.ret(Some(value));
        b.switch_to(entry);
        b.set(x, value);
        b.jump(next);
    }),
    ("`ret`: an operand belongs to another function", |b| {
        let other = b.module().declare("g", Type::I32, &[Type::I32]).unwrap();
        let foreign = b.module().define(other).unwrap().param(0);
        b.ret(Some(foreign));
    }),
    ("(call): expected 1 arguments, found 0", |b| {
        let other = b.module().declare("g", Type::I32, &[Type::I32]).unwrap();
        b.call(other, &[]);
    }),
    ("`call`: the callee is not a function", |b| {
        let text = b.module().string("text");
        b.call(text, &[]);
    }),
    ("`call`: argument 1 must be the address of an aggregate, not i32", |b| {
        let signature = CSignature::new(None, [CType::structure([CType::INT]).unwrap()]);
        b.call_c(&signature, b.param(1), &[b.param(0)], &[]);
    }),
    ("`call`: the callee takes no variable arguments", |b| {
        b.call_c(&CSignature::default(), b.param(1), &[], &[(CType::INT, b.param(0))]);
    }),
    ("`load_field`: the type has no field 0", |b| _ = b.load_field(&CType::INT, b.param(1), 0)),
    ("(call of llvm.va_start): the function takes no variable arguments", |b| _ = b.va_start()),
];

#[test]
fn each_misuse_is_an_error() {
    build(|_| {}).unwrap();
    for &(expected, body) in MISUSES {
        let error = build(body).expect_err(expected);
        assert!(error.to_string().contains(expected) && error.place.contains("`@f`"), "{error}");
        assert_eq!(error.caller.file(), file!(), "{error}");
    }
}

#[test]
fn a_module_is_whole_or_an_error() {
    let mut module = ModuleBuilder::new();
    let id = module.declare("f", Type::VOID, &[]).unwrap();
    assert_eq!(module.declare("f", Type::VOID, &[]).unwrap_err().message, "`@f` is defined twice");
    assert_eq!(
        module.declare("g", Type::VOID, &[Type::VOID]).unwrap_err().message,
        "`@g` cannot take or return void"
    );
    drop(module.define(id));
    assert_eq!(module.finish().err().unwrap().message, "the definition of `@f` was begun but not finished");
}
