; Switches that become tables, bit tests, ranges and trees, and computed gotos, each feeding a phi.
target triple = "x86_64-unknown-linux-gnu"

@line = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @line, i64 %value)
  ret void
}

define internal i64 @classify(i32 %x) noinline {
entry:
  switch i32 %x, label %end [
    i32 -2147483648, label %a  i32 -3, label %b  i32 -2, label %b  i32 -1, label %b
    i32 100, label %a  i32 101, label %b  i32 102, label %c  i32 104, label %d  i32 105, label %a  i32 107, label %end
    i32 300, label %c  i32 310, label %c  i32 331, label %c  i32 363, label %c
    i32 490, label %d  i32 2147483647, label %d
  ]
a:
  br label %end
b:
  br label %end
c:
  br label %end
d:
  br label %end
end:
  %r = phi i64 [ 0, %entry ], [ 0, %entry ], [ 1, %a ], [ 2, %b ], [ 3, %c ], [ 4, %d ]
  ret i64 %r
}

define internal i64 @narrow(i8 %x) noinline {
entry:
  switch i8 %x, label %other [ i8 -128, label %end  i8 127, label %end  i8 -127, label %end  i8 3, label %end ]
other:
  br label %end
end:
  %r = phi i64 [ 1, %entry ], [ 1, %entry ], [ 1, %entry ], [ 1, %entry ], [ 0, %other ]
  ret i64 %r
}

@program = private constant [5 x ptr] [ptr blockaddress(@interpret, %add), ptr blockaddress(@interpret, %double),
  ptr blockaddress(@interpret, %add), ptr blockaddress(@interpret, %double), ptr blockaddress(@interpret, %stop)]

define internal i64 @interpret() noinline {
entry:
  br label %dispatch
dispatch:
  %pc = phi ptr [ @program, %entry ], [ %next, %add ]
  %acc = phi i64 [ 1, %entry ], [ %sum, %add ]
  %target = load ptr, ptr %pc
  %after = getelementptr ptr, ptr %pc, i64 1
  indirectbr ptr %target, [label %add, label %double, label %stop]
add:
  %next = phi ptr [ %after, %dispatch ], [ %later, %double ]
  %old = phi i64 [ %acc, %dispatch ], [ %twice, %double ]
  %sum = add i64 %old, 3
  br label %dispatch
double:
  %twice = shl i64 %acc, 1
  %again = load ptr, ptr %after
  %later = getelementptr ptr, ptr %after, i64 1
  indirectbr ptr %again, [label %add, label %stop]
stop:
  %r = phi i64 [ %acc, %dispatch ], [ %twice, %double ]
  ret i64 %r
}

define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i32 [ -10, %entry ], [ %next, %loop ]
  %hash = phi i64 [ 0, %entry ], [ %mixed, %loop ]
  %byte = trunc i32 %i to i8
  %extreme = add i32 %i, 2147483647
  %a = call i64 @classify(i32 %i)
  %b = call i64 @classify(i32 %extreme)
  %c = call i64 @narrow(i8 %byte)
  %ab = add i64 %a, %b
  %abc = add i64 %ab, %c
  %scaled = mul i64 %hash, 31
  %mixed = add i64 %scaled, %abc
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, 500
  br i1 %more, label %loop, label %end
end:
  call void @show(i64 %mixed)
  %r = call i64 @interpret()
  call void @show(i64 %r)
  ret i32 0
}
