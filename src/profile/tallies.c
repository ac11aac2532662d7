// Tallies are visited by their callers and then their origin. Within such a run the leaf alone
// tells which stack and sample each belongs to, so nothing is hashed.
#include "profile/tallies.h"

enum { PREFETCH_TALLIES = 16 };

enum field { BY_ORIGIN, BY_CALLERS };

static uint32_t field_of(const struct tally *tally, enum field field)
{
    return field == BY_ORIGIN ? tally->origin : tally->callers;
}

// A stable counting sort of indexes into the tallies. `order` is NULL for their own.
static uint32_t *sort_tallies(const struct interner *interner, const uint32_t *order,
                              enum field field, size_t value_count)
{
    const struct tally *tallies = interner->tallies.items;
    size_t count = interner->tallies.count;
    AUTO_FREE uint32_t *starts = xtable(value_count + 1, sizeof *starts);
    for (size_t i = 0; i < count; i++)
        starts[field_of(&tallies[i], field) + 1]++;
    for (size_t value = 1; value < value_count; value++)
        starts[value] += starts[value - 1];
    uint32_t *sorted = xcalloc(count, sizeof *sorted);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t id = order ? order[i] : i;
        sorted[starts[field_of(&tallies[id], field)]++] = id;
    }
    return sorted;
}

// The newest with this leaf, counting from 1. One from before the current run is of no use.
struct newest {
    uint32_t stack, sample;
};

static struct sample sample_of(const struct interner *interner, const struct tally *tally,
                               uint32_t stack)
{
    uint64_t origin = interner->origins.entries.items[tally->origin].key;
    return (struct sample){.time_ns = tally->time_ns,
                           .weight = tally->weight,
                           .stack = stack,
                           .thread = (uint32_t)(origin >> 32),
                           .count = tally->count,
                           .type = (uint32_t)origin,
                           .object_type = (uint32_t)origin >> SAMPLE_TYPE_BITS};
}

// With times, it makes no samples, and leaves each tally's stack in place of its leaf.
static void make_stacks(struct interner *interner, const uint32_t *order, bool keeps_times)
{
    struct sample_tables *tables = &interner->tables;
    struct tally *tallies = interner->tallies.items;
    size_t count = interner->tallies.count, run_stacks = 0, run_samples = 0;
    AUTO_FREE struct newest *of_leaf = xtable(tables->locations.count, sizeof *of_leaf);
    for (size_t i = 0; i < count; i++) {
        const struct tally *later = &tallies[order[MIN(i + PREFETCH_TALLIES, count - 1)]];
        __builtin_prefetch(later);
        __builtin_prefetch(&later->origin);
        struct tally *tally = &tallies[order[i]], *previous = &tallies[order[i ? i - 1 : 0]];
        if (tally->callers != previous->callers)
            run_stacks = tables->stacks.count;
        if (tally->callers != previous->callers || tally->origin != previous->origin)
            run_samples = tables->samples.count;
        struct newest *newest = &of_leaf[tally->leaf];
        if (newest->stack <= run_stacks) {
            vec_push(&tables->stacks, interner->callers.items[tally->callers]);
            vec_last(&tables->stacks).leaf = tally->leaf;
            newest->stack = (uint32_t)tables->stacks.count;
        }
        struct sample *known =
            newest->sample > run_samples ? &tables->samples.items[newest->sample - 1] : NULL;
        if (keeps_times) {
            tally->leaf = newest->stack - 1;
        } else if (!known || !fold_tally(tally, &known->count, &known->weight)) {
            vec_push(&tables->samples, sample_of(interner, tally, newest->stack - 1));
            newest->sample = (uint32_t)tables->samples.count;
        }
    }
}

// In place, since these are the largest table of a profile with times.
static void turn_into_samples(struct interner *interner)
{
    _Static_assert(sizeof(struct tally) == sizeof(struct sample), "one takes the other's place");
    vec_each (tally, &interner->tallies) {
        struct sample sample = sample_of(interner, tally, tally->leaf);
        memcpy(tally, &sample, sizeof sample);
    }
    memcpy(&interner->tables.samples, &interner->tallies, sizeof interner->tallies);
    memset(&interner->tallies, 0, sizeof interner->tallies);
}

void tallies_to_samples(struct interner *interner, bool keeps_times)
{
    if (interner->tallies.count > UINT32_MAX)
        out_of_memory();
    size_t origin_count = interner->origins.entries.count;
    uint32_t *by_origin = keeps_times || origin_count == 1
                              ? NULL
                              : sort_tallies(interner, NULL, BY_ORIGIN, origin_count);
    AUTO_FREE uint32_t *order =
        sort_tallies(interner, by_origin, BY_CALLERS, interner->callers.count);
    free(by_origin);
    if (!keeps_times)
        vec_reserve(&interner->tables.samples, interner->tallies.count);
    make_stacks(interner, order, keeps_times);
    if (keeps_times)
        turn_into_samples(interner);
}
