# What each script under `scripts/` and `builds/` starts with. It runs in a folder of its own, with Quillon's programs
# first on PATH, and passes if every command does.
set -eEuo pipefail
trap 'echo "failed at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

unset MAKEFLAGS MFLAGS CARGO_MAKEFLAGS CARGO_TARGET_DIR RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CC CXX CFLAGS CXXFLAGS
mkdir tmp
export TMPDIR=$PWD/tmp QUILLON_OBJECT_CACHE=$PWD/cache LC_ALL=C

# same EXPECTED FOUND
same() {
  [[ $1 == "$2" ]] || { printf 'line %s: expected: %s\nfound: %s\n' "${BASH_LINENO[0]}" "$1" "$2" >&2; exit 1; }
}

# says PATTERN COMMAND...: it succeeds, and prints a line that matches.
says() {
  local output
  output=$("${@:2}" 2>&1) && grep -qE -- "$1" <<<"$output" || same "success, with $1" "$output"
}

# fails CODE PATTERN COMMAND...
fails() {
  local output code=0
  output=$("${@:3}" 2>&1) || code=$?
  [[ $code == "$1" ]] && grep -qE -- "$2" <<<"$output" || same "exit code $1, with $2" "exit code $code, with $output"
}

# await COMMAND...: tries until it succeeds.
await() {
  for _ in {1..6000}; do "$@" && return; sleep 0.05; done
  return 1
}
