// Names one address, from its binary or else its JIT code. `symbolize` names a whole profile.
#pragma once

#include "event/place.h"
#include "space/space.h"

// The strings are the arena's or the space's.
struct place place_of_owner(struct space *space, const struct owner *owner, uint64_t address,
                            bool with_source, struct arena *arena);
