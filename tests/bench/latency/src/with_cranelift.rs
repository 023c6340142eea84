//! Cranelift's side: one module and one set of buffers for all functions, which is its quickest use.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Block, FuncRef, InstBuilder, MemFlagsData, Signature, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module, default_libcall_names};

use crate::program::{Emit, Index, Operator, Program, Relation};
use crate::{Compiler, Entry, host};

pub struct Cranelift {
    /// `None` only while it is freed.
    module: Option<JITModule>,
    context: Context,
    buffers: FunctionBuilderContext,
    signature: Signature,
    host: FuncId,
}

impl Cranelift {
    pub fn new(level: &str, verify: bool) -> Self {
        let flags = [("opt_level", level), ("enable_verifier", if verify { "true" } else { "false" })];
        let mut builder = JITBuilder::with_flags(&flags, default_libcall_names()).unwrap();
        builder.symbol("host", host as *const u8);
        let mut module = JITModule::new(builder);
        let mut signature = module.make_signature();
        signature.params.push(AbiParam::new(I64));
        signature.returns.push(AbiParam::new(I64));
        let host = module.declare_function("host", Linkage::Import, &signature).unwrap();
        signature.params.push(AbiParam::new(I64));
        let (context, buffers) = (module.make_context(), FunctionBuilderContext::new());
        Self { module: Some(module), context, buffers, signature, host }
    }
}

impl Drop for Cranelift {
    fn drop(&mut self) {
        self.module.take().into_iter().for_each(|module| unsafe { module.free_memory() });
    }
}

impl Compiler for Cranelift {
    fn compile(&mut self, program: &Program) -> Entry {
        let module = self.module.as_mut().unwrap();
        let id = module.declare_anonymous_function(&self.signature).unwrap();
        self.context.func.signature.clone_from(&self.signature);
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.buffers);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        let parameters = builder.block_params(entry).try_into().unwrap();
        let (variables, host) = (Vec::with_capacity(16), (self.host, None));
        let mut out = Out { builder, module, parameters, variables, host };
        program.emit(&mut out);
        out.builder.finalize(out.module.target_config());
        module.define_function(id, &mut self.context).unwrap();
        module.clear_context(&mut self.context);
        module.finalize_definitions().unwrap();
        unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) }
    }
}

struct Out<'a> {
    builder: FunctionBuilder<'a>,
    module: &'a mut JITModule,
    parameters: [Value; 2],
    variables: Vec<Variable>,
    host: (FuncId, Option<FuncRef>),
}

impl Out<'_> {
    fn address(&mut self, index: Index<Value>) -> (Value, i32) {
        match index {
            Index::Constant(number) => (self.parameters[0], 8 * number as i32),
            Index::Computed(index) => {
                let three = self.constant(3);
                let bytes = self.builder.ins().ishl(index, three);
                (self.builder.ins().iadd(self.parameters[0], bytes), 0)
            }
        }
    }
}

impl Emit for Out<'_> {
    type Value = Value;
    type Block = Block;

    fn rounds(&mut self) -> Value {
        self.parameters[1]
    }

    fn declare_variable(&mut self) {
        self.variables.push(self.builder.declare_var(I64));
    }

    fn get(&mut self, variable: usize) -> Value {
        self.builder.use_var(self.variables[variable])
    }

    fn set(&mut self, variable: usize, value: Value) {
        self.builder.def_var(self.variables[variable], value);
    }

    fn constant(&mut self, number: i64) -> Value {
        self.builder.ins().iconst(I64, number)
    }

    fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        let at = self.builder.ins();
        match operator {
            Operator::Add => at.iadd(a, b),
            Operator::Sub => at.isub(a, b),
            Operator::Mul => at.imul(a, b),
            Operator::And => at.band(a, b),
            Operator::Or => at.bor(a, b),
            Operator::Xor => at.bxor(a, b),
            Operator::Shl => at.ishl(a, b),
            Operator::Shr => at.ushr(a, b),
        }
    }

    fn compare(&mut self, relation: Relation, a: Value, b: Value) -> Value {
        let codes = [IntCC::SignedLessThan, IntCC::UnsignedLessThan, IntCC::Equal];
        self.builder.ins().icmp(codes[relation as usize], a, b)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.builder.ins().select(condition, a, b)
    }

    fn load(&mut self, index: Index<Value>) -> Value {
        let (base, offset) = self.address(index);
        self.builder.ins().load(I64, MemFlagsData::trusted(), base, offset)
    }

    fn store(&mut self, index: Index<Value>, value: Value) {
        let (base, offset) = self.address(index);
        self.builder.ins().store(MemFlagsData::trusted(), value, base, offset);
    }

    fn call_host(&mut self, argument: Value) -> Value {
        let (id, reference) = &mut self.host;
        let host = *reference.get_or_insert_with(|| self.module.declare_func_in_func(*id, self.builder.func));
        let call = self.builder.ins().call(host, &[argument]);
        self.builder.inst_results(call)[0]
    }

    fn block(&mut self) -> Block {
        self.builder.create_block()
    }

    fn enter(&mut self, block: Block) {
        self.builder.switch_to_block(block);
    }

    fn seal(&mut self, block: Block) {
        self.builder.seal_block(block);
    }

    fn jump(&mut self, target: Block) {
        self.builder.ins().jump(target, &[]);
    }

    fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.builder.ins().brif(condition, yes, &[], no, &[]);
    }

    fn leave(&mut self, result: Value) {
        self.builder.ins().return_(&[result]);
    }
}
