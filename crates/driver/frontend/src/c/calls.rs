//! Calls, parameters, returns and variable arguments.

use quillon_ir::{
    Align, AttrPlace, BinaryOp, CallInfo, CastOp, Flags, GlobalId, IntPredicate, Intrinsic, Op, Type,
};

use super::classes::{Class, Piece, Pieces};
use super::memory::extension;
use super::signature::{INTEGER_REGISTERS, Lowering, Passing, VECTOR_REGISTERS, argument_pieces, count};
use crate::instructions::Values;
use crate::{CSignature, CType, FunctionBuilder, Value};

/// One kind of register, as a `va_list` sees it.
struct Bank {
    class: Class,
    /// Where the list keeps the offset of the next one in the save area.
    cursor: u64,
    stride: usize,
    end: usize,
}

const BANKS: [Bank; 2] = [
    Bank { class: Class::Integer, cursor: 0, stride: 8, end: INTEGER_REGISTERS * 8 },
    Bank { class: Class::Sse, cursor: 4, stride: 16, end: INTEGER_REGISTERS * 8 + VECTOR_REGISTERS * 16 },
];
/// Where a `va_list` keeps the addresses of the next argument on the stack and of the saved registers.
const STACK_CURSOR: u64 = 8;
const SAVE_AREA: u64 = 16;

/// Calling C, and being called by it.
///
/// An aggregate result or parameter is in a [stack slot](FunctionBuilder::stack_slot) of its own.
impl FunctionBuilder<'_> {
    /// Calls a function that [was declared](crate::ModuleBuilder::declare_c) with `...`, promoting `rest` as C does.
    #[track_caller]
    pub fn call_variadic(&mut self, callee: GlobalId, args: &[Value], rest: &[(CType, Value)]) -> Value {
        match self.parent.c_functions.get(&callee).cloned() {
            Some(lowering) if rest.is_empty() => self.call_lowered(&lowering, callee.into(), args, &[]),
            Some(lowering) => self.call_c(&lowering.signature, callee.into(), args, rest),
            None => self.refuse("call", "the callee was not declared with a C signature"),
        }
    }

    /// Calls through a pointer to a C function. `rest` holds the arguments for its `...`.
    #[track_caller]
    pub fn call_c(
        &mut self,
        signature: &CSignature,
        callee: Value,
        args: &[Value],
        rest: &[(CType, Value)],
    ) -> Value {
        if !signature.is_variadic && !rest.is_empty() {
            return self.refuse("call", "the callee takes no variable arguments");
        }
        let (mut values, mut types) = (Values::from(args), Vec::new());
        for (ty, value) in rest {
            self.expect_c("call", format_args!("argument {}", values.len() + 1), ty, *value);
            let promoted = ty.promoted();
            values.push(match promoted.as_ref().and_then(CType::value_type) {
                Some(Type::F64) => self.cast(CastOp::FpExt, *value, Type::F64),
                Some(wide) => self.cast(extension(ty), *value, wide),
                None => *value,
            });
            types.push(promoted.unwrap_or_else(|| ty.clone()));
        }
        match Lowering::new(self.cx(), signature, &types) {
            Ok(lowering) => self.call_lowered(&lowering, callee, &values, &types),
            Err(message) => self.refuse("call", message),
        }
    }

    #[track_caller]
    fn call_lowered(&mut self, lowering: &Lowering, callee: Value, args: &[Value], rest: &[CType]) -> Value {
        let CSignature { params, result, .. } = &lowering.signature;
        if args.len() != lowering.args.len() {
            let (expected, found) = (params.len(), args.len() - rest.len());
            return self.refuse("call", format_args!("expected {expected} arguments, found {found}"));
        }
        self.enable_features(lowering);
        let in_slot = result.as_ref().filter(|_| !matches!(lowering.result, Passing::Direct));
        let slot = in_slot.map(|ty| self.c_slot(ty));
        let mut operands: Values =
            slot.filter(|_| matches!(lowering.result, Passing::Memory)).into_iter().collect();
        for (index, ((ty, passing), &arg)) in
            params.iter().chain(rest).zip(&lowering.args).zip(args).enumerate()
        {
            self.expect_c("call", format_args!("argument {}", index + 1), ty, arg);
            match passing {
                Passing::Direct => operands.push(arg),
                Passing::Pieces(pieces) => operands.extend(self.split(ty, pieces, arg)),
                Passing::Memory => operands.push(self.copy_to_slot(ty, arg)),
            }
        }
        operands.push(callee);
        let info = CallInfo { attrs: lowering.attrs, ..CallInfo::new(lowering.function_type) };
        let returned = self.cx().signature(lowering.function_type).result;
        let call = self.instruction(Op::Call(info), Flags::empty(), returned, &operands);

        let (Some(ty), Some(slot)) = (in_slot, slot) else { return call };
        if let Passing::Pieces(pieces) = &lowering.result {
            for (index, &piece) in (0..).zip(pieces) {
                let value = if pieces.len() == 1 { call } else { self.extract(call, index) };
                self.store_piece(piece, value, slot);
            }
        }
        if matches!(lowering.result, Passing::Memory) && ty.value_type().is_none() {
            // In a loop, the next call may read this result through a pointer while it writes its own.
            return self.copy_to_slot(ty, slot);
        }
        self.load_c(ty, slot)
    }

    #[track_caller]
    fn copy_to_slot(&mut self, ty: &CType, value: Value) -> Value {
        let slot = self.c_slot(ty);
        self.store_c(ty, value, slot);
        slot
    }

    #[track_caller]
    fn split(&mut self, ty: &CType, pieces: &Pieces, value: Value) -> Values {
        let object = if ty.value_type().is_some() { self.copy_to_slot(ty, value) } else { value };
        let mut values = Values::new();
        for &piece in pieces {
            values.push(self.load_piece(piece, object));
        }
        values
    }

    fn enable_features(&mut self, lowering: &Lowering) {
        if !lowering.needs_avx {
            return;
        }
        let (module, id) = (&mut self.parent.module, self.body.id());
        let attrs = module.cx.edit_attrs(module.function_attrs(id), AttrPlace::Function, |attrs| {
            let features = match attrs.string(&module.cx, "target-features") {
                None => b"+avx".into(),
                Some(features) if features.ends_with(b"+avx") => return,
                Some(features) => [features, b",+avx"].concat(),
            };
            attrs.set_string(&module.cx, b"target-features", &features);
        });
        module.global_mut(id).as_function_mut().expect("a body belongs to a function").attrs = attrs;
    }

    /// Turns the IR's parameters into C's, if the function has a C signature.
    #[track_caller]
    pub(crate) fn receive_c_params(&mut self) {
        let Some(lowering) = self.c_function.clone() else { return };
        self.enable_features(&lowering);
        let mut incoming = std::mem::take(&mut self.params).into_iter();
        let mut next = || incoming.next().expect("the function has the type of its lowering");
        self.result_address = matches!(lowering.result, Passing::Memory).then(&mut next);
        for (ty, passing) in lowering.signature.params.iter().zip(&lowering.args) {
            let param = match passing {
                Passing::Direct => next(),
                Passing::Memory => self.load_c(ty, next()),
                Passing::Pieces(pieces) => {
                    let slot = self.c_slot(ty);
                    pieces.iter().for_each(|&piece| self.store_piece(piece, next(), slot));
                    self.load_c(ty, slot)
                }
            };
            self.params.push(param);
        }
    }

    #[track_caller]
    pub(crate) fn return_to_c(&mut self, lowering: &Lowering, value: Option<Value>) {
        let (ty, value) = match (&lowering.signature.result, value) {
            (Some(ty), Some(value)) => (ty, value),
            (None, None) => return self.terminate(Op::Ret, &[]),
            (Some(_), None) => return self.fail("ret", "the function must return a value"),
            (None, Some(_)) => return self.fail("ret", "the function returns nothing"),
        };
        self.expect_c("ret", format_args!("the result"), ty, value);
        let mut values = match &lowering.result {
            Passing::Direct => Values::from_elem(value, 1),
            Passing::Pieces(pieces) => self.split(ty, pieces, value),
            Passing::Memory => {
                self.store_c(ty, value, self.result_address.expect("the caller gave an address"));
                Values::new()
            }
        };
        if let [low, high] = values[..] {
            let pair = self.cx().poison(self.cx().signature(lowering.function_type).result).into();
            let half = self.insert(pair, 0, low);
            values = Values::from_elem(self.insert(half, 1, high), 1);
        }
        self.terminate(Op::Ret, &values);
    }

    /// A `va_list` at the first variable argument, as the pointer that `vprintf` takes. It needs no `va_end`.
    #[track_caller]
    pub fn va_start(&mut self) -> Value {
        let list =
            self.stack_slot(self.cx().struct_type(&[Type::I32, Type::I32, Type::PTR, Type::PTR], false));
        self.intrinsic(Intrinsic::VaStart, Type::VOID, &[list]);
        list
    }

    /// The next argument of a `va_list`. One that C promotes is converted back. This may start a new block.
    #[track_caller]
    pub fn va_arg(&mut self, list: Value, ty: &CType) -> Value {
        if let (Some(promoted), Some(narrow)) = (ty.promoted(), ty.value_type()) {
            let wide = self.va_arg(list, &promoted);
            return self.cast(if narrow.is_float() { CastOp::FpTrunc } else { CastOp::Trunc }, wide, narrow);
        }
        if ty.is_array() {
            return self.refuse("va_arg", "C cannot pass an array");
        }
        let slot = self.c_slot(ty);
        match argument_pieces(ty, false) {
            None => self.take_from_stack(list, ty, slot),
            Some(pieces) if pieces.is_empty() => {}
            Some(pieces) => {
                let [registers, stack, done] =
                    ["va.registers", "va.stack", "va.done"].map(|name| self.block(name));
                let fits = self.has_registers(list, &pieces);
                self.branch(fits, registers, stack);
                self.switch_to(registers);
                pieces.iter().for_each(|&piece| self.take_register(list, piece, slot));
                self.jump(done);
                self.switch_to(stack);
                self.take_from_stack(list, ty, slot);
                self.jump(done);
                self.switch_to(done);
            }
        }
        self.load_c(ty, slot)
    }

    #[track_caller]
    fn has_registers(&mut self, list: Value, pieces: &Pieces) -> Value {
        let mut all = None;
        for bank in BANKS.iter().filter(|bank| count(pieces, bank.class) != 0) {
            let cursor = self.past(list, bank.cursor);
            let next = self.load(Type::I32, cursor);
            let last = self.int(Type::I32, (bank.end - bank.stride * count(pieces, bank.class)) as i64);
            let fits = self.icmp(IntPredicate::Ule, next, last);
            all = Some(all.map_or(fits, |all| self.binary(BinaryOp::And, all, fits)));
        }
        all.expect("each piece of an argument is in one of the banks")
    }

    fn take_register(&mut self, list: Value, piece: Piece, slot: Value) {
        let bank = &BANKS[usize::from(piece.class == Class::Sse)];
        let (cursor, area) = (self.past(list, bank.cursor), self.past(list, SAVE_AREA));
        let (next, area) = (self.load(Type::I32, cursor), self.load(Type::PTR, area));
        let (from, to) = (self.offset(area, next), self.past(slot, piece.offset));
        self.copy(to, from, self.size(piece.bytes));
        let after = self.binary(BinaryOp::Add, next, self.int(Type::I32, bank.stride as i64));
        self.store(after, cursor);
    }

    #[track_caller]
    fn take_from_stack(&mut self, list: Value, ty: &CType, slot: Value) {
        const WORD: Align = Align::covering(8);
        let cursor = self.past(list, STACK_CURSOR);
        let mut from = self.load(Type::PTR, cursor);
        if ty.align() > WORD {
            let beyond = self.past(from, ty.align().bytes() - 1);
            let mask = self.size(ty.align().bytes().wrapping_neg());
            from = self.intrinsic(Intrinsic::PtrMask, Type::PTR, &[beyond, mask]);
        }
        self.copy(slot, from, self.size(ty.size()));
        let after = self.past(from, WORD.round_up(ty.size()));
        self.store(after, cursor);
    }
}
