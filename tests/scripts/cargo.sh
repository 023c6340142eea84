# `quillon cargo` on a workspace with a library, a program, a build script, tests and a documentation test.
mkdir -p src part/src .cargo
cat > Cargo.toml <<'END'
[package]
name = "app"
edition = "2024"
[dependencies]
part.path = "part"
[profile.dev]
debug = false
[profile.release]
lto = true
[workspace]
END
printf '[package]\nname = "part"\nedition = "2024"\n' > part/Cargo.toml
printf '[build]\nrustflags = ["--cfg=configured", "-Aunexpected_cfgs"]\n' > .cargo/config.toml
echo 'fn main() { println!("cargo::rustc-env=BASE=40") }' > part/build.rs
cat > part/src/lib.rs <<'END'
/// ```
/// assert_eq!(part::answer(1), 41);
/// ```
#[cfg(configured)]
#[unsafe(no_mangle)]
pub extern "C" fn answer(more: u32) -> u32 { env!("BASE").parse::<u32>().unwrap() + more }
#[test]
#[should_panic = "unwinds"]
fn panics() { panic!("unwinds") }
END
echo 'fn main() { println!("{}", part::answer(std::env::args().count() as u32)) }' > src/main.rs
printf 'rustdocflags = ["--cfg=configured"]\n' >> .cargo/config.toml
entries() { find cache -name '*.quillon-object' -printf '%i\n' | sort; }
built=target/quillon/x86_64-unknown-linux-gnu/release

cargo build --quiet --release
same 42 "$(quillon cargo run --quiet --release -- --target-dir)"
test -n "$(entries)"
# Neither kind of build disturbs the other.
says 'Fresh app' cargo build --release --verbose
says 'Fresh app' quillon cargo build --release --verbose

# The same bitcode is not compiled again, here or in another folder, also by builds at the same time.
before=$(entries)
quillon cargo build --quiet --release --target-dir one &
quillon cargo build --quiet --release --target-dir=two
wait $!
cmp one/quillon/*/release/app $built/app
same "$before" "$(entries)"
# Other options make other objects.
says 'Compiling part' env QUILLON_FLAGS=--skip-passes=gvn quillon cargo build --release -p part --target-dir one
test "$before" != "$(entries)"

# A build that fails after rustc has written bitcode, as if killed there, leaves nothing that the next trusts.
cat > rustc-then-die <<'END'
#!/bin/sh
rustc "$@" || exit
case "$*" in *linker-plugin-lto*) [ -e died ] || { touch died; kill -9 $PPID; } ;; esac
END
chmod +x rustc-then-die
export RUSTC=$PWD/rustc-then-die
fails 101 SIGKILL quillon cargo build --quiet --release --target-dir two -p part --config 'profile.release.opt-level=1'
quillon cargo build --quiet --release --target-dir two -p part --config 'profile.release.opt-level=1'
says 'T answer' sh -c 'nm two/quillon/*/release/libpart.rlib 2>/dev/null'
unset RUSTC

quillon cargo test -p part > log 2>&1
same 2 "$(grep -c 'ok. 1 passed' log)"

printf '[lib]\ncrate-type = ["staticlib", "cdylib"]\n' >> part/Cargo.toml
quillon cargo build --quiet --release -p part
echo 'unsigned answer(unsigned); int main(void) { return answer(3); }' > main.c
for library in libpart.a libpart.so; do cc main.c "$PWD/$built/$library" -o main; fails 43 '' ./main; done

fails 101 '`instrument-coverage` is not supported' env RUSTFLAGS=-Cinstrument-coverage quillon cargo build -p part
fails 1 'only x86-64' quillon cargo build --target wasm32-unknown-unknown
fails 2 'not one of' quillon cargo publish
quillon cargo clean --quiet
test ! -e target/quillon -a -e target/release/app
