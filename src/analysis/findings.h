// What stands out in a profile of time, as causes of slowness that the rows do not show. Each rests
// on a measured share with a high threshold, since a doubtful finding is worse than none.
#pragma once

#include "analysis/rows.h"

enum { MAX_REPORT_FINDINGS = 3 };

enum finding_kind {
    FINDING_GC,
    FINDING_DEOPT,
    FINDING_MEGAMORPHIC,
    FINDING_STALL,
    FINDING_COMPILER,
    FINDING_BLOCKED_STALL,
    FINDING_KIND_COUNT
};

// What looks closer.
enum next_step {
    STEP_RECORD_ALLOC,
    STEP_REPORT_ALLOC,
    STEP_REPORT_GC,
    STEP_TIERS,
    STEP_REPORT_STALLS,
    STEP_RECORD_OFF_CPU,
    STEP_COUNT
};

struct report_finding {
    enum finding_kind kind;
    enum next_step step;
    double percent; // of the samples' weight; for stalls, of the recording's or their own time
    const char *function; // or NULL
    const char *file;     // or NULL
    uint32_t line;
    uint64_t count;      // of deoptimisations or stalls
    uint64_t longest_ns; // of the stalls
};

struct report_findings {
    VEC(struct report_finding) all; // the largest share first
    struct string_pool strings;
};

// Borrows the profile. A filtered one has no findings, but for what its stalls' rows leave out.
void report_findings_init(struct report_findings *findings, const struct profile *profile);
void report_findings_free(struct report_findings *findings);
