// How the samples of one binary, or of one process's JIT code, lie in its addresses.
// Results point into the profile, which must outlive them.
#pragma once

#include "analysis/heatmap/loads.h"
#include "analysis/heatmap/targets.h"
#include "analysis/quality/quality.h"

enum { HEAT_LINE_BYTES = 64, HEAT_TIME_SLOTS = 240, HEAT_SHARE_COUNT = 3, HEAT_UNIT_COUNT = 3 };

extern const unsigned heat_share_percents[HEAT_SHARE_COUNT]; // 50, 90, 99

struct heatmap_options {
    uint64_t bucket_bytes; // 0: a cache line
    bool with_time;        // fill `moments`; the profile was loaded with `keeps_times`
};

// A binary's addresses are those that it states itself; JIT code's are those of its process.
struct heat_bucket {
    uint64_t address;
    struct amount amount;
    const struct location *hottest; // the place that adds most to it
    const char *section;            // of that place
};

// An executable section of a binary, or a tier of JIT code.
struct heat_section {
    const char *name;
    uint64_t address, size; // a tier has no address, and the size of its sampled code
    struct amount amount;
    uint64_t touched_buckets, bucket_count; // the latter is 0 if the size is unknown
};

struct working_set {
    const char *unit; // "cache line", "page", "huge page"
    uint64_t unit_bytes;
    uint64_t holding[HEAT_SHARE_COUNT]; // the fewest units that hold each of the shares
    uint64_t touched;
};

// The samples of one bucket in one of HEAT_TIME_SLOTS equal parts of [start_ns, end_ns].
struct heat_moment {
    uint32_t bucket, slot;
    struct amount amount;
};

struct heatmap {
    const struct profile *profile;
    struct heat_target target;
    uint64_t bucket_bytes;
    // With branch stacks (see `needs_branches`), each straight run between two branches counts once
    // in every bucket that it touches. Otherwise each sample does. Either has its sample's weight.
    bool counts_runs;
    struct amount total;             // of all buckets
    VEC(struct heat_bucket) buckets; // those touched, by address
    VEC(struct heat_section) sections;
    struct working_set working_sets[HEAT_UNIT_COUNT];
    binary_load_vec loads;
    VEC(struct heat_moment) moments;
    uint64_t start_ns, end_ns;
};

// Fails if the binary's segments disagree on its base. The result must be freed either way.
bool heatmap_init(struct heatmap *map, const struct profile *profile,
                  const struct heat_target *target, const struct heatmap_options *options,
                  struct error *err);
void heatmap_free(struct heatmap *map); // Accepts all zeros.

// Of the target's samples alone.
void heatmap_quality(const struct heatmap *map, struct quality *ret);

// The function that was compiled there, not one inlined in it.
static inline const struct function *heat_function(const struct profile *profile,
                                                   const struct location *location)
{
    return frame_function(profile, location->first_frame + location->frame_count - 1);
}
