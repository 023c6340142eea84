define <4 x i13> @run_splats(<4 x i13> %x) {
  %a = add nuw <4 x i13> splat (i13 3), %x
  %b = add nuw nsw <4 x i13> %a, splat (i13 4)
  %c = mul <4 x i13> %b, splat (i13 8)
  ret <4 x i13> %c
}

define i200 @run_wide(i200 %x) {
  %a = udiv i200 %x, 1267650600228229401496703205376
  %b = shl i200 %a, 100
  ret i200 %b
}

define i1 @run_range(i32 %x) {
  %a = icmp sge i32 %x, 48
  %b = icmp sle i32 %x, 57
  %c = select i1 %a, i1 %b, i1 false
  ret i1 %c
}

define i1 @run_either_case(i8 %x) {
  %a = icmp eq i8 %x, 69
  %b = icmp eq i8 %x, 101
  %c = or i1 %a, %b
  ret i1 %c
}

define i1 @run_select_shields_poison(i32 %x, i32 %y) {
  %a = icmp ult i32 %y, 32
  %s = shl i32 %x, %y
  %b = icmp sgt i32 %s, 5
  %c = select i1 %a, i1 %b, i1 false
  ret i1 %c
}

define i1 @run_de_morgan(i32 %x, i32 %y) {
  %a = icmp ult i32 %x, 9
  %b = icmp sgt i32 %y, %x
  %c = select i1 %a, i1 %b, i1 false
  %d = xor i1 %c, true
  ret i1 %d
}

define i8 @run_narrow(i8 %x, i8 %y) {
  %a = zext i8 %x to i32
  %b = sext i8 %y to i32
  %c = mul nsw i32 %a, %b
  %d = xor i32 %c, 513
  %e = trunc i32 %d to i8
  ret i8 %e
}

define i32 @run_unpack(i32 %x, i32 %y) {
  %a = zext i32 %x to i64
  %b = zext i32 %y to i64
  %c = shl i64 %b, 32
  %d = or i64 %c, %a
  %low = trunc i64 %d to i32
  %e = lshr i64 %d, 32
  %high = trunc i64 %e to i32
  %f = sub i32 %high, %low
  ret i32 %f
}

define i32 @run_byte_swap(i32 %x) {
  %a = shl i32 %x, 24
  %b = and i32 %x, 65280
  %c = shl i32 %b, 8
  %d = or i32 %a, %c
  %e = lshr i32 %x, 8
  %f = and i32 %e, 65280
  %g = or i32 %d, %f
  %h = lshr i32 %x, 24
  %i = or i32 %g, %h
  ret i32 %i
}

define i32 @run_clamp(i32 %x) {
  %a = icmp slt i32 %x, 0
  %b = sub nsw i32 0, %x
  %c = select i1 %a, i32 %b, i32 %x
  %d = icmp sle i32 %c, 100
  %e = select i1 %d, i32 %c, i32 100
  ret i32 %e
}

define i1 @run_overflow(i8 %x, i32 %y) {
  %a = zext i8 %x to i32
  %b = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %a, i32 7)
  %never = extractvalue { i32, i1 } %b, 1
  %c = call { i32, i1 } @llvm.umul.with.overflow.i32(i32 %y, i32 10)
  %maybe = extractvalue { i32, i1 } %c, 1
  %d = or i1 %never, %maybe
  ret i1 %d
}

define i1 @run_three_way(i32 %x, i32 %y) {
  %a = call i8 @llvm.scmp.i8.i32(i32 %x, i32 %y)
  %b = icmp ne i8 %a, 1
  ret i1 %b
}

define i32 @run_freeze(i32 %x) {
  %a = add nsw i32 %x, 1
  %b = freeze i32 %a
  %c = add i32 %b, 2
  ret i32 %c
}

define float @run_floats(float %x, float %y) {
  %a = fpext float %x to double
  %b = fpext float %y to double
  %c = fmul double %a, %b
  %d = fptrunc double %c to float
  %e = fdiv float %d, 4.0
  %stays = fadd float %e, 0.0
  %f = fdiv float %stays, 3.0
  ret float %f
}

define double @fast_floats(double %x) {
  %a = fmul fast double %x, 3.0
  %b = fdiv fast double %a, 6.0
  %c = fadd nsz double %b, 0.0
  ret double %c
}
