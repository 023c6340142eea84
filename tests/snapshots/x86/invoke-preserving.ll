; RUN: quillon llc -O2 %s -o -
; The unwinder does not restore %rdi, so a value that a landing pad needs must leave it, although the callee would keep it.
declare preserve_mostcc void @throws()
declare i32 @personality(...)

define i64 @f(i64 %x) personality ptr @personality {
  invoke preserve_mostcc void @throws() to label %done unwind label %pad
done:
  ret i64 0
pad:
  %exception = landingpad { ptr, i32 } catch ptr null
  ret i64 %x
}
