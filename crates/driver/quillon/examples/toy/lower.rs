//! From Toy's syntax tree to Quillon's IR. Every value is an `i64`.

use std::collections::HashMap;

use quillon::frontend::{
    BinaryOp, Block, CSignature, CType, CastOp, FunctionBuilder, GlobalId, IntPredicate, Linkage,
    ModuleBuilder, SourceFile, SourceLocation, Type, Value, Variable,
};
use quillon::ir::Module;

use crate::syntax::{Action, Expression, Function, Result, Statement, Token};

/// What all the functions of a program share.
struct Program<'a> {
    path: &'a str,
    file: SourceFile,
    /// Each function, with its number of parameters.
    functions: HashMap<&'a str, (GlobalId, usize)>,
    printf: GlobalId,
    errx: GlobalId,
}

pub fn lower(path: &str, functions: &[Function<'_>]) -> Result<Module> {
    let mut module = ModuleBuilder::new();
    let printf = module.declare_c("printf", &CSignature::variadic(Some(CType::INT), [CType::POINTER]))?;
    let errx = module.declare_c("errx", &CSignature::variadic(None, [CType::INT, CType::POINTER]))?;
    let mut program =
        Program { path, file: module.source_file(path), functions: HashMap::new(), printf, errx };

    for Function { name, params, .. } in functions {
        if program.functions.contains_key(name.text) {
            return name.error(path, format!("`{}` is defined twice", name.text));
        }
        let id = module.declare(&format!("toy_{}", name.text), Type::I64, &vec![Type::I64; params.len()])?;
        module.global_mut(id).linkage = Linkage::Internal;
        program.functions.insert(name.text, (id, params.len()));
    }
    for function in functions {
        let b = module.define(program.functions[function.name.text].0)?;
        Lowering { program: &program, b, scope: Vec::new() }.function(function)?;
    }

    let Some(&(start, 0)) = program.functions.get("main") else {
        return Err(format!("{path}: there is no `fn main()`").into());
    };
    let main = module.declare_c("main", &CSignature::new(Some(CType::INT), []))?;
    let mut b = module.define(main)?;
    let result = b.call(start, &[]);
    let status = b.cast(CastOp::Trunc, result, Type::I32);
    b.ret(Some(status));
    b.finish()?;
    Ok(module.finish()?)
}

struct Lowering<'a> {
    program: &'a Program<'a>,
    b: FunctionBuilder<'a>,
    scope: Vec<(&'a str, Variable)>,
}

impl<'a> Lowering<'a> {
    fn function(mut self, function: &'a Function<'a>) -> Result<()> {
        self.locate(function.name);
        for (index, &name) in function.params.iter().enumerate() {
            self.bind(name, self.b.param(index));
        }
        self.block(&function.body)?;
        self.b.ret(Some(self.b.int(Type::I64, 0)));
        Ok(self.b.finish()?)
    }

    fn locate(&mut self, Token { line, column, .. }: Token<'_>) {
        self.b.set_location(SourceLocation { file: self.program.file, line, column });
    }

    fn bind(&mut self, name: Token<'a>, value: Value) {
        let variable = self.b.variable(name.text, Type::I64);
        self.b.set(variable, value);
        self.scope.push((name.text, variable));
    }

    fn variable(&self, name: Token<'_>) -> Result<Variable> {
        match self.scope.iter().rfind(|entry| entry.0 == name.text) {
            Some(entry) => Ok(entry.1),
            None => name.error(self.program.path, format!("there is no variable `{}`", name.text)),
        }
    }

    fn block(&mut self, statements: &'a [Statement<'a>]) -> Result<()> {
        let outer = self.scope.len();
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.scope.truncate(outer);
        Ok(())
    }

    /// Fills `block` with statements, and then goes to `next`.
    fn arm(&mut self, block: Block, statements: &'a [Statement<'a>], next: Block) -> Result<()> {
        self.b.switch_to(block);
        self.block(statements)?;
        self.b.jump(next);
        Ok(())
    }

    fn branch(&mut self, value: Value, if_not_zero: Block, if_zero: Block) {
        let condition = self.b.icmp(IntPredicate::Ne, value, self.b.int(Type::I64, 0));
        self.b.branch(condition, if_not_zero, if_zero);
    }

    fn statement(&mut self, statement: &'a Statement<'a>) -> Result<()> {
        self.locate(statement.start);
        if let Action::While(statements) = &statement.action {
            let [test, body, done] = ["test", "body", "done"].map(|name| self.b.block(name));
            self.b.jump(test);
            self.b.switch_to(test);
            let value = self.expression(&statement.value)?;
            self.branch(value, body, done);
            self.arm(body, statements, test)?;
            self.b.switch_to(done);
            return Ok(());
        }
        let value = self.expression(&statement.value)?;
        match &statement.action {
            Action::Let(name) => self.bind(*name, value),
            Action::Assign(name) => self.b.set(self.variable(*name)?, value),
            Action::If(then, otherwise) => {
                let [yes, no, join] = ["then", "else", "join"].map(|name| self.b.block(name));
                self.branch(value, yes, no);
                self.arm(yes, then, join)?;
                self.arm(no, otherwise, join)?;
                self.b.switch_to(join);
            }
            Action::Return => {
                self.b.ret(Some(value));
                // Whatever follows goes to a block that nothing leads to.
                let dead = self.b.block("dead");
                self.b.switch_to(dead);
            }
            Action::Print => {
                let format = self.b.module().string("%ld\n");
                self.b.call_variadic(self.program.printf, &[format.into()], &[(CType::LONG, value)]);
            }
            Action::Evaluate | Action::While(_) => {}
        }
        Ok(())
    }

    fn expression(&mut self, expression: &Expression<'_>) -> Result<Value> {
        Ok(match expression {
            Expression::Number(number) => self.b.int(Type::I64, *number),
            Expression::Variable(name) => self.b.get(self.variable(*name)?),
            Expression::Call(name, args) => {
                let found = self.program.functions.get(name.text).filter(|function| function.1 == args.len());
                let Some(&(callee, _)) = found else {
                    let message =
                        format!("there is no function `{}` of {} parameters", name.text, args.len());
                    return name.error(self.program.path, message);
                };
                let args = args.iter().map(|arg| self.expression(arg)).collect::<Result<Vec<_>>>()?;
                self.b.call(callee, &args)
            }
            Expression::Binary(operator, operands) => {
                let (left, right) = (self.expression(&operands[0])?, self.expression(&operands[1])?);
                self.binary(*operator, left, right)
            }
        })
    }

    fn binary(&mut self, operator: Token<'_>, left: Value, right: Value) -> Value {
        self.locate(operator);
        let predicate = match operator.text {
            "+" => return self.b.binary(BinaryOp::Add, left, right),
            "-" => return self.b.binary(BinaryOp::Sub, left, right),
            "*" => return self.b.binary(BinaryOp::Mul, left, right),
            "/" => return self.divide(operator, BinaryOp::SDiv, left, right),
            "%" => return self.divide(operator, BinaryOp::SRem, left, right),
            "==" => IntPredicate::Eq,
            "!=" => IntPredicate::Ne,
            "<" => IntPredicate::Slt,
            "<=" => IntPredicate::Sle,
            ">" => IntPredicate::Sgt,
            _ => IntPredicate::Sge,
        };
        let holds = self.b.icmp(predicate, left, right);
        self.b.cast(CastOp::ZExt, holds, Type::I64)
    }

    /// In the IR, dividing by zero or the least number by -1 is undefined. Toy stops with a message.
    fn divide(&mut self, operator: Token<'_>, op: BinaryOp, left: Value, right: Value) -> Value {
        let b = &mut self.b;
        let [by_zero, by_minus_one, of_least] = [(right, 0), (right, -1), (left, i64::MIN)]
            .map(|(value, number)| b.icmp(IntPredicate::Eq, value, b.int(Type::I64, number)));
        let overflows = b.binary(BinaryOp::And, by_minus_one, of_least);
        let (is_bad, bad, good) =
            (b.binary(BinaryOp::Or, by_zero, overflows), b.block("bad"), b.block("good"));
        b.branch(is_bad, bad, good);

        b.switch_to(bad);
        let format = b.module().string(format!("line {}: cannot divide %ld by %ld", operator.line));
        let operands = [(CType::LONG, left), (CType::LONG, right)];
        b.call_variadic(self.program.errx, &[b.int(Type::I32, 1), format.into()], &operands);
        b.unreachable();

        b.switch_to(good);
        b.binary(op, left, right)
    }
}
