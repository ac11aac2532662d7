// Loads the symbols of the binaries that a few samples point at, on a thread of its own, while the
// dumps are indexed and the samples replayed.
#pragma once

#include "format/source.h"
#include "space/space.h"

struct warm_up;

// The space needs only its mappings yet. NULL where it would not pay.
struct warm_up *warm_up_start(const struct source *source, const struct space *space);
// Waits for the binary in hand, and leaves the rest. Accepts NULL.
void warm_up_stop(struct warm_up *warm_up);
