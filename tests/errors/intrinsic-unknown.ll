define i64 @f(i32 %a) {
  %r = call i64 @llvm.x86.rdpru(i32 %a)
  ret i64 %r
}
