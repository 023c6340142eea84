define void @evex() {
  call void asm sideeffect "nop\0Akmovw %k1, %eax", "~{rax}"()
  ret void
}
