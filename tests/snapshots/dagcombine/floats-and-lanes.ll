; Floats change only as their flags allow; lanes are taken from where they came.
; RUN: quillon llc -O2 %s -o -
declare double @sqrt(double)

define dso_local double @fused(double %a, double %b, double %c) nounwind "target-features"="+fma" {
  %product = fmul contract double %a, %b
  %sum = fadd contract double %product, %c
  %exact = fmul double %sum, %b
  %r = fadd double %exact, %c
  ret double %r
}

define dso_local float @one_division(float %a, float %b, float %d) nounwind {
  %x = fdiv arcp float %a, %d
  %y = fdiv arcp float %b, %d
  %less = fcmp olt float %x, %y
  %r = select i1 %less, float %x, float %y
  ret float %r
}

define dso_local double @root(double %x) nounwind {
  %r = call double @sqrt(double %x)
  ret double %r
}

define dso_local i32 @one_lane(ptr %p) nounwind {
  %v = load <4 x i32>, ptr %p
  %reversed = shufflevector <4 x i32> %v, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %r = extractelement <4 x i32> %reversed, i32 1
  ret i32 %r
}

define dso_local <2 x i64> @swapped(<2 x i64> %v) nounwind {
  %a = extractelement <2 x i64> %v, i32 0
  %b = extractelement <2 x i64> %v, i32 1
  %half = insertelement <2 x i64> poison, i64 %b, i32 0
  %r = insertelement <2 x i64> %half, i64 %a, i32 1
  ret <2 x i64> %r
}
