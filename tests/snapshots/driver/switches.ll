; RUN: quillon opt -S %s
; RUN: quillon opt -passes=function(no-op-function),no-op-module,no-op-function -opt-bisect-limit=2 -disable-output %s
; RUN: quillon opt -passes=no-op-function -print-after=no-op-function -filter-print-funcs=diamond -disable-output %s
; RUN: quillon opt -passes=print<domtree>,print<postdomtree> --verify-each -disable-output %s

define i32 @diamond(i1 %c) {
  br i1 %c, label %left, label %join
left:
  br label %join
join:
  %x = phi i32 [ 1, %left ], [ 2, %0 ]
  ret i32 %x
}

define void @untouched() noinline optnone {
  ret void
}
