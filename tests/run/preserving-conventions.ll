; Callees that preserve more registers than C does keep them even across calls of their own.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i64 %value)
  ret void
}

define preserve_mostcc i64 @most(i64 %x) noinline {
  call void @show(i64 %x)
  %r = add i64 %x, 1
  ret i64 %r
}

define preserve_allcc void @all(i64 %x) noinline {
  call void @show(i64 %x)
  ret void
}

define coldcc double @cold(double %x) noinline {
  call void @show(i64 0)
  %r = fadd double %x, 1.0
  ret double %r
}

define preserve_nonecc i64 @none(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h) noinline {
  call void @show(i64 %a)
  %r = mul i64 %g, %h
  ret i64 %r
}

@values = global [8 x i64] [i64 2, i64 3, i64 5, i64 7, i64 11, i64 13, i64 17, i64 19]

define i32 @main() {
  %v = load volatile [8 x i64], ptr @values
  %first = extractvalue [8 x i64] %v, 0
  %a = call preserve_mostcc i64 @most(i64 %first)
  call preserve_allcc void @all(i64 %a)
  store volatile [8 x i64] %v, ptr @values
  %b = call coldcc double @cold(double 1.5)
  %c = fptosi double %b to i64
  %w = load volatile [8 x i64], ptr @values
  %g = extractvalue [8 x i64] %w, 6
  %h = extractvalue [8 x i64] %v, 7
  %d = call preserve_nonecc i64 @none(i64 %c, i64 0, i64 0, i64 0, i64 0, i64 0, i64 %g, i64 %h)
  %e = add i64 %d, %h
  call void @show(i64 %e)
  ret i32 0
}
