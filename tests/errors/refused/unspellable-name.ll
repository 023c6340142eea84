; RUN: quillon compile -O0 --emit asm %s -o /dev/null
@"a;b" = global i8 0
