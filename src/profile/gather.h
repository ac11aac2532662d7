// Replays a source's samples into tables of locations and stacks, on several threads.
#pragma once

#include "profile/profile.h"

void gather_samples(const struct replay *replay, bool keeps_times, bool keeps_branches,
                    struct sample_tables *ret);
