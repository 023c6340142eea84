; Joined and narrowed loads, merged and narrowed stores, and short comparisons; volatile accesses stay.
; RUN: quillon llc -O2 %s -o -
declare i32 @memcmp(ptr, ptr, i64)

define dso_local i32 @big_endian(ptr %p) nounwind {
  %p1 = getelementptr i8, ptr %p, i64 1
  %b0 = load i8, ptr %p
  %b1 = load i8, ptr %p1
  %w0 = zext i8 %b0 to i32
  %w1 = zext i8 %b1 to i32
  %high = shl i32 %w0, 8
  %r = or i32 %high, %w1
  ret i32 %r
}

define dso_local i64 @third_byte(ptr %p) nounwind {
  %word = load i64, ptr %p
  %down = lshr i64 %word, 16
  %r = and i64 %down, 255
  ret i64 %r
}

define dso_local void @halves(ptr %p, i32 %x) nounwind {
  %p2 = getelementptr i8, ptr %p, i64 2
  %p8 = getelementptr i8, ptr %p, i64 8
  %p16 = getelementptr i8, ptr %p, i64 16
  %low = trunc i32 %x to i16
  %down = lshr i32 %x, 16
  %high = trunc i32 %down to i16
  store i16 %high, ptr %p2
  store i64 0, ptr %p8
  store i16 %low, ptr %p
  store ptr null, ptr %p16
  ret void
}

define dso_local void @set_flag(ptr %p, ptr %device) nounwind {
  %old = load i32, ptr %p
  %new = or i32 %old, 65536
  store i32 %new, ptr %p
  %next = getelementptr i8, ptr %device, i64 1
  store volatile i8 1, ptr %device
  store volatile i8 2, ptr %next
  ret void
}

define dso_local i1 @same_key(ptr %a, ptr %b) nounwind {
  %order = call i32 @memcmp(ptr %a, ptr %b, i64 11)
  %same = icmp eq i32 %order, 0
  ret i1 %same
}
