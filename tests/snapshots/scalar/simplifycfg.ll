; RUN: quillon opt -passes=simplifycfg<switch-to-lookup> --verify-each -S %s

declare void @effect()
declare i32 @personality(...)

define i32 @diamond(i1 %c, i32 %x) {
entry:
  br i1 %c, label %more, label %less
more:
  %a = add i32 %x, 1
  br label %join
less:
  %b = sub i32 %x, 2
  br label %join
join:
  %result = phi i32 [ %a, %more ], [ %b, %less ]
  ret i32 %result
}

define i32 @chain_to_table(i32 %x) {
entry:
  %is.1 = icmp eq i32 %x, 1
  br i1 %is.1, label %one, label %rest
rest:
  switch i32 %x, label %join [ i32 2, label %two i32 3, label %three ]
one:
  br label %join
two:
  br label %join
three:
  br label %join
join:
  %result = phi i32 [ 70, %one ], [ 11, %two ], [ 42, %three ], [ 0, %rest ]
  ret i32 %result
}

define void @idle_cleanup() personality ptr @personality {
entry:
  invoke void @effect() to label %done unwind label %pad
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
done:
  ret void
}
