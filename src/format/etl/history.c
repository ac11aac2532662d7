#include "format/etl/history.h"

#include "base/sort.h"

void history_sort(struct history *history)
{
    vec_sort_by(history, time_ns);
    vec_sort_by(history, id);
}

static size_t first_after(const struct history *history, uint64_t id, uint64_t time_ns)
{
    size_t low = 0, high = history->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct history_entry *entry = &history->items[middle];
        if (entry->id < id || (entry->id == id && entry->time_ns <= time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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
