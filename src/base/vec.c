#include "base/vec.h"

enum { LARGE_BYTES = 2 << 20 };

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t doubled = MAX(*capacity * 2, 4);
    *capacity = MAX(doubled, needed);
    // A large first reservation is about to be filled, so it gets a table's huge pages.
    if (!items && needed * item_size >= LARGE_BYTES)
        return xcalloc(*capacity, item_size);
    return xreallocarray(items, *capacity, item_size);
}
