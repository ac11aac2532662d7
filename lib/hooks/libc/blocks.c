// A set of addresses without a lock, so that it is whole in a forked child. Every free looks at one
// byte of it.
#include "hooks/libc/libc.h"

enum { BLOCKS_PER_BUCKET = 8 };

_Atomic uint8_t blocks_in_bucket[1 << BLOCK_BUCKET_BITS];
static _Atomic uintptr_t buckets[1 << BLOCK_BUCKET_BITS][BLOCKS_PER_BUCKET];
static atomic_bool has_stopped;

void stop_following_blocks(void *unused)
{
    (void)unused;
    has_stopped = true;
}

bool are_blocks_followed(void)
{
    return !has_stopped && !(libc_hooks.is_shutting_down && libc_hooks.is_shutting_down());
}

static bool replace_in_bucket(size_t bucket, uintptr_t old, uintptr_t new)
{
    for (size_t i = 0; i < BLOCKS_PER_BUCKET; i++) {
        uintptr_t expected = old;
        if (buckets[bucket][i] == old &&
            atomic_compare_exchange_strong(&buckets[bucket][i], &expected, new))
            return true;
    }
    return false;
}

uint64_t follow_block(const void *block)
{
    size_t bucket = bucket_of_block(block);
    if (!are_blocks_followed() || !replace_in_bucket(bucket, 0, (uintptr_t)block))
        return 0;
    blocks_in_bucket[bucket]++;
    return (uintptr_t)block;
}

void end_block(const void *block)
{
    size_t bucket = bucket_of_block(block);
    if (!block || !replace_in_bucket(bucket, (uintptr_t)block, 0))
        return;
    blocks_in_bucket[bucket]--;
    if (are_blocks_followed())
        tell_freed((uintptr_t)block);
}
