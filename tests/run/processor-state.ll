; The intrinsics of baseline x86-64 that read or change state, and counting the leading lanes that are zero.

@format = private constant [16 x i8] c"%d %d %d %d %d\0A\00"
@half = global <4 x float> splat (float 2.5)
@lanes = global <8 x i16> <i16 0, i16 0, i16 0, i16 0, i16 0, i16 9, i16 0, i16 1>

declare i32 @printf(ptr, ...)

define i32 @rounded() noinline {
  %x = load volatile <4 x float>, ptr @half
  %r = call i32 @llvm.x86.sse.cvtss2si(<4 x float> %x)
  ret i32 %r
}

define i32 @main() {
  %saved = alloca i32
  %changed = alloca i32
  %start = call i64 @llvm.x86.rdtsc()
  call void @llvm.x86.sse.stmxcsr(ptr %saved)
  %control = load i32, ptr %saved
  %upwards = or i32 %control, 16384
  store i32 %upwards, ptr %changed
  call void @llvm.x86.sse.ldmxcsr(ptr %changed)
  %up = call i32 @rounded()
  call void @llvm.x86.sse.ldmxcsr(ptr %saved)
  %nearest = call i32 @rounded()
  call void @llvm.x86.sse2.lfence()
  %end = call i64 @llvm.x86.rdtsc()
  %moved = icmp ne i64 %start, %end
  %ticks = zext i1 %moved to i32
  %v = load volatile <8 x i16>, ptr @lanes
  %first = call i32 @llvm.experimental.cttz.elts.i32.v8i16(<8 x i16> %v, i1 false)
  %none = icmp eq <8 x i16> %v, splat (i16 5)
  %all = call i32 @llvm.experimental.cttz.elts.i32.v8i1(<8 x i1> %none, i1 false)
  call i32 (ptr, ...) @printf(ptr @format, i32 %up, i32 %nearest, i32 %ticks, i32 %first, i32 %all)
  ret i32 0
}
