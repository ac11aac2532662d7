// When images and methods began. A trace tells of loads and unloads, and in rundowns of what is
// there at some moment. Whatever it has no load for has been there since its place was last free.
#pragma once

#include "format/etl/history.h"

enum sighting_kind { SEEN_LOADING, SEEN_PRESENT, SEEN_UNLOADING };

struct sighting {
    uint64_t pid, address, size, time_ns;
    uint64_t likeness; // equal for two sightings of one thing
    uint32_t item;     // the caller's
    enum sighting_kind kind;

    bool is_first; // of this life, which began at `since_ns`
    uint64_t since_ns;
};

typedef VEC(struct sighting) sighting_vec;

// Orders the sightings by process, address and time, and sets their last two members.
void lifetimes_settle(sighting_vec *sightings, const struct history *process_starts);
