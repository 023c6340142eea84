; RUN: quillon opt -passes=globalopt,elim-avail-extern,globaldce,constmerge --verify-each -S %s

$group = comdat any

@never_written = internal global [2 x i32] [i32 1, i32 2]
@never_read = internal global i32 0
@only_reset = internal global i32 5
@escapes = internal global i32 0
@volatile = internal global i32 0
@text = private unnamed_addr constant [3 x i8] c"ab\00", align 1
@same_text = private unnamed_addr constant [3 x i8] c"ab\00", align 4
@significant = private constant [3 x i8] c"ab\00"
@pointer = private unnamed_addr constant ptr getelementptr (i8, ptr @text, i64 1)
@same_pointer = private unnamed_addr constant ptr getelementptr (i8, ptr @same_text, i64 1)
@used_member = linkonce_odr global i8 0, comdat($group)
@unused_member = linkonce_odr global i8 0, comdat($group)
@cycle = internal global ptr @cycle
@other_name = alias void (), ptr @target

declare void @take(...)
declare void @unused()

define void @target() {
  ret void
}

define available_externally void @borrowed() {
  call void @unused()
  ret void
}

define void @f(i64 %i) {
  %p = getelementptr i32, ptr @never_written, i64 %i
  %x = load i32, ptr %p
  store i32 %x, ptr @never_read
  store i32 5, ptr @only_reset
  %y = load i32, ptr @only_reset
  store volatile i32 %y, ptr @volatile
  call void (...) @take(i32 %x, ptr @escapes, ptr @significant, ptr @pointer, ptr @same_pointer, ptr @used_member)
  call void @other_name()
  call void @borrowed()
  ret void
}
