// Many small allocations that never move and are freed together. All zeros is an empty arena.
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

NEVER_NULL void *arena_alloc(struct arena *arena, size_t size); // Aligned to 8, not cleared.
NEVER_NULL void *arena_copy(struct arena *arena, const void *data, size_t size);
NEVER_NULL char *arena_text(struct arena *arena, const char *text, size_t length); // Adds the NUL.
// Forgets all that was allocated, but keeps some memory for reuse.
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
