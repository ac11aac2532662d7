// What to ask of perf_event_open: the user's wishes, cut down to what this kernel allows.
#pragma once

#include "record/sampler.h"

#include <sys/types.h>

struct perf_attrs {
    // The log's event types. The first also tells of mappings, threads and switches. With
    // `has_switch_samples`, one more follows, which samples each thread as it leaves its CPU.
    VEC(struct perf_event_attr) events;
    bool has_switch_samples;
    struct id_map counter_type_of_cpu; // on a hybrid processor
};

// Tries each event on `cpu`. They are disabled, and the size of their stack copies is left to set.
// Free the result even on failure.
bool perf_attrs_settle(struct perf_attrs *attrs, enum target_kind target,
                       const struct sampler_options *options, uint32_t cpu,
                       struct warnings *warnings, struct error *err);
void perf_attrs_free(struct perf_attrs *attrs);

// perf_event_open, on the counters that this CPU has.
int perf_attrs_open(const struct perf_attrs *attrs, struct perf_event_attr attr, pid_t pid,
                    uint32_t cpu);
// An event that counts nothing and needs no privilege, on the samples' clock.
struct perf_event_attr perf_idle_attr(void);
// Says why perf_event_open failed with `error`, and what mends it. Returns false.
bool perf_refuse(int error, struct error *err);
