// A pool of strings that stores each once, so that equal strings of one pool are equal pointers.
// They live as long as the pool. All zeros is an empty pool. One thread at a time.
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"

struct string_pool {
    VEC(const char *) strings; // by id
    struct hash_index index;
    struct arena arena;
};

// `text` need not be terminated, and must hold no NUL within `length`.
uint32_t pool_id(struct string_pool *pool, const char *text, size_t length);
NEVER_NULL const char *pool_slice(struct string_pool *pool, const char *text, size_t length);
const char *pool_text(struct string_pool *pool, const char *text); // NULL gives NULL.
NEVER_NULL const char *pool_format(struct string_pool *pool, const char *format, ...)
    PRINTF_LIKE(2, 3);
void pool_free(struct string_pool *pool);
