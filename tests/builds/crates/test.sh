# The tests of the crate in this folder, which must not be taken for a member of a workspace around it.
printf '\n[workspace]\n' >> Cargo.toml
RUSTFLAGS=--cap-lints=allow quillon cargo test --release | tee log
grep -qE 'test result: ok. [1-9]' log
