#include "base/sort.h"

#include "base/memory.h"

#include <stdbool.h>
#include <string.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, FEW = 48 };

void insertion_sort(struct sort_entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_entry moving = entries[i];
        size_t at = i;
        for (; at && entries[at - 1].key > moving.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = moving;
    }
}

static void sort_digit(const struct sort_entry *from, struct sort_entry *to, size_t count,
                       unsigned shift)
{
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[((from[i].key >> shift) & (DIGITS - 1)) + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) & (DIGITS - 1)]++] = from[i];
}

void sort_by_key(struct sort_entry *entries, size_t count)
{
    if (count <= FEW) {
        insertion_sort(entries, count);
        return;
    }
    uint64_t varying_bits = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying_bits |= entries[i].key ^ entries[0].key;
        sorted &= entries[i - 1].key <= entries[i].key;
    }
    if (sorted)
        return;
    AUTO_FREE struct sort_entry *spare = xcalloc(count, sizeof *spare);
    struct sort_entry *from = entries, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((varying_bits >> shift) & (DIGITS - 1)))
            continue;
        sort_digit(from, to, count, shift);
        struct sort_entry *filled = to;
        to = from;
        from = filled;
    }
    if (from != entries)
        memcpy(entries, from, count * sizeof *entries);
}

void sort_apply(void *items, size_t item_size, const struct sort_entry *order, size_t count)
{
    if (!count)
        return;
    AUTO_FREE char *before = xreallocarray(NULL, count, item_size);
    memcpy(before, items, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)items + i * item_size, before + order[i].id * item_size, item_size);
}

static uint64_t key_at(const char *keys, size_t item_size, size_t index)
{
    uint64_t key;
    memcpy(&key, keys + index * item_size, sizeof key);
    return key;
}

void sort_items(void *items, size_t item_size, size_t count, size_t key_offset)
{
    if (count < 2)
        return;
    const char *keys = (const char *)items + key_offset;
    size_t ordered = 1;
    while (ordered < count &&
           key_at(keys, item_size, ordered - 1) <= key_at(keys, item_size, ordered))
        ordered++;
    if (ordered == count)
        return;
    AUTO_FREE struct sort_entry *order = sorted_ids(i, count, key_at(keys, item_size, i));
    sort_apply(items, item_size, order, count);
}
