// The breakpoints of one process. Hardware ones come first, since they leave the code alone, which
// a runtime may be writing or copying. A `tid` is one of the process's threads, and is stopped.
#pragma once

#include "trace/tracer.h"

enum { SITE_CONTEXT_BYTES = 8 };

struct site {
    uint64_t address;
    uint32_t code; // the generated code that starts there, or NO_ID
    bool is_hardware;
    uint8_t original[SITE_CONTEXT_BYTES];
};

// All zeros is a process without any.
struct breakpoints {
    VEC(struct site) sites;
    u64_vec traps;    // wherever one has ever been planted: a thread may have hit it since
    uint64_t version; // of the hardware ones
};

bool hardware_breakpoints_work(pid_t tid);

// `recorded` is the code's first bytes as its runtime logged them, or NULL. False if the code
// cannot be written to.
bool breakpoints_add(struct breakpoints *set, pid_t tid, struct site site, const uint8_t *recorded);
// For a site whose code is gone.
void breakpoints_drop(struct breakpoints *set, pid_t tid, size_t index);
// Gives the process its code back. The hardware ones go when their threads are let go.
void breakpoints_lift(const struct breakpoints *set, pid_t tid);
void breakpoints_inherit(struct breakpoints *set, const struct breakpoints *parent);
void breakpoints_clear(struct breakpoints *set); // Only forgets them.

// Whether the stop is at a breakpoint of ours, present or past. The thread is then left at its
// address.
bool breakpoints_were_hit(const struct breakpoints *set, const struct stop *stop, uint64_t *ret);
const struct site *breakpoints_at(const struct breakpoints *set, uint64_t address); // Or NULL.

// Gets the thread past the site where it stands, which may take a step: see `tracee->passing`.
void breakpoints_begin_passing(const struct breakpoints *set, struct tracee *tracee,
                               uint64_t address);
void breakpoints_end_passing(const struct breakpoints *set, struct tracee *tracee);
// Brings the thread's hardware breakpoints up to date.
void breakpoints_arm(const struct breakpoints *set, struct tracee *tracee);
