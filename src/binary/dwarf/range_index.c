#include "binary/dwarf/range_index.h"

#include "base/hash.h"
#include "base/search.h"
#include "base/sort.h"

void range_index_add(range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (start < end)
        vec_push(index, (struct indexed_range){start, end, value, NO_ID});
}

// Searches outwards from the last of the first `count`, which all start at or before the address.
static uint32_t innermost(const struct indexed_range *ranges, size_t count, uint64_t address)
{
    uint32_t at = count ? (uint32_t)count - 1 : NO_ID;
    while (at != NO_ID && ranges[at].end <= address)
        at = ranges[at].enclosing;
    return at;
}

void range_index_finish(range_index *index)
{
    vec_sort_by(index, start);
    struct indexed_range *ranges = index->items;
    for (size_t i = 0; i < index->count; i++)
        ranges[i].enclosing = innermost(ranges, i, ranges[i].start);
}

size_t range_index_first_after(const range_index *index, uint64_t address)
{
    return count_before(i, index->count, index->items[i].start <= address);
}

uint32_t range_index_find(const range_index *index, uint64_t address)
{
    uint32_t at = innermost(index->items, range_index_first_after(index, address), address);
    return at == NO_ID ? NO_ID : index->items[at].value;
}
