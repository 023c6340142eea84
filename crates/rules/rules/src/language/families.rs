//! Writes out `for` blocks by substituting tokens, and tracks `stages` lines.

use quillon_arith::{FloatPredicate, IntPredicate};

use super::Stage;
use super::lexer::{Cursor, Line, MAX_TOKENS, Result, Token};

/// The most rules that one line may stand for.
const MAX_MEMBERS: usize = 256;

/// One rule with its family's variables replaced.
pub(super) struct Member<'a> {
    pub tokens: Vec<Token<'a>>,
    pub text: String,
    pub bindings: String,
    pub stages: Vec<Stage>,
}

/// Variables and the tokens they stand for.
type Bindings<'a> = Vec<(&'a str, Vec<&'a str>)>;

/// An open `for` block, with every combination of its own and the outer blocks' values.
struct Block<'a> {
    indent: u32,
    members: Vec<Bindings<'a>>,
}

pub(super) fn expand<'a>(lines: &[Line<'a>]) -> Result<Vec<Member<'a>>> {
    let mut stages = vec![Stage::Ir, Stage::Dag, Stage::Legal];
    let mut blocks: Vec<Block> = Vec::new();
    let mut members = Vec::new();
    let no_family = [Bindings::new()];
    for line in lines {
        blocks.retain(|block| block.indent < line.indent);
        let outer = blocks.last().map_or(&no_family[..], |block| &block.members);
        let mut cursor = Cursor::new(&line.tokens);
        let start = cursor.at();
        if cursor.eat("stages") {
            stages = parse_stages(&mut cursor)?;
        } else if cursor.eat("for") {
            let inner = parse_family(&mut cursor)?;
            if outer.len() * inner.len() > MAX_MEMBERS {
                return Err(start.mistake(format!("a family has at most {MAX_MEMBERS} members")));
            }
            let members =
                outer.iter().flat_map(|a| inner.iter().map(move |b| [&a[..], b].concat())).collect();
            blocks.push(Block { indent: line.indent, members });
        } else {
            for bindings in outer {
                let tokens = substitute(&line.tokens, bindings);
                if !(1..=MAX_TOKENS).contains(&tokens.len()) {
                    return Err(start.mistake(format!("a rule has between 1 and {MAX_TOKENS} tokens")));
                }
                let used = bindings.iter().filter(|(name, _)| line.tokens.iter().any(|t| t.text == *name));
                let shown: Vec<_> =
                    used.map(|(name, value)| format!("{name} = {}", value.join(" "))).collect();
                let (text, stages) = (line.text.clone(), stages.clone());
                members.push(Member { tokens, text, bindings: shown.join(", "), stages });
            }
        }
    }
    // A rule that does not use its block's variables is one rule, not several equal ones.
    let mut seen = std::collections::BTreeSet::new();
    members.retain(|member| seen.insert((member.tokens[0].at.line, member.bindings.clone())));
    Ok(members)
}

fn substitute<'a>(tokens: &[Token<'a>], bindings: &Bindings<'a>) -> Vec<Token<'a>> {
    let mut result = Vec::new();
    for token in tokens {
        match bindings.iter().rfind(|(name, _)| *name == token.text) {
            Some((_, value)) => result.extend(value.iter().map(|&text| Token { text, at: token.at })),
            None => result.push(*token),
        }
    }
    result
}

fn parse_stages(cursor: &mut Cursor) -> Result<Vec<Stage>> {
    let mut stages = Vec::new();
    loop {
        stages.push(match cursor.peek() {
            "ir" => Stage::Ir,
            "dag" => Stage::Dag,
            "legal" => Stage::Legal,
            "" if !stages.is_empty() => return Ok(stages),
            _ => return Err(cursor.expected("`ir`, `dag` or `legal`")),
        });
        cursor.advance();
    }
}

/// `OP in and or:` or `P, Q in (eq, ne) (ne, eq):`
fn parse_family<'a>(cursor: &mut Cursor<'_, 'a>) -> Result<Vec<Bindings<'a>>> {
    let mut names = vec![cursor.advance().text];
    while cursor.eat(",") {
        names.push(cursor.advance().text);
    }
    cursor.expect("in")?;
    let mut members = Vec::new();
    while members.is_empty() || !cursor.eat(":") {
        let at = cursor.at();
        let rows = match cursor.peek() {
            "" | ":" => return Err(cursor.expected("a value, then `:`")),
            "(" => vec![parse_tuple(cursor)?],
            _ => named_set(cursor.advance().text).into_iter().map(|word| vec![vec![word]]).collect(),
        };
        for row in rows {
            if row.len() != names.len() {
                return Err(at.mistake(format!("expected {} values, found {}", names.len(), row.len())));
            }
            members.push(names.iter().copied().zip(row).collect());
        }
    }
    cursor.expect_end()?;
    Ok(members)
}

fn parse_tuple<'a>(cursor: &mut Cursor<'_, 'a>) -> Result<Vec<Vec<&'a str>>> {
    cursor.expect("(")?;
    let (mut row, mut value) = (Vec::new(), Vec::new());
    loop {
        if cursor.peek().is_empty() {
            return Err(cursor.expected("`)`"));
        }
        match cursor.advance().text {
            "," => row.push(std::mem::take(&mut value)),
            ")" => {
                row.push(value);
                return Ok(row);
            }
            text => value.push(text),
        }
    }
}

/// The members of a predefined set of predicates, or just the word itself.
fn named_set(word: &str) -> Vec<&str> {
    let keep: fn(IntPredicate) -> bool = match word {
        "predicates" => |_| true,
        "orderings" => |predicate| !predicate.is_equality(),
        "signed" => IntPredicate::is_signed,
        "unsigned" => IntPredicate::is_unsigned,
        // `false` and `true` fold away before any rule sees them.
        "float_predicates" => return FloatPredicate::ALL[1..15].iter().map(|p| p.name()).collect(),
        _ => return vec![word],
    };
    IntPredicate::ALL.into_iter().filter(|&predicate| keep(predicate)).map(IntPredicate::name).collect()
}
