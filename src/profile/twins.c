#include "profile/twins.h"

#include "base/map.h"

static void drop_twin_code(struct event_log *log, size_t own_count)
{
    CLEANUP(id_map_free) struct id_map dumped = {0};
    for (size_t i = own_count; i < log->code.count; i++) {
        const struct code_source *source = log->code.items[i];
        vec_each (event, &source->events)
            if (source->timing == TIMING_EXACT)
                id_map_number(&dumped, hash_pair(source->pid, event->address));
    }
    for (size_t i = 0; i < own_count; i++) {
        struct code_source *source = log->code.items[i];
        vec_keep_if(event, &source->events,
                    id_map_get(&dumped, hash_pair(source->pid, event->address)) == NO_ID);
    }
}

static uint64_t key_of(const struct marker_event *marker)
{
    return hash_pair(hash_pair(marker->start_ns, marker->end_ns),
                     hash_pair(key_of_pair(marker->pid, marker->tid), (uintptr_t)marker->name));
}

static void drop_twin_markers(struct event_log *log, size_t own_count)
{
    CLEANUP(id_map_free) struct id_map filed = {0};
    struct marker_event *markers = log->markers.items;
    for (size_t i = own_count; i < log->markers.count; i++)
        id_map_number(&filed, key_of(&markers[i]));
    vec_keep_if(marker, &log->markers,
                marker >= markers + own_count || id_map_get(&filed, key_of(marker)) == NO_ID);
}

void drop_twins(struct event_log *log, size_t own_code, size_t own_markers)
{
    drop_twin_code(log, own_code);
    drop_twin_markers(log, own_markers);
}
