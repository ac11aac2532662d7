#include "event/log.h"

#include "base/sort.h"

void event_log_sort(struct event_log *log)
{
    size_t count = log->changes.count;
    AUTO_FREE struct sort_entry *order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct sort_entry){log->changes.items[i].time_ns, (uint32_t)i};
    sort_by_key(order, count);
    struct space_event *sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = log->changes.items[order[i].id];
    free(log->changes.items);
    log->changes.items = sorted;
    log->changes.capacity = count;
}

void event_log_free(struct event_log *log)
{
    vec_each (source, &log->code)
        code_source_destroy(*source);
    vec_free(&log->clocks.pairs);
    vec_free(&log->types);
    vec_free(&log->changes);
    vec_free(&log->code);
    vec_free(&log->markers);
    vec_free(&log->build_ids);
    vec_free(&log->symbol_listings);
    vec_free(&log->facts);
    vec_free(&log->notes);
    pool_free(&log->strings);
    arena_free(&log->arena);
    *log = (struct event_log){0};
}
