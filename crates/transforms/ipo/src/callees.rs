//! What functions may know of each other while they are transformed bottom-up on many threads.
//!
//! A component of the starting call graph is worked on, by one thread, after all that it calls. No answer
//! here depends on how far other threads have got:
//!
//! - Any call of a function whose address is not taken was in the starting graph, or was copied from a callee.
//!   So that function is finished, or belongs to this thread. Its body and new attributes are shown at once.
//! - A call of any other function may have become direct on the way. Its body is shown only to the components
//!   that called it from the start, and its new attributes wait for the end of the phase.

use std::sync::OnceLock;

use cranelift_entity::{EntityRef, EntitySet};
use quillon_cfg::{CallGraph, Component};
use quillon_editing::{Changed, PassContext};
use quillon_ir::{AttrList, Function, GlobalId, Module};
use quillon_target::LibFunc;

use crate::cost::Summary;
use crate::inline::{Refusal, Survey};

/// Within a recursive component, callees of up to this many instructions go before their callers.
const SMALL_CALLEE: usize = 120;

/// A pass over one function that may look at its finished callees.
pub type CallGraphPass = fn(&mut Function, &mut PassContext<'_>, &mut Visit<'_>) -> Changed;

/// A body that no pass of this phase will change again.
pub(crate) struct Finished {
    pub(crate) body: Function,
    pub(crate) summary: OnceLock<Summary>,
    pub(crate) survey: OnceLock<Result<Survey, Refusal>>,
    withheld: Option<Withheld>,
}

/// Attributes that were inferred, and those that they were added to.
#[derive(Clone, Copy)]
struct Withheld {
    old: AttrList,
    new: AttrList,
}

/// The state that the threads of one bottom-up phase share.
pub struct Callees {
    graph: CallGraph,
    /// The functions that a call may come to name without having done so at the start.
    exposed: EntitySet<GlobalId>,
    interposition: Interposition,
    finished: Vec<OnceLock<Box<Finished>>>,
}

/// One function's view of a bottom-up phase.
pub struct Visit<'a> {
    callees: &'a Callees,
    component: Option<Component>,
    withheld: Option<Withheld>,
}

/// Which definitions of a module may be relied on.
#[derive(Clone, Copy)]
pub(crate) struct Interposition {
    is_semantic: bool,
}

impl Interposition {
    pub(crate) fn of(module: &Module) -> Self {
        Self { is_semantic: module.int_flag("SemanticInterposition").is_some_and(|flag| flag != 0) }
    }

    /// Whether linking may put something with another meaning in the place of a global.
    pub(crate) fn may_replace(self, module: &Module, id: GlobalId) -> bool {
        let global = module.global(id);
        global.linkage.is_interposable() || self.is_semantic && !global.is_dso_local()
    }

    /// Whether this very body runs, so that callers may rely on what it happens not to do.
    pub(crate) fn is_exact(self, module: &Module, id: GlobalId) -> bool {
        module.global(id).linkage.is_exact() && !self.may_replace(module, id)
    }
}

impl Callees {
    /// Starts a phase on a module that still holds its bodies.
    pub fn new(module: &Module) -> Self {
        let graph = CallGraph::new(module);
        let mut exposed = EntitySet::new();
        // Passes make new calls of library functions, which the module may define.
        exposed.extend(
            module
                .definitions()
                .filter(|&id| graph.is_address_taken(id) || LibFunc::of(module, id).is_some()),
        );
        let finished = (0..module.global_capacity()).map(|_| OnceLock::new()).collect();
        Self { graph, exposed, interposition: Interposition::of(module), finished }
    }

    /// The call graph as it was at the start.
    pub fn graph(&self) -> &CallGraph {
        &self.graph
    }

    /// The members of a component in the order to work on them. The module must still hold their bodies.
    ///
    /// Only a finished body is inlined, so cycles are broken at calls of large functions where possible.
    pub fn order(&self, module: &Module, component: Component) -> Vec<GlobalId> {
        let members = self.graph.members(component);
        if members.len() == 1 {
            return members.to_vec();
        }
        let is_small = |id| module.body(id).is_some_and(|body| body.inst_count() <= SMALL_CALLEE);
        let small: hashbrown::HashSet<_> = members.iter().copied().filter(|&id| is_small(id)).collect();
        let (mut order, mut seen) = (Vec::new(), hashbrown::HashSet::new());
        let mut pending: Vec<_> = members.iter().rev().map(|&id| (id, false)).collect();
        pending.sort_by_key(|entry| small.contains(&entry.0));
        while let Some((id, is_leaving)) = pending.pop() {
            if is_leaving {
                order.push(id);
            } else if seen.insert(id) {
                pending.push((id, true));
                pending.extend(self.graph.callees(id).filter(|id| small.contains(id)).map(|id| (id, false)));
            }
        }
        order
    }

    /// The view of a function whose callees in other components are all finished.
    pub fn visit(&self, id: GlobalId) -> Visit<'_> {
        Visit { callees: self, component: self.graph.component_of(id), withheld: None }
    }

    /// Ends the phase, and gives the module its bodies back.
    pub fn restore(self, module: &mut Module) {
        for finished in self.finished.into_iter().filter_map(OnceLock::into_inner) {
            let id = finished.body.id();
            if let Some(withheld) = finished.withheld.filter(|attrs| attrs.old == module.function_attrs(id)) {
                module.publish_attrs(id, withheld.new);
            }
            module.set_body(finished.body);
        }
    }
}

impl<'a> Visit<'a> {
    /// Makes the function's body available to its callers.
    pub fn finish(self, body: Function) {
        let slot = &self.callees.finished[body.id().index()];
        slot.get_or_init(|| {
            Box::new(Finished {
                body,
                summary: OnceLock::new(),
                survey: OnceLock::new(),
                withheld: self.withheld,
            })
        });
    }

    /// A function that is called directly, if its body may be used.
    pub(crate) fn callee(&self, module: &Module, id: GlobalId) -> Option<&'a Finished> {
        let Callees { graph, exposed, interposition, finished } = self.callees;
        let (own, other) = (self.component?, graph.component_of(id)?);
        let is_ordered = !exposed.contains(id)
            || own == other
            || graph.callee_components(own).binary_search(&other).is_ok();
        (is_ordered && !interposition.may_replace(module, id))
            .then(|| finished[id.index()].get().map(|done| &**done))?
    }

    pub(crate) fn is_exact(&self, module: &Module, id: GlobalId) -> bool {
        self.callees.interposition.is_exact(module, id)
    }

    /// Gives the function new attributes, as soon as that is the same on every schedule.
    pub(crate) fn publish(&mut self, module: &Module, id: GlobalId, new: AttrList) {
        if self.callees.exposed.contains(id) {
            self.withheld = Some(Withheld { old: module.function_attrs(id), new });
        } else {
            module.publish_attrs(id, new);
        }
    }
}
