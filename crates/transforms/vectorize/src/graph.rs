//! What each lane of some vector code computes, for any number of lanes.
//!
//! Nodes are only ever added, each after its operands, and equal nodes are one. So a rewrite makes new roots,
//! and what counts is what the roots reach. Whoever builds a graph bounds its size, and so the depth of walks.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use hashbrown::HashMap;
use quillon_arith::{IntRange, Signedness};
use quillon_ir::{BinaryOp, CastOp, Const, Context, Flags, Function, Inst, Intrinsic, Loc, Op, Type, Value};
use quillon_target::Spread;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Node(u32);
entity_impl!(Node, "node");

pub(crate) type Nodes = SmallVec<[Node; 3]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// One value in all lanes.
    Scalar(Value),
    /// A constant vector.
    Constants(Const),
    /// A vector that the owner of the graph supplies, under this number.
    Input(u32),
    /// `[start, step]`: an integer that grows evenly from iteration to iteration. The owner supplies it too.
    Ramp,
    Lanewise(Op, Flags),
    /// `[a, b]`: a lane comes from `b` if its bit is set.
    Blend(u64),
}

/// Where the code of a node goes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin {
    /// The instruction that it comes before, unless it is part of a new loop.
    pub place: Option<Inst>,
    pub loc: Loc,
}

#[derive(Clone)]
pub(crate) struct NodeData {
    pub kind: Kind,
    /// The type of a lane.
    pub ty: Type,
    pub operands: Nodes,
    pub origin: Origin,
    pub spread: Spread,
    /// The bits that a lane takes in a register. A condition takes those of what was compared.
    pub width: u32,
    /// A bit for each value from an earlier iteration that it depends on.
    pub carries: u32,
}

impl NodeData {
    pub(crate) fn is_uniform(&self) -> bool {
        matches!(self.spread, Spread::Constant | Spread::Uniform)
    }

    pub(crate) fn op(&self) -> Option<Op> {
        if let Kind::Lanewise(op, _) = self.kind { Some(op) } else { None }
    }
}

pub(crate) struct Graph<'m> {
    pub cx: &'m Context,
    /// What new nodes get.
    pub origin: Origin,
    /// The ranges of integers, as far as they have been given or worked out.
    pub ranges: SecondaryMap<Node, Option<IntRange>>,
    nodes: PrimaryMap<Node, NodeData>,
    known: HashMap<(Kind, Type, Nodes, Option<Inst>), Node>,
}

impl std::ops::Index<Node> for Graph<'_> {
    type Output = NodeData;

    fn index(&self, node: Node) -> &NodeData {
        &self.nodes[node]
    }
}

/// Whether vectors are made of a type.
pub(crate) fn is_lane(ty: Type) -> bool {
    matches!(ty, Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64 | Type::PTR)
}

/// An instruction's operation without attributes, if it gives each lane from the same lane of its operands.
pub(crate) fn lanewise_op(function: &Function, inst: Inst) -> Option<Op> {
    match function.op(inst) {
        op @ (Op::Binary(_)
        | Op::FNeg
        | Op::Cast(_)
        | Op::ICmp(_)
        | Op::FCmp(_)
        | Op::Select
        | Op::Freeze) => Some(op),
        Op::Intrinsic(intrinsic, _) if function.operands(inst).len() == intrinsic.arity() => {
            intrinsic.lanewise(|_| 0).map(|_| Op::intrinsic(intrinsic))
        }
        _ => None,
    }
}

pub(crate) fn extension(signedness: Signedness) -> CastOp {
    if signedness == Signedness::Signed { CastOp::SExt } else { CastOp::ZExt }
}

impl<'m> Graph<'m> {
    pub(crate) fn new(cx: &'m Context) -> Self {
        let (origin, ranges, nodes, known) = Default::default();
        Self { cx, origin, ranges, nodes, known }
    }

    pub(crate) fn add(&mut self, kind: Kind, ty: Type, operands: &[Node]) -> Node {
        let parts = || operands.iter().map(|&operand| &self.nodes[operand]);
        let are_all = |spreads: &[Spread]| parts().all(|part| spreads.contains(&part.spread));
        let spread = match kind {
            Kind::Scalar(value) if value.as_const().is_some() => Spread::Constant,
            Kind::Scalar(_) => Spread::Uniform,
            Kind::Constants(_) => Spread::Constants,
            Kind::Lanewise(Op::Load(_), _) => Spread::Uniform,
            Kind::Lanewise(..) if are_all(&[Spread::Constant]) => Spread::Constant,
            Kind::Lanewise(..) if are_all(&[Spread::Constant, Spread::Uniform]) => Spread::Uniform,
            Kind::Lanewise(..) if are_all(&[Spread::Constant, Spread::Constants]) => Spread::Constants,
            _ => Spread::Varying,
        };
        let compared = parts().find(|part| part.spread == Spread::Varying).map_or(32, |part| part.width);
        let data = NodeData {
            kind,
            ty,
            operands: operands.into(),
            origin: self.origin,
            spread,
            width: if ty == Type::I1 { compared } else { self.cx.bits_of(ty) },
            carries: parts().fold(0, |carries, part| carries | part.carries),
        };
        let key = (kind, ty, operands.into(), self.origin.place);
        *self.known.entry(key).or_insert_with(|| self.nodes.push(data))
    }

    /// An input that depends on these values from earlier iterations.
    pub(crate) fn input(&mut self, number: usize, ty: Type, carries: u32) -> Node {
        let node = self.add(Kind::Input(number as u32), ty, &[]);
        self.nodes[node].carries = carries;
        node
    }

    pub(crate) fn constant(&mut self, constant: Const) -> Node {
        self.add(Kind::Scalar(constant.into()), self.cx.const_type(constant), &[])
    }

    pub(crate) fn int(&mut self, ty: Type, value: i64) -> Node {
        self.constant(self.cx.int(ty, value))
    }

    pub(crate) fn as_constant(&self, node: Node) -> Option<Const> {
        if let Kind::Scalar(value) = self[node].kind { value.as_const() } else { None }
    }

    pub(crate) fn is_zero(&self, node: Node) -> bool {
        self.as_constant(node).is_some_and(|constant| self.cx.is_zero(constant))
    }

    /// An operation without flags.
    pub(crate) fn op(&mut self, op: Op, ty: Type, operands: &[Node]) -> Node {
        self.add(Kind::Lanewise(op, Flags::empty()), ty, operands)
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, a: Node, b: Node) -> Node {
        self.op(Op::Binary(op), self[a].ty, &[a, b])
    }

    pub(crate) fn binary_with(&mut self, op: BinaryOp, a: Node, constant: i64) -> Node {
        let b = self.int(self[a].ty, constant);
        self.binary(op, a, b)
    }

    pub(crate) fn intrinsic(&mut self, intrinsic: Intrinsic, a: Node, b: Node) -> Node {
        self.op(Op::intrinsic(intrinsic), self[a].ty, &[a, b])
    }

    pub(crate) fn select(&mut self, condition: Node, a: Node, b: Node) -> Node {
        match (self[condition].op(), &self[condition].operands[..]) {
            _ if a == b => a,
            (Some(Op::Binary(BinaryOp::Xor)), &[inverse, all])
                if self.as_constant(all) == Some(Const::TRUE) =>
            {
                self.op(Op::Select, self[a].ty, &[inverse, b, a])
            }
            _ => self.op(Op::Select, self[a].ty, &[condition, a, b]),
        }
    }

    /// An integer at another width.
    pub(crate) fn resize(&mut self, node: Node, bits: u32, signedness: Signedness) -> Node {
        let (from, to) = (self[node].ty.bits(), Type::int(bits));
        if let Some(value) = self.as_constant(node).and_then(|constant| self.cx.as_int(constant)) {
            return self.constant(self.cx.ap_int(to, &value.extend(bits, signedness)));
        }
        let inner = self[node].operands.first().copied().unwrap_or(node);
        match self[node].op() {
            _ if from == bits => node,
            Some(Op::Cast(CastOp::ZExt)) => self.resize(inner, bits, Signedness::Unsigned),
            Some(Op::Cast(CastOp::SExt)) if bits < from || signedness == Signedness::Signed => {
                self.resize(inner, bits, Signedness::Signed)
            }
            Some(Op::Cast(CastOp::Trunc)) if bits < from => self.resize(inner, bits, signedness),
            Some(Op::Cast(CastOp::Trunc)) if bits <= self[inner].ty.bits() => {
                let extended = self.extend_in_place(inner, from, signedness);
                self.resize(extended, bits, signedness)
            }
            _ => self.op(
                Op::Cast(if bits < from { CastOp::Trunc } else { extension(signedness) }),
                to,
                &[node],
            ),
        }
    }

    /// The low bits of an integer, extended to its own width, which moves no lane.
    fn extend_in_place(&mut self, node: Node, bits: u32, signedness: Signedness) -> Node {
        let spare = i64::from(self[node].ty.bits() - bits);
        let lowered = (self[node].op() == Some(Op::Binary(BinaryOp::LShr))).then(|| {
            let [whole, amount] = [0, 1].map(|index| self[node].operands[index]);
            Some((
                whole,
                self.cx.as_i64(self.as_constant(amount)?).filter(|amount| (0..=spare).contains(amount))?,
            ))
        });
        let (whole, amount) = lowered.flatten().unwrap_or((node, 0));
        match signedness {
            Signedness::Unsigned if amount == spare => node,
            Signedness::Unsigned => self.binary_with(BinaryOp::And, node, (1 << bits) - 1),
            Signedness::Signed => {
                let raised = if amount == spare {
                    whole
                } else {
                    self.binary_with(BinaryOp::Shl, whole, spare - amount)
                };
                self.binary_with(BinaryOp::AShr, raised, spare)
            }
        }
    }

    /// The values that the graph takes from outside, other than its inputs.
    pub(crate) fn scalars(&self) -> impl Iterator<Item = Value> {
        self.nodes
            .values()
            .filter_map(|data| if let Kind::Scalar(value) = data.kind { Some(value) } else { None })
    }

    /// The nodes that some roots reach, each after its operands.
    pub(crate) fn reached(&self, roots: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let mut is_reached = EntitySet::with_capacity(self.nodes.len());
        is_reached.extend(roots);
        for (node, data) in self.nodes.iter().rev() {
            if is_reached.contains(node) {
                is_reached.extend(data.operands.iter().copied());
            }
        }
        is_reached.iter().collect()
    }
}
