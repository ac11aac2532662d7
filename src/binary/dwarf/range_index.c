#include "binary/dwarf/range_index.h"

#include "base/hash.h"
#include "base/search.h"
#include "base/sort.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (start < end)
        vec_push(&index->ranges, (struct indexed_range){start, end, value, NO_ID});
}

// Searches outwards from the last of the first `count`, which all start at or before the address.
static uint32_t innermost(const struct indexed_range *ranges, size_t count, uint64_t address)
{
    uint32_t at = count ? (uint32_t)count - 1 : NO_ID;
    while (at != NO_ID && ranges[at].end <= address)
        at = ranges[at].enclosing;
    return at;
}

void range_index_finish(struct range_index *index)
{
    size_t count = index->ranges.count;
    AUTO_FREE struct sort_entry *order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct sort_entry){index->ranges.items[i].start, (uint32_t)i};
    sort_by_key(order, count);
    struct indexed_range *sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = index->ranges.items[order[i].id];
        sorted[i].enclosing = innermost(sorted, i, sorted[i].start);
    }
    free(index->ranges.items);
    index->ranges.items = sorted;
    index->ranges.capacity = count;
}

size_t range_index_first_after(const struct range_index *index, uint64_t address)
{
    return count_before(i, index->ranges.count, index->ranges.items[i].start <= address);
}

uint32_t range_index_find(const struct range_index *index, uint64_t address)
{
    uint32_t at = innermost(index->ranges.items, range_index_first_after(index, address), address);
    return at == NO_ID ? NO_ID : index->ranges.items[at].value;
}

void range_index_free(struct range_index *index)
{
    vec_free(&index->ranges);
}
