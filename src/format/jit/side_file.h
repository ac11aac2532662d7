// The side file of a jitdump: the tiers, inlined calls and unloads that a dump has no record for.
#pragma once

#include "event/clock.h"
#include "event/code.h"

// Returns a source that stands in for `dump`, which must not have been read yet. Takes `dump` and
// `fd`, and borrows the rest. A side file that is damaged is warned of, and costs only what it
// would have added.
struct code_source *side_file_wrap(struct code_source *dump, int fd, const char *path,
                                   const struct clocks *clocks, struct warnings *warnings);
