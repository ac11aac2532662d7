#include "analysis/program_frames.h"

#include "analysis/tiers/charge.h"
#include "base/map.h"

// Code without a name stays, and so does an interpreter that does not say what it runs: each stands
// for a function, whose time is not its caller's.
static bool stands_for_function(const struct profile *profile, const struct location *location)
{
    return is_program_code(profile, location) || location->naming == NAMING_NO_CODE ||
           (location->tier == TIER_INTERPRETER && !location->is_bytecode_handler);
}

// Returns how many callers stay. If none does, they are left as they were.
static uint32_t thin_callers(struct profile *profile, const struct stack *stack)
{
    uint32_t *ids = profile->tables.stack_locations.items + stack->first, kept = 0;
    for (uint32_t i = 0; i + 1 < stack->count; i++) {
        const struct location *location = &profile->tables.locations.items[ids[i]];
        if (stands_for_function(profile, location) ||
            (kept && location->kind == LOCATION_TRUNCATED))
            ids[kept++] = ids[i];
    }
    return kept;
}

static void thin_stack(struct profile *profile, struct stack *stack, uint32_t kept_callers)
{
    bool keeps_leaf = stands_for_function(profile, stack_location(profile, stack, 0));
    if (kept_callers && keeps_leaf) {
        stack->count = kept_callers + 1;
    } else if (kept_callers) {
        stack->leaf = stack_location_id(profile, stack, 1);
        stack->first++;
        stack->count = kept_callers;
    } else if (keeps_leaf) {
        bool is_cut = stack_location(profile, stack, stack->count - 1)->kind == LOCATION_TRUNCATED;
        stack->first += stack->count - 2;
        stack->count = 1 + is_cut;
    }
}

void keep_program_frames(struct profile *profile)
{
    AUTO_FREE bool *is_thinned = xcalloc(profile->tables.stacks.count, sizeof *is_thinned);
    CLEANUP(id_map_free) struct id_map kept_of_callers = {0};
    vec_each (sample, &profile->tables.samples) {
        struct stack *stack = &profile->tables.stacks.items[sample->stack];
        if (is_thinned[sample->stack] || stack->count == 1)
            continue;
        is_thinned[sample->stack] = true;
        uint32_t *kept = id_map_slot(&kept_of_callers, stack->first);
        if (*kept == NO_ID)
            *kept = thin_callers(profile, stack);
        thin_stack(profile, stack, *kept);
    }
}
