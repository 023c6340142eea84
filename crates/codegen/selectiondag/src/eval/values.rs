//! The operations that only compute.

use quillon_arith::{Fault, Number, Signedness};
use quillon_ir::{ApInt, CastOp, LaneOp, Meaning, Op, Type};

use super::{Evaluator, Lane, Lanes, Stop};
use crate::{Node, Opcode};

/// One lane of an operation on operands of these types.
pub(super) fn apply(op: LaneOp, operands: &[(Type, &Lane)], result: Type) -> Result<Lane, Stop> {
    let number_type = |ty: Type| ty.number_type().expect("the DAG has only numbers");
    let number = |&(ty, lane): &(Type, &Lane)| Some(Number::from_bits(number_type(ty), lane.as_ref()?));
    let outcome = match operands[..op.operation.arity()].iter().map(number).collect::<Option<Vec<_>>>() {
        Some(numbers) => op.eval(&numbers, number_type(result)),
        None if op.operation.divides() => Err(Fault::Undefined),
        None => Err(Fault::Poison),
    };
    match outcome {
        Ok(number) => Ok(Some(number.to_bits())),
        Err(Fault::Poison) => Ok(None),
        Err(Fault::Undefined) => Err(Stop::Undefined("arithmetic that traps")),
    }
}

impl Evaluator<'_, '_> {
    /// Where a field of `width` bits starts, if `before` bits of the `total` are at lower addresses.
    pub(super) fn bit_position(&self, before: u32, width: u32, total: u32) -> u32 {
        if self.dag.cx().layout.is_big_endian() { total - before - width } else { before }
    }

    /// The same bits, in `count` lanes of `to` bits where they were in lanes of `from` bits.
    pub(super) fn regroup(&self, lanes: &[Lane], from: u32, to: u32, count: u32) -> Lanes {
        let total = to * count;
        let (mut bits, mut poison) = (ApInt::zero(total), ApInt::zero(total));
        for (index, lane) in (0..).zip(lanes) {
            let position = self.bit_position(index * from, from, total);
            match lane {
                Some(lane) => bits = bits.insert_bits(position, lane),
                None => poison = poison.insert_bits(position, &ApInt::all_ones(from)),
            }
        }
        let lane =
            |position| poison.extract_bits(position, to).is_zero().then(|| bits.extract_bits(position, to));
        (0..count).map(|index| lane(self.bit_position(index * to, to, total))).collect()
    }

    pub(super) fn compute(&mut self, node: Node, operands: &[Lanes]) -> Result<Vec<Lanes>, Stop> {
        let (opcode, ty) = (self.dag.opcode(node), self.dag.ty(node));
        let count = ty.lanes() as usize;
        let index = |lane: &Lane, vector: &Lanes| {
            Some(lane.as_ref()?.to_u64()? as usize).filter(|&at| at < vector.len())
        };
        let mut lanes: Lanes = match (opcode, operands) {
            (Opcode::Freeze | Opcode::BuildVector | Opcode::Concat | Opcode::ScalarToVector, _) => {
                operands.concat()
            }
            (Opcode::Splat, [lane]) => vec![lane[0].clone(); count],
            (Opcode::Cast(CastOp::Bitcast), [a]) => {
                let from = self.dag.type_of(self.dag.operand(node, 0));
                assert_eq!(from.bits(), ty.bits(), "{}", self.dag.describe_node(node));
                self.regroup(a, from.scalar_bits(), ty.scalar_bits(), ty.lanes())
            }
            (Opcode::Select, [condition, a, b]) => {
                (0..count).map(|at| blend(&condition[at % condition.len()], &a[at], &b[at])).collect()
            }
            (Opcode::ExtractElement, [vector, at]) => {
                vec![index(&at[0], vector).and_then(|at| vector[at].clone())]
            }
            (Opcode::InsertElement, [vector, lane, at]) => index(&at[0], vector)
                .map_or(Vec::new(), |at| [&vector[..at], lane, &vector[at + 1..]].concat()),
            (Opcode::Shuffle(_), _) => {
                let both = operands.concat();
                self.dag.mask(node).iter().map(|&lane| both[usize::from(lane?)].clone()).collect()
            }
            (Opcode::ExtractSubvector(first), [vector]) => vector[first as usize..][..count].to_vec(),
            (Opcode::InsertSubvector(first), [vector, part]) => {
                [&vector[..first as usize], part, &vector[first as usize + part.len()..]].concat()
            }
            (Opcode::SignBits, [mask]) => {
                let signs = mask.iter().rev().map(|lane| lane.as_ref().map(ApInt::is_negative));
                let push = |bits: Option<ApInt>, sign: Option<bool>| Some(bits?.shl(1).plus(sign?.into()));
                vec![signs.fold(Some(ApInt::zero(ty.bits())), push)]
            }
            (Opcode::MaskOfBits, [bits]) => {
                let lane = |at| bits[0].as_ref().map(|bits| bits.extract_bits(at, 1).sext(ty.scalar_bits()));
                (0..ty.lanes()).map(lane).collect()
            }
            (Opcode::Pair, [low, high]) => {
                vec![low[0].as_ref().zip(high[0].as_ref()).map(|(low, high)| high.concat(low))]
            }
            (Opcode::Half { high }, [a]) => {
                vec![a[0].as_ref().map(|a| a.extract_bits(u32::from(high) * ty.bits(), ty.bits()))]
            }
            (Opcode::UMulWide | Opcode::SMulWide | Opcode::AddCarry | Opcode::SubBorrow, _) => {
                let lane = |at: usize| {
                    with_overflow(
                        opcode,
                        &operands.iter().map(|lanes| lanes[at].clone()).collect::<Option<Vec<_>>>()?,
                    )
                };
                let (low, high) = (0..count).map(|at| lane(at).unzip()).unzip();
                return Ok(vec![low, high]);
            }
            _ => return self.arithmetic(node, operands),
        };
        lanes.resize(count, None);
        Ok(vec![lanes])
    }

    fn arithmetic(&self, node: Node, operands: &[Lanes]) -> Result<Vec<Lanes>, Stop> {
        let dag = self.dag;
        let op = match dag.opcode(node) {
            Opcode::Binary(op) => Op::Binary(op),
            Opcode::FNeg => Op::FNeg,
            Opcode::Cast(op) | Opcode::CastLow(op) => Op::Cast(op),
            Opcode::ICmp(predicate) => Op::ICmp(predicate),
            Opcode::FCmp(predicate) | Opcode::FCmpSignaling(predicate) => Op::FCmp(predicate),
            Opcode::Intrinsic(intrinsic) => Op::intrinsic(intrinsic),
            _ => return Err(self.unknown(node)),
        };
        let types: Vec<Type> = dag.operands(node).iter().map(|&operand| dag.type_of(operand)).collect();
        let immediate = |index: usize| dag.as_u64(dag.operand(node, index)).unwrap_or(0);
        let lanewise = |(op, result): (LaneOp, Node)| {
            let lane = |at: u32| {
                let own = |(&ty, lanes): (&Type, _)| {
                    Some((ty, <[Lane]>::get(lanes, if ty.is_vector() { at as usize } else { 0 })?))
                };
                let Some(inputs) =
                    types.iter().zip(operands.iter().map(Vec::as_slice)).map(own).collect::<Option<Vec<_>>>()
                else {
                    return Ok(None);
                };
                // A compare's bit fills the lane of a mask.
                Ok(apply(op, &inputs, dag.ty(result))?.map(|bits| bits.sext(dag.ty(result).scalar_bits())))
            };
            (0..dag.ty(result).lanes()).map(lane).collect()
        };
        match op.meaning(dag.flags(node), immediate).ok_or_else(|| self.unknown(node))? {
            Meaning::Lanewise(op) => Ok(vec![lanewise((op, node))?]),
            Meaning::Pair(ops) => ops.into_iter().zip(dag.results(node)).map(lanewise).collect(),
            Meaning::Reduce(op) => {
                let (all, ty) = (operands.concat(), dag.ty(node));
                let total = all[1..]
                    .iter()
                    .try_fold(all[0].clone(), |total, next| apply(op, &[(ty, &total), (ty, next)], ty))?;
                Ok(vec![vec![total]])
            }
        }
    }
}

/// One lane of a select. A mask that is neither all ones nor all zeros gives poison.
fn blend(condition: &Lane, a: &Lane, b: &Lane) -> Lane {
    match condition.as_ref()? {
        ones if ones.is_all_ones() => a.clone(),
        zeros => b.clone().filter(|_| zeros.is_zero()),
    }
}

/// The two results of an operation that also gives what does not fit.
fn with_overflow(opcode: Opcode, operands: &[ApInt]) -> Option<(ApInt, ApInt)> {
    let width = operands[0].width();
    let signedness = if opcode == Opcode::SMulWide { Signedness::Signed } else { Signedness::Unsigned };
    let wide: Vec<ApInt> = operands.iter().map(|operand| operand.extend(2 * width, signedness)).collect();
    let (exact, extra) = match (opcode, &wide[..]) {
        (Opcode::AddCarry, [a, b, carry]) => (a + b + carry, 1),
        (Opcode::SubBorrow, [a, b, borrow]) => (a - b - borrow, 1),
        (_, [a, b]) => (a * b, width),
        _ => return None,
    };
    Some((exact.trunc(width), exact.extract_bits(width, extra)))
}
