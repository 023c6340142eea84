//! Removes allocations that are never read, never written, or only a copy of a constant.

use quillon_constfold::constant_initializer;
use quillon_ir::{AllocaKind, AttrKind, AttrPlace, Inst, IntPredicate, Intrinsic, Op, Use, Value};
use quillon_target::LibFunc;
use smallvec::SmallVec;

use crate::code::Code;
use crate::combiner::Combiner;

/// The most uses of one allocation that are looked at.
const MAX_USES: usize = 128;

/// The bits of the `allockind` attribute.
pub(crate) const ALLOCATES: u64 = 1;
const FREES: u64 = 4;

/// What happens to an allocation that does not escape.
#[derive(Default)]
struct Usage {
    /// Every instruction that uses it or an address in it, each after the address that it uses.
    users: SmallVec<[Inst; 16]>,
    is_read: bool,
    writes: SmallVec<[Inst; 2]>,
}

impl Combiner<'_> {
    /// The allocator that a call belongs to, if it is of the given `allockind`.
    fn allocator_of(&self, call: Inst, kind: u64) -> Option<&[u8]> {
        use LibFunc::*;
        matches!(self.op(call), Op::Call(_)).then_some(())?;
        let (family, found): (&[u8], _) = match LibFunc::called_by(self.module, self.function, call) {
            Some(Malloc | Calloc) => (b"malloc", ALLOCATES),
            Some(Free) => (b"malloc", FREES),
            Some(New) => (b"_Znwm", ALLOCATES),
            Some(Delete | DeleteSized) => (b"_Znwm", FREES),
            Some(NewArray) => (b"_Znam", ALLOCATES),
            Some(DeleteArray | DeleteArraySized) => (b"_Znam", FREES),
            Some(_) => return None,
            None => {
                let attrs = self.function.call_attrs(self.module, call, AttrPlace::Function);
                (!attrs.has(AttrKind::NoBuiltin)).then_some(())?;
                (attrs.callee.string(self.cx(), "alloc-family")?, attrs.callee.int(AttrKind::AllocKind)?)
            }
        };
        (found & kind != 0).then_some(family)
    }

    /// Gives up as soon as it is clear that nothing can be done.
    fn usage(&self, allocation: Inst) -> Option<Usage> {
        use Intrinsic::*;
        let is_local = matches!(self.op(allocation), Op::Alloca { .. });
        let mut usage = Usage::default();
        let mut addresses = SmallVec::<[Inst; 8]>::from_slice(&[allocation]);
        while let Some(address) = addresses.pop() {
            for Use { user, index } in self.function.uses(address) {
                match (self.op(user), index) {
                    (Op::Gep(_), 0) => addresses.push(user),
                    (Op::Intrinsic(LifetimeStart | LifetimeEnd, _), _) => {}
                    _ if self.function.is_volatile(user) => return None,
                    (Op::Store(access), 1) if access.is_plain() => usage.writes.push(user),
                    (Op::Intrinsic(Memcpy | Memmove | Memset, _), 0) => usage.writes.push(user),
                    (Op::Load(access), _) if access.is_plain() && is_local => usage.is_read = true,
                    (Op::Intrinsic(Memcpy | Memmove, _), 1) if is_local => usage.is_read = true,
                    (Op::ICmp(predicate), 0)
                        if !is_local && address == allocation && predicate.is_equality() =>
                    {
                        (self.is_zero(self.function.operand(user, 1)) && !self.null_is_valid(address.into()))
                            .then_some(())?;
                    }
                    (Op::Call(_), 0)
                        if !is_local && address == allocation && self.function.use_count(user) == 0 =>
                    {
                        (self.allocator_of(user, FREES)? == self.allocator_of(allocation, ALLOCATES)?)
                            .then_some(())?;
                    }
                    _ => return None,
                }
                (usage.users.len() < MAX_USES && !(usage.is_read && usage.writes.len() > 1)).then_some(())?;
                usage.users.push(user);
            }
        }
        Some(usage)
    }

    /// Returns whether it did.
    pub(crate) fn remove_allocation(&mut self, allocation: Inst) -> bool {
        let is_local = matches!(self.op(allocation), Op::Alloca { kind: AllocaKind::Plain, .. });
        let Some(usage) = (is_local || matches!(self.op(allocation), Op::Call(_)))
            .then(|| self.usage(allocation))
            .flatten()
        else {
            return false;
        };
        if !is_local && self.allocator_of(allocation, ALLOCATES).is_none() {
            return false;
        }
        self.current = allocation;
        if let (true, &[copy]) = (usage.is_read, &usage.writes[..]) {
            return self.read_constant_directly(allocation, copy, &usage.users).is_some();
        }
        for &user in usage.users.iter().rev() {
            let ty = self.ty(user);
            match self.op(user) {
                Op::Vacant => {}
                Op::Load(_) => self.replace(user, self.cx().undef(ty).into()),
                Op::ICmp(predicate) => self.replace(user, self.truth(ty, predicate == IntPredicate::Ne)),
                Op::Gep(_) => self.replace(user, self.poison(ty)),
                _ => _ = self.erase(user),
            }
        }
        if !self.function.is_erased(allocation) {
            self.erase(allocation);
        }
        true
    }

    /// Replaces a local whose only contents are a copy of a constant with that constant.
    fn read_constant_directly(&mut self, local: Inst, copy: Inst, users: &[Inst]) -> Option<()> {
        let (Op::Alloca { align, .. }, Op::Intrinsic(Intrinsic::Memcpy, _)) = (self.op(local), self.op(copy))
        else {
            return None;
        };
        let [target, source, _] = self.operands::<3>(copy);
        let contents = constant_initializer(self.module, source.as_global()?)?;
        let covers = self.cx().size_of(self.cx().const_type(contents))
            >= self.function.alloca_size(self.cx(), local)?;
        let is_like = self.ty(source) == self.ty(local) && self.values().alignment(source) >= align;
        (target == Value::from(local) && covers && is_like).then_some(())?;
        for &user in users {
            if user == copy
                || matches!(
                    self.op(user),
                    Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _)
                )
            {
                self.erase(user);
            }
        }
        self.replace(local, source);
        Some(())
    }
}
