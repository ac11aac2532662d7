// Sampling through perf_event_open, with one ring for each CPU that all events there share.
#pragma once

#include "sampler/sampler.h"

// Adds the events' types to the log. Borrows the target's pids and `warnings`. NULL on failure.
struct sampler *perf_sampler_open(const struct sampler_target *target,
                                  const struct sampler_options *options, struct event_log *log,
                                  struct warnings *warnings, struct error *err);
