; RUN: quillon opt -passes=early-cse --verify-each -S %s

declare void @use(...)
declare i32 @pure(i32) nounwind willreturn memory(none)
declare i32 @reads(ptr captures(none)) nounwind willreturn memory(argmem: read)

define void @commuted_and_weakened(i32 %a, i32 %b) {
  %sum = add nuw nsw i32 %a, %b
  %same = add nsw i32 %b, %a
  %less = icmp slt i32 %a, %b
  %greater = icmp sgt i32 %b, %a
  %difference = sub i32 %a, %b
  %other = sub i32 %b, %a
  call void (...) @use(i32 %sum, i32 %same, i1 %less, i1 %greater, i32 %difference, i32 %other)
  ret void
}

define i32 @only_where_it_dominates(i1 %c, i32 %a) {
entry:
  br i1 %c, label %then, label %join
then:
  %x = mul i32 %a, %a
  br label %join
join:
  %p = phi i32 [ %x, %then ], [ 1, %entry ]
  %q = phi i32 [ 1, %entry ], [ %x, %then ]
  %y = mul i32 %a, %a
  call void (...) @use(i32 %p, i32 %q)
  ret i32 %y
}

define void @calls(i32 %a, ptr noalias %p, ptr %q) {
  %x = call i32 @pure(i32 %a)
  %r = call i32 @reads(ptr %p)
  store i32 0, ptr %q
  %y = call i32 @pure(i32 %a)
  %s = call i32 @reads(ptr %p)
  store i32 0, ptr %p
  %changed = call i32 @reads(ptr %p)
  call void (...) @use(i32 %x, i32 %y, i32 %r, i32 %s, i32 %changed)
  ret void
}

define void @promises_of_the_first_load(ptr %p, ptr %q) {
  %a = load ptr, ptr %p, !nonnull !0
  %b = load ptr, ptr %p
  %c = load ptr, ptr %q, !nonnull !0, !noundef !0
  %d = load ptr, ptr %q
  call void (...) @use(ptr %a, ptr %b, ptr %c, ptr %d)
  ret void
}

define void @volatile_and_atomic_stay(ptr %p, ptr noalias %flag) {
  %a = load volatile i32, ptr %p
  %b = load volatile i32, ptr %p
  %c = load i32, ptr %p
  %acquired = load atomic i32, ptr %flag acquire, align 4
  %d = load i32, ptr %p
  call void (...) @use(i32 %a, i32 %b, i32 %c, i32 %d)
  ret void
}

!0 = !{}
