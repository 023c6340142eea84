define void @profiled() "instrument-function-entry-inlined"="mcount" {
  ret void
}
