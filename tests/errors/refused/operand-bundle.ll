declare void @callee()

define void @caller() {
  call void @callee() [ "deopt"(i32 1) ]
  ret void
}
