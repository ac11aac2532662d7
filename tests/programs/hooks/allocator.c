// An allocator other than libc's, whose blocks libc's own free would refuse.
#include <string.h>

void *__libc_malloc(size_t size);
void __libc_free(void *block);

enum { HEADER_WORDS = 2 };

void *malloc(size_t size)
{
    size_t *header = __libc_malloc(HEADER_WORDS * sizeof *header + size);
    header[0] = size;
    header[1] = 1;
    return header + HEADER_WORDS;
}

void free(void *block)
{
    if (block)
        __libc_free((size_t *)block - HEADER_WORDS);
}

static void *(*volatile allocate)(size_t) = malloc; // lest the compiler turn it into calloc

void *calloc(size_t count, size_t size)
{
    return memset(allocate(count * size), 0, count * size);
}

void *realloc(void *old, size_t size)
{
    void *block = allocate(size);
    size_t old_size = old ? ((size_t *)old)[-HEADER_WORDS] : 0;
    if (old)
        memcpy(block, old, size < old_size ? size : old_size);
    free(old);
    return block;
}
