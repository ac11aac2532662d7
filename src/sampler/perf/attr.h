// What to ask of perf_event_open: the user's requests, cut down to what this kernel allows.
#pragma once

#include "format/perf/layout.h"
#include "sampler/sampler.h"

#include <sys/types.h>

struct perf_attrs {
    // The log's event types. The first also tells of mappings, threads and switches. With
    // `has_switch_samples`, one more follows, which samples each thread as it leaves its CPU.
    VEC(struct perf_event_attr) events;
    bool has_switch_samples;
    // The only event once more, without the copy of the stack. Its samples take so little room that
    // they outlast a long wait for the draining thread, and stand in for those that did not fit. It
    // then tells of mappings and threads too.
    struct perf_event_attr backup;
    bool has_backup;
    // Tells of switches, if the first event does not. It is enabled only while samples are
    // observed.
    struct perf_event_attr switches;
    bool has_switches;
    uint64_t stack_bytes;              // 0: to be fitted to the rings
    struct id_map counter_type_of_cpu; // on a hybrid processor
    const struct cgroup *cgroup;       // or NULL
};

// Tries each event on `cpu`. They are disabled, and the size of their stack copies is left to set.
// Free the result even on failure.
bool perf_attrs_settle(struct perf_attrs *attrs, const struct sampler_target *target,
                       const struct sampler_options *options, uint32_t cpu,
                       struct warnings *warnings, struct error *err);
void perf_attrs_free(struct perf_attrs *attrs);

struct sampling_clock perf_attrs_clock(const struct perf_attrs *attrs, size_t cpu_count);

// perf_event_open, on the counters that this CPU has. A `pid` of -1 is the machine, or the cgroup.
int perf_attrs_open(const struct perf_attrs *attrs, struct perf_event_attr attr, pid_t pid,
                    uint32_t cpu);
// An event that counts nothing and needs no privilege, on the samples' clock.
struct perf_event_attr perf_idle_attr(void);
// Says why perf_event_open failed with `error`, and what mends it. Returns false.
bool perf_refuse(int error, struct error *err);
