; RUN: quillon opt -passes=jump-threading,correlated-propagation,sccp,adce --verify-each -S %s

declare void @effect(i32)

; The tag of an option is tested right after it is made.
define void @option(i1 %c, i32 %x) {
entry:
  br i1 %c, label %some, label %join
some:
  call void @effect(i32 0)
  br label %join
join:
  %tag = phi i8 [ 1, %some ], [ 0, %entry ]
  %is.none = icmp eq i8 %tag, 0
  br i1 %is.none, label %done, label %use
use:
  call void @effect(i32 %x)
  br label %done
done:
  ret void
}

define i64 @bounded(i32 %x) {
entry:
  %is.small = icmp ult i32 %x, 100
  br i1 %is.small, label %small, label %other
small:
  %third = sdiv i32 %x, 3
  %is.less = icmp slt i32 %third, 34
  %chosen = select i1 %is.less, i32 %third, i32 -1
  %wide = sext i32 %chosen to i64
  ret i64 %wide
other:
  ret i64 0
}

define i32 @constant_around_a_loop(i1 %c) {
entry:
  br label %loop
loop:
  %x = phi i32 [ 1, %entry ], [ %square, %loop ]
  %unused = phi i32 [ 0, %entry ], [ %next, %loop ]
  %square = mul i32 %x, %x
  %next = add i32 %unused, 1
  br i1 %c, label %loop, label %exit
exit:
  ret i32 %square
}
