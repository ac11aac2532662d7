// The warm-up story: which tiers ran when, and how each function went through them.
// A sample counts for its `charged_location`. Times are from the recording's first sample.
#pragma once

#include "analysis/rows.h"

#define NEVER UINT64_MAX

// A function that never reached the top tier is told of from this `improvable` share.
#define HOT_SHARE 0.01

struct tier_slice {
    uint64_t from_ns, until_ns;
    struct amount all, tiers[TIER_COUNT];
};

// One function in one tier.
struct tier_stay {
    struct amount amount;
    uint64_t reached_ns; // first compiled or sampled; NEVER if it was neither
    uint32_t compilations;
    const char *word; // the runtime's; or NULL
};

struct tier_history {
    uint32_t function;
    struct amount amount;
    struct amount improvable; // in its code and the runtime's: no tier speeds up native callees
    struct tier_stay stays[TIER_COUNT];
    enum tier best;        // the highest that it reached
    uint32_t compilations; // 0 if they are not known
    uint32_t falls;        // how often it was seen to drop from an optimising tier
    struct amount fallen;  // in a lower tier after it had been optimised
};

struct tier_report {
    const struct profile *profile;
    struct tier_slice whole;
    VEC(struct tier_slice) slices;      // none if the samples have no times
    VEC(struct tier_history) functions; // the hottest first
    u32_vec never_optimized, fell_back; // indexes into `functions`, the costliest first
    struct string_pool words;
};

// Borrows the profile, which must have kept its times.
void tier_report_init(struct tier_report *report, const struct profile *profile,
                      size_t slice_count);
void tier_report_free(struct tier_report *report);

// How far up a tier is; 0 for those that a function does not climb.
unsigned tier_level(enum tier tier);
