//! The `llvm.x86.*` intrinsics. Most are one row of the instruction table, which says what they need.

mod table;

use std::sync::LazyLock;

use hashbrown::HashMap;
use quillon_ir::{BinaryOp, CastOp, FloatPredicate, GlobalId, IntPredicate, Type};
use quillon_selectiondag::{CodegenError, Dag, Node, Opcode as DagOp, Result, Value};
use quillon_x86_asm::{Cond, Facts, Features, Form, Opcode, RegClass};
use smallvec::SmallVec;

use super::vector::Vectors;
use super::{Row, row_node};
use crate::Subtarget;

const PREFIX: &str = "llvm.x86.";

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
    /// An addition or subtraction with a carry in and out.
    Carry,
}

/// An `llvm.x86.*` intrinsic that this target has.
#[derive(Debug)]
pub struct TargetIntrinsic {
    name: &'static str,
    signature: &'static str,
    opcode: Opcode,
    shape: Shape,
}

/// A parameter of a [`TargetIntrinsic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its type in the IR.
    pub ty: Type,
    /// Whether the argument must be a constant.
    pub is_immediate: bool,
}

fn signature_type(letter: u8) -> Type {
    let lane = match letter.to_ascii_lowercase() {
        b'p' => return Type::PTR,
        b'#' => return Type::I8,
        b'%' => return Type::I32,
        digit @ b'1'..=b'8' => return Type::int(u32::from(digit - b'0') * 8),
        b'b' => Type::I8,
        b'w' => Type::I16,
        b'd' => Type::I32,
        b'q' => Type::I64,
        b'f' => Type::F32,
        _ => Type::F64,
    };
    Type::vector(lane, if letter.is_ascii_uppercase() { 256 } else { 128 } / lane.bits())
}

impl TargetIntrinsic {
    /// All of them.
    pub fn all() -> &'static [Self] {
        table::TABLE
    }

    /// The one with this full name.
    pub fn named(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<HashMap<&str, &TargetIntrinsic>> =
            LazyLock::new(|| table::TABLE.iter().map(|intrinsic| (intrinsic.name, intrinsic)).collect());
        BY_NAME.get(name.strip_prefix(PREFIX)?).copied()
    }

    /// Its full name.
    pub fn name(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    /// The types of its results; a structure's fields if there are several.
    pub fn results(&self) -> impl Iterator<Item = Type> + use<> {
        self.signature.bytes().take_while(|&letter| letter != b':').map(signature_type)
    }

    /// Its parameters.
    pub fn parameters(&self) -> impl Iterator<Item = Parameter> + use<> {
        let letters = self.signature.bytes().skip_while(|&letter| letter != b':').skip(1);
        letters.map(|letter| Parameter {
            ty: signature_type(letter),
            is_immediate: matches!(letter, b'#' | b'%'),
        })
    }

    /// What a processor needs to run it.
    pub fn features(&self) -> Features {
        self.row(Form::Sse).features
    }

    /// The mnemonic of its instruction.
    pub fn mnemonic(&self) -> &'static str {
        self.row(Form::Sse).mnemonic()
    }

    /// Its row, in the form for 128-bit vectors that is preferred if it has several.
    fn row(&self, preferred: Form) -> &'static Facts {
        let is_wide = self.signature.bytes().any(|letter| letter.is_ascii_uppercase());
        let sized =
            |ty: Option<Type>| ty.filter(|ty| ty.is_int()).and_then(|ty| Form::integer(ty.bits() / 8));
        let forms = [
            Some(if is_wide { Form::Vex256 } else { preferred }),
            sized(self.parameters().last().map(|last| last.ty)),
            sized(self.results().next()),
            self.opcode.forms().next(),
        ];
        forms.into_iter().find_map(|form| self.opcode.facts(form?)).expect("a row has a form")
    }

    fn fits(&self, dag: &Dag, node: Node) -> bool {
        let lowered =
            |parameter: Parameter| if parameter.ty.is_ptr() { dag.pointer_type() } else { parameter.ty };
        dag.results(node).map(|result| dag.ty(result)).eq(self.results())
            && dag
                .operands(node)
                .iter()
                .map(|&operand| dag.type_of(operand))
                .eq(self.parameters().map(lowered))
    }
}

impl Subtarget {
    pub(super) fn lower_foreign(&self, dag: &mut Dag, node: Node, id: GlobalId) -> Result<()> {
        let name = dag.module.global(id).display_name();
        let refusal = |problem: std::fmt::Arguments| CodegenError::new(format_args!("`{name}` {problem}"));
        let intrinsic = TargetIntrinsic::named(&name)
            .ok_or_else(|| CodegenError::unsupported(format_args!("the intrinsic `{name}`")))?;
        let facts = intrinsic.row(self.vector_form(16));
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
        let (mut args, mut imm) = (Values::from_slice(dag.operands(node)), 0);
        if intrinsic.parameters().any(|parameter| parameter.is_immediate) {
            let (expected, fits): (_, fn(u8) -> bool) = match intrinsic.shape {
                Shape::Gather => ("1, 2, 4 or 8", |scale| matches!(scale, 1 | 2 | 4 | 8)),
                Shape::Compare if self.has(Features::AVX) => {
                    ("a constant below 32", |predicate| predicate < 32)
                }
                Shape::Compare => {
                    ("a constant below 8, without the target feature avx", |predicate| predicate < 8)
                }
                _ => ("a constant below 256", |_| true),
            };
            let stated =
                args.pop().and_then(|last| u8::try_from(dag.as_u64(last)?).ok()).filter(|&imm| fits(imm));
            imm = stated.ok_or_else(|| refusal(format_args!("needs its last argument to be {expected}")))?;
        }
        let results = self.foreign_results(dag, intrinsic, facts, args, imm);
        dag.replace_results(node, &results);
        Ok(())
    }

    fn foreign_results(
        &self,
        dag: &mut Dag,
        intrinsic: &TargetIntrinsic,
        facts: &Facts,
        mut args: Values,
        imm: u8,
    ) -> Values {
        let one = |value| Values::from_elem(value, 1);
        match intrinsic.shape {
            Shape::Order(order) => args = order.iter().map(|&index| args[index]).collect(),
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
            Shape::InsertFloat => return one(insert_float(dag, args[0], args[1], imm.into())),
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
        let mut types: SmallVec<[Type; 4]> = intrinsic.results().collect();
        let mut row = Row::new((facts.opcode, facts.form), imm, types.first().copied().unwrap_or(Type::VOID));
        row.has_effect |=
            !intrinsic.parameters().any(|parameter| parameter.ty.is_vector()) && reads_state(facts);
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
