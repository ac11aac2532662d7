#include "base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Weak, since the library behind jitsight/sampler.h must not end its process.
__attribute__((weak)) _Noreturn void out_of_memory(void)
{
    fputs("jitsight: out of memory\n", stderr);
    _exit(1);
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

// Large zeroed tables are used all over. Huge pages spare them most page faults and TLB misses.
void *xcalloc(size_t count, size_t size)
{
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    void *memory = checked(calloc(count ? count : 1, size ? size : 1));
    if (count * size >= HUGE_PAGE_BYTES) {
        uintptr_t before = (uintptr_t)memory % (uintptr_t)sysconf(_SC_PAGESIZE);
        madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
    }
    return memory;
}

void *xtable(size_t count, size_t size)
{
    enum { PAGE_BYTES = 4096 };
    char *table = xcalloc(count, size);
    for (size_t at = 0; at < count * size; at += PAGE_BYTES)
        ((volatile char *)table)[at] = 0;
    return table;
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *copy_of_bytes(const void *data, size_t size)
{
    return memcpy(xmalloc(size), data, size);
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void free_pointee(void *pointer_to_pointer)
{
    void *pointer;
    memcpy(&pointer, pointer_to_pointer, sizeof pointer);
    free(pointer);
}

void close_descriptor(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}
