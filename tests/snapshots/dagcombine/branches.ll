; The code of a program that is also run.
; RUN: quillon llc -O2 run/combines/branches.ll -o -
