// Where the times of one input go in a merged recording.
//
// From its first sample on they are shifted. What came before, such as a mapping made hours ago, is
// squeezed in just ahead in the same order, so that it cannot disturb the previous input.
#pragma once

#include "format/source.h"

struct time_map {
    uint64_t begin_ns, end_ns; // in the result; nothing of the input falls on `begin_ns` itself
    uint64_t shift_ns;         // wraps around to go back
    uint64_t first_sample_ns;  // in the input
    u64_vec early_ns;          // in the input, ascending
};

// Shifts by `*wanted_shift_ns`, if that is given and leaves all after `free_from_ns`; else as
// little past it as can be.
void time_map_init(struct time_map *map, const struct source *source, uint64_t free_from_ns,
                   const uint64_t *wanted_shift_ns);
void time_map_free(struct time_map *map);
uint64_t time_map_apply(const struct time_map *map, uint64_t time_ns);
