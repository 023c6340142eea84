# A fault of Quillon's is reported as its own, with the function and a command that shows it again.
# Trusting a phi that lacks an entry is a way to cause one.
cat > 'bad phi.ll' <<'END'
define i32 @f(i1 %c) {
entry: br i1 %c, label %side, label %join
side: br label %join
join: %p = phi i32 [1, %side]
  ret i32 %p
}
END
fails 70 'internal error: in function `@f`' quillon compile -O0 --no-verify 'bad phi.ll' -o bad.o
same 'bad phi.ll tmp' "$(echo * tmp/* | sed 's| tmp/\*||')"

reproduce() { "$@" 2>&1 | sed -n 's/^note: to reproduce it, run: //p' || true; }
again() { fails 70 'internal error: in function `@f`' bash -c "$1"; }
again "$(reproduce quillon compile -O0 --no-verify 'bad phi.ll' -o bad.o)"
# A module that is in no file is kept.
again "$(reproduce quillon llc -O0 --no-verify -o bad.s < 'bad phi.ll')"
again "$(QUILLON_FLAGS=--no-verify reproduce quillon-cc -c 'bad phi.ll')"
