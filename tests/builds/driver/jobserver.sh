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
for place in "fifo:$PWD/tokens" 7,7; do
  printf 'a%0999d' 0 >&7
  QUILLON_FLAGS=-j2 MAKEFLAGS="-j --jobserver-auth=$place" quillon-cc -O2 -c a.c -o c.o
  cmp a.o c.o
  # The first token has been taken, and put back behind the others.
  read -r -t 60 -N 1000 -u 7 left
  [[ $left == 0*a* ]]
done
