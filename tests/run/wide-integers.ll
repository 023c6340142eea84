; Integers of odd and great widths: shifts through memory, loops to multiply and divide, libgcc for i128.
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

define i24 @divide24(i24 %a, i24 %b) noinline {
  %q = sdiv i24 %a, %b
  %u = urem i24 %a, %b
  %r = xor i24 %q, %u
  ret i24 %r
}

define i128 @divide128(i128 %a, i128 %b) noinline {
  %q = sdiv i128 %a, %b
  %u = urem i128 %a, %b
  %r = add i128 %q, %u
  ret i128 %r
}

define i72 @shift65(i65 %a, i65 %b) noinline {
  %s = ashr i65 %a, %b
  %l = shl i65 %s, 1
  %r = sext i65 %l to i72
  ret i72 %r
}

define i520 @shift520(i520 %a, i520 %b) noinline {
  %l = shl i520 %a, %b
  %s = ashr i520 %a, %b
  %r = xor i520 %l, %s
  ret i520 %r
}

define i1000 @multiply1000(i1000 %a, i1000 %b) noinline {
  %r = mul i1000 %a, %b
  ret i1000 %r
}

define i256 @divide256(i256 %a, i256 %b) noinline {
  %q = sdiv i256 %a, %b
  %m = srem i256 %a, %b
  %h = shl i256 %m, 128
  %r = xor i256 %q, %h
  ret i256 %r
}

define i128 @checked128(i128 %a, i128 %b) noinline {
  %p = call { i128, i1 } @llvm.smul.with.overflow(i128 %a, i128 %b)
  %v = extractvalue { i128, i1 } %p, 0
  %o = extractvalue { i128, i1 } %p, 1
  %r = select i1 %o, i128 7, i128 %v
  ret i128 %r
}

define i200 @count200(i200 %a) noinline {
  %l = call i200 @llvm.ctlz(i200 %a, i1 false)
  %t = call i200 @llvm.cttz(i200 %a, i1 false)
  %v = call i200 @llvm.bitreverse(i200 %a)
  %m = mul i200 %l, %t
  %r = add i200 %m, %v
  ret i200 %r
}

define i48 @saturate48(i48 %a, i48 %b) noinline {
  %s = call i48 @llvm.sadd.sat(i48 %a, i48 %b)
  %r = call i48 @llvm.smul.fix.sat(i48 %s, i48 %b, i32 40)
  ret i48 %r
}

define double @to_double(i256 %a) noinline {
  %r = sitofp i256 %a to double
  ret double %r
}

define i256 @from_double(double %a) noinline {
  %r = fptosi double %a to i256
  ret i256 %r
}

define i128 @exchange_cx16(i128 %a, i128 %b) noinline "target-features"="+cx16" {
  %p = alloca i128, align 16
  store atomic i128 %a, ptr %p seq_cst, align 16
  %old = atomicrmw add ptr %p, i128 %b seq_cst, align 16
  %try = cmpxchg ptr %p, i128 %b, i128 42 seq_cst seq_cst, align 16
  %ok = extractvalue { i128, i1 } %try, 1
  %now = load atomic i128, ptr %p acquire, align 16
  %both = xor i128 %old, %now
  %r = select i1 %ok, i128 %now, i128 %both
  ret i128 %r
}

define i32 @main() {
  %divide24.0 = call i24 @divide24(i24 -8000001, i24 77)
  store i24 %divide24.0, ptr @out
  call void @show(i64 3)
  %divide128.0 = call i128 @divide128(i128 -98765728406172872840617287283962963, i128 18446744073709551629)
  store i128 %divide128.0, ptr @out
  call void @show(i64 16)
  %shift65.0 = call i72 @shift65(i65 -18446744073709551611, i65 3)
  store i72 %shift65.0, ptr @out
  call void @show(i64 9)
  %shift65.1 = call i72 @shift65(i65 -18446744073709551616, i65 64)
  store i72 %shift65.1, ptr @out
  call void @show(i64 9)
  %shift520.0 = call i520 @shift520(i520 -123456789012345678901234567890123456789012345678901234567890, i520 0)
  store i520 %shift520.0, ptr @out
  call void @show(i64 65)
  %shift520.1 = call i520 @shift520(i520 -123456789012345678901234567890123456789012345678901234567890, i520 64)
  store i520 %shift520.1, ptr @out
  call void @show(i64 65)
  %shift520.2 = call i520 @shift520(i520 -123456789012345678901234567890123456789012345678901234567890, i520 333)
  store i520 %shift520.2, ptr @out
  call void @show(i64 65)
  %multiply1000.0 = call i1000 @multiply1000(i1000 -123456789012345678901234567890123456789012345678901234567890, i1000 -98765432109876543210987654321)
  store i1000 %multiply1000.0, ptr @out
  call void @show(i64 125)
  %divide256.0 = call i256 @divide256(i256 -123456789012345678901234567890123456789012345678901234567890, i256 98765432109876543210987654321)
  store i256 %divide256.0, ptr @out
  call void @show(i64 32)
  %divide256.1 = call i256 @divide256(i256 0, i256 1)
  store i256 %divide256.1, ptr @out
  call void @show(i64 32)
  %divide256.2 = call i256 @divide256(i256 5, i256 -123456789012345678901234567890123456789012345678901234567890)
  store i256 %divide256.2, ptr @out
  call void @show(i64 32)
  %checked128.0 = call i128 @checked128(i128 18446744073709551616, i128 -9223372036854775808)
  store i128 %checked128.0, ptr @out
  call void @show(i64 16)
  %checked128.1 = call i128 @checked128(i128 18446744073709551616, i128 9223372036854775808)
  store i128 %checked128.1, ptr @out
  call void @show(i64 16)
  %count200.0 = call i200 @count200(i200 0)
  store i200 %count200.0, ptr @out
  call void @show(i64 25)
  %count200.1 = call i200 @count200(i200 116601641565454603532641029863547501344800955695104)
  store i200 %count200.1, ptr @out
  call void @show(i64 25)
  %saturate48.0 = call i48 @saturate48(i48 140737488355323, i48 9)
  store i48 %saturate48.0, ptr @out
  call void @show(i64 6)
  %saturate48.1 = call i48 @saturate48(i48 -70368744177664, i48 -70368744177665)
  store i48 %saturate48.1, ptr @out
  call void @show(i64 6)
  %to_double.0 = call double @to_double(i256 -123456789012345678901234567890123456789012345678901234567890)
  store double %to_double.0, ptr @out
  call void @show(i64 8)
  %to_double.1 = call double @to_double(i256 1606938044258990453947923680586147734807949174969684883144704)
  store double %to_double.1, ptr @out
  call void @show(i64 8)
  %to_double.2 = call double @to_double(i256 1606938044258990453947923680586147734807949174969684883144705)
  store double %to_double.2, ptr @out
  call void @show(i64 8)
  %from_double.0 = call i256 @from_double(double -1.0e60)
  store i256 %from_double.0, ptr @out
  call void @show(i64 32)
  %from_double.1 = call i256 @from_double(double 0.75)
  store i256 %from_double.1, ptr @out
  call void @show(i64 32)
  %from_double.2 = call i256 @from_double(double 12345.9)
  store i256 %from_double.2, ptr @out
  call void @show(i64 32)
  %exchange_cx16.0 = call i128 @exchange_cx16(i128 18446744073709551615, i128 98765432109876543210987654321)
  store i128 %exchange_cx16.0, ptr @out
  call void @show(i64 16)
  %exchange_cx16.1 = call i128 @exchange_cx16(i128 0, i128 98765432109876543210987654321)
  store i128 %exchange_cx16.1, ptr @out
  call void @show(i64 16)
  ret i32 0
}
