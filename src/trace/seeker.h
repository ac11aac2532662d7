// Waits for a call of a function, in all processes of a command. It sees every system call, so it
// has a breakpoint on a library or on generated code before the thread that made it goes on.
#pragma once

#include "trace/snapshot.h"
#include "trace/tracer.h"

struct seeker_options {
    const char *function;
    uint64_t skip;
    bool has_tier;
    enum tier tier;
    bool avoids_hardware;
};

struct seeker;

// Borrows all.
struct seeker *seeker_create(struct tracer *tracer, struct snapshot *snapshot,
                             const struct seeker_options *options, struct warnings *warnings);
void seeker_destroy(struct seeker *seeker); // Accepts NULL.

// Takes any stop, and resumes its thread. True instead if that stands at the awaited call; its
// process then has its code back.
bool seeker_take(struct seeker *seeker, const struct stop *stop);
// Takes any stop once the search is over, and lets its thread go.
void seeker_clean_up(struct seeker *seeker, const struct stop *stop);

bool seeker_uses_hardware(const struct seeker *seeker);
// Says why the call never came, and what to try.
void seeker_explain(const struct seeker *seeker, struct error *err);
