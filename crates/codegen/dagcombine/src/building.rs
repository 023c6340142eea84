//! Vectors that are built from pieces, or from memory, where one shuffle, cast or access would do.

use quillon_ir::{BinaryOp, CastOp};
use quillon_selectiondag::{Node, Opcode, Value};
use smallvec::SmallVec;

use crate::Combine;
use crate::lanes::{MAX_LANES, Values};
use crate::memory::is_whole_bytes;
use crate::vectors::{Mask, Origin};

type Origins = SmallVec<[Origin; 32]>;

impl Combine<'_, '_> {
    /// The insertion of a lane of another vector. A run of them ends as one shuffle.
    pub(crate) fn insertion_as_shuffle(&mut self, node: Node) -> Option<Value> {
        let (ty, [vector, scalar, index]) = (self.dag.ty(node), self.args(node));
        let at = self.dag.as_u64(index).filter(|&lane| lane < ty.lanes().into())?;
        let inserted @ Origin::Lane(..) = self.origin_of_scalar(scalar) else { return None };
        // Insertions into a constant may yet become a whole vector.
        let is_shuffle =
            matches!(self.dag.opcode_of(vector)?, Opcode::Shuffle(_)) && self.has_one_use(vector);
        (self.dag.opcode_of(vector)? != Opcode::InsertElement).then_some(())?;
        let (mask, sources) = (0..=usize::from(is_shuffle)).rev().find_map(|steps| {
            let origin =
                |lane| if u64::from(lane) == at { inserted } else { self.origin(vector, lane, steps) };
            self.as_shuffle(ty, &(0..ty.lanes()).map(origin).collect::<Origins>())
        })?;
        Some(self.shuffle(ty, &mask, &sources))
    }

    /// Parts of at most two vectors of the result's own length.
    pub(crate) fn concatenation_as_shuffle(&mut self, node: Node) -> Option<Value> {
        let ty = self.dag.ty(node);
        let is_part = |&part: &Value| matches!(self.dag.opcode_of(part), Some(Opcode::ExtractSubvector(_)));
        self.operands(node).iter().all(is_part).then_some(())?;
        let (mask, sources) = self.as_shuffle(ty, &self.origins(node, 2))?;
        Some(self.shuffle(ty, &mask, &sources))
    }

    /// Lanes that all come from one vector of another length.
    pub(crate) fn build_from_other_length(&mut self, node: Node) -> Option<Value> {
        let ty = self.dag.ty(node);
        let origins: Origins = self.operands(node).iter().map(|&lane| self.origin_of_scalar(lane)).collect();
        let Origin::Lane(source, _) = *origins.iter().find(|&&origin| origin != Origin::Poison)? else {
            return None;
        };
        let from = Some(self.dag.type_of(source))
            .filter(|from| from.lanes() != ty.lanes() && from.lanes() <= MAX_LANES)?;
        let pick = |origin: &Origin| match *origin {
            Origin::Lane(other, lane) if other == source => Some(Some(lane as u16)),
            other => (other == Origin::Poison).then_some(None),
        };
        let mut mask: Mask = origins.iter().map(pick).collect::<Option<_>>()?;
        if from.lanes() < ty.lanes() {
            let widened = self.dag.node(Opcode::InsertSubvector(0), ty, &[self.dag.poison(ty), source]);
            return Some(self.shuffle(ty, &mask, &[widened]));
        }
        mask.resize(from.lanes() as usize, None);
        let shuffled = self.shuffle(from, &mask, &[source]);
        Some(self.dag.node(Opcode::ExtractSubvector(0), ty, &[shuffled]))
    }

    /// Lanes that are each the same extension or conversion of a lane of one vector.
    pub(crate) fn build_as_cast(&mut self, node: Node) -> Option<Value> {
        let (ty, lanes) = (self.dag.ty(node), self.operands(node));
        let cast @ Opcode::Cast(
            CastOp::ZExt | CastOp::SExt | CastOp::SiToFp | CastOp::FpExt | CastOp::FpTrunc,
        ) = self.dag.opcode_of(lanes[0])?
        else {
            return None;
        };
        let scalars: Values =
            lanes.iter().map(|&lane| Some(self.matches_once::<1>(lane, cast)?[0])).collect::<Option<_>>()?;
        let source = |scalar| {
            if let Origin::Lane(source, _) = self.origin_of_scalar(scalar) { Some(source) } else { None }
        };
        let first = source(scalars[0]).filter(|_| !self.dag.strict_float && ty.lanes() > 1)?;
        scalars.iter().all(|&scalar| source(scalar) == Some(first)).then(|| {
            let narrow = self.dag.node(
                Opcode::BuildVector,
                ty.with_scalar(self.dag.type_of(first).scalar()),
                &scalars,
            );
            self.dag.node(cast, ty, &[narrow])
        })
    }

    /// Lanes or parts that are loaded one after another.
    pub(crate) fn load_whole(&mut self, node: Node) -> Option<Value> {
        let (ty, pieces) = (self.dag.ty(node), self.operands(node));
        let first = self.sole_load(pieces[0]).filter(|_| self.is_legal(ty))?.0;
        let start = self.extent(first)?;
        let follows = |(at, &piece): (i64, &Value)| {
            let (load, _) = self.sole_load(piece)?;
            let extent = self.extent(load).filter(|extent| extent.is_comparable(&start))?;
            (extent.offset == start.offset + at * start.bytes && self.is_still_current(load, node))
                .then_some(())
        };
        (0..).zip(&pieces).try_for_each(follows)?;
        Some(self.dag.load(ty, self.args::<1>(first)[0], start.memory))
    }

    /// A splat of a lane of a load reads just that lane.
    pub(crate) fn load_repeated_lane(&mut self, node: Node) -> Option<Value> {
        let (ty, origins) = (self.dag.ty(node), self.origins(node, 2));
        let mut defined = origins.iter().filter(|&&origin| origin != Origin::Poison);
        let first @ &Origin::Lane(vector, lane) = defined.next()? else { return None };
        let load = self.sole_load(vector).filter(|_| self.has_one_use(self.args::<1>(node)[0]))?;
        (defined.clone().next().is_some() && defined.all(|origin| origin == first)).then(|| {
            let scalar = self.reload(load, ty.scalar(), (lane * ty.scalar_bits() / 8).into());
            self.dag.splat(ty, scalar)
        })
    }

    /// A lane of a load, chosen at run time, is read where it is.
    pub(crate) fn load_chosen_lane(&mut self, node: Node) -> Option<Value> {
        let ([vector, index], lane) = (self.args(node), self.dag.ty(node));
        let ((load, memory), count) = (self.sole_load(vector)?, self.dag.type_of(vector).lanes());
        (index.as_node().is_some() && count.is_power_of_two() && self.is_still_current(load, node)).then(
            || {
                // An index out of range gives poison, but must not reach outside the vector.
                let index = self.dag.node(Opcode::Freeze, self.dag.type_of(index), &[index]);
                let index = self.dag.binary_imm(BinaryOp::And, index, i64::from(count) - 1);
                let offset = self.dag.binary_imm(BinaryOp::Mul, index, (lane.bits() / 8).into());
                let address = self.dag.binary(BinaryOp::Add, self.args::<1>(load)[0], offset);
                self.dag.load(lane, address, memory.at_offset((lane.bits() / 8).into()))
            },
        )
    }

    /// Storing a vector back where it came from, with one lane changed, stores only that lane.
    pub(crate) fn store_one_lane(&mut self, store: Node) -> Option<()> {
        let [value, address] = self.args(store);
        let [vector, scalar, index] = self.matches_once(value, Opcode::InsertElement)?;
        let (ty, (load, _), to) = (self.dag.type_of(value), self.sole_load(vector)?, self.extent(store)?);
        let lane = self.dag.as_u64(index).filter(|&lane| lane < ty.lanes().into() && is_whole_bytes(ty))?;
        (self.extent(load)?.contains(&to) && self.is_still_current(load, store)).then(|| {
            let offset = lane * u64::from(ty.scalar_bits() / 8);
            let address = self.dag.offset(address, offset as i64);
            self.dag.store(scalar, address, to.memory.at_offset(offset));
            self.replace_results(store, &[]);
        })
    }
}
