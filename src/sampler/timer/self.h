// The timer, for a process that records itself. Nothing is preloaded, so threads and mappings are
// found in /proc.
#pragma once

#include "sampler/sampler.h"

// Threads inherit their name, and by this one ours are told from the program's.
#define RECORDING_THREAD_NAME "jitsight-record"

// Only one can be open at a time. `refusal_errno` is as for `timer_sampler_open`. The mappings that
// are there already are the caller's to list, afterwards. NULL on failure.
struct sampler *self_timer_open(const struct sampler_options *options, int refusal_errno,
                                struct event_log *log, struct warnings *warnings,
                                struct error *err);
