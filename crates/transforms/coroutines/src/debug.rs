//! Debug information: each part gets its own subprogram, and variables follow their objects and values.
//!
//! Nothing here makes an instruction, so the code is the same with and without it.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use quillon_ir::{
    Block, Builder, Context, DebugRecord, DiField, DiKind, Function, Inst, Location, MdKind, MdRef, Metadata,
    Module, Position, RecordId, RecordKind, Value,
};

use crate::frame::Frame;
use crate::parts::Part;
use crate::shape::Shape;

const DW_OP_DEREF: u64 = 0x06;
const DW_OP_PLUS_UCONST: u64 = 0x23;
/// How many blocks all searches for the values of variables may visit together.
const MAX_STEPS: usize = 1 << 22;

/// Copies the scopes of a coroutine, and what is in them, for one part.
pub(crate) struct Scopes(HashMap<MdRef, MdRef>);

impl Scopes {
    /// Gives a part its subprogram, if the coroutine has one.
    pub(crate) fn new(module: &Module, coroutine: &Function, part: &mut Function) -> Self {
        let (cx, mut scopes) = (&module.cx, Self(HashMap::new()));
        let old = cx.attachment(module.function_attachments(coroutine), MdKind::DBG);
        let Some((old, node)) = old.and_then(|old| Some((old, cx.di_node(old)?))) else { return scopes };
        if node.kind() != DiKind::Subprogram {
            return scopes;
        }
        let new = cx.reserve_metadata();
        scopes.0.insert(old, new);
        let retained = node.node(DiField::RetainedNodes).map(|list| {
            let copies = cx.md_operands(list).iter().flatten().map(|&old| (old, scopes.node(cx, old)));
            // Types and imports stay with the ramp.
            let operands = copies.filter(|(old, new)| old != new).map(|(_, new)| Some(new)).collect();
            cx.add_metadata(Metadata::Tuple { distinct: false, operands })
        });
        let symbol = cx.add_metadata(Metadata::String(module.global(part.id()).name().into()));
        let mut builder = node.to_builder();
        builder.node(DiField::LinkageName, Some(symbol)).node(DiField::RetainedNodes, retained);
        cx.define_metadata(new, Metadata::Node(builder.finish()));
        part.set_header_attachments(cx.intern_attachments(&[(MdKind::DBG, new)]));
        scopes
    }

    /// The copy of a node that is inside the coroutine; any other node itself.
    fn node(&mut self, cx: &Context, root: MdRef) -> MdRef {
        use DiKind::*;
        const PARENTS: [DiField; 2] = [DiField::Scope, DiField::InlinedAt];
        let mut pending = vec![(root, false)];
        while let Some((old, has_parents)) = pending.pop() {
            let is_local =
                |kind| matches!(kind, LexicalBlock | LexicalBlockFile | LocalVariable | Label | Location);
            let node = cx.di_node(old).filter(|node| is_local(node.kind()));
            let parents = || PARENTS.into_iter().filter_map(|field| Some((field, node?.node(field)?)));
            if !has_parents {
                // Entering it now also ends the walk on a malformed chain that is a cycle.
                if self.0.try_insert(old, old).is_ok() {
                    pending.push((old, true));
                    pending.extend(parents().map(|(_, parent)| (parent, false)));
                }
            } else if let Some(node) = node.filter(|_| parents().any(|(_, parent)| self.0[&parent] != parent))
            {
                let mut builder = node.to_builder();
                parents().for_each(|(field, parent)| _ = builder.node(field, Some(self.0[&parent])));
                self.0.insert(old, cx.add_metadata(Metadata::Node(builder.finish())));
            }
        }
        self.0[&root]
    }

    pub(crate) fn location(&mut self, cx: &Context, location: Location) -> Location {
        let [scope, inlined_at] =
            [location.scope, location.inlined_at].map(|node| node.map(|node| self.node(cx, node)).into());
        Location { scope, inlined_at, distinct: None.into(), ..location }
    }

    /// Moves the variables and the loops of a finished part into its scopes.
    pub(crate) fn adopt(&mut self, cx: &Context, part: &mut Function) {
        if self.0.is_empty() {
            return;
        }
        for (_, id, mut record) in records(part) {
            record.variable = self.node(cx, record.variable);
            part.set_record(id, record);
        }
        let mut loops = HashMap::new();
        for inst in part.blocks().map(|block| part.terminator(block)).collect::<Vec<_>>() {
            let Some(old) = cx.attachment(part.attachments(inst), MdKind::LOOP) else { continue };
            let new = *loops.entry(old).or_insert_with(|| {
                let new = cx.reserve_metadata();
                let operands = cx.md_operands(old).iter().flatten();
                let operands =
                    operands.map(|&node| Some(if node == old { new } else { self.node(cx, node) }));
                cx.define_metadata(new, Metadata::Tuple { distinct: true, operands: operands.collect() });
                new
            });
            part.set_attachments(inst, cx.with_attachment(part.attachments(inst), MdKind::LOOP, Some(new)));
        }
    }
}

/// Each record of a body in order, with the instruction that it stands before.
fn records(body: &Function) -> Vec<(Inst, RecordId, DebugRecord)> {
    let before = |inst| body.records_before(inst).map(move |(id, record)| (inst, id, record.clone()));
    if body.has_records() { body.all_insts().flat_map(before).collect() } else { Vec::new() }
}

/// Makes the records of a part forget the values that come from an earlier activation.
pub(crate) fn forget_distant_values(module: &Module, part: &mut Part) {
    for (at, id, mut record) in records(&part.body) {
        if !part.runs(at) || record.kind == RecordKind::Declare {
            continue;
        }
        for value in record.values_mut() {
            let is_near = |def| part.runs(def) && part.dominators.available_at(&part.body, def.into(), at);
            if value.as_inst().is_some_and(|def| def != part.frame && !is_near(def)) {
                *value = module.cx.poison(part.body.type_of(&module.cx, *value)).into();
            }
        }
        part.body.set_record(id, record);
    }
}

/// The variables that outlive a suspension.
#[derive(Default)]
pub(crate) struct Variables {
    /// Those in the frame, with their offsets.
    declared: Vec<(DebugRecord, u64)>,
    /// By suspension: the records that hold there on every path.
    current: HashMap<usize, Vec<DebugRecord>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Holds {
    #[default]
    Unreached,
    Record(RecordId),
    Unknown,
}

impl Variables {
    /// Takes the declarations of the frame's objects out of the three bodies.
    pub(crate) fn take(body: &mut Function, parts: &mut [Part; 2], shape: &Shape, frame: &Frame) -> Self {
        let objects: HashMap<Value, u64> =
            frame.objects.iter().map(|object| (object.inst.into(), frame.offsets[object.inst])).collect();
        let (mut this, mut order, mut by_variable) =
            (Self::default(), Vec::new(), HashMap::<_, Vec<_>>::new());
        for (at, id, record) in records(body) {
            match (record.kind, record.values.first().and_then(|address| objects.get(address))) {
                (RecordKind::Declare, Some(&offset)) => {
                    body.remove_record(id);
                    parts.iter_mut().for_each(|part| part.body.remove_record(id));
                    this.declared.push((record, offset));
                }
                (RecordKind::Value | RecordKind::Assign { .. }, _) => {
                    let key =
                        (record.variable, body.location(record.loc).map(|location| location.inlined_at));
                    order.extend((!by_variable.contains_key(&key)).then_some(key));
                    by_variable.entry(key).or_default().extend(body.block_of(at).map(|block| (block, id)));
                }
                _ => {}
            }
        }
        for key in order.into_iter().take(MAX_STEPS / body.block_capacity()) {
            this.follow(body, shape, &by_variable[&key]);
        }
        this
    }

    /// Finds which of the records of one variable is the last before each suspension.
    fn follow(&mut self, body: &Function, shape: &Shape, records: &[(Block, RecordId)]) {
        let last: HashMap<_, _> = records.iter().copied().collect();
        let mut entering = SecondaryMap::<Block, Holds>::new();
        let leaving = |entering: &SecondaryMap<_, _>, block| {
            last.get(&block).map_or(entering[block], |&id| Holds::Record(id))
        };
        entering[body.entry()] = Holds::Unknown;
        let mut pending = vec![body.entry()];
        while let Some(block) = pending.pop() {
            let holds = leaving(&entering, block);
            for next in body.successors(block) {
                let merged =
                    if [Holds::Unreached, holds].contains(&entering[next]) { holds } else { Holds::Unknown };
                if std::mem::replace(&mut entering[next], merged) != merged {
                    pending.push(next);
                }
            }
        }
        for (index, suspension) in shape.suspensions.iter().enumerate() {
            if let Some(Holds::Record(id)) =
                body.block_of(suspension.inst).map(|block| leaving(&entering, block))
            {
                let record = body.record(id).filter(|record| record.kind == RecordKind::Value);
                self.current.entry(index).or_default().extend(record.cloned());
            }
        }
    }

    /// Declares the variables in the frame. `slot`, if there is one, holds the frame's address.
    pub(crate) fn declare(&self, b: &mut Builder<'_>, frame: Value, slot: Option<Value>) {
        let cx = &b.module.cx;
        for (record, offset) in &self.declared {
            let rest =
                record.expression.and_then(|expression| cx.di_expression(expression)).unwrap_or_default();
            let words = slot.map(|_| DW_OP_DEREF).into_iter().chain([DW_OP_PLUS_UCONST, *offset]);
            let expression =
                cx.add_metadata(Metadata::Expression(words.chain(rest.iter().copied()).collect()));
            let values = [slot.unwrap_or(frame)].into_iter().collect();
            b.function.add_record(
                b.position,
                DebugRecord { values, expression: Some(expression), ..record.clone() },
            );
        }
    }

    /// Says again, in each landing, what the variables hold whose values are constant or were reloaded.
    pub(crate) fn restore(&self, part: &mut Part, reloads: &HashMap<(Block, Inst), Value>) {
        for &(landing, index) in &part.landings {
            for mut record in self.current.get(&index).into_iter().flatten().cloned() {
                let is_known = record.values_mut().all(|value| {
                    let reload =
                        value.as_inst().map_or(Some(*value), |def| reloads.get(&(landing, def)).copied());
                    reload.map(|reload| *value = reload).is_some()
                });
                if is_known {
                    part.body.add_record(Position::Before(part.body.terminator(landing)), record);
                }
            }
        }
    }
}
