// Why a sample has no name or only part of its stack, and the step that helps in its runtime.
#pragma once

#include "analysis/quality/quality.h"

// The sample must have such a fault. Neither sets the amounts. The strings are literals, or the
// profile's.
struct shortcoming naming_shortcoming(const struct profile *profile, const struct sample *sample);
struct shortcoming stack_shortcoming(const struct profile *profile, const struct sample *sample);
