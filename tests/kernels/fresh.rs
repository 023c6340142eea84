//! Kernels that were written after the vectorisers were tuned.
#![no_std]

include!("kernel.rs");

kernel!(f32_hypotenuse_squared(out: f32, a, b: f32, 2) {
    out.iter_mut().zip(a.chunks_exact(2)).for_each(|(out, pair)| *out = pair[0] * pair[0] + pair[1] * pair[1]);
    0
});

kernel!(f64_halve_and_shift(out: f64, a, b: f64, 1) {
    out.iter_mut().zip(a).for_each(|(out, x)| *out = *out * 0.5 + x);
    0
});

kernel!(int_xor_streams(out: u8, a, b: u8, 4) {
    out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (a, b))| *out = a ^ b);
    0
});

kernel!(int_count_characters(out: u8, a, b: u8, 1) {
    a.iter().filter(|&&byte| (byte as i8) >= -64).count() as u64
});

kernel!(int_manhattan(out: i32, a, b: i32, 1) {
    a.iter().zip(b).fold(0u32, |sum, (a, b)| sum.wrapping_add(a.abs_diff(*b))).into()
});

kernel!(int_widen(out: u16, a, b: u8, 1) {
    out.iter_mut().zip(a).for_each(|(out, &byte)| *out = byte.into());
    0
});

kernel!(int_least(out: i32, a, b: i32, 1) {
    a.iter().fold(i32::MAX, |least, &x| least.min(x)) as u64
});

kernel!(int_zigzag(out: u32, a, b: i32, 1) {
    out.iter_mut().zip(a).for_each(|(out, &x)| *out = (x << 1 ^ x >> 31) as u32);
    0
});

kernel!(int_equal_words(out: u16, a, b: u16, 1) {
    a.iter().zip(b).filter(|(a, b)| *a >> 14 == *b >> 14).count() as u64
});

kernel!(int_multiples(out: u32, a, b: u32, 1) {
    out.iter_mut().enumerate().for_each(|(i, out)| *out = (i as u32).wrapping_mul(a[0]));
    0
});
