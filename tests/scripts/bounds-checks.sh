# Of the bounds checks in rustc's unoptimised IR, just those that can fail are left.
cat > loops.rs <<'END'
#[unsafe(no_mangle)] pub fn up_to_len(a: &[u32]) -> u32 {
    let mut sum = 0u32;
    for i in 0..a.len() {
        sum = sum.wrapping_mul(31) ^ a[i];
    }
    sum
}
#[unsafe(no_mangle)] pub fn array(a: &mut [u32; 100]) {
    for i in 1..100 {
        a[i] = a[i - 1].wrapping_mul(3);
    }
}
#[unsafe(no_mangle)] pub fn backwards(a: &mut [u32]) {
    for i in (1..a.len()).rev() {
        a[i] ^= a[i - 1].wrapping_mul(3);
    }
}
#[unsafe(no_mangle)] pub fn equal_lengths(a: &mut [u32], b: &[u32]) {
    assert!(a.len() == b.len());
    for i in 0..a.len() {
        a[i] /= b[i] | 1;
    }
}
#[unsafe(no_mangle)] pub fn shorter_of_two(a: &mut [u32], b: &[u32]) {
    for i in 0..a.len().min(b.len()) {
        a[i] /= b[i] | 1;
    }
}
#[unsafe(no_mangle)] pub fn resliced(a: &mut [u32], n: usize) {
    let a = &mut a[..n];
    for i in 0..n {
        a[i] /= i as u32 | 1;
    }
}
#[unsafe(no_mangle)] pub fn pairs(a: &mut [u32]) {
    let mut i = 0;
    while i + 1 < a.len() {
        a[i] /= a[i + 1] | 1;
        i += 2;
    }
}
#[unsafe(no_mangle)] pub fn triangle(a: &mut [u32]) {
    for i in 0..a.len() {
        for j in 0..i {
            a[j] = a[j].wrapping_mul(a[i]);
        }
    }
}
#[unsafe(no_mangle)] pub fn from_both_ends(a: &mut [u32]) {
    let n = a.len();
    for i in 0..n / 2 {
        a[i] /= a[n - 1 - i] | 1;
    }
}
#[unsafe(no_mangle)] pub fn in_a_vector(a: &mut Vec<u32>) {
    for i in 0..a.len() {
        a[i] /= i as u32 | 1;
    }
}
#[unsafe(no_mangle)] pub fn inclusive(a: &mut [u32; 65]) {
    for i in 0..=64 {
        a[i] /= i as u32 | 1;
    }
}
#[unsafe(no_mangle)] pub fn needed_one_too_far(a: &mut [u32]) {
    for i in 0..a.len() {
        a[i] /= a[i + 1] | 1;
    }
}
#[unsafe(no_mangle)] pub fn needed_other_slice(a: &mut [u32], b: &[u32]) {
    for i in 0..a.len() {
        a[i] /= b[i] | 1;
    }
}
END
checked() {
  awk '/^define/ { match($0, /@[a-z_]*/); name = substr($0, RSTART + 1, RLENGTH - 1) }
       /(call|invoke) .*panic_bounds_check/ && name != "" { print name }' "$1" | sort -u | xargs
}
rustc --crate-type=lib -O -Cno-prepopulate-passes --emit=llvm-ir loops.rs
says 'up_to_len' checked loops.ll
quillon opt -O2 -S --verify-each loops.ll -o optimised.ll
same 'needed_one_too_far needed_other_slice' "$(checked optimised.ll)"
