# Errors, refusals and questions.
echo 'int f(void) { return 1; }' > good.c
echo 'int f(void) { return x; }' > bad.c
fails 1 'bad.c:1:22: error' quillon-cc -c bad.c good.c
test -e good.o -a ! -e bad.o
fails 1 'undefined reference to .main' quillon-cc good.c
test ! -e a.out
for flag in -fsanitize=address -fsanitize=undefined --coverage -fprofile-generate -pg -mcmodel=large; do
  fails 1 "\`$flag\` is not supported" quillon-cc $flag -c good.c -o refused.o
done
fails 1 'i386.* is not supported' quillon-cc -m32 -c good.c -o refused.o
test ! -e refused.o
fails 1 'unknown argument' quillon-cc -fno-such-flag -c good.c
fails 1 'no such file' quillon-cc -c missing.c
fails 1 'no input files' quillon-cc
fails 2 'one for each input' quillon-cc -c good.c bad.c -o both.o
fails 2 'both an input and the output' quillon-cc good.c -o ./good.c
echo @loop > loop
fails 2 'includes itself' quillon-cc @loop

says 'Back end: quillon' quillon-cc --version
says x86_64 quillon-cc -dumpmachine
says libgcc quillon-cc -print-libgcc-file-name
same '' "$(ls -A tmp)"
