# Under make, threads need tokens, and every token comes back.
for n in {1..600}; do echo "int f$n(int *p, int n) { int s = 0; while (n--) s += p[n] * $n; return s; }"; done > a.c
cat > Makefile <<'END'
a.o: ; +QUILLON_FLAGS=-j4 quillon-cc -O2 -c a.c -o $@
b.o: ; quillon-cc -O2 -c a.c -o $@
END
same '' "$(make -s -j3 a.o b.o 2>&1)"
cmp a.o b.o
mkfifo tokens
exec 7<> tokens
printf ab >&7
MAKEFLAGS="-j3 --jobserver-auth=fifo:$PWD/tokens" quillon-cc -O2 -c a.c -o c.o
read -r -t 5 -N 2 -u 7 left
[[ $left == ab || $left == ba ]]
MAKEFLAGS="-j3 --jobserver-auth=7,7" quillon-cc -O2 -c a.c -o d.o
cmp a.o c.o; cmp a.o d.o
