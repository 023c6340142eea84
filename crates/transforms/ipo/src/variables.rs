//! The `globalopt` pass: local variables that are never written or never read, addresses that nothing
//! compares, and calls through aliases.

use cranelift_entity::SecondaryMap;
use quillon_alias::pointer_use;
use quillon_constfold::{global_and_offset, read_constant};
use quillon_editing::{Changed, ModuleContext, erase_dead_recursively};
use quillon_ir::{
    Const, Function, GlobalId, GlobalKind, Inst, Intrinsic, ModRef, Module, Op, UnnamedAddr, Use, Value,
};

use crate::callees::Interposition;
use crate::calls::edit_body;

/// How many offsets an address may be from its global. The last one counts as an escape.
const MAX_OFFSETS: usize = 8;

/// What the module does with one global.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// Its address goes somewhere that is not followed.
    escapes: bool,
    is_read: bool,
    /// Something other than its initial value may be written.
    is_changed: bool,
    /// Some write must stay even if nothing reads it.
    has_lasting_write: bool,
}

/// An instruction that accesses a global, or calls it through an alias.
#[derive(Clone, Copy)]
struct Mention {
    global: GlobalId,
    function: GlobalId,
    inst: Inst,
    is_write: bool,
}

#[derive(Default)]
struct Scan {
    usage: SecondaryMap<GlobalId, Usage>,
    accesses: Vec<Mention>,
    aliased_calls: Vec<Mention>,
}

/// The `globalopt` pass.
pub fn optimise_globals(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    let (mut scan, interposition) = (Scan::default(), Interposition::of(module));
    for &id in module.globals() {
        module.global(id).constants().for_each(|constant| scan.escape(module, constant));
        module.body(id).into_iter().for_each(|body| scan.body(module, body, interposition));
    }

    let (mut constants, mut unnamed) = (cranelift_entity::EntitySet::new(), 0);
    for id in module.globals().to_vec() {
        let (usage, is_private) = (scan.usage[id], is_private_variable(module, id));
        let global = module.global_mut(id);
        if global.linkage.is_local() && !usage.escapes && !global.is_reserved() {
            unnamed +=
                usize::from(global.unnamed_addr.replace(UnnamedAddr::Global) != Some(UnnamedAddr::Global));
            if let Some(variable) = global.as_variable_mut()
                && is_private
                && !usage.is_changed
                && !usage.has_lasting_write
            {
                variable.is_constant = true;
                constants.insert(id);
            }
        }
    }

    let mut erased = 0;
    for Mention { global, function, inst, is_write } in scan.accesses {
        let usage = scan.usage[global];
        if is_write
            && (constants.contains(global) || !usage.escapes && !usage.is_read && !usage.has_lasting_write)
        {
            erased += 1;
            edit_body(module, cx, function, |module, body| {
                let operands = body.operands(inst).to_vec();
                body.erase(inst);
                erase_dead_recursively(module, body, operands);
            });
        } else if constants.contains(global) {
            cx.edited.insert(function);
        }
    }
    for &Mention { global, function, inst, .. } in &scan.aliased_calls {
        edit_body(module, cx, function, |_, body| {
            body.callee_index(inst)
                .into_iter()
                .for_each(|index| body.set_operand(inst, index, Const::global(global).into()));
        });
    }
    let constants = constants.iter().count();
    cx.count("variables made constant", constants);
    cx.count("writes erased", erased);
    cx.count("aliases bypassed", scan.aliased_calls.len());
    Changed::Instructions.when(constants + unnamed + erased + scan.aliased_calls.len() > 0)
}

/// Whether a global is a variable that only this module's code can change.
fn is_private_variable(module: &Module, id: GlobalId) -> bool {
    let global = module.global(id);
    global.linkage.is_local()
        && global.section.is_none()
        && global
            .as_variable()
            .is_some_and(|variable| !variable.is_constant && !variable.externally_initialized)
}

fn is_offset(op: Op) -> bool {
    matches!(op, Op::Gep(_) | Op::Intrinsic(Intrinsic::ThreadLocalAddress, _))
}

/// The constant that an address is computed from, and by how many offsets.
fn origin(body: &Function, mut address: Value) -> Option<(Const, usize)> {
    for steps in 0..=MAX_OFFSETS {
        match address.as_inst() {
            Some(inst) => address = body.operand(Some(inst).filter(|&inst| is_offset(body.op(inst)))?, 0),
            None => return Some((address.as_const()?, steps)),
        }
    }
    None
}

impl Scan {
    fn escape(&mut self, module: &Module, constant: Const) {
        module.cx.for_each_global_in(constant, |id| self.usage[id].escapes = true);
    }

    fn body(&mut self, module: &Module, body: &Function, interposition: Interposition) {
        for user in body.placed_insts() {
            for (index, &operand) in body.operands(user).iter().enumerate() {
                let Some((constant, steps)) = origin(body, operand) else { continue };
                let (id, offset) = match (constant.as_global(), module.cx.pooled_data(constant)) {
                    (Some(id), _) => (id, 0),
                    (None, None) => continue,
                    (None, Some(_)) => {
                        match module.cx.as_expr(constant).and_then(|_| offset_expression(module, constant)) {
                            Some(found) => found,
                            None => {
                                self.escape(module, constant);
                                continue;
                            }
                        }
                    }
                };
                if body.callee_index(user) == Some(index) && operand.as_global().is_some() {
                    self.call(module, body, user, id, interposition);
                } else if module.global(id).linkage.is_local()
                    && !(index == 0
                        && is_offset(body.op(user))
                        && body.ty(user).is_ptr()
                        && steps < MAX_OFFSETS)
                {
                    self.access(module, body, Use { user, index }, id, (steps == 0).then_some(offset));
                }
            }
        }
    }

    fn call(
        &mut self,
        module: &Module,
        body: &Function,
        call: Inst,
        id: GlobalId,
        interposition: Interposition,
    ) {
        match module.global(id).kind {
            GlobalKind::Function(_) => {}
            GlobalKind::Alias(target)
                if let Some(global) = target.as_global()
                    && module.global(global).as_function().is_some()
                    && [id, global].into_iter().all(|id| !interposition.may_replace(module, id))
                    && (module.global(global).comdat.is_none()
                        || !module.global(global).linkage.is_local()) =>
            {
                self.aliased_calls.push(Mention { global, function: body.id(), inst: call, is_write: false });
            }
            _ => self.usage[id].escapes = true,
        }
    }

    fn access(
        &mut self,
        module: &Module,
        body: &Function,
        operand: Use,
        global: GlobalId,
        offset: Option<i64>,
    ) {
        let (inst, usage) = (operand.user, &mut self.usage[global]);
        let effect = pointer_use(module, body, operand);
        let is_ordered = match body.op(inst) {
            Op::Load(access) | Op::Store(access) => !access.is_plain(),
            op => matches!(op, Op::AtomicRmw(..) | Op::CmpXchg { .. }),
        };
        usage.escapes |= effect.derives || !effect.captures.is_empty() || is_ordered;
        if usage.escapes || !is_private_variable(module, global) {
            return;
        }
        let is_write = effect.access.contains(ModRef::WRITE);
        usage.is_read |= effect.access.contains(ModRef::READ);
        match body.op(inst) {
            Op::Store(_) => {
                let (value, ty) = (body.operand(inst, 0), body.type_of(&module.cx, body.operand(inst, 0)));
                let initial = || {
                    let initializer = module.global(global).as_variable()?.initializer?;
                    read_constant(module, initializer, u64::try_from(offset?).ok()?, ty)
                };
                usage.is_changed |= value.as_const().is_none_or(|stored| initial() != Some(stored));
                // Leak checkers take such a pointer as the reason that its memory is still allocated.
                usage.has_lasting_write |= ty.is_ptr() && value.as_const().is_none();
            }
            Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset, _) => {
                usage.is_changed |= is_write
            }
            _ => usage.has_lasting_write |= is_write,
        }
        self.accesses.push(Mention { global, function: body.id(), inst, is_write });
    }
}

/// The global that a constant expression is an offset from, if it mentions no other.
fn offset_expression(module: &Module, constant: Const) -> Option<(GlobalId, i64)> {
    let (id, offset) =
        global_and_offset(module, constant).filter(|_| module.cx.const_type(constant).is_ptr())?;
    let mut is_alone = true;
    module.cx.for_each_global_in(constant, |other| is_alone &= other == id);
    is_alone.then_some((id, offset))
}
