// Stacks that lack frames of the program: a runtime ran its functions, but they were not read.
#pragma once

#include "analysis/quality/quality.h"

struct hidden_frames {
    const struct profile *profile;
    shortcoming_vec causes;               // without amounts
    u32_vec of_location;                  // indexes into them
    const struct stack *last;             // that was asked about
    const struct shortcoming *in_callers; // of that one
};

void hidden_frames_init(struct hidden_frames *hidden, const struct profile *profile);
void hidden_frames_free(struct hidden_frames *hidden);
// The innermost cause; or NULL.
const struct shortcoming *hidden_frames_of(struct hidden_frames *hidden, const struct stack *stack);
