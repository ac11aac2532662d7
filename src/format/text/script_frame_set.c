#include "format/text/script_frame_set.h"

#include "format/text/script_frame.h"

uint32_t script_frames_add(struct script_frames *set, struct hash128 key, struct named_frame frame)
{
    vec_push(&set->jit_pids, frame.kind == FRAME_JIT ? pid_of_jit_library(frame.library) : 0);
    return frame_cache_add(&set->cache, key, set->log, frame);
}

uint32_t script_frames_unknown(struct script_frames *set)
{
    struct hash128 key = {0};
    uint32_t id = frame_cache_get(&set->cache, key);
    return id != NO_ID ? id : script_frames_add(set, key, (struct named_frame){.outer = NO_ID});
}

static uint32_t inlined_in(struct script_frames *set, uint32_t inner, uint32_t outer)
{
    struct hash128 key = hash_bytes_wide((uint32_t[]){inner, outer}, 2 * sizeof inner, KEY_INLINED);
    uint32_t id = frame_cache_get(&set->cache, key);
    if (id != NO_ID)
        return id;
    const struct named_frame *frames = set->log->named_frames.items;
    struct named_frame frame = frames[outer];
    frame.symbol = frames[inner].symbol;
    frame.file = frames[inner].file;
    frame.line = frames[inner].line;
    frame.outer = outer;
    return script_frames_add(set, key, frame);
}

void script_frames_join_inlined(struct script_frames *set, u32_vec *chain)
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

uint32_t script_frames_jit_pid(const struct script_frames *set, const u32_vec *chain)
{
    vec_each (frame, chain)
        if (set->jit_pids.items[*frame])
            return set->jit_pids.items[*frame];
    return 0;
}

void script_frames_free(struct script_frames *set)
{
    frame_cache_free(&set->cache);
    vec_free(&set->jit_pids);
}
