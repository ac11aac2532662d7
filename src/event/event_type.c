#include "event/event_type.h"

#include "base/text.h"
#include "event/clock.h"
#include "event/hooked.h"

#include <linux/perf_event.h>

bool perf_event_counts_time(uint32_t perf_type, uint64_t perf_config)
{
    return perf_type == PERF_TYPE_SOFTWARE &&
           (perf_config == PERF_COUNT_SW_CPU_CLOCK || perf_config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool is_clock(const struct event_type *type)
{
    return type && perf_event_counts_time(type->perf_type, type->perf_config);
}

enum weight_unit event_unit(const struct event_type *type)
{
    if (event_is_hooked(type))
        return text_equal(type->name, LOCK_EVENT) ? WEIGHT_NANOSECONDS : WEIGHT_BYTES;
    if (type && type->perf_type == IMPORTED_EVENT_TYPE && type->perf_config <= WEIGHT_BYTES)
        return (enum weight_unit)type->perf_config;
    // `perf record --off-cpu` writes blocked time as the output of a BPF program.
    bool is_blocked_time =
        type && type->perf_type == PERF_TYPE_SOFTWARE && starts_with(type->name, "offcpu-time");
    return is_clock(type) || is_blocked_time ? WEIGHT_NANOSECONDS : WEIGHT_COUNT;
}

bool event_has_uneven_samples(const struct event_type *type)
{
    return type && event_has_object_types(type);
}

bool are_like_events(const struct event_type *a, const struct event_type *b)
{
    if (!a || !b)
        return a == b;
    if (event_is_cpu_time(a) && event_is_cpu_time(b))
        return true;
    size_t length = strcspn(a->name, ":");
    return length == strcspn(b->name, ":") && !strncmp(a->name, b->name, length) &&
           event_unit(a) == event_unit(b);
}

// A recording stores these two as the CPU's clock, so that perf reads them. Only the name differs.
bool event_is_cpu_time(const struct event_type *type)
{
    return is_clock(type) && !starts_with(type->name, WALL_CLOCK_EVENT) &&
           !text_equal(type->name, IDLE_EVENT);
}

bool event_has_blocked_time(const struct event_type *type)
{
    return starts_with(type->name, WALL_CLOCK_EVENT) || starts_with(type->name, "offcpu-time") ||
           text_equal(type->name, IDLE_EVENT);
}

uint64_t event_interval_ns(const struct event_type *type)
{
    if (!is_clock(type) || !type->rate)
        return 0;
    return type->is_frequency ? NS_PER_SECOND / type->rate : type->rate;
}

const char *weight_unit_name(enum weight_unit unit)
{
    static const char *const names[] = {
        [WEIGHT_COUNT] = "count", [WEIGHT_NANOSECONDS] = "nanoseconds", [WEIGHT_BYTES] = "bytes"};
    return names[unit];
}
