//! Operations that treat each lane alone: dropping work on lanes that nothing reads, and doing the work
//! once where all lanes are alike. All of it happens before legalisation.

use quillon_ir::{CastOp, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};
use smallvec::SmallVec;

use crate::Combine;
use crate::vectors::Origin;

pub(crate) type Values = SmallVec<[Value; 4]>;

/// The most lanes that these searches consider: a set of them is a `u64`.
pub(crate) const MAX_LANES: u32 = 64;
/// How many operations are rebuilt to drop work on lanes that nothing reads.
const DEMAND_DEPTH: u32 = 3;

pub(crate) fn all_lanes(ty: Type) -> u64 {
    u64::MAX >> (MAX_LANES - ty.lanes())
}

pub(crate) fn members(lanes: u64) -> impl Iterator<Item = u32> + Clone {
    (0..MAX_LANES - lanes.leading_zeros()).filter(move |lane| lanes >> lane & 1 != 0)
}

impl Combine<'_, '_> {
    pub(crate) fn operands(&self, node: Node) -> Values {
        self.dag.operands(node).iter().map(|&operand| self.dag.resolve(operand)).collect()
    }

    pub(crate) fn search_lanes(&mut self, node: Node, opcode: Opcode) -> Option<Value> {
        let (ty, first) = (self.dag.ty(node), self.dag.type_of(*self.dag.operands(node).first()?));
        if !ty.is_vector() && !first.is_vector() {
            return self.combine_reduced(node, opcode);
        } else if let Some(value) = self.target.vector_idiom(self.dag, node) {
            return Some(value);
        } else if ty.lanes().max(first.lanes()) > MAX_LANES {
            return None;
        }
        match opcode {
            Opcode::Intrinsic(intrinsic) if intrinsic.reduction().is_some() => {
                self.combine_reduction(node, intrinsic)
            }
            Opcode::ExtractElement => self.load_chosen_lane(node).or_else(|| self.drop_unread_lanes(node)),
            Opcode::Shuffle(_) => self.load_repeated_lane(node).or_else(|| self.drop_unread_lanes(node)),
            Opcode::ExtractSubvector(_) => self.drop_unread_lanes(node),
            Opcode::InsertElement => self.insertion_as_shuffle(node).or_else(|| self.drop_unread_lanes(node)),
            Opcode::BuildVector => (self.load_whole(node))
                .or_else(|| self.build_as_cast(node))
                .or_else(|| self.build_from_other_length(node)),
            Opcode::Concat => self.load_whole(node).or_else(|| self.concatenation_as_shuffle(node)),
            Opcode::Select => self.select_into_masked_load(node),
            _ if self.is_lanewise(node) => self.operate_before_moving(node),
            _ => None,
        }
    }

    /// Whether each lane of a node comes from the same lane of its vector operands, and none can trap.
    pub(crate) fn is_lanewise(&self, node: Node) -> bool {
        use Intrinsic::*;
        let lanes = self.dag.ty(node).lanes();
        !self.dag.has_effect(node)
            && self.dag.ty(node).is_vector()
            && match self.dag.opcode(node) {
                Opcode::Binary(op) => !op.is_division(),
                Opcode::Cast(_) => {
                    let source = self.dag.type_of(self.dag.operand(node, 0));
                    source.is_vector() && source.lanes() == lanes
                }
                Opcode::FNeg | Opcode::ICmp(_) | Opcode::FCmp(_) | Opcode::Select => true,
                Opcode::Intrinsic(intrinsic) => matches!(
                    intrinsic,
                    Abs | SMin
                        | SMax
                        | UMin
                        | UMax
                        | SAddSat
                        | UAddSat
                        | SSubSat
                        | USubSat
                        | Ctpop
                        | Ctlz
                        | Cttz
                        | Bswap
                        | Fshl
                        | Fshr
                        | FAbs
                        | Sqrt
                        | Fma
                        | FMulAdd
                        | CopySign
                        | MinNum
                        | MaxNum
                        | Floor
                        | Ceil
                ),
                _ => false,
            }
    }

    /// The lanes of an operand that some lanes of a node's result depend on; `None` if that is not known.
    fn demanded_of(&self, node: Node, index: usize, demanded: u64) -> Option<u64> {
        let (ty, source) = (self.dag.ty(node), self.dag.type_of(self.dag.operand(node, index)));
        (source.is_vector() && source.lanes() <= MAX_LANES).then_some(())?;
        let (count, all) = (source.lanes(), all_lanes(source));
        let set = |lanes: &mut dyn Iterator<Item = u32>| lanes.fold(0, |set, lane| set | 1 << lane);
        let lane_at = |at| self.dag.as_u64(self.dag.operand(node, at)).filter(|&lane| lane < count.into());
        Some(match self.dag.opcode(node) {
            Opcode::ExtractElement => 1 << lane_at(1)?,
            Opcode::InsertElement => demanded & !(1 << lane_at(2)?),
            Opcode::Shuffle(_) => {
                let picks =
                    members(demanded).filter_map(|lane| self.dag.mask(node)[lane as usize].map(u32::from));
                set(&mut picks.filter(|pick| pick / count == index as u32).map(|pick| pick % count))
            }
            Opcode::Concat => demanded >> (index as u32 * count) & all,
            Opcode::ExtractSubvector(start) => demanded << start,
            Opcode::InsertSubvector(start) if index == 1 => demanded >> start & all,
            Opcode::InsertSubvector(start) => {
                demanded & !(all_lanes(self.dag.type_of(self.dag.operand(node, 1))) << start)
            }
            _ if self.is_lanewise(node) => demanded,
            Opcode::Cast(CastOp::Bitcast) if ty.lanes().is_multiple_of(count) => {
                set(&mut members(demanded).map(|lane| lane / (ty.lanes() / count)))
            }
            Opcode::Cast(CastOp::Bitcast) if count.is_multiple_of(ty.lanes()) => {
                set(&mut (0..count).filter(|lane| demanded >> (lane / (count / ty.lanes())) & 1 != 0))
            }
            _ => return None,
        })
    }

    fn drop_unread_lanes(&mut self, node: Node) -> Option<Value> {
        self.with_simpler_operand(node, all_lanes(self.dag.ty(node)), DEMAND_DEPTH)
    }

    /// A copy of a node with an operand that is cheaper, but the same as far as the `demanded` lanes go.
    fn with_simpler_operand(&mut self, node: Node, demanded: u64, depth: u32) -> Option<Value> {
        let mut operands = self.operands(node);
        (0..operands.len()).find_map(|index| {
            let demanded = self.demanded_of(node, index, demanded)?;
            operands[index] = self.with_same_lanes(operands[index], demanded, depth)?;
            Some(self.dag.node_with(
                self.dag.opcode(node),
                self.dag.flags(node),
                self.dag.ty(node),
                &operands,
            ))
        })
    }

    /// A cheaper value that agrees with `value` in the `demanded` lanes.
    pub(crate) fn with_same_lanes(&mut self, value: Value, demanded: u64, depth: u32) -> Option<Value> {
        let (node, ty) = (value.as_node()?, self.dag.type_of(value));
        let mut origins = members(demanded)
            .map(|lane| (lane, self.origin(value, lane, 1)))
            .filter(|it| it.1 != Origin::Poison);
        match origins.clone().next() {
            None => return Some(self.dag.poison(ty)),
            Some((_, Origin::Lane(source, _)))
                if source != value
                    && self.dag.type_of(source) == ty
                    && origins.all(|(lane, origin)| origin == Origin::Lane(source, lane)) =>
            {
                return Some(source);
            }
            _ if depth == 0 || demanded == all_lanes(ty) || !self.is_local_temporary(value) => return None,
            _ => {}
        }
        if self.dag.opcode(node) != Opcode::BuildVector {
            return self.with_simpler_operand(node, demanded, depth - 1);
        }
        let (old, poison) = (self.operands(node), self.dag.poison(ty.scalar()));
        let is_kept = |lane: u32, scalar: Value| demanded >> lane & 1 != 0 || scalar.as_const().is_some();
        let new: Values = (0..)
            .zip(&old)
            .map(|(lane, &scalar)| if is_kept(lane, scalar) { scalar } else { poison })
            .collect();
        (new != old).then(|| self.dag.node(Opcode::BuildVector, ty, &new))
    }

    /// An operation on splats as the splat of a scalar one, and one on like shuffles as a shuffle of its result.
    fn operate_before_moving(&mut self, node: Node) -> Option<Value> {
        let (opcode, flags, ty, operands) =
            (self.dag.opcode(node), self.dag.flags(node), self.dag.ty(node), self.operands(node));
        let movement = self.dag.opcode_of(operands[0]).filter(|_| self.is_local_temporary(operands[0]))?;
        let has_plain_lanes = |ty: Type| self.is_legal(ty.scalar()) && ty.scalar() != Type::I1;
        (has_plain_lanes(ty) && has_plain_lanes(self.dag.type_of(operands[0]))).then_some(())?;
        match (movement, opcode) {
            (Opcode::Splat, Opcode::Binary(_) | Opcode::Cast(_) | Opcode::FNeg) => {
                let scalar = |&operand: &Value| match operand.as_const() {
                    Some(constant) => self.dag.cx().splat_lane(constant).map(Value::from),
                    None => self.matches_once(operand, Opcode::Splat).map(|[scalar]| scalar),
                };
                let scalars: Values = operands.iter().map(scalar).collect::<Option<_>>()?;
                let result = self.dag.node_with(opcode, flags, ty.scalar(), &scalars);
                Some(self.dag.splat(ty, result))
            }
            (Opcode::Shuffle(_), Opcode::Binary(_)) => {
                let (first, second) = (operands[0].as_node()?, operands[1].as_node()?);
                let is_alike = matches!(self.dag.opcode(second), Opcode::Shuffle(_))
                    && self.has_one_use(operands[1])
                    && self.dag.mask(first) == self.dag.mask(second)
                    && self.dag.mask(first).iter().flatten().all(|&pick| u32::from(pick) < ty.lanes());
                // An operation on the other lanes could be slow, if they are denormal.
                (is_alike && ty.scalar().is_int()).then(|| {
                    let sources = [first, second].map(|shuffle| self.args::<1>(shuffle)[0]);
                    let result = self.dag.node_with(opcode, flags, ty, &sources);
                    self.dag.node(movement, ty, &[result, self.dag.poison(ty)])
                })
            }
            _ => None,
        }
    }
}
