// The timer's event, and its samples and changes as perf records.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "sampler/sampler.h"
#include "timer/capture.h"

// What all processes of one recording share. One thread at a time.
struct timer_output {
    struct record_sink sink; // set before each draining
    uint64_t register_mask;  // 0 if stacks are not wanted
    uint64_t expected_hz, start_ns;
    uint64_t samples, sampled_ns;
    struct timer_entry *entry; // room for the one that is being read
    struct buffer record;
};

// Adds the event to `layouts` and `log`, and returns the settings for the timers, without a
// mailbox.
struct capture timer_output_init(struct timer_output *output, const struct sampler_options *options,
                                 struct perf_layouts *layouts, struct event_log *log);
void timer_output_free(struct timer_output *output);
struct sampling_clock timer_clock(const struct timer_output *output);

// `entry` is a sample whose tail holds at least a `struct timer_state`, or if bare its `ip`.
void timer_put_sample(struct timer_output *output, uint32_t pid, const struct timer_entry *entry);
void timer_put_change(struct timer_output *output, const struct space_event *change);

// Says what the user should know of a timer that has stopped. `refusal_errno` is that of
// perf_event_open if the timer was a fallback, else 0.
void timer_warn_at_end(const struct timer_output *output, int refusal_errno,
                       uint64_t untimed_threads, struct warnings *warnings);
// The calling thread's CPU time, by which work that can wait is paced.
uint64_t thread_cpu_ns(void);
