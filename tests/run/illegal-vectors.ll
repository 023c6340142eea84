; Vectors that are scalarised, widened or split, and vectors of booleans.
target triple = "x86_64-unknown-linux-gnu"

@byte = private constant [5 x i8] c"%02x\00"
@out = global [128 x i8] zeroinitializer, align 64
declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)

; Prints the first bytes of @out, the last of them first.
define internal void @show(i64 %size) noinline {
entry:
  br label %loop
loop:
  %left = phi i64 [%size, %entry], [%index, %loop]
  %index = sub i64 %left, 1
  %at = getelementptr i8, ptr @out, i64 %index
  %value = load i8, ptr %at
  %wide = zext i8 %value to i32
  call i32 (ptr, ...) @printf(ptr @byte, i32 %wide)
  %done = icmp eq i64 %index, 0
  br i1 %done, label %end, label %loop
end:
  call i32 @putchar(i32 10)
  ret void
}

define <3 x i32> @divide3(<3 x i32> %a, <3 x i32> %b) noinline {
  %r = sdiv <3 x i32> %a, %b
  ret <3 x i32> %r
}

define <1 x i64> @one_lane(<1 x i64> %a, <3 x i64> %b) noinline {
  %s = shufflevector <3 x i64> %b, <3 x i64> poison, <1 x i32> <i32 2>
  %r = mul <1 x i64> %a, %s
  ret <1 x i64> %r
}

define <12 x i8> @widen_and_narrow(<12 x i8> %a) noinline {
  %w = sext <12 x i8> %a to <12 x i64>
  %m = mul <12 x i64> %w, %w
  %s = lshr <12 x i64> %m, splat (i64 5)
  %r = trunc <12 x i64> %s to <12 x i8>
  ret <12 x i8> %r
}

define <2 x i16> @convert2(<2 x float> %a) noinline {
  %d = fpext <2 x float> %a to <2 x double>
  %h = fmul <2 x double> %d, splat (double 2.5)
  %r = fptosi <2 x double> %h to <2 x i16>
  ret <2 x i16> %r
}

define <4 x half> @halves(<4 x half> %a, <4 x half> %b) noinline {
  %s = fsub <4 x half> %a, %b
  %r = shufflevector <4 x half> %s, <4 x half> %a, <4 x i32> <i32 3, i32 4, i32 0, i32 1>
  ret <4 x half> %r
}

define i16 @mixed_masks(<16 x i8> %a, <16 x float> %b) noinline {
  %x = icmp ugt <16 x i8> %a, splat (i8 4)
  %y = fcmp olt <16 x float> %b, splat (float 0.0)
  %m = xor <16 x i1> %x, %y
  %r = bitcast <16 x i1> %m to i16
  ret i16 %r
}

define <12 x i16> @bits_choose(i12 %a, <12 x i16> %b) noinline {
  %m = bitcast i12 %a to <12 x i1>
  %r = select <12 x i1> %m, <12 x i16> %b, <12 x i16> splat (i16 -1)
  ret <12 x i16> %r
}

define i32 @reduce7(<7 x i32> %a) noinline {
  %s = call i32 @llvm.vector.reduce.add(<7 x i32> %a)
  %m = call i32 @llvm.vector.reduce.smin(<7 x i32> %a)
  %r = mul i32 %s, %m
  ret i32 %r
}

define <5 x i24> @variable_lane(<5 x i24> %a, i32 %b) noinline {
  %x = extractelement <5 x i24> %a, i32 %b
  %n = sub i32 4, %b
  %r = insertelement <5 x i24> %a, i24 %x, i32 %n
  ret <5 x i24> %r
}

define <4 x i32> @compress(<4 x i32> %a, <4 x i1> %b) noinline {
  %p = alloca <4 x i32>
  store <4 x i32> splat (i32 9), ptr %p
  call void @llvm.masked.compressstore(<4 x i32> %a, ptr %p, <4 x i1> %b)
  %r = call <4 x i32> @llvm.masked.load(ptr align 4 %p, <4 x i1> <i1 1, i1 1, i1 1, i1 0>, <4 x i32> zeroinitializer)
  ret <4 x i32> %r
}

define <2 x i64> @gather_skips_null(i64 %a) noinline {
  %p = alloca i64
  store i64 %a, ptr %p
  %v = insertelement <2 x ptr> zeroinitializer, ptr %p, i32 1
  %m = icmp ne <2 x ptr> %v, zeroinitializer
  %r = call <2 x i64> @llvm.masked.gather(<2 x ptr> align 8 %v, <2 x i1> %m, <2 x i64> splat (i64 6))
  ret <2 x i64> %r
}

define i32 @main() {
  %divide3.0 = call <3 x i32> @divide3(<3 x i32> <i32 100, i32 -77, i32 -2147483648>, <3 x i32> <i32 7, i32 5, i32 3>)
  store <3 x i32> %divide3.0, ptr @out
  call void @show(i64 12)
  %one_lane.0 = call <1 x i64> @one_lane(<1 x i64> <i64 -3>, <3 x i64> <i64 1, i64 2, i64 1099511627776>)
  store <1 x i64> %one_lane.0, ptr @out
  call void @show(i64 8)
  %widen_and_narrow.0 = call <12 x i8> @widen_and_narrow(<12 x i8> <i8 -120, i8 -100, i8 -80, i8 -60, i8 -40, i8 -20, i8 0, i8 20, i8 40, i8 60, i8 80, i8 100>)
  store <12 x i8> %widen_and_narrow.0, ptr @out
  call void @show(i64 12)
  %convert2.0 = call <2 x i16> @convert2(<2 x float> <float -100.5, float 3.0>)
  store <2 x i16> %convert2.0, ptr @out
  call void @show(i64 4)
  %halves.0 = call <4 x half> @halves(<4 x half> <half 1.0, half 2.0, half 3.5, half -4.0>, <4 x half> splat (half 0.5))
  store <4 x half> %halves.0, ptr @out
  call void @show(i64 8)
  %mixed_masks.0 = call i16 @mixed_masks(<16 x i8> <i8 0, i8 1, i8 2, i8 3, i8 4, i8 5, i8 6, i8 7, i8 8, i8 9, i8 10, i8 11, i8 12, i8 13, i8 14, i8 15>, <16 x float> <float 1.0, float -1.0, float 2.0, float -0.0, float 1.0, float -1.0, float 2.0, float -0.0, float 1.0, float -1.0, float 2.0, float -0.0, float 1.0, float -1.0, float 2.0, float -0.0>)
  store i16 %mixed_masks.0, ptr @out
  call void @show(i64 2)
  %bits_choose.0 = call <12 x i16> @bits_choose(i12 2659, <12 x i16> <i16 1, i16 2, i16 3, i16 4, i16 5, i16 6, i16 7, i16 8, i16 9, i16 10, i16 11, i16 12>)
  store <12 x i16> %bits_choose.0, ptr @out
  call void @show(i64 24)
  %reduce7.0 = call i32 @reduce7(<7 x i32> <i32 5, i32 9, i32 -2, i32 100, i32 31, i32 8, i32 -40>)
  store i32 %reduce7.0, ptr @out
  call void @show(i64 4)
  %variable_lane.0 = call <5 x i24> @variable_lane(<5 x i24> <i24 1, i24 -2, i24 3, i24 4, i24 5>, i32 1)
  store <5 x i24> %variable_lane.0, ptr @out
  call void @show(i64 15)
  %compress.0 = call <4 x i32> @compress(<4 x i32> <i32 1, i32 2, i32 3, i32 4>, <4 x i1> <i1 0, i1 1, i1 0, i1 1>)
  store <4 x i32> %compress.0, ptr @out
  call void @show(i64 16)
  %gather_skips_null.0 = call <2 x i64> @gather_skips_null(i64 77)
  store <2 x i64> %gather_skips_null.0, ptr @out
  call void @show(i64 16)
  ret i32 0
}
