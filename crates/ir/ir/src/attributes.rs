//! Attributes of functions, results, parameters and calls, interned as sets and lists.

use crate::interner::LazyInterner;
use crate::{Align, ApInt, Context, MemoryEffects, Str, Type, keyword_enum};

keyword_enum! {
    /// An attribute that LLVM knows. They are grouped by [`AttrKind::payload`].
    pub enum AttrKind {
        AllocAlign = "allocalign", AllocPtr = "allocptr", AlwaysInline = "alwaysinline", Builtin = "builtin",
        Cold = "cold", Convergent = "convergent",
        CoroOnlyDestroyWhenComplete = "coro_only_destroy_when_complete", CoroElideSafe = "coro_elide_safe",
        DeadOnReturn = "dead_on_return", DeadOnUnwind = "dead_on_unwind",
        DisableSanitizerInstrumentation = "disable_sanitizer_instrumentation",
        FnRetThunkExtern = "fn_ret_thunk_extern", Hot = "hot", HybridPatchable = "hybrid_patchable",
        ImmArg = "immarg", InReg = "inreg", InlineHint = "inlinehint", JumpTable = "jumptable",
        MinSize = "minsize", MustProgress = "mustprogress", Naked = "naked", Nest = "nest",
        NoAlias = "noalias", NoBuiltin = "nobuiltin", NoCallback = "nocallback", NoCfCheck = "nocf_check",
        NoCreateUndefOrPoison = "nocreateundeforpoison", NoDivergenceSource = "nodivergencesource",
        NoDuplicate = "noduplicate", NoExt = "noext", NoFree = "nofree", NoImplicitFloat = "noimplicitfloat",
        NoInline = "noinline", NoMerge = "nomerge", NoProfile = "noprofile", NoRecurse = "norecurse",
        NoRedZone = "noredzone", NoReturn = "noreturn", NoSanitizeBounds = "nosanitize_bounds",
        NoSanitizeCoverage = "nosanitize_coverage", NoSync = "nosync", NoUndef = "noundef",
        NoUnwind = "nounwind", NonLazyBind = "nonlazybind", NonNull = "nonnull",
        NullPointerIsValid = "null_pointer_is_valid", OptForFuzzing = "optforfuzzing", OptDebug = "optdebug",
        OptSize = "optsize", OptNone = "optnone", PresplitCoroutine = "presplitcoroutine",
        ReadNone = "readnone", ReadOnly = "readonly", Returned = "returned", ReturnsTwice = "returns_twice",
        SignExt = "signext", SafeStack = "safestack", SanitizeAddress = "sanitize_address",
        SanitizeAllocToken = "sanitize_alloc_token", SanitizeHwAddress = "sanitize_hwaddress",
        SanitizeMemTag = "sanitize_memtag", SanitizeMemory = "sanitize_memory",
        SanitizeNumericalStability = "sanitize_numerical_stability", SanitizeRealtime = "sanitize_realtime",
        SanitizeRealtimeBlocking = "sanitize_realtime_blocking", SanitizeThread = "sanitize_thread",
        SanitizeType = "sanitize_type", ShadowCallStack = "shadowcallstack", SkipProfile = "skipprofile",
        Speculatable = "speculatable", SpeculativeLoadHardening = "speculative_load_hardening", Ssp = "ssp",
        SspReq = "sspreq", SspStrong = "sspstrong", StrictFp = "strictfp", SwiftAsync = "swiftasync",
        SwiftError = "swifterror", SwiftSelf = "swiftself", WillReturn = "willreturn", Writable = "writable",
        WriteOnly = "writeonly", ZeroExt = "zeroext", ByRef = "byref", ByVal = "byval",
        ElementType = "elementtype", InAlloca = "inalloca", Preallocated = "preallocated", StructRet = "sret",
        Align = "align", AllocKind = "allockind", AllocSize = "allocsize", Captures = "captures",
        Dereferenceable = "dereferenceable", DereferenceableOrNull = "dereferenceable_or_null",
        Memory = "memory", NoFpClass = "nofpclass", AlignStack = "alignstack", UwTable = "uwtable",
        VScaleRange = "vscale_range", Range = "range", Initializes = "initializes",
    }
}

/// What an [`AttrKind`] carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrPayload {
    /// Nothing.
    None,
    /// [`AttrValue::Type`]
    Type,
    /// [`AttrValue::Int`]
    Int,
    /// [`AttrValue::Ranges`]
    Ranges,
}

impl AttrKind {
    /// Those that may change how an argument is passed.
    pub const AFFECTING_ABI: [Self; 9] = {
        use AttrKind::*;
        [ZeroExt, SignExt, ByVal, Nest, InAlloca, Preallocated, SwiftError, SwiftSelf, SwiftAsync]
    };

    /// What this kind carries.
    pub fn payload(self) -> AttrPayload {
        match self {
            _ if self < Self::ByRef => AttrPayload::None,
            _ if self < Self::Align => AttrPayload::Type,
            _ if self < Self::Range => AttrPayload::Int,
            _ => AttrPayload::Ranges,
        }
    }

    const fn bit(self) -> u128 {
        1 << self as u8
    }
}

/// The payload of an attribute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttrValue {
    /// A number, in the encoding of LLVM 22's bitcode; alignments are in bytes.
    Int(u64),
    /// A type.
    Type(Type),
    /// Half-open ranges: one for `range`, any number of 64-bit ones for `initializes`.
    Ranges(Box<[(ApInt, ApInt)]>),
}

bitflags::bitflags! {
    /// What a callee may learn or keep of a pointer: one half of a `captures` attribute.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Captures: u8 {
        /// `address_is_null`
        const ADDRESS_IS_NULL = 1;
        /// `address`
        const ADDRESS = 3;
        /// `read_provenance`
        const READ_PROVENANCE = 4;
        /// `provenance`
        const PROVENANCE = 12;
    }
}

/// The attributes of one function, result or parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs {
    present: u128,
    /// Sorted by kind.
    values: Vec<(AttrKind, AttrValue)>,
    /// Sorted by the key's text.
    strings: Vec<(Str, Str)>,
}

impl Attrs {
    /// Whether there are no attributes.
    pub fn is_empty(&self) -> bool {
        self.present == 0 && self.strings.is_empty()
    }

    /// Whether the attribute is present.
    #[inline]
    pub fn has(&self, kind: AttrKind) -> bool {
        self.present & kind.bit() != 0
    }

    /// Whether any of these attributes is present.
    #[inline]
    pub fn has_any(&self, kinds: &[AttrKind]) -> bool {
        self.present & kinds.iter().fold(0, |mask, kind| mask | kind.bit()) != 0
    }

    /// The known attributes that are present, in the order of [`AttrKind`].
    pub fn kinds(&self) -> impl Iterator<Item = AttrKind> + '_ {
        AttrKind::ALL.iter().copied().filter(|&kind| self.has(kind))
    }

    /// An attribute's payload.
    #[inline]
    pub fn value(&self, kind: AttrKind) -> Option<&AttrValue> {
        self.has(kind).then(|| self.values.iter().find(|entry| entry.0 == kind).map(|entry| &entry.1))?
    }

    /// An attribute's number.
    #[inline]
    pub fn int(&self, kind: AttrKind) -> Option<u64> {
        match self.value(kind)? {
            &AttrValue::Int(value) => Some(value),
            _ => None,
        }
    }

    /// An attribute's type.
    #[inline]
    pub fn ty(&self, kind: AttrKind) -> Option<Type> {
        match self.value(kind)? {
            &AttrValue::Type(ty) => Some(ty),
            _ => None,
        }
    }

    /// An attribute's ranges; empty if it is absent.
    pub fn ranges(&self, kind: AttrKind) -> &[(ApInt, ApInt)] {
        match self.value(kind) {
            Some(AttrValue::Ranges(ranges)) => ranges,
            _ => &[],
        }
    }

    /// The `align` attribute.
    pub fn align(&self) -> Option<Align> {
        self.int(AttrKind::Align).and_then(Align::new)
    }

    /// The `memory` attribute; without one, any effect.
    #[inline]
    pub fn memory(&self) -> MemoryEffects {
        self.int(AttrKind::Memory).map_or(MemoryEffects::ANY, MemoryEffects::from_bits)
    }

    /// What may be captured other than through the result, and through the result.
    pub fn captures(&self) -> (Captures, Captures) {
        let bits = self.int(AttrKind::Captures).unwrap_or(0xff) as u8;
        (Captures::from_bits_truncate(bits >> 4), Captures::from_bits_truncate(bits))
    }

    /// The string attributes, sorted by key. A key alone has an empty value.
    pub fn strings(&self) -> &[(Str, Str)] {
        &self.strings
    }

    /// The value of a string attribute.
    pub fn string<'a>(&self, cx: &'a Context, key: &str) -> Option<&'a [u8]> {
        self.string_position(cx, key.as_bytes()).ok().map(|at| cx.str(self.strings[at].1))
    }

    fn string_position(&self, cx: &Context, key: &[u8]) -> Result<usize, usize> {
        self.strings.binary_search_by(|entry| cx.str(entry.0).cmp(key))
    }

    /// Adds an attribute that has no payload.
    pub fn add(&mut self, kind: AttrKind) {
        debug_assert_eq!(kind.payload(), AttrPayload::None);
        self.present |= kind.bit();
    }

    /// Adds or replaces an attribute that has a payload.
    pub fn set(&mut self, kind: AttrKind, value: AttrValue) {
        self.remove(kind);
        self.present |= kind.bit();
        self.values.insert(self.values.partition_point(|entry| entry.0 < kind), (kind, value));
    }

    /// Sets the `captures` attribute, from the two halves that [`Attrs::captures`] returns.
    pub fn set_captures(&mut self, other: Captures, result: Captures) {
        self.set(AttrKind::Captures, AttrValue::Int((other.bits() << 4 | result.bits()).into()));
    }

    /// Adds or replaces a string attribute.
    pub fn set_string(&mut self, cx: &Context, key: &[u8], value: &[u8]) {
        let entry = (cx.intern_str(key), cx.intern_str(value));
        match self.string_position(cx, key) {
            Ok(at) => self.strings[at] = entry,
            Err(at) => self.strings.insert(at, entry),
        }
    }

    /// Removes an attribute, if present.
    pub fn remove(&mut self, kind: AttrKind) {
        self.present &= !kind.bit();
        self.values.retain(|entry| entry.0 != kind);
    }

    /// Removes a string attribute, if present.
    pub fn remove_string(&mut self, cx: &Context, key: &str) {
        self.strings.retain(|entry| cx.str(entry.0) != key.as_bytes());
    }

    /// Adds all of `other`, which wins where both have a payload.
    pub fn merge(&mut self, cx: &Context, other: &Self) {
        for (kind, value) in &other.values {
            self.set(*kind, value.clone());
        }
        for &(key, value) in &other.strings {
            self.set_string(cx, cx.str(key), cx.str(value));
        }
        self.present |= other.present;
    }
}

/// Interned [`Attrs`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrSet(u32);

impl AttrSet {
    /// No attributes.
    pub const EMPTY: Self = Self(0);
}

/// An operand bundle of a call: its tag, and how many operands it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bundle {
    /// The tag, such as `align` or `nonnull`.
    pub tag: Str,
    /// The number of operands.
    pub len: u32,
}

/// The attributes of a function or a call, with those of its result and parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrListData {
    /// The function's own.
    pub function: AttrSet,
    /// The result's.
    pub result: AttrSet,
    /// The parameters'; missing ones are empty.
    pub params: Vec<AttrSet>,
    /// A call's operand bundles, whose operands follow the arguments.
    pub bundles: Vec<Bundle>,
}

impl AttrListData {
    /// The set at one place.
    #[inline]
    pub fn get(&self, place: AttrPlace) -> AttrSet {
        match place {
            AttrPlace::Function => self.function,
            AttrPlace::Result => self.result,
            AttrPlace::Param(index) => self.params.get(index).copied().unwrap_or_default(),
        }
    }

    /// Replaces the set at one place.
    pub fn set(&mut self, place: AttrPlace, set: AttrSet) {
        match place {
            AttrPlace::Function => self.function = set,
            AttrPlace::Result => self.result = set,
            AttrPlace::Param(index) => {
                self.params.resize(self.params.len().max(index + 1), AttrSet::EMPTY);
                self.params[index] = set;
            }
        }
    }
}

bitflags::bitflags! {
    /// What passes ask of nearly every call, and so what the handle of an [`AttrList`] itself says.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct CallTraits: u32 {
        /// `nounwind`
        const NO_UNWIND = 1 << 31;
        /// `willreturn`
        const WILL_RETURN = 1 << 30;
        /// `returns_twice`
        const RETURNS_TWICE = 1 << 29;
        /// `noreturn`
        const NO_RETURN = 1 << 28;
        /// There is a `memory` attribute.
        const LIMITS_MEMORY = 1 << 27;
        /// There are operand bundles.
        const HAS_BUNDLES = 1 << 26;
        /// `alwaysinline`
        const ALWAYS_INLINE = 1 << 25;
        /// A parameter has one of [`AttrKind::AFFECTING_ABI`].
        const AFFECTS_ABI = 1 << 24;
    }
}

/// Interned [`AttrListData`]: an index, below its [`CallTraits`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrList(pub(crate) u32);

impl AttrList {
    /// No attributes anywhere, and no bundles.
    pub const EMPTY: Self = Self(0);

    /// What it says of the function or call as a whole.
    #[inline]
    pub const fn traits(self) -> CallTraits {
        CallTraits::from_bits_truncate(self.0)
    }
}

/// A place in an [`AttrList`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrPlace {
    /// The function or call itself.
    Function,
    /// The result.
    Result,
    /// A parameter, from 0.
    Param(usize),
}

#[derive(Default)]
pub(crate) struct AttributeTables {
    pub(crate) sets: LazyInterner<Attrs>,
    pub(crate) lists: LazyInterner<AttrListData>,
}

/// Attributes.
impl Context {
    /// Interns a set.
    pub fn intern_attrs(&self, attrs: Attrs) -> AttrSet {
        AttrSet(self.attributes.sets.intern(attrs))
    }

    /// Interns a list.
    pub fn intern_attr_list(&self, mut list: AttrListData) -> AttrList {
        while list.params.pop_if(|set| *set == AttrSet::EMPTY).is_some() {}
        let attrs = self.attrs(list.function);
        let mut traits = CallTraits::empty();
        traits.set(CallTraits::NO_UNWIND, attrs.has(AttrKind::NoUnwind));
        traits.set(CallTraits::WILL_RETURN, attrs.has(AttrKind::WillReturn));
        traits.set(CallTraits::RETURNS_TWICE, attrs.has(AttrKind::ReturnsTwice));
        traits.set(CallTraits::NO_RETURN, attrs.has(AttrKind::NoReturn));
        traits.set(CallTraits::LIMITS_MEMORY, attrs.has(AttrKind::Memory));
        traits.set(CallTraits::HAS_BUNDLES, !list.bundles.is_empty());
        traits.set(CallTraits::ALWAYS_INLINE, attrs.has(AttrKind::AlwaysInline));
        let affects_abi = |&set: &AttrSet| self.attrs(set).has_any(&AttrKind::AFFECTING_ABI);
        traits.set(CallTraits::AFFECTS_ABI, list.params.iter().any(affects_abi));
        let index = self.attributes.lists.intern(list);
        assert_eq!(index & CallTraits::all().bits(), 0, "a module has fewer than 2^24 lists of attributes");
        AttrList(index | traits.bits())
    }

    /// The attributes in a set.
    #[inline]
    pub fn attrs(&self, set: AttrSet) -> &Attrs {
        self.attributes.sets.get(set.0)
    }

    /// The sets in a list.
    #[inline]
    pub fn attr_list(&self, list: AttrList) -> &AttrListData {
        self.attributes.lists.get(list.0 & !CallTraits::all().bits())
    }

    /// The attributes at one place of a list.
    #[inline(always)]
    pub fn attrs_at(&self, list: AttrList, place: AttrPlace) -> &Attrs {
        static NONE: Attrs = Attrs { present: 0, values: Vec::new(), strings: Vec::new() };
        match if list == AttrList::EMPTY { AttrSet::EMPTY } else { self.attr_list(list).get(place) } {
            AttrSet::EMPTY => &NONE,
            set => self.attrs(set),
        }
    }

    /// The list that results from editing one place.
    pub fn edit_attrs(&self, list: AttrList, place: AttrPlace, edit: impl FnOnce(&mut Attrs)) -> AttrList {
        let mut attrs = self.attrs_at(list, place).clone();
        edit(&mut attrs);
        let mut data = self.attr_list(list).clone();
        data.set(place, self.intern_attrs(attrs));
        self.intern_attr_list(data)
    }
}
