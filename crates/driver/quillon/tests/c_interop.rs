//! Built functions call, and are called by, Rust's `extern "C"` and the C library.
#![allow(unsafe_code)]

use quillon::frontend::{BinaryOp, CField, CSignature, CType, CastOp, ModuleBuilder, Type};
use quillon::jit::Code;
use quillon::{Jit, OptLevel, Options};

fn at_each_level(build: fn(&mut ModuleBuilder), check: impl Fn(&Code)) {
    for level in [OptLevel::O0, OptLevel::O2] {
        let mut module = ModuleBuilder::new();
        build(&mut module);
        check(&unsafe { Jit::new(Options::default()).compile(module.finish().unwrap(), level) }.unwrap());
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Small(f32, f32, i16);
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Large([i64; 3]);

#[test]
fn structures_pass_through_a_built_function_to_a_pointer() {
    type Combine = extern "C" fn(Large, Small) -> Large;
    extern "C" fn combine(Large([a, b, c]): Large, small: Small) -> Large {
        Large([a + small.0 as i64, b + small.1 as i64, c + i64::from(small.2)])
    }
    let build = |module: &mut ModuleBuilder| {
        let small = CType::structure([CType::FLOAT, CType::FLOAT, CType::SHORT]).unwrap();
        let large = CType::structure([CType::array(&CType::LONG, 3).unwrap()]).unwrap();
        let inner = CSignature::new(Some(large.clone()), [large.clone(), small.clone()]);
        let id =
            module.declare_c("twice", &CSignature::new(Some(large.clone()), [small, CType::POINTER, large]));
        let mut b = module.define(id.unwrap()).unwrap();
        let once = b.call_c(&inner, b.param(1), &[b.param(2), b.param(0)], &[]);
        let twice = b.call_c(&inner, b.param(1), &[once, b.param(0)], &[]);
        b.ret(Some(twice));
        b.finish().unwrap();
    };
    at_each_level(build, |code| {
        let twice: extern "C" fn(Small, Combine, Large) -> Large =
            unsafe { std::mem::transmute(code.address("twice").unwrap()) };
        assert_eq!(twice(Small(1.0, 2.0, -3), combine, Large([10, 20, 30])), Large([12, 24, 24]));
    });
}

#[test]
fn variable_arguments_are_promoted_and_converted_back() {
    let build = |module: &mut ModuleBuilder| {
        let print = CSignature::variadic(Some(CType::INT), [CType::POINTER, CType::POINTER]);
        let (sprintf, format) = (module.declare_c("sprintf", &print).unwrap(), module.string("%d %d %.1f"));
        let show = module.declare_c("show", &CSignature::variadic(None, [CType::POINTER])).unwrap();
        let mut b = module.define(show).unwrap();
        let list = b.va_start();
        let rest = [CType::CHAR, CType::UCHAR, CType::FLOAT].map(|ty| (ty.clone(), b.va_arg(list, &ty)));
        b.call_variadic(sprintf, &[b.param(0), format.into()], &rest);
        b.ret(None);
        b.finish().unwrap();
    };
    at_each_level(build, |code| {
        let show: unsafe extern "C" fn(*mut u8, ...) =
            unsafe { std::mem::transmute(code.address("show").unwrap()) };
        let mut text = [0; 32];
        unsafe { show(text.as_mut_ptr(), 0x1fe, 0x1fe, 2.5) };
        assert!(text.starts_with(b"-2 254 2.5\0"));
    });
}

#[test]
fn a_signed_bit_field_is_extended_and_spares_its_neighbours() {
    let build = |module: &mut ModuleBuilder| {
        let record = CType::structure([6, 5, 21].map(|bits| CField::bit_field(CType::INT, bits))).unwrap();
        let id = module.declare("decrement", Type::I64, &[Type::PTR]).unwrap();
        let mut b = module.define(id).unwrap();
        let old = b.load_field(&record, b.param(0), 1);
        let new = b.binary(BinaryOp::Sub, old, b.int(Type::I32, 1));
        b.store_field(&record, b.param(0), 1, new);
        let wide = b.cast(CastOp::SExt, old, Type::I64);
        b.ret(Some(wide));
        b.finish().unwrap();
    };
    at_each_level(build, |code| {
        let (decrement, others) = (code.function::<fn(*mut u32) -> i64>("decrement").unwrap(), 0x5555_5015);
        let mut word = others | 0b10000 << 6;
        assert_eq!((unsafe { decrement.call(&mut word) }, word), (-16, others | 0b01111 << 6));
    });
}
