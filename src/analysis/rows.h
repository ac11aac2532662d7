// What the flat report and the call tree share: grouping frames by the keys that the user chose,
// and adding up samples for each group.
#pragma once

#include "base/map.h"
#include "profile/profile.h"

enum key {
    KEY_FUNCTION,
    KEY_LIBRARY,
    KEY_TIER,
    KEY_LINE,
    KEY_PID,
    KEY_THREAD,
    KEY_FILE,
    KEY_PACKAGE,
    KEY_ACTIVITY,
    KEY_TYPE,
    KEY_COUNT
};

// A set of keys, with bit n for key n.
typedef unsigned key_set;

#define DEFAULT_KEYS (1u << KEY_FUNCTION | 1u << KEY_LIBRARY)

static inline bool has_key(key_set keys, enum key key)
{
    return keys >> key & 1;
}

// From names separated by commas.
bool parse_keys(const char *text, key_set *ret, struct error *err);

// One group, by an example of it: the keys are read off this frame, location and origin.
struct group {
    uint32_t frame, location;
    uint32_t thread; // NO_ID where origins do not matter
    enum activity activity : 16;
    uint32_t object_type : 16;
};

struct grouping {
    const struct profile *profile;
    key_set keys;
    VEC(struct group) groups;
    uint32_t *group_of_frame;  // leaving the origin aside
    uint32_t *class_of_thread; // NULL if origins do not matter
    struct id_map by_origin;   // (group, class of origin) to the group of both
    struct id_map origin_classes;
    const char **file_of_function;    // only by file
    const char **class_of_function;   // only by file, where it stands in for one
    const char **package_of_function; // only by package
    struct string_pool packages;
};

void grouping_init(struct grouping *grouping, const struct profile *profile, key_set keys);
void grouping_free(struct grouping *grouping);
uint32_t group_in_origin(struct grouping *grouping, uint32_t group, uint64_t origin);

// What the keys may read off a sample, apart from its stack: its thread, its activity and its
// object's type.
static inline uint64_t origin_of(const struct grouping *grouping, const struct sample *sample)
{
    uint32_t activity = has_key(grouping->keys, KEY_ACTIVITY) ? sample->activity : 0;
    uint32_t object_type = has_key(grouping->keys, KEY_TYPE) ? sample->object_type : 0;
    return key_of_pair(sample->thread, object_type * ACTIVITY_COUNT + activity);
}

static inline uint32_t group_of(struct grouping *grouping, uint32_t frame, uint64_t origin)
{
    uint32_t group = grouping->group_of_frame[frame];
    return grouping->class_of_thread ? group_in_origin(grouping, group, origin) : group;
}

struct amount {
    uint64_t count, weight;
};

static inline struct amount amount_of(const struct sample *sample)
{
    return (struct amount){sample->count, sample->weight};
}

static inline void amount_join(struct amount *amount, struct amount more)
{
    amount->count += more.count;
    amount->weight = add_saturating(amount->weight, more.weight);
}

static inline void amount_add(struct amount *amount, const struct sample *sample)
{
    amount_join(amount, amount_of(sample));
}

struct hot_function {
    uint32_t function;
    struct amount self, total; // `total` is zero where it is not counted
};

// For sorting them: by `self`, then by `total`, heaviest first.
int compare_hot_functions(const void *left, const void *right);

struct tier_share {
    enum tier tier;
    uint32_t next;    // of the same row, or NO_ID
    const char *word; // or NULL
    struct amount self, total;
};

typedef VEC(struct tier_share) tier_share_vec;

struct row {
    uint32_t group;
    uint32_t first_share; // or NO_ID
    struct amount self, total;
};

// Adds to the row, and to its share in the location's tier.
void row_add(struct row *row, tier_share_vec *shares, const struct location *location,
             struct amount self, struct amount total);
// The tier with most of the row's own samples or, if it has none, of all.
const struct tier_share *row_main_tier(const struct row *row, const tier_share_vec *shares);
