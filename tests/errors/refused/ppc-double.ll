define void @square(ptr %p) {
  %x = load ppc_fp128, ptr %p
  %y = fmul ppc_fp128 %x, %x
  store ppc_fp128 %y, ptr %p
  ret void
}
