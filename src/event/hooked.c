#include "event/hooked.h"

#include "base/hash.h"
#include "base/text.h"

#include <linux/perf_event.h>

uint64_t object_type_id(const char *name)
{
    return hash_bytes(name, strlen(name), 0) | 1;
}

// To perf, they are what a program has written, as its own blocked time is.
struct event_type hooked_event_type(const char *name)
{
    return (struct event_type){.name = name,
                               .perf_type = PERF_TYPE_SOFTWARE,
                               .perf_config = PERF_COUNT_SW_BPF_OUTPUT,
                               .rate = 1,
                               .excludes_kernel = true};
}

bool event_is_hooked(const struct event_type *type)
{
    return type && type->perf_type == PERF_TYPE_SOFTWARE &&
           (text_equal(type->name, ALLOC_EVENT) || text_equal(type->name, LIVE_EVENT) ||
            text_equal(type->name, LOCK_EVENT));
}

bool event_has_object_types(const struct event_type *type)
{
    return event_is_hooked(type) ||
           (type->perf_type == IMPORTED_EVENT_TYPE && event_unit(type) != WEIGHT_COUNT);
}
