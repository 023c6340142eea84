//! Loads and stores, looking a few instructions back.

use quillon_constfold::{fold_load, fold_load_anywhere, read_constant};
use quillon_editing::{Survivor, combine_into};
use quillon_ir::{Access, CastOp, Flags, GlobalKind, Inst, Intrinsic, MdKind, Op, Position, Type, Value};

use crate::code::Code;
use crate::combiner::Combiner;

/// How many instructions a search looks back over.
const MAX_SCAN: usize = 10;

/// Bytes at a constant distance from a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    base: Value,
    offset: i64,
}

/// A Bloom filter of the places accessed since the last call or join. Most searches would find nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Accessed(u64);

impl Combiner<'_> {
    /// Notes an access, and returns whether a search might find an earlier one to the same place.
    #[inline]
    fn note_access(&mut self, Place { base, offset }: Place) -> bool {
        // Distinct instructions can be the same base. Constants are numbered in no fixed order.
        let root = base.as_inst().and_then(|inst| match self.function.op(inst) {
            Op::Gep(_) => self.function.operand(inst, 0).as_inst(),
            _ => Some(inst),
        });
        let key = root.map_or(0, |root| root.as_u32() << 12).wrapping_add(offset as u32);
        let bit = 1 << (key.wrapping_mul(0x9e37_79b9) >> 26);
        let was_accessed = self.accessed.0 & bit != 0;
        self.accessed.0 |= bit;
        was_accessed || self.is_revisit
    }

    /// Addresses are canonical by now, so one step finds the base.
    #[inline]
    fn place(&self, address: Value) -> Place {
        if let Some(inst) = address.as_inst()
            && let (Op::Gep(Type::I8), &[base, offset]) =
                (self.function.op(inst), self.function.operands(inst))
            && let Some(offset) = self.signed(offset)
        {
            return Place { base, offset };
        }
        Place { base: address, offset: 0 }
    }

    #[inline]
    fn same_base(&self, a: Value, b: Value) -> bool {
        a == b
            || matches!((a.as_inst(), b.as_inst()), (Some(a), Some(b)) if matches!(self.function.op(a), Op::Gep(_))
                && self.function.operands(a) == self.function.operands(b)
                && self.function.op(a) == self.function.op(b))
    }

    #[inline]
    fn same_place(&self, a: Place, b: Place) -> bool {
        a.offset == b.offset && self.same_base(a.base, b.base)
    }

    fn are_apart(&self, a: Place, a_type: Type, b: Place, b_type: Type) -> bool {
        if self.same_base(a.base, b.base) {
            let ends_before = |a: Place, ty, b: Place| {
                self.cx().extent(ty).is_some()
                    && i128::from(a.offset) + i128::from(self.cx().store_size_of(ty)) <= b.offset.into()
            };
            return ends_before(a, a_type, b) || ends_before(b, b_type, a);
        }
        let is_local = |base: Value| matches!(self.op(base), Op::Alloca { .. });
        let is_object = |base: Value| {
            is_local(base)
                || base
                    .as_global()
                    .is_some_and(|id| matches!(self.module.global(id).kind, GlobalKind::Variable(_)))
        };
        let is_argument = |base: Value| matches!(self.op(base), Op::Arg);
        is_object(a.base) && is_object(b.base)
            || is_local(a.base) && is_argument(b.base)
            || is_local(b.base) && is_argument(a.base)
    }

    #[inline]
    pub(crate) fn insts_before(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.function.prev_inst(inst), |&inst| self.function.prev_inst(inst))
            .take(MAX_SCAN)
    }

    /// Whether an instruction other than a plain load or store leaves memory as it is, unread and unwritten.
    #[inline]
    fn ignores_memory(&self, op: Op) -> bool {
        match op {
            Op::Gep(_) | Op::Binary(_) | Op::Cast(_) | Op::ICmp(_) => true,
            Op::Load(_) => false,
            Op::Intrinsic(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl, _) => true,
            _ => crate::simplifier::is_computation(op),
        }
    }

    /// The instruction that always runs just before this one, even if in another block.
    #[inline]
    fn run_before(&self, inst: Inst) -> Option<Inst> {
        self.function.prev_inst(inst).or_else(|| {
            let block = self.function.block_of(inst)?;
            let from = self
                .function
                .single_predecessor(block)
                .filter(|&from| !self.dominators.search().is_retreating(from, block))?;
            Some(self.function.terminator(from))
        })
    }

    /// The nearest access to `place` before `inst`, if nothing between can have written there.
    #[inline]
    fn last_access(&self, inst: Inst, place: Place, ty: Type) -> Option<Inst> {
        let mut earlier = inst;
        for _ in 0..MAX_SCAN {
            earlier = self.run_before(earlier)?;
            match self.function.op(earlier) {
                Op::Load(access) if access.is_plain() => {
                    if self.function.ty(earlier) == ty
                        && self.same_place(self.place(self.function.operand(earlier, 0)), place)
                    {
                        return Some(earlier);
                    }
                }
                Op::Store(access) if access.is_plain() => {
                    let [value, address] = self.operands(earlier);
                    let written = self.place(address);
                    if self.same_place(written, place) {
                        return Some(earlier);
                    }
                    self.are_apart(written, self.ty(value), place, ty).then_some(())?;
                }
                Op::Branch | Op::Switch | Op::Jump => {}
                // A marker makes memory undefined. A load may still see the old value, but a store must restore it.
                Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _)
                    if matches!(self.op(inst), Op::Load(_)) => {}
                op => self.ignores_memory(op).then_some(())?,
            }
        }
        None
    }

    #[inline]
    fn plain_access(&self, inst: Inst) -> Option<Access> {
        match self.function.op(inst) {
            Op::Load(access) | Op::Store(access) if access.is_plain() => Some(access),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn forward_to_load(&mut self, load: Inst) -> Option<Value> {
        self.plain_access(load)?;
        let (address, ty) = (self.function.operand(load, 0), self.ty(load));
        let place = self.place(address);
        if self.is_undef_or_poison(place.base) {
            return Some(self.poison(ty));
        }
        let Some(earlier) = self.note_access(place).then(|| self.last_access(load, place, ty)).flatten()
        else {
            let table = self
                .function
                .operand(address.as_inst().filter(|&gep| matches!(self.op(gep), Op::Gep(_)))?, 0);
            return fold_load_anywhere(self.module, ty, table.as_global()?).map(Value::from);
        };
        if let Op::Load(_) = self.op(earlier) {
            combine_into(self.module, self.function, earlier, load, Survivor::Stays);
            return Some(earlier.into());
        }
        let stored = self.function.operand(earlier, 0);
        match stored.as_const() {
            _ if self.ty(stored) == ty => Some(stored),
            Some(constant) if self.cx().store_size_of(ty) <= self.cx().store_size_of(self.ty(stored)) => {
                read_constant(self.module, constant, 0, ty).map(Value::from)
            }
            _ => is_reinterpretable(self.ty(stored), ty).then(|| self.cast(CastOp::Bitcast, stored, ty)),
        }
    }

    /// A value whose store gives exactly the bytes at `address` before `inst`, as many as the integer `ty` has.
    pub(crate) fn known_contents(&self, inst: Inst, address: Value, ty: Type) -> Option<Value> {
        if let Some(constant) = address.as_const().and_then(|address| fold_load(self.module, ty, address)) {
            return self.cx().as_int(constant).map(|_| constant.into());
        }
        let store = self.last_access(inst, self.place(address), ty)?;
        let stored = matches!(self.op(store), Op::Store(_)).then(|| self.function.operand(store, 0))?;
        (self.ty(stored).is_scalar() && self.cx().bits_of(self.ty(stored)) == ty.bits()).then_some(stored)
    }

    /// Copies what `from` says about the memory that it accesses, but not about the value.
    pub(crate) fn copy_access_facts(&mut self, from: Inst, to: Inst, keep_type: bool) {
        let kept = self.cx().filter_attachments(self.function.attachments(from), |kind, _| match kind {
            MdKind::ALIAS_SCOPE | MdKind::NOALIAS | MdKind::NONTEMPORAL | MdKind::ACCESS_GROUP => true,
            MdKind::TBAA | MdKind::INVARIANT_LOAD => keep_type,
            _ => false,
        });
        self.function.set_attachments(to, kept);
    }

    #[inline]
    pub(crate) fn load_as_used_type(&mut self, load: Inst) -> Option<Value> {
        (!self.ty(load).is_ptr() && self.has_one_use(load)).then_some(())?;
        let cast = self
            .function
            .users(load)
            .next()
            .filter(|&user| matches!(self.op(user), Op::Cast(CastOp::Bitcast)))?;
        let (access, ty) = (self.plain_access(load)?, self.ty(cast));
        is_reinterpretable(self.ty(load), ty).then_some(())?;
        let retyped = self.insert_at(
            Position::Before(load),
            Op::Load(access),
            Flags::empty(),
            ty,
            &self.operands::<1>(load),
        );
        self.copy_access_facts(load, retyped, true);
        self.replace(cast, retyped.into());
        Some(load.into())
    }

    #[inline]
    pub(crate) fn store_before_bitcast(&mut self, store: Inst) -> Option<Value> {
        let value = self.function.operand(store, 0);
        let source = self.as_cast(value, CastOp::Bitcast)?;
        self.plain_access(store).filter(|_| is_reinterpretable(self.ty(source), self.ty(value)))?;
        self.set_operand(store, 0, source)
    }

    /// Removes this store if it changes nothing, or an earlier one that it overwrites unread.
    #[inline]
    pub(crate) fn remove_useless_store(&mut self, store: Inst) -> Option<Value> {
        self.plain_access(store)?;
        let [value, address] = self.operands(store);
        let (place, ty) = (self.place(address), self.ty(value));
        // A store of undef stays, since it may replace poison. It costs no code.
        if self.is_poison(value) {
            return self.erase(store);
        }
        self.note_access(place).then_some(())?;
        if let Op::Load(_) = self.op(value)
            && self.same_place(self.place(self.function.operand(value.as_inst()?, 0)), place)
            && self.last_access(store, place, ty) == value.as_inst()
        {
            return self.erase(store);
        }
        let mut overwritten = None;
        for earlier in self.insts_before(store) {
            match self.function.op(earlier) {
                Op::Store(access) if access.is_plain() => {
                    let [value, address] = self.operands(earlier);
                    if self.same_place(self.place(address), place) && self.covers(ty, self.ty(value)) {
                        overwritten = Some(earlier);
                        break;
                    }
                }
                op => self.ignores_memory(op).then_some(())?,
            }
        }
        quillon_editing::note_lost_write(self.module, self.function, overwritten?);
        self.erase(overwritten?);
        Some(store.into())
    }

    fn covers(&self, later: Type, earlier: Type) -> bool {
        later == earlier
            || later.is_scalar()
                && earlier.is_scalar()
                && self.cx().store_size_of(later) >= self.cx().store_size_of(earlier)
    }
}

/// Whether storing one type and loading the other is a `bitcast`.
fn is_reinterpretable(a: Type, b: Type) -> bool {
    let is_packed =
        |ty: Type| (ty.scalar().is_int() || ty.scalar().is_float()) && ty.scalar_bits().is_multiple_of(8);
    is_packed(a) && is_packed(b) && a.kind() != quillon_ir::TypeKind::ScalableVector && a.bits() == b.bits()
}
