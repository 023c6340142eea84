; RUN: quillon opt -passes=memcpyopt,dse --verify-each -S %s

declare void @make(ptr sret([24 x i8]) noalias captures(none))
declare void @change(ptr captures(none))
declare void @look(ptr noalias readonly captures(none)) memory(argmem: read)
declare void @take(ptr byval([24 x i8]) align 8)
declare void @keep(ptr)
declare i32 @personality(...)

define void @forwarded(ptr noalias %a, ptr noalias %b, ptr %c, ptr %d) {
  %t = alloca [24 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %t, ptr align 8 %a, i64 24, i1 false)
  %t8 = getelementptr i8, ptr %t, i64 8
  call void @llvm.memmove.p0.p0.i64(ptr %b, ptr %t8, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %t, ptr %c, i64 24, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %d, ptr %t, i64 24, i1 false)
  ret void
}

define void @of_nothing_and_of_a_fill(ptr noalias %a, ptr noalias %b) {
  %t = alloca [24 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %t, i64 24, i1 false)
  call void @llvm.memset.p0.i64(ptr %t, i8 7, i64 24, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %t, i64 24, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %t, i64 24, i1 true)
  ret void
}

define void @stores_to_a_fill(ptr %p) {
  %p8 = getelementptr i8, ptr %p, i64 8
  %p16 = getelementptr i8, ptr %p, i64 16
  %p32 = getelementptr i8, ptr %p, i64 32
  store ptr null, ptr %p8, align 8
  store i64 0, ptr %p, align 16
  store i32 0, ptr %p32
  store double 0.0, ptr %p16, align 8
  ret void
}

define void @aggregate(ptr %a, ptr %b) {
  %v = load { i64, i64, i64 }, ptr %a, align 8
  store { i64, i64, i64 } %v, ptr %b, align 8
  ret void
}

define void @built_in_the_result(ptr sret([32 x i8]) noalias writable dead_on_unwind align 8 %result) personality ptr @personality {
entry:
  %t = alloca [24 x i8], align 8
  invoke void @make(ptr sret([24 x i8]) %t) to label %made unwind label %pad
made:
  store i8 1, ptr %t
  store i64 0, ptr %result
  %field = getelementptr i8, ptr %result, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr %field, ptr %t, i64 24, i1 false)
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

define void @a_handler_would_see_it(ptr noalias writable align 8 dereferenceable(24) %result) {
  %t = alloca [24 x i8], align 8
  call void @make(ptr sret([24 x i8]) %t)
  call void @llvm.memcpy.p0.p0.i64(ptr %result, ptr %t, i64 24, i1 false)
  ret void
}

define void @the_lifetime_starts_sooner() {
  %t = alloca [24 x i8], align 8
  %kept = alloca [24 x i8], align 4
  call void @make(ptr sret([24 x i8]) %t)
  call void @llvm.lifetime.start.p0(ptr %kept)
  call void @llvm.memcpy.p0.p0.i64(ptr %kept, ptr %t, i64 24, i1 false)
  call void @keep(ptr %kept)
  call void @llvm.lifetime.end.p0(ptr %kept)
  ret void
}

define void @moved_out_of_a_larger_object() {
  %whole = alloca [32 x i8], align 8
  %part = alloca [24 x i8], align 8
  call void @change(ptr %whole)
  %field = getelementptr i8, ptr %whole, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr %part, ptr %field, i64 24, i1 false)
  call void @change(ptr %part)
  ret void
}

define void @both_stay_live() {
  %a = alloca [24 x i8], align 8
  %b = alloca [24 x i8], align 8
  call void @change(ptr %a)
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 24, i1 false)
  call void @change(ptr %b)
  call void @look(ptr %a)
  ret void
}

define void @arguments(ptr align 8 %p) {
  %t = alloca [24 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr %t, ptr %p, i64 24, i1 false)
  call void @look(ptr %t)
  call void @take(ptr byval([24 x i8]) align 8 %t)
  ret void
}
