//! The callers and callees of a batch, made with the front-end builder in place of a C compiler.

use anyhow::Result;
use quillon_arith::{ApFloat, ApInt, FloatBinary, FloatFormat};
use quillon_frontend::ir::{Const, Module};
use quillon_frontend::{
    CSignature, CType, CastOp, FloatPredicate, FunctionBuilder, GlobalId, IntPredicate, ModuleBuilder, Type,
    Value,
};

use super::generate::{self, Batch, Signature};
use super::types::{Number, Part};

fn constant(b: &mut FunctionBuilder<'_>, part: &Part) -> Value {
    let ty = part.leaf.ty.value_type().expect("a leaf is a scalar");
    match &part.number {
        Number::Words(words) if ty.is_ptr() => {
            b.cast(CastOp::IntToPtr, b.int(Type::I64, words[0] as i64), ty)
        }
        Number::Words(words) => b.cx().ap_int(ty, &ApInt::from_words(ty.bits(), words)).into(),
        &Number::Sevenths(count) => {
            let [count, seven] = [count as f64, 7.0].map(|value| ApFloat::from_f64(FloatFormat::Quad, value));
            let value = FloatBinary::Div.eval(count, seven).convert(ty.float_format().expect("a float"));
            b.cx().float(ty, value.to_bits()).into()
        }
    }
}

fn fill(b: &mut FunctionBuilder<'_>, value: &generate::Value) -> Value {
    let slot = b.c_slot(&value.ty.ty);
    for part in &value.parts {
        let (number, address) =
            (constant(b, part), b.offset(slot, b.int(Type::I64, part.leaf.offset as i64)));
        match &part.leaf.bit_field {
            Some((record, index)) => b.store_field(record, address, *index, number),
            None => b.store_c(&part.leaf.ty, number, address),
        }
    }
    b.load_c(&value.ty.ty, slot)
}

fn check(b: &mut FunctionBuilder<'_>, wrong: GlobalId, value: &generate::Value, received: Value) {
    let slot = b.c_slot(&value.ty.ty);
    b.store_c(&value.ty.ty, received, slot);
    for part in &value.parts {
        let (number, address) =
            (constant(b, part), b.offset(slot, b.int(Type::I64, part.leaf.offset as i64)));
        let found = match &part.leaf.bit_field {
            Some((record, index)) => b.load_field(record, address, *index),
            None => b.load_c(&part.leaf.ty, address),
        };
        let is_right = match part.number {
            Number::Words(_) => b.icmp(IntPredicate::Eq, found, number),
            Number::Sevenths(_) => b.fcmp(FloatPredicate::Oeq, found, number),
        };
        let (right, report, place) = (b.block(""), b.block(""), b.module().string(&part.place));
        b.branch(is_right, right, report);
        b.switch_to(report);
        b.call(wrong, &[place.into()]);
        b.jump(right);
        b.switch_to(right);
    }
}

impl Signature {
    /// The named arguments and the others.
    fn split(&self) -> (&[generate::Value], &[generate::Value]) {
        self.arguments.split_at(self.named.unwrap_or(self.arguments.len()))
    }

    fn prototype(&self, has_avx: bool) -> CSignature {
        CSignature {
            result: self.result.as_ref().map(|value| value.ty.ty.clone()),
            params: self.split().0.iter().map(|value| value.ty.ty.clone()).collect(),
            is_variadic: self.named.is_some(),
            has_avx,
        }
    }
}

fn start() -> Result<(ModuleBuilder, GlobalId)> {
    let mut module = ModuleBuilder::new();
    let wrong = module.declare_c("wrong", &CSignature::new(None, [CType::POINTER]))?;
    Ok((module, wrong))
}

pub fn callers(batch: &Batch, has_avx: bool) -> Result<Module> {
    let (mut module, wrong) = start()?;
    let mut table = Vec::new();
    for (index, signature) in batch.signatures.iter().enumerate() {
        let callee = module.declare_c(&format!("f{index}"), &signature.prototype(has_avx))?;
        let caller = module.declare(&format!("call{index}"), Type::VOID, &[])?;
        let (mut b, (named, rest)) = (module.define(caller)?, signature.split());
        let args: Vec<_> = named.iter().map(|value| fill(&mut b, value)).collect();
        let rest: Vec<_> = rest.iter().map(|value| (value.ty.ty.clone(), fill(&mut b, value))).collect();
        let received = b.call_variadic(callee, &args, &rest);
        signature.result.iter().for_each(|result| check(&mut b, wrong, result, received));
        b.ret(None);
        b.finish()?;
        table.push(Const::global(caller));
    }
    table.push(Const::NULL);
    let cx = &module.ir().cx;
    module.variable("callers", cx.aggregate(cx.array_type(Type::PTR, table.len() as u64), &table))?;
    Ok(module.finish()?)
}

pub fn callees(batch: &Batch, has_avx: bool) -> Result<Module> {
    let (mut module, wrong) = start()?;
    for (index, signature) in batch.signatures.iter().enumerate() {
        let callee = module.declare_c(&format!("f{index}"), &signature.prototype(has_avx))?;
        let (mut b, (named, rest)) = (module.define(callee)?, signature.split());
        let mut received: Vec<_> = (0..named.len()).map(|index| b.param(index)).collect();
        if !rest.is_empty() {
            let list = b.va_start();
            received.extend(rest.iter().map(|value| b.va_arg(list, &value.ty.ty)));
        }
        signature
            .arguments
            .iter()
            .zip(received)
            .for_each(|(value, found)| check(&mut b, wrong, value, found));
        let result = signature.result.as_ref().map(|result| fill(&mut b, result));
        b.ret(result);
        b.finish()?;
    }
    Ok(module.finish()?)
}
