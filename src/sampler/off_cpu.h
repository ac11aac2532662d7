// Turns the time that threads spend blocked into samples, whose weights add up to that time. A
// thread that was preempted is not blocked. Events come in order of time, from one thread at a
// time.
#pragma once

#include "base/map.h"
#include "format/source.h"
#include "sampler/event.h"

struct off_cpu;

// The samples are of the first event type, and go to `sink`.
struct off_cpu *off_cpu_create(uint64_t period_ns, struct sample_sink sink);
void off_cpu_destroy(struct off_cpu *off); // Accepts NULL.

void off_cpu_switch(struct off_cpu *off, struct thread_switch change);
// A stack from a switch or a probe, once it is unwound.
void off_cpu_stack(struct off_cpu *off, const struct raw_sample *raw);
// The thread was seen in user mode, or ended. If it still counts as blocked, its switch was lost.
void off_cpu_forget(struct off_cpu *off, uint32_t tid, bool has_ended);
// Samples those that are still blocked. `is_last` leaves nothing for later.
void off_cpu_advance(struct off_cpu *off, uint64_t time_ns, bool is_last);
