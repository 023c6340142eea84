; Bit operations that are one instruction, with and without BMI, give what their parts do.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [33 x i8] c"%lx %lx %lx %lx %lx %lx %x %lx\0A\00\00"
declare i32 @printf(ptr, ...)

define internal void @idioms(i64 %x, i64 %y, i8 %count) alwaysinline {
  %n = zext i8 %count to i64
  %bit1 = shl i64 1, %n
  %set = or i64 %x, %bit1
  %bit2 = shl i64 1, %n
  %others = xor i64 %bit2, -1
  %cleared = and i64 %others, %y
  %less1 = add i64 %x, -1
  %reset = and i64 %less1, %x
  %negated = sub i64 0, %x
  %lowest = and i64 %x, %negated
  %less2 = add i64 %y, -1
  %through = xor i64 %y, %less2
  %inverse = xor i64 %x, -1
  %without = and i64 %y, %inverse
  %narrow = trunc i64 %y to i32
  %m = zext i8 %count to i32
  %bit3 = shl i32 1, %m
  %flipped = xor i32 %bit3, %narrow
  %high = shl i64 -1, %n
  %mask = xor i64 %high, -1
  %low = and i64 %y, %mask
  call i32 (ptr, ...) @printf(ptr @line, i64 %set, i64 %cleared, i64 %reset, i64 %lowest, i64 %through, i64 %without, i32 %flipped, i64 %low)
  ret void
}

define void @plain(i64 %x, i64 %y, i8 %count) noinline {
  call void @idioms(i64 %x, i64 %y, i8 %count)
  ret void
}

define void @with_bmi(i64 %x, i64 %y, i8 %count) noinline "target-features"="+bmi,+bmi2" {
  call void @idioms(i64 %x, i64 %y, i8 %count)
  ret void
}

define i32 @main() {
entry:
  call void @plain(i64 1311768467463790320, i64 -81985529216486896, i8 20)
  %leaf = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 7, i32 0)
  %features = extractvalue { i32, i32, i32, i32 } %leaf, 1
  %both = and i32 %features, 264
  %has_bmi = icmp eq i32 %both, 264
  %second = select i1 %has_bmi, ptr @with_bmi, ptr @plain
  call void %second(i64 1311768467463790320, i64 -81985529216486896, i8 20)
  ret i32 0
}
