; RUN: quillon opt -passes=sroa,sroa<bytes> --verify-each -S %s

; Bytes that are only copied keep their poison apart, in the lanes of a vector.
define void @swap(ptr %p, ptr %q) {
  %held = alloca i64
  call void @llvm.memcpy.p0.p0.i64(ptr %held, ptr %p, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %held, i64 8, i1 false)
  ret void
}

define void @swap_without_vectors(ptr %p, ptr %q) noimplicitfloat {
  %held = alloca i64
  call void @llvm.memcpy.p0.p0.i64(ptr %held, ptr %p, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %held, i64 8, i1 false)
  ret void
}

; What was never written is copied as undef, since the target may hold poison.
define void @half_written(ptr %p, i32 %x) {
  %pair = alloca [2 x i32]
  store i32 %x, ptr %pair
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %pair, i64 8, i1 false)
  ret void
}
