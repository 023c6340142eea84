; The intrinsics for finding and arranging lanes that LLVM's vectorisers emit.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [13 x i8] c"%d %d %d %d\0A\00"
@input = global <8 x i32> <i32 0, i32 0, i32 30, i32 40, i32 0, i32 60, i32 0, i32 0>

declare i32 @printf(ptr, ...)
declare i32 @llvm.experimental.cttz.elts.i32.v8i1(<8 x i1>, i1)
declare i32 @llvm.experimental.vector.extract.last.active.v8i32(<8 x i32>, <8 x i1>, i32)
declare <4 x i32> @llvm.stepvector.v4i32()
declare <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32, i32)
declare <4 x i32> @llvm.vector.partial.reduce.add.v4i32.v8i32(<4 x i32>, <8 x i32>)
declare <8 x i32> @llvm.vector.interleave2.v8i32(<4 x i32>, <4 x i32>)
declare { <4 x i32>, <4 x i32> } @llvm.vector.deinterleave2.v8i32(<8 x i32>)

define internal void @show(<4 x i32> %v) noinline {
  %a = extractelement <4 x i32> %v, i32 0
  %b = extractelement <4 x i32> %v, i32 1
  %c = extractelement <4 x i32> %v, i32 2
  %d = extractelement <4 x i32> %v, i32 3
  call i32 (ptr, ...) @printf(ptr @line, i32 %a, i32 %b, i32 %c, i32 %d)
  ret void
}

define i32 @main() {
  %v = load volatile <8 x i32>, ptr @input
  %set = icmp ne <8 x i32> %v, zeroinitializer
  %none = icmp eq <8 x i32> %v, splat (i32 1)
  %first = call i32 @llvm.experimental.cttz.elts.i32.v8i1(<8 x i1> %set, i1 false)
  %length = call i32 @llvm.experimental.cttz.elts.i32.v8i1(<8 x i1> %none, i1 false)
  %last = call i32 @llvm.experimental.vector.extract.last.active.v8i32(<8 x i32> %v, <8 x i1> %set, i32 -1)
  %other = call i32 @llvm.experimental.vector.extract.last.active.v8i32(<8 x i32> %v, <8 x i1> %none, i32 -1)
  call i32 (ptr, ...) @printf(ptr @line, i32 %first, i32 %length, i32 %last, i32 %other)

  %active = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 5, i32 %length)
  %ones = zext <4 x i1> %active to <4 x i32>
  call void @show(<4 x i32> %ones)
  %steps = call <4 x i32> @llvm.stepvector.v4i32()
  %sums = call <4 x i32> @llvm.vector.partial.reduce.add.v4i32.v8i32(<4 x i32> %steps, <8 x i32> %v)
  %total = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %sums)
  %mixed = call <8 x i32> @llvm.vector.interleave2.v8i32(<4 x i32> %steps, <4 x i32> %ones)
  %high = shufflevector <8 x i32> %mixed, <8 x i32> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  call void @show(<4 x i32> %high)
  %halves = call { <4 x i32>, <4 x i32> } @llvm.vector.deinterleave2.v8i32(<8 x i32> %v)
  %odd = extractvalue { <4 x i32>, <4 x i32> } %halves, 1
  %marked = insertelement <4 x i32> %odd, i32 %total, i32 0
  call void @show(<4 x i32> %marked)
  ret i32 0
}
