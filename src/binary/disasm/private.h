// What each family of processors supplies to disassemble.c.
#pragma once

#include "binary/disasm/disassemble.h"

// A family embeds this as its first member.
struct disassembler {
    // `ret` starts as all zeros.
    bool (*decode)(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                   uint64_t address, struct instruction *ret);
    void (*close)(struct disassembler *disassembler); // before it is freed; or NULL
    size_t alignment;
};

struct disassembler *x86_disassembler_create(struct disassembler_options options);
struct disassembler *arm_disassembler_create(struct disassembler_options options,
                                             struct error *err);
