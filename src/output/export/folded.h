// Folded stacks, the input of flame graph tools: "root;caller;leaf COUNT".
#pragma once

#include "profile/profile.h"

#include <stdio.h>

void write_folded(FILE *out, const struct profile *profile);
