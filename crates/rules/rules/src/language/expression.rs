//! Parses constant expressions and conditions. A condition is a one-bit constant.

use quillon_arith::IntPredicate;

use super::lexer::{Result, Token};
use super::parser::{Parser, is_name};
use crate::tables::{Fact, Kind, TermId, TypeRef};
use crate::{Op, Signature};

/// An infix operator's meaning and how tightly it binds, as in Rust.
fn infix(symbol: &str) -> Option<(Kind, u8)> {
    let (op, precedence) = match symbol {
        "||" => return Some((Kind::Either, 1)),
        "&&" => return Some((Kind::Both, 2)),
        "|" => (Op::Or, 4),
        "^" => (Op::Xor, 5),
        "&" => (Op::And, 6),
        "<<" => (Op::Shl, 7),
        ">>" => (Op::LShr, 7),
        "+" => (Op::Add, 8),
        "-" => (Op::Sub, 8),
        "*" => (Op::Mul, 9),
        _ => (Op::icmp(comparison(symbol)?), 3),
    };
    Some((Kind::Compute(op), precedence))
}

fn comparison(symbol: &str) -> Option<IntPredicate> {
    use IntPredicate::*;
    Some(match symbol {
        "==" => Eq,
        "!=" => Ne,
        "<u" => Ult,
        "<=u" => Ule,
        ">u" => Ugt,
        ">=u" => Uge,
        "<s" => Slt,
        "<=s" => Sle,
        ">s" => Sgt,
        ">=s" => Sge,
        _ => return None,
    })
}

impl Parser<'_, '_> {
    pub(super) fn expression(&mut self) -> Result<TermId> {
        self.binary(0)
    }

    fn binary(&mut self, looser: u8) -> Result<TermId> {
        let mut left = self.unary()?;
        while let Some((kind, precedence)) = infix(self.cursor.peek()).filter(|&(_, p)| p > looser) {
            self.cursor.advance();
            let right = self.binary(precedence)?;
            left = match kind {
                Kind::Compute(op) => self.compute(op, &[left, right])?,
                _ => self.add(kind, &[left, right])?,
            };
        }
        Ok(left)
    }

    /// Whether the term's value depends on an analysis.
    pub(super) fn asks(&self, id: TermId) -> bool {
        let term = self.rule.terms[id.index()];
        match term.kind {
            Kind::Ask(_) => true,
            Kind::Both | Kind::Either => self.asks(term.operands[0]) || self.asks(term.operands[1]),
            _ => false,
        }
    }

    fn compute(&mut self, op: Op, operands: &[TermId]) -> Result<TermId> {
        if operands.iter().any(|&operand| self.asks(operand)) {
            let message = "an analysis may always answer no, so only `&&` and `||` can combine its answers";
            return Err(self.cursor.at().mistake(message));
        }
        self.add(Kind::Compute(op), operands)
    }

    fn with_literal(&mut self, op: Op, left: TermId, right: i64) -> Result<TermId> {
        let right = self.add(Kind::Literal(right), &[])?;
        self.compute(op, &[left, right])
    }

    fn unary(&mut self) -> Result<TermId> {
        let at = self.cursor.at();
        match self.number() {
            Some(Kind::Real(_)) => return Err(at.mistake("constant expressions are over integers")),
            Some(number) => return self.add(number, &[]),
            None => {}
        }
        if self.cursor.eat("-") {
            let operands = [self.add(Kind::Literal(0), &[])?, self.unary()?];
            self.compute(Op::Sub, &operands)
        } else if self.cursor.eat("~") {
            let operand = self.unary()?;
            self.with_literal(Op::Xor, operand, -1)
        } else if self.cursor.eat("!") {
            let operand = self.unary()?;
            self.rule.annotations.push((operand, TypeRef::Bits(1)));
            self.with_literal(Op::Xor, operand, 1)
        } else {
            self.primary()
        }
    }

    fn primary(&mut self) -> Result<TermId> {
        let word = self.cursor.peek();
        if self.cursor.eat("(") {
            let inner = self.expression()?;
            self.cursor.expect(")")?;
            Ok(inner)
        } else if is_name(word) && !word.starts_with('%') {
            self.bound_name()
        } else if self.cursor.ahead(1) == "(" {
            let function = self.cursor.advance();
            self.cursor.advance();
            let call = self.call(function)?;
            self.cursor.expect(")")?;
            Ok(call)
        } else {
            Err(self.cursor.expected("a constant"))
        }
    }

    fn next_name(&mut self) -> Result<TermId> {
        self.cursor.expect(",")?;
        self.bound_name()
    }

    fn next_expression(&mut self) -> Result<TermId> {
        self.cursor.expect(",")?;
        self.expression()
    }

    fn call(&mut self, function: Token) -> Result<TermId> {
        match function.text {
            "width" => {
                let value = self.bound_name()?;
                self.add(Kind::Width, &[value])
            }
            "ispow2" => {
                let constant = self.expression()?;
                let count = self.compute(Op::Ctpop, &[constant])?;
                self.with_literal(Op::Eq, count, 1)
            }
            "ismask" => {
                let constant = self.expression()?;
                let next = self.with_literal(Op::Add, constant, 1)?;
                let common = self.compute(Op::And, &[constant, next])?;
                self.with_literal(Op::Eq, common, 0)
            }
            "ufits" | "sfits" => {
                let (constant, narrow) = (self.expression()?, self.next_name()?);
                let cut = self.compute(Op::Trunc, &[constant])?;
                self.rule.annotations.push((cut, TypeRef::Of(narrow)));
                let back =
                    self.compute(if function.text == "ufits" { Op::ZExt } else { Op::SExt }, &[cut])?;
                self.compute(Op::Eq, &[back, constant])
            }
            name => match Op::from_name(name).or(IntPredicate::from_name(name).map(Op::icmp)) {
                Some(op) if op.signature() != Signature::Float => self.operation(op),
                _ => self.fact(function),
            },
        }
    }

    /// An operation by its name. A cast may name a value to take its type from.
    fn operation(&mut self, op: Op) -> Result<TermId> {
        let mut operands = vec![self.expression()?];
        while operands.len() < op.arity() {
            operands.push(self.next_expression()?);
        }
        let result = self.compute(op, &operands)?;
        if matches!(op.signature(), Signature::Extend | Signature::Truncate) && self.cursor.peek() == "," {
            let like = self.next_name()?;
            self.rule.annotations.push((result, TypeRef::Of(like)));
        }
        Ok(result)
    }

    fn fact(&mut self, function: Token) -> Result<TermId> {
        let unknown = || function.at.mistake(format!("unknown function `{}`", function.text));
        if !is_name(self.cursor.peek()) {
            return Err(unknown());
        }
        let value = self.bound_name()?;
        let (fact, other) = match function.text {
            "once" => (Fact::OneUse, value),
            "nonzero" => (Fact::NonZero, value),
            "pow2" => (Fact::PowerOfTwo, value),
            "noundef" => (Fact::Defined, value),
            "stable" => (Fact::NotUndef, value),
            "nonneg" => (Fact::ZeroBits, self.add(Kind::SignedMin, &[])?),
            "negative" => (Fact::OneBits, self.add(Kind::SignedMin, &[])?),
            "zeros" => (Fact::ZeroBits, self.next_expression()?),
            "ones" => (Fact::OneBits, self.next_expression()?),
            "signbits" => (Fact::SignBits, self.next_expression()?),
            "disjoint" => (Fact::NoCommonBits, self.next_name()?),
            "desirable" => (Fact::Desirable, self.next_name()?),
            "known" => {
                let predicate = comparison(self.cursor.peek());
                let predicate = predicate.ok_or_else(|| self.cursor.expected("a comparison"))?;
                self.cursor.advance();
                (Fact::Compares(predicate), self.expression()?)
            }
            _ => return Err(unknown()),
        };
        if matches!(fact, Fact::Defined | Fact::NotUndef)
            && self.rule.terms[value.index()].kind != Kind::Input
        {
            return Err(function.at.mistake(format!("`{}` takes a leaf of the pattern", function.text)));
        }
        self.add(Kind::Ask(fact), &[value, other])
    }
}
