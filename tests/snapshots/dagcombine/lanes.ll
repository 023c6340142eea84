; RUN: quillon llc -O2 -filetype=asm -mcpu=x86-64-v3 %s -o -

define <4 x i32> @unread_insertion(<4 x i32> %a, <4 x i32> %b, i32 %x) {
  %i = insertelement <4 x i32> %a, i32 %x, i64 3
  %s = add <4 x i32> %i, %b
  %r = shufflevector <4 x i32> %s, <4 x i32> poison, <4 x i32> <i32 1, i32 0, i32 1, i32 0>
  ret <4 x i32> %r
}

define float @unread_shuffle(<4 x float> %a, <4 x float> %b) {
  %i = shufflevector <4 x float> %a, <4 x float> %b, <4 x i32> <i32 0, i32 5, i32 6, i32 3>
  %s = call <4 x float> @llvm.sqrt(<4 x float> %i)
  %r = extractelement <4 x float> %s, i64 0
  ret float %r
}

define <4 x i32> @product_of_splats(i32 %a, i32 %b) {
  %x = insertelement <4 x i32> poison, i32 %a, i64 0
  %y = insertelement <4 x i32> poison, i32 %b, i64 0
  %s = shufflevector <4 x i32> %x, <4 x i32> poison, <4 x i32> <i32 0, i32 0, i32 0, i32 0>
  %t = shufflevector <4 x i32> %y, <4 x i32> poison, <4 x i32> <i32 0, i32 0, i32 0, i32 0>
  %r = mul <4 x i32> %s, %t
  ret <4 x i32> %r
}

define <8 x float> @splat_of_a_loaded_lane(ptr %p) {
  %v = load <4 x float>, ptr %p
  %r = shufflevector <4 x float> %v, <4 x float> poison, <8 x i32> <i32 2, i32 2, i32 2, i32 2, i32 2, i32 2, i32 2, i32 2>
  ret <8 x float> %r
}

define <4 x i32> @inserted_extracts(<4 x i32> %a, <4 x i32> %b) {
  %x = extractelement <4 x i32> %b, i64 2
  %y = extractelement <4 x i32> %b, i64 3
  %i = insertelement <4 x i32> %a, i32 %x, i64 0
  %r = insertelement <4 x i32> %i, i32 %y, i64 1
  ret <4 x i32> %r
}

define <4 x i32> @neighbouring_loads(ptr %p) {
  %p0 = getelementptr i32, ptr %p, i64 0
  %x0 = load i32, ptr %p0
  %v1 = insertelement <4 x i32> poison, i32 %x0, i64 0
  %p1 = getelementptr i32, ptr %p, i64 1
  %x1 = load i32, ptr %p1
  %v2 = insertelement <4 x i32> %v1, i32 %x1, i64 1
  %p2 = getelementptr i32, ptr %p, i64 2
  %x2 = load i32, ptr %p2
  %v3 = insertelement <4 x i32> %v2, i32 %x2, i64 2
  %p3 = getelementptr i32, ptr %p, i64 3
  %x3 = load i32, ptr %p3
  %v4 = insertelement <4 x i32> %v3, i32 %x3, i64 3
  ret <4 x i32> %v4
}

define <4 x i32> @extended_extracts(<8 x i16> %a) {
  %x0 = extractelement <8 x i16> %a, i64 0
  %z0 = zext i16 %x0 to i32
  %v1 = insertelement <4 x i32> poison, i32 %z0, i64 0
  %x1 = extractelement <8 x i16> %a, i64 1
  %z1 = zext i16 %x1 to i32
  %v2 = insertelement <4 x i32> %v1, i32 %z1, i64 1
  %x2 = extractelement <8 x i16> %a, i64 2
  %z2 = zext i16 %x2 to i32
  %v3 = insertelement <4 x i32> %v2, i32 %z2, i64 2
  %x3 = extractelement <8 x i16> %a, i64 3
  %z3 = zext i16 %x3 to i32
  %v4 = insertelement <4 x i32> %v3, i32 %z3, i64 3
  ret <4 x i32> %v4
}

define <4 x i32> @lanes_of_a_longer_vector(<8 x i32> %a) {
  %x0 = extractelement <8 x i32> %a, i64 0
  %v1 = insertelement <4 x i32> poison, i32 %x0, i64 0
  %x1 = extractelement <8 x i32> %a, i64 2
  %v2 = insertelement <4 x i32> %v1, i32 %x1, i64 1
  %x2 = extractelement <8 x i32> %a, i64 4
  %v3 = insertelement <4 x i32> %v2, i32 %x2, i64 2
  %x3 = extractelement <8 x i32> %a, i64 6
  %v4 = insertelement <4 x i32> %v3, i32 %x3, i64 3
  ret <4 x i32> %v4
}

define <8 x i32> @neighbouring_halves(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 16
  %a = load <4 x i32>, ptr %p
  %b = load <4 x i32>, ptr %q
  %r = shufflevector <4 x i32> %a, <4 x i32> %b, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  ret <8 x i32> %r
}

define <8 x i32> @exchanged_halves(<8 x i32> %a) {
  %x = shufflevector <8 x i32> %a, <8 x i32> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  %y = shufflevector <8 x i32> %a, <8 x i32> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %r = shufflevector <4 x i32> %x, <4 x i32> %y, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  ret <8 x i32> %r
}

define <4 x float> @half_of_a_conversion(<8 x i32> %a) {
  %x = sitofp <8 x i32> %a to <8 x float>
  %r = shufflevector <8 x float> %x, <8 x float> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  ret <4 x float> %r
}

define <4 x i32> @shuffle_of_shuffles(<4 x i32> %a, <4 x i32> %b) {
  %x = shufflevector <4 x i32> %a, <4 x i32> %b, <4 x i32> <i32 0, i32 4, i32 1, i32 5>
  %y = shufflevector <4 x i32> %a, <4 x i32> %b, <4 x i32> <i32 2, i32 6, i32 3, i32 7>
  %r = shufflevector <4 x i32> %x, <4 x i32> %y, <4 x i32> <i32 0, i32 2, i32 5, i32 7>
  ret <4 x i32> %r
}

define <4 x i32> @reversed_twice(<4 x i32> %a, <4 x i32> %b) {
  %x = shufflevector <4 x i32> %a, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %y = shufflevector <4 x i32> %b, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %s = add <4 x i32> %x, %y
  %r = shufflevector <4 x i32> %s, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i32> %r
}

define i32 @chosen_lane(ptr %p, i64 %i) {
  %v = load <8 x i32>, ptr %p
  %r = extractelement <8 x i32> %v, i64 %i
  ret i32 %r
}

define void @one_lane_changed(ptr %p, i32 %x) {
  %v = load <4 x i32>, ptr %p
  %r = insertelement <4 x i32> %v, i32 %x, i64 2
  store <4 x i32> %r, ptr %p
  ret void
}

define i32 @two_sums(<4 x i32> %a, <4 x i32> %b) {
  %x = call i32 @llvm.vector.reduce.add(<4 x i32> %a)
  %y = call i32 @llvm.vector.reduce.add(<4 x i32> %b)
  %r = add i32 %x, %y
  ret i32 %r
}

define i32 @count_of_true_lanes(<16 x i8> %a, <16 x i8> %b) {
  %x = icmp eq <16 x i8> %a, %b
  %y = zext <16 x i1> %x to <16 x i32>
  %r = call i32 @llvm.vector.reduce.add(<16 x i32> %y)
  ret i32 %r
}

define i1 @all_zero(<8 x i32> %a) {
  %x = call i32 @llvm.vector.reduce.or(<8 x i32> %a)
  %r = icmp eq i32 %x, 0
  ret i1 %r
}
