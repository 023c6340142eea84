//! Random functions of a small language, and the one walk that gives them to either builder.
//!
//! Each is `fn(table: *mut i64, n: i64) -> i64`, with variables, branches, loops of `n` rounds, loads,
//! stores and calls of the host.

use fastrand::Rng;

/// The number of words in the table.
pub const TABLE: usize = 256;

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
}

#[derive(Clone, Copy)]
pub enum Relation {
    Less,
    Below,
    Equal,
}

enum Expression {
    Variable(usize),
    Constant(i64),
    Binary(Operator, Box<[Expression; 2]>),
    /// The word at a constant index, or at any index modulo the table's size.
    Load(Box<Expression>),
    Select(Box<(Condition, [Expression; 2])>),
    Call(Box<Expression>),
}

struct Condition(Relation, [Expression; 2]);

enum Statement {
    Assign(usize, Expression),
    Store(Expression, Expression),
    If(Condition, [Vec<Statement>; 2]),
    /// With the variable that counts.
    Loop(usize, Vec<Statement>),
}

pub struct Program {
    /// How many variables the statements assign. The loop counters follow them.
    variables: usize,
    body: Vec<Statement>,
}

const MAX_LOOP_DEPTH: usize = 2;

struct Generator {
    rng: Rng,
    variables: usize,
    /// The instructions that are still to be made.
    left: isize,
    loop_depth: usize,
}

impl Generator {
    fn leaf(&mut self) -> Expression {
        Expression::Variable(self.rng.usize(..self.variables + self.loop_depth))
    }

    fn index(&mut self) -> Expression {
        let is_constant = self.rng.bool();
        self.left -= if is_constant { 2 } else { 3 };
        if is_constant { Expression::Constant(self.rng.i64(0..TABLE as i64)) } else { self.leaf() }
    }

    fn expression(&mut self, depth: u32) -> Expression {
        use Operator::*;
        if depth == 0 || self.left < 2 {
            return self.leaf();
        }
        match self.rng.u8(..40) {
            0..6 => self.leaf(),
            6..13 => Expression::Load(self.index().into()),
            13..15 => {
                self.left -= 1;
                Expression::Select((self.condition(0), [self.expression(depth - 1), self.leaf()]).into())
            }
            15 => {
                self.left -= 1;
                Expression::Call(self.expression(depth - 1).into())
            }
            _ => {
                self.left -= 1;
                let operator = self.rng.choice([Add, Add, Add, Sub, Mul, And, Or, Xor, Shl, Shr]).unwrap();
                let right = match operator {
                    Shl | Shr => Expression::Constant(self.rng.i64(1..32)),
                    _ if self.rng.bool() => Expression::Constant(self.rng.i64(2..1000)),
                    _ => self.expression(depth - 1),
                };
                Expression::Binary(operator, [self.expression(depth - 1), right].into())
            }
        }
    }

    fn condition(&mut self, depth: u32) -> Condition {
        self.left -= 1;
        let relation = self.rng.choice([Relation::Less, Relation::Below, Relation::Equal]).unwrap();
        Condition(relation, [self.expression(depth), Expression::Load(self.index().into())])
    }

    /// Statements of about `size` instructions.
    fn statements(&mut self, size: isize) -> Vec<Statement> {
        let (end, mut statements) = ((self.left - size).max(0), Vec::new());
        while self.left > end {
            let room = (self.left - end).min(self.rng.isize(8..60));
            statements.push(match self.rng.u8(..20) {
                0..2 if room >= 8 && self.loop_depth < MAX_LOOP_DEPTH => {
                    let counter = self.variables + self.loop_depth;
                    (self.left, self.loop_depth) = (self.left - 5, self.loop_depth + 1);
                    let body = self.statements(room - 5);
                    self.loop_depth -= 1;
                    Statement::Loop(counter, body)
                }
                2..5 if room >= 10 => {
                    self.left -= 3;
                    Statement::If(self.condition(1), [(); 2].map(|()| self.statements((room - 7) / 2)))
                }
                5..8 => Statement::Store(self.index(), self.expression(2)),
                _ => {
                    // The old value is used, so that little is dead.
                    self.left -= 1;
                    let variable = self.rng.usize(..self.variables);
                    let operator = self.rng.choice([Operator::Add, Operator::Sub, Operator::Xor]).unwrap();
                    let operands = [Expression::Variable(variable), self.expression(3)];
                    Statement::Assign(variable, Expression::Binary(operator, operands.into()))
                }
            });
        }
        statements
    }
}

/// What a front end needs of a builder.
pub trait Emit {
    type Value: Copy;
    type Block: Copy;

    fn rounds(&mut self) -> Self::Value;
    /// Variables are numbered from 0.
    fn declare_variable(&mut self);
    fn get(&mut self, variable: usize) -> Self::Value;
    fn set(&mut self, variable: usize, value: Self::Value);
    fn constant(&mut self, number: i64) -> Self::Value;
    fn binary(&mut self, operator: Operator, a: Self::Value, b: Self::Value) -> Self::Value;
    fn compare(&mut self, relation: Relation, a: Self::Value, b: Self::Value) -> Self::Value;
    fn select(&mut self, condition: Self::Value, a: Self::Value, b: Self::Value) -> Self::Value;
    fn load(&mut self, index: Index<Self::Value>) -> Self::Value;
    fn store(&mut self, index: Index<Self::Value>, value: Self::Value);
    fn call_host(&mut self, argument: Self::Value) -> Self::Value;
    fn block(&mut self) -> Self::Block;
    fn enter(&mut self, block: Self::Block);
    /// Says that every branch to the block has been made.
    fn seal(&mut self, block: Self::Block);
    fn jump(&mut self, target: Self::Block);
    fn branch(&mut self, condition: Self::Value, yes: Self::Block, no: Self::Block);
    fn leave(&mut self, result: Self::Value);
}

/// A place in the table.
pub enum Index<V> {
    Constant(i64),
    Computed(V),
}

impl Program {
    /// A function of about `size` instructions, not counting constants and phis.
    pub fn new(seed: u64, size: usize) -> Self {
        let variables = (size / 10).clamp(2, 10);
        let left = (size - variables) as isize;
        let body = Generator { rng: Rng::with_seed(seed), variables, left, loop_depth: 0 }.statements(left);
        Self { variables, body }
    }

    pub fn emit(&self, out: &mut impl Emit) {
        (0..self.variables + MAX_LOOP_DEPTH).for_each(|_| out.declare_variable());
        for variable in 0..self.variables {
            let first = if variable % 2 == 0 { out.rounds() } else { out.constant(variable as i64) };
            out.set(variable, first);
        }
        statements(&self.body, out);
        let first = out.get(0);
        let sum = (1..self.variables).fold(first, |sum, variable| {
            let value = out.get(variable);
            out.binary(Operator::Add, sum, value)
        });
        out.leave(sum);
    }
}

fn index<E: Emit>(index: &Expression, out: &mut E) -> Index<E::Value> {
    if let &Expression::Constant(number) = index {
        return Index::Constant(number);
    }
    let (index, mask) = (value(index, out), out.constant(TABLE as i64 - 1));
    Index::Computed(out.binary(Operator::And, index, mask))
}

fn condition<E: Emit>(Condition(relation, operands): &Condition, out: &mut E) -> E::Value {
    let [a, b] = operands.each_ref().map(|operand| value(operand, out));
    out.compare(*relation, a, b)
}

fn value<E: Emit>(expression: &Expression, out: &mut E) -> E::Value {
    match expression {
        &Expression::Variable(variable) => out.get(variable),
        &Expression::Constant(number) => out.constant(number),
        Expression::Binary(operator, operands) => {
            let [a, b] = operands.each_ref().map(|operand| value(operand, out));
            out.binary(*operator, a, b)
        }
        Expression::Load(place) => {
            let place = index(place, out);
            out.load(place)
        }
        Expression::Select(parts) => {
            let (condition, [a, b]) =
                (condition(&parts.0, out), parts.1.each_ref().map(|arm| value(arm, out)));
            out.select(condition, a, b)
        }
        Expression::Call(argument) => {
            let argument = value(argument, out);
            out.call_host(argument)
        }
    }
}

fn statements(list: &[Statement], out: &mut impl Emit) {
    for statement in list {
        match statement {
            Statement::Assign(variable, expression) => {
                let value = value(expression, out);
                out.set(*variable, value);
            }
            Statement::Store(place, expression) => {
                let (value, place) = (value(expression, out), index(place, out));
                out.store(place, value);
            }
            Statement::If(test, arms) => {
                let (test, [yes, no, after]) = (condition(test, out), [(); 3].map(|()| out.block()));
                out.branch(test, yes, no);
                for (block, arm) in [yes, no].into_iter().zip(arms) {
                    out.seal(block);
                    out.enter(block);
                    statements(arm, out);
                    out.jump(after);
                }
                out.seal(after);
                out.enter(after);
            }
            Statement::Loop(counter, body) => {
                let (zero, [header, inside, after]) = (out.constant(0), [(); 3].map(|()| out.block()));
                out.set(*counter, zero);
                out.jump(header);
                out.enter(header);
                let (round, rounds) = (out.get(*counter), out.rounds());
                let more = out.compare(Relation::Less, round, rounds);
                out.branch(more, inside, after);
                out.seal(inside);
                out.enter(inside);
                statements(body, out);
                let one = out.constant(1);
                let next = out.binary(Operator::Add, round, one);
                out.set(*counter, next);
                out.jump(header);
                [header, after].into_iter().for_each(|block| out.seal(block));
                out.enter(after);
            }
        }
    }
}
