; The DAG after each stage, as text and as DOT, in which a name stays text.
; RUN: quillon llc -O2 -filetype=obj --dump-dag text %s -o /dev/null
; RUN: quillon llc -O2 -filetype=obj --dump-dag dot --skip-passes dagcombine --filter-print-funcs say"no" %s -o /dev/null
define i128 @tenth(i64 %x) {
  %q = udiv i64 %x, 10
  %r = zext i64 %q to i128
  ret i128 %r
}

define void @"say\22no\22"(ptr %p) {
  store volatile ptr @"say\22no\22", ptr %p
  ret void
}
