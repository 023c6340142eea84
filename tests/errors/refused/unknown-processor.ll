define void @tuned() "target-cpu"="cortex-a72" {
  ret void
}
