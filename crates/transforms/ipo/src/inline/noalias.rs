//! Keeping what `noalias` parameters promise, as alias scopes on the inlined accesses.
//!
//! Each such parameter gets a scope. An access is *in* the scopes of some parameters if its address can
//! come from nothing but them. It is *outside* the scope of a parameter that its address cannot be based on:
//! not directly, and, if the address was loaded or returned by a call, not by the parameter having escaped.

use hashbrown::HashMap;
use quillon_editing::{new_alias_scope, scope_list};
use quillon_ir::{
    Attachments, AttrKind, AttrPlace, Captures, CastOp, ConstData, Context, Function, Inst, Intrinsic,
    MdKind, MdRef, MemoryEffects, MemoryKind, ModRef, Module, Op, Type, Value,
};
use smallvec::SmallVec;

use super::Site;

/// What a pointer may be based on: one bit for each scope, and two more.
type Origins = u16;
const MAX_SCOPES: usize = 14;
const SCOPED: Origins = (1 << MAX_SCOPES) - 1;
/// An object or another parameter, which no `noalias` parameter is based on.
const OTHER: Origins = 1 << 14;
/// Anything that has escaped.
const UNKNOWN: Origins = 1 << 15;
/// How many sweeps the origins of phis get to settle.
const MAX_SWEEPS: usize = 6;

#[derive(Default)]
pub(super) struct ArgumentScopes {
    scopes: SmallVec<[MdRef; 4]>,
    origins: Vec<Origins>,
    escaped: Origins,
    /// The scopes that the call itself is in, and outside of, which hold for all that it does.
    inherited: [Option<MdRef>; 2],
    /// The new attachments, by the old ones and the scopes that the access is in and outside of.
    annotated: HashMap<(Attachments, [Origins; 2]), Attachments>,
}

const KINDS: [MdKind; 2] = [MdKind::ALIAS_SCOPE, MdKind::NOALIAS];

impl ArgumentScopes {
    /// Makes the scopes of one call, and declares them before it.
    pub(super) fn declare(&mut self, site: &mut Site<'_>) {
        let (module, cx, callee) = (site.module, &site.module.cx, site.callee);
        self.scopes.clear();
        quillon_ir::clear_table!(self.annotated);
        self.inherited = KINDS.map(|kind| cx.attachment(site.caller.attachments(site.call), kind));
        let is_scoped = |&arg: &Inst| {
            callee.use_count(arg) > 0
                && site
                    .caller
                    .call_attrs(module, site.call, AttrPlace::Param(arg.as_u32() as usize))
                    .has(AttrKind::NoAlias)
        };
        let scoped: SmallVec<[Inst; 4]> = callee.args().filter(is_scoped).take(MAX_SCOPES).collect();
        if scoped.is_empty() || !self.trace(module, callee, &scoped) {
            return;
        }
        // A scope tells nothing unless one access is in it and another outside. Most small callees need none.
        let sides = callee.all_insts().filter_map(|inst| self.accessed(module, callee, inst, true));
        let [inside, outside] = sides
            .map(|origins| self.sides(origins))
            .fold([0; 2], |all, one| [all[0] | one[0], all[1] | one[1]]);
        if inside & outside == 0 {
            return;
        }
        let domain = new_alias_scope(cx, None);
        for _ in scoped {
            let scope = new_alias_scope(cx, Some(domain));
            let list = cx.constant(ConstData::Metadata(scope_list(cx, [scope])));
            site.builder().intrinsic(Intrinsic::NoAliasScopeDecl, Type::VOID, &[list.into()]);
            self.scopes.push(scope);
        }
    }

    fn origins_of(&self, value: Value) -> Origins {
        value.as_inst().map_or(OTHER, |inst| self.origins[inst.as_u32() as usize])
    }

    /// Finds the origins of all pointers, and the parameters that escape. Returns whether they settled.
    fn trace(&mut self, module: &Module, callee: &Function, scoped: &[Inst]) -> bool {
        self.origins.clear();
        self.origins.resize(callee.inst_capacity(), 0);
        self.origins[..callee.args().len()].fill(OTHER);
        (0..).zip(scoped).for_each(|(bit, arg)| self.origins[arg.as_u32() as usize] = 1 << bit);
        self.escaped = 0;
        (0..MAX_SWEEPS).any(|_| {
            let mut is_settled = true;
            for inst in callee.all_insts() {
                let origins = self.visit(module, callee, inst);
                is_settled &=
                    std::mem::replace(&mut self.origins[inst.as_u32() as usize], origins) == origins;
            }
            is_settled
        })
    }

    /// The origins of an instruction's result. Notes the operands that escape through it.
    fn visit(&mut self, module: &Module, function: &Function, inst: Inst) -> Origins {
        let operands = function.operands(inst);
        let union = |values: &mut dyn Iterator<Item = &Value>| {
            values.fold(0, |all, &value| all | self.origins_of(value))
        };
        let escaping = match function.op(inst) {
            Op::Alloca { .. } => return OTHER,
            Op::Gep(_)
            | Op::Freeze
            | Op::Cast(CastOp::AddrSpaceCast)
            | Op::Intrinsic(Intrinsic::PtrMask, _) => {
                return self.origins_of(operands[0]);
            }
            Op::Select => return union(&mut operands[1..].iter()),
            Op::Phi => return union(&mut operands.iter().step_by(2)),
            Op::Load(_) | Op::ICmp(_) | Op::Ret => 0,
            Op::Intrinsic(intrinsic, _) if keeps_no_pointer(intrinsic) => 0,
            Op::Store(_) => self.origins_of(operands[0]),
            Op::Call(_) | Op::Invoke(_) => {
                let is_kept = |&(index, &operand): &(usize, &Value)| {
                    self.origins_of(operand) & SCOPED != 0 && {
                        let attrs = function.call_attrs(module, inst, AttrPlace::Param(index));
                        let (other, result) = attrs.holding(AttrKind::Captures).captures();
                        (other | result).intersects(Captures::PROVENANCE)
                    }
                };
                union(&mut operands.iter().enumerate().filter(is_kept).map(|entry| entry.1))
            }
            _ => union(&mut operands.iter()),
        };
        self.escaped |= escaping;
        UNKNOWN
    }

    /// The origins of all the addresses that an instruction accesses; `None` if it accesses none.
    fn accessed(&self, module: &Module, function: &Function, inst: Inst, is_traced: bool) -> Option<Origins> {
        let operands = function.operands(inst);
        let traced = |value| if is_traced { self.origins_of(value) } else { UNKNOWN };
        match function.op(inst) {
            Op::Load(_) | Op::AtomicRmw(..) | Op::CmpXchg { .. } => Some(traced(operands[0])),
            Op::Store(_) => Some(traced(operands[1])),
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _) => None,
            Op::Call(_) | Op::Invoke(_) | Op::Intrinsic(..) => {
                let visible =
                    function.memory_effects(module, inst).with(MemoryKind::Inaccessible, ModRef::empty());
                let beyond_arguments =
                    visible.with(MemoryKind::Argument, ModRef::empty()) != MemoryEffects::NONE;
                let pointers = function.call_args(&module.cx, inst).iter().copied();
                let pointers = pointers.filter(|&arg| function.type_of(&module.cx, arg).scalar().is_ptr());
                (visible != MemoryEffects::NONE).then(|| {
                    pointers.fold(if beyond_arguments { UNKNOWN } else { 0 }, |all, arg| all | traced(arg))
                })
            }
            _ => None,
        }
    }

    /// The scopes that an access with these origins is in, and those that it is outside of.
    fn sides(&self, origins: Origins) -> [Origins; 2] {
        let inside = if origins & !SCOPED == 0 { origins } else { 0 };
        let reached = origins | if origins & UNKNOWN == 0 { 0 } else { self.escaped };
        [inside, SCOPED & !reached]
    }

    /// Gives the copy of an access its scopes.
    #[inline]
    pub(super) fn annotate(&mut self, site: &mut Site<'_>, original: Inst, copy: Inst) {
        if self.scopes.is_empty() && self.inherited == [None; 2] {
            return;
        }
        let Some(origins) = self.accessed(site.module, site.callee, original, !self.scopes.is_empty()) else {
            return;
        };
        let key = (site.caller.attachments(copy), self.sides(origins));
        let new =
            self.annotated.get(&key).copied().unwrap_or_else(|| self.extend(&site.module.cx, key.0, key.1));
        self.annotated.insert(key, new);
        site.caller.set_attachments(copy, new);
    }

    fn extend(&self, cx: &Context, mut list: Attachments, chosen: [Origins; 2]) -> Attachments {
        for ((kind, chosen), inherited) in KINDS.into_iter().zip(chosen).zip(self.inherited) {
            let members = |list: Option<MdRef>| {
                list.into_iter().flat_map(|list| cx.md_operands(list)).flatten().copied()
            };
            let own =
                (0..).zip(&self.scopes).filter(|(bit, _)| chosen >> bit & 1 != 0).map(|(_, &scope)| scope);
            let added: SmallVec<[MdRef; 8]> = own.chain(members(inherited)).collect();
            if !added.is_empty() {
                let all = scope_list(cx, members(cx.attachment(list, kind)).chain(added));
                list = cx.with_attachment(list, kind, Some(all));
            }
        }
        list
    }
}

fn keeps_no_pointer(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, Memcpy | MemcpyInline | Memmove | Memset | MemsetInline | Assume | Prefetch)
}
