define void @hardened(ptr %f) "target-features"="+retpoline-indirect-calls" {
  call void %f()
  ret void
}
