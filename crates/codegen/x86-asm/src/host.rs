//! The features of the processor that this program runs on.

use crate::Features;

impl Features {
    /// What this machine's processor and operating system allow; `None` if it is not an x86-64 one.
    pub fn host() -> Option<Features> {
        // `cpuid` is slow in a virtual machine.
        static HOST: std::sync::LazyLock<Option<Features>> = std::sync::LazyLock::new(detect);
        *HOST
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn detect() -> Option<Features> {
    None
}

#[cfg(target_arch = "x86_64")]
fn detect() -> Option<Features> {
    use std::arch::x86_64::{__cpuid_count, CpuidResult};

    const EXTENDED: u32 = 0x8000_0000;
    let [last, last_extended] = [0, EXTENDED].map(|first| __cpuid_count(first, 0).eax);
    let leaf = |number: u32, part: u32| match number <= if number < EXTENDED { last } else { last_extended } {
        true => __cpuid_count(number, part),
        false => CpuidResult { eax: 0, ebx: 0, ecx: 0, edx: 0 },
    };
    let structured = leaf(7, 0);
    let words = [
        (
            leaf(1, 0).ecx,
            "0 sse3,1 pclmul,9 ssse3,12 fma,13 cx16,19 sse4.1,20 sse4.2,20 crc32,22 movbe,23 popcnt",
        ),
        (leaf(1, 0).ecx, "25 aes,27 xsave,28 avx,29 f16c,30 rdrnd"),
        (structured.ebx, "0 fsgsbase,3 bmi,5 avx2,8 bmi2,11 rtm,16 avx512f,17 avx512dq,18 rdseed,19 adx"),
        (structured.ebx, "21 avx512ifma,23 clflushopt,24 clwb,28 avx512cd,29 sha,30 avx512bw,31 avx512vl"),
        (
            structured.ecx,
            "1 avx512vbmi,4 pku,6 avx512vbmi2,7 shstk,8 gfni,9 vaes,10 vpclmulqdq,11 avx512vnni",
        ),
        (structured.ecx, "12 avx512bitalg,14 avx512vpopcntdq,22 rdpid,25 cldemote,27 movdiri"),
        (structured.edx, "14 serialize"),
        (if structured.eax >= 1 { leaf(7, 1).eax } else { 0 }, "4 avxvnni"),
        (leaf(13, 1).eax, "0 xsaveopt,1 xsavec,3 xsaves"),
        (leaf(EXTENDED + 1, 0).ecx, "0 sahf,5 lzcnt,6 sse4a,8 prfchw,16 fma4"),
    ];
    let mut missing = Features::empty();
    for (word, bits) in words {
        for (bit, name) in bits.split(',').filter_map(|entry| entry.split_once(' ')) {
            let is_there = word >> bit.parse::<u32>().expect("a bit's number") & 1 != 0;
            missing.set(Features::named(name).expect("a known feature"), !is_there);
        }
    }
    // These also ask whether the operating system saves the wider registers.
    missing.set(Features::AVX, !is_x86_feature_detected!("avx"));
    missing.set(Features::AVX512F, !is_x86_feature_detected!("avx512f"));
    Some(Features::all().without(missing))
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn the_host_has_what_the_standard_library_finds() {
        let host = Features::of_cpu("native").unwrap();
        macro_rules! agree {
            ($($name:tt)*) => {
                $(assert_eq!(host.contains(Features::named($name).unwrap()), is_x86_feature_detected!($name), $name);)*
            };
        }
        agree!("sse4.2" "sse4a" "popcnt" "lzcnt" "bmi2" "adx" "movbe" "aes" "sha" "avx2" "fma" "f16c" "vaes");
        agree!("gfni" "vpclmulqdq" "avxvnni" "avx512vl" "avx512bw" "avx512vbmi2" "xsavec" "rdseed");
    }
}
