// Which function does the user mean?
#pragma once

#include "analysis/rows.h"

typedef VEC(struct hot_function) candidate_vec;

// The sampled functions whose name, signature or symbol is `text`; failing that, those whose name
// or signature contains it, in any case. All if `text` is NULL. Hottest first; the caller frees
// them.
candidate_vec find_candidates(const struct profile *profile, const char *text);
