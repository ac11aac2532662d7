// A stable sort of 64-bit keys, each with an id, in linear time. For the large sorts.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sort_entry {
    uint64_t key;
    uint32_t id;
};

void sort_by_key(struct sort_entry *entries, size_t count);
