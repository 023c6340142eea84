# -E, -S, -c and linking, with each kind of input.
mkdir src out
echo '#define TWO 2' > src/two.h
printf '#include "two.h"\nint one(void), three(void), four(void);\nint main(void) { return one() + TWO + three() + four(); }\n' > src/main.c
printf '.globl one\none: mov $1, %%eax\nret\n.section .note.GNU-stack,""\n' > one.s
sed 's/one/three/g; s/$1/$(THREE)/' one.s > three.S
echo 'define i32 @four() { ret i32 4 }' > four.ll
rest=(one.s -DTHREE=3 three.S four.ll)

says 'one\(\) \+ 2' quillon-cc -E src/main.c
same '' "$(quillon-cc -Werror -O2 -g src/main.c "${rest[@]}" -lm -Wl,-z,now 2>&1)"
fails 10 '' ./a.out
quillon-cc -c src/main.c "${rest[@]}"
quillon-cc -static main.o one.o three.o four.o -o static; fails 10 '' ./static
quillon-cc -S -O1 -g src/main.c; quillon-cc -g main.s one.o three.o four.o; fails 10 '' ./a.out
quillon-cc -c -fno-integrated-as src/main.c -o out/as.o; quillon-cc out/as.o "${rest[@]}"; fails 10 '' ./a.out
quillon-cc -flto -O2 -c src/main.c -o out/lto.o; cc out/lto.o one.o three.o four.o; fails 10 '' ./a.out
echo 'int main(void) { return 5; }' | quillon-cc -x c -; fails 5 '' ./a.out
says 'define.*@main' quillon-cc -O2 -S -emit-llvm src/main.c -o -

# The code is Quillon's, from IR that no pass of LLVM's has touched.
"${QUILLON_CLANG:-clang-22}" -O2 -Xclang -disable-llvm-passes -emit-llvm -c src/main.c
quillon compile -O2 main.bc -o out/direct.o
cmp out/direct.o out/lto.o

echo 'int four(void) { static _Thread_local int n = 4; return n++; }' > four.c
quillon-cc -shared -fPIC -O2 four.c -o libfour.so
quillon-cc -no-pie -fno-pic src/main.c one.o three.o -L. -lfour -Wl,-rpath,"$PWD"; fails 10 '' ./a.out
quillon-cc -c -ffunction-sections four.c; says '\.text\.four' readelf -SW four.o
echo 'unsigned f(unsigned a, unsigned b) { return a & ~b; }' > f.c
says andn quillon-cc -O2 -march=haswell -S f.c -o -

# Dependency files are named and written as cc's are.
quillon-cc -MMD -c src/main.c -o 'out/a b.o'; same 'out/a\ b.o: src/main.c src/two.h' "$(cat 'out/a b.d')"
quillon-cc -MMD -c src/main.c; same 'main.o: src/main.c src/two.h' "$(cat main.d)"
quillon-cc -MMD -MT x -MFy.d -c src/main.c; same 'x: src/main.c src/two.h' "$(cat y.d)"
quillon-cc -Wp,-MMD,z.d -c src/main.c -o z.o; same 'z.o: src/main.c src/two.h' "$(cat z.d)"

quillon-cc -O2 src/two.h -o two.pch; quillon-cc -O2 -include-pch two.pch -c src/main.c
cp src/main.c 'src/a "b".c'
{ printf "'src/a \"b\".c' @inner\r\n"; printf -- '-DPADDING_%d\n' {1..20000}; } > outer
echo "${rest[*]} -o from-file" > inner
quillon-cc @outer; fails 10 '' ./from-file
same '' "$(ls -A tmp)"
