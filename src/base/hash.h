// Hashing, and the one hash table. The table only indexes: items live in the caller's array, and
// the caller compares the candidates.
//
//     index_each (id, &index, hash)
//         if (equal(&items[id], key))
//             return id;
//     index_add(&index, hash, count);
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_ID UINT32_MAX

struct hash128 {
    uint64_t low, high;
};

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);
// Wide enough to stand for the bytes themselves.
struct hash128 hash_bytes_wide(const void *data, size_t size, uint64_t seed);

static inline uint64_t hash_word(uint64_t value)
{
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93u;
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93u;
    return value ^ (value >> 32);
}

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
    return hash_word(a * 0x9e3779b97f4a7c15u + b);
}

struct index_slot {
    uint32_t hash;
    uint32_t id_plus_one; // 0: empty
};

// All zeros is an empty index.
struct hash_index {
    struct index_slot *slots;
    uint32_t mask, count;
};

struct probe {
    uint32_t hash, position;
};

static inline struct probe index_probe(const struct hash_index *index, uint64_t hash)
{
    return (struct probe){(uint32_t)hash, (uint32_t)hash & index->mask};
}

static inline bool index_next(const struct hash_index *index, struct probe *probe, uint32_t *ret)
{
    while (index->slots) {
        struct index_slot slot = index->slots[probe->position];
        if (!slot.id_plus_one)
            break;
        probe->position = (probe->position + 1) & index->mask;
        if (slot.hash == probe->hash) {
            *ret = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

// Declares `id` as each item in turn that may have this hash.
#define index_each(id, index, hash)                                                                \
    for (struct probe probe_ = index_probe(index, hash), *once_ = &probe_; once_; once_ = NULL)    \
        for (uint32_t id; index_next(index, &probe_, &id);)

// Gives another id to the candidate that `index_next` last returned.
static inline void index_replace(struct hash_index *index, const struct probe *probe, uint32_t id)
{
    index->slots[(probe->position - 1) & index->mask].id_plus_one = id + 1;
}

// NO_ID if there is none. For fetching an item before it is looked up.
static inline uint32_t index_first_candidate(const struct hash_index *index, uint64_t hash)
{
    struct probe probe = index_probe(index, hash);
    uint32_t id;
    return index_next(index, &probe, &id) ? id : NO_ID;
}

static inline void index_prefetch(const struct hash_index *index, uint64_t hash)
{
    if (index->slots)
        __builtin_prefetch(&index->slots[(uint32_t)hash & index->mask]);
}

void index_add(struct hash_index *index, uint64_t hash, uint32_t id);
void index_reserve(struct hash_index *index, size_t count);
void index_free(struct hash_index *index);
