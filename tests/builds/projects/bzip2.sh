# SOURCE: debian bzip2
# A plain Makefile, whose `test` compares with stored files.
make -j2 CC=quillon-cc test
