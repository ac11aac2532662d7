// Takes the stacks of blocked threads from /proc, where the kernel gives no sample of the switch:
// to an ordinary user, and for threads that blocked before we came. One thread at a time.
#pragma once

#include "sampler/sampler.h"

struct sleep_probe;

// Without `follows_switches` it looks only at the threads that the target has at the start, and
// makes up the switches that blocked them.
struct sleep_probe *sleep_probe_create(const struct sampler_target *target, size_t stack_bytes,
                                       bool follows_switches);
void sleep_probe_destroy(struct sleep_probe *probe); // Accepts NULL.

// How long the next draining may wait, at most `timeout_ms`. Accepts NULL.
int sleep_probe_patience_ms(const struct sleep_probe *probe, int timeout_ms);
// Takes switches in any order.
void sleep_probe_note(struct sleep_probe *probe, struct thread_switch change);
// Any thread may call this one: the next run looks at that thread too.
void sleep_probe_ask(struct sleep_probe *probe, uint32_t pid, uint32_t tid);
// Looks at threads that have blocked since the last call. `observer` may be NULL.
void sleep_probe_run(struct sleep_probe *probe, struct event_sink sink,
                     struct sample_observer *observer);
