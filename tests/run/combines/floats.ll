; Estimates, which give 1 if they are off by 2^-20 or more; fused operations, conversions and signs.
; LINK: run/combines/driver.c
target triple = "x86_64-unknown-linux-gnu"

define dso_local i64 @inverse_root(i64 %a, i64 %b, ptr %p) nounwind {
  %x = call float @input(i64 %a)
  %root = call afn ninf float @llvm.sqrt(float %x)
  %quick = fdiv arcp ninf float 3.0, %root
  %same = call float @input(i64 %a)
  %true_root = call float @llvm.sqrt(float %same)
  %exact = fdiv float 3.0, %true_root
  %error = fsub float %quick, %exact
  %size = call float @llvm.fabs(float %error)
  %bound = fmul float %exact, 0x3EB0000000000000
  %c = fcmp ugt float %size, %bound
  %r = zext i1 %c to i64
  ret i64 %r
}

define dso_local i64 @quotients(i64 %a, i64 %b, ptr %p) nounwind "reciprocal-estimates"="vec-divf:2" {
  %x = call <4 x float> @inputs(i64 %a)
  %quick = fdiv arcp ninf <4 x float> splat (float 5.0), %x
  %same = call <4 x float> @inputs(i64 %a)
  %exact = fdiv <4 x float> splat (float 5.0), %same
  %error = fsub <4 x float> %quick, %exact
  %size = call <4 x float> @llvm.fabs(<4 x float> %error)
  %bound = fmul <4 x float> %exact, splat (float 0x3EB0000000000000)
  %c = fcmp ugt <4 x float> %size, %bound
  %bits = bitcast <4 x i1> %c to i4
  %r = zext i4 %bits to i64
  ret i64 %r
}

define dso_local i64 @roots(i64 %a, i64 %b, ptr %p) nounwind "reciprocal-estimates"="all,!divf" {
  %x = call <4 x float> @inputs(i64 %a)
  %with_zero = insertelement <4 x float> %x, float 0.0, i64 0
  %quick = call afn ninf <4 x float> @llvm.sqrt(<4 x float> %with_zero)
  %again = call <4 x float> @inputs(i64 %a)
  %same = insertelement <4 x float> %again, float 0.0, i64 0
  %exact = call <4 x float> @llvm.sqrt(<4 x float> %same)
  %error = fsub <4 x float> %quick, %exact
  %size = call <4 x float> @llvm.fabs(<4 x float> %error)
  %bound = fmul <4 x float> %exact, splat (float 0x3EB0000000000000)
  %c = fcmp ugt <4 x float> %size, %bound
  %bits = bitcast <4 x i1> %c to i4
  %r = zext i4 %bits to i64
  ret i64 %r
}

define dso_local i64 @there_and_back(i64 %a, i64 %b, ptr %p) nounwind {
  %x = trunc i64 %a to i32
  %float = sitofp i32 %x to double
  %whole = call double @llvm.floor(double %float)
  %r = fptosi double %whole to i64
  ret i64 %r
}

define dso_local i64 @not_negative(i64 %a, i64 %b, ptr %p) nounwind {
  %half = lshr i64 %a, 1
  %float = uitofp i64 %half to double
  %r = bitcast double %float to i64
  ret i64 %r
}

define dso_local i64 @sign_of_an_integer(i64 %a, i64 %b, ptr %p) nounwind {
  %float = bitcast i64 %a to double
  %negative = call double @llvm.copysign(double %float, double -2.0)
  %size = call double @llvm.fabs(double %negative)
  %r = bitcast double %size to i64
  ret i64 %r
}

define dso_local i64 @sign_of_a_float(i64 %a, i64 %b, ptr %p) nounwind {
  %float = sitofp i64 %a to double
  %bits = bitcast double %float to i64
  %flipped = xor i64 %bits, -9223372036854775808
  %negated = bitcast i64 %flipped to double
  %sum = fadd double %negated, 1.0
  store double %sum, ptr %p
  ret i64 0
}

define dso_local i64 @fused_from_a_product(i64 %a, i64 %b, ptr %p) nounwind "target-features"="+fma" {
  %i = trunc i64 %a to i8
  %j = trunc i64 %b to i8
  %x = sitofp i8 %i to double
  %y = sitofp i8 %j to double
  %rest = fsub contract double 1.0, %x
  %product = fmul contract ninf nsz double %rest, %y
  %r = fptosi double %product to i64
  ret i64 %r
}

@cases = constant [9 x ptr] [
  ptr @inverse_root,
  ptr @quotients,
  ptr @roots,
  ptr @there_and_back,
  ptr @not_negative,
  ptr @sign_of_an_integer,
  ptr @sign_of_a_float,
  ptr @fused_from_a_product,
  ptr null
]

define dso_local float @input(i64 %a) nounwind noinline {
  %some = and i64 %a, 1099511627775
  %positive = add i64 %some, 1
  %r = sitofp i64 %positive to float
  ret float %r
}

define dso_local <4 x float> @inputs(i64 %a) nounwind noinline {
  %x = call float @input(i64 %a)
  %one = insertelement <4 x float> poison, float %x, i64 0
  %all = shufflevector <4 x float> %one, <4 x float> poison, <4 x i32> zeroinitializer
  %r = fmul <4 x float> %all, <float 1.0, float 1.5, float 0.125, float 7.0>
  ret <4 x float> %r
}
