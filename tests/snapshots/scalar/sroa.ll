; RUN: quillon opt -passes=sroa --verify-each -S %s

; A pointer that is copied through temporaries stays a pointer.
define ptr @copies(ptr %p) {
  %a = alloca [16 x i8], align 8
  %b = alloca [16 x i8], align 8
  %c = alloca [16 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %p, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %c, ptr %b, i64 16, i1 false)
  %field = getelementptr i8, ptr %c, i64 8
  %result = load ptr, ptr %field, !nonnull !0
  ret ptr %result
}

define float @lane(<4 x float> %v, float %x) {
  %a = alloca <4 x float>
  store <4 x float> %v, ptr %a
  store float %x, ptr %a
  %third = getelementptr float, ptr %a, i64 2
  %result = load float, ptr %third
  ret float %result
}

define i32 @least(i32 %x, i32 %y) {
  %a = alloca i32
  %b = alloca i32
  store i32 %x, ptr %a
  store i32 %y, ptr %b
  %less = icmp slt i32 %x, %y
  %chosen = select i1 %less, ptr %a, ptr %b
  %result = load i32, ptr %chosen
  ret i32 %result
}

define i32 @volatile_stays(i32 %x) {
  %a = alloca i32
  store volatile i32 %x, ptr %a
  %result = load i32, ptr %a
  ret i32 %result
}

!0 = !{}

; The load is dead once its store, which has no members, is gone.
define void @empty_aggregate() {
  %slot = alloca i32
  %nothing = load [0 x i8], ptr %slot
  store [0 x i8] %nothing, ptr %slot
  ret void
}
