// speedscope's own format, with one profile for each thread.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

// The profile must have kept its times.
void write_speedscope(FILE *out, const struct profile *profile);
