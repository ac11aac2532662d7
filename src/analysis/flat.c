#include "analysis/flat.h"

#include "base/sort.h"

// Consecutive samples mostly share their callers. So a location stays open for as long as they do,
// and its rows get the sum of those samples at once.
struct open_location {
    uint32_t location;
    uint32_t first_group; // in `open_groups`
    struct amount total;
};

struct counter {
    struct flat_report *report;
    const bool *is_hidden; // by location, which is too large to look at for each frame
    u32_vec callers;       // only room for `open_callers`
    uint64_t origin;
    struct stack last;
    VEC(struct open_location) path; // from the root
    u32_vec open_groups; // each group on the path once, so a recursive function counts once
    VEC(bool) is_open;   // by group
};

static uint32_t row_of(struct counter *counter, uint32_t frame)
{
    struct flat_report *report = counter->report;
    uint32_t group = group_of(&report->grouping, frame, counter->origin);
    while (report->rows.count <= group) {
        vec_push(&report->rows, (struct row){(uint32_t)report->rows.count, NO_ID});
        vec_push(&counter->is_open, false);
    }
    return group;
}

static void open_location(struct counter *counter, uint32_t id)
{
    const struct location *location =
        &counter->report->grouping.profile->tables.locations.items[id];
    vec_push(&counter->path, (struct open_location){id, (uint32_t)counter->open_groups.count});
    for (uint32_t i = 0; i < location->frame_count; i++) {
        uint32_t group = row_of(counter, location->first_frame + i);
        if (!counter->is_open.items[group])
            vec_push(&counter->open_groups, group);
        counter->is_open.items[group] = true;
    }
}

static void close_down_to(struct counter *counter, size_t depth)
{
    struct flat_report *report = counter->report;
    while (counter->path.count > depth) {
        struct open_location closed = counter->path.items[--counter->path.count];
        const struct location *location =
            &report->grouping.profile->tables.locations.items[closed.location];
        while (counter->open_groups.count > closed.first_group) {
            uint32_t group = counter->open_groups.items[--counter->open_groups.count];
            counter->is_open.items[group] = false;
            row_add(&report->rows.items[group], &report->shares, location, (struct amount){0},
                    closed.total);
        }
        if (counter->path.count)
            amount_join(&vec_last(&counter->path).total, closed.total);
    }
}

static void open_callers(struct counter *counter, const struct stack *stack, uint64_t origin)
{
    bool is_comparable = !counter->report->grouping.class_of_thread || origin == counter->origin;
    if (is_comparable && have_same_callers(stack, &counter->last))
        return;
    const struct sample_tables *tables = &counter->report->grouping.profile->tables;
    vec_reserve(&counter->callers, stack->count);
    uint32_t *ids = counter->callers.items;
    size_t count = 0, shared = 0;
    for (uint32_t i = stack->count - 1; i--;) {
        ids[count] = tables->stack_locations.items[stack->first + i];
        count += !counter->is_hidden[ids[count]];
    }
    size_t limit = is_comparable ? MIN(counter->path.count, count) : 0;
    while (shared < limit && counter->path.items[shared].location == ids[shared])
        shared++;
    for (size_t i = shared; i < count; i++)
        __builtin_prefetch(&tables->locations.items[ids[i]].first_frame);
    close_down_to(counter, shared);
    counter->origin = origin;
    counter->last = *stack;
    for (; shared < count; shared++)
        open_location(counter, ids[shared]);
}

static void count_sample(struct counter *counter, const struct sample *sample)
{
    struct flat_report *report = counter->report;
    const struct sample_tables *tables = &report->grouping.profile->tables;
    const struct stack *stack = &tables->stacks.items[sample->stack];
    open_callers(counter, stack, origin_of(&report->grouping, sample));
    size_t depth = counter->path.count;
    if (!counter->is_hidden[stack->leaf])
        open_location(counter, stack->leaf);
    if (!counter->path.count)
        return;
    amount_add(&vec_last(&counter->path).total, sample);
    const struct location *leaf = &tables->locations.items[vec_last(&counter->path).location];
    uint32_t group = row_of(counter, leaf->first_frame);
    row_add(&report->rows.items[group], &report->shares, leaf, amount_of(sample),
            (struct amount){0});
    close_down_to(counter, depth);
}

static void rank_rows(struct flat_report *report)
{
    vec_keep_if(row, &report->rows, row->total.count);
    struct row *rows = report->rows.items;
    size_t count = report->rows.count;
    AUTO_FREE struct sort_entry *order = sorted_ids(i, count, ~rows[i].total.weight);
    for (size_t i = 0; i < count; i++)
        order[i].key = ~rows[order[i].id].self.weight;
    sort_by_key(order, count);
    sort_apply(rows, sizeof *rows, order, count);
}

static void fill(struct flat_report *report, const struct profile *profile, key_set keys,
                 bool shows_only_program)
{
    *report = (struct flat_report){0};
    grouping_init(&report->grouping, profile, keys);
    AUTO_FREE bool *is_hidden = xcalloc(profile->tables.locations.count, sizeof *is_hidden);
    for (size_t id = 0; shows_only_program && id < profile->tables.locations.count; id++)
        is_hidden[id] = !profile->tables.locations.items[id].is_program;
    struct counter counter = {.report = report, .is_hidden = is_hidden};
    vec_reserve(&report->rows, report->grouping.groups.count);
    vec_each (sample, &profile->tables.samples) {
        prefetch_later_leaf(profile, sample);
        count_sample(&counter, sample);
    }
    close_down_to(&counter, 0);
    vec_free(&counter.callers);
    vec_free(&counter.path);
    vec_free(&counter.open_groups);
    vec_free(&counter.is_open);
    rank_rows(report);
}

void flat_report_init(struct flat_report *report, const struct profile *profile, key_set keys)
{
    fill(report, profile, keys, false);
}

void program_report_init(struct flat_report *report, const struct profile *profile, key_set keys)
{
    fill(report, profile, keys, true);
}

void flat_report_free(struct flat_report *report)
{
    grouping_free(&report->grouping);
    vec_free(&report->rows);
    vec_free(&report->shares);
}
