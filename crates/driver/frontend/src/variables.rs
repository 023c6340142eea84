//! SSA construction for the variables of one function.
//!
//! While the body is built, each variable has one visit for each block that touches it. A read after a
//! write in the same block is answered at once. Any other read gives a placeholder: an instruction in
//! no block, which stands for the value on entering the block.
//!
//! Once the graph is whole, each variable is resolved on its own. The blocks that write it and their
//! iterated dominance frontier are its sites, and its value in any block comes from the nearest site
//! above in the dominator tree. A phi is made only when a read leads to it, and
//! no time goes to the blocks that a value merely passes through.

use cranelift_entity::EntityRef;
use quillon_cfg::{DominanceFrontiers, Dominators, NodeLists};
use quillon_ir::{Block, Context, Function, Inst, Op, Position, Type, Value};
use smallvec::SmallVec;

const NONE: u32 = u32::MAX;
/// How far up the dominator tree a site is looked for, before the sites are indexed.
const NEARBY: usize = 8;

struct Declared {
    ty: Type,
    /// Its stretch of [`Variables::names`].
    name: std::ops::Range<usize>,
    latest_visit: u32,
}

#[derive(Clone, Copy)]
struct Visit {
    block: Block,
    /// The placeholder, if the variable was read before it was written.
    entering: Option<Inst>,
    current: Value,
    /// The same variable's visit before this one.
    previous: u32,
}

impl Visit {
    fn writes(&self) -> bool {
        self.entering.is_none_or(|placeholder| self.current != placeholder.into())
    }
}

/// What a variable is in a block that writes it or may need a phi for it.
#[derive(Clone, Copy, Default)]
struct Site {
    is_listed: bool,
    is_join: bool,
    phi: Option<Inst>,
    leaving: Option<Value>,
}

/// A misuse that only the whole graph shows.
pub(crate) enum Fault {
    /// No write reaches the read that gave this placeholder.
    NeverSet(Inst, u32),
    /// This instruction uses the result of a read that does not dominate it.
    UsedOutOfReach(Inst),
    /// The variable is set to the result of this read, which does not dominate the write.
    StoredOutOfReach(Inst, u32),
}

#[derive(Default)]
pub(crate) struct Variables {
    declared: Vec<Declared>,
    names: String,
    visits: Vec<Visit>,
    /// By instruction: for a placeholder, the block of the read and what it stands for.
    reads: Vec<Option<(Block, Value)>>,
    tree: Dominators,
    frontiers: DominanceFrontiers<Block>,
    /// Unlike the tree's, these include unreachable blocks.
    predecessors: NodeLists<Block>,
    sites: Vec<Site>,
    site_list: Vec<Block>,
    /// From each place in the tree's pre-order on, the nearest site at or above. Empty until it is needed.
    nearest: Vec<(usize, Option<Block>)>,
    enclosing: Vec<Block>,
    empty_phis: Vec<(Inst, Block)>,
}

fn visits_of(visits: &[Visit], latest: u32) -> impl Iterator<Item = &Visit> + Clone {
    std::iter::successors(visits.get(latest as usize), |visit| visits.get(visit.previous as usize))
}

impl Variables {
    pub(crate) fn clear(&mut self) {
        self.declared.clear();
        self.names.clear();
        self.visits.clear();
    }

    pub(crate) fn declare(&mut self, name: &str, ty: Type) -> u32 {
        let start = self.names.len();
        self.names.push_str(name);
        self.declared.push(Declared { ty, name: start..self.names.len(), latest_visit: NONE });
        self.declared.len() as u32 - 1
    }

    #[inline]
    pub(crate) fn ty(&self, variable: u32) -> Option<Type> {
        self.declared.get(variable as usize).map(|declared| declared.ty)
    }

    pub(crate) fn name(&self, variable: u32) -> &str {
        &self.names[self.declared[variable as usize].name.clone()]
    }

    /// A mark that all the visits of a block that is entered now will be at or after.
    pub(crate) fn mark(&self) -> u32 {
        self.visits.len() as u32
    }

    /// The search ends at the first step, unless the block was left and taken up again.
    #[inline]
    fn find(&self, variable: u32, block: Block, mark: u32) -> Option<usize> {
        let mut at = self.declared[variable as usize].latest_visit;
        while let Some(visit) = self.visits.get(at as usize).filter(|_| at >= mark) {
            if visit.block == block {
                return Some(at as usize);
            }
            at = visit.previous;
        }
        None
    }

    fn visit(&mut self, variable: u32, block: Block, entering: Option<Inst>, current: Value) {
        let latest = &mut self.declared[variable as usize].latest_visit;
        let previous = std::mem::replace(latest, self.visits.len() as u32);
        self.visits.push(Visit { block, entering, current, previous });
    }

    #[inline]
    pub(crate) fn read(&mut self, body: &mut Function, variable: u32, block: Block, mark: u32) -> Value {
        if let Some(at) = self.find(variable, block, mark) {
            return self.visits[at].current;
        }
        let placeholder = body.reserve(self.declared[variable as usize].ty);
        self.visit(variable, block, Some(placeholder), placeholder.into());
        placeholder.into()
    }

    #[inline]
    pub(crate) fn write(&mut self, variable: u32, block: Block, mark: u32, value: Value) {
        match self.find(variable, block, mark) {
            Some(at) => self.visits[at].current = value,
            None => self.visit(variable, block, None, value),
        }
    }

    /// Replaces all placeholders. Every block must end with a terminator.
    pub(crate) fn resolve(&mut self, cx: &Context, body: &mut Function) -> Result<(), Fault> {
        if self.visits.iter().all(|visit| visit.entering.is_none()) {
            return Ok(());
        }
        self.reads.clear();
        self.reads.resize(body.inst_capacity(), None);
        for (placeholder, block) in
            self.visits.iter().filter_map(|visit| Some((visit.entering?, visit.block)))
        {
            self.reads[placeholder.index()] = Some((block, placeholder.into()));
        }
        self.sites.clear();
        self.sites.resize(body.block_capacity(), Site::default());
        self.site_list.clear();
        self.tree.compute(body);
        self.frontiers.compute(&self.tree);
        let edges = body.blocks().flat_map(|from| body.successors(from).map(move |to| (to, from)));
        self.predecessors.fill(body.block_capacity(), edges);
        let visits = std::mem::take(&mut self.visits);
        for variable in 0..self.declared.len() as u32 {
            let visits = visits_of(&visits, self.declared[variable as usize].latest_visit);
            if visits.clone().any(|visit| visit.entering.is_some()) {
                self.resolve_variable(cx, body, variable, visits)?;
            }
        }
        self.visits = visits;
        self.rewrite(body)
    }

    fn resolve_variable<'v>(
        &mut self,
        cx: &Context,
        body: &mut Function,
        variable: u32,
        visits: impl Iterator<Item = &'v Visit> + Clone,
    ) -> Result<(), Fault> {
        self.site_list.drain(..).for_each(|block| self.sites[block.index()] = Site::default());
        for visit in visits.clone().filter(|visit| visit.writes() && self.tree.is_reachable(visit.block)) {
            // Checking this also keeps placeholders from standing for each other in a cycle.
            if let Some(source) = visit.current.as_inst().filter(|&read| !self.reaches(read, visit.block)) {
                return Err(Fault::StoredOutOfReach(source, variable));
            }
            self.sites[visit.block.index()] =
                Site { is_listed: true, leaving: Some(visit.current), ..Site::default() };
            self.site_list.push(visit.block);
        }
        let reads = visits.filter_map(|visit| Some((visit.entering?, visit.block)));
        let dominates_reads =
            |only| reads.clone().all(|(_, block)| self.tree.strictly_dominates(only, block));
        if !matches!(self.site_list[..], [only] if dominates_reads(only)) {
            self.add_joins();
        }
        self.nearest.clear();

        let ty = self.declared[variable as usize].ty;
        for (placeholder, block) in reads {
            let value = match self.tree.is_reachable(block) {
                true => self.entering(body, variable, block).ok_or(Fault::NeverSet(placeholder, variable))?,
                false => cx.zero(ty).into(),
            };
            self.reads[placeholder.index()] = Some((block, value));
        }
        while let Some((phi, block)) = self.empty_phis.pop() {
            let mut entries = SmallVec::<[Value; 8]>::new();
            for index in 0..self.predecessors.get(block).len() {
                let source = self.predecessors.get(block)[index];
                let value = self.leaving(body, variable, source).unwrap_or_else(|| cx.zero(ty).into());
                entries.extend_from_slice(&[value, source.into()]);
            }
            body.push_operands(phi, &entries);
        }
        Ok(())
    }

    #[inline]
    fn read_of(&self, inst: Inst) -> Option<(Block, Value)> {
        *self.reads.get(inst.index())?
    }

    /// Whether an instruction, if it is a placeholder, may be used in a block.
    fn reaches(&self, inst: Inst, block: Block) -> bool {
        self.read_of(inst).is_none_or(|(home, _)| self.tree.dominates(home, block))
    }

    fn add_joins(&mut self) {
        let mut next = 0;
        while let Some(&block) = self.site_list.get(next) {
            for &join in self.frontiers.get(block) {
                let site = &mut self.sites[join.index()];
                site.is_join = true;
                if !std::mem::replace(&mut site.is_listed, true) {
                    self.site_list.push(join);
                }
            }
            next += 1;
        }
    }

    fn index_sites(&mut self) {
        let Self { tree, site_list, nearest, enclosing, .. } = self;
        site_list.sort_unstable_by_key(|&block| tree.subtree_range(block).start);
        for site in site_list.iter().copied().map(Some).chain([None]) {
            let start = site.map_or(usize::MAX, |site| tree.subtree_range(site).start);
            while let Some(closed) = enclosing.pop_if(|open| tree.subtree_range(*open).end <= start) {
                nearest.push((tree.subtree_range(closed).end, enclosing.last().copied()));
            }
            nearest.push((start, site));
            enclosing.extend(site);
        }
    }

    fn entering(&mut self, body: &mut Function, variable: u32, block: Block) -> Option<Value> {
        if self.sites[block.index()].is_join {
            return Some(self.phi(body, variable, block));
        }
        self.leaving(body, variable, self.tree.idom(block)?)
    }

    /// The nearest site that dominates a block.
    #[inline]
    fn site_above(&mut self, mut block: Block) -> Option<Block> {
        for _ in 0..NEARBY {
            if self.sites[block.index()].is_listed {
                return Some(block);
            }
            block = self.tree.idom(block)?;
        }
        if self.nearest.is_empty() {
            self.index_sites();
        }
        let place = self.tree.subtree_range(block).start;
        self.nearest[..self.nearest.partition_point(|&(start, _)| start <= place)].last()?.1
    }

    fn leaving(&mut self, body: &mut Function, variable: u32, block: Block) -> Option<Value> {
        let site = self.site_above(block)?;
        Some(self.sites[site.index()].leaving.unwrap_or_else(|| self.phi(body, variable, site)))
    }

    fn phi(&mut self, body: &mut Function, variable: u32, block: Block) -> Value {
        if let Some(phi) = self.sites[block.index()].phi {
            return phi.into();
        }
        let phi = body.create(Op::Phi, self.declared[variable as usize].ty, &[]);
        body.place(phi, body.first_inst(block).map_or(Position::End(block), Position::Before));
        body.set_name(phi.into(), self.name(variable).as_bytes());
        self.sites[block.index()].phi = Some(phi);
        self.empty_phis.push((phi, block));
        phi.into()
    }

    fn rewrite(&mut self, body: &mut Function) -> Result<(), Fault> {
        // A phi, which is made after all the rest, holds only what was written, and that has been checked.
        let first_phi = self.reads.len();
        for user in (0..body.inst_capacity()).map(Inst::new) {
            for index in 0..body.operands(user).len() {
                let operand = body.operand(user, index).as_inst();
                let Some((read, (home, value))) = operand.and_then(|def| Some((def, self.read_of(def)?)))
                else {
                    continue;
                };
                let is_elsewhere = |at| at != home && !self.tree.dominates(home, at);
                if user.index() < first_phi && body.block_of(user).is_some_and(is_elsewhere) {
                    return Err(Fault::UsedOutOfReach(user));
                }
                let is_copy = value.as_inst().is_some_and(|inst| self.read_of(inst).is_some());
                body.set_operand(user, index, if is_copy { self.meaning(read) } else { value });
            }
        }
        Ok(())
    }

    /// Follows a placeholder through the copies between variables, and shortens the way for the next time.
    fn meaning(&mut self, placeholder: Inst) -> Value {
        let mut value = Value::from(placeholder);
        while let Some((_, further)) = value.as_inst().and_then(|inst| self.read_of(inst)) {
            value = further;
        }
        let mut at = Some(placeholder);
        while let Some((inst, (block, further))) = at.and_then(|inst| Some((inst, self.read_of(inst)?))) {
            self.reads[inst.index()] = Some((block, value));
            at = further.as_inst();
        }
        value
    }
}
