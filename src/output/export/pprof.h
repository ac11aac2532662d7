// pprof's profile.proto.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

// Writes the bare message, which the caller compresses.
void write_pprof(FILE *out, const struct profile *profile);
