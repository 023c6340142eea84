define <32 x i8> @f(<32 x i8> %a) {
  %r = call <32 x i8> @llvm.x86.avx2.pshuf.b(<32 x i8> %a, <32 x i8> %a)
  ret <32 x i8> %r
}
