//! Prints a solver's model as a program that runs the pattern and the result.

use quillon_arith::ApInt;

use super::{Instance, Observation, Query};
use crate::tables::{Kind, TermId};
use crate::{Flags, Op, Signature};

struct Printer<'a> {
    instance: &'a Instance<'a>,
    model: Vec<(Observation, &'a ApInt)>,
    /// The instructions of the function being printed.
    lines: Vec<String>,
}

pub(super) fn print(instance: &Instance, query: &Query, values: &[ApInt]) -> String {
    let body = instance.body;
    let model = query.observations.iter().map(|(what, _)| *what).zip(values).collect();
    let mut printer = Printer { instance, model, lines: Vec::new() };
    let inputs: Vec<_> = body.ids().filter(|&id| body.term(id).kind == Kind::Input).collect();
    let list =
        |text: &dyn Fn(TermId) -> String| inputs.iter().map(|&id| text(id)).collect::<Vec<_>>().join(", ");
    let parameters = list(&|id| format!("{} {}", printer.ty(id), body.names[id.index()]));
    let arguments = list(&|id| format!("{} {}", printer.ty(id), printer.argument(id)));
    let (ty, width) = (printer.ty(TermId::ROOT), instance.width(TermId::ROOT));

    let (mut program, mut main) = (String::new(), String::new());
    for (name, root) in [("source", TermId::ROOT), ("target", body.result)] {
        let result = printer.value(root);
        let lines = std::mem::take(&mut printer.lines).concat();
        program += &format!("define {ty} @{name}({parameters}) {{\n{lines}  ret {ty} {result}\n}}\n\n");
        let widen = if width < 64 { "zext" } else { "bitcast" };
        main += &format!(
            "  %{name} = call {ty} @{name}({arguments})\n  %{name}.bits = bitcast {ty} %{name} to i{width}\n  \
             %{name}.wide = {widen} i{width} %{name}.bits to i64\n"
        );
    }
    format!(
        "{program}@format = constant [26 x i8] c\"source %llx, target %llx\\0A\\00\"\n\
         declare i32 @printf(ptr, ...)\n\ndefine i32 @main() {{\n{main}  \
         call i32 (ptr, ...) @printf(ptr @format, i64 %source.wide, i64 %target.wide)\n  ret i32 0\n}}\n"
    )
}

impl Printer<'_> {
    fn observed(&self, what: Observation) -> Option<&ApInt> {
        self.model.iter().find(|(known, _)| *known == what).map(|(_, value)| *value)
    }

    fn is_set(&self, what: Observation) -> bool {
        self.observed(what).is_some_and(ApInt::is_one)
    }

    fn ty(&self, id: TermId) -> String {
        match (self.instance.is_float(id), self.instance.width(id)) {
            (true, 16) => "half".to_owned(),
            (true, 32) => "float".to_owned(),
            (true, _) => "double".to_owned(),
            (false, width) => format!("i{width}"),
        }
    }

    fn constant(&self, id: TermId) -> String {
        match self.observed(Observation::Value(id)) {
            Some(bits) if self.instance.is_float(id) => {
                format!("bitcast (i{} {bits} to {})", bits.width(), self.ty(id))
            }
            Some(bits) => bits.to_string(),
            None => "zeroinitializer".to_owned(),
        }
    }

    fn argument(&self, id: TermId) -> String {
        if self.is_set(Observation::Poison(id)) {
            "poison".to_owned()
        } else if self.is_set(Observation::Undef(id)) {
            "undef".to_owned()
        } else {
            self.constant(id)
        }
    }

    fn value(&mut self, id: TermId) -> String {
        let body = self.instance.body;
        match (body.term(id).kind, body.node(id)) {
            (_, Some((op, operands))) => self.instruction(id, op, operands),
            (Kind::Input, _) => body.names[id.index()].clone(),
            (Kind::Same, _) => self.value(body.term(id).operands[0]),
            (Kind::Literal(value), _) => value.to_string(),
            (Kind::Real(value), _) => format!("{value:?}"),
            (Kind::Poison, _) => "poison".to_owned(),
            _ => self.constant(id),
        }
    }

    fn instruction(&mut self, id: TermId, op: Op, operands: &[TermId]) -> String {
        let values: Vec<_> = operands.iter().map(|&operand| self.value(operand)).collect();
        let typed: Vec<_> =
            operands.iter().zip(&values).map(|(&id, v)| format!("{} {v}", self.ty(id))).collect();
        let (typed, ty, operand_type) = (typed.join(", "), self.ty(id), self.ty(operands[0]));
        let has = |flag: Flags| self.is_set(Observation::Flag(id, flag));
        let flags: String =
            op.allowed_flags().iter().filter(|f| has(f.0)).map(|f| format!(" {}", f.1)).collect();
        let (name, predicate) = op.name().split_once(' ').unwrap_or((op.name(), ""));
        let result = format!("%.{}", self.lines.len());
        let text = match (op, op.signature()) {
            (_, Signature::Extend | Signature::Truncate) if ty == operand_type => return values[0].clone(),
            (_, Signature::Extend | Signature::Truncate) => format!("{name}{flags} {typed} to {ty}"),
            (_, Signature::Select) if !self.instance.is_float(id) => format!("select {typed}"),
            (_, Signature::Select) => format!("select{flags} {typed}"),
            (_, Signature::Compare | Signature::FloatCompare) => {
                format!("{name}{flags} {predicate} {operand_type} {}", values.join(", "))
            }
            (_, Signature::Overflow) => {
                let (pair, base) = (format!("{{{operand_type}, i1}}"), name.trim_end_matches('o'));
                self.lines
                    .push(format!("  {result}.pair = call {pair} @llvm.{base}.with.overflow({typed})\n"));
                format!("extractvalue {pair} {result}.pair, 1")
            }
            (Op::Abs | Op::Ctlz | Op::Cttz, _) => {
                format!("call {ty} @llvm.{name}({typed}, i1 {})", !flags.is_empty())
            }
            (Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::Ctpop | Op::BSwap | Op::BitReverse, _)
            | (Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat | Op::FShl | Op::FShr | Op::FAbs, _) => {
                format!("call{flags} {ty} @llvm.{name}({typed})")
            }
            _ => format!("{name}{flags} {ty} {}", values.join(", ")),
        };
        self.lines.push(format!("  {result} = {text}\n"));
        result
    }
}
