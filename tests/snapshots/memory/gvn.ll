; RUN: quillon opt -passes=gvn --verify-each -S %s

@table = constant [2 x i32] [i32 10, i32 20]

declare void @use(...)
declare void @unknown()
declare i32 @setjmp(ptr) returns_twice
declare noalias ptr @zeroed(i64) allockind("alloc,zeroed") memory(inaccessiblemem: readwrite)

define void @equalities(i32 %a, i32 %b, ptr %p, ptr %q, float %f) {
entry:
  %five = icmp eq i32 %a, 5
  %same = icmp eq ptr %p, %q
  %zero = fcmp oeq float %f, 0.0
  %two = and i1 %five, %same
  %all = select i1 %two, i1 %zero, i1 false
  br i1 %all, label %known, label %other
known:
  %six = add i32 %a, 1
  %differ = icmp ne ptr %p, %q
  ; Neither the pointer nor the zero may be replaced.
  call void (...) @use(i32 %six, i1 %differ, ptr %q, float %f)
  ret void
other:
  switch i32 %b, label %rest [ i32 1, label %one
                               i32 2, label %shared
                               i32 3, label %shared ]
one:
  call void (...) @use(i32 %b)
  ret void
shared:
  call void (...) @use(i32 %b)
  ret void
rest:
  call void @llvm.assume(i1 %five)
  call void (...) @use(i32 %a, i32 %b)
  ret void
}

define void @parts_and_types(ptr %p, i64 %v, i8 %byte, <4 x float> %lanes) {
  %p4 = getelementptr i8, ptr %p, i64 4
  store i64 %v, ptr %p
  %high = load float, ptr %p4
  call void @llvm.memset.p0.i64(ptr %p, i8 %byte, i64 16, i1 false)
  %filled = load i32, ptr %p4
  store <4 x float> %lanes, ptr %p
  %lane = load i32, ptr %p4
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr @table, i64 8, i1 false)
  %twenty = load i32, ptr %p4
  %straddles = load i64, ptr %p4
  call void (...) @use(float %high, i32 %filled, i32 %lane, i32 %twenty, i64 %straddles)
  ret void
}

define void @fresh_and_copied(i32 %v, ptr %out) {
  %slot = alloca [2 x i32]
  %heap = call ptr @zeroed(i64 8)
  store i32 %v, ptr %slot
  call void @unknown()
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %slot, i64 8, i1 false)
  %copied = load i32, ptr %out
  %zero = load i32, ptr %heap
  call void (...) @use(i32 %copied, i32 %zero, ptr %heap)
  %escaped = load i32, ptr %heap
  call void (...) @use(i32 %escaped)
  ret void
}

define i32 @phi_of_addresses(i1 %c, ptr %p, ptr %q) {
entry:
  br i1 %c, label %left, label %right
left:
  %p4 = getelementptr i8, ptr %p, i64 4
  store i32 1, ptr %p4
  br label %join
right:
  br label %join
join:
  %r = phi ptr [ %p, %left ], [ %q, %right ]
  %r4 = getelementptr i8, ptr %r, i64 4
  %v = load i32, ptr %r4
  ret i32 %v
}

define void @carried_round_a_loop(i1 %c, ptr %p) {
entry:
  br i1 %c, label %loop, label %exit
loop:
  %v = load i32, ptr %p
  %next = add i32 %v, 1
  store i32 %next, ptr %p
  %more = icmp ult i32 %next, 100
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define i32 @not_moved_above_a_call_that_may_not_return(i1 %c, ptr %p) {
entry:
  br i1 %c, label %left, label %join
left:
  store i32 1, ptr %p
  br label %join
join:
  call void @unknown() memory(none)
  %v = load i32, ptr %p
  ret i32 %v
}

define i32 @second_return(ptr %buffer) {
  %slot = alloca i32
  store i32 1, ptr %slot
  %again = call i32 @setjmp(ptr %buffer)
  %v = load i32, ptr %slot
  store i32 2, ptr %slot
  call void @unknown()
  ret i32 %v
}
