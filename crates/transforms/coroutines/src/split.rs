//! The steps of splitting one coroutine, and the instructions that keep its frame.

use cranelift_entity::EntitySet;
use quillon_editing::{SsaUpdater, fold_trivial_phis};
use quillon_ir::{
    AttrKind, AttrList, AttrPlace, AttrValue, Builder, CastOp, Const, Flags, Function, Global, GlobalId,
    Inst, Intrinsic, Module, Op, Position, Type, Value,
};

use crate::debug::{self, Scopes, Variables};
use crate::frame::Frame;
use crate::handles::{DESTROY, POINTER_ALIGN, RESUME, add_internal, field, load_pointer, part_type};
use crate::intrinsics::{Coro, Intrinsics};
use crate::objects::{frame_objects, is_marker};
use crate::parts::Part;
use crate::shape::{Shape, Way, just_after, remove_unreachable};
use crate::{Result, require};

/// What the three functions are made from.
struct Plan {
    shape: Shape,
    frame: Frame,
    variables: Variables,
    /// Whether the frame's address is kept on the stack, where a debugger always finds it.
    keeps_address: bool,
}

/// Turns a coroutine into its ramp and adds its parts to the module. Returns the size of its frame.
pub(crate) fn split(
    module: &mut Module,
    intrinsics: &Intrinsics,
    body: &mut Function,
    optimises: bool,
) -> Result<u64> {
    let shape = Shape::of(module, intrinsics, body)?;
    let mut parts = [Way::Resume, Way::Destroy].map(|way| Part::new(module, body, &shape, way));
    let restarts = parts.iter().any(|part| part.runs(shape.begin));
    require(!restarts, shape.begin, "`llvm.coro.begin` cannot come after a suspension")?;

    let is_remade = |inst| {
        body.is_static_alloca(&module.cx, inst)
            || intrinsics.called_by(body, inst).is_some_and(|kind| kind != Coro::Free)
    };
    let mut spilled = EntitySet::new();
    spilled.extend(
        body.args()
            .chain(body.all_insts())
            .filter(|&inst| !is_remade(inst) && parts.iter().any(|part| !part.distant_uses(inst).is_empty())),
    );
    let objects = frame_objects(module, body, &shape, &mut parts, &spilled)?;
    objects.iter().for_each(|object| _ = spilled.remove(object.inst));
    let frame = Frame::new(&module.cx, body, &shape, objects, spilled.iter().collect(), optimises)?;
    let variables = Variables::take(body, &mut parts, &shape, &frame);
    let plan = Plan { shape, frame, variables, keeps_address: !optimises };

    let ids =
        [&b".resume"[..], b".destroy"].map(|suffix| declare_part(module, body.id(), suffix, &plan.frame));
    for (mut part, id) in parts.into_iter().zip(ids) {
        plan.finish_part(module, &mut part);
        module.set_body(transfer(module, body, &part, id));
    }
    plan.finish_ramp(module, body, ids);
    let mut attrs = module.cx.edit_attrs(module.function_attrs(body.id()), AttrPlace::Function, |attrs| {
        attrs.remove(AttrKind::PresplitCoroutine);
    });
    for index in 0..body.args().len() {
        // A part may use an argument while the ramp still runs.
        attrs = module.cx.edit_attrs(attrs, AttrPlace::Param(index), |attrs| attrs.remove(AttrKind::NoAlias));
    }
    module.global_mut(body.id()).as_function_mut().expect("a function").attrs = attrs;
    Ok(plan.frame.size)
}

fn declare_part(module: &mut Module, coroutine: GlobalId, suffix: &[u8], frame: &Frame) -> GlobalId {
    use AttrKind::*;
    let cx = &module.cx;
    let attrs = cx.edit_attrs(AttrList::EMPTY, AttrPlace::Function, |attrs| {
        *attrs = module.attrs_of(coroutine, AttrPlace::Function).clone();
        let of_the_ramp =
            [PresplitCoroutine, AlwaysInline, NoReturn, NoUnwind, WillReturn, Memory, AllocSize, AllocKind];
        of_the_ramp.into_iter().for_each(|kind| attrs.remove(kind));
    });
    let attrs = cx.edit_attrs(attrs, AttrPlace::Param(0), |attrs| {
        attrs.add(NoUndef);
        attrs.add(NonNull);
        attrs.set(Align, AttrValue::Int(frame.align.bytes()));
    });
    let (ty, personality, ramp) = (part_type(cx), module.personality(coroutine), module.global(coroutine));
    let (name, align) = ([ramp.name(), suffix].concat(), ramp.align);
    add_internal(module, &name, |name| {
        let mut global = Global::function(name, ty);
        let header = global.as_function_mut().expect("a function");
        (header.attrs, header.personality, global.align) = (attrs, personality, align);
        global
    })
}

/// Copies what is reachable in a part to a function of its own.
fn transfer(module: &Module, coroutine: &Function, part: &Part, id: GlobalId) -> Function {
    let mut body = Function::new(module, id);
    body.index_users();
    let mut scopes = Scopes::new(module, coroutine, &mut body);
    let mut search = quillon_cfg::DepthFirst::default();
    search.compute(&part.body);
    let translate = |body: &mut Function, loc| {
        part.body
            .location(loc)
            .map_or(loc, |&location| body.add_location(scopes.location(&module.cx, location)))
    };
    let (source, blocks) = ((&part.body, [(part.frame, body.arg(0))]), search.reverse_post_order());
    body.copy_blocks(&module.cx, source, blocks.iter().copied(), None, translate, &mut Default::default());
    for block in body.blocks().collect::<Vec<_>>() {
        fold_trivial_phis(module, &mut body, block);
    }
    scopes.adopt(&module.cx, &mut body);
    body
}

impl Plan {
    fn finish_part(&self, module: &Module, part: &mut Part) {
        let (frame, dispatch) = (part.frame(), part.body.terminator(part.body.entry()));
        let mut updater = SsaUpdater::default();
        let mut reloads = hashbrown::HashMap::new();
        for &value in &self.frame.values {
            let (ty, uses) = (part.body.ty(value), part.distant_uses(value));
            updater.start(ty);
            part.body.block_of(value).into_iter().for_each(|home| updater.define(home, value.into()));
            for landing in part.landings_of_value(value) {
                let jump = part.body.terminator(landing);
                let mut b = Builder::before(module, &mut part.body, jump);
                let address = field(&mut b, frame, self.frame.offsets[value]);
                let reload = b.load(ty, address, module.cx.align_of(ty)).into();
                updater.define(landing, reload);
                reloads.insert((landing, value), reload);
            }
            uses.into_iter().for_each(|operand| updater.rewrite_use(module, &mut part.body, operand));
        }

        let body = &mut part.body;
        let old_entry = body.next_block(body.entry()).expect("the coroutine's entry follows");
        let slots: Vec<_> =
            body.insts(old_entry).filter(|&inst| matches!(body.op(inst), Op::Alloca { .. })).collect();
        for slot in slots {
            let is_used = body
                .users(slot)
                .any(|user| body.block_of(user).is_some_and(|at| part.dominators.is_reachable(at)));
            if is_used && body.alloca_size(&module.cx, slot).is_some() {
                body.place(slot, Position::Before(dispatch));
            }
        }
        body.replace_all_uses(self.shape.begin, frame);
        let addresses = self.enter(&mut Builder::before(module, body, dispatch), frame);
        for (object, address) in self.frame.objects.iter().zip(addresses) {
            body.replace_and_erase(object.inst, address);
        }
        if body.op(dispatch) == Op::Switch {
            let mut b = Builder::before(module, body, dispatch);
            let address = field(&mut b, frame, self.frame.index_offset);
            let index = b.load(self.frame.index_type, address, module.cx.align_of(self.frame.index_type));
            let index = b.resize(CastOp::ZExt, index.into(), Type::I32);
            body.set_operand(dispatch, 0, index);
        }
        debug::forget_distant_values(module, part);
        self.variables.restore(part, &reloads);
        let runs =
            |body: &Function, inst| body.block_of(inst).is_some_and(|at| part.dominators.is_reachable(at));
        let defined: Vec<_> =
            self.frame.values.iter().copied().filter(|&value| runs(&part.body, value)).collect();
        self.keep_frame(module, &mut part.body, frame, &defined, &self.shape.ends);
    }

    fn finish_ramp(&self, module: &Module, body: &mut Function, parts: [GlobalId; 2]) {
        let Self { shape, frame: layout, .. } = self;
        let (cx, begin) = (&module.cx, shape.begin);
        let has_frame = |body: &Function, inst| shape.dominators.available_at(body, begin.into(), inst);
        let (late, early): (Vec<Inst>, Vec<Inst>) = layout
            .values
            .iter()
            .partition(|&&value| body.block_of(value).is_some() && has_frame(body, value));
        let ends: Vec<_> = shape.ends.iter().copied().filter(|end| has_frame(body, end.0)).collect();

        let memory = body.operand(begin, 1);
        let mut b = Builder::before(module, body, begin);
        let mut frame = memory;
        if let Some(offset) = layout.memory_offset {
            let beyond = b.offset(Flags::empty(), memory, layout.align.bytes() as i64 - 1);
            let mask = cx.int(Type::I64, -(layout.align.bytes() as i64)).into();
            frame = b.intrinsic(Intrinsic::PtrMask, Type::PTR, &[beyond, mask]).into();
            store(&mut b, memory, frame, offset);
        }
        store(&mut b, Const::global(parts[0]).into(), frame, RESUME);
        store(&mut b, Const::global(parts[1]).into(), frame, DESTROY);
        early.into_iter().for_each(|value| store(&mut b, value.into(), frame, layout.offsets[value]));
        let addresses = self.enter(&mut b, frame);
        for (object, address) in layout.objects.iter().zip(addresses) {
            if !object.is_copied {
                body.replace_and_erase(object.inst, address);
                continue;
            }
            for operand in
                body.uses(object.inst).filter(|operand| has_frame(body, operand.user)).collect::<Vec<_>>()
            {
                body.set_operand(operand.user, operand.index, address);
            }
            let args = [
                address,
                object.inst.into(),
                cx.int(Type::I64, object.size as i64).into(),
                Const::FALSE.into(),
            ];
            Builder::before(module, body, begin).intrinsic(Intrinsic::Memcpy, Type::VOID, &args);
        }
        body.replace_all_uses(begin, frame);
        shape.decide_role(module, body, true);
        self.keep_frame(module, body, frame, &late, &ends);
        remove_unreachable(module, body);
    }

    /// Makes the addresses of the frame's objects, which no longer have lifetimes, and describes their variables.
    fn enter(&self, b: &mut Builder<'_>, frame: Value) -> Vec<Value> {
        let slot = self.keeps_address.then(|| {
            let start = b.function.start_of(b.function.entry());
            let slot = Builder::at(b.module, b.function, start).alloca(Type::PTR, POINTER_ALIGN).into();
            b.store(frame, slot, POINTER_ALIGN);
            slot
        });
        self.variables.declare(b, frame, slot);
        let address = |object: &crate::objects::Object| {
            let markers = b.function.users(object.inst).filter(|&user| is_marker(b.function.op(user)));
            markers.collect::<Vec<_>>().into_iter().for_each(|marker| b.function.erase(marker));
            field(b, frame, self.frame.offsets[object.inst])
        };
        self.frame.objects.iter().map(address).collect()
    }

    /// Stores `values` and the progress of the coroutine to the frame, and lowers the intrinsics that are left.
    fn keep_frame(
        &self,
        module: &Module,
        body: &mut Function,
        frame: Value,
        values: &[Inst],
        ends: &[(Inst, bool)],
    ) {
        let Self { shape, frame: layout, .. } = self;
        for &value in values {
            let (position, loc) = (just_after(body, value), body.loc(value));
            store(
                &mut Builder { module, function: body, position, loc },
                value.into(),
                frame,
                layout.offsets[value],
            );
        }
        let mut mark = |at: Inst, index: Option<usize>, is_done: bool| {
            let mut b = Builder::before(module, body, at);
            if let Some(index) = index {
                store(
                    &mut b,
                    module.cx.int(layout.index_type, index as i64).into(),
                    frame,
                    layout.index_offset,
                );
            }
            if is_done {
                store(&mut b, Const::NULL.into(), frame, RESUME);
            }
        };
        for (index, suspension) in shape.suspensions.iter().enumerate() {
            mark(suspension.save, (shape.suspensions.len() > 1).then_some(index), suspension.is_final);
        }
        // A coroutine that an exception leaves counts as being at its final suspension.
        let last = shape.suspensions.iter().position(|suspension| suspension.is_final);
        ends.iter().filter(|end| end.1).for_each(|end| mark(end.0, last, true));

        for &(inst, kind) in &shape.calls {
            let ty = body.ty(inst);
            let result = match (kind, layout.memory_offset) {
                (Coro::Size, _) => module.cx.int(ty, layout.size as i64).into(),
                (Coro::Align, _) => module.cx.int(ty, layout.align.bytes() as i64).into(),
                (Coro::Free, None) => body.operand(inst, 1),
                (Coro::Free, Some(offset)) => {
                    let handle = body.operand(inst, 1);
                    load_pointer(&mut Builder::before(module, body, inst), handle, offset)
                }
                _ => continue,
            };
            body.replace_all_uses(inst, result);
        }
        shape.calls.iter().for_each(|&(inst, _)| body.erase(inst));
    }
}

fn store(b: &mut Builder<'_>, value: Value, frame: Value, offset: u64) {
    let address = field(b, frame, offset);
    b.store(value, address, b.module.cx.align_of(b.type_of(value)));
}
