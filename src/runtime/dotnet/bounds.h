// The JIT's table of which IL each stretch of a method's machine code came from.
#pragma once

#include "base/vec.h"
#include "os/remote_memory.h"
#include "runtime/dotnet/layout.h"

#define NO_IL UINT32_MAX // a prolog, an epilog, or code that the JIT made up

// From `offset` up to the next bound's. Inlined code has the IL offset of its call.
struct il_bound {
    uint32_t offset, il_offset;
};

typedef VEC(struct il_bound) il_bounds;

// Replaces `ret`, by none unless the table is whole and fits code of this size.
void read_il_bounds(struct remote_memory *memory, const struct clr_layout *layout,
                    uint64_t debug_info, uint32_t code_bytes, il_bounds *ret);
