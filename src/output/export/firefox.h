// The Firefox Profiler's processed format.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

// The profile must have kept its times.
void write_firefox(FILE *out, const struct profile *profile);
