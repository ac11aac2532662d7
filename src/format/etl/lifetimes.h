// When images and methods began. A trace tells of loads and unloads, and in rundowns of what is
// there at some moment. Whatever it has no load for has been there since its place was last free.
#pragma once

#include "format/etl/history.h"

enum load_event_kind { SEEN_LOADING, SEEN_PRESENT, SEEN_UNLOADING };

struct load_event {
    uint64_t pid, address, size, time_ns;
    uint64_t likeness; // equal for two load events of one thing
    uint32_t item;     // the caller's
    enum load_event_kind kind;

    bool is_first; // of this life, which began at `since_ns`
    uint64_t since_ns;
};

typedef VEC(struct load_event) load_event_vec;

// Orders the load events by process, address and time, and sets their last two members.
void lifetimes_settle(load_event_vec *load_events, const struct history *process_starts);
