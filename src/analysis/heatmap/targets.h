// The things that have addresses of their own: each binary, and each process's JIT code.
#pragma once

#include "analysis/rows.h"

struct heat_target {
    const char *library;           // as reports show it
    struct module *module;         // NULL for JIT code, and where only text tells of the binary
    const struct process *process; // of JIT code; else NULL
    uint32_t pid;                  // likewise
    struct amount amount;
};

typedef VEC(struct heat_target) heat_target_vec;

// Fills an empty vector with those that have samples, hottest first. The caller frees it.
void heat_targets(const struct profile *profile, heat_target_vec *ret);
// `library` is a path, a file name, a part of one that fits one binary, or "jit". NULL is the
// hottest. Of several builds at one path, or several processes' JIT code, the hottest is taken.
bool heat_target_find(const struct profile *profile, const char *library, struct heat_target *ret,
                      struct error *err);

// That of a location, as `thread` ran it. False where it has no address that means anything.
bool heat_target_of(const struct profile *profile, const struct thread *thread,
                    const struct location *location, struct heat_target *ret);
uint64_t heat_target_key(const struct heat_target *target); // Tells it from all others.
bool heat_targets_equal(const struct heat_target *a, const struct heat_target *b);
// Whether the location, as `thread` ran it, is in the target; and if so, at which address.
bool heat_target_address(const struct profile *profile, const struct heat_target *target,
                         const struct thread *thread, const struct location *location,
                         uint64_t *ret);
