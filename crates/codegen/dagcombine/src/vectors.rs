//! Moving lanes: finding where a lane comes from, and composing inserts, shuffles and subvectors.

use quillon_ir::{CastOp, Type};
use quillon_selectiondag::{Node, Opcode, Value};
use smallvec::SmallVec;

use crate::memory::is_whole_bytes;
use crate::{Combine, Stage};

/// How many operations a lane is followed through.
const MAX_STEPS: usize = 8;

/// Where a lane comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Poison,
    Scalar(Value),
    Lane(Value, u32),
}

pub(crate) type Mask = SmallVec<[Option<u16>; 32]>;

impl Combine<'_, '_> {
    pub(crate) fn combine_vector(&mut self, node: Node, opcode: Opcode) -> Option<Value> {
        match opcode {
            Opcode::ExtractElement => self.combine_extract(node),
            // Afterwards, these are the shapes that the legaliser chose for the target.
            _ if self.stage == Stage::AfterLegalisation || self.dag.ty(node).lanes() > 64 => None,
            Opcode::Splat => self.args::<1>(node)[0]
                .as_const()
                .map(|_| self.dag.splat(self.dag.ty(node), self.dag.operand(node, 0)))
                .filter(|splat| splat.as_const().is_some()),
            Opcode::Shuffle(_) => self.combine_shuffle(node),
            Opcode::Cast(CastOp::Trunc) => self.multiply_high(node),
            Opcode::Cast(CastOp::ZExt | CastOp::SExt | CastOp::FpExt | CastOp::SiToFp) => {
                self.buffers.widenings.extend(self.has_vectors.then_some(node));
                None
            }
            Opcode::InsertElement | Opcode::BuildVector => self.combine_build(node, opcode),
            Opcode::ExtractSubvector(start) => self.combine_subvector(node, start),
            _ => None,
        }
    }

    /// Whether a select of vectors gives zero or a constant that is no mask itself.
    pub(crate) fn is_masked_constant(&self, select: Node) -> bool {
        let [condition, yes, no] = self.args(select);
        let constant = |value| self.dag.as_splat_int(value);
        self.dag.type_of(condition).is_vector()
            && constant(no).is_some_and(|no| no.is_zero())
            && constant(yes).is_some_and(|yes| yes.is_power_of_two() && !yes.is_one())
    }

    /// Freezing a comparison's operand, not its result, keeps the result a mask whose lanes are all or nothing.
    pub(crate) fn freeze_compared_lanes(&mut self, node: Node) -> Option<Value> {
        let ([mask], ty) = (self.args(node), self.dag.ty(node));
        let opcode @ Opcode::ICmp(_) = self.dag.opcode_of(mask).filter(|_| ty.is_vector())? else {
            return None;
        };
        let [varying, fixed] =
            self.matches_once(mask, opcode).filter(|&[_, fixed]| self.is_defined(fixed))?;
        let frozen = self.dag.node(Opcode::Freeze, self.dag.type_of(varying), &[varying]);
        Some(self.dag.node(opcode, ty, &[frozen, fixed]))
    }

    pub(crate) fn split_widenings(&mut self) {
        while let Some(node) = self.buffers.widenings.pop() {
            if self.dag.block_of(node).is_some() {
                self.dag.position_before(node);
                if let Some(halves) = self.widen_halves(node, self.dag.opcode(node)) {
                    self.replace(node, halves);
                    self.changed = true;
                }
            }
        }
    }

    /// Widening a load to several wide registers loads the part of each, since moving lanes across one is slow.
    fn widen_halves(&mut self, node: Node, cast: Opcode) -> Option<Value> {
        let ([narrow], ty) = (self.args(node), self.dag.ty(node));
        let (from, load) = (self.dag.type_of(narrow), self.sole_load(narrow)?);
        let wide_register = Type::vector(ty.scalar(), 256 / ty.scalar_bits().clamp(1, 256));
        let is_split = ty.is_vector()
            && ty.lanes().is_power_of_two()
            && ty.lanes() > wide_register.lanes()
            && !self.is_legal(ty);
        (is_split && from.bits() < ty.bits() && from.scalar_bits() % 8 == 0 && self.is_legal(wide_register))
            .then(|| {
                let [from, to] = [from, ty].map(|whole| Type::vector(whole.scalar(), whole.lanes() / 2));
                let halves = [0, from.bits() / 8].map(|offset| {
                    let part = self.reload(load, from, offset.into());
                    let half = self.dag.node(cast, to, &[part]);
                    self.buffers.widenings.extend(half.as_node());
                    half
                });
                self.dag.node(Opcode::Concat, ty, &halves)
            })
    }

    /// One step back from a lane of a node; `None` if the node computes it.
    fn step(&self, node: Node, lane: u32) -> Option<Origin> {
        let operand = |index: u32| self.dag.resolve(self.dag.operand(node, index as usize));
        let lanes = |index| self.dag.type_of(operand(index)).lanes();
        Some(match self.dag.opcode(node) {
            Opcode::BuildVector => Origin::Scalar(operand(lane)),
            Opcode::Splat => Origin::Scalar(operand(0)),
            Opcode::ScalarToVector if lane == 0 => Origin::Scalar(operand(0)),
            Opcode::InsertElement if self.dag.as_u64(operand(2))? == lane.into() => {
                Origin::Scalar(operand(1))
            }
            Opcode::InsertElement => Origin::Lane(operand(0), lane),
            Opcode::Shuffle(_) => self.dag.mask(node)[lane as usize]
                .map(u32::from)
                .map_or(Origin::Poison, |pick| Origin::Lane(operand(pick / lanes(0)), pick % lanes(0))),
            Opcode::Concat => Origin::Lane(operand(lane / lanes(0)), lane % lanes(0)),
            Opcode::ExtractSubvector(start) => Origin::Lane(operand(0), start + lane),
            Opcode::InsertSubvector(start) if (start..start + lanes(1)).contains(&lane) => {
                Origin::Lane(operand(1), lane - start)
            }
            Opcode::InsertSubvector(_) => Origin::Lane(operand(0), lane),
            _ => return None,
        })
    }

    pub(crate) fn origin(&self, vector: Value, lane: u32, steps: usize) -> Origin {
        let mut origin = Origin::Lane(vector, lane);
        for _ in 0..steps {
            let Origin::Lane(vector, lane) = origin else { break };
            let element = || self.dag.cx().element(vector.as_const()?, lane.into());
            let constant = || {
                element().map(|element| {
                    if self.dag.cx().is_poison(element) {
                        Origin::Poison
                    } else {
                        Origin::Scalar(element.into())
                    }
                })
            };
            let Some(earlier) = vector.as_node().map_or_else(constant, |node| self.step(node, lane)) else {
                break;
            };
            origin = earlier;
        }
        origin
    }

    fn combine_extract(&mut self, node: Node) -> Option<Value> {
        let ([vector, index], ty) = (self.args(node), self.dag.ty(node));
        let lane =
            self.dag.as_u64(index).filter(|&lane| lane < self.dag.type_of(vector).lanes().into())? as u32;
        match self.origin(vector, lane, MAX_STEPS) {
            Origin::Poison => Some(self.dag.poison(ty)),
            Origin::Scalar(scalar) => (self.dag.type_of(scalar) == ty).then_some(scalar),
            Origin::Lane(source, lane) if source != vector => Some(self.dag.extract_lane(source, lane)),
            Origin::Lane(..) => match self.sole_load(vector).filter(|_| is_whole_bytes(ty)) {
                Some(load) => Some(self.reload(load, ty, i64::from(lane * ty.bits() / 8))),
                None if self.stage == Stage::AfterLegalisation => None,
                None => self.operate_on_part(
                    vector,
                    ty,
                    |this, operand| matches!(this.origin(operand, lane, MAX_STEPS), Origin::Scalar(_)),
                    |this, operand| this.dag.extract_lane(operand, lane),
                ),
            },
        }
    }

    pub(crate) fn origins(&self, node: Node, steps: usize) -> SmallVec<[Origin; 32]> {
        (0..self.dag.ty(node).lanes()).map(|lane| self.origin(node.into(), lane, steps)).collect()
    }

    /// The lane that a scalar was extracted from, if it was.
    pub(crate) fn origin_of_scalar(&self, scalar: Value) -> Origin {
        match self.matches(scalar, Opcode::ExtractElement) {
            Some([source, index]) => (self.dag.as_u64(index))
                .filter(|&lane| lane < self.dag.type_of(source).lanes().into())
                .map_or(Origin::Scalar(scalar), |lane| Origin::Lane(source, lane as u32)),
            None if scalar == self.dag.poison(self.dag.type_of(scalar)) => Origin::Poison,
            None => Origin::Scalar(scalar),
        }
    }

    /// The mask and the sources, if all lanes come from at most two vectors of this type.
    pub(crate) fn as_shuffle(&self, ty: Type, origins: &[Origin]) -> Option<(Mask, SmallVec<[Value; 2]>)> {
        let mut sources = SmallVec::<[Value; 2]>::new();
        let pick = |origin: &Origin| match *origin {
            Origin::Poison => Some(None),
            Origin::Lane(source, lane) if self.dag.type_of(source) == ty => {
                if !sources.contains(&source) {
                    sources.push(source);
                }
                sources
                    .iter()
                    .take(2)
                    .position(|&known| known == source)
                    .map(|side| Some((side as u32 * ty.lanes() + lane) as u16))
            }
            _ => None,
        };
        Some((origins.iter().map(pick).collect::<Option<_>>()?, sources))
    }

    pub(crate) fn shuffle(&mut self, ty: Type, mask: &[Option<u16>], sources: &[Value]) -> Value {
        let [a, b] = [0, 1].map(|side| sources.get(side).copied().unwrap_or_else(|| self.dag.poison(ty)));
        if (0..).zip(mask).all(|(lane, pick)| pick.is_none_or(|pick| pick == lane)) {
            a
        } else {
            self.dag.shuffle(a, b, mask)
        }
    }

    /// The one scalar in all the lanes that are not poison, if there are several.
    fn as_splat(&self, origins: &[Origin]) -> Option<Value> {
        let mut defined = origins.iter().filter(|&&origin| origin != Origin::Poison);
        let first @ &Origin::Scalar(scalar) = defined.next()? else { return None };
        (defined.clone().next().is_some() && defined.all(|origin| origin == first)).then_some(scalar)
    }

    fn combine_shuffle(&mut self, node: Node) -> Option<Value> {
        let ty = self.dag.ty(node);
        if let Some(scalar) = self.as_splat(&self.origins(node, MAX_STEPS)) {
            return Some(self.dag.splat(ty, scalar));
        }
        // Two cheap shuffles of two sources can be better than one general one, so only one source is composed.
        let is_inner =
            |value| self.has_one_use(value) && matches!(self.dag.opcode_of(value), Some(Opcode::Shuffle(_)));
        let composes = is_inner(self.args::<1>(node)[0]);
        let (mask, sources) = self
            .as_shuffle(ty, &self.origins(node, 1 + usize::from(composes)))
            .filter(|(_, sources)| sources.len() < 2)?;
        let is_identity = (0..).zip(&mask).all(|(lane, pick)| pick.is_none_or(|pick| pick == lane));
        (is_identity || composes && sources[..] != self.dag.operands(node)[..1])
            .then(|| self.shuffle(ty, &mask, &sources))
    }

    /// Inserts that fill a vector become one operation, and lanes that were just extracted a shuffle.
    fn combine_build(&mut self, node: Node, opcode: Opcode) -> Option<Value> {
        let ty = self.dag.ty(node);
        let origins = self.origins(node, ty.lanes() as usize + 1);
        let scalar = |origin: &Origin| match *origin {
            Origin::Scalar(scalar) => Some(scalar),
            Origin::Poison if opcode == Opcode::BuildVector => Some(self.dag.poison(ty.scalar())),
            _ => None,
        };
        let scalars: SmallVec<[Value; 32]> = origins.iter().map(scalar).collect::<Option<_>>()?;
        let extracted = |&scalar: &Value| self.origin_of_scalar(scalar);
        if let Some(scalar) = self.as_splat(&origins) {
            Some(self.dag.splat(ty, scalar))
        } else if let Some((mask, sources)) =
            self.as_shuffle(ty, &scalars.iter().map(extracted).collect::<SmallVec<[_; 32]>>())
        {
            Some(self.shuffle(ty, &mask, &sources))
        } else {
            (opcode == Opcode::InsertElement).then(|| self.dag.node(Opcode::BuildVector, ty, &scalars))
        }
    }

    fn combine_subvector(&mut self, node: Node, start: u32) -> Option<Value> {
        let ty = self.dag.ty(node);
        let [vector] = self.args(node);
        if let Some(load) = self.sole_load(vector) {
            return Some(self.reload(load, ty, i64::from(start * ty.scalar_bits() / 8)));
        }
        if let Some((mask, sources)) = self.as_shuffle(ty, &self.origins(node, 2)) {
            return Some(self.shuffle(ty, &mask, &sources));
        }
        self.operate_on_part(
            vector,
            ty,
            |this, operand| start == 0 || this.dag.opcode_of(operand) == Some(Opcode::Concat),
            |this, operand| {
                let part = ty.with_scalar(this.dag.type_of(operand).scalar());
                this.dag.node(Opcode::ExtractSubvector(start), part, &[operand])
            },
        )
    }
}
