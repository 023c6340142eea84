//! The words of the language that both the reader and the printer need, other than those of DWARF.

use quillon_ir::{Captures, Flags, FloatFormat, MemoryKind, ModRef, SanitizerFlags};

/// Words with their meanings. In a set of flags, a word for several bits comes before those for its parts.
pub(crate) type Words<T> = &'static [(&'static str, T)];

pub(crate) fn meaning<T: Copy>(words: Words<T>, word: &[u8]) -> Option<T> {
    words.iter().find(|entry| entry.0.as_bytes() == word).map(|entry| entry.1)
}

pub(crate) fn word_for<T: PartialEq>(words: Words<T>, meaning: T) -> Option<&'static str> {
    words.iter().find(|entry| entry.1 == meaning).map(|entry| entry.0)
}

/// The words for a set of flags, and the bits that none of them covers.
pub(crate) fn split_flags(words: Words<u64>, mut bits: u64) -> (Vec<&'static str>, u64) {
    let mut found = Vec::new();
    for &(word, mask) in words {
        if mask != 0 && bits & mask == mask {
            found.push(word);
            bits &= !mask;
        }
    }
    (found, bits)
}

/// Whether a byte may be part of a name that has no quotes.
#[inline(always)]
pub(crate) fn is_name_byte(byte: u8) -> bool {
    static NAME_BYTES: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
            byte += 1;
        }
        table
    };
    NAME_BYTES[usize::from(byte)]
}

#[rustfmt::skip]
pub(crate) const FLAGS: Words<Flags> = &[
    ("fast", Flags::FAST), ("reassoc", Flags::REASSOC), ("nnan", Flags::NNAN), ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ), ("arcp", Flags::ARCP), ("contract", Flags::CONTRACT), ("afn", Flags::AFN),
    ("inbounds", Flags::INBOUNDS), ("nusw", Flags::NUSW), ("nuw", Flags::NUW), ("nsw", Flags::NSW),
    ("exact", Flags::EXACT), ("disjoint", Flags::DISJOINT), ("nneg", Flags::NNEG), ("samesign", Flags::SAMESIGN),
];

#[rustfmt::skip]
pub(crate) const CALL_CONVS: Words<u8> = &[
    ("fastcc", 8), ("ccc", 0), ("coldcc", 9), ("ghccc", 10), ("anyregcc", 13), ("preserve_mostcc", 14),
    ("preserve_allcc", 15), ("swiftcc", 16), ("cxx_fast_tlscc", 17), ("tailcc", 18), ("cfguard_checkcc", 19),
    ("swifttailcc", 20), ("preserve_nonecc", 21), ("x86_stdcallcc", 64), ("x86_fastcallcc", 65),
    ("arm_apcscc", 66), ("arm_aapcscc", 67), ("arm_aapcs_vfpcc", 68), ("msp430_intrcc", 69),
    ("x86_thiscallcc", 70), ("ptx_kernel", 71), ("ptx_device", 72), ("spir_func", 75), ("spir_kernel", 76),
    ("intel_ocl_bicc", 77), ("x86_64_sysvcc", 78), ("win64cc", 79), ("x86_vectorcallcc", 80), ("hhvmcc", 81),
    ("hhvm_ccc", 82), ("x86_intrcc", 83), ("avr_intrcc", 84), ("avr_signalcc", 85), ("amdgpu_vs", 87),
    ("amdgpu_gs", 88), ("amdgpu_ps", 89), ("amdgpu_cs", 90), ("amdgpu_kernel", 91), ("x86_regcallcc", 92),
    ("amdgpu_hs", 93), ("amdgpu_ls", 95), ("amdgpu_es", 96), ("aarch64_vector_pcs", 97),
    ("aarch64_sve_vector_pcs", 98), ("amdgpu_gfx", 100), ("aarch64_sme_preservemost_from_x0", 102),
    ("aarch64_sme_preservemost_from_x2", 103), ("amdgpu_cs_chain", 104), ("amdgpu_cs_chain_preserve", 105),
    ("m68k_rtdcc", 106), ("graalcc", 107), ("riscv_vector_cc", 110), ("aarch64_sme_preservemost_from_x1", 111),
    ("amdgpu_gfx_whole_wave", 124), ("cheriot_compartmentcallcc", 125), ("cheriot_compartmentcalleecc", 126),
    ("cheriot_librarycallcc", 127),
];

#[rustfmt::skip]
pub(crate) const MEMORY_KINDS: Words<MemoryKind> = &[
    ("argmem", MemoryKind::Argument), ("inaccessiblemem", MemoryKind::Inaccessible),
    ("errnomem", MemoryKind::Errno), ("target_mem0", MemoryKind::Target0), ("target_mem1", MemoryKind::Target1),
];

pub(crate) const ACCESSES: Words<ModRef> = &[
    ("none", ModRef::empty()),
    ("read", ModRef::READ),
    ("write", ModRef::WRITE),
    ("readwrite", ModRef::all()),
];

pub(crate) const CAPTURES: Words<u64> = &[
    ("none", 0),
    ("address", Captures::ADDRESS.bits() as u64),
    ("address_is_null", Captures::ADDRESS_IS_NULL.bits() as u64),
    ("provenance", Captures::PROVENANCE.bits() as u64),
    ("read_provenance", Captures::READ_PROVENANCE.bits() as u64),
];

pub(crate) const ALLOC_KINDS: Words<u64> =
    &[("alloc", 1), ("realloc", 2), ("free", 4), ("uninitialized", 8), ("zeroed", 16), ("aligned", 32)];

#[rustfmt::skip]
pub(crate) const FLOAT_CLASSES: Words<u64> = &[
    ("all", 0x3ff), ("nan", 3), ("snan", 1), ("qnan", 2), ("inf", 0x204), ("ninf", 4), ("pinf", 0x200),
    ("zero", 0x60), ("nzero", 0x20), ("pzero", 0x40), ("sub", 0x90), ("nsub", 0x10), ("psub", 0x80),
    ("norm", 0x108), ("nnorm", 8), ("pnorm", 0x100),
];

pub(crate) const UNWIND_TABLES: Words<u64> = &[("sync", 1), ("async", DEFAULT_UNWIND_TABLE)];
pub(crate) const DEFAULT_UNWIND_TABLE: u64 = 2;

pub(crate) const SANITIZERS: Words<SanitizerFlags> = &[
    ("no_sanitize_address", SanitizerFlags::NO_ADDRESS),
    ("no_sanitize_hwaddress", SanitizerFlags::NO_HWADDRESS),
    ("sanitize_memtag", SanitizerFlags::MEMTAG),
    ("sanitize_address_dyninit", SanitizerFlags::DYNAMIC_INIT),
];

/// The letter after `0x` in a float's bits. Floats and doubles have none, and are both written as doubles.
#[rustfmt::skip]
pub(crate) const HEX_FLOATS: Words<FloatFormat> = &[
    ("H", FloatFormat::Half), ("R", FloatFormat::BFloat), ("K", FloatFormat::X87), ("L", FloatFormat::Quad),
    ("M", FloatFormat::PpcDouble),
];

/// How many more fraction bits a double has than a float.
pub(crate) const EXTRA_DOUBLE_BITS: u32 = 29;
