// Sampling through perf_event_open, with one ring for each CPU.
#pragma once

#include "record/sampler.h"

#include <sys/types.h>

// Samples `pid` from its next exec on, with all its threads and children. Adds the event's type to
// the log. NULL on failure.
struct sampler *perf_sampler_open(pid_t pid, const struct sampler_options *options,
                                  struct event_log *log, struct warnings *warnings,
                                  struct error *err);
