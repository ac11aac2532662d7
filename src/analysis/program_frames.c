#include "analysis/program_frames.h"

#include "analysis/tiers_charge.h"

// Code without a name stays, and so does an interpreter that does not say what it runs: each stands
// for a function, whose time is not its caller's.
static bool stands_for_function(const struct profile *profile, const struct location *location)
{
    return is_program_code(profile, location) || location->naming == NAMING_NO_CODE ||
           (location->tier == TIER_INTERPRETER && !location->is_bytecode_handler);
}

static void thin_stack(struct profile *profile, struct stack *stack)
{
    uint32_t *ids = profile->tables.stack_locations.items + stack->first, kept = 0;
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct location *location = &profile->tables.locations.items[ids[i]];
        if (stands_for_function(profile, location) ||
            (kept && location->kind == LOCATION_TRUNCATED))
            ids[kept++] = ids[i];
    }
    if (kept)
        stack->count = kept;
}

void keep_program_frames(struct profile *profile)
{
    vec_each (sample, &profile->tables.samples)
        thin_stack(profile, &profile->tables.stacks.items[sample->stack]);
}
