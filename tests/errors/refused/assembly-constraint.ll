define void @mmx(i64 %x) {
  call void asm sideeffect "emms", "y"(i64 %x)
  ret void
}
