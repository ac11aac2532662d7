// A live source of samples, and of what is needed to read them.
#pragma once

#include "base/map.h"
#include "format/perf/event_names.h"
#include "sampler/observer.h"

enum stack_method { STACKS_AUTO, STACKS_FP, STACKS_DWARF, STACKS_NONE };

enum { DEFAULT_RATE_HZ = 999, MAX_STACK_COPY_BYTES = 63 * 1024 };

// Zero means the default.
struct sampler_options {
    uint64_t rate_hz;
    enum stack_method stacks;
    uint64_t stack_bytes;
    uint64_t period; // in place of a rate
    const struct event_request *events;
    size_t event_count;
    unsigned hooked_events; // a set of `1 << enum hook_event`, besides those
    bool wants_branches;
    bool wants_off_cpu; // the first event must count time
};

enum target_kind {
    TARGET_COMMAND,   // one process, from its next exec on
    TARGET_PROCESSES, // that are running, with all their threads
    TARGET_MACHINE,
};

struct cgroup;

// Whom to sample. The threads and children that they start are included.
struct sampler_target {
    enum target_kind kind;
    const uint32_t *pids;
    size_t pid_count;
    size_t child_count; // the last pids were not asked for by name, so they may end or be refused
    const struct cgroup *cgroup; // keeps the machine's samples to its processes; or NULL
};

// The event whose samples stand for CPU time, of a sampler that gives threads' times.
struct sampling_clock {
    uint32_t type;
    uint64_t interval_ns;    // between a thread's samples; 0 if there is no such event
    uint64_t most_missed_ns; // of one thread: any more was left out on purpose, or is counted lost
    bool counts_cycles;      // else samples weigh nanoseconds
};

struct sampler;

// Only the draining thread calls `wait` and `drain`.
struct sampler_ops {
    // Returns early if the events are piling up.
    void (*wait)(struct sampler *sampler, int timeout_ms);
    // Gives all that has come since the last call, in no order.
    void (*drain)(struct sampler *sampler, struct event_sink sink);
    // Takes no more samples. Returns what was lost in all, as far as it can tell.
    struct losses (*stop)(struct sampler *sampler);
    void (*destroy)(struct sampler *sampler);
    // Called just before the first `wait`. May be NULL.
    void (*start)(struct sampler *sampler);
    // From now on shows samples to the observer, which is always the same, or with NULL no longer.
    // Any thread may call it. After `stop` none is shown. May be NULL.
    void (*observe)(struct sampler *sampler, struct sample_observer *observer);
    // Asks for a probe of the thread, if it is still blocked. Any thread may call it. NULL unless
    // `off_cpu_period_ns` can be set.
    void (*look_again)(struct sampler *sampler, uint32_t pid, uint32_t tid);
};

// A sampler embeds this as its first member.
struct sampler {
    const struct sampler_ops *ops;
    // If not 0, switches and their stacks come too, and blocked time is to be sampled this often.
    uint64_t off_cpu_period_ns;
    struct sampling_clock clock;
    bool uses_perf; // so that more perf events may be opened beside it
};
