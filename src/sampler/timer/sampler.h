// Sampling by CPU-time timers inside the profiled processes, for where perf_event_open is denied.
#pragma once

#include "sampler/sampler.h"

struct timer_command {
    const char *program;      // looked up in the environment's PATH
    char *const *environment; // as it would be without the timer
    int refusal_errno;        // of perf_event_open, if that is why the timer is used; else 0
};

// Samples a command that is started afterwards in `timer_sampler_environment`, with its threads and
// children. It starts no thread, and its descriptors close on exec. Adds the event's type to the
// log. Stopping it adds to `warnings`: for a refusal, the cause, the remedy and the rate achieved.
// NULL on failure, as for a static or setuid program.
struct sampler *timer_sampler_open(const struct timer_command *command,
                                   const struct sampler_options *options, struct event_log *log,
                                   struct warnings *warnings, struct error *err);
char *const *timer_sampler_environment(const struct sampler *sampler); // The sampler owns it.
