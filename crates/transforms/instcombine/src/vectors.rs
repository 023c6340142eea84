//! Extracting, inserting and shuffling the lanes of vectors.

use quillon_ir::{CastOp, Flags, Inst, Op, Type, TypeKind, Value};
use smallvec::SmallVec;

use crate::Simplifier;
use crate::code::Code;
use crate::combiner::Combiner;

/// The most lanes that a rewrite handles, and the most instructions that it goes through.
const MAX_LANES: u32 = 64;

/// A lane of a vector; `None` is poison.
type Lane = Option<(Value, u32)>;
type Lanes = SmallVec<[Lane; 16]>;

fn is_small_vector(ty: Type) -> bool {
    ty.kind() == TypeKind::Vector && ty.lanes() <= MAX_LANES
}

/// Where a lane of a `shufflevector` comes from.
fn shuffled<'m>(code: &impl Code<'m>, [a, b, mask]: [Value; 3], lane: u32) -> Lane {
    let (cx, count) = (code.cx(), code.ty(a).lanes());
    let picked = cx.as_u64(cx.element(mask.as_const()?, lane.into())?)? as u32;
    Some(if picked < count { (a, picked) } else { (b, picked - count) })
        .filter(|&(source, _)| !code.is_poison(source))
}

impl Simplifier<'_> {
    /// The scalar in one lane of a vector that insertions and shuffles built.
    pub(crate) fn lane_of(self, mut vector: Value, lane: u64) -> Option<Value> {
        let ty = Some(self.ty(vector)).filter(|&ty| is_small_vector(ty))?;
        let Some(mut lane) = u32::try_from(lane).ok().filter(|&lane| lane < ty.lanes()) else {
            return Some(self.poison(ty.scalar()));
        };
        for _ in 0..MAX_LANES {
            if let Some(constant) = vector.as_const() {
                return self.cx().element(constant, lane.into()).map(Value::from);
            }
            if let Some([rest, scalar, index]) = self.parts(vector, Op::InsertElement) {
                if self.unsigned(index)? == lane.into() {
                    return Some(scalar);
                }
                vector = rest;
            } else {
                let Some(source) = shuffled(&self, self.parts(vector, Op::ShuffleVector)?, lane) else {
                    return Some(self.poison(ty.scalar()));
                };
                (vector, lane) = source;
            }
        }
        None
    }
}

impl Combiner<'_> {
    fn extract_lane(&mut self, vector: Value, lane: u32) -> Value {
        self.make(
            Op::ExtractElement,
            Flags::empty(),
            self.ty(vector).scalar(),
            &[vector, self.number(Type::I64, lane.into())],
        )
    }

    /// Takes a lane from where it came from, or computes only that lane.
    pub(crate) fn extract_from_operands(&mut self, inst: Inst) -> Option<Value> {
        let [vector, index] = self.operands(inst);
        let source = vector.as_inst().filter(|_| is_small_vector(self.ty(vector)))?;
        let (lane, op) = (u32::try_from(self.unsigned(index)?).ok()?, self.op(source));
        let is_at_hand = |&operand: &Value| self.simplifier().lane_of(operand, lane.into()).is_some();
        match op {
            Op::ShuffleVector => {
                let (vector, lane) = shuffled(self, self.operands(source), lane)?;
                Some(self.extract_lane(vector, lane))
            }
            Op::InsertElement => {
                let [rest, _, other] = self.operands(source);
                (self.unsigned(other)? != lane.into()).then(|| self.set_operand(inst, 0, rest))?
            }
            Op::Cast(CastOp::Bitcast) => None,
            Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) | Op::FNeg
                if self.has_one_use(source) =>
            {
                let operands = SmallVec::<[Value; 2]>::from_slice(self.function.operands(source));
                (operands.len() == 1 || operands.iter().any(is_at_hand)).then_some(())?;
                let scalars: SmallVec<[Value; 2]> =
                    operands.iter().map(|&operand| self.extract_lane(operand, lane)).collect();
                Some(self.make(op, self.flags(source), self.ty(inst), &scalars))
            }
            _ => None,
        }
    }

    pub(crate) fn skip_overwritten_lane(&mut self, inst: Inst) -> Option<Value> {
        let [vector, _, index] = self.operands(inst);
        let [rest, _, earlier] = self.parts(vector, Op::InsertElement)?;
        (self.unsigned(earlier)? == self.unsigned(index)?).then(|| self.set_operand(inst, 0, rest))?
    }

    /// The end of a chain of insertions is one shuffle, if it inserts lanes of vectors, or one scalar throughout.
    pub(crate) fn insertions_as_shuffle(&mut self, inst: Inst) -> Option<Value> {
        let ty = Some(self.ty(inst)).filter(|&ty| is_small_vector(ty))?;
        let continues = self.has_one_use(inst)
            && self.function.users(inst).all(|user| self.op(user) == Op::InsertElement);
        (!continues).then_some(())?;
        let mut scalars: SmallVec<[Option<Value>; 16]> = SmallVec::from_elem(None, ty.lanes() as usize);
        let mut rest = Value::from(inst);
        for _ in 0..MAX_LANES {
            let Some([earlier, scalar, index]) = self.parts(rest, Op::InsertElement) else { break };
            scalars.get_mut(usize::try_from(self.unsigned(index)?).ok()?)?.get_or_insert(scalar);
            rest = earlier;
        }
        if let Some(scalar) =
            scalars[0].filter(|_| scalars.len() > 2 && scalars.iter().all(|&other| other == scalars[0]))
        {
            let first = self.make(
                Op::InsertElement,
                Flags::empty(),
                ty,
                &[self.poison(ty), scalar, self.number(Type::I64, 0)],
            );
            let operands = self.shuffle_operands(&Lanes::from_elem(Some((first, 0)), scalars.len()))?;
            return Some(self.make(Op::ShuffleVector, Flags::empty(), ty, &operands));
        }
        let lane = |(scalar, lane): (&Option<Value>, u32)| match *scalar {
            None => Some(Some((rest, lane)).filter(|_| !self.is_poison(rest))),
            Some(scalar) => {
                let [vector, index] = self.parts(scalar, Op::ExtractElement)?;
                let index = self.unsigned(index).filter(|&index| index < self.ty(vector).lanes().into())?;
                is_small_vector(self.ty(vector)).then_some(Some((vector, index as u32)))
            }
        };
        let operands =
            self.shuffle_operands(&scalars.iter().zip(0..).map(lane).collect::<Option<Lanes>>()?)?;
        Some(self.make(Op::ShuffleVector, Flags::empty(), ty, &operands))
    }

    /// The operands of the canonical shuffle that gives these lanes: sources in order of first use, then poison.
    fn shuffle_operands(&self, lanes: &[Lane]) -> Option<[Value; 3]> {
        let mut sources = lanes.iter().flatten().map(|&(source, _)| source);
        let a = sources.next()?;
        let b = sources.find(|&source| source != a).unwrap_or_else(|| self.poison(self.ty(a)));
        (self.ty(a) == self.ty(b) && sources.all(|source| source == a || source == b)).then_some(())?;
        let (cx, count) = (self.cx(), self.ty(a).lanes());
        let index = |lane: &Lane| match *lane {
            Some((source, lane)) => cx.int(Type::I32, (lane + if source == a { 0 } else { count }).into()),
            None => cx.poison(Type::I32),
        };
        let mask: SmallVec<[_; 16]> = lanes.iter().map(index).collect();
        Some([a, b, cx.aggregate(Type::vector(Type::I32, lanes.len() as u32), &mask).into()])
    }

    pub(crate) fn simplify_shuffle(&mut self, inst: Inst) -> Option<Value> {
        let (operands, ty) = (self.operands::<3>(inst), self.ty(inst));
        (is_small_vector(ty) && is_small_vector(self.ty(operands[0]))).then_some(())?;
        let direct: Lanes = (0..ty.lanes()).map(|lane| shuffled(self, operands, lane)).collect();
        let look_through = |lane: &Lane| {
            let (source, index) = (*lane)?;
            match (self.parts(source, Op::ShuffleVector), self.parts(source, Op::InsertElement)) {
                (Some(inner), _) => shuffled(self, inner, index),
                (_, Some([rest, _, at]))
                    if self.unsigned(at).is_some_and(|at| !direct.contains(&Some((source, at as u32)))) =>
                {
                    Some((rest, index)).filter(|_| !self.is_poison(rest))
                }
                _ => *lane,
            }
        };
        let through: Lanes = direct.iter().map(look_through).collect();
        for lanes in [&direct, &through] {
            let Some(&(first, _)) = lanes.iter().flatten().next() else { return Some(self.poison(ty)) };
            if self.ty(first) == ty
                && lanes.iter().zip(0..).all(|(lane, at)| lane.is_none_or(|lane| lane == (first, at)))
            {
                return Some(first);
            }
        }
        // Two shuffles that a machine has may merge into one that it lacks, so only a splat is merged.
        let is_splat = through.iter().flatten().all(|lane| Some(lane) == through.iter().flatten().next());
        let merges_shuffles = operands[..2].iter().any(|&operand| self.op(operand) == Op::ShuffleVector);
        let merged = (is_splat || !merges_shuffles).then(|| self.shuffle_operands(&through)).flatten();
        let canonical =
            merged.or_else(|| self.shuffle_operands(&direct)).filter(|&canonical| canonical != operands)?;
        self.redefine(inst, Op::ShuffleVector, Flags::empty(), &canonical)
    }
}
