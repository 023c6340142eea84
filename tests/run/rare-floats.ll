; Floats and float operations that x86-64 has no instruction for. It links with libgcc and libm alone.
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

define half @half_sum(half %a, half %b) noinline {
  %p = fmul half %a, %b
  %r = fadd half %p, %a
  ret half %r
}

define bfloat @to_bfloat(float %a) noinline {
  %r = fptrunc float %a to bfloat
  ret bfloat %r
}

define bfloat @bfloat_quotient(bfloat %a, bfloat %b) noinline {
  %r = fdiv bfloat %a, %b
  ret bfloat %r
}

define i8 @quad_order(fp128 %a, fp128 %b) noinline {
  %l = fcmp olt fp128 %a, %b
  %e = fcmp ueq fp128 %a, %b
  %x = zext i1 %l to i8
  %r = select i1 %e, i8 2, i8 %x
  ret i8 %r
}

define fp128 @quad_root(i128 %a) noinline {
  %x = uitofp i128 %a to fp128
  %r = call fp128 @llvm.sqrt(fp128 %x)
  ret fp128 %r
}

define i64 @unsigned_round_trip(i64 %a) noinline {
  %x = uitofp i64 %a to float
  %y = fpext float %x to x86_fp80
  %r = fptoui x86_fp80 %y to i64
  ret i64 %r
}

define i16 @saturate(double %a) noinline {
  %r = call i16 @llvm.fptosi.sat(double %a)
  ret i16 %r
}

define double @least(double %a, double %b) noinline {
  %r = call double @llvm.minimumnum(double %a, double %b)
  ret double %r
}

define x86_fp80 @split(x86_fp80 %a) noinline {
  %m = call { x86_fp80, x86_fp80 } @llvm.modf(x86_fp80 %a)
  %f = extractvalue { x86_fp80, x86_fp80 } %m, 0
  %w = extractvalue { x86_fp80, x86_fp80 } %m, 1
  %p = call { x86_fp80, i32 } @llvm.frexp(x86_fp80 %w)
  %e = extractvalue { x86_fp80, i32 } %p, 1
  %r = call x86_fp80 @llvm.ldexp(x86_fp80 %f, i32 %e)
  ret x86_fp80 %r
}

define float @circle(float %a) noinline {
  %p = call { float, float } @llvm.sincos(float %a)
  %s = extractvalue { float, float } %p, 0
  %c = extractvalue { float, float } %p, 1
  %d = call float @llvm.fmuladd(float %c, float 3.0, float %s)
  %r = call float @llvm.powi(float %d, i32 5)
  ret float %r
}

define double @atomic_sum(double %a, double %b) noinline {
  %p = alloca double
  store double %a, ptr %p
  %old = atomicrmw fadd ptr %p, double %b seq_cst
  %new = atomicrmw fmax ptr %p, double 0.0 monotonic
  %r = fmul double %old, %new
  ret double %r
}

define i32 @main() {
  %half_sum.0 = call half @half_sum(half 0xH3555, half 0xH4248)
  store half %half_sum.0, ptr @out
  call void @show(i64 2)
  %to_bfloat.0 = call bfloat @to_bfloat(float 1.00390625)
  store bfloat %to_bfloat.0, ptr @out
  call void @show(i64 2)
  %to_bfloat.1 = call bfloat @to_bfloat(float 1.01171875)
  store bfloat %to_bfloat.1, ptr @out
  call void @show(i64 2)
  %to_bfloat.2 = call bfloat @to_bfloat(float 0x47EFFFFFE0000000)
  store bfloat %to_bfloat.2, ptr @out
  call void @show(i64 2)
  %bfloat_quotient.0 = call bfloat @bfloat_quotient(bfloat 1.0, bfloat 3.0)
  store bfloat %bfloat_quotient.0, ptr @out
  call void @show(i64 2)
  %quad_order.0 = call i8 @quad_order(fp128 0xL00000000000000003FFF000000000000, fp128 0xL00000000000000013FFF000000000000)
  store i8 %quad_order.0, ptr @out
  call void @show(i64 1)
  %quad_order.1 = call i8 @quad_order(fp128 0xL00000000000000007FFF800000000000, fp128 0xL00000000000000003FFF000000000000)
  store i8 %quad_order.1, ptr @out
  call void @show(i64 1)
  %quad_root.0 = call fp128 @quad_root(i128 98765432109876543210987654321)
  store fp128 %quad_root.0, ptr @out
  call void @show(i64 16)
  %unsigned_round_trip.0 = call i64 @unsigned_round_trip(i64 9223372586610589697)
  store i64 %unsigned_round_trip.0, ptr @out
  call void @show(i64 8)
  %unsigned_round_trip.1 = call i64 @unsigned_round_trip(i64 9223372586610589696)
  store i64 %unsigned_round_trip.1, ptr @out
  call void @show(i64 8)
  %unsigned_round_trip.2 = call i64 @unsigned_round_trip(i64 7)
  store i64 %unsigned_round_trip.2, ptr @out
  call void @show(i64 8)
  %saturate.0 = call i16 @saturate(double 1.0e9)
  store i16 %saturate.0, ptr @out
  call void @show(i64 2)
  %saturate.1 = call i16 @saturate(double -32768.5)
  store i16 %saturate.1, ptr @out
  call void @show(i64 2)
  %saturate.2 = call i16 @saturate(double 0x7FF8000000000000)
  store i16 %saturate.2, ptr @out
  call void @show(i64 2)
  %least.0 = call double @least(double 0.0, double -0.0)
  store double %least.0, ptr @out
  call void @show(i64 8)
  %least.1 = call double @least(double 2.0, double 0x7FF8000000000000)
  store double %least.1, ptr @out
  call void @show(i64 8)
  %split.0 = call x86_fp80 @split(x86_fp80 0xKC005C8C0000000000000)
  store x86_fp80 %split.0, ptr @out
  call void @show(i64 10)
  %circle.0 = call float @circle(float 0.0)
  store float %circle.0, ptr @out
  call void @show(i64 4)
  %atomic_sum.0 = call double @atomic_sum(double 1.5, double 2.25)
  store double %atomic_sum.0, ptr @out
  call void @show(i64 8)
  ret i32 0
}
