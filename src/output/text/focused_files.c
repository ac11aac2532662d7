#include "output/text/focused_files.h"

#include "base/sort.h"
#include "output/text/report.h"
#include "output/text/table.h"

enum { OTHER_ROWS = 5 };

// Returns their number. The others keep their order.
static size_t put_chosen_first(struct flat_report *report, const bool *is_chosen)
{
    const struct grouping *grouping = &report->grouping;
    struct row *rows = report->rows.items;
    size_t count = report->rows.count, chosen = 0;
    AUTO_FREE struct sort_entry *order = xcalloc(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t frame = grouping->groups.items[rows[i].group].frame;
        bool is_first =
            is_chosen[grouping->profile->frames.items[frame].function] && rows[i].total.weight;
        order[i] = (struct sort_entry){is_first ? ~rows[i].total.weight : UINT64_MAX, i};
        chosen += is_first;
    }
    sort_by_key(order, count);
    sort_apply(rows, sizeof *rows, order, count);
    return chosen;
}

bool print_focused_files(const struct terminal *terminal, struct flat_report *report,
                         const char *focus, size_t limit)
{
    if (!focus || report->grouping.keys != 1u << KEY_FILE)
        return false;
    AUTO_FREE bool *is_chosen = paths_in_focus(report->grouping.profile, focus);
    size_t count = is_chosen ? put_chosen_first(report, is_chosen) : 0;
    if (!count)
        return false;
    terminal_line(terminal, STYLE_DIM, "The files that --focus names, by Total:");
    print_flat_report(terminal, report, MIN(count, limit));
    print_more_rows(terminal, count, limit);
    struct flat_report others = *report;
    others.rows.items += count;
    others.rows.count -= count;
    if (others.rows.count) {
        limit = limit == SIZE_MAX ? limit : MIN(limit, OTHER_ROWS);
        terminal_end_line(terminal);
        terminal_line(terminal, STYLE_DIM, "The others, by Self:");
        print_flat_report(terminal, &others, limit);
        print_more_rows(terminal, others.rows.count, limit);
    }
    return true;
}
