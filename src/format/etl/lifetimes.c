#include "format/etl/lifetimes.h"

#include "base/sort.h"

// Bounds the search for what had the place before.
enum { MAX_NEIGHBOURS = 64 };

static bool overlap(const struct load_event *a, const struct load_event *b)
{
    return a->pid == b->pid &&
           (a->address - b->address < b->size || b->address - a->address < a->size);
}

static bool continues(const struct load_event *seen, const struct load_event *before,
                      uint64_t start_ns)
{
    return before->pid == seen->pid && before->address == seen->address &&
           before->likeness == seen->likeness && before->kind != SEEN_UNLOADING &&
           before->time_ns >= start_ns;
}

static uint64_t free_since(const load_event_vec *load_events, size_t index, uint64_t start_ns)
{
    const struct load_event *seen = &load_events->items[index], *last = NULL;
    size_t end = MIN(index + MAX_NEIGHBOURS, load_events->count);
    for (size_t i = subtract_saturating(index, MAX_NEIGHBOURS); i < end; i++) {
        const struct load_event *other = &load_events->items[i];
        if (overlap(seen, other) && other->time_ns >= start_ns && other->time_ns < seen->time_ns &&
            (!last || other->time_ns >= last->time_ns))
            last = other;
    }
    if (!last)
        return start_ns;
    return last->kind == SEEN_UNLOADING ? last->time_ns : seen->time_ns;
}

void lifetimes_settle(load_event_vec *load_events, const struct history *process_starts)
{
    vec_sort_by(load_events, time_ns);
    vec_sort_by(load_events, address);
    vec_sort_by(load_events, pid);
    for (size_t i = 0; i < load_events->count; i++) {
        struct load_event *seen = &load_events->items[i];
        const struct history_entry *start = history_until(process_starts, seen->pid, seen->time_ns);
        uint64_t start_ns = start ? start->time_ns : 0;
        seen->is_first = seen->kind == SEEN_LOADING || !i || !continues(seen, seen - 1, start_ns);
        if (seen->is_first)
            seen->since_ns =
                seen->kind == SEEN_LOADING ? seen->time_ns : free_since(load_events, i, start_ns);
        if (seen->kind == SEEN_UNLOADING && seen->since_ns == seen->time_ns)
            seen->is_first = false;
    }
}
