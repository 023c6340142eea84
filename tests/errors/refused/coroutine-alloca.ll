declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare ptr @llvm.coro.begin(token, ptr)
declare i8 @llvm.coro.suspend(token, i1)

define void @task(ptr %memory, i64 %size) presplitcoroutine {
  %id = call token @llvm.coro.id(i32 16, ptr null, ptr null, ptr null)
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  %buffer = alloca i8, i64 %size
  %way = call i8 @llvm.coro.suspend(token none, i1 false)
  store volatile i8 %way, ptr %buffer
  ret void
}
