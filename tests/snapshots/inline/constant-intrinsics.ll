; RUN: quillon opt -passes=lower-constant-intrinsics --verify-each --stats -S %s

@table = global [10 x i32] zeroinitializer
@weak = weak global [10 x i32] zeroinitializer
@incomplete = external global [0 x i32]

declare ptr @calloc(i64, i64) allocsize(0, 1)
declare void @sizes(...)
declare void @not_defined_anywhere()

define void @objects(i1 %c, ptr %unknown, ptr byval(i16) %copy) {
  %small = alloca [8 x i8]
  %heap = call ptr @calloc(i64 3, i64 7)
  %either = select i1 %c, ptr %small, ptr %heap
  %inside = getelementptr i8, ptr %either, i64 2
  %before = getelementptr i8, ptr %small, i64 -1
  %most = call i64 @llvm.objectsize.i64.p0(ptr %inside, i1 false, i1 true, i1 false)
  %least = call i64 @llvm.objectsize.i64.p0(ptr %inside, i1 true, i1 true, i1 false)
  %outside = call i64 @llvm.objectsize.i64.p0(ptr %before, i1 false, i1 true, i1 false)
  %global = call i64 @llvm.objectsize.i64.p0(ptr getelementptr (i32, ptr @table, i64 1), i1 false, i1 true, i1 false)
  %replaceable = call i64 @llvm.objectsize.i64.p0(ptr @weak, i1 false, i1 true, i1 false)
  %declared = call i64 @llvm.objectsize.i64.p0(ptr @incomplete, i1 false, i1 true, i1 false)
  %argument = call i64 @llvm.objectsize.i64.p0(ptr %unknown, i1 true, i1 true, i1 false)
  %by_value = call i64 @llvm.objectsize.i64.p0(ptr %copy, i1 false, i1 true, i1 false)
  %null = call i64 @llvm.objectsize.i64.p0(ptr null, i1 false, i1 false, i1 false)
  call void (...) @sizes(i64 %most, i64 %least, i64 %outside, i64 %global, i64 %replaceable, i64 %declared, i64 %argument, i64 %by_value, i64 %null)
  ret void
}

; `if (__builtin_constant_p(n) && n > 3)`, with a loop on the dead side, as clang writes it.
define void @short_circuit(i32 %n, i1 %again) noinline optnone {
entry:
  %known = call i1 @llvm.is.constant.i32(i32 %n)
  br i1 %known, label %second, label %join
second:
  %large = icmp sgt i32 %n, 3
  br i1 %again, label %second, label %join
join:
  %both = phi i1 [ false, %entry ], [ %large, %second ]
  br i1 %both, label %bad, label %done
bad:
  call void @not_defined_anywhere()
  br label %done
done:
  ret void
}
