; RUN: quillon opt -passes=always-inline --verify-each -S %s

define internal i32 @inner(i32 %x) alwaysinline !dbg !4 {
  %offset = add i32 %x, 5, !dbg !8
    #dbg_value(i32 %offset, !7, !DIExpression(), !8)
  %known = call i1 @llvm.is.constant.i32(i32 %offset), !dbg !8
  %y = zext i1 %known to i32, !dbg !8
  ret i32 %y, !dbg !8
}

define internal i32 @middle(i32 %x) alwaysinline !dbg !5 {
  %y = call i32 @inner(i32 %x), !dbg !9
  %z = call i32 @without_lines(i32 %y, i32 %x), !dbg !9
  ret i32 %z, !dbg !9
}

define internal i32 @without_lines(i32 %x, i32 %y) alwaysinline {
  %z = xor i32 %x, %y
  ret i32 %z
}

; The second run also erases %offset, whose variable is then computed from %x.
; RUN: quillon opt -passes=always-inline,lower-constant-intrinsics -print-after=lower-constant-intrinsics -filter-print-funcs=outer -disable-output %s
define i32 @outer(i32 %x) !dbg !6 {
  %y = call i32 @middle(i32 %x), !dbg !10
  ret i32 %y, !dbg !10
}

define i32 @has_no_debug_information(i32 %x) {
  %y = call i32 @middle(i32 %x)
  ret i32 %y
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "inner", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "middle", file: !1, line: 10, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!6 = distinct !DISubprogram(name: "outer", file: !1, line: 20, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!7 = !DILocalVariable(name: "offset", scope: !4)
!8 = !DILocation(line: 2, scope: !4)
!9 = !DILocation(line: 11, scope: !5)
!10 = !DILocation(line: 21, scope: !6)
