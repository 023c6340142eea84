define void @again(ptr byval([70000 x i8]) %box) {
  musttail call void @again(ptr byval([70000 x i8]) %box)
  ret void
}
