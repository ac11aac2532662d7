// The timer's event type, and its samples.
#pragma once

#include "base/error.h"
#include "sampler/sampler.h"
#include "timer/capture.h"

// What all processes of one recording share. One thread at a time.
struct timer_output {
    struct event_sink sink; // set before each draining
    uint64_t register_mask; // 0 if stacks are not wanted
    uint64_t expected_hz, start_ns;
    uint64_t samples, sampled_ns;
    struct timer_entry *entry; // room for the one that is being read
};

// Adds the event to `log`, and returns the settings for the timers, without a mailbox.
struct capture timer_output_init(struct timer_output *output, const struct sampler_options *options,
                                 struct event_log *log);
void timer_output_free(struct timer_output *output);
struct sampling_clock timer_clock(const struct timer_output *output);

// `entry` is a sample whose tail holds at least a `struct timer_state`, or if bare its `ip`.
void timer_put_sample(struct timer_output *output, uint32_t pid, const struct timer_entry *entry);

// Says what the user should know of a timer that has stopped. `refusal_errno` is that of
// perf_event_open if the timer was a fallback, else 0.
void timer_warn_at_end(const struct timer_output *output, int refusal_errno,
                       uint64_t untimed_threads, struct warnings *warnings);
// It points into the entry, whose tail must be long enough for its kind, and into `registers`.
struct raw_sample timer_sample_of(const struct timer_entry *entry, uint32_t pid, uint64_t mask,
                                  uint64_t registers[TIMER_REGISTER_COUNT]);
