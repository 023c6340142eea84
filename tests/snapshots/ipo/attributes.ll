; RUN: quillon opt -passes=inferattrs,function-attrs --verify-each -S %s

@global = global ptr null

declare ptr @malloc(i64)
declare void @unknown()

define void @copies(ptr %to, ptr %from, ptr %unused) {
  %x = load i32, ptr %from
  store i32 %x, ptr %to
  ret void
}

define i32 @only_its_own_stack() {
  %slot = alloca i32
  call void @copies(ptr %slot, ptr %slot, ptr @global)
  ret i32 0
}

define void @keeps(ptr %p) {
  store ptr %p, ptr @global
  ret void
}

; The recursion writes to the global, and may not end.
define void @passes_a_global_to_itself(ptr %p) {
  store i8 0, ptr %p
  call void @passes_a_global_to_itself(ptr @global)
  ret void
}

define ptr @allocates(i64 %size) {
  %p = call ptr @malloc(i64 %size)
  ret ptr %p
}

define ptr @allocates_and_keeps(i64 %size) {
  %p = call ptr @malloc(i64 %size)
  store ptr %p, ptr @global
  ret ptr %p
}

define void @spins() {
  br label %loop
loop:
  br label %loop
}

define i32 @volatile_read(ptr %p) {
  %x = load volatile i32, ptr %p
  ret i32 %x
}

; Another copy may have been optimised less.
define linkonce_odr void @inexact(ptr %p) {
  ret void
}

define void @calls_anything() {
  call void @unknown()
  ret void
}
