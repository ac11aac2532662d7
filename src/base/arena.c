#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 1024, LARGEST_BLOCK_BYTES = 256 * 1024 };

struct arena_block {
    struct arena_block *previous;
    uint64_t size;
    uint64_t data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!arena->next || size > arena->left) {
        size_t usual =
            arena->blocks ? MIN(arena->blocks->size * 2, LARGEST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;
        arena->left = MAX(size, usual);
        struct arena_block *block = xmalloc(sizeof *block + arena->left);
        block->previous = arena->blocks;
        block->size = arena->left;
        arena->blocks = block;
        arena->next = (char *)block->data;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    if (size)
        memcpy(copy, data, size);
    return copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *previous = arena->blocks->previous;
        free(arena->blocks);
        arena->blocks = previous;
    }
    *arena = (struct arena){0};
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (!kept)
        return;
    arena->blocks = kept->previous;
    arena_free(arena);
    kept->previous = NULL;
    *arena = (struct arena){kept, (char *)kept->data, (size_t)kept->size};
}
