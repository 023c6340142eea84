//! Switches, as a search tree whose leaves are ranges, bit tests and jump tables.

use cranelift_entity::EntityRef;
use quillon_ir::{self as ir, ApInt, BinaryOp, CastOp, Inst, IntPredicate, Op, Type};
use smallvec::SmallVec;

use super::Lowering;
use crate::{Block, Opcode, Position, Result, Value};

/// The fewest ranges that are worth a jump table.
const MIN_TABLE_RANGES: usize = 4;
/// The most entries that a table may have for each range in it.
const ENTRIES_PER_RANGE: u128 = 10;
/// The most clusters that are tested one after another, without a pivot.
const LINEAR_CLUSTERS: usize = 3;

/// Consecutive case values with one target. Values wider than 64 bits are numbered by their rank.
#[derive(Clone, Copy)]
struct CaseRange {
    low: i64,
    high: i64,
    target: ir::Block,
    weight: f32,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Compare,
    BitTests,
    Table,
}

/// Neighbouring ranges that one method decides.
#[derive(Clone, Copy)]
struct Cluster<'a> {
    ranges: &'a [CaseRange],
    method: Method,
}

impl Cluster<'_> {
    fn bounds(&self) -> (i64, i64) {
        (self.ranges[0].low, self.ranges[self.ranges.len() - 1].high)
    }

    fn weight(&self) -> f32 {
        self.ranges.iter().map(|range| range.weight).sum()
    }
}

#[derive(Clone, Copy)]
enum Target {
    Ir(ir::Block),
    New(Block),
}

struct Switch {
    value: Value,
    default: ir::Block,
    default_is_unreachable: bool,
    /// The values that the ranks stand for, if the type is too wide to use them directly.
    ranked: Vec<Value>,
}

fn span(ranges: &[CaseRange]) -> u128 {
    u128::from(ranges[ranges.len() - 1].high.abs_diff(ranges[0].low)) + 1
}

/// How many ranges from the start fit one word and three targets, if that saves enough compares.
fn bit_test_run(ranges: &[CaseRange], word_bits: u32) -> usize {
    let (mut targets, mut compares, mut best) = (SmallVec::<[ir::Block; 4]>::new(), 0, 0);
    for (index, range) in ranges.iter().enumerate() {
        if !targets.contains(&range.target) {
            targets.push(range.target);
        }
        if targets.len() > 3 || span(&ranges[..=index]) > word_bits.into() {
            break;
        }
        compares += if range.low == range.high { 1 } else { 2 };
        if compares >= [3, 5, 6][targets.len() - 1] {
            best = index + 1;
        }
    }
    best
}

/// How many ranges from the start are dense enough for a table.
fn table_run(ranges: &[CaseRange]) -> usize {
    let mut best = 0;
    // Looking only a bounded way past the last success keeps this linear.
    for count in 1..=ranges.len() {
        if count >= MIN_TABLE_RANGES && span(&ranges[..count]) <= count as u128 * ENTRIES_PER_RANGE {
            best = count;
        } else if count > best + 32 {
            break;
        }
    }
    best
}

fn clusters(mut ranges: &[CaseRange], word_bits: u32, tables: bool) -> Vec<Cluster<'_>> {
    let mut clusters = Vec::new();
    while !ranges.is_empty() {
        let (bits, table) = (bit_test_run(ranges, word_bits), if tables { table_run(ranges) } else { 0 });
        let (count, method) = match () {
            () if table > bits => (table, Method::Table),
            () if bits > 0 => (bits, Method::BitTests),
            () => (1, Method::Compare),
        };
        clusters.push(Cluster { ranges: &ranges[..count], method });
        ranges = &ranges[count..];
    }
    clusters
}

impl Lowering<'_, '_> {
    pub(super) fn switch(&mut self, inst: Inst) -> Result<()> {
        let default = self.function.block_operand(inst, 1);
        let first = self.function.first_inst(default).map(|first| self.function.op(first));
        let mut switch = Switch {
            value: self.value(self.function.operand(inst, 0))?,
            default,
            default_is_unreachable: first == Some(Op::Unreachable),
            ranked: Vec::new(),
        };
        let (ranges, bounds) = self.case_ranges(inst, &mut switch);
        let attrs = self.dag.module.attrs_of(self.function.id(), ir::AttrPlace::Function);
        let clusters = if switch.ranked.is_empty() {
            let tables = attrs.string(self.cx, "no-jump-tables") != Some(b"true");
            clusters(&ranges, self.dag.pointer_type().bits(), tables)
        } else {
            ranges.chunks(1).map(|ranges| Cluster { ranges, method: Method::Compare }).collect()
        };
        self.dropped_edges = true;
        let default_weight = self.probability(0, self.function.cases(inst).len() + 1);
        self.search(&switch, &clusters, bounds, default_weight);
        Ok(())
    }

    /// The cases in signed order, and the bounds of the value, which is widened to at least 32 bits.
    fn case_ranges(&mut self, inst: Inst, switch: &mut Switch) -> (Vec<CaseRange>, (i64, i64)) {
        let (cx, cases) = (self.cx, self.function.cases(inst));
        let bits = self.dag.type_of(switch.value).bits();
        let count = cases.len() + 1;
        let case = |index: usize, key, target| CaseRange {
            low: key,
            high: key,
            target,
            weight: self.probability(index + 1, count),
        };
        let mut bounds = (i64::MIN, i64::MAX);
        let mut ranges: Vec<CaseRange> = if bits > 64 {
            let mut cases: Vec<(usize, ApInt, _)> = cases
                .enumerate()
                .map(|(index, case)| (index, cx.as_int(case.0).expect("an integer case"), case))
                .collect();
            cases.sort_by(|a, b| a.1.scmp(&b.1));
            switch.ranked = cases.iter().map(|(.., case)| case.0.into()).collect();
            // Even ranks only, so that no two cases seem adjacent.
            (0..).zip(cases).map(|(rank, (index, _, (_, target)))| case(index, 2 * rank, target)).collect()
        } else {
            let signed = bits >= 32;
            let key = |value| if signed { cx.as_i64(value) } else { cx.as_u64(value).map(|key| key as i64) };
            let ranges = cases
                .enumerate()
                .map(|(index, (value, target))| case(index, key(value).expect("an integer case"), target))
                .collect();
            bounds = if signed {
                (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits))
            } else {
                (0, (1 << bits) - 1)
            };
            let wide = Type::int(bits.max(32).next_power_of_two());
            switch.value =
                self.dag.resize(if signed { CastOp::SExt } else { CastOp::ZExt }, switch.value, wide);
            ranges
        };
        ranges.retain(|range| range.target != switch.default);
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, range| {
            let joins = next.target == range.target && next.low - 1 == range.high;
            if joins {
                (range.high, range.weight) = (next.high, range.weight + next.weight);
            }
            joins
        });
        (ranges, bounds)
    }

    fn key(&self, switch: &Switch, key: i64) -> Value {
        match switch.ranked.get(key as usize / 2) {
            Some(&value) => value,
            None => self.dag.int(self.dag.type_of(switch.value), key),
        }
    }

    fn go(&mut self, target: Target, weight: f32) {
        match target {
            Target::Ir(block) => self.edge_to(block, weight),
            Target::New(block) => self.dag.add_edge(self.dag.current_block(), block, &[], weight),
        };
    }

    fn go_always(&mut self, target: Target) {
        self.dag.push(Opcode::Jump, Type::VOID, &[]);
        self.go(target, 1.0);
    }

    fn go_either(&mut self, condition: Value, if_true: (Target, f32), if_false: (Target, f32)) {
        self.dag.push(Opcode::Branch, Type::VOID, &[condition]);
        self.go(if_true.0, if_true.1);
        self.go(if_false.0, if_false.1);
    }

    /// Decides among `clusters` for a value within `bounds`. The recursion is logarithmic in their number.
    fn search(&mut self, switch: &Switch, clusters: &[Cluster], bounds: (i64, i64), default_weight: f32) {
        let total: f32 = clusters.iter().map(Cluster::weight).sum();
        if clusters.len() <= LINEAR_CLUSTERS {
            return self.test_in_turn(switch, clusters, bounds, total + default_weight);
        }
        // The pivot balances the weights, but keeps a quarter of the clusters on each side.
        let (mut pivot, mut below) = (0, 0.0);
        while pivot < clusters.len().div_ceil(4)
            || pivot < clusters.len() * 3 / 4 && below * 2.0 < total * 0.99
        {
            below += clusters[pivot].weight();
            pivot += 1;
        }
        let (key, half) = (clusters[pivot].bounds().0, default_weight / 2.0);
        let is_below = self.dag.icmp(IntPredicate::Slt, switch.value, self.key(switch, key));
        let (left, right) = (self.dag.add_block(), self.dag.add_block());
        self.go_either(
            is_below,
            (Target::New(left), below + half),
            (Target::New(right), (total - below).max(0.0) + half),
        );
        self.dag.set_position(Position::End(left));
        self.search(switch, &clusters[..pivot], (bounds.0, key - 1), half);
        self.dag.set_position(Position::End(right));
        self.search(switch, &clusters[pivot..], (key, bounds.1), half);
    }

    fn test_in_turn(
        &mut self,
        switch: &Switch,
        clusters: &[Cluster],
        bounds: (i64, i64),
        mut remaining: f32,
    ) {
        let mut clusters = SmallVec::<[Cluster; LINEAR_CLUSTERS]>::from_slice(clusters);
        clusters.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
        for (index, cluster) in clusters.iter().enumerate() {
            remaining = (remaining - cluster.weight()).max(0.0);
            if index + 1 < clusters.len() {
                let next = self.dag.add_block();
                self.test_cluster(switch, cluster, Some((Target::New(next), remaining)));
                self.dag.set_position(Position::End(next));
            } else {
                let certain = switch.default_is_unreachable || cluster.bounds() == bounds;
                return self.test_cluster(
                    switch,
                    cluster,
                    (!certain).then_some((Target::Ir(switch.default), remaining)),
                );
            }
        }
        self.go_always(Target::Ir(switch.default));
    }

    /// Goes to the cluster's targets, or to `outside` if the value can be, and is, beyond its bounds.
    fn test_cluster(&mut self, switch: &Switch, cluster: &Cluster, outside: Option<(Target, f32)>) {
        let (mut low, high) = cluster.bounds();
        if cluster.method == Method::Compare {
            let inside = (Target::Ir(cluster.ranges[0].target), cluster.weight());
            let Some(outside) = outside else { return self.go_always(inside.0) };
            let is_inside = if low == high {
                self.dag.icmp(IntPredicate::Eq, switch.value, self.key(switch, low))
            } else {
                let index = self.dag.offset(switch.value, low.wrapping_neg());
                self.dag.icmp_imm(IntPredicate::Ule, index, high.wrapping_sub(low))
            };
            return self.go_either(is_inside, inside, outside);
        }
        // Starting at zero saves a subtraction, but only the default may take the values that this adds.
        let fits = if cluster.method == Method::Table {
            low <= 2
        } else {
            high < self.dag.pointer_type().bits().into()
        };
        if low > 0 && fits && outside.is_none() {
            low = 0;
        }
        let index = self.dag.offset(switch.value, low.wrapping_neg());
        if let Some(outside) = outside {
            let (is_inside, inside) =
                (self.dag.icmp_imm(IntPredicate::Ule, index, high - low), self.dag.add_block());
            self.go_either(is_inside, (Target::New(inside), cluster.weight()), outside);
            self.dag.set_position(Position::End(inside));
        }
        let index = self.dag.resize(CastOp::ZExt, index, self.dag.pointer_type());
        match cluster.method {
            Method::Table => self.jump_table(switch, cluster.ranges, low, index),
            _ => self.bit_tests(switch, cluster.ranges, low, index),
        }
    }

    fn jump_table(&mut self, switch: &Switch, ranges: &[CaseRange], low: i64, index: Value) {
        let mut targets: Vec<(ir::Block, f32)> =
            ranges.iter().map(|range| (range.target, range.weight)).collect();
        let len = (ranges[ranges.len() - 1].high - low) as usize + 1;
        let covered: usize = ranges.iter().map(|range| (range.high - range.low) as usize + 1).sum();
        if covered < len && !switch.default_is_unreachable {
            targets.push((switch.default, self.probability(0, ranges.len() + 1) / 2.0));
        }
        targets.sort_by_key(|target| self.block_for(target.0).index());
        targets.dedup_by(|next, target| (next.0 == target.0).then(|| target.1 += next.1).is_some());
        let edge =
            |block| targets.binary_search_by_key(&self.block_for(block), |target| self.block_for(target.0));
        let mut entries = vec![edge(switch.default).unwrap_or(0) as u32; len];
        for range in ranges {
            entries[(range.low - low) as usize..=(range.high - low) as usize]
                .fill(edge(range.target).unwrap_or(0) as u32);
        }
        let table = self.dag.add_table(entries);
        self.dag.push(Opcode::JumpTable(table), Type::VOID, &[index]);
        targets.iter().for_each(|&(target, weight)| self.go(Target::Ir(target), weight));
    }

    fn bit_tests(&mut self, switch: &Switch, ranges: &[CaseRange], low: i64, index: Value) {
        let mut tests = SmallVec::<[(ir::Block, u64, f32); 3]>::new();
        for range in ranges {
            let mask = u64::MAX >> (63 - (range.high - range.low)) << (range.low - low);
            match tests.iter_mut().find(|test| test.0 == range.target) {
                Some(test) => *test = (range.target, test.1 | mask, test.2 + range.weight),
                None => tests.push((range.target, mask, range.weight)),
            }
        }
        tests.sort_by(|a, b| b.2.total_cmp(&a.2));
        let word = self.dag.pointer_type();
        for (position, &(target, mask, weight)) in tests.iter().enumerate() {
            let is_last = position + 1 == tests.len();
            if is_last && switch.default_is_unreachable {
                return self.go_always(Target::Ir(target));
            }
            let bit = self.dag.binary(BinaryOp::LShr, self.dag.int(word, mask as i64), index);
            let bit = self.dag.cast(CastOp::Trunc, bit, Type::I1);
            let next = if is_last { Target::Ir(switch.default) } else { Target::New(self.dag.add_block()) };
            let later: f32 = tests[position + 1..].iter().map(|test| test.2).sum();
            self.go_either(
                bit,
                (Target::Ir(target), weight),
                (next, later + self.probability(0, ranges.len() + 1)),
            );
            if let Target::New(next) = next {
                self.dag.set_position(Position::End(next));
            }
        }
    }
}
