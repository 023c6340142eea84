; Carries, single bits and orderings that are read from the flags.
; LINK: run/combines/driver.c
target triple = "x86_64-unknown-linux-gnu"

define dso_local i64 @add_carry(i64 %a, i64 %b, ptr %p) nounwind {
  %c = icmp ult i64 %a, %b
  %w = zext i1 %c to i64
  %r = add i64 %w, %a
  ret i64 %r
}

define dso_local i64 @subtract_no_carry(i64 %a, i64 %b, ptr %p) nounwind {
  %c = icmp ne i64 %a, 0
  %w = zext i1 %c to i64
  %r = sub i64 %b, %w
  ret i64 %r
}

define dso_local i64 @add_above_constant(i64 %a, i64 %b, ptr %p) nounwind {
  %c = icmp ugt i64 %a, 6
  %w = zext i1 %c to i64
  %r = add i64 %b, %w
  ret i64 %r
}

define dso_local i64 @carry_as_mask(i64 %a, i64 %b, ptr %p) nounwind {
  %c = icmp ugt i64 %a, %b
  %r = sext i1 %c to i64
  ret i64 %r
}

define dso_local i64 @distance(i64 %a, i64 %b, ptr %p) nounwind {
  %max = call i64 @llvm.smax.i64(i64 %a, i64 %b)
  %min = call i64 @llvm.smin.i64(i64 %b, i64 %a)
  %r = sub i64 %max, %min
  ret i64 %r
}

define dso_local i64 @flags_of_difference(i64 %a, i64 %b, ptr %p) nounwind {
  %d = sub i64 %a, %b
  %c = icmp slt i64 %a, %b
  %r = select i1 %c, i64 0, i64 %d
  ret i64 %r
}

define dso_local i64 @flags_of_step(i64 %a, i64 %b, ptr %p) nounwind {
  %d = add i64 %a, -7
  %c = icmp eq i64 %a, 7
  %r = select i1 %c, i64 %b, i64 %d
  ret i64 %r
}

define dso_local i64 @variable_bit(i64 %a, i64 %b, ptr %p) nounwind {
  %n = and i64 %b, 63
  %bit = shl i64 1, %n
  %kept = and i64 %bit, %a
  %c = icmp eq i64 %kept, 0
  %r = select i1 %c, i64 %a, i64 %b
  ret i64 %r
}

define dso_local i64 @high_bit(i64 %a, i64 %b, ptr %p) nounwind {
  %kept = and i64 %a, 1099511627776
  %c = icmp ne i64 %kept, 0
  %r = select i1 %c, i64 %a, i64 %b
  ret i64 %r
}

define dso_local i64 @three_ways(i64 %a, i64 %b, ptr %p) nounwind {
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  %signed = call i64 @llvm.scmp.i64.i8(i8 %x, i8 %y)
  %unsigned = call i8 @llvm.ucmp.i8.i64(i64 %a, i64 %b)
  store i8 %unsigned, ptr %p
  ret i64 %signed
}

define dso_local i64 @magnitude(i64 %a, i64 %b, ptr %p) nounwind {
  %x = trunc i64 %a to i16
  %size = call i16 @llvm.abs.i16(i16 %x, i1 false)
  %r = zext i16 %size to i64
  ret i64 %r
}

define dso_local i64 @shielded_logic(i64 %a, i64 %b, ptr %p) nounwind {
  %c = icmp ult i64 %a, %b
  %d = icmp sgt i64 %a, 6
  %e = icmp eq i64 %b, 42
  %both = select i1 %c, i1 %d, i1 false
  %either = select i1 %both, i1 true, i1 %e
  %r = zext i1 %either to i64
  ret i64 %r
}

define dso_local i64 @frozen_poison_is_a_bit(i64 %a, i64 %b, ptr %p) nounwind {
  %poison = trunc nuw i64 %a to i1
  %bit = freeze i1 %poison
  %wide = zext i1 %bit to i8
  store volatile i8 %wide, ptr %p
  %back = load volatile i8, ptr %p
  store i8 0, ptr %p
  %rest = and i8 %back, -2
  %r = zext i8 %rest to i64
  ret i64 %r
}

@cases = constant [14 x ptr] [
  ptr @add_carry,
  ptr @subtract_no_carry,
  ptr @add_above_constant,
  ptr @carry_as_mask,
  ptr @distance,
  ptr @flags_of_difference,
  ptr @flags_of_step,
  ptr @variable_bit,
  ptr @high_bit,
  ptr @three_ways,
  ptr @magnitude,
  ptr @shielded_logic,
  ptr @frozen_poison_is_a_bit,
  ptr null
]
