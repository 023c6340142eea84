//! The attributes that passes and code generation rely on, and the types that they apply to.

use super::{Check, fault, is_value_type, require_sized};
use crate::{Align, AttrKind, AttrList, AttrSet, Attrs, Context, Signature, Type};

/// Checks the types of a signature.
pub(super) fn check_signature(cx: &Context, signature: &Signature) -> Check {
    let result = signature.result;
    require!(result == Type::VOID || is_value_type(cx, result), "a function cannot return {result:?}");
    for &param in &signature.params {
        require!(is_value_type(cx, param), "a parameter cannot be {param:?}");
    }
    Ok(())
}

/// Checks the attributes of the result and parameters of a function or call.
#[inline]
pub(super) fn check_list(
    cx: &Context,
    list: AttrList,
    result: Type,
    params: impl ExactSizeIterator<Item = Type>,
) -> Check {
    if list == AttrList::EMPTY {
        return Ok(());
    }
    let list = cx.attr_list(list);
    require!(list.params.len() <= params.len(), "there are attributes for more parameters than exist");
    if list.result != AttrSet::EMPTY {
        check_set(cx, cx.attrs(list.result), result)
            .map_err(|inner| fault(format_args!("on the result, {}", inner.0)))?;
    }
    for (index, (&set, ty)) in list.params.iter().zip(params).enumerate() {
        let attrs = cx.attrs(set);
        check_set(cx, attrs, ty)
            .map_err(|inner| fault(format_args!("on parameter {}, {}", index + 1, inner.0)))?;
        require!(
            index < 2 || !attrs.has(AttrKind::StructRet),
            "`sret` must be on the first or second parameter"
        );
        require!(
            !attrs.has(AttrKind::Returned) || ty == result || cx.bits_of(ty) == cx.bits_of(result),
            "a `returned` parameter must have the result's type"
        );
    }
    Ok(())
}

#[inline]
fn check_set(cx: &Context, attrs: &Attrs, ty: Type) -> Check {
    use AttrKind::*;
    const FOR_MEMORY: [AttrKind; 5] = [ByVal, ByRef, InAlloca, Preallocated, StructRet];
    const FOR_POINTERS: [AttrKind; 5] =
        [NoAlias, NonNull, Dereferenceable, DereferenceableOrNull, ElementType];
    let first = |kinds: &[AttrKind]| kinds.iter().copied().find(|&kind| attrs.has(kind));
    if !ty.scalar().is_ptr()
        && let Some(kind) = first(&FOR_POINTERS).or(first(&[Align]))
    {
        return Err(fault(format_args!("`{}` does not apply to {ty:?}", kind.name())));
    }
    if let Some(kind) = first(&[ZeroExt, SignExt, Range]) {
        require!(ty.scalar().is_int(), "`{}` does not apply to {ty:?}", kind.name());
        require!(!(attrs.has(ZeroExt) && attrs.has(SignExt)), "`zeroext` and `signext` exclude each other");
        let fits = |bound: &crate::ApInt| Some(bound.width()) == ty.int_bits();
        require!(
            !attrs.has(Range) || matches!(attrs.ranges(Range), [(low, high)] if fits(low) && fits(high)),
            "`range` must have the width of {ty:?}"
        );
    }
    if let Some(kind) = first(&FOR_MEMORY) {
        require!(ty.is_ptr(), "`{}` does not apply to {ty:?}", kind.name());
        require!(
            FOR_MEMORY.iter().filter(|&&kind| attrs.has(kind)).count() == 1,
            "`byval`, `byref`, `inalloca`, `preallocated` and `sret` exclude each other"
        );
        let pointee = attrs.ty(kind).unwrap_or(Type::VOID);
        require_sized(cx, pointee)?;
        require!(kind != ByVal || cx.size_of(pointee) < 1 << 32, "a `byval` argument must be under 4 GiB");
    }
    require!(!attrs.has(Align) || attrs.align().is_some(), "`align` must be a power of two up to 2^32");
    Ok(())
}

/// Checks the attributes of a function itself.
pub(super) fn check_function(attrs: &Attrs, signature: &Signature) -> Check {
    use AttrKind::*;
    require!(
        !(attrs.has(AlwaysInline) && attrs.has(NoInline)),
        "`alwaysinline` and `noinline` exclude each other"
    );
    require!(!attrs.has(OptNone) || attrs.has(NoInline), "`optnone` needs `noinline`");
    require!(
        attrs.int(AlignStack).is_none_or(|bytes| self::Align::new(bytes).is_some()),
        "`alignstack` must be a power of two"
    );
    if let Some(packed) = attrs.int(AllocSize) {
        let is_int = |index: u32| signature.params.get(index as usize).is_some_and(|ty| ty.is_int());
        let (size, count) = ((packed >> 32) as u32, packed as u32);
        require!(
            is_int(size) && (count == u32::MAX || is_int(count)),
            "`allocsize` must name integer parameters"
        );
    }
    Ok(())
}
