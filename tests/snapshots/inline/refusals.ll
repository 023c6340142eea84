; RUN: quillon opt -passes=always-inline --verify-each -S %s

declare i32 @setjmp(ptr) returns_twice

define internal void @jumps(ptr %buffer) alwaysinline {
  call i32 @setjmp(ptr %buffer)
  ret void
}

define internal void @variadic(ptr %list, ...) alwaysinline {
  call void @llvm.va_start.p0(ptr %list)
  ret void
}

define internal void @ignores_the_rest(ptr %p, ...) alwaysinline {
  store i8 0, ptr %p
  ret void
}

define internal ptr @label() alwaysinline {
  br label %here
here:
  ret ptr blockaddress(@label, %here)
}

define internal void @ping(ptr %p) alwaysinline {
  store i8 1, ptr %p
  call void @pong(ptr %p)
  ret void
}

define internal void @pong(ptr %p) alwaysinline {
  store i8 2, ptr %p
  call void @ping(ptr %p)
  ret void
}

define void @ordinary(ptr %p) {
  store i8 3, ptr %p
  ret void
}

define void @caller(ptr %p) {
  call void @jumps(ptr %p)
  call void (ptr, ...) @variadic(ptr %p, i32 1)
  call void (ptr, ...) @ignores_the_rest(ptr %p, i32 1)
  call void (ptr, ...) @ignores_the_rest(ptr %p) noinline
  call ptr @label()
  call void @ping(ptr %p)
  call void @ordinary(ptr %p) alwaysinline
  call fastcc void @ordinary(ptr %p) alwaysinline
  ret void
}
