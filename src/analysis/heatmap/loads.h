// Where a binary lay in each process, from the mappings of all its text segments.
#pragma once

#include "profile/profile.h"

struct binary_load {
    uint32_t pid;
    uint64_t base; // added to an address that the binary states, gives the one in the process
    uint64_t size; // from `base` to the end of its last executable mapping
    uint32_t segment_count;
    uint64_t segments; // a bit for each that was mapped
    uint32_t earlier;  // load of the same process, or NO_ID
};

typedef VEC(struct binary_load) binary_load_vec;

// The binary that this change maps, or NULL.
struct module *module_mapped_by(const struct profile *profile, const struct space_event *change);
// Appends none if the program headers are unknown. Fails if one load's segments give two bases.
bool binary_loads(const struct profile *profile, struct module *module, binary_load_vec *ret,
                  struct error *err);
