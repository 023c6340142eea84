//! Parses one rule's pattern and result, which have the same grammar.

use quillon_arith::{FloatPredicate, IntPredicate};

use super::lexer::{Cursor, Result, Token};
use crate::tables::{Fact, Grant, Kind, MAX_PATTERN_TERMS, Term, TermId, TypeRef};
use crate::{Flags, Op};

/// A rule whose terms have no types yet.
pub(super) struct Untyped {
    pub terms: Vec<Term>,
    pub pattern_len: usize,
    pub condition: Option<TermId>,
    pub result: TermId,
    pub grants: Vec<Grant>,
    pub names: Vec<String>,
    pub marked: Vec<Flags>,
    /// Types that the text states.
    pub annotations: Vec<(TermId, TypeRef)>,
}

pub(super) struct Parser<'t, 'a> {
    pub cursor: Cursor<'t, 'a>,
    pub rule: Untyped,
    in_pattern: bool,
    /// Constants of the pattern that must equal an expression, which may name later terms.
    equalities: Vec<(TermId, Cursor<'t, 'a>)>,
    one_use: Vec<TermId>,
}

/// What an operand of an abbreviation is.
#[derive(Clone, Copy)]
enum Slot {
    Written,
    Fixed(i64),
}

pub(super) fn parse_rule(tokens: &[Token]) -> Result<Untyped> {
    let mut parser = Parser {
        cursor: Cursor::new(tokens),
        rule: Untyped {
            terms: Vec::new(),
            pattern_len: 0,
            condition: None,
            result: TermId::ROOT,
            grants: Vec::new(),
            names: Vec::new(),
            marked: Vec::new(),
            annotations: Vec::new(),
        },
        in_pattern: true,
        equalities: Vec::new(),
        one_use: Vec::new(),
    };
    parser.node()?;
    parser.finish_pattern()?;
    parser.cursor.expect("=>")?;
    parser.rule.result = if parser.at_operation() { parser.node()? } else { parser.operand()? };
    if parser.cursor.eat("if") {
        let condition = parser.expression()?;
        parser.require(condition)?;
    }
    parser.cursor.expect_end()?;
    Ok(parser.rule)
}

impl Parser<'_, '_> {
    pub(super) fn add(&mut self, kind: Kind, given: &[TermId]) -> Result<TermId> {
        let limit = if self.in_pattern { MAX_PATTERN_TERMS } else { usize::from(u8::MAX) };
        if self.rule.terms.len() == limit {
            return Err(self.cursor.at().mistake(format!("too large: at most {limit} terms fit here")));
        }
        let mut operands = [TermId::ROOT; 3];
        operands[..given.len()].copy_from_slice(given);
        let id = TermId(self.rule.terms.len() as u8);
        self.rule.terms.push(Term { kind, operands, ty: TypeRef::Of(id) });
        if self.in_pattern {
            self.rule.names.push(String::new());
            self.rule.marked.push(Flags::NONE);
        }
        Ok(id)
    }

    fn require(&mut self, condition: TermId) -> Result<()> {
        self.rule.condition = Some(match self.rule.condition {
            Some(earlier) => self.add(Kind::Both, &[earlier, condition])?,
            None => condition,
        });
        Ok(())
    }

    /// Turns what the pattern's syntax implies into conditions.
    fn finish_pattern(&mut self) -> Result<()> {
        self.in_pattern = false;
        self.rule.pattern_len = self.rule.terms.len();
        for (constant, text) in std::mem::take(&mut self.equalities) {
            let rest = std::mem::replace(&mut self.cursor, text);
            let value = self.constant_operand()?;
            self.cursor = rest;
            let equal = self.add(Kind::Compute(Op::Eq), &[constant, value])?;
            self.require(equal)?;
        }
        for node in std::mem::take(&mut self.one_use) {
            let fact = self.add(Kind::Ask(Fact::OneUse), &[node])?;
            self.require(fact)?;
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<TermId> {
        self.rule.names.iter().position(|known| known == name).map(|index| TermId(index as u8))
    }

    /// A name that the pattern has bound.
    pub(super) fn bound_name(&mut self) -> Result<TermId> {
        if !is_name(self.cursor.peek()) {
            return Err(self.cursor.expected("a name from the pattern"));
        }
        let Token { text, at } = self.cursor.advance();
        self.find(text).ok_or_else(|| at.mistake(format!("`{text}` is not in the pattern")))
    }

    fn at_operation(&self) -> bool {
        let word = self.cursor.peek();
        matches!(word, "icmp" | "fcmp") || abbreviation(word).is_some() || Op::from_name(word).is_some()
    }

    /// `op flags operands`, without parentheses.
    fn node(&mut self) -> Result<TermId> {
        if !self.at_operation() {
            return Err(self.cursor.expected("an operation"));
        }
        let word = self.cursor.advance();
        // A pattern's node comes before its operands, a result's after them.
        let reserved = if self.in_pattern { Some(self.add(Kind::Input, &[])?) } else { None };
        let (required, mut grants) = self.flags(reserved)?;
        let (op, slots) = match (word.text, abbreviation(word.text)) {
            (_, Some(abbreviation)) => abbreviation,
            ("icmp", _) => (Op::icmp(self.int_predicate()?), &[Slot::Written; 2][..]),
            ("fcmp", _) => (Op::fcmp(self.float_predicate()?), &[Slot::Written; 2][..]),
            (name, _) => {
                let op = Op::from_name(name).ok_or_else(|| word.at.mistake("expected an operation"))?;
                (op, &[Slot::Written; 3][..op.arity()])
            }
        };
        if let Some((_, flag)) = required.iter().find(|&(flag, _)| !op.allowed_flags().contains(flag)) {
            return Err(word.at.mistake(format!("`{}` cannot be `{flag}`", op.name())));
        }
        let operands = self.operands(slots)?;
        let id = match reserved {
            Some(id) => {
                let term = &mut self.rule.terms[id.index()];
                term.kind = Kind::Node(op, required);
                term.operands[..operands.len()].copy_from_slice(&operands);
                self.rule.marked[id.index()] = self.rule.marked[id.index()] & op.allowed_flags();
                id
            }
            None => {
                let to = self.add(Kind::Build(op), &operands)?;
                grants.push(Grant { to, flags: required, sources: 0, condition: None });
                for grant in grants {
                    let flags = grant.flags & op.allowed_flags();
                    if flags != Flags::NONE {
                        self.rule.grants.push(Grant { to, flags, ..grant });
                    }
                }
                to
            }
        };
        if self.cursor.eat("to") {
            let ty = self.stated_type()?.ok_or_else(|| self.cursor.expected("a type"))?;
            self.rule.annotations.push((id, ty));
        }
        Ok(id)
    }

    fn operands(&mut self, slots: &[Slot]) -> Result<Vec<TermId>> {
        let mut operands = Vec::new();
        let mut any_written = false;
        for slot in slots {
            operands.push(match *slot {
                Slot::Fixed(value) => self.add(Kind::Literal(value), &[])?,
                Slot::Written => {
                    if std::mem::replace(&mut any_written, true) {
                        self.cursor.expect(",")?;
                    }
                    self.operand()?
                }
            });
        }
        Ok(operands)
    }

    /// The flags written plainly, and a result's conditional ones. `matched` is the node in a pattern.
    fn flags(&mut self, matched: Option<TermId>) -> Result<(Flags, Vec<Grant>)> {
        let (mut plain, mut grants) = (Flags::NONE, Vec::new());
        loop {
            let (word, at) = (self.cursor.peek(), self.cursor.at());
            let flags = match (word, matched) {
                ("once", Some(node)) if node != TermId::ROOT => {
                    self.cursor.advance();
                    self.one_use.push(node);
                    continue;
                }
                ("flags", _) => Flags::ALL,
                _ => match Flags::NAMED.iter().find(|(_, name)| *name == word) {
                    Some(&(flag, _)) => flag,
                    None => return Ok((plain, grants)),
                },
            };
            self.cursor.advance();
            let survives = self.cursor.eat("?");
            let mut condition = None;
            if matched.is_none() && self.cursor.eat("[") {
                condition = Some(self.expression()?);
                self.cursor.expect("]")?;
            }
            let grant = Grant { to: TermId::ROOT, flags, sources: 0, condition };
            match matched {
                Some(node) if survives => {
                    self.rule.marked[node.index()] = self.rule.marked[node.index()] | flags
                }
                None if survives => self.survivors(grant, &mut grants),
                _ if flags == Flags::ALL => return Err(at.mistake("`flags` needs a `?`")),
                None if condition.is_some() => grants.push(grant),
                _ => plain = plain | flags,
            }
        }
    }

    /// Grants each flag if all pattern nodes marked with it have it; a flag that none is marked with is lost.
    fn survivors(&self, wanted: Grant, grants: &mut Vec<Grant>) {
        for (flag, _) in wanted.flags.iter() {
            let marked = self.rule.marked.iter().enumerate().filter(|(_, marks)| marks.contains(flag));
            let sources = marked.map(|(index, _)| 1 << index).sum();
            match grants.last_mut() {
                _ if sources == 0 => {}
                Some(last) if (last.sources, last.condition) == (sources, wanted.condition) => {
                    last.flags = last.flags | flag;
                }
                _ => grants.push(Grant { flags: flag, sources, ..wanted }),
            }
        }
    }

    fn int_predicate(&mut self) -> Result<IntPredicate> {
        let change = match self.cursor.peek() {
            "inverse" => IntPredicate::inverse,
            "swapped" => IntPredicate::swapped,
            "signed" => IntPredicate::signed,
            "unsigned" => IntPredicate::unsigned,
            "strict" => IntPredicate::strict,
            name => return self.word(IntPredicate::from_name(name), "an integer predicate"),
        };
        self.argument(Self::int_predicate).map(change)
    }

    fn float_predicate(&mut self) -> Result<FloatPredicate> {
        let change = match self.cursor.peek() {
            "inverse" => FloatPredicate::inverse,
            "swapped" => FloatPredicate::swapped,
            name => return self.word(FloatPredicate::from_name(name), "a float predicate"),
        };
        self.argument(Self::float_predicate).map(change)
    }

    /// Consumes the next token, given that it means `meaning`.
    fn word<T>(&mut self, meaning: Option<T>, what: &str) -> Result<T> {
        let meaning = meaning.ok_or_else(|| self.cursor.expected(what))?;
        self.cursor.advance();
        Ok(meaning)
    }

    /// `function(argument)`
    fn argument<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        self.cursor.advance();
        self.cursor.expect("(")?;
        let argument = parse(self)?;
        self.cursor.expect(")")?;
        Ok(argument)
    }

    /// `i8` or `type(%x)`
    fn stated_type(&mut self) -> Result<Option<TypeRef>> {
        if self.cursor.peek() == "type" {
            return self.argument(Self::bound_name).map(|term| Some(TypeRef::Of(term)));
        }
        match self.cursor.peek().strip_prefix('i').and_then(|digits| digits.parse().ok()) {
            Some(bits @ 1..) => self.word(Some(Some(TypeRef::Bits(bits))), "a type"),
            _ => Ok(None),
        }
    }

    fn operand(&mut self) -> Result<TermId> {
        let ty = self.stated_type()?;
        let word = self.cursor.peek();
        let id = if self.cursor.eat("(") {
            let node = self.node()?;
            self.cursor.expect(")")?;
            node
        } else if is_name(word) {
            if self.in_pattern { self.pattern_name()? } else { self.bound_name()? }
        } else if let Some(number) = self.number() {
            self.add(number, &[])?
        } else if self.in_pattern {
            self.pattern_expression()?
        } else if self.cursor.eat("poison") {
            self.add(Kind::Poison, &[])?
        } else {
            self.constant_operand()?
        };
        self.rule.annotations.extend(ty.map(|ty| (id, ty)));
        if matches!(word, "true" | "false") {
            self.rule.annotations.push((id, TypeRef::Bits(1)));
        }
        Ok(id)
    }

    /// `%x`, `C`, or `%x = (node)`.
    fn pattern_name(&mut self) -> Result<TermId> {
        let name = self.cursor.advance().text;
        if let Some(first) = self.find(name) {
            return self.add(Kind::Same, &[first]);
        }
        let id = if !name.starts_with('%') {
            self.add(Kind::Constant, &[])?
        } else if self.cursor.eat("=") {
            self.cursor.expect("(")?;
            let node = self.node()?;
            if self.find(name).is_some() {
                return Err(self.cursor.at().mistake(format!("`{name}` is inside its own definition")));
            }
            self.cursor.expect(")")?;
            node
        } else {
            self.add(Kind::Input, &[])?
        };
        self.rule.names[id.index()] = name.to_owned();
        Ok(id)
    }

    /// Skips a constant expression in the pattern, to be parsed once all names are bound.
    fn pattern_expression(&mut self) -> Result<TermId> {
        let start = self.cursor.clone();
        if !self.cursor.eat("{") {
            return Err(self.cursor.expected("an operand"));
        }
        while !self.cursor.eat("}") {
            if self.cursor.advance().text.is_empty() {
                return Err(self.cursor.expected("`}`"));
            }
        }
        let id = self.add(Kind::Constant, &[])?;
        self.equalities.push((id, start));
        Ok(id)
    }

    /// `{expression}`
    fn constant_operand(&mut self) -> Result<TermId> {
        if !self.cursor.eat("{") {
            return Err(self.cursor.expected("an operand"));
        }
        let at = self.cursor.at();
        let value = self.expression()?;
        if self.asks(value) {
            return Err(at.mistake("a constant cannot depend on what an analysis knows"));
        }
        self.cursor.expect("}")?;
        Ok(value)
    }

    pub(super) fn number(&mut self) -> Option<Kind> {
        let negative = self.cursor.peek() == "-";
        let text = self.cursor.ahead(negative.into());
        let sign = if negative { -1 } else { 1 };
        let number = match text {
            "SMIN" | "SMAX" | "false" | "true" if negative => return None,
            "SMIN" => Kind::SignedMin,
            "SMAX" => Kind::SignedMax,
            "false" => Kind::Literal(0),
            "true" => Kind::Literal(1),
            _ if !text.starts_with(|c: char| c.is_ascii_digit()) => return None,
            _ if text.contains('.') => {
                Kind::Real(text.parse::<f64>().ok().filter(|real| real.is_finite())? * sign as f64)
            }
            _ => Kind::Literal(text.parse::<i64>().ok()? * sign),
        };
        self.cursor.eat("-");
        self.cursor.advance();
        Some(number)
    }
}

/// `%x` names a value; `C`, `C1`, `C2` name constants.
pub(super) fn is_name(word: &str) -> bool {
    word.starts_with('%')
        || word.strip_prefix('C').is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_digit()))
}

fn abbreviation(word: &str) -> Option<(Op, &'static [Slot])> {
    use Slot::{Fixed, Written};
    Some(match word {
        "not" => (Op::Xor, &[Written, Fixed(-1)]),
        "neg" => (Op::Sub, &[Fixed(0), Written]),
        "andthen" => (Op::Select, &[Written, Written, Fixed(0)]),
        "orelse" => (Op::Select, &[Written, Fixed(-1), Written]),
        _ => return None,
    })
}
