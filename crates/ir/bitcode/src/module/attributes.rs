//! Attributes. A group holds those of one place, and a list names the groups of a function or a call.

use std::collections::BTreeMap;

use quillon_ir::upgrade::{self, OldAttr};
use quillon_ir::{
    Align, AttrKind, AttrList, AttrListData, AttrPayload, AttrPlace, AttrSet, AttrValue, Attrs, Context,
    MemoryEffects, MemoryKind, Type,
};

use crate::bitstream::Fields;
use crate::error::{Error, Result, ensure, lookup, no_such};

/// The record code of a list of groups.
const LIST: u64 = 2;
const FUNCTION_PLACE: u64 = u32::MAX as u64;
/// A list has a set for each parameter up to the last one that it mentions.
const MAX_PARAMS: u64 = 1 << 16;

#[derive(Default)]
pub(super) struct Groups(BTreeMap<u64, (AttrPlace, AttrSet)>);

impl Groups {
    pub(super) fn add(&mut self, cx: &Context, types: &[Type], mut fields: Fields) -> Result<()> {
        let [id, place] = fields.array()?;
        let place = match place {
            0 => AttrPlace::Result,
            FUNCTION_PLACE => AttrPlace::Function,
            1..=MAX_PARAMS => AttrPlace::Param(place as usize - 1),
            _ => return Err(Error::unsupported(format_args!("attributes past parameter {MAX_PARAMS}"))),
        };
        let mut attrs = Attrs::default();
        while let Some(form) = fields.optional() {
            read_attribute(cx, types, form, &mut fields, &mut attrs)?;
        }
        if place == AttrPlace::Function {
            upgrade::function_attrs(&mut attrs);
        }
        self.0.insert(id, (place, cx.intern_attrs(attrs)));
        Ok(())
    }

    pub(super) fn list(&self, cx: &Context, code: u64, groups: Fields) -> Result<AttrList> {
        ensure(code == LIST, "a list of attributes has an unknown form")?;
        let mut list = AttrListData::default();
        for &id in groups.0 {
            let &(place, set) = self.0.get(&id).ok_or_else(|| no_such("attribute group", id))?;
            ensure(list.get(place) == AttrSet::EMPTY, "a list has two groups of attributes for one place")?;
            list.set(place, set);
        }
        Ok(cx.intern_attr_list(list))
    }
}

/// How one attribute of a group is written.
mod form {
    pub(super) const FLAG: u64 = 0;
    pub(super) const INT: u64 = 1;
    pub(super) const KEY: u64 = 3;
    pub(super) const KEY_AND_VALUE: u64 = 4;
    pub(super) const TYPE: u64 = 6;
    pub(super) const RANGE: u64 = 7;
    pub(super) const RANGES: u64 = 8;
}

fn read_attribute(
    cx: &Context,
    types: &[Type],
    form: u64,
    fields: &mut Fields,
    attrs: &mut Attrs,
) -> Result<()> {
    if let form::KEY | form::KEY_AND_VALUE = form {
        let key: Vec<u8> = fields.zero_terminated()?.bytes();
        let value = if form == form::KEY { Vec::new() } else { fields.zero_terminated()?.bytes() };
        attrs.set_string(cx, &key, &value);
        return Ok(());
    }
    let code = fields.next()?;
    if let (form::FLAG, Some(old)) = (form, old_attribute(code)) {
        old.apply(attrs);
        return Ok(());
    }
    let kind =
        kind(code).ok_or_else(|| Error::unsupported(format_args!("the attribute with code {code}")))?;
    let value = match (form, kind.payload()) {
        (form::FLAG, AttrPayload::None) => {
            attrs.add(kind);
            return Ok(());
        }
        (form::INT, AttrPayload::Int) => AttrValue::Int(number(kind, fields.next()?)?),
        (form::TYPE, AttrPayload::Type) => AttrValue::Type(*lookup(types, fields.next()?, "type")?),
        (form::RANGE, _) if kind == AttrKind::Range => {
            let width = fields.int_width()?;
            AttrValue::Ranges([fields.range(width)?].into())
        }
        (form::RANGES, _) if kind == AttrKind::Initializes => {
            let count = fields.next()?;
            ensure(fields.int_width()? == 64, "the bounds of `initializes` do not have 64 bits")?;
            AttrValue::Ranges((0..count).map(|_| fields.range(64)).collect::<Result<_>>()?)
        }
        _ => return Err(Error::malformed(format_args!("`{}` has the wrong kind of value", kind.name()))),
    };
    attrs.set(kind, value);
    Ok(())
}

fn number(kind: AttrKind, value: u64) -> Result<u64> {
    match kind {
        AttrKind::Align | AttrKind::AlignStack => {
            ensure(Align::new(value).is_some(), "an attribute has an impossible alignment").map(|()| value)
        }
        // The top byte is a version. The first had no place for `errno`, which was part of all other memory.
        AttrKind::Memory => match (value >> 56, MemoryEffects::from_bits(value)) {
            (0, effects) => Ok(effects.with(MemoryKind::Other, effects.get(MemoryKind::Errno)).bits()),
            (1, effects) => Ok(effects.bits()),
            (version, _) => Err(Error::unsupported(format_args!("version {version} of `memory`"))),
        },
        _ => Ok(value),
    }
}

fn old_attribute(code: u64) -> Option<OldAttr> {
    Some(match code {
        11 => OldAttr::NoCapture,
        45 => OldAttr::ArgMemOnly,
        49 => OldAttr::InaccessibleMemOnly,
        50 => OldAttr::InaccessibleMemOrArgMemOnly,
        _ => return None,
    })
}

#[rustfmt::skip]
fn kind(code: u64) -> Option<AttrKind> {
    use quillon_ir::AttrKind::*;
    Some(match code {
        1 => Align, 2 => AlwaysInline, 3 => ByVal, 4 => InlineHint, 5 => InReg, 6 => MinSize, 7 => Naked,
        8 => Nest, 9 => NoAlias, 10 => NoBuiltin, 12 => NoDuplicate, 13 => NoImplicitFloat, 14 => NoInline,
        15 => NonLazyBind, 16 => NoRedZone, 17 => NoReturn, 18 => NoUnwind, 19 => OptSize, 20 => ReadNone,
        21 => ReadOnly, 22 => Returned, 23 => ReturnsTwice, 24 => SignExt, 25 => AlignStack, 26 => Ssp,
        27 => SspReq, 28 => SspStrong, 29 => StructRet, 30 => SanitizeAddress, 31 => SanitizeThread,
        32 => SanitizeMemory, 33 => UwTable, 34 => ZeroExt, 35 => Builtin, 36 => Cold, 37 => OptNone,
        38 => InAlloca, 39 => NonNull, 40 => JumpTable, 41 => Dereferenceable, 42 => DereferenceableOrNull,
        43 => Convergent, 44 => SafeStack, 46 => SwiftSelf, 47 => SwiftError, 48 => NoRecurse,
        51 => AllocSize, 52 => WriteOnly, 53 => Speculatable, 54 => StrictFp, 55 => SanitizeHwAddress,
        56 => NoCfCheck, 57 => OptForFuzzing, 58 => ShadowCallStack, 59 => SpeculativeLoadHardening,
        60 => ImmArg, 61 => WillReturn, 62 => NoFree, 63 => NoSync, 64 => SanitizeMemTag,
        65 => Preallocated, 66 => NoMerge, 67 => NullPointerIsValid, 68 => NoUndef, 69 => ByRef,
        70 => MustProgress, 71 => NoCallback, 72 => Hot, 73 => NoProfile, 74 => VScaleRange,
        75 => SwiftAsync, 76 => NoSanitizeCoverage, 77 => ElementType,
        78 => DisableSanitizerInstrumentation, 79 => NoSanitizeBounds, 80 => AllocAlign, 81 => AllocPtr,
        82 => AllocKind, 83 => PresplitCoroutine, 84 => FnRetThunkExtern, 85 => SkipProfile, 86 => Memory,
        87 => NoFpClass, 88 => OptDebug, 89 => Writable, 90 => CoroOnlyDestroyWhenComplete,
        91 => DeadOnUnwind, 92 => Range, 93 => SanitizeNumericalStability, 94 => Initializes,
        95 => HybridPatchable, 96 => SanitizeRealtime, 97 => SanitizeRealtimeBlocking, 98 => CoroElideSafe,
        99 => NoExt, 100 => NoDivergenceSource, 101 => SanitizeType, 102 => Captures, 103 => DeadOnReturn,
        104 => SanitizeAllocToken, 105 => NoCreateUndefOrPoison,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_attribute_has_one_code() {
        let mut kinds: Vec<_> = (0..256).filter_map(kind).collect();
        kinds.sort();
        assert_eq!(kinds, AttrKind::ALL);
    }
}
