; Looks for a zero in each of ten rows.
define void @search(ptr %table, i64 %n) {
entry:
  br label %row
row:
  %i = phi i64 [0, %entry], [%i.next, %row.end]
  %start = mul i64 %i, %n
  br label %column
column:
  %j = phi i64 [0, %row], [%j.next, %look]
  %inside = icmp ult i64 %j, %n
  br i1 %inside, label %look, label %row.end
look:
  %index = add i64 %start, %j
  %address = getelementptr i8, ptr %table, i64 %index
  %byte = load i8, ptr %address
  %j.next = add i64 %j, 1
  %found = icmp eq i8 %byte, 0
  br i1 %found, label %row.end, label %column
row.end:
  %i.next = add i64 %i, 1
  %done = icmp eq i64 %i.next, 10
  br i1 %done, label %exit, label %row
exit:
  ret void
}
