; __builtin_setjmp keeps values across the jump back, and the rounding mode can be set and read.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [8 x i8] c"%d %ld\0A\00"
@buffer = internal global [5 x ptr] zeroinitializer
@input = internal global double 2.5

declare i32 @printf(ptr, ...)
declare i64 @lrint(double)
declare i32 @llvm.eh.sjlj.setjmp(ptr)
declare void @llvm.eh.sjlj.longjmp(ptr)
declare i32 @llvm.get.rounding()
declare void @llvm.set.rounding(i32)

define internal void @round_and_leave(i32 %mode) noinline strictfp {
  call void @llvm.set.rounding(i32 %mode) strictfp
  %read = call i32 @llvm.get.rounding() strictfp
  %x = load volatile double, ptr @input
  %rounded = call i64 @lrint(double %x) nobuiltin strictfp
  call i32 (ptr, ...) @printf(ptr @line, i32 %read, i64 %rounded) strictfp
  call void @llvm.eh.sjlj.longjmp(ptr @buffer) strictfp
  unreachable
}

define i32 @main() {
entry:
  br label %loop
loop:
  %mode = phi i32 [ 0, %entry ], [ %next, %back ]
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  store ptr %frame, ptr @buffer
  %stack = call ptr @llvm.stacksave.p0()
  store ptr %stack, ptr getelementptr (ptr, ptr @buffer, i64 2)
  %jumped = call i32 @llvm.eh.sjlj.setjmp(ptr @buffer)
  %first = icmp eq i32 %jumped, 0
  br i1 %first, label %away, label %back
away:
  call void @round_and_leave(i32 %mode)
  unreachable
back:
  %next = add i32 %mode, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %end
end:
  ret i32 0
}
