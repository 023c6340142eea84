//! Which stack objects must move to the frame.
//!
//! The frame is no safe default: the ramp goes on after a suspension or an exception has destroyed it. So an
//! object moves only if it is alive at a suspension or, lacking lifetime markers, if its contents may be.

use cranelift_entity::{EntitySet, SecondaryMap};
use quillon_alias::for_each_pointer_use;
use quillon_ir::{Align, AttrKind, AttrPlace, Block, Function, Inst, Intrinsic, Module, Op, Type};

use crate::parts::Part;
use crate::shape::{Shape, Way};
use crate::{Result, require};

/// An `alloca` or a `byval` argument that moves to the frame.
pub(crate) struct Object {
    pub(crate) inst: Inst,
    pub(crate) ty: Type,
    pub(crate) size: u64,
    pub(crate) align: Align,
    /// Whether it is used before there is a frame, and so must be copied there.
    pub(crate) is_copied: bool,
    /// The objects that start while it is alive; `None` if its lifetime is not marked.
    pub(crate) rivals: Option<Vec<Inst>>,
}

#[derive(Clone, Copy)]
enum Event {
    Start(Inst),
    End(Inst),
    /// With the target that returns to the caller, if that leads nowhere else.
    Suspension(Option<Block>),
}

/// What is done with the address of an object.
#[derive(Default)]
struct Uses {
    escapes: bool,
    derived: Vec<Inst>,
    /// Stores to all of it, and all other accesses.
    overwrites: Vec<Inst>,
    accesses: Vec<Inst>,
}

pub(crate) fn is_marker(op: Op) -> bool {
    matches!(op.as_intrinsic(), Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))
}

/// The blocks that can be entered from the end of one of `sources`.
fn blocks_after(body: &Function, sources: impl Iterator<Item = Inst>) -> EntitySet<Block> {
    let mut reached = EntitySet::new();
    let mut pending: Vec<_> = sources.filter_map(|inst| body.block_of(inst)).collect();
    while let Some(block) = pending.pop() {
        pending.extend(body.successors(block).filter(|&next| reached.insert(next)));
    }
    reached
}

struct Survey<'a> {
    module: &'a Module,
    body: &'a Function,
    shape: &'a Shape,
    events: SecondaryMap<Block, Vec<(Inst, Event)>>,
    /// The object whose lifetime last entered each block.
    entered: SecondaryMap<Block, Option<Inst>>,
    before_suspension: EntitySet<Block>,
    after_begin: EntitySet<Block>,
    /// The instructions that only the ramp runs, once the coroutine has suspended or finished.
    after_end: EntitySet<Inst>,
}

impl<'a> Survey<'a> {
    fn new(module: &'a Module, body: &'a Function, shape: &'a Shape) -> Self {
        let (mut events, mut before_suspension) = (SecondaryMap::<_, Vec<_>>::new(), EntitySet::new());
        for block in body.blocks() {
            for inst in body.insts(block).filter(|&inst| is_marker(body.op(inst))) {
                let starts = body.op(inst).as_intrinsic() == Some(Intrinsic::LifetimeStart);
                let event =
                    body.operand(inst, 0).as_inst().map(if starts { Event::Start } else { Event::End });
                events[block].extend(event.map(|event| (inst, event)));
            }
        }
        let mut pending = Vec::new();
        for suspension in &shape.suspensions {
            let block = body.block_of(suspension.inst).expect("a suspension is in a block");
            let [out, on, away] =
                [Way::Suspend, Way::Resume, Way::Destroy].map(|way| suspension.target(module, body, way));
            events[block]
                .push((suspension.inst, Event::Suspension(out.filter(|_| out != on && out != away))));
            pending.push(block);
        }
        while let Some(block) = pending.pop() {
            if before_suspension.insert(block) {
                pending.extend(shape.dominators.predecessors(block));
            }
        }
        let ends = shape.ends.iter().filter(|end| !end.1).map(|end| end.0);
        let mut after_end = EntitySet::new();
        after_end.extend(blocks_after(body, ends.clone()).iter().flat_map(|block| body.insts(block)));
        after_end.extend(ends.flat_map(|end| std::iter::successors(Some(end), |&inst| body.next_inst(inst))));
        let after_begin = blocks_after(body, std::iter::once(shape.begin));
        Self {
            module,
            body,
            shape,
            events,
            entered: SecondaryMap::new(),
            before_suspension,
            after_begin,
            after_end,
        }
    }

    fn uses(&self, object: Inst, size: Option<u64>) -> Uses {
        let (body, cx, mut uses) = (self.body, &self.module.cx, Uses::default());
        let is_complete = for_each_pointer_use(self.module, body, object, usize::MAX, |operand, effect| {
            let user = operand.user;
            let fills = || Some(cx.store_size_of(body.type_of(cx, body.operand(user, 0)))) >= size;
            uses.escapes |= !effect.captures.is_empty();
            match body.op(user) {
                _ if effect.derives => uses.derived.push(user),
                op if is_marker(op) => {}
                Op::Store(_) if body.operand(user, 1) == object.into() && fills() => {
                    uses.overwrites.push(user)
                }
                _ => uses.accesses.push(user),
            }
            Some(())
        });
        uses.escapes |= is_complete.is_none();
        uses
    }

    /// Whether an object is alive at a suspension, and its rivals; `None` if it has no markers.
    fn lifetime(&mut self, object: Inst) -> Option<(bool, Vec<Inst>)> {
        let body = self.body;
        let starts =
            body.users(object).filter(|&user| body.op(user).as_intrinsic() == Some(Intrinsic::LifetimeStart));
        let mut pending: Vec<_> =
            starts.filter_map(|start| Some((body.block_of(start)?, Some(start)))).collect();
        let (mut crosses, mut rivals) = ((!pending.is_empty()).then_some(false)?, Vec::new());
        'blocks: while let Some((block, start)) = pending.pop() {
            let events = &self.events[block];
            let first =
                start.map_or(0, |start| events.partition_point(|event| !body.comes_before(start, event.0)));
            let mut exit = None;
            for &(_, event) in &events[first..] {
                match event {
                    Event::Start(other) | Event::End(other) if other == object => continue 'blocks,
                    Event::Start(other) => rivals.push(other),
                    Event::End(_) => {}
                    Event::Suspension(out) => (crosses, exit) = (true, out),
                }
            }
            for next in body.successors(block).filter(|&next| Some(next) != exit) {
                if self.entered[next].replace(object) != Some(object) {
                    pending.push((next, None));
                }
            }
        }
        Some((crosses, rivals))
    }

    /// Whether an object is used before there is a frame.
    fn is_used_early(&self, object: Inst, uses: &Uses) -> Result<bool> {
        let (body, mut is_used) = (self.body, false);
        let has_frame = |user| self.shape.dominators.available_at(body, self.shape.begin.into(), user);
        let may_have_frame =
            |user| has_frame(user) || body.block_of(user).is_some_and(|at| self.after_begin.contains(at));
        for &user in uses
            .overwrites
            .iter()
            .chain(&uses.accesses)
            .chain(&uses.derived)
            .filter(|&&user| !has_frame(user))
        {
            let lingers = uses.derived.contains(&user) && body.users(user).any(may_have_frame);
            let message = "an address from before `llvm.coro.begin` is used after it, and its object moves to the frame";
            require(!lingers && !may_have_frame(user), object, message)?;
            is_used = true;
        }
        Ok(is_used)
    }
}

/// The objects that move to the frame. `spilled` holds the values that are live across a suspension.
pub(crate) fn frame_objects(
    module: &Module,
    body: &Function,
    shape: &Shape,
    parts: &mut [Part; 2],
    spilled: &EntitySet<Inst>,
) -> Result<Vec<Object>> {
    let (cx, mut survey, mut objects) = (&module.cx, Survey::new(module, body, shape), Vec::new());
    let outside = cx.md_kind(b"coro.outside.frame");
    for inst in body.args().chain(body.all_insts()) {
        let (ty, size, align) = match body.op(inst) {
            Op::Alloca { allocated, align, .. }
                if cx.attachment(body.attachments(inst), outside).is_none() =>
            {
                (allocated, body.alloca_size(cx, inst).filter(|_| body.is_static_alloca(cx, inst)), align)
            }
            Op::Arg => {
                let attrs = module.attrs_of(body.id(), AttrPlace::Param(inst.as_u32() as usize));
                let Some(ty) = attrs.ty(AttrKind::ByVal) else { continue };
                (ty, Some(cx.size_of(ty)), attrs.align().unwrap_or(cx.align_of(ty)))
            }
            _ => continue,
        };
        let (uses, lifetime) = (survey.uses(inst, size), survey.lifetime(inst));
        let touches = || uses.accesses.iter().chain(&uses.overwrites);
        let is_needed = match &lifetime {
            _ if Some(inst) == shape.promise
                || uses.derived.iter().chain([&inst]).any(|&def| spilled.contains(def)) =>
            {
                true
            }
            _ if body.op(inst) == Op::Arg => false,
            Some((crosses, _)) => *crosses && !touches().any(|&user| survey.after_end.contains(user)),
            None => {
                let precedes =
                    |user| body.block_of(user).is_some_and(|at| survey.before_suspension.contains(at));
                // What the ramp reads at its end is its result, whose address the coroutine does not keep.
                let is_kept = uses.escapes && body.users(inst).any(precedes);
                is_kept && !touches().any(|&user| survey.after_end.contains(user))
                    || parts.iter_mut().any(|part| part.reads_old_contents(&uses.accesses, &uses.overwrites))
            }
        };
        if is_needed {
            let message =
                "an `alloca` of variable size, or outside the entry block, cannot live across a suspension";
            let size = size.ok_or((Some(inst), message.into()))?;
            let is_copied = survey.is_used_early(inst, &uses)? || body.op(inst) == Op::Arg;
            let rivals =
                lifetime.map(|(_, rivals)| rivals).filter(|_| !is_copied && Some(inst) != shape.promise);
            objects.push(Object { inst, ty, size, align, is_copied, rivals });
        }
    }
    Ok(objects)
}
