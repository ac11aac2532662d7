// How to get from one frame to its caller, reduced to what a profiler needs.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Registers have their DWARF numbers. These two follow them.
enum {
    REGISTER_CFA = 32, // the caller's stack pointer
    REGISTER_UNKNOWN,  // never has a value
    REGISTER_COUNT,
};

// `base + offset`, or if `is_loaded` the word at that address plus `addend`.
struct formula {
    int32_t offset;
    int16_t addend;
    uint8_t base;
    bool is_loaded;
};

#define FORMULA_AT(reg, bytes)                                                                     \
    {                                                                                              \
        .offset = (bytes), .base = (reg), .is_loaded = true                                        \
    }
#define FORMULA_SUM(reg, bytes)                                                                    \
    {                                                                                              \
        .offset = (bytes), .base = (reg)                                                           \
    }
#define FORMULA_UNKNOWN FORMULA_SUM(REGISTER_UNKNOWN, 0)

static inline struct formula formula_sum(uint8_t base, int32_t offset)
{
    return (struct formula)FORMULA_SUM(base, offset);
}

static inline struct formula formula_at(uint8_t base, int32_t offset)
{
    return (struct formula)FORMULA_AT(base, offset);
}

static inline struct formula formula_unknown(void)
{
    return formula_sum(REGISTER_UNKNOWN, 0);
}

// The registers that are followed from frame to frame, because callers' rules are based on them.
enum tracked_register {
    TRACKED_FRAME, // the frame pointer
    TRACKED_BASE,  // what code uses instead where it realigns the stack, or in Thumb mode
    TRACKED_COUNT,
};

enum rule_kind {
    RULE_NONE,
    RULE_EXACT,         // from tables, or from instructions that leave no doubt
    RULE_SIGNAL,        // exact, and the "caller" was interrupted
    RULE_OUTERMOST,     // there is no caller
    RULE_FRAME_POINTER, // holds if it leads to code
    RULE_GUESS,         // holds if it leads to just after a call
};

struct unwind_rule {
    struct formula cfa, return_address, tracked[TRACKED_COUNT];
    enum rule_kind kind;
};
