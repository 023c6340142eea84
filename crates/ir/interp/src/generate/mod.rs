//! Random valid functions, for property tests.
//!
//! Code is built as nested regions, so every value in the pool dominates the point being written. Loops
//! are counted and addresses stay in bounds, so most runs are defined and all of them end.

mod exceptions;
mod expressions;
mod rare;
mod statements;

use std::ops::RangeInclusive;

use fastrand::Rng;
use quillon_arith::{ApFloat, ApInt, FloatFormat};
use quillon_ir::{
    Align, AttrKind, AttrList, AttrPlace, AttrValue, Builder, DataLayout, Function, Global, GlobalId,
    Linkage, Module, Type, Value,
};

/// The size of each object that generated code reads and writes.
const OBJECT_BYTES: u64 = 64;
/// The size of each array that long loops walk.
const ARRAY_BYTES: u64 = 1024;
/// The room that one observed value has in `@out`, and how many there are.
const SLOT_BYTES: u64 = 128;
const SLOTS: u64 = 12;
const OBJECT_ALIGN: Align = Align::covering(16);

/// What a random function may contain.
#[derive(Clone, Debug)]
pub struct Shape {
    /// About how many statements it has.
    pub size: u32,
    /// The integer widths to choose from, each at most 256.
    pub widths: Vec<u32>,
    /// The float formats to choose from; none for no floats.
    pub formats: Vec<FloatFormat>,
    /// Vectors.
    pub vectors: bool,
    /// The lengths of vectors to choose from.
    pub lanes: RangeInclusive<u32>,
    /// Structures as values.
    pub aggregates: bool,
    /// Calls of the pure intrinsics.
    pub intrinsics: bool,
    /// Flags such as `nsw` and `nnan`, which can make poison.
    pub flags: bool,
    /// `undef` and `poison` constants, and reads of memory that was never written.
    pub undef: bool,
    /// Branches, switches and phis.
    pub branches: bool,
    /// Counted loops.
    pub loops: bool,
    /// Loads, stores, `memcpy` and `memset`, on stack objects, globals and a pointer argument.
    pub memory: bool,
    /// Calls of a declared function `@effect` and of a second random function `@helper`.
    pub calls: bool,
    /// Loops of up to 40 rounds that walk global arrays. They need `loops` and `memory`.
    pub arrays: bool,
    /// Unstructured jumps, which make cycles with several entries, and early returns.
    pub tangles: bool,
    /// Calls of `@unwind_if`, with handlers and clean-ups.
    pub exceptions: bool,
    /// Atomic and masked accesses, variable lanes and sizes, tables, scoped objects, more intrinsics and other ways to call.
    pub rare: bool,
}

impl Shape {
    /// Straight-line arithmetic on scalar integers.
    pub fn straight_line() -> Self {
        Self {
            size: 8,
            formats: Vec::new(),
            vectors: false,
            aggregates: false,
            branches: false,
            loops: false,
            memory: false,
            calls: false,
            ..Self::default()
        }
    }
}

/// Structured code with the common operations, and no `undef`.
impl Default for Shape {
    fn default() -> Self {
        Self {
            size: 24,
            widths: vec![3, 8, 8, 8, 13, 16, 32, 32, 33, 64, 64, 128, 130],
            formats: vec![FloatFormat::Half, FloatFormat::Single, FloatFormat::Double],
            vectors: true,
            lanes: 2..=4,
            aggregates: true,
            intrinsics: true,
            flags: true,
            undef: false,
            branches: true,
            loops: true,
            memory: true,
            calls: true,
            arrays: false,
            tangles: false,
            exceptions: false,
            rare: false,
        }
    }
}

/// An integer that leans towards the values at which operations change behaviour.
pub fn random_int(rng: &mut Rng, width: u32) -> ApInt {
    let position = rng.u32(..width);
    match rng.u8(..8) {
        0 | 1 => ApInt::from_i64(width, rng.i64(-2..=4)),
        2 => ApInt::from_u64(width, rng.u64(..=u64::from(width))),
        3 => ApInt::single_bit(width, position).plus(rng.i64(-1..=0)),
        4 => ApInt::all_ones(width).shl(position),
        5 => ApInt::signed_min(width).plus(rng.i64(-2..=1)),
        kind => {
            let words: Vec<_> = (0..width.div_ceil(64)).map(|_| rng.u64(..)).collect();
            ApInt::from_words(width, &words).ashr(if kind == 6 { position } else { 0 })
        }
    }
}

/// A float that leans towards small exact numbers and special values. It is never a signalling NaN.
pub fn random_float(rng: &mut Rng, format: FloatFormat) -> ApFloat {
    let special = [ApFloat::zero, ApFloat::one, ApFloat::infinity, ApFloat::nan, ApFloat::largest];
    match rng.u8(..8) {
        0 | 1 => special[rng.usize(..special.len())](format),
        2..=4 => ApFloat::from_f64(format, f64::from(rng.u8(..40)) / 4.0),
        5 => ApFloat::smallest_normal(format).ldexp(rng.i32(-4..2)),
        _ => ApFloat::from_f64(format, rng.f64()).ldexp(rng.i32(-8..70)),
    }
    .with_sign(rng.u8(..3) == 0)
}

struct Generator<'a> {
    builder: Builder<'a>,
    rng: &'a mut Rng,
    shape: &'a Shape,
    /// The few types that this function uses, so that values meet.
    types: &'a [Type],
    /// The values that are available, oldest first.
    pool: Vec<Value>,
    /// Pointers to [`OBJECT_BYTES`] bytes. The first is to a constant.
    objects: Vec<Value>,
    /// Pointers to [`ARRAY_BYTES`] bytes.
    arrays: &'a [Value],
    /// Within a long loop, its counter and a bound on that.
    walker: Option<(Value, u64)>,
    unwind_if: Option<GlobalId>,
    callees: &'a [GlobalId],
    out: GlobalId,
    slots_used: u64,
    statements_left: u32,
}

/// A module with a random function `@f`. The same seed and shape always give the same module.
///
/// `@f` returns one of its values and stores several more in `@out`, where a refinement check sees them.
pub fn random_module(seed: u64, shape: &Shape) -> Module {
    let (mut module, mut rng) = (Module::new(), Rng::with_seed(seed));
    // Stated, so that other tools read the printed module alike.
    module.cx.layout = DataLayout::parse(DataLayout::X86_64).expect("a well-formed layout");
    let types = random_types(&mut rng, shape);
    let mut add_variable = |name: &[u8], bytes: &[u8], is_constant| {
        let contents = module.cx.bytes(bytes);
        let mut global = Global::variable(name, module.cx.const_type(contents), Some(contents));
        global.align = Some(OBJECT_ALIGN);
        global.as_variable_mut().expect("a variable").is_constant = is_constant;
        module.add_global(global).expect("the names differ")
    };
    let out = add_variable(b"out", &[0; (SLOTS * SLOT_BYTES) as usize], false);
    let mut variables = Vec::new();
    for (name, is_constant) in [(&b"table"[..], true), (b"state", false)].into_iter().filter(|_| shape.memory)
    {
        variables.push(add_variable(name, &[(); OBJECT_BYTES as usize].map(|()| rng.u8(..)), is_constant));
    }
    let arrays: Vec<_> = [b"left", b"rest"]
        .into_iter()
        .filter(|_| shape.arrays)
        .map(|name| add_variable(name, &[(); ARRAY_BYTES as usize].map(|()| rng.u8(..)), false))
        .collect();
    let arrays: Vec<_> = arrays.into_iter().map(|id| module.address_of(id).into()).collect();
    let (unwind_if, personality) = shape.exceptions.then(|| exceptions::declare(&mut module)).unzip();
    let mut callees = Vec::new();
    if shape.calls {
        let signature = module.cx.function_type(Type::I32, &[types[0]], false);
        callees.push(module.add_global(Global::function(b"effect", signature)).expect("the names differ"));
    }
    let helpers = [&b"helper"[..], b"second"].map(|name| (name, shape.size / 4, Linkage::Internal));
    let helpers = helpers.into_iter().take(usize::from(shape.calls) * (1 + usize::from(shape.rare)));
    for (name, size, linkage) in helpers.chain([(&b"f"[..], shape.size, Linkage::External)]) {
        let id = declare(&mut module, &mut rng, name, &types, shape.memory);
        module.global_mut(id).linkage = linkage;
        module.global_mut(id).as_function_mut().expect("a function").personality = personality;
        if shape.rare && linkage.is_local() {
            rare::vary_header(&mut module, &mut rng, id);
        }
        let mut function = Function::new(&module, id);
        let entry = function.append_block();
        let (pointers, pool): (Vec<Value>, _) =
            function.args().map(Value::from).partition(|&arg| function.type_of(&module.cx, arg).is_ptr());
        let objects = variables.iter().map(|&id| module.address_of(id).into()).chain(pointers).collect();
        let builder = Builder::at_end(&module, &mut function, entry);
        Generator {
            builder,
            rng: &mut rng,
            shape,
            types: &types,
            pool,
            objects,
            arrays: &arrays,
            walker: None,
            unwind_if,
            callees: &callees,
            out,
            slots_used: 0,
            statements_left: size,
        }
        .body();
        module.set_body(function);
        callees.push(id);
    }
    module
}

fn random_types(rng: &mut Rng, shape: &Shape) -> Vec<Type> {
    let mut types: Vec<_> =
        (0..2).map(|_| Type::int(rng.choice(&shape.widths).copied().unwrap_or(32))).collect();
    types.push(types[0]);
    if rng.u8(..3) == 0 {
        types.extend((0..2).filter_map(|_| rng.choice(&shape.formats)).map(|&format| Type::float(format)));
    }
    if shape.vectors && rng.u8(..3) == 0 {
        let lanes = rng.u32(shape.lanes.clone());
        types.extend([types[0], types[types.len() - 1]].map(|element| Type::vector(element, lanes)));
    }
    types
}

fn declare(module: &mut Module, rng: &mut Rng, name: &[u8], types: &[Type], takes_pointer: bool) -> GlobalId {
    let mut params = types.to_vec();
    params.extend(takes_pointer.then_some(Type::PTR));
    let cx = &module.cx;
    let mut global =
        Global::function(name, cx.function_type(types[rng.usize(..types.len())], &params, false));
    let attrs = params.iter().enumerate().fold(AttrList::EMPTY, |list, (index, ty)| {
        cx.edit_attrs(list, AttrPlace::Param(index), |attrs| {
            if ty.is_ptr() {
                attrs.set(AttrKind::Align, AttrValue::Int(OBJECT_ALIGN.bytes()));
                attrs.set(AttrKind::Dereferenceable, AttrValue::Int(OBJECT_BYTES));
            } else if name == b"f" && rng.bool() {
                attrs.add(AttrKind::NoUndef);
            }
        })
    });
    global.as_function_mut().expect("a function").attrs = attrs;
    module.add_global(global).expect("the names differ")
}

impl Generator<'_> {
    fn chance(&mut self, one_in: u8) -> bool {
        self.rng.u8(..one_in) == 0
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn any_type(&mut self) -> Type {
        self.pick(self.types)
    }
}
