// Makes wall-clock time add up: turns into samples the time that threads spend blocked, and the
// running time that no sample stands for, as in the kernel. A thread that was preempted is neither
// blocked nor running. Events come in order of time, from one thread at a time.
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
void off_cpu_sample(struct off_cpu *off, const struct sample_event *sample); // of a running thread
void off_cpu_change(struct off_cpu *off, const struct space_event *change);
// Counts the threads' time up to here. `is_last` leaves nothing for later.
void off_cpu_advance(struct off_cpu *off, uint64_t time_ns, bool is_last);
