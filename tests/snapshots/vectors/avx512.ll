; RUN: quillon llc -O2 -filetype=asm -mcpu=x86-64-v4 %s -o -
; RUN: quillon llc -O2 -filetype=asm -mattr=+avx512f %s -o -

define <16 x i32> @masked_sum(<16 x i32> %a, <16 x i32> %b, i16 %k) {
  %m = bitcast i16 %k to <16 x i1>
  %c = icmp ult <16 x i32> %a, %b
  %n = and <16 x i1> %c, %m
  %s = add <16 x i32> %a, %b
  %r = select <16 x i1> %n, <16 x i32> %s, <16 x i32> %a
  ret <16 x i32> %r
}

define <16 x i32> @broadcast_operand(<16 x i32> %a, ptr %p) {
  %x = load i32, ptr %p
  %i = insertelement <16 x i32> poison, i32 %x, i64 0
  %s = shufflevector <16 x i32> %i, <16 x i32> poison, <16 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %t = add <16 x i32> %a, %s
  %r = mul <16 x i32> %t, splat (i32 77)
  ret <16 x i32> %r
}

define <16 x i32> @indexed(ptr %p, <16 x i32> %i) {
  %x = sext <16 x i32> %i to <16 x i64>
  %g = getelementptr i32, ptr %p, <16 x i64> %x
  %r = call <16 x i32> @llvm.masked.gather(<16 x ptr> align 4 %g, <16 x i1> splat (i1 true), <16 x i32> poison)
  ret <16 x i32> %r
}

define void @truncation(ptr %p, <8 x i64> %v) {
  %r = trunc <8 x i64> %v to <8 x i8>
  store <8 x i8> %r, ptr %p
  ret void
}

define <8 x i64> @fold(<8 x i64> %x, <8 x i64> %k, ptr %p) "target-features"="+avx512f,+vpclmulqdq" {
  %low = call <8 x i64> @llvm.x86.pclmulqdq.512(<8 x i64> %x, <8 x i64> %k, i8 0)
  %high = call <8 x i64> @llvm.x86.pclmulqdq.512(<8 x i64> %x, <8 x i64> %k, i8 17)
  %next = load <8 x i64>, ptr %p, align 1
  %both = xor <8 x i64> %low, %high
  %r = xor <8 x i64> %both, %next
  ret <8 x i64> %r
}

define <16 x float> @rounded(<16 x float> %a, <16 x float> %b, i16 %k) {
  %sum = call <16 x float> @llvm.x86.avx512.add.ps.512(<16 x float> %a, <16 x float> %b, i32 11)
  %m = bitcast i16 %k to <16 x i1>
  %r = select <16 x i1> %m, <16 x float> %sum, <16 x float> zeroinitializer
  ret <16 x float> %r
}

define i16 @assembly(<16 x i32> %a, <16 x i32> %b, i16 %k) {
  %r = call i16 asm "vpcmpltd $1, $2, $0 {$3}", "=k,v,{zmm17},^Yk,~{k2}"(<16 x i32> %a, <16 x i32> %b, i16 %k)
  ret i16 %r
}
