// What kind of code ran. The names are part of the JSON interface; the numbers are stored in
// recordings, so new tiers go at the end.
#pragma once

#include <stdbool.h>

enum tier {
    TIER_JIT, // generated code whose runtime does not tell
    TIER_INTERPRETER,
    TIER_BASELINE,
    TIER_MID,
    TIER_OPTIMIZED,
    TIER_WASM_BASELINE,
    TIER_WASM_OPTIMIZED,
    TIER_STUB,
    TIER_REGEXP,
    TIER_NATIVE,
    TIER_KERNEL,
    TIER_COUNT,
};

const char *tier_name(enum tier tier);
