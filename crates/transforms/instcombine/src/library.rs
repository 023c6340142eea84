//! Calls of the C library.

use std::cmp::Ordering;

use quillon_constfold::{constant_bytes, constant_string};
use quillon_ir::{
    Access, Align, AttrKind, AttrPlace, BinaryOp, CallInfo, CastOp, Const, Flags, GlobalId, Inst,
    IntPredicate, Intrinsic, Module, Op, Position, Tail, Type, Value,
};
use quillon_target::LibFunc;
use smallvec::SmallVec;

use crate::allocations::ALLOCATES;
use crate::code::Code;
use crate::combiner::Combiner;

/// What a callee is, whoever calls it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Callee {
    Ordinary,
    Allocator,
    Library,
}

/// By global, so that a name is looked up once.
#[derive(Default)]
pub(crate) struct Callees(Vec<Option<Callee>>);

impl Callees {
    #[inline]
    fn get(&mut self, module: &Module, id: GlobalId) -> Callee {
        let index = id.as_u32() as usize;
        if index >= self.0.len() {
            self.0.resize(module.global_capacity().max(index + 1), None);
        }
        *self.0[index].get_or_insert_with(|| {
            let kind = || {
                module
                    .global(id)
                    .as_function()
                    .and_then(|_| module.attrs_of(id, AttrPlace::Function).int(AttrKind::AllocKind))
            };
            match LibFunc::of(module, id) {
                Some(LibFunc::Malloc | LibFunc::Calloc | LibFunc::New | LibFunc::NewArray) => {
                    Callee::Allocator
                }
                Some(_) => Callee::Library,
                None if kind().is_some_and(|kind| kind & ALLOCATES != 0) => Callee::Allocator,
                None => Callee::Ordinary,
            }
        })
    }
}

impl<'m> Combiner<'m> {
    #[inline]
    pub(crate) fn simplify_library_call(&mut self, call: Inst) -> Option<Value> {
        let Op::Call(info) = self.op(call) else { return None };
        match self.buffers.callees.get(self.module, self.function.callee(call)?.as_global()?) {
            Callee::Ordinary => return None,
            Callee::Allocator => {
                self.buffers.allocations.push(call);
                return None;
            }
            Callee::Library => {}
        }
        let function = LibFunc::called_by(self.module, self.function, call)?;
        let (args, bundles) = self.function.call_operands(self.cx(), call);
        (bundles.is_empty() && info.tail != Tail::MustTail).then_some(())?;
        let args = SmallVec::<[Value; 4]>::from_slice(args);
        self.search_or_compare(call, function, &args)
            .or_else(|| self.copy_or_fill(function, &args))
            .or_else(|| self.print(call, function, &args))
            .or_else(|| self.arithmetic(call, function, &args))
            .or_else(|| self.free(call, function, &args))
    }

    fn string(&self, pointer: Value) -> Option<&'m [u8]> {
        constant_string(self.module, pointer.as_const()?)
    }

    fn offset(&mut self, base: Value, bytes: Value) -> Value {
        self.make(Op::Gep(Type::I8), Flags::INBOUNDS, self.ty(base), &[base, bytes])
    }

    fn size(&self, bytes: usize) -> Value {
        self.number(self.index_type(Type::PTR), bytes as i64)
    }

    fn load(&mut self, ty: Type, address: Value) -> Value {
        self.make(Op::Load(Access::plain(Align::ONE)), Flags::empty(), ty, &[address])
    }

    fn call(&mut self, function: LibFunc, args: &[Value]) -> Option<Value> {
        let (callee, signature) =
            (function.declare(self.module, self.function.id())?, function.signature(self.cx()));
        let operands: SmallVec<[Value; 5]> =
            args.iter().copied().chain([Const::global(callee).into()]).collect();
        let (op, result) = (Op::Call(CallInfo::new(signature)), self.cx().signature(signature).result);
        Some(self.insert_at(Position::Before(self.current), op, Flags::empty(), result, &operands).into())
    }

    fn is_only_tested_for_zero(&self, call: Inst) -> bool {
        self.function
            .users(call)
            .all(|user| self.as_icmp(user.into()).is_some_and(|(p, _, b)| p.is_equality() && self.is_zero(b)))
    }

    fn search_or_compare(&mut self, call: Inst, function: LibFunc, args: &[Value]) -> Option<Value> {
        use LibFunc::*;
        let ty = self.ty(call);
        let bytes = |pointer: Value, len: Value| {
            constant_bytes(self.module, pointer.as_const()?)?.get(..self.unsigned(len)?.try_into().ok()?)
        };
        let order = |ordering: Ordering| Some(self.number(ty, ordering as i64));
        let (haystack, found) = match (function, args) {
            (Strlen, &[text]) => {
                if let Some(text) = self.string(text) {
                    return Some(self.size(text.len()));
                }
                let first = self.is_only_tested_for_zero(call).then(|| self.load(Type::I8, text))?;
                return Some(self.cast(CastOp::ZExt, first, ty));
            }
            (Strcmp | Strncmp | Memcmp | Bcmp, &[a, b, ..]) if a == b => return order(Ordering::Equal),
            (Strncmp | Memcmp | Bcmp, &[_, _, len]) if self.is_zero(len) => return order(Ordering::Equal),
            (Strcmp, &[a, b]) if self.string(b) == Some(b"") && self.string(a).is_none() => {
                let first = self.load(Type::I8, a);
                return Some(self.cast(CastOp::ZExt, first, ty));
            }
            (Strcmp, &[a, b]) => return order(self.string(a)?.cmp(self.string(b)?)),
            (Strncmp, &[a, b, len]) if self.unsigned(len) != Some(1) => {
                let len = usize::try_from(self.unsigned(len)?).ok()?;
                return order(self.string(a)?.iter().take(len).cmp(self.string(b)?.iter().take(len)));
            }
            (Strncmp | Memcmp | Bcmp, &[a, b, len]) => {
                return match (bytes(a, len), bytes(b, len)) {
                    (Some(a), Some(b)) => order(a.cmp(b)),
                    _ => self.compare_small_blocks(call, a, b, self.unsigned(len)?),
                };
            }
            (Strchr | Strrchr, &[text, byte]) => {
                let (string, byte) = (self.string(text)?, self.unsigned(byte)? as u8);
                let mut matches = string
                    .iter()
                    .chain(&[0])
                    .enumerate()
                    .filter(|(_, found)| **found == byte)
                    .map(|(at, _)| at);
                (text, if function == Strchr { matches.next() } else { matches.last() })
            }
            (Memchr, &[block, byte, len]) => {
                let byte = self.unsigned(byte)? as u8;
                (block, bytes(block, len)?.iter().position(|&found| found == byte))
            }
            _ => return None,
        };
        Some(found.map_or(Const::NULL.into(), |at| self.offset(haystack, self.size(at))))
    }

    fn compare_small_blocks(&mut self, call: Inst, a: Value, b: Value, len: u64) -> Option<Value> {
        (len == 1 || matches!(len, 2 | 4 | 8) && self.is_only_tested_for_zero(call)).then_some(())?;
        let (ty, [a, b]) =
            (self.ty(call), [a, b].map(|address| self.load(Type::int(8 * len as u32), address)));
        if len == 1 {
            let [a, b] = [a, b].map(|byte| self.cast(CastOp::ZExt, byte, ty));
            return Some(self.binary(BinaryOp::Sub, Flags::NSW, a, b));
        }
        let differ = self.icmp(IntPredicate::Ne, a, b);
        Some(self.cast(CastOp::ZExt, differ, ty))
    }

    fn block_operation(&mut self, intrinsic: Intrinsic, target: Value, mut source: Value, len: Value) {
        if intrinsic == Intrinsic::Memset {
            source = self.cast(CastOp::Trunc, source, Type::I8);
        }
        let operands = [target, source, len, Const::FALSE.into()];
        self.insert_at(
            Position::Before(self.current),
            Op::intrinsic(intrinsic),
            Flags::empty(),
            Type::VOID,
            &operands,
        );
    }

    fn copy_or_fill(&mut self, function: LibFunc, args: &[Value]) -> Option<Value> {
        use LibFunc::*;
        let (&[target, source], rest) = args.split_first_chunk()?;
        let (len, end) = match (function, rest) {
            (Memcpy | Memmove | Memset, &[len]) => (len, None),
            (Mempcpy, &[len]) => (len, Some(len)),
            (MemcpyChk | MemmoveChk | MemsetChk, &[len, room]) => (self.is_all_ones(room)
                || self.unsigned(len)? <= self.unsigned(room)?)
            .then_some((len, None))?,
            (Strcpy | Stpcpy, []) => {
                let len = self.string(source)?.len();
                (self.size(len + 1), (function == Stpcpy).then(|| self.size(len)))
            }
            _ => return None,
        };
        let intrinsic = match function {
            Memmove | MemmoveChk => Intrinsic::Memmove,
            Memset | MemsetChk => Intrinsic::Memset,
            _ => Intrinsic::Memcpy,
        };
        self.block_operation(intrinsic, target, source, len);
        Some(end.map_or(target, |end| self.offset(target, end)))
    }

    /// Formatted output that needs no formatting.
    fn print(&mut self, call: Inst, function: LibFunc, args: &[Value]) -> Option<Value> {
        use LibFunc::*;
        if let (Sprintf, &[target, format]) = (function, args) {
            let len = self.string(format).filter(|text| !text.contains(&b'%'))?.len();
            self.block_operation(Intrinsic::Memcpy, target, format, self.size(len + 1));
            return Some(self.number(self.ty(call), len as i64));
        }
        // The cheaper functions return other things.
        (self.function.use_count(call) == 0).then_some(())?;
        match (function, args) {
            (Printf, &[format, ref rest @ ..]) => match (self.string(format)?, rest) {
                (b"", _) => Some(format),
                (&[byte], []) if byte != b'%' => self.call(Putchar, &[self.number(Type::I32, byte.into())]),
                (b"%c", &[byte]) if self.ty(byte) == Type::I32 => self.call(Putchar, &[byte]),
                (b"%s\n", &[text]) if self.ty(text) == Type::PTR => self.call(Puts, &[text]),
                _ => None,
            },
            (Fprintf, &[file, format, text])
                if self.string(format)? == b"%s" && self.ty(text) == Type::PTR =>
            {
                self.call(Fputs, &[text, file])
            }
            (Fprintf, &[file, text]) | (Fputs, &[text, file]) if !self.prefers_size => {
                let len = self.string(text).filter(|text| function == Fputs || !text.contains(&b'%'))?.len();
                self.call(Fwrite, &[text, self.size(len), self.size(1), file])
            }
            _ => None,
        }?;
        self.erase(call)
    }

    /// Functions that never set `errno` are their intrinsics; the others are where the call says it does not.
    fn arithmetic(&mut self, call: Inst, function: LibFunc, args: &[Value]) -> Option<Value> {
        let (ty, name) = (self.ty(call), function.name());
        if let ("abs" | "labs" | "llabs", &[value]) = (name, args) {
            return Some(self.make(
                Op::intrinsic(Intrinsic::Abs),
                Flags::empty(),
                ty,
                &[value, Const::TRUE.into()],
            ));
        }
        let intrinsic = match if ty == Type::F32 { name.strip_suffix('f')? } else { name } {
            "fabs" => Intrinsic::FAbs,
            "floor" => Intrinsic::Floor,
            "ceil" => Intrinsic::Ceil,
            "trunc" => Intrinsic::Trunc,
            "round" => Intrinsic::Round,
            "copysign" => Intrinsic::CopySign,
            "sqrt" if !self.function.may_write(self.module, call) || self.is_not_below_zero(args[0], 4) => {
                Intrinsic::Sqrt
            }
            "pow" if !self.function.may_write(self.module, call) => Intrinsic::Pow,
            _ => return None,
        };
        (!self.function.call_attrs(self.module, call, AttrPlace::Function).has(AttrKind::StrictFp))
            .then_some(())?;
        Some(self.make(Op::intrinsic(intrinsic), self.flags(call), ty, args))
    }

    /// Whether `sqrt` may leave `errno` alone. An `undef` that is squared might as well be a NaN, for which it does.
    fn is_not_below_zero(&self, value: Value, depth: u32) -> bool {
        let operands = value.as_inst().map_or(&[][..], |inst| self.function.operands(inst));
        let is_term = |&term: &Value| depth > 0 && self.is_not_below_zero(term, depth - 1);
        match self.op(value) {
            Op::Binary(quillon_ir::BinaryOp::FMul) if operands[0] == operands[1] => true,
            Op::Binary(quillon_ir::BinaryOp::FAdd) | Op::Cast(quillon_ir::CastOp::FpExt) => {
                operands.iter().all(is_term)
            }
            Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma, _) if operands[0] == operands[1] => {
                is_term(&operands[2])
            }
            _ => !self.values().float_classes(value).intersects(quillon_arith::FloatClasses::NEGATIVE),
        }
    }

    /// `free` ignores null, so small code does not test for it first.
    fn free(&mut self, call: Inst, function: LibFunc, args: &[Value]) -> Option<Value> {
        let (LibFunc::Free, &[pointer]) = (function, args) else { return None };
        if self.is_zero(pointer) {
            return self.erase(call);
        }
        let block = self
            .function
            .block_of(call)
            .filter(|&block| self.prefers_size && self.function.first_inst(block) == Some(call))?;
        let [after] = self.parts(self.function.next_inst(call)?.into(), Op::Jump)?;
        let branch = self.function.terminator(self.function.single_predecessor(block)?);
        let [condition, yes, no] = self.parts(branch.into(), Op::Branch)?;
        let (predicate, tested, null) = self.as_icmp(condition)?;
        let when_null = if predicate == IntPredicate::Eq { yes } else { no };
        (predicate.is_equality() && tested == pointer && self.is_zero(null) && when_null == after)
            .then_some(())?;
        let attrs = self.cx().edit_attrs(self.op(call).call_attrs()?, AttrPlace::Param(0), |attrs| {
            [AttrKind::NonNull, AttrKind::Dereferenceable].into_iter().for_each(|kind| attrs.remove(kind));
        });
        self.function.set_op(call, self.op(call).with_call_attrs(attrs));
        self.function.place(call, Position::Before(branch));
        Some(call.into())
    }
}
