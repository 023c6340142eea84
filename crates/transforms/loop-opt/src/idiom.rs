//! Loops that fill or copy memory: the store becomes one `memset`, `memcpy` or `memmove` before the loop.

use quillon_alias::{AliasCache, Aliases, Extent, Location};
use quillon_arith::Signedness;
use quillon_editing::{Changed, PassContext, erase_dead_recursively};
use quillon_ir::{
    Align, ApInt, AttrKind, AttrPlace, AttrValue, Builder, Const, Function, Inst, Intrinsic, Module, Op,
    Type, Value,
};
use quillon_loops::Loop;
use quillon_scev::{Cache, Evolution, Expr};
use quillon_scev_expander::Expander;
use quillon_target::LibFunc;
use smallvec::SmallVec;

use crate::form::{Form, Nest};

/// The most accesses that a loop may have, and the most that the operands of a call may each cost.
const MAX_ACCESSES: usize = 32;
const MAX_COST: u32 = 16;

/// Where the bytes come from.
#[derive(Clone, Copy)]
enum Filling {
    Byte(Value),
    /// A load, and the lowest address that it reads.
    Copy(Inst, Expr),
}

struct Idiom {
    store: Inst,
    intrinsic: Intrinsic,
    /// The lowest address that is written, and how many bytes are.
    destination: Expr,
    length: Expr,
    filling: Filling,
    preheader_end: Inst,
}

/// The pass `loop-idiom`.
pub fn loop_idiom(function: &mut Function, cx: &mut PassContext) -> Changed {
    let (mut changed, module) = (Changed::Nothing, cx.module);
    let is_promising =
        |nest: Nest| nest.inner_first.iter().any(|&of| accesses(module, function, &nest, of).is_some());
    // These functions may be written as just such loops.
    let is_usable = |known: LibFunc| {
        known.is_available(module, function.id())
            && module.global(function.id()).name() != known.name().as_bytes()
    };
    if !Nest::current(function, cx).is_some_and(is_promising)
        || ![LibFunc::Memset, LibFunc::Memcpy, LibFunc::Memmove].into_iter().all(is_usable)
    {
        return changed;
    }
    let Some(nest) = Nest::in_form(function, cx, Form::InnerLatch, &mut changed) else { return changed };
    let count = cx.with_scratch(|_, (cache, alias_cache): &mut (Cache, AliasCache)| {
        cache.clear();
        alias_cache.clear();
        let mut scev = Evolution::new(module, function, &nest.dominators, &nest.loops, cache);
        let mut aliases = Aliases::new(module, function, &nest.dominators, alias_cache);
        let mut idioms = Vec::new();
        for &of in &nest.inner_first {
            let Some(accesses) = accesses(module, function, &nest, of) else { continue };
            idioms.extend(
                accesses
                    .iter()
                    .filter_map(|&store| recognise(&mut scev, &mut aliases, &nest, of, store, &accesses)),
            );
        }
        let mut expander = Expander::new(module, function, &nest.dominators, &nest.loops, cache);
        idioms.retain(|idiom| idiom.call(&mut expander).is_some());
        for idiom in &idioms {
            let operands = [0, 1].map(|index| function.operand(idiom.store, index));
            function.erase(idiom.store);
            erase_dead_recursively(module, function, operands);
        }
        idioms.len()
    });
    cx.count("stores turned into calls", count);
    changed | Changed::Instructions.when(count > 0)
}

/// What touches memory in an innermost loop that stores, and that nothing but its latch can end.
fn accesses(module: &Module, function: &Function, nest: &Nest, of: Loop) -> Option<SmallVec<[Inst; 8]>> {
    let latch = nest
        .loops
        .latch(of)
        .filter(|_| nest.loops.is_innermost(of) && !nest.loops.has_irreducible_region(of))?;
    nest.loops.exiting_blocks(function, of).eq([latch]).then_some(())?;
    let mut accesses = SmallVec::new();
    for inst in nest.insts(function, of) {
        (function.always_continues(module, inst) && accesses.len() <= MAX_ACCESSES).then_some(())?;
        accesses.extend(Some(inst).filter(|_| !function.memory_effects(module, inst).any().is_empty()));
    }
    let is_simple = |&inst: &Inst| {
        matches!(function.op(inst), Op::Store(_))
            && (nest.loops.is_invariant(function, of, function.operand(inst, 0))
                || function
                    .operand(inst, 0)
                    .as_inst()
                    .is_some_and(|value| matches!(function.op(value), Op::Load(_))))
    };
    accesses.iter().any(is_simple).then_some(accesses)
}

/// The byte that a value repeats.
fn repeated_byte(module: &Module, function: &Function, value: Value) -> Option<Value> {
    let cx = &module.cx;
    if function.type_of(cx, value) == Type::I8 {
        return Some(value);
    }
    let lane = cx.splat_lane(value.as_const()?)?;
    if cx.is_zero(lane) {
        return Some(cx.int(Type::I8, 0).into());
    }
    let bits = cx.as_int(lane).filter(|bits| bits.width() % 8 == 0)?;
    (bits.trunc(8).splat(bits.width()) == bits).then(|| cx.ap_int(Type::I8, &bits.trunc(8)).into())
}

fn recognise(
    scev: &mut Evolution,
    aliases: &mut Aliases,
    nest: &Nest,
    of: Loop,
    store: Inst,
    accesses: &[Inst],
) -> Option<Idiom> {
    let (module, function, header) = (scev.module, scev.function, nest.loops.header(of));
    let (Op::Store(access), &[value, pointer]) = (function.op(store), function.operands(store)) else {
        return None;
    };
    let ty = function.type_of(&module.cx, value);
    let size = module.cx.store_size_of(ty);
    (access.is_plain()
        && module.cx.fills_its_bytes(ty)
        && nest.dominators.dominates(function.block_of(store)?, nest.loops.latch(of)?))
    .then_some(())?;

    let written = scev.of(pointer);
    let step = scev.as_affine(written).filter(|affine| affine.of == of)?.step;
    let is_rising = scev.as_i64(step).filter(|step| step.unsigned_abs() == size)? > 0;
    let count = scev.backedge_count(of).exact.filter(|&count| scev.as_i64(count) != Some(0))?;
    let count = scev.resize(count, Signedness::Unsigned, scev.ty(step));
    let lowest = |scev: &mut Evolution, address| {
        if is_rising { scev.operands(address)[0] } else { scev.at_iteration(address, count) }
    };
    let whole = |aliases: &Aliases, inst| {
        let mut location: Location = aliases.location(inst)?;
        location.extent = Extent::Anywhere;
        Some(aliases.across(location, header))
    };

    let target = whole(aliases, store)?;
    let (mut intrinsic, mut own_load) = (Intrinsic::Memset, None);
    let filling = if nest.loops.is_invariant(function, of, value) {
        Filling::Byte(repeated_byte(module, function, value)?)
    } else {
        let load = value
            .as_inst()
            .filter(|&load| matches!(function.op(load), Op::Load(access) if access.is_plain()))?;
        let (read, source) = (scev.of(function.operand(load, 0)), whole(aliases, load)?);
        scev.as_affine(read).filter(|affine| (affine.of, affine.step) == (of, step))?;
        accesses.iter().all(|&other| other == store || !aliases.may_write(other, &source)).then_some(())?;
        intrinsic = Intrinsic::Memcpy;
        if aliases.may_write(store, &source) {
            // The loop must read each byte before it overwrites it.
            let lead = scev.sub(read, written);
            (scev.as_i64(lead).is_some_and(|lead| (lead > 0) == is_rising) && function.use_count(load) == 1)
                .then_some(())?;
            intrinsic = Intrinsic::Memmove;
        }
        own_load = Some(load);
        Filling::Copy(load, lowest(scev, read))
    };
    let is_apart = |&other: &Inst| {
        other == store || Some(other) == own_load || aliases.mod_ref(other, &target).is_empty()
    };
    accesses.iter().all(is_apart).then_some(())?;

    let trips = scev.plus(count, 1);
    let length = scev.scale(trips, &ApInt::from_u64(scev.width(trips), size));
    let preheader_end = function.terminator(nest.preheader(function, of)?);
    Some(Idiom { store, intrinsic, destination: lowest(scev, written), length, filling, preheader_end })
}

impl Idiom {
    fn call(&self, expander: &mut Expander) -> Option<()> {
        let (module, at) = (expander.module, self.preheader_end);
        let (load, source) = match self.filling {
            Filling::Byte(byte) => (None, expander.scev().unknown(byte)),
            Filling::Copy(load, lowest) => (Some(load), lowest),
        };
        let parts = [self.destination, source, self.length];
        parts
            .iter()
            .all(|&part| expander.cost(part, at).is_some_and(|cost| cost <= MAX_COST))
            .then_some(())?;
        let [destination, source, length] = parts.map(|part| expander.expand(part, at));
        let function = &mut *expander.function;
        let arguments = [destination, source, length, Const::FALSE.into()];
        let call = Builder::before(module, function, at).intrinsic(self.intrinsic, Type::VOID, &arguments);
        function.set_loc(call, function.loc(self.store));
        let mut attrs = quillon_ir::AttrList::EMPTY;
        for (index, inst) in [self.store].into_iter().chain(load).enumerate() {
            let align = if let Op::Load(access) | Op::Store(access) = function.op(inst) {
                access.align
            } else {
                Align::ONE
            };
            attrs = module.cx.edit_attrs(attrs, AttrPlace::Param(index), |attrs| {
                attrs.set(AttrKind::Align, AttrValue::Int(align.bytes()))
            });
        }
        function.set_op(call, function.op(call).with_call_attrs(attrs));
        Some(())
    }
}
