// Deoptimizations. Each goes through Deoptimizer::New(function, kind, from, ...), where `from` is
// the end of an exit of the optimized code. The code's relocation info has that exit's reason.
#pragma once

#include "runtime/v8/engine.h"

void v8_watch_bailouts(struct v8 *v8); // Fills in the reader's `deopts`, if this V8 allows.

struct exit_record {
    struct v8_position position; // V8's own number for the inlining is its scope
    uint32_t reason;
};

// False if the exit that starts at this offset of the code has no record.
bool v8_find_exit_record(const struct v8_release *release, const struct buffer *relocations,
                         uint32_t offset, struct exit_record *ret);
