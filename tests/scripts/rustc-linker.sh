# As rustc's linker, quillon-cc compiles the bitcode of a program and of its libraries, and needs no clang.
echo '#[inline(never)] pub fn triple(x: usize) -> usize { 3 * x }' > part.rs
echo 'fn main() { println!("{}", part::triple(std::env::args().count())) }' > main.rs
flags=(-O -Clinker-plugin-lto -Cno-prepopulate-passes -Cpasses=name-anon-globals -Clinker=quillon-cc --edition=2024)
rustc "${flags[@]}" --crate-type=lib part.rs
QUILLON_CLANG=nonesuch rustc "${flags[@]}" --extern part=libpart.rlib main.rs
same 6 "$(./main one)"
test "$(find cache -name '*.quillon-object' | wc -l)" -ge 2
