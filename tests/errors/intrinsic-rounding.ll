; RUN: quillon compile -O0 -mattr=+avx512f %s -o /dev/null
; RUN: quillon compile -O0 -mattr=+avx2 %s -o /dev/null
define <16 x float> @f(<16 x float> %a) {
  %r = call <16 x float> @llvm.x86.avx512.sqrt.ps.512(<16 x float> %a, i32 3)
  ret <16 x float> %r
}
