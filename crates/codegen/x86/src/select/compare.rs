//! Compares, and what uses the flags. A compare is made again just before each branch or select on it,
//! wherever its own home is, so flags never live across other nodes.

use quillon_ir::{BinaryOp, CastOp, Const, FloatPredicate, IntPredicate, Intrinsic, Type};
use quillon_machine::{Constraint, Operand, VReg};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Cond, Form, Opcode};

use super::Selection;
use super::integer::Alu;
use super::rows::Source;
use super::values::{exact_form, word_form};
use crate::code::{Kind, Test, template};

/// How many nodes back the flags of a compare are looked for.
const FLAG_DISTANCE: usize = 4;

fn int_condition(predicate: IntPredicate) -> Cond {
    use Cond::*;
    [E, Ne, A, Ae, B, Be, G, Ge, L, Le][predicate as usize]
}

/// The test after `ucomiss a, b`, or after `ucomiss b, a` if the operands must be swapped.
fn float_test(predicate: FloatPredicate) -> Option<(Test, bool)> {
    use FloatPredicate::*;
    let (cond, swapped) = match predicate {
        False | True => return None,
        Oeq => return Some((Test::Both(Cond::E, Cond::Np), false)),
        Une => return Some((Test::Either(Cond::Ne, Cond::P), false)),
        Ogt | Olt => (Cond::A, predicate == Olt),
        Oge | Ole => (Cond::Ae, predicate == Ole),
        Ult | Ugt => (Cond::B, predicate == Ugt),
        Ule | Uge => (Cond::Be, predicate == Uge),
        One => (Cond::Ne, false),
        Ueq => (Cond::E, false),
        Ord => (Cond::Np, false),
        Uno => (Cond::P, false),
    };
    Some((Test::Is(cond), swapped))
}

/// The flag in which an operation leaves its second result.
pub(super) fn overflow_flag(opcode: DagOp) -> Option<Cond> {
    use Intrinsic::*;
    match opcode {
        DagOp::AddCarry | DagOp::SubBorrow | DagOp::Intrinsic(UAddOverflow | USubOverflow) => Some(Cond::B),
        DagOp::Intrinsic(SAddOverflow | SSubOverflow | SMulOverflow | UMulOverflow) => Some(Cond::O),
        DagOp::CmpXchg(_) => Some(Cond::E),
        _ => None,
    }
}

impl Selection<'_, '_> {
    /// Sets the flags from an `i1`, and says how to read it from them.
    pub(super) fn test(&mut self, mut condition: Value) -> Test {
        let (mut negated, mut sole) = (false, true);
        let test = loop {
            let Some(node) = condition.as_node() else { break self.test_bit(condition, false) };
            sole &= self.dag.use_count(node) == 1;
            match (self.dag.opcode(node), self.dag.operands(node)) {
                (DagOp::Binary(BinaryOp::Xor), &[inner, flip]) if flip == Const::TRUE.into() && !negated => {
                    (condition, negated) = (inner, true)
                }
                (DagOp::ICmp(predicate), &[a, b]) => break Test::Is(self.int_compare(predicate, a, b, sole)),
                (DagOp::FCmp(_), _) if !self.dag.strict_float => break self.float_compare(node, sole),
                // One test of a poison condition has some outcome, which is all that its one user asks.
                (DagOp::Freeze, &[inner]) if sole && self.is_here(node) => condition = inner,
                (DagOp::Cast(CastOp::Trunc), &[wide]) => {
                    let Some((select, comparison, inverts)) = self.bit_chosen_by_comparison(wide) else {
                        break self.test_bit(wide, sole);
                    };
                    sole &= self.dag.use_count(select) == 1;
                    (condition, negated) = (comparison, negated != inverts);
                }
                _ => {
                    break self
                        .live_flag(condition, None)
                        .map_or_else(|| self.test_bit(condition, sole), Test::Is);
                }
            }
        };
        if negated { test.negated() } else { test }
    }

    /// A `select` whose lowest bit only repeats or inverts a comparison, which is how unoptimised Rust
    /// matches an `Option`. Gives the select, the comparison and whether it is inverted.
    fn bit_chosen_by_comparison(&self, value: Value) -> Option<(Node, Value, bool)> {
        let select = value.as_node().filter(|&node| self.dag.opcode(node) == DagOp::Select)?;
        let &[comparison, if_true, if_false] = self.dag.operands(select) else { return None };
        let (if_true, if_false) = (self.dag.as_u64(if_true)? & 1, self.dag.as_u64(if_false)? & 1);
        let is_comparison = matches!(self.dag.opcode(comparison.as_node()?), DagOp::ICmp(_));
        (is_comparison && if_true != if_false).then_some((select, comparison, if_true == 0))
    }

    /// The flag that still holds a value, because the node just before this one left it there.
    pub(super) fn live_flag(&mut self, value: Value, wanted: Option<Cond>) -> Option<Cond> {
        let (producer, index) = self.dag.producer(value.as_node()?);
        let cond = overflow_flag(self.dag.opcode(producer))
            .filter(|&cond| index == 1 && wanted.is_none_or(|wanted| wanted == cond))?;
        (self.dag.prev_node(self.current) == Some(producer)).then(|| {
            self.def(producer);
            cond
        })
    }

    /// Makes a node's second result from a flag, if something wants it in a register.
    pub(super) fn keep_flag(&mut self, node: Node, cond: Cond) {
        let flag = self.dag.result(node, 1);
        if self.is_demanded(flag) {
            let dst = self.def(flag);
            self.set_condition(dst, Test::Is(cond));
        }
    }

    fn test_bit(&mut self, value: Value, sole: bool) -> Test {
        if let Some([word, position]) =
            self.sole_binary(value, BinaryOp::LShr).filter(|[word, _]| self.dag.type_of(*word).bits() >= 32)
        {
            // Unlike `bt`, `test` fuses with a branch.
            if let Some(position @ 0..31) = self.imm(position) {
                self.test_mask(Form::B32, word, self.dag.int(Type::I32, 1 << position), sole, true);
                return Test::Is(Cond::Ne);
            }
            self.bit_to_carry(word, position);
            return Test::Is(Cond::B);
        }
        let source = self.compared(value, sole);
        self.row_imm(Opcode::TEST_RM_I, Form::B8, None, &[source], 1);
        Test::Is(Cond::Ne)
    }

    fn bit_to_carry(&mut self, word: Value, position: Value) {
        let (ty, word) = (self.dag.type_of(word), self.reg(word));
        // With a register for the position, a memory operand would be a whole bit string.
        let mut inst = template(Opcode::BT_RM_R, word_form(ty)).with_regs([0, 1]);
        let mut operands = super::rows::Operands::from_elem(Operand::read(word), 1);
        match self.imm(position) {
            Some(position) => {
                inst = template(Opcode::BT_RM_I, word_form(ty)).with_regs([0]).with_imm(position & 63)
            }
            None => operands.push(Operand::read(self.shift_count(position, i64::from(ty.bits()) - 1))),
        }
        self.push(Kind::Plain, inst, Default::default(), &operands);
    }

    /// Makes a compare that nothing else uses so that it decides the carry flag alone, if it can.
    /// Says whether the flag is then set or clear where the condition holds.
    pub(super) fn set_carry(&mut self, condition: Value) -> Option<bool> {
        use IntPredicate::*;
        let node = condition.as_node().filter(|&node| self.dag.use_count(node) == 1 && self.is_here(node))?;
        let DagOp::ICmp(predicate) = self.dag.opcode(node) else { return None };
        let [a, b] = self.dag.args(node);
        let ty = Some(self.dag.type_of(a)).filter(|&ty| ty != Type::I1 && a.as_node().is_some())?;
        let (a, b, is_set) = match (predicate, self.imm(b)) {
            (Ult | Uge, None | Some(1..)) => (a, b, predicate == Ult),
            (Ugt | Ule, None) => (b, a, predicate == Ugt),
            (Ugt, Some(bound @ 0..0x7f)) => (a, self.dag.int(ty, bound + 1), false),
            (Eq | Ne, Some(0)) => (a, self.dag.int(ty, 1), predicate == Eq),
            _ => return None,
        };
        self.compare_exactly(a, b, true);
        Some(is_set)
    }

    /// `(a > b) - (a < b)`
    pub(super) fn three_way_compare(&mut self, node: Node, signed: bool) {
        let ([a, b], ty, dst) = (self.dag.args(node), self.dag.ty(node), self.def(node));
        self.compare_exactly(a, b, true);
        let [greater, less] = if signed { [Cond::G, Cond::L] } else { [Cond::A, Cond::B] }.map(|cond| {
            let bit = self.temp(Type::I8);
            self.set_condition(bit, Test::Is(cond));
            bit.into()
        });
        let order = if ty == Type::I8 { dst } else { self.temp(Type::I8) };
        self.row(Opcode::SUB_R_RM, Form::B8, Some(order), &[greater, less]);
        if ty != Type::I8 {
            self.row(Opcode::MOVSX_R_RM8, word_form(ty), Some(dst), &[order.into()]);
        }
    }

    /// An operand of a compare, which may take a load along only if nothing else uses the compare.
    #[inline]
    fn compared(&mut self, value: Value, sole: bool) -> Source {
        if sole { self.reg_or_mem(value) } else { self.reg(value).into() }
    }

    fn int_compare(&mut self, mut predicate: IntPredicate, mut a: Value, mut b: Value, sole: bool) -> Cond {
        if self.imm(a).is_some() {
            (a, b, predicate) = (b, a, predicate.swapped());
        }
        let ty = self.dag.type_of(a);
        let (form, mut cond) = (exact_form(ty), int_condition(predicate));
        if ty == Type::I1 && predicate.is_signed() {
            // The byte is 1 where the value is -1, so the signed order is the other way round.
            cond = int_condition(predicate.swapped());
        }
        if let (Cond::G, Some(-1)) = (cond, self.imm(b)) {
            (cond, b) = (Cond::Ge, self.dag.zero(ty));
        }
        if let Some(cond) = self.reuse_flags(a, b, cond) {
            return cond;
        }
        let only_zero_flag = matches!(cond, Cond::E | Cond::Ne);
        match (self.imm(b), self.sole_binary(a, BinaryOp::And)) {
            (Some(0), Some([bits, mask])) => match self.tested_bit(bits, mask).filter(|_| only_zero_flag) {
                Some((word, position)) => {
                    self.bit_to_carry(word, position);
                    return if cond == Cond::E { Cond::Ae } else { Cond::B };
                }
                None => self.test_mask(form, bits, mask, sole, only_zero_flag),
            },
            // A 16-bit immediate changes the length of the instruction, which stalls the decoder.
            (Some(imm), _)
                if ty == Type::I16
                    && i8::try_from(imm).is_err()
                    && !predicate.is_signed()
                    && self.is_zero_extended(a) =>
            {
                let source = self.reg(a).into();
                self.row_imm(Opcode::CMP_RM_I, Form::B32, None, &[source], imm & 0xffff);
            }
            _ => self.compare_exactly(a, b, sole),
        }
        cond
    }

    /// Leaves the flags of `a - b`.
    fn compare_exactly(&mut self, a: Value, b: Value, sole: bool) {
        let form = exact_form(self.dag.type_of(a));
        match self.imm(b) {
            Some(imm) => match self.compared(a, sole) {
                Source::Reg(a) if imm == 0 => {
                    self.push(
                        Kind::Plain,
                        template(Opcode::TEST_RM_R, form).with_regs([0, 0]),
                        Default::default(),
                        &[Operand::read(a)],
                    );
                }
                Source::Mem(address) => {
                    self.memory_row(template(Opcode::CMP_RM_I, form).with_imm(imm), None, &address)
                }
                source => _ = self.row_imm(Opcode::CMP_RM_I, form, None, &[source], imm),
            },
            None if sole && self.foldable_load(b).is_none() && self.foldable_load(a).is_some() => {
                let sources = [self.reg_or_mem(a), self.reg(b).into()];
                self.row(Opcode::CMP_RM_R, form, None, &sources);
            }
            None => {
                let sources = [self.reg(a).into(), self.compared(b, sole)];
                self.row(Opcode::CMP_R_RM, form, None, &sources);
            }
        }
    }

    /// The condition to use without comparing `a` with `b`, if the last arithmetic has left the flags for that:
    /// it computes `a` and `b` is zero, or it takes one from the other.
    fn reuse_flags(&mut self, a: Value, b: Value, cond: Cond) -> Option<Cond> {
        let (dag, current) = (self.dag, self.current);
        let earlier = std::iter::successors(dag.prev_node(current), |&node| dag.prev_node(node));
        let is_remade = |node: Node| {
            matches!(dag.opcode(node), DagOp::ICmp(_))
                && dag.use_count(node) == 1
                && dag.operand(current, 0) == node.into()
        };
        for node in earlier.take(FLAG_DISTANCE) {
            match self.flags_of(node, a, b, cond) {
                Some(cond) => {
                    self.def(node);
                    self.flags_wanted = Some(node);
                    return Some(cond);
                }
                // Only a branch has asked for all that it needs by now.
                None if self.is_needed(node)
                    || !matches!(self.dag.opcode(self.current), DagOp::Branch) && !is_remade(node) =>
                {
                    break;
                }
                None => {}
            }
        }
        None
    }

    #[inline(always)]
    fn flags_of(&self, node: Node, a: Value, b: Value, cond: Cond) -> Option<Cond> {
        let DagOp::Binary(op) = self.dag.opcode(node) else { return None };
        let ([x, y], is_equality) = (self.dag.args(node), matches!(cond, Cond::E | Cond::Ne));
        if a == node.into() && self.imm(b) == Some(0) {
            return match cond {
                // An `and` that is only tested needs no destination.
                _ if Alu::of(op).is_none() || op == BinaryOp::And && self.dag.use_count(node) == 1 => None,
                Cond::L => Some(Cond::S),
                Cond::Ge => Some(Cond::Ns),
                _ => is_equality.then_some(cond),
            };
        }
        let cancels = || self.imm(y).zip(self.imm(b)).is_some_and(|(y, b)| y == -b);
        match op {
            BinaryOp::Sub if [x, y] == [a, b] => Some(cond),
            BinaryOp::Add if x == a && is_equality && cancels() => Some(cond),
            _ => None,
        }
    }

    fn test_mask(&mut self, form: Form, bits: Value, mask: Value, sole: bool, only_zero_flag: bool) {
        let source = self.compared(bits, sole);
        match self.imm(mask) {
            Some(mask @ 0..=0xff) if only_zero_flag => {
                self.row_imm(Opcode::TEST_RM_I, Form::B8, None, &[source], mask)
            }
            Some(mask) => self.row_imm(Opcode::TEST_RM_I, form, None, &[source], mask),
            None => {
                let mask = self.reg(mask).into();
                self.row(Opcode::TEST_RM_R, form, None, &[source, mask])
            }
        };
    }

    fn float_compare(&mut self, node: Node, sole: bool) -> Test {
        let (DagOp::FCmp(predicate) | DagOp::FCmpSignaling(predicate)) = self.dag.opcode(node) else {
            unreachable!("{node} is a float compare")
        };
        let Some((test, swapped)) = float_test(predicate) else {
            return self.test_bit(Const::bool(predicate == FloatPredicate::True).into(), false);
        };
        let ([a, b], quiet) = (self.dag.args(node), matches!(self.dag.opcode(node), DagOp::FCmp(_)));
        let ((a, b), ty) = (if swapped { (b, a) } else { (a, b) }, self.dag.type_of(a));
        let opcode = match (ty, quiet) {
            (Type::F80, _) => {
                self.x87_compare(a, b, quiet);
                return test;
            }
            (Type::F32, true) => Opcode::UCOMISS,
            (Type::F32, false) => Opcode::COMISS,
            (_, true) => Opcode::UCOMISD,
            (_, false) => Opcode::COMISD,
        };
        let sources = [self.reg(a).into(), self.compared(b, sole)];
        self.row(opcode, self.vector_form(ty), None, &sources);
        test
    }

    pub(super) fn compare_to_bool(&mut self, node: Node) {
        let test = match (self.dag.opcode(node), self.dag.args(node)) {
            (DagOp::ICmp(predicate), [a, b]) => Test::Is(self.int_compare(predicate, a, b, true)),
            _ => self.float_compare(node, true),
        };
        let dst = self.def(node);
        self.set_condition(dst, test);
    }

    pub(super) fn set_condition(&mut self, dst: VReg, test: Test) {
        let (combine, conds) = match test {
            Test::Is(cond) => {
                self.row_with(template(Opcode::SETCC_RM, Form::B8).with_cond(cond), Some(dst), &[], &[]);
                return;
            }
            Test::Both(a, b) => (Opcode::AND_R_RM, [a, b]),
            Test::Either(a, b) => (Opcode::OR_R_RM, [a, b]),
        };
        let bits = conds.map(|cond| {
            let bit = self.temp(Type::I1);
            self.set_condition(bit, Test::Is(cond));
            bit.into()
        });
        self.row(combine, Form::B8, Some(dst), &bits);
    }

    pub(super) fn select(&mut self, node: Node) {
        let ([condition, if_true, if_false], ty, dst) =
            (self.dag.args(node), self.dag.ty(node), self.def(node));
        if self.select_floats(dst, condition, if_true, if_false).is_some() {
            return;
        }
        // A logical operator with a shield for poison is the plain one, if the shielded byte is a bit anyway.
        if if_false == Const::FALSE.into() || if_true == Const::TRUE.into() && self.is_always_bit(if_false, 2)
        {
            let (opcode, other) = if if_false == Const::FALSE.into() {
                (Opcode::AND_R_RM, if_true)
            } else {
                (Opcode::OR_R_RM, if_false)
            };
            return self.two_registers(opcode, Form::B32, dst, condition, other);
        }
        let test = self.test(condition);
        let (if_true, if_false) = (self.reg(if_true), self.reg(if_false));
        if !ty.is_int() {
            let operands = [
                Operand::def(dst).with(Constraint::PreferEither(1, 2)),
                Operand::read(if_true),
                Operand::read(if_false),
            ];
            self.pseudo(Kind::Choose(test), &operands);
            return;
        }
        let (form, (first, second), (taken, other)) = match test {
            Test::Is(cond) => return self.conditional_move(word_form(ty), cond, dst, if_true, if_false),
            Test::Either(a, b) => (word_form(ty), (a, b), (if_true, if_false)),
            Test::Both(a, b) => (word_form(ty), (a.negated(), b.negated()), (if_false, if_true)),
        };
        let partial = self.temp(ty);
        self.conditional_move(form, first, partial, taken, other);
        self.conditional_move(form, second, dst, taken, partial);
    }

    pub(super) fn conditional_move(
        &mut self,
        form: Form,
        cond: Cond,
        dst: VReg,
        if_true: VReg,
        if_false: VReg,
    ) {
        self.row_with(
            template(Opcode::CMOV_R_RM, form).with_cond(cond),
            Some(dst),
            &[if_false.into(), if_true.into()],
            &[],
        );
    }
}
