@llvm.coro.begin = private constant [5 x i8] c"kept\00"
declare i32 @puts(ptr)

define i32 @main() {
  call i32 @puts(ptr @llvm.coro.begin)
  ret i32 0
}
