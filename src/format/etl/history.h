// What an id stood for over time, where ids are reused and events come in any order.
// All zeros is an empty history.
#pragma once

#include "base/vec.h"

struct history_entry {
    uint64_t id, time_ns;
    union {
        uint64_t number;
        const char *text;
    };
};

struct history {
    struct history_entry *items;
    size_t count, capacity;
};

// Call it after the last entry is pushed, and before any lookup.
void history_sort(struct history *history);
// The id's last entry at or before the time, or NULL.
const struct history_entry *history_until(const struct history *history, uint64_t id,
                                          uint64_t time_ns);
// The same, or else its first entry.
const struct history_entry *history_near(const struct history *history, uint64_t id,
                                         uint64_t time_ns);
