define void @copy(ptr %to, ptr %from) {
  %all = load [100000 x i8], ptr %from
  store [100000 x i8] %all, ptr %to
  ret void
}
