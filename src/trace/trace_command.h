// Runs a command, and traces one call in it. Call it in the worker of trace/guard.h.
#pragma once

#include "trace/call_trace.h"
#include "trace/seeker.h"

enum { DEFAULT_MAX_STEPS = 1000000 };

struct trace_options {
    struct guard *guard;
    char *const *argv;
    char *const *environment;
    bool skips_runtime_setup;
    const char *path; // of a recording to write; or NULL
    struct seeker_options seeker;
    const char *library; // or NULL
    uint64_t max_steps;
};

struct trace_outcome {
    struct call_trace trace; // may have entries even after a failure; the caller frees it
    int exit_status;         // the command's, as a shell would give it
    int fatal_signal;        // that ended it, or 0
    bool is_abandoned;       // jitsight was killed, so nobody awaits the result
};

bool trace_command(const struct trace_options *options, struct warnings *warnings,
                   struct trace_outcome *ret, struct error *err);
