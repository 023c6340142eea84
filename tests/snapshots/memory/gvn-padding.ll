; RUN: quillon opt -passes=gvn --verify-each -S %s
; A load that skips padding says nothing of those bytes, even once its value is known.

define i64 @padding(ptr %p, ptr noalias %out) {
  store i64 -1, ptr %p
  %pair = load { i8, i32 }, ptr %p
  store { i8, i32 } %pair, ptr %out
  %whole = load i64, ptr %p
  ret i64 %whole
}
