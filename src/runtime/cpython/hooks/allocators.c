// Wraps the allocators of objects and of their buffers, as tracemalloc does.
#include "python.h"
#include "timer/capture.h"

#include <errno.h>
#include <unistd.h>

enum {
    DOMAIN_MEMORY = 1,
    DOMAIN_OBJECTS = 2,
    WORD = sizeof(uintptr_t),
    LARGEST_POOLED_BYTES = 512, // pymalloc passes larger ones on to malloc
    // An object may have two words for the collector before it, and two more for its attributes.
    PREFIX_WORDS = 2,
    MOST_PREFIX_WORDS = 2 * PREFIX_WORDS,
    NAME_AFTER_HEADER = 1, // words, in a type
    FLAGS_AFTER_HEADER = 19,
    FLAG_OF_METATYPES_BIT = 31,
};

#define BUFFER_TYPE "[buffer]" // of a list, a dictionary or the like

struct domain {
    struct allocator next;
    size_t largest_pooled_bytes;
};

static struct domain domains[DOMAIN_OBJECTS + 1];
static HOOK_LOCAL struct countdown countdown;
// A sampled block is empty. It is looked at in the thread's next call, for which the countdown is
// put aside.
static HOOK_LOCAL struct {
    uintptr_t block;
    size_t size;
    uint64_t countdown_left;
} untyped;

// Another thread may have freed the block, and any word may only look like a pointer. So the kernel
// reads, and what it cannot read stays zero.
static void read_safely(void *ret, uintptr_t address, size_t size)
{
    capture_memory(ret, address, size, (uint32_t)getpid());
}

// NULL unless it is a type: an object whose own type is `type`, or is made from that.
static const char *name_of_type(uintptr_t address, char ret[MOST_HOOK_TEXT_BYTES + 1])
{
    enum { LOWEST_ADDRESS = 65536 };
    size_t header = python.header_bytes / WORD;
    uintptr_t type[MOST_HEADER_WORDS + NAME_AFTER_HEADER + 1] = {0};
    uintptr_t metatype[MOST_HEADER_WORDS + FLAGS_AFTER_HEADER + 1] = {0};
    if (address < LOWEST_ADDRESS || address % WORD)
        return NULL;
    read_safely(type, address, sizeof type);
    if (type[header - 1] != python.type_type) {
        read_safely(metatype, type[header - 1], sizeof metatype);
        if (metatype[header - 1] != python.type_type ||
            !(metatype[header + FLAGS_AFTER_HEADER] >> FLAG_OF_METATYPES_BIT & 1))
            return NULL;
    }
    read_safely(ret, type[header + NAME_AFTER_HEADER], MOST_HOOK_TEXT_BYTES);
    return ret;
}

RARELY_CALLED static void tell_of_untyped(void)
{
    int saved_errno = errno;
    uintptr_t head[MOST_PREFIX_WORDS + MOST_HEADER_WORDS] = {0};
    read_safely(head, untyped.block, untyped.size < sizeof head ? untyped.size : sizeof head);
    char text[MOST_HOOK_TEXT_BYTES + 1] = "";
    const char *name = NULL;
    for (size_t at = 0; !name && at <= MOST_PREFIX_WORDS; at += PREFIX_WORDS)
        name = name_of_type(head[at + python.header_bytes / WORD - 1], text);
    tell_type(untyped.block, name ? name : BUFFER_TYPE);
    countdown.left = untyped.countdown_left;
    untyped.block = 0;
    errno = saved_errno;
}

RARELY_CALLED static void take_sample(const struct domain *domain, void *block, size_t size,
                                      uint64_t weight)
{
    uint64_t object = follow_block(block);
    bool may_be_object = object && domain == &domains[DOMAIN_OBJECTS];
    tell_sample(
        &(struct hook_sample){.event = HOOK_ALLOC,
                              .flags = INSIDE_RUNTIME | (may_be_object ? TYPE_FOLLOWS : 0),
                              .weight = weight,
                              .object = object,
                              .type = domain == &domains[DOMAIN_MEMORY] ? BUFFER_TYPE : NULL});
    if (!may_be_object)
        return;
    untyped.block = (uintptr_t)block;
    untyped.size = size;
    untyped.countdown_left = countdown.left;
    countdown.left = 0;
}

enum request { MALLOC, CALLOC, REALLOC };

__attribute__((noinline)) static void *allocate_slowly(const struct domain *domain, void *old,
                                                       size_t size, enum request request)
{
    const struct allocator *next = &domain->next;
    if (untyped.block)
        tell_of_untyped();
    if (old && may_be_sampled(old))
        end_block(old);
    bool was_inside = is_inside_hook;
    is_inside_hook = true;
    void *block = request == MALLOC   ? next->malloc(next->context, size)
                  : request == CALLOC ? next->calloc(next->context, 1, size)
                                      : next->realloc(next->context, old, size);
    is_inside_hook = was_inside;
    uint64_t weight = block ? count_down(&countdown, HOOK_ALLOC, size) : 0;
    if (!weight || !hooks_want(HOOK_ALLOC))
        return block;
    // An earlier object's type must not be taken for this one's.
    size_t head_bytes = (size_t)MOST_PREFIX_WORDS * WORD + python.header_bytes;
    if (request == MALLOC)
        memset(block, 0, size < head_bytes ? size : head_bytes);
    take_sample(domain, block, size, weight);
    return block;
}

static void *hooked_malloc(void *context, size_t size)
{
    const struct domain *domain = context;
    if (LIKELY(size <= domain->largest_pooled_bytes) && passes_unsampled(&countdown, size))
        return domain->next.malloc(domain->next.context, size);
    return allocate_slowly(domain, NULL, size, MALLOC);
}

// CPython has checked that the product does not overflow.
static void *hooked_calloc(void *context, size_t count, size_t size)
{
    return allocate_slowly(context, NULL, count * size, CALLOC);
}

static void *hooked_realloc(void *context, void *block, size_t size)
{
    return allocate_slowly(context, block, size, REALLOC);
}

RARELY_CALLED static void free_slowly(const struct domain *domain, void *block)
{
    if (untyped.block)
        tell_of_untyped();
    end_block(block);
    domain->next.free(domain->next.context, block);
}

static void hooked_free(void *context, void *block)
{
    const struct domain *domain = context;
    if (LIKELY(!may_be_sampled(block)))
        domain->next.free(domain->next.context, block);
    else
        free_slowly(domain, block);
}

void hook_allocators(void)
{
    // Without pools, every block comes from malloc, which must not count it again.
    const char *choice = user_setting("PYTHONMALLOC");
    bool has_pools = !choice || !starts_with(choice, "malloc");
    for (int i = DOMAIN_MEMORY; i <= DOMAIN_OBJECTS; i++) {
        python.PyMem_GetAllocator(i, &domains[i].next);
        domains[i].largest_pooled_bytes = has_pools ? LARGEST_POOLED_BYTES : 0;
        python.PyMem_SetAllocator(i, &(struct allocator){&domains[i], hooked_malloc, hooked_calloc,
                                                         hooked_realloc, hooked_free});
    }
}
