# Functions to unwind through, never to run. Function N starts at N * 0x100.
    .globl _start
_start:                             # no tables, like the dynamic loader's entry
    call untabled
    hlt

    .org 0x100
untabled:
    push %ebp
    mov %esp, %ebp
    call realigned
    leave
    ret

    .org 0x200
realigned:                          # as GCC does it: the caller's stack pointer is kept at -4(%ebp)
    .cfi_startproc
    .cfi_escape 0x10, 5, 2, 0x75, 0
    .cfi_escape 0x0f, 3, 0x75, 0x7c, 0x06
    call leaf
    ret
    .cfi_endproc

    .org 0x300
leaf:                               # under an entry that covers too much to be true
    .cfi_startproc
    pop %ebx
    ret
    .skip 0x50000
    .cfi_endproc
