// The kernel's records other than samples, as neutral events.
#pragma once

#include "format/perf/layout.h"

// Adds what the record says to the log: a change, or a count of lost or throttled samples.
// `fallback_ns` is its time if it carries none. False if it is too short; other types are ignored.
bool perf_decode_change(const struct perf_layouts *layouts, const struct perf_record *record,
                        uint64_t fallback_ns, struct event_log *log);
