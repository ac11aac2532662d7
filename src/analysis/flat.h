// Where the time goes: one row for each group, with its own samples and those of all that it calls.
#pragma once

#include "analysis/rows.h"

struct flat_report {
    struct grouping grouping;
    VEC(struct row) rows; // by their own weight, then by their total, heaviest first
    tier_share_vec shares;
};

void flat_report_init(struct flat_report *report, const struct profile *profile, key_set keys);
// Only the program's frames have rows. A row's own samples include those in the runtime, native
// code and the kernel below it; a sample without such a frame is in no row.
void program_report_init(struct flat_report *report, const struct profile *profile, key_set keys);
void flat_report_free(struct flat_report *report);
