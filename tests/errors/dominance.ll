; `compile` does not read the names of values, so its message counts instead.
; RUN: quillon opt %s
; RUN: quillon compile -O0 %s -o /dev/null
define i32 @f(i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %x = add i32 1, 2
  br label %join
join:
  ret i32 %x
}
