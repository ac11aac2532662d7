// Gives each location that a sample uses its frames, its tier, or the reason why it has no name.
#pragma once

#include "profile/profile.h"

void symbolize(struct profile *profile, const struct profile_options *options);
