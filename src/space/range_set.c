#include "space/range_set.h"

#include "base/search.h"

enum { BLOCK_RANGES = 48 };

struct range_block {
    size_t count; // never 0
    struct range ranges[BLOCK_RANGES];
};

struct range_block_entry {
    uint64_t end; // of its last range
    struct range_block *block;
};

static bool is_block_for(const struct range_set *set, size_t block, uint64_t address)
{
    const struct range_block_entry *entries = set->blocks.items;
    return block < set->blocks.count && entries[block].end > address &&
           (!block || entries[block - 1].end <= address);
}

// The first range that ends after `address`; past the last block if there is none.
static struct range_position find(const struct range_set *set, uint64_t address)
{
    struct range_position at = set->last_change;
    if (!is_block_for(set, at.block, address))
        at = (struct range_position){
            count_before(i, set->blocks.count, set->blocks.items[i].end <= address)};
    if (at.block == set->blocks.count)
        return at;
    const struct range_block *block = set->blocks.items[at.block].block;
    if (at.index >= block->count || (at.index && block->ranges[at.index - 1].end > address))
        at.index = 0;
    while (block->ranges[at.index].end <= address)
        at.index++;
    return at;
}

static bool overlap_at(const struct range_set *set, struct range_position at, uint64_t end,
                       struct range *ret)
{
    if (at.block == set->blocks.count)
        return false;
    *ret = set->blocks.items[at.block].block->ranges[at.index];
    return ret->start < end;
}

bool range_set_first(const struct range_set *set, uint64_t start, uint64_t end, struct range *ret)
{
    return start < end && overlap_at(set, find(set, start), end, ret);
}

static void update_end(struct range_block_entry *entry)
{
    entry->end = entry->block->ranges[entry->block->count - 1].end;
}

bool range_set_take(struct range_set *set, uint64_t start, uint64_t end, struct range *ret)
{
    struct range_position at = find(set, start);
    if (start >= end || !overlap_at(set, at, end, ret))
        return false;
    set->last_change = at;
    struct range_block_entry *entry = &set->blocks.items[at.block];
    struct range *range = &entry->block->ranges[at.index];
    memmove(range, range + 1, (--entry->block->count - at.index) * sizeof *range);
    if (entry->block->count) {
        update_end(entry);
    } else {
        free(entry->block);
        memmove(entry, entry + 1, (--set->blocks.count - at.block) * sizeof *entry);
    }
    return true;
}

static struct range_block_entry *insert_block(struct range_set *set, size_t index)
{
    vec_reserve(&set->blocks, 1);
    struct range_block_entry *entry = &set->blocks.items[index];
    memmove(entry + 1, entry, (set->blocks.count++ - index) * sizeof *entry);
    entry->block = xmalloc(sizeof *entry->block);
    entry->block->count = 0;
    return entry;
}

static struct range_position split_block(struct range_set *set, struct range_position at)
{
    enum { HALF = BLOCK_RANGES / 2 };
    struct range_block_entry *upper = insert_block(set, at.block + 1), *lower = upper - 1;
    memcpy(upper->block->ranges, lower->block->ranges + HALF, HALF * sizeof(struct range));
    lower->block->count = upper->block->count = HALF;
    update_end(lower);
    update_end(upper);
    return at.index > HALF ? (struct range_position){at.block + 1, at.index - HALF} : at;
}

void range_set_add(struct range_set *set, struct range range)
{
    struct range_position at = find(set, range.start);
    if (!set->blocks.count)
        insert_block(set, 0);
    else if (at.block == set->blocks.count)
        at = (struct range_position){at.block - 1, vec_last(&set->blocks).block->count};
    if (set->blocks.items[at.block].block->count == BLOCK_RANGES)
        at = split_block(set, at);
    set->last_change = at;
    struct range_block_entry *entry = &set->blocks.items[at.block];
    struct range *slot = &entry->block->ranges[at.index];
    memmove(slot + 1, slot, (entry->block->count++ - at.index) * sizeof *slot);
    *slot = range;
    update_end(entry);
}

void range_set_free(struct range_set *set)
{
    vec_each (entry, &set->blocks)
        free(entry->block);
    vec_free(&set->blocks);
}
