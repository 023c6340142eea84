; Frames that are realigned, dynamic, probed, protected, or all of these, around calls with stack arguments.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i64 %value)
  ret void
}

define internal i64 @eight(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, ptr %g, ptr byval([40 x i64]) align 64 %h) noinline {
  %x = load volatile i64, ptr %g
  %last = getelementptr i64, ptr %h, i64 39
  %y = load volatile i64, ptr %last
  %address = ptrtoint ptr %h to i64
  %low = and i64 %address, 63
  %sum = add i64 %x, %y
  %r = add i64 %sum, %low
  ret i64 %r
}

define internal void @misalignment(ptr %p, i64 %align) noinline {
  %address = ptrtoint ptr %p to i64
  %low = urem i64 %address, %align
  call void @show(i64 %low)
  ret void
}

define internal void @everything(i64 %n) noinline sspstrong "probe-stack"="inline-asm" {
entry:
  %big = alloca [100000 x i8], align 256
  %object = alloca [40 x i64], align 64
  %last = getelementptr i64, ptr %object, i64 39
  store i64 1000, ptr %last
  call void @llvm.memset.p0.i64(ptr %big, i8 -1, i64 100000, i1 false)
  call void @misalignment(ptr %big, i64 256)
  br label %loop
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %loop ]
  %saved = call ptr @llvm.stacksave.p0()
  %count = mul i64 %i, %n
  %first = alloca i64, i64 %count, align 128
  %second = alloca i8, i64 %i, align 1
  store i64 %i, ptr %first
  call void @llvm.memset.p0.i64(ptr %second, i8 -1, i64 %i, i1 false)
  call void @misalignment(ptr %first, i64 128)
  %r = call i64 @eight(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, ptr %first, ptr byval([40 x i64]) align 64 %object)
  call void @show(i64 %r)
  %kept = load i8, ptr %second
  %wide = sext i8 %kept to i64
  call void @show(i64 %wide)
  call void @llvm.stackrestore.p0(ptr %saved)
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 4
  br i1 %more, label %loop, label %end
end:
  ret void
}

define internal i64 @few_pages(i64 %i) noinline "probe-stack"="inline-asm" {
  %buffer = alloca [9000 x i8]
  %at = getelementptr i8, ptr %buffer, i64 %i
  store volatile i64 %i, ptr %at
  %r = load volatile i64, ptr %at
  ret i64 %r
}

define internal i64 @red_zone(i64 %i) noinline {
  %buffer = alloca [4 x i64]
  %at = getelementptr i64, ptr %buffer, i64 %i
  store volatile i64 77, ptr %at
  %r = load volatile i64, ptr %at
  ret i64 %r
}

define i32 @main() {
  call void @everything(i64 1001)
  %a = call i64 @few_pages(i64 8000)
  call void @show(i64 %a)
  %b = call i64 @red_zone(i64 3)
  call void @show(i64 %b)
  ret i32 0
}
