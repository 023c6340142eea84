define i32 @run_known_branch(i32 %x, i32 %y) {
entry:
  %small = icmp ult i32 %x, 10
  %large = xor i1 %small, true
  %only_there = mul i32 %y, %y
  br i1 %large, label %exit, label %again, !prof !0
again:
  %huge = icmp ugt i32 %x, 100
  %sum = add i32 %only_there, %x
  br i1 %huge, label %loop, label %exit
loop:
  %i = phi i32 [ 0, %again ], [ %next, %loop ]
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %y
  br i1 %done, label %exit, label %loop
exit:
  %result = phi i32 [ 0, %entry ], [ %sum, %again ], [ %next, %loop ]
  ret i32 %result
}

define i32 @run_dead_irreducible_cycle(i32 %x, i1 %c) {
entry:
  br i1 true, label %exit, label %fork
fork:
  br i1 %c, label %left, label %right
left:
  %a = phi i32 [ %x, %fork ], [ %d, %right ]
  %b = add i32 %a, 1
  br label %right
right:
  %e = phi i32 [ %x, %fork ], [ %b, %left ]
  %d = add i32 %e, 1
  br i1 %c, label %left, label %exit
exit:
  %result = phi i32 [ %x, %entry ], [ %d, %right ]
  ret i32 %result
}

define i32 @run_phis(i1 %c, i8 %x, i8 %y) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = zext i8 %x to i32
  br label %join
right:
  %b = zext i8 %y to i32
  br label %join
join:
  %wide = phi i32 [ %a, %left ], [ %b, %right ]
  %tag = phi i32 [ 1, %left ], [ 2, %right ]
  %was_left = icmp eq i32 %tag, 1
  %result = select i1 %was_left, i32 %wide, i32 7
  ret i32 %result
}

define i32 @run_switch(i8 %x) {
entry:
  %a = zext i8 %x to i32
  %b = add i32 %a, -1
  switch i32 %b, label %other [ i32 0, label %one
                                i32 254, label %one ]
one:
  ret i32 1
other:
  ret i32 0
}

define ptr @assumptions(ptr %p, i1 %c) {
entry:
  %a = load ptr, ptr %p
  %b = icmp ne ptr %a, null
  call void @llvm.assume(i1 %b)
  br i1 %c, label %impossible, label %exit
impossible:
  store i8 0, ptr %a
  call void @llvm.assume(i1 false)
  br label %exit
exit:
  ret ptr %a
}

define i1 @run_widened_truth(i8 %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %byte = phi i8 [ 1, %entry ], [ %wide, %loop ]
  %old = trunc nuw i8 %byte to i1
  %differs = icmp ne i8 %i, %n
  %all = and i1 %old, %differs
  %wide = zext i1 %all to i8
  %next = add i8 %i, 1
  %again = icmp ult i8 %next, 9
  br i1 %again, label %loop, label %exit
exit:
  ret i1 %all
}

define i8 @run_assumed_complement(i8 %x, i8 %y) {
  %c = icmp eq i8 %x, %y
  %r = select i1 %c, i8 7, i8 %x
  %not = xor i1 %c, true
  call void @llvm.assume(i1 %not)
  ret i8 %r
}

!0 = !{!"branch_weights", i32 1, i32 99}
