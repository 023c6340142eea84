.intel_syntax noprefix
	mov rsi, rbx; cpuid; xchg rsi, rbx
	mov eax, dword ptr [rdi + 4*rsi + 8]; mov al, [rsi*2 + rdi - 1]; lea rax, [rcx + rsp]; lea eax, [8*rcx]
	mov rax, QWORD PTR fs:0x28; mov rax, fs:[0]; mov ecx, 8[rbp]; mov ecx, -4[rbp][rax*4]; inc word ptr [rax]
	mov rax, [rax + (2 + 1) * 8]; mov eax, 1 shl 4; add rsp, 8 * 3; and rsp, -16; push 5; push qword ptr [rax]
	movzx eax, byte ptr [rdi]; movsx rax, word ptr [rdi]; movsxd rax, ecx; cdqe; cqo; shl eax; sar rax, cl
	lock xadd dword ptr [rdi], eax; lock cmpxchg16b xmmword ptr [rdi]; setc al; cmovne rax, [rdi]
	rep movsb byte ptr [rdi], byte ptr [rsi]
	rep stosq; movsd; cmpsd; movsd xmm0, qword ptr [rax]; enter 16, 1; in al, dx; out 0x80, al
	vpgatherdd ymm0, [rax + ymm1*4], ymm2; vcvtpd2ps xmm0, ymmword ptr [rax]; cvtsi2sd xmm0, qword ptr [rax]
	fld tbyte ptr [rsp]; fsub st(1), st; fsubp st(1), st; fdivr st, st(2); fistp qword ptr [rax]; fxch st(2)
again:	dec ecx
	jnz again
	jmp short 2f
	call function; call rax; call qword ptr [rip + function@GOTPCREL]; jmp function@PLT; jmp [rax]
2:	lea rax, [rip + again]; lea rax, data[rip]; mov eax, data; mov eax, offset data; mov eax, OFFSET FLAT:data
	mov eax, 2b - again; movabs rax, 0x1122334455667788; mov rax, qword ptr [rip + counter@GOTTPOFF]
.att_syntax
	mov %eax, %ebx
.intel_syntax noprefix
	vaddps zmm0 {k1} {z}, zmm1, zmm2, {rd-sae}; vpaddq ymm16, ymm1, qword bcst [rax + 8]
	vmovdqu32 zmmword ptr [rdi + 128] {k2}, zmm31; vpgatherdd zmm0 {k1}, dword ptr [rax + zmm17 * 4]
