; An early exit needs no frame, objects with separate lifetimes share room, and a last call is a jump.
; RUN: quillon llc -O2 %s -o -
declare void @fill(ptr)
declare i32 @finish(i32)

define dso_local i32 @early(ptr %p, i32 %x) {
  %first = alloca [64 x i8]
  %second = alloca [48 x i8]
  %none = icmp eq ptr %p, null
  br i1 %none, label %quick, label %work, !prof !0
quick:
  %r = tail call i32 @finish(i32 %x)
  br label %end
work:
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @fill(ptr %first)
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @fill(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %second)
  br label %end
end:
  %result = phi i32 [ %r, %quick ], [ 0, %work ]
  ret i32 %result
}

!0 = !{!"branch_weights", i32 3, i32 1}
