#include "analysis/flat.h"

#include "base/sort.h"

static void count_sample(struct flat_report *report, u32_vec *last_counted, uint32_t sample_id)
{
    const struct profile *profile = report->grouping.profile;
    const struct sample *sample = &profile->tables.samples.items[sample_id];
    bool is_leaf = true;
    for (struct frame_walk walk = frames_from_leaf(profile, sample->stack);
         next_frame(profile, &walk); is_leaf = false) {
        uint32_t group = group_of(&report->grouping, walk.frame, sample->thread);
        while (report->rows.count <= group) {
            vec_push(&report->rows, (struct row){(uint32_t)report->rows.count, NO_ID});
            vec_push(last_counted, NO_ID);
        }
        // A recursive function counts once.
        if (last_counted->items[group] != sample_id)
            row_add(&report->rows.items[group], &report->shares, walk.location, sample, is_leaf);
        last_counted->items[group] = sample_id;
    }
}

static void rank_rows(struct flat_report *report)
{
    struct row *rows = report->rows.items;
    AUTO_FREE struct sort_entry *order = xcalloc(report->rows.count, sizeof *order);
    size_t count = 0;
    for (size_t i = 0; i < report->rows.count; i++) {
        if (rows[i].total.count) {
            order[count] = (struct sort_entry){~rows[i].total.weight, (uint32_t)count};
            rows[count++] = rows[i];
        }
    }
    report->rows.count = count;
    sort_by_key(order, count);
    for (size_t i = 0; i < count; i++)
        order[i].key = ~rows[order[i].id].self.weight;
    sort_by_key(order, count);
    sort_apply(rows, sizeof *rows, order, count);
}

void flat_report_init(struct flat_report *report, const struct profile *profile, key_set keys)
{
    *report = (struct flat_report){0};
    grouping_init(&report->grouping, profile, keys);
    u32_vec last_counted = {0};
    for (uint32_t id = 0; id < profile->tables.samples.count; id++)
        count_sample(report, &last_counted, id);
    vec_free(&last_counted);
    rank_rows(report);
}

void flat_report_free(struct flat_report *report)
{
    grouping_free(&report->grouping);
    vec_free(&report->rows);
    vec_free(&report->shares);
}
