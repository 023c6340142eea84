/// Defines a kernel over slices of `$per * n` elements. `kernel.h` has the rules.
macro_rules! kernel {
    ($name:ident($out:ident: $to:ty, $a:ident, $b:ident: $from:ty, $per:literal) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(out: *mut $to, a: *const $from, b: *const $from, n: usize) -> u64 {
            #[inline(never)]
            #[allow(unused_variables, reason = "not every kernel reads both inputs")]
            fn run($out: &mut [$to], $a: &[$from], $b: &[$from]) -> u64 $body
            // Lengths that the optimiser cannot know to be equal.
            let [x, y, z] = core::hint::black_box([n * $per; 3]);
            use core::slice::{from_raw_parts, from_raw_parts_mut};
            unsafe { run(from_raw_parts_mut(out, x), from_raw_parts(a, y), from_raw_parts(b, z)) }
        }
    };
}
