; Counts the primes below a million with the sieve of Eratosthenes.
target triple = "x86_64-unknown-linux-gnu"

@composite = internal global [1000000 x i8] zeroinitializer
@message = private constant [23 x i8] c"%ld primes below %ld.\0A\00"

declare i32 @printf(ptr, ...)

define internal void @cross_out_multiples(i64 %prime) {
entry:
  %square = mul nuw i64 %prime, %prime
  br label %test
test:
  %multiple = phi i64 [ %square, %entry ], [ %next, %mark ]
  %in_range = icmp ult i64 %multiple, 1000000
  br i1 %in_range, label %mark, label %done
mark:
  %flag = getelementptr inbounds i8, ptr @composite, i64 %multiple
  store i8 1, ptr %flag
  %next = add nuw i64 %multiple, %prime
  br label %test
done:
  ret void
}

define i32 @main() {
entry:
  br label %candidate
candidate:
  %n = phi i64 [ 2, %entry ], [ %next, %onward ]
  %count = phi i64 [ 0, %entry ], [ %new_count, %onward ]
  %flag = getelementptr inbounds i8, ptr @composite, i64 %n
  %crossed = load i8, ptr %flag
  %is_prime = icmp eq i8 %crossed, 0
  br i1 %is_prime, label %prime, label %onward
prime:
  call void @cross_out_multiples(i64 %n)
  %one_more = add i64 %count, 1
  br label %onward
onward:
  %new_count = phi i64 [ %count, %candidate ], [ %one_more, %prime ]
  %next = add nuw i64 %n, 1
  %more = icmp ult i64 %next, 1000000
  br i1 %more, label %candidate, label %done
done:
  call i32 (ptr, ...) @printf(ptr @message, i64 %new_count, i64 1000000)
  ret i32 0
}
