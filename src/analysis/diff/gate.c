#include "analysis/diff/gate.h"

// Shares add up to 1, so what stayed the same gains where another was cured. Hence it must have
// grown in amount too.
static bool exceeds(const struct gate *gate, const struct diff_row *row)
{
    return row->is_beyond_noise && row->change > gate->limit &&
           (!gate->amounts_compare || row->growth > gate->limit);
}

void gate_judge(struct gate *gate, const struct diff *diff)
{
    vec_each (row, &diff->rows)
        if (exceeds(gate, row))
            vec_push(&gate->failures,
                     (struct gate_failure){.row = row, .function = diff_row_function(diff, row)});
    if (!diff_has_activities(diff))
        return;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (exceeds(gate, &diff->activities[activity]))
            vec_push(&gate->failures, (struct gate_failure){.row = &diff->activities[activity],
                                                            .activity = activity});
}
