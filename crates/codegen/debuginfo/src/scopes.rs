//! The tree of lexical blocks and inlined calls that have code.

use hashbrown::HashMap;
use quillon_ir::{Context, DiField, DiKind, MdRef};
use quillon_machine::Scope;

use crate::Stages;
use crate::lines::{Arrival, Segment};

/// Scopes that are nested deeper than this count as the one around them, and show no variables.
pub const MAX_SCOPE_DEPTH: u32 = 1000;
/// How many changes of file or discriminator may hide a scope.
const MAX_WRAPPERS: usize = 64;

/// A scope's node, and the call that it was inlined into.
type Instance = (MdRef, Option<MdRef>);

pub(crate) struct Scopes<'a> {
    cx: &'a Context,
    pub(crate) list: Vec<Scope>,
    depths: Vec<u32>,
    positions: HashMap<Instance, u32>,
    /// The scope of each segment.
    pub(crate) of_segments: Vec<u32>,
}

impl<'a> Scopes<'a> {
    pub(crate) fn new(stages: Stages<'a>, segments: &[Segment], subprogram: MdRef) -> Self {
        let mut scopes = Self {
            cx: stages.dag.cx(),
            list: vec![Scope { parent: 0, node: subprogram, inlined_at: None, ranges: Default::default() }],
            depths: vec![0],
            positions: HashMap::new(),
            of_segments: Vec::with_capacity(segments.len()),
        };
        // Code without a location goes with what precedes it in its block, or else with what follows.
        let (mut latest, mut scope, mut settled) = ((subprogram, None), 0, 0);
        let mut is_waiting = false;
        for segment in segments {
            if segment.arrival != Arrival::Within {
                (is_waiting, settled) = (true, scopes.of_segments.len());
            }
            if let Some(location) = segment.location {
                let instance = (location.scope.expect("it has a scope"), location.inlined_at.expand());
                if std::mem::replace(&mut latest, instance) != instance {
                    scope = scopes.add(instance);
                }
                if std::mem::take(&mut is_waiting) {
                    scopes.of_segments[settled..].fill(scope);
                }
            }
            scopes.of_segments.push(scope);
        }
        scopes.measure(segments, stages.size);
        scopes
    }

    fn unwrapped(&self, scope: MdRef) -> MdRef {
        let inner = |&scope: &MdRef| {
            self.cx
                .di_node(scope)
                .filter(|node| node.kind() == DiKind::LexicalBlockFile)?
                .node(DiField::Scope)
        };
        std::iter::successors(Some(scope), inner).take(MAX_WRAPPERS).last().unwrap_or(scope)
    }

    /// The instance around another; `None` for the function itself.
    fn around(&self, (scope, inlined_at): Instance) -> Option<Instance> {
        let node = self.cx.di_node(scope)?;
        match node.kind() {
            DiKind::LexicalBlock => Some((self.unwrapped(node.node(DiField::Scope)?), inlined_at)),
            DiKind::Subprogram => {
                let call = self.cx.di_node(inlined_at?)?;
                Some((self.unwrapped(call.node(DiField::Scope)?), call.node(DiField::InlinedAt)))
            }
            _ => None,
        }
    }

    fn add(&mut self, (scope, inlined_at): Instance) -> u32 {
        let (mut instance, mut new) =
            ((self.unwrapped(scope), inlined_at), smallvec::SmallVec::<[_; 8]>::new());
        let mut position = loop {
            if let Some(&known) = self.positions.get(&instance) {
                break known;
            }
            // Entering it now also ends the walk on a malformed chain that is a cycle.
            self.positions.insert(instance, 0);
            let Some(around) = self.around(instance) else { break 0 };
            new.push(std::mem::replace(&mut instance, around));
        };
        for (node, inlined_at) in new.into_iter().rev() {
            let depth = self.depths[position as usize] + 1;
            if depth <= MAX_SCOPE_DEPTH {
                self.list.push(Scope { parent: position, node, inlined_at, ranges: Default::default() });
                self.depths.push(depth);
                position = self.list.len() as u32 - 1;
            }
            self.positions.insert((node, inlined_at), position);
        }
        position
    }

    /// Gives each scope its ranges, opening and closing only those that differ between neighbours.
    fn measure(&mut self, segments: &[Segment], size: u32) {
        self.list[0].ranges.push(0..size);
        let starts = segments.iter().map(|segment| segment.offset).zip(self.of_segments.iter().copied());
        let mut current = 0;
        for (offset, next) in starts.chain([(size, 0)]) {
            let (mut left, mut entered) = (current as usize, next as usize);
            while left != entered {
                if self.depths[left] >= self.depths[entered] {
                    self.list[left].ranges.last_mut().expect("the scope is open").end = offset;
                    left = self.list[left].parent as usize;
                } else {
                    self.list[entered].ranges.push(offset..offset);
                    entered = self.list[entered].parent as usize;
                }
            }
            current = next;
        }
    }

    /// The scope of a variable or a label in one instance of its function, if that has code.
    pub(crate) fn of_local(&self, local: MdRef, inlined_at: Option<MdRef>) -> Option<u32> {
        let node = self.unwrapped(self.cx.di_node(local)?.node(DiField::Scope)?);
        let position = self.positions.get(&(node, inlined_at)).copied().unwrap_or(0);
        let scope = &self.list[position as usize];
        ((scope.node, scope.inlined_at) == (node, inlined_at)).then_some(position)
    }

    /// For each scope, the greatest number that any segment inside it has.
    pub(crate) fn greatest(&self, numbers: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut greatest = vec![0; self.list.len()];
        for (&scope, number) in self.of_segments.iter().zip(numbers) {
            greatest[scope as usize] = number.max(greatest[scope as usize]);
        }
        for (position, scope) in self.list.iter().enumerate().rev() {
            greatest[scope.parent as usize] = greatest[position].max(greatest[scope.parent as usize]);
        }
        greatest
    }
}
