//! Kernels that were written after the vectorisers were tuned.
#![no_std]

include!("kernel.rs");

kernel!(f32_normalise(out: f32, a, b: f32, 1) {
    out.iter_mut().zip(a).for_each(|(out, x)| *out = (x - 3.0) / 4.0);
    0
});

kernel!(f32_slopes(out: f32, a, b: f32, 1) {
    out.iter_mut().zip(a.windows(2)).for_each(|(out, pair)| *out = (pair[1] - pair[0]).abs());
    0
});

kernel!(f64_count_above(out: f64, a, b: f64, 1) {
    a.iter().zip(b).filter(|(a, b)| a > b).count() as u64
});

kernel!(int_parity(out: u64, a, b: u64, 1) {
    a.iter().fold(0, |all, word| all ^ word)
});

kernel!(int_gray_code(out: u16, a, b: u16, 1) {
    out.iter_mut().zip(a).for_each(|(out, x)| *out = x ^ x >> 1);
    0
});

kernel!(int_narrow(out: u8, a, b: u16, 1) {
    out.iter_mut().zip(a).for_each(|(out, &x)| *out = x.min(255) as u8);
    0
});

kernel!(int_sum_of_evens(out: u32, a, b: u32, 1) {
    a.iter().filter(|&&x| x % 2 == 0).fold(0u32, |sum, &x| sum.wrapping_add(x)).into()
});

kernel!(int_number_from(out: u32, a, b: u32, 1) {
    let first = a[0];
    out.iter_mut().enumerate().for_each(|(index, out)| *out = first.wrapping_add(3 * index as u32));
    0
});

kernel!(int_mask_with_key(out: u8, a, b: u8, 1) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = if b == 0 { a } else { a.wrapping_sub(b) };
    }
    0
});

kernel!(int_opaque_pixels(out: u8, a, b: u8, 4) {
    a.chunks_exact(4).filter(|pixel| pixel[3] > 127).count() as u64
});

kernel!(int_widest_gap(out: i16, a, b: i16, 1) {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).fold(0, u16::max).into()
});
