// Tells of each call that one thread makes of one function. It takes one of the thread's four debug
// registers, and nothing in the program changes. A call costs about 5 microseconds more.
#pragma once

#include "sampler/perf/ring.h"

enum { BREAKPOINT_ARGUMENTS = 3 };

struct breakpoint {
    int fd;
    struct ring ring;
};

struct breakpoint_hit {
    uint64_t time_ns;
    uint64_t arguments[BREAKPOINT_ARGUMENTS];
};

struct breakpoint_hits {
    VEC(struct breakpoint_hit) all;
    uint64_t lost;
};

// False, with errno set, if the kernel or the processor cannot. Close it even then.
bool breakpoint_open(struct breakpoint *breakpoint, uint32_t tid, uint64_t address);
void breakpoint_close(struct breakpoint *breakpoint);
void breakpoint_drain(struct breakpoint *breakpoint, struct breakpoint_hits *ret); // Appends.
