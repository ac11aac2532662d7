// The hooks that stand in front of libc, in a program that is launched, and what a runtime's own
// hooks need of them.
#pragma once

#include "hooks/hooks.h"
#include "preload/preload.h"
#include "runtime/list.h"

struct address_range {
    uintptr_t start, size;
};

static inline bool is_in_range(struct address_range range, const void *address)
{
    return (uintptr_t)address - range.start < range.size;
}

// A runtime sets these as it starts. Each may be zero.
struct libc_hooks {
    // What this code allocates, and waits for, is not the program's.
    struct address_range own_code, own_locks;
    enum hook_flags block_flags; // for every block from malloc
    void (*before_malloc)(void);
    bool (*is_shutting_down)(void); // and frees all, so that no leak would show
    struct address_range named_locks;
    const char *lock_name;
};

extern struct libc_hooks libc_hooks;
// While it is set, this thread's calls of malloc are sampled even from `own_code`.
extern HOOK_LOCAL bool works_for_program;

// start.c

extern atomic_bool have_hooks_started; // whether or not there is a recording to join

struct address_range range_of_object(const void *address); // of the binary that holds it
void at_end_of_thread(void (*function)(void *unused));     // or, in the first thread, at exit

// A runtime may define NAME_start_hooks in src/runtime/NAME/hooks, which is then called before
// main.
#define DECLARE_START(name) void name##_start_hooks(void) __attribute__((weak));
EACH_RUNTIME(DECLARE_START)

// blocks.c: the sampled blocks that are not yet freed.

enum { BLOCK_BUCKET_BITS = 16 };
extern _Atomic uint8_t blocks_in_bucket[1 << BLOCK_BUCKET_BITS];

// Neighbours stay neighbours, so that the counts take little of the cache. Large blocks are aligned
// alike, and the high bits set those apart.
static inline size_t bucket_of_block(const void *block)
{
    enum { NEIGHBOUR_BITS = 8 };
    uintptr_t near = (uintptr_t)block >> NEIGHBOUR_BITS;
    return (near + (near >> BLOCK_BUCKET_BITS) * 0x9e37) % (1 << BLOCK_BUCKET_BITS);
}

static inline bool may_be_sampled(const void *block)
{
    return atomic_load_explicit(&blocks_in_bucket[bucket_of_block(block)], memory_order_relaxed);
}

// Returns the block as a sample's `object`, or 0 if its end cannot be told.
uint64_t follow_block(const void *block);
// Call it before the block is freed, since another thread may get the address at once.
void end_block(const void *block);
// What is alive now counts as alive at the end.
void stop_following_blocks(void *unused);
bool are_blocks_followed(void);

// malloc.c

bool is_malloc_ours(void);
