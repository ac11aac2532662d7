// perf's names for the kernel's common events.
#pragma once

#include "event/log.h"

// An event as the user named it.
struct event_request {
    const char *name; // with its modifiers; borrowed
    uint32_t perf_type;
    uint64_t perf_config;
    bool wants_user, wants_kernel; // neither: both, as far as that is allowed
    uint8_t precision;
};

// event = name [":" ("u" | "k" | "p")+]
bool perf_event_parse(const char *text, struct event_request *ret, struct error *err);
// Such as "cycles:u", for a recording that does not name its events.
const char *perf_event_name(const struct event_type *type, struct string_pool *strings);
