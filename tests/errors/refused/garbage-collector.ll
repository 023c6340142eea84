define void @managed() gc "shadow-stack" {
  ret void
}
