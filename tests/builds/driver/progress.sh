# A terminal shows a line for work that lasts, and is clean afterwards. Here a stopped process makes it last.
for n in {1..1500}; do echo "int f$n(int *p, int n) { int s = 0; while (n--) s += p[n] * $n; return s; }"; done > a.c
quillon-cc -O2 -S -emit-llvm a.c
cat > slow <<'END'
quillon compile -j1 --verify-each a.ll -o a.o &
while kill -STOP $! 2>/dev/null; do sleep 0.1; kill -CONT $!; [ "$(grep -c % screen)" = 0 ] || break; sleep 0.005; done
wait $!
END
TERM=xterm script --flush --quiet --return --command 'stty cols 80; bash slow' screen > /dev/null
says '(Reading|Optimising|Generating) \[.*\] +[0-9]+% a.ll' cat screen
same '' "$(quillon compile a.ll -o a.o 2>&1)"
