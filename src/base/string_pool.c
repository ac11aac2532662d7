#include "base/string_pool.h"

#include "base/buffer.h"

uint32_t pool_id(struct string_pool *pool, const char *text, size_t length)
{
    uint64_t hash = hash_bytes(text, length, 0);
    index_each (id, &pool->index, hash) {
        const char *known = pool->strings.items[id];
        if (strncmp(known, text, length) == 0 && !known[strnlen(known, length)])
            return id;
    }
    uint32_t id = (uint32_t)pool->strings.count;
    index_add(&pool->index, hash, id);
    vec_push(&pool->strings, arena_text(&pool->arena, text, length));
    return id;
}

const char *pool_slice(struct string_pool *pool, const char *text, size_t length)
{
    uint32_t id = pool_id(pool, text, length);
    return pool->strings.items[id];
}

const char *pool_text(struct string_pool *pool, const char *text)
{
    return text ? pool_slice(pool, text, strlen(text)) : NULL;
}

const char *pool_format(struct string_pool *pool, const char *format, ...)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_format_rest(&text, format);
    return pool_text(pool, buffer_text(&text));
}

void pool_free(struct string_pool *pool)
{
    vec_free(&pool->strings);
    index_free(&pool->index);
    arena_free(&pool->arena);
}
