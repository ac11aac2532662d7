#include "format/text/event_types.h"

#include "base/text.h"
#include "format/perf/event_names.h"

#include <linux/perf_event.h>

static void find_common_event(struct event_type *type, struct string_pool *strings)
{
    if (starts_with(type->name, WALL_CLOCK_EVENT)) {
        type->perf_type = PERF_TYPE_SOFTWARE;
        type->perf_config = PERF_COUNT_SW_CPU_CLOCK;
    }
    struct event_type hooked = hooked_event_type(type->name);
    if (event_is_hooked(&hooked)) {
        type->perf_type = hooked.perf_type;
        type->perf_config = hooked.perf_config;
    }
    for (uint32_t kind = PERF_TYPE_HARDWARE; kind <= PERF_TYPE_SOFTWARE; kind++) {
        for (uint64_t config = 0; config < PERF_COUNT_HW_MAX; config++) {
            struct event_type known = {.perf_type = kind, .perf_config = config};
            const char *rest = after_prefix(type->name, perf_event_name(&known, strings));
            if (rest && (!*rest || *rest == ':' || *rest == '/')) {
                type->perf_type = kind;
                type->perf_config = config;
            }
        }
    }
}

struct event_type event_type_named(const char *name, bool has_periods, struct string_pool *strings)
{
    struct event_type type = {.name = pool_text(strings, name), .perf_type = PERF_TYPE_RAW};
    // Without periods a clock's samples weigh 1, which is not a time.
    if (has_periods)
        find_common_event(&type, strings);
    const char *modifiers = strrchr(name, ':');
    if (!modifiers || modifiers[1 + strspn(modifiers + 1, "ukhpPGHSDIWe")])
        return type;
    type.excludes_kernel = strchr(modifiers, 'u') && !strchr(modifiers, 'k');
    type.excludes_user = strchr(modifiers, 'k') && !strchr(modifiers, 'u');
    for (; *modifiers && type.precision < 3; modifiers++)
        type.precision += *modifiers == 'p';
    return type;
}
