// JavaScript source maps, found through each script's sourceMappingURL and kept once read.
#pragma once

#include "space/space.h"

extern const struct source_map_ops source_map_ops; // the functions below

// `symfs` is a root to look under first, or NULL. Both arguments are borrowed.
struct source_maps *source_maps_create(const char *symfs, struct warnings *warnings);
void source_maps_destroy(struct source_maps *maps); // Accepts NULL.

// Rewrites the function's name and place, and the positions, to those of the original source.
// Does nothing where the file is no script or has no map. New strings live as long as `maps`.
// One thread at a time.
void source_maps_apply(struct source_maps *maps, struct code_details *details);
