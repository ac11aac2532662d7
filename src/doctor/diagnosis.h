// What this machine allows a profiler, found out without changing anything.
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum health { HEALTH_OK, HEALTH_LIMITED, HEALTH_UNAVAILABLE };

struct verdict {
    enum health health;
    const char *finding;
    const char *command; // that mends it; NULL if it is well, or if none does
};

struct machine_check {
    const char *id, *title;
    struct verdict verdict;
};

struct runtime_check {
    const char *id, *title;
    const char *path, *version; // NULL if it is absent, or does not tell
    struct verdict verdict;
};

// All zeros is an empty one. It owns its strings.
struct diagnosis {
    const char *sampler; // the one that `record` would use, or NULL if neither works
    VEC(struct machine_check) machine;
    VEC(struct runtime_check) runtimes;
    struct string_pool strings;
};

void diagnose_machine(struct diagnosis *diagnosis);
// Runs each runtime that is in PATH, only to ask for its version.
void diagnose_runtimes(struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);
