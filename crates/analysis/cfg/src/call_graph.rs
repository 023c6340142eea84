//! Which definitions call which, and the components that recursion makes of them.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap, entity_impl};
use petgraph::graph::{DiGraph, NodeIndex};
use quillon_ir::{GlobalId, Module};

use crate::NodeLists;

/// A set of functions that all reach each other by calls. Callees have lower numbers than their callers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Component(u32);
entity_impl!(Component, "component");

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    node: Option<NodeIndex>,
    component: PackedOption<Component>,
    calls: u32,
    is_address_taken: bool,
}

/// The direct calls among the definitions of a module. Every order follows that of the module.
#[derive(Clone, Debug)]
pub struct CallGraph {
    graph: DiGraph<GlobalId, ()>,
    entries: SecondaryMap<GlobalId, Entry>,
    component_count: usize,
    members: NodeLists<Component, GlobalId>,
    callees: NodeLists<Component>,
    callers: NodeLists<Component>,
}

impl CallGraph {
    /// The graph of the bodies that a module holds.
    pub fn new(module: &Module) -> Self {
        let mut graph = DiGraph::new();
        let mut entries = SecondaryMap::<GlobalId, Entry>::with_capacity(module.global_capacity());
        for id in module.definitions() {
            entries[id].node = Some(graph.add_node(id));
        }
        for constant in module.globals().iter().flat_map(|&id| module.global(id).constants()) {
            module.cx.for_each_global_in(constant, |id| entries[id].is_address_taken = true);
        }
        let mut latest_caller = vec![None; graph.node_count()];
        for caller in graph.node_indices() {
            for mention in &module.outline(graph[caller]).mentions {
                let entry = &mut entries[mention.global];
                if !mention.is_direct_call(module) {
                    entry.is_address_taken = true;
                    continue;
                }
                entry.calls += 1;
                if let Some(callee) = entry.node
                    && latest_caller[callee.index()].replace(caller) != Some(caller)
                {
                    graph.add_edge(caller, callee, ());
                }
            }
        }

        // Unlike petgraph's Tarjan, its Kosaraju does not recurse.
        let components = petgraph::algo::kosaraju_scc(&graph);
        for (index, nodes) in components.iter().enumerate() {
            nodes.iter().for_each(|&node| entries[graph[node]].component = Component::new(index).into());
        }
        let component = |node: NodeIndex| entries[graph[node]].component.unwrap();
        let mut edges: Vec<_> = (graph.raw_edges().iter())
            .map(|edge| (component(edge.source()), component(edge.target())))
            .filter(|(caller, callee)| caller != callee)
            .collect();
        edges.sort_unstable();
        edges.dedup();
        let (mut members, mut callees, mut callers) =
            <(NodeLists<_, _>, NodeLists<_>, NodeLists<_>)>::default();
        members.fill(components.len(), graph.node_indices().map(|node| (component(node), graph[node])));
        callees.fill(components.len(), edges.iter().copied());
        callers.fill(components.len(), edges.iter().map(|&(caller, callee)| (callee, caller)));
        Self { graph, entries, component_count: components.len(), members, callees, callers }
    }

    /// The graph itself, with an edge from each caller to each of its callees, for petgraph's algorithms.
    pub fn graph(&self) -> &DiGraph<GlobalId, ()> {
        &self.graph
    }

    /// The definitions that a function calls directly, each once.
    pub fn callees(&self, caller: GlobalId) -> impl Iterator<Item = GlobalId> {
        self.neighbours(caller, petgraph::Outgoing)
    }

    /// The definitions that call a definition directly, each once.
    pub fn callers(&self, callee: GlobalId) -> impl Iterator<Item = GlobalId> {
        self.neighbours(callee, petgraph::Incoming)
    }

    fn neighbours(&self, id: GlobalId, direction: petgraph::Direction) -> impl Iterator<Item = GlobalId> {
        let nodes = self.entries[id].node.into_iter();
        nodes
            .flat_map(move |node| self.graph.neighbors_directed(node, direction))
            .map(|node| self.graph[node])
    }

    /// How many call sites name a function.
    pub fn call_count(&self, id: GlobalId) -> u32 {
        self.entries[id].calls
    }

    /// Whether code or data in the module mentions a global other than by calling it.
    pub fn is_address_taken(&self, id: GlobalId) -> bool {
        self.entries[id].is_address_taken
    }

    /// The components, bottom-up: each comes after all that it calls.
    pub fn components(&self) -> impl ExactSizeIterator<Item = Component> + DoubleEndedIterator + use<> {
        (0..self.component_count).map(Component::new)
    }

    /// The component of a definition.
    pub fn component_of(&self, id: GlobalId) -> Option<Component> {
        self.entries[id].component.expand()
    }

    /// The functions of a component, in module order.
    pub fn members(&self, component: Component) -> &[GlobalId] {
        self.members.get(component)
    }

    /// The other components that a component calls, each once.
    pub fn callee_components(&self, component: Component) -> &[Component] {
        self.callees.get(component)
    }

    /// The other components that call a component, each once.
    pub fn caller_components(&self, component: Component) -> &[Component] {
        self.callers.get(component)
    }

    /// Whether direct calls lead from a component back into it.
    pub fn is_recursive(&self, component: Component) -> bool {
        match *self.members(component) {
            [only] => self.callees(only).any(|callee| callee == only),
            _ => true,
        }
    }
}
