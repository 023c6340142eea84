; A dense switch is a table, one with few targets a bit test, and a sparse one a tree.
; RUN: quillon compile -O0 --emit asm %s -o -
declare void @a()
declare void @b()

define dso_local void @dispatch(i32 %x) {
  switch i32 %x, label %end [
    i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 5, label %a
    i32 1000, label %b  i32 1007, label %b  i32 1030, label %b
    i32 50000, label %c  i32 90000, label %d
  ]
a:
  call void @a()
  br label %end
b:
  call void @b()
  br label %a
c:
  call void @a()
  br label %b
d:
  call void @b()
  br label %c
end:
  ret void
}
