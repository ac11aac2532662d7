// Decodes single machine instructions. A disassembler serves one thread at a time.
#pragma once

#include "base/error.h"
#include "event/machine.h"

// Where execution goes next.
enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_JUMP,
    FLOW_TRAP, // nowhere: int3, ud2, hlt, brk, udf
};

enum { INSTRUCTION_MAX_BYTES = 15 };

struct instruction {
    uint8_t size;
    enum flow flow;
    bool is_conditional; // it may also go on to the next instruction
    // The destination of a direct call or jump. With FLOW_NEXT, an address that it loads into a
    // register, as before an indirect call.
    bool has_target;
    uint64_t target;
    char text[192];
};

struct disassembler_options {
    enum architecture architecture;
    bool is_thumb;
    bool is_att; // x86 in AT&T syntax instead of Intel's
};

struct disassembler;

// Fails for an unknown architecture, and for ARM where Capstone is not installed.
struct disassembler *disassembler_create(struct disassembler_options options, struct error *err);
void disassembler_destroy(struct disassembler *disassembler); // Accepts NULL.

// Decodes the instruction that starts `bytes` and lies at `address`. False if there is none. On
// AArch64 and ARM, where its size is known anyway, an unknown instruction is ".inst 0x...". In
// Thumb code, the conditions that an IT sets apply to the next instructions that are decoded.
bool disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *ret);
// Instructions start at multiples of this.
size_t instruction_alignment(const struct disassembler *disassembler);

static inline bool falls_through(const struct instruction *instruction)
{
    return instruction->is_conditional || instruction->flow == FLOW_NEXT ||
           instruction->flow == FLOW_CALL;
}
