; A forced unwind runs the cleanups of our frames, with their values intact, and passes frames that have none.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i64 %value)
  ret void
}

declare i32 @__gcc_personality_v0(...)
declare void @pthread_exit(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

define internal i64 @leave_at_zero(i64 %n) noinline uwtable {
  %zero = icmp eq i64 %n, 0
  br i1 %zero, label %leave, label %stay
stay:
  call void @show(i64 %n)
  ret i64 %n
leave:
  call void @pthread_exit(ptr null)
  unreachable
}

define internal void @nest(i64 %depth) noinline uwtable personality ptr @__gcc_personality_v0 {
entry:
  %square = mul i64 %depth, %depth
  %half = sitofp i64 %depth to double
  %first = invoke i64 @leave_at_zero(i64 %depth) to label %deeper unwind label %pad
deeper:
  %next = sub i64 %first, 1
  invoke void @nest(i64 %next) to label %end unwind label %pad
end:
  ret void
pad:
  %site = phi i64 [ 1000, %entry ], [ %square, %deeper ]
  %exception = landingpad { ptr, i32 } cleanup
  %back = fptosi double %half to i64
  %sum = add i64 %site, %back
  call void @show(i64 %sum)
  resume { ptr, i32 } %exception
}

define internal ptr @run(ptr %unused) uwtable {
  call void @nest(i64 3)
  ret ptr null
}

define i32 @main() {
  %handle = alloca i64
  call i32 @pthread_create(ptr %handle, ptr null, ptr @run, ptr null)
  %thread = load i64, ptr %handle
  call i32 @pthread_join(i64 %thread, ptr null)
  ret i32 0
}
