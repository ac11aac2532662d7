// Samples added up by stack, for the questions that need not tell threads or times apart.
#pragma once

#include "analysis/rows.h"

// One for each of the profile's stacks; zero for those that were filtered out. The caller frees it.
struct amount *amounts_by_stack(const struct profile *profile);
// As many samples of equal weight would be worth as much as the profile's (Kish).
double effective_sample_count(const struct profile *profile);
