// A map from 64-bit keys to 32-bit ids, which remembers the order of insertion.
// All zeros is an empty one.
#pragma once

#include "base/hash.h"
#include "base/vec.h"

struct id_map_entry {
    uint64_t key;
    uint32_t value;
};

struct id_map {
    VEC(struct id_map_entry) entries;
    struct hash_index index;
};

uint32_t id_map_get(const struct id_map *map, uint64_t key); // NO_ID if absent.
// The key's value, added as NO_ID if absent. Valid until the next addition.
uint32_t *id_map_slot(struct id_map *map, uint64_t key);
// Numbers keys from 0 in the order in which they are first seen.
uint32_t id_map_number(struct id_map *map, uint64_t key);
void id_map_free(struct id_map *map);

static inline uint64_t key_of_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
