; RUN: quillon opt -passes=function-attrs,ipsccp,argpromotion --verify-each -S %s
; RUN: quillon opt -passes=inline-last-calls --verify-each -S %s

@sink = global i32 0
@exposed_address = global ptr @exposed

define internal i32 @inner(i32 %same, i32 %varies, i32 %dead) {
  %sum = add i32 %same, %varies
  store i32 %sum, ptr @sink
  ret i32 4
}

define internal i32 @outer(i32 %same, i32 %varies, i32 %dead) {
  %r = call i32 @inner(i32 %same, i32 %varies, i32 %dead)
  ret i32 %r
}

define internal void @exposed(i32 %dead) {
  ret void
}

; Only %early and %safe can be loaded by the caller: %late may be changed by the store, or not be there at all.
define internal void @loads(ptr %early, ptr %late, ptr noalias dereferenceable(8) %safe, i1 %c) {
  %a = load i32, ptr %early
  store i32 %a, ptr @sink
  br i1 %c, label %more, label %done
more:
  %b = load i32, ptr %late
  %field = getelementptr i8, ptr %safe, i64 4
  %d = load i32, ptr %field
  %sum = add i32 %b, %d
  store i32 %sum, ptr @sink
  br label %done
done:
  ret void
}

; Once it names @sink itself, it no longer writes only through its argument.
define internal void @clears(ptr %p) noinline {
  store i32 0, ptr %p
  ret void
}

define i32 @f(i32 %x, ptr %p, ptr %q, i1 %c) {
  %a = call i32 @outer(i32 1, i32 %x, i32 %x)
  %b = call i32 @outer(i32 1, i32 2, i32 %a)
  call void @exposed(i32 3)
  call void @loads(ptr %p, ptr %p, ptr %q, i1 %c)
  call void @clears(ptr @sink)
  ret i32 %b
}
