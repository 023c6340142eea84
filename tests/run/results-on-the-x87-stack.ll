; LLVM returns a third and a fourth `float` or `double` on the x87 stack. The assembly is what its code does without AVX.
target triple = "x86_64-unknown-linux-gnu"

module asm ".globl theirs; theirs: movsd (%rdi), %xmm0; movsd 8(%rdi), %xmm1; fldl 16(%rdi); ret"
module asm ".globl call_ours; call_ours: push %rdi; call ours; pop %rdi"
module asm "movsd %xmm0, (%rdi); movsd %xmm1, 8(%rdi); fstpl 16(%rdi); fstps 24(%rdi); ret"

@line = private constant [14 x i8] c"%g %g %g, %g\0A\00"
declare i32 @printf(ptr, ...)
declare <3 x double> @theirs(ptr)
declare void @call_ours(ptr)

define hidden { <3 x double>, float } @ours() "target-cpu"="x86-64" {
  ret { <3 x double>, float } { <3 x double> <double 1.5, double 2.5, double 3.5>, float 4.5 }
}

define i32 @main() "target-cpu"="x86-64" {
  %buffer = alloca [32 x i8], align 32
  call void @call_ours(ptr %buffer)
  ; Nothing may stay on the stack, which holds eight.
  br label %again
again:
  %round = phi i32 [ 0, %0 ], [ %next, %again ]
  %vector = call <3 x double> @theirs(ptr %buffer)
  %next = add i32 %round, 1
  %done = icmp eq i32 %next, 10
  br i1 %done, label %print, label %again
print:
  %a = extractelement <3 x double> %vector, i64 0
  %b = extractelement <3 x double> %vector, i64 1
  %c = extractelement <3 x double> %vector, i64 2
  %last = getelementptr i8, ptr %buffer, i64 24
  %narrow = load float, ptr %last
  %d = fpext float %narrow to double
  call i32 (ptr, ...) @printf(ptr @line, double %a, double %b, double %c, double %d)
  ret i32 0
}
