// Converting other clocks to a recording's nanoseconds.
#pragma once

#include "base/vec.h"

// The kernel's own conversion of the time-stamp counter, as in perf's TIME_CONV record.
struct tsc_conversion {
    uint64_t shift, mult, zero; // mult 0: none
    uint64_t cycles, mask;      // for a counter that is narrower than 64 bits
    bool is_short;
};

// The time-stamp counter and the recording's clock, read at the same moment.
struct clock_pair {
    uint64_t tsc, time_ns;
};

struct clocks {
    bool is_monotonic; // samples are on CLOCK_MONOTONIC, as dumps and marker files are
    struct tsc_conversion tsc;
    VEC(struct clock_pair) pairs; // ascending
};

bool clocks_know_tsc(const struct clocks *clocks);
// Interpolates between the pairs if there are two, else uses the kernel's conversion.
uint64_t clocks_tsc_to_ns(const struct clocks *clocks, uint64_t tsc);

uint64_t monotonic_now_ns(void);
// False where the processor has no such counter.
bool clock_pair_now(struct clock_pair *ret);

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
