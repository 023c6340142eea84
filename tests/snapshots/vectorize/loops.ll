; RUN: quillon opt -passes=loop-vectorize --verify-each --remarks -S %s

; Walks down, so no lane is turned round; the comparison is wider than the subtraction.
define void @slide_down(ptr %end, i32 %count, i32 %by) {
entry:
  %short = trunc i32 %by to i16
  br label %loop
loop:
  %at = phi ptr [ %end, %entry ], [ %before, %loop ]
  %left = phi i32 [ %count, %entry ], [ %fewer, %loop ]
  %before = getelementptr inbounds i16, ptr %at, i64 -1
  %old = load i16, ptr %before
  %wide = zext i16 %old to i32
  %stays = icmp uge i32 %wide, %by
  %lower = sub i16 %old, %short
  %new = select i1 %stays, i16 %lower, i16 0
  store i16 %new, ptr %before
  %fewer = add i32 %left, -1
  %again = icmp ne i32 %fewer, 0
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  ret void
}

; The bytes are added in words, after a check that the two arrays are far enough apart.
define void @halve_sum(ptr %out, ptr %in, i8 %other) {
entry:
  %y = zext i8 %other to i32
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr inbounds i8, ptr %in, i64 %i
  %byte = load i8, ptr %from
  %x = zext i8 %byte to i32
  %sum = add nuw nsw i32 %x, %y
  %half = lshr i32 %sum, 1
  %narrow = trunc i32 %half to i8
  %to = getelementptr inbounds i8, ptr %out, i64 %i
  store i8 %narrow, ptr %to
  %next = add nuw i64 %i, 1
  %again = icmp ne i64 %next, 64
  br i1 %again, label %loop, label %done, !llvm.loop !2
done:
  ret void
}

; Nothing is left of the loop.
define i64 @count_zeros(ptr %in) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %count = phi i64 [ 0, %entry ], [ %more, %loop ]
  %from = getelementptr inbounds i8, ptr %in, i64 %i
  %byte = load i8, ptr %from
  %is = icmp eq i8 %byte, 0
  %one = zext i1 %is to i64
  %more = add i64 %count, %one
  %next = add nuw i64 %i, 1
  %again = icmp ne i64 %next, 16
  br i1 %again, label %loop, label %done
done:
  ret i64 %more
}

; The product gets a counter of its own.
define void @triples(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %low = trunc i64 %i to i32
  %triple = mul i32 %low, 3
  %to = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %triple, ptr %to
  %next = add nuw i64 %i, 1
  %again = icmp ne i64 %next, 400
  br i1 %again, label %loop, label %done, !llvm.loop !3
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.interleave.count", i32 1}
!2 = distinct !{!2, !1}
!3 = distinct !{!3, !1}
