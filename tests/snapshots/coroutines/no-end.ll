; RUN: quillon opt -passes=coro-split --verify-each %s
; A part returns nothing, even where it reaches the coroutine's `ret` without an `llvm.coro.end`.
declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare ptr @llvm.coro.begin(token, ptr)
declare i8 @llvm.coro.suspend(token, i1)

define ptr @task(ptr %memory) presplitcoroutine {
  %id = call token @llvm.coro.id(i32 16, ptr null, ptr null, ptr null)
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  %way = call i8 @llvm.coro.suspend(token none, i1 false)
  ret ptr %frame
}
