// Takes the stacks of blocked threads from /proc, where the kernel gives no sample of the switch:
// to an ordinary user, and for threads that blocked before we came. One thread at a time.
//
// Each stack comes as a sample of the last layout. Its time is when the reading ended, and its
// period how long that took: it holds only if the thread was blocked throughout.
#pragma once

#include "sampler/sampler.h"

struct sleep_probe;

// Adds its layout, with stacks like those of `model`. Without `follows_switches` it looks only at
// the threads that the target has at the start, and makes up the switches that blocked them.
struct sleep_probe *sleep_probe_create(const struct sampler_target *target,
                                       const struct perf_event_attr *model, bool follows_switches,
                                       struct perf_layouts *layouts);
void sleep_probe_destroy(struct sleep_probe *probe); // Accepts NULL.

// How long the next draining may wait, at most `timeout_ms`. Accepts NULL.
int sleep_probe_patience_ms(const struct sleep_probe *probe, int timeout_ms);
// Takes any record, in any order.
void sleep_probe_note(struct sleep_probe *probe, const uint8_t *bytes);
// Looks at threads that have blocked since the last call.
void sleep_probe_run(struct sleep_probe *probe, struct record_sink sink);

struct thread_switch {
    uint32_t pid, tid;
    uint64_t time_ns;
    bool blocks; // else it begins to run, or was preempted
};

bool thread_switch_decode(const struct perf_record *record, struct thread_switch *ret);
