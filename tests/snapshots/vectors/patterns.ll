; RUN: quillon llc -O2 -filetype=asm %s -o -
; RUN: quillon llc -O2 -filetype=asm -mcpu=x86-64-v3 %s -o -

define <4 x i32> @multiply(<4 x i32> %a, <4 x i32> %b) nounwind {
  %r = mul <4 x i32> %a, %b
  ret <4 x i32> %r
}

define <2 x i64> @widening_multiply(<2 x i64> %a, <2 x i64> %b) nounwind {
  %x = and <2 x i64> %a, splat (i64 4294967295)
  %y = lshr <2 x i64> %b, splat (i64 32)
  %r = mul <2 x i64> %x, %y
  ret <2 x i64> %r
}

define <8 x i16> @shift_by_scalar(<8 x i16> %a, i16 %n) nounwind {
  %one = insertelement <8 x i16> poison, i16 %n, i64 0
  %all = shufflevector <8 x i16> %one, <8 x i16> poison, <8 x i32> zeroinitializer
  %r = ashr <8 x i16> %a, %all
  ret <8 x i16> %r
}

define i16 @find_byte(ptr %text, i8 %byte) nounwind {
  %one = insertelement <16 x i8> poison, i8 %byte, i64 0
  %all = shufflevector <16 x i8> %one, <16 x i8> poison, <16 x i32> zeroinitializer
  %bytes = load <16 x i8>, ptr %text, align 1
  %equal = icmp eq <16 x i8> %bytes, %all
  %r = bitcast <16 x i1> %equal to i16
  ret i16 %r
}

define void @widen_and_narrow(ptr %from, ptr %to) nounwind {
  %bytes = load <8 x i8>, ptr %from
  %words = zext <8 x i8> %bytes to <8 x i16>
  %scaled = mul <8 x i16> %words, splat (i16 200)
  %high = lshr <8 x i16> %scaled, splat (i16 8)
  %r = trunc <8 x i16> %high to <8 x i8>
  store <8 x i8> %r, ptr %to
  ret void
}

define <4 x i32> @rotate_bytes(<4 x i32> %a) nounwind {
  %r = call <4 x i32> @llvm.fshl(<4 x i32> %a, <4 x i32> %a, <4 x i32> splat (i32 8))
  ret <4 x i32> %r
}

define <4 x float> @clamp(<4 x float> %a, <4 x float> %limit) nounwind {
  %less = fcmp olt <4 x float> %a, %limit
  %r = select <4 x i1> %less, <4 x float> %a, <4 x float> %limit
  ret <4 x float> %r
}

define double @scalar_minimum(double %a, double %b) nounwind {
  %r = call double @llvm.minnum(double %a, double %b)
  ret double %r
}

define void @interleave(ptr %p, ptr %q) nounwind {
  %a = load <16 x i16>, ptr %p
  %b = load <16 x i16>, ptr %q
  %r = shufflevector <16 x i16> %a, <16 x i16> %b, <16 x i32> <i32 0, i32 16, i32 1, i32 17, i32 2, i32 18, i32 3, i32 19, i32 4, i32 20, i32 5, i32 21, i32 6, i32 22, i32 7, i32 23>
  store <16 x i16> %r, ptr %p
  ret void
}

define <8 x i16> @divide(<8 x i16> %a) nounwind {
  %r = udiv <8 x i16> %a, splat (i16 10)
  ret <8 x i16> %r
}

define i32 @sum(<4 x i32> %a) nounwind {
  %r = call i32 @llvm.vector.reduce.add(<4 x i32> %a)
  ret i32 %r
}
