// Functions to unwind through, never to run. Function N starts at N * 0x100.
    .arch armv8.3-a+pauth
    .globl _start
_start:
    .cfi_startproc
    .cfi_undefined x30
    bl signed
    brk #0
    .cfi_endproc

    .org 0x100
signed:                             // its frame record lies at the bottom of 48 bytes
    .cfi_startproc
    paciasp
    .cfi_negate_ra_state
    stp x29, x30, [sp, #-48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    bl untabled
    ldp x29, x30, [sp], #48
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    retaa
    .cfi_endproc

    .org 0x200
untabled:                           // its frame record lies at the bottom of 32 bytes
    stp x29, x30, [sp, #-32]!
    mov x29, sp
    nop
    bl leaf
    ldp x29, x30, [sp], #32
    ret

    .org 0x300
leaf:
    .cfi_startproc
    ret
    .cfi_endproc

    .org 0x400
stub:
    ldr x17, [x16]
    br x17

    .org 0x500
sigreturn:
    mov x8, #139
    svc #0
