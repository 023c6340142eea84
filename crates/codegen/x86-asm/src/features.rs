//! Processor features under LLVM's names, what each implies, and which processors have which.

use std::fmt;

macro_rules! features {
    ($($constant:ident $name:literal $([$($implied:ident)*])?,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($constant),* }

        bitflags::bitflags! {
            /// A set of processor features. A constant is one feature alone; [`Features::with`] and the
            /// parsers add what it implies.
            #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
            pub struct Features: u64 {
                $(#[doc = concat!("`", $name, "`.")] const $constant = 1 << Bit::$constant as u32;)*
            }
        }

        /// Name, feature, and the features it directly implies, all of which come earlier.
        const FEATURES: &[(&str, Features, Features)] =
            &[$(($name, Features::$constant, Features::empty()$($(.union(Features::$implied))*)?)),*];
    };
}

features! {
    X87 "x87",
    MMX "mmx",
    FXSR "fxsr",
    SSE "sse",
    SSE2 "sse2" [SSE],
    SSE3 "sse3" [SSE2],
    SSSE3 "ssse3" [SSE3],
    SSE4_1 "sse4.1" [SSSE3],
    SSE4_2 "sse4.2" [SSE4_1],
    SSE4A "sse4a" [SSE3],
    AVX "avx" [SSE4_2],
    AVX2 "avx2" [AVX],
    FMA "fma" [AVX],
    FMA4 "fma4" [AVX SSE4A],
    F16C "f16c" [AVX],
    AVX512F "avx512f" [AVX2 FMA F16C],
    AVX512CD "avx512cd" [AVX512F],
    AVX512VL "avx512vl" [AVX512F],
    AVX512DQ "avx512dq" [AVX512F],
    AVX512BW "avx512bw" [AVX512F],
    AVX512VBMI "avx512vbmi" [AVX512BW],
    AVX512VNNI "avx512vnni" [AVX512F],
    AVX512VBMI2 "avx512vbmi2" [AVX512BW],
    AVX512BITALG "avx512bitalg" [AVX512BW],
    AVX512IFMA "avx512ifma" [AVX512F],
    AVX512VPOPCNTDQ "avx512vpopcntdq" [AVX512F],
    AVXVNNI "avxvnni" [AVX2],
    AES "aes" [SSE2],
    VAES "vaes" [AES AVX2],
    PCLMUL "pclmul" [SSE2],
    VPCLMULQDQ "vpclmulqdq" [PCLMUL AVX],
    SHA "sha" [SSE2],
    GFNI "gfni" [SSE2],
    CX16 "cx16",
    SAHF "sahf",
    POPCNT "popcnt",
    CRC32 "crc32",
    LZCNT "lzcnt",
    BMI "bmi",
    BMI2 "bmi2",
    ADX "adx",
    MOVBE "movbe",
    MOVDIRI "movdiri",
    RDRND "rdrnd",
    RDSEED "rdseed",
    RDPID "rdpid",
    FSGSBASE "fsgsbase",
    PRFCHW "prfchw",
    CLFLUSHOPT "clflushopt",
    CLWB "clwb",
    CLDEMOTE "cldemote",
    SERIALIZE "serialize",
    RTM "rtm",
    PKU "pku",
    SHSTK "shstk",
    XSAVE "xsave",
    XSAVEOPT "xsaveopt" [XSAVE],
    XSAVEC "xsavec" [XSAVE],
    XSAVES "xsaves" [XSAVE],
}

/// Processor names, the processor they extend, and how they differ from it.
const CPUS: &[(&str, &str, &str)] = &[
    ("x86-64 generic", "", ""),
    ("k8 opteron athlon64 athlon-fx", "x86-64", "+prfchw"),
    ("k8-sse3 opteron-sse3 athlon64-sse3", "k8", "+sse3"),
    ("nocona", "x86-64", "+sse3,+cx16"),
    ("core2", "nocona", "+ssse3,+sahf"),
    ("bonnell atom", "core2", "+movbe"),
    ("penryn", "core2", "+sse4.1"),
    ("x86-64-v2 nehalem corei7", "penryn", "+sse4.2,+crc32,+popcnt"),
    ("x86-64-v3", "x86-64-v2", "+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"),
    ("x86-64-v4", "x86-64-v3", "+avx512bw,+avx512cd,+avx512dq,+avx512vl"),
    ("westmere", "nehalem", "+pclmul"),
    ("silvermont slm", "westmere", "+movbe,+prfchw,+rdrnd"),
    ("goldmont", "silvermont", "+aes,+sha,+rdseed,+xsaveopt,+xsavec,+xsaves,+clflushopt,+fsgsbase"),
    ("goldmont-plus", "goldmont", "+rdpid"),
    ("tremont", "goldmont-plus", "+clwb,+gfni"),
    ("sandybridge corei7-avx", "westmere", "+avx,+xsaveopt"),
    ("ivybridge core-avx-i", "sandybridge", "+rdrnd,+f16c,+fsgsbase"),
    ("haswell core-avx2", "ivybridge", "+avx2,+bmi,+bmi2,+fma,+lzcnt,+movbe"),
    ("broadwell", "haswell", "+adx,+rdseed,+prfchw"),
    ("skylake", "broadwell", "+aes,+xsavec,+xsaves,+clflushopt"),
    ("skylake-avx512 skx", "skylake", "+avx512bw,+avx512cd,+avx512dq,+avx512vl,+clwb,+pku"),
    ("cascadelake cooperlake", "skx", "+avx512vnni"),
    ("cannonlake", "skx", "+avx512vbmi,+avx512ifma,+sha,-clwb"),
    (
        "icelake-client rocketlake",
        "cannonlake",
        "+avx512vnni,+avx512vbmi2,+avx512bitalg,+avx512vpopcntdq,+vaes,+vpclmulqdq,+gfni,+rdpid",
    ),
    ("icelake-server", "icelake-client", "+clwb"),
    ("tigerlake", "icelake-server", "+movdiri,+shstk"),
    (
        "sapphirerapids emeraldrapids graniterapids diamondrapids",
        "tigerlake",
        "+avxvnni,+cldemote,+serialize",
    ),
    (
        "alderlake raptorlake meteorlake gracemont arrowlake arrowlake-s lunarlake pantherlake wildcatlake novalake",
        "tigerlake",
        "-avx512f,+avxvnni,+serialize",
    ),
    ("sierraforest grandridge clearwaterforest", "alderlake", "+cldemote"),
    ("amdfam10 barcelona", "nocona", "+sse4a,+lzcnt,+popcnt,+sahf,+prfchw"),
    ("btver1", "amdfam10", "+ssse3"),
    ("bdver1", "btver1", "+avx,+aes,+pclmul,+crc32,+xsave"),
    ("btver2", "bdver1", "+bmi,+f16c,+movbe,+xsaveopt"),
    ("bdver2", "bdver1", "+bmi,+f16c,+fma"),
    ("bdver3", "bdver2", "+xsaveopt,+fsgsbase"),
    ("bdver4", "bdver3", "+avx2,+bmi2,+movbe,+rdrnd"),
    ("znver1", "skylake", "+sha,+sse4a"),
    ("znver2", "znver1", "+clwb,+rdpid"),
    ("znver3", "znver2", "+vaes,+vpclmulqdq,+pku"),
    ("znver4", "icelake-server", "+sse4a,+shstk"),
    ("znver5", "znver4", "+avxvnni,+movdiri"),
    ("knl", "broadwell", "+aes,+avx512cd"),
    ("knm", "knl", "+avx512vpopcntdq"),
];

impl Features {
    /// What every x86-64 processor has.
    pub const BASELINE: Features =
        Features::X87.union(Features::MMX).union(Features::FXSR).union(Features::SSE).union(Features::SSE2);

    /// The one feature that LLVM calls `name`.
    pub fn named(name: &str) -> Option<Features> {
        FEATURES.iter().find(|(known, ..)| *known == name).map(|&(_, feature, _)| feature)
    }

    /// The features of the processor that LLVM calls `cpu`; for `native`, those of this machine.
    pub fn of_cpu(cpu: &str) -> Option<Features> {
        if cpu == "native" {
            return Features::host();
        }
        let (_, parent, changes) =
            CPUS.iter().find(|(names, ..)| names.split(' ').any(|name| name == cpu))?;
        Some(Features::of_cpu(parent).unwrap_or(Features::BASELINE).apply(changes))
    }

    /// Adds `features` and all that they imply.
    pub fn with(self, features: Features) -> Features {
        let add = |set: Features, &(_, feature, implied): &_| {
            if set.contains(feature) { set | implied } else { set }
        };
        self | FEATURES.iter().rev().fold(features, add)
    }

    /// Removes `features` and all that imply them.
    pub fn without(self, features: Features) -> Features {
        let add = |set: Features, &(_, feature, implied): &_| {
            if set.intersects(implied) { set | feature } else { set }
        };
        self - FEATURES.iter().fold(features, add)
    }

    /// Applies a list such as `+avx2,-fma` from left to right. A name without a sign is added. Unknown
    /// names are ignored: they enable nothing that is in the table.
    pub fn apply(self, list: &str) -> Features {
        list.split(',').map(str::trim).fold(self, |set, item| {
            let feature = Features::named(item.trim_start_matches(['+', '-'])).unwrap_or_default();
            if item.starts_with('-') { set.without(feature) } else { set.with(feature) }
        })
    }

    /// LLVM's names for the features in the set.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        FEATURES.iter().filter(move |&&(_, feature, _)| self.contains(feature)).map(|&(name, ..)| name)
    }
}

impl fmt::Display for Features {
    /// Writes the list that [`Features::apply`] reads: `+sse,+sse2`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names()
            .enumerate()
            .try_for_each(|(at, name)| write!(f, "{}+{name}", if at == 0 { "" } else { "," }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_follow_implications_both_ways() {
        let avx2 = Features::BASELINE.apply("+avx2,+no-such-thing,+fma");
        assert!(avx2.contains(Features::SSE3 | Features::SSE4_2 | Features::AVX | Features::FMA));
        assert_eq!(avx2.apply("-ssse3").to_string(), "+x87,+mmx,+fxsr,+sse,+sse2,+sse3");
    }

    #[test]
    fn processors_extend_one_another() {
        let of = |cpu| Features::of_cpu(cpu).unwrap();
        assert_eq!(of("x86-64"), Features::BASELINE);
        assert!(of("haswell").contains(of("x86-64-v3")) && of("znver4").contains(of("x86-64-v4")));
        assert!(!of("alderlake").contains(Features::AVX512VL));
        assert_eq!(Features::of_cpu("z80"), None);
    }

    #[test]
    fn the_processor_table_names_only_what_exists() {
        for (_, parent, changes) in &CPUS[1..] {
            assert!(Features::of_cpu(parent).is_some(), "{parent}");
            assert!(changes.split(',').all(|item| Features::named(&item[1..]).is_some()), "{changes}");
        }
    }
}
