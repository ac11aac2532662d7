#include "analysis/tiers/charge.h"

#include "runtime/runtimes.h"

bool is_program_code(const struct profile *profile, const struct location *location)
{
    if (!location_is_generated(location) || location->tier == TIER_STUB ||
        location->tier == TIER_NATIVE)
        return false;
    // Where the runtime's binary is stripped, its handlers too are named by code records.
    const char *name = profile->functions.items[outermost_function(profile, location)].name;
    return location->tier != TIER_INTERPRETER || runtime_native_role(name).tier == TIER_NATIVE;
}

const struct location *charged_location(const struct profile *profile, uint32_t stack_id)
{
    const struct stack *stack = &profile->tables.stacks.items[stack_id];
    const struct location *interpreter = NULL;
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct location *location = stack_location(profile, stack, i);
        if (is_program_code(profile, location))
            return interpreter && location->tier != TIER_INTERPRETER ? interpreter : location;
        if (!interpreter && location->tier == TIER_INTERPRETER)
            interpreter = location;
    }
    return interpreter ? interpreter : stack_location(profile, stack, 0);
}
