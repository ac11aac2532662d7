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
    u64_vec early_ns;          // in the input, ascending; the caller frees it
};

// Goes on to the next input, or from all zeros to the first. It comes as soon after the last as can
// be or, with `keeps_shift`, has the same shift if that puts it later.
void time_map_advance(struct time_map *map, const struct source *source, bool keeps_shift);
uint64_t time_map_apply(const struct time_map *map, uint64_t time_ns);
