; Each thread has its own instance of a variable, under every access model.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i64 %value)
  ret void
}

@general = thread_local global i64 1
@local = internal thread_local(localdynamic) global [2 x i64] [i64 0, i64 20]
@initial = thread_local(initialexec) global i64 300
@exec = thread_local(localexec) global i64 0

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

define internal void @bump(ptr %p) noinline {
  %old = atomicrmw add ptr %p, i64 1 seq_cst
  call void @show(i64 %old)
  ret void
}

define internal ptr @run(ptr %unused) {
  %g = call ptr @llvm.threadlocal.address.p0(ptr @general)
  call void @bump(ptr %g)
  call void @bump(ptr getelementptr (i64, ptr @local, i64 1))
  call void @bump(ptr @initial)
  call void @bump(ptr @exec)
  ret ptr null
}

define i32 @main() {
  %handle = alloca i64
  call ptr @run(ptr null)
  call i32 @pthread_create(ptr %handle, ptr null, ptr @run, ptr null)
  %thread = load i64, ptr %handle
  call i32 @pthread_join(i64 %thread, ptr null)
  call ptr @run(ptr null)
  ret i32 0
}
