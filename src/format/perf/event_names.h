// perf's names for the kernel's common events.
#pragma once

#include "event/log.h"

// Such as "cycles:u", for a recording that does not name its events.
const char *perf_event_name(const struct event_type *type, struct string_pool *strings);
bool perf_event_counts_time(uint32_t perf_type, uint64_t perf_config);
