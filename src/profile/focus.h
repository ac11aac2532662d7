// Which functions `--focus` means.
#pragma once

#include "profile/profile.h"

// One flag for each of the profile's functions, which the caller frees. NULL if the pattern is no
// regular expression.
bool *functions_in_focus(const struct profile *profile, const char *pattern, struct error *err);
