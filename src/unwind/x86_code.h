// Reading x86 instructions, of either width, where no table describes them.
#pragma once

#include "unwind/arch.h"

enum { X86_REGISTER_COUNT = 16 };

struct x86_mode {
    const struct arch *arch;
    uint8_t numbers[X86_REGISTER_COUNT]; // DWARF's, in the order of the instruction encoding
};

bool x86_follows_call(const struct x86_mode *mode, struct code_reader *code, uint64_t address);
// Whether the instructions in [from, to) run in a row, and leave the stack pointer as it was.
bool x86_leaves_stack_alone(const struct x86_mode *mode, struct code_reader *code, uint64_t from,
                            uint64_t to);
// The frame pointer at `to`, which was the stack pointer at `from`. Unknown unless every way
// through the function can be followed and agrees, which rules out alloca.
struct formula x86_measure_frame(const struct x86_mode *mode, struct code_reader *code,
                                 uint64_t from, uint64_t to);
struct unwind_rule x86_inspect(const struct x86_mode *mode, struct code_reader *code,
                               uint64_t address, bool is_exact);
