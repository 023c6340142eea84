//! Reading and rewriting `memset`, `memcpy` and `memmove`.

use quillon_constfold::read_constant;
use quillon_ir::{
    Align, AttrKind, AttrListData, AttrPlace, AttrValue, Attrs, Builder, Const, Context, Flags, Function,
    Inst, Intrinsic, MdKind, Module, Op, Type, Value,
};

/// A pointer, with an alignment that it is known to have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Aligned {
    pub(crate) pointer: Value,
    pub(crate) align: Align,
}

impl Aligned {
    /// The pointer `offset` bytes further into the same object.
    pub(crate) fn advanced(self, builder: &mut Builder, offset: u64) -> Self {
        Self {
            pointer: builder.offset(Flags::INBOUNDS, self.pointer, offset as i64),
            align: self.align.at_offset(offset),
        }
    }
}

/// A `memset`, `memcpy` or `memmove` that is not volatile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bulk {
    pub(crate) intrinsic: Intrinsic,
    pub(crate) to: Aligned,
    /// For `memset`, the byte.
    pub(crate) from: Aligned,
    pub(crate) length: Value,
}

impl Bulk {
    #[inline]
    pub(crate) fn of(module: &Module, function: &Function, inst: Inst) -> Option<Self> {
        let Op::Intrinsic(intrinsic @ (Intrinsic::Memset | Intrinsic::Memcpy | Intrinsic::Memmove), call) =
            function.op(inst)
        else {
            return None;
        };
        let operand = |index| Aligned {
            pointer: function.operand(inst, index),
            align: module.cx.attrs_at(call.attrs, AttrPlace::Param(index)).align().unwrap_or(Align::ONE),
        };
        (!function.is_volatile(inst)).then(|| Self {
            intrinsic,
            to: operand(0),
            from: operand(1),
            length: function.operand(inst, 2),
        })
    }

    pub(crate) fn fill(to: Aligned, byte: Value, length: Value) -> Self {
        Self { intrinsic: Intrinsic::Memset, to, from: Aligned { pointer: byte, align: Align::ONE }, length }
    }

    pub(crate) fn is_fill(self) -> bool {
        self.intrinsic == Intrinsic::Memset
    }

    pub(crate) fn size(self, cx: &Context) -> Option<u64> {
        cx.as_u64(self.length.as_const()?)
    }

    /// Makes this what a write does instead. It keeps its place and its location, and loses its metadata.
    pub(crate) fn overwrite(self, cx: &Context, function: &mut Function, inst: Inst) {
        let params = [self.to.align, self.from.align].map(|align| {
            let mut attrs = Attrs::default();
            if align > Align::ONE {
                attrs.set(AttrKind::Align, AttrValue::Int(align.bytes()));
            }
            cx.intern_attrs(attrs)
        });
        let attrs = cx.intern_attr_list(AttrListData { params: params.into(), ..AttrListData::default() });
        let operands = [self.to.pointer, self.from.pointer, self.length, Const::FALSE.into()];
        let assignment =
            cx.filter_attachments(function.attachments(inst), |kind, _| kind == MdKind::ASSIGN_ID);
        function.redefine(inst, Op::intrinsic(self.intrinsic).with_call_attrs(attrs), Type::VOID, &operands);
        function.set_attachments(inst, assignment);
    }
}

/// A number of bytes, as the length of a [`Bulk`].
pub(crate) fn length(cx: &Context, bytes: u64) -> Value {
    cx.int(Type::int(cx.layout.index_bits(0)), bytes as i64).into()
}

/// The byte that a constant consists of, if there is one.
pub(crate) fn repeated_byte(module: &Module, constant: Const) -> Option<u8> {
    const MAX_BYTES: u64 = 64;
    let (cx, ty) = (&module.cx, module.cx.const_type(constant));
    if cx.is_zero(constant) {
        return Some(0);
    }
    let size = cx.store_size_of(ty);
    (ty.scalar().is_scalar()
        && !ty.scalar().is_ptr()
        && ty.scalar_bits().is_multiple_of(8)
        && size <= MAX_BYTES)
        .then_some(())?;
    let byte = |offset| match cx.as_u64(constant).filter(|_| size <= 8) {
        Some(number) => Some((number >> (8 * offset)) as u8),
        None => cx.as_u64(read_constant(module, constant, offset, Type::I8)?).map(|byte| byte as u8),
    };
    byte(0).filter(|&first| (1..size).all(|offset| byte(offset) == Some(first)))
}
