//! Kernels that were written after the vectorisers were tuned.
#![no_std]

include!("kernel.rs");

kernel!(f64_polynomial(out: f64, a, b: f64, 1) {
    for (out, &x) in out.iter_mut().zip(a) {
        *out = [2.0, -3.0, 0.5, 7.0].iter().fold(0.0, |sum, coefficient| sum * x + coefficient);
    }
    0
});

kernel!(f32_clamp(out: f32, a, b: f32, 1) {
    out.iter_mut().zip(a).for_each(|(out, x)| *out = x.clamp(-2.0, 6.0));
    0
});

kernel!(int_hamming_distance(out: u32, a, b: u32, 1) {
    a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>().into()
});

kernel!(int_greatest_word(out: u16, a, b: u16, 1) {
    a.iter().copied().max().unwrap_or(0).into()
});

kernel!(int_saturating_mix(out: i16, a, b: i16, 1) {
    out.iter_mut().zip(a).zip(b).for_each(|((out, a), b)| *out = a.saturating_add(*b));
    0
});

kernel!(int_count_rises(out: i32, a, b: i32, 1) {
    a.windows(2).filter(|pair| pair[0] < pair[1]).count() as u64
});

kernel!(int_swap_bytes(out: u32, a, b: u8, 1) {
    for (out, bytes) in out.iter_mut().zip(a.chunks_exact(4)) {
        *out = u32::from_be_bytes(bytes.try_into().unwrap());
    }
    0
});

kernel!(int_weighted_checksum(out: u8, a, b: u8, 1) {
    a.iter().enumerate().fold(0u32, |sum, (i, &byte)| sum.wrapping_add(u32::from(byte).wrapping_mul(i as u32))).into()
});

kernel!(int_all_printable(out: u8, a, b: u8, 1) {
    a.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte)).into()
});
