@hello = constant [6 x i8] c"hello\00"
@line = constant [4 x i8] c"%s\0A\00"

define i64 @strings(ptr %p) {
  %a = call ptr @strchr(ptr @hello, i32 108)
  %b = call i64 @strlen(ptr %a)
  %c = call ptr @strcpy(ptr %p, ptr @hello)
  %d = call i32 (ptr, ...) @printf(ptr @line, ptr %c)
  ret i64 %b
}

define i1 @small_comparison(ptr %p, ptr %q) {
  %a = call i32 @memcmp(ptr %p, ptr %q, i64 4)
  %b = icmp eq i32 %a, 0
  ret i1 %b
}

define i32 @result_is_used(ptr %p) {
  %a = call i32 (ptr, ...) @printf(ptr @line, ptr %p)
  ret i32 %a
}

define i64 @not_builtin_here() {
  %a = call i64 @strlen(ptr @hello) nobuiltin
  ret i64 %a
}

define i64 @no_builtins_at_all() "no-builtins" {
  %a = call i64 @strlen(ptr @hello)
  ret i64 %a
}

define void @test_before_free(ptr %p) minsize {
entry:
  %null = icmp eq ptr %p, null
  br i1 %null, label %exit, label %release
release:
  call void @free(ptr nonnull %p)
  br label %exit
exit:
  ret void
}

declare i64 @strlen(ptr)
declare ptr @strchr(ptr, i32)
declare ptr @strcpy(ptr, ptr)
declare i32 @memcmp(ptr, ptr, i64)
declare i32 @printf(ptr, ...)
declare void @free(ptr)
