//! Random calls that may unwind, with their handlers.

use quillon_ir::{AttrKind, AttrList, AttrPlace, Const, Flags, Global, GlobalId, Module, Op, Type};

use super::Generator;

/// Declares `@unwind_if`, and a personality routine.
pub(super) fn declare(module: &mut Module) -> (GlobalId, Const) {
    let cx = &module.cx;
    let mut unwind_if = Global::function(b"unwind_if", cx.function_type(Type::VOID, &[Type::I1], false));
    unwind_if.as_function_mut().expect("a function").attrs =
        cx.edit_attrs(AttrList::EMPTY, AttrPlace::Param(0), |attrs| attrs.add(AttrKind::ZeroExt));
    let personality = Global::function(b"__gxx_personality_v0", cx.function_type(Type::I32, &[], true));
    let [unwind_if, personality] =
        [unwind_if, personality].map(|global| module.add_global(global).expect("the names differ"));
    (unwind_if, module.address_of(personality))
}

impl Generator<'_> {
    /// Up to three invokes that share a landing pad, which either rejoins them or resumes.
    pub(super) fn risky_call(&mut self, nesting: u32) {
        let (Some(unwind_if), cx) = (self.unwind_if, &self.builder.module.cx) else { return };
        let (pad, outer, ty) = (self.builder.function.create_block(), self.pool.len(), self.any_type());
        let mut thrown = Vec::new();
        for _ in 0..self.rng.u8(1..4) {
            let call = if self.shape.calls && self.chance(2) {
                self.any_call()
            } else {
                let condition = self.condition(Type::I1);
                self.builder.call(unwind_if, &[condition])
            };
            thrown.push((self.operand(ty), self.current_block()));
            let function = &mut *self.builder.function;
            let (info, next) = (function.op(call).call_info().expect("a call"), function.create_block());
            let (operands, result) =
                ([function.operands(call), &[next.into(), pad.into()]].concat(), function.ty(call));
            function.erase(call);
            let invoke = self.builder.inst(Op::Invoke(info), Flags::empty(), result, &operands);
            self.switch_to(next);
            self.pool.extend((result != Type::VOID).then_some(quillon_ir::Value::from(invoke)));
            self.region(nesting);
        }
        let (returned, join) = ((self.value(ty), self.current_block()), self.builder.function.create_block());
        self.builder.jump(join);
        self.pool.truncate(outer);
        self.switch_to(pad);
        let (phi, cleanup) = (self.builder.phi(ty, &thrown), self.chance(3));
        self.pool.push(phi.into());
        let (clauses, pair) = ([cx.zero(Type::PTR).into()], cx.struct_type(&[Type::PTR, Type::I32], false));
        let exception = self.builder.inst(
            Op::LandingPad { cleanup },
            Flags::empty(),
            pair,
            &clauses[usize::from(cleanup)..],
        );
        self.region(nesting);
        let mut incoming = vec![returned, (self.value(ty), self.current_block())];
        if cleanup {
            self.observe(incoming.remove(1).0);
            self.builder.inst(Op::Resume, Flags::empty(), Type::VOID, &[exception.into()]);
        } else {
            self.builder.jump(join);
        }
        self.pool.truncate(outer);
        self.switch_to(join);
        let phi = self.builder.phi(ty, &incoming);
        self.pool.push(phi.into());
    }
}
