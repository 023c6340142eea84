//! `extractvalue` and `insertvalue`.

use quillon_arith::{IntRange, OverflowOp};
use quillon_ir::{Access, Flags, Inst, IntPredicate, Op, Position, Type, Value};
use smallvec::SmallVec;

use crate::Simplifier;
use crate::code::Code;
use crate::combiner::Combiner;
use crate::intrinsics::wrapping_op;

/// How many insertions a search goes through.
const MAX_CHAIN: usize = 16;

/// A function's instruction that inserts into an aggregate: into what, what, and where.
fn as_insertion<'c, 'm>(code: &'c impl Code<'m>, value: Value) -> Option<(Value, Value, &'c [Value])> {
    let inst = value.as_inst().filter(|&inst| matches!(code.op(inst), Op::InsertValue))?;
    let (&[whole, member], path) = code.function().operands(inst).split_first_chunk()?;
    Some((whole, member, path))
}

/// The aggregate that `member` was extracted from at `path`.
fn extracted_from<'m>(code: &impl Code<'m>, member: Value, path: &[Value]) -> Option<Value> {
    let inst = member.as_inst().filter(|&inst| matches!(code.op(inst), Op::ExtractValue))?;
    code.function().operands(inst).split_first().filter(|(_, from)| *from == path).map(|(&whole, _)| whole)
}

fn overlap(a: &[Value], b: &[Value]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b)
}

impl Simplifier<'_> {
    /// The member at `path` of an aggregate that insertions built.
    pub(crate) fn inserted_member(self, mut whole: Value, path: &[Value]) -> Option<Value> {
        for _ in 0..MAX_CHAIN {
            if let Some(constant) = whole.as_const() {
                return path
                    .iter()
                    .try_fold(constant, |whole, &index| self.cx().element(whole, self.unsigned(index)?))
                    .map(Value::from);
            }
            let (rest, member, at) = as_insertion(&self, whole)?;
            if overlap(at, path) {
                return (at == path).then_some(member);
            }
            whole = rest;
        }
        None
    }

    pub(crate) fn redundant_insertion(self, whole: Value, member: Value, path: &[Value]) -> Option<Value> {
        if self.is_poison(member) {
            return Some(whole);
        }
        extracted_from(&self, member, path)
            .filter(|&source| source == whole || self.is_poison(whole) && self.ty(source) == self.ty(whole))
    }
}

impl Combiner<'_> {
    pub(crate) fn extract_from_source(&mut self, inst: Inst) -> Option<Value> {
        let (&whole, path) = self.function.operands(inst).split_first()?;
        let (source, ty) = (whole.as_inst()?, self.ty(inst));
        match (self.op(source), path) {
            (Op::InsertValue, _) => {
                let (rest, member, at) = as_insertion(self, whole)?;
                if !overlap(at, path) {
                    return self.set_operand(inst, 0, rest);
                }
                let operands: SmallVec<[Value; 4]> =
                    [member].into_iter().chain(path.get(at.len()..)?.iter().copied()).collect();
                self.redefine(inst, Op::ExtractValue, Flags::empty(), &operands)
            }
            (Op::Intrinsic(intrinsic, _), &[index]) if self.has_one_use(source) => {
                let (op, [a, b]) = (intrinsic.overflow_op()?, self.operands(source));
                if self.is_zero(index) {
                    return Some(self.binary(wrapping_op(op), Flags::empty(), a, b));
                }
                match self.int(b) {
                    Some(constant) => Some(self.test_range(
                        a,
                        &IntRange::no_wrap_region(op, &IntRange::constant(constant)).inverse(),
                    )),
                    None => (op == OverflowOp::USub).then(|| self.icmp(IntPredicate::Ult, a, b)),
                }
            }
            (Op::Load(access), &[index]) if access.is_plain() && self.has_one_use(source) => {
                let (offset, at) = (
                    self.cx().element_offset(self.ty(whole), self.unsigned(index)?),
                    Position::Before(source),
                );
                let base = self.function.operand(source, 0);
                let bytes = self.number(self.index_type(self.ty(base)), offset as i64);
                let address =
                    self.make_at(at, Op::Gep(Type::I8), Flags::INBOUNDS, self.ty(base), &[base, bytes]);
                let access = Access { align: access.align.at_offset(offset), ..access };
                let load = self.insert_at(at, Op::Load(access), Flags::empty(), ty, &[address]);
                self.copy_access_facts(source, load, false);
                Some(load.into())
            }
            (Op::Select, _) => self.fold_into_select(inst),
            (Op::Phi, _) => self.fold_into_phi(inst),
            _ => None,
        }
    }

    pub(crate) fn skip_overwritten_member(&mut self, inst: Inst) -> Option<Value> {
        let (whole, _, path) = as_insertion(self, inst.into())?;
        let (rest, _, earlier) = as_insertion(self, whole)?;
        earlier.starts_with(path).then(|| self.set_operand(inst, 0, rest))?
    }

    /// An aggregate that is rebuilt, member by member, from one other.
    pub(crate) fn reuse_aggregate(&mut self, inst: Inst) -> Option<Value> {
        let (_, member, path) = as_insertion(self, inst.into())?;
        let source = extracted_from(self, member, path).filter(|&source| self.ty(source) == self.ty(inst))?;
        let count =
            Some(self.cx().element_count(self.ty(inst))).filter(|&count| count <= MAX_CHAIN as u64)?;
        let is_from_source = |index: u64| {
            let path = [self.number(Type::I32, index as i64)];
            let mut whole = Value::from(inst);
            for _ in 0..MAX_CHAIN {
                match as_insertion(self, whole) {
                    Some((_, member, at)) if overlap(at, &path) => {
                        return at == path && extracted_from(self, member, at) == Some(source);
                    }
                    Some((rest, ..)) => whole = rest,
                    None => break,
                }
            }
            whole == source || self.is_poison(whole)
        };
        (0..count).all(is_from_source).then_some(source)
    }
}
