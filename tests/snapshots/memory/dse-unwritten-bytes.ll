; RUN: quillon opt -passes=dse --verify-each -S %s
; Padding, undef lanes and spare bits are not zeros in memory, so a later store of zero stays.

define void @padding(ptr %p) {
  store { i8, i32 } { i8 1, i32 2 }, ptr %p
  %q = getelementptr i8, ptr %p, i64 1
  store i8 0, ptr %q
  ret void
}

define void @undefined_lane(ptr %p) {
  store <4 x i8> <i8 0, i8 undef, i8 1, i8 1>, ptr %p
  store i16 0, ptr %p
  ret void
}

define void @spare_bits(ptr %p) {
  store i12 0, ptr %p
  %q = getelementptr i8, ptr %p, i64 1
  store i8 0, ptr %q
  ret void
}

define void @already_there(ptr %p) {
  store <4 x i8> <i8 0, i8 0, i8 1, i8 1>, ptr %p
  store i16 0, ptr %p
  ret void
}
