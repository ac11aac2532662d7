#include "format/text/frame_set.h"

#include "format/text/script_frame.h"

uint32_t frame_set_add(struct frame_set *set, struct hash128 key, struct named_frame frame)
{
    uint32_t id = (uint32_t)set->keys.count;
    index_add(&set->index, key.low, id);
    vec_push(&set->keys, key);
    vec_push(&set->jit_pids,
             frame.kind == FRAME_JIT && frame.library ? pid_of_jit_library(frame.library) : 0);
    vec_push(&set->log->named_frames, frame);
    return id;
}

uint32_t frame_set_unknown(struct frame_set *set)
{
    struct hash128 key = {0};
    uint32_t id = frame_set_get(set, key);
    return id != NO_ID ? id : frame_set_add(set, key, (struct named_frame){.outer = NO_ID});
}

static uint32_t inlined_in(struct frame_set *set, uint32_t inner, uint32_t outer)
{
    struct hash128 key = hash_bytes_wide((uint32_t[]){inner, outer}, 2 * sizeof inner, KEY_INLINED);
    uint32_t id = frame_set_get(set, key);
    if (id != NO_ID)
        return id;
    const struct named_frame *frames = set->log->named_frames.items;
    struct named_frame frame = frames[outer];
    frame.symbol = frames[inner].symbol;
    frame.file = frames[inner].file;
    frame.line = frames[inner].line;
    frame.outer = outer;
    return frame_set_add(set, key, frame);
}

void frame_set_join_inlined(struct frame_set *set, u32_vec *chain)
{
    size_t first = chain->count - 1;
    for (size_t i = first; i--;) {
        const struct named_frame *frames = set->log->named_frames.items;
        uint32_t id = chain->items[i], outer = chain->items[first];
        if (frames[id].is_inlined && frames[id].address == frames[outer].address)
            chain->items[first] = inlined_in(set, id, outer);
        else
            chain->items[--first] = id;
    }
    chain->count -= first;
    memmove(chain->items, chain->items + first, chain->count * sizeof *chain->items);
}

void frame_set_free(struct frame_set *set)
{
    vec_free(&set->keys);
    index_free(&set->index);
    vec_free(&set->jit_pids);
}
