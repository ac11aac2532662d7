// Waits for a call of a function, in all processes of a command. It sees every system call, so it
// has a breakpoint on a library or on generated code before the thread that made it goes on.
#pragma once

#include "base/map.h"
#include "trace/snapshot.h"
#include "trace/tracer.h"

struct seeker_options {
    const char *function;
    uint64_t skip;
    bool has_tier;
    enum tier tier;
    bool avoids_hardware;
};

struct seeker {
    // Set by the caller, and borrowed; the rest starts as zeros.
    struct seeker_options options;
    struct tracer *tracer;
    struct snapshot *snapshot;
    struct warnings *warnings;

    bool has_probed, uses_hardware;
    struct id_map process_numbers, module_numbers;
    VEC(struct sought_process *) processes;
    VEC(struct searched_module) modules;
    uint32_t next_code; // of the space, to be looked at
    uint64_t call_count;
    uint32_t tiers_seen; // a bit for each that the function has had
    bool has_site, has_seen_resolver;
};

void seeker_free(struct seeker *seeker);

// Takes any stop, and resumes its thread. True instead if that stands at the awaited call; its
// process then has its code back.
bool seeker_take(struct seeker *seeker, const struct stop *stop);
// Takes any stop once the search is over, and lets its thread go.
void seeker_clean_up(struct seeker *seeker, const struct stop *stop);

// Says why the call never came, and what to try.
void seeker_explain(const struct seeker *seeker, struct error *err);
