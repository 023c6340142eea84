//! Expressions and counts as text, in LLVM's notation.

use std::fmt::Write;

use quillon_arith::Signedness::{Signed, Unsigned};
use quillon_ir::Value;
use quillon_loops::Loop;

use crate::{Evolution, Expr, Kind, Operands};

/// Spells a value or a block, such as `%n`.
type Names<'a> = &'a dyn Fn(Value) -> String;

impl Evolution<'_> {
    /// An expression as text. `name` spells a value or a block.
    pub fn display(&mut self, expr: Expr, name: Names) -> String {
        let operands = Operands::from_slice(self.operands(expr));
        let texts: Vec<_> = operands.iter().map(|&operand| self.display(operand, name)).collect();
        let cast = |op| format!("({op} {:?} {} to {:?})", self.ty(operands[0]), texts[0], self.ty(expr));
        let infix = |op| format!("({})", texts.join(&format!(" {op} ")));
        match self.kind(expr) {
            Kind::Constant(_) => match self.as_constant(expr).expect("a constant is an integer") {
                value if value.width() == 1 => value.is_one().to_string(),
                value => value.to_string(),
            },
            Kind::Unknown(value) => name(value),
            Kind::Truncate => cast("trunc"),
            Kind::Extend(Unsigned) => cast("zext"),
            Kind::Extend(Signed) => cast("sext"),
            Kind::PtrToInt => cast("ptrtoint"),
            Kind::Add => infix("+"),
            Kind::Mul => infix("*"),
            Kind::UDiv => infix("/u"),
            Kind::Extremum(which) => infix(which.name()),
            Kind::SequentialMin => infix("umin_seq"),
            Kind::Recurrence(of) => {
                let is_rising = self.range(operands[1], Signed).is_non_negative();
                let nuw = if is_rising && self.never_wraps(expr, Unsigned) { "<nuw>" } else { "" };
                let nsw = if self.never_wraps(expr, Signed) { "<nsw>" } else { "" };
                format!("{{{}}}{nuw}{nsw}<{}>", texts.join(",+,"), name(self.loops.header(of).into()))
            }
        }
    }

    /// All that is known of the function `title`: each value's expression, and each loop's counts.
    pub fn report(&mut self, title: &str, name: Names) -> String {
        let (function, loops) = (self.function, self.loops);
        let mut text = format!("Classifying expressions for: {title}\n");
        for inst in function.all_insts() {
            if !self.is_analysed(function.ty(inst)) || matches!(function.op(inst), quillon_ir::Op::ICmp(_)) {
                continue;
            }
            let expr = self.of(inst.into());
            let (shown, ranges) =
                (self.display(expr, name), [Unsigned, Signed].map(|sign| self.range(expr, sign)));
            _ = write!(text, "  {}\n  -->  {shown} U: {} S: {}", name(inst.into()), ranges[0], ranges[1]);
            if let Some(of) = function.block_of(inst).and_then(|block| loops.loop_of(block)) {
                let last = self.at_scope(expr, loops.parent(of));
                let shown =
                    if self.is_invariant(last, of) { self.display(last, name) } else { "<<Unknown>>".into() };
                _ = write!(text, "\t\tExits: {shown}");
            }
            text.push('\n');
        }
        _ = writeln!(text, "Determining loop execution counts for: {title}");
        loops.loops().rev().for_each(|of| self.report_loop(&mut text, of, name));
        text
    }

    fn report_loop(&mut self, text: &mut String, of: Loop, name: Names) {
        let (header, exits, count) =
            (name(self.loops.header(of).into()), self.exit_counts(of), self.backedge_count(of));
        let constant = self.max_backedge_count(of).map(|max| self.constant(&max));
        let mut show = |count: Option<Expr>| {
            let ty = self.as_constant(count?).map_or(String::new(), |value| format!("i{} ", value.width()));
            Some(ty + &self.display(count?, name))
        };
        let several = if exits.len() > 1 { "<multiple exits> " } else { "" };
        let rows = [
            (several, "", count.exact),
            ("", "constant max ", constant),
            (several, "symbolic max ", count.max),
        ];
        for (prefix, kind, count) in rows {
            _ = match show(count) {
                Some(count) => writeln!(text, "Loop {header}: {prefix}{kind}backedge-taken count is {count}"),
                None => writeln!(text, "Loop {header}: {prefix}Unpredictable {kind}backedge-taken count."),
            };
            for exit in exits.iter().filter(|_| !prefix.is_empty()) {
                let count = show(if kind.is_empty() { exit.count.exact } else { exit.count.max });
                let count = count.as_deref().unwrap_or("***COULDNOTCOMPUTE***");
                _ = writeln!(text, "  {kind}exit count for {}: {count}", name(exit.exiting.into()));
            }
        }
    }
}
