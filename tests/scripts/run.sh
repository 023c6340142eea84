# `quillon run` gives a program its arguments, libraries, exit handlers, status and signals.
cat > echo.ll <<'END'
@format = constant [4 x i8] c"%s|\00"
@bye = constant [4 x i8] c"bye\00"
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @end, ptr null }]
declare i32 @printf(ptr, ...)
define void @end() { call i32 (ptr, ...) @printf(ptr @bye)  ret void }
define i32 @main(i32 %count, ptr %words) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %words, %entry ], [ %next, %print ]
  %word = load ptr, ptr %at
  %done = icmp eq ptr %word, null
  br i1 %done, label %end, label %print
print:
  call i32 (ptr, ...) @printf(ptr @format, ptr %word)
  %next = getelementptr ptr, ptr %at, i64 1
  br label %loop
end:
  ret i32 %count
}
END
fails 1 '^echo.ll\|bye$' quillon run echo.ll
fails 6 '^echo.ll\|-O0\|--help\|@a b\|--\|\|bye$' quillon run -O 1 -j 1 -verify-each echo.ll -O0 --help '@a b' -- ''
fails 2 '^-\|-x\|bye$' quillon run - -- -x < echo.ll
fails 2 '^echo.ll\|-x\|bye$' quillon run -O0 -- echo.ll -x

echo 'int answer(void) { return 42; }' | cc -shared -fPIC -x c - -o libanswer.so
echo 'declare i32 @answer()  define i32 @main() { %a = call i32 @answer()  ret i32 %a }' > ask.ll
fails 1 'nothing defines `answer`' quillon run ask.ll
fails 42 '' quillon run --load libanswer.so ask.ll
fails 1 'cannot load libnone.so' quillon run --load libnone.so ask.ll
fails 2 'FILE' quillon run --load libanswer.so
fails 1 '`main`: the module exports no such function' quillon run - <<< '@x = global i8 0'

# SIGPIPE ends the program, as it would an executable.
fails 141 '' quillon run - <<< 'declare i32 @raise(i32)  define i32 @main() { call i32 @raise(i32 13)  ret i32 0 }'
