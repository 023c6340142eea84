; Only what a kept definition leads to survives, through tables, aliases and comdats.
; The invalid body is never decoded.
; RUN: quillon opt -O1 -S %s

$group = comdat any

@table = internal constant [1 x ptr] [ptr @through_table]
@dead_table = internal constant [1 x ptr] [ptr @dead]
@guard = linkonce_odr global i8 0, comdat($group)
@alias = alias void (), ptr @through_alias

define ptr @root() {
  call void @in_comdat()
  ret ptr @table
}
define internal void @through_table() { ret void }
define internal void @through_alias() { ret void }
define linkonce_odr void @in_comdat() noinline comdat($group) { ret void }
define internal void @dead() {
  %x = add i8 %x, 1
  call void @dead()
  ret void
}

!named = !{!0}
!0 = !{ptr @dead, ptr @root}
