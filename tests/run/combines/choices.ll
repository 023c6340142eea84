; Selects that become branches, and one that must not; updates in memory; stores that die.
; LINK: run/combines/driver.c
target triple = "x86_64-unknown-linux-gnu"

define dso_local i64 @predictable(i64 %a, i64 %b, ptr %p) nounwind {
  %c = icmp ult i64 %a, %b
  %product = mul i64 %a, %b
  %x = select i1 %c, i64 %product, i64 %a, !prof !0
  %y = select i1 %c, i64 7, i64 %b, !prof !0
  %r = sub i64 %x, %y
  ret i64 %r
}

define dso_local i64 @slow_arm(i64 %a, i64 %b, ptr %p) nounwind {
  %divisor = or i64 %b, 1
  %q = udiv i64 %a, %divisor
  %c = icmp sgt i64 %a, 42
  %r = select i1 %c, i64 %q, i64 %b
  ret i64 %r
}

define dso_local i64 @unpredictable(i64 %a, i64 %b, ptr %p) nounwind {
  %divisor = or i64 %b, 1
  %q = udiv i64 %a, %divisor
  %c = icmp sgt i64 %a, 42
  %r = select i1 %c, i64 %q, i64 %b, !unpredictable !{}
  ret i64 %r
}

define dso_local i64 @updates(i64 %a, i64 %b, ptr %p) nounwind {
  %q = getelementptr i8, ptr %p, i64 8
  %x = load i16, ptr %p
  %down = ashr i16 %x, 3
  store i16 %down, ptr %p
  %y = load i32, ptr %q
  %negated = sub i32 0, %y
  store i32 %negated, ptr %q
  ret i64 0
}

define dso_local i64 @word_order(i64 %a, i64 %b, ptr %p) nounwind {
  %q = getelementptr i8, ptr %p, i64 8
  %order = call i32 @memcmp(ptr %p, ptr %q, i64 8)
  %c = icmp slt i32 %order, 0
  %r = zext i1 %c to i64
  ret i64 %r
}

define dso_local i64 @through_a_temporary(i64 %a, i64 %b, ptr %p) nounwind {
  %t = alloca [16 x i8]
  %q = getelementptr i8, ptr %p, i64 8
  call void @llvm.lifetime.start(ptr %t)
  call void @llvm.memcpy.p0.p0.i64(ptr %t, ptr %p, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %t, i64 16, i1 false)
  call void @llvm.lifetime.end(ptr %t)
  store volatile double 1.5, ptr %p
  ret i64 0
}

define dso_local i64 @end_of_an_object_that_is_not_alive(i64 %a, i64 %b, ptr %p) nounwind {
  %first = alloca i64
  %second = alloca i64
  call void @llvm.lifetime.start(ptr %first)
  store volatile i64 %a, ptr %first
  call void @llvm.lifetime.end(ptr %first)
  call void @llvm.lifetime.start(ptr %second)
  store i64 %b, ptr %second
  call void @llvm.lifetime.end(ptr %first)
  %r = load volatile i64, ptr %second
  call void @llvm.lifetime.end(ptr %second)
  ret i64 %r
}

@cases = constant [8 x ptr] [
  ptr @predictable,
  ptr @slow_arm,
  ptr @unpredictable,
  ptr @updates,
  ptr @word_order,
  ptr @through_a_temporary,
  ptr @end_of_an_object_that_is_not_alive,
  ptr null
]

declare i32 @memcmp(ptr, ptr, i64)

!0 = !{!"branch_weights", i32 1, i32 2000}
