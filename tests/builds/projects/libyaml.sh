# SOURCE: debian libyaml
# Autoconf and libtool, with a static and a shared library.
autoreconf --install
./configure CC=quillon-cc
make -j2
says '# PASS: +2' make check
