//! `call`, `invoke` and `callbr`.

use std::borrow::Cow;

use quillon_ir::upgrade::{self, DebugIntrinsic};
use quillon_ir::{
    AttrList, AttrSet, Block, Bundle, CallInfo, ConstData, Flags, Function, Global, Intrinsic, Op, Tail,
    Type, TypeKind, Value,
};
use smallvec::{SmallVec, smallvec};

use super::Parsed;
use super::attributes::AttrSite;
use super::body::{Head, TextBodyReader};
use super::symbols::Name;
use super::types::TypeList;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallForm {
    Call(Tail),
    Invoke,
    CallBr,
}

enum Callee<'a> {
    Value(Value),
    /// An intrinsic, which needs no declaration.
    Undeclared(Cow<'a, [u8]>),
}

impl<'a> TextBodyReader<'a> {
    /// The call of a debug intrinsic is added to `block` as a record, and gives [`Op::Vacant`].
    pub(super) fn call(&mut self, body: &mut Function, block: Block, form: CallForm) -> Parsed<Head> {
        let p = &mut self.p;
        let mut sets: SmallVec<[_; 10]> = smallvec![AttrSet::EMPTY; 2];
        let (mut flags, mut conv, mut space) = Default::default();
        let at_type = matches!(p.rest(), [b'i', b'0'..=b'9', ..]) || p.at_word("void") || p.at_word("ptr");
        if !at_type {
            (flags, conv) = (p.flags(Flags::FAST), p.call_conv()?);
            (sets[1], space) = (p.attr_set(AttrSite::Value)?, p.address_space()?);
        }
        let (type_at, stated) = (p.at, p.any_type()?);
        let (at, callee) = (p.at, self.callee(body, Type::ptr(space))?);
        if let (Callee::Undeclared(name), CallForm::Call(_)) = (&callee, form)
            && let Some(intrinsic) = DebugIntrinsic::from_symbol(name)
        {
            self.debug_call(body, block, intrinsic)?;
            return Ok(Head::new(Op::Vacant, Type::VOID));
        }
        let types = self.arguments(body, &mut sets)?;
        let signature = if stated.kind() == TypeKind::Function {
            self.check_arguments(at, stated, &types)?;
            stated
        } else {
            self.p.check_result_type(type_at, stated)?;
            self.implied_signature(&callee, stated, &types)
        };
        sets[0] = self.p.attr_set(AttrSite::Whole)?;
        let attrs = self.p.attr_list(&sets);
        let attrs = if self.p.peek() == b'[' { self.bundles(body, attrs)? } else { attrs };
        let tail = if let CallForm::Call(tail) = form { tail } else { Tail::None };
        let op = self.call_op(body, at, form, callee, CallInfo { signature, attrs, conv, tail })?;
        Ok(Head { op, flags, ty: self.p.cx.signature(signature).result })
    }

    fn callee(&mut self, body: &mut Function, ty: Type) -> Parsed<Callee<'a>> {
        let (start, p) = (self.p.at, &mut self.p);
        if p.at_text("@llvm.") || p.at_text("@\"llvm.") {
            let name = p.name(b'@')?;
            match (p.symbols().globals.get(&name), name) {
                (None, Name::Text(name)) => return Ok(Callee::Undeclared(name)),
                (Some(symbol), _) if symbol.value.1 == ty => {
                    return Ok(Callee::Value(self.module.address_of(symbol.value.0).into()));
                }
                _ => p.at = start,
            }
        } else if p.eat_word("asm") {
            return Ok(Callee::Value(p.inline_asm()?.into()));
        }
        self.value(body, ty).map(Callee::Value)
    }

    fn arguments(&mut self, body: &mut Function, sets: &mut SmallVec<[AttrSet; 10]>) -> Parsed<TypeList> {
        let mut types = TypeList::new();
        self.list(b'(', b')', |reader| {
            // A `musttail` call passes its caller's variable arguments on.
            if reader.p.ellipsis()? {
                return Ok(());
            }
            let ty = reader.p.param_type()?;
            types.push(ty);
            if ty != Type::METADATA {
                sets.push(reader.p.attr_set(AttrSite::Value)?);
                return reader.operand(body, ty);
            }
            sets.push(AttrSet::EMPTY);
            let metadata = reader.p.metadata()?;
            reader.operands.push(reader.p.cx.constant(ConstData::Metadata(metadata)).into());
            Ok(())
        })?;
        Ok(types)
    }

    fn check_arguments(&self, at: usize, signature: Type, types: &[Type]) -> Parsed<()> {
        let signature = self.p.cx.signature(signature);
        if types.starts_with(&signature.params)
            && (signature.variadic || types.len() == signature.params.len())
        {
            return Ok(());
        }
        Err(self.p.error(at, "the arguments do not match the function type of the call"))
    }

    /// The type of a call that states only its result. It is mostly the callee's, which saves interning it.
    fn implied_signature(&self, callee: &Callee<'_>, result: Type, params: &[Type]) -> Type {
        if let Callee::Value(callee) = callee
            && let Some(ty) = callee.as_global().map(|id| self.module.global(id).value_type)
            && ty.kind() == TypeKind::Function
        {
            let own = self.p.cx.signature(ty);
            if own.result == result && !own.variadic && *own.params == *params {
                return ty;
            }
        }
        self.p.cx.function_type(result, params, false)
    }

    fn bundles(&mut self, body: &mut Function, attrs: AttrList) -> Parsed<AttrList> {
        let mut list = self.p.cx.attr_list(attrs).clone();
        self.list(b'[', b']', |reader| {
            let tag = reader.p.interned_string()?;
            let len = reader.arguments(body, &mut SmallVec::new())?.len() as u32;
            list.bundles.push(Bundle { tag, len });
            Ok(())
        })?;
        Ok(self.p.cx.intern_attr_list(list))
    }

    /// Adds the callee and the targets to the operands.
    fn call_op(
        &mut self,
        body: &mut Function,
        at: usize,
        form: CallForm,
        callee: Callee<'a>,
        info: CallInfo,
    ) -> Parsed<Op> {
        let callee = match callee {
            Callee::Value(value) => value,
            Callee::Undeclared(name) => match Intrinsic::from_symbol(&name) {
                Some(intrinsic) if matches!(form, CallForm::Call(_)) => {
                    let op = upgrade::intrinsic_call(self.p.cx, body, intrinsic, info, &mut self.operands);
                    return op.map_err(|error| self.p.error(at, error));
                }
                _ => {
                    let id = self.module.add_late_global(Global::function(&name, info.signature));
                    if self.module.global(id).value_type != { info.signature } {
                        return Err(self
                            .p
                            .token_error(at, "is not declared, and is called with different types"));
                    }
                    self.module.address_of(id).into()
                }
            },
        };
        self.operands.push(callee);
        if let CallForm::Call(_) = form {
            return upgrade::call(self.module, body, info, &mut self.operands)
                .map_err(|error| self.p.error(at, error));
        }
        self.p.expect_word("to")?;
        self.target(body)?;
        if form == CallForm::CallBr {
            return self.targets(body).map(|()| Op::CallBr(info));
        }
        self.p.expect_word("unwind")?;
        self.target(body).map(|()| Op::Invoke(info))
    }
}
