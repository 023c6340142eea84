%record = type { i32, [3 x i16], i16 }

@table = constant [4 x i32] [i32 2, i32 3, i32 5, i32 7], align 4

define i16 @run_fields(ptr align 16 dereferenceable(64) %p, i1 %which) {
  %index = zext i1 %which to i64
  %a = getelementptr inbounds %record, ptr %p, i64 1
  %b = getelementptr inbounds %record, ptr %a, i64 0, i32 1, i64 %index
  %c = load i16, ptr %b
  ret i16 %c
}

define [2 x ptr] @scales(ptr %p, i64 %i) {
  %exact = shl nsw i64 %i, 2
  %a = getelementptr inbounds nuw i8, ptr %p, i64 %exact
  %may_wrap = mul i64 %i, 12
  %b = getelementptr inbounds i8, ptr %p, i64 %may_wrap
  %c = insertvalue [2 x ptr] poison, ptr %a, 0
  %d = insertvalue [2 x ptr] %c, ptr %b, 1
  ret [2 x ptr] %d
}

define i64 @distance(ptr %p, i64 %n) {
  %end = getelementptr inbounds %record, ptr %p, i64 %n
  %a = ptrtoint ptr %end to i64
  %b = ptrtoint ptr %p to i64
  %bytes = sub i64 %a, %b
  %count = sdiv exact i64 %bytes, 12
  ret i64 %count
}

define i32 @run_forwarding(ptr align 16 dereferenceable(64) %p, i32 %x) {
  %q = getelementptr i8, ptr %p, i64 4
  store i32 0, ptr %p
  store i32 %x, ptr %p
  store i32 1, ptr %q
  %a = load i32, ptr %p
  %overlaps = getelementptr i8, ptr %p, i64 3
  store i16 9, ptr %overlaps, align 1
  %b = load i32, ptr %q
  %c = load volatile i32, ptr %q
  %d = add i32 %a, %b
  %e = add i32 %d, %c
  ret i32 %e
}

define void @restored_after_a_new_lifetime() {
  %local = alloca i32
  call void @llvm.lifetime.start.p0(ptr %local)
  call void @use(ptr %local)
  %a = load i32, ptr %local
  call void @llvm.lifetime.end.p0(ptr %local)
  call void @llvm.lifetime.start.p0(ptr %local)
  store i32 %a, ptr %local
  call void @use(ptr %local)
  ret void
}

define void @run_small_blocks(ptr align 16 dereferenceable(64) %p) {
  %q = getelementptr i8, ptr %p, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %q, ptr align 4 %p, i64 4, i1 false)
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 2, i1 false)
  call void @llvm.memset.p0.i64(ptr %q, i8 1, i64 0, i1 false)
  ret void
}

define i32 @run_copy_of_a_constant(i2 %i) {
  %local = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %local, ptr @table, i64 16, i1 false)
  %index = zext i2 %i to i64
  %a = getelementptr inbounds [4 x i32], ptr %local, i64 0, i64 %index
  %b = load i32, ptr %a
  ret i32 %b
}

define i1 @never_read(i32 %x) {
  %local = alloca i32
  store i32 %x, ptr %local
  %heap = call ptr @malloc(i64 4)
  %failed = icmp eq ptr %heap, null
  store i32 %x, ptr %heap
  call void @free(ptr %heap)
  ret i1 %failed
}

define void @scopes(ptr %p, ptr %q) {
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  call void @llvm.experimental.noalias.scope.decl(metadata !1)
  store i8 0, ptr %p, !alias.scope !0
  store i8 1, ptr %q, !noalias !0, !alias.scope !1
  ret void
}

declare void @use(ptr)
declare ptr @malloc(i64)
declare void @free(ptr)

!0 = !{!2}
!1 = !{!3}
!2 = distinct !{!2, !4}
!3 = distinct !{!3, !4}
!4 = distinct !{!4}

@half_poison = constant [2 x i8] [i8 7, i8 poison]

define i8 @run_copy_of_partly_poison_bytes(ptr dereferenceable(64) %p) {
  %q = getelementptr i8, ptr %p, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr @half_poison, i64 2, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 2, i1 false)
  %first = load i8, ptr %q
  ret i8 %first
}

define void @run_copies_of_known_bytes(ptr dereferenceable(64) %p, float %x) {
  %q = getelementptr i8, ptr %p, i64 8
  %r = getelementptr i8, ptr %p, i64 16
  %s = getelementptr i8, ptr %p, i64 24
  store float %x, ptr %p
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 4, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %r, ptr %p, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr @table, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %r, i64 1, i1 false)
  ret void
}
