#include "analysis/tiers/charge.h"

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
