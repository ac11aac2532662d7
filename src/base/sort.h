// A stable sort of 64-bit keys, each with an id, in linear time. For the large sorts.
#pragma once

#include "base/memory.h"

struct sort_entry {
    uint64_t key;
    uint32_t id;
};

void sort_by_key(struct sort_entry *entries, size_t count);
// The same in quadratic time, but it allocates nothing.
void insertion_sort(struct sort_entry *entries, size_t count);
// The ids below `count`, sorted by `key`, which is that of the item at `id`. The caller frees them.
#define sorted_ids(id, count, key)                                                                 \
    ({                                                                                             \
        struct sort_entry *order_ = xcalloc(count, sizeof *order_);                                \
        for (uint32_t id = 0; id < (count); id++)                                                  \
            order_[id] = (struct sort_entry){key, id};                                             \
        sort_by_key(order_, count);                                                                \
        order_;                                                                                    \
    })
// Rearranges `items` so that the one at `order[i].id` comes at `i`.
void sort_apply(void *items, size_t item_size, const struct sort_entry *order, size_t count);
// Sorts items, stably, by the uint64_t that each has at `key_offset`.
void sort_items(void *items, size_t item_size, size_t count, size_t key_offset);

#define vec_sort_by(vec, field)                                                                    \
    sort_items((vec)->items, sizeof *(vec)->items, (vec)->count,                                   \
               offsetof(__typeof__(*(vec)->items), field))
