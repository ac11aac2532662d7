// Samples added up by stack, for the questions that need not tell threads or times apart.
#pragma once

#include "analysis/rows.h"

// One for each of the profile's stacks; zero for those that were filtered out. The caller frees it.
struct amount *amounts_by_stack(const struct profile *profile);
// As many samples of equal weight would be worth as much as the profile's (Kish).
double effective_sample_count(const struct profile *profile);

// The function that was compiled, as against those inlined into it.
static inline uint32_t outermost_function(const struct profile *profile,
                                          const struct location *location)
{
    return profile->frames.items[location->first_frame + location->frame_count - 1].function;
}
