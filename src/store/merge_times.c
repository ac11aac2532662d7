#include "store/merge_times.h"

#include "base/search.h"
#include "base/sort.h"

struct extent {
    uint64_t first_ns, last_ns;
};

static void widen(void *context, const struct sample_event *sample)
{
    struct extent *extent = context;
    extent->first_ns = MIN(extent->first_ns, sample->time_ns);
    extent->last_ns = MAX(extent->last_ns, sample->time_ns);
}

static void note_time(struct time_map *map, struct extent *extent, uint64_t time_ns)
{
    if (time_ns < map->first_sample_ns)
        vec_push(&map->early_ns, time_ns);
    else if (time_ns != UINT64_MAX)
        extent->last_ns = MAX(extent->last_ns, time_ns);
}

void time_map_advance(struct time_map *map, const struct source *source, bool keeps_shift)
{
    const struct event_log *log = &source->log;
    struct extent extent = {UINT64_MAX, 0};
    source->format->read_samples(source, 0, source->chunk_count,
                                 (struct sample_sink){widen, &extent});
    map->early_ns.count = 0;
    map->first_sample_ns = extent.first_ns;
    if (extent.first_ns == UINT64_MAX)
        map->first_sample_ns = log->changes.count ? vec_last(&log->changes).time_ns : 0;
    extent.last_ns = MAX(extent.last_ns, map->first_sample_ns);
    note_time(map, &extent, 0);
    for (size_t i = 0; i < log->changes.count; i++)
        note_time(map, &extent, log->changes.items[i].time_ns);
    for (size_t i = 0; i < log->code.count; i++)
        vec_each (event, &log->code.items[i]->events)
            note_time(map, &extent, event->time_ns);
    for (size_t i = 0; i < log->markers.count; i++)
        note_time(map, &extent, log->markers.items[i].end_ns);
    sort_items(map->early_ns.items, sizeof(uint64_t), map->early_ns.count, 0);

    uint64_t room_ns = map->early_ns.count + 1, first_ns = map->end_ns + 1 + room_ns;
    uint64_t wanted_ns = keeps_shift ? map->first_sample_ns + map->shift_ns : 0;
    if (wanted_ns <= INT64_MAX)
        first_ns = MAX(first_ns, wanted_ns);
    map->shift_ns = first_ns - map->first_sample_ns;
    map->begin_ns = first_ns - room_ns;
    map->end_ns = extent.last_ns + map->shift_ns;
}

uint64_t time_map_apply(const struct time_map *map, uint64_t time_ns)
{
    if (time_ns == UINT64_MAX)
        return time_ns;
    if (time_ns >= map->first_sample_ns)
        return time_ns + map->shift_ns;
    size_t before = count_before(i, map->early_ns.count, map->early_ns.items[i] < time_ns);
    return map->begin_ns + 1 + before;
}
