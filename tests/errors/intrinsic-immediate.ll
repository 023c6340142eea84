; RUN: quillon compile -O0 %s -o /dev/null
; RUN: quillon compile -O0 -mattr=+avx %s -o /dev/null
define <4 x float> @f(<4 x float> %a, i8 %predicate) {
  %r = call <4 x float> @llvm.x86.sse.cmp.ps(<4 x float> %a, <4 x float> %a, i8 %predicate)
  ret <4 x float> %r
}
