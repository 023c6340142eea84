//! Computing integers in the narrowest lanes that give the same result, since C widens everything to `int`.
//!
//! An operation is narrowed if only its low bits are wanted, or if its range shows that the rest are an
//! extension. It is never made narrower than the data that it comes from, which would only add truncations.

use hashbrown::HashMap;
use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_arith::{IntRange, Operation};
use quillon_ir::{BinaryOp, CastOp, Const, IntPredicate, Intrinsic, Meaning, Op, Type};
use quillon_target::{Spread, Summand};
use quillon_values::Values;

use crate::graph::{Graph, Kind, Node, NodeData, Nodes};

const WIDTHS: [u32; 4] = [8, 16, 32, 64];

pub(crate) struct Narrower<'a, 'm> {
    graph: &'a mut Graph<'m>,
    values: Values<'a>,
    rewritten: HashMap<(Node, u32), Node>,
    data_widths: HashMap<Node, u32>,
}

fn is_integer(ty: Type) -> bool {
    ty.is_int() && WIDTHS.contains(&ty.bits())
}

impl<'a, 'm> Narrower<'a, 'm> {
    pub(crate) fn new(graph: &'a mut Graph<'m>, values: Values<'a>) -> Self {
        Self { graph, values, rewritten: HashMap::new(), data_widths: HashMap::new() }
    }

    /// A node with the same value, computed as narrowly as pays.
    pub(crate) fn rewrite(&mut self, node: Node) -> Node {
        self.low(node, self.graph[node].ty.bits())
    }

    /// The two factors of a term of a sum of this type, if it is one that machines add up in bulk.
    pub(crate) fn summand(&mut self, term: Node) -> Option<(Summand, [Node; 2])> {
        let NodeData { ty, origin, .. } = self.graph[term];
        let inner = self.without_extensions(term);
        self.graph.origin = origin;
        // Conditions pack into bytes more cheaply than they spread to a wider sum.
        let is_count = self.graph[inner].ty == Type::I1 && self.graph[inner].width < ty.bits();
        let (summand, bits, factors) = if is_count || ty.bits() > 8 && self.is_naturally(term, 8, Unsigned) {
            let pair = self.distance(inner, 8).unwrap_or_else(|| [term, self.graph.int(ty, 0)]);
            (Summand::ByteDistance, 8, pair)
        } else if ty != Type::I32 {
            return None;
        } else if let Some([a, b]) = self.operands_of(term, Op::Binary(BinaryOp::Mul))
            && self.is_naturally(a, 16, Signed)
            && self.is_naturally(b, 16, Signed)
        {
            (Summand::WordProduct, 16, [a, b])
        } else {
            self.is_naturally(term, 16, Signed).then_some(())?;
            (Summand::WordProduct, 16, [term, self.graph.int(ty, 1)])
        };
        Some((summand, factors.map(|factor| self.low(factor, bits))))
    }

    fn without_extensions(&self, mut node: Node) -> Node {
        while let Some([inner]) = self.operands_of(node, Op::Cast(CastOp::ZExt)) {
            node = inner;
        }
        node
    }

    fn operands_of<const N: usize>(&self, node: Node, op: Op) -> Option<[Node; N]> {
        let data = &self.graph[node];
        data.operands[..].try_into().ok().filter(|_| data.op() == Some(op))
    }

    fn range(&mut self, node: Node) -> IntRange {
        if let Some(known) = &self.graph.ranges[node] {
            return known.clone();
        }
        let NodeData { kind, ty, operands, .. } = self.graph[node].clone();
        let (cx, bits) = (self.graph.cx, ty.bits());
        let range = match kind {
            Kind::Scalar(value) => self.values.range(value, Unsigned),
            Kind::Constants(lanes) => self.values.range(lanes.into(), Signed),
            Kind::Blend(_) | Kind::Lanewise(Op::Select, _) => {
                let [a, b] = [1, 2].map(|back| self.range(operands[operands.len() - back]));
                a.union(&b)
            }
            Kind::Lanewise(op, flags) => match op.meaning(flags, |_| 0) {
                Some(Meaning::Lanewise(lane)) if self.graph[operands[0]].ty.is_int() => {
                    let first = self.range(operands[0]);
                    match lane.operation {
                        Operation::IntBinary(op) => first.binary(op, &self.range(operands[1]), lane.flags),
                        Operation::IntUnary(op) => first.unary(op, lane.flags),
                        Operation::IntCast(op) => first.cast(op, bits, lane.flags),
                        _ => IntRange::full(bits),
                    }
                }
                _ => IntRange::full(bits),
            },
            Kind::Input(_) | Kind::Ramp => IntRange::full(cx.bits_of(ty)),
        };
        let range = if range.is_empty() { IntRange::full(bits) } else { range };
        self.graph.ranges[node] = Some(range.clone());
        range
    }

    fn fits(&mut self, node: Node, bits: u32, signedness: Signedness) -> bool {
        bits >= self.graph[node].ty.bits() || self.range(node).fits(bits, signedness)
    }

    fn all_fit(&mut self, nodes: &[Node], bits: u32, signedness: Signedness) -> bool {
        nodes.iter().all(|&node| self.fits(node, bits, signedness))
    }

    /// Whether both the value of a node and the data that it comes from are this narrow.
    fn is_naturally(&mut self, node: Node, bits: u32, signedness: Signedness) -> bool {
        self.data_width(node) <= bits && self.fits(node, bits, signedness)
    }

    /// The widest lanes that a node is computed from, as far back as narrowing can reach.
    fn data_width(&mut self, node: Node) -> u32 {
        if let Some(&known) = self.data_widths.get(&node) {
            return known;
        }
        let NodeData { kind, ty, operands, spread, width, .. } = self.graph[node].clone();
        let sources = match kind {
            _ if spread != Spread::Varying => &[][..],
            Kind::Ramp => &[],
            Kind::Lanewise(Op::Select, _)
                if ty != Type::I1 && operands[1..].iter().any(|&arm| !self.graph[arm].is_uniform()) =>
            {
                &operands[1..]
            }
            Kind::Input(_) => return width,
            _ if !ty.is_int() => return width,
            _ => &operands,
        };
        let widest = sources.iter().map(|&source| self.data_width(source)).fold(8, u32::max);
        let widest = if ty == Type::I1 { widest } else { widest.min(width) };
        self.data_widths.insert(node, widest);
        widest
    }

    /// The low bits of an integer. Any other node is only rebuilt.
    fn low(&mut self, node: Node, bits: u32) -> Node {
        if let Some(&known) = self.rewritten.get(&(node, bits)) {
            return known;
        }
        let outer = self.graph.origin;
        self.graph.origin = self.graph[node].origin;
        let new = if is_integer(self.graph[node].ty) { self.integer(node, bits) } else { self.other(node) };
        self.graph.origin = outer;
        self.rewritten.insert((node, bits), new);
        new
    }

    fn lows(&mut self, nodes: &[Node], bits: u32) -> Nodes {
        nodes.iter().map(|&node| self.low(node, bits)).collect()
    }

    fn rebuild(&mut self, node: Node) -> Node {
        let NodeData { kind, ty, operands, .. } = self.graph[node].clone();
        if operands.is_empty() {
            return node;
        }
        let operands: Nodes = operands.iter().map(|&operand| self.rewrite(operand)).collect();
        self.graph.add(kind, ty, &operands)
    }

    fn other(&mut self, node: Node) -> Node {
        let NodeData { ty, operands, .. } = self.graph[node].clone();
        let from = operands.first().map(|&first| self.graph[first].ty).filter(|&from| is_integer(from));
        match (self.graph[node].op(), from.map(Type::bits)) {
            (Some(Op::ICmp(predicate)), Some(own)) => {
                let least = self.data_width(node);
                for bits in WIDTHS.into_iter().filter(|bits| (least..own).contains(bits)) {
                    for (signedness, predicate) in [(Signed, predicate), (Unsigned, predicate.unsigned())] {
                        if self.all_fit(&operands, bits, signedness) {
                            let operands = self.lows(&operands, bits);
                            return self.graph.op(Op::ICmp(predicate), ty, &operands);
                        }
                    }
                }
            }
            // Machines convert signed lanes of 32 bits best.
            (Some(Op::Cast(op @ (CastOp::SiToFp | CastOp::UiToFp))), Some(32..)) => {
                let range = self.range(operands[0]);
                if range.fits(32, Signed) && (op == CastOp::SiToFp || range.is_non_negative()) {
                    let narrow = self.low(operands[0], 32);
                    return self.graph.op(Op::Cast(CastOp::SiToFp), ty, &[narrow]);
                }
            }
            _ => {}
        }
        self.rebuild(node)
    }

    fn integer(&mut self, node: Node, bits: u32) -> Node {
        let NodeData { kind, ty, operands, spread, .. } = self.graph[node].clone();
        let (new, signedness) = match kind {
            Kind::Ramp => {
                let operands = self.lows(&operands, bits);
                (self.graph.add(kind, Type::int(bits), &operands), Unsigned)
            }
            // Any other number gives poison, and lanes that are clamped can be packed as they are.
            Kind::Lanewise(Op::Cast(CastOp::FpToSi), _) if spread == Spread::Varying && ty.bits() < 32 => {
                let (float, most) = (self.rewrite(operands[0]), i64::MAX >> (64 - ty.bits()));
                let wide = self.graph.op(Op::Cast(CastOp::FpToSi), Type::I32, &[float]);
                let clamp = |value, (which, bound)| {
                    let bound = self.graph.int(Type::I32, bound);
                    self.graph.intrinsic(which, value, bound)
                };
                ([(Intrinsic::SMax, !most), (Intrinsic::SMin, most)].into_iter().fold(wide, clamp), Signed)
            }
            Kind::Lanewise(Op::Cast(op @ (CastOp::ZExt | CastOp::SExt | CastOp::Trunc)), _) => {
                let from = self.graph[operands[0]].ty;
                let inner =
                    self.low(operands[0], if is_integer(from) { bits.min(from.bits()) } else { from.bits() });
                (inner, if op == CastOp::SExt { Signed } else { Unsigned })
            }
            _ if spread != Spread::Varying || operands.is_empty() => (self.rebuild(node), Unsigned),
            _ => {
                let shapes = WIDTHS.into_iter().flat_map(|width| [(width, Unsigned), (width, Signed)]);
                let (least, signedness) = { shapes }
                    .find(|&(width, signedness)| self.fits(node, width, signedness))
                    .expect("an integer fits its own width");
                let (wanted, floor) = (least.min(bits), self.data_width(node));
                let new =
                    (WIDTHS.into_iter().filter(|width| (wanted.max(floor)..=ty.bits()).contains(width)))
                        .find_map(|width| self.operation(node, width, wanted));
                let new = new.unwrap_or_else(|| self.rebuild(node));
                (self.scaled_ramp(new).unwrap_or(new), signedness)
            }
        };
        self.graph.resize(new, bits, signedness)
    }

    /// A multiple of a counter as a counter of its own, since adding is much cheaper than multiplying.
    fn scaled_ramp(&mut self, node: Node) -> Option<Node> {
        let [ramp, factor] = self.operands_of(node, Op::Binary(BinaryOp::Mul))?;
        let graph = &mut *self.graph;
        graph.cx.as_int(graph.as_constant(factor).filter(|_| graph[ramp].kind == Kind::Ramp)?)?;
        let parts = [0, 1].map(|index| graph.binary(BinaryOp::Mul, graph[ramp].operands[index], factor));
        Some(graph.add(Kind::Ramp, graph[node].ty, &parts))
    }

    /// An operation done at a width. The result holds low bits of the node, and at least those that are wanted.
    fn operation(&mut self, node: Node, bits: u32, wanted: u32) -> Option<Node> {
        use BinaryOp::*;
        use Intrinsic::*;
        let NodeData { kind, ty, operands, .. } = self.graph[node].clone();
        if let Some([a, b]) = self.distance(node, bits).filter(|_| bits <= 16) {
            let [a, b] = [a, b].map(|side| self.low(side, bits));
            let [most, least] = [UMax, UMin].map(|which| self.graph.intrinsic(which, a, b));
            return Some(self.graph.binary(Sub, most, least));
        }
        if let Some(difference) = (bits <= 16).then(|| self.floored_difference(node, bits)).flatten() {
            return Some(difference);
        }
        (bits < ty.bits()).then_some(())?;
        let narrow = Type::int(bits);
        let Kind::Lanewise(op, _) = kind else {
            let operands = self.lows(&operands, bits);
            return Some(self.graph.add(kind, narrow, &operands));
        };
        let mut is_exact = true;
        let op = match op {
            Op::Binary(Add | Sub | And | Or | Xor) => op,
            Op::Binary(Mul) if bits > 8 => op,
            Op::Select => {
                let (condition, arms) = (self.rewrite(operands[0]), self.lows(&operands[1..], bits));
                return Some(self.graph.select(condition, arms[0], arms[1]));
            }
            Op::Binary(shift @ (Shl | LShr | AShr)) if bits >= 32 || self.graph[operands[1]].is_uniform() => {
                let most = self.range(operands[1]).max(Unsigned).clamp_to_u32(bits);
                is_exact = shift == Shl
                    || self.fits(operands[0], bits, if shift == AShr { Signed } else { Unsigned });
                (most < bits && (is_exact || most + wanted <= bits)).then_some(op)?
            }
            Op::Binary(UDiv | URem) | Op::Intrinsic(UMin | UMax | USubSat | Ctpop, _) => {
                self.all_fit(&operands, bits, Unsigned).then_some(op)?
            }
            // The least dividend and the divisor -1 would overflow.
            Op::Binary(SDiv | SRem) if self.range(operands[1]).is_non_negative() => {
                self.all_fit(&operands, bits, Signed).then_some(op)?
            }
            Op::Intrinsic(SMin | SMax, _) if self.all_fit(&operands, bits, Signed) => op,
            Op::Intrinsic(which @ (SMin | SMax), _) if self.all_fit(&operands, bits, Unsigned) => {
                Op::intrinsic(if which == SMin { UMin } else { UMax })
            }
            Op::Intrinsic(Abs, _) if self.fits(operands[0], bits, Signed) => {
                let (value, wraps) = (self.low(operands[0], bits), self.graph.constant(Const::FALSE));
                return Some(self.graph.intrinsic(Abs, value, wraps));
            }
            _ => return None,
        };
        let operands = self.lows(&operands, bits);
        let new = self.graph.op(op, narrow, &operands);
        Some(if is_exact { new } else { self.graph.resize(new, wanted, Unsigned) })
    }

    /// The sides of `abs(a - b)`, if that is wider than they are.
    fn distance(&mut self, node: Node, bits: u32) -> Option<[Node; 2]> {
        let [difference, _] = self.operands_of(node, Op::intrinsic(Intrinsic::Abs))?;
        let sides = self.operands_of(difference, Op::Binary(BinaryOp::Sub))?;
        (bits < self.graph[node].ty.bits() && self.all_fit(&sides, bits, Unsigned)).then_some(sides)
    }

    /// `a >= b ? a - b : 0` as a saturating subtraction. The comparison may be wider than the subtraction.
    fn floored_difference(&mut self, node: Node, bits: u32) -> Option<Node> {
        let [condition, yes, no] = self.operands_of(node, Op::Select)?;
        let (Op::ICmp(predicate), &[x, y]) =
            (self.graph[condition].op()?, &self.graph[condition].operands[..])
        else {
            return None;
        };
        let (predicate, difference) = if self.graph.is_zero(no) {
            (predicate, yes)
        } else {
            (predicate.inverse(), self.graph.is_zero(yes).then_some(no)?)
        };
        let [a, b] = self.operands_of(difference, Op::Binary(BinaryOp::Sub))?;
        let (x, y) = match predicate {
            IntPredicate::Ugt | IntPredicate::Uge => (x, y),
            IntPredicate::Ult | IntPredicate::Ule => (y, x),
            _ => return None,
        };
        let compared = Some(self.graph[x].ty).filter(|&ty| is_integer(ty) && ty.bits() >= bits)?;
        // The whole difference is known only if the subtraction is that of the compared values.
        let is_whole = bits == self.graph[node].ty.bits() || (a, b) == (x, y);
        (is_whole && self.fits(x, bits, Unsigned)).then_some(())?;
        (self.is_truncation(a, x) && self.is_truncation(b, y)).then_some(())?;
        let subtrahend = if self.fits(y, bits, Unsigned) {
            self.low(y, bits)
        } else {
            self.graph[y].is_uniform().then_some(())?;
            let (whole, most) = (self.rewrite(y), self.graph.int(compared, (1 << bits) - 1));
            let capped = self.graph.intrinsic(Intrinsic::UMin, whole, most);
            self.graph.resize(capped, bits, Unsigned)
        };
        let minuend = self.low(x, bits);
        Some(self.graph.intrinsic(Intrinsic::USubSat, minuend, subtrahend))
    }

    /// Whether a node is the low bits of another.
    fn is_truncation(&self, part: Node, whole: Node) -> bool {
        part == whole
            || self.operands_of(part, Op::Cast(CastOp::Trunc)) == Some([whole])
            || self.operands_of(whole, Op::Cast(CastOp::ZExt)) == Some([part])
    }
}
