; Multiplication, division, counts of bits, and narrow arithmetic in wider registers.
; LINK: run/combines/driver.c
target triple = "x86_64-unknown-linux-gnu"

define dso_local i64 @by_seventeen_and_seven(i64 %a, i64 %b, ptr %p) nounwind {
  %x = mul i64 %a, 17
  %y = mul i64 %b, 7
  %r = xor i64 %x, %y
  ret i64 %r
}

define dso_local i64 @divisible(i64 %a, i64 %b, ptr %p) nounwind {
  %rest = urem i64 %a, 42
  %c = icmp eq i64 %rest, 0
  %r = zext i1 %c to i64
  ret i64 %r
}

define dso_local i64 @divisible_with_sign(i64 %a, i64 %b, ptr %p) nounwind {
  %x = trunc i64 %a to i32
  %rest = srem i32 %x, -6
  %c = icmp ne i32 %rest, 0
  %r = zext i1 %c to i64
  ret i64 %r
}

define dso_local i64 @small_dividend(i64 %a, i64 %b, ptr %p) nounwind {
  %x = lshr i64 %a, 1
  %r = udiv i64 %x, 7
  ret i64 %r
}

define dso_local i64 @different_divisors(i64 %a, i64 %b, ptr %p) nounwind {
  %v = load <8 x i16>, ptr %p, align 8
  %q = sdiv <8 x i16> %v, <i16 3, i16 -7, i16 15, i16 2, i16 -32768, i16 100, i16 9, i16 5>
  store <8 x i16> %q, ptr %p, align 8
  ret i64 0
}

define dso_local i64 @checked_doubling(i64 %a, i64 %b, ptr %p) nounwind {
  %pair = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %a, i64 2)
  %twice = extractvalue { i64, i1 } %pair, 0
  %c = extractvalue { i64, i1 } %pair, 1
  %r = select i1 %c, i64 %b, i64 %twice
  ret i64 %r
}

define dso_local i64 @power_of_two(i64 %a, i64 %b, ptr %p) nounwind {
  %count = call i64 @llvm.ctpop.i64(i64 %a)
  %c = icmp eq i64 %count, 1
  %r = zext i1 %c to i64
  ret i64 %r
}

define dso_local i64 @at_most_one_bit(i64 %a, i64 %b, ptr %p) nounwind {
  %count = call i64 @llvm.ctpop.i64(i64 %a)
  %c = icmp ult i64 %count, 2
  %r = zext i1 %c to i64
  ret i64 %r
}

define dso_local i64 @logarithm(i64 %a, i64 %b, ptr %p) nounwind {
  %x = or i64 %a, 1
  %zeros = call i64 @llvm.ctlz.i64(i64 %x, i1 false)
  %r = xor i64 %zeros, 63
  ret i64 %r
}

define dso_local i64 @masked_merge(i64 %a, i64 %b, ptr %p) nounwind {
  %x = load i64, ptr %p
  %y = xor i64 %x, 1234
  %others = xor i64 %b, -1
  %kept = and i64 %a, %b
  %rest = and i64 %others, %y
  %r = or i64 %rest, %kept
  ret i64 %r
}

define dso_local i64 @promoted(i64 %a, i64 %b, ptr %p) nounwind {
  %q = getelementptr i8, ptr %p, i64 9
  %x = load i8, ptr %p
  %y = load i8, ptr %q
  %down = lshr i8 %x, 2
  %both = xor i8 %down, %y
  %r = zext i8 %both to i64
  ret i64 %r
}

define dso_local i64 @wide_immediate(i64 %a, i64 %b, ptr %p) nounwind {
  %x = load i16, ptr %p
  %c = icmp ult i16 %x, -1000
  %r = zext i1 %c to i64
  ret i64 %r
}

define dso_local i64 @asserted_range(i64 %a, i64 %b, ptr %p) nounwind {
  %low = and i64 %a, 7
  store volatile i64 %low, ptr %p
  %x = load i64, ptr %p, !range !0
  %r = and i64 %x, 15
  ret i64 %r
}

define dso_local i64 @extended_by_the_caller(i64 %a, i64 %b, ptr %p) nounwind {
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i16
  %sum = call i32 @takes_extended(i8 zeroext %x, i16 signext %y)
  %r = zext i32 %sum to i64
  ret i64 %r
}

@cases = constant [15 x ptr] [
  ptr @by_seventeen_and_seven,
  ptr @divisible,
  ptr @divisible_with_sign,
  ptr @small_dividend,
  ptr @different_divisors,
  ptr @checked_doubling,
  ptr @power_of_two,
  ptr @at_most_one_bit,
  ptr @logarithm,
  ptr @masked_merge,
  ptr @promoted,
  ptr @wide_immediate,
  ptr @asserted_range,
  ptr @extended_by_the_caller,
  ptr null
]

define dso_local i32 @takes_extended(i8 zeroext %x, i16 signext %y) nounwind noinline {
  %a = zext i8 %x to i32
  %b = sext i16 %y to i32
  %r = add i32 %a, %b
  ret i32 %r
}

!0 = !{i64 0, i64 8}
