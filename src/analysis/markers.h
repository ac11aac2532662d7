// What a program marked: for each name, how long its spans took and what ran inside them.
#pragma once

#include "analysis/rows.h"

// The markers of one name and category.
struct marker_row {
    const char *name, *category;
    uint64_t span_count, instant_count;
    size_t first_span;                            // among all spans, while the report is made
    uint64_t total_ns, median_ns, p99_ns, max_ns; // percentiles by nearest rank
    struct amount inside; // samples of the marked threads, each once even where spans overlap
    VEC(struct hot_function) hottest; // heaviest first
};

struct marker_report {
    const struct profile *profile;
    VEC(struct marker_row) rows; // by total time, longest first
};

// The profile must have kept its times. Only the first `max_rows` get their samples, and each of
// them at most `max_functions`.
void marker_report_init(struct marker_report *report, const struct profile *profile,
                        size_t max_rows, size_t max_functions);
void marker_report_free(struct marker_report *report);
