# Idioms of inline assembly in C headers, compression libraries, C libraries and Rust's standard library.
	xchgq %rbx, %rsi; cpuid; xchgq %rbx, %rsi
	pushfq; pushf; popf; popq %rax; push $1; pushq $0x200000; push (%rax); pop 8(%rsp)
	.byte 0x0f, 0x01, 0xd0
	cmp %ecx, %edx
	cmova %rsi, %rdi; cmovnzl (%rax), %eax; setz %al; setnaeb 3(%rdi); sete (%rax)
	rep; nop
	rep bsf %eax, %eax
	rep ret
	lock; xaddl %eax, (%rdi)
	lock cmpxchg16b (%rsi)
	lock orl $0, (%rsp)
	repe movsb (%rsi), (%rdi)
	rep stosq %rax, %es:(%rdi)
	rep stos %al, (%rdi); repne scasb; movsl; cld; lodsb %fs:(%rsi), %al
	mulq %rcx; divq 8(%rbp); imul $10, %eax; imul $1000, (%rax), %r9; imull %ecx
	sal $3, %eax; salq %rax; shr %edx; rorw $8, %ax; shld %rax, %rdx; shrdl $4, %eax, (%rdx); sarb %cl, (%rax)
	test (%rax), %ecx; xchg (%rax), %cl; xchg %ax, %cx; xchg %eax, %eax; btsq $63, (%rdi); bswapl %r8d
	movq $1, %rax; mov $0x123456789, %rax; mov $0xffffffff, %rcx; movabs $1, %r11; movl $-1, %eax
	movzbl %ah, %eax; movzwq (%rax), %rax; movslq %eax, %rax; movsx %al, %ecx; movsx %eax, %rcx; movzx %ax, %ecx
	cltq; cqto; cdq; cwtl; int $3; int $0x80; ud2a; leave; retq; ret $8; enter $16, $1
	mov %fs:0x28, %rax; mov %fs, %ax; mov %eax, %gs; mov (,%rcx,8), %rax; mov (1+2)*4(%rax,%rcx), %al
	lea 0xd76aa478(%eax,%ecx), %eax; lea -1(%rdi,%rsi,), %esi; nopw 0(%rax,%rax,1); nopl (%rax)
	inb (%dx), %al; outl %eax, %dx; in $0x60, %al; outsb; rdrand %rax; crc32b %al, %eax; crc32 %rax, %rcx
	jmp *%rax; call *8(%rax); notrack jmp *(%rax,%rcx,8); jmp *table; callq *%r11
	MOVL $'a', %EAX; movb $'\n', %al; addl $~3 & 0xff, %eax; sub $-128, %rsp; cmp $0b101, %al; or $017, %ecx
	movd %rax, %xmm0; movq %xmm1, %rax; movd %xmm0, (%rax); movq (%rax), %xmm9; movq %xmm0, %xmm1
	cvtsi2sd %rax, %xmm0; cvtsi2sdl (%rax), %xmm0; cvttsd2siq %xmm0, %rax; pmovmskb %xmm0, %eax
	cmpltps %xmm1, %xmm0; vcmpge_oqpd %ymm2, %ymm1, %ymm0; pclmulhqlqdq %xmm1, %xmm0; pshufd $0x4e, %xmm0, %xmm1
	blendvps %xmm1, %xmm2; pblendvb %xmm0, %xmm1, %xmm2; sha256rnds2 %xmm1, %xmm2; vmovdqa %ymm8, %ymm0
	fldt 8(%rsp); fildq (%rax); fistpll (%rax); fadd %st(1); faddp; fsubp; fsubrp %st, %st(2); fdiv %st, %st(3)
	fxch; fucomip %st(1), %st; fcomi %st(2); fucom; fstp %st(0); fnstsw; fstsw %ax; fstcw (%rax); finit; fwait

1:	dec %ecx
	jnz 1b
	jz 1f
	loop 1b; jrcxz 1f; jecxz 1f
	.skip 100, 0x90
1:	jmp 1b
	jc 2f
	.skip 128, 0x90
2:	call 2b
	call function; call function@PLT; jmp function; jne function
	lea 2b(%rip), %rax; lea data+4(%rip), %rax; cmpb $1, data(%rip); movl $5, data-8(%rip)
	mov data@GOTPCREL(%rip), %rax; add data@GOTPCREL(%rip), %ecx; call *function@GOTPCREL(%rip)
	pushq data@GOTPCREL(%rip)
	mov counter@GOTTPOFF(%rip), %rax; mov %fs:counter@TPOFF, %eax; lea counter@dtpoff(%rax), %rax
	data16 lea counter@tlsgd(%rip), %rdi
	.value 0x6666; rex64; call __tls_get_addr@PLT
	mov $data, %eax; mov $data, %rax; movabs $data+1, %rax; mov data(,%rax,4), %eax; movabs $data@GOTOFF, %rax
	mov $(3f - 2b), %eax; lea _GLOBAL_OFFSET_TABLE_(%rip), %rbx
3:	.pushsection fixups, "a"
	.long 2b - ., 3b - 2b, function - .
	.quad 3b
	.popsection

	vpcmpltud (%rdi){1to16}, %zmm1, %k2 {%k3}; vpcmpneqb %ymm20, %ymm1, %k1; vpcmpeqq %zmm0, %zmm1, %k1
	vmovdqu8 64(%rsi), %zmm17 {%k1} {z}; vcmpltps {sae}, %zmm0, %zmm1, %k1; vcvtpd2ps (%rax){1to4}, %xmm0
	{evex} vpaddd %xmm0, %xmm1, %xmm2; {vex} vpdpbusd %ymm0, %ymm1, %ymm2; vpdpbusd %ymm0, %ymm1, %ymm2
