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
