; The exception arrives whole in the register that, on the other edge, holds a result of fewer bits.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [4 x i8] c"%d\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @__gcc_personality_v0(...)
declare void @pthread_exit(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

define void @show(i32 %value) noinline nounwind {
  call i32 (ptr, ...) @printf(ptr @line, i32 %value)
  ret void
}

define i32 @leave_at_zero(i32 %n) noinline uwtable {
  %zero = icmp eq i32 %n, 0
  br i1 %zero, label %leave, label %stay
stay:
  ret i32 %n
leave:
  call void @pthread_exit(ptr null)
  unreachable
}

define ptr @count_down(ptr %start) uwtable personality ptr @__gcc_personality_v0 {
entry:
  %first = ptrtoint ptr %start to i32
  br label %loop
loop:
  %n = phi i32 [ %first, %entry ], [ %next, %returned ]
  %result = invoke i32 @leave_at_zero(i32 %n) to label %returned unwind label %pad
returned:
  call void @show(i32 %result)
  %next = sub i32 %result, 1
  br label %loop
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @show(i32 -1)
  resume { ptr, i32 } %exception
}

define i32 @main() {
  %thread = alloca i64
  call i32 @pthread_create(ptr %thread, ptr null, ptr @count_down, ptr inttoptr (i64 2 to ptr))
  %id = load i64, ptr %thread
  call i32 @pthread_join(i64 %id, ptr null)
  call void @show(i32 100)
  ret i32 0
}
