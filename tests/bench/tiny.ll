target triple = "x86_64-unknown-linux-gnu"

define i32 @clamp(i32 %x, i32 %limit) {
  %over = icmp sgt i32 %x, %limit
  br i1 %over, label %high, label %low
high:
  ret i32 %limit
low:
  ret i32 %x
}
