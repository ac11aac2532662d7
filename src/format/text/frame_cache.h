// Remembers which named frame a piece of text gave, so that each distinct one is parsed once.
// All zeros is an empty cache.
#pragma once

#include "event/log.h"
#include "format/text/scan.h"

struct frame_cache {
    VEC(struct hash128) keys; // parallel to the log's named frames
    struct hash_index index;
};

// `context` is whatever else the frame depends on.
static inline struct hash128 frame_key(struct piece text, uint64_t context)
{
    return hash_bytes_wide(text.at, piece_length(text), context);
}

// NO_ID if absent.
static inline uint32_t frame_cache_get(const struct frame_cache *cache, struct hash128 key)
{
    struct probe probe = index_probe(&cache->index, key.low);
    for (uint32_t id; index_next(&cache->index, &probe, &id);)
        if (cache->keys.items[id].low == key.low && cache->keys.items[id].high == key.high)
            return id;
    return NO_ID;
}

// All of the log's frames must be added this way. Returns the frame's index.
static inline uint32_t frame_cache_add(struct frame_cache *cache, struct hash128 key,
                                       struct event_log *log, struct named_frame frame)
{
    uint32_t id = (uint32_t)cache->keys.count;
    index_add(&cache->index, key.low, id);
    vec_push(&cache->keys, key);
    vec_push(&log->named_frames, frame);
    return id;
}

static inline void frame_cache_free(struct frame_cache *cache)
{
    vec_free(&cache->keys);
    index_free(&cache->index);
}
