// Start-up in a launched program.
#include "hooks/libc/libc.h"

#include <link.h>
#include <pthread.h>

struct libc_hooks libc_hooks;
atomic_bool have_hooks_started;

// glibc's, for the destructors of C++'s thread-local objects.
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *in_library);

static int find_range(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct address_range *sought = context;
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        if (part->p_type != PT_LOAD)
            continue;
        start = end ? start : object->dlpi_addr + part->p_vaddr;
        end = object->dlpi_addr + part->p_vaddr + part->p_memsz;
    }
    if (sought->start < start || sought->start >= end)
        return 0;
    *sought = (struct address_range){start, end - start};
    return 1;
}

struct address_range range_of_object(const void *address)
{
    struct address_range range = {.start = (uintptr_t)address};
    dl_iterate_phdr(find_range, &range);
    return range;
}

void at_end_of_thread(void (*function)(void *unused))
{
    __cxa_thread_atexit_impl(function, NULL, &libc_hooks);
}

void hooks_start(void)
{
    const char *invitation = user_setting(HOOKS_VARIABLE);
    bool has_joined = invitation && hooks_join(invitation);
    have_hooks_started = true;
    if (!has_joined)
        return;
    pthread_atfork(NULL, NULL, hooks_join_as_child);
    // That comes before all else at exit, and so before a destructor frees a global that has
    // leaked.
    at_end_of_thread(stop_following_blocks);
    if (hooks_want(HOOK_ALLOC) && !is_malloc_ours())
        tell_warning("it has a malloc of its own, whose allocations are missing; link it with a "
                     "shared allocator");
#define START(name)                                                                                \
    if (name##_start_hooks)                                                                        \
        name##_start_hooks();
    EACH_RUNTIME(START)
}
