#!/usr/bin/env bash
# Everything that CI checks. The LLVM-dependent verbs run on samples, to fit in 20 minutes on two cores.
set -euo pipefail
cd "$(dirname "$0")/.."

step() {
  printf '\n== [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"
  "$@"
}

export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0

step ci/install.sh
step cargo xtask test
step cargo fmt --check
step cargo check
step cargo clippy --all-targets -- -D warnings
step cargo package --workspace --no-verify --allow-dirty --offline --quiet

# This profile builds much faster than the release one, and keeps the assertions.
step cargo build --profile checked --package quillon-cli --target-dir target
export QUILLON=$PWD/target/checked/quillon

real_programs() {
  step cargo xtask roundtrip lua json rs-json --forms raw
  step cargo xtask bench --check bzip2 lua --forms raw
  step cargo xtask bench --check zlib meshopt json rs-json --forms raw,opt --ways bc
  step cargo xtask bench --check json --forms raw --ways jit -O0
  step cargo xtask bench --check sqlite zstd --forms O0 --ways bc -O0
  step cargo xtask bench bzip2 --races O0 --runs 1 --compile-only
  step cargo xtask builds stages cxx failures jobserver ccache
  step cargo xtask debug zlib --seeds 0..2
}

generated_programs() {
  step cargo xtask conformance --every 6 --count 30
  step cargo xtask abi --seeds 1..5
  step cargo xtask interop --seeds 1..2
  step cargo xtask coroutines --without-gcc --seeds 0..2
  step cargo xtask vectors --seeds 0..2
  step cargo xtask fold --seeds 0..2
  step cargo xtask fuzz --seeds 0..1000
  step cargo xtask prove --quick
}

# Many of these verbs keep only one core busy, so the two groups run side by side.
log=target/ci-generated.log
generated_programs >"$log" 2>&1 &
generated=$!
real_programs &
real=$!

status=0
wait "$real" || status=$?
wait "$generated" || status=$?
cat "$log"
exit "$status"
