; Division by constants, shared division, carries, and selects of constants.
; RUN: quillon llc -O2 %s -o -
define dso_local i32 @by_seven(i32 %x) nounwind {
  %q = sdiv i32 %x, 7
  ret i32 %q
}

define dso_local i64 @remainder_by_eight(i64 %x) nounwind {
  %r = srem i64 %x, 8
  ret i64 %r
}

define dso_local i64 @elements(i64 %bytes) nounwind {
  %n = sdiv exact i64 %bytes, 24
  ret i64 %n
}

define dso_local i32 @both(i32 %a, i32 %b) nounwind {
  %r = urem i32 %a, %b
  %q = udiv i32 %a, %b
  %x = xor i32 %q, %r
  ret i32 %x
}

define dso_local i64 @carry_chain(i64 %a, i64 %b, i64 %c, i64 %d, ptr %out) nounwind {
  %low = add i64 %a, %b
  %carry = icmp ult i64 %low, %a
  %first = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %c, i64 %d)
  %partial = extractvalue { i64, i1 } %first, 0
  %in = zext i1 %carry to i64
  %second = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %partial, i64 %in)
  %high = extractvalue { i64, i1 } %second, 0
  %one = extractvalue { i64, i1 } %first, 1
  %other = extractvalue { i64, i1 } %second, 1
  %either = or i1 %one, %other
  store i1 %either, ptr %out
  %r = xor i64 %low, %high
  ret i64 %r
}

define dso_local i32 @neighbours(i32 %x) nounwind {
  %big = icmp ugt i32 %x, 9
  %r = select i1 %big, i32 5, i32 4
  ret i32 %r
}
