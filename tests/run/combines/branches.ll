; Each way to write a condition of two parts as a select becomes two branches; and elements of 24 bytes.
; LINK: run/combines/driver.c
target triple = "x86_64-unknown-linux-gnu"

define dso_local i64 @first_implies_second(i64 %a, i64 %b, ptr %p) nounwind {
  %first = icmp ult i64 %a, %b
  %second = icmp sgt i64 %b, 42
  %c = select i1 %first, i1 %second, i1 true
  br i1 %c, label %yes, label %no
yes:
  store volatile i64 7, ptr %p
  ret i64 %a
no:
  ret i64 %b
}

define dso_local i64 @second_without_first(i64 %a, i64 %b, ptr %p) nounwind {
  %first = icmp ult i64 %a, %b
  %second = icmp sgt i64 %b, 42
  %c = select i1 %first, i1 false, i1 %second
  br i1 %c, label %yes, label %no
yes:
  store volatile i64 7, ptr %p
  ret i64 %a
no:
  ret i64 %b
}

define dso_local i64 @wide_element(i64 %a, i64 %b, ptr %p) nounwind {
  %index = and i64 %a, 1
  %at = getelementptr [3 x i64], ptr %p, i64 %index
  %value = load i64, ptr %at
  %offset = mul i64 %b, 20
  %r = add i64 %value, %offset
  ret i64 %r
}

@cases = constant [4 x ptr] [ptr @first_implies_second, ptr @second_without_first, ptr @wide_element, ptr null]
