; Inline and module-level assembly: constraints, modifiers, both dialects, labels, sections and asm goto.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i64 %value)
  ret void
}

module asm ".pushsection .text"
module asm "triple: leaq (%rdi,%rdi,2), %rax; ret"
module asm ".popsection"

declare i64 @triple(i64)
@cell = internal global i64 40

define internal i64 @jumps(i64 %x) noinline {
entry:
  %y = callbr i64 asm sideeffect "incq $0; jz ${2:l}", "=r,0,!i,~{flags}"(i64 %x) to label %normal [label %zero]
normal:
  ret i64 %y
zero:
  ret i64 -99
}

define i32 @main() {
  %a = call i64 asm "addq $2, $0", "=r,0,ri,~{flags}"(i64 5, i64 37)
  call void @show(i64 %a)
  %pair = call { i64, i64 } asm "mulq $3", "={ax},={dx},0,rm,~{flags}"(i64 -1, i64 %a)
  %high = extractvalue { i64, i64 } %pair, 1
  call void @show(i64 %high)
  call void asm sideeffect "addq $1, $0", "=*m,r,*m,~{flags}"(ptr elementtype(i64) @cell, i64 %high, ptr elementtype(i64) @cell)
  %b = load i64, ptr @cell
  call void @show(i64 %b)
  %c = call i64 asm inteldialect "mov ${0:q}, ${1:q}\0Axor ecx, ecx\0A2: inc rcx\0Ashr ${0:q}, 1\0Ajnz 2b\0Amov ${0:q}, rcx", "=&r,r,~{rcx},~{flags}"(i64 %b)
  call void @show(i64 %c)
  %below = call i8 asm "cmpq $2, $1", "={@ccb},r,r"(i64 %c, i64 %b)
  %d = zext i8 %below to i64
  call void @show(i64 %d)
  %e = call i64 asm "xchgb ${0:b}, ${0:h}", "=Q,0"(i64 258)
  call void @show(i64 %e)
  %root = call double asm "sqrtsd $1, $0", "=x,x"(double 144.0)
  %bits = call double asm "", "=r,0"(double %root)
  %long = fpext double %bits to x86_fp80
  %sum = call x86_fp80 asm "faddp", "={st},0,{st(1)},~{st(1)}"(x86_fp80 %long, x86_fp80 %long)
  %f = fptosi x86_fp80 %sum to i64
  call void @show(i64 %f)
  %g = call i64 asm ".pushsection .rodata\0A1: .quad ${1:c}\0A.popsection\0Amovq 1b(%rip), $0\0Aaddq ${2:a}, $0", "=r,i,i,~{flags}"(i64 1000, ptr @cell)
  call void @show(i64 %g)
  %h = call i64 @triple(i64 7)
  call void @show(i64 %h)
  %i = call i64 @jumps(i64 8)
  call void @show(i64 %i)
  %j = call i64 @jumps(i64 -1)
  call void @show(i64 %j)
  ret i32 0
}
