; Guaranteed tail calls use no stack, whether the arguments on it grow, shrink or change places.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i64 %value)
  ret void
}

define tailcc i64 @few(i64 %n, i64 %sum) noinline {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %more
end:
  ret i64 %sum
more:
  %m = sub i64 %n, 1
  %r = tail call tailcc i64 @many(i64 %m, i64 %sum, i64 1, i64 2, i64 3, i64 4, i64 %n, i64 6, i64 7, double 2.0)
  ret i64 %r
}

define tailcc i64 @many(i64 %n, i64 %sum, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, double %h) noinline {
  %i = fptosi double %h to i64
  %x = mul i64 %e, %g
  %y = add i64 %x, %f
  %z = add i64 %y, %i
  %s = add i64 %sum, %z
  %r = musttail call tailcc i64 @few(i64 %n, i64 %s)
  ret i64 %r
}

define i64 @rotate(i64 %n, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, ptr byval([3 x i64]) %box) noinline {
  %first = load i64, ptr %box
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %more
end:
  %high = mul i64 %f, 1000
  %both = add i64 %high, %g
  %all = add i64 %both, %first
  ret i64 %all
more:
  %m = sub i64 %n, 1
  %r = musttail call i64 @rotate(i64 %m, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %a, ptr byval([3 x i64]) %box)
  ret i64 %r
}

define i32 @thunk(ptr %format, ...) noinline "thunk" {
  %r = musttail call i32 (ptr, ...) @printf(ptr %format, ...)
  ret i32 %r
}

@mixed = private constant [11 x i8] c"%d %.1f %d\00"
@box = private constant [3 x i64] [i64 500000, i64 0, i64 0]

define i32 @main() {
  %a = call tailcc i64 @few(i64 3000000, i64 0)
  call void @show(i64 %a)
  %b = call i64 @rotate(i64 3000001, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, ptr byval([3 x i64]) @box)
  call void @show(i64 %b)
  call i32 (ptr, ...) @thunk(ptr @mixed, i32 1, double 2.5, i32 3)
  call void @show(i64 0)
  ret i32 0
}
