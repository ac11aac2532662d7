// Stands in front of the allocator that the program would have had: libc's, or a preloaded one.
#include "hooks/libc/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#define ALLOCATOR_FUNCTIONS(X)                                                                     \
    X(malloc) X(calloc) X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) X(free)
#define AS_MEMBER(name) __typeof__(name) *name;
#define CALLER __builtin_return_address(0)

static struct {
    ALLOCATOR_FUNCTIONS(AS_MEMBER)
} next;

HOOK_LOCAL bool works_for_program;
// It begins only once the allocator is known, so malloc's quick path need not ask.
static HOOK_LOCAL struct countdown countdown;
static HOOK_LOCAL bool has_seen_call;

// For what dlsym allocates while it looks for the allocator. It is never freed.
static _Alignas(max_align_t) char early_memory[4096];

static void *allocate_early(size_t size)
{
    static size_t used;
    if (size > sizeof early_memory - used)
        return NULL;
    char *block = early_memory + used;
    used += (size + _Alignof(max_align_t) - 1) & -_Alignof(max_align_t);
    return block;
}

static bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early_memory < sizeof early_memory;
}

// False during the search itself. The first call comes before there is a second thread.
static bool find_allocator(void)
{
    static bool has_begun;
    if (LIKELY(next.free) || has_begun)
        return next.free;
    has_begun = true;
#define FIND(name) next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name);
    ALLOCATOR_FUNCTIONS(FIND)
    return true;
}

// Counts a block that the quick path has not, and returns it.
RARELY_CALLED static void *count_block(void *block, size_t size, const void *caller)
{
    has_seen_call = true;
    // Before the start, a sanitizer may still be setting up the very clock.
    if (!block || !have_hooks_started)
        return block;
    if (!hooks_want(HOOK_ALLOC)) {
        countdown.left = UINT64_MAX;
        return block;
    }
    uint64_t weight = count_down(&countdown, HOOK_ALLOC, size);
    if (!weight || is_inside_hook ||
        (!works_for_program && is_in_range(libc_hooks.own_code, caller)))
        return block;
    tell_sample(&(struct hook_sample){.event = HOOK_ALLOC,
                                      .flags = libc_hooks.block_flags,
                                      .weight = weight,
                                      .object = follow_block(block),
                                      .type = "malloc"});
    return block;
}

static inline void tell_runtime(void)
{
    if (libc_hooks.before_malloc)
        libc_hooks.before_malloc();
}

EXPORT void *malloc(size_t size)
{
    tell_runtime();
    if (passes_unsampled(&countdown, size))
        return next.malloc(size);
    return find_allocator() ? count_block(next.malloc(size), size, CALLER) : allocate_early(size);
}

static inline void *count(void *block, size_t size, const void *caller)
{
    return passes_unsampled(&countdown, size) ? block : count_block(block, size, caller);
}

// An allocator's other functions may call its malloc, and so ours.
//
// A product that overflows makes the call fail, and so is never sampled.
EXPORT void *calloc(size_t nmemb, size_t size)
{
    return find_allocator() ? count(UNCOUNTED(next.calloc(nmemb, size)), nmemb * size, CALLER)
                            : allocate_early(nmemb * size);
}

RARELY_CALLED static void *move_early(const char *old, size_t size)
{
    size_t left = old ? (size_t)(early_memory + sizeof early_memory - old) : 0;
    void *block = malloc(size);
    return block && old ? memmove(block, old, size < left ? size : left) : block;
}

// It counts as a new block of the whole size, and as the end of the old.
EXPORT void *realloc(void *ptr, size_t size)
{
    if (is_early(ptr) || !find_allocator())
        return move_early(ptr, size);
    if (may_be_sampled(ptr))
        end_block(ptr);
    return count(UNCOUNTED(next.realloc(ptr, size)), size, CALLER);
}

EXPORT void free(void *ptr)
{
    if (!LIKELY(!may_be_sampled(ptr)))
        end_block(ptr);
    if (LIKELY(!is_early(ptr) && find_allocator()))
        next.free(ptr);
}

EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    int error = find_allocator() ? UNCOUNTED(next.posix_memalign(memptr, alignment, size)) : ENOMEM;
    if (!error)
        count(*memptr, size, CALLER);
    return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return find_allocator() ? count(UNCOUNTED(next.aligned_alloc(alignment, size)), size, CALLER)
                            : NULL;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return find_allocator() ? count(UNCOUNTED(next.memalign(alignment, size)), size, CALLER) : NULL;
}

// The address would not tell: a program that takes it makes its own stub stand for the function.
bool is_malloc_ours(void)
{
    __typeof__(malloc) *programs_malloc = (__typeof__(malloc) *)dlsym(RTLD_DEFAULT, "malloc");
    __typeof__(free) *programs_free = (__typeof__(free) *)dlsym(RTLD_DEFAULT, "free");
    countdown.left = 0;
    has_seen_call = false;
    programs_free(programs_malloc(1));
    return has_seen_call;
}
