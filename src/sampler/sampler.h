// A live source of perf records, whatever takes the samples.
#pragma once

#include "format/perf/event_names.h"
#include "format/perf/layout.h"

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
    bool wants_branches;
    bool wants_off_cpu; // the first event must count time
};

enum target_kind {
    TARGET_COMMAND,   // one process, from its next exec on
    TARGET_PROCESSES, // that are running, with all their threads
    TARGET_MACHINE,
};

// Whom to sample. The threads and children that they start are included.
struct sampler_target {
    enum target_kind kind;
    const uint32_t *pids;
    size_t pid_count;
};

// All the CPU time that a thread used while it was sampled, told when it or the sampling ends.
struct thread_time {
    uint32_t pid, tid;
    uint64_t time_ns, cpu_ns;
    uint64_t routine; // the address of the function that it was started in, or 0
};

// What each call is given is valid only during it.
struct record_sink {
    void (*take)(void *context, const uint8_t *record); // a whole one
    void *context;
    void (*take_time)(void *context, const struct thread_time *thread);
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
    // Returns early if the records are piling up.
    void (*wait)(struct sampler *sampler, int timeout_ms);
    // Gives all that has come since the last call. Times are on CLOCK_MONOTONIC, in no order.
    void (*drain)(struct sampler *sampler, struct record_sink sink);
    // Takes no more samples. Returns how many were lost in all, or 0 if it cannot tell.
    uint64_t (*stop)(struct sampler *sampler);
    void (*destroy)(struct sampler *sampler);
    // Called just before the first `wait`. May be NULL.
    void (*start)(struct sampler *sampler);
};

// A sampler embeds this as its first member.
struct sampler {
    const struct sampler_ops *ops;
    struct perf_layouts layouts; // a copy of the stack, if any, is a sample's last field
    // If not 0, switch records come too, and blocked time is to be sampled with this period. The
    // layouts past the log's event types then give the stacks of blocked threads: in kernel mode
    // those of switches, in user mode those of sleep_probe.h.
    uint64_t off_cpu_period_ns;
    struct sampling_clock clock;
    uint64_t missed_ticks; // samples that the kernel was too late to take; set by `stop`
};
