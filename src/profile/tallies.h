// Turns what was gathered into the profile's stacks and samples.
#pragma once

#include "profile/interner.h"

// False if the count would overflow.
static inline bool fold_tally(const struct tally *tally, uint32_t *count, uint64_t *weight)
{
    if (*count > UINT32_MAX - tally->count)
        return false;
    *count += tally->count;
    *weight = add_saturating(*weight, tally->weight);
    return true;
}

// Fills the interner's tables, and uses up its tallies.
void tallies_to_samples(struct interner *interner, bool keeps_times);
