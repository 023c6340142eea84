; Coroutines in the forms that clang gives them, on frames that are misaligned and wiped when freed.
; LINK: -lstdc++

@format = private constant [5 x i8] c"%ld\0A\00"
@_ZTIl = external constant ptr

declare i32 @printf(ptr, ...)
declare ptr @aligned_alloc(i64, i64)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)
declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare i64 @llvm.coro.size.i64()
declare ptr @llvm.coro.begin(token, ptr)
declare ptr @llvm.coro.free(token, ptr)
declare token @llvm.coro.save(ptr)
declare i8 @llvm.coro.suspend(token, i1)
declare void @llvm.coro.await.suspend.handle(ptr, ptr, ptr)
declare void @llvm.coro.end(ptr, i1, token)
declare void @llvm.coro.resume(ptr)
declare void @llvm.coro.destroy(ptr)
declare i1 @llvm.coro.done(ptr)
declare ptr @llvm.coro.promise(ptr, i32, i1)
declare ptr @llvm.coro.noop()

define void @show(i64 %n) {
  call i32 (ptr, ...) @printf(ptr @format, i64 %n)
  ret void
}

define void @show_flag(i1 %flag) {
  %n = zext i1 %flag to i64
  call void @show(i64 %n)
  ret void
}

; Memory that is aligned to 16 bytes and to no more.
define ptr @allocate() noinline {
  %memory = call ptr @aligned_alloc(i64 256, i64 1024)
  %inside = getelementptr i8, ptr %memory, i64 16
  ret ptr %inside
}

define void @release(ptr %memory, i64 %size) noinline {
  %address = ptrtoint ptr %memory to i64
  %low = and i64 %address, 255
  call void @show(i64 %low)
  call void @llvm.memset.p0.i64(ptr %memory, i8 -35, i64 %size, i1 false)
  ret void
}

; Yields %steps[0], then adds %steps[1] twice, in a promise that is aligned more than its memory.
define ptr @generator(ptr byval([2 x i64]) %steps) presplitcoroutine {
entry:
  %promise = alloca i64, align 64
  %id = call token @llvm.coro.id(i32 16, ptr %promise, ptr null, ptr null)
  %first = load i64, ptr %steps
  %memory = call ptr @allocate()
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  br label %loop
loop:
  %value = phi i64 [%first, %entry], [%next, %resumed]
  %turn = phi i8 [0, %entry], [%next.turn, %resumed]
  store i64 %value, ptr %promise
  %way = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %way, label %end [i8 0, label %resumed  i8 1, label %cleanup]
resumed:
  %second = getelementptr i64, ptr %steps, i64 1
  %step = load i64, ptr %second
  %next = add i64 %value, %step
  %next.turn = add i8 %turn, 1
  %more = icmp ult i8 %next.turn, 3
  br i1 %more, label %loop, label %final
final:
  %last = call i8 @llvm.coro.suspend(token none, i1 true)
  %is.destroyed = icmp eq i8 %last, 1
  br i1 %is.destroyed, label %cleanup, label %end
cleanup:
  call void @show(i64 %value)
  %freed = call ptr @llvm.coro.free(token %id, ptr %frame)
  %size = call i64 @llvm.coro.size.i64()
  call void @release(ptr %freed, i64 %size)
  br label %end
end:
  call void @llvm.coro.end(ptr null, i1 false, token none)
  ret ptr %frame
}

; Names the coroutine itself until its counter runs out.
define internal ptr @choose_next(ptr %counter, ptr %frame) alwaysinline {
  %left = load i64, ptr %counter
  %fewer = sub i64 %left, 1
  store i64 %fewer, ptr %counter
  %is.over = icmp eq i64 %fewer, 0
  %nothing = call ptr @llvm.coro.noop()
  %next = select i1 %is.over, ptr %nothing, ptr %frame
  ret ptr %next
}

; Transfers to itself a million times, which must take no stack. Resumed once more, it throws.
define ptr @spinner() presplitcoroutine personality ptr @__gxx_personality_v0 {
entry:
  %counter = alloca i64
  %id = call token @llvm.coro.id(i32 16, ptr null, ptr null, ptr null)
  %memory = call ptr @allocate()
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  call void @llvm.lifetime.start.p0(ptr %counter)
  store i64 1000000, ptr %counter
  br label %loop
loop:
  %save = call token @llvm.coro.save(ptr null)
  invoke void @llvm.coro.await.suspend.handle(ptr %counter, ptr %frame, ptr @choose_next) to label %suspend unwind label %pad
suspend:
  %way = call i8 @llvm.coro.suspend(token %save, i1 false)
  switch i8 %way, label %end [i8 0, label %resumed  i8 1, label %end]
resumed:
  %left = load i64, ptr %counter
  %is.over = icmp eq i64 %left, 0
  br i1 %is.over, label %throw, label %loop
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 8)
  store i64 99, ptr %exception
  invoke void @__cxa_throw(ptr %exception, ptr @_ZTIl, ptr null) to label %end unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  call void @llvm.coro.end(ptr null, i1 true, token none)
  resume { ptr, i32 } %thrown
end:
  call void @llvm.coro.end(ptr null, i1 false, token none)
  ret ptr %frame
}

; Frees its frame in the ramp, whose result has escaped and must still be there.
define i64 @eager(i1 %waits) presplitcoroutine {
entry:
  %result = alloca i64
  %id = call token @llvm.coro.id(i32 16, ptr null, ptr null, ptr null)
  %memory = call ptr @allocate()
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  call void @fill(ptr %result)
  br i1 %waits, label %wait, label %cleanup
wait:
  %way = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %way, label %end [i8 0, label %cleanup  i8 1, label %cleanup]
cleanup:
  %size = call i64 @llvm.coro.size.i64()
  call void @release(ptr %frame, i64 %size)
  br label %end
end:
  call void @llvm.coro.end(ptr null, i1 false, token none)
  %value = load i64, ptr %result
  ret i64 %value
}

define void @fill(ptr %result) noinline {
  store i64 77, ptr %result
  ret void
}

define i32 @main() personality ptr @__gxx_personality_v0 {
entry:
  %steps = alloca [2 x i64]
  store [2 x i64] [i64 5, i64 10], ptr %steps
  %numbers = call ptr @generator(ptr byval([2 x i64]) %steps)
  %unfinished = call ptr @generator(ptr byval([2 x i64]) %steps)
  %promise = call ptr @llvm.coro.promise(ptr %numbers, i32 64, i1 false)
  %address = ptrtoint ptr %promise to i64
  %misalignment = and i64 %address, 63
  call void @show(i64 %misalignment)
  br label %loop
loop:
  %value = load i64, ptr %promise
  call void @show(i64 %value)
  %handle = call ptr @llvm.coro.promise(ptr %promise, i32 64, i1 true)
  call void @llvm.coro.resume(ptr %handle)
  %done = call i1 @llvm.coro.done(ptr %numbers)
  br i1 %done, label %drained, label %loop
drained:
  call void @llvm.coro.destroy(ptr %numbers)
  call void @llvm.coro.destroy(ptr %unfinished)
  %result = call i64 @eager(i1 false)
  call void @show(i64 %result)
  %spinner = call ptr @spinner()
  %done.before = call i1 @llvm.coro.done(ptr %spinner)
  call void @show_flag(i1 %done.before)
  invoke void @llvm.coro.resume(ptr %spinner) to label %exit unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %thrown, 0
  %object = call ptr @__cxa_begin_catch(ptr %exception)
  %number = load i64, ptr %object
  call void @show(i64 %number)
  call void @__cxa_end_catch()
  %done.after = call i1 @llvm.coro.done(ptr %spinner)
  call void @show_flag(i1 %done.after)
  br label %exit
exit:
  ret i32 0
}
