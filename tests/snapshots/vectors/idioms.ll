; RUN: quillon llc -O2 -filetype=asm %s -o -
; RUN: quillon llc -O2 -filetype=asm -mcpu=x86-64-v3 %s -o -

define <16 x i8> @rounded_average(<16 x i8> %a, <16 x i8> %b) {
  %x = zext <16 x i8> %a to <16 x i16>
  %y = zext <16 x i8> %b to <16 x i16>
  %s = add nuw nsw <16 x i16> %x, splat (i16 1)
  %t = add nuw nsw <16 x i16> %s, %y
  %h = lshr <16 x i16> %t, splat (i16 1)
  %r = trunc <16 x i16> %h to <16 x i8>
  ret <16 x i8> %r
}

define <8 x i16> @truncated_average(<8 x i16> %a, <8 x i16> %b) {
  %x = zext <8 x i16> %a to <8 x i32>
  %y = zext <8 x i16> %b to <8 x i32>
  %t = add nuw nsw <8 x i32> %x, %y
  %h = lshr <8 x i32> %t, splat (i32 1)
  %r = trunc <8 x i32> %h to <8 x i16>
  ret <8 x i16> %r
}

define <8 x i16> @signed_saturation(<8 x i32> %a) {
  %x = call <8 x i32> @llvm.smin(<8 x i32> %a, <8 x i32> splat (i32 32767))
  %y = call <8 x i32> @llvm.smax(<8 x i32> %x, <8 x i32> splat (i32 -32768))
  %r = trunc <8 x i32> %y to <8 x i16>
  ret <8 x i16> %r
}

define <16 x i8> @unsigned_saturation_twice(<16 x i32> %a) {
  %x = call <16 x i32> @llvm.smax(<16 x i32> %a, <16 x i32> zeroinitializer)
  %y = call <16 x i32> @llvm.smin(<16 x i32> %x, <16 x i32> splat (i32 255))
  %r = trunc <16 x i32> %y to <16 x i8>
  ret <16 x i8> %r
}

define <16 x i8> @truncation_twice(<16 x i32> %a) {
  %r = trunc <16 x i32> %a to <16 x i8>
  ret <16 x i8> %r
}

define i32 @sum_of_distances(<16 x i8> %a, <16 x i8> %b) {
  %x = zext <16 x i8> %a to <16 x i32>
  %y = zext <16 x i8> %b to <16 x i32>
  %t = sub nsw <16 x i32> %x, %y
  %h = call <16 x i32> @llvm.abs(<16 x i32> %t, i1 true)
  %r = call i32 @llvm.vector.reduce.add(<16 x i32> %h)
  ret i32 %r
}

define i32 @sum_of_bytes(<16 x i8> %a) {
  %x = zext <16 x i8> %a to <16 x i32>
  %r = call i32 @llvm.vector.reduce.add(<16 x i32> %x)
  ret i32 %r
}

define i32 @dot_product(<8 x i16> %a, <8 x i16> %b) {
  %x = sext <8 x i16> %a to <8 x i32>
  %y = sext <8 x i16> %b to <8 x i32>
  %t = mul nsw <8 x i32> %x, %y
  %r = call i32 @llvm.vector.reduce.add(<8 x i32> %t)
  ret i32 %r
}

define <4 x i32> @sums_of_pairs(<8 x i16> %a, <8 x i16> %b) {
  %x = sext <8 x i16> %a to <8 x i32>
  %y = sext <8 x i16> %b to <8 x i32>
  %t = mul nsw <8 x i32> %x, %y
  %e = shufflevector <8 x i32> %t, <8 x i32> poison, <4 x i32> <i32 0, i32 2, i32 4, i32 6>
  %o = shufflevector <8 x i32> %t, <8 x i32> poison, <4 x i32> <i32 1, i32 3, i32 5, i32 7>
  %r = add <4 x i32> %e, %o
  ret <4 x i32> %r
}

define <8 x i32> @widening_product(<8 x i16> %a, <8 x i16> %b) {
  %x = sext <8 x i16> %a to <8 x i32>
  %y = sext <8 x i16> %b to <8 x i32>
  %t = mul nsw <8 x i32> %x, %y
  ret <8 x i32> %t
}

define <4 x i32> @count_in_lanes(<4 x i32> %a, <4 x i32> %b) {
  %m = icmp sgt <4 x i32> %a, %b
  %z = zext <4 x i1> %m to <4 x i32>
  %r = add <4 x i32> %a, %z
  ret <4 x i32> %r
}

define <4 x float> @alternating_sums(<4 x float> %a, <4 x float> %b) {
  %s = fsub <4 x float> %a, %b
  %t = fadd <4 x float> %a, %b
  %r = shufflevector <4 x float> %s, <4 x float> %t, <4 x i32> <i32 0, i32 5, i32 2, i32 7>
  ret <4 x float> %r
}

define i16 @least_word(<8 x i16> %a) {
  %r = call i16 @llvm.vector.reduce.umin(<8 x i16> %a)
  ret i16 %r
}
