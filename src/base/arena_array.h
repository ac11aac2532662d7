#pragma once

#include "base/arena.h"
#include "base/memory.h"

// For a count from a file: where size_t has 32 bits, even a bounded one can make the size wrap.
static inline void *arena_array(struct arena *arena, uint64_t count, size_t item_size)
{
    if (count > SIZE_MAX / 2 / item_size)
        out_of_memory();
    return arena_alloc(arena, (size_t)count * item_size);
}
