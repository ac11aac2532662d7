#include "event/tier.h"

const char *tier_name(enum tier tier)
{
    static const char *const names[TIER_COUNT] = {
        [TIER_JIT] = "jit",
        [TIER_INTERPRETER] = "interpreter",
        [TIER_BASELINE] = "baseline",
        [TIER_MID] = "mid",
        [TIER_OPTIMIZED] = "optimized",
        [TIER_WASM_BASELINE] = "wasm-baseline",
        [TIER_WASM_OPTIMIZED] = "wasm-optimized",
        [TIER_STUB] = "stub",
        [TIER_REGEXP] = "regexp",
        [TIER_NATIVE] = "native",
        [TIER_KERNEL] = "kernel",
    };
    return names[tier];
}
