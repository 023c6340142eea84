; RUN: quillon llc -O2 -filetype=asm -mcpu=x86-64-v3 %s -o -

define <4 x i32> @one_lane(ptr %p, <4 x i32> %o) {
  %r = call <4 x i32> @llvm.masked.load(ptr align 4 %p, <4 x i1> <i1 0, i1 0, i1 1, i1 0>, <4 x i32> %o)
  ret <4 x i32> %r
}

define <4 x i32> @both_ends(ptr %p, <4 x i32> %o) {
  %r = call <4 x i32> @llvm.masked.load(ptr align 4 %p, <4 x i1> <i1 1, i1 0, i1 1, i1 1>, <4 x i32> %o)
  ret <4 x i32> %r
}

define <4 x i32> @chosen_by_its_mask(ptr %p, <4 x i32> %o, <4 x i32> %c) {
  %m = icmp sgt <4 x i32> %c, %o
  %v = call <4 x i32> @llvm.masked.load(ptr align 4 %p, <4 x i1> %m, <4 x i32> poison)
  %r = select <4 x i1> %m, <4 x i32> %v, <4 x i32> zeroinitializer
  ret <4 x i32> %r
}

define void @one_lane_stored(ptr %p, <4 x i32> %o) {
  call void @llvm.masked.store(<4 x i32> %o, ptr align 4 %p, <4 x i1> <i1 0, i1 1, i1 0, i1 0>)
  ret void
}

define <8 x i32> @indexed(ptr %p, <8 x i32> %i, <8 x i32> %c) {
  %m = icmp sgt <8 x i32> %c, zeroinitializer
  %x = sext <8 x i32> %i to <8 x i64>
  %g = getelementptr i32, ptr %p, <8 x i64> %x
  %r = call <8 x i32> @llvm.masked.gather(<8 x ptr> align 4 %g, <8 x i1> %m, <8 x i32> poison)
  ret <8 x i32> %r
}

define <4 x i32> @gather_in_a_row(ptr %p, <4 x i32> %c) {
  %m = icmp slt <4 x i32> %c, zeroinitializer
  %g = getelementptr i32, ptr %p, <4 x i64> <i64 2, i64 3, i64 4, i64 5>
  %r = call <4 x i32> @llvm.masked.gather(<4 x ptr> align 4 %g, <4 x i1> %m, <4 x i32> zeroinitializer)
  ret <4 x i32> %r
}

define <4 x i32> @gather_from_one_place(ptr %p) {
  %one = insertelement <4 x ptr> poison, ptr %p, i64 0
  %g = shufflevector <4 x ptr> %one, <4 x ptr> poison, <4 x i32> zeroinitializer
  %r = call <4 x i32> @llvm.masked.gather(<4 x ptr> align 4 %g, <4 x i1> splat (i1 true), <4 x i32> poison)
  ret <4 x i32> %r
}
