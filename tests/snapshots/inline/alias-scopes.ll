; RUN: quillon opt -passes=always-inline --verify-each -S %s

declare void @keep(ptr)

; Only %kept escapes, so the pointer that is loaded may be based on it, but not on %to or %from.
define internal void @copy(ptr noalias %to, ptr noalias %from, ptr noalias %kept, ptr %other) alwaysinline {
  %x = load i32, ptr %from
  %next = getelementptr i32, ptr %to, i64 1
  store i32 %x, ptr %next
  call void @keep(ptr %kept)
  %loaded = load ptr, ptr %other
  store i32 0, ptr %loaded
  %negative = icmp slt i32 %x, 0
  %either = select i1 %negative, ptr %to, ptr %other
  store i32 1, ptr %either
  ret void
}

define void @parameters(ptr %a, ptr %b, ptr %c, ptr %d) {
  call void @copy(ptr %a, ptr %b, ptr %c, ptr %d)
  ret void
}

define internal void @scoped(ptr %p, ptr %q) alwaysinline {
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  store i8 0, ptr %p, !alias.scope !0
  store i8 1, ptr %q, !noalias !0
  ret void
}

define void @each_copy_has_its_own_scope(ptr %a, ptr %b) {
  call void @scoped(ptr %a, ptr %b)
  call void @scoped(ptr %b, ptr %a)
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
