//! What any function may do with a handle. It needs only the start of the frame, which all coroutines share.

use quillon_editing::invoke_to_call;
use quillon_ir::{
    Align, AttrList, Builder, CallInfo, Const, Context, Flags, Function, Global, GlobalId, Inst,
    IntPredicate, Linkage, Module, Op, Type, Value,
};

use crate::intrinsics::{Coro, Intrinsics};
use crate::{Result, require};

/// The offsets of the parts' addresses. The first is null once the coroutine is done.
pub(crate) const RESUME: u64 = 0;
pub(crate) const DESTROY: u64 = 8;
pub(crate) const POINTER_ALIGN: Align = Align::covering(8);

pub(crate) fn promise_offset(align: Align) -> u64 {
    align.round_up(16)
}

pub(crate) fn part_type(cx: &Context) -> Type {
    cx.function_type(Type::VOID, &[Type::PTR], false)
}

pub(crate) fn field(b: &mut Builder<'_>, frame: Value, offset: u64) -> Value {
    b.offset(Flags::INBOUNDS, frame, offset as i64)
}

pub(crate) fn load_pointer(b: &mut Builder<'_>, frame: Value, offset: u64) -> Value {
    let address = field(b, frame, offset);
    b.load(Type::PTR, address, POINTER_ALIGN).into()
}

/// Makes a call or an invoke lead somewhere else, keeping its handle and its targets.
pub(crate) fn redirect(body: &mut Function, call: Inst, info: CallInfo, result: Type, operands: &[Value]) {
    let targets = body.operands(call).iter().filter(|operand| operand.as_block().is_some());
    let operands: Vec<_> = operands.iter().chain(targets).copied().collect();
    let op = if body.op(call).is_terminator() { Op::Invoke(info) } else { Op::Call(info) };
    body.redefine(call, op, result, &operands);
}

/// Adds a global that no other module sees, under its name or else one like it.
pub(crate) fn add_internal(module: &mut Module, name: &[u8], make: impl Fn(&[u8]) -> Global) -> GlobalId {
    let names =
        (0u32..).map(|n| if n == 0 { name.into() } else { [name, format!(".{n}").as_bytes()].concat() });
    let mut attempts = names.map(|name| {
        let mut global = make(&name);
        global.linkage = Linkage::Internal;
        module.add_global(global)
    });
    attempts.find_map(|attempt| attempt.ok()).expect("some name is free")
}

/// The frame of a coroutine that does nothing and is never done.
fn noop_frame(module: &mut Module) -> GlobalId {
    let ty = part_type(&module.cx);
    let nothing = add_internal(module, b"coro.noop", |name| Global::function(name, ty));
    let mut body = Function::new(module, nothing);
    let entry = body.append_block();
    Builder::at_end(module, &mut body, entry).ret(None);
    module.set_body(body);
    // The third word is room for an empty promise.
    let ty = module.cx.array_type(Type::PTR, 3);
    let words = module.cx.aggregate(ty, &[Const::global(nothing), Const::global(nothing), Const::NULL]);
    let frame = add_internal(module, b"coro.noop.frame", |name| Global::variable(name, ty, Some(words)));
    module.global_mut(frame).as_variable_mut().expect("a variable").is_constant = true;
    frame
}

/// Lowers the calls on handles, and leaves as invokes only those of the others that can unwind.
pub(crate) fn lower(
    module: &mut Module,
    intrinsics: &Intrinsics,
    body: &mut Function,
    noop: &mut Option<GlobalId>,
) -> Result<()> {
    for (call, kind) in intrinsics.calls(body) {
        let unwinds = matches!(kind, Coro::Resume | Coro::Destroy | Coro::Await | Coro::AwaitAndTransfer);
        if !unwinds && matches!(body.op(call), Op::Invoke(_)) {
            invoke_to_call(module, body, call);
        }
        let handle = body.operand(call, 0);
        let result = match kind {
            Coro::Resume | Coro::Destroy => {
                let offset = if kind == Coro::Resume { RESUME } else { DESTROY };
                let part = load_pointer(&mut Builder::before(module, body, call), handle, offset);
                let attrs = body.op(call).call_attrs().unwrap_or(AttrList::EMPTY);
                let info = CallInfo { attrs, ..CallInfo::new(part_type(&module.cx)) };
                redirect(body, call, info, Type::VOID, &[handle, part]);
                continue;
            }
            Coro::Done => {
                let mut b = Builder::before(module, body, call);
                let resume = load_pointer(&mut b, handle, RESUME);
                b.icmp(IntPredicate::Eq, resume, Const::NULL)
            }
            Coro::Promise => {
                let [align, is_to_frame] = [1, 2].map(|index| number(&module.cx, body, call, index));
                let align = Align::new(align?.max(1));
                require(align.is_some(), call, "the alignment of a promise must be a power of two")?;
                let offset = align.map_or(0, promise_offset) as i64;
                let offset = if is_to_frame? == 0 { offset } else { -offset };
                Builder::before(module, body, call).offset(Flags::empty(), handle, offset)
            }
            Coro::Noop => Const::global(*noop.get_or_insert_with(|| noop_frame(module))).into(),
            Coro::Unknown => {
                let callee = body.callee(call).and_then(Value::as_global).expect("an intrinsic is called");
                let name = module.global(callee).display_name();
                return Err((
                    Some(call),
                    format!("`{name}` is not supported: only C++20's kind of coroutine is"),
                ));
            }
            _ => continue,
        };
        body.replace_and_erase(call, result);
    }
    Ok(())
}

/// An argument that must be a constant.
pub(crate) fn number(cx: &Context, body: &Function, call: Inst, index: usize) -> Result<u64> {
    let number = body.operand(call, index).as_const().and_then(|constant| cx.as_u64(constant));
    number.ok_or_else(|| {
        (Some(call), format!("argument {} of this coroutine intrinsic must be a constant", index + 1))
    })
}
