// The distinct frames of a text input, numbered as the log's named frames. Each is found by the
// text that gave it, so that it is parsed once.
#pragma once

#include "event/log.h"
#include "format/text/scan.h"

// What a frame depends on besides its text. A source line's is the frame before it, plus these.
enum { KEY_CHAIN, KEY_SAMPLED, KEY_INLINED, KEY_SOURCE };

// Set `log`; the rest starts as zeros.
struct frame_set {
    struct event_log *log;
    VEC(struct hash128) keys; // by frame
    u32_vec jit_pids;         // by frame: the pid in the name of its perf map, or 0
    struct hash_index index;
};

static inline struct hash128 frame_key(struct piece text, uint64_t context)
{
    return hash_bytes_wide(text.at, piece_length(text), context);
}

// NO_ID if absent.
static inline uint32_t frame_set_get(const struct frame_set *set, struct hash128 key)
{
    index_each (id, &set->index, key.low)
        if (set->keys.items[id].low == key.low && set->keys.items[id].high == key.high)
            return id;
    return NO_ID;
}

// All of the log's frames must be added this way. Returns the frame's index.
uint32_t frame_set_add(struct frame_set *set, struct hash128 key, struct named_frame frame);
uint32_t frame_set_unknown(struct frame_set *set);
// perf gives each inlined function a line of its own, with the address of the next. This makes one
// frame of them. The chain is leaf first, and not empty.
void frame_set_join_inlined(struct frame_set *set, u32_vec *chain);
void frame_set_free(struct frame_set *set);
