// V8's dump gives inlined code its true line and column, but not its function. That is the one
// whose own code has the same place. Sparkplug inlines nothing, so all its places are a function's
// own; of other code, those up to where the next function starts.
#pragma once

#include "space/space.h"

struct function_start {
    const char *file;
    uint64_t place;
};

// All zeros knows of no place.
struct place_owners {
    struct id_map by_place; // to an index into `functions`, or several
    VEC(struct function_name) functions;
    VEC(struct function_start) starts; // of all that have run
    uint64_t indexed_ns;               // code up to this time
    struct string_pool strings;
};

// The dump does not tell what inlined what, so each call appears as the compiled function's own.
// The space must be locked, as it is while code is described.
void find_inlined_calls(struct place_owners *owners, const struct space *space,
                        const struct process *process, struct arena *arena,
                        struct code_details *details);
void place_owners_free(struct place_owners *owners);
