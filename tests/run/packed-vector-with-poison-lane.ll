; A poison lane of a vector that is packed in memory leaves the other lanes of its word as they are.
@out = global [32 x i8] zeroinitializer, align 16
@format = constant [4 x i8] c"%d\0A\00"
declare i32 @printf(ptr, ...)

define void @fill(i15 %x) noinline {
  %v = insertelement <5 x i15> <i15 1, i15 2, i15 3, i15 poison, i15 poison>, i15 %x, i32 1
  store <5 x i15> %v, ptr @out
  ret void
}

define i32 @main() {
  call void @fill(i15 1)
  %low = load volatile i32, ptr @out
  call i32 (ptr, ...) @printf(ptr @format, i32 %low)
  ret i32 0
}
