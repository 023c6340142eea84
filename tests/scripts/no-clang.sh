# Without a usable front end, quillon-cc says what to install.
echo 'int x;' > a.c
mkdir bin
program=$(command -v quillon-cc)
ln -s "$program" bin/clang
fails 1 'apt install clang' env -u QUILLON_CLANG PATH="$PWD/bin" "$program" -c a.c
fails 1 'QUILLON_CLANG names nonesuch' env QUILLON_CLANG=nonesuch quillon-cc -c a.c

cat > old-clang <<'END'
#!/bin/sh
[ "$1" = -dumpversion ] && echo 14.0.6 || echo '@x = global i8* null'
END
chmod +x old-clang
fails 1 'needs clang 15 to .* is version 14.0.6' env QUILLON_CLANG=./old-clang quillon-cc -c a.c
test ! -e a.o
