# DWARF as binutils read it. `cargo xtask debug` has the checks that need gdb.
cat > a.ll <<'END'
@count = thread_local global i32 5, !dbg !20
declare i32 @getpid()

define internal i32 @twice(i32 %x) alwaysinline !dbg !10 {
    #dbg_value(i32 %x, !11, !DIExpression(), !12)
  %ignored = call i32 @getpid(), !dbg !12
  %sum = add i32 %x, %x, !dbg !12
  ret i32 %sum, !dbg !12
}

define i32 @main(i32 %argc) !dbg !5 {
  %doubled = call i32 @twice(i32 %argc), !dbg !7
  %result = sub i32 %doubled, 2, !dbg !8
  ret i32 %result, !dbg !8
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, globals: !{!20})
!1 = !DIFile(filename: "odd \22name\22\0A.c", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!4 = !DISubroutineType(types: !{!3, !3})
!5 = distinct !DISubprogram(name: "main", file: !1, line: 10, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!7 = !DILocation(line: 11, scope: !5)
!8 = !DILocation(line: 12, scope: !5)
!10 = distinct !DISubprogram(name: "twice_as_much", file: !1, line: 2, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!11 = !DILocalVariable(name: "x", arg: 1, scope: !10, file: !1, line: 2, type: !3)
!12 = !DILocation(line: 3, scope: !10)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "count", scope: !0, file: !1, line: 1, type: !3)
END
for level in -O0 -O2; do
  quillon compile $level a.ll -o object.o
  quillon compile $level a.ll --emit asm -o text.s
  cc -c text.s -o text.o
  for object in object.o text.o; do
    cc $object -o a && ./a
    call=$(objdump -d --disassemble=main a | sed -n 's/^ *\([0-9a-f]*\):.*call.*getpid.*/\1/p')
    same 'twice_as_much .c:3 main .c:11' "$(echo $(addr2line -f -i -e a "$call" | grep -v odd))"
    says 'DW_OP_const8u: 0; DW_OP_GNU_push_tls_address' readelf --debug-dump=info a
    says 'DW_OP_reg5' readelf --debug-dump=info,loc a
  done
  quillon compile $level a.ll --strip-debug -o bare.o
  same '' "$(readelf -S bare.o | sed -n /debug/p)"
  same "$(objdump -dr object.o | tail -n +3)" "$(objdump -dr bare.o | tail -n +3)"
done

# Metadata is not verified, so nonsense must not stop a compilation.
while read -r edit; do
  sed "$edit" a.ll > odd.ll
  quillon compile -O0 odd.ll -o odd.o
  quillon compile -O2 odd.ll -o odd.o
done <<'END'
s/^!3 = .*/!3 = distinct !DICompositeType(tag: DW_TAG_variant_part, scope: !3, elements: !{!3, !4, null}, discriminator: !3)/
s/^!3 = .*/!3 = distinct !DITemplateValueParameter(tag: DW_TAG_GNU_template_parameter_pack, value: !{!3})/
s/^!12 = .*/!12 = distinct !DILocation(line: 3, scope: !10, inlinedAt: !12)/
s/^!7 = .*/!7 = !DILocation(line: 1, scope: !9)\n!9 = distinct !DILexicalBlock(scope: !9)/
s/^!8 = .*/!8 = !DILocation(line: 1, scope: !2)/
s/!11, !DIExpression()/!11, !DIExpression(DW_OP_LLVM_arg, 7, DW_OP_LLVM_fragment, 18446744073709551615, 9)/
s/name: "x"/name: "x\\00y, at some length"/
END
