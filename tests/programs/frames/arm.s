@ Functions to unwind through, never to run. Function N starts at N * 0x100.
    .syntax unified
    .cfi_sections .debug_frame
    .globl _start
    .arm
_start:
    .cfi_startproc
    .cfi_undefined lr
    blx r0
    nop
    .cfi_endproc

    .org 0x100
untabled:
    push {r11, lr}
    mov r11, sp
    blx r0
    pop {r11, pc}

    .org 0x200
    .thumb
thumb:
    .cfi_startproc
    push {r4, r5, r7, lr}
    .cfi_def_cfa_offset 16
    .cfi_offset lr, -4
    .cfi_offset r7, -8
    add r7, sp, #8
    .cfi_def_cfa r7, 8
    blx r0
    pop {r4, r5, r7, pc}
    .cfi_endproc

    .org 0x300
leaf:
    .cfi_startproc
    bx lr
    .cfi_endproc
