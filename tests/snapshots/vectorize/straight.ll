; RUN: quillon opt -passes=slp-vectorizer --verify-each --remarks -S %s

; Operands in either order line up, and a lane that is needed afterwards is taken out.
define float @scale(ptr noalias %p, ptr %q, float %k) {
  %p0 = getelementptr inbounds float, ptr %p, i64 0
  %q0 = getelementptr inbounds float, ptr %q, i64 0
  %x0 = load float, ptr %q0
  %y0 = fmul float %k, %x0
  store float %y0, ptr %p0
  %p1 = getelementptr inbounds float, ptr %p, i64 1
  %q1 = getelementptr inbounds float, ptr %q, i64 1
  %x1 = load float, ptr %q1
  %y1 = fmul float %x1, %k
  store float %y1, ptr %p1
  %p2 = getelementptr inbounds float, ptr %p, i64 2
  %q2 = getelementptr inbounds float, ptr %q, i64 2
  %x2 = load float, ptr %q2
  %y2 = fmul float %k, %x2
  store float %y2, ptr %p2
  %p3 = getelementptr inbounds float, ptr %p, i64 3
  %q3 = getelementptr inbounds float, ptr %q, i64 3
  %x3 = load float, ptr %q3
  %y3 = fmul float %x3, %k
  store float %y3, ptr %p3
  ret float %y1
}

; Each store may change what the next load reads.
define void @may_overlap(ptr %p, ptr %q, float %k) {
  %p0 = getelementptr inbounds float, ptr %p, i64 0
  %q0 = getelementptr inbounds float, ptr %q, i64 0
  %x0 = load float, ptr %q0
  %y0 = fmul float %k, %x0
  store float %y0, ptr %p0
  %p1 = getelementptr inbounds float, ptr %p, i64 1
  %q1 = getelementptr inbounds float, ptr %q, i64 1
  %x1 = load float, ptr %q1
  %y1 = fmul float %x1, %k
  store float %y1, ptr %p1
  ret void
}

define i32 @greatest(ptr %p) "target-features"="+sse4.1" {
  %p0 = getelementptr inbounds i32, ptr %p, i64 0
  %x0 = load i32, ptr %p0
  %p1 = getelementptr inbounds i32, ptr %p, i64 1
  %x1 = load i32, ptr %p1
  %m1 = call i32 @llvm.smax.i32(i32 %x0, i32 %x1)
  %p2 = getelementptr inbounds i32, ptr %p, i64 2
  %x2 = load i32, ptr %p2
  %m2 = call i32 @llvm.smax.i32(i32 %m1, i32 %x2)
  %p3 = getelementptr inbounds i32, ptr %p, i64 3
  %x3 = load i32, ptr %p3
  %m3 = call i32 @llvm.smax.i32(i32 %m2, i32 %x3)
  %p4 = getelementptr inbounds i32, ptr %p, i64 4
  %x4 = load i32, ptr %p4
  %m4 = call i32 @llvm.smax.i32(i32 %m3, i32 %x4)
  %p5 = getelementptr inbounds i32, ptr %p, i64 5
  %x5 = load i32, ptr %p5
  %m5 = call i32 @llvm.smax.i32(i32 %m4, i32 %x5)
  %p6 = getelementptr inbounds i32, ptr %p, i64 6
  %x6 = load i32, ptr %p6
  %m6 = call i32 @llvm.smax.i32(i32 %m5, i32 %x6)
  %p7 = getelementptr inbounds i32, ptr %p, i64 7
  %x7 = load i32, ptr %p7
  %m7 = call i32 @llvm.smax.i32(i32 %m6, i32 %x7)
  ret i32 %m7
}

declare i32 @llvm.smax.i32(i32, i32)
