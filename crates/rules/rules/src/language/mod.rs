//! From the text of rules to typed terms. `docs/rules.md` describes the language.

mod expression;
mod families;
mod lexer;
mod parser;
mod typing;

use crate::tables::{Grant, Guard, Kind, Term, TermId};
use crate::{Flags, Op};

/// The text of one file of rules.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The file's name, for messages.
    pub name: &'a str,
    /// Its contents.
    pub text: &'a str,
}

/// A point in compilation at which rules run.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    /// `ir`: InstCombine.
    Ir,
    /// `dag`: the DAG combiner, before legalisation.
    Dag,
    /// `legal`: the DAG combiner, after legalisation.
    Legal,
}

/// A mistake in the text of a rule.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[error("{file}:{line}:{column}: {message}")]
pub struct Error {
    /// The name of the [`Source`].
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column in bytes, from 1.
    pub column: u32,
    /// What is wrong.
    pub message: String,
}

/// One parsed and typed rule, or one member of a family.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The file and line, which the members of a family share.
    pub location: String,
    /// The rule as written.
    pub text: String,
    /// Which member of its family this is, such as `OP = and`; empty outside a family.
    pub member: String,
    /// Where it runs.
    pub stages: Vec<Stage>,
    pub(crate) body: Body,
}

#[derive(Clone, Debug)]
pub(crate) struct Body {
    pub terms: Vec<Term>,
    pub pattern_len: usize,
    pub condition: Option<TermId>,
    pub result: TermId,
    pub guards: Vec<Guard>,
    pub grants: Vec<Grant>,
    /// The name that each pattern term was given, or nothing.
    pub names: Vec<String>,
    /// For each pattern term, the flags written with `?`.
    pub marked: Vec<Flags>,
    /// The pattern terms whose type is a float.
    pub floats: Vec<TermId>,
}

impl Body {
    pub(crate) fn term(&self, id: TermId) -> &Term {
        &self.terms[id.index()]
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = TermId> + use<> {
        (0..self.terms.len() as u8).map(TermId)
    }

    /// The operation of a matched or new node, and its operands.
    pub(crate) fn node(&self, id: TermId) -> Option<(Op, &[TermId])> {
        let term = self.term(id);
        match term.kind {
            Kind::Node(op, _) | Kind::Build(op) => Some((op, &term.operands[..op.arity()])),
            _ => None,
        }
    }
}

/// Parses and types every rule, writing families out.
pub fn parse(sources: &[Source]) -> Result<Vec<Rule>, Error> {
    let mut rules = Vec::new();
    for source in sources {
        parse_source(source, &mut rules).map_err(|lexer::Mistake { at, message }| Error {
            file: source.name.to_owned(),
            line: at.line,
            column: at.column,
            message,
        })?;
    }
    Ok(rules)
}

fn parse_source(source: &Source, rules: &mut Vec<Rule>) -> lexer::Result<()> {
    for member in families::expand(&lexer::lines(source.text)?)? {
        let at = member.tokens[0].at;
        rules.push(Rule {
            location: format!("{}:{}", source.name, at.line),
            text: member.text,
            member: member.bindings,
            stages: member.stages,
            body: typing::infer(parser::parse_rule(&member.tokens)?)
                .map_err(|message| at.mistake(message))?,
        });
    }
    Ok(())
}
