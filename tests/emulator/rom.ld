SECTIONS {
    .bss 0x9000 (NOLOAD) : { *(.bss*) }
    .text 0xf0000 : { *(.text*) *(.rodata*) }
    .reset 0xffff0 : { *(.reset) }
    /DISCARD/ : { *(.eh_frame*) *(.note*) *(.comment) }
}
