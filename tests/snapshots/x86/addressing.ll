; Addressing modes, folded loads, updates in memory and fused compares, all at -O0.
; RUN: quillon compile -O0 --emit asm %s -o -
@table = dso_local global [16 x i32] zeroinitializer
@elsewhere = external global i32

define dso_local i32 @indexed(ptr %base, i64 %i, i32 %x) {
  %at = getelementptr { i64, [8 x i32] }, ptr %base, i64 0, i32 1, i64 %i
  %value = load i32, ptr %at
  %sum = add i32 %x, %value
  ret i32 %sum
}

define dso_local void @count() {
  %old = load i32, ptr getelementptr (i32, ptr @table, i64 3)
  %new = add i32 %old, 1
  store i32 %new, ptr getelementptr (i32, ptr @table, i64 3)
  store i32 7, ptr @elsewhere
  ret void
}

define dso_local i32 @kept_apart(ptr %p, ptr %q) {
  %before = load i32, ptr %p
  store i32 0, ptr %q
  %twice = mul i32 %before, 11
  ret i32 %twice
}

define dso_local i64 @fused(ptr %p, double %x) {
  %flags = load i16, ptr %p
  %bit = and i16 %flags, 8
  %clear = icmp eq i16 %bit, 0
  br i1 %clear, label %floats, label %zero
floats:
  %same = fcmp oeq double %x, 1.5
  br i1 %same, label %one, label %zero
one:
  ret i64 1
zero:
  ret i64 0
}
