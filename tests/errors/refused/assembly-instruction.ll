define void @mmx() {
  call void asm sideeffect "nop\0Amovd %mm1, %eax", "~{rax}"()
  ret void
}
