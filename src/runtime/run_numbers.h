// Addresses and counters that a runtime puts into names, and that differ from run to run. They are
// taken out, so that a function is the same function in the next run. Private to this folder.
#pragma once

#include "base/arena.h"

#define DECIMAL "0123456789"
#define HEXADECIMAL DECIMAL "abcdefABCDEF"

// In a name, CONTEXT OPENING NUMBER CLOSING becomes CONTEXT. A table of them ends with all zeros.
struct run_number {
    const char *context, *opening, *closing; // each may be NULL, but not both of the first two
    const char *digits;                      // that the number is made of
    size_t min_digits;
    // The number is all that tells two of the program's functions apart, so it stays in the name,
    // and is overlooked only where that leaves one function of each run.
    bool is_identity;
};

struct run_number_choice {
    bool needs_context; // The runtime is unknown, and another JIT may name its code by address.
    bool with_identities;
};

// `text` itself, which may be NULL, if it has none. Else a copy in the arena.
const char *without_run_numbers(const struct run_number *table, struct run_number_choice choice,
                                const char *text, struct arena *arena);
