; RUN: quillon llc -O2 %s -o -

define i32 @byte_swap(i32 %x) {
  %a = shl i32 %x, 24
  %b1 = and i32 %x, 65280
  %b = shl i32 %b1, 8
  %c1 = lshr i32 %x, 8
  %c = and i32 %c1, 65280
  %d = lshr i32 %x, 24
  %ac = or i32 %a, %c
  %acd = or i32 %ac, %d
  %all = or i32 %acd, %b
  ret i32 %all
}

define float @floats_cut_from_a_word(ptr %p) {
  %word = load i64, ptr %p
  %low = trunc i64 %word to i32
  %top = lshr i64 %word, 32
  %high = trunc i64 %top to i32
  %x = bitcast i32 %low to float
  %y = bitcast i32 %high to float
  %sum = fadd float %x, %y
  ret float %sum
}

define void @float_joined_only_for_a_store(ptr %p, float %x, i32 %n) {
  %bits = bitcast float %x to i32
  %low = zext i32 %bits to i64
  %wide = zext i32 %n to i64
  %high = shl i64 %wide, 32
  %word = or i64 %low, %high
  store i64 %word, ptr %p
  ret void
}

define double @choice_of_loads(i1 %c, ptr %p, ptr %q) {
  %a = load double, ptr %p
  %b = load double, ptr %q
  %chosen = select i1 %c, double %a, double %b
  ret double %chosen
}

define <8 x i16> @high_halves(<8 x i16> %a, <8 x i16> %b) {
  %x = sext <8 x i16> %a to <8 x i32>
  %y = sext <8 x i16> %b to <8 x i32>
  %product = mul <8 x i32> %x, %y
  %high = lshr <8 x i32> %product, splat (i32 16)
  %narrow = trunc <8 x i32> %high to <8 x i16>
  ret <8 x i16> %narrow
}

define i64 @one_lane_of_a_product(<2 x i64> %a) {
  %product = mul <2 x i64> %a, <i64 11, i64 77>
  %lane = extractelement <2 x i64> %product, i64 0
  ret i64 %lane
}

define void @constant_masks(ptr %p, ptr %q, <4 x i32> %others) {
  %all = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr align 4 %p, <4 x i1> splat (i1 true), <4 x i32> %others)
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %others, ptr align 4 %p, <4 x i1> zeroinitializer)
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %all, ptr align 4 %q, <4 x i1> splat (i1 true))
  ret void
}

define double @negated_product(double %a, double %b, double %c) {
  %minus = fneg double %b
  %rest = call double @llvm.fmuladd.f64(double %a, double %minus, double %c)
  ret double %rest
}
