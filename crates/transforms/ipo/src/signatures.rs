//! The `deadargelim` and `argpromotion` passes, which change a local function's signature and all its calls.
//!
//! Callees go first, so an argument that was only handed on is dead, or only loaded from, by its own turn.

use quillon_editing::{Changed, ModuleContext, erase_dead_recursively};
use quillon_ir::{
    Align, AttrKind, AttrList, AttrListData, AttrPlace, AttrSet, Builder, CallInfo, Copies, Flags, Function,
    GlobalId, Inst, MdKind, Metadata, ModRef, Module, Op, Promises, Type, Value,
};
use smallvec::SmallVec;

use crate::calls::Calls;
use crate::constant_calls::PASSED_SPECIALLY;

/// The most values that one pointer becomes, and the most arguments that promotion may lead to.
const MAX_PARTS: usize = 3;
const MAX_PROMOTED_ARGS: usize = 6;

/// A scalar that a callee loads at a constant offset from an argument.
#[derive(Clone, Copy)]
struct Part {
    offset: i64,
    ty: Type,
    align: Align,
}

/// What becomes of one parameter.
enum Fate {
    Kept,
    Dropped,
    /// The callers load the parts. Each load of the callee is listed with the index of its part.
    Promoted(SmallVec<[Part; MAX_PARTS]>, Vec<(Inst, usize)>),
}

struct Plan {
    params: Vec<Fate>,
    drops_result: bool,
}

/// The `deadargelim` pass.
pub fn remove_dead_arguments(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    rewrite_signatures(module, cx, false)
}

/// The `argpromotion` pass. It removes dead arguments and results too.
pub fn promote_arguments(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    rewrite_signatures(module, cx, true)
}

fn rewrite_signatures(module: &mut Module, cx: &mut ModuleContext<'_>, promotes: bool) -> Changed {
    if !crate::calls::has_discardable_function(module) {
        return Changed::Nothing;
    }
    let (mut calls, mut copies, mut count) = (Calls::new(module), Copies::default(), 0);
    for id in calls.bottom_up() {
        let is_fixed =
            module.cx.signature(module.global(id).value_type).variadic || !calls.is_closed(module, id);
        let Some(plan) =
            module.body(id).filter(|_| !is_fixed).and_then(|body| Plan::of(module, &calls, body, promotes))
        else {
            continue;
        };
        count += 1;
        let signature = plan.signature(module, id);
        calls.edit(module, cx, id, |module, body, call| plan.rewrite_call(module, body, call, signature));
        let attrs = plan.attributes(module, module.function_attrs(id));
        let Some(old) = module.take_body(id) else { continue };
        // A debugger must neither call it nor read its result.
        let mut attachments = module.global(id).attachments;
        if module.cx.attachment(attachments, MdKind::DBG).is_some() {
            let empty = module.cx.add_metadata(Metadata::Tuple { distinct: false, operands: [].into() });
            attachments = module.cx.with_attachment(attachments, MdKind::CHANGED_SIGNATURE, Some(empty));
        }
        let global = module.global_mut(id);
        (global.value_type, global.attachments) = (signature, attachments);
        global.as_function_mut().into_iter().for_each(|header| header.attrs = attrs);
        let new = plan.rebuild(module, &old, &mut copies);
        let image = |inst: Inst| old.block_of(inst).and(copies.value(inst)?.as_inst());
        calls.renumber(id, (0..old.inst_capacity() as u32).map(Inst::from_u32).map(image).collect());
        module.set_body(new);
        cx.edited.insert(id);
    }
    cx.count("signatures changed", count);
    Changed::Cfg.when(count > 0)
}

impl Plan {
    fn of(module: &Module, calls: &Calls, body: &Function, promotes: bool) -> Option<Self> {
        let id = body.id();
        let own_calls: Vec<_> =
            calls.of(module, id).filter(|site| site.0.id() == id).map(|site| site.1).collect();
        let attrs = |arg: Inst| module.attrs_of(id, AttrPlace::Param(arg.as_u32() as usize));
        if body.args().any(|arg| attrs(arg).has_any(&PASSED_SPECIALLY[1..])) {
            return None;
        }
        let is_dead = |arg: Inst| {
            let handed_on =
                own_calls.iter().filter(|&&call| body.operand(call, arg.as_u32() as usize) == arg.into());
            handed_on.count() == body.use_count(arg) as usize
        };
        let mut params: Vec<_> =
            body.args().map(|arg| if is_dead(arg) { Fate::Dropped } else { Fate::Kept }).collect();
        if promotes && own_calls.is_empty() {
            let mut count = params.iter().filter(|fate| matches!(fate, Fate::Kept)).count();
            for arg in body
                .args()
                .take(MAX_PROMOTED_ARGS * 2)
                .filter(|&arg| body.ty(arg) == Type::PTR && !is_dead(arg))
            {
                if let Some(Fate::Promoted(parts, loads)) = promotion(module, body, arg)
                    && count - 1 + parts.len() <= count.max(MAX_PROMOTED_ARGS)
                {
                    count = count - 1 + parts.len();
                    params[arg.as_u32() as usize] = Fate::Promoted(parts, loads);
                }
            }
        }
        let drops_result = module.cx.signature(module.global(id).value_type).result != Type::VOID
            && calls.of(module, id).all(|(caller, call)| caller.use_count(call) == 0);
        (drops_result || params.iter().any(|fate| !matches!(fate, Fate::Kept)))
            .then_some(Self { params, drops_result })
    }

    fn signature(&self, module: &Module, id: GlobalId) -> Type {
        let old = module.cx.signature(module.global(id).value_type);
        let mut params = Vec::new();
        for (fate, &ty) in self.params.iter().zip(&old.params) {
            match fate {
                Fate::Kept => params.push(ty),
                Fate::Dropped => {}
                Fate::Promoted(parts, _) => params.extend(parts.iter().map(|part| part.ty)),
            }
        }
        module.cx.function_type(if self.drops_result { Type::VOID } else { old.result }, &params, false)
    }

    /// The attributes of the function or of a call, for the new signature.
    fn attributes(&self, module: &Module, old: AttrList) -> AttrList {
        let (cx, old) = (&module.cx, module.cx.attr_list(old));
        let without = |set: AttrSet, kinds: &[AttrKind]| {
            if !cx.attrs(set).has_any(kinds) {
                return set;
            }
            let mut attrs = cx.attrs(set).clone();
            kinds.iter().for_each(|&kind| attrs.remove(kind));
            cx.intern_attrs(attrs)
        };
        let mut new = AttrListData {
            function: without(old.function, &[AttrKind::AllocSize, AttrKind::AllocKind]),
            result: if self.drops_result { AttrSet::EMPTY } else { old.result },
            ..AttrListData::default()
        };
        for (index, fate) in self.params.iter().enumerate() {
            match fate {
                // `sret` is only allowed among the first two parameters, and no caller relies on it.
                Fate::Kept => new.params.push(without(
                    old.get(AttrPlace::Param(index)),
                    &[AttrKind::Returned, AttrKind::StructRet],
                )),
                Fate::Dropped => {}
                Fate::Promoted(parts, _) => new.params.extend(parts.iter().map(|_| AttrSet::EMPTY)),
            }
        }
        cx.intern_attr_list(new)
    }

    fn rewrite_call(&self, module: &Module, body: &mut Function, call: Inst, signature: Type) {
        let Some(info) = body.op(call).call_info() else { return };
        let old = SmallVec::<[Value; 8]>::from_slice(body.operands(call));
        let mut operands = SmallVec::<[Value; 8]>::new();
        for (fate, &arg) in self.params.iter().zip(&old) {
            match fate {
                Fate::Kept => operands.push(arg),
                Fate::Dropped => {}
                Fate::Promoted(parts, _) => operands.extend(parts.iter().map(|part| {
                    let mut builder = Builder::before(module, body, call);
                    let address = builder.offset(Flags::empty(), arg, part.offset);
                    Value::from(builder.load(part.ty, address, part.align))
                })),
            }
        }
        operands.extend_from_slice(&old[self.params.len()..]);
        let info = CallInfo { signature, attrs: self.attributes(module, info.attrs), ..info };
        let op = if body.op(call).is_terminator() { Op::Invoke(info) } else { Op::Call(info) };
        let (flags, attachments) = (body.flags(call), body.attachments(call));
        if self.drops_result {
            if body.records_of(call).next().is_some() {
                body.index_users();
                body.replace_all_uses(call, module.cx.poison(body.ty(call)));
            }
            body.set_name(call.into(), b"");
            body.redefine(call, op, Type::VOID, &operands);
        } else {
            body.redefine(call, op, body.ty(call), &operands);
            body.set_flags(call, flags);
            body.set_attachments(call, attachments);
        }
        erase_dead_recursively(module, body, old);
    }

    /// A copy of the body with the arguments that the module now declares.
    fn rebuild(&self, module: &Module, old: &Function, copies: &mut Copies) -> Function {
        let mut new = Function::new(module, old.id());
        let (mut next, mut args, mut loaded) = (0, Vec::new(), Vec::new());
        for (arg, fate) in old.args().zip(&self.params) {
            args.push(if let Fate::Kept = fate {
                new.arg(next)
            } else {
                module.cx.poison(old.ty(arg)).into()
            });
            match fate {
                Fate::Kept => {
                    new.set_name(new.arg(next), old.name(arg.into()));
                    next += 1;
                }
                Fate::Dropped => {}
                Fate::Promoted(parts, loads) => {
                    loaded.extend(loads.iter().map(|&(load, part)| (load, new.arg(next + part))));
                    next += parts.len();
                }
            }
        }
        new.index_users();
        let same =
            |new: &mut Function, loc| old.location(loc).map_or(loc, |&location| new.add_location(location));
        new.copy_blocks(&module.cx, (old, old.args().zip(args)), old.blocks(), None, same, copies);
        for (load, arg) in loaded {
            copies
                .value(load)
                .and_then(Value::as_inst)
                .into_iter()
                .for_each(|load| new.replace_and_erase(load, arg));
        }
        for block in old.blocks().filter_map(|block| copies.block(block)).filter(|_| self.drops_result) {
            let last = new.terminator(block);
            if new.op(last) == Op::Ret {
                let result = new.operand(last, 0);
                new.truncate_operands(last, 0);
                erase_dead_recursively(module, &mut new, [result]);
            }
        }
        new
    }
}

/// The parts that callers can load instead, if an argument is only loaded from.
fn promotion(module: &Module, body: &Function, arg: Inst) -> Option<Fate> {
    let (cx, id) = (&module.cx, body.id());
    let attrs = module.attrs_of(id, AttrPlace::Param(arg.as_u32() as usize));
    // Inference has already looked at every use, which saves looking at most functions again.
    (attrs.has(AttrKind::ReadOnly) && !attrs.has(AttrKind::ByVal)).then_some(())?;
    let promises = Promises::of_attrs(module, attrs);
    let is_constant = attrs.has(AttrKind::NoAlias)
        || !module.attrs_of(id, AttrPlace::Function).memory().any().contains(ModRef::WRITE);
    let offset_of = |address: Value| match address.as_inst().map(|inst| (body.op(inst), body.operands(inst)))
    {
        Some((Op::Gep(source), [base, indices @ ..])) if *base == arg.into() => {
            cx.gep_offset(source, indices.iter().copied())
        }
        _ => (address == arg.into()).then_some(0),
    };

    let (mut parts, mut loads) = (SmallVec::<[Part; MAX_PARTS]>::new(), Vec::new());
    // Whether the instruction at hand is sure to run, and to see memory as the caller left it.
    let mut is_early = true;
    // The uses of the argument, and of offsets from it, that are not accounted for.
    let mut unexplained = i64::from(body.use_count(arg));
    for inst in body.all_insts() {
        match body.op(inst) {
            Op::Gep(_) if offset_of(inst.into()).is_some() => {
                unexplained += i64::from(body.use_count(inst)) - 1
            }
            Op::Load(access) if let Some(offset) = offset_of(body.operand(inst, 0)) => {
                let ty = body.ty(inst);
                (access.is_plain() && ty.is_scalar() && cx.bits_of(ty) <= 64 && (is_constant || is_early))
                    .then_some(())?;
                let part = parts
                    .iter()
                    .position(|part| (part.offset, part.ty) == (offset, ty))
                    .unwrap_or(parts.len());
                if part == parts.len() {
                    let end = u64::try_from(offset).ok()?.checked_add(cx.store_size_of(ty))?;
                    (part < MAX_PARTS && (is_early || end <= promises.dereferenceable())).then_some(())?;
                    let is_aligned = promises.align() >= access.align
                        && offset.unsigned_abs().is_multiple_of(access.align.bytes());
                    parts.push(Part {
                        offset,
                        ty,
                        align: if is_early || is_aligned { access.align } else { Align::ONE },
                    });
                }
                loads.push((inst, part));
                unexplained -= 1;
            }
            op => {
                is_early = is_early
                    && !op.is_terminator()
                    && !body.may_write(module, inst)
                    && body.always_continues(module, inst)
            }
        }
    }
    (unexplained == 0).then_some(Fate::Promoted(parts, loads))
}
