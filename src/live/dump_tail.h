// A runtime that writes its dump through stdio holds its newest records back, and those are often
// of its hottest code.
#pragma once

#include "space/space.h"

// Reads them from its memory, as a source that follows on what the space has from `source`. NULL if
// there are none, or they cannot be read.
struct code_source *dump_open_unflushed(const struct code_source *source, const struct space *space,
                                        const struct clocks *clocks, struct warnings *warnings);
