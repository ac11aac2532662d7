// Steps one thread through one call. Each instruction goes into the call tree and, as a sample,
// into the snapshot's recording.
#pragma once

#include "trace/call_trace.h"
#include "trace/snapshot.h"
#include "trace/tracer.h"

struct stepper_options {
    const char *library; // as in struct call_tree
    uint64_t max_steps;
    bool writes_samples;
    bool has_hardware_breakpoints;
};

struct stepper;

// The thread is stopped at the function's first instruction. Borrows the snapshot and the trace.
struct stepper *stepper_create(struct snapshot *snapshot, const struct stop *stop,
                               const struct stepper_options *options, struct call_trace *trace,
                               struct error *err);
void stepper_destroy(struct stepper *stepper); // Accepts NULL.

// Takes each stop of the thread, beginning with that first one, and says how to resume it. False
// when the trace has ended.
bool stepper_take(struct stepper *stepper, const struct stop *stop, enum pace *ret);
