//! The syntax of Toy. Nothing here knows of Quillon.

/// The operators, from the loosest to the tightest.
const PRECEDENCE: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];
/// Parsing and lowering recurse, so trees may only be this deep.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
    pub column: u32,
}

pub enum Expression<'a> {
    Number(i64),
    Variable(Token<'a>),
    Call(Token<'a>, Vec<Expression<'a>>),
    Binary(Token<'a>, Box<[Expression<'a>; 2]>),
}

pub enum Action<'a> {
    Let(Token<'a>),
    Assign(Token<'a>),
    If(Vec<Statement<'a>>, Vec<Statement<'a>>),
    While(Vec<Statement<'a>>),
    Return,
    Print,
    Evaluate,
}

/// Each statement does something with one expression.
pub struct Statement<'a> {
    pub start: Token<'a>,
    pub value: Expression<'a>,
    pub action: Action<'a>,
}

pub struct Function<'a> {
    pub name: Token<'a>,
    pub params: Vec<Token<'a>>,
    pub body: Vec<Statement<'a>>,
}

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

impl Token<'_> {
    pub fn error<T>(self, path: &str, message: impl std::fmt::Display) -> Result<T> {
        Err(format!("{path}:{}:{}: {message}", self.line, self.column).into())
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The tokens, last first. An empty one marks the end.
fn tokens(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut end) = (Vec::new(), Token { text: "", line: 1, column: 1 });
    for (line, text) in (1..).zip(source.trim_start_matches('\u{feff}').lines()) {
        let code = text.split_once('#').map_or(text, |(code, _comment)| code);
        let mut rest = code.trim_start();
        while let Some(first) = rest.chars().next() {
            let len = match first {
                _ if is_in_word(first) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
                '=' | '!' | '<' | '>' if rest[1..].starts_with('=') => 2,
                _ => first.len_utf8(),
            };
            let column = (code.len() - rest.len() + 1) as u32;
            tokens.push(Token { text: &rest[..len], line, column });
            (end.line, end.column) = (line, column + len as u32);
            rest = rest[len..].trim_start();
        }
    }
    tokens.into_iter().chain([end]).rev().collect()
}

struct Parser<'a> {
    path: &'a str,
    tokens: Vec<Token<'a>>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.tokens.len() - 1]
    }

    fn accept(&mut self, text: &str) -> bool {
        self.tokens.pop_if(|token| token.text == text).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { self.peek().error(self.path, format!("expected `{text}`")) }
    }

    fn name(&mut self) -> Result<Token<'a>> {
        let name = self.tokens.pop_if(|token| token.text.starts_with(|c: char| c.is_ascii_alphabetic()));
        name.map_or_else(|| self.peek().error(self.path, "expected a name"), Ok)
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            self.peek().error(self.path, "this is nested too deeply")
        } else {
            Ok(())
        }
    }

    /// Items with commas between them, up to a `)`.
    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn expression(&mut self) -> Result<Expression<'a>> {
        self.operation(0)
    }

    fn operation(&mut self, level: usize) -> Result<Expression<'a>> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.operand() };
        let (outer, mut left) = (self.depth, self.operation(level + 1)?);
        while let Some(operator) = self.tokens.pop_if(|token| operators.contains(&token.text)) {
            self.deepen()?;
            left = Expression::Binary(operator, Box::new([left, self.operation(level + 1)?]));
        }
        self.depth = outer;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'a>> {
        self.deepen()?;
        if let Some(token) = self.tokens.pop_if(|token| token.text.starts_with(|c: char| c.is_ascii_digit()))
        {
            return token.text.parse().map(Expression::Number).or_else(|error| token.error(self.path, error));
        } else if self.accept("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        let name = self.name()?;
        Ok(if self.accept("(") {
            Expression::Call(name, self.list(Self::expression)?)
        } else {
            Expression::Variable(name)
        })
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        let start = self.peek();
        if self.accept("if") {
            let (value, then) = (self.expression()?, self.block()?);
            let otherwise = if self.accept("else") { self.block()? } else { Vec::new() };
            return Ok(Statement { start, value, action: Action::If(then, otherwise) });
        } else if self.accept("while") {
            return Ok(Statement { start, value: self.expression()?, action: Action::While(self.block()?) });
        }
        let assigns = matches!(self.tokens[..], [.., Token { text: "=", .. }, _]);
        let action = match start.text {
            _ if assigns => Action::Assign(self.name()?),
            "let" => self.expect("let").and_then(|()| self.name()).map(Action::Let)?,
            "return" => self.expect("return").map(|()| Action::Return)?,
            "print" => self.expect("print").map(|()| Action::Print)?,
            _ => Action::Evaluate,
        };
        if matches!(action, Action::Let(_) | Action::Assign(_)) {
            self.expect("=")?;
        }
        let value = self.expression()?;
        self.expect(";").map(|()| Statement { start, value, action })
    }

    fn block(&mut self) -> Result<Vec<Statement<'a>>> {
        self.expect("{")?;
        self.deepen()?;
        let mut statements = Vec::new();
        while !self.accept("}") {
            statements.push(self.statement()?);
        }
        self.depth -= 1;
        Ok(statements)
    }
}

pub fn parse<'a>(path: &'a str, source: &'a str) -> Result<Vec<Function<'a>>> {
    let (mut parser, mut functions) = (Parser { path, tokens: tokens(source), depth: 0 }, Vec::new());
    while !parser.peek().text.is_empty() {
        parser.expect("fn")?;
        let name = parser.name()?;
        parser.expect("(")?;
        functions.push(Function { name, params: parser.list(Parser::name)?, body: parser.block()? });
    }
    Ok(functions)
}
