#include "base/hash.h"

#include "base/memory.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

struct hash128 hash_bytes_wide(const void *data, size_t size, uint64_t seed)
{
    // Mixed in afterwards, because XXH3 derives a whole new secret from a seed for long inputs.
    XXH128_hash_t hash = XXH3_128bits(data, size);
    return (struct hash128){hash.low64 ^ hash_word(seed), hash.high64};
}

static void place(struct hash_index *index, struct index_slot slot)
{
    uint32_t position = slot.hash & index->mask;
    while (index->slots[position].id_plus_one)
        position = (position + 1) & index->mask;
    index->slots[position] = slot;
}

void index_reserve(struct hash_index *index, size_t count)
{
    size_t old_size = index->slots ? (size_t)index->mask + 1 : 0;
    if (index->slots && count <= old_size / 2)
        return;
    if (count > UINT32_MAX / 4)
        out_of_memory();
    size_t size = 16;
    while (size / 2 < count)
        size *= 2;
    struct index_slot *old = index->slots;
    index->slots = xtable(size, sizeof *old);
    index->mask = (uint32_t)(size - 1);
    for (size_t i = 0; i < old_size; i++)
        if (old[i].id_plus_one)
            place(index, old[i]);
    free(old);
}

void index_add(struct hash_index *index, uint64_t hash, uint32_t id)
{
    index_reserve(index, ++index->count);
    place(index, (struct index_slot){(uint32_t)hash, id + 1});
}

void index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}
