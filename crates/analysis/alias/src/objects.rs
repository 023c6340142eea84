//! The objects that a pointer may point into.

use quillon_ir::{
    AttrKind, AttrPlace, CastOp, Const, GlobalKind, Inst, Intrinsic, MdKind, Op, Type, Value, ValueKind,
};
use smallvec::SmallVec;

use crate::tables::{InstMap, Span};
use crate::{Aliases, Location};

/// How many pointers one search for objects looks at, and how many objects it may find.
const MAX_POINTERS: usize = 32;
const MAX_OBJECTS: usize = 4;

/// What is known of an [`Object`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    /// An `alloca`.
    Stack,
    /// The `noalias` result of a call.
    Heap,
    /// A `noalias` or `byval` argument.
    UniqueArgument,
    /// A `noalias readonly` argument, whose memory does not change while the function runs.
    FrozenArgument,
    /// A variable that may change.
    Global,
    /// A constant variable or a function.
    ConstantGlobal,
    /// Null, `undef` or `poison`: no memory at all.
    Nothing,
    /// Any other argument or constant. It is not based on a local object.
    Outside,
    /// Loaded, returned by a call or made of an integer. It is based on a local object only if that escaped.
    Received,
    /// A phi or a select of a few objects. See [`Aliases::objects`].
    Several,
    /// The search gave up.
    Unknown,
}

impl ObjectKind {
    /// Whether, until it escapes, only this function's own pointers reach it.
    #[inline]
    pub fn is_local(self) -> bool {
        matches!(self, Self::Stack | Self::Heap | Self::UniqueArgument | Self::FrozenArgument)
    }

    /// Whether it differs from every other identified object.
    #[inline]
    pub fn is_identified(self) -> bool {
        self.is_local() || matches!(self, Self::Global | Self::ConstantGlobal)
    }
}

/// The value that a pointer is based on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    /// The value.
    pub value: Value,
    /// What it is.
    pub kind: ObjectKind,
}

impl Object {
    pub(crate) fn unknown(value: Value) -> Self {
        Self { value, kind: ObjectKind::Unknown }
    }
}

pub(crate) type Objects = SmallVec<[Object; MAX_OBJECTS]>;

#[derive(Default)]
pub(crate) struct Roots {
    /// With the members of [`ObjectKind::Several`].
    known: InstMap<(Object, Span)>,
    members: Vec<Object>,
}

impl Roots {
    pub(crate) fn clear(&mut self) {
        self.known.clear();
        self.members.clear();
    }
}

/// Whether the result is a pointer based on the first operand.
pub(crate) fn keeps_object(op: Op, result: Type) -> bool {
    use Intrinsic::*;
    result.is_ptr()
        && matches!(
            op,
            Op::Gep(_)
                | Op::Freeze
                | Op::Cast(CastOp::AddrSpaceCast)
                | Op::Intrinsic(
                    PtrMask | LaunderInvariantGroup | StripInvariantGroup | ThreadLocalAddress,
                    _
                )
        )
}

impl Aliases<'_> {
    /// What a pointer is based on, through offsets, phis and selects.
    #[inline]
    pub fn object(&mut self, pointer: Value) -> Object {
        self.address(pointer).object
    }

    /// Each object that a pointer may be based on. None is [`ObjectKind::Several`].
    pub fn objects(&mut self, pointer: Value) -> SmallVec<[Object; MAX_OBJECTS]> {
        let object = self.object(pointer);
        self.members(object)
    }

    pub(crate) fn members(&mut self, object: Object) -> Objects {
        let (ObjectKind::Several, Some(inst)) = (object.kind, object.value.as_inst()) else {
            return Objects::from_slice(&[object]);
        };
        match self.root(inst) {
            (single, span) if span.is_empty() => Objects::from_slice(&[single]),
            (_, span) => Objects::from_slice(&self.cache.roots.members[span.range()]),
        }
    }

    pub(crate) fn object_behind(&mut self, base: Value) -> Object {
        match base.kind() {
            ValueKind::Inst(inst) => self.root(inst).0,
            ValueKind::Const(constant) => self.constant_object(constant),
            ValueKind::Block(_) => Object::unknown(base),
        }
    }

    fn root(&mut self, inst: Inst) -> (Object, Span) {
        if let Some((object, span)) = self.cache.roots.known.get(inst)
            && !self.is_gone(object.value)
            && !self.cache.roots.members[span.range()].iter().any(|member| self.is_gone(member.value))
        {
            return (object, span);
        }
        let start = self.cache.roots.members.len();
        let object = match self.search(inst).as_deref() {
            Some(&[single]) => single,
            Some(several @ [_, ..]) => {
                self.cache.roots.members.extend_from_slice(several);
                Object { value: inst.into(), kind: ObjectKind::Several }
            }
            _ => Object::unknown(inst.into()),
        };
        let span = Span::since(start, &self.cache.roots.members);
        self.cache.roots.known.insert(inst, (object, span))
    }

    fn search(&self, start: Inst) -> Option<Objects> {
        let function = self.function;
        let (mut seen, mut found) = (SmallVec::<[Value; MAX_POINTERS]>::new(), Objects::new());
        seen.push(start.into());
        let mut next = 0;
        while let Some(&pointer) = seen.get(next) {
            next += 1;
            let object = match pointer.as_inst() {
                None => self.constant_object(pointer.as_const()?),
                Some(inst) => {
                    let (op, operands) = (function.op(inst), function.operands(inst));
                    let inputs = match op {
                        Op::Phi => operands,
                        Op::Select => &operands[1..],
                        _ if keeps_object(op, function.ty(inst)) => &operands[..1],
                        _ => &[],
                    };
                    (inputs.len() <= 4 * MAX_POINTERS).then_some(())?;
                    for &input in inputs.iter().filter(|input| input.as_block().is_none()) {
                        if !seen.contains(&input) {
                            (seen.len() < MAX_POINTERS).then(|| seen.push(input))?;
                        }
                    }
                    if !inputs.is_empty() {
                        continue;
                    }
                    Object { value: pointer, kind: self.kind_of(inst) }
                }
            };
            if !found.contains(&object) {
                (found.len() < MAX_OBJECTS).then(|| found.push(object))?;
            }
        }
        Some(found)
    }

    fn kind_of(&self, inst: Inst) -> ObjectKind {
        let (module, function) = (self.module, self.function);
        match function.op(inst) {
            Op::Alloca { .. } => ObjectKind::Stack,
            Op::Arg => {
                let attrs = self.argument_attrs(inst);
                match (attrs.has(AttrKind::NoAlias), attrs.has(AttrKind::ReadOnly)) {
                    _ if attrs.has(AttrKind::ByVal) => ObjectKind::UniqueArgument,
                    (true, true) => ObjectKind::FrozenArgument,
                    (true, false) => ObjectKind::UniqueArgument,
                    (false, _) => ObjectKind::Outside,
                }
            }
            Op::Call(_) | Op::Invoke(_) => {
                let is_new = function.call_attrs(module, inst, AttrPlace::Result).has(AttrKind::NoAlias);
                if is_new { ObjectKind::Heap } else { ObjectKind::Received }
            }
            Op::Load(_) | Op::Cast(CastOp::IntToPtr) | Op::ExtractValue | Op::ExtractElement | Op::VaArg => {
                ObjectKind::Received
            }
            _ => ObjectKind::Unknown,
        }
    }

    pub(crate) fn argument_attrs(&self, arg: Inst) -> &quillon_ir::Attrs {
        self.module.attrs_of(self.function.id(), AttrPlace::Param(arg.as_u32() as usize))
    }

    fn constant_object(&self, mut constant: Const) -> Object {
        let cx = &self.module.cx;
        while let Some(expr) = cx.as_expr(constant).filter(|expr| keeps_object(expr.op, expr.ty)) {
            constant = expr.operands[0];
        }
        let null_is_valid = || {
            self.module.attrs_of(self.function.id(), AttrPlace::Function).has(AttrKind::NullPointerIsValid)
        };
        let kind = match constant.as_global().map(|id| &self.module.global(id).kind) {
            Some(GlobalKind::Variable(variable)) if !variable.is_constant => ObjectKind::Global,
            Some(GlobalKind::Variable(_) | GlobalKind::Function(_)) => ObjectKind::ConstantGlobal,
            None if constant == Const::NULL && !null_is_valid() || cx.is_undef_or_poison(constant) => {
                ObjectKind::Nothing
            }
            _ => ObjectKind::Outside,
        };
        Object { value: constant.into(), kind }
    }

    /// The size of a stack object, or of a global that linking cannot replace.
    pub fn object_size(&self, object: Object) -> Option<u64> {
        match object.kind {
            ObjectKind::Stack => self.function.alloca_size(&self.module.cx, object.value.as_inst()?),
            ObjectKind::Global | ObjectKind::ConstantGlobal => {
                let global = self.module.global(object.value.as_global()?);
                global.as_variable()?.initializer.filter(|_| !global.linkage.is_interposable())?;
                Some(self.module.cx.size_of(global.value_type))
            }
            _ => None,
        }
    }

    /// Whether nothing writes a location while the function runs.
    pub fn is_constant(&mut self, location: &Location) -> bool {
        let is_fixed =
            |object: &Object| matches!(object.kind, ObjectKind::ConstantGlobal | ObjectKind::FrozenArgument);
        let object = self.object(location.pointer);
        is_fixed(&object)
            || object.kind == ObjectKind::Several && self.members(object).iter().all(is_fixed)
            || self.module.cx.attachment(location.tags, MdKind::INVARIANT_LOAD).is_some()
    }

    /// Whether an object may be written wherever it may be read, without a trap.
    pub fn is_writable(&self, object: Object) -> bool {
        match (object.kind, object.value.as_inst()) {
            (ObjectKind::Stack | ObjectKind::Heap, _) => true,
            (ObjectKind::UniqueArgument, Some(arg)) => {
                self.argument_attrs(arg).has_any(&[AttrKind::Writable, AttrKind::ByVal])
            }
            _ => false,
        }
    }

    /// Whether nothing can read an object once the function has returned.
    pub fn is_dead_on_return(&mut self, object: Object) -> bool {
        self.is_dead_after(object, AttrKind::DeadOnReturn, true)
    }

    /// Whether nothing can read an object once an exception has left the function.
    pub fn is_dead_on_unwind(&mut self, object: Object) -> bool {
        self.is_dead_after(object, AttrKind::DeadOnUnwind, false)
    }

    fn is_dead_after(&mut self, object: Object, promise: AttrKind, returns: bool) -> bool {
        self.members(object).into_iter().all(|object| match (object.kind, object.value.as_inst()) {
            (ObjectKind::Stack, _) => true,
            (ObjectKind::Heap, Some(call)) => !self.may_escape(call, returns),
            (_, Some(arg)) if self.function.op(arg) == Op::Arg => {
                self.argument_attrs(arg).has_any(&[promise, AttrKind::ByVal])
            }
            _ => false,
        })
    }
}
