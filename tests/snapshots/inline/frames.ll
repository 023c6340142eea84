; RUN: quillon opt -passes=always-inline --verify-each -S %s

declare void @use(ptr)
declare i32 @next(i32)

define internal void @locals(ptr byval([4 x i32]) align 16 %copy, i64 %n) alwaysinline sspreq "probe-stack"="inline-asm" {
  %plain = alloca i32
  %marked = alloca i64
  %dynamic = alloca i8, i64 %n
  call void @llvm.lifetime.start.p0(ptr %marked)
  call void @use(ptr %marked)
  call void @llvm.lifetime.end.p0(ptr %marked)
  call void @use(ptr %plain)
  call void @use(ptr %dynamic)
  tail call void @use(ptr null)
  call void @use(ptr %copy)
  ret void
}

define void @in_a_loop(ptr %p, i64 %n) ssp mustprogress {
entry:
  br label %loop
loop:
  tail call void @locals(ptr byval([4 x i32]) align 16 %p, i64 %n)
  br label %loop
}

define internal i32 @forwards(i32 %x) alwaysinline {
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %stop, label %go
stop:
  ret i32 1
go:
  %y = musttail call i32 @next(i32 %x)
  ret i32 %y
}

define i32 @stays_a_tail_call(i32 %x) {
  %y = musttail call i32 @forwards(i32 %x)
  ret i32 %y
}

define i32 @becomes_a_call(i32 %x) {
  %y = call i32 @forwards(i32 %x)
  %z = add i32 %y, 1
  ret i32 %z
}

define internal i32 @never_returns() alwaysinline {
  unreachable
}

define i32 @has_no_result() {
  %x = call i32 @never_returns()
  ret i32 %x
}
