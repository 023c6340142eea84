//! Quillon's side: a module for each function, which its builder always verifies.

use quillon::frontend::{Block, FunctionBuilder, ModuleBuilder, Value, Variable};
use quillon::ir::{BinaryOp, GlobalId, IntPredicate, Module, Type};
use quillon::jit::Code;
use quillon::{Jit, OptLevel, Options};

use crate::program::{Emit, Index, Operator, Program, Relation};
use crate::{Compiler, Entry, host};

pub struct Quillon {
    jit: Jit,
    level: OptLevel,
    kept: Vec<Code>,
}

impl Quillon {
    pub fn new(level: OptLevel) -> Self {
        let jit = Jit::new(Options { skip_verification: true, ..Options::default() });
        jit.linker.define("host", host as *const ());
        Self { jit, level, kept: Vec::new() }
    }

    pub fn free(&mut self) {
        self.kept.clear();
    }
}

pub fn module(program: &Program) -> Module {
    let mut module = ModuleBuilder::new();
    let id = module.declare("f", Type::I64, &[Type::PTR, Type::I64]).unwrap();
    let mut out = Out { builder: module.define(id).unwrap(), variables: Vec::with_capacity(16), host: None };
    program.emit(&mut out);
    out.builder.finish().unwrap();
    module.finish().unwrap()
}

impl Compiler for Quillon {
    fn compile(&mut self, program: &Program) -> Entry {
        let code = unsafe { self.jit.compile(module(program), self.level) }.unwrap();
        let entry = unsafe { std::mem::transmute::<*mut (), Entry>(code.address("f").unwrap()) };
        self.kept.push(code);
        entry
    }
}

struct Out<'a> {
    builder: FunctionBuilder<'a>,
    variables: Vec<Variable>,
    host: Option<GlobalId>,
}

impl Out<'_> {
    fn address(&mut self, index: Index<Value>) -> Value {
        let index = match index {
            Index::Constant(number) => self.constant(number),
            Index::Computed(value) => value,
        };
        self.builder.element(Type::I64, self.builder.param(0), index)
    }
}

impl Emit for Out<'_> {
    type Value = Value;
    type Block = Block;

    fn rounds(&mut self) -> Value {
        self.builder.param(1)
    }

    fn declare_variable(&mut self) {
        self.variables.push(self.builder.variable("", Type::I64));
    }

    fn get(&mut self, variable: usize) -> Value {
        self.builder.get(self.variables[variable])
    }

    fn set(&mut self, variable: usize, value: Value) {
        self.builder.set(self.variables[variable], value);
    }

    fn constant(&mut self, number: i64) -> Value {
        self.builder.int(Type::I64, number)
    }

    fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        use BinaryOp::*;
        self.builder.binary([Add, Sub, Mul, And, Or, Xor, Shl, LShr][operator as usize], a, b)
    }

    fn compare(&mut self, relation: Relation, a: Value, b: Value) -> Value {
        self.builder.icmp([IntPredicate::Slt, IntPredicate::Ult, IntPredicate::Eq][relation as usize], a, b)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.builder.select(condition, a, b)
    }

    fn load(&mut self, index: Index<Value>) -> Value {
        let address = self.address(index);
        self.builder.load(Type::I64, address)
    }

    fn store(&mut self, index: Index<Value>, value: Value) {
        let address = self.address(index);
        self.builder.store(value, address);
    }

    fn call_host(&mut self, argument: Value) -> Value {
        let declare = || self.builder.module().declare("host", Type::I64, &[Type::I64]).unwrap();
        let host = *self.host.get_or_insert_with(declare);
        self.builder.call(host, &[argument])
    }

    fn block(&mut self) -> Block {
        self.builder.block("")
    }

    fn enter(&mut self, block: Block) {
        self.builder.switch_to(block);
    }

    fn seal(&mut self, _: Block) {}

    fn jump(&mut self, target: Block) {
        self.builder.jump(target);
    }

    fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.builder.branch(condition, yes, no);
    }

    fn leave(&mut self, result: Value) {
        self.builder.ret(Some(result));
    }
}
