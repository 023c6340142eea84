	.file "x.c"
	.text
	.globl entry, "two words", answer, second_name
	.type entry, @function
	.p2align 4
entry:	ret
	.balign 4
"two words": nop
	.p2align 3,,2
	.align 8, 0xCC
	.size entry, . - entry
	.set second_name, entry + 1
	answer = 6 * 7
	.weak fallback
	.hidden fallback
fallback: call entry; call second_name; jmp fallback; .nops 5
	.set nearby, 1f
	jmp nearby
1:	mov $later, %eax
	.equ later, 0x12345

	.data
	.byte 1, -1, 255, 'a', 1 + 2 * 3, 1 | 2 + 4, 1 << 2 + 1, 7 / 2, -7 % 4, 3 > 2, 2 == 3, !0, 1 && 2, ~1
	.short 0x1234; .long -2, answer; .quad entry + 8, 0xffffffffffffffff, -1 >> 60, second_name
	.ascii "a;#b\n\0\x41\101\"", "c" /* a comment
	over two lines */
	.asciz "é", ""
	.zero 3; .skip 2, 7; .fill 3, 2, 0x0102; .fill 2; .fill 1, 8, -1
	.float 1.5, -2e3; .double 0.1
	.uleb128 300, 2f - 1f; .sleb128 -200, 1f - 2f
1:	.skip 5000, 1
2:	.skip 4f - 3f, 9
	.org 5200, 2
	. = . + 3
3:	.byte 0, 0
4:
	.set step, 0
	.rept 3
	.byte step
	.rept 2; .byte 0xEE; .endr
	.set step, step + 1
	.endr
	.irp value, 1, 2 + 3, 4; .byte \value; .endr
	.irpc digit, 789; .byte \digit; .endr
	.macro pair first:req, second=9
	.byte \first, \second
name\@: .long name\@
	.endm
	pair 1; pair 2 3; pair second=5, first=4
	.macro count_down n, rest:vararg
	.if \n == 0
	.byte \rest
	.exitm
	.endif
at_\n\()_end: .byte \n
	.endm
	count_down 0, 1, 2; count_down 3
	.macro run statements; \statements; .endm
	run ".byte 1; .byte 2"
	.purgem run
	.ifdef missing; .error "no"; .elseif answer > 1; .byte 1; .else; .byte 2; .endif
	.if 0; .if 1; not assembly; .else; nor this; .endif; .endif
	.ifndef missing; .ifc a,a; .ifnb x; .byte 3; .endif; .endif; .endif

	.section .rodata.str1.1, "aMS", @progbits, 1
	.string "text"
	.previous
	.byte 4
	.section .text.shared, "axG", @progbits, shared, comdat
	ret
	.pushsection .note.probe, "?", "note"
	.balign 4
	.4byte 992f - 991f
991:	.asciz "probe"
992:	.popsection
	.section .init_array, "aw"
	.quad entry
	.section .tbss, "awT", @nobits
	.zero 8
	.bss
	.balign 64
	.zero 1 << 32
	.comm shared_space, 24, 8
	.section .note.GNU-stack, "", @progbits
