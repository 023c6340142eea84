//! Expressions: parsed to postfix form, and evaluated to `symbol - symbol + constant`.

use super::cursor::Cursor;
use super::operand::{Name, register, starts_att_registers};
use super::relocate::Modifier;
use super::source::Location;
use super::symbols::Meaning;
use super::{Assembler, Result, SymbolId};

/// How deep parentheses, unary operators and definitions in terms of other symbols may nest.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    OrNot,
    Xor,
    /// True for those of less, equal and greater that are set.
    Compare([bool; 3]),
    LogicalAnd,
    LogicalOr,
}

/// Spelling, operator, and precedence in general and within Intel operands. Longer spellings come first.
const OPERATORS: [(&str, Binary, [u8; 2]); 26] = [
    ("||", Binary::LogicalOr, [1, 1]),
    ("&&", Binary::LogicalAnd, [2, 2]),
    ("<<", Binary::ShiftLeft, [6, 7]),
    (">>", Binary::ShiftRight, [6, 7]),
    ("==", Binary::Compare([false, true, false]), [3, 6]),
    ("!=", Binary::Compare([true, false, true]), [3, 6]),
    ("<>", Binary::Compare([true, false, true]), [3, 6]),
    ("<=", Binary::Compare([true, true, false]), [3, 6]),
    (">=", Binary::Compare([false, true, true]), [3, 6]),
    ("<", Binary::Compare([true, false, false]), [3, 6]),
    (">", Binary::Compare([false, false, true]), [3, 6]),
    ("+", Binary::Add, [4, 8]),
    ("-", Binary::Subtract, [4, 8]),
    ("|", Binary::Or, [5, 3]),
    ("!", Binary::OrNot, [5, 3]),
    ("^", Binary::Xor, [5, 4]),
    ("&", Binary::And, [5, 5]),
    ("*", Binary::Multiply, [6, 9]),
    ("/", Binary::Divide, [6, 9]),
    ("%", Binary::Remainder, [6, 9]),
    ("or", Binary::Or, [0, 3]),
    ("xor", Binary::Xor, [0, 4]),
    ("and", Binary::And, [0, 5]),
    ("shl", Binary::ShiftLeft, [0, 7]),
    ("shr", Binary::ShiftRight, [0, 7]),
    ("mod", Binary::Remainder, [0, 9]),
];

impl Binary {
    /// `None` for a division by zero.
    pub(super) fn apply(self, left: i64, right: i64) -> Option<i64> {
        let count = u32::try_from(right).unwrap_or(u32::MAX);
        Some(match self {
            Binary::Divide | Binary::Remainder if right == 0 => return None,
            Binary::Add => left.wrapping_add(right),
            Binary::Subtract => left.wrapping_sub(right),
            Binary::Multiply => left.wrapping_mul(right),
            Binary::Divide => left.wrapping_div(right),
            Binary::Remainder => left.wrapping_rem(right),
            Binary::ShiftLeft => left.unbounded_shl(count),
            Binary::ShiftRight => (left as u64).unbounded_shr(count) as i64,
            Binary::And => left & right,
            Binary::Or => left | right,
            Binary::OrNot => left | !right,
            Binary::Xor => left ^ right,
            Binary::Compare(holds) => -i64::from(holds[(left.cmp(&right) as i8 + 1) as usize]),
            Binary::LogicalAnd => (left != 0 && right != 0).into(),
            Binary::LogicalOr => (left != 0 || right != 0).into(),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Number(i64),
    Symbol(SymbolId, Option<Modifier>),
    /// Only while an Intel operand is being read.
    Register(Name),
    Binary(Binary),
}

/// A well-formed postfix expression; unary operators are spelt with binary ones.
#[derive(Clone, Debug)]
pub(super) struct Expr {
    pub steps: Vec<Step>,
    pub at: Location,
}

impl Expr {
    pub(super) fn number(value: i64, at: Location) -> Expr {
        Expr { steps: vec![Step::Number(value)], at }
    }

    pub(super) fn is_zero(&self) -> bool {
        matches!(*self.steps, [Step::Number(0)])
    }

    /// Makes this `self operator operand`.
    pub(super) fn then(&mut self, operator: Binary, operand: Step) {
        self.steps.extend([operand, Step::Binary(operator)]);
    }
}

/// `plus@modifier - minus + constant`.
#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub plus: Option<(SymbolId, Option<Modifier>)>,
    pub minus: Option<SymbolId>,
    pub constant: i64,
    /// The symbol that a relocation should name in place of `plus`, and how far it lies after `plus`.
    pub alias: Option<(SymbolId, i64)>,
}

impl Value {
    fn number(constant: i64) -> Value {
        Value { constant, ..Value::default() }
    }

    pub(super) fn as_number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.constant)
    }
}

pub(super) struct Parser<'a, 'text> {
    assembler: &'a mut Assembler,
    cursor: &'a mut Cursor<'text>,
    expr: Expr,
    /// Whether registers, brackets and Intel's operators are allowed.
    intel: bool,
    pub saw_brackets: bool,
}

impl<'a, 'text> Parser<'a, 'text> {
    pub(super) fn new(assembler: &'a mut Assembler, cursor: &'a mut Cursor<'text>, intel: bool) -> Self {
        let expr = Expr { steps: Vec::new(), at: cursor.at() };
        Parser { assembler, cursor, expr, intel, saw_brackets: false }
    }

    pub(super) fn parse(&mut self) -> Result<Expr> {
        self.binary(1, 0)?;
        Ok(Expr { steps: std::mem::take(&mut self.expr.steps), at: self.expr.at })
    }

    fn operator(&mut self, weakest: u8) -> Option<(Binary, u8)> {
        // `8[rax]` and `[rax][rbx]` are sums.
        let (spelling, ahead) = if self.intel && self.cursor.peek() == Some(b'[') {
            ("+", *self.cursor)
        } else {
            OPERATORS.iter().find_map(|&(spelling, _, [general, _])| {
                let mut ahead = *self.cursor;
                let found =
                    if general == 0 { self.intel && ahead.eat_word(spelling) } else { ahead.eat(spelling) };
                found.then_some((spelling, ahead))
            })?
        };
        let &(_, operator, precedences) = OPERATORS.iter().find(|(known, ..)| *known == spelling)?;
        let precedence = precedences[usize::from(self.intel)];
        (precedence >= weakest).then(|| {
            *self.cursor = ahead;
            (operator, precedence)
        })
    }

    fn binary(&mut self, weakest: u8, depth: usize) -> Result {
        self.unary(depth)?;
        while let Some((operator, precedence)) = self.operator(weakest) {
            self.binary(precedence + 1, depth + 1)?;
            self.expr.steps.push(Step::Binary(operator));
        }
        Ok(())
    }

    fn unary(&mut self, depth: usize) -> Result {
        if depth > MAX_DEPTH {
            return Err(self.cursor.at().error(format!("the expression nests more than {MAX_DEPTH} deep")));
        }
        if !self.intel && starts_att_registers(*self.cursor) {
            // Inline assembly writes `8+%0`, which is `8+(%rax)` if the operand has no displacement.
            self.expr.steps.push(Step::Number(0));
        } else if self.cursor.eat("+") {
            self.unary(depth + 1)?;
        } else if self.cursor.eat("-") {
            self.expr.steps.push(Step::Number(0));
            self.unary(depth + 1)?;
            self.expr.steps.push(Step::Binary(Binary::Subtract));
        } else if self.cursor.eat("~") || (self.intel && self.cursor.eat_word("not")) {
            self.unary(depth + 1)?;
            self.expr.then(Binary::Xor, Step::Number(-1));
        } else if self.cursor.eat("!") {
            self.unary(depth + 1)?;
            self.expr.then(Binary::Compare([false, true, false]), Step::Number(0));
            self.expr.then(Binary::And, Step::Number(1));
        } else if self.cursor.eat("(") {
            self.binary(1, depth + 1)?;
            self.cursor.expect(")")?;
        } else if self.intel && self.cursor.eat("[") {
            self.saw_brackets = true;
            self.binary(1, depth + 1)?;
            self.cursor.expect("]")?;
        } else {
            let atom = self.atom()?;
            self.expr.steps.push(atom);
        }
        Ok(())
    }

    fn atom(&mut self) -> Result<Step> {
        if self.intel
            && let Some(name) = register(self.cursor)
        {
            return Ok(Step::Register(name));
        }
        let start = *self.cursor;
        let symbol = match self.cursor.peek() {
            Some(b'\'') => return Ok(Step::Number(self.cursor.character_constant()?.into())),
            Some(b'0'..=b'9') => {
                let word = self.cursor.word();
                let label = |ending| word.strip_suffix(ending)?.parse::<u64>().ok();
                match (label('b'), label('f')) {
                    (Some(number), _) => self.assembler.symbols.label_before(number, start.at())?,
                    (_, Some(number)) => self.assembler.symbols.label_after(number, start.at()),
                    _ => {
                        return number(word)
                            .map(Step::Number)
                            .ok_or_else(|| start.expected("a 64-bit number"));
                    }
                }
            }
            _ => match self.cursor.name().map_err(|_| start.expected("an expression"))?.as_str() {
                "." => self.assembler.here(start.at()),
                name => match self.assembler.prelude.constants.get(name) {
                    Some(&value) => return Ok(Step::Number(value)),
                    None => self.assembler.symbols.named(name, start.at()),
                },
            },
        };
        if !self.cursor.eat("@") {
            return Ok(Step::Symbol(symbol, None));
        }
        let modifier = self.cursor.keyword(Modifier::from_name);
        Ok(Step::Symbol(symbol, Some(modifier.ok_or_else(|| self.cursor.expected("a relocation name"))?)))
    }
}

fn number(word: &str) -> Option<i64> {
    let word = word.to_ascii_lowercase();
    let (digits, radix) = match (word.strip_suffix('h'), word.split_at_checked(2)) {
        (Some(digits), _) | (_, Some(("0x", digits))) => (digits, 16),
        (_, Some(("0b", digits))) => (digits, 2),
        _ => (word.as_str(), if word.starts_with('0') { 8 } else { 10 }),
    };
    // Headers shared with C leave its suffixes on numbers.
    u64::from_str_radix(digits.trim_end_matches(['u', 'l']), radix).ok().map(|value| value as i64)
}

impl Assembler {
    pub(super) fn expr(&mut self, cursor: &mut Cursor) -> Result<Expr> {
        Parser::new(self, cursor, false).parse()
    }

    /// Reads an expression whose value is known by now.
    pub(super) fn constant(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let expr = self.expr(cursor)?;
        self.number(&expr)
    }

    pub(super) fn number(&self, expr: &Expr) -> Result<i64> {
        self.evaluate(expr)?.as_number().ok_or_else(|| expr.at.error("expected a constant"))
    }

    /// The value if it is a number already. Any error recurs when the expression is finally evaluated.
    pub(super) fn known(&self, expr: &Expr) -> Option<i64> {
        self.evaluate(expr).ok()?.as_number()
    }

    pub(super) fn evaluate(&self, expr: &Expr) -> Result<Value> {
        self.evaluate_within(expr, 0)
    }

    fn evaluate_within(&self, expr: &Expr, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(expr.at.error(format!("the definition is circular or more than {MAX_DEPTH} deep")));
        }
        self.spend(expr.steps.len(), expr.at)?;
        let mut stack = Vec::new();
        for &step in &expr.steps {
            let value = match step {
                Step::Number(constant) => Value::number(constant),
                Step::Symbol(symbol, modifier) => self.symbol_value(symbol, modifier, depth)?,
                Step::Register(_) => return Err(expr.at.error("a register is not allowed here")),
                Step::Binary(operator) => {
                    let (right, left) = (stack.pop().unwrap_or_default(), stack.pop().unwrap_or_default());
                    self.combine(left, operator, right).map_err(|message| expr.at.error(message))?
                }
            };
            stack.push(value);
        }
        Ok(stack.pop().unwrap_or_default())
    }

    /// Replaces an equated symbol by its definition.
    fn symbol_value(&self, symbol: SymbolId, modifier: Option<Modifier>, depth: usize) -> Result<Value> {
        let Meaning::Equated(definition) = &self.symbols[symbol].meaning else {
            return Ok(Value { plus: Some((symbol, modifier)), ..Value::default() });
        };
        let mut value = self.evaluate_within(definition, depth + 1)?;
        if let Some((target, own)) = &mut value.plus {
            *own = modifier.or(*own);
            // The linker may bind an exported name elsewhere, and gives each name its own table entries.
            let needs_name = !self.symbols.is_local(symbol) || modifier.is_some();
            if needs_name && value.minus.is_none() && self.symbols.position(*target).is_some() {
                value.alias = Some((symbol, value.constant));
            }
        }
        Ok(value)
    }

    fn combine(
        &self,
        left: Value,
        operator: Binary,
        right: Value,
    ) -> std::result::Result<Value, &'static str> {
        const TOO_COMPLEX: &str = "the expression is neither a constant nor a symbol plus a constant";
        let mut constant = operator.apply(left.constant, right.constant);
        let (mut plus, mut minus) = match (operator, right.plus) {
            (Binary::Add, _) => ([left.plus, right.plus], [left.minus, right.minus]),
            (Binary::Subtract, None | Some((_, None))) => (
                [left.plus, right.minus.map(|symbol| (symbol, None))],
                [left.minus, right.plus.map(|(symbol, _)| symbol)],
            ),
            _ if left.as_number().is_some() && right.as_number().is_some() => ([None; 2], [None; 2]),
            _ => return Err(TOO_COMPLEX),
        };
        for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            if let (Some((to, None)), Some(from)) = (plus[i], minus[j])
                && let Some(distance) = self.distance(from, to)
            {
                constant = constant.map(|constant| constant.wrapping_add(distance));
                (plus[i], minus[j]) = (None, None);
            }
        }
        if plus.iter().all(Option::is_some) || minus.iter().all(Option::is_some) {
            return Err(TOO_COMPLEX);
        }
        let constant = constant.ok_or("division by zero")?;
        let alias = plus[0].and(left.alias).or(plus[1].and(right.alias).filter(|_| operator == Binary::Add));
        Ok(Value { plus: plus[0].or(plus[1]), minus: minus[0].or(minus[1]), constant, alias })
    }

    /// How far `to` lies after `from`, if that is known by now.
    fn distance(&self, from: SymbolId, to: SymbolId) -> Option<i64> {
        self.sections.distance(self.symbols.position(from)?, self.symbols.position(to)?)
    }
}
