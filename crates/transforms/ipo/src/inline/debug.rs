//! The debug information of inlined code: each location learns of the call that it was inlined into.

use hashbrown::HashMap;
use quillon_ir::{
    Context, DiBuilder, DiKind, Function, Inst, Loc, Location, MdKind, MdRef, Metadata, Module, RecordKind,
};
use smallvec::SmallVec;

#[derive(Default)]
enum Mode {
    /// Either function lacks debug information, so the copies are all at the call, and have no variables.
    #[default]
    Nowhere,
    AtCall(Loc),
    /// The copies keep their locations, under this `DILocation` of the call.
    Under(MdRef),
}

/// Translates the debug information of one inlined body.
#[derive(Default)]
pub(super) struct DebugMap {
    mode: Mode,
    /// The new nodes for the callee's inlined calls, loops and assignments.
    nodes: HashMap<MdRef, MdRef>,
    has_debug_nodes: bool,
}

impl DebugMap {
    pub(super) fn start(&mut self, module: &Module, caller: &Function, call: Inst, callee: &Function) {
        let cx = &module.cx;
        quillon_ir::clear_table!(self.nodes);
        self.has_debug_nodes = cx.attachment(module.function_attachments(callee), MdKind::DBG).is_some();
        self.mode = match caller.location(caller.loc(call)) {
            Some(location) if self.has_debug_nodes && location.scope.is_some() => {
                // Distinct, since two calls on one line are two instances of the callee.
                Mode::Under(cx.add_di_location(&Location { atom_group: 0, atom_rank: 0, ..*location }, true))
            }
            Some(_) => Mode::AtCall(caller.loc(call)),
            None => Mode::Nowhere,
        };
    }

    pub(super) fn location(&mut self, cx: &Context, location: Location) -> Location {
        let Mode::Under(call) = self.mode else { return location };
        // The chain of inlined calls is rebuilt from its outer end, as far as it is new.
        let (mut chain, mut outer, mut next) =
            (SmallVec::<[_; 8]>::new(), call, location.inlined_at.expand());
        while let Some(node) = next {
            if let Some(&known) = self.nodes.get(&node) {
                outer = known;
                break;
            }
            // Entering it now also ends the walk on a malformed chain that is a cycle.
            self.nodes.insert(node, call);
            let link = cx.di_location(node);
            chain.extend(link.map(|link| (node, link)));
            next = link.and_then(|link| link.inlined_at.expand());
        }
        for (node, link) in chain.into_iter().rev() {
            outer = cx.add_di_location(&Location { inlined_at: outer.into(), ..link }, true);
            self.nodes.insert(node, outer);
        }
        Location { inlined_at: outer.into(), distinct: None.into(), ..location }
    }

    /// Finishes a copy whose location and records have been through [`DebugMap::location`].
    #[inline]
    pub(super) fn adapt(&mut self, cx: &Context, function: &mut Function, copy: Inst) {
        match self.mode {
            Mode::Nowhere => function.set_loc(copy, Loc::NONE),
            Mode::AtCall(loc) => function.set_loc(copy, loc),
            Mode::Under(_) => {}
        }
        if self.has_debug_nodes {
            self.adapt_attachments(cx, function, copy);
        }
        if !function.has_records() {
            return;
        }
        let records: SmallVec<[_; 4]> = function.records_before(copy).map(|(id, _)| id).collect();
        for id in records {
            if !matches!(self.mode, Mode::Under(_)) {
                function.remove_record(id);
            } else if let Some(old) = function.record(id)
                && let RecordKind::Assign { id: assignment, address, address_expression } = old.kind
            {
                let mut record = old.clone();
                record.kind =
                    RecordKind::Assign { id: self.assignment(cx, assignment), address, address_expression };
                function.set_record(id, record);
            }
        }
    }

    fn adapt_attachments(&mut self, cx: &Context, function: &mut Function, copy: Inst) {
        let mut list = function.attachments(copy);
        if let Some(old) = cx.attachment(list, MdKind::ASSIGN_ID) {
            list = cx.with_attachment(list, MdKind::ASSIGN_ID, Some(self.assignment(cx, old)));
        }
        if let Some(old) = cx.attachment(list, MdKind::LOOP) {
            list = cx.with_attachment(list, MdKind::LOOP, Some(self.loop_node(cx, old)));
        }
        function.set_attachments(copy, list);
    }

    fn assignment(&mut self, cx: &Context, old: MdRef) -> MdRef {
        let new = || cx.add_metadata(Metadata::Node(DiBuilder::new(DiKind::AssignId, true).finish()));
        *self.nodes.entry(old).or_insert_with(new)
    }

    /// A loop's node names itself, the locations of its start and end, and its options.
    fn loop_node(&mut self, cx: &Context, old: MdRef) -> MdRef {
        if let Some(&new) = self.nodes.get(&old) {
            return new;
        }
        let new = cx.reserve_metadata();
        let keeps_locations = matches!(self.mode, Mode::Under(_));
        let operands =
            cx.md_operands(old).iter().flatten().filter_map(|&operand| match cx.di_location(operand) {
                Some(location) => {
                    keeps_locations.then(|| cx.add_di_location(&self.location(cx, location), false))
                }
                None => Some(if operand == old { new } else { operand }),
            });
        cx.define_metadata(new, Metadata::Tuple { distinct: true, operands: operands.map(Some).collect() });
        self.nodes.insert(old, new);
        new
    }
}
