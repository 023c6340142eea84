; A branch on memory that was never written goes one way or the other, and the program goes on.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [4 x i8] c"%d\0A\00"
declare i32 @printf(ptr, ...)

define internal void @reset(ptr %field) {
  %old = load i32, ptr %field
  %is_set = icmp eq i32 %old, 1
  br i1 %is_set, label %clear, label %choose
clear:
  store i32 0, ptr %field
  br label %choose
choose:
  switch i32 %old, label %done [ i32 2, label %count ]
count:
  store i32 3, ptr %field
  br label %done
done:
  ret void
}

define i32 @main() {
  %field = alloca i32
  call void @reset(ptr %field)
  call i32 (ptr, ...) @printf(ptr @line, i32 7)
  ret i32 0
}
