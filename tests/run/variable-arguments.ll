; Variable arguments in both kinds of register and on the stack, read by va_arg and by the C library.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i64 %value)
  ret void
}

declare i32 @vprintf(ptr, ptr)
@format = private constant [53 x i8] c"%d %g %d %g %d %g %d %g %d %g %d %g %g %g %g %Lg %d\0A\00"

define internal void @both(i32 %pairs, double %bias, ...) noinline {
entry:
  %list = alloca [24 x i8], align 16
  %copy = alloca [24 x i8], align 16
  call void @llvm.va_start.p0(ptr %list)
  call void @llvm.va_copy.p0(ptr %copy, ptr %list)
  call i32 @vprintf(ptr @format, ptr %copy)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %int = va_arg ptr %list, i32
  %float = va_arg ptr %list, double
  %converted = sitofp i32 %int to double
  %product = fmul double %converted, %float
  %biased = fadd double %product, %bias
  %whole = fptosi double %biased to i64
  call void @show(i64 %whole)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %pairs
  br i1 %more, label %loop, label %end
end:
  call void @llvm.va_end.p0(ptr %list)
  ret void
}

define i32 @main() {
  call void (i32, double, ...) @both(i32 6, double 100.0, i32 1, double 2.0, i32 3, double 4.0, i32 5, double 6.0,
    i32 7, double 8.0, i32 9, double 10.0, i32 11, double 12.0, double 13.0, double 14.0, double 15.0,
    x86_fp80 0xK4003C000000000000000, i32 17)
  ret i32 0
}
