; At every level, the side of a branch that `is.constant` or `objectsize` rules out is gone:
; it calls a function that nothing defines.
@format = private constant [7 x i8] c"%d %d\0A\00"

declare i32 @printf(ptr, ...)
declare void @not_defined_anywhere()

define internal i32 @checked(i32 %n, ptr %buffer) alwaysinline {
  %known = call i1 @llvm.is.constant.i32(i32 %n)
  %size = call i64 @llvm.objectsize.i64.p0(ptr %buffer, i1 false, i1 true, i1 false)
  %fits = icmp eq i64 %size, 12
  %fine = and i1 %known, %fits
  br i1 %fine, label %good, label %bad
good:
  %doubled = shl i32 %n, 1
  ret i32 %doubled
bad:
  call void @not_defined_anywhere()
  ret i32 0
}

define internal i32 @nested(i32 %n, ptr %buffer) alwaysinline {
  %inside = getelementptr inbounds i8, ptr %buffer, i64 4
  %result = call i32 @checked(i32 %n, ptr %inside)
  ret i32 %result
}

define i32 @main() {
  %buffer = alloca [16 x i8]
  %a = call i32 @nested(i32 21, ptr %buffer)
  %b = call i32 @nested(i32 4, ptr %buffer)
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b)
  ret i32 0
}
