// What differs between architectures. Each is one constant, in a file of its own.
#pragma once

#include "binary/dwarf/cfi.h"

// The instructions around a frame's address.
struct code_reader {
    // Copies up to `size` bytes, and returns how many there were.
    size_t (*read)(struct code_reader *reader, uint64_t address, size_t size, uint8_t *ret);
};

static inline bool code_read_all(struct code_reader *code, uint64_t address, size_t size,
                                 uint8_t *ret)
{
    return code->read(code, address, size, ret) == size;
}

enum {
    PERF_REGISTER_COUNT = 33,
    SAMPLED_PC = REGISTER_COUNT,
    MAX_FRAME_RULES = 3,
    MAX_ADDRESS_SIZES = 5,
};

// For `arch.sampled`, in which 0 is a register of no use.
#define SAMPLED_AS(number) ((number) + 1)

struct arch {
    uint16_t elf_machine;
    uint8_t word_bytes;
    uint64_t address_mask; // takes signatures and mode bits off a return address
    // The smaller address sizes that a kernel may have, falling, then zeros. Signatures then reach
    // further down.
    uint8_t narrower_bits[MAX_ADDRESS_SIZES];

    uint64_t perf_mask;                   // what to sample
    uint8_t sampled[PERF_REGISTER_COUNT]; // by perf's number

    struct cfi_registers registers;
    uint8_t link;        // where a call leaves the return address, or REGISTER_UNKNOWN
    int32_t signal_link; // where a signal frame holds that register, from the saved pc

    // For code of which nothing is known. The kernel follows the first, if `kernel_walks_alike`.
    struct unwind_rule frame_rules[MAX_FRAME_RULES];
    bool kernel_walks_alike;
    bool record_ends_frame; // a frame record tells where the caller's stack pointer was
    struct unwind_rule entry_guess;

    bool (*follows_call)(struct code_reader *code, uint64_t address);
    // Derives a rule from the instructions at `address`, which is a return address unless
    // `is_exact`. May be NULL.
    struct unwind_rule (*inspect)(struct code_reader *code, uint64_t address, bool is_exact);
    // Whether the function at `start` sets up a frame pointer. May be NULL.
    bool (*builds_frame)(struct code_reader *code, uint64_t start);
    // Whether it comes straight from `start` to `address` without using the stack. May be NULL.
    bool (*is_before_frame)(struct code_reader *code, uint64_t start, uint64_t address);
    // The frame pointer at `address`, in a function that sets one up, from the stack pointer. Slow.
    // May be NULL.
    struct formula (*derive_frame_pointer)(struct code_reader *code, uint64_t address);
};

extern const struct arch arch_x86_64, arch_x86, arch_aarch64, arch_arm;
