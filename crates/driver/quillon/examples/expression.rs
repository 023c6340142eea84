//! An expression JIT, as in a query engine: one formula becomes a loop over a column of numbers.
//!
//!     cargo run --example expression -- 'sqrt(x * x + 9) / 2' 0 4 40
#![allow(unsafe_code, reason = "it calls the code that it compiles")]

use std::error::Error;
use std::iter::Peekable;
use std::str::Chars;

use quillon::frontend::{BinaryOp, FunctionBuilder, IntPredicate, Intrinsic, ModuleBuilder, Type, Value};
use quillon::{Jit, OptLevel, Options};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The operators, from the loosest to the tightest.
const OPERATORS: [[(char, BinaryOp); 2]; 2] =
    [[('+', BinaryOp::FAdd), ('-', BinaryOp::FSub)], [('*', BinaryOp::FMul), ('/', BinaryOp::FDiv)]];
const MAX_DEPTH: usize = 200;

/// A function of the host that formulas can call.
extern "C" fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Makes instructions as it reads, so there is no syntax tree.
struct Reader<'a, 'm> {
    text: Peekable<Chars<'a>>,
    b: &'a mut FunctionBuilder<'m>,
    x: Value,
    sigmoid: quillon::ir::GlobalId,
}

impl Reader<'_, '_> {
    fn take_while(&mut self, wanted: impl Fn(&char) -> bool) -> String {
        std::iter::from_fn(|| self.text.next_if(&wanted)).collect()
    }

    fn accept(&mut self, symbol: char) -> bool {
        self.take_while(|c| c.is_whitespace());
        self.text.next_if_eq(&symbol).is_some()
    }

    fn operation(&mut self, level: usize, depth: usize) -> Result<Value> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand(depth + 1) };
        let mut left = self.operation(level + 1, depth)?;
        while let Some(&(_, op)) = operators.iter().find(|operator| self.accept(operator.0)) {
            let right = self.operation(level + 1, depth)?;
            left = self.b.binary(op, left, right);
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err("the formula is nested too deeply".into());
        } else if self.accept('-') {
            return self.operand(depth + 1).map(|value| self.b.neg(value));
        }
        let word = self.take_while(|&c| c.is_alphanumeric() || c == '.');
        if !self.accept('(') {
            let number = || word.parse().map_err(|_| format!("expected `x` or a number, not `{word}`"));
            return Ok(if word == "x" { self.x } else { self.b.float(Type::F64, number()?) });
        }
        let inner = self.operation(0, depth)?;
        match word.as_str() {
            _ if !self.accept(')') => Err("expected `)`".into()),
            "" => Ok(inner),
            "sqrt" => Ok(self.b.intrinsic(Intrinsic::Sqrt, Type::F64, &[inner])),
            "abs" => Ok(self.b.intrinsic(Intrinsic::FAbs, Type::F64, &[inner])),
            "sigmoid" => Ok(self.b.call(self.sigmoid, &[inner])),
            _ => Err(format!("there is no function `{word}`").into()),
        }
    }
}

/// A function that replaces each number of a column with the formula's value. Dropping it frees its code.
fn compile(jit: &Jit, formula: &str) -> Result<impl Fn(&mut [f64]) + use<>> {
    let mut module = ModuleBuilder::new();
    let sigmoid = module.declare("sigmoid", Type::F64, &[Type::F64])?;
    let apply = module.declare("apply", Type::VOID, &[Type::PTR, Type::I64])?;
    let mut b = module.define(apply)?;
    let (column, len, row) = (b.param(0), b.param(1), b.variable("row", Type::I64));
    let [test, body, done] = ["test", "body", "done"].map(|name| b.block(name));
    b.set(row, b.int(Type::I64, 0));
    b.jump(test);

    b.switch_to(test);
    let index = b.get(row);
    let more = b.icmp(IntPredicate::Ult, index, len);
    b.branch(more, body, done);

    b.switch_to(body);
    let cell = b.element(Type::F64, column, index);
    let mut reader =
        Reader { text: formula.chars().peekable(), x: b.load(Type::F64, cell), b: &mut b, sigmoid };
    let value = reader.operation(0, 0)?;
    if let Some(extra) = reader.text.next() {
        return Err(format!("expected an operator, not `{extra}`").into());
    }
    b.store(value, cell);
    let next = b.binary(BinaryOp::Add, index, b.int(Type::I64, 1));
    b.set(row, next);
    b.jump(test);

    b.switch_to(done);
    b.ret(None);
    b.finish()?;

    // Safety: the module has no constructors, and its loop stays inside the column.
    let code = unsafe { jit.compile(module.finish()?, OptLevel::O2)? };
    let apply = code.function::<fn(*mut f64, usize)>("apply")?;
    Ok(move |column: &mut [f64]| unsafe { apply.call(column.as_mut_ptr(), column.len()) })
}

fn new_jit() -> Jit {
    let jit = Jit::new(Options::default());
    jit.linker.define("sigmoid", sigmoid as *const ());
    jit
}

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let apply = compile(&new_jit(), &args.next().ok_or("usage: expression FORMULA NUMBER...")?)?;
    let mut column = args.map(|arg| Ok(arg.parse()?)).collect::<Result<Vec<f64>>>()?;
    apply(&mut column);
    column.iter().for_each(|value| println!("{value}"));
    Ok(())
}

#[test]
fn a_formula_is_applied_to_each_row() {
    let input: Vec<_> = (-20..21).map(f64::from).collect();
    let mut column = input.clone();
    compile(&new_jit(), "sqrt(x * x + 9) / 2 - -sigmoid(abs(x - 1.5))").unwrap()(&mut column);
    let expected = input.iter().map(|x| (x * x + 9.0).sqrt() / 2.0 + sigmoid((x - 1.5).abs()));
    assert_eq!(column, expected.collect::<Vec<_>>());
    assert_eq!(compile(&new_jit(), "x ^ 2").err().unwrap().to_string(), "expected an operator, not `^`");
}
