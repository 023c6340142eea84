//! What an instruction may do to a location.

use quillon_ir::{
    AttrKind, AttrPlace, Function, Inst, Intrinsic, MemoryEffects, MemoryKind, ModRef, Module, Op, Ordering,
    Tail, Use, Value,
};
use quillon_target::{LibFunc, alloc_kind};

use crate::tables::{InstMap, Span};
use crate::{Aliases, Extent, Location, Object, ObjectKind, pointer_use};

/// The size of `errno`.
const ERRNO_BYTES: u64 = 4;

/// What the memory from an allocating call holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocation {
    /// Nothing yet.
    Uninitialized,
    /// Zeros.
    Zeroed,
}

fn allocator_kind(module: &Module, function: &Function, call: Inst) -> Option<u64> {
    function.op(call).call_info()?;
    let attrs = function.call_attrs(module, call, AttrPlace::Function);
    if let Some(kind) = attrs.holding(AttrKind::AllocKind).int(AttrKind::AllocKind) {
        return Some(kind);
    }
    attrs.site.has(AttrKind::Builtin).then_some(())?;
    match LibFunc::called_by(module, function, call)? {
        LibFunc::New | LibFunc::NewArray => Some(alloc_kind::ALLOC | alloc_kind::UNINITIALIZED),
        LibFunc::Delete | LibFunc::DeleteArray | LibFunc::DeleteSized | LibFunc::DeleteArraySized => {
            Some(alloc_kind::FREE)
        }
        _ => None,
    }
}

/// What the result of a call points to, if it allocates memory of known contents.
pub fn allocation(module: &Module, function: &Function, call: Inst) -> Option<Allocation> {
    match allocator_kind(module, function, call).filter(|kind| kind & alloc_kind::ALLOC != 0)? {
        kind if kind & alloc_kind::ZEROED != 0 => Some(Allocation::Zeroed),
        kind => (kind & alloc_kind::UNINITIALIZED != 0).then_some(Allocation::Uninitialized),
    }
}

/// The pointer whose object a call frees, without looking at its contents.
pub fn freed_pointer(module: &Module, function: &Function, call: Inst) -> Option<Value> {
    allocator_kind(module, function, call).filter(|kind| kind & alloc_kind::FREE != 0)?;
    let args = function.call_args(&module.cx, call);
    let is_marked =
        |&index: &usize| function.call_attrs(module, call, AttrPlace::Param(index)).has(AttrKind::AllocPtr);
    let index =
        (0..args.len()).find(is_marked).or_else(|| LibFunc::called_by(module, function, call).map(|_| 0))?;
    args.get(index).copied()
}

#[derive(Clone, Copy)]
struct Argument {
    index: u32,
    access: ModRef,
    extent: Extent,
}

/// What a call does, gathered once from its attributes.
#[derive(Clone, Copy)]
struct Summary {
    /// To all memory that other code can reach.
    reachable: ModRef,
    errno: ModRef,
    /// To what the module cannot reach.
    hidden: ModRef,
    /// A `tail` call does not access the caller's stack.
    spares_stack: bool,
    /// It may change even what has not escaped.
    touches_all: bool,
    arguments: Span,
}

#[derive(Default)]
pub(crate) struct Calls {
    known: InstMap<Summary>,
    arguments: Vec<Argument>,
}

impl Calls {
    pub(crate) fn clear(&mut self) {
        self.known.clear();
        self.arguments.clear();
    }
}

impl Aliases<'_> {
    /// What an instruction may do to a location. An atomic that orders other accesses counts as reading and
    /// writing all that another thread can reach; a volatile access, as both for its own bytes.
    pub fn mod_ref(&mut self, inst: Inst, location: &Location) -> ModRef {
        let access = self.access(inst, location, ModRef::all());
        if access.contains(ModRef::WRITE) && self.is_constant(location) {
            access - ModRef::WRITE
        } else {
            access
        }
    }

    /// Whether an instruction may change a location.
    #[inline]
    pub fn may_write(&mut self, inst: Inst, location: &Location) -> bool {
        self.writes(inst, location) && !self.is_constant(location)
    }

    #[inline]
    pub(crate) fn writes(&mut self, inst: Inst, location: &Location) -> bool {
        !self.access(inst, location, ModRef::WRITE).is_empty()
    }

    /// Whether an instruction may read a location.
    #[inline]
    pub fn may_read(&mut self, inst: Inst, location: &Location) -> bool {
        !self.access(inst, location, ModRef::READ).is_empty()
    }

    /// The part of `wanted` that an instruction may do.
    fn access(&mut self, inst: Inst, location: &Location, wanted: ModRef) -> ModRef {
        use Intrinsic::*;
        let (own, access) = match self.function.op(inst) {
            Op::Load(access) => (ModRef::READ, access),
            Op::Store(access) => (ModRef::WRITE, access),
            Op::AtomicRmw(_, access) => (ModRef::all(), access),
            Op::CmpXchg { access, failure, .. } => {
                (ModRef::all(), quillon_ir::Access { ordering: access.ordering.max(failure), ..access })
            }
            Op::Intrinsic(intrinsic @ (Memcpy | MemcpyInline | Memmove | Memset | MemsetInline), _) => {
                let is_volatile = self.function.is_volatile(inst);
                let operands = if matches!(intrinsic, Memset | MemsetInline) { 1 } else { 2 };
                let mut found = ModRef::empty();
                for (operand, own) in [ModRef::WRITE, ModRef::READ].into_iter().enumerate().take(operands) {
                    let own = if is_volatile { wanted } else { own & wanted };
                    if !own.is_empty() && self.may_alias(&self.bulk(inst, operand), location) {
                        found |= own;
                    }
                }
                return found;
            }
            Op::Intrinsic(LifetimeStart | LifetimeEnd, _) => {
                // Only the alloca's own pointers, and escaped ones, can tell.
                let whole = Location::new(self.function.operand(inst, 0), Extent::Anywhere);
                let writes = wanted.contains(ModRef::WRITE) && self.may_alias(&whole, location);
                return if writes { ModRef::WRITE } else { ModRef::empty() };
            }
            Op::Call(_)
            | Op::Invoke(_)
            | Op::CallBr(_)
            | Op::Intrinsic(..)
            | Op::Fence(..)
            | Op::VaArg
            | Op::CatchPad
            | Op::CatchRet => return self.call_access(inst, location, wanted),
            _ => return ModRef::empty(),
        };
        let own =
            if access.volatile || access.ordering > Ordering::Unordered { wanted } else { own & wanted };
        if !own.is_empty() && self.location(inst).is_none_or(|accessed| self.may_alias(&accessed, location)) {
            own
        } else if access.ordering > Ordering::Monotonic {
            let object = self.object(location.pointer);
            wanted & self.reachable_access(object, inst)
        } else {
            ModRef::empty()
        }
    }

    /// What code that has no pointer from this function's own may do to an object during `at`.
    #[inline]
    fn reachable_access(&mut self, object: Object, at: Inst) -> ModRef {
        match (object.kind, object.value.as_inst()) {
            (ObjectKind::Several, _) => {
                self.members(object).into_iter().map(|object| self.reachable_access(object, at)).collect()
            }
            (kind, Some(local)) if kind.is_local() && local != at => self.escaped_access(local, at),
            _ => ModRef::all(),
        }
    }

    fn call_access(&mut self, call: Inst, location: &Location, wanted: ModRef) -> ModRef {
        let (summary, object) = (self.summary(call), self.object(location.pointer));
        let allocates = match object.kind {
            ObjectKind::Heap => object.value == call.into(),
            ObjectKind::Several => {
                self.members(object).contains(&Object { value: call.into(), kind: ObjectKind::Heap })
            }
            _ => false,
        };
        if summary.touches_all || allocates {
            return wanted;
        }
        if summary.spares_stack && object.kind == ObjectKind::Stack {
            return ModRef::empty();
        }
        let mut found = summary.reachable & wanted;
        if !found.is_empty() {
            found &= self.reachable_access(object, call);
        }
        let may_be_errno = !object.kind.is_local()
            && location.extent.exact().is_none_or(|size| size <= ERRNO_BYTES)
            && !summary.errno.is_empty();
        if may_be_errno && summary.errno != summary.reachable && self.object_size(object).is_none() {
            found |= summary.errno & wanted;
        }
        for index in summary.arguments.range() {
            let argument = self.cache.calls.arguments[index];
            if !found.contains(argument.access & wanted)
                && self.may_alias(&self.passed(call, argument), location)
            {
                found |= argument.access & wanted;
            }
        }
        let tags =
            Location::new(location.pointer, Extent::Anywhere).with_tags(self.function.attachments(call));
        if found.is_empty() || self.tags_exclude(&tags, location) { ModRef::empty() } else { found }
    }

    fn passed(&self, call: Inst, argument: Argument) -> Location {
        Location::new(self.function.operand(call, argument.index as usize), argument.extent)
    }

    /// Whether `writer` may change anything that the call `reader` reads. With `header`, they may run in
    /// different iterations of its loop.
    pub fn may_write_what_call_reads(
        &mut self,
        writer: Inst,
        reader: Inst,
        header: Option<quillon_ir::Block>,
    ) -> bool {
        let summary = self.summary(reader);
        let adjust = |this: &Self, location| header.map_or(location, |header| this.across(location, header));
        if (summary.reachable | summary.errno | summary.hidden).contains(ModRef::READ) {
            let is_plain = !self.function.is_volatile(writer)
                && !matches!(self.function.op(writer), Op::Store(access) if !access.is_plain());
            let written = match self.function.op(writer).as_intrinsic() {
                Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {
                    Some(Location::new(self.function.operand(writer, 0), Extent::Anywhere))
                }
                _ => self.destination(writer).filter(|_| is_plain),
            };
            return written.is_none_or(|written| self.may_read(reader, &adjust(self, written)));
        }
        summary.arguments.range().any(|index| {
            let read = adjust(self, self.passed(reader, self.cache.calls.arguments[index]));
            self.may_write(writer, &read)
        })
    }

    #[inline]
    fn summary(&mut self, call: Inst) -> Summary {
        self.cache.calls.known.get(call).unwrap_or_else(|| self.summarize(call))
    }

    fn summarize(&mut self, call: Inst) -> Summary {
        let (module, function, cx) = (self.module, self.function, &self.module.cx);
        let (op, attrs) = (function.op(call), function.call_attrs(module, call, AttrPlace::Function));
        let (args, bundled) = function.call_operands(cx, call);
        let effects = match op {
            Op::Intrinsic(Intrinsic::VaStart | Intrinsic::VaEnd | Intrinsic::VaCopy, _) => {
                MemoryEffects::arguments(ModRef::all())
            }
            Op::Intrinsic(Intrinsic::StackSave, _) => MemoryEffects::inaccessible(ModRef::all()),
            _ if op.call_info().is_some() && !bundled.is_empty() => MemoryEffects::ANY,
            _ => function.memory_effects(module, call),
        };
        let mut reachable = effects.get(MemoryKind::Other);
        let mut spares_stack =
            op.call_info().is_some_and(|info| matches!(info.tail, Tail::Tail | Tail::MustTail));
        let library = reachable.is_empty().then(|| LibFunc::called_by(module, function, call)).flatten();
        let start = self.cache.calls.arguments.len();
        for (index, &arg) in args.iter().enumerate() {
            let ty = function.type_of(cx, arg);
            if ty.is_ptr() {
                let access = pointer_use(module, function, Use { user: call, index }).access;
                let attrs = function.call_attrs(module, call, AttrPlace::Param(index));
                let copied = attrs.holding(AttrKind::ByVal).ty(AttrKind::ByVal);
                spares_stack &= copied.is_none();
                let extent = copied
                    .map_or_else(|| self.argument_extent(call, library), |ty| Extent::AtMost(cx.size_of(ty)));
                if !access.is_empty() {
                    self.cache.calls.arguments.push(Argument { index: index as u32, access, extent });
                }
            } else if ty.is_aggregate() || ty.scalar().is_ptr() {
                reachable |= effects.get(MemoryKind::Argument);
            }
        }
        let hidden = [MemoryKind::Inaccessible, MemoryKind::Target0, MemoryKind::Target1];
        let summary = Summary {
            reachable,
            errno: effects.get(MemoryKind::Errno),
            hidden: hidden.into_iter().map(|kind| effects.get(kind)).collect(),
            spares_stack,
            touches_all: attrs.has(AttrKind::ReturnsTwice)
                || op.as_intrinsic() == Some(Intrinsic::StackRestore),
            arguments: Span::since(start, &self.cache.calls.arguments),
        };
        self.cache.calls.known.insert(call, summary)
    }

    fn argument_extent(&self, call: Inst, library: Option<LibFunc>) -> Extent {
        use LibFunc::*;
        let (function, cx) = (self.function, &self.module.cx);
        let counted =
            |index| self.constant(function.operand(call, index)).map_or(Extent::Onwards, Extent::AtMost);
        let lanes = |ty| self.extent_of(ty).limit().map_or(Extent::Onwards, Extent::AtMost);
        match (function.op(call).as_intrinsic(), library) {
            (Some(Intrinsic::MaskedLoad | Intrinsic::MaskedExpandLoad), _) => lanes(function.ty(call)),
            (Some(Intrinsic::MaskedStore | Intrinsic::MaskedCompressStore), _) => {
                lanes(function.type_of(cx, function.operand(call, 0)))
            }
            (
                _,
                Some(
                    Memcmp | Bcmp | Memchr | Memrchr | Strncmp | Memcpy | Memmove | Mempcpy | Memset
                    | Strncpy,
                ),
            ) => counted(2),
            (_, Some(Strnlen | Bzero)) => counted(1),
            (_, Some(Strlen | Strcmp | Strchr | Strrchr | Strcpy | Stpcpy | Strcat)) => Extent::Onwards,
            _ => Extent::Anywhere,
        }
    }
}
