declare token @llvm.coro.id.async(i32, i32, i32, ptr)

define void @task(ptr %context) presplitcoroutine {
  %id = call token @llvm.coro.id.async(i32 64, i32 16, i32 0, ptr %context)
  ret void
}
