/* A ROM for Bochs that runs one static Linux program on a processor with AVX-512.

   Bochs puts the program's file at FILE_IMAGE. The ROM enters long mode with the first gigabyte mapped to itself,
   loads the program, and answers the few system calls that a C library needs. The output goes to the console
   between the bytes 2 and 3, followed by the exit status. No exception is handled, so a fault ends the emulator. */
#include <elf.h>
#include <stdint.h>

enum { STACK = 0x1f00000, FILE_IMAGE = 0x2000000, HEAP = 0x3000000, MAPPINGS = 0x4000000, END = 0x8000000 };

__asm__(".section .reset, \"ax\"\n"
        ".code16\n"
        "    ljmp $0xf000, $real_mode - 0xf0000\n"
        "    .balign 16\n"
        ".text\n"
        "real_mode:\n"
        "    mov $page_tables, %eax; mov %eax, %cr3\n"
        "    mov $0x50620, %eax; mov %eax, %cr4\n"                /* PAE, SSE, FSGSBASE, XSAVE */
        "    mov $0xc0000080, %ecx; mov $0x101, %eax; xor %edx, %edx; wrmsr\n" /* Long mode, `syscall` */
        "    lgdtl %cs:descriptors - 0xf0000\n"
        "    mov $0x80000033, %eax; mov %eax, %cr0\n"
        "    ljmpl $8, $long_mode\n"
        "descriptors:\n"
        "    .word 15; .long descriptors; .word 0; .quad 0x00209b0000000000\n"
        "    .balign 4096\n"
        "page_tables:\n"
        "    .rept 2; .quad . + 4096 + 0x23; .balign 4096; .endr\n"
        "    page = 0; .rept 512; .quad page + 0xe3; page = page + 0x200000; .endr\n"
        ".code64\n"
        "long_mode:\n"
        "    xor %ecx, %ecx; mov $0xe7, %eax; xor %edx, %edx; xsetbv; fninit\n"
        /* Bochs 2.7 hands out memory as it is first touched, but has already filled it with the file in order. */
        "    mov $0x2000000, %eax\n"
        "1:  mov (%rax), %edx; add $4096, %eax; cmp $0x3000000, %eax; jne 1b\n"
        "    mov $0x90000, %esp; call load\n"
        "    mov %rdx, %rsp; xor %edx, %edx; jmp *%rax\n"
        "system_call:\n"
        "    mov %rsp, 0x8000; mov $0x90000, %esp\n"
        "    push %rcx; push %r11; push %rdi; push %rsi; push %rdx; push %r8; push %r9; push %r10\n"
        "    mov %rax, %rcx; call answer\n"
        "    pop %r10; pop %r9; pop %r8; pop %rdx; pop %rsi; pop %rdi; popfq; pop %rcx\n"
        "    mov 0x8000, %rsp; jmp *%rcx\n");

extern char system_call[];
static uint64_t heap_end, mapped;

static void put(uint16_t port, const char *bytes, uint64_t count) {
    __asm__ volatile("rep outsb" : "+S"(bytes), "+c"(count) : "d"(port) : "memory");
}

static void clear(uint64_t from, uint64_t to) {
    uint64_t words = (to - from) / 8, bytes = (to - from) % 8;
    __asm__ volatile("rep stosq" : "+D"(from), "+c"(words) : "a"(0ul) : "memory");
    __asm__ volatile("rep stosb" : "+D"(from), "+c"(bytes) : "a"(0) : "memory");
}

static void set_register(uint32_t number, uint64_t value) {
    __asm__ volatile("wrmsr" : : "c"(number), "a"((uint32_t)value), "d"((uint32_t)(value >> 32)));
}

struct start { uint64_t entry, stack; } load(void) {
    const Elf64_Ehdr *file = (void *)FILE_IMAGE;
    const Elf64_Phdr *segments = (void *)(FILE_IMAGE + file->e_phoff);
    for (int at = 0; at < file->e_phnum; at++) {
        uint64_t to = segments[at].p_vaddr, from = FILE_IMAGE + segments[at].p_offset;
        uint64_t words = segments[at].p_filesz / 8, bytes = segments[at].p_filesz % 8;
        if (segments[at].p_type != PT_LOAD) continue;
        __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
        clear(to, segments[at].p_vaddr + segments[at].p_memsz);
    }
    heap_end = HEAP, mapped = MAPPINGS;
    set_register(0xc0000081, 8ull << 32);
    set_register(0xc0000082, (uint64_t)system_call);
    /* One argument, no environment, and the auxiliary vector. */
    uint64_t words[] = {1, (uint64_t)"program", 0, 0, AT_PHDR, (uint64_t)segments, AT_PHNUM, file->e_phnum,
                        AT_PAGESZ, 4096, AT_RANDOM, FILE_IMAGE, AT_NULL, 0};
    for (unsigned at = 0; at < sizeof words / 8; at++) ((volatile uint64_t *)STACK)[at] = words[at];
    put(0xe9, "\2", 1);
    return (struct start){file->e_entry, STACK};
}

int64_t answer(uint64_t a, uint64_t b, uint64_t c, uint64_t number) {
    enum { WRITE = 1, MMAP = 9, MPROTECT = 10, MUNMAP = 11, BRK = 12, ARCH_PRCTL = 158, EXIT_GROUP = 231 };
    enum { NO_MEMORY = -12, NOT_THERE = -38 };
    switch (number) {
    case WRITE: return put(0xe9, (char *)b, c), c;
    case MMAP:
        b = (b + 4095) & -4096;
        if (b > END - mapped) return NO_MEMORY;
        clear(mapped, mapped + b);
        return (mapped += b) - b;
    case MPROTECT: case MUNMAP: return 0;
    case BRK:
        if (a > heap_end && a <= MAPPINGS) clear(heap_end, a), heap_end = a;
        return heap_end;
    case ARCH_PRCTL: return a == 0x1002 ? set_register(0xc0000100, b), 0 : NOT_THERE;
    case EXIT_GROUP:
        put(0xe9, a ? "\3" "1" : "\3" "0", 2);
        for (;;) put(0x8900, "Shutdown", 8);
    default: return NOT_THERE;
    }
}
