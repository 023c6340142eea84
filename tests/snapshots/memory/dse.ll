; RUN: quillon opt -passes=dse --verify-each -S %s

declare void @use(ptr captures(none))
declare void @may_unwind() memory(none)
declare void @release(ptr allocptr captures(none)) nounwind willreturn allockind("free") memory(argmem: readwrite)
declare noalias ptr @zeroed(i64) allockind("alloc,zeroed") memory(inaccessiblemem: readwrite)
declare i32 @setjmp(ptr) returns_twice

define void @overwritten_on_every_path(i1 %c, ptr noalias %p, ptr noalias %q) {
entry:
  store i64 1, ptr %p
  store i32 1, ptr %q
  br i1 %c, label %halves, label %whole
halves:
  %p4 = getelementptr i8, ptr %p, i64 4
  store i32 2, ptr %p
  store i32 3, ptr %p4
  store i32 4, ptr %q
  ret void
whole:
  store i64 5, ptr %p
  ret void
}

define void @ends_of_objects(ptr %heap, ptr byval(i32) %copy) {
  %slot = alloca i32
  call void @llvm.lifetime.start.p0(ptr %slot)
  store i32 1, ptr %slot
  call void @use(ptr %slot)
  store i32 2, ptr %slot
  call void @llvm.lifetime.end.p0(ptr %slot)
  store i32 3, ptr %heap
  call void @release(ptr %heap)
  store i32 4, ptr %copy
  ret void
}

define void @shortened(ptr noalias %p, ptr noalias %q) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %p, ptr align 16 %q, i64 48, i1 false)
  store i64 1, ptr %p
  %tail = getelementptr i8, ptr %p, i64 32
  call void @llvm.memset.p0.i64(ptr %tail, i8 0, i64 16, i1 false)
  ret void
}

define ptr @already_there(ptr %p) {
  %v = load i32, ptr %p
  %heap = call ptr @zeroed(i64 64)
  call void @llvm.memset.p0.i64(ptr %heap, i8 0, i64 32, i1 false)
  store i32 %v, ptr %p
  ret ptr %heap
}

define void @seen_by_a_handler(ptr %p, ptr noalias dead_on_unwind %result) {
  store i32 1, ptr %p
  store i32 1, ptr %result
  call void @may_unwind()
  store i32 2, ptr %p
  store i32 2, ptr %result
  ret void
}

define void @seen_by_another_thread(ptr %p, ptr noalias %flag) {
  store i32 1, ptr %p
  store atomic i32 1, ptr %flag release, align 4
  store volatile i32 2, ptr %p
  store i32 3, ptr %p
  ret void
}

define void @another_element_each_time(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr %p, i64 %i
  store i32 1, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %exit
latch:
  store i32 2, ptr %at, !nontemporal !0
  %after = getelementptr i32, ptr %p, i64 %next
  store i8 3, ptr %after
  br label %loop
exit:
  ret void
}

define i32 @second_return(ptr %buffer) {
  %slot = alloca i32
  %again = call i32 @setjmp(ptr %buffer)
  %v = load i32, ptr %slot
  store i32 2, ptr %slot
  call void @use(ptr %buffer)
  ret i32 %v
}

!0 = !{i32 1}
