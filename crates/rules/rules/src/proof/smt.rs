//! What each operation means, in SMT-LIB. Integers and booleans are bit vectors.

use quillon_arith::{ApInt, FloatPredicate, IntPredicate};

use crate::{Flags, Op, Signature};

pub(super) const TRUE: &str = "true";
pub(super) const FALSE: &str = "false";

fn connective(name: &str, identity: &str, terms: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let terms: Vec<_> = terms.into_iter().map(|t| t.as_ref().to_owned()).filter(|t| t != identity).collect();
    match &terms[..] {
        [] => identity.to_owned(),
        [only] => only.clone(),
        _ => format!("({name} {})", terms.join(" ")),
    }
}

pub(super) fn all(terms: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    connective("and", TRUE, terms)
}

pub(super) fn any(terms: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    connective("or", FALSE, terms)
}

pub(super) fn not(term: &str) -> String {
    format!("(not {term})")
}

pub(super) fn literal(value: &ApInt) -> String {
    format!("(_ bv{} {})", value.display_unsigned(), value.width())
}

pub(super) fn number(value: i64, width: u32) -> String {
    literal(&ApInt::from_i64(width, value))
}

pub(super) fn sign_bit(width: u32) -> String {
    format!("#b1{}", "0".repeat(width as usize - 1))
}

pub(super) fn bit(condition: &str) -> String {
    format!("(ite {condition} #b1 #b0)")
}

pub(super) fn is_set(bit: &str) -> String {
    format!("(= {bit} #b1)")
}

/// The `to_fp` operator of half, float or double.
pub(super) fn to_float(width: u32) -> String {
    let exponent = match width {
        16 => 5,
        32 => 8,
        _ => 11,
    };
    format!("(_ to_fp {exponent} {})", width - exponent)
}

fn bit_at(value: &str, index: u32) -> String {
    format!("((_ extract {index} {index}) {value})")
}

pub(super) fn resize(value: &str, from: u32, to: u32, signed: bool) -> String {
    match (to > from, signed) {
        (true, true) => format!("((_ sign_extend {}) {value})", to - from),
        (true, false) => format!("((_ zero_extend {}) {value})", to - from),
        (false, _) => format!("((_ extract {} 0) {value})", to - 1),
    }
}

pub(super) fn compare(predicate: IntPredicate, a: &str, b: &str) -> String {
    match predicate {
        IntPredicate::Eq => format!("(= {a} {b})"),
        IntPredicate::Ne => format!("(distinct {a} {b})"),
        _ => format!("(bv{} {a} {b})", predicate.name()),
    }
}

fn compare_floats(predicate: FloatPredicate, a: &str, b: &str) -> String {
    use std::cmp::Ordering::*;
    let outcomes = [
        (Some(Less), format!("(fp.lt {a} {b})")),
        (Some(Equal), format!("(fp.eq {a} {b})")),
        (Some(Greater), format!("(fp.gt {a} {b})")),
        (None, format!("(or (fp.isNaN {a}) (fp.isNaN {b}))")),
    ];
    any(outcomes.into_iter().filter(|(outcome, _)| predicate.holds_for(*outcome)).map(|(_, test)| test))
}

/// One operation on operands that are not poison.
pub(super) struct Operation<'a> {
    pub op: Op,
    pub operands: &'a [&'a str],
    /// The width of the last operand.
    pub width: u32,
    pub result_width: u32,
    /// Whether the last operand is a float.
    pub on_floats: bool,
}

impl Operation<'_> {
    fn first_and_last(&self) -> (&str, &str) {
        (self.operands[0], self.operands[self.operands.len() - 1])
    }

    /// Whether `function` gives another answer with enough bits.
    fn overflows(&self, function: &str, signed: bool) -> String {
        let (a, b) = self.first_and_last();
        let wide = if function == "bvmul" { 2 * self.width } else { self.width + 1 };
        let extend = |value: &str| resize(value, self.width, wide, signed);
        format!(
            "(distinct ({function} {} {}) {})",
            extend(a),
            extend(b),
            extend(&format!("({function} {a} {b})"))
        )
    }

    pub(super) fn value(&self) -> String {
        let ((a, b), w) = (self.first_and_last(), self.width);
        let apply = |function: &str| format!("({function} {a} {b})");
        let choose = |function: &str| format!("(ite ({function} {a} {b}) {a} {b})");
        let saturate = |function: &str, signed: bool, limit: String| {
            format!("(ite {} {limit} {})", self.overflows(function, signed), apply(function))
        };
        let signed_limit = || format!("(ite (bvslt {a} {}) {1} (bvnot {1}))", number(0, w), sign_bit(w));
        let count_zeros = |index_of: &dyn Fn(u32) -> u32| {
            (0..w).rev().fold(number(w.into(), w), |rest, count| {
                format!("(ite {} {} {rest})", is_set(&bit_at(a, index_of(count))), number(count.into(), w))
            })
        };
        let reverse = |step: u32| {
            let parts =
                (0..w / step).map(|i| format!("((_ extract {} {}) {a})", (i + 1) * step - 1, i * step));
            parts.reduce(|high, low| format!("(concat {high} {low})")).unwrap_or_default()
        };
        let funnel = |shift: &str, low: u32| {
            let amount = resize(&format!("(bvurem {b} {})", number(w.into(), w)), w, 2 * w, false);
            format!(
                "((_ extract {} {low}) ({shift} (concat {a} {}) {amount}))",
                low + w - 1,
                self.operands[1]
            )
        };
        match self.op {
            Op::Add
            | Op::Sub
            | Op::Mul
            | Op::UDiv
            | Op::SDiv
            | Op::URem
            | Op::SRem
            | Op::Shl
            | Op::LShr
            | Op::AShr
            | Op::And
            | Op::Or
            | Op::Xor => apply(&format!("bv{}", self.op.name())),
            Op::UMin => choose("bvult"),
            Op::UMax => choose("bvugt"),
            Op::SMin => choose("bvslt"),
            Op::SMax => choose("bvsgt"),
            Op::UAddSat => saturate("bvadd", false, number(-1, w)),
            Op::USubSat => saturate("bvsub", false, number(0, w)),
            Op::SAddSat => saturate("bvadd", true, signed_limit()),
            Op::SSubSat => saturate("bvsub", true, signed_limit()),
            Op::Abs => format!("(ite (bvslt {a} {}) (bvneg {a}) {a})", number(0, w)),
            Op::Ctlz => count_zeros(&|count| w - 1 - count),
            Op::Cttz => count_zeros(&|count| count),
            Op::Ctpop => {
                let bits = w.ilog2() + 1;
                let ones: Vec<_> = (0..w).map(|index| resize(&bit_at(a, index), 1, bits, false)).collect();
                resize(&format!("(bvadd {} {})", number(0, bits), ones.join(" ")), bits, w, false)
            }
            Op::BSwap => reverse(8),
            Op::BitReverse => reverse(1),
            Op::FShl => funnel("bvshl", w),
            Op::FShr => funnel("bvlshr", 0),
            Op::UAddO | Op::SAddO => bit(&self.overflows("bvadd", self.op == Op::SAddO)),
            Op::USubO | Op::SSubO => bit(&self.overflows("bvsub", self.op == Op::SSubO)),
            Op::UMulO | Op::SMulO => bit(&self.overflows("bvmul", self.op == Op::SMulO)),
            Op::Select => format!("(ite {} {} {b})", is_set(a), self.operands[1]),
            Op::ZExt | Op::SExt | Op::Trunc => resize(a, w, self.result_width, self.op == Op::SExt),
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => format!("(fp.{} RNE {a} {b})", &self.op.name()[1..]),
            Op::FNeg | Op::FAbs => format!("(fp.{} {a})", &self.op.name()[1..]),
            op => match (op.int_predicate(), op.float_predicate()) {
                (Some(predicate), _) => bit(&compare(predicate, a, b)),
                (_, Some(predicate)) => bit(&compare_floats(predicate, a, b)),
                _ => unreachable!("rules cannot spell {op:?}"),
            },
        }
    }

    /// When the result is poison whatever the flags.
    pub(super) fn poison(&self) -> String {
        match self.op {
            Op::Shl | Op::LShr | Op::AShr => {
                compare(IntPredicate::Uge, self.operands[1], &number(self.width.into(), self.width))
            }
            _ => FALSE.to_owned(),
        }
    }

    /// When `result` breaks the promise of one flag.
    pub(super) fn breaks(&self, flag: Flags, result: &str) -> String {
        let ((a, b), w) = (self.first_and_last(), self.width);
        let (zero, signed) = (number(0, w), flag == Flags::NSW);
        let negative = |value: &str| compare(IntPredicate::Slt, value, &zero);
        match (self.op, flag) {
            (Op::Add | Op::Sub | Op::Mul, _) => self.overflows(&format!("bv{}", self.op.name()), signed),
            (Op::Shl, _) => {
                format!("(distinct {a} ({} {result} {b}))", if signed { "bvashr" } else { "bvlshr" })
            }
            (Op::LShr | Op::AShr, _) => format!("(distinct {a} (bvshl {result} {b}))"),
            (Op::UDiv, _) => format!("(distinct {zero} (bvurem {a} {b}))"),
            (Op::SDiv, _) => format!("(distinct {zero} (bvsrem {a} {b}))"),
            (Op::Or, _) => format!("(distinct {zero} (bvand {a} {b}))"),
            (Op::Abs, _) => format!("(= {a} {})", sign_bit(w)),
            (Op::Ctlz | Op::Cttz, _) => format!("(= {a} {zero})"),
            (Op::ZExt | Op::Trunc, _) if w == self.result_width => FALSE.to_owned(),
            (Op::ZExt, _) => negative(a),
            (Op::Trunc, _) => format!("(distinct {a} {})", resize(result, self.result_width, w, signed)),
            (_, Flags::SAMESIGN) => format!("(xor {} {})", negative(a), negative(b)),
            (_, Flags::NNAN | Flags::NINF) if self.on_floats => {
                let test = if flag == Flags::NNAN { "fp.isNaN" } else { "fp.isInfinite" };
                let floats = match self.op.signature() {
                    Signature::Select => vec![result],
                    Signature::FloatCompare => vec![a, b],
                    _ => vec![a, b, result],
                };
                any(floats.iter().map(|value| format!("({test} {value})")))
            }
            _ => FALSE.to_owned(),
        }
    }

    /// When the behaviour is undefined, given whether the first and last operands are poison.
    pub(super) fn undefined(&self, a_poison: &str, b_poison: &str) -> String {
        let ((a, b), w) = (self.first_and_last(), self.width);
        let by_zero = || any([b_poison, &format!("(= {b} {})", number(0, w))]);
        match self.op {
            Op::UDiv | Op::URem => by_zero(),
            Op::SDiv | Op::SRem => {
                let lowest = any([a_poison, &format!("(= {a} {})", sign_bit(w))]);
                any([by_zero(), all([lowest, format!("(= {b} {})", number(-1, w))])])
            }
            _ => FALSE.to_owned(),
        }
    }
}
