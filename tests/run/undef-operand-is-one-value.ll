; An operation that becomes several sees one value for an undef operand, so its result stays in range.
@format = constant [7 x i8] c"%d %d\0A\00"
declare i32 @printf(ptr, ...)

define i1 @at_least(i128 %x) noinline optnone {
  %most = call i128 @llvm.smax.i128(i128 %x, i128 undef)
  %holds = icmp sge i128 %most, -2
  ret i1 %holds
}

define i1 @extended() noinline optnone {
  %wide = sext i64 undef to i128
  %high = ashr i128 %wide, 63
  %sum = add i128 %high, 1
  %holds = icmp ult i128 %sum, 2
  ret i1 %holds
}

define i1 @saturated(<2 x i62> %x) noinline optnone {
  %mixed = shufflevector <2 x i62> %x, <2 x i62> undef, <2 x i32> <i32 2, i32 3>
  %rest = call <2 x i62> @llvm.usub.sat.v2i62(<2 x i62> %x, <2 x i62> %mixed)
  %any = call i62 @llvm.vector.reduce.or.v2i62(<2 x i62> %rest)
  %holds = icmp eq i62 %any, 0
  ret i1 %holds
}

define i32 @main() {
  %a = call i1 @at_least(i128 0)
  %b = call i1 @extended()
  %first = zext i1 %a to i32
  %c = call i1 @saturated(<2 x i62> zeroinitializer)
  %both = and i1 %b, %c
  %second = zext i1 %both to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %first, i32 %second)
  ret i32 0
}
