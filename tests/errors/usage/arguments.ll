; RUN: quillon compile -O7 %s -o /dev/null
; RUN: quillon opt -O2 -passes=no-op-module %s
; RUN: quillon opt -passes=function(no-op-function %s
; RUN: quillon opt -opt-nonesuch %s
; RUN: quillon llc -j0 %s -o /dev/null
; RUN: quillon opt no-such-file.ll
; RUN: quillon opt %s -o no-such-folder/out.ll
