// A profile of one binary in the .fdata format that `llvm-bolt -data` takes.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

// What the profile must have been loaded with.
#define BOLT_PROFILE_NEEDS ((struct profile_options){.hides_inlines = true, .needs_branches = true})

// `library` names the binary as `heatmap --library` does; NULL is the hottest. Writes nothing on
// failure.
bool write_bolt(FILE *out, const struct profile *profile, const char *library, struct error *err);
