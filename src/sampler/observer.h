// Lets someone look at a sampled thread while it stands still, before the sample is even drained.
#pragma once

#include "sampler/event.h"

// A sampler embeds this as its first member.
struct still_thread {
    const struct raw_sample *raw;
    uint32_t inner_tid;      // in the thread's own pid namespace, if the sampler knows that; else 0
    uint64_t first_argument; // of the system call that it is blocked in; else 0
    // Whether it has not run from the sample until now. NULL if the sampler finds that out later.
    bool (*has_stood_still)(const struct still_thread *thread);
};

// Called on any of the sampler's threads, and on several at once.
struct sample_observer {
    bool (*wants)(struct sample_observer *observer, uint32_t pid);
    void (*observe)(struct sample_observer *observer, const struct still_thread *thread);
    // Set, before the first call, by a sampler that gives only a few of the samples that it shows.
    bool sees_dropped;
};

// Tells a thread's samples apart, both when they are observed and when they are drained.
static inline uint64_t observed_time_ns(const struct raw_sample *raw)
{
    return raw->cause == SAMPLED_BY_PROBE ? raw->probe_start_ns : raw->sample.time_ns;
}
