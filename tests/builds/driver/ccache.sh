# Under ccache, the second compilation is a hit, with the bytes that the compiler alone writes.
export CCACHE_DIR=$PWD/ccache CCACHE_COMPILERCHECK='%compiler% --version'
printf '#include <stdio.h>\nint main(void) { puts("hello"); }\n' > a.c
touch -d yesterday a.c
quillon-cc -O2 -g -c a.c -o alone.o
for _ in miss hit; do
  rm -f a.o a.d
  ccache quillon-cc -O2 -g -MD -c a.c -o a.o
  cmp alone.o a.o
  says '^a.o: a.c' cat a.d
done
says '^direct_cache_hit.1' ccache --print-stats
