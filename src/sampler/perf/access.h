// Whether this process may use perf_event_open, and if not, why and what mends it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// 0 if it may sample its own user-mode code, else the error number.
int perf_access_error(void);

enum perf_scope { SCOPE_OWN_CODE, SCOPE_KERNEL, SCOPE_MACHINE, SCOPE_COUNTERS };

// The same, for more than that. ETIME for counters that open and never fire, as some virtual
// machines' do.
int perf_scope_error(enum perf_scope scope);
// Whether a ring of this size, a power of two, can be had for every CPU.
bool perf_can_map_rings(size_t bytes);

// Literals.
struct perf_refusal {
    const char *cause;
    const char *command; // or NULL if none mends it
    const char *remedy;  // in words, with the command
};

struct perf_refusal explain_perf_refusal(int error);
