; RUN: quillon opt -passes=print<loops>,print<block-freq> -disable-output %s

declare void @work()
declare void @log() cold
declare void @abort() noreturn

define void @hints(ptr %p, i64 %n, i1 %c) personality ptr null {
weights:
  br i1 %c, label %expect, label %pointer, !prof !{!"branch_weights", i32 3, i32 1}
expect:
  %expected = call i64 @llvm.expect.i64(i64 %n, i64 0)
  %nonzero = icmp ne i64 %expected, 0
  br i1 %nonzero, label %pointer, label %cold
pointer:
  %null = icmp eq ptr %p, null
  br i1 %null, label %done, label %cold
cold:
  br i1 %c, label %logs, label %fails
logs:
  call void @log()
  br label %done
fails:
  br i1 %c, label %aborts, label %unwinds
aborts:
  call void @abort()
  unreachable
unwinds:
  invoke void @work() to label %done unwind label %pad
pad:
  %exception = landingpad i8 cleanup
  resume i8 %exception
done:
  ret void
}

define void @nest(i1 %c) {
entry:
  br label %outer
outer:
  br label %inner
inner:
  br i1 %c, label %inner, label %latch
latch:
  br i1 %c, label %exit, label %outer
exit:
  call void @abort()
  unreachable
}
