//! The `function-attrs` and `inferattrs` passes: attributes that a body, or a library function's name, implies.
//!
//! Only an exact definition is trusted. A function's calls of itself are assumed to have the attribute that is
//! being proved; other members of its component count with what they have so far.

use hashbrown::HashMap;
use quillon_alias::{AliasCache, Aliases, ObjectKind, for_each_pointer_use};
use quillon_editing::{Changed, Dominators, ModuleContext, PassContext};
use quillon_ir::{
    AttrKind, AttrList, AttrPlace, AttrSet, AttrValue, Attrs, Captures, Const, Function, Inst, Intrinsic,
    MemoryEffects, MemoryKind, ModRef, Module, Op, Ordering, Value,
};
use quillon_target::LibFunc;
use quillon_values::Values;
use smallvec::SmallVec;

use crate::Visit;

/// How many uses of one pointer, and how many values that reach a `ret`, are looked at.
const MAX_USES: usize = 400;
const MAX_RESULTS: usize = 16;

type Kinds = SmallVec<[AttrKind; 8]>;

/// What was found for one place of the attribute list.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Facts {
    Function(Kinds, MemoryEffects),
    Result(Kinds),
    Pointer(ModRef, Captures),
}

#[derive(Default)]
struct Inference {
    aliases: AliasCache,
    /// A module has few distinct sets, and editing one is slow.
    edited: HashMap<(AttrSet, Facts), AttrSet>,
}

/// The `inferattrs` pass.
pub fn infer_library_attrs(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    // A function that was built without some builtins must not learn of them through a shared declaration.
    let restricts = |&id: &_| {
        let strings = module.attrs_of(id, AttrPlace::Function).strings();
        strings.iter().any(|entry| module.cx.str(entry.0).starts_with(b"no-builtin"))
    };
    let mut restricted: Vec<_> = module.definitions().filter(restricts).collect();
    restricted.dedup_by_key(|&mut id| module.cx.attr_list(module.function_attrs(id)).function);
    let mut count = 0;
    for &id in module.globals().iter().filter(|&&id| module.global(id).is_declaration()) {
        if let Some(function) = LibFunc::of(module, id)
            && !module.attrs_of(id, AttrPlace::Function).has_any(&[AttrKind::NoBuiltin, AttrKind::OptNone])
            && restricted.iter().all(|&caller| function.is_available(module, caller))
        {
            module.publish_attrs(id, function.add_attributes(&module.cx, module.function_attrs(id)));
            count += 1;
        }
    }
    cx.count("declarations described", count);
    Changed::Instructions.when(count > 0)
}

/// The `function-attrs` pass. It changes no instruction.
pub fn infer_function_attrs(
    function: &mut Function,
    cx: &mut PassContext<'_>,
    visit: &mut Visit<'_>,
) -> Changed {
    let (module, id) = (cx.module, function.id());
    let is_opaque =
        module.attrs_of(id, AttrPlace::Function).has_any(&[AttrKind::Naked, AttrKind::PresplitCoroutine]);
    if visit.is_exact(module, id) && !is_opaque {
        let new = cx.with_scratch(|cx, inference: &mut Inference| inference.run(function, cx));
        if new != module.function_attrs(id) {
            visit.publish(module, id, new);
            cx.count("functions described", 1);
        }
    }
    Changed::Nothing
}

impl Inference {
    fn run(&mut self, function: &Function, cx: &mut PassContext<'_>) -> AttrList {
        let (module, old) = (cx.module, cx.module.function_attrs(function.id()));
        let survey = Survey::of(module, function);
        let mut memory = module.cx.attrs_at(old, AttrPlace::Function).memory();
        if !survey.touches_everything {
            let dominators = cx.analysis::<Dominators>(function);
            self.aliases.clear();
            memory =
                memory & memory_effects(&mut Aliases::new(module, function, &dominators, &mut self.aliases));
        }
        let mut kinds = survey.kinds;
        let must_progress = module.attrs_of(function.id(), AttrPlace::Function).has(AttrKind::MustProgress);
        if must_progress && !memory.any().contains(ModRef::WRITE)
            || survey.calls_return && !has_cycle(function, cx)
        {
            kinds.push(AttrKind::WillReturn);
        }

        let mut list = module.cx.attr_list(old).clone();
        let mut note = |place, facts: Facts| {
            let edit = |(set, facts): &(AttrSet, Facts)| {
                module.cx.intern_attrs(facts.added_to(module.cx.attrs(*set)))
            };
            list.set(place, *self.edited.entry((list.get(place), facts)).or_insert_with_key(edit));
        };
        note(AttrPlace::Function, Facts::Function(kinds, memory));
        note(AttrPlace::Result, Facts::Result(result_kinds(module, function, &survey.results)));
        for arg in function.args().filter(|&arg| function.ty(arg).is_ptr()) {
            let (access, captures) = pointer_facts(module, function, arg);
            note(AttrPlace::Param(arg.as_u32() as usize), Facts::Pointer(access, captures));
        }
        if list == *module.cx.attr_list(old) { old } else { module.cx.intern_attr_list(list) }
    }
}

impl Facts {
    fn added_to(&self, attrs: &Attrs) -> Attrs {
        use AttrKind::*;
        let mut attrs = attrs.clone();
        match *self {
            Self::Function(ref kinds, memory) => {
                kinds.iter().for_each(|&kind| attrs.add(kind));
                if memory != MemoryEffects::ANY {
                    attrs.set(Memory, AttrValue::Int(memory.bits()));
                }
            }
            Self::Result(ref kinds) => kinds.iter().for_each(|&kind| attrs.add(kind)),
            // The call itself writes such an argument.
            Self::Pointer(..) if attrs.has_any(&[InAlloca, Preallocated]) => {}
            Self::Pointer(mut access, captures) => {
                let (other, result) = attrs.captures();
                if (other & captures, result & captures) != (other, result) {
                    attrs.set_captures(other & captures, result & captures);
                }
                let limits =
                    [(ReadNone, ModRef::empty()), (ReadOnly, ModRef::READ), (WriteOnly, ModRef::WRITE)];
                limits.iter().filter(|limit| attrs.has(limit.0)).for_each(|limit| access &= limit.1);
                for (kind, limit) in limits {
                    if access == limit { attrs.add(kind) } else { attrs.remove(kind) }
                }
                if !access.contains(ModRef::WRITE) {
                    attrs.remove(Writable);
                }
            }
        }
        attrs
    }
}

/// What one look at each instruction finds.
struct Survey {
    kinds: Kinds,
    /// Whether all its calls end, and none is of itself.
    calls_return: bool,
    touches_everything: bool,
    results: SmallVec<[Value; 4]>,
}

impl Survey {
    fn of(module: &Module, function: &Function) -> Self {
        use AttrKind::*;
        let kinds = Kinds::from_slice(&[NoUnwind, NoFree, NoSync, NoRecurse, NoReturn]);
        let mut survey =
            Self { kinds, calls_return: true, touches_everything: false, results: SmallVec::new() };
        for inst in function.all_insts() {
            match function.op(inst) {
                Op::Call(_) | Op::Invoke(_) | Op::CallBr(_) => survey.note_call(module, function, inst),
                Op::Ret => {
                    survey.refute(NoReturn);
                    survey.results.extend_from_slice(function.operands(inst));
                }
                Op::Resume | Op::CleanupRet | Op::CatchSwitch { .. } => survey.refute(NoUnwind),
                Op::Intrinsic(intrinsic, _) if !intrinsic.will_return() => survey.calls_return = false,
                Op::Load(access) | Op::Store(access)
                    if !access.volatile && access.ordering <= Ordering::Unordered => {}
                Op::Load(_) | Op::Store(_) | Op::Fence(..) | Op::AtomicRmw(..) | Op::CmpXchg { .. } => {
                    survey.note_synchronisation(function, inst);
                }
                Op::Intrinsic(..) if function.is_volatile(inst) => {
                    survey.note_synchronisation(function, inst)
                }
                _ => {}
            }
        }
        survey
    }

    fn refute(&mut self, kind: AttrKind) {
        self.kinds.retain(|other| *other != kind);
    }

    fn note_synchronisation(&mut self, function: &Function, inst: Inst) {
        self.refute(AttrKind::NoSync);
        self.calls_return &= !function.is_volatile(inst);
        self.touches_everything = true;
    }

    fn note_call(&mut self, module: &Module, function: &Function, call: Inst) {
        use AttrKind::*;
        let callee = function.direct_callee(module, call);
        if callee == Some(function.id()) {
            self.calls_return = false;
            return self.refute(NoRecurse);
        }
        let attrs = function.call_attrs(module, call, AttrPlace::Function);
        let effects = function.memory_effects(module, call);
        self.calls_return &= attrs.has(WillReturn);
        self.touches_everything |= effects == MemoryEffects::ANY;
        self.kinds.retain(|&mut kind| match kind {
            NoUnwind => attrs.has(NoUnwind) || catches_everything(function, call),
            NoFree => attrs.has(NoFree) || !effects.any().contains(ModRef::WRITE),
            NoSync => attrs.has(NoSync) || effects == MemoryEffects::NONE && !attrs.has(Convergent),
            NoRecurse => attrs.callee.has(NoRecurse) || attrs.callee.has(NoCallback),
            _ => true,
        });
    }
}

/// Whether the search for a handler ends at this invoke's pad.
fn catches_everything(function: &Function, call: Inst) -> bool {
    let target = function.operands(call).last().and_then(|last| last.as_block());
    let pad = target.and_then(|block| quillon_editing::pad_of(function, block));
    pad.is_some_and(|pad| {
        matches!(function.op(pad), Op::LandingPad { .. })
            && function.operands(pad).contains(&Const::NULL.into())
    })
}

fn has_cycle(function: &Function, cx: &mut PassContext<'_>) -> bool {
    let dominators = cx.analysis::<Dominators>(function);
    dominators.search().edges().iter().any(|&(from, to)| dominators.search().is_retreating(from, to))
}

/// What a function with no volatile or ordered access does to memory that its callers can see.
fn memory_effects(aliases: &mut Aliases<'_>) -> MemoryEffects {
    let (module, function) = (aliases.module, aliases.function);
    let (mut total, mut passed_to_itself) = (MemoryEffects::NONE, MemoryEffects::NONE);
    for inst in function.all_insts() {
        let operands = function.operands(inst);
        total = total
            | match function.op(inst) {
                Op::Load(_) => effects_through(aliases, operands[0], ModRef::READ),
                Op::Store(_) => effects_through(aliases, operands[1], ModRef::WRITE),
                Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::MemcpyInline | Intrinsic::Memmove, _) => {
                    effects_through(aliases, operands[0], ModRef::WRITE)
                        | effects_through(aliases, operands[1], ModRef::READ)
                }
                // These only keep their place among the function's own instructions.
                Op::Intrinsic(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl, _) => continue,
                Op::Call(_) | Op::Invoke(_)
                    if function.direct_callee(module, inst) == Some(function.id()) =>
                {
                    passed_to_itself = passed_to_itself | argument_effects(aliases, inst, ModRef::all());
                    total | argument_effects(aliases, inst, ModRef::empty())
                }
                op if op.call_attrs().is_some() => {
                    let effects = function.memory_effects(module, inst);
                    // Other memory includes what this function's arguments point to, if they escaped.
                    let beyond = effects.with(MemoryKind::Argument, effects.get(MemoryKind::Other));
                    beyond | argument_effects(aliases, inst, effects.get(MemoryKind::Argument))
                }
                _ => function.memory_effects(module, inst),
            };
    }
    total | passed_to_itself & MemoryEffects::everywhere(total.get(MemoryKind::Argument))
}

/// The effects of a call that may access memory in this way through each of its arguments.
fn argument_effects(aliases: &mut Aliases<'_>, call: Inst, access: ModRef) -> MemoryEffects {
    let (module, function) = (aliases.module, aliases.function);
    let mut total = MemoryEffects::NONE;
    for (index, &arg) in function.call_args(&module.cx, call).iter().enumerate() {
        if function.type_of(&module.cx, arg).scalar().is_ptr() {
            let attrs = function.call_attrs(module, call, AttrPlace::Param(index));
            let access = match () {
                _ if attrs.has(AttrKind::ByVal) => ModRef::READ,
                _ if attrs.has(AttrKind::ReadNone) => continue,
                _ if attrs.has(AttrKind::ReadOnly) => access & ModRef::READ,
                _ => access,
            };
            total = total | effects_through(aliases, arg, access);
        }
    }
    total
}

fn effects_through(aliases: &mut Aliases<'_>, pointer: Value, access: ModRef) -> MemoryEffects {
    let other = MemoryEffects::NONE.with(MemoryKind::Other, access).with(MemoryKind::Errno, access);
    if !aliases.function.type_of(&aliases.module.cx, pointer).is_ptr() {
        return other | MemoryEffects::arguments(access);
    }
    let function = aliases.function;
    aliases.objects(pointer).into_iter().fold(MemoryEffects::NONE, |total, object| {
        total
            | match object.kind {
                ObjectKind::Stack | ObjectKind::ConstantGlobal => MemoryEffects::NONE,
                _ if object.value.as_inst().is_some_and(|inst| function.op(inst) == Op::Arg) => {
                    MemoryEffects::arguments(access)
                }
                ObjectKind::Global | ObjectKind::Heap => other,
                _ => other | MemoryEffects::arguments(access),
            }
    })
}

/// How a function may access memory through an argument, and what it may keep of the pointer.
fn pointer_facts(module: &Module, function: &Function, arg: Inst) -> (ModRef, Captures) {
    let (mut access, mut captures) = (ModRef::empty(), Captures::empty());
    let is_complete = for_each_pointer_use(module, function, arg, MAX_USES, |operand, effect| {
        let is_passed_on = operand.index == arg.as_u32() as usize
            && function.direct_callee(module, operand.user) == Some(function.id());
        if !is_passed_on {
            (access, captures) = (access | effect.access, captures | effect.captures);
        }
        (!captures.intersects(Captures::PROVENANCE)).then_some(())
    });
    is_complete.map_or((ModRef::all(), Captures::all()), |()| (access, captures))
}

fn result_kinds(module: &Module, function: &Function, results: &[Value]) -> Kinds {
    let mut kinds = Kinds::new();
    if results.first().is_some_and(|&result| function.type_of(&module.cx, result).is_ptr()) {
        if results.iter().all(|&result| Values::new(module, function).is_non_zero(result)) {
            kinds.push(AttrKind::NonNull);
        }
        if returns_fresh_memory(module, function, results).is_some() {
            kinds.push(AttrKind::NoAlias);
        }
    }
    kinds
}

/// Succeeds if each result is null, or comes from an allocation that escapes in no other way.
fn returns_fresh_memory(module: &Module, function: &Function, results: &[Value]) -> Option<()> {
    let mut seen = SmallVec::<[Value; MAX_RESULTS]>::from_slice(results);
    let mut next = 0;
    while let Some(&value) = seen.get(next) {
        next += 1;
        (seen.len() <= MAX_RESULTS).then_some(())?;
        let Some(inst) = value.as_inst() else {
            (value == Const::NULL.into()).then_some(())?;
            continue;
        };
        let sources = match function.op(inst) {
            Op::Phi => function.operands(inst),
            Op::Select => &function.operands(inst)[1..],
            Op::Call(_) | Op::Invoke(_)
                if function.call_attrs(module, inst, AttrPlace::Result).has(AttrKind::NoAlias) =>
            {
                for_each_pointer_use(module, function, inst, MAX_USES, |operand, effect| {
                    (function.op(operand.user) == Op::Ret
                        || !effect.captures.intersects(Captures::PROVENANCE))
                    .then_some(())
                })?;
                continue;
            }
            _ => return None,
        };
        for &source in
            sources.iter().filter(|source| source.as_block().is_none()).take(MAX_RESULTS * MAX_RESULTS)
        {
            if !seen.contains(&source) {
                seen.push(source);
            }
        }
        (sources.len() < MAX_RESULTS * MAX_RESULTS).then_some(())?;
    }
    Some(())
}
