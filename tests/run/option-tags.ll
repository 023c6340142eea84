; The lowest bit of a `select` between constants, as rustc tests an `Option`, in each way round.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [16 x i8] c"%d %d %d %d %d\0A\00"
declare i32 @printf(ptr, ...)

define void @tags(ptr %slot) noinline {
entry:
  %niche = load i8, ptr %slot
  %is_none = icmp eq i8 %niche, 2
  %same = select i1 %is_none, i32 3, i32 2
  %inverse = select i1 %is_none, i32 0, i32 1
  %odd = select i1 %is_none, i32 5, i32 7
  store i8 2, ptr %slot
  %same.bit = trunc i32 %same to i1
  %inverse.bit = trunc nuw i32 %inverse to i1
  %odd.bit = trunc i32 %odd to i1
  %twice.bit = xor i1 %inverse.bit, true
  %a = select i1 %same.bit, i32 10, i32 20
  %b = select i1 %twice.bit, i32 10, i32 20
  %c = select i1 %odd.bit, i32 10, i32 20
  br i1 %inverse.bit, label %some, label %print
some:
  br label %print
print:
  %d = phi i32 [ 10, %some ], [ 20, %entry ]
  call i32 (ptr, ...) @printf(ptr @line, i32 %a, i32 %b, i32 %c, i32 %d, i32 %same)
  ret void
}

define i32 @main() {
  %slot = alloca i8
  store i8 1, ptr %slot
  call void @tags(ptr %slot)
  call void @tags(ptr %slot)
  ret i32 0
}
