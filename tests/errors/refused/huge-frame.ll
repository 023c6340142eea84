declare void @fill(ptr)

define void @greedy() {
  %buffer = alloca [3000000000 x i8]
  call void @fill(ptr %buffer)
  ret void
}
