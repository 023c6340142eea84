use quillon_ir::{
    BinaryOp, CallInfo, Function, Global, Inst, Intrinsic, Module, Op, StructBody, Type, Value,
};
use quillon_text::{
    constant_to_string, function_to_string, inst_to_string, parse, print, type_to_string, value_to_string,
};

use crate::{SYNTAX, reprint};

fn module_with_body() -> (Module, Function) {
    let mut module = Module::new();
    let signature = module.cx.function_type(Type::VOID, &[Type::I32], false);
    let id = module.add_global(Global::function(b"f", signature)).unwrap();
    let body = Function::new(&module, id);
    (module, body)
}

#[test]
fn names_become_unique_and_intrinsics_are_declared() {
    let (mut module, mut body) = module_with_body();
    let (block, x) = (body.append_block(), body.arg(0));
    body.set_name(x, b"x");
    body.set_name(block.into(), b"x");
    for name in ["x", "x.1", "9"] {
        let inst = body.append(block, Op::intrinsic(Intrinsic::Ctpop), Type::I32, &[x]);
        body.set_name(inst.into(), name.as_bytes());
    }
    body.append(block, Op::Ret, Type::VOID, &[]);
    module.set_body(body);
    for name in [b"a", b"b"] {
        let ty = module.cx.declare_struct(b"twin");
        module.cx.define_struct(ty, StructBody { fields: Box::new([Type::I8]), packed: false });
        module.add_global(Global::variable(name, ty, None)).unwrap();
    }
    let text = print(&module);
    insta::assert_snapshot!(text);
    assert_eq!(reprint(&text), text);
}

#[test]
fn invalid_ir_is_printed() {
    let (module, mut body) = module_with_body();
    let (block, unplaced) = (body.append_block(), body.create_block());
    let erased = body.append(block, Op::Freeze, Type::I32, &[]);
    body.erase(erased);
    let call = CallInfo::new(Type::I8);
    let ops = [
        Op::Binary(BinaryOp::Add),
        Op::Phi,
        Op::InsertValue,
        Op::Switch,
        Op::Call(call),
        Op::Invoke(call),
        Op::intrinsic(Intrinsic::Memcpy),
        Op::CatchSwitch { has_unwind: true },
    ];
    for op in ops {
        for operands in [&[][..], &[erased.into(), unplaced.into(), body.arg(0)]] {
            body.append(block, op, Type::I32, operands);
        }
    }
    body.append_block();
    insta::assert_snapshot!(function_to_string(&module, &body));
    assert_eq!(value_to_string(&module, &body, Value::from(Inst::from_u32(999))), "void %<badref>");
}

#[test]
fn pieces_print_alone() {
    let mut module = parse(SYNTAX).unwrap();
    let body = module.take_body(module.find_global(b"calls").unwrap()).unwrap();
    let call = body.all_insts().nth(1).unwrap();
    assert_eq!(
        inst_to_string(&module, &body, call),
        "%1 = tail call i32 (ptr, ...) @printf(ptr noundef @0, double 2.000000e+00) #0"
    );
    assert!(function_to_string(&module, &body).contains("store ptr blockaddress(@control, %cold)"));
    assert_eq!(value_to_string(&module, &body, body.arg(0)), "ptr %callee");
    assert_eq!(constant_to_string(&module, module.cx.bytes(b"a\n")), "[2 x i8] c\"a\\0A\"");
    assert_eq!(type_to_string(&module.cx, module.global(body.id()).value_type), "i32 (ptr, ...)");
}
