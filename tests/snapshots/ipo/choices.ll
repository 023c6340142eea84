; RUN: quillon opt -passes=inline,globaldce --verify-each -S %s

declare void @effect(i32)

; Too large unless %mode is known.
define internal i32 @modal(i32 %mode, i32 %x) {
  %quick = icmp eq i32 %mode, 0
  br i1 %quick, label %done, label %slow
slow:
  call void @effect(i32 1)
  call void @effect(i32 2)
  call void @effect(i32 3)
  call void @effect(i32 4)
  call void @effect(i32 5)
  call void @effect(i32 6)
  call void @effect(i32 7)
  call void @effect(i32 8)
  call void @effect(i32 9)
  br label %done
done:
  ret i32 %x
}

define internal i32 @wrapper(i32 %mode, i32 %x) {
  %r = call i32 @modal(i32 %mode, i32 %x)
  ret i32 %r
}

define i32 @known_and_unknown(i32 %mode, i32 %x) {
  %known = call i32 @wrapper(i32 0, i32 %x)
  %unknown = call i32 @wrapper(i32 %mode, i32 %known)
  ret i32 %unknown
}

define internal void @medium() {
  call void @effect(i32 1)
  call void @effect(i32 2)
  call void @effect(i32 3)
  call void @effect(i32 4)
  ret void
}

define void @only_on_the_likely_path(i1 %c) {
  br i1 %c, label %likely, label %rare, !prof !0
likely:
  call void @medium()
  ret void
rare:
  call void @medium()
  ret void
}

define void @small_first() optsize {
  call void @medium()
  ret void
}

define weak void @replaceable() {
  ret void
}

define void @kept_apart() noinline {
  ret void
}

define void @needs_avx() "target-features"="+avx2" {
  ret void
}

define void @recursive() {
  call void @recursive()
  ret void
}

define available_externally void @borrowed() {
  call void @effect(i32 10)
  ret void
}

define void @only_the_last() {
  call void @replaceable()
  call void @kept_apart()
  call void @needs_avx()
  call void @recursive()
  call void @borrowed()
  ret void
}

!0 = !{!"branch_weights", i32 2000, i32 1}
