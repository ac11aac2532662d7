// Address ranges that do not overlap, in order. All zeros is an empty set.
#pragma once

#include "base/vec.h"

struct range {
    uint64_t start, end;
    uint32_t id;
};

struct range_position {
    size_t block, index;
};

// Sorted blocks, so that a change moves few entries.
struct range_set {
    VEC(struct range_block_entry) blocks;
    struct range_position last_change; // only a hint: the next is usually beside it
};

// Finds the lowest range that overlaps [start, end).
bool range_set_first(const struct range_set *set, uint64_t start, uint64_t end, struct range *ret);
// The same, and removes it.
bool range_set_take(struct range_set *set, uint64_t start, uint64_t end, struct range *ret);
// The range must be of some size, and overlap none in the set.
void range_set_add(struct range_set *set, struct range range);
void range_set_free(struct range_set *set);
