//! What attributes and metadata promise about an argument, a loaded value or a call's result.

use quillon_arith::{FloatClasses, IntRange};

use crate::{Align, AttrKind, AttrPlace, Attrs, CallAttrs, Function, Inst, MdKind, MdRef, Module, Op};

/// The promises about one value. Breaking [`Promises::is_well_defined`] or [`Promises::dereferenceable`]
/// is undefined behaviour; breaking any other makes the value poison.
#[derive(Clone, Copy)]
pub struct Promises<'a> {
    module: &'a Module,
    attrs: [Option<&'a Attrs>; 2],
    metadata: &'a [(MdKind, MdRef)],
}

impl<'a> Promises<'a> {
    /// What a call and its callee say about one argument or the result.
    pub fn of_call(module: &'a Module, attrs: CallAttrs<'a>) -> Self {
        Self { module, attrs: [Some(attrs.site), Some(attrs.callee)], metadata: &[] }
    }

    /// What one set of attributes says.
    pub fn of_attrs(module: &'a Module, attrs: &'a Attrs) -> Self {
        Self { module, attrs: [Some(attrs), None], metadata: &[] }
    }

    fn sets(self) -> impl Iterator<Item = &'a Attrs> {
        self.attrs.into_iter().flatten()
    }

    fn node(self, kind: MdKind) -> Option<MdRef> {
        self.metadata.iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
    }

    fn has(self, attr: AttrKind, kind: MdKind) -> bool {
        self.sets().any(|set| set.has(attr)) || self.node(kind).is_some()
    }

    fn greatest(self, attr: AttrKind, kind: MdKind) -> u64 {
        let cx = &self.module.cx;
        let stated =
            self.node(kind).and_then(|node| cx.as_u64(cx.md_const((*cx.md_operands(node).first()?)?)?));
        self.sets().filter_map(|set| set.int(attr)).chain(stated).max().unwrap_or(0)
    }

    /// Whether the value has no undef or poison part.
    pub fn is_well_defined(self) -> bool {
        self.has(AttrKind::NoUndef, MdKind::NOUNDEF)
            || self.dereferenceable() > 0
            || self.dereferenceable_or_null() > 0
    }

    /// `nonnull`
    pub fn is_non_null(self) -> bool {
        self.has(AttrKind::NonNull, MdKind::NONNULL)
    }

    /// The alignment of a pointer.
    pub fn align(self) -> Align {
        Align::new(self.greatest(AttrKind::Align, MdKind::ALIGN)).unwrap_or(Align::ONE)
    }

    /// The bytes that can be read through a pointer.
    pub fn dereferenceable(self) -> u64 {
        let pointees = [AttrKind::ByVal, AttrKind::ByRef, AttrKind::StructRet, AttrKind::InAlloca];
        let types = self.sets().flat_map(|set| pointees.into_iter().filter_map(|kind| set.ty(kind)));
        let stated = self.greatest(AttrKind::Dereferenceable, MdKind::DEREFERENCEABLE);
        types.map(|ty| self.module.cx.store_size_of(ty)).fold(stated, u64::max)
    }

    /// The bytes that can be read through a pointer unless it is null.
    pub fn dereferenceable_or_null(self) -> u64 {
        self.greatest(AttrKind::DereferenceableOrNull, MdKind::DEREFERENCEABLE_OR_NULL)
    }

    /// The classes that a float is not in.
    pub fn excluded_classes(self) -> FloatClasses {
        let masks = self.sets().filter_map(|set| set.int(AttrKind::NoFpClass));
        masks.map(|mask| FloatClasses::from_bits_truncate(mask as u16)).collect()
    }

    /// A range that holds each lane of an integer of `width` bits, if one is stated.
    pub fn range(self, width: u32) -> Option<IntRange> {
        let cx = &self.module.cx;
        let bound =
            |node: Option<MdRef>| cx.as_int(cx.md_const(node?)?).filter(|bound| bound.width() == width);
        let listed = self.node(MdKind::RANGE).and_then(|node| {
            let pairs = cx.md_operands(node).as_chunks().0.iter();
            let ranges = pairs.map(|&[lower, upper]| Some(IntRange::half_open(bound(lower)?, bound(upper)?)));
            ranges.reduce(|a, b| Some(a?.union(&b?)))?
        });
        let stated = self.sets().flat_map(|set| set.ranges(AttrKind::Range)).filter(|r| r.0.width() == width);
        let stated = stated.map(|(lower, upper)| IntRange::half_open(lower.clone(), upper.clone()));
        stated.chain(listed).reduce(|a, b| a.intersect(&b))
    }
}

impl Function {
    /// What is promised about an argument, a load or a call; `None` for other instructions.
    #[inline]
    pub fn promises<'a>(&self, module: &'a Module, inst: Inst) -> Option<Promises<'a>> {
        let metadata = || module.cx.attachments(self.attachments(inst));
        match self.op(inst) {
            Op::Arg => {
                let place = AttrPlace::Param(inst.as_u32() as usize);
                Some(Promises::of_attrs(module, module.attrs_of(self.id(), place)))
            }
            Op::Load(_) => Some(Promises { module, attrs: [None; 2], metadata: metadata() }),
            Op::Call(_) | Op::Invoke(_) | Op::Intrinsic(..) => {
                let attrs = self.call_attrs(module, inst, AttrPlace::Result);
                Some(Promises { metadata: metadata(), ..Promises::of_call(module, attrs) })
            }
            _ => None,
        }
    }
}

impl Attrs {
    /// Whether a function with these attributes may treat subnormal floats as zeros.
    pub fn may_flush_subnormals(&self, cx: &crate::Context) -> bool {
        let modes =
            ["denormal-fp-math", "denormal-fp-math-f32"].into_iter().filter_map(|key| self.string(cx, key));
        modes.flat_map(|mode| mode.split(|&byte| byte == b',')).any(|part| part != b"ieee")
    }
}
