//! The `llvm.x86.*` intrinsics. Most are one row of the instruction table, which says what they need.

mod avx512;
mod intrinsic;
mod table;

use quillon_ir::{BinaryOp, CastOp, FloatPredicate, GlobalId, IntPredicate, Type};
use quillon_selectiondag::{CodegenError, Dag, Node, Opcode as DagOp, Result, Value};
use quillon_x86_asm::{Cond, Embedded, Facts, Features, Opcode, RegClass};
use smallvec::SmallVec;

use super::vector::Vectors;
use super::{Masking, Row, row_node};
use crate::Subtarget;
pub use intrinsic::{Parameter, Role, TargetIntrinsic};

type Values = SmallVec<[Value; 5]>;

/// How an intrinsic's arguments and results relate to those of its row.
#[derive(Clone, Copy, Debug)]
enum Shape {
    /// They are the same, with the row's implicit registers after its operands.
    Direct,
    /// The row takes the arguments in this order.
    Order(&'static [usize]),
    /// The last result is a condition that the row leaves in the flags.
    Flag(Cond),
    /// The first result is `edx:eax`, and a second one is `ecx`.
    Halves,
    /// A shift by a scalar, which has this other row for a constant.
    Shift(Opcode),
    /// The immediate is a predicate, of which only AVX has more than eight.
    Compare,
    /// A compare of the first lanes.
    FirstLanes(FloatPredicate),
    /// `insertps`, whose row ignores part of its immediate when it reads memory.
    InsertFloat,
    /// The immediate is the scale of an address.
    Gather,
    /// The same, and the data comes after the address.
    Scatter,
    /// Only the immediate's low four bits count, though the row's EVEX form reads them all.
    Round,
    /// A bit of the immediate suppresses exceptions.
    ToHalf,
    /// The factors may have any type of the right size, as they changed in LLVM 22.
    DotProduct,
    /// An addition or subtraction with a carry in and out.
    Carry,
}

impl Subtarget {
    pub(super) fn lower_foreign(&self, dag: &mut Dag, node: Node, id: GlobalId) -> Result<()> {
        let name = dag.module.global(id).display_name();
        let refusal = |problem: std::fmt::Arguments| CodegenError::new(format_args!("`{name}` {problem}"));
        let intrinsic = TargetIntrinsic::named(&name)
            .ok_or_else(|| CodegenError::unsupported(format_args!("the intrinsic `{name}`")))?;
        let facts = intrinsic.row(self.features);
        let has_vectors = intrinsic.parameters().any(|parameter| parameter.ty.is_vector());
        let needed = if has_vectors { facts.features | Features::SSE2 } else { facts.features };
        if !self.has(needed) {
            let missing: Vec<_> = Features::names(needed - self.features).collect();
            return Err(refusal(format_args!(
                "needs the target feature {}, which is off",
                missing.join(", ")
            )));
        } else if !intrinsic.fits(dag, node) {
            return Err(refusal(format_args!("is called with types that are not its own")));
        }
        let mut row =
            Row::new((facts.opcode, facts.form), 0, intrinsic.results().next().unwrap_or(Type::VOID));
        let (mut args, mut mask, mut others) = (Values::new(), None, None);
        for (parameter, &arg) in intrinsic.parameters().zip(dag.operands(node)) {
            let stated = dag.as_u64(arg).and_then(|number| u8::try_from(number).ok());
            match parameter.role {
                Role::Value => args.push(arg),
                Role::Others => others = Some(arg),
                Role::Mask => (mask, row.masking) = (Some(arg), Masking::Keep),
                Role::ZeroingMask => (mask, row.masking) = (Some(arg), Masking::Zero),
                Role::Immediate => {
                    let (expected, fits) = self.immediates(intrinsic.shape);
                    row.imm = (stated.filter(|&imm| fits(imm)))
                        .ok_or_else(|| refusal(format_args!("needs its immediate to be {expected}")))?;
                }
                Role::Rounding => {
                    let expected = if facts.takes_rounding() { "4, or 8 to 11" } else { "4, 8 or 12" };
                    row.embedded = (stated.and_then(|mode| rounding(facts, mode)))
                        .ok_or_else(|| refusal(format_args!("needs its rounding mode to be {expected}")))?;
                }
            }
        }
        if let Shape::Order(order) = intrinsic.shape {
            args = order.iter().map(|&index| args[index]).collect();
        }
        if mask.is_some_and(|mask| dag.as_i64(mask) == Some(-1))
            && !facts.is_scattered()
            && !facts.packs_lanes()
        {
            (mask, others, row.masking) = (None, None, Masking::None);
        }
        match others {
            Some(others) if dag.is_zero(others) || dag.is_undefined(others) => row.masking = Masking::Zero,
            Some(others) => args.insert(0, others),
            None => {}
        }
        args.extend(mask);
        let results = self.foreign_results(dag, intrinsic, row, args);
        dag.replace_results(node, &results);
        Ok(())
    }

    /// Which immediates an intrinsic takes, in words and as a test.
    fn immediates(&self, shape: Shape) -> (&'static str, fn(u8) -> bool) {
        match shape {
            Shape::Gather | Shape::Scatter => ("1, 2, 4 or 8", |scale| matches!(scale, 1 | 2 | 4 | 8)),
            Shape::Compare if self.has(Features::AVX) => ("a constant below 32", |predicate| predicate < 32),
            Shape::Compare => {
                ("a constant below 8, without the target feature avx", |predicate| predicate < 8)
            }
            _ => ("a constant below 256", |_| true),
        }
    }

    fn foreign_results(
        &self,
        dag: &mut Dag,
        intrinsic: &TargetIntrinsic,
        mut row: Row,
        mut args: Values,
    ) -> Values {
        let facts = row.opcode.facts(row.form).expect("the row has that form");
        let one = |value| Values::from_elem(value, 1);
        match intrinsic.shape {
            Shape::Order(_) => {}
            Shape::Scatter => args[..3].rotate_right(1),
            Shape::Round => row.imm &= 15,
            Shape::ToHalf if row.imm & 8 != 0 && facts.can_be_quiet() => row.embedded = Embedded::Quiet,
            Shape::Shift(by_constant) => match dag.as_u64(args[1]) {
                Some(amount) => {
                    let (ty, amount) = (dag.type_of(args[0]), amount.min(u8::MAX.into()) as u8);
                    return one(row_node(dag, (by_constant, facts.form), amount, ty, &args[..1]));
                }
                None => args[1] = Vectors::new(dag, self).shift_count(args[1]),
            },
            Shape::FirstLanes(predicate) => {
                let is_quiet = matches!(facts.opcode, Opcode::UCOMISS | Opcode::UCOMISD);
                let compare = if is_quiet { DagOp::FCmp(predicate) } else { DagOp::FCmpSignaling(predicate) };
                let lanes = [args[0], args[1]].map(|vector| dag.extract_lane(vector, 0));
                let holds = dag.node(compare, Type::I1, &lanes);
                return one(dag.cast(CastOp::ZExt, holds, Type::I32));
            }
            Shape::InsertFloat => return one(insert_float(dag, args[0], args[1], row.imm.into())),
            Shape::Carry => {
                let opcode =
                    if facts.opcode == Opcode::ADC_R_RM { DagOp::AddCarry } else { DagOp::SubBorrow };
                let carry = carry_bit(dag, args[0]);
                let (result, carry) =
                    dag.node_pair(opcode, [dag.type_of(args[1]), Type::I1], &[args[1], args[2], carry]);
                return Values::from_slice(&[dag.cast(CastOp::ZExt, carry, Type::I8), result]);
            }
            // The lengths of strings are implicit operands.
            _ if facts.implicit_reads != 0 => args.sort_by_key(|&arg| !dag.type_of(arg).is_vector()),
            _ => {}
        }
        let mut types: SmallVec<[Type; 4]> = intrinsic.results().map(intrinsic::as_passed).collect();
        row.has_effect |= !facts.form.is_evex()
            && !intrinsic.parameters().any(|parameter| parameter.ty.is_vector())
            && reads_state(facts);
        match intrinsic.shape {
            Shape::Flag(cond) => {
                row.flag = cond;
                types.pop();
                types.extend((facts.implicit_writes != 0).then_some(Type::I32));
                types.push(Type::I1);
            }
            Shape::Halves => {
                types = SmallVec::from_elem(Type::I64, facts.implicit_writes.count_ones() as usize)
            }
            _ => {}
        }
        args.iter_mut().for_each(|arg| *arg = Vectors::new(dag, self).peel(*arg));
        let node = dag.push_multi(row.into(), &types, &args);
        let mut results: Values = dag.results(node).map(Value::from).collect();
        match (intrinsic.shape, &results[..]) {
            (Shape::Flag(_), &[.., flag]) => {
                results.truncate(intrinsic.results().count() - 1);
                results.push(dag.cast(CastOp::ZExt, flag, Type::I32));
                results
            }
            (Shape::Halves, &[low, ref others @ .., high]) => {
                let high = dag.binary_imm(BinaryOp::Shl, high, 32);
                let whole = dag.binary(BinaryOp::Or, low, high);
                [whole]
                    .into_iter()
                    .chain(others.iter().map(|&other| dag.cast(CastOp::Trunc, other, Type::I32)))
                    .collect()
            }
            _ => results,
        }
    }
}

/// What one of the `_MM_FROUND` constants asks of a row.
fn rounding(facts: &Facts, mode: u8) -> Option<Embedded> {
    match mode {
        4 => Some(Embedded::None),
        8 | 12 if facts.can_be_quiet() => Some(Embedded::Quiet),
        8..12 if facts.takes_rounding() => {
            Embedded::ALL.into_iter().find(|it| it.rounding() == Some(mode - 8))
        }
        _ => None,
    }
}

/// Whether a row's result comes from the processor's state, as it has no operand to compute it from.
fn reads_state(facts: &Facts) -> bool {
    !facts.operands().iter().any(|operand| operand.access.reads() && operand.class == Some(RegClass::Gpr))
}

/// A carry that is passed as a byte, often straight from the operation before.
fn carry_bit(dag: &mut Dag, byte: Value) -> Value {
    let extension = byte.as_node().filter(|&node| dag.opcode(node) == DagOp::Cast(CastOp::ZExt));
    let bit =
        extension.map(|node| dag.resolve(dag.operand(node, 0))).filter(|&bit| dag.type_of(bit) == Type::I1);
    bit.unwrap_or_else(|| dag.icmp_imm(IntPredicate::Ne, byte, 0))
}

fn insert_float(dag: &mut Dag, a: Value, b: Value, imm: u16) -> Value {
    let (from, to) = (imm >> 6, imm >> 4 & 3);
    let inserted =
        dag.shuffle(a, b, &[0, 1, 2, 3].map(|lane| Some(if lane == to { 4 + from } else { lane })));
    let zeros = dag.zero(dag.type_of(a));
    dag.shuffle(inserted, zeros, &[0, 1, 2, 3].map(|lane| Some(lane + 4 * (imm >> lane & 1))))
}
