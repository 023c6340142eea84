//! The names of the numbers in debug metadata.

use std::sync::OnceLock;

use gimli::constants::{DwAte, DwCc, DwLang, DwOp, DwTag};
use hashbrown::HashMap;
use quillon_ir::DiFieldType;

use crate::spelling::{Words, meaning, word_for};

/// One family of names: those that gimli has, and those that only LLVM has.
pub(crate) struct Vocabulary {
    standard: fn(u16) -> Option<&'static str>,
    extra: Words<u64>,
    /// Numbers below this that have a standard name are known to LLVM by that name.
    shared_below: u64,
    by_name: OnceLock<HashMap<&'static [u8], u64>>,
}

impl Vocabulary {
    const fn new(standard: fn(u16) -> Option<&'static str>, shared_below: u64, extra: Words<u64>) -> Self {
        Self { standard, extra, shared_below, by_name: OnceLock::new() }
    }

    const fn listed(words: Words<u64>) -> Self {
        Self::new(|_| None, 0, words)
    }

    /// The name to print; `None` where the number itself is safer.
    pub(crate) fn name(&self, number: u64) -> Option<&'static str> {
        let standard = || (number < self.shared_below).then(|| (self.standard)(number as u16))?;
        word_for(self.extra, number).or_else(standard)
    }

    pub(crate) fn number(&self, name: &[u8]) -> Option<u64> {
        if self.shared_below == 0 {
            return meaning(self.extra, name);
        }
        let by_name = self.by_name.get_or_init(|| {
            let standard = (0..=u16::MAX).filter_map(|n| Some(((self.standard)(n)?, n.into())));
            standard.chain(self.extra.iter().copied()).map(|(name, n)| (name.as_bytes(), n)).collect()
        });
        by_name.get(name).copied()
    }

    /// The names for a field, if it holds one of a list of numbers.
    pub(crate) fn of(ty: DiFieldType) -> Option<&'static Self> {
        Some(match ty {
            DiFieldType::Tag => &TAGS,
            DiFieldType::Encoding => &ENCODINGS,
            DiFieldType::Language => &LANGUAGES,
            DiFieldType::LanguageName => &LANGUAGE_NAMES,
            DiFieldType::CallConv => &CONVENTIONS,
            DiFieldType::MacroKind => &MACRO_KINDS,
            DiFieldType::EnumKind => &ENUM_KINDS,
            DiFieldType::EmissionKind => &EMISSION_KINDS,
            DiFieldType::NameTableKind => &NAME_TABLE_KINDS,
            DiFieldType::ChecksumKind => &CHECKSUM_KINDS,
            DiFieldType::FixedPointKind => &FIXED_POINT_KINDS,
            _ => return None,
        })
    }
}

#[rustfmt::skip]
static TAGS: Vocabulary = Vocabulary::new(|n| DwTag(n).static_string(), 0x4c, &[
    ("DW_TAG_GNU_template_template_param", 0x4106), ("DW_TAG_GNU_template_parameter_pack", 0x4107),
    ("DW_TAG_LLVM_ptrauth_type", 0x4300), ("DW_TAG_LLVM_annotation", 0x6000),
]);

pub(crate) static ENCODINGS: Vocabulary =
    Vocabulary::new(|n| DwAte(n.try_into().ok()?).static_string(), 0x13, &[]);
static LANGUAGES: Vocabulary = Vocabulary::new(|n| DwLang(n).static_string(), 0x3a, &[]);

#[rustfmt::skip]
static CONVENTIONS: Vocabulary = Vocabulary::new(|n| DwCc(n.try_into().ok()?).static_string(), 6, &[
    ("DW_CC_GNU_renesas_sh", 0x40), ("DW_CC_GNU_borland_fastcall_i386", 0x41), ("DW_CC_BORLAND_safecall", 0xb0),
    ("DW_CC_BORLAND_stdcall", 0xb1), ("DW_CC_BORLAND_pascal", 0xb2), ("DW_CC_BORLAND_msfastcall", 0xb3),
    ("DW_CC_BORLAND_msreturn", 0xb4), ("DW_CC_BORLAND_thiscall", 0xb5), ("DW_CC_BORLAND_fastcall", 0xb6),
    ("DW_CC_LLVM_vectorcall", 0xc0), ("DW_CC_LLVM_Win64", 0xc1), ("DW_CC_LLVM_X86_64SysV", 0xc2),
    ("DW_CC_LLVM_AAPCS", 0xc3), ("DW_CC_LLVM_AAPCS_VFP", 0xc4), ("DW_CC_LLVM_IntelOclBicc", 0xc5),
    ("DW_CC_LLVM_SpirFunction", 0xc6), ("DW_CC_LLVM_DeviceKernel", 0xc7), ("DW_CC_LLVM_OpenCLKernel", 0xc7),
    ("DW_CC_LLVM_Swift", 0xc8), ("DW_CC_LLVM_PreserveMost", 0xc9), ("DW_CC_LLVM_PreserveAll", 0xca),
    ("DW_CC_LLVM_X86RegCall", 0xcb), ("DW_CC_LLVM_M68kRTD", 0xcc), ("DW_CC_LLVM_PreserveNone", 0xcd),
    ("DW_CC_LLVM_RISCVVectorCall", 0xce), ("DW_CC_LLVM_SwiftTail", 0xcf), ("DW_CC_LLVM_RISCVVLSCall", 0xd0),
    ("DW_CC_GDB_IBM_OpenCL", 0xff),
]);

#[rustfmt::skip]
pub(crate) static OPERATIONS: Vocabulary = Vocabulary::new(|n| DwOp(n.try_into().ok()?).static_string(), 0xe1, &[
    ("DW_OP_LLVM_fragment", 0x1000), ("DW_OP_LLVM_convert", CONVERT), ("DW_OP_LLVM_tag_offset", 0x1002),
    ("DW_OP_LLVM_entry_value", 0x1003), ("DW_OP_LLVM_implicit_pointer", 0x1004), ("DW_OP_LLVM_arg", 0x1005),
    ("DW_OP_LLVM_extract_bits_sext", 0x1006), ("DW_OP_LLVM_extract_bits_zext", 0x1007),
]);

/// `DW_OP_LLVM_convert`, whose second argument is an encoding.
pub(crate) const CONVERT: u64 = 0x1001;

#[rustfmt::skip]
static LANGUAGE_NAMES: Vocabulary = Vocabulary::listed(&[
    ("DW_LNAME_Ada", 1), ("DW_LNAME_BLISS", 2), ("DW_LNAME_C", 3), ("DW_LNAME_C_plus_plus", 4),
    ("DW_LNAME_Cobol", 5), ("DW_LNAME_Crystal", 6), ("DW_LNAME_D", 7), ("DW_LNAME_Dylan", 8),
    ("DW_LNAME_Fortran", 9), ("DW_LNAME_Go", 10), ("DW_LNAME_Haskell", 11), ("DW_LNAME_Java", 12),
    ("DW_LNAME_Julia", 13), ("DW_LNAME_Kotlin", 14), ("DW_LNAME_Modula2", 15), ("DW_LNAME_Modula3", 16),
    ("DW_LNAME_ObjC", 17), ("DW_LNAME_ObjC_plus_plus", 18), ("DW_LNAME_OCaml", 19), ("DW_LNAME_OpenCL_C", 20),
    ("DW_LNAME_Pascal", 21), ("DW_LNAME_PLI", 22), ("DW_LNAME_Python", 23), ("DW_LNAME_RenderScript", 24),
    ("DW_LNAME_Rust", 25), ("DW_LNAME_Swift", 26), ("DW_LNAME_UPC", 27), ("DW_LNAME_Zig", 28),
    ("DW_LNAME_Assembly", 29), ("DW_LNAME_C_sharp", 30), ("DW_LNAME_Mojo", 31), ("DW_LNAME_GLSL", 32),
    ("DW_LNAME_GLSL_ES", 33), ("DW_LNAME_HLSL", 34), ("DW_LNAME_OpenCL_CPP", 35), ("DW_LNAME_CPP_for_OpenCL", 36),
    ("DW_LNAME_SYCL", 37), ("DW_LNAME_Ruby", 38), ("DW_LNAME_Move", 39), ("DW_LNAME_Hylo", 40),
    ("DW_LNAME_Metal", 44),
]);

#[rustfmt::skip]
static MACRO_KINDS: Vocabulary = Vocabulary::listed(&[
    ("DW_MACINFO_define", 1), ("DW_MACINFO_undef", 2), ("DW_MACINFO_start_file", 3), ("DW_MACINFO_end_file", 4),
    ("DW_MACINFO_vendor_ext", 255),
]);

static ENUM_KINDS: Vocabulary =
    Vocabulary::listed(&[("DW_APPLE_ENUM_KIND_Closed", 0), ("DW_APPLE_ENUM_KIND_Open", 1)]);
static EMISSION_KINDS: Vocabulary = Vocabulary::listed(&[
    ("NoDebug", 0),
    ("FullDebug", 1),
    ("LineTablesOnly", 2),
    ("DebugDirectivesOnly", 3),
]);
static NAME_TABLE_KINDS: Vocabulary =
    Vocabulary::listed(&[("Default", 0), ("GNU", 1), ("None", 2), ("Apple", 3)]);
static CHECKSUM_KINDS: Vocabulary = Vocabulary::listed(&[("CSK_MD5", 1), ("CSK_SHA1", 2), ("CSK_SHA256", 3)]);
static FIXED_POINT_KINDS: Vocabulary = Vocabulary::listed(&[("Binary", 0), ("Decimal", 1), ("Rational", 2)]);

#[rustfmt::skip]
const FLAGS: Words<u64> = &[
    ("Zero", 0), ("Public", 3), ("Private", 1), ("Protected", 2), ("VirtualInheritance", 3 << 16),
    ("SingleInheritance", 1 << 16), ("MultipleInheritance", 2 << 16), ("IndirectVirtualBase", 1 << 2 | 1 << 5),
    ("FwdDecl", 1 << 2), ("AppleBlock", 1 << 3), ("ReservedBit4", 1 << 4), ("Virtual", 1 << 5),
    ("Artificial", 1 << 6), ("Explicit", 1 << 7), ("Prototyped", 1 << 8), ("ObjcClassComplete", 1 << 9),
    ("ObjectPointer", 1 << 10), ("Vector", 1 << 11), ("StaticMember", 1 << 12), ("LValueReference", 1 << 13),
    ("RValueReference", 1 << 14), ("ExportSymbols", 1 << 15), ("IntroducedVirtual", 1 << 18),
    ("BitField", 1 << 19), ("NoReturn", 1 << 20), ("TypePassByValue", 1 << 22), ("TypePassByReference", 1 << 23),
    ("EnumClass", 1 << 24), ("Thunk", 1 << 25), ("NonTrivial", 1 << 26), ("BigEndian", 1 << 27),
    ("LittleEndian", 1 << 28), ("AllCallsDescribed", 1 << 29), ("NameIsSimplified", 1 << 30),
];

pub(crate) const DEFINITION: u64 = 1 << 3;

#[rustfmt::skip]
const SUBPROGRAM_FLAGS: Words<u64> = &[
    ("Zero", 0), ("Virtual", 1), ("PureVirtual", 2), ("LocalToUnit", 1 << 2), ("Definition", DEFINITION),
    ("Optimized", 1 << 4), ("Pure", 1 << 5), ("Elemental", 1 << 6), ("Recursive", 1 << 7),
    ("MainSubprogram", 1 << 8), ("Deleted", 1 << 9), ("ObjCDirect", 1 << 11),
];

/// The fields that `spFlags` replaced, with their bits.
pub(crate) const OLD_SUBPROGRAM_FIELDS: Words<u64> =
    &[("virtuality", 3), ("isLocal", 1 << 2), ("isDefinition", DEFINITION), ("isOptimized", 1 << 4)];

#[rustfmt::skip]
pub(crate) const OLD_SUBPROGRAM_VALUES: Words<u64> = &[
    ("false", 0), ("true", u64::MAX), ("DW_VIRTUALITY_none", 0), ("DW_VIRTUALITY_virtual", 1),
    ("DW_VIRTUALITY_pure_virtual", 2),
];

/// The common prefix and the names of the flags of a field, if it holds flags.
pub(crate) fn flag_names(ty: DiFieldType) -> Option<(&'static str, Words<u64>)> {
    match ty {
        DiFieldType::Flags => Some(("DIFlag", FLAGS)),
        DiFieldType::SubprogramFlags => Some(("DISPFlag", SUBPROGRAM_FLAGS)),
        _ => None,
    }
}
