// A chunk's stack traces, as calls of named frames.
#pragma once

#include "format/jfr/chunk.h"

struct jfr_stack {
    uint32_t call;
    enum walk_end end;
};

// Set the first two for each chunk; the rest starts as zeros.
struct jfr_stacks {
    struct jfr_chunk *chunk;
    struct importer *importer;
    bool tells_c1; // so that other compiled frames are C2's
    VEC(struct jfr_stack) stacks;
    VEC(struct named_frame) methods, frames; // the latter of one stack
    struct buffer texts[3];
};

// Call it once the chunk's constants are read.
void jfr_stacks_begin(struct jfr_stacks *stacks);
// Sets the sample's `call` and `end`.
void jfr_set_stack(struct jfr_stacks *stacks, struct jfr_value trace, struct spooled_sample *ret);
// Returns what a sample's `object_type` is.
uint32_t jfr_object_type(struct jfr_stacks *stacks, struct jfr_value class);
void jfr_stacks_free(struct jfr_stacks *stacks);
