#include "format/etl/history.h"

#include "base/search.h"
#include "base/sort.h"

void history_sort(struct history *history)
{
    vec_sort_by(history, time_ns);
    vec_sort_by(history, id);
}

static size_t first_after(const struct history *history, uint64_t id, uint64_t time_ns)
{
    const struct history_entry *entries = history->items;
    return count_before(i, history->count,
                        entries[i].id < id ||
                            (entries[i].id == id && entries[i].time_ns <= time_ns));
}

const struct history_entry *history_until(const struct history *history, uint64_t id,
                                          uint64_t time_ns)
{
    size_t after = first_after(history, id, time_ns);
    return after && history->items[after - 1].id == id ? &history->items[after - 1] : NULL;
}

const struct history_entry *history_near(const struct history *history, uint64_t id,
                                         uint64_t time_ns)
{
    size_t after = first_after(history, id, time_ns);
    if (after && history->items[after - 1].id == id)
        return &history->items[after - 1];
    return after < history->count && history->items[after].id == id ? &history->items[after] : NULL;
}
