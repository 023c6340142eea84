//! Kernels that guided the tuning of the vectorisers.
#![no_std]

include!("kernel.rs");

kernel!(f32_zip_product(out: f32, a, b: f32, 1) {
    out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (a, b))| *out = a * b + 1.0);
    0
});

kernel!(int_widening_sum(out: u32, a, b: u32, 1) {
    a.iter().map(|&x| u64::from(x)).sum()
});

kernel!(int_count_lines(out: u8, a, b: u8, 1) {
    a.iter().filter(|&&byte| byte == b'\n').count() as u64
});

kernel!(int_upper_case(out: u8, a, b: u8, 1) {
    out.iter_mut().zip(a).for_each(|(out, byte)| *out = byte.to_ascii_uppercase());
    0
});

kernel!(int_indexed_sum(out: u32, a, b: u32, 1) {
    for i in 0..out.len() {
        out[i] = a[i].wrapping_add(b[i]);
    }
    0
});

kernel!(int_stereo_to_mono(out: i16, a, b: i16, 2) {
    for (out, pair) in out.iter_mut().zip(a.chunks_exact(2)) {
        *out = ((i32::from(pair[0]) + i32::from(pair[1])) >> 1) as i16;
    }
    0
});

kernel!(int_reversed_copy(out: u32, a, b: u32, 1) {
    out.iter_mut().zip(a.iter().rev()).for_each(|(out, x)| *out = x.rotate_left(5));
    0
});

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
