//! Which rows a mnemonic may mean, and the other spellings and short forms that assemblers accept.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Syntax;
use super::expr::{Binary, Expr, Step};
use super::operand::{Argument, general};
use super::source::Location;
use crate::reg::{self, Register};
use crate::{Cond, Facts, Form, Mem, RegClass};

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub facts: &'static Facts,
    pub cond: Cond,
}

type Index = HashMap<String, Vec<Candidate>>;

const CONDITIONS: &str =
    "o no b c nae ae nb nc e z ne nz be na a nbe s ns p pe np po l nge ge nl le ng g nle";

/// Spellings that mean another mnemonic.
const SYNONYMS: [(&str, &str); 22] = [
    ("fwait", "wait"),
    ("xlat", "xlatb"),
    ("ud2a", "ud2"),
    ("loopz", "loope"),
    ("loopnz", "loopne"),
    ("pushf", "pushfq"),
    ("popf", "popfq"),
    ("fildq", "fildll"),
    ("fistpq", "fistpll"),
    ("fisttpq", "fisttpll"),
    ("fcompi", "fcomip"),
    ("fucompi", "fucomip"),
    ("fcmovnae", "fcmovb"),
    ("fcmovna", "fcmovbe"),
    ("fcmovae", "fcmovnb"),
    ("fcmova", "fcmovnbe"),
    ("fxsaveq", "fxsave64"),
    ("fxrstorq", "fxrstor64"),
    ("xsaveq", "xsave64"),
    ("xrstorq", "xrstor64"),
    ("xsaveoptq", "xsaveopt64"),
    ("jecxz", "jrcxz"),
];

/// Mnemonics that mean another one when their own rows do not fit.
pub(super) const FALLBACKS: [(&str, &str); 4] =
    [("movd", "movq"), ("vmovd", "vmovq"), ("movsx", "movsxd"), ("jmpq", "jmp")];

/// Each is `wait` followed by the mnemonic with an `n` after its `f`.
pub(super) const WAITING: [&str; 6] = ["fstsw", "fstcw", "fstenv", "fsave", "fclex", "finit"];

const COMPARISONS: &str = "eq lt le unord neq nlt nle ord eq_uq nge ngt false neq_oq ge gt true eq_os lt_oq le_oq \
                           unord_s neq_us nlt_uq nle_uq ord_s eq_us nge_uq ngt_uq false_os neq_os ge_oq gt_oq true_us";

pub(super) fn is_string_operation(facts: &Facts) -> bool {
    facts.operands().is_empty() && Form::integer(facts.form.bytes().into()).is_some()
}

fn spellings(facts: &Facts, cond: &str, syntax: Syntax) -> Vec<String> {
    let size =
        |letters: [&'static str; 4]| letters.get(facts.form.bytes().trailing_zeros() as usize).copied();
    let intel = format!("{}{cond}", facts.mnemonic());
    let (stem, suffix) = facts.att_mnemonic();
    let mut names = Vec::new();
    if is_string_operation(facts) {
        names.extend(size(["b", "w", "d", "q"]).map(|size| format!("{intel}{size}")));
    }
    if syntax == Syntax::Att {
        let suffix = if suffix.is_empty() { size(["b", "w", "l", "q"]).unwrap_or("") } else { suffix };
        names.extend([format!("{stem}{cond}"), format!("{stem}{cond}{suffix}")]);
    } else if stem == "movabs" {
        names.push(stem.into());
    }
    // AT&T syntax takes Intel's names too, but for the x87 ones, which it gives to other rows.
    if syntax == Syntax::Intel || !intel.starts_with('f') {
        names.push(intel);
    }
    names.extend(names.clone().iter().filter(|_| stem == "shl").map(|name| name.replacen("shl", "sal", 1)));
    names.sort();
    names.dedup();
    names
}

fn build_index(syntax: Syntax) -> Index {
    let mut index = Index::new();
    for facts in Facts::all() {
        for name in if facts.is_conditional() { CONDITIONS } else { "" }.split(' ') {
            let cond = Cond::from_name(name).unwrap_or(Cond::O);
            for spelling in spellings(facts, name, syntax) {
                index.entry(spelling).or_default().push(Candidate { facts, cond });
            }
        }
    }
    index
}

/// The rows that `mnemonic` may mean, in the table's order.
pub(super) fn candidates(mnemonic: &str, syntax: Syntax) -> &'static [Candidate] {
    static ATT: LazyLock<Index> = LazyLock::new(|| build_index(Syntax::Att));
    static INTEL: LazyLock<Index> = LazyLock::new(|| build_index(Syntax::Intel));
    let mnemonic =
        SYNONYMS.iter().find(|(synonym, _)| *synonym == mnemonic).map_or(mnemonic, |(_, name)| name);
    let index = if syntax == Syntax::Att { &ATT } else { &INTEL };
    index.get(mnemonic).map_or(&[], Vec::as_slice)
}

/// Splits a mnemonic that spells out its immediate: `cmpltps` is `cmpps` with 1.
pub(super) fn with_spelt_immediate(mnemonic: &str) -> Option<(String, i64)> {
    let (v, rest) = mnemonic.split_at(usize::from(mnemonic.starts_with('v')));
    if let Some(halves) = rest.strip_prefix("pclmul") {
        let at = ["lqlqdq", "hqlqdq", "lqhqdq", "hqhqdq"].iter().position(|&known| known == halves)?;
        return Some((format!("{v}pclmulqdq"), [0x00, 0x01, 0x10, 0x11][at]));
    }
    if let Some(rest) = mnemonic.strip_prefix("vpcmp") {
        let predicates = ["eq", "lt", "le", "false", "neq", "nlt", "nle", "true"];
        let (known, shape) =
            (0..).zip(predicates).find_map(|(at, name)| Some((at, rest.strip_prefix(name)?)))?;
        // Equality of signed lanes has rows of its own.
        let is_shape = matches!(shape.strip_prefix('u').unwrap_or(shape), "b" | "w" | "d" | "q");
        return (is_shape && (known != 0 || shape.len() == 2)).then(|| (format!("vpcmp{shape}"), known));
    }
    let rest = rest.strip_prefix("cmp")?;
    let (predicate, shape) = rest.split_at_checked(rest.len().checked_sub(2)?)?;
    let known =
        COMPARISONS.split(' ').take(if v.is_empty() { 8 } else { 32 }).position(|name| name == predicate)?;
    matches!(shape, "ps" | "pd" | "ss" | "sd").then(|| (format!("{v}cmp{shape}"), known as i64))
}

const fn st(number: u8) -> Argument {
    Argument::Register(Register { class: RegClass::X87, bytes: 10, number })
}

/// Adds the operands that may be left out, and puts interchangeable ones in the row's order.
pub(super) fn complete(operation: &str, arguments: &mut Vec<Argument>, syntax: Syntax, at: Location) {
    use Argument::{Immediate, Memory, Register as Reg};
    let x87_arithmetic = |name| matches!(name, "fadd" | "fmul" | "fsub" | "fsubr" | "fdiv" | "fdivr");
    let pops = operation.strip_suffix('p').is_some_and(x87_arithmetic);
    let sets_flags = matches!(operation, "fcomi" | "fcomip" | "fucomi" | "fucomip");
    let takes_one = matches!(operation, "fxch" | "fcom" | "fcomp" | "fucom" | "fucomp");
    match (operation, arguments.as_mut_slice()) {
        ("shl" | "shr" | "sar" | "rol" | "ror" | "rcl" | "rcr", [_]) => {
            arguments.push(Immediate(Expr::number(1, at)))
        }
        ("shld" | "shrd", [_, _]) => arguments.push(general(reg::RCX, 1)),
        ("imul", [Reg(_), Immediate(_)]) => arguments.insert(0, arguments[0].clone()),
        ("test" | "xchg", [Reg(_), Memory(_)]) => arguments.swap(0, 1),
        ("xlatb", [Memory(table)])
            if table.mem == Mem::base(reg::RBX, 0) && table.disp.is_zero() && !table.is_32_bit =>
        {
            arguments.clear()
        }
        ("fnstsw", []) => arguments.push(general(reg::RAX, 2)),
        ("enter", [Immediate(first), Immediate(second)]) => {
            // Both syntaxes write the size first, so reversing AT&T's operands has exchanged them.
            let (size, level) = if syntax == Syntax::Att { (second, first) } else { (first, second) };
            level.then(Binary::ShiftLeft, Step::Number(16));
            size.then(Binary::And, Step::Number(0xFFFF));
            size.steps.extend(level.steps.iter().copied().chain([Step::Binary(Binary::Or)]));
            *arguments = vec![Immediate(size.clone())];
        }
        (_, []) if pops => *arguments = vec![st(1), st(0)],
        (_, []) if sets_flags => *arguments = vec![st(0), st(1)],
        (_, []) if takes_one => arguments.push(st(1)),
        (_, [Reg(_)]) if pops => arguments.push(st(0)),
        (_, [Reg(_)]) if sets_flags || x87_arithmetic(operation) => arguments.insert(0, st(0)),
        (_, [Reg(Register { class: RegClass::X87, number: 0, .. }), Reg(_)]) if takes_one => {
            _ = arguments.remove(0)
        }
        _ => {}
    }
}
