//! Chooses a home register for each span. The plan is advice: the walk is right whatever it says.
//!
//! A *region* is the function or a loop, in which each inner loop counts as one block that runs as often as
//! that loop is entered. A region's webs take registers in order of priority. A web may take one that it
//! cannot keep everywhere, such as across a cold call, if getting it back each time costs less than living
//! in a slot. A loop in which that left any trouble is then planned afresh, leaning towards the choices
//! made outside it. That is what splits live ranges around loops and calls.

use cranelift_entity::EntityRef;
use quillon_loops::{Loop, LoopForest};
use quillon_machine::{MBlock, MachineFunction, PReg, RegClass, RegSet, RegisterFile};

use super::Budget;
use super::costs::Costs;
use super::flow::{Flow, block_weight};
use super::liveness::{Goal, Liveness, Origin, Span, bounds};
use super::webs::{END, Web, Webs};

/// Costs, where a load is 1.
const STORE: f32 = 1.0;
const COPY: f32 = 0.45;
const MATERIALIZE: f32 = 0.5;
/// Of a callee-saved register. Its first web pays only a share, as webs at other calls will use it too.
const SAVE_AND_RESTORE: f32 = 1.0;
const MAX_SHARERS: u32 = 5;
/// Getting a register back tends to need an edge of its own, and more than one reload.
const REPAIR_FACTOR: f32 = 1.5;
/// A loop of more blocks keeps the plan that was made outside it.
const MAX_REGION_BLOCKS: usize = 20_000;

/// What the plan says of one span.
#[derive(Clone, Copy, Default)]
pub(super) struct Advice {
    /// The web's register in this region.
    color: Option<PReg>,
    /// The same, unless another web has it here.
    pub(super) home: Option<PReg>,
    /// Whether the value is expected to lose its register here, or is used here without one.
    pub(super) is_troubled: bool,
    /// At a loop's header: the loop never touches the web.
    pub(super) is_passing: bool,
}

/// What planned values take up in one gap, or in one block.
#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    pub(super) reserved: RegSet,
    load: [i32; RegClass::ALL.len()],
}

#[derive(Clone, Copy, Default)]
pub(super) struct BlockUse {
    /// By idle spans, which the gaps do not record.
    pub(super) throughout: Use,
    /// The most in any gap, with the load that is there whatever the plan.
    pub(super) peak: Use,
    destroyed: RegSet,
}

impl BlockUse {
    #[inline]
    pub(super) fn reserved(&self) -> RegSet {
        self.throughout.reserved | self.peak.reserved
    }
}

/// A block as part of the current region.
#[derive(Clone, Copy, Default)]
struct Node {
    region: u32,
    /// The block itself, or the header of the inner loop that holds it.
    leader: u32,
    /// In an inner loop, the leader; otherwise that of the hottest predecessor.
    before: u32,
    weight: f32,
    is_inner: bool,
    /// The last pass over a web that came here; `lost` is for that web.
    visit: u32,
    /// The registers in which the web would not have lasted to the end of the block.
    lost: RegSet,
}

/// A web as part of the current region.
#[derive(Clone, Copy, Default)]
struct Candidate {
    region: u32,
    first_span: u32,
    color: Option<PReg>,
    /// What a register saves, against a slot.
    benefit: f32,
    /// What it costs to store every def.
    stores: f32,
    /// If it is live into the loop: its register outside.
    outside: Option<Option<PReg>>,
    is_touched: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub(super) function: &'a MachineFunction,
    pub(super) file: &'a RegisterFile,
    pub(super) flow: &'a Flow,
    pub(super) liveness: &'a Liveness,
    pub(super) webs: &'a Webs,
}

#[derive(Default)]
pub(super) struct Plan {
    /// By span.
    pub(super) advice: Vec<Advice>,
    pub(super) gaps: Vec<Use>,
    /// By block.
    pub(super) blocks: Vec<BlockUse>,
    /// Every register that some web has.
    pub(super) used: RegSet,
    nodes: Vec<Node>,
    candidates: Vec<Candidate>,
    /// Links the spans of each candidate, in the order of their blocks.
    next_span: Vec<u32>,
    /// By span: the registers that other webs have, and those that the value would lose in any way.
    obstacles: Vec<(RegSet, RegSet)>,
    queue: Vec<(f32, Web)>,
    all_blocks: Vec<MBlock>,
    region: u32,
    visit: u32,
    /// What one instruction on the way into the region costs.
    entry_weight: f32,
    /// The registers in which webs that have no color yet enter the region.
    spoken_for: RegSet,
}

impl Plan {
    pub(super) fn compute(&mut self, facts: Facts<'_>, budget: &mut Budget) {
        let Facts { function, liveness, webs, .. } = facts;
        fn reset<T: Clone + Default>(list: &mut Vec<T>, len: usize) {
            list.clear();
            list.resize(len, T::default());
        }
        reset(&mut self.advice, liveness.spans.len());
        reset(&mut self.nodes, function.blocks().len());
        reset(&mut self.candidates, webs.data.len());
        self.gaps.resize(liveness.gaps.len(), Use::default());
        self.blocks.resize(function.blocks().len(), BlockUse::default());
        self.next_span.resize(liveness.spans.len(), END);
        self.obstacles.resize(liveness.spans.len(), Default::default());
        (self.used, self.region, self.visit, self.entry_weight) = (RegSet::EMPTY, 0, 0, 0.0);

        let mut blocks = std::mem::take(&mut self.all_blocks);
        blocks.clear();
        blocks.extend(function.blocks());
        self.gather(facts, &blocks);
        self.color_region(facts, &blocks, None);
        self.all_blocks = blocks;

        let Some(loops) = facts.flow.loops() else { return };
        for inner in loops.loops().filter(|&inner| loops.blocks(inner).len() <= MAX_REGION_BLOCKS) {
            let blocks = loops.blocks(inner);
            let size: usize = blocks
                .iter()
                .map(|&block| liveness.spans_of(block).len() + function.block_insts(block).len())
                .sum();
            if budget.spend(2 * size).is_none() {
                break;
            }
            let is_troubled = self.gather(facts, blocks);
            for index in liveness.arriving(loops.header(inner)) {
                let candidate = &mut self.candidates[webs.of_span[index].index()];
                self.advice[index].is_passing = !candidate.is_touched;
                candidate.outside = Some(self.advice[index].color);
            }
            let work = || {
                let spans = blocks.iter().flat_map(|&block| &liveness.spans[liveness.spans_of(block)]);
                let gaps = spans.filter(|span| !span.is_idle()).map(|span| (span.to - span.from) as usize);
                gaps.chain(self.queue.iter().map(|&(_, web)| webs.affinities.get(web).len())).sum::<usize>()
            };
            if is_troubled && budget.spend(work() / 4).is_some() {
                self.entry_weight = facts.flow.entry_weight(function, inner);
                self.color_region(facts, blocks, Some(inner));
            }
        }
    }

    /// Starts a region, and queues its webs. Returns whether the plan so far has trouble in it.
    fn gather(&mut self, facts: Facts<'_>, blocks: &[MBlock]) -> bool {
        self.region += 1;
        self.queue.clear();
        let mut is_troubled = false;
        for index in blocks.iter().rev().flat_map(|&block| facts.liveness.spans_of(block).rev()) {
            let web = facts.webs.of_span[index];
            let candidate = &mut self.candidates[web.index()];
            if candidate.region != self.region {
                *candidate = Candidate { region: self.region, first_span: END, ..Candidate::default() };
                self.queue.push((0.0, web));
            }
            self.next_span[index] = std::mem::replace(&mut candidate.first_span, index as u32);
            candidate.is_touched |= !facts.liveness.spans[index].is_idle();
            is_troubled |= self.advice[index].is_troubled;
        }
        is_troubled
    }

    fn color_region(&mut self, facts: Facts<'_>, blocks: &[MBlock], region: Option<Loop>) {
        let Facts { function, liveness, .. } = facts;
        for &block in blocks {
            let weight = block_weight(function, block);
            self.nodes[block.index()] =
                Node { region: self.region, leader: block.as_u32(), weight, ..Node::default() };
            self.blocks[block.index()] = BlockUse {
                destroyed: liveness.blocks[block].destroyed,
                peak: Use { load: liveness.blocks[block].load, ..Use::default() },
                ..BlockUse::default()
            };
            let (first, last) = bounds(function, block);
            let range = first as usize..last as usize + 1;
            for (gap, demand) in self.gaps[range.clone()].iter_mut().zip(&liveness.gaps[range]) {
                *gap = Use { reserved: RegSet::EMPTY, load: demand.load };
            }
        }
        if let Some(loops) = facts.flow.loops() {
            match region {
                Some(outer) => loops.children(outer).for_each(|inner| self.collapse(facts, loops, inner)),
                None => loops.outermost().for_each(|inner| self.collapse(facts, loops, inner)),
            }
        }
        for &block in blocks {
            if !self.nodes[block.index()].is_inner {
                let before = facts.flow.hottest_predecessor(block).unwrap_or(block);
                self.nodes[block.index()].before = self.nodes[before.index()].leader;
            }
        }
        let mut queue = std::mem::take(&mut self.queue);
        self.spoken_for = RegSet::EMPTY;
        for (priority, web) in &mut queue {
            *priority = self.appraise(facts, *web);
            if let Some(Some(register)) = self.candidates[web.index()].outside {
                self.spoken_for = self.spoken_for.with(register);
            }
        }
        queue.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        for &(_, web) in &queue {
            let color = self.choose(facts, web);
            self.assign(facts, web, color);
        }
        self.queue = queue;
    }

    fn collapse(&mut self, facts: Facts<'_>, loops: &LoopForest<MBlock>, inner: Loop) {
        let (leader, weight) = (loops.header(inner).as_u32(), facts.flow.entry_weight(facts.function, inner));
        for &block in loops.blocks(inner) {
            let node = &mut self.nodes[block.index()];
            (node.leader, node.before, node.weight, node.is_inner) = (leader, leader, weight, true);
        }
    }

    /// Works out what a register is worth to a web, and returns its priority.
    fn appraise(&mut self, facts: Facts<'_>, web: Web) -> f32 {
        self.visit += 1;
        let (mut loads, mut stores, mut size) = (0.0, 0.0, 0.0);
        let mut index = self.candidates[web.index()].first_span;
        while let Some(span) = facts.liveness.spans.get(index as usize) {
            let node = self.nodes[span.block.index()];
            if !node.is_inner {
                size += node.weight * (span.to - span.from + 1) as f32;
                loads += node.weight * span.reads;
                stores += if span.origin == Origin::Def { node.weight } else { 0.0 };
            } else if !span.is_idle()
                && std::mem::replace(&mut self.nodes[node.leader as usize].visit, self.visit) != self.visit
            {
                size += node.weight * 4.0;
                loads += node.weight * 2.0;
            }
            index = self.next_span[index as usize];
        }
        let candidate = &mut self.candidates[web.index()];
        (candidate.stores, candidate.benefit) = (STORE * stores, loads + STORE * stores);
        if facts.function.vreg(facts.webs.data[web].vreg).recipe.is_some() {
            candidate.benefit = MATERIALIZE * (loads - self.entry_weight);
        } else if let Some(outside) = candidate.outside {
            candidate.benefit += if outside.is_some() { 1.5 } else { -1.0 } * self.entry_weight;
        }
        candidate.benefit / size.max(f32::MIN_POSITIVE).sqrt()
    }

    /// The registers that other webs have during a span, and those that it would lose in any way.
    #[inline]
    fn survey(&self, facts: Facts<'_>, span: &Span, class: RegClass, capacity: i32) -> (RegSet, RegSet) {
        let block = &self.blocks[span.block.index()];
        let room = capacity - block.throughout.load[class as usize];
        let (mut reserved, mut destroyed, mut is_full) = (block.throughout.reserved, RegSet::EMPTY, false);
        if span.is_idle() {
            (reserved, destroyed) = (reserved | block.peak.reserved, block.destroyed);
            is_full = block.peak.load[class as usize] >= room;
        } else {
            let (mut touches, range) = (span.touches, span.from as usize..span.to as usize + 1);
            for gap in &self.gaps[range.clone()] {
                reserved |= gap.reserved;
                is_full |= (touches & 1 == 0) & (gap.load[class as usize] >= room);
                touches >>= 1;
            }
            if !block.destroyed.is_empty() {
                facts.liveness.gaps[range.start..range.end - 1]
                    .iter()
                    .for_each(|gap| destroyed |= gap.destroyed);
            }
        }
        let registers = facts.file.allocatable[class as usize];
        (reserved, if is_full { registers } else { (reserved | destroyed) & registers })
    }

    /// The best register for a web, if any is better than its slot.
    fn choose(&mut self, facts: Facts<'_>, web: Web) -> Option<PReg> {
        let Facts { function, file, liveness, webs, .. } = facts;
        let (candidate, info) = (self.candidates[web.index()], function.vreg(webs.data[web].vreg));
        if candidate.benefit < 0.0 {
            return None;
        }
        let registers = file.allocatable[info.class as usize];
        let capacity = registers.len() as i32;
        let (mut losses, mut extras) = (Costs::new(registers), Costs::new(registers));
        self.visit += 1;
        let mut index = candidate.first_span;
        while let Some(span) = liveness.spans.get(index as usize) {
            let (reserved, lost) = self.survey(facts, span, info.class, capacity);
            self.obstacles[index as usize] = (reserved, lost);
            let node = self.nodes[span.block.index()];
            // A value that is already out of its register, and is not brought back, cannot lose it again.
            let before = &self.nodes[node.before as usize];
            let carries_on = (before.visit == self.visit) & (node.is_inner | span.is_idle());
            let already = if carries_on { before.lost } else { RegSet::EMPTY };
            if !(lost - already).is_empty() {
                losses.add(lost - already, node.weight * if node.is_inner { STORE + 1.0 } else { 1.0 });
            }
            if !span.is_idle() && !node.is_inner && !(reserved & lost).is_empty() {
                extras.add(reserved & lost, node.weight * span.reads);
            }
            let leader = &mut self.nodes[node.leader as usize];
            (leader.visit, leader.lost) = (self.visit, lost | already);
            index = self.next_span[index as usize];
        }

        for &(goal, block) in webs.affinities.get(web) {
            let register = match goal {
                Goal::Register(register) => Some(register),
                Goal::Value(other) => webs.of_value[other]
                    .map(|other| &self.candidates[other.index()])
                    .filter(|other| other.region == self.region)
                    .and_then(|other| other.color),
                Goal::None => None,
            };
            if let Some(register) = register.filter(|_| self.nodes[block.index()].region == self.region) {
                // An inner loop that has no trouble keeps these choices, so its own copies count in full.
                extras.add_one(
                    register,
                    -COPY * block_weight(function, block).min(4.0 * self.nodes[block.index()].weight),
                );
            }
        }
        if let Some(Some(register)) = candidate.outside {
            self.spoken_for = self.spoken_for.without(register);
            extras.add_one(register, -2.0 * COPY * self.entry_weight);
        }
        extras.add(self.spoken_for, 2.0 * COPY * self.entry_weight);
        extras.add(
            file.callee_saved - self.used,
            SAVE_AND_RESTORE / liveness.call_count.clamp(1, MAX_SHARERS) as f32,
        );
        // Among equals, leave the callee-saved registers to those that need them.
        extras.add(file.callee_saved, candidate.benefit.abs() * 1e-4);

        let mut best = (None, candidate.benefit + f32::MIN_POSITIVE);
        for register in registers.iter() {
            let lost = losses.of(register);
            let repairs = if info.recipe.is_some() {
                MATERIALIZE * lost
            } else {
                lost + candidate.stores.min(STORE * lost)
            };
            let cost = REPAIR_FACTOR * repairs + extras.of(register);
            best = std::hint::select_unpredictable(cost < best.1, (Some(register), cost), best);
        }
        best.0
    }

    fn assign(&mut self, facts: Facts<'_>, web: Web, color: Option<PReg>) {
        let class = facts.function.vreg(facts.webs.data[web].vreg).class as usize;
        self.candidates[web.index()].color = color;
        self.used = color.map_or(self.used, |register| self.used.with(register));
        let mut index = self.candidates[web.index()].first_span;
        while let Some(span) = facts.liveness.spans.get(index as usize) {
            let ((reserved, lost), advice) =
                (self.obstacles[index as usize], &mut self.advice[index as usize]);
            (advice.color, advice.home) = (color, color.filter(|&register| !reserved.contains(register)));
            advice.is_troubled = color.map_or(!span.is_idle(), |register| lost.contains(register));
            index = self.next_span[index as usize];
            let Some(register) = advice.home else { continue };
            let (block, load) =
                (&mut self.blocks[span.block.index()], i32::from(lost != facts.file.allocatable[class]));
            if span.is_idle() {
                block.throughout.reserved = block.throughout.reserved.with(register);
                block.throughout.load[class] += load;
                continue;
            }
            block.peak.reserved = block.peak.reserved.with(register);
            let mut touches = span.touches;
            for gap in &mut self.gaps[span.from as usize..=span.to as usize] {
                gap.reserved = gap.reserved.with(register);
                gap.load[class] += if touches & 1 == 0 { load } else { 0 };
                block.peak.load[class] = block.peak.load[class].max(gap.load[class]);
                touches >>= 1;
            }
        }
    }
}
